//! Sending. A message goes at once if it can, and otherwise by the link's own thread, so that no
//! caller waits for a device or for the peer.

use std::sync::Arc;

use tenure_core::{
    Result,
    extension::{MutexGuard, unshareable},
};

use super::{Link, MOST_MEMORIES, MOST_SHARES, State, Topic};
use crate::{
    export::{Exported, Lent},
    message::{Message, Offer},
    system::Descriptor,
};

/// Work for the sending thread, which may wait for a device.
pub(crate) type Chore = Box<dyn FnOnce() -> Result<()> + Send>;

/// A chore, and then a packet. Either may be missing.
#[derive(Default)]
pub(crate) struct Post {
    first: Option<Chore>,
    packet: Vec<u8>,
    descriptor: Option<Arc<Descriptor>>,
    share: Option<u64>,
    /// The share that the chore ends. A thread may be reading the socket as it waits for that.
    ends: Option<u64>,
}

impl Post {
    pub(super) fn of(message: &Message) -> Self {
        Self { packet: message.encode(), ..Self::default() }
    }

    pub(super) fn doing(chore: impl FnOnce() + Send + 'static, ends: Option<u64>) -> Self {
        let chore = move || {
            chore();
            Ok(())
        };
        Self { first: Some(Box::new(chore)), ends, ..Self::default() }
    }

    /// Whether it sends nothing, and so is done even if the link ends.
    pub(super) fn is_chore(&self) -> bool {
        self.packet.is_empty()
    }
}

impl State {
    /// The peer cannot have heard of this share, or of any later one.
    pub(super) fn first_unsent(&self) -> u64 {
        let queued = || self.outbox.iter().find_map(|post| post.share);
        self.preparing.or_else(queued).unwrap_or(u64::MAX)
    }
}

impl Link {
    /// Numbers an offer, and sends it after `first`.
    pub fn lend(
        self: &Arc<Self>,
        mut offer: Offer,
        memory: Option<&Exported>,
        first: Option<Chore>,
        lent: Lent,
    ) -> Result<u64> {
        let state = &mut self.lock()?;
        state.failure.clone().map_or(Ok(()), Err)?;
        if state.closed_there || state.ended {
            return Err(self.gone(state.closed_there));
        }
        if state.lent.len() >= MOST_SHARES {
            let peer = &self.socket.peer;
            let problem =
                format!("{peer} holds {MOST_SHARES} shares, the limit; wait for a release");
            return Err(unshareable(problem));
        }
        let introduction = memory.filter(|memory| !state.introduced.contains(&memory.id));
        if let Some(memory) = introduction {
            if state.introduced.len() >= MOST_MEMORIES
                && let Some(oldest) = state.introduced.pop_first()
            {
                self.post(state, Post::of(&Message::Forget { memory: oldest }));
            }
            state.introduced.insert(memory.id);
            memory.introduce_to(self);
        }
        state.last_sent += 1;
        let share = state.last_sent;
        offer.share = share;
        state.lent.insert(share, lent);
        let descriptor = introduction.map(|memory| memory.descriptor.clone());
        self.post(
            state,
            Post { first, descriptor, share: Some(share), ..Post::of(&Message::Share(offer)) },
        );
        Ok(share)
    }

    /// Tells the peer that no more shares of `memory` will come.
    pub fn forget(&self, memory: u64) {
        if let Ok(mut state) = self.lock()
            && state.introduced.remove(&memory)
        {
            self.post(&mut state, Post::of(&Message::Forget { memory }));
        }
    }

    /// Gives one of the peer's shares back.
    pub fn release(&self, share: u64, spoiled: bool) {
        if let Ok(mut state) = self.lock() {
            self.give_back(&mut state, share, spoiled);
            self.announce(&mut state);
        }
    }

    pub(super) fn give_back(&self, state: &mut State, share: u64, spoiled: bool) {
        state.borrowed -= 1;
        self.send_release(state, share, spoiled);
    }

    pub(super) fn send_release(&self, state: &mut State, share: u64, spoiled: bool) {
        let post = Post::of(&Message::Release { share, spoiled });
        // It may overtake shares that await their device.
        if !self.socket.try_send(&post.packet, None).unwrap_or(false) {
            self.post(state, post);
        }
    }

    /// Has the sending thread do `chore`, unless the peer is gone.
    pub fn run_later(&self, chore: impl FnOnce() + Send + 'static) {
        if let Ok(mut state) = self.lock()
            && !state.ended
        {
            self.post(&mut state, Post::doing(chore, None));
        }
    }

    pub(super) fn post(&self, state: &mut State, post: Post) {
        let is_next = state.outbox.is_empty() && !state.sending && post.first.is_none();
        let send = || self.socket.try_send(&post.packet, post.descriptor.as_deref());
        if !(state.ended || (is_next && send().unwrap_or(false))) {
            state.outbox.push_back(post);
            self.posted.notify_all();
        }
    }

    pub(super) fn keep_sending(&self) {
        let state = &mut self.state.lock();
        while !(state.ended && state.outbox.is_empty()) {
            let Some(post) = state.outbox.pop_front() else {
                self.posted.wait(state, None);
                continue;
            };
            let Post { first, packet, descriptor, share, ends } = post;
            // After a failure, a share may name memory that the peer was never given.
            let sound = state.failure.clone().filter(|_| share.is_some()).map_or(Ok(()), Err);
            (state.sending, state.preparing) = (true, share);
            let prepared = MutexGuard::unlocked(state, move || {
                sound.and_then(|()| first.map_or(Ok(()), |chore| chore()))
            });
            state.preparing = None;
            let outcome = MutexGuard::unlocked(state, move || {
                prepared.and_then(|()| self.deliver(&packet, descriptor.as_deref()))
            });
            state.sending = false;
            if let Some(share) = ends {
                state.tasks.wake(Topic::Share(share));
                self.socket.interrupt();
            }
            if let Err(error) = outcome {
                let cause = format!("a buffer could not be sent: {error}");
                self.fail(state, &cause, cause.clone());
                if let Some(lent) = share.and_then(|share| state.lent.remove(&share)) {
                    MutexGuard::unlocked(state, || lent.abandon(error, false));
                    self.socket.interrupt();
                }
            }
            self.announce(state);
        }
    }

    fn deliver(&self, packet: &[u8], descriptor: Option<&Descriptor>) -> Result<()> {
        let send = || self.socket.try_send(packet, descriptor);
        while !packet.is_empty() && !send().map_err(|error| self.disconnected(error))? {
            self.socket.await_room();
        }
        Ok(())
    }
}
