//! Lists the chart's files, for the program to embed.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const CHART: &str = "../../charts/pinnace";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={CHART}");
    let mut names = Vec::new();
    list(Path::new(""), &mut names)?;
    names.sort();
    let entries = names.iter().map(|name| {
        let path = format!("/{CHART}/{name}");
        format!("({name:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?})))")
    });
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    let entries = entries.collect::<Vec<_>>().join(",\n");
    fs::write(out.join("chart.rs"), format!("&[{entries}]"))
}

fn list(folder: &Path, names: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(Path::new(CHART).join(folder))? {
        let entry = entry?;
        let name = folder.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            list(&name, names)?;
        } else if !entry.file_name().to_string_lossy().starts_with('.') {
            names.push(name.to_string_lossy().replace('\\', "/"));
        }
    }
    Ok(())
}
