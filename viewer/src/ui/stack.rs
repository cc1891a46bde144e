//! A call stack, with the user's own frames in front.

use egui::{FontId, Ui};
use tenure_analysis::history::{Frame, count};

use super::paint;

const FONT: FontId = FontId::monospace(11.0);

/// `frames` has the innermost first. Those of libraries are a click away.
pub fn show<'a>(ui: &mut Ui, frames: impl Iterator<Item = &'a Frame> + Clone) {
    let id = ui.make_persistent_id("whole stack");
    let hidden = match frames.clone().any(|frame| frame.own) {
        true => frames.clone().filter(|frame| !frame.own).count(),
        false => 0,
    };
    let mut is_whole = ui.data(|data| data.get_temp(id)).unwrap_or(false);
    ui.scope(|ui| {
        ui.spacing_mut().item_spacing.y = 1.0;
        for frame in frames.filter(|frame| frame.own || is_whole || hidden == 0) {
            let visuals = ui.visuals();
            let ink = if frame.own || hidden == 0 {
                visuals.text_color()
            } else {
                visuals.weak_text_color()
            };
            paint::path(ui, &brief(frame), FONT, ink).on_hover_text(frame.to_string());
        }
    });
    if hidden > 0 {
        ui.checkbox(&mut is_whole, format!("Show {} of libraries", count(hidden as u64, "frame")));
        ui.data_mut(|data| data.insert_temp(id, is_whole));
    }
}

/// Its function, file and line, with no folders.
pub fn brief(frame: &Frame) -> String {
    match frame.file {
        Some(_) => format!("{} at {}", frame.function, paint::file_of(&frame.place())),
        None => frame.function.to_string(),
    }
}
