//! Streams that record their commands for a graph instead of running them.

use std::cell::Cell;
use std::thread::{self, ThreadId};

use rustc_hash::FxHashMap;

use super::{Clock, Command, Moment, Slot};
use crate::abi::*;
use crate::context::Owner;
use crate::driver::Driver;

thread_local! {
    pub static THREAD_MODE: Cell<CUstreamCaptureMode> =
        const { Cell::new(CUstreamCaptureMode::GLOBAL) };
}

pub struct Capture {
    pub id: u64,
    pub owner: Owner,
    pub origin: Slot,
    pub mode: CUstreamCaptureMode,
    pub thread: ThreadId,
    pub invalidated: bool,
    /// Each stream that takes part, with the commands that its next one would follow.
    pub members: FxHashMap<Slot, Clock>,
    /// In the order of the calls, which respects every wait.
    pub commands: Vec<Command>,
}

/// What an event holds when it was recorded during a capture.
#[derive(Clone)]
pub struct CapturePoint {
    id: u64,
    clock: Clock,
}

impl Driver {
    pub fn capture_of(&mut self, slot: Slot) -> Option<&mut Capture> {
        self.captures.iter_mut().find(|capture| capture.members.contains_key(&slot))
    }

    /// The capture that using this stream would implicitly wait for.
    pub fn capture_blocking(&mut self, slot: Slot) -> Option<&mut Capture> {
        let streams = &self.streams;
        self.captures.iter_mut().find(|capture| {
            streams[slot].is_legacy()
                && capture.owner == streams[slot].owner
                && capture.members.keys().any(|&member| streams[member].is_blocking())
        })
    }

    /// Whether a command for this stream is to be captured. Fails if it can neither be nor run.
    pub fn is_capturing(&mut self, slot: Slot) -> Status<bool> {
        if let Some(capture) = self.capture_blocking(slot) {
            capture.invalidated = true;
            return Err(CUresult::STREAM_CAPTURE_IMPLICIT);
        }
        match self.capture_of(slot) {
            Some(capture) if capture.invalidated => Err(CUresult::STREAM_CAPTURE_INVALIDATED),
            capture => Ok(capture.is_some()),
        }
    }

    pub fn invalidate_capture<T>(&mut self, slot: Slot, error: CUresult) -> Status<T> {
        if let Some(capture) = self.capture_of(slot) {
            capture.invalidated = true;
        }
        Err(error)
    }

    /// For calls on a stream that no graph can hold.
    pub fn forbid_capture_on(&mut self, slot: Slot) -> Status {
        match self.is_capturing(slot)? {
            true => self.invalidate_capture(slot, CUresult::STREAM_CAPTURE_UNSUPPORTED),
            false => Ok(()),
        }
    }

    /// For the calls that `cuda.h` terms potentially unsafe during a capture.
    pub fn forbid_during_capture(&mut self) -> Status {
        type Mode = CUstreamCaptureMode;
        let mode = THREAD_MODE.get();
        self.forbid_captures(|capture| match capture.thread == thread::current().id() {
            true => mode != Mode::RELAXED && capture.mode != Mode::RELAXED,
            false => mode == Mode::GLOBAL && capture.mode == Mode::GLOBAL,
        })
    }

    pub fn forbid_captures(&mut self, conflicts: impl Fn(&Capture) -> bool) -> Status {
        let conflicting = self.captures.iter_mut().filter(|capture| conflicts(capture));
        match conflicting.map(|capture| capture.invalidated = true).count() {
            0 => Ok(()),
            _ => Err(CUresult::STREAM_CAPTURE_UNSUPPORTED),
        }
    }

    pub fn capture(&mut self, slot: Slot, command: Command) {
        if let Some(capture) = self.capture_of(slot) {
            capture.commands.push(command);
            let tick = capture.commands.len() as u64;
            capture.members.entry(slot).or_default().include(Moment { slot, tick });
        }
    }

    pub fn capture_point(&mut self, slot: Slot) -> Option<CapturePoint> {
        let capture = self.capture_of(slot)?;
        Some(CapturePoint { id: capture.id, clock: capture.members[&slot].clone() })
    }

    /// A wait for a captured event, which draws the stream into that capture.
    pub fn join_capture(&mut self, slot: Slot, point: &CapturePoint) -> Status {
        if self.capture_of(slot).is_some_and(|capture| capture.id != point.id) {
            return self.invalidate_capture(slot, CUresult::STREAM_CAPTURE_MERGE);
        }
        if self.streams[slot].is_legacy() {
            return self.misuse_point(point, CUresult::STREAM_CAPTURE_IMPLICIT);
        }
        let capture = self.captures.iter_mut().find(|capture| capture.id == point.id);
        capture.ok_or(CUresult::INVALID_VALUE)?.members.entry(slot).or_default().join(&point.clock);
        Ok(())
    }

    pub fn misuse_point<T>(&mut self, point: &CapturePoint, error: CUresult) -> Status<T> {
        let _ = self.forbid_captures(|capture| capture.id == point.id);
        Err(error)
    }
}
