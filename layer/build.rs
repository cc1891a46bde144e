//! Tells the command where the layer's source is, so that it can build it as a shared library.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=folder={}", env!("CARGO_MANIFEST_DIR"));
    if let Ok(stacks) = std::env::var("DEP_TENURE_STACKS_FOLDER") {
        println!("cargo::metadata=stacks={stacks}");
    }
}
