//! Programs that wait, in and out of their rhythm.

use super::{
    Case, HEALTHY,
    program::{Program, case},
};

const WAITED: &[&str] = &["Stall at wait.rs:1", "× solve"];
const POLLED: &[&str] = &["Stall at poll.rs:1", "× solve"];

/// Three quick kernels in each frame, and in frame `at` one that takes `milliseconds`.
fn hitch(at: u64, milliseconds: f64, wait: fn(&mut Program)) -> impl Fn(&mut Program) {
    move |p| {
        p.paced(120, 16.0, |p, n| {
            p.launch("emit", 0.3);
            if n == at {
                p.launch("solve", milliseconds);
            }
            p.launch("advect", 0.3);
            p.launch("splat", 0.3);
            if n == at {
                wait(p);
            }
        });
    }
}

fn with(change: fn(&mut Program), run: impl Fn(&mut Program)) -> impl Fn(&mut Program) {
    move |program| {
        change(program);
        run(program);
    }
}

/// Each step waits for its work.
fn steps(count: u64, milliseconds: fn(&mut Program, u64) -> f64) -> impl Fn(&mut Program) {
    move |p| {
        p.paced(count, 0.0, |p, n| {
            let milliseconds = milliseconds(p, n);
            p.launch("prepare", 0.2);
            p.launch("solve", milliseconds);
            p.wait();
        });
    }
}

