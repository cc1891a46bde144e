//! Builds the Vulkan layer as a shared library, for the command to carry: `cargo install` installs no libraries.

use std::{env, error::Error, fs, path::PathBuf, process::Command};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    // They are set only for the command, on Linux.
    let (Ok(layer), Ok(stacks)) =
        (env::var("DEP_TENURE_LAYER_FOLDER"), env::var("DEP_TENURE_LAYER_STACKS"))
    else {
        return Ok(());
    };
    [&layer, &stacks].iter().for_each(|folder| println!("cargo::rerun-if-changed={folder}/src"));

    let (folder, target) = (PathBuf::from(env::var("OUT_DIR")?), env::var("TARGET")?);
    let manifest = format!(
        r#"
        package = {{ name = "layer", edition = "2024" }}
        lib = {{ path = "lib.rs", crate-type = ["cdylib"] }}
        dependencies.tenure-layer.path = {layer:?}
        patch.crates-io.tenure-stacks.path = {stacks:?}
        profile.release = {{ opt-level = 2, strip = "debuginfo", package.ash.opt-level = 0 }}
        [workspace]
        "#
    );
    fs::write(folder.join("Cargo.toml"), manifest)?;
    fs::write(folder.join("lib.rs"), "extern crate tenure_layer;")?;
    let build = |options: &[&str]| -> Result<bool, Box<dyn Error>> {
        let mut cargo = Command::new(env::var("CARGO")?);
        cargo
            .args(["rustc", "--release", "--quiet", "--target", &target, "--target-dir", "target"])
            .args(options);
        // The loader unloads its layers with the last instance, while this one's threads may still run.
        cargo.args(["--", "-Clink-arg=-Wl,-z,nodelete"]).current_dir(&folder);
        cargo
            .env_remove("RUSTC_WORKSPACE_WRAPPER")
            .env("CARGO_BUILD_BUILD_DIR", folder.join("target"));
        Ok(cargo.status()?.success())
    };
    // The build that runs this has fetched the layer's crates, but perhaps not all that resolving them looks at.
    if !build(&["--offline"])? && !build(&[])? {
        return Err("the Vulkan layer could not be built".into());
    }
    let library = folder.join(format!("target/{target}/release/liblayer.so"));
    println!("cargo::rustc-env=TENURE_LAYER_LIBRARY={}", library.display());
    Ok(())
}
