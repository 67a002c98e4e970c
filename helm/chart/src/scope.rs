//! What each template is given as its dot, and the order in which templates run.

mod capabilities;
mod files;
mod metadata;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use pinnace_template::{Map, MapKind, Str, Value};

use crate::chart::Source;
use crate::dependencies::Instance;
use crate::{Capabilities, ReleaseInfo, Resolved};

/// One template file of one chart.
pub(crate) struct Job<'a> {
    pub path: String,
    pub source: &'a Source,
    base_path: Str,
    /// Shared by the chart's templates, so each sees what those before it have `set`.
    dot: Map,
}

impl Job<'_> {
    /// The dot, with `.Template` set for this file.
    pub fn enter(&self) -> Value {
        let template = Map::from_iter([
            ("BasePath", self.base_path.clone().into()),
            ("Name", self.path.as_str().into()),
        ]);
        self.dot
            .insert("Template", template.with_kind(MapKind::Values).into());
        self.dot.with_kind(MapKind::Values).into()
    }
}

/// Partials only define templates for others to include.
pub(crate) fn is_partial(path: &str) -> bool {
    path.rsplit('/')
        .next()
        .is_some_and(|name| name.starts_with('_'))
}

/// Every template in Helm's order: the deepest paths first, and then by falling name. A later
/// `define` replaces an earlier one, so a parent's beats those of its subcharts.
pub(crate) fn jobs<'a>(
    resolved: &'a Resolved,
    values: &Value,
    release: &ReleaseInfo,
    capabilities: &Capabilities,
) -> Vec<Job<'a>> {
    let mut walk = Walk {
        resolved,
        release: release_map(release).into(),
        capabilities: capabilities::value(capabilities),
        jobs: BTreeMap::new(),
    };
    let chart = metadata::map(&resolved.metadata, true);
    walk.visit(
        &resolved.root,
        chart,
        &resolved.metadata.name,
        values.as_map().cloned(),
    );
    let job = |(Reverse((_, path)), (source, base_path, dot))| Job {
        path,
        source,
        base_path,
        dot,
    };
    walk.jobs.into_iter().map(job).collect()
}

type Place = Reverse<(usize, String)>;

struct Walk<'a> {
    resolved: &'a Resolved,
    release: Value,
    capabilities: Value,
    /// Two subcharts may have one name. The later one's files then win.
    jobs: BTreeMap<Place, (&'a Source, Str, Map)>,
}

impl Walk<'_> {
    /// Returns the chart's dot.
    fn visit(&mut self, instance: &Instance, chart: Map, folder: &str, values: Option<Map>) -> Map {
        let catalog = self.resolved.catalog();
        let unit = &catalog.units[instance.unit];
        let values = values.unwrap_or_default();
        let subcharts = Map::new();
        for child in &instance.children {
            let name = catalog.name(child);
            // Helm reads the name as a path, so a subchart with a dot in its name gets no values.
            let section = |map: Map, key: &str| map.get(key.as_bytes())?.as_map().cloned();
            let values = name.split('.').try_fold(values.clone(), section);
            let chart = metadata::map(&catalog.metadata(child), false);
            subcharts.insert(
                name,
                self.visit(child, chart, &format!("{folder}/charts/{name}"), values)
                    .into(),
            );
        }
        let dot = Map::from_iter([
            ("Capabilities", self.capabilities.clone()),
            ("Chart", chart.into()),
            ("Files", files::value(unit.file_index.clone())),
            ("Release", self.release.clone()),
            ("Subcharts", subcharts.into()),
            ("Values", values.with_kind(MapKind::Values).into()),
        ]);
        let base_path = Str::from(format!("{folder}/templates"));
        for source @ Source { file, .. } in unit.templates.iter() {
            if !unit.is_library() || is_partial(&file.name) {
                let path = format!("{folder}/{}", file.name);
                let place = Reverse((path.bytes().filter(|&byte| byte == b'/').count(), path));
                self.jobs
                    .insert(place, (source, base_path.clone(), dot.clone()));
            }
        }
        dot
    }
}

fn release_map(release: &ReleaseInfo) -> Map {
    Map::from_iter([
        ("IsInstall", (!release.is_upgrade).into()),
        ("IsUpgrade", release.is_upgrade.into()),
        ("Name", release.name.as_str().into()),
        ("Namespace", release.namespace.as_str().into()),
        ("Revision", Value::Int(release.revision.cast_signed())),
        ("Service", "Helm".into()),
    ])
}
