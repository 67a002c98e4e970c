//! What a comparison with the cluster means for conditions and events.

use pinnace_api::{
    conditions::{DRIFTED, READY, Truth},
    helm_release::DriftMode,
};
use pinnace_proto::Drifted;

use super::{End, Notice, PROGRESSING, Severity, StatusDraft};
use crate::Step;

fn name(drifted: &Drifted) -> String {
    let Some(object) = &drifted.object else {
        return String::new();
    };
    let parts = [&object.kind, &object.namespace, &object.name];
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .cloned()
        .collect::<Vec<_>>()
        .join("/")
}

fn lines(drifted: &[Drifted], describe: impl Fn(&Drifted) -> Option<String>) -> String {
    let line = |one| Some(format!("{} {}", name(one), describe(one)?));
    drifted
        .iter()
        .filter_map(line)
        .collect::<Vec<_>>()
        .join("\n")
}

impl StatusDraft {
    /// Notes that the cluster is as the manifest says.
    pub fn rule_out_drift(&mut self) {
        let message = "No drift detected against the cluster state";
        self.set(DRIFTED, Truth::False, "NoDriftDetected", message);
        self.pass.drift_checked = true;
    }

    pub(super) fn compared(&mut self, step: Step, drifted: &[Drifted]) -> Result<(), End> {
        let Some(latest) = self
            .status
            .history
            .latest()
            .filter(|_| !drifted.is_empty())
            .cloned()
        else {
            self.rule_out_drift();
            return Ok(());
        };
        let release = latest.full_name();
        let changes = lines(drifted, |one| {
            let Drifted {
                additions,
                changes,
                removals,
                ..
            } = one;
            Some(if one.missing {
                "removed".to_owned()
            } else {
                format!("changed ({additions} additions, {changes} changes, {removals} removals)")
            })
        });
        let message = format!(
            "Cluster state of release {release} has drifted from the desired state:\n{changes}"
        );
        self.set(DRIFTED, Truth::True, "DriftDetected", &message);
        self.notify(Severity::Error, "DriftDetected", message);

        if step == Step::DetectDrift {
            if self.release.spec.drift_detection.mode == Some(DriftMode::Enabled) {
                let message = format!("Drift remains after its correction:\n{changes}");
                self.set(READY, Truth::Unknown, PROGRESSING, &message);
                return Err(self.retry());
            }
            self.pass.drift_checked = true;
            return Ok(());
        }
        let corrected = lines(drifted, |one| {
            one.corrected
                .then(|| if one.missing { "created" } else { "configured" }.to_owned())
        });
        let failed = lines(drifted, |one| {
            (!one.error.is_empty()).then(|| format!("failed: {}", one.error))
        });
        let (severity, reason, message) = match (failed.is_empty(), corrected.is_empty()) {
            (true, _) => (
                Severity::Info,
                "DriftCorrected",
                format!("Cluster state of release {release} has been corrected:\n{corrected}"),
            ),
            (false, true) => (
                Severity::Error,
                "DriftCorrectionFailed",
                format!("Failed to correct cluster state of release {release}:\n{failed}"),
            ),
            (false, false) => (
                Severity::Error,
                "DriftCorrectionFailed",
                format!(
                    "Failed to partially correct cluster state of release {release}:\n{failed}\n\n\
                     Successful corrections:\n{corrected}"
                ),
            ),
        };
        self.notices.push(Notice {
            severity,
            reason,
            message,
            about: Some((&latest).into()),
            log: None,
        });
        Ok(())
    }
}
