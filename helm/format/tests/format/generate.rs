//! Seeded random inputs. `FORMAT_SEED` picks other ones, and `FORMAT_SCALE` multiplies their number.

use std::fmt::Debug;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::Value;

pub fn sample<T: Debug>(count: usize, strategy: impl Strategy<Value = T>) -> Vec<T> {
    let setting = |name| std::env::var(name).map_or(1, |value| value.parse::<u8>().unwrap());
    let rng = TestRng::from_seed(RngAlgorithm::ChaCha, &[setting("FORMAT_SEED"); 32]);
    let mut runner = TestRunner::new_with_rng(Config::default(), rng);
    (0..count * usize::from(setting("FORMAT_SCALE")))
        .map(|_| strategy.new_tree(&mut runner).unwrap().current())
        .collect()
}

/// Up to `most` of the pieces, joined. A list has `¦` between its pieces.
pub fn joined(pieces: &'static str, most: usize) -> impl Strategy<Value = String> + Clone {
    vec(select(pieces.split('¦').collect::<Vec<_>>()), 0..=most).prop_map(|parts| parts.concat())
}

/// Every indicator, and the white space that changes their meaning.
pub const SYNTAX: &str = "a¦b¦c d¦1¦é¦a: ¦b: ¦c:¦\na: ¦\n  b: ¦\n- ¦\n  - ¦:¦: ¦- ¦-¦? ¦?¦,¦, ¦[¦]¦{¦}¦[]¦{}¦\
    \n¦\n¦\n¦\n ¦\n  ¦\n    ¦ ¦ ¦\t¦\r\n¦\r¦\u{85}¦\u{2028}¦#¦ # c¦'¦''¦'x'¦\"¦\"x\"¦\\¦\\n¦\\x41¦|¦|\n ¦>\n  ¦\
    |+¦>-¦|2¦&x ¦&y¦*x¦*y ¦<<: ¦!¦! ¦!t ¦!!str ¦!!int ¦!e!t ¦!<t> ¦%41¦---¦\n---\n¦\n...\n¦%¦@¦`¦~¦\
    %YAML 1.1\n¦%TAG !e! p\n";

/// Pieces of numbers, dates and the words that YAML 1.1 gives a meaning.
pub const SCALARS: &str = "0¦0¦1¦7¦9¦12¦60¦-¦+¦.¦.¦_¦e¦E¦e+¦e-¦0x¦0X¦0b¦0o¦f¦:¦:30¦inf¦.inf¦.NaN¦nan¦400¦\
    9223372036854775807¦9223372036854775808¦18446744073709551615¦2001-¦2001-02-28¦2-29¦T1:2:3¦t23:59:59¦ 4:05:06¦\
    Z¦+01:00¦,5¦y¦No¦on¦true¦NULL¦~¦<<¦=";

/// Pieces that decide a string's style and where it folds.
const PROSE: &str = "a¦word¦some words of ordinary length ¦a_rather_long_word_with_no_space_in_it¦ ¦ ¦  ¦\n¦\n¦\n\n¦\
    : ¦:¦ #¦#¦-¦- ¦?¦'¦\"¦\\¦[¦{¦,¦*¦---¦...¦<&>¦é¦日本語¦1¦true";

const ODD: &str = "a¦words and more words, to fill the line up ¦ ¦  ¦\n¦\t¦\r¦\0¦\x08¦\x0c¦\x1b¦\x7f¦\u{85}¦\u{9f}¦\
    \u{a0}¦\u{2028}¦\u{2029}¦\u{feff}¦\u{fffd}¦\u{ffff}¦😀¦'¦\"¦---";

pub fn string() -> impl Strategy<Value = String> + Clone {
    prop_oneof![4 => joined(PROSE, 4), 4 => joined(PROSE, 24), 2 => joined(SCALARS, 3), 1 => joined(ODD, 9)]
}

pub fn float() -> impl Strategy<Value = f64> + Clone {
    prop_oneof![
        any::<u64>()
            .prop_map(f64::from_bits)
            .prop_filter("finite", |value| value.is_finite()),
        (-9999..9999, -12..24)
            .prop_map(|(digits, power)| format!("{digits}e{power}").parse().unwrap()),
        (-40..70, -3..4).prop_map(|(power, times)| f64::from(times) * 2_f64.powi(power)),
    ]
}

/// Values whose numbers are all floats, as Helm's are. A map's keys differ in
/// their first letter, because go-yaml's order is not always the same otherwise.
pub fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        1 => Just(Value::Null),
        1 => any::<bool>().prop_map(Value::from),
        2 => float().prop_map(Value::from),
        8 => string().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 12, 3, |inner| {
        let entry = (
            prop_oneof![3 => Just(String::new()), 1 => string()],
            inner.clone(),
        );
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            (string(), inner).prop_map(|entry| Value::from_iter([entry])),
            btree_map(proptest::char::range('a', 'z'), entry, 0..4).prop_map(|entries| {
                entries
                    .into_iter()
                    .map(|(first, (rest, value))| (format!("{first}{rest}"), value))
                    .collect()
            }),
        ]
    })
}

/// One of the documents with a few characters cut out, or syntax put in.
pub fn damaged(documents: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    let edits = vec((any::<Index>(), 0..3_usize, joined(SYNTAX, 1)), 1..3);
    (documents, edits).prop_map(|(mut text, edits)| {
        for (place, cut, insert) in edits {
            let start = text.floor_char_boundary(place.index(text.len() + 1));
            text.replace_range(start..text.floor_char_boundary(start + cut), &insert);
        }
        text
    })
}
