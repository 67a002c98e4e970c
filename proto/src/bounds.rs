//! Limits on what a runner may send. It is only as trusted as its tenant.

use prost::{
    DecodeError, Message,
    encoding::{DecodeContext, WireType, decode_key, skip_field},
};

use crate::JobResult;

/// The largest message that a runner may send.
pub const MAX_REPORT_BYTES: usize = 4 << 20;

/// The longest text in a report.
pub const MAX_TEXT_BYTES: usize = 16 << 10;

/// An empty record is two bytes on the wire and hundreds in memory, so size alone bounds little.
const MAX_ENTRIES: usize = 50_000;

/// The fields of a message, by number, whose own entries count too.
struct Lists(&'static [(u32, Lists)]);

const RECORD: Lists = Lists(&[]);
const STORAGE: Lists = Lists(&[(1, RECORD)]);
const INVENTORY: Lists = Lists(&[]);
const EFFECT: Lists = Lists(&[]);
const OUTLINE: Lists = Lists(&[(1, EFFECT)]);
const RESULT: Lists = Lists(&[(2, STORAGE), (3, RECORD), (4, INVENTORY), (14, OUTLINE)]);

/// Why a result was not accepted.
#[derive(Debug, thiserror::Error)]
pub enum ResultError {
    /// It is not a result.
    #[error("the runner's result cannot be read: {0}")]
    Malformed(#[from] DecodeError),
    /// It is past a limit.
    #[error("the runner's result has more than {MAX_ENTRIES} entries")]
    TooLarge,
}

impl JobResult {
    /// Decodes a runner's result, in bounded memory, and cuts its texts short.
    pub fn decode_bounded(bytes: &[u8]) -> Result<Self, ResultError> {
        if count_entries(bytes, &RESULT)? > MAX_ENTRIES {
            return Err(ResultError::TooLarge);
        }
        let mut result = Self::decode(bytes)?;
        result.texts_mut().for_each(bound_text);
        Ok(result)
    }
}

fn count_entries(mut message: &[u8], lists: &Lists) -> Result<usize, DecodeError> {
    let mut count = 0;
    while !message.is_empty() {
        let (number, wire_type) = decode_key(&mut message)?;
        let field = message;
        skip_field(wire_type, number, &mut message, DecodeContext::default())?;
        count += 1;
        let inner = lists.0.iter().find(|(listed, _)| *listed == number);
        if let (WireType::LengthDelimited, Some((_, inner))) = (wire_type, inner) {
            let mut content = &field[..field.len() - message.len()];
            prost::decode_length_delimiter(&mut content)?;
            count += count_entries(content, inner)?;
        }
    }
    Ok(count)
}

/// Cuts `text` to [`MAX_TEXT_BYTES`]. Redact first: half a secret is not recognised.
pub fn bound_text(text: &mut String) {
    const ELLIPSIS: &str = "...";
    if text.len() > MAX_TEXT_BYTES {
        text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES - ELLIPSIS.len()));
        text.push_str(ELLIPSIS);
        text.shrink_to_fit();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Drifted, Inventory, ObjectId, Record, Storage, TestHook};

    #[test]
    fn no_list_may_be_endless() {
        let fill: [fn(&mut JobResult, usize); 7] = [
            |result, n| result.log = vec![String::new(); n],
            |result, n| result.written = vec![Record::default(); n],
            |result, n| result.drifted = vec![Drifted::default(); n],
            |result, n| result.written[0].test_hooks = vec![TestHook::default(); n],
            |result, n| {
                let objects = vec![ObjectId::default(); n];
                result.inventory = Some(Inventory { objects });
            },
            |result, n| {
                let records = vec![Record::default(); n];
                result.storage = Some(Storage { records });
            },
            |result, n| {
                result.written[0].test_hooks = vec![TestHook::default(); n];
                let records = std::mem::take(&mut result.written);
                result.storage = Some(Storage { records });
            },
        ];
        for (index, fill) in fill.into_iter().enumerate() {
            for (length, is_accepted) in [(MAX_ENTRIES - 10, true), (MAX_ENTRIES + 1, false)] {
                let mut result = JobResult::default();
                result.written.push(Record::default());
                fill(&mut result, length);
                let decoded = JobResult::decode_bounded(&result.encode_to_vec());
                assert!(decoded.ok() == is_accepted.then_some(result), "{index}");
            }
        }
    }

    #[test]
    fn a_truncated_result_is_an_error() {
        let bytes = JobResult::failed(crate::FailureKind::Chart, "text").encode_to_vec();
        let decoded = JobResult::decode_bounded(&bytes[..bytes.len() - 1]);
        assert!(matches!(decoded, Err(ResultError::Malformed(_))));
    }
}
