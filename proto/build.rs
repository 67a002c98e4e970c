//! Generates the protocol's types without `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=job.proto");
    println!("cargo::rerun-if-changed=runner.proto");
    let descriptors = protox::compile(["runner.proto"], ["."])?;
    tonic_prost_build::configure()
        .btree_map(".")
        // These hold credentials or Secret data; `private.rs` prints them.
        .skip_debug(
            ["Job", "Remote", "Desired", "EnrolRequest", "IssuedAccess"]
                .map(|message| format!(".pinnace.runner.v1.{message}")),
        )
        .compile_fds(descriptors)?;
    Ok(())
}
