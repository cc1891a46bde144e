//! The buffers of one moment, to sort and filter. Only the rows in sight are laid out.

use std::{cmp::Ordering, sync::Arc};

use egui::{Align2, Rect, Role, ScrollArea, Sense, TextEdit, TextStyle, Ui, WidgetInfo, vec2};
use rustc_hash::FxHashMap;
use tenure_analysis::{
    groups::{By, Group},
    history::{Buffer, Portion, Snapshot, Text, count, total},
};
use tenure_core::ByteSize;

use super::{
    Scene,
    focus::Focus,
    paint::{self, ROW_HEIGHT},
    palette, sums,
};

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
    fn compare(self, a: &Portion, b: &Portion, scene: &Scene) -> Ordering {
        let buffer = |portion: &Portion| &scene.snapshot.buffers[portion.buffer];
        match self {
            Self::Generation => buffer(a).generation.cmp(&buffer(b).generation),
            Self::Label => {
                let [a, b] = [a, b].map(|it| (it.label.is_none(), it.label.map(|label| &**label)));
                a.cmp(&b)
            }
            Self::Size => b.bytes.cmp(&a.bytes),
            Self::Age => a.born.cmp(&b.born),
            Self::State => state(a, scene).cmp(state(b, scene)),
            Self::Site => (**a.site).cmp(b.site),
        }
    }

    fn text(self, portion: &Portion, scene: &Scene) -> String {
        let clock = scene.history.source.clock;
        match self {
            Self::Generation => scene.snapshot.buffers[portion.buffer].generation.to_string(),
            Self::Label => portion.label.map(Text::to_string).unwrap_or_default(),
            Self::Size => ByteSize(portion.bytes).to_string(),
            Self::Age => portion
                .born
                .map(|born| clock.length(scene.time.saturating_sub(born)))
                .unwrap_or_default(),
            Self::State => state(portion, scene).into(),
            Self::Site => portion.site.to_string(),
        }
    }

    fn is_amount(self) -> bool {
        matches!(self, Self::Size | Self::Age)
    }
}

fn state(portion: &Portion, scene: &Scene) -> &'static str {
    let buffer = &scene.snapshot.buffers[portion.buffer];
    match scene.snapshot.time {
        time if buffer.freed <= time => "freed",
        _ if portion.part > 0 => "in arena",
        time if scene.history.shares(buffer, time).is_empty() => "live",
        _ => "shared",
    }
}

/// What the rows are made from, besides the snapshot.
type Choices = (String, (Column, bool), Option<By>, Option<(u64, Arc<[u64]>)>);

#[derive(Default)]
pub struct Table {
    /// The column, and whether its order is reversed.
    order: (Column, bool),
    made_for: Option<(Arc<Snapshot>, Choices)>,
    /// Indices among the snapshot's buffers, and among their portions.
    rows: Vec<(usize, usize)>,
    groups: Vec<Group>,
    admitted: Vec<bool>,
    bytes: u64,
    /// The selection that was last scrolled to.
    revealed: Option<u64>,
}

impl Table {
    pub fn refresh(&mut self, scene: &Scene, focus: &Focus) {
        let snapshot = scene.snapshot;
        let choices = (focus.filter.clone(), self.order, focus.grouping, focus.leaked.clone());
        if self
            .made_for
            .as_ref()
            .is_some_and(|made| Arc::ptr_eq(&made.0, snapshot) && made.1 == choices)
        {
            return;
        }
        self.made_for = Some((snapshot.clone(), choices));
        let mut admits = filter(scene, focus);
        let portions = (0..snapshot.buffers.len()).flat_map(|index| snapshot.portions_of(index));
        let mut portions: Vec<_> =
            portions.filter(|it| admits(&snapshot.buffers[it.buffer], it)).collect();
        self.admitted = vec![false; snapshot.buffers.len()];
        portions.iter().for_each(|portion| self.admitted[portion.buffer] = true);
        match focus.grouping {
            Some(by) => {
                portions.retain(|portion| snapshot.buffers[portion.buffer].freed > snapshot.time);
                self.groups = by.group(scene.history, portions.iter().copied());
            }
            None => portions.sort_by(|a, b| self.order.0.compare(a, b, scene)),
        }
        self.rows = portions.iter().map(|portion| (portion.buffer, portion.part)).collect();
        if self.order.1 {
            self.rows.reverse();
        }
        self.bytes = total(portions.iter().map(|portion| portion.bytes));
    }

    /// Whether the snapshot's buffer number `index` passes the filter.
    pub fn admits(&self, index: usize) -> bool {
        self.admitted[index]
    }

