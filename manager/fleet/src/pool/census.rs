//! A count of the pool's runners: in all, by namespace and by tenant.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use super::{Activity, Member, Tenant};

#[derive(Clone, Copy, Default)]
pub(super) struct Count {
    pub starting: u32,
    pub idle: u32,
    pub working: u32,
    pub waiting: u32,
    /// The age of the oldest reservation among those that work.
    pub longest_work: Duration,
    /// The age of the oldest reservation.
    pub longest_lease: Duration,
}

impl Count {
    /// Runners that use CPU, or soon will.
    pub fn active(&self) -> u32 {
        self.starting + self.working
    }

    /// Runners that are spoken for.
    pub fn engaged(&self) -> u32 {
        self.active() + self.waiting
    }

    pub fn all(&self) -> u32 {
        self.engaged() + self.idle
    }

    fn add(&mut self, activity: Activity, age: Duration) {
        match activity {
            Activity::Starting => self.starting += 1,
            Activity::Idle => self.idle += 1,
            Activity::Working => {
                self.working += 1;
                self.longest_work = self.longest_work.max(age);
                self.longest_lease = self.longest_lease.max(age);
            }
            Activity::Waiting => {
                self.waiting += 1;
                self.longest_lease = self.longest_lease.max(age);
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Census<'a> {
    pub class: Count,
    namespaces: HashMap<&'a str, Count>,
    tenants: HashMap<&'a Tenant, Count>,
}

impl<'a> Census<'a> {
    pub fn take(members: impl Iterator<Item = &'a Member>, now: Instant) -> Self {
        let mut census = Self::default();
        for member in members {
            let namespace = census.namespaces.entry(&member.tenant.namespace);
            let tenant = census.tenants.entry(&member.tenant);
            for count in [
                &mut census.class,
                namespace.or_default(),
                tenant.or_default(),
            ] {
                count.add(member.activity(now), now - member.since);
            }
        }
        census
    }

    pub fn namespace(&self, tenant: &Tenant) -> Count {
        let count = self.namespaces.get(tenant.namespace.as_str());
        count.copied().unwrap_or_default()
    }

    pub fn tenant(&self, tenant: &Tenant) -> Count {
        self.tenants.get(tenant).copied().unwrap_or_default()
    }
}
