//! `tenure-bindgen MODULE.wasm FOLDER` does what `wasm-bindgen --target web` does. That command
//! would have to be installed in just the version of the lock file, and takes longer to build.

use std::{error::Error, path::Path, process::ExitCode};

use wasm_bindgen_cli_support::Bindgen;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [module, folder] = &arguments[..] else {
        eprintln!("usage: tenure-bindgen MODULE.wasm FOLDER");
        return ExitCode::from(2);
    };
    match generate(module.as_ref(), folder.as_ref()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("tenure-bindgen: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn generate(module: &Path, folder: &Path) -> Result<(), Box<dyn Error>> {
    let mut bindgen = Bindgen::new();
    bindgen.input_path(module).web(true)?.omit_default_module_path(false).remove_name_section(true);
    Ok(bindgen.generate(folder)?)
}
