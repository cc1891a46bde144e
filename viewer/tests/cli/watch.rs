//! `watch`, on `vkcube` and on plain wgpu programs. Those are this binary again, in a role.

#![cfg(target_os = "linux")]

use std::{
    env,
    hint::black_box,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tenure::web::wgpu;

use crate::{
    outside::texture,
    run::{Folder, Ran},
};

const ROLE: &str = "TENURE_TEST_IS_WATCHED";
const SPIN: &str = "
@group(0) @binding(0) var<storage, read_write> sink: u32;
@compute @workgroup_size(32)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var x = id.x + 1;
    for (var at = 0u; at < 20000; at++) { x ^= x << 13; x ^= x >> 17; x ^= x << 5; }
    if x == 0 { sink = id.x; }
}";

/// In the watched process, runs `program` and exits. Otherwise, the command that watches that.
fn watching(folder: &Folder, options: &str, program: impl FnOnce()) -> Command {
    if env::var_os(ROLE).is_some() {
        drop(std::fs::remove_dir(folder.path("")));
        program();
        std::process::exit(0);
    }
    let mut command = folder.command(&format!("watch --no-window {options}--"));
    command.arg(env::current_exe().unwrap()).env(ROLE, "1").env("TMPDIR", folder.path(""));
    command.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
    command
}

fn lavapipe() -> (wgpu::Device, wgpu::Queue) {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends: wgpu::Backends::VULKAN,
        flags: wgpu::InstanceFlags::DEBUG | wgpu::InstanceFlags::VALIDATION,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let options =
        wgpu::RequestAdapterOptions { force_fallback_adapter: true, ..Default::default() };
    let adapter = pollster::block_on(instance.request_adapter(&options)).unwrap();
    pollster::block_on(adapter.request_device(&Default::default())).unwrap()
}

#[inline(never)]
fn cast_shadows(device: &wgpu::Device) -> wgpu::Texture {
    black_box(texture(device, "shadow map"))
}

/// Each frame keeps a texture, and frame 40 waits for a kernel of at least half a second.
fn sick_frames() {
    env_logger::builder().filter_level(log::LevelFilter::Warn).init();
    let (device, queue) = lavapipe();
    let source =
        wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(SPIN.into()) };
    let module = &device.create_shader_module(source);
    let (label, layout, entry_point, compilation_options, cache) = Default::default();
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label,
        layout,
        module,
        entry_point,
        compilation_options,
        cache,
    });
    let usage = wgpu::BufferUsages::STORAGE;
    let sink = device.create_buffer(&wgpu::BufferDescriptor {
        label,
        size: 4,
        usage,
        mapped_at_creation: false,
    });
    let entries = &[wgpu::BindGroupEntry { binding: 0, resource: sink.as_entire_binding() }];
    let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label,
        layout: &pipeline.get_bind_group_layout(0),
        entries,
    });
    let run = |name, workgroups| {
        let (began, mut encoder) =
            (Instant::now(), device.create_command_encoder(&Default::default()));
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
            label: Some(name),
            timestamp_writes: None,
        });
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.dispatch_workgroups(workgroups, 1, 1);
        drop(pass);
        queue.submit([encoder.finish()]);
        device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
        began.elapsed()
    };
    let (mut kept, mut quickest) = (Vec::new(), Duration::MAX);
    for frame in 0..60 {
        kept.push(cast_shadows(&device));
        quickest = quickest.min(run("draw", 16));
        if frame == 40 {
            run("solve", (16.0 / quickest.as_secs_f64()).min(65_535.0) as u32);
        }
        sleep(Duration::from_millis(10));
    }
    let report = device.generate_allocator_report().unwrap();
    println!(
        "\ntotals {}",
        json!([
            report.allocations.len(),
            report.total_allocated_bytes,
            report.total_reserved_bytes
        ])
    );
    std::process::exit(7);
}

fn own_calls(finding: &Value) -> Vec<&str> {
    let frames = finding["stack"].as_array().unwrap().iter().filter(|frame| frame["own"] == true);
    frames.filter_map(|frame| frame["function"].as_str()?.rsplit("::").next()).collect()
}

