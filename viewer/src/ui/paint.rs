//! Small drawing that several parts share.

use egui::{
    Align2, Color32, FontId, Painter, Pos2, Rect, Response, RichText, Role, Sense, Shape, Stroke,
    TextFormat, TextStyle, Ui, Vec2, WidgetInfo, text::LayoutJob, text::TextWrapping, vec2,
};

pub const ROW_HEIGHT: f32 = 18.0;
pub const SMALL: FontId = FontId::proportional(11.5);

pub fn heading(ui: &mut Ui, text: impl Into<String>) {
    ui.label(as_heading(text));
}

pub fn as_heading(text: impl Into<String>) -> RichText {
    RichText::new(text).strong().size(14.5)
}

/// An area to paint on, which has a name for screen readers.
pub fn canvas(ui: &mut Ui, size: Vec2, sense: Sense, name: &str) -> (Response, Painter) {
    let (response, painter) = ui.allocate_painter(size.max(Vec2::splat(1.0)), sense);
    response.widget_info(|| WidgetInfo::labeled(Role::Canvas, true, name));
    (response, painter)
}

/// One line that is cut to fit `rect`.
pub fn text_in(
    painter: &Painter,
    rect: Rect,
    align: Align2,
    text: &str,
    font: FontId,
    ink: Color32,
) {
    let mut job = LayoutJob::single_section(text.to_owned(), TextFormat::simple(font, ink));
    job.wrap = TextWrapping::truncate_at_width(rect.width());
    let galley = painter.layout_job(job);
    painter.galley(align.align_size_within_rect(galley.size(), rect).min, galley, ink);
}

/// One line that loses its start to fit `rect`, so that a path keeps its file and line.
pub fn path_in(painter: &Painter, rect: Rect, text: &str, font: FontId, ink: Color32) {
    let galley = painter.layout_no_wrap(text.to_owned(), font.clone(), ink);
    let (width, glyphs) = (galley.size().x, galley.rows.iter().flat_map(|row| &row.glyphs));
    let room = if width <= rect.width() { f32::INFINITY } else { rect.width() - font.size };
    let shown = tail(text, glyphs.filter(|glyph| width - glyph.pos.x <= room).count());
    text_in(painter, rect, Align2::LEFT_CENTER, &shown, font, ink);
}

/// The same as a label.
pub fn path(ui: &mut Ui, text: &str, font: FontId, ink: Color32) -> Response {
    let size = vec2(ui.available_width(), font.size + 3.0);
    let (rect, response) = ui.allocate_exact_size(size, Sense::hover());
    response.widget_info(|| WidgetInfo::labeled(Role::Label, true, text));
    path_in(ui.painter(), rect, text, font, ink);
    response
}

/// An entry of a legend, which never breaks across lines.
pub fn key(ui: &mut Ui, text: &str, symbol: impl FnOnce(&Painter, Rect)) {
    let ink = ui.visuals().text_color();
    let galley = ui.painter().layout_no_wrap(text.to_owned(), FontId::proportional(12.0), ink);
    let (rect, response) = ui.allocate_exact_size(galley.size() + vec2(17.0, 0.0), Sense::hover());
    response.widget_info(|| WidgetInfo::labeled(Role::Image, true, text));
    let centre = Pos2::new(rect.left() + 5.0, rect.center().y);
    symbol(ui.painter(), Rect::from_center_size(centre, Vec2::splat(10.0)));
    ui.painter().galley(rect.min + vec2(14.0, 0.0), galley, ink);
}

pub fn swatch(ui: &mut Ui, colour: Color32, text: &str) {
    key(ui, text, |painter, rect| _ = painter.rect_filled(rect, 2.0, colour));
}

/// The end of a long name, which for a call site is the part that tells most.
pub fn tail(text: &str, most: usize) -> String {
    match text.char_indices().nth_back(most) {
        Some((index, first)) => format!("…{}", &text[index + first.len_utf8()..]),
        None => text.to_owned(),
    }
}

/// A place without its folders.
pub fn file_of(place: &str) -> &str {
    place.rsplit(['/', '\\']).next().unwrap_or(place)
}

/// Writes on a bar of the timeline, if the part of it in sight has room.
pub fn caption(painter: &Painter, bar: Rect, text: &str) {
    let room = bar.intersect(painter.clip_rect()).shrink2(vec2(6.0, 0.0));
    if room.width() > 28.0 {
        text_in(painter, room, Align2::LEFT_CENTER, text, SMALL, Color32::BLACK);
    }
}

/// The title of a table's column. If that sorts the table, it says whether its values fall. Returns
/// whether it was clicked.
pub fn column_title(
    ui: &Ui,
    cell: Rect,
    title: &str,
    is_amount: bool,
    falls: Option<bool>,
) -> bool {
    let response = ui.interact(cell, ui.make_persistent_id(title), Sense::click());
    response.widget_info(|| WidgetInfo::labeled(Role::Button, true, format!("Sort by {title}")));
    let (painter, visuals) = (ui.painter(), ui.visuals());
    if response.hovered() || response.has_focus() {
        painter.rect_filled(cell.expand2(vec2(3.0, 0.0)), 2.0, visuals.widgets.hovered.bg_fill);
    }
    let (ink, font) = (visuals.strong_text_color(), TextStyle::Body.resolve(ui.style()));
    let (align, side) =
        if is_amount { (Align2::RIGHT_CENTER, -1.0) } else { (Align2::LEFT_CENTER, 1.0) };
    let text = painter.text(align.pos_in_rect(&cell), align, title, font, ink);
    if let Some(down) = falls.map(|falls| if falls { 3.0 } else { -3.0 }) {
        let centre = text.center() + vec2(side * (text.width() / 2.0 + 8.0), 0.0);
        let corners = [vec2(-4.0, -down), vec2(4.0, -down), vec2(0.0, down)];
        painter.add(Shape::convex_polygon(corners.map(|it| centre + it).into(), ink, Stroke::NONE));
    }
    if response.clicked() {
        ui.ctx().request_repaint();
    }
    response.clicked()
}
