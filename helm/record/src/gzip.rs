//! One gzip stream, joined from parts that were compressed on their own.
//!
//! A part ends on a byte boundary and refers to nothing before it, so parts can be laid end to end,
//! and their checksums combined, without reading them again. Any gzip reader sees a plain stream.

use std::io::{self, Read};
use std::num::NonZeroU64;

use flate2::Crc;
use flate2::bufread::GzDecoder;
use zlib_rs::{Deflate, DeflateConfig, DeflateFlush, Strategy};

pub(crate) const MAGIC: [u8; 3] = [0x1f, 0x8b, 0x08];
/// No flags, no time, an unknown system.
const REST_OF_HEADER: [u8; 7] = [0, 0, 0, 0, 0, 0, 0xff];
const HEADER_SIZE: usize = MAGIC.len() + REST_OF_HEADER.len();
/// The checksum and the plain size.
const TRAILER_SIZE: usize = 8;
const EMPTY_FINAL_BLOCK: [u8; 2] = [0x03, 0x00];

/// How hard to compress.
#[derive(Clone, Copy)]
pub(crate) enum Effort {
    Fast,
    Best,
}

impl Effort {
    pub(crate) const ALL: [Self; 2] = [Self::Fast, Self::Best];

    fn deflate(self, plain: &[u8]) -> Vec<u8> {
        match self {
            // Level 2 is a third faster but a seventh larger, and the record is sent several times.
            Self::Fast => deflate(plain, 3, Strategy::Default),
            // Short matches cost more than they save in keys and hashes. Level 9 takes the shortest
            // of all, and the filtered strategy none.
            Self::Best => std::cmp::min_by_key(
                deflate(plain, 8, Strategy::Default),
                deflate(plain, 8, Strategy::Filtered),
                Vec::len,
            ),
        }
    }
}

/// Blocks that end on a byte boundary, and do not end the stream.
fn deflate(plain: &[u8], level: i32, strategy: Strategy) -> Vec<u8> {
    let mut encoder = Deflate::new_with_config(DeflateConfig {
        level,
        strategy,
        // Negative for no header.
        window_bits: -15,
        ..DeflateConfig::default()
    });
    // The bound does not count the empty block that aligns the end.
    let mut deflated = vec![0; zlib_rs::compress_bound(plain.len()) + 16];
    encoder
        .compress(plain, &mut deflated, DeflateFlush::SyncFlush)
        .expect("a new encoder with room for all its output cannot fail");
    deflated.truncate(usize::try_from(encoder.total_out()).unwrap_or(usize::MAX));
    deflated.shrink_to_fit();
    deflated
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
        Self {
            deflated: effort.deflate(plain),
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
    let mut stream =
        Vec::with_capacity(HEADER_SIZE + size + EMPTY_FINAL_BLOCK.len() + TRAILER_SIZE);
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

/// Compresses a joined stream again, as a whole and by exhaustive search. That takes seconds, and
/// most often saves a few percent.
pub(crate) fn squeeze(stream: &[u8]) -> io::Result<Vec<u8>> {
    let mut plain = Vec::new();
    GzDecoder::new(stream).read_to_end(&mut plain)?;
    let options = zopfli::Options {
        iteration_count: NonZeroU64::MIN.saturating_add(1),
        ..zopfli::Options::default()
    };
    let mut squeezed = stream[..HEADER_SIZE].to_vec();
    zopfli::compress(options, zopfli::Format::Deflate, &*plain, &mut squeezed)?;
    squeezed.extend_from_slice(&stream[stream.len() - TRAILER_SIZE..]);
    Ok(squeezed)
}