    pub fn move_selection(&self, scene: &Scene, focus: &mut Focus, by: isize) {
        let first = self.selected_row(scene).map_or(0, |row| row.saturating_add_signed(by));
        let rows = std::iter::successors(Some(first), |row| row.checked_add_signed(by));
        let mut buffers = rows.map_while(|row| self.rows.get(row)).filter(|(_, part)| *part == 0);
        if let Some((index, _)) = buffers.next() {
            focus.select(&scene.snapshot.buffers[*index]);
        }
    }

    /// What stands under its heading.
    pub fn show_controls(&self, ui: &mut Ui, focus: &mut Focus) {
        let filter = TextEdit::singleline(&mut focus.filter).desired_width(160.0);
        ui.add(filter.hint_text("Filter by label or call site"));
        ui.label("Group by");
        for (by, name) in By::ALL {
            let button = ui.selectable_label(focus.grouping == Some(by), name);
            if button.accessible_name(format!("Group by {name}")).clicked() {
                focus.grouping = Some(by).filter(|by| focus.grouping != Some(*by));
            }
        }
        let buffers = count(self.rows.len() as u64, "buffer");
        ui.add(egui::Label::new(format!("{buffers}, {}", ByteSize(self.bytes))).truncate());
    }

    pub fn show(&mut self, ui: &mut Ui, scene: &Scene, focus: &mut Focus) {
        // A choice of this frame has its rows in the next.
        match self.made_for.as_ref().and_then(|(_, choices)| choices.2) {
            Some(by) => self.show_groups(ui, scene, focus, by),
            None => self.show_buffers(ui, scene, focus),
        }
    }

    fn show_groups(&self, ui: &mut Ui, scene: &Scene, focus: &mut Focus, by: By) {
        let clicked = sums::show_groups(ui, by, &self.groups, self.bytes, palette::SKY);
        clicked
            .into_iter()
            .for_each(|index| focus.select(&scene.snapshot.buffers[self.groups[index].oldest]));
    }

    fn show_buffers(&mut self, ui: &mut Ui, scene: &Scene, focus: &mut Focus) {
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
            let rows = self.rows[rows].iter();
            for portion in
                rows.filter_map(|(index, part)| scene.snapshot.portions_of(*index).nth(*part))
            {
                row(ui, scene, focus, &portion);
            }
        });
    }

    fn selected_row(&self, scene: &Scene) -> Option<usize> {
        let index = scene.snapshot.index_of(scene.selected?.born)?;
        self.rows.iter().position(|row| *row == (index, 0))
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

/// Whether a portion of a buffer is to be listed.
fn filter<'a>(scene: &'a Scene, focus: &'a Focus) -> impl FnMut(&Buffer, &Portion) -> bool + 'a {
    let (wanted, time) = (focus.filter.trim().to_lowercase(), scene.snapshot.time);
    let mut verdicts = FxHashMap::<Text, bool>::default();
    // A finding's `a.rs:1` must not bring in `a.rs:12`.
    let exact = focus.pinned.as_ref().filter(|site| ***site == focus.filter);
    let leaked = focus.leaked.as_ref().filter(|leaked| leaked.0 == time);
    move |buffer, portion| match (exact, leaked) {
        (Some(_), Some((_, members))) => members.binary_search(&buffer.born).is_ok(),
        (Some(site), None) => buffer.site == *site,
        (None, _) => {
            let peers = scene.history.shares(buffer, time).iter().map(|share| &share.peer);
            let mut texts = portion.label.into_iter().chain([portion.site]).chain(peers);
            wanted.is_empty()
                || texts.any(|text| {
                    *verdicts
                        .entry(text.clone())
                        .or_insert_with(|| text.to_lowercase().contains(&wanted))
                })
        }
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

fn row(ui: &mut Ui, scene: &Scene, focus: &mut Focus, portion: &Portion) {
    let buffer = &scene.snapshot.buffers[portion.buffer];
    let (rect, response) =
        ui.allocate_exact_size(vec2(ui.available_width(), ROW_HEIGHT), Sense::CLICK);
    let is_selected = portion.part == 0 && scene.selected.is_some_and(|it| it.born == buffer.born);
    let spoken = || match portion.label.filter(|_| portion.part > 0) {
        Some(label) => format!("{label:?} in {buffer}"),
        None => buffer.to_string(),
    };
    response.widget_info(|| WidgetInfo::selected(Role::Row, true, is_selected, spoken()));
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
        let (text, font) = (column.text(portion, scene), TextStyle::Body.resolve(ui.style()));
        let align = if column.is_amount() { Align2::RIGHT_CENTER } else { Align2::LEFT_CENTER };
        match column {
            Column::Site => paint::path_in(painter, cell, &text, font, ink),
            _ => paint::text_in(painter, cell, align, &text, font, ink),
        }
    }
}
