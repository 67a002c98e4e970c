//! Turns the changes on one site into an observation for each step.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pinnace_e2e::Object;

use crate::history::Setting;
use crate::observation::{Observation, State};
use crate::site::{Site, annotation, id_of, uid};
use crate::wanted::Wanted;
use crate::world::World;

/// Parts of the messages with which helm-controller gives up where it need not: over a record of an
/// uninstall, and on a resource whose CRD it has yet to write or has only just written.
const WEDGES: [&str; 4] = [
    "Could not determine release state",
    "cannot reuse a name",
    "ensure CRDs are installed first",
    "field not declared in schema",
];

/// One of Helm's records.
struct Record {
    edition: String,
    status: String,
    step: usize,
}

#[derive(Default)]
pub struct Witness {
    /// What the current step has shown so far.
    pub seen: Observation,
    /// Grows whenever an action leaves a trace.
    pub activity: usize,
    /// By their IDs. Hook pods are not among them.
    pub live: BTreeMap<String, Object>,
    /// The UIDs of what was deleted by hand.
    pub removed_by_hand: BTreeSet<String>,
    /// By UID, the editions that each object has had. An empty one is an unknown writer's.
    editions: BTreeMap<String, BTreeSet<String>>,
    deployed_editions: BTreeSet<String>,
    records: BTreeMap<String, Record>,
    deleted: Vec<Object>,
    step: usize,
}

impl Witness {
    pub fn see(&mut self, object: Object, deleted: bool) {
        let is_new = !self.editions.contains_key(uid(&object));
        let editions = self.editions.entry(uid(&object).into()).or_default();
        editions.insert(annotation(&object, "edition").into());
        if is_new && !annotation(&object, "helm.sh/hook").is_empty() {
            *self.seen.hook_runs.entry(object.name().into()).or_default() += 1;
            self.activity += 1;
        }
        if object.text("/type") == "helm.sh/release.v1" {
            self.see_record(&object);
        }
        if object.text("/kind") == "Pod" {
            return;
        }
        if deleted {
            self.live.remove(&id_of(&object));
            if !self.removed_by_hand.contains(uid(&object)) {
                self.deleted.push(object);
            }
        } else {
            self.live.insert(id_of(&object), object);
        }
    }

    pub fn revisions(&self) -> usize {
        self.records.len()
    }

    fn see_record(&mut self, secret: &Object) {
        let record = self.records.entry(uid(secret).into()).or_insert_with(|| {
            let text = decode(secret);
            let rendering = text
                .split_once("saw/")
                .and_then(|(_, rest)| rest.split_once("/end"));
            let rendering = rendering.expect("the chart's mark in a record").0;
            if text.contains(r#""description":"Rollback"#) {
                self.seen.rollbacks += 1;
            } else {
                self.seen.attempts += 1;
                self.seen.renderings.insert(rendering.into());
            }
            let edition = rendering.split('/').take(1).collect();
            Record {
                edition,
                status: String::new(),
                step: self.step,
            }
        });
        let status = secret.text("/metadata/labels/status");
        if record.status == status {
            return;
        }
        status.clone_into(&mut record.status);
        self.activity += 1;
        if status == "deployed" {
            self.deployed_editions.insert(record.edition.clone());
        } else if status == "uninstalling" {
            self.seen.uninstalls += 1;
            self.seen.uninstalled_own_attempt |= record.step == self.step;
        }
    }

    /// A history's own CRD and its resources cannot be watched with the rest, so they are read.
    fn read_widgets(&mut self, site: &Site) {
        let mut now = Vec::from_iter(site.find_crd());
        if !now.is_empty() {
            now.extend(
                site.cluster
                    .collection(&format!("{}/v1", site.group()), "Widget", "")
                    .list(""),
            );
        }
        let is_own =
            |old: &&Object| matches!(old.text("/kind"), "Widget" | "CustomResourceDefinition");
        let before = self.live.values().filter(is_own);
        let gone = before.filter(|old| now.iter().all(|new| uid(new) != uid(old)));
        for object in gone.cloned().collect::<Vec<_>>() {
            self.see(object, true);
        }
        for object in now {
            self.see(object, false);
        }
    }

