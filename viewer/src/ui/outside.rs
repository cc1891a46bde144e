//! What the application has made itself, by label.

use egui::Ui;
use tenure_analysis::{
    groups::{By, Group},
    history::Time,
};

use super::{Scene, palette, sums};

#[derive(Default)]
pub struct OutsideTable {
    /// When that memory last changed.
    made_for: Option<Time>,
    groups: Vec<Group>,
}

impl OutsideTable {
    pub fn show(&mut self, ui: &mut Ui, scene: &Scene) {
        let Some(outside) = &scene.history.outside else { return };
        let level = outside.levels.at(scene.time);
        if self.made_for.replace(level.time) != Some(level.time) {
            self.groups = By::Label.group(outside, outside.at(level.time).portions());
        }
        ui.weak("The application's own textures and buffers, as wgpu's allocator lists them.");
        sums::show_groups(ui, By::Label, &self.groups, level.live, palette::OUTSIDE);
    }
}
