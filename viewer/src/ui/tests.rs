use egui::Key;
use egui_kittest::{Harness, kittest::Queryable};
use tenure_analysis::history::samples::{nonsense, traced};

use super::View;

#[test]
fn nonsense_and_nothing_can_be_explored_at_any_size() {
    let sizes = [[1200.0, 700.0], [600.0, 400.0], [40.0, 30.0]].into_iter().cycle();
    for (history, size) in (0..6).map(nonsense).chain([traced()]).zip(sizes) {
        let mut view = View::default();
        let harness = Harness::builder().with_size(size).allow_missing_glyphs();
        let mut harness = harness.build_ui(|ui| view.show(ui, &history, false, true, &mut |_| {}));
        let keys =
            [Key::N, Key::Plus, Key::ArrowDown, Key::N, Key::End, Key::Minus, Key::Home, Key::Num0];
        for key in keys.repeat(2) {
            harness.key_press(key);
            harness.hover_at([size[0] * 0.7, size[1] * 0.5].into());
            harness.step();
        }
        for title in ["Table", "Group by stack", "Flame graph", "Compare", "Make this the baseline"]
        {
            harness.query_all_by_label(title).next().inspect(|button| button.click());
            harness.run_steps(2);
            harness.key_press(Key::P);
            harness.step();
        }
        assert!(harness.query_by_label("Show all").is_some());
    }
}
