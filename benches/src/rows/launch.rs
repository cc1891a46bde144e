//! Many small launches, each of which reads what the last one wrote.

use tenure::{BackendKind, Buffer, Fence, Kernel, KernelSource, Queue};
use tenure_harness::{Figure, Outcome, Row, Target, expect, raw::Raw, repeat, way};

use super::{TENFOLD_SLACK, open};
use crate::{
    KIB, MIB, ROUNDS, Settings, heap, idle,
    peers::{STEP, WORDS, cubecl::Cube},
};

pub const LAUNCHES: u64 = 10_000;
const LAUNCHES_TO_A_GRAPH: u64 = 250;

pub fn step(queue: &Queue, kernel: &Kernel, input: &Buffer<u32>, output: &Buffer<u32>) -> Outcome {
    queue.launch(kernel).bind(input).bind(output).workgroups([1; 3]).submit()?;
    Ok(())
}

/// Submits an even number of launches, and gives the buffer that will hold that number.
pub fn chain(queue: &Queue, kernel: &Kernel, launches: u64) -> Outcome<(Buffer<u32>, Fence)> {
    let (even, odd) = (queue.zeros(WORDS)?, queue.zeros(WORDS)?);
    repeat(launches / 2, || {
        step(queue, kernel, &even, &odd).and(step(queue, kernel, &odd, &even))
    })?;
    Ok((even, queue.fence()))
}

fn checked_chain(queue: &Queue, kernel: &Kernel, launches: u64) -> Outcome {
    expect(queue.read(&chain(queue, kernel, launches)?.0).wait()?[0], launches as u32)
}

fn raw_chain(raw: &Raw<'_>, launches: u64, batch: u64) -> Outcome {
    let [even, odd] = [(); 2].map(|()| raw.buffer(4 * WORDS));
    let groups = [raw.bind([&even, &odd]), raw.bind([&odd, &even])];
    for start in (0..launches).step_by(batch as usize) {
        raw.launch_each(groups.iter().cycle().take(batch.min(launches - start) as usize));
    }
    expect(raw.word(&even, 0, true)?, launches as u32)
}

pub fn chains(settings: &Settings) -> Outcome<Vec<Row>> {
    let (device, launches) = (open(BackendKind::Wgpu)?, LAUNCHES * settings.scale);
    let (queue, raw) = (device.queue(), &Raw::under(&device, STEP)?);
    let kernel = device.kernel(KernelSource::wgsl(STEP))?;
    let by_hand = [256, 2000, launches].map(|batch| {
        way(format!("raw wgpu, {batch} to a pass"), move || raw_chain(raw, launches, batch))
    });
    let cube = Cube::at_its_best(&device, |cube| {
        let (even, odd) = (cube.zeros(), cube.zeros());
        for _ in 0..launches / 2 {
            cube.step(&even, &odd);
            cube.step(&odd, &even);
        }
        expect(cube.first_word(even)?, launches as u32)
    })?;
    let tenure = |launches| {
        let (queue, kernel) = (&queue, &kernel);
        move || checked_chain(queue, kernel, launches)
    };
    let (even, odd) = (queue.zeros(WORDS)?, queue.zeros(WORDS)?);
    let graph = queue.capture(|queue| {
        let mut sides =
            [(&even, &odd), (&odd, &even)].into_iter().cycle().take(LAUNCHES_TO_A_GRAPH as usize);
        sides.try_for_each(|(from, to)| {
            queue.launch(&kernel).bind(from).bind(to).workgroups([1; 3]).submit().map(drop)
        })
    })?;
    let replays = way("", || {
        queue.fill(&even, 0u32)?;
        repeat(launches / LAUNCHES_TO_A_GRAPH, || Ok(queue.replay(&graph)?))?;
        expect(queue.read(&even).wait()?[0], launches as u32)
    });
    let [(_, ours), (_, replayed), raw, cube] = ROUNDS
        .race(launches, [vec![way("", tenure(launches))], vec![replays], by_hand.into(), cube])?;
    let lengths = [10 * LAUNCHES, LAUNCHES].map(|length| vec![way("", tenure(length))]);
    let [(_, long), (_, short)] = ROUNDS.race(LAUNCHES, lengths)?;
    let row = || Row::new(format!("A launch, in a chain of {launches}"), ours);
    Ok(vec![
        row().beside(&raw.0, raw.1).aiming_for(Target::Within(1.2)),
        Row::new(format!("The same, in replays of {LAUNCHES_TO_A_GRAPH}"), replayed)
            .beside(raw.0, raw.1)
            .aiming_for(Target::Within(1.05)),
        row().beside(cube.0, cube.1).aiming_for(Target::Below),
        Row::new(format!("A launch, in a chain of {}", 10 * LAUNCHES), long.divided_by(10.0))
            .beside("in chains a tenth as long", short)
            .aiming_for(Target::Within(TENFOLD_SLACK)),
    ])
}

