//! Reads the objects that hold a release's values, and composes them.

use std::{collections::HashSet, sync::Arc};

use pinnace_client::explain;
use pinnace_decision::{
    ChartIdentity, Inputs,
    values::{MAX_TEXT, Objects, ValuesError, compose},
};

use super::Cluster;
use crate::control::Obstacle;

/// Less text than this is composed on the spot.
const TRIVIAL_TEXT: usize = 4096;

pub struct Gathered {
    /// With no chart yet.
    pub inputs: Inputs,
    /// Text from Secrets, for the runner to mask.
    pub secrets: Vec<String>,
    /// About how many bytes of memory the values take.
    pub weight: usize,
}

pub async fn gather(cluster: &Cluster<'_>) -> Result<Gathered, Obstacle> {
    let failed = |message| Obstacle::Failed("ValuesError", message);
    let (release, defaults) = (
        Arc::clone(&cluster.object().release),
        cluster.options().defaults(),
    );
    let (references, mut objects) = (&release.spec.values_from, Objects::new());
    let mut text = (release.spec.values.as_ref()).map_or(0, |values| values.as_json().len());
    let names: HashSet<_> = references
        .iter()
        .map(|it| (it.kind, it.name.clone()))
        .collect();
    for (kind, name) in names {
        let data = cluster.config(kind, &name).await;
        let Some(data) = data.map_err(|error| failed(explain(&error)))? else {
            continue;
        };
        text += data.values().map(Vec::len).sum::<usize>();
        if text > MAX_TEXT {
            let cause = format!(
                "the objects in valuesFrom hold more than {} MiB",
                MAX_TEXT >> 20
            );
            return Err(failed(ValuesError::TooLarge(cause).to_string()));
        }
        objects.insert((kind, name), data);
    }
    // A few bytes of a target path can make a long list.
    let trivial = text < TRIVIAL_TEXT
        && references.len() <= objects.len()
        && references.iter().all(|it| it.target_path.is_none());
    let compose = move || {
        compose(&release, &objects).map(|composed| Gathered {
            inputs: Inputs::new(ChartIdentity::default(), &composed.values, defaults),
            secrets: composed.secrets,
            weight: composed.weight,
        })
    };
    let gathered = if trivial {
        compose()
    } else {
        cluster.compute(compose).await
    };
    gathered.map_err(|error| failed(error.to_string()))
}
