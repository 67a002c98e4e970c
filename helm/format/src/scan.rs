//! Byte loops that the readers and writers spend their time in.

/// The index of the first wanted byte. It tests a block at a time without
/// branching, which the compiler turns into vector instructions.
#[inline]
pub(crate) fn position(bytes: &[u8], wanted: impl Fn(u8) -> bool) -> Option<usize> {
    let (blocks, _) = bytes.as_chunks::<32>();
    let clear = |block: &&[u8; 32]| {
        block
            .iter()
            .fold(0, |any, &byte| any | u8::from(wanted(byte)))
            == 0
    };
    let skipped = 32 * blocks.iter().take_while(clear).count();
    bytes[skipped..]
        .iter()
        .position(|&byte| wanted(byte))
        .map(|at| skipped + at)
}

/// How many spaces the bytes start with.
#[inline]
pub(crate) fn leading_spaces(bytes: &[u8]) -> usize {
    let (words, tail) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let others = u64::from_le_bytes(*word) ^ u64::from_le_bytes([b' '; 8]);
        if others != 0 {
            return 8 * index + others.trailing_zeros() as usize / 8;
        }
    }
    8 * words.len() + tail.iter().take_while(|&&byte| byte == b' ').count()
}

pub(crate) fn push_spaces(out: &mut String, mut count: usize) {
    const SPACES: &str = "                                ";
    while count > 0 {
        let run = count.min(SPACES.len());
        out.push_str(&SPACES[..run]);
        count -= run;
    }
}
