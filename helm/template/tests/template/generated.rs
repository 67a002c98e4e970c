//! Seeded random cases, compared with Helm.
//!
//! All that we render are checked in one run of Helm, but each that we refuse takes a run, so only a
//! few of those are. `PINNACE_SEED` and `PINNACE_REFUSALS` widen the search.

use std::collections::BTreeSet;
use std::env;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::{IndexedRandom as _, SliceRandom as _};
use rand::{RngExt as _, SeedableRng as _};

use crate::engines::{
    assert_none, failure_mismatch, helm, helm_cause, ours, output_mismatches, show,
};

fn setting(name: &str, default: u16) -> u16 {
    env::var(name).map_or(default, |text| text.parse().unwrap())
}

struct Dice(Xoshiro256PlusPlus);

impl Dice {
    fn new() -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(
            setting("PINNACE_SEED", 1).into(),
        ))
    }

    fn below(&mut self, bound: usize) -> usize {
        self.0.random_range(..bound)
    }

    /// One of the choices, which `¦` separates.
    fn pick(&mut self, choices: &'static str) -> &'static str {
        choices
            .split('¦')
            .collect::<Vec<_>>()
            .choose(&mut self.0)
            .unwrap()
    }

    fn several(
        &mut self,
        most: usize,
        separator: &str,
        mut one: impl FnMut(&mut Self) -> String,
    ) -> String {
        (0..self.below(most + 1))
            .map(|_| one(self))
            .collect::<Vec<_>>()
            .join(separator)
    }

    /// A string literal made of up to `most` of the pieces.
    fn string(&mut self, most: usize, pieces: &'static str) -> String {
        format!(
            "\"{}\"",
            self.several(most, "", |dice| dice.pick(pieces).to_owned())
        )
    }

    fn compare(&mut self, cases: impl IntoIterator<Item = String>) {
        let cases: BTreeSet<String> = cases.into_iter().collect();
        let (rendered, mut refused): (Vec<&str>, Vec<&str>) = cases
            .iter()
            .map(String::as_str)
            .partition(|case| ours(case).is_ok());
        assert!(
            rendered.len() >= 100,
            "only {} cases render",
            rendered.len()
        );
        let mut mismatches = output_mismatches(&rendered);
        refused.shuffle(&mut self.0);
        for case in refused
            .into_iter()
            .take(setting("PINNACE_REFUSALS", 2).into())
        {
            mismatches.extend(match helm(&[case]) {
                Ok(_) => output_mismatches(&[case]).pop(),
                Err(message) => failure_mismatch(case, helm_cause(&message)),
            });
        }
        assert_none(&mismatches);
    }
}

fn check(count: usize, case: impl Fn(&mut Dice) -> String) {
    let mut dice = Dice::new();
    let cases: Vec<_> = (0..count).map(|_| case(&mut dice)).collect();
    dice.compare(cases);
}

const TEXT: &str = r#"a¦b¦Ab¦XY¦é¦É¦ ¦ ¦_¦-¦.¦/¦,¦1¦20¦\n¦\xff¦世¦+¦=¦\"¦:"#;
const INTEGERS: &str = "0¦1¦2¦3¦5¦8¦-1¦-3";
const VALUES: &str = "nil¦true¦false¦0¦1¦-7¦255¦1.5¦-0.0¦1e6¦2.5e-5¦123456.789¦\"\"¦\"a\"¦\"é b\"¦\"12\"¦\"0.10\"¦.s¦.num¦.big¦\
    .missing¦(.missing)¦.list¦.names¦.none¦.map¦.blank¦.text¦(add 2 2)¦(until 3)¦(splitList \",\" \"b,a\")¦(split \",\" \"x,y\")¦\
    (rest list)¦(dict \"a\" 0 \"b\" (dict \"c\" nil))¦(list (list 1) .map)¦(index \"a\" 0)";

fn argument(dice: &mut Dice) -> String {
    match dice.below(5) {
        0 | 1 => dice.string(6, TEXT),
        2 => dice.pick(INTEGERS).to_owned(),
        _ => dice.pick(VALUES).to_owned(),
    }
}

/// Functions whose results are random, slow, in Go's random order or worded by another library.
fn is_comparable(name: &str) -> bool {
    let excluded = "rand gen shuffle uuid now ago date htmlDate bcrypt htpasswd derive encrypt keys values fromToml";
    !excluded.split(' ').any(|prefix| name.starts_with(prefix))
}

