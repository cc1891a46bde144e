//! Queues and waiting threads, each in a row of its own.

use std::ops::Range;

use egui::{Align2, Color32, Painter, Pos2, Rangef, Rect, Shape, Stroke, Ui, Visuals, pos2, vec2};
use tenure_analysis::{
    findings::{Finding, Wait},
    history::{Clock, HostWait, Lease, NEVER, Queue, Queues, Submission, Time},
};

use super::{
    Scene,
    axis::Axis,
    device_time, hand_overs,
    paint::{self, SMALL},
    palette,
};

const ROW_HEIGHT: f32 = 25.0;
/// The submissions that a tooltip lists, and the accesses that are marked.
const MOST_LISTED: usize = 6;
const MOST_TOUCHES: usize = 200;
const WORK: Color32 = palette::SKY;
const WAIT: Color32 = palette::PINK;

enum Row<'a> {
    Queue(&'a Queue),
    Device(&'a Queue),
    Idle,
    HandOvers(&'a [Lease]),
    /// One of the device that draws.
    Graphics(&'a Queues, &'a Queue),
    Host(&'a [HostWait]),
    SlowPaths,
}

pub struct QueueRows<'a> {
    scene: &'a Scene<'a>,
    axis: &'a Axis,
    rows: Vec<Row<'a>>,
    pub rect: Rect,
}

/// What is under the pointer.
pub struct Found {
    pub text: String,
    /// When it was submitted, if it is work.
    pub submitted: Option<Time>,
}

impl<'a> QueueRows<'a> {
    /// They take the bottom of `area`, and at most half of it.
    pub fn new(scene: &'a Scene, axis: &'a Axis, area: Rect) -> Self {
        let queues = &scene.history.queues;
        let mut by_number = Vec::from_iter(&queues.all);
        by_number.sort_by_key(|queue| queue.number);
        let rows = by_number.into_iter().flat_map(|queue| {
            [Row::Queue(queue), Row::Device(queue)].into_iter().take(1 + queue.runs.len().min(1))
        });
        let rows = rows.chain(queues.timed().map(|_| Row::Idle));
        let graphics = scene.history.graphics.iter().flat_map(|graphics| {
            let queues = &graphics.history.queues;
            let own = queues.all.iter().map(|queue| Row::Graphics(queues, queue));
            [Row::HandOvers(&graphics.leases)].into_iter().chain(own)
        });
        let rows =
            rows.chain(graphics).chain(queues.host_waits.iter().map(|waits| Row::Host(waits)));
        let rows =
            rows.chain((!queues.polls.ended.is_empty()).then_some(Row::Host(&queues.polls.ended)));
        let rows: Vec<_> =
            rows.chain((!scene.history.detours.is_empty()).then_some(Row::SlowPaths)).collect();
        let height = (rows.len() as f32 * ROW_HEIGHT).min(area.height() / 2.0);
        Self { scene, axis, rows, rect: area.with_min_y(area.bottom() - height) }
    }

    pub fn draw(&self, outer: &Painter, visuals: &Visuals) {
        let (painter, ink) = (&outer.with_clip_rect(self.rect), visuals.strong_text_color());
        for (index, row) in self.rows.iter().enumerate() {
            let y = self.row_range(index);
            let track = Rect::from_x_y_ranges(self.axis.x, y);
            painter.rect_filled(track, 2.0, palette::cached(visuals).gamma_multiply(0.4));
            let name = match row {
                Row::Queue(queue) => {
                    self.draw_queue(painter, ink, &self.scene.history.queues, queue, y);
                    queue.to_string()
                }
                Row::Device(queue) => {
                    device_time::draw_runs(painter, self.axis, queue, y);
                    "on device".to_owned()
                }
                Row::HandOvers(leases) => {
                    hand_overs::draw(painter, self.axis, self.scene.history, leases, y, ink);
                    "with wgpu".to_owned()
                }
                Row::Graphics(queues, queue) => {
                    self.draw_queue(painter, ink, queues, queue, y);
                    "on wgpu".to_owned()
                }
                Row::Idle => {
                    device_time::draw_idle(painter, self.axis, self.scene.history, y);
                    "device idle".to_owned()
                }
                Row::Host(waits) => {
                    self.draw_waits(painter, waits, y);
                    let are_polls = waits.first().is_some_and(|wait| wait.is_polled);
                    if are_polls { "polling" } else { "host waits" }.to_owned()
                }
                Row::SlowPaths => {
                    self.draw_slow_paths(painter, y);
                    "slow paths".to_owned()
                }
            };
            if y.span() >= 7.0 {
                let place = pos2(self.rect.left() - 6.0, y.center());
                outer.text(place, Align2::RIGHT_CENTER, name, SMALL, visuals.text_color());
            }
        }
        self.draw_queue_waits(painter, ink);
        self.draw_touches(painter, ink);
    }

    pub fn find(&self, pointer: Pos2) -> Option<Found> {
        let index = (0..self.rows.len()).find(|it| self.row_range(*it).contains(pointer.y))?;
        let history = self.scene.history;
        let clock = history.source.clock;
        let [early, late] = [-3.0, 3.0].map(|slack| self.axis.time(pointer.x + slack));
        match self.rows[index] {
            Row::Queue(queue) => describe_work(&history.queues, queue, clock, early..late),
            Row::Graphics(queues, queue) => describe_work(queues, queue, clock, early..late)
                .map(|it| Found { submitted: None, ..it }),
            Row::HandOvers(leases) => hand_overs::describe(history, leases, early..late)
                .map(|text| Found { text, submitted: None }),
            Row::Device(queue) => {
                device_time::describe_run(history, queue, self.axis.time(pointer.x), early..late)
                    .map(|(text, submitted)| Found { text, submitted })
            }
            Row::Idle => device_time::describe_idle(history, self.axis.time(pointer.x))
                .map(|text| Found { text, submitted: None }),
            Row::Host(waits) => {
                let wait = waits[..waits.partition_point(|it| it.began <= late)].last()?;
                let behind = Wait::new(history, wait).work.into_iter();
                let behind: String = behind.map(|work| format!("\nBehind {work}")).collect();
                let text = self.describe(wait) + &behind;
                (wait.ended >= early).then_some(Found { text, submitted: None })
            }
            Row::SlowPaths => history.detours.iter().find_map(|((path, site), detours)| {
                let next =
                    detours.times.get(detours.times.partition_point(|time| *time < early))?;
                let text = format!("{path} at {site}\nTo avoid it: {}", path.remedy());
                (*next <= late).then_some(Found { text, submitted: None })
            }),
        }
    }

    fn row_range(&self, index: usize) -> Rangef {
        let height = self.rect.height() / self.rows.len() as f32;
        let top = self.rect.top() + index as f32 * height;
        Rangef::new(top + 0.12 * height, top + 0.88 * height)
    }

    /// The middle of the row of the history's queue at `index`.
    fn middle_of(&self, index: usize) -> Option<f32> {
        let queue = self.scene.history.queues.all.get(index)?;
        let is_it = |row: &Row| matches!(row, Row::Queue(it) if std::ptr::eq(*it, queue));
        Some(self.row_range(self.rows.iter().position(is_it)?).center())
    }

    /// A bar from each submission to the next, for as long as work is in flight.
    fn draw_queue(
        &self,
        painter: &Painter,
        ink: Color32,
        queues: &Queues,
        queue: &Queue,
        y: Rangef,
    ) {
        let axis = self.axis;
        let runs: Vec<_> = axis.runs(&queue.work, 2.0, |work| work.time).collect();
        let mut last_diamond = f32::MIN;
        let mut diamonds = Vec::new();
        for (index, run) in runs.iter().enumerate() {
            let last = &run[run.len() - 1];
            let reached = queues.reached(last.fence);
            let next = runs.get(index + 1).map_or(self.scene.history.end, |next| next[0].time);
            let colour = if reached == NEVER { palette::PENDING } else { WORK };
            let bar = self.bar(painter, run[0].time, reached.min(next), y, colour);
            if bar.width() > 40.0 {
                paint::caption(painter, bar, &summary(queues.in_flight(queue, last.time)));
            }
            let x = axis.place(reached);
            if reached <= next && x >= last_diamond + 12.0 {
                diamonds.push(diamond(pos2(x, y.max - 2.0), ink));
                last_diamond = x;
            }
        }
        painter.extend(diamonds);
    }

    fn draw_waits(&self, painter: &Painter, waits: &[HostWait], y: Rangef) {
        for run in self.axis.runs(waits, 2.0, |wait| wait.began) {
            let last = &run[run.len() - 1];
            let times = last.times(self.scene.history.end);
            let is_within = |began: &Time| (run[0].began..=last.began).contains(began);
            let is_stall = self.scene.findings.iter().any(|(finding, _)| {
                matches!(finding, Finding::Stall(stall) if stall.beginnings.iter().any(is_within))
            });
            let colour = if is_stall { palette::ORANGE } else { WAIT };
            let bar = self.bar(painter, run[0].began, times.end, y, colour);
            if bar.width() > 40.0 {
                paint::caption(painter, bar, &self.describe(last));
            }
        }
    }

    fn draw_slow_paths(&self, painter: &Painter, y: Rangef) {
        for (finding, _) in self.scene.findings {
            if let Finding::SlowPath(found) = finding
                && let Some(detours) =
                    self.scene.history.detours.get(&(found.path, found.site.clone()))
            {
                for run in self.axis.runs(&detours.times, 2.0, |time| *time) {
                    self.bar(painter, run[0], run[run.len() - 1], y, palette::RED);
                }
            }
        }
    }

    /// From the work that is waited for to the work that waits.
    fn draw_queue_waits(&self, painter: &Painter, ink: Color32) {
        let queues = &self.scene.history.queues;
        for run in self.axis.runs(&queues.queue_waits, 16.0, |wait| wait.time) {
            let place = |fence| {
                let (queue, work) = queues.work_of(fence)?;
                Some(pos2(self.axis.place(work.time), self.middle_of(queue)?))
            };
            if let Some((from, to)) = place(run[0].fence).zip(place(run[0].waiter)) {
                arrow(painter, from, to, ink);
            }
        }
    }

    fn draw_touches(&self, painter: &Painter, ink: Color32) {
        let Some(buffer) = self.scene.selected else { return };
        let touches = self.scene.history.touches(buffer.born, self.axis.times.end);
        for (time, touch) in touches.take(MOST_TOUCHES) {
            if let Some(y) = self.middle_of(touch.queue.into()) {
                painter.circle_stroke(pos2(self.axis.place(time), y), 4.0, (1.5, ink));
            }
        }
    }

    /// Returns the part of it that is in sight.
    fn bar(&self, painter: &Painter, from: Time, to: Time, y: Rangef, colour: Color32) -> Rect {
        let (left, right) = (self.axis.place(from), self.axis.place(to));
        let bar = Rect::from_x_y_ranges(left..=(right - 1.0).max(left + 1.5), y);
        painter.rect_filled(bar, 0.0, colour);
        bar.intersect(self.rect)
    }

    fn describe(&self, wait: &HostWait) -> String {
        let history = self.scene.history;
        let length = history.source.clock.length(wait.times(history.end).end - wait.began);
        let state = if wait.ended == NEVER { " so far" } else { "" };
        format!("{length}{state} for {} at {}", wait.object(), wait.site)
    }
}

fn describe_work(queues: &Queues, queue: &Queue, clock: Clock, near: Range<Time>) -> Option<Found> {
    let last = queue.work[..queue.work.partition_point(|it| it.time <= near.end)].last()?;
    let work = queues.in_flight(queue, last.time);
    let lines = work.iter().rev().take(MOST_LISTED).rev().map(|work| {
        let state = match queues.reached(work.fence) {
            NEVER => "pending".to_owned(),
            time => format!("reached after {}", clock.length(time.saturating_sub(work.time))),
        };
        format!("{} from {}: fence {}, {state}", work.name(), work.site, work.fence.value())
    });
    let earlier =
        (work.len() > MOST_LISTED).then(|| format!("{} earlier, then", work.len() - MOST_LISTED));
    let text = earlier.into_iter().chain(lines).collect::<Vec<_>>().join("\n");
    let is_near = queues.reached(last.fence) >= near.start && !work.is_empty();
    is_near.then_some(Found { text, submitted: Some(last.time) })
}

/// Names the work by its first kernel.
fn summary(work: &[Submission]) -> String {
    let kernel = work.iter().take(64).find(|work| work.runs_kernels());
    match (kernel.or(work.first()), work.len()) {
        (None, _) => String::new(),
        (Some(only), 1) => only.name().to_owned(),
        (Some(first), all) => format!("{} and {} more", first.name(), all - 1),
    }
}

fn diamond(centre: Pos2, ink: Color32) -> Shape {
    let corners = [vec2(0.0, -3.5), vec2(3.5, 0.0), vec2(0.0, 3.5), vec2(-3.5, 0.0)];
    Shape::convex_polygon(corners.map(|corner| centre + corner).into(), ink, Stroke::NONE)
}

fn arrow(painter: &Painter, from: Pos2, to: Pos2, ink: Color32) {
    let back = (from - to).normalized() * 6.0;
    painter.line_segment([from, to + back], (1.0, ink));
    let head = vec![to, to + back + back.rot90() / 2.0, to + back - back.rot90() / 2.0];
    painter.add(Shape::convex_polygon(head, ink, Stroke::NONE));
}

pub fn legend(ui: &mut Ui) {
    let ink = ui.visuals().strong_text_color();
    paint::swatch(ui, WORK, "in flight");
    paint::swatch(ui, palette::PENDING, "still pending");
    paint::key(ui, "fence reached", |painter, rect| _ = painter.add(diamond(rect.center(), ink)));
    paint::key(ui, "queue wait", |painter, it| {
        arrow(painter, it.left_bottom(), it.right_top(), ink)
    });
    paint::swatch(ui, WAIT, "host wait");
    paint::swatch(ui, palette::ORANGE, "stall");
    if ui.available_width() > 160.0 {
        paint::key(ui, "uses the selected buffer", |painter, rect| {
            painter.circle_stroke(rect.center(), 4.0, (1.5, ink));
        });
    }
}
