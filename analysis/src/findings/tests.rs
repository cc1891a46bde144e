use serde_json::json;
use tenure_core::MemoryKind::Device;

use super::{out_of_memory::Verdict, *};
use crate::history::{
    Block,
    samples::{feed, traced},
};

const MS: u64 = 1_000_000;

/// Runs 100 steps with a temporary each. Step `n` also makes a buffer at `kept.rs:1` that lives for
/// `life(n)` steps, if that is anything. Returns the leaked buffers by call site.
fn leaks(marked: bool, life: impl Fn(u64) -> Option<u64>) -> Vec<(String, u64)> {
    let mut history = traced();
    for step in 0..100 {
        let time = step * MS;
        if marked {
            history.mark(time, "step");
        }
        history.allocate(time, 1000 + step, 64, Device, None, "temporary.rs:1");
        if life(step).is_some() {
            history.allocate(time, step, 64, Device, None, "kept.rs:1");
        }
        for old in (0..=step).filter(|old| life(*old) == Some(step - old)) {
            history.free(time, old, &[], None);
        }
        history.free(time, 1000 + step, &[], None);
    }
    let found = Steps::of(&history).into_iter().flat_map(|steps| leak::find(&history, &steps));
    found.map(|leak| (leak.site.to_string(), leak.buffers)).collect()
}

const FOR_EVER: u64 = u64::MAX;

#[test]
fn steady_slow_and_late_leaks_are_found() {
    let leaked = |buffers| [("kept.rs:1".to_owned(), buffers)];
    assert_eq!(leaks(true, |_| Some(FOR_EVER)), leaked(99));
    assert_eq!(leaks(true, |step| (step % 10 == 0).then_some(FOR_EVER)), leaked(10));
    assert_eq!(leaks(true, |step| (step >= 90).then_some(FOR_EVER)), leaked(9));
    // Among buffers of the same call site that are freed.
    assert_eq!(leaks(true, |step| Some(if step % 5 == 0 { FOR_EVER } else { 2 })), leaked(20));
    assert_eq!(leaks(false, |_| Some(FOR_EVER)).len(), 1);
}

#[test]
fn warm_ups_rings_and_caches_that_level_off_are_no_leaks() {
    for marked in [true, false] {
        assert_eq!(leaks(marked, |step| (step < 10).then_some(FOR_EVER)), []);
        assert_eq!(leaks(marked, |step| (step < 85).then_some(FOR_EVER)), []);
        assert_eq!(leaks(marked, |_| Some(40)), [], "a ring");
        assert_eq!(leaks(marked, |_| Some(1)), [], "a buffer that is replaced");
        assert_eq!(leaks(marked, |step| Some(36 - step % 36)), [], "a batch emptied now and then");
    }
}

#[test]
fn loading_alone_is_no_leak() {
    let mut history = traced();
    (0..500)
        .for_each(|layer| _ = history.allocate(layer * MS, layer, 64, Device, None, "load.rs:1"));
    assert!(find(&history).findings.is_empty());
}

/// Steps that each wait for so many milliseconds.
fn waiting(marked: bool, waits: &[u64]) -> History {
    waiting_for(marked, waits.iter().map(|length| ("read", *length)))
}

fn waiting_for(marked: bool, waits: impl IntoIterator<Item = (&'static str, u64)>) -> History {
    let (mut history, mut time) = (traced(), 0);
    for (step, (reason, length)) in waits.into_iter().enumerate() {
        if marked {
            history.mark(time, "step");
        }
        let wait = json!({"wait": step, "fence": [0, step], "reason": reason, "site": "read.rs:1"});
        feed(&mut history, time, json!({"host_wait": wait}));
        time += length * MS;
        feed(&mut history, time, json!({"host_wake": {"wait": step}}));
    }
    history
}

#[test]
fn only_a_wait_that_breaks_the_rhythm_is_a_stall() {
    for marked in [true, false] {
        let stalls = |waits: &[u64]| {
            let found = stall::find(&waiting(marked, waits));
            Vec::from_iter(found.iter().map(|stall| stall.longest.duration.div_ceil(MS)))
        };
        assert_eq!(stalls(&[5, 5, 5, 400, 5, 5]), [400]);
        assert_eq!(stalls(&[2000]), [2000]);
        assert!(stalls(&[2000; 8]).is_empty(), "long steps");
        assert!(stalls(&[3000, 5, 5, 5, 5, 5]).is_empty(), "a warm-up");
        assert!(stalls(&[1, 1, 1, 50, 1, 1]).is_empty(), "a hiccup");
    }
}

#[test]
fn the_first_result_is_a_warm_up_even_if_loading_has_waited() {
    let stalls = |reads: [u64; 8]| {
        let waits = [("staging", 2), ("memory", 2)].into_iter().chain(reads.map(|ms| ("read", ms)));
        stall::find(&waiting_for(true, waits)).len()
    };
    assert_eq!(stalls([3000, 5, 5, 5, 5, 5, 5, 5]), 0);
    assert_eq!(stalls([5, 3000, 5, 5, 5, 5, 5, 5]), 1);
}

#[test]
fn the_waits_of_loading_set_no_rhythm_for_results() {
    for steps in [2, 6] {
        let reads = std::iter::repeat_n(("read", 400), steps);
        let history = waiting_for(false, [("staging", 2); 80].into_iter().chain(reads));
        assert!(stall::find(&history).is_empty(), "{steps} steps");
    }
}

#[test]
fn a_stall_names_the_work_on_another_queue_that_it_is_behind() {
    let mut history = traced();
    let submit = |queue: u8, verb, kernel: Option<&str>| json!({"submit": {"queue": queue, "fence": [queue, 1], "verb": verb, "kernel": kernel, "accesses": [], "site": "a.rs:1"}});
    feed(&mut history, 1, submit(1, "launch", Some("solve")));
    feed(&mut history, 2, submit(2, "launch", Some("unrelated")));
    feed(&mut history, 3, json!({"queue_wait": {"waiter": [0, 1], "fence": [1, 1]}}));
    feed(&mut history, 4, submit(0, "read", None));
    feed(
        &mut history,
        5,
        json!({"host_wait": {"wait": 0, "fence": [0, 1], "reason": "read", "site": "a.rs:2"}}),
    );
    history.pass_time(3000 * MS);
    let [stall] = &stall::find(&history)[..] else { panic!() };
    assert!(stall.longest.ongoing);
    assert_eq!(Vec::from_iter(stall.longest.work.iter().map(|work| &work.name)), ["solve", "read"]);
}

#[test]
fn out_of_memory_is_full_fragmented_or_held_by_fences() {
    let verdict = |freed: &[u64], awaits: &[_]| {
        let mut history = traced();
        history.reserve(0, Block { segment: 0, offset: 0, bytes: 400 }, Device);
        for index in 0..4 {
            let block = Block { segment: 0, offset: 100 * index, bytes: 100 };
            history.allocate(0, index, 100, Device, Some(block), "a.rs:1");
        }
        freed.iter().for_each(|index| history.free(0, *index, awaits, None));
        history.fail(0, 200, Some(400), "a.rs:2");
        // What comes after the failure changes nothing.
        history.free(0, 3, &[], None);
        out_of_memory::find(&history)[0].verdict
    };
    assert_eq!(verdict(&[0], &[]), Verdict::Full);
    assert_eq!(verdict(&[0, 2], &[]), Verdict::Fragmented);
    assert_eq!(verdict(&[0, 1], &[(0, 1).into()]), Verdict::HeldByFences);
}
