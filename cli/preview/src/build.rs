//! `pinnace build`: the final manifests of a HelmRelease, with no cluster.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use pinnace_chart::{Offline, ReleaseInfo, Rendered, Resolved};
use pinnace_decision::approval::Change;
use pinnace_decision::values::Objects;
use pinnace_proto::Redactor;

use crate::Assumptions;
use crate::documents::Documents;
use crate::recipe::{Flags, Recipe, identity};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    flags: Flags,
    /// The chart: a folder or an archive
    #[arg(long, value_name = "PATH")]
    chart: PathBuf,
    /// The namespace of a HelmRelease that names none
    #[arg(short, long, default_value = "default")]
    namespace: String,
    #[command(flatten)]
    assumptions: Assumptions,
    /// Print the chart's crds/ first
    #[arg(long)]
    include_crds: bool,
    /// Leave hooks out
    #[arg(long)]
    no_hooks: bool,
}

impl Arguments {
    pub fn run(&self) -> Result<()> {
        let documents = Documents::read(&self.flags.files)?;
        let release = documents.release(self.flags.name.as_deref(), &self.namespace)?;
        let release = release.context("the files hold no such object of kind HelmRelease in helm.toolkit.fluxcd.io; check -f, and its apiVersion, kind and name")?;
        let mut objects = Objects::new();
        for reference in &release.spec.values_from {
            let data = documents.config(reference.kind, release.home(), &reference.name)?;
            objects.extend(data.map(|data| ((reference.kind, reference.name.clone()), data)));
        }
        let chart = self.flags.load(&self.chart)?;
        let identity = identity(&chart);
        let recipe = Recipe::new(release, &objects, (chart, identity), self.flags.defaults())?;
        let (resolved, rendered) = self.render(&recipe).map_err(|error| {
            let message = error.to_string();
            anyhow!(Redactor::new(&recipe.secrets).redact(&message).into_owned())
        })?;

        let mut out = BufWriter::new(io::stdout().lock());
        if self.include_crds {
            for file in resolved.crds() {
                let text = String::from_utf8_lossy(&file.data);
                writeln!(out, "---\n# Source: {}\n{text}", file.path)?;
            }
        }
        out.write_all(rendered.manifest().as_bytes())?;
        for hook in rendered.hooks.iter().filter(|_| !self.no_hooks) {
            writeln!(out, "---\n# Source: {}\n{}", hook.path, hook.manifest)?;
        }
        Ok(out.flush()?)
    }

    fn render(&self, recipe: &Recipe) -> Result<(Resolved, Rendered)> {
        let is_upgrade = self.assumptions.is_upgrade;
        let (change, revision) = if is_upgrade {
            (Change::Upgrade, 2)
        } else {
            (Change::Install, 1)
        };
        let (job, _, desired) = recipe.job(change)?;
        let mut desired = desired.context("the job names no chart")?;
        let target = job.target.unwrap_or_default();
        pinnace_chart::validate_release_name(&target.name)?;
        let release = ReleaseInfo {
            name: target.name,
            namespace: target.namespace,
            revision,
            is_upgrade,
        };
        let capabilities = self.assumptions.capabilities()?;
        let values = std::mem::take(&mut desired.values);
        let resolved = desired.chart.resolve(values, None)?;
        let rendered = desired.render(&resolved, &release, &capabilities, &Offline)?;
        Ok((resolved, rendered))
    }
}
