//! Following a running program. Each test is a process with a folder of sockets to itself.

#![cfg(target_os = "linux")]

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    process::Command,
    time::Duration,
};

use tenure::{
    Device,
    host::Control,
    trace::{Event, Reader, attach},
};

use crate::scene::*;

fn alone(test: impl FnOnce(&Device)) {
    const IS_ALONE: &str = "TENURE_TEST_IS_ALONE";
    if std::env::var_os(IS_ALONE).is_some() {
        return test(&host());
    }
    let (folder, thread) = (tempfile::tempdir().unwrap(), std::thread::current());
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--exact", thread.name().unwrap()])
        .env(IS_ALONE, "1")
        .env("TMPDIR", folder.path());
    let (succeeded, output, errors) = run(&mut command);
    assert!(succeeded && output.contains("1 passed"), "{output}{errors}");
}

#[test]
fn attaching_late_shows_all_that_is_live_and_a_wait_that_hangs() {
    alone(|device| {
        device.allow_attach().unwrap();
        let queue = device.queue();
        let weights = queue.unspecified::<u8>(3 * MIB).unwrap().labelled("weights");
        let control = Control::of(device).unwrap();
        control.pause();
        let fence = queue.fill(&weights, 1).unwrap();
        let waiter = std::thread::spawn(move || at!(fence.wait_timeout(Duration::from_secs(60))).1);
        assert!(eventually(|| device.stats().host_waits == 1));

        let (succeeded, report, errors) = run(&mut tenure(&["attach", "--seconds", "2"]));
        assert!(!fence.is_reached().unwrap());
        control.resume();
        let site = waiter.join().unwrap();
        assert!(succeeded && report.contains("3 MiB in 1 buffer \"weights\""), "{report}{errors}");
        assert!(
            report.contains(&format!("Stall at {site}")) && report.contains("still waits"),
            "{report}"
        );
    });
}

#[test]
fn a_slow_or_dead_viewer_never_blocks_the_program_and_the_loss_is_marked() {
    alone(|device| {
        device.allow_attach().unwrap();
        let program = attach::programs().unwrap().remove(0);
        let [slow, dead] = [(); 2].map(|()| Reader::new(program.connect().unwrap()).unwrap());
        drop(dead);
        let early = device.queue().zeros::<u8>(64).unwrap();
        (0..200_000).for_each(|_| device.mark("step"));
        let late = device.queue().zeros::<u8>(64).unwrap();

        let events = slow.map(|record| record.unwrap().1);
        let after_the_gap = events.skip_while(|event| !matches!(event, Event::Gap { .. }));
        let stated = after_the_gap.filter_map(|event| match event {
            Event::Allocate { buffer, .. } => Some(buffer),
            _ => None,
        });
        assert_eq!(Vec::from_iter(stated.take(2)), [early.generation(), late.generation()]);
    });
}

#[test]
fn only_its_user_can_reach_a_program() {
    alone(|device| {
        device.allow_attach().unwrap();
        let folder = fs::read_dir(std::env::temp_dir()).unwrap().next().unwrap().unwrap().path();
        assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);

        fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
        assert!(host().allow_attach().unwrap_err().to_string().contains("this user's alone"));
        let (succeeded, _, errors) = run(&mut tenure(&["attach"]));
        assert!(!succeeded && errors.contains("this user's alone"), "{errors}");
    });
}

#[test]
fn with_no_program_or_several_it_says_what_to_do() {
    alone(|device| {
        let (succeeded, _, errors) = run(&mut tenure(&["attach"]));
        assert!(!succeeded && errors.contains("TENURE_ATTACH=1"), "{errors}");

        let second = host();
        let _buffer = second.queue().zeros::<u8>(2048).unwrap();
        device.allow_attach().and_then(|()| second.allow_attach()).unwrap();
        let pid = std::process::id().to_string();
        let (succeeded, _, errors) = run(&mut tenure(&["attach"]));
        assert!(
            !succeeded && errors.contains(&format!("tenure attach {pid} --device 1")),
            "{errors}"
        );
        let (_, report, _) = run(&mut tenure(&["attach", &pid, "--device", "1", "--seconds", "1"]));
        assert!(report.contains("2 KiB live"), "{report}");
    });
}

#[test]
fn a_late_viewer_shows_shared_buffers_and_who_holds_them() {
    use tenure::{
        Access,
        share::{Channel, Listener},
    };

    let (device, folder) = (host(), tempfile::tempdir().unwrap());
    let (socket, trace) = (folder.path().join("socket"), folder.path().join("run.trace"));
    let listener = Listener::bind(&socket).unwrap();
    let (near, far) = (Channel::connect(&socket).unwrap(), listener.accept().unwrap());
    let frame = device.queue().shareable().zeros::<u8>(2 * MIB).unwrap().labelled("frame");
    let (share, site) = at!(near.send(&frame.view(..MIB).unwrap(), Access::Write).unwrap());
    let parcel = far.receive().wait().unwrap().unwrap();
    let received = parcel.open::<u8>(&device.queue()).unwrap();
    let peer = format!("process {} (", std::process::id());

    device.record(fs::File::create(&trace).unwrap()).unwrap().finish().unwrap();
    let report = run(&mut tenure(&["report", trace.to_str().unwrap()])).1;
    assert!(report.contains(&format!("2 MiB in 1 buffer lent to {peer}")), "{report}");
    assert!(report.contains(&format!("1 MiB in 1 buffer received from {peer}")), "{report}");

    let mut screen = screen(tenure_viewer::Viewer::live(&device).unwrap(), LARGE);
    screen.expect(&format!("Buffer {}", received.generation()));
    screen.key(egui::Key::ArrowDown);
    screen.expect(&format!("lent to {peer}"));
    screen.expect(&format!("for writing, at {site}"));
    drop((parcel, received));
    share.released().wait().unwrap();
    assert!(eventually(|| {
        screen.step();
        !screen.shows("lent to")
    }));
}

#[test]
fn a_live_session_is_saved_from_the_window_and_from_the_command() {
    alone(|device| {
        std::env::set_current_dir(std::env::temp_dir()).unwrap();
        let _weights = device.queue().unspecified::<u8>(3 * MIB).unwrap().labelled("weights");
        let mut screen = screen(tenure_viewer::Viewer::live(device).unwrap(), LARGE);
        screen.expect("3 MiB live");
        screen.press("Save");
        screen.press("Save the trace");
        screen.expect("Saved as ");
        screen.press("Save the trace");
        screen.press("Replace it");
        screen.expect("Saved as ");

        device.allow_attach().unwrap();
        assert!(run(&mut tenure(&["attach", "--seconds", "1", "--save", "attached.trace"])).0);
        for file in ["session.trace", "attached.trace"] {
            let (_, report, _) = run(&mut tenure(&["report", file]));
            assert!(
                report.contains("3 MiB in 1 buffer \"weights\"") && !report.contains("cut off"),
                "{report}"
            );
        }
    });
}
