//! The lists and graphs of one moment, of which one shows at a time.

use egui::Ui;

use super::{
    Scene,
    comparison::Comparison,
    flame::Flame,
    focus::{Focus, Listing},
    kernels::KernelTable,
    outside::OutsideTable,
    paint,
    table::Table,
};

#[derive(Default)]
pub struct Listings {
    pub table: Table,
    pub kernels: KernelTable,
    flame: Flame,
    outside: OutsideTable,
    pub comparison: Comparison,
}

impl Listings {
    pub fn show(&mut self, ui: &mut Ui, scene: &Scene, focus: &mut Focus) {
        let Self { table, kernels, flame, outside, comparison } = self;
        ui.horizontal_wrapped(|ui| {
            let titles = [
                (Listing::Buffers, "Buffers", true),
                (Listing::Flame, "Flame graph", true),
                (Listing::Comparison, "Compare", true),
                (Listing::Kernels, "Kernels", !kernels.is_empty()),
                (Listing::Outside, "Not Tenure's", scene.history.outside.is_some()),
            ];
            for (listing, title, _) in titles.into_iter().filter(|(.., is_there)| *is_there) {
                ui.selectable_value(&mut focus.listing, listing, paint::as_heading(title));
            }
        });
        if !matches!(focus.listing, Listing::Kernels | Listing::Outside) {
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
            Listing::Outside => outside.show(ui, scene),
        }
    }
}
