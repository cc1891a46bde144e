//! The flame graph of the moment that is shown. Callers are above what they call.

use std::sync::Arc;

use egui::{Align2, Color32, Rect, ScrollArea, Sense, Ui, pos2, vec2};
use tenure_analysis::{
    flame::{Bar, Caption, bars},
    history::{Snapshot, Tool, count},
};
use tenure_core::ByteSize;

use super::{
    Scene,
    focus::Focus,
    paint::{self, ROW_HEIGHT},
    palette, stack,
};

const OWN: Color32 = Color32::from_rgb(0xf2, 0xb8, 0x4b);
const LIBRARY: Color32 = Color32::from_rgb(0xb8, 0xc0, 0xcc);

#[derive(Default)]
pub struct Flame {
    with_libraries: bool,
    made_for: Option<(Arc<Snapshot>, bool)>,
    bars: Vec<Bar>,
    /// The captions from below the first bar down to the one that fills the width.
    zoom: Vec<Caption>,
}

impl Flame {
    /// What stands beside its heading.
    pub fn show_controls(&mut self, ui: &mut Ui, scene: &Scene) {
        if !scene.history.stacks.is_empty() {
            ui.checkbox(&mut self.with_libraries, "Frames of libraries");
        } else if scene.history.source.tool == Tool::Tenure {
            ui.weak("For whole stacks, run the program with TENURE_STACKS=1.");
        }
    }

    pub fn show(&mut self, ui: &mut Ui, scene: &Scene, focus: &mut Focus) {
        let (snapshot, with_libraries) = (scene.snapshot, self.with_libraries);
        if !self
            .made_for
            .as_ref()
            .is_some_and(|it| Arc::ptr_eq(&it.0, snapshot) && it.1 == with_libraries)
        {
            self.bars = bars(scene.history, snapshot.portions(), with_libraries);
            self.made_for = Some((snapshot.clone(), with_libraries));
        }
        if self.bars[0].bytes == 0 {
            ui.weak("No memory is live at this moment.");
            return;
        }
        let area = ScrollArea::vertical().id_salt("flame").auto_shrink(false);
        let Some(clicked) = area.show(ui, |ui| self.draw(ui)).inner else { return };
        focus.select(&snapshot.buffers[self.bars[clicked].oldest]);
        self.zoom.clear();
        for bar in &self.bars[1..=clicked] {
            self.zoom.truncate(bar.depth - 1);
            self.zoom.push(bar.caption.clone());
        }
    }

    /// The bar that fills the width: as far down the zoom as this moment has.
    fn widest(&self) -> &Bar {
        let mut index = 0;
        for (depth, caption) in self.zoom.iter().enumerate() {
            let mut under = self.bars[index + 1..].iter().take_while(|bar| bar.depth > depth);
            match under
                .position(|bar| bar.depth == depth + 1 && bar.caption == *caption && bar.bytes > 0)
            {
                Some(position) => index += 1 + position,
                None => break,
            }
        }
        &self.bars[index]
    }

    /// Returns the bar that was clicked.
    fn draw(&self, ui: &mut Ui) -> Option<usize> {
        let (width, widest) = (ui.available_width() - 10.0, self.widest());
        let place = |offset: u64| {
            (offset.saturating_sub(widest.offset).min(widest.bytes) as f64 / widest.bytes as f64)
                as f32
                * width
        };
        let spans = self
            .bars
            .iter()
            .map(|bar| place(bar.offset)..place(bar.offset.saturating_add(bar.bytes)));
        let shown: Vec<_> =
            spans.enumerate().filter(|(_, span)| span.end - span.start >= 1.0).collect();
        let rows = shown.iter().map(|(index, _)| self.bars[*index].depth + 1).max().unwrap_or(0);
        let size = vec2(width, rows as f32 * ROW_HEIGHT);
        let (response, painter) = paint::canvas(ui, size, Sense::click(), "Flame graph");

        let mut hovered = None;
        for (index, span) in shown {
            let (bar, corner) = (&self.bars[index], response.rect.min);
            let top_left = pos2(corner.x + span.start, corner.y + bar.depth as f32 * ROW_HEIGHT);
            let rect = Rect::from_min_size(top_left, vec2(span.end - span.start, ROW_HEIGHT));
            if !ui.is_rect_visible(rect) {
                continue;
            }
            let is_hovered = response.hover_pos().is_some_and(|pointer| rect.contains(pointer));
            hovered = is_hovered.then_some(index).or(hovered);
            let (name, colour) = describe(&bar.caption);
            let colour = colour.lerp_to_gamma(Color32::WHITE, if is_hovered { 0.4 } else { 0.0 });
            painter.rect_filled(
                rect.shrink2(vec2(0.5_f32.min(rect.width() / 4.0), 0.5)),
                2.0,
                colour,
            );
            let (mut room, size) = (rect.shrink2(vec2(4.0, 0.0)), ByteSize(bar.bytes).to_string());
            if room.width() > 200.0 {
                paint::text_in(
                    &painter,
                    room,
                    Align2::RIGHT_CENTER,
                    &size,
                    paint::SMALL,
                    Color32::BLACK,
                );
                room.max.x -= 64.0;
            }
            match bar.caption {
                _ if room.width() < 24.0 => {}
                Caption::Label(_) => paint::text_in(
                    &painter,
                    room,
                    Align2::LEFT_CENTER,
                    &name,
                    paint::SMALL,
                    Color32::BLACK,
                ),
                _ => paint::path_in(&painter, room, &name, paint::SMALL, Color32::BLACK),
            }
        }
        let (bar, all) = (&self.bars[hovered?], self.bars[0].bytes);
        let response = response.on_hover_ui_at_pointer(|ui| {
            let (size, buffers) = (ByteSize(bar.bytes), count(bar.buffers, "buffer"));
            ui.strong(format!(
                "{size} in {buffers}, {:.1}%",
                100.0 * bar.bytes as f64 / all as f64
            ));
            ui.label(match &bar.caption {
                Caption::Frame(frame) => frame.to_string(),
                other => describe(other).0,
            });
            ui.weak("Click to fill the width with it.");
        });
        hovered.filter(|_| response.clicked())
    }
}

fn describe(caption: &Caption) -> (String, Color32) {
    match caption {
        Caption::All => ("All live memory".into(), LIBRARY),
        Caption::Frame(frame) => (stack::brief(frame), if frame.own { OWN } else { LIBRARY }),
        Caption::Site(site) => (site.to_string(), OWN),
        Caption::Label(label) => (format!("{label:?}"), palette::SKY),
    }
}
