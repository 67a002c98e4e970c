//! `pinnace diff` hides all that depends on a Secret, however it was transformed, and nothing else.

use pinnace_e2e::{Case, Chart, Release, merged};
use serde_json::{Value, json};

use super::Desk;
use crate::cli::pinnace;
use crate::fixtures::{assert_contains, secret};

/// Each field but `tag` gives the password away in a form that no search for it finds.
const TRANSFORMED: &str = r#"
{{- if .Values.pw }}
  dsn: "postgres://app:{{ .Values.pw | urlquery }}@db"
  upper: {{ .Values.pw | toString | upper | quote }}
  file: |
    host=db
    password={{ .Values.pw | toString | replace "/" "_" }}
{{- end }}
  tag: {{ .Values.tag | default .Chart.Version | quote }}
"#;

struct Subject {
    case: Case,
    desk: Desk,
    chart: Chart,
}

fn chart_with(data: &str) -> Chart {
    let head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: app}\ndata:";
    Chart::new("app", "1.0.0").template("app.yaml", &format!("{head}{data}"))
}

fn from_secret(spec: &Value) -> Value {
    merged(
        json!({"valuesFrom": [{"kind": "Secret", "name": "login"}]}),
        spec,
    )
}

impl Subject {
    fn new(name: &str, data: &str) -> Self {
        Self {
            case: Case::new(name),
            desk: Desk::new(),
            chart: chart_with(data),
        }
    }

    fn set_password(&self, password: impl Into<Value>) {
        let values = json!({"pw": password.into()}).to_string();
        (self.case).apply(secret("login", &json!({"values.yaml": values})));
    }

    /// It is suspended afterwards, so that every later change is still to be made.
    fn install(&self, spec: Value) -> Release {
        let release = self.case.release("app", &self.chart, spec);
        release.ready_at(1);
        release.patch(json!({"suspend": true}));
        release
    }

    fn run(&self, spec: Option<Value>, flags: &[&str], code: i32) -> String {
        let file = spec.map(|spec| self.desk.file(&[self.case.manifest("app", spec)]));
        let chart = self.desk.chart(&self.chart);
        let args = [&["diff", file.as_deref().unwrap_or("app"), &chart], flags].concat();
        pinnace(&self.case, &args).ends_with(code)
    }

    /// The output, which must hide `revealed` unless it is asked not to.
    #[track_caller]
    fn diff(&self, spec: Option<Value>, code: i32, revealed: &str) -> String {
        assert_contains(&self.run(spec.clone(), &["--reveal"], code), &[revealed]);
        let shown = self.run(spec, &[], code);
        for leak in ["MARK", revealed] {
            assert!(!shown.contains(leak), "{shown}");
        }
        shown
    }
}

#[test]
fn a_transformed_secret_is_hidden_before_and_after_its_rotation() {
    let subject = Subject::new("diff-transformed", TRANSFORMED);
    subject.set_password("mark/old+=");
    let spec = |tag| Some(from_secret(&json!({"values": {"tag": tag}})));
    let first = subject.diff(spec("v1"), 1, "mark%2Fold");
    assert_contains(&first, &["+    host=db", "+  tag: v1"]);
    subject.install(spec("v1").unwrap());
    assert_contains(&subject.run(spec("v1"), &[], 0), &["no object changes"]);

    subject.set_password("mark/new+=");
    let rotated = subject.diff(spec("v2"), 1, "mark%2F");
    assert!(!rotated.contains("mark_"), "{rotated}");
    let changes = [
        "-  tag: v1",
        "+  tag: v2",
        "     host=db",
        "-  dsn: '*** (1)'",
        "+  dsn: '*** (4)'",
    ];
    assert_contains(&rotated, &changes);
}

#[test]
fn a_number_is_hidden() {
    let subject = Subject::new("diff-number", "\n  pin: \"{{ .Values.pw }}\"");
    subject.set_password(62_408_735);
    subject.diff(Some(from_secret(&json!({}))), 1, "2408735");
}

#[test]
fn a_value_that_no_longer_comes_from_a_secret_is_hidden() {
    for replacement in [json!({}), json!({"pw": "plain"})] {
        let subject = Subject::new("diff-moved", TRANSFORMED);
        subject.set_password("mark/moved");
        let release = subject.install(from_secret(&json!({})));
        release.patch(json!({"valuesFrom": null, "values": replacement}));
        subject.diff(None, 1, "mark%2Fmoved");
    }
}

