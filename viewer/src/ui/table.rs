//! The buffers of one moment, to sort and filter. Only the rows in sight are laid out.

use std::{cmp::Ordering, sync::Arc};

use egui::{Align2, Rect, Role, ScrollArea, Sense, TextEdit, TextStyle, Ui, WidgetInfo, vec2};
use rustc_hash::FxHashMap;
use tenure_analysis::history::{Buffer, Snapshot, Text, count, total};
use tenure_core::ByteSize;

use super::{Scene, focus::Focus, paint, palette};

const ROW_HEIGHT: f32 = 18.0;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Column {
    Generation,
    Label,
    #[default]
    Size,
    Age,
    State,
    Site,
}

impl Column {
    /// Each with its title and its share of the width.
    const ALL: [(Self, &str, f32); 6] = [
        (Self::Generation, "No.", 0.12),
        (Self::Label, "Label", 0.19),
        (Self::Size, "Size", 0.14),
        (Self::Age, "Age", 0.14),
        (Self::State, "State", 0.11),
        (Self::Site, "Call site", 0.30),
    ];

    /// Amounts come largest first, and names in alphabetical order.
    fn compare(self, a: &Buffer, b: &Buffer, scene: &Scene) -> Ordering {
        match self {
            Self::Generation => a.generation.cmp(&b.generation),
            Self::Label => (a.label.is_none(), a.label.as_deref())
                .cmp(&(b.label.is_none(), b.label.as_deref())),
            Self::Size => b.bytes.cmp(&a.bytes),
            Self::Age => a.born.cmp(&b.born),
            Self::State => state(a, scene).cmp(state(b, scene)),
            Self::Site => (*a.site).cmp(&b.site),
        }
    }

    fn text(self, buffer: &Buffer, scene: &Scene, width: f32) -> String {
        match self {
            Self::Generation => buffer.generation.to_string(),
            Self::Label => buffer.label.as_deref().unwrap_or_default().to_owned(),
            Self::Size => ByteSize(buffer.bytes).to_string(),
            Self::Age => scene.history.source.clock.length(scene.time.saturating_sub(buffer.born)),
            Self::State => state(buffer, scene).into(),
            Self::Site => paint::tail(&buffer.site, (width / 6.3) as usize),
        }
    }

    fn is_amount(self) -> bool {
        matches!(self, Self::Size | Self::Age)
    }
}

fn state(buffer: &Buffer, scene: &Scene) -> &'static str {
    match scene.snapshot.time {
        time if buffer.freed <= time => "freed",
        time if scene.history.shares(buffer, time).is_empty() => "live",
        _ => "shared",
    }
}

#[derive(Default)]
pub struct Table {
    /// The column, and whether its order is reversed.
    order: (Column, bool),
    /// The snapshot, filter and order that `rows` are for.
    made_for: Option<(Arc<Snapshot>, String, (Column, bool))>,
    /// Indices among the snapshot's buffers.
    rows: Vec<usize>,
    admitted: Vec<bool>,
    bytes: u64,
    /// The selection that was last scrolled to.
    revealed: Option<u64>,
}

impl Table {
    pub fn refresh(&mut self, scene: &Scene, focus: &Focus) {
        let snapshot = scene.snapshot;
        if self.made_for.as_ref().is_some_and(|(of, filter, order)| {
            Arc::ptr_eq(of, snapshot) && *filter == focus.filter && *order == self.order
        }) {
            return;
        }
        self.made_for = Some((snapshot.clone(), focus.filter.clone(), self.order));
        let wanted = focus.filter.trim().to_lowercase();
        let mut verdicts = FxHashMap::<Text, bool>::default();
        let mut matches = |text: &Text| {
            *verdicts.entry(text.clone()).or_insert_with(|| text.to_lowercase().contains(&wanted))
        };
        // A finding's `a.rs:1` must not bring in `a.rs:12`.
        let exact = focus.pinned.as_ref().filter(|site| ***site == focus.filter);
        let admits = |buffer: &Buffer| match exact {
            Some(site) => buffer.site == *site,
            None => {
                let peers =
                    scene.history.shares(buffer, snapshot.time).iter().map(|share| &share.peer);
                wanted.is_empty()
                    || buffer.label.iter().chain([&buffer.site]).chain(peers).any(&mut matches)
            }
        };
        let buffers = &snapshot.buffers;
        self.admitted = buffers.iter().map(admits).collect();
        self.rows = (0..buffers.len()).filter(|index| self.admitted[*index]).collect();
        self.rows.sort_by(|a, b| self.order.0.compare(&buffers[*a], &buffers[*b], scene));
        if self.order.1 {
            self.rows.reverse();
        }
        self.bytes = total(self.rows.iter().map(|index| buffers[*index].bytes));
    }

