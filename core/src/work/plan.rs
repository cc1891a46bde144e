//! From an operation to the steps that do it.

use std::{cell::OnceCell, ops::Range};

use smallvec::SmallVec;

use super::{
    queue::QueueCore,
    step::{Action, Step, Use},
};
use crate::{
    backend::{Fence, Object},
    ordering::allocation::{Contents, RawBuffer},
    values::{Caller, Result, SlowPath},
};

pub(crate) type Uses<'a> = SmallVec<[Use<'a>; 8]>;

/// What a call asks of a queue.
pub(crate) trait Operation {
    /// Names all the bytes that it reads and writes.
    fn uses<'a>(&'a self, uses: &mut Uses<'a>);

    /// Adds its steps, with the detours that the backend's rules call for.
    fn plan<'a>(&'a self, plan: &mut Plan<'a>) -> Result<()>;
}

/// What a plan's detours use, and nothing else does.
#[derive(Default)]
struct Temporaries {
    buffers: OnceCell<Vec<RawBuffer>>,
    program: OnceCell<Object>,
}

pub(crate) struct Plan<'a> {
    pub queue: &'a QueueCore,
    pub caller: Caller,
    /// The operation's own, and then those of its steps.
    uses: Uses<'a>,
    own_uses: usize,
    steps: SmallVec<[(Action<'a>, Range<usize>); 1]>,
    temporaries: &'a Temporaries,
}

impl<'a> Plan<'a> {
    /// Adds the step that does the whole operation.
    #[inline]
    pub fn do_directly(&mut self, action: Action<'a>) {
        self.steps.push((action, 0..self.own_uses));
    }

    pub fn add(&mut self, action: Action<'a>, uses: impl IntoIterator<Item = Use<'a>>) {
        let first = self.uses.len();
        self.uses.extend(uses);
        self.steps.push((action, first..self.uses.len()));
    }

    /// Makes the plan's temporary buffers, which it does once.
    pub fn make_temporaries(
        &self,
        sizes: impl IntoIterator<Item = u64>,
        contents: Contents,
    ) -> Result<&'a [RawBuffer]> {
        self.check_in_full()?;
        let made =
            sizes.into_iter().map(|bytes| self.queue.temporary(bytes, contents, self.caller));
        let made = made.collect::<Result<_>>()?;
        Ok(self.temporaries.buffers.get_or_init(|| made))
    }

    /// Keeps the one program that it runs in the place of its kernel's own.
    pub fn keep_program(&self, program: Object) -> &'a Object {
        self.temporaries.program.get_or_init(|| program)
    }

    pub fn note_slow_path(&self, path: SlowPath, bytes: u64) {
        self.queue.device.note_slow_path(path, bytes, self.caller);
    }

    fn check_in_full(&self) -> Result<()> {
        self.queue.check(&self.uses[..self.own_uses])
    }

    #[inline]
    fn submit(&self, is_captured: bool) -> Result<Fence> {
        let submit = |(action, uses): &(Action<'a>, Range<usize>)| {
            let step = Step { action, uses: &self.uses[uses.clone()] };
            match is_captured {
                true => self.queue.capture_step(step, self.caller),
                false => self.queue.submit_step(step, self.caller),
            }
        };
        if let [only] = &self.steps[..] {
            return submit(only);
        }
        // So that a mistake leaves nothing half done.
        self.check_in_full()?;
        self.steps.iter().try_fold(self.queue.fence(), |_, step| submit(step))
    }
}

impl QueueCore {
    /// Checks an operation, plans it, and submits the plan, or adds it to this thread's capture.
    #[inline]
    pub fn run(&self, operation: &impl Operation, caller: Caller) -> Result<Fence> {
        self.run_as(operation, self.is_capturing()?, caller)
    }

    /// For the end of something that began outside any capture.
    pub fn run_now(&self, operation: &impl Operation, caller: Caller) -> Result<Fence> {
        self.run_as(operation, false, caller)
    }

    #[inline]
    fn run_as(
        &self,
        operation: &impl Operation,
        is_captured: bool,
        caller: Caller,
    ) -> Result<Fence> {
        let (temporaries, uses, steps) =
            (&Temporaries::default(), SmallVec::new(), SmallVec::new());
        let mut plan = Plan { queue: self, caller, uses, own_uses: 0, steps, temporaries };
        operation.uses(&mut plan.uses);
        plan.own_uses = plan.uses.len();
        self.check_handles(&plan.uses)?;
        operation.plan(&mut plan)?;
        plan.submit(is_captured)
    }

    /// Like [`run_now`](Self::run_now), for an operation that is one step.
    pub fn run_step(&self, action: Action<'_>, uses: &[Use<'_>], caller: Caller) -> Result<Fence> {
        self.check_handles(uses)?;
        self.submit_step(Step { action: &action, uses }, caller)
    }
}
