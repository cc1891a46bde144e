//! The real `event-listener`, with listeners that block only a thread of shuttle's.

use std::time::Duration;

pub use event_listener::EventListener;

pub type Event = model_std::Shared<event_listener::Event>;

pub trait Listener {
    fn wait(self);

    /// There is no clock, so this lets others run and then times out.
    fn wait_timeout(self, timeout: Duration) -> Option<()>;
}

impl Listener for EventListener {
    fn wait(self) {
        model_std::preempt();
        shuttle::future::block_on(self);
    }

    fn wait_timeout(self, _: Duration) -> Option<()> {
        shuttle::thread::yield_now();
        None
    }
}
