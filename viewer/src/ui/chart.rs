//! Memory over time, as a stack.

use egui::{Align2, Color32, Mesh, Painter, Rect, Shape, Stroke, Ui, Visuals, pos2};
use rustc_hash::FxHashMap;
use tenure_analysis::history::{Level, Time, total};
use tenure_core::ByteSize;

use super::{
    Scene,
    axis::Axis,
    paint::{self, SMALL},
    palette::{self, GROUPS, Palette},
};

/// The groups, then the other live bytes, those that await fences, the cached ones, and the application's own.
const BANDS: usize = GROUPS + 4;
type Column = [u64; BANDS];

/// Columns are a power of two long and start on multiples of it, so that those of one frame serve
/// the next while the view pans, zooms or follows a program.
#[derive(Default)]
pub struct Chart {
    /// By their length's logarithm and their number.
    columns: FxHashMap<(u32, u64), Column>,
    palette: Palette,
}

impl Chart {
    const MOST_COLUMNS: usize = 1 << 15;

    pub fn draw(
        &mut self,
        painter: &Painter,
        visuals: &Visuals,
        scene: &Scene,
        axis: &Axis,
        rect: Rect,
    ) {
        let columns = self.columns(scene, axis);
        let highest = columns.iter().map(|(_, column)| total(*column)).max().unwrap_or(0);
        // A budget far above the use would flatten the picture.
        let budget = scene.history.source.budget.filter(|budget| budget / 4 <= highest);
        let top = highest.max(budget.unwrap_or(0)).max(1024);
        let height =
            |bytes: u64| rect.bottom() - (rect.height() - 18.0) * (bytes as f32 / top as f32);

        let step = (top / (rect.height() as u64 / 45).max(1)).min(1 << 63).next_power_of_two();
        for bytes in (0..=top / step).map(|index| index * step) {
            let (y, ink) = (height(bytes), visuals.text_color());
            painter.hline(rect.x_range(), y, (1.0, ink.gamma_multiply(0.15)));
            painter.text(
                pos2(rect.left() - 6.0, y),
                Align2::RIGHT_CENTER,
                ByteSize(bytes),
                SMALL,
                ink,
            );
        }

        let painter = painter.with_clip_rect(rect);
        let (mut mesh, colours) = (Mesh::default(), colours(scene.palette, visuals));
        let mut left = rect.left();
        for run in columns.chunk_by(|a, b| a.1 == b.1) {
            let (right, column) = run[run.len() - 1];
            let mut below = 0;
            for (bytes, colour) in column.into_iter().zip(colours).filter(|band| band.0 > 0) {
                let above = bytes.saturating_add(below);
                let band = Rect::from_x_y_ranges(left..=right, height(above)..=height(below));
                mesh.add_colored_rect(band, colour);
                below = above;
            }
            left = right;
        }
        painter.add(mesh);
        if let Some(y) = budget.map(height) {
            let ends = [pos2(rect.left(), y), pos2(rect.right(), y)];
            painter.extend(Shape::dashed_line(&ends, budget_stroke(visuals), 6.0, 4.0));
        }
    }

    /// Each column in sight, with the place of its right edge.
    fn columns(&mut self, scene: &Scene, axis: &Axis) -> Vec<(f32, Column)> {
        if self.palette != *scene.palette || self.columns.len() > Self::MOST_COLUMNS {
            *self = Self { palette: scene.palette.clone(), columns: FxHashMap::default() };
        }
        let levels = &scene.history.levels;
        let settled = levels.all().last().map_or(0, |level| level.time);
        let power = (axis.scale().ceil() as Time).next_power_of_two().ilog2();
        let numbers = axis.times.start >> power..=axis.times.end >> power;
        let columns = numbers.map(|number| {
            let times = number << power..(number + 1) << power;
            let compute = || {
                let level = levels.fullest(times.clone());
                divide(scene, Level { time: level.time.max(times.start), ..level })
            };
            let column = match times.end <= settled {
                true => *self.columns.entry((power, number)).or_insert_with(compute),
                false => compute(),
            };
            (axis.place(times.end), column)
        });
        columns.collect()
    }
}

fn divide(scene: &Scene, level: Level) -> Column {
    let (mut column, mut rest) = (Column::default(), level.live);
    for (band, (name, _)) in column.iter_mut().zip(&scene.palette.groups) {
        let series = scene.palette.series(scene.history, name);
        *band = series.map_or(0, |series| series.at(level.time)).min(rest);
        rest -= *band;
    }
    column[GROUPS..].copy_from_slice(&[
        rest,
        level.pending,
        level.spare(),
        scene.history.outside_bytes(level.time),
    ]);
    column
}

fn colours(palette: &Palette, visuals: &Visuals) -> [Color32; BANDS] {
    let mut colours = [Color32::TRANSPARENT; BANDS];
    colours.iter_mut().zip(&palette.groups).for_each(|(colour, group)| *colour = group.1);
    let rest = [palette.rest().1, palette::PENDING, palette::cached(visuals), palette::OUTSIDE];
    colours[GROUPS..].copy_from_slice(&rest);
    colours
}

fn budget_stroke(visuals: &Visuals) -> Stroke {
    Stroke::new(1.0, visuals.strong_text_color())
}

/// Each band's name, and with `level` its amount then.
pub fn legend(ui: &mut Ui, scene: &Scene, level: Option<Level>) {
    let mut names = [None; BANDS];
    names.iter_mut().zip(&scene.palette.groups).for_each(|(name, group)| *name = Some(&*group.0));
    let rest = [scene.palette.rest().0, "awaiting fences", "cached", "not Tenure's"];
    names[GROUPS..].copy_from_slice(&rest.map(Some));
    names[BANDS - 1].take_if(|_| scene.history.outside.is_none());
    let amounts = level.map(|level| divide(scene, level));
    for (band, colour) in colours(scene.palette, ui.visuals()).into_iter().enumerate() {
        let Some(name) = names[band] else { continue };
        let amount = amounts.map(|amounts| format!(": {}", ByteSize(amounts[band])));
        paint::swatch(ui, colour, &(paint::tail(name, 32) + &amount.unwrap_or_default()));
    }
    let usage = level.and_then(|level| scene.history.usage_at(level.time).describe());
    usage.into_iter().for_each(|usage| _ = ui.label(format!("In all, {usage}")));
    if let Some(budget) = scene.history.source.budget {
        let stroke = budget_stroke(ui.visuals());
        paint::key(ui, &format!("budget: {}", ByteSize(budget)), |painter, rect| {
            let ends = [rect.left_center(), rect.right_center()];
            painter.extend(Shape::dashed_line(&ends, stroke, 4.0, 2.0));
        });
    }
}
