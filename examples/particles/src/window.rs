//! The simulation in eframe, with the viewer beside it.

use eframe::{
    egui,
    egui_wgpu::{Callback, CallbackResources, CallbackTrait},
};
use tenure::{
    Device, DeviceOptions,
    web::{self, wgpu},
};
use tenure_viewer::Viewer;

use crate::{
    Outcome, describe,
    painter::Painter,
    recorder::{self, Recorder},
    simulation::{Controls, Shown, Simulation},
};

const MOST_BIRTHS: u32 = 2000;

pub struct Window {
    shown: Option<Shown>,
    simulation: Simulation,
    painter: Painter,
    births: u32,
    viewer: Viewer,
    recorder: Option<Recorder>,
    status: String,
    device: Device,
}

impl Window {
    pub fn create(
        creation: &eframe::CreationContext<'_>,
        births: u32,
    ) -> Outcome<Box<dyn eframe::App>> {
        let gpu = creation.wgpu_render_state.as_ref().ok_or("eframe does not draw with wgpu")?;
        let device = web::compute_for(&gpu.device, &gpu.queue, &DeviceOptions::new())?;
        Ok(Box::new(Self {
            viewer: Viewer::live(&device)?,
            simulation: Simulation::new(&device, MOST_BIRTHS)?,
            painter: Painter::new(&gpu.device, gpu.target_format),
            births,
            shown: None,
            recorder: None,
            status: String::new(),
            device,
        }))
    }

    fn record_or_save(&mut self) -> Outcome {
        match self.recorder.take() {
            Some(recorder) => {
                self.status = recorder.save().map(|()| format!("Saved {}", recorder::FILE))?
            }
            None => self.recorder = Some(Recorder::start(&self.device)?),
        }
        Ok(())
    }

    fn show_sky(&mut self, ui: &egui::Ui) -> Outcome {
        let room = ui.available_rect_before_wrap();
        ui.painter().rect_filled(room, 0.0, egui::Color32::BLACK);
        let sky = egui::Rect::from_center_size(room.center(), [room.size().min_elem(); 2].into());
        let pointer = ui.ctx().pointer_hover_pos().filter(|at| sky.contains(*at));
        let sun = (pointer.unwrap_or(sky.center()) - sky.center()) / (sky.width() / 2.0).max(1.0);
        let controls = Controls { sun: [sun.x, -sun.y], births: self.births };
        self.shown = self.simulation.poll(controls, &self.painter.density)?.or(self.shown.take());
        if let Some(shown) = self.shown.clone() {
            ui.painter().add(Callback::new_paint_callback(sky, Sky(self.painter.clone(), shown)));
        }
        Ok(())
    }
}

impl eframe::App for Window {
    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        let mut outcome = Ok(());
        egui::Panel::top("controls").show(ui, |ui| {
            ui.horizontal(|ui| {
                let verb =
                    if self.recorder.is_some() { "Save the trace" } else { "Record a trace" };
                if ui.button(verb).clicked() {
                    outcome = self.record_or_save();
                }
                ui.add(
                    egui::Slider::new(&mut self.births, 0..=MOST_BIRTHS)
                        .logarithmic(true)
                        .text("born in a step"),
                );
                ui.label(&self.status);
            });
            ui.label(describe(&self.device));
        });
        let width = ui.available_width();
        egui::Panel::right("viewer").exact_size(0.6 * width).show(ui, |ui| self.viewer.ui(ui));
        if let Err(error) = outcome.and_then(|()| self.show_sky(ui)) {
            self.status = error.to_string();
        }
        ui.ctx().request_repaint();
    }
}

struct Sky(Painter, Shown);

impl CallbackTrait for Sky {
    fn paint(
        &self,
        _: egui::PaintCallbackInfo,
        pass: &mut wgpu::RenderPass<'static>,
        _: &CallbackResources,
    ) {
        self.0.paint(pass, &self.1).expect("the leases are for eframe's device");
    }
}
