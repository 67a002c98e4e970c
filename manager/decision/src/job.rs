//! Turns a step into a runner's job, with every default filled in.

use pinnace_api::{
    Duration,
    helm_release::{self as api, Attempt, Conduct, HelmRelease, Rollout, Spec, Status, Update},
};
use pinnace_proto::{self as proto, ApplyMethod, Job, job::Action};
use pinnace_record::shorten_name;

use crate::{Defaults, Inputs, StatusDraft, Step, intent::Intent};

/// How long a step may wait.
pub fn timeout(spec: &Spec, step: Step) -> Duration {
    spec.timeout_or(match step {
        Step::Install => spec.install.rollout.conduct.timeout,
        Step::Upgrade => spec.upgrade.rollout.conduct.timeout,
        Step::Resume(attempt) | Step::FinishOutdated { attempt, .. } => {
            return timeout(spec, start_of(attempt));
        }
        Step::Test => spec.test.timeout,
        Step::Plan(change) => return timeout(spec, change.step()),
        Step::Rollback(_) | Step::ResumeRollback(_) => spec.rollback.conduct.timeout,
        Step::Remove | Step::Uninstall => spec.uninstall.conduct.timeout,
        Step::Inspect | Step::Unlock(_) | Step::DetectDrift | Step::CorrectDrift => None,
    })
}

fn start_of(attempt: Attempt) -> Step {
    match attempt {
        Attempt::Install => Step::Install,
        Attempt::Upgrade => Step::Upgrade,
    }
}

/// The release that the status describes or, before there is one, that the spec names.
pub fn target(release: &HelmRelease, status: &Status) -> proto::Target {
    let stored = Some(status.storage_namespace.as_str()).filter(|namespace| !namespace.is_empty());
    let (name, namespace) = match status.history.latest() {
        Some(latest) => (latest.name.clone(), latest.namespace.clone()),
        None => (
            shorten_name(&release.release_name()),
            release.release_namespace().to_owned(),
        ),
    };
    proto::Target {
        name,
        namespace,
        storage_namespace: stored.unwrap_or(release.storage_namespace()).to_owned(),
        owner: Some(proto::Owner {
            name: release.name().to_owned(),
            namespace: release.home().to_owned(),
        }),
        max_history: release
            .spec
            .max_history
            .unwrap_or(5)
            .max(0)
            .try_into()
            .unwrap_or(u32::MAX),
        note: String::new(),
    }
}

/// How to digest the records that the history knows.
pub fn known(status: &Status) -> Vec<proto::KnownRevision> {
    let revision = |snapshot: &api::Snapshot| proto::KnownRevision {
        version: snapshot.version,
        digest_algorithm: snapshot
            .digest
            .split(':')
            .next()
            .unwrap_or_default()
            .to_owned(),
        oci_digest: snapshot.oci_digest.clone(),
    };
    status.history.all().iter().map(revision).collect()
}

