//! Receiving. A thread that waits for a message reads the socket itself, which saves waking a second
//! one. The link's own thread reads when nobody has waited for a while.

use std::{sync::Arc, thread, time::Duration};

use tenure_core::{
    Result,
    backend::Deadline,
    extension::{MutexGuard, Section},
};

use super::{Link, MOST_MEMORIES, MOST_SHARES, Post, State, Topic};
use crate::{
    arrival::Arrival,
    import::Memory,
    message::{Message, Offer},
    system::Descriptor,
};

/// How long the link's thread leaves the socket to a thread that has waited on it.
const STANDING_BACK: Duration = Duration::from_millis(5);

/// A share that has been checked.
pub(crate) struct Delivery {
    pub offer: Offer,
    /// `None` if it has no bytes.
    pub memory: Option<Arc<Memory>>,
}

impl Link {
    pub fn wait_until(
        &self,
        is_done: impl Fn(&State) -> bool,
        deadline: Option<Deadline>,
    ) -> Result<()> {
        let state = &mut self.lock()?;
        while !is_done(state) {
            let timeout = deadline.map(Deadline::remaining).transpose()?;
            state.waits += 1;
            if state.reading || state.ended {
                self.changed.wait(state, timeout);
            } else {
                self.read(state, timeout);
            }
        }
        Ok(())
    }

    pub(super) fn keep_reading(&self) {
        let (state, mut waits) = (&mut self.state.lock(), 0);
        while !state.ended {
            if std::mem::replace(&mut waits, state.waits) != state.waits {
                MutexGuard::unlocked(state, || thread::sleep(STANDING_BACK));
            } else if state.reading {
                self.changed.wait(state, None);
            } else {
                self.read(state, None);
            }
        }
    }

    fn read(&self, state: &mut MutexGuard<'_, State>, timeout: Option<Duration>) {
        // A release callback may wait for the link, so it must not run in this thread's turn to read.
        let turn = Section::enter();
        state.reading = true;
        let outcome = match MutexGuard::unlocked(state, || self.socket.receive(timeout)) {
            _ if state.ended => Ok(()),
            Arrival::Message(message, descriptor) => self.act_on(state, message, descriptor),
            Arrival::Nonsense(problem) => Err(problem),
            Arrival::Gone => {
                self.end(state, false);
                Ok(())
            }
            Arrival::Nothing => Ok(()),
        };
        if let Err(problem) = outcome {
            self.fail(state, &format!("it sent {problem}"), format!("it was sent {problem}"));
        }
        state.reading = false;
        self.announce(state);
        drop(turn);
        // Or the callbacks would wait for this thread's next turn to end.
        MutexGuard::unlocked(state, || ());
    }

    /// `Err` completes "it sent ...".
    fn act_on(
        &self,
        state: &mut MutexGuard<'_, State>,
        message: Message,
        descriptor: Option<Descriptor>,
    ) -> Result<(), String> {
        match message {
            Message::Release { share, spoiled } => {
                let lent =
                    (share < state.first_unsent()).then(|| state.lent.remove(&share)).flatten();
                let lent = lent
                    .ok_or_else(|| format!("a release of share {share}, which it does not hold"))?;
                if spoiled {
                    let error = self.disconnected("its device failed as it wrote");
                    MutexGuard::unlocked(state, || lent.abandon(error, true));
                } else if lent.note_release() {
                    self.post(state, Post::doing(|| lent.take_back(), Some(share)));
                } else {
                    MutexGuard::unlocked(state, || lent.take_back());
                }
                state.tasks.wake(Topic::Share(share));
            }
            Message::Leave => {
                state.closed_there = true;
                self.end(state, true);
            }
            // A peer that never reads would make its releases pile up here.
            Message::Share(_) if state.outbox.len() >= 4 * MOST_SHARES => {
                return Err("shares, and reads none of their releases".into());
            }
            Message::Share(offer) if state.closed_here && state.failure.is_none() => {
                self.send_release(state, offer.share, false)
            }
            // After a failure they are given back when this end leaves.
            Message::Share(_) | Message::Forget { .. }
                if state.closed_here || state.failure.is_some() => {}
            Message::Share(offer) => state.accept(offer, descriptor)?,
            Message::Forget { memory } => {
                let known = state.memories.remove(&memory);
                known.ok_or_else(|| format!("the end of the unknown memory {memory}"))?;
            }
            Message::Close { reason } if reason.is_empty() => state.closed_there = true,
            Message::Close { reason } => {
                state
                    .failure
                    .get_or_insert(self.disconnected(format!("it gave up, saying {reason:?}")));
            }
        }
        Ok(())
    }
}

impl State {
    fn accept(&mut self, offer: Offer, descriptor: Option<Descriptor>) -> Result<(), String> {
        if self.closed_there {
            return Err("a share after closing".into());
        }
        if offer.share <= self.last_received {
            return Err(format!("the stale share {}, after {}", offer.share, self.last_received));
        }
        if self.borrowed >= MOST_SHARES {
            return Err(format!("more than {MOST_SHARES} shares at a time"));
        }
        let id = offer.memory;
        if let Some(descriptor) = descriptor {
            if id == 0 || self.memories.contains_key(&id) {
                return Err(format!("a descriptor for memory {id}, which takes none"));
            }
            if self.memories.len() >= MOST_MEMORIES {
                return Err(format!("more than {MOST_MEMORIES} memories at a time"));
            }
            self.memories.insert(id, (Arc::new(Memory::new(&offer, descriptor)?), 0));
        }
        let memory = match self.memories.get_mut(&id) {
            None if id == 0 => None,
            None => return Err(format!("a share of the stale or unknown memory {id}")),
            Some((memory, _)) if !memory.agrees_with(&offer) => {
                return Err(format!("another size or place for memory {id}"));
            }
            Some((_, latest)) if offer.generation < *latest => {
                return Err(format!("the stale generation {}, after {latest}", offer.generation));
            }
            Some((memory, latest)) => {
                *latest = offer.generation;
                Some(memory.clone())
            }
        };
        self.last_received = offer.share;
        self.borrowed += 1;
        self.inbox.push_back(Delivery { offer, memory });
        Ok(())
    }
}
