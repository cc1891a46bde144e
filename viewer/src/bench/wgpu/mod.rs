//! The wgpu backend beside raw wgpu, on the same wgpu device.

mod transfer;

use tenure::{Device, KernelSource};
use tenure_harness::{Outcome, Row, Target, expect, raw::Raw, repeat, repeated, way};

use super::{Benchmark, INCREMENT, LAUNCHES, LAUNCHES_TO_A_GRAPH, MIB, REPLAYED, ROUNDS};

pub(super) const BENCHMARKS: &[Benchmark] = &[
    Benchmark { name: "allocate", run: allocate },
    Benchmark { name: "temporary", run: temporary },
    Benchmark { name: "launch", run: launch },
    Benchmark { name: "fence", run: fence },
    Benchmark { name: "transfer", run: transfer::run },
];

fn allocate(device: &Device) -> Outcome<Vec<Row>> {
    const TIMES: u64 = 50_000;
    let (queue, raw) = (device.queue(), Raw::under(device, INCREMENT)?);
    let ours = repeated(TIMES, || Ok(queue.zeros::<u8>(4096)?));
    let theirs = repeated(TIMES, || Ok(raw.buffer(4096)));
    let row = ROUNDS.compare(
        ["Allocate and free 4 KiB", "create_buffer and drop"],
        TIMES,
        ours,
        theirs,
    )?;
    Ok(vec![row.aiming_for(Target::Speed(5.0))])
}

fn temporary(device: &Device) -> Outcome<Vec<Row>> {
    const TIMES: u64 = 50;
    let (queue, raw) = (device.queue(), Raw::under(device, INCREMENT)?);
    let kernel = device.kernel(KernelSource::wgsl(INCREMENT))?;
    let variants = [
        ("A 16 MiB temporary: allocate, launch, wait, free", false),
        ("The same, where it must read as zeros", true),
    ];
    let rows = variants.map(|(work, zeroed)| {
        let ours = repeated(TIMES, || {
            let buffer =
                if zeroed { queue.zeros::<u32>(4 * MIB) } else { queue.unspecified(4 * MIB) }?;
            Ok(queue.launch(&kernel).bind(&buffer).workgroups([1; 3]).submit()?.wait()?)
        });
        let theirs = repeated(TIMES, || {
            raw.launch(&raw.bind([&raw.buffer(16 * MIB)]), 1);
            raw.wait(None)
        });
        let row = ROUNDS.compare([work, "a new wgpu buffer each time"], TIMES, ours, theirs)?;
        Ok(if zeroed { row } else { row.aiming_for(Target::Speed(10.0)) })
    });
    rows.into_iter().collect()
}

fn launch(device: &Device) -> Outcome<Vec<Row>> {
    const WORK: &str = "A launch, in a chain of 10,000";
    const BATCHED: &str = "batched by hand, 250 to a pass";
    let (queue, raw) = (device.queue(), Raw::under(device, INCREMENT)?);
    let kernel = device.kernel(KernelSource::wgsl(INCREMENT))?;
    let ours = || {
        let buffer = queue.zeros::<u32>(64)?;
        for _ in 0..LAUNCHES {
            queue.launch(&kernel).bind(&buffer).workgroups([1; 3]).submit()?;
        }
        expect(queue.read(&buffer).wait()?[63], LAUNCHES as u32)
    };
    let buffer = queue.zeros::<u32>(64)?;
    let graph = queue.capture(|queue| {
        let launch = |_| queue.launch(&kernel).bind(&buffer).workgroups([1; 3]).submit().map(drop);
        (0..LAUNCHES_TO_A_GRAPH).try_for_each(launch)
    })?;
    let replays = || {
        queue.fill(&buffer, 0)?;
        repeat(LAUNCHES / LAUNCHES_TO_A_GRAPH, || Ok(queue.replay(&graph)?))?;
        expect(queue.read(&buffer).wait()?[63], LAUNCHES as u32)
    };
    let bind_group = raw.bind([&raw.buffer(256)]);
    let in_batches_of = |launches| {
        let (raw, bind_group) = (&raw, &bind_group);
        move || {
            (0..LAUNCHES / launches).for_each(|_| raw.launch(bind_group, launches));
            raw.wait(None)
        }
    };
    Ok(vec![
        ROUNDS
            .compare([WORK, "one submit each"], LAUNCHES, ours, in_batches_of(1))?
            .aiming_for(Target::Speed(3.0)),
        ROUNDS.compare([WORK, BATCHED], LAUNCHES, ours, in_batches_of(250))?,
        ROUNDS.compare([REPLAYED, BATCHED], LAUNCHES, replays, in_batches_of(250))?,
    ])
}

fn fence(device: &Device) -> Outcome<Vec<Row>> {
    const TIMES: u64 = 200;
    let (queue, raw) = (device.queue(), &Raw::under(device, INCREMENT)?);
    let (kernel, buffer) = (device.kernel(KernelSource::wgsl(INCREMENT))?, queue.zeros::<u32>(64)?);
    let mut launches = 0;
    let ours = repeated(TIMES, || {
        launches += 1;
        Ok(queue.launch(&kernel).bind(&buffer).workgroups([1; 3]).submit()?.wait()?)
    });
    let bind_group = &raw.bind([&raw.buffer(256)]);
    let theirs = |name, spins| {
        way(
            name,
            repeated(TIMES, move || {
                raw.launch(bind_group, 1);
                if spins { raw.spin() } else { raw.wait(None) }
            }),
        )
    };
    let peers = [theirs("raw wgpu, spinning", true), theirs("raw wgpu, blocking", false)];
    let rows = ROUNDS.beside_each(
        "Launch the smallest kernel, and wait for it",
        TIMES,
        way("", ours),
        peers,
    )?;
    expect(queue.read(&buffer).wait()?[63], launches)?;
    Ok(rows)
}
