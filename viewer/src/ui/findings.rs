//! The findings, each a click away from its evidence.

use egui::{Button, Frame, RichText, ScrollArea, Ui};

use super::{Scene, focus::Focus, paint, palette, stack};

pub fn show(ui: &mut Ui, scene: &Scene, focus: &mut Focus) {
    paint::heading(ui, "Findings");
    ScrollArea::vertical().id_salt("findings").auto_shrink(false).show(ui, |ui| {
        if scene.findings.is_empty() {
            ui.label(match scene.caveat {
                _ if scene.is_live => "Nothing is wrong so far.",
                Some(_) => "Nothing was found.",
                None => "Nothing is wrong.",
            });
            ui.weak("Leaks, failed allocations, stalls and slow paths show here, each with the line of code that causes it.");
        }
        scene.caveat.into_iter().for_each(|caveat| _ = ui.label(caveat));
        for (index, (finding, account)) in scene.findings.iter().enumerate() {
            let is_open = focus.is_on(finding);
            let mut frame = Frame::group(ui.style()).fill(ui.visuals().faint_bg_color);
            if is_open {
                frame.stroke.color = palette::alarm(ui.visuals());
            }
            frame.show(ui, |ui| {
                ui.set_width(ui.available_width());
                ui.horizontal(|ui| {
                    let title = RichText::new(finding.title()).size(14.0);
                    ui.label(title.color(palette::alarm(ui.visuals())));
                    ui.with_layout(egui::Layout::right_to_left(egui::Align::Center), |ui| {
                        let name = format!("Show evidence: {} at {}", finding.title(), finding.site());
                        let button = Button::new("Show evidence").selected(is_open);
                        if ui.add(button).accessible_name(name).clicked() {
                            focus.show_evidence(scene.history, finding);
                        }
                    });
                });
                let (font, ink) = (egui::FontId::monospace(11.5), ui.visuals().strong_text_color());
                paint::path(ui, finding.site(), font, ink).on_hover_text(&**finding.site());
                ui.label(&account.headline);
                if is_open || scene.findings.len() == 1 {
                    account.evidence.iter().for_each(|line| _ = ui.label(line));
                    ui.push_id(index, |ui| stack::show(ui, finding.stack().iter()));
                    ui.strong(format!("To avoid it: {}.", account.remedy));
                }
            });
        }
    });
}
