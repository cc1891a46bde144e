//! A history in Chrome's trace-event format, which Perfetto opens. It is streamed, an event a line.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, BinaryHeap, binary_heap::PeekMut},
    io::{self, Write},
    ops::Range,
};

use serde_json::{Value, json};
use tenure::trace::{Point, Verb};
use tenure_analysis::history::{Clock, History, Lease, NEVER, Queue, Queues, Time, extent};

const FIRST_LEASE_TRACK: usize = 200_000;
const IDLE_TRACK: usize = 99;
/// Each queue has three: for its submissions, its replays and its commands on the device.
const FIRST_QUEUE_TRACK: usize = 100;
const FIRST_WAIT_TRACK: usize = 100_000;

struct Export<'a, W> {
    history: &'a History,
    /// The format has only processes and threads, so a device is one and each track the other.
    process: u32,
    output: W,
    separator: &'static str,
    flows: u64,
}

pub(super) fn write(history: &History, output: impl Write) -> io::Result<()> {
    let mut export = Export { history, process: 1, output, separator: "", flows: 0 };
    write!(export.output, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
    export.device()?;
    if let Some(graphics) = &history.graphics {
        (export.history, export.process) = (&graphics.history, 2);
        export.device()?;
        export.leases(&graphics.leases, &history.queues)?;
    }
    writeln!(export.output, "\n]}}")?;
    export.output.flush()
}

impl<W: Write> Export<'_, W> {
    fn device(&mut self) -> io::Result<()> {
        let name = &self.history.source.device;
        self.emit(json!({"ph": "M", "name": "process_name", "args": {"name": name}}))?;
        self.counters()?;
        self.queues()?;
        self.idle_gaps()?;
        self.host_waits()?;
        self.moments()
    }

    /// Each goes on the first track that is free. `queues` are those of the device that lends.
    fn leases(&mut self, leases: &[Lease], queues: &Queues) -> io::Result<()> {
        let (mut busy, mut free) = (BinaryHeap::<Reverse<(Time, usize)>>::new(), BTreeSet::new());
        for lease in leases {
            let times = lease.times(queues);
            while let Some(first) = busy.peek_mut().filter(|first| first.0.0 <= times.start) {
                free.insert(PeekMut::pop(first).0.1);
            }
            if free.is_empty() {
                free.insert(FIRST_LEASE_TRACK + busy.len());
                self.name_track(FIRST_LEASE_TRACK + busy.len(), "leased buffers".into())?;
            }
            let track = free.pop_first().unwrap_or(FIRST_LEASE_TRACK);
            busy.push(Reverse((times.end, track)));
            let args = json!({"site": lease.site, "bytes": lease.bytes, "access": lease.access, "copied": lease.is_copied});
            self.slice(track, &lease.buffer, times, args)?;
        }
        Ok(())
    }

    fn counters(&mut self) -> io::Result<()> {
        let names = ["live", "awaiting fences", "reserved"];
        let mut shown = [None; 3];
        for level in self.history.levels.all() {
            let amounts = [level.live, level.pending, level.reserved];
            for ((name, shown), bytes) in names.iter().zip(&mut shown).zip(amounts) {
                if shown.replace(bytes) != Some(bytes) {
                    let ts = self.microseconds(level.time);
                    self.emit(
                        json!({"ph": "C", "name": name, "ts": ts, "args": {"bytes": bytes}}),
                    )?;
                }
            }
        }
        Ok(())
    }

    /// Slices of a track may not overlap, so each ends where the next begins, if not before.
    fn queues(&mut self) -> io::Result<()> {
        let queues = &self.history.queues;
        for (track, queue) in (FIRST_QUEUE_TRACK..).step_by(3).zip(&queues.all) {
            self.name_track(track, queue.to_string())?;
            for (index, work) in queue.work.iter().enumerate() {
                let next = queue.work.get(index + 1).map_or(NEVER, |next| next.time);
                let reached = queues.reached(work.fence);
                let in_flight = (reached != NEVER).then(|| reached.saturating_sub(work.time));
                let args =
                    json!({"site": work.site, "fence": work.fence, "in_flight_ns": in_flight});
                // Where the device has told its times, only those go by the kernel's name.
                let name =
                    [if queue.runs.is_empty() { "" } else { "submit " }, work.name()].concat();
                self.slice(track, &name, work.time..reached.min(next), args)?;
            }
            self.replays(track + 1, queue)?;
            self.runs(track + 2, queue)?;
        }
        queues.queue_waits.iter().try_for_each(|wait| {
            self.work_at(wait.waiter).map_or(Ok(()), |waiter| self.flow(wait.fence, waiter))
        })
    }

    fn replays(&mut self, track: usize, queue: &Queue) -> io::Result<()> {
        let replays = queue.work.iter().filter(|work| work.verb == Verb::Replay);
        let timed = replays.filter_map(|work| Some((work, extent(queue.runs.of(work.fence))?)));
        timed.enumerate().try_for_each(|(index, (work, times))| {
            if index == 0 {
                self.name_track(track, format!("{queue}: replays on the device"))?;
            }
            self.slice(track, work.name(), times, json!({"site": work.site, "fence": work.fence}))
        })
    }

    fn runs(&mut self, track: usize, queue: &Queue) -> io::Result<()> {
        if !queue.runs.is_empty() {
            self.name_track(track, format!("{queue}: on the device"))?;
        }
        queue.runs.iter().filter(|run| run.length() > 0).try_for_each(|run| {
            let site = self.history.queues.work_of(run.fence).map(|(_, work)| &work.site);
            self.slice(
                track,
                run.name(),
                run.times.clone(),
                json!({"site": site, "fence": run.fence}),
            )
        })
    }

    fn idle_gaps(&mut self) -> io::Result<()> {
        if self.history.queues.timed().is_some() {
            self.name_track(IDLE_TRACK, "device idle".into())?;
        }
        self.history
            .queues
            .idle()
            .try_for_each(|gap| self.slice(IDLE_TRACK, "idle", gap, json!({})))
    }

    fn host_waits(&mut self) -> io::Result<()> {
        for (track, row) in (FIRST_WAIT_TRACK..).zip(&self.history.queues.host_waits) {
            self.name_track(track, "host waits".into())?;
            for (index, wait) in row.iter().enumerate() {
                let next = row.get(index + 1).map_or(NEVER, |next| next.began);
                let args =
                    json!({"site": wait.site, "fence": wait.fence, "ended": wait.ended != NEVER});
                let name = format!("wait for {}", wait.object());
                self.slice(track, &name, wait.began..wait.ended.min(next), args)?;
                self.flow(wait.fence, (track, wait.began))?;
            }
        }
        Ok(())
    }

    fn moments(&mut self) -> io::Result<()> {
        let History { marks, failures, detours, gaps, lost, .. } = self.history;
        for (time, label) in marks {
            self.instant(*time, label, json!({}))?;
        }
        for (site, failure) in failures {
            let args = json!({"site": site, "requested_bytes": failure.requested});
            self.instant(failure.time, "out of memory", args)?;
        }
        for ((path, site), detours) in detours {
            let name = format!("slow path: {path}");
            detours
                .times
                .iter()
                .try_for_each(|at| self.instant(*at, &name, json!({"site": site})))?;
        }
        for (time, cause) in lost.iter() {
            self.instant(*time, "device lost", json!({"cause": cause}))?;
        }
        gaps.iter().try_for_each(|time| self.instant(*time, "events lost", json!({})))
    }

    /// The track and the start of the slice of the work that ends at `fence`.
    fn work_at(&self, fence: Point) -> Option<(usize, Time)> {
        let (queue, work) = self.history.queues.work_of(fence)?;
        Some((FIRST_QUEUE_TRACK + 3 * queue, work.time))
    }

    /// An arrow from the work that ends at `fence` to the slice that waits for it.
    fn flow(&mut self, fence: Point, to: (usize, Time)) -> io::Result<()> {
        let Some(from) = self.work_at(fence).filter(|from| from.1 < to.1) else { return Ok(()) };
        self.flows += 1;
        [("s", from), ("f", to)].into_iter().try_for_each(|(phase, (track, time))| {
            self.emit(json!({
                "ph": phase, "bp": "e", "cat": "wait", "name": "fence", "id": self.flows,
                "tid": track, "ts": self.microseconds(time),
            }))
        })
    }

    fn name_track(&mut self, track: usize, name: String) -> io::Result<()> {
        self.emit(json!({"ph": "M", "name": "thread_name", "tid": track, "args": {"name": name}}))
    }

    fn slice(&mut self, tid: usize, name: &str, times: Range<Time>, args: Value) -> io::Result<()> {
        let length = times.end.min(self.history.end).saturating_sub(times.start).max(1);
        let [ts, dur] = [times.start, length].map(|time| self.microseconds(time));
        self.emit(json!({"ph": "X", "name": name, "tid": tid, "ts": ts, "dur": dur, "args": args}))
    }

    fn instant(&mut self, time: Time, name: &str, args: Value) -> io::Result<()> {
        let ts = self.microseconds(time);
        self.emit(json!({"ph": "i", "s": "p", "name": name, "ts": ts, "args": args}))
    }

    /// Where there are no times, an event lasts a microsecond.
    fn microseconds(&self, time: Time) -> f64 {
        time as f64 / if self.history.source.clock == Clock::Events { 1.0 } else { 1000.0 }
    }

    fn emit(&mut self, mut event: Value) -> io::Result<()> {
        event["pid"] = self.process.into();
        write!(self.output, "{}\n{event}", std::mem::replace(&mut self.separator, ","))
    }
}
