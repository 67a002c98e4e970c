//! What the caller supplies: sets of files, a host and objects.

use std::rc::Rc;
use std::thread;

use pinnace_template::{
    Host, Limits, Map, Object, Offline, Param, Renderer, Template, TemplateSet, Value,
    translate_regex,
};
use serde_json::json;

use crate::engines::render_files;

fn set_of(source: &str) -> TemplateSet {
    let mut set = TemplateSet::new();
    set.add("main", &Template::parse("main", source.as_bytes()).unwrap())
        .unwrap();
    set
}

fn render(set: &TemplateSet, host: &dyn Host, data: &Value) -> Result<String, String> {
    let output = Renderer::new(set, host, Limits::default()).render("main", data);
    output
        .map(|text| String::from_utf8(text).unwrap())
        .map_err(|error| error.cause().to_owned())
}

#[test]
fn a_later_definition_wins_unless_it_is_blank() {
    let files = [
        ("a", r#"{{ define "x" }}first{{ end }}"#),
        ("b", r#"{{ define "x" }}second{{ end }}"#),
        (
            "main",
            r#"{{ define "x" }} {{ end }}{{ include "x" . }}{{ .missing }}"#,
        ),
    ];
    assert_eq!(render_files(&files, Limits::default()).unwrap(), b"second");
}

#[test]
fn one_set_serves_several_threads() {
    let set = &set_of("{{ add1 . }}");
    let outputs = thread::scope(|scope| {
        [1, 2]
            .map(|n| scope.spawn(move || render(set, &Offline, &Value::Int(n))))
            .map(|thread| thread.join().unwrap())
    });
    assert_eq!(outputs, [Ok("2".to_owned()), Ok("3".to_owned())]);
}

struct Cluster;

impl Host for Cluster {
    fn lookup(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<serde_json::Value>, String> {
        match name {
            "absent" => Ok(None),
            "denied" => Err("forbidden".to_owned()),
            _ => Ok(Some(
                json!({ "asked": [api_version, kind, namespace, name], "replicas": 2 }),
            )),
        }
    }

    fn resolve(&self, host: &str) -> Result<String, String> {
        Ok(format!("address of {host}"))
    }
}

#[test]
fn the_host_answers_lookups() {
    let ask = |source| render(&set_of(source), &Cluster, &Value::Nil);
    assert_eq!(
        ask(
            r#"{{ with lookup "v1" "K" "ns" "n" }}{{ .asked }} {{ typeOf .replicas }}{{ end }} {{ lookup "" "" "" "absent" }} {{ getHostByName "h" }}"#
        ),
        Ok("[v1 K ns n] int64 map[] address of h".to_owned())
    );
    assert_eq!(
        ask(r#"{{ lookup "" "" "" "denied" }}"#),
        Err("error calling lookup: forbidden".to_owned())
    );
}

struct Greeter;

impl Object for Greeter {
    fn type_name(&self) -> &'static str {
        "test.Greeter"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        vec![("Name", "g".into()), ("hidden", Value::Int(1))]
    }

    fn method(&self, name: &[u8]) -> Option<&'static [Param]> {
        (name == b"Greet").then_some(&[Param::String])
    }

    fn call(&self, _: &[u8], args: &[Value]) -> Result<Value, String> {
        Ok([b"hi ", args[0].as_bytes()].concat().into())
    }
}

#[test]
fn an_object_has_fields_and_checked_methods() {
    let ask = |source| render(&set_of(source), &Offline, &Value::object(Greeter));
    assert_eq!(
        ask("{{ .Name | .Greet }} {{ . }} {{ toJson . }}"),
        Ok(r#"hi g {g 1} {"Name":"g"}"#.to_owned())
    );
    assert_eq!(
        ask("{{ .Greet 1 }}"),
        Err("expected string; found 1".to_owned())
    );
}

#[test]
fn a_translated_pattern_keeps_its_meaning() {
    let pattern =
        regex_automata::meta::Regex::new(&translate_regex(r"^{{[\w-.]+\Q}}\E$").unwrap()).unwrap();
    assert_eq!(
        ["{{a-.}}", "{{é}}"].map(|text| pattern.is_match(text)),
        [true, false]
    );
}

#[test]
fn a_cycle_does_not_outlive_its_render() {
    let witness: Rc<dyn Object> = Rc::new(Greeter);
    let data: Map = [("witness", Value::Object(Rc::clone(&witness)))]
        .into_iter()
        .collect();
    render(
        &set_of(r#"{{ $_ := set . "self" (list .) }}"#),
        &Offline,
        &data.into(),
    )
    .unwrap();
    assert_eq!(Rc::strong_count(&witness), 1);
}