pub fn cases() -> Vec<Case> {
    let unmarked = |p: &mut Program| p.sets_marks = false;
    let batched = |p: &mut Program| p.is_batched = true;
    vec![
        case("a hitch", WAITED, hitch(80, 100.0, |p| p.wait())),
        case("an early hitch", WAITED, hitch(5, 100.0, |p| p.wait())),
        case("a hitch in the last frame", WAITED, hitch(119, 100.0, |p| p.wait())),
        case("47 s in the first frame", WAITED, hitch(0, 47_000.0, |p| p.wait())),
        case("a hitch in a batch", WAITED, with(batched, hitch(80, 100.0, |p| p.wait()))),
        case("a hitch, unmarked", WAITED, with(unmarked, hitch(80, 900.0, |p| p.wait()))),
        case("a hitch that is polled", POLLED, hitch(80, 100.0, |p| p.poll_every(1.0))),
        case("a hitch that is polled slowly", POLLED, hitch(80, 100.0, |p| p.poll_every(20.0))),
        case("a hitch that is awaited", POLLED, hitch(80, 100.0, |p| p.await_all())),
        case(
            "a usual kernel is slow once",
            WAITED,
            steps(100, |_, n| if n == 60 { 120.0 } else { 15.0 }),
        ),
        case(
            "a hitch in each tenth frame",
            WAITED,
            steps(100, |_, n| if n % 10 == 9 { 120.0 } else { 15.0 }),
        ),
        case(
            "a long step among slow ones",
            WAITED,
            steps(20, |_, n| if n == 12 { 4000.0 } else { 500.0 }),
        ),
        case(
            "a long step, unmarked",
            WAITED,
            with(unmarked, steps(100, |_, n| if n == 60 { 400.0 } else { 15.0 })),
        ),
        case("many short waits in one frame", WAITED, |p| {
            p.frames(100, |p, n| {
                for _ in 0..if n == 50 { 20 } else { 0 } {
                    p.launch("solve", 10.0);
                    p.wait();
                }
            })
        }),
        case("work from earlier frames", WAITED, |p| {
            p.frames(100, |p, n| match n {
                50 => p.launch("solve", 400.0),
                56 => p.wait(),
                _ => {}
            })
        }),
        case("a hang after the last frame", WAITED, |p| {
            p.frames(50, |_, _| {});
            p.launch("solve", 3000.0);
            p.wait();
        }),
        case(
            "a hitch every two seconds, unmarked",
            WAITED,
            with(unmarked, |p| {
                p.frames(1200, |p, n| {
                    if n % 120 == 60 {
                        p.launch("solve", 300.0);
                        p.wait();
                    }
                })
            }),
        ),
        case(
            "a long hitch that is seldom polled",
            POLLED,
            hitch(80, 900.0, |p| p.poll_every(50.0)),
        ),
        case("three passes through quick layers, unmarked", HEALTHY, |p| {
            for milliseconds in [600.0, 300.0, 60.0] {
                (0..24).for_each(|_| p.launch("layer", 0.0));
                p.sleep(300.0);
                p.launch("head", milliseconds);
                p.wait();
            }
        }),
        case("steady waits", HEALTHY, steps(100, |_, _| 15.0)),
        case("long steps", HEALTHY, steps(10, |_, _| 2000.0)),
        case("long steps, unmarked", HEALTHY, with(unmarked, steps(10, |_, _| 2000.0))),
        case("three long steps", HEALTHY, steps(3, |_, _| 2000.0)),
        case("steps of random lengths", HEALTHY, steps(200, |p, _| 20.0 + 400.0 * p.random.f64())),
        case(
            "long and short steps by turns",
            HEALTHY,
            steps(60, |_, n| if n % 2 == 0 { 10.0 } else { 300.0 }),
        ),
        case(
            "kernels compile in the first frame",
            HEALTHY,
            steps(100, |_, n| if n == 0 { 1500.0 } else { 10.0 }),
        ),
        case(
            "slow frames, and then quick ones",
            HEALTHY,
            steps(200, |_, n| if n < 20 { 200.0 } else { 10.0 }),
        ),
        case(
            "quick frames, and then slow ones",
            HEALTHY,
            steps(200, |_, n| if n < 180 { 10.0 } else { 200.0 }),
        ),
        case(
            "jitter",
            HEALTHY,
            steps(300, |p, _| if p.random.u8(..30) == 0 { 45.0 } else { 15.0 }),
        ),
        case("polled in every frame", HEALTHY, |p| {
            p.paced(50, 0.0, |p, _| {
                p.launch("solve", 120.0);
                p.poll_every(2.0);
            })
        }),
        case("frames go on until a result is there", HEALTHY, |p| {
            p.paced(120, 16.0, |p, n| {
                if n == 30 {
                    p.launch("solve", 900.0)
                }
                p.ask(false);
            })
        }),
        case("another thread waits while frames go on", HEALTHY, |p| {
            let mut wait = 0;
            p.paced(200, 16.0, |p, n| match n {
                30 => {
                    p.launch("solve", 2000.0);
                    wait = p.begin_wait();
                }
                155 => p.end_wait(wait),
                _ => {}
            });
        }),
        case("the host is busy, or idle", HEALTHY, |p| {
            p.frames(100, |p, n| {
                p.ask(false);
                p.sleep(if n % 30 == 29 { 500.0 } else { 2.0 });
            })
        }),
        case("a batch job waits at its end", HEALTHY, |p| {
            p.paced(300, 0.1, |p, _| p.launch("solve", 10.0));
            p.wait();
        }),
        case(
            "an unmarked batch job",
            HEALTHY,
            with(unmarked, |p| {
                p.paced(300, 0.1, |p, _| p.launch("solve", 10.0));
                p.wait();
            }),
        ),
        case(
            "running ahead, and reading now and then",
            HEALTHY,
            with(batched, |p| {
                p.paced(300, 0.1, |p, n| {
                    p.launch("solve", 10.0);
                    if n % 50 == 49 {
                        p.wait()
                    }
                })
            }),
        ),
        case("one part of each step waits", HEALTHY, |p| {
            p.paced(20, 0.0, |p, _| {
                for part in ["load", "forward", "backward", "clip", "optimise"] {
                    p.mark(part);
                    p.sleep(1.0);
                }
                p.launch("solve", 300.0);
                p.wait();
            })
        }),
    ]
}
