//! The viewer in a window of its own. Each call runs one until it is closed, or says why it cannot.

use std::{
    error::Error,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use egui::{Color32, Panel, Theme, ThemePreference, Ui};
use tenure::Device;
#[cfg(not(target_family = "wasm"))]
use tenure_analysis::live::Live;

use crate::{
    Viewer,
    demo::{Demo, Switches, background::Running},
};

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

struct Window {
    demo: Option<(Running, Arc<Switches>)>,
    viewer: Viewer,
}

#[cfg(not(target_family = "wasm"))]
pub fn demo(device: &Device, switches: &Arc<Switches>) -> Result<(), String> {
    run("Tenure: demo", || Window::of_demo(device, switches))
}

#[cfg(not(target_family = "wasm"))]
pub fn file(path: &std::path::Path, baseline: Option<&std::path::Path>) -> Result<(), String> {
    let title = format!("Tenure: {}", path.display());
    run(&title, || Ok(Window { viewer: Viewer::open(path, baseline), demo: None }))
}

#[cfg(not(target_family = "wasm"))]
pub fn program(title: &str, live: impl FnOnce() -> std::io::Result<Live>) -> Result<(), String> {
    run(&format!("Tenure: {title}"), || {
        Ok(Window { viewer: Viewer::following(live()?), demo: None })
    })
}

/// Shows one device at a time, of those that `news` gives as they come. It closes once that gives `None`.
#[cfg(target_os = "linux")]
pub fn devices(
    title: &str,
    news: &mut dyn FnMut() -> Option<Vec<(String, Live)>>,
) -> Result<(), String> {
    run(&format!("Tenure: {title}"), || Ok(Devices { news, all: Vec::new(), chosen: None }))
}

#[cfg(target_os = "linux")]
struct Devices<'a> {
    news: &'a mut dyn FnMut() -> Option<Vec<(String, Live)>>,
    all: Vec<(String, Live, Viewer)>,
    /// Until the user chooses, it is the one that has had the most memory.
    chosen: Option<usize>,
}

#[cfg(target_os = "linux")]
impl eframe::App for Devices<'_> {
    // This runs while the window is hidden, too.
    fn logic(&mut self, context: &egui::Context, _: &mut eframe::Frame) {
        context.request_repaint_after(std::time::Duration::from_millis(200));
        match (self.news)() {
            Some(new) => self.all.extend(
                new.into_iter().map(|(name, it)| (name, it.share(), Viewer::following(it))),
            ),
            None => context.send_viewport_cmd(egui::ViewportCommand::Close),
        }
    }

    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        let fullest =
            || (0..self.all.len()).max_by_key(|index| self.all[*index].1.lock().history.peak.live);
        let Some(shown) = self.chosen.or_else(fullest) else { return };
        Panel::bottom("window").show(ui, |ui| {
            ui.horizontal(|ui| {
                let name = |index: usize| {
                    format!("Device {} of {}, in {}", index + 1, self.all.len(), self.all[index].0)
                };
                egui::ComboBox::from_id_salt("device").selected_text(name(shown)).show_ui(
                    ui,
                    |ui| {
                        (0..self.all.len()).for_each(|it| {
                            _ = ui.selectable_value(&mut self.chosen, Some(it), name(it))
                        });
                    },
                );
                ui.with_layout(egui::Layout::right_to_left(egui::Align::Center), theme_switch);
            })
        });
        let viewer = &mut self.all[shown].2;
        if viewer.is_comparing() {
            viewer.take_dropped_file(ui);
        }
        viewer.show(ui, true);
    }
}

#[cfg(not(target_family = "wasm"))]
fn run<A: eframe::App>(title: &str, make: impl FnOnce() -> Outcome<A>) -> Result<(), String> {
    let uses_x11 = cfg!(all(unix, not(target_vendor = "apple")));
    if uses_x11 && std::env::var_os("DISPLAY").is_none_or(|display| display.is_empty()) {
        return Err("there is no display (DISPLAY is not set)".into());
    }
    let viewport = egui::ViewportBuilder::default()
        .with_inner_size([1360.0, 840.0])
        .with_min_inner_size([560.0, 380.0])
        .with_drag_and_drop(true);
    let options = eframe::NativeOptions { viewport, ..Default::default() };
    let outcome = eframe::run_native(title, options, creator(make));
    outcome.map_err(|error| format!("none could be opened ({error})"))
}

/// egui's own greys are too faint for small figures.
fn raise_contrast(context: &egui::Context) {
    for (theme, grey) in [(Theme::Dark, 195), (Theme::Light, 45)] {
        context.style_mut_of(theme, |style| {
            style.visuals.widgets.noninteractive.fg_stroke.color = Color32::from_gray(grey);
            style.visuals.weak_text_alpha = 0.75;
        });
    }
}

/// Runs in a web page, beginning with the demo.
#[cfg(target_family = "wasm")]
pub async fn start_page(
    canvas: eframe::web_sys::HtmlCanvasElement,
) -> Result<(), wasm_bindgen::JsValue> {
    let device =
        Demo::open_device(Default::default()).await.map_err(wasm_bindgen::JsError::from)?;
    let make = move || Window::of_demo(&device, &Arc::default());
    eframe::WebRunner::new().start(canvas, Default::default(), creator(make)).await
}

fn creator<'a, A: eframe::App + 'a>(
    make: impl FnOnce() -> Outcome<A> + 'a,
) -> eframe::AppCreator<'a> {
    Box::new(|creation| {
        raise_contrast(&creation.egui_ctx);
        Ok(Box::new(make()?))
    })
}

impl eframe::App for Window {
    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        if self.viewer.take_dropped_file(ui) {
            self.demo = None;
            #[cfg(not(target_family = "wasm"))]
            ui.ctx().send_viewport_cmd(egui::ViewportCommand::Title("Tenure".into()));
        }
        Panel::bottom("window").show(ui, |ui| ui.horizontal(|ui| self.footer(ui)));
        self.viewer.show(ui, true);
    }
}

impl Window {
    fn of_demo(device: &Device, switches: &Arc<Switches>) -> Outcome<Self> {
        let viewer = Viewer::live(device)?;
        let running = Demo::new(device)?.spawn(switches.clone())?;
        Ok(Self { viewer, demo: Some((running, switches.clone())) })
    }

    fn footer(&self, ui: &mut Ui) {
        if let Some((_, switches)) = &self.demo {
            ui.strong("This is a demo. Cause");
            for (switch, name) in [
                (&switches.leak, "a leak"),
                (&switches.fragment, "fragmentation"),
                // A page has no thread that could stall.
                #[cfg(not(target_family = "wasm"))]
                (&switches.stall, "a stall"),
                (&switches.slow_path, "a slow path"),
            ] {
                let mut is_on = switch.load(Relaxed);
                ui.checkbox(&mut is_on, name);
                switch.store(is_on, Relaxed);
            }
        }
        ui.with_layout(egui::Layout::right_to_left(egui::Align::Center), |ui| {
            theme_switch(ui);
            if ui.available_width() > 380.0 {
                ui.weak("Drop a trace, a CSV file or a PyTorch snapshot to open it");
            }
        });
    }
}

fn theme_switch(ui: &mut Ui) {
    let (other, name) = match ui.visuals().dark_mode {
        true => (ThemePreference::Light, "Light"),
        false => (ThemePreference::Dark, "Dark"),
    };
    if ui.button(name).clicked() {
        ui.ctx().set_theme(other);
    }
}
