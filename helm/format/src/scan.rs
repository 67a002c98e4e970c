//! Byte loops that the readers and writers spend their time in.

/// The index of the first wanted byte, for long text with few of them.
#[inline]
pub(crate) fn position(bytes: &[u8], wanted: impl Fn(u8) -> bool) -> Option<usize> {
    let skipped = clear_blocks::<32>(bytes, |byte| wanted(byte).into());
    bytes[skipped..]
        .iter()
        .position(|&byte| wanted(byte))
        .map(|at| skipped + at)
}

/// The length of the leading blocks in which `flag` is 0 for every byte. Testing
/// a block without branching lets the compiler use vector instructions.
#[inline]
fn clear_blocks<const BLOCK: usize>(bytes: &[u8], flag: impl Fn(u8) -> u8) -> usize {
    let clear = |block: &&[u8; BLOCK]| block.iter().fold(0, |any, &byte| any | flag(byte)) == 0;
    BLOCK * bytes.as_chunks().0.iter().take_while(clear).count()
}

/// The control characters and `N` more bytes, quick to find in short and long text alike.
pub(crate) struct ControlsAnd<const N: usize> {
    others: [u8; N],
    /// Every byte from this one up is in the set too.
    from: u8,
    table: [bool; 256],
}

impl<const N: usize> ControlsAnd<N> {
    pub const fn new(others: [u8; N], from: u8) -> Self {
        let mut table = [false; 256];
        let mut index = 0;
        while index < table.len() {
            table[index] |= index < 0x20 || index >= from as usize;
            if index < N {
                table[others[index] as usize] = true;
            }
            index += 1;
        }
        Self {
            others,
            from,
            table,
        }
    }

    #[inline]
    pub fn find(&self, bytes: &[u8]) -> Option<usize> {
        let skipped = clear_blocks::<16>(bytes, |byte| {
            let outside = u8::from(byte < 0x20) | u8::from(byte >= self.from);
            self.others
                .iter()
                .fold(outside, |any, &other| any | u8::from(byte == other))
        });
        bytes[skipped..]
            .iter()
            .position(|&byte| self.table[usize::from(byte)])
            .map(|at| skipped + at)
    }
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
