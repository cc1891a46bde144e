//! From the records of a Tenure trace to a history.

use std::io::BufRead;

use tenure_core::{
    Site,
    trace::{Event, Header, Point, Reader, Record, Verb, WaitReason},
};

use super::{
    Buffer, Clock, Graphics, History, Holds, HostWait, Lease, NEVER, Share, Source, Stack,
    Submission, Text, Time, Tool, Touch, parts::Part, queues::QueueWait,
};

/// More holds of one buffer at a time are not listed.
const MOST_HOLDS: usize = 16;

impl History {
    pub(crate) fn of(header: &Header) -> Self {
        Self::new(Source {
            device: header.device.clone(),
            backend: Some(if header.watched {
                "vulkan".into()
            } else {
                header.backend.to_string()
            }),
            budget: header.budget,
            clock: Clock::Nanoseconds,
            tool: if header.watched { Tool::Vulkan } else { Tool::Tenure },
        })
    }

    /// Reads a whole trace. One that is cut off is read up to the cut, and has a note that says so.
    pub(crate) fn read(input: impl BufRead) -> tenure_core::Result<Self> {
        let mut reader = Reader::new(input)?;
        let mut history = Self::of(reader.header());
        for record in &mut reader {
            history.apply(&record?);
        }
        if !history.complete {
            let line = reader.line();
            history
                .note(format!("The trace is cut off at line {line}; this is all before the cut."));
        }
        Ok(history)
    }

    pub(crate) fn apply(&mut self, Record(time, event): &Record) {
        self.apply_at(*time, event);
        self.follow_outside(event);
        let Some(graphics) = &mut self.graphics else { return };
        match event {
            Event::OnGraphics(event) if !matches!(**event, Event::Drawing(_)) => {
                graphics.history.apply_at(*time, event)
            }
            Event::Gap { .. } | Event::End => {
                graphics.end_all(self.now);
                graphics.history.apply_at(*time, event);
            }
            _ => {}
        }
        graphics.history.pass_time(self.end);
    }

    fn origin(
        &mut self,
        site: impl std::fmt::Display,
        stack: Option<u32>,
    ) -> (Text, Option<Stack>) {
        let stack = self.stacks.traced(stack);
        (self.own_site(site, stack), stack)
    }

    fn wait(&mut self, time: Time, fence: Point, site: &Site, stack: Option<u32>) -> HostWait {
        let (began, (site, stack)) = (self.tick(time), self.origin(site, stack));
        HostWait {
            began,
            ended: NEVER,
            fence,
            reason: WaitReason::Fence,
            site,
            stack,
            is_polled: true,
        }
    }

