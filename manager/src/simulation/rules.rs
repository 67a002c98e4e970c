//! What must hold of every schedule.

use std::{sync::Arc, time::Duration};

use pinnace_api::names;
use pinnace_fleet::JobEvent;
use pinnace_proto::{Failure, FailureKind};
use pinnace_record::{Algorithm, config_digest};
use serde_json::Value;
use tokio::time::Instant;

use super::{
    api_server::Stored,
    runners::Started,
    schedule::{Deed, RELEASES, World},
};

/// How far behind the cluster a manager may be, in fair weather and in a storm.
const LAG: [Duration; 2] = [Duration::from_secs(1), Duration::from_mins(3)];

fn require(holds: bool, rule: &str) -> Result<(), String> {
    holds.then_some(()).ok_or_else(|| rule.to_owned())
}

fn versions(world: &World) -> Vec<Arc<Stored>> {
    let log = world.api.log.borrow();
    log.iter()
        .filter(|it| it.plural == RELEASES)
        .cloned()
        .collect()
}

fn failure(started: &Started) -> Option<FailureKind> {
    match &started.state.borrow().end {
        Some(JobEvent::Done(result)) => result.failure.as_ref().map(Failure::kind),
        _ => None,
    }
}

fn ready(object: &Value) -> &Value {
    let mut conditions = object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    conditions
        .find(|it| it["type"] == "Ready")
        .unwrap_or(&Value::Null)
}

/// Whether this state of the object asks for the job.
fn asks_for(object: &Value, started: &Started) -> bool {
    let (metadata, spec) = (&object["metadata"], &object["spec"]);
    let releases = matches!(started.action(), "install" | "upgrade");
    metadata["uid"] == *started.object.uid
        && metadata["labels"]["shard"] == started.shard
        && spec["suspend"] != true
        && (!releases
            || (metadata["annotations"][names::APPROVAL].is_null()
                && metadata["deletionTimestamp"].is_null()
                && spec["timeout"].is_null()))
}

pub fn check_history(world: &World) -> Result<(), String> {
    let (versions, jobs) = (versions(world), world.runners.jobs.lock().clone());
    let failed_before = |at: Instant, uid: Option<&Value>| {
        let own = jobs
            .iter()
            .filter(|it| uid.is_none_or(|uid| *uid == *it.object.uid));
        own.filter(|it| it.at <= at)
            .any(|it| failure(it) == Some(FailureKind::Action))
    };
    for started in &jobs {
        let to = versions.partition_point(|it| it.at <= started.at);
        let from =
            versions.partition_point(|it| it.at + LAG[usize::from(world.stormy)] < started.at);
        let recent = &versions[from.saturating_sub(1)..to];
        let overtaken = |(_, deed, object): &(_, Deed, Arc<Value>)| {
            *deed == Deed::Overtake && object["metadata"]["uid"] == *started.object.uid
        };
        let cleans_up = started.action() == "uninstall" && world.deeds.iter().any(overtaken);
        let wanted = recent.iter().any(|it| asks_for(&it.new, started));
        require(
            wanted || cleans_up,
            "a job started that nothing asked for any more",
        )?;

        let deleted = recent
            .iter()
            .any(|it| !it.new["metadata"]["deletionTimestamp"].is_null());
        let remediates = started.action() == "rollback"
            || (started.action() == "uninstall" && !deleted && !cleans_up);
        require(
            !remediates || failed_before(started.at, None),
            "a fault was remediated",
        )?;
    }
    for Stored { at, new, .. } in versions.iter().map(|it| &**it) {
        let counters = ["installFailures", "upgradeFailures"];
        let spent = counters.iter().any(|it| !new["status"][it].is_null());
        let earned = failed_before(*at, Some(&new["metadata"]["uid"]));
        require(
            !spent || earned,
            "a retry was spent on a fault, or on another object's failure",
        )?;
        require(
            ready(new)["reason"] != "InternalError",
            "a reconcile crashed",
        )?;
    }
    Ok(())
}

