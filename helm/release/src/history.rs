//! Questions about a release's revisions, which are given oldest first.

use pinnace_record::Status;

/// Each is read whole, so without a limit every retry would cost more than the last. What only
/// older attempts made stays in the cluster, as it does once `maxHistory` has removed their records.
const REMEMBERED_ATTEMPTS: usize = 5;

pub(crate) fn last_deployed(history: &[(u64, Status)]) -> Option<u64> {
    let mut newest_first = history.iter().rev();
    newest_first.find_map(|(version, status)| (*status == Status::Deployed).then_some(*version))
}

/// The oldest revisions, which must go to leave room for one more. The last deployed never does.
pub(crate) fn surplus(history: &[(u64, Status)], max_history: usize) -> Vec<u64> {
    if max_history == 0 {
        return Vec::new();
    }
    let deployed = last_deployed(history);
    history
        .iter()
        .map(|(version, _)| *version)
        .filter(|version| Some(*version) != deployed)
        .take((history.len() + 1).saturating_sub(max_history))
        .collect()
}

/// The revisions that may still have objects in the cluster, newest first: the last one that was
/// applied in full, and the latest attempts since.
pub(crate) fn in_cluster(history: &[(u64, Status)]) -> Vec<u64> {
    let deployed = last_deployed(history);
    let mut versions = Vec::new();
    for (version, status) in history.iter().rev() {
        if *status == Status::Uninstalled {
            break;
        }
        versions.push(*version);
        // A failed rollback supersedes the attempt before it, although that is still around.
        if deployed.map_or(*status == Status::Superseded, |deployed| {
            deployed == *version
        }) {
            break;
        }
    }
    if versions.len() > REMEMBERED_ATTEMPTS {
        versions.drain(REMEMBERED_ATTEMPTS..versions.len() - 1);
    }
    versions
}

#[cfg(test)]
mod tests {
    use Status::{Deployed, Failed, Superseded, Uninstalled, Uninstalling};

    use super::*;

    fn numbered(statuses: &[Status]) -> Vec<(u64, Status)> {
        (1..).zip(statuses.iter().copied()).collect()
    }

    #[test]
    fn pruning_leaves_room_for_one_and_spares_the_deployed() {
        let cases: [(&[Status], usize, &[u64]); 6] = [
            (&[Superseded, Superseded, Deployed], 0, &[]),
            (&[Superseded, Superseded, Deployed], 4, &[]),
            (&[Superseded, Superseded, Deployed], 3, &[1]),
            (&[Superseded, Deployed], 1, &[1]),
            (&[Deployed, Failed, Failed, Failed], 3, &[2, 3]),
            (&[Failed, Failed], 1, &[1, 2]),
        ];
        for (statuses, limit, pruned) in cases {
            assert_eq!(
                surplus(&numbered(statuses), limit),
                pruned,
                "{statuses:?} {limit}"
            );
        }
    }

    #[test]
    fn failed_attempts_count_as_in_the_cluster() {
        let cases: [(&[Status], &[u64]); 6] = [
            (&[Superseded, Deployed], &[2]),
            (&[Superseded, Deployed, Failed, Failed], &[4, 3, 2]),
            (&[Deployed, Superseded, Failed], &[3, 2, 1]),
            (&[Superseded, Superseded, Uninstalling], &[3, 2]),
            (&[Superseded, Uninstalled, Failed], &[3]),
            (&[Superseded, Uninstalled], &[]),
        ];
        for (statuses, live) in cases {
            assert_eq!(in_cluster(&numbered(statuses)), live, "{statuses:?}");
        }
    }

    #[test]
    fn only_the_latest_attempts_are_remembered() {
        let mut statuses = [Failed; 40];
        statuses[1] = Deployed;
        assert_eq!(in_cluster(&numbered(&statuses)), [40, 39, 38, 37, 36, 2]);
    }
}
