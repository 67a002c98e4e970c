//! Keeps the HelmChart that a release's chart template describes.

use std::collections::BTreeMap;

use kube::api::{DeleteParams, DynamicObject, Patch, PatchParams, Preconditions};
use pinnace_api::{
    helm_release::{ChartTemplate, HelmRelease},
    names,
    source::SourceKind,
};
use pinnace_client::{Key, explain, is_not_found};
use pinnace_decision::{Severity, StatusDraft};
use serde_json::json;

use super::{Cluster, chart::required_source};
use crate::control::{Obstacle, fingerprint};

const KIND: SourceKind = SourceKind::HelmChart;

fn failed(message: String) -> Obstacle {
    Obstacle::Failed("HelmChartSyncErr", message)
}

fn origin_labels(release: &HelmRelease) -> BTreeMap<String, String> {
    pinnace_patch::origin_labels(release.home(), release.name())
}

fn wanted(
    cluster: &Cluster<'_>,
    release: &HelmRelease,
    template: &ChartTemplate,
    key: &Key,
) -> DynamicObject {
    let mut spec = template.spec.clone();
    spec.interval.get_or_insert(release.spec.interval);
    (spec.source_ref.api_version, spec.source_ref.namespace) = (None, None);
    let resource = cluster.source_resource(KIND);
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
pub async fn sync(cluster: &Cluster<'_>, draft: &mut StatusDraft) -> Result<(), Obstacle> {
    let release = draft.release.clone();
    let Some(template) = &release.spec.chart else {
        return delete(cluster, draft).await;
    };
    let (_, key) = required_source(&release)?;
    cluster.permit_source(KIND, &key)?;
    if draft.status.helm_chart != key.to_string() {
        delete(cluster, draft).await?;
    }
    let chart = wanted(cluster, &release, template, &key);
    let known = cluster.cached_source(KIND, &key).map(|it| it.fingerprint);
    if known
        != Some(fingerprint(
            &chart.metadata,
            &chart.data["spec"].to_string(),
        ))
    {
        let api = (cluster.source_writer(KIND, &key.namespace)).map_err(|_| Obstacle::Outdated)?;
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
            Some(before) => (before != fingerprint(&applied.metadata, applied.spec()))
                .then_some(("HelmChartConfigured", "Configured")),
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
            draft.notify(Severity::Trace, reason, message);
        }
        cluster.note_written_source(KIND, &applied);
    }
    draft.status.helm_chart = key.to_string();
    Ok(())
}

/// Deletes the HelmChart in the status. Tenants may edit that, so its labels must name this release.
pub async fn delete(cluster: &Cluster<'_>, draft: &mut StatusDraft) -> Result<(), Obstacle> {
    let recorded = draft.status.helm_chart.clone();
    let Some((namespace, name)) = recorded.split_once('/') else {
        return Ok(());
    };
    let api = (cluster.source_writer(KIND, namespace)).map_err(|_| Obstacle::Outdated)?;
    let delete_if_ours = async {
        let metadata = api.get(name).await?.metadata;
        let labels = metadata.labels.unwrap_or_default();
        let ours = origin_labels(&draft.release)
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
        Ok(true) => draft.notify(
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
    draft.status.helm_chart.clear();
    Ok(())
}