#[test]
fn functions_on_odd_arguments() {
    let mut dice = Dice::new();
    let mut cases = Vec::new();
    for name in pinnace_template::function_names().filter(|name| is_comparable(name)) {
        let mut rendered = 0;
        for _ in 0..150 {
            let case = show(&format!("{name} {}", dice.several(3, " ", argument)));
            match ours(&case) {
                Ok(_) => rendered += 1,
                Err(error) if error.cause().starts_with("error calling") => {}
                Err(_) => continue,
            }
            cases.push(case);
            if rendered == 12 {
                break;
            }
        }
    }
    dice.compare(cases);
}

fn expression(dice: &mut Dice, depth: usize) -> String {
    let operand = |dice: &mut Dice| match dice.below(8) {
        0 if depth > 0 => format!(
            "({}){}",
            expression(dice, depth - 1),
            dice.pick("¦¦¦.a¦.b.c")
        ),
        0..4 => dice
            .pick(".¦$¦$x¦$y¦$x.a¦$.map.b¦.a¦$.list¦$.names¦$.missing¦$.map")
            .to_owned(),
        _ => dice.pick("0¦1¦2¦\"\"¦\"a\"¦true¦1.5¦list¦dict").to_owned(),
    };
    let function = |dice: &mut Dice| dice.pick("and¦or¦list¦print¦default¦coalesce¦dict¦cat");
    match dice.below(4) {
        0 => format!("{} {} {}", function(dice), operand(dice), operand(dice)),
        1 => format!("{} | {} {}", operand(dice), function(dice), operand(dice)),
        _ => operand(dice),
    }
}

fn statements(dice: &mut Dice, depth: usize, in_loop: bool) -> String {
    dice.several(4, "", |dice| {
        let action = |dice: &mut Dice, inside: &str| {
            format!(
                "{}{inside}{}",
                dice.pick("{{¦{{ ¦{{- "),
                dice.pick("}}¦ }}¦ -}}")
            )
        };
        let value = expression(dice, 2);
        match dice.below(if depth == 0 { 6 } else { 9 }) {
            0 => dice
                .pick(" ¦\n¦t¦ u \n¦{{/* c */}}¦{{- /* c */ -}}")
                .to_owned(),
            1 if in_loop => format!(
                "{{{{ if {value} }}}}{{{{ {} }}}}{{{{ end }}}}",
                dice.pick("break¦continue")
            ),
            5 => {
                let target = dice.pick("$x :=¦$x =¦$y :=¦$y =");
                action(dice, &format!("{target} {value}"))
            }
            1..5 => action(dice, &value),
            _ => {
                let head = dice.pick(
                    "if¦with¦if $x :=¦with $y :=¦range¦range $x :=¦range $x, $y :=¦range $y, $x =",
                );
                let is_range = head.starts_with("range");
                let subject = if is_range {
                    dice.pick("$.list¦$.map¦$.none¦(until 2)")
                } else {
                    &value
                };
                let mut block = action(dice, &format!("{head} {subject}"))
                    + &statements(dice, depth - 1, in_loop || is_range);
                if dice.below(2) == 0 {
                    let chained = format!("else {} $x", head.split(' ').next().unwrap());
                    let otherwise = if is_range || dice.below(2) == 0 {
                        "else"
                    } else {
                        &chained
                    };
                    block += &(action(dice, otherwise) + &statements(dice, depth - 1, in_loop));
                }
                block + &action(dice, "end")
            }
        }
    })
}

#[test]
fn programs() {
    check(1000, |dice| {
        format!(
            "{{{{ $x := .map }}}}{{{{ $y := 0 }}}}{}{{{{ $x }}}}{{{{ $y }}}}",
            statements(dice, 3, false)
        )
    });
}

#[test]
fn jumbled_tokens() {
    let tokens = " ¦ ¦ ¦1¦-¦.¦.s¦$¦$x¦:=¦=¦,¦|¦(¦)¦\"a\"¦'a'¦`¦print¦nil¦0x¦e¦_¦i¦}}{{¦ -}} {{- ¦/*¦*/¦if¦end¦\n¦+";
    check(12_000, |dice| {
        format!(
            "{{{{{}}}}}",
            dice.several(5, "", |dice| dice.pick(tokens).to_owned())
        )
    });
}

