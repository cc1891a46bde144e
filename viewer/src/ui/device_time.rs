//! The rows that show the device's own times: what it ran for a queue, and when it was idle.

use std::ops::Range;

use egui::{Color32, Painter, Rangef, Rect};
use tenure_analysis::history::{History, Queue, Run, Time, extent};

use super::{axis::Axis, paint, palette};

pub const RUNNING: Color32 = palette::GREEN;
pub const IDLE: Color32 = palette::OTHER;
/// Whatever is narrower is shown by the share of a column that it takes.
const COLUMN: f32 = 2.0;

pub fn draw_runs(painter: &Painter, axis: &Axis, queue: &Queue, y: Rangef) {
    let Some(all) = extent(&queue.runs) else { return };
    draw_shares(painter, axis, all, y, RUNNING, |times| queue.runs.busy_within(times));
    for last in axis.runs(&queue.runs, COLUMN, |run| run.times.start).filter_map(<[Run]>::last) {
        let bar =
            Rect::from_x_y_ranges(axis.place(last.times.start)..=axis.place(last.times.end), y);
        if bar.width() > 3.0 * COLUMN {
            painter.rect_filled(bar, 0.0, RUNNING);
            painter.vline(bar.left(), y, (1.0, Color32::BLACK));
            paint::caption(painter, bar, last.name());
        }
    }
}

/// Where queues run at once within a column, it shows less than there was.
pub fn draw_idle(painter: &Painter, axis: &Axis, history: &History, y: Rangef) {
    let Some(all) = history.queues.timed() else { return };
    draw_shares(painter, axis, all, y, IDLE, |times| idle_within(history, times));
}

fn idle_within(history: &History, times: Range<Time>) -> Time {
    let busy = history.queues.all.iter().map(|queue| queue.runs.busy_within(times.clone()));
    busy.fold(times.end.saturating_sub(times.start), Time::saturating_sub)
}

/// Fills each column that is within `all` as high as its `part` of the time.
fn draw_shares(
    painter: &Painter,
    axis: &Axis,
    all: Range<Time>,
    y: Rangef,
    colour: Color32,
    part: impl Fn(Range<Time>) -> Time,
) {
    for column in 0..(axis.x.span() / COLUMN).ceil() as usize {
        let left = axis.x.min + column as f32 * COLUMN;
        let (start, end) = (axis.time(left), axis.time(left + COLUMN));
        let share =
            part(start.max(all.start)..end.min(all.end)) as f32 / (end - start).max(1) as f32;
        if share > 0.0 {
            let top = y.max - (share * y.span()).max(1.5);
            painter.rect_filled(
                Rect::from_x_y_ranges(left..=left + COLUMN, top..=y.max),
                0.0,
                colour,
            );
        }
    }
}

/// The run at `time`, or else one that is `near`, and when it was submitted.
pub fn describe_run(
    history: &History,
    queue: &Queue,
    time: Time,
    near: Range<Time>,
) -> Option<(String, Option<Time>)> {
    let begun_by =
        |time| queue.runs[..queue.runs.partition_point(|it| it.times.start <= time)].last();
    let exact = begun_by(time).filter(|run| run.times.end >= time);
    let run = exact.or(begun_by(near.end).filter(|run| run.times.end >= near.start))?;
    let length = |time| history.source.clock.length(time);
    let mut text = format!("{}: {} on the device", run.name(), length(run.length()));
    let work = history.queues.work_of(run.fence).map(|(_, work)| work);
    if let Some(work) = work {
        let delay = length(run.times.start.saturating_sub(work.time));
        text += &format!("\nSubmitted {delay} earlier, from {}", work.site);
        let siblings = queue.runs.of(run.fence);
        if let Some(all) = extent(siblings).filter(|_| siblings.len() > 1) {
            let (commands, all) = (siblings.len(), length(all.end - all.start));
            text += &format!("\nOne of {commands} commands of {}, which took {all}", work.name());
        }
    }
    Some((text, work.map(|work| work.time)))
}

/// The gap that `time` is in.
pub fn describe_idle(history: &History, time: Time) -> Option<String> {
    let sides = history.queues.all.iter().map(|queue| {
        let (before, after) =
            queue.runs.split_at(queue.runs.partition_point(|it| it.times.start <= time));
        (before.last(), after.first())
    });
    let before = sides.clone().filter_map(|sides| sides.0).max_by_key(|run| run.times.end)?;
    let after = sides.filter_map(|sides| sides.1).min_by_key(|run| run.times.start)?;
    (before.times.end <= time).then(|| {
        let length = history.source.clock.length(after.times.start - before.times.end);
        format!("Idle for {length}, between {} and {}", before.name(), after.name())
    })
}
