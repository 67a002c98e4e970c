//! From what the engine did to a job's result.

use futures::future::join_all;
use pinnace_job::object_id;
use pinnace_proto::job::Action;
use pinnace_proto::{self as proto, Inventory, Job, JobResult, Storage, summarise};
use pinnace_release::{Drifted, Error, Session, Stored};

/// Fills in what the job wrote and what storage holds. If it `lost` to another writer, what the
/// session knows of storage is out of date.
pub async fn describe(
    session: &Session,
    job: &Job,
    lost: bool,
    result: &mut JobResult,
) -> Result<(), Error> {
    let desired = job.action.as_ref().and_then(Action::desired);
    let oci_digest = desired.map_or("", |desired| &desired.oci_digest);
    let algorithm = job.digest_algorithm.parse().unwrap_or_default();
    let summary = |stored: &Stored| {
        let Stored {
            release,
            labels,
            resource_version,
            ..
        } = stored;
        summarise(
            release,
            labels,
            resource_version,
            &job.known,
            algorithm,
            oci_digest,
        )
    };
    result.written = session
        .written()
        .iter()
        .map(|stored| summary(stored))
        .collect();
    result.inventory = session.inventory().map(|objects| Inventory {
        objects: objects.into_iter().map(object_id).collect(),
    });

    if lost {
        session.reload().await?;
    } else {
        session.catch_up().await;
    }
    let newest = session.history().last().map(|(version, _)| *version);
    let older = job
        .known
        .iter()
        .map(|known| known.version)
        .filter(|version| Some(*version) != newest);
    let versions: Vec<u64> = newest.into_iter().chain(older).collect();
    let reads = join_all(versions.iter().map(|version| session.record(*version))).await;
    let mut records = Vec::new();
    for (version, read) in versions.into_iter().zip(reads) {
        let stored = match read {
            // An old record that cannot be decoded is as good as gone, and must not hold up the rest.
            Err(error) if error.is_corrupt() && Some(version) != newest => None,
            read => read?,
        };
        records.extend(stored.map(|stored| {
            let written = result
                .written
                .iter()
                .find(|record| record.resource_version == stored.resource_version);
            written.cloned().unwrap_or_else(|| summary(&stored))
        }));
    }
    result.storage = Some(Storage { records });
    Ok(())
}

pub fn drifted(drifted: Drifted) -> proto::Drifted {
    let missing = drifted.difference.is_none();
    let difference = drifted.difference.unwrap_or_default();
    proto::Drifted {
        object: Some(object_id(drifted.id)),
        missing,
        patch: difference.patch,
        additions: narrow(difference.additions),
        changes: narrow(difference.changes),
        removals: narrow(difference.removals),
        corrected: matches!(drifted.correction, Some(Ok(()))),
        error: drifted
            .correction
            .and_then(Result::err)
            .map_or_default(|error| error.summary()),
    }
}

pub fn narrow(count: usize) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