    /// Whether the snapshot's buffer number `index` passes the filter.
    pub fn admits(&self, index: usize) -> bool {
        self.admitted[index]
    }

    pub fn move_selection(&self, scene: &Scene, focus: &mut Focus, by: isize) {
        let row = self.selected_row(scene).map_or(0, |row| row.saturating_add_signed(by));
        if let Some(index) = self.rows.get(row) {
            focus.select(&scene.snapshot.buffers[*index]);
        }
    }

    /// What stands beside its heading.
    pub fn show_filter(&self, ui: &mut Ui, focus: &mut Focus) {
        let filter = TextEdit::singleline(&mut focus.filter).desired_width(190.0);
        ui.add(filter.hint_text("Filter by label or call site"));
        let buffers = count(self.rows.len() as u64, "buffer");
        ui.add(egui::Label::new(format!("{buffers}, {}", ByteSize(self.bytes))).truncate());
    }

    pub fn show(&mut self, ui: &mut Ui, scene: &Scene, focus: &mut Focus) {
        self.header(ui);
        if self.rows.is_empty() {
            ui.weak(match scene.snapshot.buffers.len() {
                0 => "No buffer exists at this moment.",
                _ => "No buffer matches the filter.",
            });
        }
        ui.spacing_mut().item_spacing.y = 0.0;
        let selected = scene.selected.map(|buffer| buffer.generation);
        let is_new = std::mem::replace(&mut self.revealed, selected) != selected;
        let area = ScrollArea::vertical().id_salt("buffers").auto_shrink(false);
        area.show_rows(ui, ROW_HEIGHT, self.rows.len(), |ui, rows| {
            if let Some(row) = is_new.then(|| self.selected_row(scene)).flatten() {
                let down = vec2(0.0, (row as f32 - rows.start as f32) * ROW_HEIGHT);
                let rect = Rect::from_min_size(ui.cursor().min + down, vec2(1.0, ROW_HEIGHT));
                ui.scroll_to_rect(rect, None);
            }
            for index in &self.rows[rows] {
                row(ui, scene, focus, &scene.snapshot.buffers[*index]);
            }
        });
    }

    fn selected_row(&self, scene: &Scene) -> Option<usize> {
        let index = scene.snapshot.index_of(scene.selected?.born)?;
        self.rows.iter().position(|row| *row == index)
    }

    fn header(&mut self, ui: &mut Ui) {
        let (_, rect) = ui.allocate_space(vec2(ui.available_width(), ROW_HEIGHT));
        for (column, title, cell) in cells(rect) {
            let falls = (self.order.0 == column).then_some(column.is_amount() != self.order.1);
            if paint::column_title(ui, cell, title, column.is_amount(), falls) {
                self.order = (column, self.order == (column, false));
            }
        }
        ui.painter().hline(rect.x_range(), rect.bottom(), ui.visuals().window_stroke);
    }
}

fn cells(row: Rect) -> impl Iterator<Item = (Column, &'static str, Rect)> {
    let (mut left, width) = (row.left() + 16.0, row.width() - 16.0);
    Column::ALL.into_iter().map(move |(column, title, share)| {
        let cell = row.with_min_x(left).with_max_x(left + share * width - 10.0);
        left += share * width;
        (column, title, cell)
    })
}

fn row(ui: &mut Ui, scene: &Scene, focus: &mut Focus, buffer: &Buffer) {
    let (rect, response) =
        ui.allocate_exact_size(vec2(ui.available_width(), ROW_HEIGHT), Sense::CLICK);
    let is_selected = scene.selected.is_some_and(|selected| selected.born == buffer.born);
    response.widget_info(|| WidgetInfo::selected(Role::Row, true, is_selected, buffer));
    if response.clicked() {
        focus.select(buffer);
    }
    let (painter, visuals) = (ui.painter(), ui.visuals());
    if is_selected {
        painter.rect_filled(rect, 2.0, visuals.selection.bg_fill);
    } else if response.hovered() {
        painter.rect_filled(rect, 2.0, visuals.widgets.hovered.bg_fill);
    }
    let is_live = buffer.freed > scene.snapshot.time;
    let colour = if is_live { scene.palette.colour(buffer) } else { palette::PENDING };
    let swatch = Rect::from_center_size(rect.left_center() + vec2(7.0, 0.0), vec2(10.0, 10.0));
    painter.rect_filled(swatch, 2.0, colour);
    let ink = if is_selected { visuals.strong_text_color() } else { visuals.text_color() };
    for (column, _, cell) in cells(rect) {
        let align = if column.is_amount() { Align2::RIGHT_CENTER } else { Align2::LEFT_CENTER };
        let (text, font) =
            (column.text(buffer, scene, cell.width()), TextStyle::Body.resolve(ui.style()));
        paint::text_in(painter, cell, align, &text, font, ink);
    }
}
