//! Learning how work ended, with no caller polling the device.

#[cfg_attr(target_family = "wasm", path = "browser.rs")]
#[cfg_attr(not(target_family = "wasm"), path = "native.rs")]
mod platform;
mod verdict;

use std::{
    collections::VecDeque,
    sync::{Arc, OnceLock},
};

pub(crate) use platform::Completion;
use tenure_core::{
    backend::{Fault, Mark, Object, Signal},
    extension::Mutex,
};
pub(crate) use verdict::Verdict;
use web_time::Instant;

use crate::{
    handles::Handles,
    pace::{Load, Stopwatch},
    queries::Times,
};

/// The answers that wgpu owes. They come on any thread and in any order, and core is told of
/// them in the order of asking: work is not done until all calls before it are known to be good.
#[derive(Default)]
pub(crate) struct Answers {
    signal: OnceLock<Signal>,
    questions: Mutex<Questions>,
    platform: platform::State,
}

#[derive(Default)]
struct Questions {
    open: VecDeque<Question>,
    settled: u64,
    /// The questions before this number are about batches that have been submitted,
    submitted: u64,
    /// and those before this one about batches that wgpu has been asked again about, and says are done.
    vouched_for: u64,
    /// Somebody wants the answers to those before this one as soon as they come.
    awaited: u64,
    stopwatch: Stopwatch,
    vigils: usize,
    /// The stream is gone.
    closed: bool,
    /// It went without waiting for its work, and destroyed its staging.
    abandoned: bool,
}

struct Question {
    /// The end of the batch that it is about.
    mark: Option<Mark>,
    /// The size of the buffer that it is about.
    bytes: u64,
    /// The staging that the batch has used.
    staging: Vec<wgpu::Buffer>,
    times: Vec<Times>,
    missing_answers: usize,
    fault: Option<Fault>,
}

/// What is to be asked of wgpu once a batch is submitted.
pub(crate) struct Watch {
    pub number: u64,
    load: Load,
    staging: Vec<(wgpu::Buffer, wgpu::MapMode)>,
    _kept: Vec<Object>,
}

impl Watch {
    /// Has `mark` signalled once its batch is done and `staging` is mapped again. `kept` lasts until the
    /// batch is submitted.
    pub fn new(
        answers: &Answers,
        mark: Mark,
        load: Load,
        staging: Vec<(wgpu::Buffer, wgpu::MapMode)>,
        times: Vec<Times>,
        kept: Vec<Object>,
    ) -> Self {
        let buffers = staging.iter().map(|(buffer, _)| buffer.clone()).collect();
        Self { number: answers.ask(Some(mark), 0, buffers, times), load, staging, _kept: kept }
    }
}

/// Has the device polled now and then, for a callback that is none of the questions.
pub(crate) struct Vigil(Arc<Answers>);

impl Vigil {
    pub fn new(answers: &Arc<Answers>) -> Self {
        answers.questions.lock().vigils += 1;
        answers.wake_poller();
        Self(answers.clone())
    }
}

impl Drop for Vigil {
    fn drop(&mut self) {
        self.0.questions.lock().vigils -= 1;
    }
}

/// One of the answers to a question, on its way through wgpu.
struct Answer {
    answers: Arc<Answers>,
    number: u64,
    is_given: bool,
}

impl Answer {
    fn give(mut self, fault: Option<Fault>) {
        self.is_given = true;
        self.answers.answer(self.number, fault);
    }
}

impl Drop for Answer {
    // wgpu was about to call it, when a callback of the application's that came first panicked.
    fn drop(&mut self) {
        if !self.is_given && std::thread::panicking() {
            self.answers.answer(self.number, None);
        }
    }
}

impl Answers {
    /// Returns the question's number. It takes one answer, and one more for each buffer of `staging`.
    fn ask(
        &self,
        mark: Option<Mark>,
        bytes: u64,
        staging: Vec<wgpu::Buffer>,
        times: Vec<Times>,
    ) -> u64 {
        let (mut questions, missing_answers) = (self.questions.lock(), staging.len() + 1);
        questions.open.push_back(Question {
            mark,
            bytes,
            staging,
            times,
            missing_answers,
            fault: None,
        });
        let asked = questions.settled + questions.open.len() as u64;
        if !mark.is_some_and(Mark::is_routine) {
            questions.awaited = asked;
        }
        asked - 1
    }

    fn answer(&self, number: u64, fault: Option<Fault>) {
        let mut questions = self.questions.lock();
        if let Some(place) = number.checked_sub(questions.settled) {
            let question = &mut questions.open[place as usize];
            question.missing_answers -= 1;
            question.fault = question.fault.take().or(fault);
        }
        drop(questions);
        // Natively wgpu tells of a loss only after it has called the work done.
        if cfg!(target_family = "wasm") {
            self.report();
        }
    }