/// Each turn makes a temporary, launches into it and out of it, and frees it.
pub fn temporaries(settings: &Settings) -> Outcome<Vec<Row>> {
    const BATCH: usize = 50;
    let (device, turns) = (open(BackendKind::Wgpu)?, 1000 * settings.scale);
    let (queue, raw) = (device.queue(), &Raw::under(&device, STEP)?);
    let kernel = device.kernel(KernelSource::wgsl(STEP))?;
    let sizes = [4 * KIB, 64 * KIB, 256 * KIB, MIB].into_iter().cycle().take(turns as usize);
    let (sizes, result) = (&Vec::from_iter(sizes), 2 * turns as u32);

    let ours = way("", || {
        let total = queue.zeros(WORDS)?;
        for bytes in sizes {
            let temporary = queue.unspecified(bytes / 4)?;
            step(&queue, &kernel, &total, &temporary)?;
            step(&queue, &kernel, &temporary, &total)?;
        }
        expect(queue.read(&total).wait()?[0], result)
    });
    let by_hand = |name: String, batch| {
        vec![way(name, move || {
            let total = raw.buffer(4 * WORDS);
            for sizes in sizes.chunks(batch) {
                let temporaries = sizes.iter().map(|bytes| raw.buffer(*bytes));
                let groups =
                    temporaries.flat_map(|it| [raw.bind([&total, &it]), raw.bind([&it, &total])]);
                raw.launch_each(&Vec::from_iter(groups));
            }
            expect(raw.word(&total, 0, true)?, result)
        })]
    };
    let cube = Cube::at_its_best(&device, |cube| {
        let total = cube.zeros();
        for bytes in sizes {
            let temporary = cube.client.empty(*bytes as usize);
            cube.step(&total, &temporary);
            cube.step(&temporary, &total);
        }
        expect(cube.first_word(total)?, result)
    })?;
    let [(_, ours), idiomatic, batched, cube] = ROUNDS.race(
        turns,
        [
            vec![ours],
            by_hand("raw wgpu, a submit a turn".into(), 1),
            by_hand(format!("raw wgpu, {BATCH} turns to a pass"), BATCH),
            cube,
        ],
    )?;
    let row = |(peer, theirs): (String, _)| {
        Row::new("Make a temporary of 4 KiB to 1 MiB, launch twice, free it", ours)
            .beside(peer, theirs)
    };
    Ok(vec![
        row(idiomatic).aiming_for(Target::Speed(2.0)),
        row(batched),
        row(cube).aiming_for(Target::Below),
    ])
}

/// The heap allocations of the submitting thread, in [`LAUNCHES`] launches after as many others.
pub fn steady_allocations(queue: &Queue) -> Outcome<Figure> {
    let kernel = queue.device().kernel(KernelSource::wgsl(STEP))?;
    let (even, odd) = (queue.zeros(WORDS)?, queue.zeros(WORDS)?);
    let launch = || {
        repeat(LAUNCHES / 2, || {
            step(queue, &kernel, &even, &odd).and(step(queue, &kernel, &odd, &even))
        })
    };
    launch()?;
    queue.fence().wait()?;
    Ok(Figure::count(heap::count(launch)?.allocations))
}

pub fn heap(_: &Settings) -> Outcome<Vec<Row>> {
    let device = open(BackendKind::Wgpu)?;
    let (on_wgpu, raw) = (steady_allocations(&device.queue())?, Raw::under(&device, STEP)?);
    let by_hand = heap::count(|| raw_chain(&raw, LAUNCHES, 256))?;
    let work = |on| format!("Heap allocations in {LAUNCHES} steady launches, {on}");
    Ok(vec![
        Row::new(work("in core"), steady_allocations(&idle::open()?.queue())?)
            .aiming_for(Target::AtMost(0.0)),
        Row::new(work("with wgpu's own"), on_wgpu)
            .beside("raw wgpu, 256 to a pass", Figure::count(by_hand.allocations)),
    ])
}
