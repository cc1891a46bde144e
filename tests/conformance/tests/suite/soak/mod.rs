//! Eight threads share buffers and queues under a tight budget, while a ninth trims the pool and
//! makes the driver fail. `TENURE_TEST_SOAK_SECONDS` says for how long.

mod worker;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use fastrand::Rng;
use libtest_mimic::Trial;
use parking_lot::Mutex;
use tenure::{BackendKind, Device, Kernel, KernelSource, Queue, Result, host};
use tenure_cuda_controls::{Failure, StandIn};
use worker::{Twin, Worker};

const THREADS: usize = 8;
const SLOTS: usize = 32;
const BUDGET: u64 = 12 << 20;
const PATIENCE: Duration = Duration::from_secs(120);
/// What the drivers' and the allocator's own caches may add after the first third.
const MOST_GROWTH: u64 = 64 << 20;

pub fn trials_on(backend: BackendKind) -> Vec<Trial> {
    let name = format!("{backend}::soak::no_wrong_byte_deadlock_leak_or_growth");
    vec![Trial::test(name, move || {
        let mut command = crate::process::child("soak", backend.name());
        let status = command.env("WGPU_VALIDATION", "0").status()?;
        if status.success() { Ok(()) } else { Err(status.into()) }
    })]
}

struct Shared {
    queues: Vec<Queue>,
    kernel: Kernel,
    slots: [Mutex<Option<Twin>>; SLOTS],
    steps: [AtomicU64; THREADS],
    checked_words: AtomicU64,
    refusals: AtomicU64,
    stop: AtomicBool,
}

pub fn run() -> Result<()> {
    let seconds = std::env::var("TENURE_TEST_SOAK_SECONDS").map_or(3, |text| text.parse().unwrap());
    let is_cuda = std::env::var("TENURE_BACKEND").is_ok_and(|name| name == "cuda");
    let stand_in = (is_cuda && StandIn::is_loaded()).then(StandIn::exclusive);
    let device = Device::open(&tenure::DeviceOptions::new().budget(BUDGET)).wait()?;
    let shared = Arc::new(Shared {
        queues: (0..4).map(|_| device.new_queue()).collect::<Result<_>>()?,
        kernel: device.kernel(KernelSource::wgsl(worker::ADD))?,
        slots: Default::default(),
        steps: Default::default(),
        checked_words: AtomicU64::new(0),
        refusals: AtomicU64::new(0),
        stop: AtomicBool::new(false),
    });
    let evict = device.on_pressure({
        let shared = shared.clone();
        // One time in four the allocation is left to fail.
        move |pressure| {
            let slot = &shared.slots[pressure.requested_bytes as usize / 4 % SLOTS];
            drop(
                slot.try_lock()
                    .filter(|_| pressure.live_bytes % 16 != 0)
                    .map(|mut twin| twin.take()),
            );
        }
    });
    let workers = Vec::from_iter((0..THREADS).map(|number| {
        let shared = shared.clone();
        thread::spawn(move || Worker::new(&shared, number).run())
    }));

    let (began, length) = (Instant::now(), Duration::from_secs(seconds));
    let (mut random, mut settled) = (Rng::with_seed(0), None);
    let mut last_seen = [(0, began); THREADS];
    while (began.elapsed() < length || last_seen.iter().any(|(steps, _)| *steps < 100))
        && !workers.iter().any(|worker| worker.is_finished())
    {
        thread::sleep(Duration::from_millis(random.u64(..10)));
        disturb(&device, stand_in.as_ref(), &mut random);
        for (steps, seen) in
            shared.steps.iter().map(|steps| steps.load(Relaxed)).zip(&mut last_seen)
        {
            *seen = if steps == seen.0 { *seen } else { (steps, Instant::now()) };
            assert!(seen.1.elapsed() < PATIENCE, "a thread is stuck");
        }
        if began.elapsed() > length / 3 {
            settled.get_or_insert_with(resident_bytes);
        }
    }
    let grown = resident_bytes().saturating_sub(settled.unwrap_or(u64::MAX));
    shared.stop.store(true, Relaxed);
    workers.into_iter().try_for_each(|worker| worker.join().unwrap())?;

    stand_in.iter().for_each(|driver| drop(driver.stop_failing()));
    host::Control::of(&device)
        .inspect(|control| control.fail_after(u64::MAX, host::Failure::Refusal));
    let [words, refusals] =
        [&shared.checked_words, &shared.refusals].map(|count| count.load(Relaxed));
    let steps: u64 = shared.steps.iter().map(|steps| steps.load(Relaxed)).sum();
    drop((shared, evict));
    device.idle().wait()?;
    device.trim();
    let stats = device.stats();
    println!(
        "{steps} steps, {words} words checked, {refusals} refusals, {} KiB of growth",
        grown >> 10
    );
    assert_eq!((stats.live_buffers, stats.reserved_bytes, stats.staging_bytes), (0, 0, 0));
    assert!(stats.peak_reserved_bytes <= BUDGET && words > 0 && refusals > 0, "{stats:?}");
    assert!(grown <= MOST_GROWTH || seconds < 60, "the process grew by {grown} bytes");
    Ok(())
}

/// Real drivers cannot be made to fail, so on those only the budget refuses.
fn disturb(device: &Device, stand_in: Option<&StandIn>, random: &mut Rng) {
    let (is_memory, spared) = (random.bool(), random.u64(..20));
    if random.u8(..4) == 0 {
        device.trim();
    } else if let Some(control) = host::Control::of(device) {
        let failure = if is_memory { host::Failure::OutOfMemory } else { host::Failure::Refusal };
        control.fail_after(spared, failure);
    } else if let Some(driver) = stand_in {
        const INVALID_VALUE: u32 = 1;
        const OUT_OF_MEMORY: u32 = 2;
        let (calls, error) = match is_memory {
            true => (["cuMemCreate", "cuMemHostAlloc", "cuMemSetAccess"], OUT_OF_MEMORY),
            false => (["cuLaunchKernel", "cuMemcpyAsync", "cuStreamWaitEvent"], INVALID_VALUE),
        };
        driver.fail(Failure::nth(1 + spared / 8).of(calls[random.usize(..3)]).with_error(error));
    }
}

/// 0 where the system does not tell.
fn resident_bytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let size = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
    size.map_or(0, |kib| kib.trim().parse::<u64>().unwrap() << 10)
}