/// The job for a step. The caller adds what the spec does not say, such as credentials.
pub fn build(draft: &StatusDraft, step: Step, inputs: &Inputs, chart_digest: &str) -> Job {
    let (release, status, defaults) = (&draft.release, &draft.status, draft.defaults);
    let spec = &release.spec;
    let timeout_millis = timeout(spec, step)
        .0
        .as_millis()
        .try_into()
        .unwrap_or(u64::MAX);
    let desired = |rollout| Some(desired(spec, rollout, inputs, chart_digest, defaults));
    let execution = |conduct: &Conduct, disable_wait_for_jobs: bool| proto::Execution {
        timeout_millis,
        wait: !conduct.disable_wait,
        wait_for_jobs: !disable_wait_for_jobs,
        hooks: !conduct.disable_hooks,
        wait_strategy: wait_strategy(spec, defaults).into(),
        health_checks: spec.health_check_exprs.iter().map(health_check).collect(),
        ..Default::default()
    };
    let target = proto::Target {
        note: Intent::of(draft, step, &inputs.wanted).into_note(),
        ..target(release, status)
    };
    let resumed =
        |step, with_chart| as_resumption(build(draft, step, inputs, chart_digest), with_chart);
    let action = match step {
        Step::Inspect => Action::Inspect(proto::Inspect {}),
        Step::Install => {
            let api::Install {
                rollout,
                create_namespace,
                server_side_apply,
                ..
            } = &spec.install;
            let mut execution = execution(&rollout.conduct, rollout.disable_wait_for_jobs);
            execution.set_apply_method(if server_side_apply.unwrap_or(!defaults.helm3) {
                ApplyMethod::ServerSide
            } else {
                ApplyMethod::ClientSide
            });
            Action::Install(proto::Install {
                desired: desired(rollout),
                execution: Some(execution),
                create_namespace: *create_namespace && spec.target_namespace.is_some(),
            })
        }
        Step::Upgrade => {
            let api::Upgrade {
                rollout,
                update,
                preserve_values,
                ..
            } = &spec.upgrade;
            let execution = execution(&rollout.conduct, rollout.disable_wait_for_jobs);
            Action::Upgrade(proto::Upgrade {
                desired: desired(rollout),
                execution: Some(updating(execution, update)),
                preserve_values: *preserve_values,
            })
        }
        Step::Rollback(version) => {
            let api::Rollback {
                conduct,
                update,
                disable_wait_for_jobs,
                ..
            } = &spec.rollback;
            let execution = Some(updating(execution(conduct, *disable_wait_for_jobs), update));
            Action::Rollback(proto::Rollback { version, execution })
        }
        Step::Test => Action::Test(proto::Test {
            timeout_millis,
            include: spec.test.filtered(false).map(str::to_owned).collect(),
            exclude: spec.test.filtered(true).map(str::to_owned).collect(),
        }),
        Step::Remove | Step::Uninstall => Action::Uninstall(proto::Uninstall {
            execution: Some(execution(&spec.uninstall.conduct, true)),
            keep_history: spec.uninstall.keep_history,
            moved: target.namespace != release.release_namespace(),
            next_chart_digest: if step == Step::Uninstall {
                chart_digest
            } else {
                ""
            }
            .to_owned(),
            propagation: propagation(spec.uninstall.deletion_propagation).into(),
        }),
        Step::Plan(change) => return as_plan(build(draft, change.step(), inputs, chart_digest)),
        Step::Resume(attempt) => return resumed(start_of(attempt), true),
        Step::FinishOutdated { attempt, .. } => return resumed(start_of(attempt), false),
        Step::ResumeRollback(version) => return resumed(Step::Rollback(version), false),
        Step::Unlock(version) => Action::Unlock(proto::Unlock { version }),
        Step::DetectDrift | Step::CorrectDrift => drift(spec, step == Step::CorrectDrift),
    };
    Job {
        target: Some(target),
        known: known(status),
        digest_algorithm: defaults.algorithm.to_string(),
        action: Some(action),
        ..Default::default()
    }
}

fn as_resumption(mut job: Job, with_chart: bool) -> Job {
    let (desired, execution) = match job.action {
        Some(Action::Install(install)) => (install.desired, install.execution),
        Some(Action::Upgrade(upgrade)) => (upgrade.desired, upgrade.execution),
        Some(Action::Rollback(rollback)) => (None, rollback.execution),
        _ => (None, None),
    };
    let desired = desired.filter(|_| with_chart);
    job.action = Some(Action::Resume(proto::Resume { desired, execution }));
    job
}

fn as_plan(mut job: Job) -> Job {
    let change = match job.action {
        Some(Action::Install(install)) => Some(proto::plan::Change::Install(install)),
        Some(Action::Upgrade(upgrade)) => Some(proto::plan::Change::Upgrade(upgrade)),
        Some(Action::Uninstall(uninstall)) => Some(proto::plan::Change::Uninstall(uninstall)),
        _ => None,
    };
    job.action = Some(Action::Plan(proto::Plan { change }));
    job
}

