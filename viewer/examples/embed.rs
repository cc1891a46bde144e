//! The viewer inside an application of your own: `cargo run -p tenure-viewer --example embed`.

use tenure::Device;
use tenure_viewer::Viewer;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::auto().wait()?;
    let mut viewer = Viewer::live(&device)?;
    let mut images = Vec::new();

    eframe::run_ui_native("Gallery", Default::default(), move |ui, _| {
        egui::CentralPanel::default().show(ui, |ui| {
            if ui.button("Load an image").clicked() {
                match device.queue().upload(&vec![0u32; 1920 * 1080]) {
                    Ok(image) => images.push(image.labelled("image")),
                    Err(error) => eprintln!("{error}"),
                }
            }
            if ui.button("Close one").clicked() {
                images.pop();
            }
        });
        let window = egui::Window::new("GPU memory").default_size([640.0, 420.0]);
        window.default_pos([120.0, 20.0]).show(ui.ctx(), |ui| viewer.ui(ui));
    })?;
    Ok(())
}
