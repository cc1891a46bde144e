//! The row that shows when the device that draws had buffers of the other's.

use std::ops::Range;

use egui::{Color32, Painter, Rangef, Rect};
use tenure_analysis::history::{History, Lease, NEVER, Time};
use tenure_core::{Access, ByteSize};

use super::{axis::Axis, paint, palette};

const IN_PLACE: Color32 = palette::SKY;
/// How far back to look for leases that overlap.
const MOST_AT_ONCE: usize = 8;

/// Those that began by `time`, and may last until then.
fn latest(leases: &[Lease], time: Time) -> &[Lease] {
    let begun = &leases[..leases.partition_point(|lease| lease.began <= time)];
    &begun[begun.len().saturating_sub(MOST_AT_ONCE)..]
}

/// Each bar starts with a line, which is the hand-over itself.
pub fn draw(
    painter: &Painter,
    axis: &Axis,
    history: &History,
    leases: &[Lease],
    y: Rangef,
    ink: Color32,
) {
    let runs = Vec::from_iter(axis.runs(leases, 4.0, |lease| lease.began));
    for (index, run) in runs.iter().enumerate() {
        let recent = latest(leases, run[run.len() - 1].began);
        let end = recent.iter().map(|lease| lease.times(&history.queues).end).max().unwrap_or(0);
        let next = runs.get(index + 1).map_or(history.end, |next| next[0].began);
        let left = axis.place(run[0].began);
        let bar = Rect::from_x_y_ranges(left..=axis.place(end.min(next)).max(left + 1.5), y);
        painter.rect_filled(bar, 0.0, if run[0].is_copied { palette::RED } else { IN_PLACE });
        if bar.width() > 8.0 {
            painter.vline(left, y, (1.0, ink));
        }
        paint::caption(painter, bar, &run[0].buffer);
    }
}

pub fn describe(history: &History, leases: &[Lease], near: Range<Time>) -> Option<String> {
    let lines = latest(leases, near.end).iter().filter_map(|lease| {
        let Range { start, end } = lease.times(&history.queues);
        let length = history.source.clock.length(end.min(history.end).saturating_sub(start));
        let verb = if lease.access == Access::Write { "written" } else { "read" };
        let (how, state) = (
            if lease.is_copied { "as a copy" } else { "in place" },
            if end == NEVER { " so far" } else { "" },
        );
        let Lease { buffer, site, bytes, .. } = lease;
        (end >= near.start).then(|| {
            format!("{buffer}, {}: {verb} {how} for {length}{state}, from {site}", ByteSize(*bytes))
        })
    });
    lines.reduce(|all, line| all + "\n" + &line)
}
