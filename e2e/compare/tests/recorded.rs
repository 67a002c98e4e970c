//! Replays the committed histories on the manager in the target folder, with no peer.

use std::process::Command;

use pinnace_e2e::Program;

#[test]
fn pinnace_is_never_worse_than_the_recorded_helm_controller() {
    let mut compare = Command::new(Program::Pinnace.path().with_file_name("pinnace-compare"));
    let output = compare
        .arg("--committed")
        .env_remove("PINNACE_E2E_PEER")
        .output()
        .unwrap();
    let [report, errors] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{report}{errors}");
}
