//! A program on a simulated clock and device.

use std::collections::VecDeque;

use fastrand::Rng;
use serde_json::json;
use tenure_core::MemoryKind;

use super::{Case, Verdict};
use crate::history::{
    History, Time,
    samples::{feed, traced},
};

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;

pub struct Program<'a> {
    pub random: &'a mut Rng,
    pub sets_marks: bool,
    /// The host hears only of the end of the last work that it waits for, as on wgpu.
    pub is_batched: bool,
    /// For the buffers that a program holds on to.
    pub kept: VecDeque<u64>,
    history: History,
    now: Time,
    numbers: u64,
    /// Fences, and when the device reaches them.
    in_flight: VecDeque<(u64, Time)>,
    last_fence: u64,
}

pub fn case(name: &'static str, verdict: Verdict, run: impl Fn(&mut Program) + 'static) -> Case {
    let run = move |random: &mut Rng| {
        let (history, kept, in_flight) = (traced(), VecDeque::new(), VecDeque::new());
        let mut program = Program {
            random,
            sets_marks: true,
            is_batched: false,
            kept,
            history,
            now: 0,
            numbers: 0,
            in_flight,
            last_fence: 0,
        };
        run(&mut program);
        program.clear();
        program.history.finish();
        program.history
    };
    (name, verdict, Box::new(run))
}

fn nanoseconds(milliseconds: f64) -> Time {
    (milliseconds * 1e6) as Time
}

impl Program<'_> {
    /// Frames that take at least `milliseconds` each.
    pub fn paced(&mut self, count: u64, milliseconds: f64, mut frame: impl FnMut(&mut Self, u64)) {
        for number in 0..count {
            let due =
                self.now + nanoseconds(milliseconds + self.random.f64() * milliseconds / 20.0);
            self.mark("frame");
            frame(self, number);
            self.pass_until(due);
        }
        self.mark("frame");
    }

    /// At 60 Hz, each with a temporary and a launch.
    pub fn frames(&mut self, count: u64, mut frame: impl FnMut(&mut Self, u64)) {
        self.paced(count, 16.0, |program, number| {
            let temporary = program.make("", 64 * KIB);
            program.launch("draw", 1.0);
            frame(program, number);
            program.free(temporary);
        });
    }

    pub fn mark(&mut self, label: &str) {
        if self.sets_marks {
            self.history.mark(self.now, label);
        }
    }

    /// Through a helper, so all have one call site.
    pub fn make(&mut self, label: &str, bytes: u64) -> u64 {
        self.make_at("helper.rs:1", label, bytes)
    }

    pub fn make_at(&mut self, site: &str, label: &str, bytes: u64) -> u64 {
        (self.numbers, self.now) = (self.numbers + 1, self.now + 2000);
        self.history.allocate(self.now, self.numbers, bytes, MemoryKind::Device, None, site);
        if !label.is_empty() {
            self.history.label(self.now, self.numbers, label);
        }
        self.numbers
    }

    pub fn keep(&mut self, label: &str, bytes: u64) {
        let buffer = self.make(label, bytes);
        self.kept.push_back(buffer);
    }

    pub fn free(&mut self, buffer: u64) {
        self.history.free(self.now, buffer, &[], None);
    }

    /// Frees the oldest that are kept, but for `most`.
    pub fn keep_only(&mut self, most: usize) {
        for buffer in Vec::from_iter(self.kept.drain(..self.kept.len().saturating_sub(most))) {
            self.free(buffer);
        }
    }

    pub fn clear(&mut self) {
        self.keep_only(0);
    }

    pub fn grow(&mut self, buffer: u64, bytes: u64) {
        feed(
            &mut self.history,
            self.now,
            json!({"resize": {"buffer": buffer, "bytes": bytes, "block": null}}),
        );
    }

    pub fn launch(&mut self, kernel: &str, milliseconds: f64) {
        self.submit("launch", Some(kernel), milliseconds);
    }

    pub fn submit(&mut self, verb: &str, kernel: Option<&str>, milliseconds: f64) {
        (self.last_fence, self.now) = (self.last_fence + 1, self.now + 2000);
        let start = self.in_flight.back().map_or(self.now, |last| last.1.max(self.now));
        self.in_flight.push_back((self.last_fence, start + nanoseconds(milliseconds)));
        let (fence, site) = ([0, self.last_fence], format!("{verb}.rs:1"));
        let work = json!({"queue": 0, "fence": fence, "verb": verb, "kernel": kernel, "accesses": [], "site": site});
        feed(&mut self.history, self.now, json!({ "submit": work }));
    }

    /// Does something else for that long.
    pub fn sleep(&mut self, milliseconds: f64) {
        self.pass_until(self.now + nanoseconds(milliseconds));
    }

    /// Blocks until all work is done.
    pub fn wait(&mut self) {
        let wait = self.begin_wait();
        self.pass_until(self.idle_at());
        self.end_wait(wait);
    }

    pub fn begin_wait(&mut self) -> u64 {
        self.numbers += 1;
        let wait = json!({"wait": self.numbers, "fence": [0, self.last_fence], "reason": "read", "site": "wait.rs:1"});
        feed(&mut self.history, self.now, json!({ "host_wait": wait }));
        self.numbers
    }

    pub fn end_wait(&mut self, wait: u64) {
        feed(&mut self.history, self.now, json!({"host_wake": {"wait": wait}}));
    }

    /// Whether all work is done.
    pub fn ask(&mut self, awaits: bool) -> bool {
        let poll = json!({"fence": [0, self.last_fence], "awaits": awaits, "site": "poll.rs:1"});
        if !self.in_flight.is_empty() {
            feed(&mut self.history, self.now, json!({ "poll": poll }));
        }
        self.in_flight.is_empty()
    }

    pub fn poll_every(&mut self, milliseconds: f64) {
        while !self.ask(false) {
            self.sleep(milliseconds);
        }
    }

    pub fn await_all(&mut self) {
        self.ask(true);
        self.pass_until(self.idle_at());
    }

    fn idle_at(&self) -> Time {
        self.in_flight.back().map_or(self.now, |last| last.1)
    }

    fn pass_until(&mut self, time: Time) {
        while let Some((fence, at)) = self.in_flight.pop_front_if(|next| next.1 <= time) {
            if !self.is_batched || self.in_flight.front().is_none_or(|next| next.1 > time) {
                self.history.reach(at, (0, fence).into());
            }
        }
        self.now = self.now.max(time);
    }
}
