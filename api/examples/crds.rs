//! Prints a CRD as YAML.

use pinnace_api::crd;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let crd = match std::env::args().nth(1).as_deref() {
        Some("helmrelease") => crd::helm_release(),
        Some("runnerclass") => crd::runner_class(),
        _ => return Err("usage: crds helmrelease|runnerclass".into()),
    };
    print!("{}", serde_saphyr::to_string(&crd)?);
    Ok(())
}
