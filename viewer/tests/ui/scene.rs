//! Programs to look at, and ways to look.

use std::{
    fs::File,
    path::PathBuf,
    process::Command,
    time::{Duration, Instant},
};

use egui_kittest::{Harness, kittest::Queryable};
use tempfile::TempDir;
use tenure::{BackendKind, Device, DeviceOptions};
use tenure_viewer::Viewer;

pub const MIB: u64 = 1 << 20;
pub const LARGE: [f32; 2] = [1300.0, 900.0];

pub type Screen = Harness<'static, Viewer>;

/// An expression's value, and its call site.
macro_rules! at {
    ($call:expr) => {
        ($call, format!("{}:{}", file!(), line!()))
    };
}
pub(crate) use at;

pub fn host() -> Device {
    let options = DeviceOptions::new().backend(BackendKind::Host).budget(16 * MIB).timing(true);
    Device::open(&options.stacks(true)).wait().unwrap()
}

/// The trace of a program on the host.
pub struct Recorded {
    pub path: PathBuf,
    _folder: TempDir,
}

impl Recorded {
    pub fn of<T>(program: impl FnOnce(&Device) -> T) -> (Self, T) {
        let (device, folder) = (host(), TempDir::new().unwrap());
        let path = folder.path().join("run.trace");
        let recording = device.record(File::create(&path).unwrap()).unwrap();
        let result = program(&device);
        recording.finish().unwrap();
        (Self { path, _folder: folder }, result)
    }

    pub fn screen(&self, size: [f32; 2]) -> Screen {
        screen(Viewer::read(&self.path, File::open(&self.path).unwrap()).unwrap(), size)
    }
}

/// With the pointer over it, so that it takes keys.
pub fn screen(viewer: Viewer, size: [f32; 2]) -> Screen {
    let mut screen =
        Harness::builder().with_size(size).build_ui_state(|ui, it: &mut Viewer| it.ui(ui), viewer);
    screen.hover_at([size[0] - 20.0, 20.0].into());
    screen.run_steps(3);
    screen
}

pub trait Look {
    fn shows(&self, text: &str) -> bool;
    /// Draws frames until `text` is there.
    fn expect(&mut self, text: &str);
    fn press(&mut self, label: &str);
    fn click_at(&mut self, place: egui::Pos2);
    fn key(&mut self, key: egui::Key);
}

impl Look for Screen {
    fn shows(&self, text: &str) -> bool {
        self.query_all_by_label_contains(text).next().is_some()
    }

    #[track_caller]
    fn expect(&mut self, text: &str) {
        let is_there = eventually(|| {
            self.step();
            self.shows(text)
        });
        assert!(is_there, "{text:?} is not among {:#?}", labels(self));
    }

    #[track_caller]
    fn press(&mut self, label: &str) {
        self.expect(label);
        self.get_by_label_contains(label).click();
        self.run_steps(4);
    }

    fn click_at(&mut self, place: egui::Pos2) {
        self.hover_at(place);
        self.drag_at(place);
        self.drop_at(place);
        self.hover_at(place);
        self.run_steps(4);
    }

    fn key(&mut self, key: egui::Key) {
        self.key_press(key);
        self.run_steps(3);
    }
}

/// All the text on the screen.
pub fn labels(screen: &Screen) -> Vec<String> {
    use egui_kittest::kittest::NodeT;
    let nodes = screen.root().children_recursive().map(|node| node.accesskit_node());
    let nodes = nodes.filter(|node| node.role() != egui::Role::TextRun);
    nodes.filter_map(|node| node.label().or(node.value())).collect()
}

pub fn eventually(mut condition: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !condition() {
        if began.elapsed() > Duration::from_secs(20) {
            return false;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    true
}

/// The command on the host, with no display.
pub fn tenure(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tenure"));
    command.args(arguments).env("TENURE_BACKEND", "host").env_remove("DISPLAY");
    command
}

/// Whether it succeeded, its output, and its errors.
pub fn run(command: &mut Command) -> (bool, String, String) {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.success(), text(output.stdout), text(output.stderr))
}
