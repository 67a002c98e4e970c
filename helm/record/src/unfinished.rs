//! The label on a record whose action has yet to come to a verdict.
//!
//! It lets another writer carry the same action on, so that losing a writer repeats no hook and
//! makes no revision. Helm copies labels to later revisions, so the value names its own.

use std::fmt;

use crate::Labels;

/// The label's key.
pub const UNFINISHED_LABEL: &str = "pinnace.dev/unfinished";

/// An action that works on a record.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Work {
    /// An install.
    Install,
    /// An upgrade.
    Upgrade,
    /// A rollback to this revision.
    Rollback(u64),
    /// A run of the tests.
    Test,
    /// An uninstall.
    Uninstall,
}

/// How far an action got.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Unfinished {
    /// The action.
    pub work: Work,
    /// The revision that it works on.
    pub version: u64,
    /// Its steps that are done. Each hook is one, and so are clearing up after an event's hooks,
    /// writing the objects and waiting for them.
    pub steps_done: usize,
    /// What its caller wants to know of it later, in letters and digits.
    pub note: String,
}

impl Unfinished {
    /// What the labels of revision `version` say.
    pub fn of(labels: &Labels, version: u64) -> Option<Self> {
        let parts: Vec<&str> = labels.get(UNFINISHED_LABEL)?.split('.').collect();
        let (work, own_version, steps_done, note) = match parts[..] {
            [work, own_version, steps_done] => (work, own_version, steps_done, ""),
            [work, own_version, steps_done, note] => (work, own_version, steps_done, note),
            _ => return None,
        };
        let work = match work {
            "install" => Work::Install,
            "upgrade" => Work::Upgrade,
            "test" => Work::Test,
            "uninstall" => Work::Uninstall,
            other => Work::Rollback(other.strip_prefix("rollback-")?.parse().ok()?),
        };
        (own_version.parse() == Ok(version)).then_some(Self {
            work,
            version,
            steps_done: steps_done.parse().ok()?,
            note: note.to_owned(),
        })
    }
}

/// The label's value.
impl fmt::Display for Unfinished {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.work {
            Work::Install => out.write_str("install"),
            Work::Upgrade => out.write_str("upgrade"),
            Work::Rollback(target) => write!(out, "rollback-{target}"),
            Work::Test => out.write_str("test"),
            Work::Uninstall => out.write_str("uninstall"),
        }?;
        write!(out, ".{}.{}", self.version, self.steps_done)?;
        // A label may not end in a dot.
        if !self.note.is_empty() {
            write!(out, ".{}", self.note)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_label_counts_only_on_the_revision_that_it_names() {
        for (value, work) in [
            ("install.7.2.abc", Work::Install),
            ("upgrade.7.2.abc", Work::Upgrade),
            ("rollback-5.7.2.abc", Work::Rollback(5)),
            ("test.7.2.abc", Work::Test),
            ("uninstall.7.2.abc", Work::Uninstall),
        ] {
            let labels = Labels::from([(UNFINISHED_LABEL.to_owned(), value.to_owned())]);
            let expected = Unfinished {
                work,
                version: 7,
                steps_done: 2,
                note: "abc".to_owned(),
            };
            assert_eq!(expected.to_string(), value);
            assert_eq!(Unfinished::of(&labels, 7), Some(expected));
            assert_eq!(Unfinished::of(&labels, 8), None);
        }
    }

    #[test]
    fn work_without_a_note_makes_a_valid_label() {
        let unfinished = Unfinished {
            work: Work::Install,
            version: 1,
            steps_done: 0,
            note: String::new(),
        };
        assert_eq!(unfinished.to_string(), "install.1.0");
        let labels = Labels::from([(UNFINISHED_LABEL.to_owned(), unfinished.to_string())]);
        assert_eq!(Unfinished::of(&labels, 1), Some(unfinished));
    }
}
