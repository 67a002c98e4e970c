//! A chart with one release's values, and so with its subcharts chosen.

use std::sync::Arc;

use pinnace_record::{Bulk, Metadata, Release};

use crate::dependencies::{Catalog, Instance};
use crate::values::{Layer, Nulls, Tables};
use crate::{Chart, RenderError, Values};

/// A chart that is ready to render.
#[derive(Clone)]
pub struct Resolved {
    pub(crate) chart: Chart,
    pub(crate) root: Instance,
    pub(crate) values: Values,
    pub(crate) metadata: Metadata,
    root_defaults: Bulk<Values>,
}

/// A file from the `crds/` folder of a chart or an enabled subchart.
#[derive(Clone, Debug)]
pub struct CrdFile {
    /// Such as `parent/charts/child/crds/thing.yaml`.
    pub path: String,
    /// Its documents, which are not templates.
    pub data: Arc<[u8]>,
}

impl Chart {
    /// Applies aliases, conditions and tags. `version` replaces the one in Chart.yaml.
    pub fn resolve(&self, values: Values, version: Option<&str>) -> Result<Resolved, RenderError> {
        self.resolve_over(self.root().values.clone(), values, version)
    }

    /// Like `helm upgrade --reuse-values`: `values` are laid over those of `stored`, and what
    /// that release was rendered with takes the place of this chart's defaults.
    pub fn resolve_reusing(
        &self,
        values: Values,
        version: Option<&str>,
        stored: &Release,
    ) -> Result<Resolved, RenderError> {
        let mut tables = Tables::default();
        let old_chart = Layer {
            name: "",
            defaults: tables.load(&stored.chart.values),
            children: Vec::new(),
        };
        let old_values = tables.load(&stored.config);
        let defaults = tables.coalesce(&old_chart, old_values, Nulls::Delete)?;
        let defaults = tables.export_json(defaults)?;
        let combined = tables.load(&values);
        tables.fill(combined, old_values, Nulls::Delete)?;
        let combined = tables.export_json(combined)?;
        drop(values);
        self.resolve_over(defaults.into(), combined, version)
    }

    fn resolve_over(
        &self,
        root_defaults: Bulk<Values>,
        values: Values,
        version: Option<&str>,
    ) -> Result<Resolved, RenderError> {
        let catalog = Catalog {
            units: &self.units,
            root_defaults: &root_defaults,
        };
        let root = catalog.select(&values)?;
        let mut metadata = catalog.metadata(&root);
        if let Some(version) = version {
            version.clone_into(&mut metadata.version);
        }
        Ok(Resolved {
            chart: self.clone(),
            root,
            values,
            metadata,
            root_defaults,
        })
    }
}

impl Resolved {
    /// The release's own values, which Helm stores as its `config`.
    pub fn values(&self) -> &Values {
        &self.values
    }

    /// The same chart with the version that its Chart.yaml gives, if that was replaced.
    pub fn with_own_version(&self) -> Option<Self> {
        let own = &self.chart.metadata().version;
        (*own != self.metadata.version).then(|| {
            let mut chart = self.clone();
            chart.metadata.version.clone_from(own);
            chart
        })
    }

    /// The CRD files, a parent's before those of its subcharts. Call it before `render`, which
    /// reports a file of a chart's folder that could not be read.
    pub fn crds(&self) -> Vec<CrdFile> {
        let mut crds = Vec::new();
        self.collect_crds(&self.root, &self.metadata.name, &mut crds);
        crds
    }

    /// The chart as Helm stores it in a release: no subcharts, but their defaults and imports.
    /// It fails only where rendering would.
    pub fn stored(&self) -> Result<pinnace_record::Chart, RenderError> {
        let mut values = self.root_defaults.clone();
        if self.catalog().absorbs_subcharts(&self.root) {
            let mut tables = Tables::default();
            let root = self.catalog().defaults(&self.root, &mut tables)?;
            values = tables.export_json(root.defaults)?.into();
        }
        let files = self.chart.root().stored_files();
        self.chart.failure.check()?;
        Ok(pinnace_record::Chart {
            metadata: self.metadata.clone(),
            values,
            files,
            ..pinnace_record::Chart::default()
        })
    }

    pub(crate) fn catalog(&self) -> Catalog<'_> {
        Catalog {
            units: &self.chart.units,
            root_defaults: &self.root_defaults,
        }
    }

    fn collect_crds(&self, instance: &Instance, folder: &str, crds: &mut Vec<CrdFile>) {
        for file in &self.chart.units[instance.unit].files {
            let extension = file.name.rsplit('.').next().unwrap_or_default();
            let is_manifest = ["yaml", "yml", "json"]
                .iter()
                .any(|e| e.eq_ignore_ascii_case(extension));
            if is_manifest && file.name.starts_with("crds/") {
                crds.push(CrdFile {
                    path: format!("{folder}/{}", file.name),
                    data: file.data(),
                });
            }
        }
        for child in &instance.children {
            self.collect_crds(
                child,
                &format!("{folder}/charts/{}", self.catalog().name(child)),
                crds,
            );
        }
    }
}