    pub fn is_settled(&self, number: u64) -> bool {
        number < self.questions.lock().settled
    }

    fn report(&self) {
        let Some(signal) = self.signal.get() else { return };
        let questions = &mut *self.questions.lock();
        let (mut done, mut failure) = (None, None);
        let is_mapped = |staging: &wgpu::Buffer| staging.get_mapped_range(..4).is_ok();
        while failure.is_none()
            && let Some(question) = questions.open.pop_front_if(|open| {
                open.missing_answers == 0
                    || (questions.settled < questions.vouched_for
                        && open.staging.iter().all(is_mapped))
            })
        {
            questions.settled += 1;
            match question.fault {
                None => {
                    question.times.into_iter().for_each(Times::report);
                    done = question.mark.or(done);
                }
                Some(fault) => failure = Some((fault, question.bytes)),
            }
        }
        if let Some(mark) = done {
            signal.reach(mark);
        }
        if let Some((fault, bytes)) = failure {
            signal.fail_late(fault, bytes);
        }
    }

    /// A call that nobody waits for has failed.
    pub fn lose(&self, fault: Fault) {
        self.signal.get().inspect(|signal| signal.fail_late(fault, 0));
    }

    /// Loses the device when wgpu says that it is lost.
    fn hear_of_loss(self: &Arc<Self>, device: &wgpu::Device) {
        let lose = self.loser();
        device.set_device_lost_callback(move |reason, message| match reason {
            wgpu::DeviceLostReason::Destroyed => lose("its wgpu device was destroyed"),
            wgpu::DeviceLostReason::Unknown => lose(&message),
        });
    }

    /// Loses the device for an error outside Tenure's own calls, where wgpu would panic.
    fn hear_of_errors(self: &Arc<Self>, device: &wgpu::Device) {
        let lose = self.loser();
        device.on_uncaptured_error(Arc::new(move |error| lose(&error.to_string())));
    }

    fn loser(self: &Arc<Self>) -> impl Fn(&str) + Send + Sync + use<> {
        let answers = Arc::downgrade(self);
        move |cause| {
            if let Some(signal) = answers.upgrade().as_ref().and_then(|open| open.signal.get()) {
                signal.lose(cause);
            }
        }
    }
}

impl Handles {
    /// Runs calls that may fail. Outside an error scope, wgpu would treat a failure as fatal.
    pub fn checked<T>(&self, calls: impl FnOnce(&wgpu::Device) -> T) -> Result<T, Fault> {
        self.checked_for(Purpose::Other, calls)
    }

    /// Asks wgpu to tell of the batch that was submitted last.
    pub fn watch(&self, Watch { number, load, staging, .. }: Watch) -> Result<(), Fault> {
        let unmappable = || Fault::Lost("its wgpu device was destroyed or lost".into());
        let answer = || Answer { answers: self.answers.clone(), number, is_given: false };
        let asked = self.checked(|_| {
            for (buffer, mode) in staging {
                let (answer, kept) = (answer(), buffer.clone());
                buffer.map_async(mode, .., move |mapped| {
                    // Dropping the last handle any sooner would have cancelled the mapping.
                    drop(kept);
                    let questions = answer.answers.questions.lock();
                    let abandoned =
                        questions.abandoned || (cfg!(target_family = "wasm") && questions.closed);
                    drop(questions);
                    answer.give((mapped.is_err() && !abandoned).then(unmappable));
                });
            }
            let (answer, submitted) = (answer(), Instant::now());
            self.queue.on_submitted_work_done(move || {
                answer.answers.questions.lock().stopwatch.note_end(
                    &load,
                    submitted,
                    Instant::now(),
                );
                answer.give(None);
            });
        });
        self.answers.questions.lock().submitted = number + 1;
        self.answers.wake_poller();
        asked.map_err(|_| unmappable())
    }
}

/// What calls are for, which decides what their failure means.
pub(crate) enum Purpose {
    #[cfg_attr(not(target_family = "wasm"), expect(dead_code, reason = "core knows the size"))]
    Buffer {
        bytes: u64,
    },
    #[cfg_attr(not(target_family = "wasm"), expect(dead_code, reason = "it is known at once"))]
    Kernel(Arc<Verdict>),
    Other,
}

impl Purpose {
    fn explain(&self, error: wgpu::Error) -> Fault {
        match (self, error) {
            (_, wgpu::Error::OutOfMemory { .. }) => Fault::OutOfMemory,
            (Self::Kernel(_), error) => Fault::Compile(error.to_string(), None),
            (_, error) => Fault::Refused(error.to_string()),
        }
    }
}
