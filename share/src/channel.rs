//! A connection to another process, and the shares that are out on it.

use std::{
    fmt, io,
    panic::Location,
    sync::{Arc, atomic::Ordering},
    task::Waker,
};

use bytemuck::Pod;

#[cfg(doc)]
use tenure_core::Error;
use tenure_core::{
    Access, Buffer, Pending, Result,
    backend::Deadline,
    extension::{Foreign, Layout, Source, from_source, raw_of, unshareable},
};

use crate::{
    Parcel,
    export::{self, Outcome},
    link::{Link, State, Topic},
    message::MOST_DIMENSIONS,
    system::Socket,
};

/// One end of a connection between two processes. Either end may send and receive, on any thread.
///
/// Dropping it lets no more buffers pass, and waits up to five seconds for those on their way out or
/// back. Shares that are out go on until they are released.
pub struct Channel(Arc<Link>);

/// A buffer that another process holds. Dropping this changes nothing.
pub struct Share {
    link: Arc<Link>,
    number: u64,
    outcome: Arc<Outcome>,
}

impl Channel {
    pub(crate) fn over(socket: Socket) -> io::Result<Self> {
        Link::start(socket).map(Self)
    }

    /// The process at the other end, unless it is in another container.
    pub fn peer_id(&self) -> Option<u32> {
        self.0.socket.peer_id
    }

    /// Lends `buffer`, or any view, to the other process. Never waits: it goes once the work
    /// submitted so far allows `access`, and buffers arrive in the order of these calls.
    ///
    /// Until it is [released](Share::released), whatever conflicts with `access` is [`Error::Held`]
    /// here. A buffer from [`Queue::shareable`](tenure_core::Queue::shareable) goes without a copy where
    /// the device allows; any other takes [a slow path](tenure_core::SlowPath::CopiedShare).
    ///
    /// # Errors
    /// [`Error::Disconnected`], [`Error::BadShare`] if 4,096 are out, and those of
    /// [`Buffer::claim`].
    #[track_caller]
    pub fn send<T: Pod>(&self, buffer: &Buffer<T>, access: Access) -> Result<Share> {
        self.send_shaped(buffer, &[buffer.len()], access)
    }

    /// Like [`send`](Self::send), as an array with these lengths, outermost first.
    ///
    /// # Errors
    /// Also [`Error::BadShare`] if they do not make up its length, or are more than eight.
    #[track_caller]
    pub fn send_shaped<T: Pod>(
        &self,
        buffer: &Buffer<T>,
        shape: &[u64],
        access: Access,
    ) -> Result<Share> {
        let layout = check_rank(Layout::of_buffer::<T>(shape, buffer.len())?)?;
        let (number, outcome) =
            export::send(&self.0, raw_of(buffer), layout, access, Location::caller())?;
        Ok(Share { link: self.0.clone(), number, outcome })
    }

    /// The next buffer, or `None` once the other end has closed.
    ///
    /// # Errors
    /// After the buffers that did arrive, the result is [`Error::Disconnected`] if the other
    /// process died, lost its device or broke the protocol.
    pub fn receive(&self) -> Pending<Option<Parcel>> {
        let is_over =
            |state: &State| state.failure.is_some() || state.closed_there || state.closed_here;
        Waiting::until(
            &self.0,
            Topic::Inbox,
            move |state| !state.inbox.is_empty() || is_over(state),
            |link, state| match state.inbox.pop_front() {
                Some(delivery) => Ok(Some(Parcel::new(link, delivery))),
                None => state.failure.clone().map_or(Ok(None), Err),
            },
        )
    }

    /// Gives up on a process that does not let go, and ends the channel. That process may still use
    /// what it holds, so those buffers [die](tenure_core::Ending::Revoked), and no other gets their memory.
    #[track_caller]
    pub fn revoke(&self) {
        self.0.revoke(Location::caller());
    }
}

/// Refuses an array that the protocol cannot describe.
pub(crate) fn check_rank(layout: Layout) -> Result<Layout> {
    match layout.shape.len() {
        ..=MOST_DIMENSIONS => Ok(layout),
        rank => Err(unshareable(format!(
            "{rank} dimensions are over the limit of {MOST_DIMENSIONS}; merge some"
        ))),
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Share {
    /// Is ready once the other process has let go, and its work on the buffer is done. Work here
    /// then sees what it wrote.
    ///
    /// # Errors
    /// The result is [`Error::Disconnected`] if the channel ends first. If the process died, the
    /// share has ended too, and a buffer that it could write is [dead](tenure_core::Ending::Revoked).
    pub fn released(&self) -> Pending<()> {
        self.released_then(())
    }

    pub(crate) fn released_then<T: Clone + Send + Sync + 'static>(&self, value: T) -> Pending<T> {
        let [watched, outcome] = [&self.outcome; 2].map(Arc::clone);
        Waiting::until(
            &self.link,
            Topic::Share(self.number),
            move |state| {
                let is_cut_off =
                    state.failure.is_some() && !watched.is_released.load(Ordering::Acquire);
                watched.result.get().is_some() || is_cut_off
            },
            move |_, state| {
                let outcome = outcome.result.get().cloned().or(state.failure.clone().map(Err));
                outcome.unwrap_or(Ok(())).map(|()| value.clone())
            },
        )
    }
}

/// A result that can be taken from a link's state once that `is_ready`.
struct Waiting<Ready, Take> {
    link: Arc<Link>,
    is_ready: Ready,
    take: Take,
    topic: Topic,
    /// Its waker's number, if it has left one.
    task: Option<u64>,
}

impl<T, Ready, Take> Waiting<Ready, Take>
where
    Ready: Fn(&State) -> bool + Send + Sync + 'static,
    Take: Fn(&Arc<Link>, &mut State) -> Result<T> + Send + Sync + 'static,
{
    fn until(link: &Arc<Link>, topic: Topic, is_ready: Ready, take: Take) -> Pending<T> {
        from_source(Self { link: link.clone(), is_ready, take, topic, task: None })
    }
}

impl<T, Ready, Take> Source<T> for Waiting<Ready, Take>
where
    Ready: Fn(&State) -> bool + Send + Sync,
    Take: Fn(&Arc<Link>, &mut State) -> Result<T> + Send + Sync,
{
    fn poll(&mut self, waker: Option<&Waker>) -> Option<Result<T>> {
        let waker = waker.map(|waker| Foreign::new(waker.clone()));
        let mut state = match self.link.lock() {
            Ok(state) => state,
            Err(forked) => return Some(Err(forked)),
        };
        if (self.is_ready)(&state) {
            return Some((self.take)(&self.link, &mut state));
        }
        self.task = Some(state.tasks.insert(self.topic, self.task, waker?));
        None
    }

    fn block(&mut self, deadline: Option<Deadline>) -> Result<()> {
        self.link.wait_until(&self.is_ready, deadline)
    }
}

impl<Ready, Take> Drop for Waiting<Ready, Take> {
    fn drop(&mut self) {
        if let Some(task) = self.task
            && let Ok(mut state) = self.link.lock()
        {
            state.tasks.remove(self.topic, task);
        }
    }
}

impl fmt::Debug for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Channel").field(&self.0.socket.peer).finish()
    }
}

impl fmt::Debug for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Share")
            .field("peer", &self.link.socket.peer)
            .field("outcome", &self.outcome.result.get())
            .finish()
    }
}
