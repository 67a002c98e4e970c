//! Hostile input is refused, and the deepest input allowed fits a thread's default stack.

use std::fmt::Write;

use pinnace_format::json::{self, Style};
use pinnace_format::yaml::{self, Document, Numbers};
use pinnace_format::{MAX_DEPTH, Shape, View, WriteError};
use serde_json::Value;

fn on_default_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new()
        .stack_size(2 << 20)
        .spawn(test)
        .unwrap()
        .join()
        .unwrap();
}

/// Each way of nesting, `depth` levels deep.
fn nested(depth: usize) -> [String; 6] {
    let mut indented = String::new();
    let mut aliased = "- &a0 []\n".to_owned();
    for level in 0..depth {
        writeln!(indented, "{:level$}a:", "").unwrap();
    }
    // Long links, so that the depth is reached before the limit on expansion.
    let links: Vec<_> = vec![(); depth - 2].chunks(100).map(<[()]>::len).collect();
    for (link, &levels) in links.iter().enumerate() {
        writeln!(
            aliased,
            "- &a{} {}*a{link}{}",
            link + 1,
            "[".repeat(levels),
            "]".repeat(levels)
        )
        .unwrap();
    }
    [
        "[".repeat(depth) + &"]".repeat(depth),
        "{a: ".repeat(depth) + &"}".repeat(depth),
        "{<<: ".repeat(depth - 1) + "{}" + &"}".repeat(depth - 1),
        "- ".repeat(depth),
        indented,
        aliased,
    ]
}

#[test]
fn the_deepest_value_is_read_written_and_dropped() {
    on_default_stack(|| {
        for input in nested(MAX_DEPTH) {
            let value = yaml::to_value(input.as_bytes(), Numbers::Float).unwrap();
            for written in [
                yaml::to_string(&value),
                json::to_string(&value, Style::PRETTY),
            ] {
                assert_eq!(
                    yaml::to_value(written.unwrap().as_bytes(), Numbers::Float).unwrap(),
                    value
                );
            }
            assert_eq!(yaml::from_slice::<Value>(input.as_bytes()).unwrap(), value);
        }
    });
}

#[test]
fn deeper_input_is_refused() {
    on_default_stack(|| {
        let endless =
            ["[", "{", "- ", "? ", "[a: ", "&a !t ["].map(|level| level.repeat(1_000_000));
        for input in nested(MAX_DEPTH + 1).into_iter().chain(endless) {
            let error = Document::parse(input.as_bytes()).unwrap_err();
            assert_eq!(error.problem(), "exceeded max depth of 1000");
        }
    });
}

#[test]
fn alias_bombs_are_refused() {
    let mut laughs = "a0: &a0 lol\n".to_owned();
    for level in 0..30 {
        writeln!(
            laughs,
            "a{0}: &a{0} [{1}]",
            level + 1,
            format!("*a{level},").repeat(9)
        )
        .unwrap();
    }
    let long = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(100));
    let cases = [
        (laughs, "document contains excessive aliasing"),
        (long, "aliases expand to more than 64 MiB"),
        ("&a [*a]".to_owned(), "anchor 'a' value contains itself"),
    ];
    for (input, problem) in cases {
        assert_eq!(
            Document::parse(input.as_bytes()).unwrap_err().problem(),
            problem
        );
        assert_eq!(
            Document::parse_syntax(input.as_bytes())
                .unwrap_err()
                .problem(),
            problem
        );
    }
}

/// Values that a template can make but that no tree can hold.
enum Endless {
    Cycle,
    /// A list of two of the level below, down to a number.
    Doubling(u32),
}

impl View for Endless {
    fn view<R>(&self, visit: impl FnOnce(Shape<'_, Self>) -> R) -> R {
        match *self {
            Self::Cycle => visit(Shape::Map(vec![(b"self", self)])),
            Self::Doubling(0) => visit(Shape::Int(i64::MAX)),
            Self::Doubling(level) => visit(Shape::List(&[
                Self::Doubling(level - 1),
                Self::Doubling(level - 1),
            ])),
        }
    }
}

#[test]
fn endless_values_are_refused() {
    on_default_stack(|| {
        assert!(matches!(
            yaml::to_string(&Endless::Cycle),
            Err(WriteError::TooDeep)
        ));
        assert!(matches!(
            json::to_string(&Endless::Cycle, Style::COMPACT),
            Err(WriteError::TooDeep)
        ));
        let huge = Endless::Doubling(900);
        assert!(matches!(yaml::to_string(&huge), Err(WriteError::TooLarge)));
        assert!(matches!(
            json::to_string(&huge, Style::PRETTY),
            Err(WriteError::TooLarge)
        ));
    });
}
