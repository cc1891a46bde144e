//! Tells the command where this crate is, so that it can build the Vulkan layer from the same source.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=folder={}", env!("CARGO_MANIFEST_DIR"));
}
