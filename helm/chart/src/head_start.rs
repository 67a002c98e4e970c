//! Parses templates on a spare core while the values are read and merged.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::chart::{ParsedTexts, Unit};
use crate::{parallel, scope};

/// Only fills the cache that a render fills anyway. The render reports what does not parse.
#[derive(Clone, Default)]
pub(crate) struct HeadStart {
    ended: Arc<AtomicBool>,
}

impl HeadStart {
    /// Takes the root chart and its libraries: whether other subcharts are enabled depends on the values.
    pub fn begin(units: &[Unit], texts: &Arc<ParsedTexts>) -> Self {
        let subcharts = units[0].subcharts.iter().map(|&index| &units[index]);
        let groups: Vec<_> = (subcharts.filter(|unit| unit.is_library()))
            .chain(&units[..1])
            .map(|unit| (unit.is_library(), Arc::clone(&unit.templates)))
            .collect();
        let sources = groups.iter().flat_map(|(_, sources)| sources.iter());
        let bytes = sources.map(|source| source.file.size).sum();
        let (head_start, texts) = (Self::default(), Arc::clone(texts));
        let ended = Arc::clone(&head_start.ended);
        parallel::speculate(bytes, move || {
            for (only_partials, sources) in &groups {
                let going = sources
                    .iter()
                    .take_while(|_| !ended.load(Ordering::Relaxed));
                for source in
                    going.filter(|one| !only_partials || scope::is_partial(&one.file.name))
                {
                    let _ = source.parse(&source.file.name, &texts);
                }
            }
        });
        head_start
    }

    /// Frees the core for the render's own threads.
    pub fn end(&self) {
        self.ended.store(true, Ordering::Relaxed);
    }
}