#[test]
fn a_secret_that_only_the_earlier_chart_used_is_hidden() {
    let mut subject = Subject::new("diff-new-chart", TRANSFORMED);
    subject.set_password("mark/unused");
    subject.install(from_secret(&json!({})));
    let data = "\n  dsn: postgres://app:$(PW)@db\n  tag: {{ .Chart.Version }}";
    subject.chart = chart_with(data).version("2.0.0");
    let shown = subject.diff(None, 1, "mark%2Funused");
    assert_contains(&shown, &["app:$(PW)@db", "-  tag: 1.0.0", "+  tag: 2.0.0"]);
}

#[test]
fn the_secret_of_a_failed_upgrade_is_hidden() {
    let gate = "{{- if .Values.gate }}\n---\napiVersion: e2e.pinnace.dev/v1\nkind: Gate\n\
                metadata: {name: app}\nspec: {round: 1}\n{{- end }}";
    let subject = Subject::new("diff-failed", &format!("{TRANSFORMED}{gate}"));
    subject.set_password("mark/first");
    let release = subject.install(from_secret(&json!({})));
    subject.set_password("mark/second");
    release.patch(json!({"suspend": false, "timeout": "1s", "values": {"gate": true}}));
    release.stalled("RetriesExceeded");
    release.patch(json!({"suspend": true, "valuesFrom": null}));
    subject.diff(None, 1, "mark%2Fsecond");
}

#[test]
fn a_secret_that_is_looked_up_or_made_up_is_hidden() {
    let found = r#"
  url: {{ (lookup "v1" "Secret" .Release.Namespace "db").data.pw | b64dec | urlquery }}"#;
    let subject = Subject::new("diff-lookup", found);
    subject
        .case
        .apply(secret("db", &json!({"pw": "mark/found"})));
    subject.diff(Some(json!({})), 1, "mark%2Ffound");

    let made = r#"{{ $pw := printf "mark/%s" (randAlpha 9) }}
  url: {{ urlquery $pw }}
---
{apiVersion: v1, kind: Secret, metadata: {name: made}, stringData: {pw: {{ quote $pw }}}}"#;
    Subject::new("diff-made-up", made).diff(Some(json!({})), 1, "mark%2F");
}

#[test]
fn errors_and_refusals_quote_no_secret() {
    let spec = || Some(from_secret(&json!({})));
    let subject = Subject::new("diff-error", "\n  pw: {{ .Values.pw | lower }}");
    subject.set_password("*MARKstar");
    let error = subject.diff(spec(), 2, "markstar");
    assert_contains(&error, &["post-rendering failed", "--reveal"]);

    let label = " {}\n---\n{apiVersion: v1, kind: ServiceAccount, \
                 metadata: {name: a, labels: {a: '{{ .Values.pw | urlquery }}'}}}";
    let subject = Subject::new("diff-refusal", label);
    subject.set_password("mark/refused");
    let refused = subject.diff(spec(), 1, "mark%2Frefused");
    assert_contains(&refused, &["[REFUSED]", "metadata.labels: Invalid value"]);
}

#[test]
fn a_chart_that_takes_no_decoy_has_all_its_values_hidden() {
    let data = r#"
  url: {{ urlquery .Values.pw | quote }}
  {{ .Values.pw | default "none" | trimPrefix "mark/" }}: x
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Values.pw | default "none" | base }}}}"#;
    // Names and keys are known to be public only if the chart renders without the secret.
    for (default, expected) in [("mark/exact", "+  url: '*** ("), ("", "+  '*** (")] {
        let check = format!(
            r#"{{{{ if ne (.Values.pw | default "{default}") "mark/exact" }}}}{{{{ fail "wrong" }}}}{{{{ end }}}}"#
        );
        let subject = Subject::new("diff-strict", &format!("{check}{data}"));
        subject.set_password("mark/exact");
        let shown = subject.diff(Some(from_secret(&json!({}))), 1, "exact");
        assert_contains(&shown, &["# create ConfigMap/", expected, "--reveal"]);
    }
}