    fn apply_at(&mut self, time: Time, event: &Event) {
        if self.stated_at.is_none() || matches!(event, Event::Gap { .. }) {
            (self.stated_at, self.unstated_below) = (Some(time), u64::MAX);
        }
        match event {
            Event::Reserve { memory, kind, stack, .. } => {
                self.reserve(time, (*memory).into(), *kind);
                if self.source.tool == Tool::Vulkan {
                    let (site, stack) = self.origin("vkAllocateMemory", *stack);
                    self.memories.push(Buffer::of_memory(
                        (*memory).into(),
                        *kind,
                        site,
                        stack,
                        self.now,
                        self.tally.marks,
                    ));
                }
            }
            Event::Release { memory, .. } => {
                self.release(time, (*memory).into());
                if let Ok(index) =
                    self.memories.binary_search_by_key(&memory.segment.into(), |it| it.generation)
                {
                    self.memories[index].freed = self.now;
                }
            }
            Event::Allocate { buffer, bytes, kind, block, site, stack, .. } => {
                let ((site, stack), is_stated) =
                    (self.origin(site, *stack), self.stated_at == Some(time));
                let made = self.allocate(time, *buffer, *bytes, *kind, block.map(Into::into), site);
                // One that was known before a gap is older than this event.
                made.is_dated &= !is_stated || made.born < time;
                made.stack = stack;
                if is_stated {
                    self.change_holds(*buffer, |holds| *holds = Holds::default());
                } else {
                    self.unstated_below = self.unstated_below.min(*buffer);
                }
            }
            Event::Resize { buffer, bytes, block, .. } => {
                self.resize(time, *buffer, *bytes, block.map(Into::into));
            }
            Event::Frame { frame: number, caller, function, file, line, .. } => {
                let frame = self.frame(function, file.as_deref(), *line);
                self.stacks.define(*number, *caller, frame);
            }
            Event::Part { buffer, offset, bytes, label, site, stack, .. } => {
                let ((site, stack), label) = (self.origin(site, *stack), self.texts.intern(label));
                let (arena, offset, bytes, life) =
                    (*buffer, *offset, *bytes, self.tick(time)..NEVER);
                self.parts.begin(Part { arena, bytes, label, site, stack, offset, life });
            }
            Event::PartEnd { buffer, offset, .. } => {
                let now = self.tick(time);
                self.parts.end(now, *buffer, *offset);
            }
            Event::Handles { buffer, handles, views, .. } => {
                self.tick(time);
                let counts = Some((*handles, *views));
                self.change_holds(*buffer, |holds| holds.handles_and_views = counts);
            }
            Event::Hold { buffer, kind, site, .. } => {
                self.tick(time);
                let hold = (*kind, self.texts.intern(site));
                self.change_holds(*buffer, |holds| {
                    holds.open.push(hold);
                    holds.open.truncate(MOST_HOLDS);
                });
            }
            Event::HoldEnd { buffer, kind, .. } => {
                self.tick(time);
                self.change_holds(*buffer, |Holds { open, .. }| {
                    if let Some(index) = open.iter().position(|hold| hold.0 == *kind) {
                        open.remove(index);
                    }
                });
            }
            Event::Share { share, buffer, peer, received, access, site, .. } => {
                self.tick(time);
                let (peer, site) = (self.texts.intern(peer), self.texts.intern(site));
                let share =
                    Share { number: *share, peer, received: *received, access: *access, site };
                self.change_holds(*buffer, |holds| {
                    holds.shares.push(share);
                    holds.shares.truncate(MOST_HOLDS);
                });
            }
            Event::ShareEnd { share, buffer, .. } => {
                self.tick(time);
                self.change_holds(*buffer, |holds| {
                    holds.shares.retain(|each| each.number != *share)
                });
            }
            Event::Label { buffer, label, .. } => self.label(time, *buffer, label),
            Event::Free { buffer, awaits, site, .. } => {
                let site = site.as_ref().map(ToString::to_string);
                self.free(time, *buffer, awaits, site.as_deref());
            }
            Event::Submit { queue, fence, verb, kernel, launches, accesses, site, .. } => {
                let (time, site) = (self.tick(time), self.texts.intern(site));
                let kernel = kernel.as_ref().map(|kernel| self.texts.intern(kernel));
                if let (Verb::Launch, Some(kernel)) = (verb, &kernel) {
                    self.kernels.launch(kernel.clone(), 1);
                }
                for (kernel, times) in launches {
                    self.kernels.launch(self.texts.intern(kernel), *times);
                }
                let work = Submission { time, fence: *fence, verb: *verb, kernel, site };
                let queue = self.queues.submit(*queue, work);
                for each in accesses {
                    let Some(&index) = self.live.get(&each.buffer) else { continue };
                    let buffer = self.buffers.edit(index);
                    let touch = Touch { buffer: buffer.born, access: each.access, queue };
                    self.touches.push(&mut buffer.touches, time, touch);
                }
            }
            Event::Ran { fence, verb, kernel, start, end, .. } => {
                let now = self.tick(time);
                let times = now.min(*start)..now.min(*end);
                let kernel = kernel.as_ref().map(|kernel| self.texts.intern(kernel));
                if let Some(kernel) = &kernel {
                    self.kernels.run(kernel.clone(), times.end.saturating_sub(times.start));
                }
                if let Some((queue, _)) = self.queues.work_of(*fence) {
                    self.queues.all[queue].runs.push(times, *fence, *verb, kernel);
                }
            }
            Event::QueueWait { waiter, fence, .. } => {
                let wait = QueueWait { time: self.tick(time), waiter: *waiter, fence: *fence };
                self.queues.queue_waits.push(wait);
            }
            Event::Reach { fence, .. } => self.reach(time, *fence),
            Event::HostWait { wait: number, fence, reason, site, stack, .. } => {
                let wait = self.wait(time, *fence, site, *stack);
                self.queues.block(*number, HostWait { reason: *reason, is_polled: false, ..wait });
            }
            Event::Poll { fence, awaits, site, stack, .. } => {
                let poll = self.wait(time, *fence, site, *stack);
                // The work may end between the question and its event.
                if !self.queues.has_reached(*fence) {
                    self.queues.polls.note(poll, *awaits);
                }
            }
            Event::HostWake { wait, .. } => {
                let now = self.tick(time);
                self.queues.wake(now, *wait);
            }
            Event::Drawing(drawing) => {
                self.tick(time);
                self.graphics.get_or_insert_with(|| Box::new(Graphics::new(drawing)));
            }
            Event::HandOver { lease: number, buffer, bytes, access, copied, site, .. } => {
                let label = self.live.get(buffer).and_then(|at| self.buffers[*at].label.clone());
                let lease = Lease {
                    began: self.tick(time),
                    buffer: label
                        .unwrap_or_else(|| self.texts.intern(format_args!("buffer {buffer}"))),
                    bytes: *bytes,
                    access: *access,
                    is_copied: *copied,
                    site: self.texts.intern(site),
                    ended: NEVER,
                    fence: None,
                };
                self.graphics.iter_mut().for_each(|it| it.begin(*number, lease.clone()));
            }
            Event::HandBack { lease, fence, .. } => {
                let now = self.tick(time);
                self.graphics.iter_mut().for_each(|it| it.end(now, *lease, *fence));
            }
            Event::SlowPath { path, bytes, site, stack, .. } => {
                let (site, stack) = self.origin(site, *stack);
                self.detour(time, *path, *bytes, site, stack);
            }
            Event::OutOfMemory(failure) => {
                let (site, stack) = self.origin(&failure.site, failure.stack);
                self.fail(time, failure.requested_bytes, failure.budget, site).stack = stack;
            }
            Event::Lost { cause, .. } => {
                let now = self.tick(time);
                self.lost = Some((now, self.texts.intern(cause)));
            }
            Event::Mark { label, .. } => self.mark(time, label),
            Event::Gap { .. } => self.gap(time),
            Event::End => {
                self.tick(time);
                self.queues.polls.mark();
                self.finish();
            }
            _ => {
                self.tick(time);
            }
        }
    }
}
