//! Particles that Tenure computes and the application draws, with no copy in between: on wgpu, on CUDA
//! with wgpu, and in a browser.
//!
//! On the desktop: `cargo run --release -p tenure-particles`. In a browser: `examples/web/serve`.

mod painter;
#[cfg(not(target_family = "wasm"))]
mod picture;
mod recorder;
mod simulation;
mod window;

use window::Window;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

const BIRTHS: u32 = 200;

fn describe(device: &tenure::Device) -> String {
    let (info, drawing) = (device.info(), device.drawing().map(ToString::to_string));
    format!("Computed on {} ({}). {}", info.name, info.backend, drawing.unwrap_or_default())
}

/// Particles that are born, orbit the pointer and die. TENURE_BACKEND picks what computes them.
#[cfg(not(target_family = "wasm"))]
#[derive(clap::Parser)]
#[command(name = "particles")]
struct Arguments {
    /// How many are born in each step
    #[arg(long, value_name = "N", default_value_t = BIRTHS, value_parser = clap::value_parser!(u32).range(1..=2000))]
    births: u32,
    /// Open no window, and save the last step as a PNG file
    #[arg(long, value_name = "FILE")]
    picture: Option<std::path::PathBuf>,
    /// The steps before that
    #[arg(long, value_name = "N", default_value_t = 120, requires = "picture")]
    steps: u32,
}

#[cfg(not(target_family = "wasm"))]
fn main() -> Outcome {
    use eframe::egui_wgpu::{WgpuSetup, WgpuSetupExisting};
    use tenure::web::{self, wgpu};

    env_logger::init();
    let Arguments { births, picture, steps } = clap::Parser::parse();
    let instance =
        wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let power_preference = wgpu::PowerPreference::HighPerformance;
    let wanted = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
    let adapter = pollster::block_on(instance.request_adapter(&wanted))?;
    // eframe's own device would do too, but could not wait for CUDA by itself.
    let (device, queue) = pollster::block_on(web::request_device(&adapter, &Default::default()))?;
    if let Some(path) = picture {
        return picture::save(&device, &queue, &path, steps, births);
    }
    let viewport = eframe::egui::ViewportBuilder::default().with_inner_size([1400.0, 800.0]);
    let mut options = eframe::NativeOptions { viewport, ..Default::default() };
    options.wgpu_options.wgpu_setup =
        WgpuSetup::Existing(WgpuSetupExisting { instance, adapter, device, queue });
    let create =
        Box::new(|creation: &eframe::CreationContext<'_>| Window::create(creation, births));
    eframe::run_native("Particles", options, create).map_err(|error| error.to_string().into())
}

/// What the page calls.
#[cfg(target_family = "wasm")]
#[wasm_bindgen::prelude::wasm_bindgen]
pub async fn start(
    canvas: eframe::web_sys::HtmlCanvasElement,
) -> Result<(), wasm_bindgen::JsValue> {
    let create =
        Box::new(|creation: &eframe::CreationContext<'_>| Window::create(creation, BIRTHS));
    eframe::WebRunner::new().start(canvas, Default::default(), create).await
}

#[cfg(target_family = "wasm")]
fn main() {}
