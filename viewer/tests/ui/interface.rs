//! Moving about, selecting, and opening files.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use egui::{Key, Role, vec2};
use egui_kittest::kittest::Queryable;
use tenure::Access;
use tenure_viewer::Viewer;

use crate::scene::*;

/// Three buffers of 3, 1 and 2 KiB, which are made in turn and freed.
fn three_buffers() -> Recorded {
    let made = |device: &tenure::Device| {
        let queue = device.queue();
        let make = |(name, size)| queue.zeros::<u8>(size).unwrap().labelled(name);
        drop([("beta", 3072), ("gamma", 1024), ("alpha", 2048)].map(make));
    };
    Recorded::of(made).0
}

fn rows(screen: &Screen) -> Vec<String> {
    let rows = labels(screen).into_iter().filter(|label| label.starts_with("Buffer "));
    rows.map(|row| row.split('"').nth(1).unwrap().to_owned()).collect()
}

#[test]
fn the_table_sorts_and_filters() {
    let mut screen = three_buffers().screen(LARGE);
    assert_eq!(rows(&screen), ["beta", "alpha", "gamma"]);
    screen.press("Sort by Label");
    assert_eq!(rows(&screen), ["alpha", "beta", "gamma"]);
    screen.press("Sort by Label");
    assert_eq!(rows(&screen), ["gamma", "beta", "alpha"]);

    screen.get_by_role(Role::TextInput).focus();
    screen.step();
    screen.get_by_role(Role::TextInput).type_text("BET");
    screen.expect("1 buffer, 3 KiB");
    assert_eq!(rows(&screen), ["beta"]);
    screen.get_by_role(Role::TextInput).type_text("x");
    screen.expect("No buffer matches the filter.");
    screen.check_accessibility();
}

#[test]
fn a_file_opens_at_its_peak_and_keys_step_through_it() {
    let mut screen = three_buffers().screen(LARGE);
    assert!(screen.shows("At the peak") && screen.shows("6 KiB live"));
    screen.key(Key::ArrowLeft);
    assert_eq!(rows(&screen), ["beta", "gamma"]);
    screen.key(Key::ArrowDown);
    screen.key(Key::ArrowDown);
    screen.expect("1 KiB (1024 bytes) of device memory");
    screen.key(Key::End);
    screen.expect("dropped at");
    screen.key(Key::Home);
    screen.expect("not yet made");
    screen.expect("No memory is reserved at this moment.");
    screen.key(Key::Escape);
    assert!(!screen.shows("Selected buffer"));
}

#[test]
fn the_timeline_scrubs_zooms_and_pans() {
    // One more KiB is live in each of ten seconds.
    let mut trace =
        r#"{"format":"tenure-trace","version":1,"backend":"host","device":"d","budget":null}"#
            .to_owned();
    for second in 0..10u64 {
        let event = format!(
            r#"{{"buffer":{second},"bytes":1024,"kind":"device","block":null,"site":"a.rs:1"}}"#
        );
        trace += &format!("\n[{},{{\"allocate\":{event}}}]", second * 1_000_000_000);
    }
    trace += "\n[10000000000,\"end\"]\n";
    let mut screen = screen(Viewer::read("ramp", trace.as_bytes()).unwrap(), LARGE);
    let timeline = screen.get_by_label("Timeline").rect();
    let near_the_end = timeline.right_center() - vec2(10.0, 0.0);
    screen.click_at(timeline.center());
    screen.expect(": 5 KiB live");

    screen.key(Key::Plus);
    screen.click_at(near_the_end);
    screen.expect(": 8 KiB live");
    screen.key_press_modifiers(egui::Modifiers::SHIFT, Key::ArrowLeft);
    screen.click_at(near_the_end);
    screen.expect(": 7 KiB live");
    screen.press("Show all");
    screen.click_at(near_the_end);
    screen.expect(": 10 KiB live");
}

#[test]
fn a_block_clicked_on_the_map_is_selected_everywhere_and_says_why_it_lives() {
    let (device, mut screen) = live();
    let queue = device.queue();
    let weights = queue.unspecified::<u8>(4 * MIB).unwrap().labelled("weights");
    let _others = (weights.clone(), weights.view(..8).unwrap());
    let (_, filled) = at!(queue.fill(&weights, 1).unwrap());
    let (_lease, leased) = at!(queue.lease(&weights, Access::Read).unwrap());
    screen.expect("1 buffer, 4 MiB");
    screen.click_at(screen.get_by_label("Blocks").rect().min + vec2(30.0, 10.0));
    screen.expect("2 handles, ");
    screen.expect(&format!("a lease from {leased}"));
    screen.expect(&format!("on queue 0 by fill from {filled}"));
}

fn live() -> (tenure::Device, Screen) {
    let device = host();
    let screen = screen(Viewer::live(&device).unwrap(), LARGE);
    (device, screen)
}

#[test]
fn a_pause_holds_the_moment_while_the_program_goes_on() {
    let (device, mut screen) = live();
    let _first = device.queue().zeros::<u8>(1024).unwrap();
    screen.expect("Now: 1 KiB live");
    screen.press("Pause");
    let _second = device.queue().zeros::<u8>(1024).unwrap().labelled("second");
    // The legend knows of it, and the table does not.
    screen.expect("second");
    assert!(screen.shows("1 buffer, 1 KiB"));
    screen.press("Follow");
    screen.expect("Now: 2 KiB live");
}

#[derive(Debug)]
struct Dropped(PathBuf);

