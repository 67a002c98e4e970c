//! From a HelmRelease, its values objects and a chart to the job that the manager would send.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use pinnace_api::helm_release::HelmRelease;
use pinnace_chart::{Chart, Links};
use pinnace_decision::approval::Change;
use pinnace_decision::values::{Objects, compose};
use pinnace_decision::{ChartIdentity, Defaults, Inputs, StatusDraft, Step, job};
use pinnace_job::request;
use pinnace_proto::job::Action;
use pinnace_proto::{Job, Plan};
use pinnace_release::Desired;

/// What `build` and `diff` both take.
#[derive(clap::Args)]
pub struct Flags {
    /// The HelmRelease, unless the files hold only one
    pub name: Option<String>,
    /// A file with the HelmRelease or its ConfigMaps and Secrets; - is standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Follow symbolic links that lead out of the chart's folder
    #[arg(long)]
    follow_outside_links: bool,
    /// As the manager does with the feature gate UseHelm3Defaults
    #[arg(long)]
    helm3_defaults: bool,
}

impl Flags {
    pub fn defaults(&self) -> Defaults {
        Defaults {
            helm3: self.helm3_defaults,
            ..Defaults::default()
        }
    }

    pub fn load(&self, path: &Path) -> Result<Chart> {
        let links = if self.follow_outside_links {
            Links::Anywhere
        } else {
            Links::InsideChart
        };
        let chart = Chart::from_path(path, links).map_err(|error| anyhow!("{error}"));
        chart.with_context(|| format!("cannot load the chart {}", path.display()))
    }
}

pub fn identity(chart: &Chart) -> ChartIdentity {
    let metadata = chart.metadata();
    ChartIdentity {
        name: metadata.name.clone(),
        version: metadata.version.clone(),
        ..ChartIdentity::default()
    }
}

pub struct Recipe {
    pub draft: StatusDraft,
    pub inputs: Inputs,
    /// The text that the values took from Secrets.
    pub secrets: Vec<String>,
    chart: Chart,
}

impl Recipe {
    pub fn new(
        release: HelmRelease,
        objects: &Objects,
        (chart, identity): (Chart, ChartIdentity),
        defaults: Defaults,
    ) -> Result<Self> {
        let composed = compose(&release, objects)
            .map_err(|error| anyhow!("{error}; pass the right object with -f"))?;
        Ok(Self {
            draft: StatusDraft::new(Arc::new(release), defaults, jiff::Timestamp::now),
            inputs: Inputs::new(identity, &composed.values, defaults),
            secrets: composed.secrets,
            chart,
        })
    }

    /// The job that plans the change, its action, and what that renders.
    pub fn job(&self, change: Change) -> Result<(Job, Plan, Option<Desired>)> {
        let mut job = job::build(&self.draft, Step::Plan(change), &self.inputs, "");
        job.secrets.clone_from(&self.secrets);
        let plan = match job.action.take() {
            Some(Action::Plan(plan)) => plan,
            _ => Plan::default(),
        };
        let convert = |desired| request::desired(self.chart.clone(), desired, &job, None);
        let desired = plan.desired().map(convert).transpose();
        let desired = desired.map_err(|failure| anyhow!(failure.message))?;
        Ok((job, plan, desired))
    }
}
