//! Makes a history from a seed alone.
//!
//! The odds favour what tends to matter: a failure is usually followed by an attempt to mend it,
//! and an object that was just handled is likely to be handled again.

use std::collections::BTreeSet;

use crate::history::{Change, History, Hook, Midway, Part, Setting, Step, Thing};
use crate::wanted::Wanted;

/// Each setting, with the percentage of histories that start with it.
const SETTINGS: [(Setting, u64); 23] = [
    (Setting::OneRetry, 25),
    (Setting::RemediateLastFailure, 20),
    (Setting::UninstallFailedUpgrade, 15),
    (Setting::RetryOnFailure, 15),
    (Setting::CleanupOnFail, 20),
    (Setting::KeepHistory, 20),
    (Setting::Replace, 25),
    (Setting::MaxHistoryTwo, 25),
    (Setting::ClientSideApply, 25),
    (Setting::Hook(Hook::PreInstall), 30),
    (Setting::Hook(Hook::PostInstall), 15),
    (Setting::Hook(Hook::PreUpgrade), 45),
    (Setting::Hook(Hook::PostUpgrade), 15),
    (Setting::Hook(Hook::PreRollback), 15),
    (Setting::Hook(Hook::PostRollback), 15),
    (Setting::Hook(Hook::PreDelete), 30),
    (Setting::Hook(Hook::PostDelete), 10),
    (Setting::Hook(Hook::Test), 20),
    (Setting::With(Thing::Secret), 45),
    (Setting::With(Thing::Claim), 35),
    (Setting::With(Thing::Kept), 20),
    (Setting::With(Thing::Extra), 30),
    (Setting::With(Thing::Database), 20),
];

/// How many of the settings, from the first, a step may change.
const CHANGEABLE: usize = 9;

const PLAIN_THINGS: [Thing; 4] = [Thing::Secret, Thing::Claim, Thing::Kept, Thing::Extra];

/// SplitMix64. Recorded seeds depend on it, so it must not change with a library's version.
struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) % bound
    }

    fn chance(&mut self, percent: u64) -> bool {
        self.below(100) < percent
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        let equal: Vec<_> = options.iter().map(|option| (*option, 1)).collect();
        self.weighted(&equal)
    }

    fn weighted<T: Copy>(&mut self, options: &[(T, u64)]) -> T {
        let roll = self.below(options.iter().map(|(_, weight)| weight).sum());
        let mut sum = 0;
        let chosen = options.iter().find(|(_, weight)| {
            sum += weight;
            roll < sum
        });
        chosen.expect("a roll below the sum").0
    }
}

struct Author {
    dice: Dice,
    wanted: Wanted,
    /// The object that most steps are about.
    focus: Thing,
    /// An object that was changed by hand, and that no edit has been about since.
    handled: Option<Thing>,
    /// Whether the step before left something that a user would probably take back.
    regrets: bool,
}

pub fn generate(seed: u64) -> History {
    let mut dice = Dice(seed);
    let settings = settings(&mut dice);
    let length = 6 + dice.below(5);
    let mut author = Author {
        focus: dice.pick(&PLAIN_THINGS),
        wanted: Wanted::new(&settings),
        handled: None,
        regrets: false,
        dice,
    };
    let steps = (0..length).map(|index| author.step(index == 0)).collect();
    History { settings, steps }
}

fn settings(dice: &mut Dice) -> BTreeSet<Setting> {
    let drawn = SETTINGS.iter().filter(|(_, percent)| dice.chance(*percent));
    let mut settings: BTreeSet<_> = drawn.map(|(setting, _)| *setting).collect();
    let (legacy, no_wait) = (Some(Setting::LegacyWait), Some(Setting::NoWait));
    settings.extend(dice.weighted(&[(None, 80), (legacy, 13), (no_wait, 7)]));
    // Few have a CRD, since each one slows down the API server for all.
    let (folder, templates) = (Some(Setting::CrdInFolder), Some(Setting::CrdInTemplates));
    if let Some(crd) = dice.weighted(&[(None, 86), (folder, 6), (templates, 8)]) {
        settings.insert(crd);
        // helm-controller would not wait for the CRD either, and the outcome would be luck.
        settings.remove(&Setting::NoWait);
    }
    // Without it, helm-controller can seldom install again over a kept history.
    if settings.contains(&Setting::KeepHistory) && dice.chance(75) {
        settings.insert(Setting::Replace);
    }
    settings
}

