//! Attaching over named pipes.

#![cfg(windows)]

use std::{
    process::Stdio,
    sync::{Mutex, PoisonError},
    thread,
    time::{Duration, Instant},
};

use tenure::{
    BackendKind, Device, DeviceOptions,
    trace::{Event, Reader, attach},
};

use crate::run::Folder;

fn attachable() -> Device {
    let device = Device::open(&DeviceOptions::new().backend(BackendKind::Host)).wait().unwrap();
    device.allow_attach().unwrap();
    device
}

/// Waits until process `pid` has `count` devices that answer.
fn devices_of(pid: u32, count: usize) -> Vec<attach::Program> {
    let began = Instant::now();
    loop {
        let mut programs = attach::programs().unwrap();
        programs.retain(|program| program.pid == pid);
        if programs.len() == count && programs.iter().all(|program| program.device.is_some()) {
            return programs;
        }
        assert!(began.elapsed() < Duration::from_secs(60), "{programs:?}");
        thread::sleep(Duration::from_millis(50));
    }
}

/// These tests count this process's devices.
fn in_turn(test: impl FnOnce(u32)) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    devices_of(std::process::id(), 0);
    test(std::process::id());
}

#[test]
fn a_late_viewer_gets_all_that_is_live_and_the_end_of_the_device() {
    in_turn(|pid| {
        let device = attachable();
        let buffer = device.queue().zeros::<u8>(64).unwrap();
        let mut trace = Reader::new(devices_of(pid, 1)[0].connect().unwrap()).unwrap();
        let generation = buffer.generation();
        let is_its =
            |event| matches!(event, Event::Allocate { buffer, .. } if buffer == generation);
        assert!(trace.any(|record| is_its(record.unwrap().1)));
        drop((buffer, device));
        assert!(trace.all(|record| record.is_ok()) && trace.is_complete());
    });
}

#[test]
fn a_slow_or_dead_viewer_never_blocks_the_program() {
    in_turn(|pid| {
        let device = attachable();
        let program = devices_of(pid, 1).remove(0);
        let [mut slow, dead] = [(); 2].map(|()| Reader::new(program.connect().unwrap()).unwrap());
        drop(dead);
        (0..200_000).for_each(|_| device.mark("step"));
        assert!(slow.any(|record| matches!(record.unwrap().1, Event::Gap { .. })));
    });
}

#[test]
fn the_command_lists_each_device_that_is_open() {
    in_turn(|pid| {
        let [first, _second, _third] = [(); 3].map(|()| attachable());
        drop(first);
        devices_of(pid, 2);
        let ran = Folder::new().run(&format!("attach {pid}"));
        ran.assert_refused(1, &format!("tenure attach {pid} --device 1  (Host)"));
        assert!(!ran.stderr.contains("--device 2"), "{ran:?}");
    });
}

#[test]
fn the_trace_of_a_killed_program_ends() {
    let folder = Folder::new();
    let mut command = folder.command("--leak");
    let mut demo = command.env("TENURE_ATTACH", "1").stdout(Stdio::null()).spawn().unwrap();
    let trace = Reader::new(devices_of(demo.id(), 1)[0].connect().unwrap());
    demo.kill().and_then(|()| demo.wait()).unwrap();
    let mut trace = trace.unwrap();
    assert!(trace.all(|record| record.is_ok()) && !trace.is_complete());
    devices_of(demo.id(), 0);
}
