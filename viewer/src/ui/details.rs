//! All that is known of the selected buffer at the moment that is shown.

use egui::{Grid, Label, Ui};
use tenure_analysis::history::{Buffer, Holds, Tool, count};
use tenure_core::{Access, ByteSize};

use super::{Scene, focus::Focus, paint, stack};

const ACCESSES_SHOWN: usize = 3;

pub fn show(ui: &mut Ui, scene: &Scene, focus: &mut Focus) {
    let Some(buffer) = scene.selected else { return };
    ui.horizontal(|ui| {
        paint::heading(ui, "Selected buffer");
        if ui.small_button("Deselect").clicked() {
            focus.selected = None;
        }
    });
    let clock = scene.history.source.clock;
    let label = buffer.label.as_deref().unwrap_or("none");
    let (size, kind) = (ByteSize(buffer.bytes), buffer.kind);
    let shares = scene.history.shares(buffer, scene.time).iter();
    let shares = shares.map(|share| ("Shared", share.to_string()));
    let when = match buffer.is_dated {
        true => format!("at {}", clock.moment(buffer.born)),
        false => "at a time that is not recorded".into(),
    };
    let facts = [
        ("Label", label.to_owned()),
        ("Size", format!("{size} ({} bytes) of {kind} memory", buffer.bytes)),
        ("Generation", buffer.generation.to_string()),
        ("Made", format!("{when}, by {}", buffer.site)),
        state(scene, buffer),
    ];
    let work = [("Awaits", awaited(scene, buffer)), ("Last used", accesses(scene, buffer))];
    let width = (ui.available_width() - 90.0).max(60.0);
    Grid::new("facts").num_columns(2).max_col_width(width).spacing([8.0, 2.0]).show(ui, |ui| {
        for (name, value) in facts.into_iter().chain(shares).chain(work) {
            ui.with_layout(egui::Layout::top_down(egui::Align::Min), |ui| {
                ui.add(Label::new(egui::RichText::new(name).strong()).extend());
            });
            ui.add(Label::new(value).wrap());
            ui.end_row();
        }
    });
    if buffer.stack.is_some() {
        ui.strong("Stack");
        stack::show(ui, scene.history.stacks.frames(buffer.stack));
    }
}

fn state(scene: &Scene, buffer: &Buffer) -> (&'static str, String) {
    let (history, time) = (scene.history, scene.time);
    if time < buffer.born {
        return ("State", "not yet made".into());
    }
    if time >= buffer.freed {
        let moment = history.source.clock.moment(buffer.freed);
        let how = match &buffer.freed_at {
            Some(site) => format!("freed at {moment}, by {site}"),
            None => format!("dropped at {moment}"),
        };
        let is_held = scene.snapshot.index_of(buffer.born).is_some();
        return ("State", how + if is_held { "; work in flight holds its block" } else { "" });
    }
    let Holds { handles_and_views, open, shares } = history.holds(buffer.born, time);
    let lent = shares.iter().filter(|share| !share.received).count() as u32;
    let counts = handles_and_views.into_iter();
    let counts = counts.flat_map(|(handles, views)| [(handles, "handle"), (views, "view")]);
    let counts = counts.chain([(lent, "share")]);
    let mut reasons: Vec<_> =
        counts.filter(|it| it.0 > 0).map(|(number, noun)| count(number.into(), noun)).collect();
    reasons.extend(open.iter().map(|(kind, site)| format!("{kind} from {site}")));
    let reasons = match handles_and_views {
        None if history.source.tool != Tool::Tenure => "the program, which has not freed it".into(),
        None if reasons.is_empty() => "unknown: the trace did not see its handles made".into(),
        Some((0, 1..)) => reasons.join(", ") + " (a view keeps all of a buffer alive)",
        _ if reasons.is_empty() => "a call that has not returned".into(),
        _ => reasons.join(", "),
    };
    ("Kept alive by", reasons)
}

fn awaited(scene: &Scene, buffer: &Buffer) -> String {
    let queues = &scene.history.queues;
    let fences = scene.history.awaited(buffer, scene.time).into_iter().map(|fence| {
        let owner = match queues.work_of(fence) {
            Some((queue, work)) => format!("{} ({})", queues.all[queue], work.name()),
            None => format!("timeline {}", fence.timeline()),
        };
        format!("fence {} of {owner}", fence.value())
    });
    lines_or(fences, "no fence")
}

fn accesses(scene: &Scene, buffer: &Buffer) -> String {
    let history = scene.history;
    let touches = history.touches(buffer.born, scene.time).take(ACCESSES_SHOWN);
    let lines = touches.map(|(time, touch)| {
        let verb = if touch.access == Access::Write { "written" } else { "read" };
        let work = history.queues.submitted_at(touch.queue, time);
        let by = work.map(|work| format!(" by {} from {}", work.name(), work.site));
        let (moment, queue) =
            (history.source.clock.moment(time), &history.queues.all[usize::from(touch.queue)]);
        format!("{verb} at {moment} on {queue}{}", by.unwrap_or_default())
    });
    lines_or(lines, "no access is recorded")
}

fn lines_or(lines: impl Iterator<Item = String>, none: &str) -> String {
    lines.reduce(|all, line| all + "\n" + &line).unwrap_or_else(|| none.into())
}
