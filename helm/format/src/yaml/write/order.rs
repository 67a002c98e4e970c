//! go-yaml's order for map keys, in which `a2` comes before `a10`.

use unicode_general_category::{GeneralCategory, get_general_category};

use crate::yaml::resolve::Dialect;

/// Whether one key goes before another.
pub(super) fn precedes(left: &str, right: &str, dialect: Dialect) -> bool {
    let shared = left
        .bytes()
        .zip(right.bytes())
        .take_while(|(left, right)| left == right)
        .count();
    let (shared, left_rest) = left.split_at(left.floor_char_boundary(shared));
    let right_rest = &right[shared.len()..];
    let (Some(left_next), Some(right_next)) = (left_rest.chars().next(), right_rest.chars().next())
    else {
        return left.len() < right.len();
    };
    match (is_letter(left_next), is_letter(right_next)) {
        (true, true) => left_next < right_next,
        (false, false) => {
            // In the middle of a number, a zero is not a leading one.
            let mut number_so_far = shared.chars().rev().take_while(|digit| is_digit(*digit));
            let within =
                (left_next == '0' || right_next == '0') && number_so_far.any(|digit| digit != '0');
            (number(left_rest, within), left_next) < (number(right_rest, within), right_next)
        }
        (left_is_letter, _) if dialect == Dialect::V3 && shared.ends_with(is_digit) => {
            left_is_letter
        }
        (_, right_is_letter) => right_is_letter,
    }
}

/// The value and length of the leading digits. The value wraps, as Go's does.
fn number(text: &str, within: bool) -> (i64, usize) {
    text.chars().take_while(|digit| is_digit(*digit)).fold(
        (within.into(), 0),
        |(value, length), digit| {
            (
                value
                    .wrapping_mul(10)
                    .wrapping_add(i64::from(u32::from(digit)) - i64::from(b'0')),
                length + 1,
            )
        },
    )
}

/// Go's letters are fewer than Rust's alphabetic characters.
fn is_letter(character: char) -> bool {
    character.is_ascii_alphabetic()
        || (!character.is_ascii()
            && get_general_category(character)
                .abbreviation()
                .starts_with('L'))
}

fn is_digit(character: char) -> bool {
    character.is_ascii_digit()
        || (!character.is_ascii()
            && get_general_category(character) == GeneralCategory::DecimalNumber)
}

/// A merge sort. go-yaml's order has cycles (`a1b`, `a2`, `a10`), on which the
/// standard library's sorts may panic.
pub(super) fn sort<T>(items: &mut Vec<T>, precedes: &impl Fn(&T, &T) -> bool) {
    if items.is_sorted_by(|earlier, later| !precedes(later, earlier)) {
        return;
    }
    let mut later = items.split_off(items.len() / 2);
    sort(items, precedes);
    sort(&mut later, precedes);
    let merged = Vec::with_capacity(items.len() + later.len());
    let mut later = later.into_iter().peekable();
    for item in std::mem::replace(items, merged) {
        while let Some(before) = later.next_if(|other| precedes(other, &item)) {
            items.push(before);
        }
        items.push(item);
    }
    items.extend(later);
}
