//! What a device's handles share: one backend, one allocator, and the streams that queues run on.

use std::{
    ops::Deref,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
};

use super::stream::StreamCore;
use crate::{
    backend::{Backend, Driver, Fault, Graphics, Object, Owner, Rules, Signal, Stream},
    foreign::Mutex,
    memory::{allocator::Allocator, apart::Apart},
    trace::{Event, Header, Ongoing, Recorder, Subject, WaitReason, record_from_environment},
    values::{
        Caller, Capabilities, Deadline, DeviceInfo, DeviceOptions, Drawing, Error, Limits,
        MOST_STREAMS, Patience, Point, Result, Stats, StreamId, within,
    },
};

pub(crate) type MakeStream<'a> = &'a dyn Fn(Signal) -> Result<Box<dyn Stream>, Fault>;

// Fields drop in this order: streams finish before their memory goes, and that before the driver.
pub(crate) struct DeviceCore {
    streams: [OnceLock<Arc<StreamCore>>; MOST_STREAMS],
    pub allocator: Allocator,
    driver: Arc<Driver>,
    /// The number of queues made after the first, under the lock that guards making streams.
    queues_made: Mutex<u32>,
    /// No other device of the process has had it.
    pub number: u64,
    /// Kernels are held to what a browser accepts.
    pub portable: bool,
    /// Stands for the memory of empty buffers.
    pub no_memory: Object,
    /// Set before the application has the device, if its leases are for drawing.
    pub link: OnceLock<Link>,
}

/// A device's tie to the application's wgpu device.
pub(crate) struct Link {
    pub drawing: Drawing,
    /// The device that draws, unless that is this one.
    pub companion: Option<Arc<DeviceCore>>,
    pub sharing: Option<Sharing>,
    pub refuses_copies: bool,
}

/// What hands drawable memory over.
pub(crate) struct Sharing {
    pub graphics: Arc<dyn Graphics>,
    /// It takes only the signals and the waits, in the order of the drawing, so these hold up no
    /// work on other bytes.
    pub stream: StreamId,
    pub queue: u32,
}

impl Deref for DeviceCore {
    type Target = Driver;

    #[inline]
    fn deref(&self) -> &Driver {
        &self.driver
    }
}

impl DeviceCore {
    pub fn open(
        backend: Box<dyn Backend>,
        mut info: DeviceInfo,
        rules: Rules,
        options: &DeviceOptions,
    ) -> Result<Arc<Self>> {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        let number = OPENED.fetch_add(1, Ordering::Relaxed);
        let name = format!("{} ({} device #{number})", info.name, info.backend);
        restrict(&mut info.capabilities, options);
        let driver = Arc::new(Driver::new(backend, info, rules, name, options.is_timed()));
        driver.backend.census().into_iter().for_each(|census| driver.recorder.add_census(census));
        if options.takes_stacks() {
            driver.recorder.take_stacks();
        }
        if options.is_timed() && !driver.info.capabilities.timestamps {
            log::warn!("{} has no timestamps, so its work is not timed", driver.health.name);
        }
        let device = Arc::new(Self {
            streams: std::array::from_fn(|_| OnceLock::new()),
            allocator: Allocator::new(driver.clone(), options),
            driver,
            queues_made: Mutex::new(0),
            number,
            portable: options.portable || cfg!(target_family = "wasm"),
            no_memory: Arc::new(()),
            link: OnceLock::new(),
        });
        device.open_stream(None)?;
        if !options.is_companion {
            record_from_environment(&device.as_subject())?;
        }
        Ok(device)
    }

    pub fn as_subject(self: &Arc<Self>) -> Arc<dyn Subject> {
        self.clone()
    }

    /// The stream for a new queue, and that queue's number. `adopt` makes one of the application's.
    pub fn place_queue(
        self: &Arc<Self>,
        adopt: Option<MakeStream<'_>>,
    ) -> Result<(Arc<StreamCore>, u32)> {
        self.health.check()?;
        let mut made = self.queues_made.lock();
        let can_open =
            self.streams().count() < MOST_STREAMS && self.info.capabilities.concurrent_queues;
        let own = self.streams().filter(|stream| !stream.adopted && adopt.is_none());
        let stream = match own.min_by_key(|stream| (stream.queue_count(), !stream.is_idle())) {
            Some(stream) if !can_open || (stream.queue_count() == 0 && stream.is_idle()) => stream,
            _ => self.open_stream(adopt)?,
        };
        *made = made.wrapping_add(1);
        Ok((stream.clone(), *made))
    }

    fn open_stream(self: &Arc<Self>, adopt: Option<MakeStream<'_>>) -> Result<&Arc<StreamCore>> {
        let (open, remedy) =
            (self.streams().count(), "adopt each stream once, and clone its queue");
        within("the number of streams", open as u64 + 1, MOST_STREAMS as u64, remedy)?;
        let signal =
            Signal::new(Arc::<Self>::downgrade(self), StreamId(open as u8), self.health.clone());
        let stream = match adopt {
            Some(make) => make(signal.clone()),
            None => self.backend.stream(signal.clone()),
        };
        let stream = stream.map_err(|fault| self.explain(fault))?;
        self.add_stream(&signal);
        Ok(self.streams[open]
            .get_or_init(|| Arc::new(StreamCore::new(stream, signal, adopt.is_some()))))
    }

