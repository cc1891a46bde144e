//! Call stacks and findings, from real programs to `report`.

use std::{fs::File, hint::black_box, thread::sleep, time::Duration};

use serde_json::{Value, json};
use tenure::{BackendKind, Buffer, Device, DeviceOptions, KernelSource, Queue, Result};

use crate::run::Folder;

fn host(takes_stacks: bool) -> Device {
    let options = DeviceOptions::new().backend(BackendKind::Host).budget(16 << 20);
    Device::open(&options.stacks(takes_stacks)).wait().unwrap()
}

fn recorded(device: &Device, program: impl FnOnce(&Queue) -> Result<()>) -> Result<Folder> {
    let folder = Folder::new();
    let recording = device.record(File::create(folder.path("trace")).unwrap())?;
    program(&device.queue())?;
    recording.finish().map(|()| folder)
}

#[inline(never)]
fn scratch(queue: &Queue, len: u64) -> Result<Buffer<u32>> {
    black_box(queue.zeros(len))
}

#[inline(never)]
fn remember(queue: &Queue) -> Result<Buffer<u32>> {
    black_box(scratch(queue, 256))
}

/// The user's own functions in a finding's stack, without their modules and closures.
fn calls(finding: &Value) -> Vec<&str> {
    let frames = finding["stack"].as_array().unwrap().iter().filter(|frame| frame["own"] == true);
    let names = frames.filter_map(|frame| frame["function"].as_str()?.rsplit("::").next());
    names.filter(|name| !name.starts_with('{')).collect()
}

#[test]
fn each_kind_of_finding_has_its_stack_from_the_call_of_tenure_on() -> Result<()> {
    let device = host(true);
    let slow = KernelSource::host("slow", |_: &mut [u32]| sleep(Duration::from_millis(600)));
    let slow = device.kernel(slow)?;
    let folder = recorded(&device, |queue| {
        let (mut kept, mut last) = (Vec::new(), scratch(queue, 256)?);
        for _ in 0..20 {
            device.mark("frame");
            kept.push(remember(queue)?);
            last = scratch(queue, 256)?;
        }
        scratch(queue, 1 << 23).unwrap_err();
        queue.copy(&last.view(1..)?, &last.view(..255)?)?;
        queue.launch(&slow).bind(&last).workgroups([1; 3]).submit()?.wait()
    })?;
    let report = folder.json("report trace");
    let findings = report["findings"].as_array().unwrap();
    let kinds = Vec::from_iter(findings.iter().map(|finding| finding["kind"].as_str().unwrap()));
    assert_eq!(kinds, ["out_of_memory", "leak", "stall", "slow_path"]);
    for finding in findings {
        let innermost = &finding["stack"][0];
        let place = format!("{}:{}", innermost["file"].as_str().unwrap(), innermost["line"]);
        assert!(place.ends_with(finding["site"].as_str().unwrap()), "{finding:#}");
        assert!(calls(finding).iter().any(|call| call.starts_with("recorded")), "{finding:#}");
    }
    assert_eq!(
        (&calls(&findings[1])[..2], &findings[1]["buffers"]),
        (&["scratch", "remember"][..], &json!(19))
    );
    assert!(folder.run("report trace").stdout.contains("remember at "));
    Ok(())
}

#[test]
fn a_trace_that_begins_late_has_the_stacks_of_older_buffers_only_with_the_option() -> Result<()> {
    for takes_stacks in [true, false] {
        let device = host(takes_stacks);
        let _old = remember(&device.queue())?;
        let trace = recorded(&device, |_| Ok(()))?.read("trace");
        assert_eq!([trace.contains("remember"), trace.contains("\"stack\"")], [takes_stacks; 2]);
    }
    Ok(())
}