    /// Ends a step, once the site is at rest.
    pub fn conclude(
        &mut self,
        site: &Site,
        release: Option<&Object>,
        wanted: &Wanted,
        world: &World,
    ) -> Observation {
        if wanted.has_crd() {
            self.read_widgets(site);
        }
        let mut seen = std::mem::take(&mut self.seen);
        let named: Vec<_> = wanted.named().iter().map(crate::site::Place::id).collect();
        for object in std::mem::take(&mut self.deleted) {
            let id = id_of(&object);
            seen.disposable
                .extend(self.is_disposable(&object).then(|| id.clone()));
            seen.still_named
                .extend(named.contains(&id).then(|| id.clone()));
            seen.deleted.insert(id);
        }
        seen.objects = self.live.keys().cloned().collect();
        let present: Vec<_> = named.iter().filter_map(|id| self.live.get(id)).collect();
        seen.failing = present
            .iter()
            .any(|object| world.has_failed(object) && is_awaited(object, wanted));
        let lacks_field = wanted.widget(site).map(Object).is_some_and(|asked| {
            (self.live.get(&id_of(&asked))).is_none_or(|live| {
                let mut fields = asked["spec"].as_object().into_iter().flatten();
                fields.any(|(field, value)| live["spec"][field] != *value)
            })
        });
        let edition = wanted.edition();
        seen.current = present.len() == named.len()
            && present
                .iter()
                .all(|object| ["", &edition].contains(&annotation(object, "edition")))
            && !(seen.failing || world.hook_failed || lacks_field);
        seen.dropped_field = lacks_field && seen.attempts > 0 && !wanted.suspended;
        read_status(release, &mut seen);
        self.step += 1;
        seen
    }

    /// Objects that hold data carry no edition, and neither do those made by hand.
    fn is_disposable(&self, object: &Object) -> bool {
        let editions = &self.editions[uid(object)];
        annotation(object, "helm.sh/resource-policy").is_empty()
            && !editions.contains("")
            && editions.is_disjoint(&self.deployed_editions)
    }
}

fn is_awaited(object: &Object, wanted: &Wanted) -> bool {
    let is_ignored = wanted.has(Setting::LegacyWait) && object.text("/kind") == "Database";
    !(is_ignored || wanted.has(Setting::NoWait))
}

pub fn is_wedged(release: &Object) -> bool {
    WEDGES.iter().any(|wedge| release.message().contains(wedge))
}

fn read_status(release: Option<&Object>, seen: &mut Observation) {
    let Some(release) = release else {
        seen.state = State::Gone;
        return;
    };
    seen.retries_spent =
        release.number("/status/installFailures") + release.number("/status/upgradeFailures");
    let Some(ready) = release.condition("Ready") else {
        return;
    };
    seen.reason = ready.reason.into();
    if ready.status == "True" {
        seen.state = State::Ready;
        return;
    }
    if is_wedged(release) {
        seen.state = State::Wedged;
    }
    let message = ready.message.lines().next().unwrap_or("");
    let end = &message[message.floor_char_boundary(message.len().saturating_sub(120))..];
    seen.reason = format!("{}: {end}", ready.reason);
}

/// The JSON in a record, which is gzipped and then encoded twice.
fn decode(secret: &Object) -> String {
    let once = BASE64_STANDARD
        .decode(secret.text("/data/release"))
        .expect("a Secret's data");
    let gzipped = BASE64_STANDARD.decode(once).expect("a record in base64");
    let mut text = String::new();
    let read = flate2::read::GzDecoder::new(&gzipped[..]).read_to_string(&mut text);
    read.expect("a gzipped record");
    text
}