impl Author {
    fn step(&mut self, is_first: bool) -> Step {
        let changes = if is_first {
            self.opening()
        } else {
            self.changes()
        };
        let (before, failed_before) = (self.wanted.declared.clone(), self.wanted.has_failure());
        self.wanted.make(&changes);
        let installs = is_first || changes == [Change::RecreateRelease];
        let acts = installs || self.wanted.declared != before || changes == [Change::Force];
        let is_active = self.wanted.exists && !self.wanted.suspended;
        let odds = if installs { 35 } else { 20 };
        let midway = (acts && is_active && self.dice.chance(odds)).then(|| self.midway(installs));
        if let Some(midway) = &midway {
            self.wanted.make(&[midway.change]);
        }
        self.regrets = self.wanted.declared.unloadable
            || (self.wanted.has_failure() && (!failed_before || self.dice.chance(60)))
            || midway.as_ref().is_some_and(|midway| !midway.passes);
        Step { changes, midway }
    }

    fn opening(&mut self) -> Vec<Change> {
        match self.dice.below(10) {
            0 => vec![Change::FailByValues(self.part(true))],
            1 => vec![Change::FailOutside(self.part(true))],
            2 => vec![Change::MakeByHand(self.thing())],
            _ => Vec::new(),
        }
    }

    fn changes(&mut self) -> Vec<Change> {
        // Otherwise every attempt of every later step would last until its timeout.
        if self.wanted.has(Setting::LegacyWait) && self.wanted.fails(Part::Workload) {
            return vec![Change::MendValues, Change::MendOutside];
        }
        if !self.wanted.exists && self.dice.chance(70) {
            let mut changes = vec![Change::RecreateRelease];
            changes.extend(self.dice.chance(40).then(|| self.edit()));
            return changes;
        }
        if self.wanted.suspended && self.dice.chance(75) {
            return vec![
                self.dice
                    .weighted(&[(Change::Resume, 3), (Change::DeleteRelease, 1)]),
            ];
        }
        if self.regrets && self.dice.chance(70) {
            return self.remedy();
        }
        if let Some(thing) = self.handled.take().filter(|_| self.dice.chance(60)) {
            let mut changes = vec![self.add_or_remove(thing)];
            changes.extend(
                self.dice
                    .chance(65)
                    .then(|| Change::FailByValues(self.part(false))),
            );
            return changes;
        }
        // A history that pays for a CRD should use it.
        let bound = if self.wanted.has_crd() && self.dice.chance(55) {
            34
        } else {
            100
        };
        match self.dice.below(bound) {
            0..18 => vec![self.edit()],
            18..34 => vec![self.edit(), Change::FailByValues(self.part(false))],
            34..45 => self.outside_failure(),
            45..62 => vec![self.by_hand()],
            62..70 => vec![self.rename()],
            70..72 => vec![Change::UnloadableChart],
            72..74 => vec![Change::RenameChart, Change::UnloadableChart],
            74..80 => vec![Change::DeleteRelease],
            80..85 => vec![Change::SwitchController],
            85..89 => vec![Change::Toggle(self.dice.pick(&SETTINGS[..CHANGEABLE]).0)],
            89..93 => vec![Change::Suspend],
            _ => vec![
                self.dice
                    .pick(&[Change::Revert, Change::Force, Change::Reset]),
            ],
        }
    }

    /// What a user does about a failure.
    fn remedy(&mut self) -> Vec<Change> {
        if !self.wanted.failing_outside.is_empty() && self.dice.chance(75) {
            let retries = [Change::Force, Change::Reset, Change::Revert, self.edit()];
            return vec![Change::MendOutside, self.dice.pick(&retries)];
        }
        match self.dice.below(10) {
            0..4 => vec![Change::Revert],
            4..6 if self.wanted.declared.unloadable => vec![Change::NewChartVersion],
            4..6 => vec![Change::MendValues],
            6..8 => vec![Change::MendValues, self.edit()],
            8 => vec![Change::DeleteRelease],
            _ => vec![
                self.dice
                    .pick(&[Change::Force, Change::Reset, Change::SwitchController]),
            ],
        }
    }

