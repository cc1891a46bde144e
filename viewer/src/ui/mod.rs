//! The interface. It draws a [`History`], and knows no thread, file or clock.

mod axis;
mod chart;
mod comparison;
mod details;
mod device_time;
mod findings;
mod flame;
mod focus;
mod hand_overs;
mod kernels;
mod listings;
mod map;
mod outside;
mod paint;
mod palette;
mod queues;
mod stack;
mod sums;
mod table;
#[cfg(test)]
mod tests;
mod timeline;
mod toolbar;

use std::sync::Arc;

use egui::{CentralPanel, Frame, Panel, ScrollArea, Ui};
use tenure_analysis::{
    diff::Side,
    findings::{Account, Finding, Verdicts},
    history::{Buffer, History, Snapshot, Time},
};

use self::{
    chart::Chart,
    focus::{Focus, Listing, Tab},
    listings::Listings,
    map::Map,
    palette::Palette,
};

/// A growing history is searched for findings this often.
const REVIEW_PERIOD: Time = 400_000_000;
/// In less room than this, the parts go on tabs.
const ROOMY: egui::Vec2 = egui::vec2(980.0, 620.0);

/// What the user has chosen, and what need not be computed again for each frame.
#[derive(Default)]
pub struct View {
    focus: Focus,
    snapshot: Arc<Snapshot>,
    /// The cursor, or else the number of events, that the snapshot is of.
    snapshot_of: Option<Result<Time, u64>>,
    findings: Vec<(Finding, Account)>,
    caveat: Option<&'static str>,
    /// The end of the history when it was last searched, and whether it was growing.
    reviewed: Option<(Time, bool)>,
    palette: Palette,
    chart: Chart,
    map: Map,
    listings: Listings,
    /// That of the device which draws, while that is chosen.
    graphics: Option<Box<Self>>,
}

/// What every part draws from.
struct Scene<'a> {
    history: &'a History,
    is_live: bool,
    /// The moment that is shown.
    time: Time,
    snapshot: &'a Arc<Snapshot>,
    findings: &'a [(Finding, Account)],
    caveat: Option<&'static str>,
    palette: &'a Palette,
    /// The selected buffer, which need not exist at that moment.
    selected: Option<&'a Buffer>,
}

impl View {
    /// Whether a file that is dropped now is meant for comparing.
    pub fn is_comparing(&self) -> bool {
        self.focus.listing == Listing::Comparison
    }

    /// Shows what differs from `baseline`, or else says why not yet.
    pub fn compare_with(&mut self, baseline: Result<Side, String>) {
        self.listings.comparison.set_baseline(baseline);
        (self.focus.listing, self.focus.tab) = (Listing::Comparison, Tab::Buffers);
    }

