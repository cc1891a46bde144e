//! Each buffer's life, pieced together from the events and the final state.
//!
//! PyTorch keeps only the last events, so a buffer may be older than all of them.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{
    frames::Caller,
    layout::{Act, Snapshot},
};

/// PyTorch rounds each request up to a multiple of this.
const ROUNDING: u64 = 512;

/// Entries are numbered from 1. Before them is the start, and after them the final state.
pub(super) type Moment = usize;
pub(super) const START: Moment = 0;

pub(super) struct Life {
    pub addresses: Range<u64>,
    pub caller: Caller,
    pub born: Moment,
    pub freed: Option<Moment>,
    /// When no stream used it any more.
    pub completed: Option<Moment>,
}

impl Life {
    fn complete(&mut self, moment: Moment) {
        self.freed.get_or_insert(moment);
        self.completed = Some(moment);
    }
}

/// Whatever the events say, the lives that go on past the end are those of the final state.
pub(super) fn reconstruct(snapshot: &Snapshot) -> Vec<Life> {
    let end = snapshot.entries.len() + 1;
    let mut lives = Vec::<Life>::new();
    // The last life at each address.
    let mut latest = FxHashMap::<u64, usize>::default();
    for (moment, entry) in (1..).zip(&snapshot.entries) {
        let Range { start, end } = entry.addresses;
        let addresses = start..start + (end - start).next_multiple_of(ROUNDING);
        let life = |born, caller| Life { addresses, caller, born, freed: None, completed: None };
        let known = latest.get(&start).map(|index| &mut lives[*index]);
        let new = match (entry.act, known) {
            (Act::Allocate, known) => {
                known.filter(|old| old.completed.is_none()).into_iter().for_each(|old| {
                    old.complete(moment);
                });
                life(moment, entry.caller.clone())
            }
            (Act::RequestFree, None) => {
                Life { freed: Some(moment), ..life(START, Caller::UNKNOWN) }
            }
            (Act::CompleteFree, None) => {
                Life { freed: Some(START), completed: Some(moment), ..life(START, Caller::UNKNOWN) }
            }
            (Act::RequestFree, Some(known)) => {
                known.freed.get_or_insert(moment);
                continue;
            }
            (Act::CompleteFree, Some(known)) if known.completed.is_none() => {
                known.complete(moment);
                continue;
            }
            _ => continue,
        };
        latest.insert(start, lives.len());
        lives.push(new);
    }

    // After a cut, anything may have happened between the last event and the final state.
    let is_continuous = !snapshot.is_cut_off;
    for block in &snapshot.blocks {
        let (addresses, caller) = (block.addresses.clone(), block.caller.clone());
        let known = latest.remove(&addresses.start).map(|index| &mut lives[index]);
        let born = if known.is_none() && is_continuous { START } else { end };
        if let Some(life) = known.filter(|life| life.completed.is_none()) {
            if is_continuous && life.freed.is_some() == block.is_pending {
                life.addresses = addresses;
                if life.caller.stack.is_none() {
                    life.caller = caller;
                }
                continue;
            }
            life.complete(end);
        }
        let freed = block.is_pending.then_some(born);
        lives.push(Life { addresses, caller, born, freed, completed: None });
    }
    for index in latest.into_values() {
        if lives[index].completed.is_none() {
            lives[index].complete(end);
        }
    }
    lives
}