#[test]
fn a_site_in_a_registry_crate_gives_way_to_the_users_own_line() {
    let library = "/home/a/.cargo/registry/src/index/tensors-1.0.0/src/lib.rs";
    let frame = |frame, caller: Option<u32>, file| json!([1, {"frame": {"frame": frame, "caller": caller, "function": "f", "file": file, "line": 7}}]);
    let site = format!("{library}:7");
    let lines = [
        json!({"format": "tenure-trace", "version": 1, "backend": "host", "device": "d", "budget": null}),
        frame(0, None, "src/main.rs"),
        frame(1, Some(0), "src/scene.rs"),
        frame(2, Some(1), library),
        json!([2, {"allocate": {"buffer": 1, "bytes": 4, "kind": "device", "block": null, "site": site, "stack": 2}}]),
    ];
    let folder = Folder::with("trace", lines.map(|line| format!("{line}\n")).concat());
    assert_eq!(folder.json("report trace")["holders_at_peak"][0]["site"], "src/scene.rs:7");
}

#[test]
fn a_hitch_is_found_and_its_kernel_named_however_it_is_waited_for() -> Result<()> {
    type Wait = fn(&Queue, &Buffer<u32>) -> Result<()>;
    let ways: [Wait; 4] = [
        |queue, _| queue.fence().wait(),
        |queue, _| pollster::block_on(queue.fence().into_future()),
        |queue, _| {
            while !queue.fence().is_reached()? {}
            Ok(())
        },
        |queue, grid| {
            let mut read = queue.read(grid);
            while read.try_take().is_none() {
                sleep(Duration::from_millis(2));
            }
            Ok(())
        },
    ];
    for (way, wait) in ways.into_iter().enumerate() {
        let device = host(false);
        let kernel = |name, ms| {
            device.kernel(KernelSource::host(name, move |_: &mut [u32]| {
                sleep(Duration::from_millis(ms))
            }))
        };
        let kernels = [kernel("emit", 0)?, kernel("solve", 500)?, kernel("splat", 0)?];
        let folder = recorded(&device, |queue| {
            let grid = scratch(queue, 64)?;
            (0..30).try_for_each(|frame| {
                device.mark("frame");
                for kernel in kernels.iter().step_by(if frame == 20 { 1 } else { 2 }) {
                    queue.launch(kernel).bind(&grid).workgroups([1; 3]).submit()?;
                }
                sleep(Duration::from_millis(2));
                if frame == 20 { wait(queue, &grid) } else { queue.flush().map(drop) }
            })
        })?;
        let report = folder.json("report trace");
        let [stall] = &report["findings"].as_array().unwrap()[..] else {
            panic!("{way}: {report:#}")
        };
        assert_eq!(
            [&stall["work"][0]["name"], &stall["polled"]],
            [&json!("solve"), &json!(way > 0)]
        );
        assert!(folder.read("trace").lines().count() < 2000, "spinning has filled the trace");
    }
    Ok(())
}

#[test]
fn the_buffers_of_an_arena_have_their_own_labels_until_it_is_reset() -> Result<()> {
    let device = host(false);
    let mut arena = device.queue().arena(8192)?.labelled("frame");
    let _early = arena.zeros::<u8>(4096)?.labelled("vertices");
    let folder = recorded(&device, |_| {
        let _late = arena.zeros::<u8>(1024)?.labelled("indices");
        device.mark("full");
        arena.reset()
    })?;
    let diff = folder.json("diff trace --from mark:1 --to end");
    let changes = diff["changes"].as_array().unwrap().iter();
    let changes = Value::from_iter(
        changes.map(|it| json!([it["name"], it["before_bytes"], it["after_bytes"]])),
    );
    assert_eq!(
        changes,
        json!([["frame", 3072, 8192], ["indices", 1024, 0], ["vertices", 4096, 0]])
    );
    Ok(())
}

#[test]
fn a_run_that_is_too_short_to_tell_says_so() -> Result<()> {
    let folder = recorded(&host(false), |queue| remember(queue).map(drop))?;
    let ran = folder.run("report trace --fail-on-leak");
    assert!(ran.status == 0 && ran.stdout.contains("too short to tell"), "{ran:?}");
    assert!(!ran.stdout.contains("no leak"), "{ran:?}");
    Ok(())
}
