//! What differs between a baseline and the moment that is shown.

use std::sync::Arc;

use egui::{Label, Ui};
use tenure_analysis::{
    diff::{Change, Diff, Side, signed},
    groups::By,
    history::Snapshot,
};
use tenure_core::ByteSize;

use super::{Scene, palette, sums};

#[derive(Default)]
pub struct Comparison {
    /// Or else what has become of the file that was to be it.
    baseline: Option<Result<Side, String>>,
    by: Option<By>,
    made_for: Option<(Arc<Snapshot>, By)>,
    summary: String,
    changes: Vec<Change>,
}

impl Comparison {
    pub fn set_baseline(&mut self, baseline: Result<Side, String>) {
        (self.baseline, self.made_for) = (Some(baseline), None);
    }

    /// What stands beside its heading.
    pub fn show_controls(&mut self, ui: &mut Ui, scene: &Scene) {
        if ui.button("Make this the baseline").clicked() {
            self.set_baseline(Ok(Side::new("", scene.history, scene.snapshot)));
        }
        let by = self.by.get_or_insert(By::suiting(scene.history));
        ui.label("By");
        for (each, name) in By::ALL {
            ui.selectable_value(by, each, name).accessible_name(format!("Compare by {name}"));
        }
    }

    pub fn show(&mut self, ui: &mut Ui, scene: &Scene) {
        let (by, snapshot) = (self.by.unwrap_or(By::Site), scene.snapshot);
        let before = match &self.baseline {
            Some(Ok(before)) => before,
            Some(Err(news)) => {
                ui.label(news);
                return;
            }
            None => {
                ui.weak("Make one moment the baseline, and go to another.");
                ui.weak("To compare two runs, drop the other's file here.");
                return;
            }
        };
        if !self
            .made_for
            .as_ref()
            .is_some_and(|made| Arc::ptr_eq(&made.0, snapshot) && made.1 == by)
        {
            let after = Side::new("", scene.history, snapshot);
            let Diff { growth_bytes, changes, .. } = Diff::new(before, &after, by);
            self.summary = format!("{} beside {}", signed(growth_bytes), before.title);
            (self.changes, self.made_for) = (changes, Some((snapshot.clone(), by)));
        }
        ui.add(Label::new(egui::RichText::new(&self.summary).strong()).truncate());
        if self.changes.is_empty() {
            ui.weak("Nothing differs.");
            return;
        }
        let most = self.changes.iter().map(|change| change.growth_bytes.abs()).fold(1, i128::max);
        sums::show(
            ui,
            (by, ["Growth", "Before", "After", "Buffers"]),
            self.changes.len(),
            |index| {
                let change = &self.changes[index];
                let [before, after] =
                    [change.before_bytes, change.after_bytes].map(|it| ByteSize(it).to_string());
                let buffers = i128::from(change.after_buffers) - i128::from(change.before_buffers);
                let colour = if change.growth_bytes > 0 { palette::RED } else { palette::SKY };
                sums::Row {
                    name: &change.name,
                    is_place: change.is_place,
                    amounts: [signed(change.growth_bytes), before, after, format!("{buffers:+}")],
                    bar: (change.growth_bytes.abs() as f32 / most as f32, colour),
                }
            },
        );
    }
}
