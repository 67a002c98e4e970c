//! What the changes so far ask for, and the HelmRelease and chart that say so.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use pinnace_e2e::{Chart, Kind, kind, repository};
use serde_json::{Map, Value, json};

use crate::history::{Change, Hook, Part, Setting, Thing, chart_name};
use crate::site::{CLAIM, DATABASE, Place, Site, crd};

static CHART: LazyLock<Chart> = LazyLock::new(|| Chart::from_dir(&repository("e2e/compare/chart")));

/// Gives the CRD in `crds` the bulk of a real one, which the API server takes a while to serve.
const UNUSED_PARTS: usize = 150;

/// What a revert takes back.
#[derive(Clone, Default, PartialEq)]
pub struct Declared {
    /// Tells one set of values from every other of the history.
    edition: usize,
    pub objects: BTreeSet<Thing>,
    failing: BTreeSet<Part>,
    extra_is_hook: bool,
    /// The CRD has this many fields, and the resource uses the last. With none, there is no resource.
    pub crd_fields: usize,
    crd_field_renamed: bool,
    chart_version: usize,
    chart_renamed: bool,
    pub unloadable: bool,
    release_renamed: bool,
    target_moved: bool,
    storage_moved: bool,
}

#[derive(Clone)]
pub struct Wanted {
    pub declared: Declared,
    pub exists: bool,
    pub suspended: bool,
    pub failing_outside: BTreeSet<Part>,
    settings: BTreeSet<Setting>,
    earlier: Option<Declared>,
    /// Counts calls of `make`, which gives editions and versions that were never used before.
    clock: usize,
}

impl Wanted {
    pub fn new(settings: &BTreeSet<Setting>) -> Self {
        let objects = settings.iter().filter_map(|setting| match setting {
            Setting::With(thing) => Some(*thing),
            _ => None,
        });
        Self {
            declared: Declared {
                objects: objects.collect(),
                // Helm cannot install a templated CRD together with its resource.
                crd_fields: settings.contains(&Setting::CrdInFolder).into(),
                ..Declared::default()
            },
            exists: true,
            suspended: false,
            failing_outside: BTreeSet::new(),
            settings: settings.clone(),
            earlier: None,
            clock: 0,
        }
    }

    pub fn make(&mut self, changes: &[Change]) {
        self.clock += 1;
        let before = self.declared.clone();
        for change in changes {
            self.edit_values(*change);
            self.edit_the_rest(*change);
        }
        if self.declared != before {
            self.earlier = Some(before);
        }
    }

    fn edit_values(&mut self, change: Change) {
        let declared = &mut self.declared;
        match change {
            Change::EditValues => {}
            Change::Add(thing) => declared.objects.extend([thing]),
            Change::Remove(thing) => declared.objects.retain(|named| *named != thing),
            Change::ExtraBecomesHook => declared.extra_is_hook ^= true,
            Change::FailByValues(part) => declared.failing.extend([part]),
            Change::MendValues => declared.failing.clear(),
            Change::GrowCrd => declared.crd_fields += 1,
            Change::RenameCrdField => declared.crd_field_renamed ^= true,
            _ => return,
        }
        declared.edition = self.clock;
    }

    fn edit_the_rest(&mut self, change: Change) {
        let declared = &mut self.declared;
        match change {
            Change::NewChartVersion
            | Change::GrowCrd
            | Change::RenameCrdField
            | Change::RenameChart
            | Change::UnloadableChart => {
                declared.chart_version = self.clock;
                declared.chart_renamed ^= change == Change::RenameChart;
                declared.unloadable = change == Change::UnloadableChart;
            }
            Change::RenameRelease => declared.release_renamed ^= true,
            Change::MoveTarget => declared.target_moved ^= true,
            Change::MoveStorage => declared.storage_moved ^= true,
            Change::Revert => *declared = self.earlier.as_ref().unwrap_or(declared).clone(),
            Change::FailOutside(part) => self.failing_outside.extend([part]),
            Change::MendOutside => self.failing_outside.clear(),
            Change::Toggle(setting) => self.settings = &self.settings ^ &[setting].into(),
            Change::Suspend | Change::Resume => self.suspended = change == Change::Suspend,
            Change::DeleteRelease => self.exists = false,
            Change::RecreateRelease => (self.exists, self.suspended) = (true, false),
            _ => {}
        }
    }

