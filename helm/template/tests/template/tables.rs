//! The cases in `tables/`, one to a line.
//!
//! A line is a template, or else one expression. `␊`, `␍` and `␉` stand for those controls. Cases
//! that succeed are compared with Helm now. Helm needs a run for each one that fails, so its cause
//! is kept in the line, after `⟶`. `PINNACE_RECORD=1` takes those from Helm again.

use std::collections::BTreeSet;
use std::path::Path;
use std::{env, fs};

use crate::engines::{
    assert_none, failure_mismatch, helm, helm_cause, ours, output_mismatches, show,
};

const FAILS_WITH: &str = "  ⟶  ";

fn is_case(line: &&str) -> bool {
    !line.is_empty() && !line.starts_with("# ")
}

fn template(written: &str) -> String {
    let text = written
        .replace('␊', "\n")
        .replace('␍', "\r")
        .replace('␉', "\t");
    if text.starts_with("{{") || text.ends_with("}}") {
        text
    } else {
        show(&text)
    }
}

fn record(line: &str) -> String {
    let written = line.split(FAILS_WITH).next().unwrap();
    let case = template(written);
    if !is_case(&line) || (written == line && ours(&case).is_ok()) {
        return format!("{line}\n");
    }
    match helm(&[&case]) {
        Ok(_) => format!("{written}\n"),
        Err(message) => format!("{written}{FAILS_WITH}{}\n", helm_cause(&message)),
    }
}

fn directory() -> &'static Path {
    Path::new(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/template/tables"
    ))
}

fn check(name: &str) {
    let path = directory().join(name).with_extension("txt");
    let mut table = fs::read_to_string(&path).unwrap();
    if env::var_os("PINNACE_RECORD").is_some() {
        table = table.lines().map(record).collect();
        fs::write(&path, &table).unwrap();
    }
    let mut succeeding = Vec::new();
    let mut mismatches = Vec::new();
    for line in table.lines().filter(is_case) {
        match line.split_once(FAILS_WITH) {
            Some((written, cause)) => {
                mismatches.extend(failure_mismatch(&template(written), cause));
            }
            None => succeeding.push(template(line)),
        }
    }
    mismatches.extend(output_mismatches(
        &succeeding.iter().map(String::as_str).collect::<Vec<_>>(),
    ));
    assert_none(&mismatches);
}

macro_rules! tables {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            check(stringify!($name));
        }
    )*};
}

tables!(
    language,
    printf,
    strings,
    collections,
    numbers,
    documents,
    regex,
    dates,
    semver,
    crypto
);

fn words(text: &str) -> BTreeSet<&str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .collect()
}

#[test]
fn every_function_is_in_a_table() {
    let files = fs::read_dir(directory())
        .unwrap()
        .map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap());
    let text: String = files.collect();
    let mentioned = words(&text);
    let missing: Vec<_> = pinnace_template::function_names()
        .filter(|name| !mentioned.contains(name))
        .collect();
    assert_eq!(missing, [""; 0]);
}

/// Helm cannot list its functions, so `functions.txt` holds the names from the sources of Helm 4.2.0,
/// Sprig 3.3.0 and Go. The real `helm` confirms that it knows each of them.
#[test]
fn the_functions_are_helms() {
    let listed: Vec<&str> = include_str!("functions.txt").split_whitespace().collect();
    let mut names: Vec<&str> = pinnace_template::function_names().collect();
    names.sort_unstable();
    assert_eq!(names, listed);
    helm(&[&format!(
        "{{{{ if false }}}}{{{{ list {} }}}}{{{{ end }}}}",
        listed.join(" ")
    )])
    .unwrap();
}
