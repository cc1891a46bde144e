//! The lists and graphs of one moment, of which one shows at a time.

use egui::Ui;

use super::{
    Scene,
    comparison::Comparison,
    flame::Flame,
    focus::{Focus, Listing},
    kernels::KernelTable,
    paint,
    table::Table,
};

#[derive(Default)]
pub struct Listings {
    pub table: Table,
    pub kernels: KernelTable,
    flame: Flame,
    pub comparison: Comparison,
}

impl Listings {
    pub fn show(&mut self, ui: &mut Ui, scene: &Scene, focus: &mut Focus) {
        let Self { table, kernels, flame, comparison } = self;
        ui.horizontal_wrapped(|ui| {
            let titles = [
                (Listing::Buffers, "Buffers"),
                (Listing::Flame, "Flame graph"),
                (Listing::Comparison, "Compare"),
                (Listing::Kernels, "Kernels"),
            ];
            for (listing, title) in &titles[..titles.len() - usize::from(kernels.is_empty())] {
                ui.selectable_value(&mut focus.listing, *listing, paint::as_heading(*title));
            }
        });
        if focus.listing != Listing::Kernels {
            ui.horizontal(|ui| match focus.listing {
                Listing::Flame => flame.show_controls(ui, scene),
                Listing::Comparison => comparison.show_controls(ui, scene),
                _ => table.show_controls(ui, focus),
            });
        }
        match focus.listing {
            Listing::Buffers => table.show(ui, scene, focus),
            Listing::Flame => flame.show(ui, scene, focus),
            Listing::Comparison => comparison.show(ui, scene),
            Listing::Kernels => kernels.show(ui),
        }
    }
}
