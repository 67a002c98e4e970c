//! Floats and durations print and parse as in Go.

use pinnace_format::duration;
use pinnace_format::float::{self, Notation};
use proptest::prelude::*;

use crate::generate::{self, joined, sample};
use crate::helm;

#[test]
fn floats() {
    let mut values = vec![
        0.0,
        -0.0,
        0.5,
        2.5,
        1e5,
        999_999.0,
        1e6,
        1e21,
        1e-4,
        1e-5,
        2_f64.powi(-25),
    ];
    values.extend([f64::MAX, 5e-324, f64::NAN, f64::INFINITY, f64::NEG_INFINITY]);
    values.extend(sample(1500, generate::float()));
    let inputs: Vec<_> = values.iter().map(|value| format!("{value:e}")).collect();
    let verbs = [
        ('e', Notation::Exponent),
        ('f', Notation::Fixed),
        ('g', Notation::General),
    ];
    let cases = || {
        verbs
            .into_iter()
            .flat_map(|verb| [0, 1, 3, 6, 20].map(|precision| (verb, precision)))
    };
    let layout: Vec<_> = cases()
        .map(|((verb, _), precision)| format!("%.{precision}[1]{verb}"))
        .collect();
    let expression = format!("float64 $in | printf \"%v {}\"", layout.join(" "));
    helm::assert_agrees(&expression, &inputs, |input| {
        let value = input.parse().unwrap();
        let mut forms = vec![float::shortest(value)];
        forms.extend(
            cases()
                .map(|((_, notation), precision)| float::format(value, notation, Some(precision))),
        );
        forms.join(" ")
    });
}

#[test]
fn precision_may_exceed_a_floats_digits() {
    helm::assert_agrees(
        "float64 $in | printf \"%.70000[1]f %.70000[1]e\"",
        &["5e-324", "1.5"],
        |input| {
            let form = |notation| float::format(input.parse().unwrap(), notation, Some(70_000));
            format!("{} {}", form(Notation::Fixed), form(Notation::Exponent))
        },
    );
}

/// `dateModify` parses a duration, and leaves the date alone if it cannot.
#[test]
fn durations() {
    let number = || joined("0¦1¦5¦59¦999¦.¦.¦000001¦2562047¦9223372036854775807", 3);
    let term =
        (number(), joined("ns¦us¦µs¦μs¦ms¦s¦m¦h¦h¦d", 1)).prop_map(|(number, unit)| number + &unit);
    let text = (joined("-¦+", 1), proptest::collection::vec(term, 0..3));
    let mut inputs = sample(4000, text.prop_map(|(sign, terms)| sign + &terms.concat()));
    inputs.extend(
        [
            "9223372036854775807ns",
            "9223372036854775808ns",
            "-9223372036854775808ns",
        ]
        .map(String::from),
    );
    let epoch = "(toDate \"2006\" \"2000\")";
    helm::assert_agrees(
        &format!("(dateModify $in {epoch}).Sub {epoch}"),
        &inputs,
        |input| duration::format(duration::parse(input).unwrap_or(0)),
    );
}

#[test]
fn duration_errors() {
    for input in ["", "5", "1d", "1é", "h", "9999999h"] {
        let ours = duration::parse(input).unwrap_err().to_string();
        let helm = helm::evaluate_in(&[], &format!("mustDateModify {input:?} now")).unwrap_err();
        assert!(helm.contains(&ours), "{ours} / {helm}");
    }
}
