//! Learning that a batch is done, with no caller polling the device.

use std::{
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};
use tenure_core::backend::{Fault, Mark, Signal};

use crate::{device::Gpu, memory::refused};

/// Short work ends sooner than a sleep would, so the poller only yields for this long.
const EAGER: Duration = Duration::from_micros(250);
/// After that it sleeps for this fraction of the time waited, which bounds the delay that it adds.
const SLEEP_FRACTION: u32 = 32;
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

pub(crate) struct Completion {
    gpu: Gpu,
    shared: Arc<Shared>,
    poller: Option<JoinHandle<()>>,
}

struct Shared {
    signal: Signal,
    batches: Mutex<Batches>,
    changed: Condvar,
}

#[derive(Default)]
struct Batches {
    /// Each with the number of callbacks that it still awaits. They may come on any thread, in any order.
    running: VecDeque<(Mark, usize)>,
    finished: u64,
    closed: bool,
}

impl Completion {
    pub fn start(gpu: Gpu, signal: Signal) -> Result<Self, Fault> {
        let shared =
            Arc::new(Shared { signal, batches: Mutex::default(), changed: Condvar::new() });
        let poller = thread::Builder::new().name("tenure-wgpu".into()).spawn({
            let (shared, device) = (shared.clone(), gpu.device.clone());
            move || shared.poll_until_closed(&device)
        });
        Ok(Self { gpu, shared, poller: Some(poller.map_err(refused)?) })
    }

    /// Signals `mark` once the last submission is done and its staging is mapped again.
    pub fn watch(
        &self,
        mark: Mark,
        staging: impl ExactSizeIterator<Item = (wgpu::Buffer, wgpu::MapMode)>,
    ) {
        let mut batches = self.shared.batches.lock();
        let batch = batches.finished + batches.running.len() as u64;
        batches.running.push_back((mark, staging.len() + 1));
        drop(batches);
        for (buffer, mode) in staging {
            let shared = self.shared.clone();
            buffer.map_async(mode, .., move |mapped| match mapped {
                Ok(()) => shared.count_down(batch),
                Err(_) => {
                    shared.signal.lose("its wgpu device was destroyed or lost, and maps no staging")
                }
            });
        }
        let shared = self.shared.clone();
        self.gpu.queue.on_submitted_work_done(move || shared.count_down(batch));
        self.shared.changed.notify_one();
    }
}

impl Shared {
    fn count_down(&self, batch: u64) {
        let mut batches = self.batches.lock();
        let place = (batch - batches.finished) as usize;
        batches.running[place].1 -= 1;
    }

    // Not done in the callbacks: wgpu runs those inside any submit, where core holds the stream.
    fn signal_finished(&self) {
        let mut batches = self.batches.lock();
        let mut done = None;
        while let Some((mark, _)) = batches.running.pop_front_if(|(_, awaited)| *awaited == 0) {
            batches.finished += 1;
            done = Some(mark);
        }
        drop(batches);
        if let Some(mark) = done {
            self.signal.reach(mark);
        }
    }

    // wgpu's own blocking wait holds a lock that destroying any buffer needs, so one long kernel
    // would stop every other thread behind one trim.
    fn poll_until_closed(&self, device: &wgpu::Device) {
        let mut oldest = (u64::MAX, Instant::now());
        while !self.signal.is_lost() {
            let mut batches = self.batches.lock();
            self.changed
                .wait_while(&mut batches, |batches| batches.running.is_empty() && !batches.closed);
            if batches.running.is_empty() {
                return;
            }
            if oldest.0 != batches.finished {
                oldest = (batches.finished, Instant::now());
            }
            drop(batches);
            match oldest.1.elapsed() {
                waited if waited < EAGER => thread::yield_now(),
                waited => thread::sleep(LONGEST_SLEEP.min(waited / SLEEP_FRACTION)),
            }
            // wgpu panics if the driver reports an error here.
            if catch_unwind(AssertUnwindSafe(|| device.poll(wgpu::PollType::Poll))).is_err() {
                self.signal.lose("its driver failed while running work");
            }
            self.signal_finished();
        }
    }
}

impl Drop for Completion {
    fn drop(&mut self) {
        self.shared.batches.lock().closed = true;
        self.shared.changed.notify_one();
        // A task that the poller wakes may drop the device on the poller's own thread.
        if let Some(poller) =
            self.poller.take_if(|poller| poller.thread().id() != thread::current().id())
        {
            drop(poller.join());
        }
    }
}
