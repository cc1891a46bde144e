//! The table of kernels, over the whole run.

use std::cmp::Reverse;

use egui::{Align2, Rect, Role, ScrollArea, Sense, TextStyle, Ui, WidgetInfo, vec2};
use tenure_analysis::history::{Clock, KernelCost};

use super::{
    device_time,
    paint::{self, ROW_HEIGHT},
};

const AMOUNT_WIDTH: f32 = 68.0;
const AMOUNTS: [&str; 4] = ["Launches", "Total", "Median", "Worst"];

pub struct KernelTable {
    costs: Vec<KernelCost>,
    /// The index of the amount that sorts them, largest first.
    order: usize,
}

impl Default for KernelTable {
    fn default() -> Self {
        Self { costs: Vec::new(), order: 1 }
    }
}

fn amounts(cost: &KernelCost) -> [Option<u64>; 4] {
    [Some(cost.launches), cost.total, cost.median, cost.worst]
}

impl KernelTable {
    pub fn set(&mut self, costs: Vec<KernelCost>) {
        self.costs = costs;
        self.sort_by(self.order);
    }

    pub fn is_empty(&self) -> bool {
        self.costs.is_empty()
    }

    fn sort_by(&mut self, order: usize) {
        self.order = order;
        self.costs.sort_by_key(|cost| Reverse(amounts(cost)[order]));
    }

    pub fn show(&mut self, ui: &mut Ui) {
        if self.costs.iter().all(|cost| cost.total.is_none()) {
            ui.weak("For the device's own times, run the program with TENURE_TIMING=1.");
        }
        let (name, cells) = cells(ui.allocate_space(vec2(ui.available_width(), ROW_HEIGHT)).1);
        let (font, ink) = (TextStyle::Body.resolve(ui.style()), ui.visuals().strong_text_color());
        paint::text_in(ui.painter(), name, Align2::LEFT_CENTER, "Kernel", font, ink);
        for (index, (title, cell)) in AMOUNTS.into_iter().zip(cells).enumerate() {
            if paint::column_title(ui, cell, title, true, (self.order == index).then_some(true)) {
                self.sort_by(index);
            }
        }
        ui.painter().hline(ui.max_rect().x_range(), name.bottom(), ui.visuals().window_stroke);
        ui.spacing_mut().item_spacing.y = 0.0;
        let most = self.costs.iter().filter_map(|cost| cost.total).max().unwrap_or(0);
        let area = ScrollArea::vertical().id_salt("kernels").auto_shrink(false);
        area.show_rows(ui, ROW_HEIGHT, self.costs.len(), |ui, rows| {
            self.costs[rows].iter().for_each(|cost| row(ui, cost, most));
        });
    }
}

fn cells(row: Rect) -> (Rect, [Rect; 4]) {
    let left = |index: usize| row.right() - 10.0 - (AMOUNTS.len() - index) as f32 * AMOUNT_WIDTH;
    let amount = |index| row.with_min_x(left(index) + 4.0).with_max_x(left(index + 1));
    (row.with_max_x(left(0)), std::array::from_fn(amount))
}

/// Behind the name is a bar, which is full for a total of `most`.
fn row(ui: &mut Ui, cost: &KernelCost, most: u64) {
    let (rect, response) =
        ui.allocate_exact_size(vec2(ui.available_width(), ROW_HEIGHT), Sense::hover());
    let mut texts =
        amounts(cost).map(|time| time.map(|it| Clock::Nanoseconds.length(it)).unwrap_or_default());
    texts[0] = cost.launches.to_string();
    let spoken = || format!("Kernel {:?}: {}", cost.name, texts.join(", "));
    response.widget_info(|| WidgetInfo::labeled(Role::Row, true, spoken()));

    let (name, cells) = cells(rect);
    let (painter, font, ink) =
        (ui.painter(), TextStyle::Body.resolve(ui.style()), ui.visuals().text_color());
    let width = name.width() * cost.total.unwrap_or(0) as f32 / most.max(1) as f32;
    let bar = name.with_max_x(name.left() + width).shrink2(vec2(0.0, 1.0));
    painter.rect_filled(bar, 2.0, device_time::RUNNING.gamma_multiply(0.3));
    paint::path_in(painter, name, &cost.name, font.clone(), ink);
    for (text, cell) in texts.iter().zip(cells) {
        paint::text_in(painter, cell, Align2::RIGHT_CENTER, text, font.clone(), ink);
    }
}
