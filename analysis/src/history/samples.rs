//! Histories for tests, this crate's and the viewer's.

use serde_json::{Value, json};
use tenure_core::trace::Record;

use super::{History, Source};

/// Of a Tenure trace that has no events yet.
pub fn traced() -> History {
    History::new(Source { backend: Some("host".into()), ..Source::default() })
}

pub(crate) fn feed(history: &mut History, time: u64, event: Value) {
    history.apply(&serde_json::from_value::<Record>(json!([time, event])).unwrap());
}

pub(super) fn submit(fence: u64, buffer: u64) -> Value {
    let accesses = [json!({"buffer": buffer, "offset": 0, "bytes": 4, "access": "write"})];
    json!({"submit": {"queue": 0, "fence": [0, fence], "verb": "fill", "accesses": accesses, "site": "a.rs:2"}})
}

/// Well-formed events whose numbers are at random, and often extreme.
pub fn nonsense(seed: u64) -> History {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut history = traced();
    for _ in 0..1500 {
        let kind = random.u8(..20);
        let mut n = || {
            [random.u64(..6), random.u64(..6), u64::MAX - random.u64(..3), random.u64(..)]
                [random.usize(..4)]
        };
        let memory = json!({"segment": n() % 2, "offset": n(), "bytes": n()});
        let (fence, site) = (json!([n() as u8, n()]), format!("\u{1b}[2J{}", n() % 3));
        let event = match kind {
            0 => json!({"reserve": {"memory": memory, "kind": "device"}}),
            1 => json!({"release": {"memory": memory}}),
            2 | 3 => {
                json!({"allocate": {"buffer": n(), "bytes": n(), "kind": "device", "block": memory, "site": site, "stack": n() % 5}})
            }
            4 => json!({"free": {"buffer": n(), "awaits": [fence, [0, n()]], "site": site}}),
            5 => json!({"label": {"buffer": n(), "label": site}}),
            6 => json!({"resize": {"buffer": n(), "bytes": n(), "block": memory}}),
            7 => submit(n(), n()),
            8 => json!({"reach": {"fence": fence}}),
            9 => {
                json!({"host_wait": {"wait": n(), "fence": fence, "reason": "read", "site": site}})
            }
            10 => json!({"host_wake": {"wait": n()}}),
            11 => json!({"queue_wait": {"waiter": [0, n()], "fence": fence}}),
            12 => json!({"slow_path": {"path": "padded_binding", "bytes": n(), "site": site}}),
            13 if n() < 1 => json!({"gap": {"lost": n()}}),
            13 => {
                history.fail(0, n(), Some(n()), &site);
                continue;
            }
            14 | 15 => {
                json!({"ran": {"fence": [0, n()], "verb": "launch", "kernel": site, "start": n(), "end": n()}})
            }
            16 => json!({"drawing": {"device": site, "hand_over": "copied", "reason": site}}),
            17 if n() < 3 => json!({"hand_back": {"lease": n(), "fence": fence}}),
            17 => {
                json!({"hand_over": {"lease": n(), "buffer": n(), "bytes": n(), "access": "read", "copied": n() < 3, "site": site}})
            }
            18 if n() < 2 => {
                json!({"frame": {"frame": n() % 5, "caller": n() % 5, "function": site, "file": "a.rs", "line": 1}})
            }
            18 if n() < 3 => {
                json!({"poll": {"fence": fence, "awaits": n() < 3, "site": site, "stack": n() % 5}})
            }
            18 if n() < 4 => {
                json!({"part": {"buffer": n(), "offset": n(), "bytes": n(), "label": site, "site": site}})
            }
            18 if n() < 4 => json!({"part_end": {"buffer": n(), "offset": n()}}),
            18 => json!({"on_graphics": submit(n(), n())}),
            _ => json!({"mark": {"label": site}}),
        };
        feed(&mut history, if seed.is_multiple_of(2) { n() } else { n() % 1000 }, event);
        history.keep_within(if seed.is_multiple_of(3) { 300 } else { u64::MAX });
    }
    history
}
