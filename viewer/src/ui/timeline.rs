//! The chart and the queues on one axis of time, and the ways to move along it.

use egui::{Align2, Painter, PointerButton, Rect, Response, Sense, Shape, Ui, Visuals, pos2, vec2};
use tenure_analysis::{
    findings::Finding,
    history::{Level, Time},
};

use super::{
    Scene,
    axis::Axis,
    chart::{self, Chart},
    focus::{Focus, Stack},
    paint::{self, SMALL},
    palette,
    queues::{self, QueueRows},
};

const GUTTER: f32 = 68.0;
const AXIS_HEIGHT: f32 = 22.0;

pub fn show(ui: &mut Ui, scene: &Scene, focus: &mut Focus, chart: &mut Chart) {
    let history = scene.history;
    ui.horizontal(|ui| {
        paint::heading(ui, "Memory over time");
        ui.label("stacked by");
        ui.selectable_value(&mut focus.stack, Stack::Label, "label");
        ui.selectable_value(&mut focus.stack, Stack::Site, "call site");
        ui.selectable_value(&mut focus.stack, Stack::Nothing, "state");
        if ui.available_width() > 400.0 {
            ui.with_layout(egui::Layout::right_to_left(egui::Align::Center), |ui| {
                ui.weak("Click or drag to pick a moment · scroll to zoom · right-drag to pan");
            });
        }
    });
    ui.horizontal_wrapped(|ui| chart::legend(ui, scene, None));

    let has_queues = !history.queues.all.is_empty();
    let legend_height = if has_queues { 22.0 } else { 0.0 };
    let size = ui.available_size().max(vec2(GUTTER + 40.0, 110.0)) - vec2(0.0, legend_height);
    let (response, painter) = paint::canvas(ui, size, Sense::CLICK | Sense::DRAG, "Timeline");
    let area = response.rect.with_min_x(response.rect.left() + GUTTER);
    let axis = Axis { times: focus.times(history), x: area.x_range() };
    let rows = QueueRows::new(scene, &axis, area);
    let plot = area.with_max_y(rows.rect.top() - AXIS_HEIGHT);

    let visuals = ui.visuals();
    chart.draw(&painter, visuals, scene, &axis, plot);
    // A snapshot with no history has one moment, and no time.
    if scene.history.start < scene.history.end {
        axis.draw(&painter, visuals, area.with_min_y(plot.bottom()), history.source.clock);
    }
    rows.draw(&painter, visuals);
    draw_moments(
        &painter.with_clip_rect(area.expand2(vec2(1.0, 0.0))),
        visuals,
        scene,
        &axis,
        plot,
    );
    if has_queues {
        ui.horizontal(|ui| {
            ui.add_space(GUTTER);
            queues::legend(ui);
        });
    }

    steer(ui, &response, scene, focus, &axis);
    let Some(pointer) = response.hover_pos().filter(|pointer| area.contains(*pointer)) else {
        return;
    };
    if plot.contains(pointer) {
        let times = axis.time(pointer.x - 1.0)..axis.time(pointer.x + 1.0);
        let level = history.levels.fullest(times.clone());
        let level = Level { time: level.time.max(times.start), ..level };
        response.on_hover_ui_at_pointer(|ui| {
            ui.strong(history.source.clock.moment(level.time));
            chart::legend(ui, scene, Some(level));
        });
    } else if let Some(found) = rows.find(pointer) {
        if let Some(submitted) = found.submitted.filter(|_| response.clicked()) {
            focus.select_touched(history, submitted);
        }
        response.on_hover_text_at_pointer(found.text);
    }
}

fn steer(ui: &Ui, response: &Response, scene: &Scene, focus: &mut Focus, axis: &Axis) {
    let history = scene.history;
    let mut slide = 0.0;
    if let Some(pointer) = response.interact_pointer_pos() {
        if response.clicked() || response.dragged_by(PointerButton::Primary) {
            // The moment that the chart shows there is the fullest one.
            let times = axis.time(pointer.x - 1.0)..axis.time(pointer.x + 1.0);
            let fullest = history.levels.fullest(times.clone()).time;
            let time = if times.contains(&fullest) { fullest } else { axis.time(pointer.x) };
            focus.scrub(history, time);
        } else {
            slide = response.drag_delta().x;
        }
    }
    if let Some(pointer) = response.hover_pos() {
        let (scroll, pinch) = ui.input_mut(|input| {
            (std::mem::take(&mut input.smooth_scroll_delta), input.zoom_delta())
        });
        slide += scroll.x;
        let factor = f64::from(pinch * (scroll.y / 150.0).exp());
        if factor != 1.0 {
            focus.zoom(history, scene.is_live, axis.time(pointer.x), factor);
        }
    }
    if slide != 0.0 {
        focus.pan(history, f64::from(-slide / axis.x.span()));
    }
}

/// Marks, failures, gaps, the selected buffer's life and the cursor.
fn draw_moments(painter: &Painter, visuals: &Visuals, scene: &Scene, axis: &Axis, plot: Rect) {
    let (history, ink) = (scene.history, visuals.strong_text_color());
    let marks: Vec<_> = axis.runs(&history.marks, 4.0, |mark| mark.0).map(|run| &run[0]).collect();
    for (index, (time, label)) in marks.iter().enumerate() {
        let left = axis.place(*time);
        let right = marks.get(index + 1).map_or(plot.right(), |next| axis.place(next.0));
        painter.vline(left, plot.top()..=plot.top() + 5.0, (1.0, visuals.weak_text_color()));
        if right - left > 50.0 && left >= plot.left() {
            let room = Rect::from_x_y_ranges(left + 3.0..=right - 3.0, plot.y_range());
            paint::text_in(painter, room, Align2::LEFT_TOP, label, SMALL, visuals.text_color());
        }
    }

    let flag = |time: Time, text: &str| {
        let (x, alarm) = (axis.place(time), palette::alarm(visuals));
        if plot.x_range().contains(x) {
            let ends = [pos2(x, plot.top()), pos2(x, plot.bottom())];
            painter.extend(Shape::dashed_line(&ends, (2.0, alarm), 5.0, 3.0));
            let galley = painter.layout_no_wrap(text.to_owned(), SMALL, alarm);
            let left = (x + 5.0).min(plot.right())
                - if x > plot.center().x { galley.size().x + 10.0 } else { 0.0 };
            let rect = Rect::from_min_size(pos2(left, plot.top() + 1.0), galley.size());
            painter.rect_filled(rect.expand(2.0), 2.0, visuals.panel_fill);
            painter.galley(rect.min, galley, alarm);
        }
    };
    for (finding, _) in scene.findings {
        if let Finding::OutOfMemory(failure) = finding {
            flag(failure.time, "out of memory");
        }
    }
    axis.runs(&history.gaps, 30.0, |gap| *gap).for_each(|gaps| flag(gaps[0], "events lost"));
    history.lost.iter().for_each(|(time, _)| flag(*time, "device lost"));

    if let Some(buffer) = scene.selected {
        let (born, freed) = (axis.place(buffer.born), axis.place(buffer.freed));
        let y = plot.bottom() - 2.0;
        painter.hline(born..=freed.max(born + 2.0), y, (3.0, ink));
        [born, freed].into_iter().for_each(|x| _ = painter.vline(x, y - 6.0..=y, (1.5, ink)));
    }
    painter.vline(axis.place(scene.time), painter.clip_rect().y_range(), (1.5, ink));
}