#[test]
fn an_old_value_is_shown_if_the_release_never_had_a_secret() {
    let subject = Subject::new("diff-public", TRANSFORMED);
    let release = subject.install(json!({"values": {"tag": "v1"}}));
    release.patch(json!({"values": {"tag": "v2"}}));
    assert_contains(&subject.run(None, &[], 1), &["-  tag: v1\n+  tag: v2"]);
}

#[test]
fn an_object_that_another_release_left_shows_no_old_value() {
    let subject = Subject::new("diff-renamed", TRANSFORMED);
    subject.set_password("mark/inherited");
    subject.install(from_secret(&json!({})));
    let shown = subject.diff(Some(json!({"releaseName": "other"})), 1, "mark%2Finherited");
    assert_contains(
        &shown,
        &["+    meta.helm.sh/release-name: other", "tag: 1.0.0"],
    );
}

#[test]
fn a_secret_that_a_dropped_subchart_looked_up_is_hidden() {
    drop_a_subchart(&json!([{"name": "sub", "version": "1.0.0"}]));
    drop_a_subchart(&json!([]));
}

fn drop_a_subchart(declared: &Value) {
    let mut subject = Subject::new("diff-subchart", " {}");
    (subject.case).apply(secret("db", &json!({"pw": "mark/sub"})));
    let template = r#"{{ $pw := (lookup "v1" "Secret" .Release.Namespace "db").data.pw | b64dec }}
{{- $word := replace "/" "-" $pw }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ $word }}}, data: { {{ $word }}: "{{ urlquery $pw }}"}}"#;
    subject.chart = chart_with(" {}")
        .metadata(&json!({"dependencies": declared}))
        .file(
            "charts/sub/Chart.yaml",
            "{apiVersion: v2, name: sub, version: 1.0.0}",
        )
        .file("charts/sub/templates/all.yaml", template);
    subject.install(json!({}));
    subject.chart = chart_with(" {}");
    let shown = subject.diff(None, 1, "mark%2Fsub");
    assert_contains(&shown, &["# delete ConfigMap/"]);
    assert!(!shown.contains("mark-sub"), "{shown}");
}

#[test]
fn an_inline_value_is_hidden_if_flux_fills_it_in_or_it_moves_into_a_secret() {
    let subject = Subject::new("diff-inline", TRANSFORMED);
    subject.install(json!({"values": {"pw": "mark/inline"}}));
    for written in ["${PW}", "ENC[AES256_GCM,data:x]"] {
        subject.diff(Some(json!({"values": {"pw": written}})), 1, "mark%2Finline");
    }
    subject.set_password("mark/inline");
    let moved = from_secret(&json!({"values": {"tag": "v2"}}));
    subject.diff(Some(moved), 1, "mark_inline");
}

#[test]
fn a_name_or_key_that_is_derived_is_hidden_in_a_refusal_too() {
    let named = " {}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: 'a-{{ lower .Values.pw }}'}, \
                 data: {'{{ lower .Values.pw }} key': x}}";
    let subject = Subject::new("diff-named", named);
    subject.set_password("MARKnamed");
    let shown = subject.diff(Some(from_secret(&json!({}))), 1, "marknamed");
    assert_contains(&shown, &["[REFUSED]"]);
}

#[test]
fn filled_in_text_is_hidden_in_a_list_that_shifts_and_outside_the_values() {
    let subject = Subject::new("diff-filled-in", "\n  list: {{ join \",\" .Values.list }}");
    let spec = |list: Value, note: &str| json!({"values": {"list": list}, "commonMetadata": {"annotations": {"note": note}}});
    subject.install(spec(json!(["mark-item"]), "mark-note"));
    subject.diff(
        Some(spec(json!(["new", "${A}"]), "mark-note")),
        1,
        "mark-item",
    );
    subject.diff(Some(spec(json!(["mark-item"]), "${B}")), 1, "mark-note");
}

#[test]
fn a_name_or_key_that_no_decoy_gives_is_hidden() {
    let template = r#"
  plain: x
{{- if hasPrefix "tok-" .Values.pw }}
  {{ trimPrefix "tok-" .Values.pw }}: x
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ trimPrefix "tok-" .Values.pw }}}}
{{- end }}"#;
    let subject = Subject::new("diff-conditional", template);
    subject.set_password("tok-markkey");
    let shown = subject.diff(Some(from_secret(&json!({}))), 1, "markkey");
    assert_contains(&shown, &["+  plain: x"]);
}
