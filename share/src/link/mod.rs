//! One end of a connection, which lasts until nothing is held across it.
//!
//! An end hangs up only when it holds nothing of its peer's. So a socket that has closed always
//! means that the peer has finished with what it was sent, by choice or by death.

mod incoming;
mod outgoing;
mod tasks;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    io,
    sync::Arc,
    thread,
    time::Duration,
};

pub(crate) use incoming::Delivery;
pub(crate) use outgoing::{Chore, Post};
use tasks::Tasks;
pub(crate) use tasks::Topic;

use tenure_core::{
    Error, Result,
    backend::{Deadline, Process},
    extension::{Caller, Condvar, FORKED, Mutex, MutexGuard, disconnected, reserve_this_thread},
};

use crate::{export::Lent, import::Memory, message::Message, system::Socket};

/// The shares that may be out at a time, in each direction.
const MOST_SHARES: usize = 4096;
/// The memories that a receiver keeps mapped for shares to come.
const MOST_MEMORIES: usize = 256;
/// How long closing waits for what is still to be sent.
const PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct Link {
    pub socket: Socket,
    process: Process,
    /// Nothing that holds a buffer may be dropped under this lock: its release takes it too.
    state: Mutex<State>,
    changed: Condvar,

    posted: Condvar,
}

#[derive(Default)]
pub(crate) struct State {
    lent: BTreeMap<u64, Lent>,
    last_sent: u64,
    /// The memories of ours that the peer knows.
    introduced: BTreeSet<u64>,
    outbox: VecDeque<Post>,
    /// The sending thread has taken a post from the outbox.
    sending: bool,
    /// The share whose chore it is doing.
    preparing: Option<u64>,

    /// The peer's memories, each with the generation of its last share.
    memories: BTreeMap<u64, (Arc<Memory>, u64)>,
    last_received: u64,
    pub inbox: VecDeque<Delivery>,
    /// The peer's shares that are not released, those in the inbox too.
    borrowed: usize,

    /// A thread has the turn to read.
    reading: bool,
    /// Counts the waits of the application's threads.
    waits: u64,
    pub tasks: Tasks,

    pub failure: Option<Error>,
    pub closed_here: bool,
    pub closed_there: bool,
    /// The outbox is no longer a reason to stay.
    impatient: bool,
    ended: bool,
}

impl Link {
    pub fn start(socket: Socket) -> io::Result<Arc<Self>> {
        let (state, changed, posted) = Default::default();
        let process = Process::current();
        let link = Arc::new(Self { socket, process, state, changed, posted });
        for (name, job) in [
            ("tenure-receive", Self::keep_reading as fn(&Self)),
            ("tenure-send", Self::keep_sending),
        ] {
            let own = link.clone();
            let spawned = thread::Builder::new().name(name.into()).spawn(move || {
                reserve_this_thread();
                job(&own);
            });
            spawned.inspect_err(|_| link.end(&mut link.state.lock(), true))?;
        }
        Ok(link)
    }

    /// Fails in a forked child, where a thread of the parent may hold the lock for ever.
    pub fn lock(&self) -> Result<MutexGuard<'_, State>> {
        if self.process.is_current() {
            Ok(self.state.lock())
        } else {
            Err(self.disconnected(FORKED))
        }
    }

    pub fn disconnected(&self, cause: impl ToString) -> Error {
        disconnected(self.socket.peer.clone(), cause)
    }

    fn gone(&self, in_good_order: bool) -> Error {
        self.disconnected(if in_good_order { "it has closed" } else { "its process has ended" })
    }

    /// Lets no more shares pass, and waits for those that are on their way out or back.
    pub fn close(&self) {
        let Ok(mut state) = self.lock() else { return };
        state.closed_here = true;
        if state.failure.is_none() {
            self.post(&mut state, Post::of(&Message::Close { reason: String::new() }));
        }
        while let Some(unread) = state.inbox.pop_front() {
            self.give_back(&mut state, unread.offer.share, false);
        }
        state.memories.clear();
        self.socket.interrupt();
        self.announce(&mut state);
        let deadline = Deadline::after(PATIENCE);
        while (state.sending || !state.outbox.is_empty() || self.socket.is_delivering())
            && let Ok(timeout) = deadline.map(Deadline::remaining).transpose()
        {
            self.changed.wait(&mut state, timeout);
        }
        state.impatient = true;
        self.announce(&mut state);
    }

    pub fn revoke(&self, caller: Caller) {
        const CAUSE: &str = "its shares were revoked";
        let Ok(mut state) = self.lock() else { return };
        let (lent, error) = (std::mem::take(&mut state.lent), self.disconnected(CAUSE));
        self.fail(&mut state, CAUSE, "the shares that it had lent were revoked".into());
        MutexGuard::unlocked(&mut state, || {
            lent.into_values().for_each(|lent| lent.revoke(error.clone(), caller))
        });
        self.announce(&mut state);
    }

    /// Lets no more shares pass, and tells both ends why.
    fn fail(&self, state: &mut MutexGuard<'_, State>, cause: &str, for_peer: String) {
        if state.failure.is_none() {
            state.failure = Some(self.disconnected(cause));
            self.post(state, Post::of(&Message::Close { reason: for_peer }));
            self.socket.interrupt();
        }
    }

    /// Hangs up if nothing is left to stay for, and wakes all who wait.
    fn announce(&self, state: &mut MutexGuard<'_, State>) {
        let is_over = state.closed_here || state.closed_there || state.failure.is_some();
        let is_quiet = state.impatient || (state.outbox.is_empty() && !state.sending);
        if is_over && is_quiet && state.borrowed == 0 && !state.ended && state.lent.is_empty() {
            // Without it the peer only takes more care.
            drop(self.socket.try_send(&Message::Leave.encode(), None));
            self.end(state, true);
        }
        self.changed.notify_all();
        if state.failure.is_some() || state.ended {
            state.tasks.wake_all();
        } else if is_over || !state.inbox.is_empty() {
            state.tasks.wake(Topic::Inbox);
        }
    }

    /// Ends all that is lent. Unless the peer left `in_good_order`, it may have been writing.
    fn end(&self, state: &mut MutexGuard<'_, State>, in_good_order: bool) {
        if std::mem::replace(&mut state.ended, true) {
            return;
        }
        self.socket.hang_up();
        self.posted.notify_all();

        let error = state.failure.clone().unwrap_or_else(|| self.gone(in_good_order));
        let first_unsent = state.first_unsent();
        let lent = std::mem::take(&mut state.lent);
        let (chores, unsent) = state.outbox.drain(..).partition::<VecDeque<_>, _>(Post::is_chore);
        state.outbox = chores;
        let memories = std::mem::take(&mut state.memories);
        // Whoever learns of the failure finds the buffers free already.
        MutexGuard::unlocked(state, || {
            drop((unsent, memories));
            for (share, lent) in lent {
                lent.abandon(error.clone(), !in_good_order && share < first_unsent);
            }
        });
        if !(state.closed_here || state.closed_there) {
            state.failure.get_or_insert(error);
        }
    }
}