pub fn check_rest(world: &World) -> Result<(), String> {
    let (object, history) = (world.object(), world.runners.history(&world.key));
    let jobs = world.runners.jobs.lock().clone();
    require(
        jobs.iter().all(|it| it.state.borrow().end.is_some()),
        "jobs never end",
    )?;
    require(
        Arc::strong_count(&world.runners.reservations) == 1,
        "a runner stays reserved",
    )?;
    if object.is_null() {
        let was_left = versions(world).iter().any(|it| {
            let metadata = &it.new["metadata"];
            !metadata["deletionTimestamp"].is_null() && it.new["spec"]["suspend"] == true
        });
        // If the result of the first job never reaches the new shard, that leaves the release alone.
        let was_moved = world.deeds.iter().any(|(_, deed, object)| {
            *deed == Deed::MoveShard
                && object["status"]["history"][0]["version"].as_u64() <= Some(0)
        });
        let was_abandoned = world
            .deeds
            .iter()
            .any(|(_, deed, _)| *deed == Deed::Abandon);
        return require(
            history.is_empty() || was_left || was_moved || was_abandoned,
            "a release is orphaned",
        );
    }
    let (metadata, values) = (&object["metadata"], &object["spec"]["values"]);
    require(
        metadata["deletionTimestamp"].is_null(),
        "a deletion never ends",
    )?;
    let observed = object["status"]["observedGeneration"] == metadata["generation"];
    require(observed, "the spec is never acted on")?;
    if values["bad"] == true {
        return require(
            ready(&object)["status"] == "False",
            "a failure is not reported",
        );
    }
    let wanted = config_digest(Algorithm::Sha256, values.as_object().unwrap()).to_string();
    let newest = history.first().map(|it| (&*it.status, &it.config_digest));
    require(
        newest == Some(("deployed", &wanted)),
        "the spec is never released",
    )?;
    require(
        ready(&object)["status"] == "True",
        "the release never says that it is Ready",
    )?;

    // As in Flux, a request to force is dropped where the reconcile may not even begin.
    let last = world
        .deeds
        .iter()
        .rfind(|(_, deed, _)| *deed != Deed::RestartManagers);
    let Some((asked, Deed::Force, then)) = last else {
        return Ok(());
    };
    let could_begin = then["metadata"]["uid"] == metadata["uid"] && then["spec"] == object["spec"];
    let releases = |it: &Arc<Started>| matches!(it.action(), "install" | "upgrade" | "resume");
    let forced = jobs.iter().any(|it| it.at >= *asked && releases(it));
    require(forced || !could_begin, "a request to force was dropped")
}

/// All that happened, in order.
pub fn story(world: &World) -> String {
    let mut lines: Vec<_> = (world
        .deeds
        .iter()
        .map(|(at, deed, _)| (*at, format!("{deed:?}"))))
    .collect();
    for Stored {
        at, plural, new, ..
    } in world.api.log.borrow().iter().map(|it| &**it)
    {
        let (metadata, status) = (&new["metadata"], &new["status"]);
        let facts = if plural == RELEASES {
            let conditions = status["conditions"].as_array().into_iter().flatten();
            let mut facts = vec![
                &metadata["uid"],
                &metadata["generation"],
                &new["spec"]["values"],
            ];
            facts.extend([&metadata["finalizers"][0], &status["history"][0]["version"]]);
            facts.extend(conditions.map(|it| &it["reason"]));
            facts
        } else {
            vec![&metadata["name"], &metadata["labels"]]
        };
        lines.push((*at, format!("    {plural} {}", serde_json::json!(facts))));
    }
    for job in world.runners.jobs.lock().iter() {
        let lost = matches!(job.state.borrow().end, Some(JobEvent::Lost(_)));
        let (shard, action, uid) = (job.shard, job.action(), &job.object.uid);
        let end = if lost {
            "lost".to_owned()
        } else {
            format!("failure {:?}", failure(job))
        };
        lines.push((
            job.at,
            format!("  shard {shard} starts {action} for {uid}: {end}"),
        ));
    }
    lines.sort_by_key(|(at, _)| *at);
    let line = |(at, text): &(Instant, String)| {
        format!("{:8.3} {text}", (*at - world.start).as_secs_f64())
    };
    lines
        .iter()
        .take(150)
        .map(line)
        .collect::<Vec<_>>()
        .join("\n")
}
