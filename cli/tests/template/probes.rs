//! The small charts in `tests/probes`, many to a file:
//!
//! ```text
//! === what this chart shows
//! run --set a=1
//! fails text in our error | --set a
//! -- values.yaml --
//! a: 0
//! ```
//!
//! Each `run` and `fails` line is one comparison with Helm; with neither, one runs without flags.

use crate::scratch::{Scratch, assert_none, fault};

fn check(file: &str) {
    assert_none(file.split("=== ").skip(1).flat_map(probe));
}

fn probe(text: &str) -> Vec<Option<String>> {
    let mut sections = text.trim_end().split("\n-- ");
    let mut head = sections.next().unwrap().lines();
    let title = head.next().unwrap();
    let files: Vec<_> = sections
        .map(|section| {
            let (name, body) = section.split_once(" --").unwrap();
            (
                name,
                body.strip_prefix('\n')
                    .map_or(String::new(), |body| format!("{body}\n")),
            )
        })
        .collect();
    let scratch = Scratch::new(files.iter().map(|(name, body)| (*name, body.as_str())));
    let mut runs: Vec<_> = head.collect();
    if runs.is_empty() {
        runs.push("run");
    }
    let run = |line: &str| {
        let (error, flags) = match line.strip_prefix("fails ") {
            Some(rest) => rest
                .split_once(" | ")
                .map_or((Some(rest), ""), |(error, flags)| (Some(error), flags)),
            None => (None, line.strip_prefix("run").unwrap()),
        };
        let name = if flags.contains("--name-template") {
            ""
        } else {
            "t"
        };
        fault(&scratch.case(&format!("{name} chart {flags}")), error)
            .map(|fault| format!("{title}: {fault}"))
    };
    runs.into_iter().map(run).collect()
}

macro_rules! probe_files {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            check(include_str!(concat!("../probes/", stringify!($name), ".txt")));
        }
    )*};
}

probe_files!(
    dependencies,
    documents,
    flags,
    loading,
    objects,
    schemas,
    values
);
