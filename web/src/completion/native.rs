//! Natively, errors are known at once, and a thread polls for the end of work.
//!
//! wgpu's own blocking wait holds a lock that destroying any buffer needs, so one long kernel would
//! stop every other thread behind one trim. With a timeout it panics if another thread polls.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, Waker},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use tenure_core::{
    Fence,
    backend::{
        Deadline, Fault, Signal,
        exit::{self, InFlight},
        is_done,
    },
    extension::{Condvar, Mutex, contain, with_relief},
};
use wgpu::{ErrorFilter, PollType};

use super::{Answers, Purpose, Question};
use crate::{device::Gpu, handles::Handles};

/// Short work ends sooner than a sleep would, so the poller only yields for this long.
const EAGER: Duration = Duration::from_micros(250);
/// After that it sleeps for this fraction of the time waited, which bounds the delay that it adds.
const SLEEP_FRACTION: u32 = 32;
const LONGEST_SLEEP: Duration = Duration::from_millis(1);
/// How long a thread that waits polls for itself, before it leaves that to the poller.
const PATIENCE: Duration = Duration::from_millis(1);

const VIGIL_PERIOD: Duration = Duration::from_millis(4);

/// How long an answer may be missing before wgpu is first asked again.
const FIRST_DOUBT: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct State {
    asked: Condvar,
    /// A thread has just waited for its own work, so the next one probably will too.
    is_helped: AtomicBool,
    /// The last is the poller. Those before it were, until a callback of the application's waited on them.
    pollers: Mutex<Vec<JoinHandle<()>>>,
    /// Held from when the poller sees a question until it has seen the last answered.
    in_flight: Mutex<Option<InFlight>>,
}

impl Answers {
    /// There is new work to submit, or to report on.
    pub fn wake_poller(&self) {
        let questions = self.questions.lock();
        if !questions.open.is_empty() {
            self.platform.in_flight.lock().get_or_insert_with(InFlight::begin);
        }
        self.platform.asked.notify_all();
    }

    fn join_pollers(&self) {
        // Each stays listed while it runs, to tell whether it is the poller.
        while !self.platform.pollers.lock().iter().all(JoinHandle::is_finished) {
            thread::sleep(EAGER);
        }
        self.platform.pollers.lock().drain(..).for_each(|poller| drop(poller.join()));
    }

    fn is_on_any_poller(&self) -> bool {
        self.platform.pollers.lock().iter().any(is_current)
    }

    fn is_on_poller(&self) -> bool {
        self.platform.pollers.lock().last().is_some_and(is_current)
    }
}

fn is_current(thread: &JoinHandle<()>) -> bool {
    thread.thread().id() == thread::current().id()
}

impl Gpu {
    /// Starts a poller, in the place of any that there is.
    fn start_poller(&self) -> Result<(), Fault> {
        let (thread, gpu) = (thread::Builder::new().name("tenure-wgpu".into()), self.clone());
        let mut pollers = self.answers.platform.pollers.lock();
        pollers.retain(|poller| !poller.is_finished());
        let poller = thread.spawn(move || {
            let own = gpu.clone();
            with_relief(move || own.relieve_poller(), || Poller::new(&gpu).run());
        });
        pollers.push(poller.map_err(|error| Fault::Refused(format!("no thread: {error}")))?);
        Ok(())
    }

    fn relieve_poller(&self) {
        if self.answers.is_on_poller() {
            self.start_poller().unwrap_or_else(|fault| self.answers.lose(fault));
        }
    }

    /// Uses a thread that would block on `fence`.
    pub fn help(&self, fence: Fence, deadline: Option<Deadline>) {
        let Answers { questions, platform, .. } = &*self.answers;

        let mut questions = questions.lock();
        let is_earlier =
            |question: &Question| !question.mark.is_some_and(|mark| mark.covers(fence));
        let covering = questions.settled + questions.open.partition_point(is_earlier) as u64;
        questions.awaited = questions.awaited.max(covering + 1);
        drop(questions);

        let is_pending = || matches!(is_done(fence), Ok(false));
        if deadline.is_none() {
            // Polling here for a moment saves waking two threads.
            let _inside = exit::enter();
            self.submitter.submit_all();
            let began = Instant::now();
            while is_pending() && began.elapsed() < PATIENCE {
                self.poll();
                platform.is_helped.store(true, Ordering::Relaxed);
                if is_pending() {
                    thread::yield_now();
                }
            }
        }
        if is_pending() {
            platform.is_helped.store(false, Ordering::Relaxed);
            platform.asked.notify_all();
        }
    }
}

