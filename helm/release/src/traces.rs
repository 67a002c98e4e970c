//! What an action has put in the cluster, as annotations on its record until it succeeds.

use pinnace_record::Labels;

const CREATED: &str = "pinnace.dev/created";
const STARTED: &str = "pinnace.dev/started";
/// Keeps the annotation far below Kubernetes' limit. Further objects are left as Helm leaves them.
const MAX_CREATED: usize = 2000;

#[derive(Clone, Default)]
pub(crate) struct Traces {
    /// The UIDs of the manifest's objects that did not exist before.
    pub created: Vec<String>,
    /// The names of the running hook's objects, where the hook alone would not lead to them.
    pub started: Vec<String>,
}

impl Traces {
    pub fn read(annotations: &Labels) -> Self {
        let list = |key| {
            let words = annotations
                .get(key)
                .into_iter()
                .flat_map(|text| text.split(','));
            words.map(str::to_owned).collect()
        };
        Self {
            created: list(CREATED),
            started: list(STARTED),
        }
    }

    pub fn annotations(&self) -> Labels {
        let created = &self.created[..self.created.len().min(MAX_CREATED)];
        let lists = [(CREATED, created), (STARTED, &self.started)].into_iter();
        (lists.filter(|(_, list)| !list.is_empty()))
            .map(|(key, list)| (key.to_owned(), list.join(",")))
            .collect()
    }
}
