//! Runs one piece of device work, and checks what it touched against what came before.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use parking_lot::MutexGuard;
use tenure_ptx::{Fault, Launch};

use super::{KernelLaunch, Operation, Work};
use crate::abi::CUresult;
use crate::driver::{Driver, Locked};
use crate::memory::{Access, KernelView, Kind, Piece, Touch};
use crate::objection::Offence;
use crate::process;

pub fn run(d: &mut Locked, operation: Operation) {
    let lost = d.health(operation.owner.device).is_err();
    match &operation.work {
        Work::Free(start) => {
            d.require_idle(*start, operation.call, Some(&operation.after));
            d.remove_mapping(*start);
        }
        Work::Stamp(time) => _ = time.set(Instant::now()),
        Work::Host(_) | Work::Nothing => {}
        _ if lost => {}
        Work::Signal(semaphore, value) => semaphore.signal(*value),
        Work::Allocate(piece) => d.record(&operation, [(piece, Touch::Write)]),
        Work::Copy { to, from } => transfer(d, &operation, to, from, || copy(to, from)),
        Work::Fill { to, pattern } => transfer(d, &operation, to, &[], || {
            to.iter().for_each(|piece| piece.mapping.block.fill(piece.bytes.clone(), *pattern));
        }),
        Work::Launch(launch) => run_kernel(d, &operation, launch),
    }
    d.watches.device_has_written();
    d.object_to_host_writes();
}

fn transfer(
    d: &mut Locked,
    operation: &Operation,
    to: &[Piece],
    from: &[Piece],
    act: impl FnOnce(),
) {
    // Whoever freed the memory has met an objection already.
    if to.iter().chain(from).any(|piece| piece.mapping.removed.load(Relaxed)) {
        return;
    }
    if let (Some(first), Some(last)) = (to.first(), to.last())
        && first.is_shared()
    {
        d.watches.device_will_write(first.addresses().start..last.addresses().end);
    }
    MutexGuard::unlocked(d, act);
    let reads = from.iter().map(|piece| (piece, Touch::Read));
    d.record(operation, reads.chain(to.iter().map(|piece| (piece, Touch::Write))));
}

/// The two lists hold the same number of bytes, cut at different places.
fn copy(to: &[Piece], from: &[Piece]) {
    let mut sources =
        from.iter().map(|piece| (&piece.mapping.block, piece.bytes.clone())).peekable();
    for target in to {
        let mut offset = target.bytes.start;
        while offset < target.bytes.end
            && let Some((block, bytes)) = sources.peek_mut()
        {
            let len = bytes.len().min(target.bytes.end - offset);
            target.mapping.block.copy_from(offset, block, bytes.start..bytes.start + len);
            bytes.start += len;
            offset += len;
            sources.next_if(|(_, bytes)| bytes.is_empty());
        }
    }
}

fn run_kernel(d: &mut Locked, operation: &Operation, launch: &KernelLaunch) {
    let (outcome, refusal, accesses) = MutexGuard::unlocked(d, || {
        let parameters: Vec<&[u8]> = launch.parameters.iter().map(Vec::as_slice).collect();
        let KernelLaunch { grid, block, dynamic_shared_bytes, .. } = *launch;
        let shape = Launch { grid, block, dynamic_shared_bytes, parameters: &parameters };
        let mut view = KernelView::new(operation.owner, operation.serial);
        (launch.kernel.run(&shape, &mut view), view.refusal.take(), view.into_accesses())
    });
    d.record(operation, accesses.iter().map(|(piece, touch)| (piece, *touch)));
    let Err(fault) = outcome else { return };
    let (error, offence) = match fault {
        Fault::IllegalAddress { .. } => (CUresult::ILLEGAL_ADDRESS, Some(Offence::BadAddress)),
        Fault::Misaligned { .. } => (CUresult::MISALIGNED_ADDRESS, Some(Offence::BadAddress)),
        // A card reports a trap as surely as the stand-in does.
        Fault::Trap { .. } => (CUresult::LAUNCH_FAILED, None),
        _ => (CUresult::LAUNCH_FAILED, Some(Offence::Misuse)),
    };
    let lost = &mut d.devices[operation.owner.device].lost;
    if lost.is_some() {
        return;
    }
    *lost = Some(error);
    match (refusal, offence) {
        (Some((offence, why)), _) => d.object(offence, format_args!("{fault}: {why}")),
        (None, Some(offence)) => d.object(offence, fault),
        (None, None) => process::say(fault),
    }
}

impl Driver {
    /// Objects to the first of an operation's accesses that races.
    fn record<'a>(
        &mut self,
        operation: &Operation,
        accesses: impl IntoIterator<Item = (&'a Piece, Touch)>,
    ) {
        let Operation { moment, call, .. } = *operation;
        let mut clock = operation.after.clone();
        clock.include(moment);
        let mut race = None;
        for (Piece { mapping, bytes }, touch) in accesses {
            if mapping.kind == Kind::Pageable {
                continue;
            }
            mapping.uses.lock().include(moment);
            let mut history = mapping.block.history.lock();
            let found = history.record(bytes.clone(), Access { moment, call, touch }, &clock);
            race = race.or(found.map(|(offset, earlier)| (mapping, offset, touch, earlier)));
            if history.is_overgrown() {
                let mut horizon = self.streams.horizon();
                horizon.meet(&operation.after);
                history.prune(&horizon);
            }
        }
        if let Some((mapping, offset, touch, earlier)) = race {
            let describe = |access: Access| {
                let verb = if access.touch == Touch::Read { "read" } else { "write" };
                format!("a {verb} by {} on {}", access.call, self.streams[access.moment.slot])
            };
            let (this, that) = (describe(Access { moment, call, touch }), describe(earlier));
            let message =
                format!("nothing orders {this} and {that}, at byte {offset} of {mapping}");
            self.object(Offence::Race, message);
        }
    }
}