#[test]
fn format_strings() {
    check(2000, |dice| {
        let directive = |dice: &mut Dice| {
            let flags = dice.several(2, "", |dice| dice.pick("+¦-¦#¦ ¦0").to_owned());
            let (width, precision) = (dice.pick("¦¦¦1¦9¦14¦*¦[2]"), dice.pick("¦¦¦.¦.0¦.2¦.9¦.*"));
            format!(
                "%{flags}{width}{precision}{}",
                dice.pick("v¦v¦v¦s¦d¦q¦x¦X¦f¦e¦g¦G¦b¦o¦O¦c¦U¦t¦T¦%¦[1]v")
            )
        };
        let (first, second) = (directive(dice), directive(dice));
        format!(
            "{{{{ printf \"{first}|{second}\" {} {} }}}}",
            dice.pick(VALUES),
            argument(dice)
        )
    });
}

#[test]
fn regular_expressions() {
    let pieces = r"a¦a¦b¦é¦.¦*¦+¦?¦|¦(¦)¦(a|b)¦(a*)¦(?:¦(?i)¦(?m)¦[¦]¦[^a]¦[a-c]¦-¦^¦$¦{¦}¦{2}¦{0,1}¦\\b¦\\w¦\\S¦\\¦\\pL¦\\Q¦\\E";
    check(2000, |dice| {
        let (pattern, subject) = (
            dice.string(6, pieces),
            dice.string(8, r"a¦a¦b¦A¦é¦ ¦\n¦-¦{¦\xff"),
        );
        format!(
            "{{{{ regexMatch {pattern} \"a\" }}}}{{{{ if regexMatch (print {pattern} \"|\") \"\" }}}}\
             {{{{ regexReplaceAll {pattern} {subject} \"<$0|$1>\" }}}}{{{{ regexSplit {pattern} {subject} 3 | toJson }}}}{{{{ end }}}}"
        )
    });
}

#[test]
fn words_and_encodings() {
    check(1000, |dice| {
        let (text, width, offset) = (dice.string(12, TEXT), dice.below(10), dice.below(10));
        let encoded = dice.string(9, r"A¦ME¦YQ¦7777¦=¦==¦====¦\n¦!");
        let json = dice.string(7, r#"{¦}¦[¦]¦\"a\"¦\"¦:¦,¦1¦-¦.¦e¦null¦t¦ ¦\\¦u¦d800"#);
        format!(
            "{{{{ $t := {text} }}}}{{{{ list (snakecase $t) (camelcase $t) (title $t) (swapcase $t) (wrap {width} $t) \
             (wrapWith {width} \"|\" $t) (abbrevboth {offset} {width} $t) (clean $t) \
             (b64dec {encoded}) (b32dec {encoded}) (fromJson {json}) | join \"¦\" }}}}"
        )
    });
}

#[test]
fn urls() {
    let pieces = "http://¦s:¦//¦/¦h¦é¦:¦80¦@¦?¦#¦%41¦%c3¦%¦[::1]¦[¦ ¦!¦.¦*";
    check(1000, |dice| {
        format!(
            "{{{{ $u := urlParse {} }}}}{{{{ toJson $u }}}}{{{{ urlJoin $u }}}}",
            dice.string(6, pieces)
        )
    });
}

#[test]
fn time_layouts() {
    let pieces = "2006¦06¦01¦1¦Jan¦January¦02¦2¦_2¦002¦Mon¦15¦3¦04¦5¦05¦PM¦.000¦.999¦MST¦Z07:00¦-0700¦-07¦ ¦ ¦-¦:¦T¦0";
    check(1000, |dice| {
        let (layout, seconds) = (dice.string(7, pieces), dice.below(4_000_000_000));
        let zone = dice.pick("UTC¦Europe/Berlin¦America/St_Johns¦Asia/Kathmandu");
        format!(
            "{{{{ $s := dateInZone {layout} {seconds} \"{zone}\" }}}}{{{{ $s }}}} {{{{ toDate {layout} $s }}}}"
        )
    });
}

#[test]
fn version_constraints() {
    let pieces = "1¦1¦2¦0¦1.2¦.2¦.0¦.x¦*¦v¦-0¦-a¦+b¦ ¦ ¦ - ¦,¦||¦>¦<¦=¦!=¦~¦^";
    check(3000, |dice| {
        let versions =
            r#"list "0.0.0" "0.2.1" "1.0.0" "1.2.0-a" "1.2.0" "1.2.2" "2.0.0-0" "2.2.0""#;
        format!(
            "{{{{ range {versions} }}}}{{{{ semverCompare {} . }}}}{{{{ end }}}}",
            dice.string(6, pieces)
        )
    });
}
