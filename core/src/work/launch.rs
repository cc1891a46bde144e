//! Running a kernel, with a detour for each argument that the backend cannot take as it is.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{
    arguments::{Arguments, Content, Size, Slot},
    kernel::Compiled,
    plan::{Operation, Plan, Uses},
    queue::QueueCore,
    read::ReadBack,
    step::{Action, Intent, Use},
    write::Write,
};
use crate::{
    backend::{Fence, Object, Workgroups},
    ordering::allocation::{Contents, RawBuffer},
    trace::WaitReason,
    values::{Caller, Error, Result, SlowPath, overlap},
};

/// A launch whose arguments fit its kernel.
struct Dispatch<'a> {
    kernel: &'a Arc<Compiled>,
    slots: &'a [Slot<'a>],
    size: Size<'a>,
}

impl QueueCore {
    #[inline]
    pub fn launch(&self, arguments: &mut Arguments<'_>, caller: Caller) -> Result<Fence> {
        let kernel = arguments.kernel;
        self.device.health.check()?;
        self.device.check_owner(&kernel.device, || format!("kernel {:?}", kernel.name))?;
        let mut size = arguments.size()?;
        if let Size::From(counts) = size {
            arguments.kernel = kernel.for_indirect()?;
            if arguments.kernel.is_sized_on_host() && !self.is_capturing()? {
                size = Size::Count(self.read_counts(kernel, counts, caller)?.unwrap_or([0; 3]));
            }
        }
        let kernel = arguments.kernel;
        loop {
            let mut slots = SmallVec::new();
            arguments.fill_slots(&mut slots)?;
            match self.run(&Dispatch { kernel, slots: &slots, size }, caller) {
                // Fitted again, that argument takes a detour.
                Err(Error::BadLaunch { .. }) if slots.iter().any(Slot::has_lost_padding) => {}
                outcome => return outcome,
            }
        }
    }

    /// Waits for the grid that `counts` gives native code, unless that is to run nothing.
    #[cold]
    pub fn read_counts(
        &self,
        kernel: &Compiled,
        counts: &RawBuffer,
        caller: Caller,
    ) -> Result<Option<[u32; 3]>> {
        let (read, mut words) =
            (ReadBack::start(self, &counts.part(0, Workgroups::BYTES), caller)?, [0u32; 3]);
        self.device.note_slow_path(SlowPath::IndirectOnHost, Workgroups::BYTES, caller);
        read.finish(bytemuck::cast_slice_mut(&mut words), |fence| {
            fence.block(None, WaitReason::Read, caller)
        })?;
        let limit = self.device.info.capabilities.limits.workgroups;
        let own = kernel.own_grid(words.map(u64::from), None);
        let own = own.map(|count| u32::try_from(count).unwrap_or(0));
        Ok([words, own].iter().all(|it| Workgroups::are_runnable(*it, limit)).then_some(own))
    }
}

impl Operation for Dispatch<'_> {
    #[inline]
    fn uses<'a>(&'a self, uses: &mut Uses<'a>) {
        for slot in self.slots {
            if let Content::Buffer(raw, fit) = slot.content {
                let bytes = if fit.detour.is_none() { fit.bound_bytes } else { fit.bytes };
                uses.push(Use::part(raw, 0, bytes, intent(slot)));
            }
        }
        if let Size::From(counts) = self.size {
            uses.push(counts_in(counts, Intent::Read));
        }
    }

    #[inline]
    fn plan<'a>(&'a self, plan: &mut Plan<'a>) -> Result<()> {
        if matches!(self.size, Size::Count(count) if count.contains(&0)) {
            return Ok(());
        }
        if !self.slots.iter().all(Slot::is_ready) || self.written_counts().is_some() {
            return self.plan_detours(plan);
        }
        plan.do_directly(self.action(&self.kernel.program));
        Ok(())
    }
}

