//! Embeds every kernel, so that `tenure selftest` and the browser need no files.

use std::{env, error::Error, fmt::Write, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=kernels");
    let files = fs::read_dir("kernels")?.map(|entry| entry.map(|entry| entry.file_name()));
    let mut files = files.collect::<Result<Vec<_>, _>>()?;
    files.sort();
    let mut list = String::from("&[");
    for name in files.iter().filter_map(|file| file.to_str()?.strip_suffix(".wgsl")) {
        let path = format!(r#"concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/{name}.wgsl")"#);
        writeln!(list, "({name:?}, include_str!({path})),")?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("kernels.rs"), list + "]")?)
}