    pub fn first_stream(&self) -> &Arc<StreamCore> {
        self.streams[0].wait()
    }

    pub fn stream(&self, id: StreamId) -> &Arc<StreamCore> {
        self.streams[id.index()].wait()
    }

    pub fn streams(&self) -> impl Iterator<Item = &Arc<StreamCore>> {
        self.streams.iter().map_while(|stream| stream.get())
    }

    pub fn stats(&self) -> Stats {
        let mut stats = self.allocator.stats();
        self.counters.report(&mut stats);
        for stream in self.streams() {
            stats.launches_completed += stream.timeline.launches_done();
            stats.launches_submitted += stream.launches.load(Ordering::Relaxed);
        }
        if self.health.is_lost() {
            stats.launches_failed =
                stats.launches_submitted.saturating_sub(stats.launches_completed);
        }
        stats
    }

    /// Refuses something that `owner` made, unless that is this device.
    #[inline]
    pub fn check_owner(&self, owner: &Self, what: impl FnOnce() -> String) -> Result<()> {
        if std::ptr::eq(self, owner) {
            Ok(())
        } else {
            Err(self.wrong_device(owner.name(), what()))
        }
    }

    #[cold]
    pub fn wrong_device(&self, owner: Arc<str>, what: String) -> Error {
        Error::WrongDevice { what, owner, user: self.name() }
    }
}

fn restrict(capabilities: &mut Capabilities, options: &DeviceOptions) {
    capabilities.concurrent_queues &= !options.single_stream;
    let limits = &mut capabilities.limits;
    // Far from overflow, so that the pool can round sizes without checks.
    limits.buffer_bytes = limits.buffer_bytes.min(1 << 56) / 4 * 4;
    if options.portable {
        *limits = limits.least(&Limits::PORTABLE);
        (capabilities.f16, capabilities.subgroups) = (false, false);
        (capabilities.f64, capabilities.int64) = (false, false);
        (capabilities.float_atomics, capabilities.immediates) = (false, false);
    }
}

impl Owner for DeviceCore {
    fn name(&self) -> Arc<str> {
        self.health.name.clone()
    }

    fn flush(&self, stream: StreamId, patience: Patience) -> Result<()> {
        self.streams[stream.index()].get().map_or(Ok(()), |stream| stream.flush(self, patience))
    }

    fn note_wait(&self, fence: Point, reason: WaitReason, caller: Caller) -> Ongoing {
        let wait = self.counters.host_waits.increment();
        let beginning = Event::HostWait { wait, fence, reason, site: caller.into(), stack: None };
        self.recorder.begin(beginning, Event::HostWake { wait })
    }

    fn before_blocking(&self, fence: Point, deadline: Option<Deadline>) -> Result<()> {
        let helped =
            self.fence_at(fence).map(|fence| self.backend.before_blocking(fence, deadline));
        helped.unwrap_or(Ok(())).map_err(|fault| self.explain(fault))
    }

    fn out_of_memory_late(&self, bytes: u64) -> Error {
        self.allocator.out_of_memory_late(bytes)
    }
}

impl Subject for DeviceCore {
    fn recorder(&self) -> &Arc<Recorder> {
        &self.recorder
    }

    fn header(&self) -> Header {
        Header::new(&self.info, self.allocator.budget())
    }

    fn with_history(&self, start: &mut dyn FnMut(Vec<Event>)) {
        let Some(Link { drawing, companion: Some(companion), .. }) = self.link.get() else {
            return self.allocator.with_history(start);
        };
        companion.allocator.with_history(|theirs| {
            self.allocator.with_history(|mut events| {
                events.push(Event::Drawing(Box::new(drawing.clone())));
                events.extend(theirs.into_iter().map(Event::on_graphics));
                start(events);
            });
        });
    }
}

impl Drop for DeviceCore {
    fn drop(&mut self) {
        if self.health.is_forked() {
            // Their destructors would wait for the parent's threads, and remove its socket.
            self.streams.iter_mut().for_each(|stream| std::mem::forget(stream.take()));
            return std::mem::forget(self.health.clone());
        }
        // Fences outlive the device, so their work must start. A failure has become their error.
        self.streams().for_each(|stream| drop(stream.flush(self, Patience::MayWait)));
        self.streams.iter_mut().for_each(|stream| drop(stream.take()));
        self.recorder.stop_all();
    }
}

/// Keeps a device open through a count of its own, which other queues' buffers do not touch.
pub(crate) struct Anchor(Arc<Apart<Arc<DeviceCore>>>);

impl Anchor {
    pub fn new(device: Arc<DeviceCore>) -> Self {
        Self(Arc::new(Apart(device)))
    }

    /// Not `clone`, which is the device's.
    #[inline]
    pub fn share(&self) -> Self {
        Self(self.0.clone())
    }
}

impl Deref for Anchor {
    type Target = Arc<DeviceCore>;

    #[inline]
    fn deref(&self) -> &Arc<DeviceCore> {
        &self.0.0
    }
}
