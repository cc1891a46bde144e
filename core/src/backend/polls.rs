//! Telling a trace that the program asks after work, which shows a wait where no thread blocks.

use std::{sync::Arc, time::Duration};

use web_time::Instant;

use crate::{
    trace::{Event, Recorder},
    values::{Caller, Point, StreamId},
};

/// A program that spins would fill its trace.
const SHORTEST_GAP: Duration = Duration::from_millis(1);

/// Those of one timeline.
pub(super) struct Polls {
    recorder: Arc<Recorder>,
    stream: StreamId,
    told_at: Option<Instant>,
    awaited: u64,
}

impl Polls {
    pub fn new(recorder: Arc<Recorder>, stream: StreamId) -> Self {
        Self { recorder, stream, told_at: None, awaited: 0 }
    }

    pub fn note(&mut self, value: u64, awaits: bool, caller: Caller) {
        if !self.recorder.is_on() {
            return;
        }
        let (now, is_first_await) = (Instant::now(), awaits && value > self.awaited);
        if is_first_await || self.told_at.is_none_or(|told| now - told >= SHORTEST_GAP) {
            self.told_at = Some(now);
            self.awaited = if is_first_await { value } else { self.awaited };
            let fence = Point::new(self.stream, value);
            self.recorder.emit(|| Event::Poll { fence, awaits, site: caller.into(), stack: None });
        }
    }
}
