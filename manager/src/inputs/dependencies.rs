//! Checks that the releases in `dependsOn` are ready.

use std::collections::{HashMap, VecDeque};

use pinnace_api::helm_release::{Dependency, HelmRelease};
use pinnace_decision::End;
use pinnace_expr::Expression;
use serde_json::{Value, json};

use super::{Obstacle, invalid_expression};
use crate::{
    cluster::{Key, explain, versions},
    controller::Controller,
    process::gates::Gate,
};

/// The most releases of other shards that a search for a cycle reads.
const MAX_FETCHED: usize = 50;

/// Reads each dependency from the API server: a cached one may not yet show a change made with ours.
pub async fn check(controller: &Controller, release: &HelmRelease) -> Result<(), Obstacle> {
    for dependency in &release.spec.depends_on {
        let expression = match dependency.ready_expr.as_str() {
            "" => None,
            source => Some(
                Expression::compile_for(source, &["self", "dep"]).map_err(|error| {
                    invalid_expression(format!(
                        "failed to evaluate dependency {}: {error}",
                        dependency.name
                    ))
                })?,
            ),
        };
        if let Err(mut message) = is_ready(controller, release, dependency, expression).await {
            if let Some(cycle) = cycle(controller, release).await {
                message = format!("{message}: dependency cycle: {cycle}");
            }
            return Err(Obstacle::Waiting(
                "DependencyNotReady",
                message,
                End::AwaitRelease,
            ));
        }
    }
    Ok(())
}

async fn is_ready(
    controller: &Controller,
    release: &HelmRelease,
    dependency: &Dependency,
    expression: Option<Expression>,
) -> Result<(), String> {
    let key = Key::of_dependency(release, dependency);
    let fetch = async |key: &Key| {
        let object = controller.fetch_release(key).await;
        object
            .map(|object| json!(object))
            .map_err(|error| format!("unable to get '{key}' dependency: {}", explain(&error)))
    };
    let other = fetch(&key).await?;
    if let Some(expression) = expression {
        let own = fetch(&Key::of(&release.metadata)).await?;
        if !expression
            .evaluate(&[("self", &own), ("dep", &other)])
            .map_err(|error| error.to_string())?
        {
            return Err(format!(
                "dependency '{key}' is not ready according to readyExpr eval"
            ));
        }
        if !controller.options.gate(Gate::AdditiveCelDependencyCheck) {
            return Ok(());
        }
    }
    let status = &other["status"];
    let ready = |condition: &Value| condition["type"] == "Ready" && condition["status"] == "True";
    let current = status["observedGeneration"] == other["metadata"]["generation"];
    if current
        && status["conditions"]
            .as_array()
            .is_some_and(|all| all.iter().any(ready))
    {
        return Ok(());
    }
    Err(format!("dependency '{key}' is not ready"))
}

/// The shortest chain of dependencies that leads back to this release.
async fn cycle(controller: &Controller, release: &HelmRelease) -> Option<String> {
    let start = Key::of(&release.metadata);
    let mut fetches = if controller.options.watch_label_selector.is_empty() {
        0
    } else {
        MAX_FETCHED
    };
    let mut reached_from = HashMap::<Key, Key>::new();
    let mut frontier = VecDeque::from([start.clone()]);
    while let Some(key) = frontier.pop_front() {
        let mut visited = controller.workers.get(&key);
        if visited.is_none() && fetches > 0 {
            fetches -= 1;
            let object = controller.fetch_release(&key).await.ok();
            visited = object
                .and_then(|object| versions::decode(object).ok())
                .map(Into::into);
        }
        let Some(visited) = visited else { continue };
        for next in visited
            .spec
            .depends_on
            .iter()
            .map(|dependency| Key::of_dependency(&visited, dependency))
        {
            if next == start {
                let back = std::iter::successors(Some(&key), |key| reached_from.get(*key));
                let mut chain: Vec<_> = std::iter::once(&start)
                    .chain(back)
                    .map(Key::to_string)
                    .collect();
                chain.reverse();
                return Some(chain.join(" -> "));
            }
            reached_from.entry(next.clone()).or_insert_with(|| {
                frontier.push_back(next);
                key.clone()
            });
        }
    }
    None
}