    pub fn has(&self, setting: Setting) -> bool {
        self.settings.contains(&setting)
    }

    pub fn has_crd(&self) -> bool {
        self.has(Setting::CrdInFolder) || self.has(Setting::CrdInTemplates)
    }

    pub fn has_failure(&self) -> bool {
        !self.declared.failing.is_empty() || !self.failing_outside.is_empty()
    }

    pub fn fails(&self, part: Part) -> bool {
        self.declared.failing.contains(&part) || self.failing_outside.contains(&part)
    }

    pub fn hooks(&self) -> impl Iterator<Item = Hook> {
        self.settings.iter().filter_map(|setting| match setting {
            Setting::Hook(hook) => Some(*hook),
            _ => None,
        })
    }

    fn release_name(&self) -> &'static str {
        if self.declared.release_renamed {
            "renamed"
        } else {
            "app"
        }
    }

    fn chart_identity(&self) -> (&'static str, String) {
        let name = if self.declared.chart_renamed {
            "other"
        } else {
            "app"
        };
        (name, format!("1.0.{}", self.declared.chart_version))
    }

    /// The annotation that the chart gives to objects that are rendered from today's inputs.
    pub fn edition(&self) -> String {
        let (name, version) = self.chart_identity();
        format!("{}-{name}-{version}", self.declared.edition)
    }

    fn in_target(&self, kind: Kind, name: String) -> Place {
        Place {
            kind,
            moved: self.declared.target_moved,
            name,
        }
    }

    fn in_release(&self, kind: Kind, suffix: &str) -> Place {
        self.in_target(kind, format!("{}-{suffix}", self.release_name()))
    }

    /// The ConfigMap that every release has.
    pub fn settings_map(&self) -> Place {
        self.in_release(kind::CONFIG_MAP, "settings")
    }

    pub fn place(&self, thing: Thing) -> Place {
        let kind = match thing {
            Thing::Kept => return self.in_target(kind::CONFIG_MAP, "kept".into()),
            Thing::Secret => kind::SECRET,
            Thing::Claim => CLAIM,
            Thing::Extra => kind::CONFIG_MAP,
            Thing::Database => DATABASE,
        };
        self.in_release(kind, &chart_name(&thing))
    }

    /// The objects of today's manifest, apart from the history's own CRD and its resource.
    pub fn named(&self) -> Vec<Place> {
        let things = self.declared.objects.iter();
        let things = things.filter(|thing| **thing != Thing::Extra || !self.declared.extra_is_hook);
        let always = [
            self.settings_map(),
            self.in_release(kind::DEPLOYMENT, "workload"),
        ];
        things
            .map(|thing| self.place(*thing))
            .chain(always)
            .collect()
    }

    fn crd_field(&self, number: usize) -> String {
        let is_renamed = self.declared.crd_field_renamed && number == self.declared.crd_fields;
        format!("{}{number}", if is_renamed { "renamed" } else { "field" })
    }

    /// The resource of the history's own CRD.
    pub fn widget(&self, site: &Site) -> Option<Value> {
        let field = self.crd_field(self.declared.crd_fields);
        (self.has_crd() && self.declared.crd_fields > 0).then(|| json!({
            "apiVersion": format!("{}/v1", site.group()), "kind": "Widget",
            "metadata": {"name": "widget", "namespace": site.namespace(self.declared.target_moved)},
            "spec": {field: self.edition()},
        }))
    }

    fn widget_crd(&self, site: &Site) -> Value {
        let fields =
            (0..=self.declared.crd_fields).map(|n| (self.crd_field(n), json!({"type": "string"})));
        let part: Map<_, _> = (0..10)
            .map(|n| (format!("unused{n}"), json!({"type": "string"})))
            .collect();
        let parts = if self.has(Setting::CrdInFolder) {
            UNUSED_PARTS
        } else {
            0
        };
        let unused = (0..parts).map(|n| {
            (
                format!("unused{n}"),
                json!({"type": "object", "properties": part}),
            )
        });
        let spec =
            json!({"type": "object", "properties": fields.chain(unused).collect::<Map<_, _>>()});
        let schema = json!({"type": "object", "properties": {"spec": spec}});
        crd(&site.group(), "Widget", &schema, &json!({}))
    }

    /// The name of the HelmChart that serves [`Self::chart`].
    pub fn source_name(&self) -> String {
        format!("chart-{}", self.declared.chart_version)
    }

    pub fn chart(&self, site: &Site) -> Chart {
        let (name, version) = self.chart_identity();
        let mut chart = CHART
            .clone()
            .metadata(&json!({"name": name, "version": version}));
        if self.has(Setting::CrdInFolder) {
            chart = chart.file("crds/widget.yaml", self.widget_crd(site).to_string());
        }
        if self.declared.unloadable {
            chart = chart.file("values.yaml", "unclosed: [");
        }
        chart
    }

    fn values(&self, site: &Site) -> Value {
        let declared = &self.declared;
        let crd = self
            .has(Setting::CrdInTemplates)
            .then(|| self.widget_crd(site));
        let verbatim = crd.into_iter().chain(self.widget(site));
        json!({
            "edition": declared.edition,
            "objects": declared.objects.iter().map(chart_name).collect::<Value>(),
            "failing": declared.failing.iter().map(|part| part.chart_name()).collect::<Value>(),
            "hooks": self.hooks().map(|hook| chart_name(&hook)).collect::<Value>(),
            "extraIsHook": declared.extra_is_hook,
            "verbatim": verbatim.map(|object| object.to_string()).collect::<Value>(),
        })
    }

    /// As a merge patch: what is left to its default is null.
    pub fn spec(&self, site: &Site) -> Value {
        let has = |setting| self.has(setting);
        let retry = json!({"name": "RetryOnFailure", "retryInterval": "1h"});
        let mut install = json!({
            "remediation": {
                "retries": u8::from(has(Setting::OneRetry)),
                "remediateLastFailure": has(Setting::RemediateLastFailure).then_some(true),
            },
            "strategy": has(Setting::RetryOnFailure).then_some(retry),
            "disableWait": has(Setting::NoWait),
            "crds": "CreateReplace",
            // It costs helm-controller more than the rest of an action, and only a CRD can fail it.
            "disableOpenAPIValidation": !self.has_crd(),
        });
        let mut upgrade = install.clone();
        upgrade["remediation"]["strategy"] = has(Setting::UninstallFailedUpgrade)
            .then_some("uninstall")
            .into();
        upgrade["cleanupOnFail"] = has(Setting::CleanupOnFail).into();
        upgrade["serverSideApply"] = if has(Setting::ClientSideApply) {
            "disabled"
        } else {
            "enabled"
        }
        .into();
        install["serverSideApply"] = (!has(Setting::ClientSideApply)).into();
        install["replace"] = has(Setting::Replace).into();
        // Only the legacy wait ever runs into its timeout.
        let (wait, timeout) = if has(Setting::LegacyWait) {
            ("legacy", "25s")
        } else {
            ("poller", "5m")
        };
        json!({
            "interval": "1h", "timeout": timeout, "suspend": self.suspended,
            "chartRef": {"kind": "HelmChart", "name": self.source_name()},
            "releaseName": self.release_name(),
            "targetNamespace": site.namespace(self.declared.target_moved),
            "storageNamespace": site.namespace(self.declared.storage_moved),
            "maxHistory": if has(Setting::MaxHistoryTwo) { 2 } else { 5 },
            "waitStrategy": {"name": wait},
            "install": install, "upgrade": upgrade,
            "rollback": {"cleanupOnFail": has(Setting::CleanupOnFail), "disableWait": has(Setting::NoWait)},
            "uninstall": {"keepHistory": has(Setting::KeepHistory)},
            "test": {"enable": has(Setting::Hook(Hook::Test))},
            "values": self.values(site),
        })
    }
}
