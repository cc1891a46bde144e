//! The menu that saves a live session.

use std::path::Path;

use egui::{PopupCloseBehavior, TextEdit, Ui, containers::menu};
use tenure_analysis::{spool::Spool, workload::printable_path};

pub struct Saving {
    path: String,
    /// What came of the last try.
    outcome: Option<String>,
    /// The path that exists, and that the user has been told of.
    warned_of: Option<String>,
}

impl Default for Saving {
    fn default() -> Self {
        Self { path: "session.trace".into(), outcome: None, warned_of: None }
    }
}

impl Saving {
    pub fn show(&mut self, ui: &mut Ui, spool: &Spool) {
        let stays_open =
            menu::MenuConfig::new().close_behavior(PopupCloseBehavior::CloseOnClickOutside);
        menu::MenuButton::new("Save").config(stays_open).ui(ui, |ui| {
            ui.set_width(340.0);
            ui.horizontal(|ui| {
                ui.add(TextEdit::singleline(&mut self.path).desired_width(230.0));
                let replaces = self.warned_of.as_ref() == Some(&self.path);
                if ui.button(if replaces { "Replace it" } else { "Save the trace" }).clicked() {
                    self.outcome = Some(self.save(spool, replaces));
                }
            });
            self.outcome.iter().for_each(|outcome| _ = ui.label(outcome));
        });
    }

    fn save(&mut self, spool: &Spool, replaces: bool) -> String {
        let path = Path::new(&self.path);
        let shown = printable_path(&std::path::absolute(path).unwrap_or_else(|_| path.into()));
        self.warned_of = (path.exists() && !replaces).then(|| self.path.clone());
        if self.warned_of.is_some() {
            return format!("{shown} exists.");
        }
        match spool.save(path) {
            Ok(None) => format!("Saved as {shown}."),
            Ok(Some(why)) => format!("Saved as {shown}, but only its first part: {why}."),
            Err(error) => format!("{shown} cannot be written: {error}."),
        }
    }
}
