//! `pinnace template`: renders a chart with no cluster.

mod ignored;
mod output;

use std::fmt::Write;
use std::mem::ManuallyDrop;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use pinnace_chart::{
    Chart, Host, Links, LoadError, Offline, ReleaseInfo, RenderError, RenderOptions,
    SchemaResolver, validate_release_name,
};
use pinnace_fetch::Fetcher;
use pinnace_operate::{ValueFlags, is_url};
use pinnace_preview::Assumptions;
use pinnace_template::{Limits, Renderer, Template, TemplateSet, Value};

/// Lines shown before the one where a rendered document stops being YAML.
const CONTEXT_LINES: usize = 3;

#[derive(clap::Args)]
pub struct Arguments {
    /// The release's name [default: release-name], then the chart: a folder, an archive or its URL
    #[arg(value_name = "NAME CHART", required = true)]
    names: Vec<String>,
    /// The release's namespace
    #[arg(short, long, env = "HELM_NAMESPACE", default_value = "default")]
    namespace: String,
    /// A template that gives the release's name
    #[arg(long, value_name = "TEMPLATE")]
    name_template: Option<String>,
    #[command(flatten)]
    assumptions: Assumptions,
    /// Do not check the values against values.schema.json
    #[arg(long)]
    skip_schema_validation: bool,
    /// Let getHostByName look names up
    #[arg(long)]
    enable_dns: bool,
    /// Follow symbolic links that lead out of the chart's folder
    #[arg(long)]
    follow_outside_links: bool,
    /// Show the whole of a document that is not valid YAML
    #[arg(long)]
    debug: bool,
    #[command(flatten)]
    ignored: ignored::Arguments,
    #[command(flatten, next_help_heading = "Values")]
    values: ValueFlags,
    #[command(flatten, next_help_heading = "Output")]
    output: output::Arguments,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (name, location) = arguments.name_and_chart()?;
    validate_release_name(&name)?;
    let namespace = if arguments.namespace.is_empty() {
        "default"
    } else {
        &arguments.namespace
    };
    let release = ReleaseInfo {
        name,
        namespace: namespace.to_owned(),
        revision: 1,
        is_upgrade: arguments.assumptions.is_upgrade,
    };
    let capabilities = arguments.assumptions.capabilities()?;
    let fetcher = Fetcher::any_host();
    let values = arguments.values.merge(&fetcher)?;
    // The process is about to end, and freeing a large chart piece by piece takes a while.
    let chart = ManuallyDrop::new(arguments.load(location, &fetcher)?);
    chart.check_installable()?;
    if chart.metadata().deprecated {
        eprintln!("Warning: this chart is deprecated");
    }
    let resolved = ManuallyDrop::new(chart.resolve(values, None)?);
    let crds = if arguments.output.include_crds {
        resolved.crds()
    } else {
        Vec::new()
    };
    let rendered = resolved.render(RenderOptions {
        release: &release,
        capabilities: &capabilities,
        host: if arguments.enable_dns {
            &WithDns
        } else {
            &Offline
        },
        schemas: (!arguments.skip_schema_validation).then_some(&fetcher as &dyn SchemaResolver),
        post_render: None,
    });
    let rendered = rendered.map_err(|error| arguments.explain(error))?;
    arguments.output.write(&crds, &rendered, &release.name)
}

impl Arguments {
    fn name_and_chart(&self) -> Result<(String, &str)> {
        match (self.names.as_slice(), &self.name_template) {
            ([chart], None) => Ok(("release-name".to_owned(), chart)),
            ([chart], Some(template)) => Ok((expand_name(template)?, chart)),
            ([name, chart], None) => Ok((name.clone(), chart)),
            ([_, _], Some(_)) => bail!("cannot set --name-template and also specify a name"),
            (names, _) => bail!("expected a name and a chart, not {}", names.join(", ")),
        }
    }

    fn load(&self, location: &str, fetcher: &Fetcher) -> Result<Chart> {
        if is_url(location) {
            let archive = fetcher.get(location).context("cannot download the chart")?;
            return Ok(Chart::from_archive(&archive)?);
        }
        let path = Path::new(location);
        ensure!(
            path.exists(),
            "path {location:?} not found; for a chart in a repository, `helm pull` it first"
        );
        let links = if self.follow_outside_links {
            Links::Anywhere
        } else {
            Links::InsideChart
        };
        Chart::from_path(path, links).map_err(|error| match error {
            LoadError::OutsideLink { .. } => {
                anyhow!("{error}; if you trust it, pass --follow-outside-links")
            }
            other => other.into(),
        })
    }

    /// The library keeps rendered text out of its errors. At a terminal it is what one needs.
    fn explain(&self, error: RenderError) -> anyhow::Error {
        let RenderError::InvalidDocument {
            document, cause, ..
        } = &error
        else {
            return error.into();
        };
        let faulty = cause.position().map_or(0, |position| position.line);
        let shown = faulty.saturating_sub(CONTEXT_LINES)..=faulty;
        let mut message = error.to_string();
        for (number, line) in (1..)
            .zip(document.lines())
            .filter(|(n, _)| self.debug || shown.contains(n))
        {
            let marker = if number == faulty { '>' } else { ' ' };
            // Writing to a string cannot fail.
            let _ = write!(message, "\n{marker}{number:5} | {line}");
        }
        anyhow!(message)
    }
}

fn expand_name(template: &str) -> Result<String> {
    const NAME: &str = "--name-template";
    let mut set = TemplateSet::new();
    set.add(NAME, &Template::parse(NAME, template.as_bytes())?)?;
    let name = Renderer::new(&set, &Offline, Limits::default()).render(NAME, &Value::Nil)?;
    Ok(String::from_utf8(name)?)
}

/// No cluster, but the system's resolver.
struct WithDns;

impl Host for WithDns {
    fn lookup(
        &self,
        _: &str,
        _: &str,
        _: &str,
        _: &str,
    ) -> Result<Option<serde_json::Value>, String> {
        Ok(None)
    }

    fn resolve(&self, host: &str) -> Result<String, String> {
        pinnace_fetch::resolve_host(host)
    }
}
