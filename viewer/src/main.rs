//! The `tenure` command.

#[cfg(not(target_family = "wasm"))]
fn main() -> std::process::ExitCode {
    tenure_viewer::cli::main()
}

/// What the viewer's web page calls.
#[cfg(all(feature = "window", target_family = "wasm"))]
#[wasm_bindgen::prelude::wasm_bindgen]
pub async fn start(
    canvas: eframe::web_sys::HtmlCanvasElement,
) -> Result<(), wasm_bindgen::JsValue> {
    tenure_viewer::start_page(canvas).await
}

#[cfg(target_family = "wasm")]
fn main() {}
