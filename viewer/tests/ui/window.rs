//! The real window, on a display of the test's own. It needs `Xvfb` and `xdotool`.

#![cfg(target_os = "linux")]

use std::{
    io::{BufRead, BufReader},
    ops::Range,
    path::Path,
    process::{Child, Command, Stdio},
};

use crate::scene::*;

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

const WIDTH: usize = 1360;
const HEIGHT: usize = 840;

/// How many pixels in these columns of the screen have this colour.
fn pixels(folder: &Path, columns: Range<usize>, [red, green, blue]: [u8; 3]) -> usize {
    let file = std::fs::read(folder.join("Xvfb_screen0")).unwrap();
    let (screen, _) = file[file.len() - 4 * WIDTH * HEIGHT..].as_chunks::<4>();
    let part = screen.chunks(WIDTH).flat_map(|row| &row[columns.clone()]);
    part.filter(|pixel| pixel[..3] == [blue, green, red]).count()
}

#[test]
fn the_window_draws_the_demo_and_a_switch_causes_a_leak() {
    const FIRST_GROUP: [u8; 3] = [0x00, 0x72, 0xb2];
    const FINDING: [u8; 3] = [0xff, 0x93, 0x4f];

    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let mut server = Command::new("Xvfb");
    server.args(["-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1360x840x24", "-fbdir"]);
    let server = server.arg(folder).stdout(Stdio::piped()).spawn().expect("Xvfb is installed");
    let mut server = Process(server);
    let number = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let display = format!(":{number}");
    let xdotool = |arguments: &str| {
        let done =
            Command::new("xdotool").args(arguments.split(' ')).env("DISPLAY", &display).status();
        assert!(done.expect("xdotool is installed").success());
    };

    let mut command = tenure(&[]);
    command.env("DISPLAY", &display).env("XDG_RUNTIME_DIR", folder).env("WGPU_VALIDATION", "0");
    let mut viewer = Process(command.spawn().unwrap());
    assert!(eventually(|| pixels(folder, 0..WIDTH, FIRST_GROUP) > 10_000), "no chart is drawn");
    assert_eq!(pixels(folder, 0..300, FINDING), 0);

    xdotool("mousemove 160 829 sleep 0.3 click 1");
    assert!(eventually(|| pixels(folder, 0..300, FINDING) > 0), "no finding is shown");
    assert!(viewer.0.try_wait().unwrap().is_none());
}