impl egui::DroppedFile for Dropped {
    fn path(&self) -> &Path {
        &self.0
    }

    fn bytes(&self) -> Result<Vec<u8>, String> {
        std::fs::read(&self.0).map_err(|error| error.to_string())
    }
}

#[test]
fn a_dropped_file_opens_or_says_what_is_wrong_with_it() {
    let trace = three_buffers();
    let whole = std::fs::read(&trace.path).unwrap();
    let mut screen = trace.screen(LARGE);
    for (contents, expected) in [
        (&b"\x89PNG\r\n\x1a\n\0\0"[..], "This file cannot be opened"),
        (b"op,id,bytes\nalloc,0,5120\n", "5 KiB live"),
        (&whole[..whole.len() - 30], "The trace is cut off"),
    ] {
        std::fs::write(&trace.path, contents).unwrap();
        screen.input_mut().dropped_files.push(Arc::new(Dropped(trace.path.clone())));
        screen.expect(expected);
    }
}

#[test]
fn kernels_are_listed_with_their_launches_and_sorted() {
    let (recorded, ()) = Recorded::of(|device| {
        for (name, launches, workgroups) in [("frequent", 5, 1), ("heavy", 1, 60_000)] {
            let source = "var<workgroup> sum: array<u32, 64>;
                @compute @workgroup_size(64) fn main() { workgroupBarrier(); sum[0]++; }";
            let kernel = device.kernel(tenure::KernelSource::wgsl(source).labelled(name)).unwrap();
            for _ in 0..launches {
                device.queue().launch(&kernel).workgroups([workgroups, 1, 1]).submit().unwrap();
            }
        }
        device.idle().wait().unwrap();
    });
    let mut screen = recorded.screen(LARGE);
    let kernels = |screen: &Screen| {
        let rows = labels(screen).into_iter().filter(|label| label.starts_with("Kernel \""));
        Vec::from_iter(rows.map(|row| row.split(',').next().unwrap().to_owned()))
    };
    screen.press("Kernels");
    assert_eq!(kernels(&screen), ["Kernel \"heavy\": 1", "Kernel \"frequent\": 5"]);
    screen.press("Sort by Launches");
    assert_eq!(kernels(&screen), ["Kernel \"frequent\": 5", "Kernel \"heavy\": 1"]);
    screen.check_accessibility();
}

#[test]
fn the_device_that_draws_is_a_click_away() {
    use tenure::{
        BackendKind, DeviceOptions,
        web::{self, DeviceExt},
    };
    let on = |backend| DeviceOptions::new().backend(backend);
    let application = tenure::Device::open(&on(BackendKind::Wgpu)).wait().unwrap();
    let (gpu, submit) = application.wgpu().unwrap();
    let device = web::compute_for(gpu, submit, &on(BackendKind::Host)).unwrap();
    let mut screen = screen(Viewer::live(&device).unwrap(), LARGE);
    let points = device.queue().zeros::<u8>(4096).unwrap().labelled("points");
    let _lease = device.queue().lease(&points.view(..1024).unwrap(), Access::Read).unwrap();
    screen.expect("4 KiB live");
    screen.press("Drawing, on wgpu");
    screen.expect("1 KiB live");
    assert_eq!(rows(&screen), ["points"]);
    screen.press("Computing, on host");
    screen.expect("4 KiB live");
}

#[test]
fn the_table_groups_by_label_site_or_stack_and_the_flame_graph_tells_what_is_under_the_pointer() {
    #[inline(never)]
    fn helper(device: &tenure::Device, bytes: u64) -> tenure::Buffer<u8> {
        std::hint::black_box(device.queue().unspecified(bytes).unwrap().labelled("mesh"))
    }
    let (recorded, _kept) = Recorded::of(|device| {
        let large = helper(device, 3072);
        [large, helper(device, 1024)]
    });
    let mut screen = recorded.screen(LARGE);
    for (by, row) in [
        ("label", "mesh: 4 KiB, 100.0%, 2"),
        ("site", ": 4 KiB, 100.0%, 2"),
        ("stack", ": 3 KiB, 75.0%, 1"),
    ] {
        screen.press(&format!("Group by {by}"));
        screen.expect(row);
    }
    screen.press(": 3 KiB, 75.0%, 1");
    screen.expect("helper at ");
    screen.press("Flame graph");
    let graph = screen.get_by_role_and_label(egui::Role::Canvas, "Flame graph").rect();
    screen.hover_at(graph.left_top() + vec2(10.0, 5.0));
    screen.expect("4 KiB in 2 buffers, 100.0%");
    screen.hover_at(graph.right_bottom() - vec2(10.0, 5.0));
    screen.expect("1 KiB in 1 buffer, 25.0%");
}

#[test]
fn a_moment_is_compared_with_another_or_with_a_run_that_is_dropped() {
    let run = |bytes| {
        Recorded::of(|device| device.queue().unspecified::<u8>(bytes).unwrap().labelled("atlas")).0
    };
    let (old, new) = (run(1024), run(5120));
    let mut screen = new.screen(LARGE);
    screen.press("Compare");
    screen.press("Make this the baseline");
    screen.expect("Nothing differs.");
    screen.key(Key::Home);
    screen.expect("atlas: -5 KiB, 5 KiB, 0 B, -1");
    screen.key(Key::End);
    screen.input_mut().dropped_files.push(Arc::new(Dropped(old.path.clone())));
    screen.expect("+4 KiB beside run.trace at its peak");
}