impl Handles {
    fn poll(&self) {
        let _inside = exit::enter();
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| self.device.poll(PollType::Poll))) {
            // wgpu panics if the driver reports an error here. Any other panic is a callback's.
            if panic
                .downcast_ref::<String>()
                .is_some_and(|it| it.starts_with("Error in Device::poll"))
            {
                self.answers.lose(Fault::Lost("its driver failed while running work".into()));
            }
            contain(|| drop(panic));
        }
        self.answers.report();
    }

    /// wgpu calls a list of callbacks in turn, so one of the application's that waits for Tenure's
    /// work may be keeping back the very answer. A new question gets into a new list.
    fn ask_again(&self) {
        let (answers, submitted) = (self.answers.clone(), self.answers.questions.lock().submitted);
        let _inside = exit::enter();
        self.queue.on_submitted_work_done(move || {
            let mut questions = answers.questions.lock();
            questions.vouched_for = questions.vouched_for.max(submitted);
        });
    }

    pub fn checked_for<T>(
        &self,
        purpose: Purpose,
        calls: impl FnOnce(&wgpu::Device) -> T,
    ) -> Result<T, Fault> {
        let _inside = exit::enter();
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

/// Submits what no caller does, and polls while any question is open.
struct Poller<'a> {
    gpu: &'a Gpu,
    /// The number of the oldest open question, and since when it has been that.
    oldest: (u64, Instant),
    next_doubt: Duration,
}

impl<'a> Poller<'a> {
    fn new(gpu: &'a Gpu) -> Self {
        Self { gpu, oldest: (u64::MAX, Instant::now()), next_doubt: FIRST_DOUBT }
    }

    fn run(mut self) {
        let Answers { questions, platform, signal } = &*self.gpu.answers;
        let Some(signal) = signal.get() else { return };
        exit::exempt_this_thread();
        loop {
            while !signal.is_lost() && self.step() {
                if !self.gpu.answers.is_on_poller() {
                    return;
                }
            }
            let mut questions = questions.lock();
            if questions.open.is_empty() || signal.is_lost() {
                *platform.in_flight.lock() = None;
                if questions.closed {
                    return;
                }
                let period = (questions.vigils > 0).then_some(VIGIL_PERIOD);
                platform.asked.wait(&mut questions, period);
                if questions.vigils > 0 && !questions.closed {
                    drop(questions);
                    self.gpu.poll();
                    if !self.gpu.answers.is_on_poller() {
                        return;
                    }
                }
            }
        }
    }

    /// Returns whether there was anything to do.
    fn step(&mut self) -> bool {
        let Answers { questions, platform, .. } = &*self.gpu.answers;
        let has_submitted = self.gpu.submitter.submit_next();
        let mut questions = questions.lock();
        if questions.open.is_empty() {
            return has_submitted;
        }
        if self.oldest.0 != questions.settled {
            (self.oldest, self.next_doubt) = ((questions.settled, Instant::now()), FIRST_DOUBT);
        }
        // Polling takes a core from the work, so it is done in a hurry only for someone.
        let is_awaited = questions.awaited > questions.settled;
        if !is_awaited {
            platform.asked.wait(&mut questions, Some(LONGEST_SLEEP));
        }
        drop(questions);
        let waited = self.oldest.1.elapsed();
        match waited {
            _ if !is_awaited => {}
            _ if platform.is_helped.swap(false, Ordering::Relaxed) => thread::sleep(EAGER),
            waited if waited < EAGER => thread::yield_now(),
            waited => thread::sleep(LONGEST_SLEEP.min(waited / SLEEP_FRACTION)),
        }
        if waited >= self.next_doubt {
            self.next_doubt = 2 * waited;
            self.gpu.ask_again();
        }
        self.gpu.poll();
        true
    }
}

/// Reports the end of work. Dropping it waits for that.
pub(crate) struct Completion {
    answers: Arc<Answers>,

    hears_of_loss: bool,
}

impl Completion {
    pub fn start(gpu: &Gpu, signal: Signal) -> Result<Self, Fault> {
        exit::watch();
        let answers = gpu.answers.clone();
        answers.signal.get_or_init(|| signal);
        // A device has one handler of each kind.
        if !gpu.adopted {
            answers.hear_of_loss(&gpu.device);
            answers.hear_of_errors(&gpu.device);
        }
        gpu.start_poller()?;
        Ok(Self { answers, hears_of_loss: !gpu.adopted })
    }

    /// Whether wgpu's report of the device's loss comes here.
    pub fn hears_of_loss(&self) -> bool {
        self.hears_of_loss
    }
}

impl Drop for Completion {
    fn drop(&mut self) {
        // A callback of the application's may drop the device on the poller's own thread.
        let is_on_poller = self.answers.is_on_any_poller();
        let mut questions = self.answers.questions.lock();
        (questions.closed, questions.abandoned) = (true, is_on_poller);
        drop(questions);
        self.answers.wake_poller();
        if !is_on_poller {
            self.answers.join_pollers();
            self.answers.signal.get().inspect(|signal| signal.wait_for_releases());
        }
    }
}