impl<'a> Dispatch<'a> {
    #[inline]
    fn action(&self, program: &'a Object) -> Action<'a> {
        let Self { kernel, slots, size } = *self;
        let count = if let Size::Count(count) = size { Some(count) } else { None };
        Action::Launch { kernel, program, slots, count }
    }

    /// The counts of an indirect launch, if it could change them as the backend sees it.
    #[inline]
    fn written_counts(&self) -> Option<&'a RawBuffer> {
        let Size::From(counts) = self.size else { return None };
        let (bytes, rules) = (counts_in(counts, Intent::Read).bytes, &self.kernel.device.rules);
        let mut written = self.slots.iter().filter(|slot| slot.writes()).filter_map(Slot::raw);
        let conflicts = |raw: &RawBuffer| {
            raw.shares_allocation(counts)
                && (rules.usage_per_object || overlap(&raw.range(), &bytes))
        };
        written.any(conflicts).then_some(counts)
    }

    /// Copies what the backend cannot take to temporaries, runs on those, and copies back.
    #[cold]
    fn plan_detours(&self, plan: &mut Plan<'a>) -> Result<()> {
        let sizes =
            self.slots.iter().filter(|slot| !slot.is_direct()).map(|slot| match slot.content {
                Content::Buffer(_, fit) => fit.bound_bytes,
                Content::Value(bytes) => (bytes.len() as u64).next_multiple_of(4),
            });
        let sizes = sizes.chain(self.written_counts().map(|_| Workgroups::BYTES));
        let mut temporaries = plan.make_temporaries(sizes, Contents::Zeros)?.iter();
        let (mut bound, mut copies_back) = (Uses::new(), Vec::new());
        for slot in self.slots {
            let temporary = (!slot.is_direct()).then(|| temporaries.next()).flatten();
            match (slot.content, temporary) {
                (Content::Value(_), None) => {}
                (Content::Value(data), Some(to)) => {
                    Write { to, data }.pieces().for_each(|(action, to)| plan.add(action, [to]));
                }
                (Content::Buffer(raw, fit), None) => {
                    if fit.is_padded_in_place() && !is_padding_clear(plan.queue, raw)? {
                        // Nobody else can see those bytes, so a read-only handle is no obstacle.
                        plan.add(
                            Action::ClearPadding,
                            [Use { raw, bytes: raw.padding(), intent: Intent::Modify }],
                        );
                    }
                    bound.push(Use::part(raw, 0, fit.bound_bytes, intent(slot)));
                }
                (Content::Buffer(raw, fit), Some(temporary)) => {
                    fit.detour.inspect(|path| plan.note_slow_path(*path, fit.bytes));
                    let copy = |from, to| {
                        [
                            Use::part(from, 0, fit.bytes, Intent::Read),
                            Use::part(to, 0, fit.bytes, Intent::Overwrite),
                        ]
                    };
                    if fit.bytes > 0 {
                        plan.add(Action::Copy, copy(raw, temporary));
                        copies_back.extend(slot.writes().then(|| copy(temporary, raw)));
                    }
                }
            }
            bound.extend(temporary.map(|temporary| Use::of(temporary, intent(slot))));
        }
        if let Size::From(counts) = self.size {
            let copy = temporaries.next().inspect(|copy| {
                let sides = [counts_in(counts, Intent::Read), counts_in(copy, Intent::Overwrite)];
                plan.add(Action::Copy, sides);
            });
            bound.push(counts_in(copy.unwrap_or(counts), Intent::Read));
        }
        let shortened = self
            .slots
            .iter()
            .filter(|slot| matches!(slot.content, Content::Buffer(_, fit) if fit.shortened));
        let program = match shortened.map(|slot| slot.index).collect::<Vec<_>>() {
            bindings if bindings.is_empty() => &self.kernel.program,
            bindings => plan.keep_program(self.kernel.shortened(bindings)?),
        };
        plan.add(self.action(program), bound);
        copies_back.into_iter().for_each(|uses| plan.add(Action::Copy, uses));
        Ok(())
    }
}

#[inline]
fn intent(slot: &Slot<'_>) -> Intent {
    if slot.writes() { Intent::Modify } else { Intent::Read }
}

fn counts_in(raw: &RawBuffer, intent: Intent) -> Use<'_> {
    Use::part(raw, 0, Workgroups::BYTES, intent)
}

/// Whether the rest of the buffer's last word is known to be zeros when the launch runs.
fn is_padding_clear(queue: &QueueCore, raw: &RawBuffer) -> Result<bool> {
    let cleared_end = raw.live(&mut raw.allocation.state.lock())?.uncleared_from;
    Ok(!queue.is_capturing()? && !raw.allocation.is_arena() && cleared_end >= raw.padding().end)
}
