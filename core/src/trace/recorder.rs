//! Handing a device's events to whatever records them.

use std::{
    any::Any,
    collections::BTreeMap,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

use rustc_hash::FxHashMap;
use web_time::Instant;

use super::{
    event::{Event, Header},
    sink::Sink,
    survey::{Census, Occasion, Surveyor},
};
use crate::{foreign::Mutex, values::Process};

/// What a trace is of.
pub(crate) trait Subject: Send + Sync {
    fn recorder(&self) -> &Arc<Recorder>;

    fn header(&self) -> Header;

    /// Calls `start` with the events that rebuild its memory, which cannot change meanwhile.
    fn with_history(&self, start: &mut dyn FnMut(Vec<Event>));
}

#[derive(Default)]
pub(crate) struct Recorder {
    /// The one that has its threads.
    pub process: Process,
    on: AtomicBool,
    takes_stacks: AtomicBool,
    outlets: Mutex<Outlets>,
    surveyor: Mutex<Surveyor>,
    /// That of the device which this one draws for.
    principal: OnceLock<Arc<Self>>,
    /// What accepts viewers, for as long as the device is open.
    pub(super) listener: Mutex<Option<Box<dyn Any + Send>>>,
}

#[derive(Default)]
struct Outlets {
    sinks: Vec<Arc<Sink>>,
    /// The waits and shares going on. A program that hangs in one is just what a viewer attaches to.
    ongoing: BTreeMap<u64, Event>,
    begun: u64,
    /// Of the live buffers, for a trace that begins later.
    stacks: FxHashMap<u64, u32>,
    /// Likewise the allocations that are not Tenure's.
    outside: BTreeMap<u64, Event>,
}

/// Something that a trace shows from one event to another. Dropping this ends it.
pub(crate) struct Ongoing {
    recorder: Arc<Recorder>,
    number: u64,
    end: Event,
}

impl Outlets {
    fn distribute(&mut self, event: Event) {
        match event {
            Event::Allocate { buffer, stack: Some(stack), .. } => {
                _ = self.stacks.insert(buffer, stack)
            }
            Event::Free { buffer, .. } => _ = self.stacks.remove(&buffer),
            Event::Outside { number, .. } => _ = self.outside.insert(number, event.clone()),
            Event::OutsideEnd { number } => _ = self.outside.remove(&number),
            _ => {}
        }
        if let Some((last, others)) = self.sinks.split_last() {
            others.iter().for_each(|sink| sink.push(event.clone()));
            last.push(event);
        }
    }
}

impl Recorder {
    /// It becomes true only within [`Subject::with_history`], or while there is no history.
    #[inline]
    pub fn is_on(&self) -> bool {
        self.on.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn emit(&self, event: impl FnOnce() -> Event) {
        if self.is_on() {
            self.distribute(event());
        }
    }

    #[inline(never)]
    fn distribute(&self, event: Event) {
        if let Some(principal) = self.principal.get() {
            principal.emit(|| event.on_graphics());
        } else if self.process.is_current() {
            let event = self.with_stack(event);
            self.outlets.lock().distribute(event);
        }
    }

    fn with_stack(&self, mut event: Event) -> Event {
        if self.takes_stacks.load(Ordering::Relaxed)
            && let Some(stack) = event.stack_mut()
        {
            *stack = tenure_stacks::take();
        }
        event
    }

    /// Its device has no memory yet. It stays on, since a viewer may come for any buffer's stack.
    pub fn take_stacks(&self) {
        self.takes_stacks.store(true, Ordering::Relaxed);
        self.on.store(true, Ordering::Relaxed);
    }

    /// Sends all its events to `principal` from now on. Its device has no memory yet.
    pub fn report_to(&self, principal: &Arc<Self>) {
        self.principal.get_or_init(|| principal.clone());
        let censuses = std::mem::take(&mut self.surveyor.lock().censuses);
        censuses.into_iter().for_each(|census| principal.add_census(census));
        self.on.store(true, Ordering::Relaxed);
    }

    pub fn add_census(&self, census: Box<dyn Census>) {
        self.surveyor.lock().censuses.push(census);
    }

    pub fn mark(&self, label: &str) {
        if self.is_on() {
            self.survey(Occasion::Mark);
            self.distribute(Event::Mark { label: label.into() });
        }
    }

    pub(super) fn survey(&self, occasion: Occasion) {
        if !self.process.is_current() || self.outlets.lock().sinks.is_empty() {
            return;
        }
        let surveyor = match occasion {
            Occasion::Edge => Some(self.surveyor.lock()),
            _ => self.surveyor.try_lock(),
        };
        if let Some(mut surveyor) = surveyor {
            let events = surveyor.survey(occasion);
            let outlets = &mut *self.outlets.lock();
            events.into_iter().for_each(|event| outlets.distribute(event));
        }
    }

    /// For an event with times of its own. `event` is told when each trace began.
    pub fn emit_since(&self, event: impl Fn(Instant) -> Event) {
        if self.process.is_current() {
            self.outlets.lock().sinks.iter().for_each(|sink| sink.push(event(sink.began)));
        }
    }

    pub fn begin(self: &Arc<Self>, beginning: Event, end: Event) -> Ongoing {
        if let Some(principal) = self.principal.get() {
            return principal.begin(beginning.on_graphics(), end.on_graphics());
        }
        let beginning = self.with_stack(beginning);
        let outlets = &mut *self.outlets.lock();
        outlets.begun += 1;
        outlets.ongoing.insert(outlets.begun, beginning.clone());
        outlets.distribute(beginning);
        Ongoing { recorder: self.clone(), number: outlets.begun, end }
    }

    /// Gives `sink` the present state, and every event from then on.
    pub(super) fn restate(&self, sink: &Arc<Sink>, mut history: Vec<Event>) {
        let outlets = &mut *self.outlets.lock();
        for event in &mut history {
            if let Event::Allocate { buffer, stack, .. } = event {
                *stack = outlets.stacks.get(buffer).copied();
            }
        }
        let going_on = outlets.ongoing.values().chain(outlets.outside.values());
        if sink.restate(history.into_iter().chain(going_on.cloned())) {
            outlets.sinks.push(sink.clone());
            self.on.store(true, Ordering::Relaxed);
        }
    }

    pub(super) fn remove(&self, sink: &Arc<Sink>) {
        let sinks = &mut self.outlets.lock().sinks;
        sinks.retain(|known| !Arc::ptr_eq(known, sink));
        let is_wanted = !sinks.is_empty() || self.takes_stacks.load(Ordering::Relaxed);
        self.on.store(is_wanted, Ordering::Relaxed);
    }

    /// Oldest first.
    pub(super) fn sinks(&self) -> Vec<Arc<Sink>> {
        self.outlets.lock().sinks.clone()
    }

    pub fn stop_all(&self) {
        drop(self.listener.lock().take());
        self.survey(Occasion::Edge);
        let censuses = std::mem::take(&mut self.surveyor.lock().censuses);
        drop(censuses);
        for sink in self.sinks() {
            self.remove(&sink);
            drop(sink.close());
        }
    }
}

impl Drop for Ongoing {
    fn drop(&mut self) {
        if self.recorder.process.is_current() {
            let outlets = &mut *self.recorder.outlets.lock();
            outlets.ongoing.remove(&self.number);
            outlets.distribute(self.end.clone());
        }
    }
}
