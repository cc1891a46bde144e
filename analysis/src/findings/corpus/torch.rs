//! A PyTorch program on a simulated allocator, which writes a snapshot.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Case, Verdict};
use crate::import;

pub const MIB: u64 = 1 << 20;
const LIBRARY: &str = "env/lib/python3.12/site-packages";

pub struct Torch<'a> {
    pub random: &'a mut Rng,
    /// `Optimizer.step` is annotated, as from PyTorch 2.4 on.
    pub annotates: bool,
    pub has_frames: bool,
    pub kept: Vec<u64>,
    /// The outermost first.
    stack: Vec<Value>,
    /// By address. Each has a segment of its own.
    live: BTreeMap<u64, (u64, Value)>,
    idle_segments: Vec<Value>,
    events: Vec<Value>,
    annotations: Vec<Value>,
    next_address: u64,
}

pub fn case(name: &'static str, verdict: Verdict, run: impl Fn(&mut Torch) + 'static) -> Case {
    let run = move |random: &mut Rng| {
        let (kept, stack, live, idle_segments, events, annotations) = Default::default();
        let mut torch = Torch {
            random,
            annotates: false,
            has_frames: true,
            kept,
            stack,
            live,
            idle_segments,
            events,
            annotations,
            next_address: 1 << 40,
        };
        run(&mut torch);
        import::read(name.as_ref(), torch.snapshot().to_string().as_bytes(), None).unwrap().history
    };
    (name, verdict, Box::new(run))
}

impl Torch<'_> {
    /// `place` is `file:line:function`, where a file that begins with `/` is a library's.
    pub fn within<T>(&mut self, place: &str, call: impl FnOnce(&mut Self) -> T) -> T {
        let [file, line, name] = Vec::from_iter(place.split(':'))[..] else { panic!() };
        let file = format!("{}{file}", if file.starts_with('/') { LIBRARY } else { "" });
        self.stack
            .push(json!({"filename": file, "line": line.parse::<u32>().unwrap(), "name": name}));
        let result = call(self);
        self.stack.pop();
        result
    }

    pub fn module<T>(&mut self, place: &str, call: impl FnOnce(&mut Self) -> T) -> T {
        self.within("/torch/nn/modules/module.py:1750:_call_impl", |torch| {
            torch.within(place, call)
        })
    }

    /// As on autograd's threads.
    pub fn without_frames<T>(&mut self, call: impl FnOnce(&mut Self) -> T) -> T {
        let stack = std::mem::take(&mut self.stack);
        let result = call(self);
        self.stack = stack;
        result
    }

    pub fn make(&mut self, bytes: u64) -> u64 {
        let (address, bytes) = (self.address(), bytes.next_multiple_of(512));
        self.event(json!({"action": "segment_alloc", "addr": address, "size": bytes}));
        let frames = self.event(json!({"action": "alloc", "addr": address, "size": bytes}));
        self.live.insert(address, (bytes, frames));
        address
    }

    pub fn make_at(&mut self, place: &str, bytes: u64) -> u64 {
        self.within(place, |torch| torch.make(bytes))
    }

    pub fn free(&mut self, addresses: impl IntoIterator<Item = u64>) {
        for address in addresses {
            let (bytes, _) = self.live.remove(&address).unwrap();
            for action in ["free_requested", "free_completed", "segment_free"] {
                self.event(json!({"action": action, "addr": address, "size": bytes}));
            }
        }
    }

    pub fn end_step(&mut self) {
        if self.annotates {
            let time = 10 * self.events.len() + 5;
            self.annotations
                .push(json!({"name": "Optimizer.step#Adam.step", "stage": "END", "time_us": time}));
        }
    }

    /// A segment that is there throughout, with holes of these sizes between blocks of 1 MiB.
    pub fn holes(&mut self, sizes: &[u64], stream: u64, pool: u64) {
        let blocks = sizes.iter().flat_map(|size| {
            [
                json!({"size": size, "state": "inactive"}),
                json!({"size": MIB, "state": "active_allocated"}),
            ]
        });
        let (address, total) = (self.address(), sizes.iter().map(|size| size + MIB).sum::<u64>());
        self.idle_segments.push(json!({
            "address": address, "total_size": total, "stream": stream, "segment_pool_id": [pool, 0],
            "blocks": Value::from_iter(blocks),
        }));
    }

    pub fn fail(&mut self, bytes: u64, device_free: u64) {
        self.within("serve.py:9:handle", |torch| {
            torch.event(json!({"action": "oom", "size": bytes, "device_free": device_free}))
        });
    }

    /// The history holds only the last events.
    pub fn forget(&mut self, share: f64) {
        self.events.drain(..(self.events.len() as f64 * share) as usize);
    }

    fn address(&mut self) -> u64 {
        self.next_address += 1 << 36;
        self.next_address
    }

    fn event(&mut self, mut event: Value) -> Value {
        let frames = Value::from_iter(self.stack.iter().rev().filter(|_| self.has_frames).cloned());
        (event["time_us"], event["stream"]) = ((10 * self.events.len() + 10).into(), 0.into());
        if event["action"] == "alloc" || event["action"] == "oom" {
            event["frames"] = frames.clone();
        }
        self.events.push(event);
        frames
    }

    fn snapshot(self) -> Value {
        let live = self.live.into_iter().map(|(address, (size, frames))| {
            let block = json!({"size": size, "state": "active_allocated", "frames": frames});
            json!({"address": address, "total_size": size, "stream": 0, "blocks": [block]})
        });
        let segments = Value::from_iter(live.chain(self.idle_segments));
        json!({"segments": segments, "device_traces": [self.events], "external_annotations": self.annotations})
    }
}
