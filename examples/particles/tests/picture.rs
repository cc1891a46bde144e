//! The same source gives the same picture, whatever computes it.

use std::{fs, io::Cursor, process::Command};

use tenure::trace::{Event, Reader, Verb};

const STEPS: usize = 20;

/// The pixels, the line that says what it ran on, and the events of its trace.
fn run(backend: &str) -> (Vec<[u8; 4]>, String, Vec<Event>) {
    let folder = tempfile::tempdir().unwrap();
    let [picture, trace] = ["picture.png", "trace"].map(|name| folder.path().join(name));
    let mut command = Command::new(env!("CARGO_BIN_EXE_particles"));
    command.args(["--births", "100", "--steps", &STEPS.to_string(), "--picture"]).arg(&picture);
    command.env("TENURE_BACKEND", backend).env("TENURE_TRACE", &trace);
    command.env("WGPU_BACKEND", "vulkan").env("WGPU_VALIDATION", "1").env("WGPU_DEBUG", "1");
    let output =
        command.env("RUST_LOG", "error,wgpu_hal::vulkan::instance=debug").output().unwrap();
    let [said, logged] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(output.status.success() && logged.contains("Validation Layer Active"), "{logged}");
    // Old layers do not know WGSL as a source language. wgpu lists a message's objects in the next.
    let is_excused =
        |it: &&str| it.contains("source language operand: 10") || it.contains("\tobjects:");
    let complaints =
        logged.split("\n[").filter(|it| it.starts_with("ERROR") || it.starts_with("WARN"));
    assert_eq!(Vec::from_iter(complaints.filter(|it| !is_excused(it))), [""; 0]);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2, "both devices are in one trace");

    let mut pixels = vec![[0; 4]; 512 * 512];
    let decoder = png::Decoder::new(Cursor::new(fs::read(picture).unwrap()));
    decoder.read_info().unwrap().next_frame(pixels.as_flattened_mut()).unwrap();
    let trace = fs::read(trace).unwrap();
    (pixels, said, Reader::new(&trace[..]).unwrap().map(|record| record.unwrap().1).collect())
}

fn assert_agrees_with_wgpu(pixels: &[[u8; 4]]) {
    let (expected, said, _) = run("wgpu");
    assert!(said.contains("the same device"), "{said}");
    let particles = expected.iter().filter(|pixel| pixel[0] == 255).count();
    let glowing = expected.iter().filter(|pixel| pixel[0] < 255 && pixel[2] > 10).count();
    assert!(
        (1900..=100 * STEPS).contains(&particles) && glowing > 50_000,
        "{particles}, {glowing}"
    );
    // Rounding may move a particle by a pixel, and of two on one pixel either may be on top.
    let differs = |(a, b): &(&[u8; 4], &[u8; 4])| (0..3).any(|at| a[at].abs_diff(b[at]) > 2);
    let different = pixels.iter().zip(&expected).filter(differs).count();
    assert!(different < particles / 10, "{different} pixels differ");
}

#[test]
fn drawing_from_the_host_takes_copies_and_agrees_with_wgpu() {
    let (pixels, said, events) = run("host");
    assert!(said.contains("(host)") && said.contains("through copies"), "{said}");
    assert!(events.iter().any(|event| matches!(event, Event::SlowPath { .. })));
    assert_agrees_with_wgpu(&pixels);
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn drawing_from_cuda_takes_no_read_or_slow_path_and_agrees_with_wgpu() {
    let (pixels, said, events) = run("cuda");
    let has_semaphores = std::env::var_os("TENURE_TEST_SEMAPHORES").is_some();
    assert!(said.contains(if has_semaphores { "by semaphores" } else { "by the host" }), "{said}");
    let mut in_place = 0;
    for event in &events {
        match if let Event::OnGraphics(inner) = event { &**inner } else { event } {
            Event::Submit { verb: Verb::Read, .. }
            | Event::SlowPath { .. }
            | Event::HostWait { .. } => panic!("{event:?}"),
            Event::HandOver { copied, .. } => in_place += usize::from(!copied),
            _ => {}
        }
    }
    assert_eq!(in_place, 3 * STEPS);
    assert_agrees_with_wgpu(&pixels);
}
