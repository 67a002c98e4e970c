//! One render: values, the schema check, the templates, and then the manifest.

use std::thread;

use pinnace_template::{Host, Limits, Renderer, TemplateSet};

use crate::chart::ParsedTexts;
use crate::dependencies::satisfies;
use crate::manifest::{self, Outputs};
use crate::scope::{self, Job};
use crate::values::{Exporter, Nulls, Tables};
use crate::{
    Capabilities, PostRender, ReleaseInfo, RenderError, Rendered, Resolved, SchemaResolver,
    parallel, schema,
};

const NOTES: &str = "NOTES.txt";

/// What a render depends on besides the chart and the values.
pub struct RenderOptions<'a> {
    /// `.Release`.
    pub release: &'a ReleaseInfo,
    /// `.Capabilities`.
    pub capabilities: &'a Capabilities,
    /// Answers `lookup` and `getHostByName`.
    pub host: &'a dyn Host,
    /// Fetches remote `$ref`s. None skips `values.schema.json` altogether.
    pub schemas: Option<&'a dyn SchemaResolver>,
    /// Changes the documents before they are sorted.
    pub post_render: Option<PostRender<'a>>,
}

impl Resolved {
    /// Renders the chart and its enabled subcharts.
    #[expect(
        clippy::needless_pass_by_value,
        reason = "the options are made for one call"
    )]
    pub fn render(&self, options: RenderOptions<'_>) -> Result<Rendered, RenderError> {
        let mut tables = Tables::default();
        let defaults = self.catalog().defaults(&self.root, &mut tables)?;
        let own = tables.load(&self.values);
        let values = tables.coalesce(&defaults, own, Nulls::Delete)?;
        let checks = match options.schemas {
            Some(_) => schema::checks(self.catalog(), &self.root, &mut tables, values)?,
            None => Vec::new(),
        };
        let values = Exporter::run(&mut tables, values)?;
        drop(tables);

        // A large schema costs as much as the templates do, so the two run side by side.
        thread::scope(|scope| {
            let resolver = options.schemas.filter(|_| !checks.is_empty());
            let checker = resolver
                .map(|resolver| schema::start(scope, checks, resolver))
                .transpose()?;
            let rendered = self
                .check_kube_version(options.capabilities)
                .and_then(|()| {
                    let (outputs, notes) = self.execute(&values, &options)?;
                    manifest::assemble(outputs, notes, options.post_render.as_ref())
                });
            let verdict = checker.map_or(Ok(()), parallel::join);
            self.chart.failure.check()?;
            verdict.and(rendered)
        })
    }

    fn check_kube_version(&self, capabilities: &Capabilities) -> Result<(), RenderError> {
        let (required, found) = (&self.metadata.kube_version, &capabilities.kube_version);
        if required.is_empty() || satisfies(found.comparable(), required) {
            return Ok(());
        }
        Err(RenderError::KubeVersion {
            required: required.clone(),
            found: found.version.clone(),
        })
    }

    /// What each template printed, and the root chart's notes.
    fn execute(
        &self,
        values: &pinnace_template::Value,
        options: &RenderOptions<'_>,
    ) -> Result<(Outputs, String), RenderError> {
        let jobs = scope::jobs(self, values, options.release, options.capabilities);
        self.chart.head_start.end();
        let set = parse(&jobs, &self.chart.texts)?;
        let mut renderer = Renderer::new(&set, options.host, Limits::default());
        let root_notes = format!("{}/templates/{NOTES}", self.metadata.name);
        let (mut outputs, mut notes) = (Outputs::new(), String::new());
        for job in jobs.into_iter().filter(|job| !scope::is_partial(&job.path)) {
            let output = renderer
                .render(&job.path, &job.enter())
                .map_err(RenderError::Template)?;
            if job.path == root_notes {
                notes = String::from_utf8_lossy(&output).into_owned();
            } else if !job.path.ends_with(NOTES) {
                let text = into_text(output, &job.path)?;
                outputs.insert(job.path, text);
            }
        }
        Ok((outputs, notes))
    }
}

fn parse(jobs: &[Job<'_>], texts: &ParsedTexts) -> Result<TemplateSet, RenderError> {
    let sources: Vec<_> = jobs
        .iter()
        .map(|job| (job.path.as_str(), job.source))
        .collect();
    let bytes = sources
        .iter()
        .map(|(_, source)| source.unparsed_bytes())
        .sum();
    let templates = parallel::map(&sources, bytes, |(path, source)| source.parse(path, texts));
    let mut set = TemplateSet::new();
    for (job, template) in jobs.iter().zip(templates) {
        template
            .and_then(|template| set.add(&job.path, template))
            .map_err(RenderError::Template)?;
    }
    Ok(set)
}

fn into_text(output: Vec<u8>, path: &str) -> Result<String, RenderError> {
    String::from_utf8(output).map_err(|error| {
        let before = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = before.split(|&byte| byte == b'\n').count();
        RenderError::NotText {
            path: path.to_owned(),
            line,
        }
    })
}
