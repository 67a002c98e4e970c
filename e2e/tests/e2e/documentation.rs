//! The compatibility table must not name a test that is gone.

use pinnace_e2e::{Tool, repository};

#[test]
fn every_test_in_the_compatibility_table_exists() {
    let listing = Tool::new(std::env::current_exe().unwrap()).run(&["--list"]);
    let tests: Vec<_> = listing
        .lines()
        .filter_map(|line| line.strip_suffix(": test"))
        .collect();
    let page = std::fs::read_to_string(repository("docs/compatibility.md")).unwrap();
    let mut rows = 0;
    for table in page.split("\n\n").filter(|block| {
        block
            .lines()
            .next()
            .is_some_and(|head| head.ends_with("| Test |"))
    }) {
        for row in table.lines().skip(2) {
            let cell = row.trim_end_matches(" |").rsplit("| ").next().unwrap();
            for name in cell.split(", ").map(|name| name.trim_matches('`')) {
                assert!(tests.contains(&name), "no test {name:?} for: {row}");
            }
            rows += 1;
        }
    }
    assert!(rows > 0, "the page has no table with a Test column");
}
