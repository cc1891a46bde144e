//! A semaphore each way, and a thread that signals for whichever device is lost, so that the other
//! does not wait for ever.

use std::{
    os::fd::OwnedFd,
    sync::Arc,
    thread::{self, JoinHandle},
    time::Duration,
};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tenure_core::backend::{Fault, Graphics, Passed, Signal, downcast};

use crate::driver::{Context, Semaphore, Stream, is_forked};

/// How often the thread looks for a loss, while either device waits for the other.
const PERIOD: Duration = Duration::from_millis(50);

pub(super) struct Semaphores {
    computed: Semaphore,
    drawn: Semaphore,
    context: Arc<Context>,
}

pub(super) struct Timelines {
    watch: Arc<Watch>,
    thread: Option<JoinHandle<()>>,
}

struct Watch {
    semaphores: Arc<Semaphores>,
    graphics: Arc<dyn Graphics>,
    signal: Signal,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The highest values that are waited for.
    awaited: Passed,
    /// Whether the thread has seen them reached.
    is_settled: bool,
    is_closed: bool,
}

impl Timelines {
    pub fn import(
        context: &Arc<Context>,
        graphics: &dyn Graphics,
    ) -> Result<Option<Arc<Semaphores>>, Fault> {
        let Some(handles) = graphics.semaphores()? else { return Ok(None) };
        let [computed, drawn] =
            handles.map(|it| Semaphore::import(context, downcast::<OwnedFd>(&it)?));
        Ok(Some(Arc::new(Semaphores {
            computed: computed?,
            drawn: drawn?,
            context: context.clone(),
        })))
    }

    pub fn start(
        semaphores: Arc<Semaphores>,
        graphics: &Arc<dyn Graphics>,
        signal: Signal,
    ) -> Result<Self, Fault> {
        let (graphics, (state, changed)) = (graphics.clone(), Default::default());
        let watch = Arc::new(Watch { semaphores, graphics, signal, state, changed });
        let (thread, own) = (thread::Builder::new().name("tenure-drawing".into()), watch.clone());
        let thread = thread.spawn(move || own.run());
        let thread = thread.map_err(|error| Fault::Refused(format!("no thread: {error}")))?;
        Ok(Self { watch, thread: Some(thread) })
    }

    pub fn signal(&self, stream: &Stream) -> Result<u64, Fault> {
        let value = self.watch.state.lock().awaited.computed + 1;
        self.watch.semaphores.computed.signal(stream, value)?;
        self.note(|awaited| awaited.computed = value);
        Ok(value)
    }

    pub fn follow(&self, stream: &Stream, drawn: u64) -> Result<(), Fault> {
        self.watch.semaphores.drawn.wait(stream, drawn)?;
        self.note(|awaited| awaited.drawn = awaited.drawn.max(drawn));
        Ok(())
    }

    fn note(&self, change: impl FnOnce(&mut Passed)) {
        let mut state = self.watch.state.lock();
        change(&mut state.awaited);
        if std::mem::take(&mut state.is_settled) {
            self.watch.changed.notify_all();
        }
    }
}

impl Watch {
    fn run(&self) {
        let (mut state, mut rescued) = (self.state.lock(), 0);
        while !state.is_closed {
            self.changed.wait_while(&mut state, |state| state.is_settled && !state.is_closed);
            self.changed.wait_while_for(&mut state, |state| !state.is_closed, PERIOD);
            let awaited = state.awaited;
            let is_settled =
                MutexGuard::unlocked(&mut state, || self.settle(awaited, &mut rescued));
            state.is_settled = is_settled && state.awaited == awaited;
        }
    }

    /// Returns whether neither device waits for these values any more.
    fn settle(&self, awaited: Passed, rescued: &mut u64) -> bool {
        let Ok(passed) = self.graphics.passed() else {
            // The stream that waits cannot signal itself.
            let Semaphores { drawn, context, .. } = &*self.semaphores;
            let rescue = |stream: Stream| {
                drawn.signal(&stream, awaited.drawn).and_then(|()| stream.finish())
            };
            if *rescued < awaited.drawn && Stream::new(context).and_then(rescue).is_ok() {
                *rescued = awaited.drawn;
            }
            return *rescued >= awaited.drawn || self.signal.is_lost();
        };
        if passed.computed < awaited.computed && self.signal.is_lost() {
            self.graphics.stop_waiting(awaited.computed);
        }
        passed.computed >= awaited.computed && passed.drawn >= awaited.drawn
    }
}

impl Drop for Timelines {
    fn drop(&mut self) {
        if is_forked() {
            return std::mem::forget((self.thread.take(), self.watch.clone()));
        }
        self.watch.state.lock().is_closed = true;
        self.watch.changed.notify_all();
        drop(self.thread.take().map(JoinHandle::join));
        // The device may have been lost since the thread last looked.
        let awaited = self.watch.state.lock().awaited;
        self.watch.settle(awaited, &mut { u64::MAX });
    }
}
