//! One gzip stream, joined from parts that were compressed on their own.
//!
//! A part ends on a byte boundary and refers to nothing before it, so parts can be laid end to end,
//! and their checksums combined, without reading them again. Any gzip reader sees a plain stream.

use std::io::Write;

use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};

pub(crate) const MAGIC: [u8; 3] = [0x1f, 0x8b, 0x08];
/// No flags, no time, an unknown system.
const REST_OF_HEADER: [u8; 7] = [0, 0, 0, 0, 0, 0, 0xff];
const EMPTY_FINAL_BLOCK: [u8; 2] = [0x03, 0x00];

/// How hard to compress.
#[derive(Clone, Copy)]
pub(crate) enum Effort {
    Fast,
    Best,
}

impl Effort {
    pub(crate) const ALL: [Self; 2] = [Self::Fast, Self::Best];

    fn level(self) -> Compression {
        match self {
            // Level 2 is a third faster but a seventh larger, and the record is sent several times.
            Self::Fast => Compression::new(3),
            Self::Best => Compression::best(),
        }
    }
}

/// A compressed part of a stream.
pub(crate) struct Segment {
    deflated: Vec<u8>,
    checksum: Crc,
    plain_size: usize,
}

impl Segment {
    pub(crate) fn new(plain: &[u8], effort: Effort) -> Self {
        let mut checksum = Crc::new();
        checksum.update(plain);
        let mut encoder = DeflateEncoder::new(Vec::new(), effort.level());
        let flushed = encoder.write_all(plain).and_then(|()| encoder.flush());
        flushed.expect("writing to memory cannot fail");
        // Taken before the encoder is dropped, which would end the stream.
        let mut deflated = std::mem::take(encoder.get_mut());
        deflated.shrink_to_fit();
        Self {
            deflated,
            checksum,
            plain_size: plain.len(),
        }
    }

    pub(crate) fn size(&self) -> usize {
        self.deflated.len()
    }

    pub(crate) fn plain_size(&self) -> usize {
        self.plain_size
    }
}

pub(crate) fn join(segments: &[&Segment]) -> Vec<u8> {
    let size: usize = segments.iter().map(|segment| segment.size()).sum();
    let mut stream = Vec::with_capacity(size + 20);
    let mut checksum = Crc::new();
    stream.extend(MAGIC);
    stream.extend(REST_OF_HEADER);
    for segment in segments {
        stream.extend_from_slice(&segment.deflated);
        checksum.combine(&segment.checksum);
    }
    stream.extend(EMPTY_FINAL_BLOCK);
    stream.extend(checksum.sum().to_le_bytes());
    stream.extend(checksum.amount().to_le_bytes());
    stream
}
