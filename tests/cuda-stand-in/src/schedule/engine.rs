//! The threads that run work, and the ways in which a caller waits for it.
//!
//! Device work runs one operation at a time. A background thread gets to it late, on purpose; a
//! caller who waits runs it itself, so waiting costs no sleep. Host functions have their own thread,
//! because they may block.

use parking_lot::{Condvar, MutexGuard};

use super::{Clock, Moment, Slot, Work, execute};
use crate::abi::{CUresult, Status};
use crate::driver::{self, Driver, IN_HOST_FUNCTION, Locked};
use crate::objection::Offence;
use crate::process;

static PROGRESS: Condvar = Condvar::new();
static DEVICE_THREAD: Condvar = Condvar::new();
static HOST_THREAD: Condvar = Condvar::new();

#[derive(Default)]
pub struct Engine {
    started: bool,
    /// The device thread sleeps until it is woken.
    parked: bool,
    /// The device work that some thread is running, without the lock.
    running: Option<Moment>,
    /// Those that have not returned yet.
    host_functions: Vec<Moment>,
}

impl Engine {
    pub fn has_host_function_within(&self, clock: &Clock) -> bool {
        self.host_functions.iter().any(|&moment| clock.covers(moment))
    }
}

impl Driver {
    pub fn enqueue(&mut self, slot: Slot, work: Work) -> Moment {
        if !std::mem::replace(&mut self.engine.started, true) {
            spawn("stand-in device", device_thread);
            spawn("stand-in host", host_thread);
        }
        let on_host = matches!(work, Work::Host(_));
        let moment = self.streams.push(slot, work, self.call, self.serial);
        if on_host {
            self.engine.host_functions.push(moment);
        }
        if std::mem::take(&mut self.engine.parked) {
            DEVICE_THREAD.notify_one();
        }
        moment
    }

    /// Notes that the host has been told that `work` is done.
    pub fn learn(&mut self, work: &Clock) {
        self.streams.host.join(work);
        self.watches.end(&self.streams.host);
        self.object_to_host_writes();
    }

    pub fn object_to_host_writes(&mut self) {
        while let Some(change) = self.watches.take_change() {
            if !self.is_any_device_lost() {
                self.object(Offence::HostWrite, change);
            }
        }
    }

    fn finish(&mut self, moment: Moment) {
        self.streams.done.include(moment);
        PROGRESS.notify_all();
        self.offer_host_functions();
    }

    fn offer_host_functions(&self) {
        if !self.engine.host_functions.is_empty() {
            HOST_THREAD.notify_one();
        }
    }
}

/// Returns when `work` is done, without counting that as something that the caller was told.
pub fn wait(d: &mut Locked, work: &Clock) {
    let call = d.call;
    d.offer_host_functions();
    while !work.is_within(&d.streams.done) {
        if !step(d) {
            PROGRESS.wait(d);
        }
    }
    d.call = call;
}

pub fn synchronise(d: &mut Locked, work: &Clock, device: usize) -> Status {
    wait(d, work);
    d.learn(work);
    let pool = &mut d.devices[device].pool;
    pool.trim_to(pool.release_threshold as usize);
    d.health(device)
}

pub fn poll(d: &mut Driver, work: &Clock, device: usize) -> Status {
    d.health(device)?;
    if !work.is_within(&d.streams.done) {
        DEVICE_THREAD.notify_one();
        return Err(CUresult::NOT_READY);
    }
    d.learn(work);
    Ok(())
}

/// Returns when the operation that is running now, if any, has ended.
pub fn wait_for_running(d: &mut Locked) {
    if let Some(moment) = d.engine.running {
        while !d.streams.done.covers(moment) {
            PROGRESS.wait(d);
        }
    }
}

/// Returns when no operation is running. None starts while the lock is held.
pub fn wait_until_still(d: &mut Locked) {
    while d.engine.running.is_some() {
        PROGRESS.wait(d);
    }
}

pub fn run_what_can_run(d: &mut Locked) {
    while step(d) {}
}

/// For when something other than finished work may have unblocked a stream.
pub fn wake_all() {
    PROGRESS.notify_all();
    DEVICE_THREAD.notify_one();
    HOST_THREAD.notify_one();
}

fn step(d: &mut Locked) -> bool {
    if d.engine.running.is_some() {
        return false;
    }
    let Some(operation) = d.streams.pop(false) else { return false };
    let moment = operation.moment;
    d.engine.running = Some(moment);
    execute::run(d, operation);
    d.engine.running = None;
    d.finish(moment);
    true
}

fn spawn(name: &str, body: fn(&mut Locked)) {
    let thread = std::thread::Builder::new().name(name.into());
    if let Err(error) = thread.spawn(move || body(&mut driver::lock())) {
        process::fail(format_args!("cannot start a thread: {error}"));
    }
}

fn device_thread(d: &mut Locked) {
    loop {
        while !d.streams.has_queued_work() {
            d.engine.parked = true;
            DEVICE_THREAD.wait(d);
        }
        let delay = d.streams.dawdle();
        DEVICE_THREAD.wait_for(d, delay);
        d.offer_host_functions();
        while step(d) {
            MutexGuard::bump(d);
        }
    }
}

fn host_thread(d: &mut Locked) {
    IN_HOST_FUNCTION.set(true);
    loop {
        let Some(operation) = d.streams.pop(true) else {
            HOST_THREAD.wait(d);
            continue;
        };
        if let Work::Host(call) = operation.work {
            // The function may tell any thread that the work before it is done.
            d.learn(&operation.after);
            let health = d.health(operation.owner.device);
            MutexGuard::unlocked(d, || call.run(health));
        }
        d.engine.host_functions.retain(|&moment| moment != operation.moment);
        d.finish(operation.moment);
        DEVICE_THREAD.notify_one();
    }
}