#[test]
fn a_wgpu_program_has_wgpus_own_totals_and_its_leak_and_stall_are_found() {
    let folder = Folder::new();
    let ran = Ran::of(&mut watching(&folder, "--record trace ", sick_frames));
    assert!(
        ran.status == 7 && ran.stderr.contains("\nLeak at ") && !ran.stdout.contains("Leak"),
        "{ran:?}"
    );
    // The layer of that version reports the source language of every shader.
    let complaints = ran
        .stderr
        .lines()
        .filter(|line| line.contains("VALIDATION") && !line.contains("InconsistentSpirv"));
    assert_eq!(Vec::from_iter(complaints), [""; 0]);

    let report = folder.json("report trace");
    let totals = ran.stdout.split_once("totals ").unwrap().1.lines().next().unwrap();
    let [allocations, allocated, reserved]: [u64; 3] = serde_json::from_str(totals).unwrap();
    assert_eq!(
        json!([report["live_buffers"], report["reserved_bytes"], report["complete"]]),
        json!([allocations, reserved, true])
    );
    // wgpu counts the padding before an allocation as part of it.
    assert!(allocated - report["live_bytes"].as_u64().unwrap() < 256, "{allocated}: {report:#}");
    let [leak, stall, ..] = &report["findings"].as_array().unwrap()[..] else {
        panic!("{report:#}")
    };
    assert_eq!(
        (&leak["label"], &own_calls(leak)[..2]),
        (&json!("shadow map"), &["texture", "cast_shadows"][..])
    );
    assert!(leak["site"].as_str().unwrap().contains("outside.rs:"), "{leak:#}");
    assert!(
        stall["work"][0]["name"] == "solve" && own_calls(stall).contains(&"sick_frames"),
        "{stall:#}"
    );
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 1, "its folder is left");
}

#[test]
fn vkcube_has_frames_and_no_finding_alone_or_above_the_validation_layer() {
    for option in ["--suppress_popups", "--validate"] {
        let folder = Folder::new();
        let mut command =
            folder.command("watch --record trace --no-window -- xvfb-run -a vkcube --c 100");
        let ran = Ran::of(command.arg(option).env_remove("WAYLAND_DISPLAY"));
        assert!(ran.status == 0 && !(ran.stdout + &ran.stderr).contains("VUID"), "{}", ran.stderr);
        let report = folder.json("report trace");
        assert_eq!(
            json!([report["marks"], report["caveats"], report["live_bytes"]]),
            json!([100, [], 0])
        );
        // A busy machine can hold any program up.
        assert!(
            report["findings"].as_array().unwrap().iter().all(|it| it["kind"] == "stall"),
            "{report:#}"
        );
        assert!(report["peak_live_bytes"].as_u64() > Some(1 << 18), "{report:#}");
    }
}

#[test]
fn several_devices_and_threads_each_have_a_trace_which_a_crash_cuts_off() {
    let folder = Folder::new();
    let mut command = watching(&folder, "--record trace ", || {
        let devices = [(lavapipe(), 8), (lavapipe(), 2)];
        std::thread::scope(|scope| {
            for ((device, _), count) in devices.iter().chain(&devices) {
                scope.spawn(move || {
                    (0..*count).for_each(|_| std::mem::forget(texture(device, "a \"tile\"\n")))
                });
            }
        });
        sleep(Duration::from_secs(1));
        rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL)
            .unwrap();
    });
    let ran = Ran::of(&mut command);
    assert!(
        ran.status == 137
            && ran.stderr.contains("Device 1, in process")
            && ran.stderr.contains("SIGKILL"),
        "{ran:?}"
    );
    for (file, textures) in [("trace", 16), ("trace.1", 4)] {
        let report = folder.json(&format!("report {file}"));
        assert_eq!(
            [&report["holders_at_peak"][0]["buffers"], &report["complete"]],
            [&json!(textures), &json!(false)]
        );
    }
}

#[test]
fn a_viewer_that_is_stopped_or_killed_never_holds_the_program_up() {
    let folder = Folder::new();
    let mut command = watching(&folder, "", || {
        let ((device, _queue), viewer) = (lavapipe(), rustix::process::getppid().unwrap());
        for signal in [rustix::process::Signal::STOP, rustix::process::Signal::KILL] {
            rustix::process::kill_process(viewer, signal).unwrap();
            (0..3000).for_each(|_| drop(texture(&device, "passing")));
        }
        println!("\nall done");
    });
    let mut viewer = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(viewer.stdout.take().unwrap()).lines();
    assert!(
        lines.any(|line| line.unwrap() == "all done") && viewer.wait().unwrap().code().is_none()
    );
}

#[test]
fn a_program_that_has_no_vulkan_or_cannot_start_is_told_apart() {
    let folder = Folder::with("data", "");
    let ran = folder.run("watch -- echo --hello");
    assert!(
        ran.status == 0
            && ran.stdout == "--hello\n"
            && ran.stderr.contains("echo made no Vulkan device"),
        "{ran:?}"
    );
    folder
        .run("watch -- ./missing")
        .assert_refused(127, "./missing cannot be started: No such file");
    folder
        .run("watch -- ./data")
        .assert_refused(126, "./data cannot be started: Permission denied");
    folder.run("watch --record no/trace -- echo").assert_refused(1, "cannot write");
    folder.run("watch --record data -- cat data").assert_refused(2, "would overwrite the input");
}
