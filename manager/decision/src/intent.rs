//! What the manager meant by a job, as an unfinished record keeps it for whoever resumes the job.

use pinnace_record::{Algorithm, Digest};

use crate::{StatusDraft, Step, Wanted};

/// Follows the digest in a note. It is no hexadecimal digit.
const REMEDIATED: char = 'r';

pub(crate) struct Intent {
    /// A short digest of the chart, the values and the post-rendering.
    pub inputs: String,
    /// The job is an attempt whose failure is to be remediated, or is itself such a remediation.
    pub remediated: bool,
}

impl Intent {
    pub fn of(draft: &StatusDraft, step: Step, wanted: &Wanted) -> Self {
        let (chart, spec) = (&wanted.chart, &draft.release.spec);
        let parts = (
            &chart.name,
            &chart.version,
            &wanted.config_digest,
            &spec.post_renderers,
            &spec.common_metadata,
        );
        let digest = Digest::of_json(Algorithm::Sha256, &parts);
        let remediated = |attempt| draft.policy_of(attempt).remediates_next_failure();
        Self {
            inputs: digest.map_or_default(|it| it.hex()[..16].to_owned()),
            remediated: step == Step::Remove || step.attempt().is_some_and(remediated),
        }
    }

    pub fn read(note: &str) -> Self {
        Self {
            inputs: note.trim_end_matches(REMEDIATED).to_owned(),
            remediated: note.ends_with(REMEDIATED),
        }
    }

    pub fn into_note(mut self) -> String {
        self.inputs.extend(self.remediated.then_some(REMEDIATED));
        self.inputs
    }
}
