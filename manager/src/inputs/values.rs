//! Reads the objects that hold a release's values.

use std::collections::HashSet;

use pinnace_api::helm_release::HelmRelease;
use pinnace_decision::values::{Composed, Objects, compose};

use super::Obstacle;
use crate::{cluster::explain, controller::Controller};

pub async fn gather(controller: &Controller, release: &HelmRelease) -> Result<Composed, Obstacle> {
    let failed = |message| Obstacle::Failed("ValuesError", message);
    let references = release.spec.values_from.iter();
    let mut objects = Objects::new();
    for (kind, name) in references
        .map(|values| (values.kind, values.name.clone()))
        .collect::<HashSet<_>>()
    {
        let data = controller.config(kind, release.home(), &name).await;
        if let Some(data) = data.map_err(|error| failed(explain(&error)))? {
            objects.insert((kind, name), data);
        }
    }
    compose(release, &objects).map_err(|error| failed(error.to_string()))
}
