//! Rows of amounts beside a name: the buffers by group, and what differs between two moments.

use egui::{
    Align2, Color32, Rect, Response, Role, ScrollArea, Sense, TextStyle, Ui, WidgetInfo, vec2,
};
use tenure_analysis::groups::{By, Group};
use tenure_core::ByteSize;

use super::paint::{self, ROW_HEIGHT};

const AMOUNT_WIDTH: f32 = 72.0;

pub struct Row<'a, const N: usize> {
    pub name: &'a str,
    /// Whether the name is of places in the source.
    pub is_place: bool,
    pub amounts: [String; N],
    /// Behind the name, as a share of its width.
    pub bar: (f32, Color32),
}

/// Each with its share of `all` bytes. Returns the one that was clicked.
pub fn show_groups(
    ui: &mut Ui,
    by: By,
    groups: &[Group],
    all: u64,
    colour: Color32,
) -> Option<usize> {
    show(ui, (by, ["Size", "Share", "Buffers"]), groups.len(), |index| {
        let Group { name, is_place, bytes, buffers, .. } = &groups[index];
        let share = *bytes as f32 / all.max(1) as f32;
        let amounts =
            [ByteSize(*bytes).to_string(), format!("{:.1}%", 100.0 * share), buffers.to_string()];
        Row { name, is_place: *is_place, amounts, bar: (share, colour) }
    })
}

/// Returns the row that was clicked.
pub fn show<'a, const N: usize>(
    ui: &mut Ui,
    (by, titles): (By, [&str; N]),
    rows: usize,
    row: impl Fn(usize) -> Row<'a, N>,
) -> Option<usize> {
    let (name, amounts) = cells::<N>(ui.allocate_space(vec2(ui.available_width(), ROW_HEIGHT)).1);
    let (font, ink) = (TextStyle::Body.resolve(ui.style()), ui.visuals().strong_text_color());
    let title = ["Label", "Call site", "Stack, the innermost first"][by as usize];
    paint::text_in(ui.painter(), name, Align2::LEFT_CENTER, title, font.clone(), ink);
    for (title, cell) in titles.into_iter().zip(amounts) {
        paint::text_in(ui.painter(), cell, Align2::RIGHT_CENTER, title, font.clone(), ink);
    }
    ui.painter().hline(ui.max_rect().x_range(), name.bottom(), ui.visuals().window_stroke);
    ui.spacing_mut().item_spacing.y = 0.0;
    let area = ScrollArea::vertical().id_salt(titles[0]).auto_shrink(false);
    let shown = area.show_rows(ui, ROW_HEIGHT, rows, |ui, rows| {
        rows.fold(None, |clicked, index| {
            draw(ui, &row(index)).clicked().then_some(index).or(clicked)
        })
    });
    shown.inner
}

fn cells<const N: usize>(row: Rect) -> (Rect, [Rect; N]) {
    let left = |index: usize| row.right() - 10.0 - (N - index) as f32 * AMOUNT_WIDTH;
    let amount = |index| row.with_min_x(left(index) + 4.0).with_max_x(left(index + 1));
    (row.with_max_x(left(0)), std::array::from_fn(amount))
}

fn draw<const N: usize>(ui: &mut Ui, row: &Row<N>) -> Response {
    let (rect, response) =
        ui.allocate_exact_size(vec2(ui.available_width(), ROW_HEIGHT), Sense::CLICK);
    let spoken = || format!("{}: {}", row.name, row.amounts.join(", "));
    response.widget_info(|| WidgetInfo::labeled(Role::Row, true, spoken()));
    let (name, amounts) = cells::<N>(rect);
    let (painter, font, ink) =
        (ui.painter(), TextStyle::Body.resolve(ui.style()), ui.visuals().text_color());
    if response.hovered() {
        painter.rect_filled(rect, 2.0, ui.visuals().widgets.hovered.bg_fill);
    }
    let bar = name.with_max_x(name.left() + row.bar.0 * name.width()).shrink2(vec2(0.0, 1.0));
    painter.rect_filled(bar, 2.0, row.bar.1.gamma_multiply(0.35));
    let places: Vec<_> = row.name.split(By::CALLED_FROM).collect();
    match places[..] {
        _ if !row.is_place => {
            paint::text_in(painter, name, Align2::LEFT_CENTER, row.name, font.clone(), ink)
        }
        [site] => paint::path_in(painter, name, site, font.clone(), ink),
        _ => {
            let files: Vec<_> = places.iter().map(|place| paint::file_of(place)).collect();
            paint::text_in(
                painter,
                name,
                Align2::LEFT_CENTER,
                &files.join(By::CALLED_FROM),
                font.clone(),
                ink,
            );
        }
    }
    for (text, cell) in row.amounts.iter().zip(amounts) {
        paint::text_in(painter, cell, Align2::RIGHT_CENTER, text, font.clone(), ink);
    }
    response.on_hover_ui(|ui| _ = ui.label(places.join("\n")))
}
