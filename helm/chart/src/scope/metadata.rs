//! `.Chart`: in Helm 4 a map with the Go names of Chart.yaml's fields, empty ones included.

use pinnace_record::{Dependency, Maintainer, Metadata};
use pinnace_template::{List, Map, MapKind, Value};

pub(super) fn map(chart: &Metadata, is_root: bool) -> Map {
    let annotations = if chart.annotations.is_empty() {
        Map::nil(MapKind::Strings)
    } else {
        string_map(
            chart
                .annotations
                .iter()
                .map(|(key, value)| (key.as_str(), value.as_str())),
        )
    };
    Map::from_iter([
        ("APIVersion", text(&chart.api_version)),
        ("Annotations", annotations.into()),
        ("AppVersion", text(&chart.app_version)),
        ("Condition", text(&chart.condition)),
        ("Dependencies", list(&chart.dependencies, dependency)),
        ("Deprecated", chart.deprecated.into()),
        ("Description", text(&chart.description)),
        ("Home", text(&chart.home)),
        ("Icon", text(&chart.icon)),
        ("IsRoot", is_root.into()),
        ("Keywords", texts(&chart.keywords)),
        ("KubeVersion", text(&chart.kube_version)),
        ("Maintainers", list(&chart.maintainers, maintainer)),
        ("Name", text(&chart.name)),
        ("Sources", texts(&chart.sources)),
        ("Tags", text(&chart.tags)),
        ("Type", text(&chart.chart_type)),
        ("Version", text(&chart.version)),
    ])
}

fn dependency(dependency: &Dependency) -> Value {
    let import = |import: &serde_json::Value| {
        string_map(["child", "parent"].map(|end| (end, import[end].as_str().unwrap_or_default())))
            .into()
    };
    Value::Map(Map::from_iter([
        ("Alias", text(&dependency.alias)),
        ("Condition", text(&dependency.condition)),
        ("Enabled", dependency.enabled.into()),
        ("ImportValues", list(&dependency.import_values, import)),
        ("Name", text(&dependency.name)),
        ("Repository", text(&dependency.repository)),
        ("Tags", texts(&dependency.tags)),
        ("Version", text(&dependency.version)),
    ]))
}

fn maintainer(Maintainer { name, email, url }: &Maintainer) -> Value {
    Map::from_iter([
        ("Email", text(email)),
        ("Name", text(name)),
        ("URL", text(url)),
    ])
    .into()
}

fn text(text: &str) -> Value {
    text.into()
}

fn texts(items: &[String]) -> Value {
    list(items, |item| text(item))
}

fn list<T>(items: &[T], convert: impl Fn(&T) -> Value) -> Value {
    items.iter().map(convert).collect::<List>().into()
}

fn string_map<'a>(entries: impl IntoIterator<Item = (&'a str, &'a str)>) -> Map {
    let entries = entries.into_iter().map(|(key, value)| (key, text(value)));
    entries.collect::<Map>().with_kind(MapKind::Strings)
}
