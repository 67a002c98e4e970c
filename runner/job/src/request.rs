//! From a job's messages to the engine's options.

use std::sync::Arc;
use std::time::Duration;

use pinnace_chart::{Chart, PostRenderStrategy};
use pinnace_expr::{HealthCheck, HealthChecks};
use pinnace_fetch::Fetcher;
use pinnace_format::values::Values;
use pinnace_patch::{Image, Kustomize, Patch, PostRenderer, Selector};
use pinnace_proto::{self as proto, Failure, FailureKind, Job};
use pinnace_record::{ApplyMethod, Labels, origin_labels, owner_labels};
use pinnace_release::{
    CrdPolicy, Desired, Drift, Execution, IgnoreRule, Propagation, Readiness, Target, Uninstall,
};

use crate::failure;

const DRIFT_EXEMPTION: (&str, &str) = ("helm.toolkit.fluxcd.io/driftDetection", "disabled");

fn of_owner(job: &Job, labels: fn(&str, &str) -> Labels) -> Labels {
    let owner = job.target.as_ref().and_then(|target| target.owner.as_ref());
    owner.map_or_default(|owner| labels(&owner.namespace, &owner.name))
}

/// The job's release. `writer_labels` go on a record while it is being written.
pub fn target(job: &Job, writer_labels: Labels) -> Target {
    let target = job.target.clone().unwrap_or_default();
    Target {
        name: target.name,
        namespace: target.namespace,
        storage_namespace: target.storage_namespace,
        max_history: target.max_history as usize,
        labels: of_owner(job, owner_labels),
        writer_labels,
        note: target.note,
    }
}

/// What to render. A values schema may fetch others only from `schema_hosts`, if they are given.
pub fn desired(
    chart: Chart,
    desired: &proto::Desired,
    job: &Job,
    schema_hosts: Option<Vec<String>>,
) -> Result<Desired, Failure> {
    let origin = of_owner(job, origin_labels);
    let steps: Vec<Kustomize> = desired.post_renderers.iter().map(kustomize).collect();
    let renderer = PostRenderer::new(
        &steps,
        &desired.common_labels,
        &desired.common_annotations,
        &origin,
    )
    .map_err(|error| {
        failure(
            FailureKind::Action,
            format!("error while running post render on files: {error}"),
        )
    })?;
    let strategy = match desired.post_render_strategy() {
        proto::PostRenderStrategy::Combined => PostRenderStrategy::Combined,
        proto::PostRenderStrategy::NoHooks => PostRenderStrategy::NoHooks,
        proto::PostRenderStrategy::Separate => PostRenderStrategy::Separate,
    };
    let fetcher = schema_hosts.map_or_else(Fetcher::any_host, Fetcher::only_hosts);
    Ok(Desired {
        chart,
        chart_version: Some(desired.chart_version.clone()).filter(|version| !version.is_empty()),
        values: parse_values(&desired.values)?,
        post_render: Some((Arc::new(renderer), strategy)),
        crds: match desired.crds() {
            proto::CrdPolicy::Skip => CrdPolicy::Skip,
            proto::CrdPolicy::Create => CrdPolicy::Create,
            proto::CrdPolicy::CreateReplace => CrdPolicy::CreateReplace,
        },
        crd_labels: origin,
        take_ownership: desired.take_ownership,
        validate_objects: desired.validate_objects,
        schemas: desired.validate_values.then(|| Arc::new(fetcher) as _),
        has_secret_values: !job.secrets.is_empty(),
        allow_dns_lookups: desired.allow_dns_lookups,
    })
}

/// Templates tell `3` from `3.0`, and the JSON keeps the difference.
fn parse_values(json: &[u8]) -> Result<Values, Failure> {
    if json.is_empty() {
        return Ok(Values::new());
    }
    serde_json::from_slice(json).map_err(|error| {
        failure(
            FailureKind::Action,
            format!("the values are no JSON object: {error}"),
        )
    })
}

fn kustomize(step: &proto::Kustomize) -> Kustomize {
    let patch = |patch: &proto::Patch| Patch {
        patch: patch.patch.clone(),
        target: patch.target.clone().map(selector),
    };
    let image = |image: proto::Image| Image {
        name: image.name,
        new_name: image.new_name,
        new_tag: image.new_tag,
        digest: image.digest,
    };
    Kustomize {
        patches: step.patches.iter().map(patch).collect(),
        images: step.images.iter().cloned().map(image).collect(),
    }
}

fn selector(selector: proto::Selector) -> Selector {
    Selector {
        group: selector.group,
        version: selector.version,
        kind: selector.kind,
        namespace: selector.namespace,
        name: selector.name,
        annotation_selector: selector.annotation_selector,
        label_selector: selector.label_selector,
    }
}

/// How to change the cluster and wait for it.
pub fn execution(execution: Option<&proto::Execution>) -> Result<Execution, Failure> {
    let execution = execution.ok_or_else(|| {
        failure(
            FailureKind::Action,
            "the job does not say how to execute it",
        )
    })?;
    let check = |check: proto::HealthCheck| HealthCheck {
        api_version: check.api_version,
        kind: check.kind,
        in_progress: check.in_progress,
        failed: check.failed,
        current: check.current,
    };
    let readiness = match execution.wait_strategy() {
        proto::WaitStrategy::Legacy => Readiness::Legacy,
        proto::WaitStrategy::Status => {
            let checks: Vec<HealthCheck> =
                execution.health_checks.iter().cloned().map(check).collect();
            Readiness::Status(
                HealthChecks::compile(&checks)
                    .map_err(|error| failure(FailureKind::Action, error))?,
            )
        }
    };
    Ok(Execution {
        timeout: Duration::from_millis(execution.timeout_millis),
        wait: execution.wait,
        wait_for_jobs: execution.wait_for_jobs,
        hooks: execution.hooks,
        readiness,
        apply_method: match execution.apply_method() {
            proto::ApplyMethod::Auto => None,
            proto::ApplyMethod::ServerSide => Some(ApplyMethod::ServerSide),
            proto::ApplyMethod::ClientSide => Some(ApplyMethod::ClientSide),
        },
        force_replace: execution.force_replace,
        cleanup_on_fail: execution.cleanup_on_fail,
    })
}

/// The options of an uninstall.
pub fn uninstall(uninstall: &proto::Uninstall) -> Uninstall {
    Uninstall {
        keep_history: uninstall.keep_history,
        moved: uninstall.moved,
        propagation: match uninstall.propagation() {
            proto::Propagation::Background => Propagation::Background,
            proto::Propagation::Foreground => Propagation::Foreground,
            proto::Propagation::Orphan => Propagation::Orphan,
        },
    }
}

/// The options of a comparison with the cluster.
pub fn drift(drift: &proto::Drift, job: &Job) -> Drift {
    let rule = |rule: proto::IgnoreRule| IgnoreRule {
        paths: rule.paths,
        target: rule.target.map(selector),
    };
    Drift {
        correct: drift.correct,
        ignore: drift.ignore.iter().cloned().map(rule).collect(),
        exemption: Some((DRIFT_EXEMPTION.0.to_owned(), DRIFT_EXEMPTION.1.to_owned())),
        overridden_managers: job.overridden_managers.clone(),
    }
}
