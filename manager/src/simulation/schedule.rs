//! Plays one schedule: what a tenant and an administrator do, and when.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use flate2::{Compression, write::GzEncoder};
use pinnace_api::names;
use pinnace_client::Key;
use pinnace_record::{Algorithm, Digest};
use prometheus_client::registry::Registry;
use serde_json::{Value, json};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    api_server::ApiServer,
    dice::Dice,
    rules,
    runners::{Pool, Runners},
};
use crate::{
    control::Control,
    manager::reconcile_every_kind,
    process::{health::Health, metrics::Metrics, options::Options},
};

pub const RELEASES: &str = "helmreleases";
const SHARDS: [&str; 2] = ["a", "b"];
/// Far less than the releases' interval, so that a missed wake-up shows.
const TIME_TO_SETTLE: Duration = Duration::from_mins(15);

static OPTIONS: LazyLock<[Arc<Options>; 2]> = LazyLock::new(|| {
    SHARDS.map(|shard| {
        Arc::new(Options::for_test(&[
            &format!("--watch-label-selector=shard={shard}"),
            "--trusted-namespaces=*",
            "--max-retry-delay=20s",
            "--feature-gates=DisableConfigWatchers=true",
        ]))
    })
});

static CHART: LazyLock<(Vec<u8>, Digest)> = LazyLock::new(|| {
    let (mut header, text) = (tar::Header::new_gnu(), b"name: app\nversion: 1.0.0");
    header.set_size(text.len() as u64);
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
    (tar.append_data(&mut header, "app/Chart.yaml", &text[..])).unwrap();
    let archive = tar.into_inner().unwrap().finish().unwrap();
    let digest = Digest::of(Algorithm::Sha256, &archive);
    (archive, digest)
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Deed {
    Edit,
    EditBadly,
    MakeUnreadable,
    ToggleSuspension,
    ToggleApproval,
    Force,
    Delete,
    /// Removes the finalizer by hand, and deletes.
    Abandon,
    /// A delete that overtakes the finalizer.
    Overtake,
    MoveShard,
    RestartManagers,
}

const DEEDS: [Deed; 13] = [
    Deed::Edit,
    Deed::Edit,
    Deed::EditBadly,
    Deed::EditBadly,
    Deed::MakeUnreadable,
    Deed::ToggleSuspension,
    Deed::ToggleApproval,
    Deed::Force,
    Deed::Delete,
    Deed::Abandon,
    Deed::MoveShard,
    Deed::RestartManagers,
    Deed::RestartManagers,
];

pub struct World {
    pub start: Instant,
    pub stormy: bool,
    pub api: Arc<ApiServer>,
    pub runners: Arc<Runners>,
    /// Each with the object that it was done to.
    pub deeds: Vec<(Instant, Deed, Arc<Value>)>,
    pub key: Key,
    dice: Arc<Dice>,
    source_uid: String,
    managers: Vec<AbortOnDropHandle<()>>,
}

/// Returns the rule that was broken, and the story.
pub async fn play(seed: u64) -> Result<(), String> {
    let mut world = World::new(seed);
    let (dice, script) = (Arc::clone(&world.dice), Dice::new(!seed));
    world.start_managers();
    sleep(Duration::from_secs(1)).await;
    if script.pick(&[true, false, false, false, false, false, false, false]) {
        world.overtake_finalizer(&script).await;
    }
    dice.set_stormy(world.stormy);
    for _ in 0..script.pick(&[3, 5, 8]) {
        world.act(script.pick(&DEEDS), &script);
        script.delay(&[10, 300, 3000, 20_000]).await;
    }
    dice.set_stormy(false);
    world.clear_the_way();
    let deadline = Instant::now() + TIME_TO_SETTLE;
    // Twice in a row, since a write that was held up may yet land.
    let mut at_rest = 0;
    while at_rest < 2 && Instant::now() < deadline {
        sleep(Duration::from_secs(6)).await;
        at_rest = rules::check_rest(&world).map_or(0, |()| at_rest + 1);
    }
    let checked = rules::check_history(&world).and_then(|()| rules::check_rest(&world));
    checked.map_err(|broken| format!("{broken}\n{}", rules::story(&world)))
}

impl World {
    fn new(seed: u64) -> Self {
        let (dice, key) = (Arc::new(Dice::new(seed)), Key::new("tenant", "app"));
        let api = ApiServer::new(&dice);
        let artifact =
            json!({"url": "http://localhost/", "revision": "1.0.0", "digest": CHART.1.to_string()});
        let status =
            json!({"observedGeneration": 1, "observedChartName": "app", "artifact": artifact});
        let source = api.patch("helmcharts", &key, &json!({"spec": {}, "status": status}));
        Self {
            start: Instant::now(),
            stormy: seed % 2 == 1,
            runners: Runners::new(&dice, &api),
            source_uid: source["metadata"]["uid"].as_str().unwrap().to_owned(),
            deeds: Vec::new(),
            managers: Vec::new(),
            api,
            key,
            dice,
        }
    }

    pub fn object(&self) -> Arc<Value> {
        self.api.get(RELEASES, &self.key)
    }

    fn patch(&self, patch: &Value) {
        self.api.patch(RELEASES, &self.key, patch);
    }

    /// Kills any that run.
    fn start_managers(&mut self) {
        self.managers.clear();
        for (shard, options) in SHARDS.into_iter().zip(&*OPTIONS) {
            let pool = Box::new(Pool(Arc::clone(&self.runners), shard));
            let gauges = (
                Metrics::register(&mut Registry::default()),
                Health::default(),
            );
            let (client, stopping) = (self.api.client(), CancellationToken::new());
            let control =
                Control::new(Arc::clone(options), client, pool, gauges, stopping).unwrap();
            control.preload(&self.source_uid, &CHART.1, &CHART.0);
            self.managers
                .push(AbortOnDropHandle::new(tokio::spawn(async move {
                    let error = reconcile_every_kind(&control, &mut JoinSet::new()).await;
                    panic!("{error}");
                })));
        }
    }

    fn create(&self, script: &Dice) {
        let remediation = json!({"remediation": {"retries": script.pick(&[0, 1])}});
        self.patch(&json!({
            "metadata": {"labels": {"shard": "a"}},
            "spec": {
                "interval": "1h", "chartRef": {"kind": "HelmChart", "name": "app"},
                "install": remediation, "upgrade": remediation,
                "values": {"bad": script.pick(&[true, false, false]), "edit": self.deeds.len()},
            },
        }));
    }

    async fn overtake_finalizer(&mut self, script: &Dice) {
        self.create(script);
        let mut log = self.api.log.subscribe();
        while self.object()["metadata"]["finalizers"].is_null() {
            log.changed().await.unwrap();
        }
        script.delay(&[0, 40]).await;
        self.act(Deed::Overtake, script);
        // Nothing is stored of the object, so only this manager can clean up after it.
        sleep(Duration::from_mins(1)).await;
    }

    fn act(&mut self, deed: Deed, script: &Dice) {
        if self.object().is_null() {
            return self.create(script);
        }
        let (object, count) = (self.object(), self.deeds.len() + 1);
        let (metadata, deleted) = (&object["metadata"], "2026-01-01T00:00:00Z");
        self.patch(&match deed {
            Deed::Edit | Deed::EditBadly => {
                let values = json!({"bad": deed == Deed::EditBadly, "edit": count});
                json!({"spec": {"values": values, "timeout": null}})
            }
            Deed::MakeUnreadable => json!({"spec": {"timeout": "9999999h"}}),
            Deed::ToggleSuspension => json!({"spec": {"suspend": object["spec"]["suspend"] != true}}),
            Deed::ToggleApproval => {
                let mode = metadata["annotations"][names::APPROVAL].is_null().then_some("never");
                json!({"metadata": {"annotations": {names::APPROVAL: mode}}})
            }
            Deed::Force => {
                let token = count.to_string();
                json!({"metadata": {"annotations": {names::REQUESTED_AT: token, names::FORCE_AT: token}}})
            }
            Deed::Delete => json!({"metadata": {"deletionTimestamp": deleted}}),
            Deed::Abandon => json!({"metadata": {"finalizers": null}}),
            Deed::Overtake => Value::Null,
            Deed::MoveShard => {
                let other = SHARDS[usize::from(metadata["labels"]["shard"] == SHARDS[0])];
                json!({"metadata": {"labels": {"shard": other}}})
            }
            Deed::RestartManagers => json!({}),
        });
        if deed == Deed::Abandon {
            self.patch(&Value::Null);
        } else if deed == Deed::RestartManagers {
            self.start_managers();
        }
        self.deeds.push((Instant::now(), deed, object));
    }

    /// Lifts whatever rightly keeps the release from its spec.
    fn clear_the_way(&self) {
        let object = self.object();
        if !object.is_null() {
            let suspend = object["spec"]["suspend"].as_bool().map(|_| false);
            let mut patch = json!({"spec": {"suspend": suspend, "timeout": null}});
            if !object["metadata"]["annotations"].is_null() {
                patch["metadata"] = json!({"annotations": {names::APPROVAL: null}});
            }
            self.patch(&patch);
        }
    }
}
