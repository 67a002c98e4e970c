//! What a history does behind the controller's back.

use std::fs;

use pinnace_e2e::{Controller, Object, Tool};
use serde_json::json;

use crate::history::{Change, Part, Thing};
use crate::site::{Place, Site, uid};
use crate::wanted::Wanted;
use crate::witness::Witness;

/// Makes `change`, if it is one to an object of the release.
pub fn change_object(change: Change, site: &Site, wanted: &Wanted, witness: &mut Witness) {
    let place = match change {
        Change::MakeByHand(thing) | Change::KeepByHand(thing) | Change::DeleteByHand(thing) => {
            wanted.place(thing)
        }
        Change::FailOutside(Part::Object) | Change::MendOutside => wanted.settings_map(),
        _ => return,
    };
    let Some(found) = site.api(&place).find(&place.name) else {
        if let Change::MakeByHand(thing) = change {
            make(thing, site, &place);
        }
        return;
    };
    match change {
        Change::KeepByHand(_) => {
            site.patch(
                &found,
                &json!({"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}),
            );
        }
        Change::FailOutside(_) => drop(site.patch(&found, &json!({"immutable": true}))),
        Change::MendOutside if found["immutable"] != true => return,
        Change::MendOutside | Change::DeleteByHand(_) => {
            witness.removed_by_hand.insert(uid(&found).into());
            site.patch(&found, &json!({"metadata": {"finalizers": null}}));
            site.api(&place).delete(&place.name);
        }
        _ => {}
    }
    witness.seen.found_by_hand.insert(place.id());
}

fn make(thing: Thing, site: &Site, place: &Place) {
    let mut object = match thing {
        Thing::Claim => {
            json!({"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}})
        }
        Thing::Database => json!({"spec": {}}),
        Thing::Secret | Thing::Kept | Thing::Extra => json!({"data": {"mine": "aGFuZA=="}}),
    };
    object["apiVersion"] = place.kind.api_version.into();
    object["kind"] = place.kind.kind.into();
    object["metadata"] = json!({"name": place.name, "namespace": site.namespace(place.moved)});
    site.cluster.apply(&object);
}

/// Kills the child of `manager` that a pending record of this site names as its writer.
/// A test or an uninstall has no pending record, and is left alone.
pub fn kill_runner(manager: &Controller, witness: &Witness) -> Result<bool, String> {
    let is_pending = |record: &&Object| {
        record
            .text("/metadata/labels/status")
            .starts_with("pending-")
    };
    let pending = witness.live.values().filter(is_pending);
    let mut writers =
        pending.filter_map(|record| record["metadata"]["labels"]["pinnace.dev/writer"].as_str());
    let Some(writer) = writers.next_back() else {
        return Ok(false);
    };
    let (parent, variable) = (
        format!("PPid:\t{}", manager.id()),
        format!("PINNACE_RUNNER={writer}"),
    );
    let processes =
        fs::read_dir("/proc").map_err(|error| format!("cannot list processes: {error}"))?;
    let runner = processes.flatten().find(|process| {
        let read = |file| fs::read_to_string(process.path().join(file)).unwrap_or_default();
        read("status").lines().any(|line| line == parent)
            && read("environ").split('\0').any(|entry| entry == variable)
    });
    let id = runner
        .ok_or_else(|| format!("the manager has no runner {writer}"))?
        .file_name();
    Tool::new("bash").try_run(&["-c", r#"kill -KILL "$0""#, &id.to_string_lossy()])?;
    Ok(true)
}
