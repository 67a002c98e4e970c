//! Links the command at a fixed address on Linux, as Go links Helm. Relocating it at each start
//! takes about a third as long as rendering a typical chart. This is for `cargo install --git`, which
//! does not read `.cargo/config.toml`.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-changed=../.cargo");
    let target = |property| env::var(format!("CARGO_CFG_TARGET_{property}")).unwrap_or_default();
    if target("OS") == "linux"
        && target("ENV") == "gnu"
        && !target("FEATURE").contains("crt-static")
    {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
