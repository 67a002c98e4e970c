//! What a post-renderer is shown under each strategy, and what becomes of its answer.

use std::cell::RefCell;

use pinnace_chart::{KindOrder, PostRender, PostRenderStrategy, RenderError, Rendered, Values};

use crate::fixture::{NO_NETWORK, assert_refused, chart_file, load, render_with};

const HOOK: &str = "kind: Job\nmetadata: {annotations: {helm.sh/hook: pre-install}}\n";

fn run(
    strategy: PostRenderStrategy,
    run: &pinnace_chart::PostRenderer<'_>,
) -> Result<Rendered, RenderError> {
    let chart = load(&[
        ("Chart.yaml", &chart_file("c", "")),
        (
            "templates/a.yaml",
            &format!("kind: Service\n---\n{HOOK}---\nkind: Secret\n"),
        ),
        ("templates/NOTES.txt", "notes"),
    ]);
    render_with(
        &chart.resolve(Values::new(), None)?,
        &NO_NETWORK,
        Some(PostRender { strategy, run }),
    )
}

#[test]
fn each_strategy_has_its_streams() {
    for (strategy, streams, hook_is_changed) in [
        (
            PostRenderStrategy::Combined,
            vec![": Service Job Secret"],
            true,
        ),
        (
            PostRenderStrategy::Separate,
            vec!["hooks: Job", "manifests: Secret Service"],
            true,
        ),
        (
            PostRenderStrategy::NoHooks,
            vec!["manifests: Secret Service"],
            false,
        ),
    ] {
        let seen = RefCell::new(Vec::new());
        let rendered = run(strategy, &|stream, documents| {
            let kinds: Vec<_> = documents
                .iter()
                .filter_map(|(_, text)| text.split_whitespace().nth(1))
                .collect();
            seen.borrow_mut()
                .push(format!("{stream}: {}", kinds.join(" ")));
            let change = |(path, text): &(&str, &str)| {
                (
                    (*path).to_owned(),
                    format!("{}\nseen: true\n", text.trim_end()),
                )
            };
            Ok(documents.iter().map(change).collect())
        })
        .unwrap();
        assert_eq!(seen.into_inner(), streams);
        let entry =
            |kind| format!("---\n# Source: c/templates/a.yaml\nkind: {kind}\nseen: true\n\n");
        assert_eq!(rendered.manifest(), entry("Secret") + &entry("Service"));
        assert_eq!(rendered.hooks[0].manifest.contains("seen"), hook_is_changed);
        assert_eq!(rendered.notes, "notes");
    }
}

#[test]
fn hooks_are_picked_after_post_rendering() {
    let rendered = run(PostRenderStrategy::Combined, &|_, _| {
        Ok(vec![("new.yaml".into(), HOOK.into())])
    })
    .unwrap();
    assert_eq!(
        (rendered.documents.len(), rendered.hooks[0].path.as_str()),
        (0, "new.yaml")
    );
    assert_refused(
        run(PostRenderStrategy::Combined, &|_, _| {
            Err("no such target".into())
        }),
        "no such target",
    );
}

#[test]
fn uninstalling_removes_services_before_workloads_and_unknown_kinds_last() {
    let expected = [
        "APIService",
        "IngressClass",
        "Service",
        "CronJob",
        "Deployment",
        "Namespace",
        "A",
        "B",
    ];
    let mut kinds = expected;
    kinds.reverse();
    kinds.sort_by(|a, b| KindOrder::Uninstall.compare(a, b));
    assert_eq!(kinds, expected);
}
