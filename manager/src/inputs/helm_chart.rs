//! Keeps the HelmChart that a release's chart template describes.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use kube::api::{DeleteParams, DynamicObject, Patch, PatchParams, Preconditions};
use pinnace_api::{
    helm_release::{ChartSpec, ChartTemplate, HelmRelease},
    names,
    source::SourceKind,
};
use pinnace_decision::{Ledger, Severity};
use serde::Deserialize;
use serde_json::json;

use super::{Obstacle, chart::permitted_source};
use crate::{
    cluster::{Key, explain, is_not_found},
    controller::Controller,
};

const KIND: SourceKind = SourceKind::HelmChart;

fn failed(message: String) -> Obstacle {
    Obstacle::Failed("HelmChartSyncErr", message)
}

/// Stands for everything that a template sets, so that an unchanged HelmChart costs no request.
pub fn fingerprint(chart: &DynamicObject) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    ChartSpec::deserialize(&chart.data["spec"])
        .ok()?
        .hash(&mut hasher);
    for entries in [&chart.metadata.labels, &chart.metadata.annotations] {
        // `flux reconcile --with-source` leaves its request on the object.
        let kept = entries
            .iter()
            .flatten()
            .filter(|(key, _)| !key.starts_with("reconcile.fluxcd.io/"));
        kept.collect::<Vec<_>>().hash(&mut hasher);
    }
    Some(hasher.finish())
}

fn origin_labels(release: &HelmRelease) -> BTreeMap<String, String> {
    pinnace_patch::origin_labels(release.home(), release.name())
}

fn wanted(
    controller: &Controller,
    release: &HelmRelease,
    template: &ChartTemplate,
    key: &Key,
) -> DynamicObject {
    let mut spec = template.spec.clone();
    spec.interval.get_or_insert(release.spec.interval);
    (spec.source_ref.api_version, spec.source_ref.namespace) = (None, None);
    let resource = controller.sources.served(KIND).resource();
    let mut chart = DynamicObject::new(&key.name, &resource)
        .within(&key.namespace)
        .data(json!({"spec": spec}));
    chart.metadata.labels = Some(
        template
            .metadata
            .labels
            .clone()
            .into_iter()
            .chain(origin_labels(release))
            .collect(),
    );
    chart.metadata.annotations = Some(template.metadata.annotations.clone());
    chart
}

/// Applies the template, first deleting a HelmChart that the spec no longer describes.
pub async fn sync(controller: &Controller, ledger: &mut Ledger) -> Result<(), Obstacle> {
    let release = ledger.release.clone();
    let Some(template) = &release.spec.chart else {
        return delete(controller, ledger).await;
    };
    let (_, key) = permitted_source(&controller.options, &release)?;
    if ledger.status.helm_chart != key.to_string() {
        delete(controller, ledger).await?;
    }
    let chart = wanted(controller, &release, template, &key);
    let known = controller
        .sources
        .cached(KIND, &key)
        .map(|source| source.fingerprint);
    if known != Some(fingerprint(&chart)) {
        let api = controller
            .sources
            .served(KIND)
            .api(&controller.client, Some(&key.namespace));
        let applied = api
            .patch(
                &key.name,
                &PatchParams::apply(names::CONTROLLER).force(),
                &Patch::Apply(&chart),
            )
            .await;
        let applied = applied.map_err(|error| {
            failed(format!(
                "cannot apply HelmChart '{key}': {}",
                explain(&error)
            ))
        })?;
        let change = match known {
            None => Some(("HelmChartCreated", "Created")),
            Some(before) => {
                (before != fingerprint(&applied)).then_some(("HelmChartConfigured", "Configured"))
            }
        };
        if let Some((reason, verb)) = change {
            let (kind, name) = (
                &template.spec.source_ref.kind,
                &template.spec.source_ref.name,
            );
            let message = format!(
                "{verb} HelmChart/{key} with SourceRef '{kind}/{}/{name}'",
                key.namespace
            );
            ledger.notify(Severity::Trace, reason, message);
        }
        // Otherwise the watch's older copy could pass for current, and pair new values with the old chart.
        // The answer to a dry run has no new version, and must still replace that copy.
        controller.learn_source(KIND, applied, controller.options.dry_run);
    }
    ledger.status.helm_chart = key.to_string();
    Ok(())
}

/// Deletes the HelmChart in the status. Tenants may edit that, so its labels must name this release.
pub async fn delete(controller: &Controller, ledger: &mut Ledger) -> Result<(), Obstacle> {
    let recorded = ledger.status.helm_chart.clone();
    let Some((namespace, name)) = recorded.split_once('/') else {
        return Ok(());
    };
    let api = controller
        .sources
        .served(KIND)
        .api(&controller.client, Some(namespace));
    let delete_if_ours = async {
        let metadata = api.get_metadata(name).await?.metadata;
        let labels = metadata.labels.unwrap_or_default();
        let ours = origin_labels(&ledger.release)
            .iter()
            .all(|(key, value)| labels.get(key) == Some(value));
        if ours {
            let same = Preconditions {
                uid: metadata.uid,
                resource_version: None,
            };
            api.delete(name, &DeleteParams::default().preconditions(same))
                .await?;
        }
        Ok(ours)
    };
    match delete_if_ours.await {
        Ok(true) => ledger.notify(
            Severity::Trace,
            "HelmChartDeleted",
            format!("deleted HelmChart '{recorded}'"),
        ),
        Err(error) if !is_not_found(&error) => {
            return Err(failed(format!(
                "failed to delete HelmChart '{recorded}': {}",
                explain(&error)
            )));
        }
        _ => {}
    }
    ledger.status.helm_chart.clear();
    Ok(())
}
