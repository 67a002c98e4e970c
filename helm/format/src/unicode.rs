//! Go's view of characters.

use unicode_general_category::get_general_category;

/// Go prints the space, and all but the "other" and "separator" categories, as they are.
#[inline]
pub fn is_printable(character: char) -> bool {
    if character.is_ascii() {
        return !character.is_ascii_control();
    }
    !get_general_category(character)
        .abbreviation()
        .starts_with(['C', 'Z'])
}
