//! Parts of Tenure beside the simplest thing that does their job, on any backend.

use std::{
    fs::{self, File},
    hint::black_box,
    io::{Read, Write},
};

use tenure::{Access, Device, DeviceOptions, FileBuffer, KernelSource};
use tenure_harness::{Outcome, Row, Target, expect, repeated};

use super::{Benchmark, INCREMENT, LAUNCHES, MIB, ROUNDS};

pub(super) const BENCHMARKS: &[Benchmark] = &[
    Benchmark { name: "arena", run: arena },
    Benchmark { name: "file", run: file },
    Benchmark { name: "recording", run: recording },
    Benchmark { name: "stacks", run: stacks },
    Benchmark { name: "timing", run: timing },
];

fn arena(device: &Device) -> Outcome<Vec<Row>> {
    const BUFFERS: u64 = 1000;
    const STEPS: u64 = 100;
    let queue = device.queue();
    let mut arena = queue.arena(1024 * BUFFERS)?;
    let ours = repeated(STEPS, || {
        (0..BUFFERS)
            .try_for_each(|_| arena.zeros::<u8>(1024).map(|buffer| drop(black_box(buffer))))?;
        Ok(arena.reset()?)
    });
    let pooled = repeated(STEPS * BUFFERS, || Ok(queue.zeros::<u8>(1024)?));
    let row = ROUNDS.compare(
        ["Allocate 1 KiB from an arena", "the pool"],
        STEPS * BUFFERS,
        ours,
        pooled,
    )?;
    Ok(vec![row.aiming_for(Target::Speed(2.0))])
}

/// Both sides read from the page cache into memory that has been used before.
fn file(device: &Device) -> Outcome<Vec<Row>> {
    let queue = device.queue();
    let bytes = device.largest_allocation().min(1024 * MIB);
    // Some processors read at under half the speed into memory that does not start on a page.
    let mut room = vec![7u8; bytes as usize + 4096];
    let skip = room.as_ptr().addr().wrapping_neg() % 4096;
    let contents = &mut room[skip..][..bytes as usize];
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(contents)?;
    let buffer = queue.unspecified::<u8>(bytes)?;
    let ours = || Ok(queue.load(&FileBuffer::open(file.path(), Access::Read)?, &buffer)?.wait()?);
    // A device in host memory has its pages from here on.
    queue.fill(&buffer, 1)?.wait()?;
    let extra_host_bytes = extra_host_bytes(ours)?;
    let theirs = || Ok(File::open(file.path())?.read_exact(contents)?);
    let row = ROUNDS.compare(
        ["Load a file of 1 GiB, or the largest buffer", "reading it into memory"],
        1,
        ours,
        theirs,
    )?;
    expect(queue.read(&buffer.view(bytes.saturating_sub(2)..)?).wait()?, vec![7, 7])?;
    Ok(vec![row.aiming_for(Target::Speed(0.8)).raising_host_memory(extra_host_bytes)])
}

/// A chain of launches on `device`, which is recorded to a file or not.
fn launches(device: &Device, is_recorded: bool) -> Outcome<impl FnMut() -> Outcome> {
    let queue = device.queue();
    let (kernel, buffer) = (device.kernel(KernelSource::wgsl(INCREMENT))?, queue.zeros::<u32>(64)?);
    Ok(move || {
        let file = is_recorded.then(tempfile::tempfile).transpose()?;
        let recording = file.map(|file| queue.device().record(file)).transpose()?;
        for _ in 0..LAUNCHES {
            queue.launch(&kernel).bind(&buffer).workgroups([1; 3]).submit()?;
        }
        queue.fence().wait()?;
        Ok(recording.map_or(Ok(()), |recording| recording.finish())?)
    })
}

fn recording(device: &Device) -> Outcome<Vec<Row>> {
    let names = ["A launch, while recording to a file", "not recording"];
    let row = ROUNDS.compare(names, LAUNCHES, launches(device, true)?, launches(device, false)?)?;
    Ok(vec![row.aiming_for(Target::Speed(1.0 / 1.1))])
}

fn stacks(device: &Device) -> Outcome<Vec<Row>> {
    const CALLS: u32 = 32;
    const BUFFERS: u64 = 10_000;
    #[inline(never)]
    fn deep<T>(calls: u32, work: &mut dyn FnMut() -> T) -> T {
        black_box(if calls == 0 { work() } else { deep(calls - 1, work) })
    }
    let options = DeviceOptions::new().backend(device.info().backend).index(device.info().index);
    let queue = Device::open(&options.stacks(true)).wait()?.queue();
    let mut ours = repeated(BUFFERS, || Ok(queue.zeros::<u8>(4096)?));
    let mut theirs = repeated(BUFFERS, || Ok(std::backtrace::Backtrace::force_capture()));
    let names =
        ["Allocate and free with a stack of over 32 calls", "`Backtrace::force_capture` alone"];
    let row =
        ROUNDS.compare(names, BUFFERS, || deep(CALLS, &mut ours), || deep(CALLS, &mut theirs))?;
    Ok(vec![row])
}

fn timing(device: &Device) -> Outcome<Vec<Row>> {
    let options = DeviceOptions::new().backend(device.info().backend).index(device.info().index);
    let timed = Device::open(&options.timing(true)).wait()?;
    if !timed.info().capabilities.timestamps {
        return Ok(Vec::new());
    }
    let names = ["A launch, recorded with the device's times", "recorded without them"];
    Ok(vec![ROUNDS.compare(names, LAUNCHES, launches(&timed, true)?, launches(device, true)?)?])
}

/// How far `work` raises the peak of the process's resident memory. Only Linux tells.
fn extra_host_bytes(work: impl FnOnce() -> Outcome) -> Outcome<Option<u64>> {
    let peak = || {
        let status = fs::read_to_string("/proc/self/status").ok()?;
        let kib =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
        Some(kib.trim().parse::<u64>().ok()? << 10)
    };
    const RESET_PEAK: &str = "5";
    let before = fs::write("/proc/self/clear_refs", RESET_PEAK).ok().and_then(|()| peak());
    work()?;
    Ok(before.zip(peak()).map(|(before, after)| after.saturating_sub(before)))
}
