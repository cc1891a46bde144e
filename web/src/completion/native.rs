//! Natively, errors are known at once, and a thread polls for the end of work.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    task::{Context, Poll, Waker},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};
use tenure_core::{
    Fence,
    backend::{Fault, Mark, Signal},
};
use wgpu::{ErrorFilter, PollType};

use super::{Answers, Purpose, Question, exit};
use crate::device::Gpu;

/// Short work ends sooner than a sleep would, so the poller only yields for this long.
const EAGER: Duration = Duration::from_micros(250);
/// After that it sleeps for this fraction of the time waited, which bounds the delay that it adds.
const SLEEP_FRACTION: u32 = 32;
const LONGEST_SLEEP: Duration = Duration::from_millis(1);
/// How long a thread that waits polls for itself, before it leaves that to the poller.
const PATIENCE: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct State {
    asked: Condvar,
    /// A thread has just waited for its own work, so the next one probably will too.
    is_helped: AtomicBool,
    /// The questions before this number have had a thread block on them.
    awaited: AtomicU64,
    /// One report at a time, or a later fence could be reached before an earlier one's callbacks end.
    reporting: Mutex<()>,
}

impl Gpu {
    /// Polls for `fence` on this thread for a moment, which saves waking two.
    pub fn poll_briefly(&self, fence: Fence) {
        let Answers { signal, questions, platform } = &*self.answers;
        let questions = questions.lock();
        let covers = |question: &Question| question.mark.is_some_and(|mark| mark.covers(fence));
        let Some((place, signal)) = questions.open.iter().position(covers).zip(signal.get()) else {
            return;
        };
        platform.awaited.fetch_max(questions.settled + place as u64 + 1, Ordering::Relaxed);
        drop(questions);

        let began = Instant::now();
        while began.elapsed() < PATIENCE && poll(&self.device, signal) {
            platform.is_helped.store(true, Ordering::Relaxed);
            if let Some(_turn) = platform.reporting.try_lock() {
                self.answers.report();
            }
            if !matches!(fence.is_reached(), Ok(false)) {
                return;
            }
            thread::yield_now();
        }
        platform.is_helped.store(false, Ordering::Relaxed);
        platform.asked.notify_one();
    }

    pub fn checked_for<T>(
        &self,
        purpose: Purpose,
        calls: impl FnOnce(&wgpu::Device) -> T,
    ) -> Result<T, Fault> {
        let filters = [ErrorFilter::Internal, ErrorFilter::Validation, ErrorFilter::OutOfMemory];
        let [internal, validation, memory] =
            filters.map(|filter| self.device.push_error_scope(filter));
        let made = calls(&self.device);
        let errors = [memory, validation, internal].map(|scope| {
            match pin!(scope.pop()).poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(error) => error,
                Poll::Pending => None,
            }
        });
        errors.into_iter().flatten().next().map_or(Ok(made), |error| Err(purpose.explain(error)))
    }
}

/// Reports the end of work. Dropping it waits for that.
pub(crate) struct Completion {
    answers: Arc<Answers>,
    poller: Option<JoinHandle<()>>,
    hears_of_loss: bool,
}

impl Completion {
    pub fn start(gpu: &Gpu, signal: Signal) -> Result<Self, Fault> {
        exit::watch();
        let answers = gpu.answers.clone();
        answers.signal.get_or_init(|| signal.clone());
        // A device has one handler of each kind.
        if !gpu.adopted {
            answers.hear_of_loss(&gpu.device);
            answers.hear_of_errors(&gpu.device);
        }
        let poller = thread::Builder::new().name("tenure-wgpu".into()).spawn({
            let (answers, device) = (answers.clone(), gpu.device.clone());
            move || poll_until_closed(&answers, &device, &signal)
        });
        let poller = poller.map_err(|error| Fault::Refused(format!("no thread: {error}")))?;
        Ok(Self { answers, poller: Some(poller), hears_of_loss: !gpu.adopted })
    }

    /// Whether wgpu's report of the device's loss comes here.
    pub fn hears_of_loss(&self) -> bool {
        self.hears_of_loss
    }

    /// There is new work to report on.
    pub fn wake(&self) {
        self.answers.platform.asked.notify_one();
    }
}

// wgpu's own blocking wait holds a lock that destroying any buffer needs, so one long kernel
// would stop every other thread behind one trim. With a timeout it panics if another thread polls.
fn poll_until_closed(answers: &Answers, device: &wgpu::Device, signal: &Signal) {
    let mut oldest = (u64::MAX, Instant::now());
    while !signal.is_lost() {
        let mut questions = answers.questions.lock();
        answers.platform.asked.wait_while(&mut questions, |all| all.open.is_empty() && !all.closed);
        if questions.open.is_empty() {
            return;
        }
        if oldest.0 != questions.settled {
            oldest = (questions.settled, Instant::now());
        }
        // Polling takes a core from the work, so it is done in a hurry only for someone.
        let is_routine = |question: &Question| question.mark.is_some_and(Mark::is_routine);
        let is_awaited = answers.platform.awaited.load(Ordering::Relaxed) > questions.settled
            || !questions.open.iter().all(is_routine);
        if !is_awaited {
            answers.platform.asked.wait_for(&mut questions, LONGEST_SLEEP);
        }
        drop(questions);
        match oldest.1.elapsed() {
            _ if !is_awaited => {}
            _ if answers.platform.is_helped.swap(false, Ordering::Relaxed) => thread::sleep(EAGER),
            waited if waited < EAGER => thread::yield_now(),
            waited => thread::sleep(LONGEST_SLEEP.min(waited / SLEEP_FRACTION)),
        }
        if !poll(device, signal) {
            return;
        }
        let _turn = answers.platform.reporting.lock();
        answers.report();
    }
}

/// Returns false, and does nothing, if the process is exiting.
fn poll(device: &wgpu::Device, signal: &Signal) -> bool {
    // wgpu panics if the driver reports an error here.
    let polled =
        exit::unless_exiting(|| catch_unwind(AssertUnwindSafe(|| device.poll(PollType::Poll))));
    if let Some(Err(_)) = polled {
        signal.lose("its driver failed while running work");
    }
    polled.is_some()
}

impl Drop for Completion {
    fn drop(&mut self) {
        self.answers.questions.lock().closed = true;
        self.wake();
        // A task that the poller wakes may drop the device on the poller's own thread.
        if let Some(poller) =
            self.poller.take_if(|poller| poller.thread().id() != thread::current().id())
        {
            drop(poller.join());
        } else {
            self.answers.questions.lock().abandoned = true;
        }
    }
}
