//! Each planted fault is found at its line, and leads to its evidence.

use std::time::Duration;

use tenure::{Device, host::Control};

use crate::scene::*;

fn healthy_steps(device: &Device, steps: usize, mut extra: impl FnMut()) {
    let queue = device.queue();
    for _ in 0..steps {
        device.mark("step");
        let batch = queue.upload(&[1u32; 64]).unwrap();
        extra();
        queue.read(&batch).wait().unwrap();
    }
}

#[test]
fn a_healthy_run_has_no_finding() {
    let (trace, _) = Recorded::of(|device| {
        let mut cache = Vec::new();
        healthy_steps(device, 40, || {
            cache.extend((cache.len() < 12).then(|| device.queue().zeros::<u8>(4096).unwrap()));
        });
        cache
    });
    trace.screen(LARGE).expect("Nothing is wrong.");
}

#[test]
fn a_leak_leads_to_its_buffers_and_the_views_that_keep_them() {
    let (trace, site) = Recorded::of(|device| {
        let (queue, mut kept, mut site) = (device.queue(), Vec::new(), String::new());
        healthy_steps(device, 11, || {
            let (scores, made) = at!(queue.zeros::<u8>(4096).unwrap().labelled("scores"));
            kept.push(scores.view(..4).unwrap());
            site = made;
        });
        // They are dropped before the trace ends, as in most programs that leak.
        site
    });
    let mut screen = trace.screen(LARGE);
    screen.press(&format!("Show evidence: Leak at {site}"));
    screen.expect("It grew by 4 KiB a mark, over 10 marks");
    screen.expect("10 buffers, 40 KiB");
    screen.expect("1 view (a view keeps all of a buffer alive)");
}

#[test]
fn fragmentation_leads_to_the_holes_at_the_failure() {
    let (trace, site) = Recorded::of(|device| {
        let queue = device.queue();
        let all: Vec<_> = (0..32).map(|_| queue.unspecified::<u8>(MIB / 2).unwrap()).collect();
        let _every_other: Vec<_> = all.into_iter().step_by(2).collect();
        let (outcome, site) = at!(queue.unspecified::<u8>(4 * MIB));
        outcome.unwrap_err();
        site
    });
    // In a small window the map is on a tab, which the finding turns to.
    let mut screen = trace.screen([640.0, 440.0]);
    screen.press("Findings (1)");
    screen.press(&format!("Show evidence: Out of memory at {site}"));
    screen.expect("Fragmented: 4 MiB did not fit, with only 8 MiB of 16 MiB live.");
    screen.expect("16 MiB in 8 segments; 16 holes, the largest 512 KiB");
}

#[test]
fn a_stall_leads_to_the_work_that_was_waited_for() {
    let (trace, (filled, waited)) = Recorded::of(|device| {
        healthy_steps(device, 12, || ());
        let (queue, control) = (device.queue(), Control::of(device).unwrap());
        let buffer = queue.unspecified::<u32>(4).unwrap();
        control.pause();
        let (fence, filled) = at!(queue.fill(&buffer, 7).unwrap());
        let (outcome, waited) = at!(fence.wait_timeout(Duration::from_secs(1)));
        outcome.unwrap_err();
        control.resume();
        (filled, waited)
    });
    let mut screen = trace.screen(LARGE);
    screen.press(&format!("Show evidence: Stall at {waited}"));
    screen.expect(&format!("Behind 1 × fill from {filled}"));
    screen.press("Buffer ");
    screen.expect("of queue 0 (fill)");
}

#[test]
fn a_slow_path_leads_to_its_buffer_and_its_remedy() {
    let (trace, site) = Recorded::of(|device| {
        let queue = device.queue();
        let window = queue.upload(&[0u32; 64]).unwrap().labelled("window");
        let (from, to) = (window.view(1..).unwrap(), window.view(..63).unwrap());
        (0..3).map(|_| at!(queue.copy(&from, &to).unwrap()).1).fold(String::new(), |_, site| site)
    });
    let mut screen = trace.screen(LARGE);
    screen.press(&format!("Show evidence: Slow path at {site}"));
    screen.expect("\"copy within a buffer\" was taken 3 times");
    screen.expect("To avoid it: copy between two buffers.");
    screen.expect("Selected buffer");
}

#[cfg(target_os = "linux")]
#[test]
fn with_no_display_the_demo_reports_just_the_faults_that_are_on() {
    let (succeeded, report, why) = run(&mut tenure(&[]));
    assert!(
        succeeded && report.contains("No findings") && why.contains("no display"),
        "{report}{why}"
    );

    let (_, report, _) = run(&mut tenure(&["--leak", "--fragment", "--stall", "--slow-path"]));
    let source: Vec<_> = include_str!("../../src/demo.rs").lines().collect();
    for (finding, code) in [
        ("Leak", "labelled(\"scores\")"),
        ("Out of memory", "room - CRUMB"),
        ("Stall", "read(&seeds"),
        ("Slow path", "view(1..WIDTH)"),
    ] {
        let line = 1 + source.iter().position(|line| line.contains(code)).unwrap();
        assert!(report.contains(&format!("{finding} at viewer/src/demo.rs:{line} ")), "{report}");
    }
    assert_eq!(report.matches("To avoid it").count(), 4, "{report}");
}

#[test]
fn the_evidence_of_a_running_leak_stays_that_of_the_paused_moment() {
    let (device, mut kept) = (host(), Vec::new());
    let mut screen = screen(tenure_viewer::Viewer::live(&device).unwrap(), LARGE);
    // One loop, as buffers from another caller would be another leak.
    for (steps, then_pauses) in [(31, true), (10, false)] {
        healthy_steps(&device, steps, || kept.push(device.queue().zeros::<u8>(1024).unwrap()));
        if then_pauses {
            screen.expect("30 KiB in 30 buffers");
            screen.press("Show evidence");
        }
    }
    std::thread::sleep(Duration::from_secs(1));
    screen.run_steps(3);
    assert!(screen.shows("30 KiB in 30 buffers") && screen.shows("30 buffers, 30 KiB"));
    screen.press("Follow");
    screen.expect("40 KiB in 40 buffers");
}
