//! What is shown and at which moment, the controls for it, and their keys.

use egui::{Grid, Key, Modifiers, Ui};
use tenure_analysis::history::{Graphics, History};
use tenure_core::ByteSize;

use super::{
    Scene,
    focus::{Focus, Tab},
    paint, palette,
    table::Table,
};

const KEYS: [(&str, &str); 8] = [
    ("Space", "Pause, or follow the program"),
    ("Left, Right", "The change of memory before, or after"),
    ("Shift + Left, Right", "Pan"),
    ("+, -, 0", "Zoom in, zoom out, show all"),
    ("Home, P, End", "The start, the peak, the end"),
    ("Up, Down", "Select a buffer"),
    ("N", "The next finding"),
    ("Escape", "Clear the selection and the filter"),
];

pub fn show(ui: &mut Ui, scene: &Scene, focus: &mut Focus, tools: &mut dyn FnMut(&mut Ui)) {
    let (history, level) = (scene.history, scene.snapshot.level);
    ui.horizontal_wrapped(|ui| {
        let backend = history.source.backend.as_ref().map(|backend| format!(" on {backend}"));
        paint::heading(ui, history.source.device.clone() + &backend.unwrap_or_default());
        let pause = if focus.cursor.is_none() { "Pause" } else { "Follow" };
        if scene.is_live && ui.button(pause).clicked() {
            toggle_pause(scene, focus);
        }
        if ui.button("Show all").clicked() {
            focus.fit();
        }
        if ui.button("Go to peak").clicked() {
            go_to_peak(scene, focus);
        }
        tools(ui);
        ui.menu_button("Keys", |ui| {
            Grid::new("keys").show(ui, |ui| {
                for (keys, effect) in KEYS {
                    ui.strong(keys);
                    ui.label(effect);
                    ui.end_row();
                }
            });
        });
        let moment = history.source.clock.moment(scene.time);
        let when = match focus.cursor {
            None if scene.is_live => "Now".to_owned(),
            None => "At the end".to_owned(),
            Some(time) if time == history.peak.time => format!("At the peak ({moment})"),
            Some(_) => format!("At {moment}"),
        };
        let [live, pending, cached] = [level.live, level.pending, level.spare()].map(ByteSize);
        let state = format!("{when}: {live} live, {pending} awaiting fences, {cached} cached");
        ui.add(egui::Label::new(egui::RichText::new(state).strong()).extend());
        let outside = history
            .outside
            .as_ref()
            .map(|_| format!("{} not Tenure's", ByteSize(history.outside_bytes(scene.time))));
        for others in outside.into_iter().chain(history.usage_at(scene.time).describe()) {
            ui.add(egui::Label::new(format!("· {others}")).extend());
        }
    });
    for note in history.notes() {
        ui.colored_label(palette::alarm(ui.visuals()), note);
    }
}

/// Chooses whose memory is shown. Returns whether that is the device which draws.
pub fn devices(
    ui: &mut Ui,
    history: &History,
    graphics: &Graphics,
    mut shows_graphics: bool,
) -> bool {
    ui.horizontal(|ui| {
        let backend = history.source.backend.as_deref().unwrap_or_default();
        ui.selectable_value(&mut shows_graphics, false, format!("Computing, on {backend}"));
        ui.selectable_value(&mut shows_graphics, true, "Drawing, on wgpu");
        ui.add(egui::Label::new(&graphics.account).truncate());
    });
    shows_graphics
}

pub fn tabs(ui: &mut Ui, scene: &Scene, focus: &mut Focus) {
    ui.horizontal(|ui| {
        ui.selectable_value(&mut focus.tab, Tab::Timeline, "Time");
        ui.selectable_value(&mut focus.tab, Tab::Map, "Addresses");
        ui.selectable_value(&mut focus.tab, Tab::Buffers, "Table");
        let mut findings = egui::RichText::new(format!("Findings ({})", scene.findings.len()));
        if !scene.findings.is_empty() && focus.tab != Tab::Findings {
            findings = findings.color(palette::alarm(ui.visuals()));
        }
        ui.selectable_value(&mut focus.tab, Tab::Findings, findings);
    });
    if let Some((finding, account)) = scene.findings.iter().find(|it| focus.is_on(&it.0))
        && focus.tab != Tab::Findings
    {
        ui.label(format!("{} at {}. {}", finding.title(), finding.site(), account.headline));
    }
}

pub fn obey_keys(ui: &Ui, scene: &Scene, focus: &mut Focus, table: &Table) {
    let history = scene.history;
    let presses: Vec<(Key, Modifiers)> = ui.input(|input| {
        let presses = input.events.iter().filter_map(|event| match *event {
            egui::Event::Key { key, modifiers, pressed: true, .. } => Some((key, modifiers)),
            _ => None,
        });
        presses.filter(|(_, modifiers)| !modifiers.command).collect()
    });
    for (key, modifiers) in presses {
        let (levels, time) = (history.levels.all(), focus.cursor.unwrap_or(history.end));
        let earlier = levels[..levels.partition_point(|level| level.time < time)].last();
        let later = levels.get(levels.partition_point(|level| level.time <= time));
        match key {
            Key::Space if scene.is_live => toggle_pause(scene, focus),
            Key::ArrowLeft if modifiers.shift => focus.pan(history, -0.2),
            Key::ArrowRight if modifiers.shift => focus.pan(history, 0.2),
            Key::ArrowLeft => focus.scrub(history, earlier.map_or(0, |level| level.time)),
            Key::ArrowRight => focus.scrub(history, later.map_or(history.end, |level| level.time)),
            Key::Plus | Key::Equals => focus.zoom(history, scene.is_live, time, 2.0),
            Key::Minus => focus.zoom(history, scene.is_live, time, 0.5),
            Key::Num0 => focus.fit(),
            Key::Home => focus.scrub(history, 0),
            Key::End => focus.scrub(history, history.end),
            Key::P => go_to_peak(scene, focus),
            Key::ArrowUp => table.move_selection(scene, focus, -1),
            Key::ArrowDown => table.move_selection(scene, focus, 1),
            Key::N => {
                let findings = scene.findings.iter().map(|(finding, _)| finding);
                let after = findings.clone().skip_while(|finding| !focus.is_on(finding)).skip(1);
                if let Some(next) = after.chain(findings).next() {
                    focus.show_evidence(history, next);
                }
            }
            Key::Escape => {
                focus.leave_finding();
                (focus.selected, focus.filter) = Default::default();
            }
            _ => {}
        }
    }
}

fn toggle_pause(scene: &Scene, focus: &mut Focus) {
    match focus.cursor {
        None => focus.scrub(scene.history, scene.history.end),
        Some(_) => focus.follow(),
    }
}

/// The first peak of the whole run, or else the highest that is remembered.
fn go_to_peak(scene: &Scene, focus: &mut Focus) {
    let history = scene.history;
    let remembered = || history.levels.fullest(history.start..history.end + 1);
    let peak = if history.peak.time >= history.start { history.peak } else { remembered() };
    focus.scrub(history, peak.time);
}