/// What an install or upgrade renders.
pub fn desired(
    spec: &Spec,
    rollout: &Rollout,
    inputs: &Inputs,
    chart_digest: &str,
    defaults: Defaults,
) -> proto::Desired {
    let chart = &inputs.wanted.chart;
    let common = spec.common_metadata.clone().unwrap_or_default();
    let post_renderers = spec.post_renderers.iter().flatten();
    proto::Desired {
        chart_digest: chart_digest.to_owned(),
        chart_version: if chart.oci_digest.is_empty() {
            String::new()
        } else {
            chart.version.clone()
        },
        oci_digest: chart.oci_digest.clone(),
        values: inputs.values.clone(),
        post_renderers: post_renderers
            .filter_map(|one| one.kustomize.as_ref())
            .map(kustomize)
            .collect(),
        common_labels: common.labels,
        common_annotations: common.annotations,
        post_render_strategy: match spec.post_render_strategy {
            Some(api::PostRenderStrategy::NoHooks) => proto::PostRenderStrategy::NoHooks,
            None if defaults.helm3 => proto::PostRenderStrategy::NoHooks,
            None | Some(api::PostRenderStrategy::Combined) => proto::PostRenderStrategy::Combined,
            Some(api::PostRenderStrategy::Separate) => proto::PostRenderStrategy::Separate,
        }
        .into(),
        crds: match rollout.crds {
            Some(api::CrdPolicy::Skip) => proto::CrdPolicy::Skip,
            None | Some(api::CrdPolicy::Create) => proto::CrdPolicy::Create,
            Some(api::CrdPolicy::CreateReplace) => proto::CrdPolicy::CreateReplace,
        }
        .into(),
        take_ownership: !rollout.disable_take_ownership,
        validate_objects: !rollout.disable_open_api_validation,
        validate_values: !rollout.disable_schema_validation,
        allow_dns_lookups: defaults.dns_lookups,
    }
}

fn drift(spec: &Spec, correct: bool) -> Action {
    let ignore = spec
        .drift_detection
        .ignore
        .iter()
        .map(ignore_rule)
        .collect();
    Action::Drift(proto::Drift { correct, ignore })
}

fn propagation(propagation: api::Propagation) -> proto::Propagation {
    match propagation {
        api::Propagation::Background => proto::Propagation::Background,
        api::Propagation::Foreground => proto::Propagation::Foreground,
        api::Propagation::Orphan => proto::Propagation::Orphan,
    }
}

fn wait_strategy(spec: &Spec, defaults: Defaults) -> proto::WaitStrategy {
    let legacy = |own: &api::WaitStrategy| own.name == api::WaitStrategyName::Legacy;
    if spec.wait_strategy.as_ref().map_or(defaults.helm3, legacy) {
        proto::WaitStrategy::Legacy
    } else {
        proto::WaitStrategy::Status
    }
}

fn updating(mut execution: proto::Execution, update: &Update) -> proto::Execution {
    execution.force_replace = update.force;
    execution.cleanup_on_fail = update.cleanup_on_fail;
    execution.set_apply_method(match update.server_side_apply {
        None | Some(api::ApplyMode::Auto) => ApplyMethod::Auto,
        Some(api::ApplyMode::Enabled) => ApplyMethod::ServerSide,
        Some(api::ApplyMode::Disabled) => ApplyMethod::ClientSide,
    });
    execution
}

fn health_check(check: &api::HealthCheck) -> proto::HealthCheck {
    let api::HealthCheck {
        api_version,
        kind,
        in_progress,
        failed,
        current,
    } = check.clone();
    proto::HealthCheck {
        api_version,
        kind,
        in_progress,
        failed,
        current,
    }
}

fn kustomize(kustomize: &api::Kustomize) -> proto::Kustomize {
    let patch = |patch: &api::Patch| proto::Patch {
        patch: patch.patch.clone(),
        target: patch.target.as_ref().map(selector),
    };
    let image = |image: &api::Image| {
        let api::Image {
            name,
            new_name,
            new_tag,
            digest,
        } = image.clone();
        proto::Image {
            name,
            new_name,
            new_tag,
            digest,
        }
    };
    proto::Kustomize {
        patches: kustomize.patches.iter().map(patch).collect(),
        images: kustomize.images.iter().map(image).collect(),
    }
}

fn ignore_rule(rule: &api::IgnoreRule) -> proto::IgnoreRule {
    proto::IgnoreRule {
        paths: rule.paths.clone(),
        target: rule.target.as_ref().map(selector),
    }
}

fn selector(selector: &api::Selector) -> proto::Selector {
    let api::Selector {
        group,
        version,
        kind,
        namespace,
        name,
        annotation_selector,
        label_selector,
    } = selector.clone();
    proto::Selector {
        group,
        version,
        kind,
        namespace,
        name,
        annotation_selector,
        label_selector,
    }
}