    /// A failure outside the spec, with a change that will run into it.
    fn outside_failure(&mut self) -> Vec<Change> {
        let part = self.part(false);
        let trigger = match part {
            Part::Hook(Hook::PreDelete | Hook::PostDelete) => {
                let rename = self.rename();
                self.dice.pick(&[rename, Change::DeleteRelease])
            }
            Part::Hook(Hook::PreRollback | Hook::PostRollback) => {
                Change::FailByValues(Part::Workload)
            }
            Part::Hook(Hook::PreInstall | Hook::PostInstall) => self.rename(),
            _ => self.edit(),
        };
        vec![Change::FailOutside(part), trigger]
    }

    fn edit(&mut self) -> Change {
        if self.wanted.has_crd() && self.dice.chance(70) {
            let renames = self.wanted.declared.crd_fields > 0 && self.dice.chance(50);
            return if renames {
                Change::RenameCrdField
            } else {
                Change::GrowCrd
            };
        }
        let thing = if self.dice.chance(15) {
            Thing::Database
        } else {
            self.thing()
        };
        let is_named = self.wanted.declared.objects.contains(&thing);
        match self.dice.below(10) {
            0 | 1 => Change::EditValues,
            2 => Change::NewChartVersion,
            3..6 if is_named && thing == Thing::Extra => Change::ExtraBecomesHook,
            _ => self.add_or_remove(thing),
        }
    }

    fn add_or_remove(&self, thing: Thing) -> Change {
        if self.wanted.declared.objects.contains(&thing) {
            Change::Remove(thing)
        } else {
            Change::Add(thing)
        }
    }

    fn by_hand(&mut self) -> Change {
        let thing = self.thing();
        self.handled = Some(thing);
        if self.wanted.declared.objects.contains(&thing) {
            (self.dice).weighted(&[
                (Change::KeepByHand(thing), 2),
                (Change::DeleteByHand(thing), 1),
            ])
        } else {
            Change::MakeByHand(thing)
        }
    }

    fn rename(&mut self) -> Change {
        use Change::{MoveStorage, MoveTarget, RenameChart, RenameRelease};
        self.dice.pick(&[
            RenameRelease,
            RenameRelease,
            RenameChart,
            MoveTarget,
            MoveStorage,
        ])
    }

    fn thing(&mut self) -> Thing {
        if self.dice.chance(70) {
            self.focus
        } else {
            self.dice.pick(&PLAIN_THINGS)
        }
    }

    /// The chart's hooks, weighted towards those that the coming action runs.
    fn hooks(&self, installs: bool) -> Vec<(Part, u64)> {
        let weight = |hook| match hook {
            Hook::PreInstall | Hook::PostInstall if installs => 6,
            Hook::PreUpgrade | Hook::PostUpgrade if !installs => 6,
            Hook::Test => 4,
            _ if installs => 0,
            Hook::PreInstall | Hook::PostInstall => 1,
            _ => 2,
        };
        self.wanted
            .hooks()
            .map(|hook| (Part::Hook(hook), weight(hook)))
            .collect()
    }

    fn part(&mut self, installs: bool) -> Part {
        let mut parts = self.hooks(installs);
        // The legacy wait learns of a failed workload only by timing out, which is slow.
        let workload = if self.wanted.has(Setting::LegacyWait) {
            1
        } else {
            4
        };
        parts.extend([(Part::Workload, workload), (Part::Object, 2)]);
        if self.wanted.declared.objects.contains(&Thing::Database) {
            parts.push((Part::Database, 6));
        }
        self.dice.weighted(&parts)
    }

    fn midway(&mut self, installs: bool) -> Midway {
        let mut parts = self.hooks(installs);
        parts.push((Part::Workload, 7));
        let changes = [
            (self.edit(), 10),
            (self.rename(), 2),
            (Change::Revert, if installs { 0 } else { 3 }),
            (Change::DeleteRelease, 1),
            (Change::Suspend, 1),
            (Change::Force, 1),
            (Change::KillRunner, 3),
        ];
        Midway {
            held: self.dice.weighted(&parts),
            change: self.dice.weighted(&changes),
            passes: self.dice.chance(75),
        }
    }
}
