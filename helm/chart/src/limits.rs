//! What a chart may cost. `docs/rendering.md` lists these for users.

use std::time::Duration;

pub(crate) const MIB: u64 = 1 << 20;

/// One file, as in Helm.
pub(crate) const FILE_BYTES: u64 = 5 * MIB;
/// The files of one archive, as in Helm.
pub(crate) const ARCHIVE_BYTES: u64 = 100 * MIB;
/// A chart with all of its subcharts unpacked; again with each alias counted as a copy.
pub(crate) const CHART_BYTES: u64 = 256 * MIB;
/// What each file and folder counts for besides its contents, so that empty ones are not free.
pub(crate) const ENTRY_BYTES: u64 = 1024;
/// Charts inside charts.
pub(crate) const CHART_DEPTH: usize = 32;
/// Folders inside folders, links included.
pub(crate) const FOLDER_DEPTH: usize = 128;
/// Maps inside maps, once subcharts and imports have added their levels.
pub(crate) const VALUES_DEPTH: usize = pinnace_format::MAX_DEPTH + 2 * CHART_DEPTH;
/// Values copied between charts in one render.
pub(crate) const VALUES_COUNT: usize = 10_000_000;

/// The `$ref`s in one schema with its remote parts.
pub(crate) const SCHEMA_REFERENCES: usize = 20_000;
/// Checking values against one schema.
pub(crate) const SCHEMA_STEPS: usize = 20_000_000;
/// Finding what is wrong with them. Each step may keep an error in memory.
pub(crate) const SCHEMA_EXPLANATION_STEPS: usize = 200_000;
/// The documents that one schema may pull in.
pub(crate) const REMOTE_SCHEMAS: usize = 256;
pub(crate) const REMOTE_SCHEMA_BYTES: u64 = 64 * MIB;
/// No further document is fetched after this long.
pub(crate) const REMOTE_SCHEMA_TIME: Duration = Duration::from_mins(1);
