//! Checks that an object's dependencies are ready.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use pinnace_api::conditions::{READY, Truth};
use pinnace_client::{Key, RawObject, explain};
use pinnace_expr::Expression;

use super::{Cluster, Dependency, Object, Obstacle, cluster::in_thread};
use crate::process::gates::Gate;

/// The most objects of other shards that a search for a cycle reads.
const MAX_FETCHED: usize = 50;

impl<K: Object> Cluster<'_, K> {
    /// Reads each dependency from the API server, since a cached one may not yet show a change made
    /// with ours. `on_ready` is given those that are ready by their conditions.
    pub async fn check_dependencies(&self, mut on_ready: impl FnMut(K)) -> Result<(), Obstacle> {
        for dependency in self.object().dependencies() {
            match self.judge(&dependency).await {
                Ok(ready) => ready.into_iter().for_each(&mut on_ready),
                Err(Obstacle::Waiting(reason, mut message, end)) => {
                    if let Some(cycle) = self.dependency_cycle().await {
                        message = format!("{message}: dependency cycle: {cycle}");
                    }
                    return Err(Obstacle::Waiting(reason, message, end));
                }
                Err(other) => return Err(other),
            }
        }
        Ok(())
    }

    async fn judge(&self, dependency: &Dependency) -> Result<Option<K>, Obstacle> {
        let key = &dependency.key;
        let other = if dependency.ready_expr.is_empty() {
            self.fetch(key).await?
        } else {
            let other = self.visit.step_aside(self.evaluate(dependency)).await?;
            if !self.options().gate(Gate::AdditiveCelDependencyCheck) {
                return Ok(None);
            }
            other
        };
        let other = K::read(other);
        let current = Some(other.observed_generation()) == other.metadata().generation;
        if current && other.conditions().is(READY, Truth::True) {
            return Ok(Some(other));
        }
        let message = format!("dependency '{key}' is not ready");
        Err(Obstacle::dependency_not_ready(message))
    }

    /// Returns the dependency if its expression holds.
    async fn evaluate(
        &self,
        Dependency { key, ready_expr }: &Dependency,
    ) -> Result<RawObject, Obstacle> {
        let turns = &self.visit.control().evaluating;
        let turn = turns.take(self.visit.namespace()).await;
        let objects = match self.fetch(key).await {
            Ok(other) => (self.fetch(&self.object().key()).await).map(|own| (own, other)),
            Err(missing) => Err(missing),
        };
        let (key, source) = (key.clone(), ready_expr.clone());
        let evaluate = move || {
            let expression =
                Expression::compile_for(&source, &["self", "dep"]).map_err(|error| {
                    let name = &key.name;
                    Obstacle::invalid_expression(format!(
                        "failed to evaluate dependency {name}: {error}"
                    ))
                })?;
            let (own, other) = objects?;
            let json = |object| serde_json::to_value(object).map_err(|error| error.to_string());
            let holds = json(&own).and_then(|own| {
                let variables = [("self", &own), ("dep", &json(&other)?)];
                (expression.evaluate(&variables)).map_err(|error| error.to_string())
            });
            if holds.map_err(Obstacle::dependency_not_ready)? {
                return Ok(other);
            }
            let message = format!("dependency '{key}' is not ready according to readyExpr eval");
            Err(Obstacle::dependency_not_ready(message))
        };
        in_thread(turn, evaluate).await
    }

    async fn fetch(&self, key: &Key) -> Result<RawObject, Obstacle> {
        let found = self.visit.objects.api(&key.namespace).get(&key.name).await;
        found.map_err(|error| {
            let message = format!("unable to get '{key}' dependency: {}", explain(&error));
            Obstacle::dependency_not_ready(message)
        })
    }

    /// The shortest chain of dependencies that leads back to the object.
    pub async fn dependency_cycle(&self) -> Option<String> {
        let start = self.object().key();
        let mut fetches = if self.options().watch_label_selector.is_empty() {
            0
        } else {
            MAX_FETCHED
        };
        let mut reached_from = HashMap::<Key, Key>::new();
        let mut frontier = VecDeque::from([start.clone()]);
        while let Some(key) = frontier.pop_front() {
            let mut visited = self.sibling(&key);
            if visited.is_none() && fetches > 0 {
                fetches -= 1;
                visited = self.fetch(&key).await.ok().map(K::read).map(Arc::new);
            }
            let Some(visited) = visited else { continue };
            for Dependency { key: next, .. } in visited.dependencies() {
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
}