    /// `has_keys` tells whether the keyboard is the viewer's. `tools` adds to the toolbar.
    pub fn show(
        &mut self,
        ui: &mut Ui,
        history: &History,
        is_live: bool,
        has_keys: bool,
        tools: &mut dyn FnMut(&mut Ui),
    ) {
        if let Some(graphics) = &history.graphics {
            let shows_graphics = Panel::top("devices")
                .show(ui, |ui| toolbar::devices(ui, history, graphics, self.graphics.is_some()));
            if shows_graphics.inner {
                return self.graphics.get_or_insert_default().show(
                    ui,
                    &graphics.history,
                    is_live,
                    has_keys,
                    tools,
                );
            }
            self.graphics = None;
        }
        let before = self.focus.clone();
        self.refresh(history, is_live);
        let Self { focus, snapshot, findings, palette, chart, map, listings, caveat, .. } = self;
        let selected = focus.selected.and_then(|(generation, born)| {
            // After a resize, another record stands for the same buffer.
            let mut buffers = snapshot.buffers.iter();
            let same = snapshot.index_of(born).map(|index| &snapshot.buffers[index]);
            let alike = same.or_else(|| buffers.rfind(|buffer| buffer.generation == generation));
            history.buffer(alike.map_or(born, |buffer| buffer.born)).or(alike)
        });
        let time = focus.cursor.unwrap_or(history.end);
        let caveat = caveat.filter(|_| !is_live);
        let scene =
            &Scene { history, is_live, time, snapshot, findings, caveat, palette, selected };
        listings.table.refresh(scene, focus);
        if has_keys && ui.memory(|memory| memory.focused().is_none()) {
            toolbar::obey_keys(ui, scene, focus, &listings.table);
        }

        let size = ui.available_size();
        let frame = Frame::central_panel(ui.style());
        let show_details = |ui: &mut Ui, focus: &mut Focus| {
            let area = ScrollArea::vertical().id_salt("details").auto_shrink(false);
            area.show(ui, |ui| details::show(ui, scene, focus));
        };
        Panel::top("toolbar").frame(frame).show(ui, |ui| toolbar::show(ui, scene, focus, tools));
        if size.x >= ROOMY.x && size.y >= ROOMY.y {
            Panel::left("findings").frame(frame).default_size(330.0).show(ui, |ui| {
                if selected.is_some() {
                    let panel = Panel::bottom("buffer").resizable(true).default_size(265.0);
                    let margin = egui::Margin { top: 8, ..Default::default() };
                    let panel = panel.frame(Frame::NONE.inner_margin(margin));
                    panel.show(ui, |ui| show_details(ui, focus));
                }
                findings::show(ui, scene, focus);
            });
            let lower = Panel::bottom("moment").frame(frame).resizable(true).min_size(120.0);
            lower.default_size(0.38 * size.y).show(ui, |ui| {
                if focus.listing == Listing::Flame {
                    return listings.show(ui, scene, focus);
                }
                let margin = egui::Margin { right: 8, ..Default::default() };
                let left = Panel::left("map").frame(Frame::NONE.inner_margin(margin));
                left.default_size(0.4 * ui.available_width()).show(ui, |ui| {
                    map.show(ui, scene, focus, &listings.table);
                });
                let margin = egui::Margin { left: 8, ..Default::default() };
                let rest = CentralPanel::default().frame(Frame::NONE.inner_margin(margin));
                rest.show(ui, |ui| listings.show(ui, scene, focus));
            });
            CentralPanel::default().show(ui, |ui| timeline::show(ui, scene, focus, chart));
        } else {
            Panel::top("tabs").show(ui, |ui| toolbar::tabs(ui, scene, focus));
            if selected.is_some() && matches!(focus.tab, Tab::Map | Tab::Buffers) {
                let panel = Panel::bottom("buffer below").frame(frame).resizable(true);
                panel.default_size(0.35 * size.y).show(ui, |ui| show_details(ui, focus));
            }
            CentralPanel::default().show(ui, |ui| match focus.tab {
                Tab::Timeline => timeline::show(ui, scene, focus, chart),
                Tab::Map => map.show(ui, scene, focus, &listings.table),
                Tab::Buffers => listings.show(ui, scene, focus),
                Tab::Findings => findings::show(ui, scene, focus),
            });
        }
        if self.focus != before {
            ui.ctx().request_repaint();
        }
    }

    fn refresh(&mut self, history: &History, is_live: bool) {
        if self.reviewed.is_none() {
            let Focus { listing, tab, .. } = self.focus;
            self.focus = Focus::opening(history, is_live);
            (self.focus.listing, self.focus.tab) = (listing, tab);
        }
        let is_due = self.reviewed.is_none_or(|(end, was_live)| {
            was_live != is_live || history.end >= end.saturating_add(REVIEW_PERIOD)
        });
        // A pause holds the findings too, so that their figures stay those of the moment that is shown.
        let is_held =
            self.focus.cursor.is_some() && self.reviewed.is_some_and(|it| it.1 && is_live);
        if is_due && !is_held {
            let Verdicts { findings, caveat } = tenure_analysis::findings::find(history);
            self.caveat = caveat;
            let findings =
                findings.into_iter().filter(|finding| !(is_live && finding.is_premature()));
            self.findings = findings.map(|it| (it.clone(), it.account(history))).collect();
            self.listings.kernels.set(history.kernels.costs());
            self.reviewed = Some((history.end, is_live));
        }
        self.palette.refresh(history, &self.focus, is_due);

        // A pause keeps its picture even when its moment is forgotten.
        let wanted = Some(self.focus.cursor.ok_or(history.events));
        if self.snapshot_of != wanted {
            self.snapshot = history.at(self.focus.cursor.unwrap_or(history.end));
            self.snapshot_of = wanted;
        }
    }
}
