//! Programs whose memory grows, and programs whose memory only seems to.

use std::collections::HashSet;

use super::{
    Case, HEALTHY,
    program::{KIB, MIB, Program, case},
};

/// Buffers that each live for so many frames.
fn mortals(
    program: &mut Program,
    frames: u64,
    mut life: impl FnMut(&mut Program, u64) -> Option<u64>,
) {
    let mut alive = Vec::new();
    program.frames(frames, |p, n| {
        if let Some(life) = life(p, n) {
            let bytes = p.random.u64(1..64) * KIB;
            alive.push((n.saturating_add(life), p.make("", bytes)));
        }
        alive.extract_if(.., |(end, _)| *end <= n).for_each(|(_, buffer)| p.free(buffer));
    });
}

fn cache(program: &mut Program, frames: u64, keys: u64, lookups: u64) {
    let mut known = HashSet::new();
    program.frames(frames, |p, _| {
        for _ in 0..lookups {
            if known.insert(p.random.u64(..keys)) {
                p.keep("tile", 256 * KIB);
            }
        }
    });
}

/// Each layer keeps its output.
fn forward(program: &mut Program, layers: u64) {
    for _ in 0..layers {
        let scores = program.make_at("attention.rs:1", "", 2 * MIB);
        let output = program.make_at("layer.rs:1", "", MIB);
        program.kept.push_back(output);
        program.launch("layer", 0.1);
        program.free(scores);
    }
}

fn unmarked(run: impl Fn(&mut Program)) -> impl Fn(&mut Program) {
    move |program| {
        program.sets_marks = false;
        run(program);
    }
}

pub fn cases() -> Vec<Case> {
    sick().into_iter().chain(healthy()).collect()
}

fn sick() -> Vec<Case> {
    const UNDO: &[&str] = &["Leak at helper.rs:1", "\"undo\""];
    const ANY: &[&str] = &["Leak at helper.rs:1"];
    const SWELLS: &[&str] = &["Leak at helper.rs:1", "\"log\") keeps growing"];
    let every = |period| {
        move |p: &mut Program| {
            p.frames(200, |p, n| {
                if n % period == 0 {
                    p.keep("undo", MIB)
                }
            })
        }
    };
    let reset_at = |at| {
        move |p: &mut Program| {
            p.frames(300, |p, n| {
                p.keep("undo", MIB);
                if n == at {
                    p.clear()
                }
            })
        }
    };
    let growing = |size: fn(u64) -> u64| {
        move |p: &mut Program| {
            let (log, mut bytes) = (p.make("log", 4), 4);
            p.frames(300, |p, n| {
                if std::mem::replace(&mut bytes, size(n)) != size(n) {
                    p.grow(log, bytes)
                }
            });
        }
    };
    vec![
        case("each frame", &["200 MiB in 200 buffers"], every(1)),
        case("each tenth frame", &["20 MiB in 20 buffers"], every(10)),
        case("five times in all", UNDO, every(40)),
        case("each frame, unmarked", UNDO, unmarked(every(1))),
        case("each tenth frame, unmarked", UNDO, unmarked(every(10))),
        case("twelve steps", UNDO, |p| p.frames(12, |p, _| p.keep("undo", 4))),
        case("three a frame", UNDO, |p| {
            p.frames(60, |p, _| (0..3).for_each(|_| p.keep("undo", KIB)))
        }),
        case("at random", UNDO, |p| {
            p.frames(300, |p, _| {
                if p.random.u8(..5) == 0 {
                    p.keep("undo", MIB)
                }
            })
        }),
        case("of random sizes", UNDO, |p| {
            p.frames(100, |p, _| {
                let bytes = 1 << p.random.u32(8..24);
                p.keep("undo", bytes);
            })
        }),
        case("numbered", &["\"undo 99\""], |p| {
            p.frames(100, |p, n| p.keep(&format!("undo {n}"), MIB))
        }),
        case("each with its own name", ANY, |p| {
            p.frames(100, |p, _| {
                let name: String = (0..8).map(|_| p.random.lowercase()).collect();
                p.keep(&name, MIB);
            })
        }),
        case("from the middle on", UNDO, |p| {
            p.frames(300, |p, n| {
                if n > 200 {
                    p.keep("undo", MIB)
                }
            })
        }),
        case("faster and faster", UNDO, |p| {
            p.frames(60, |p, n| (0..n / 10).for_each(|_| p.keep("undo", KIB)))
        }),
        case("after an early reset", &["199 MiB"], reset_at(100)),
        case("after a late reset", &["59 MiB"], reset_at(240)),
        case("after a reset, unmarked", UNDO, unmarked(reset_at(150))),
        case("beside a resize", &["75 MiB in 300 buffers (\"undo\")"], |p| {
            let mut canvas = p.make("canvas", MIB);
            p.frames(300, |p, n| {
                p.keep("undo", 256 * KIB);
                if n == 297 {
                    p.free(canvas);
                    canvas = p.make("canvas", 2 * MIB);
                }
            });
        }),
        case("beside a bystander with no label", &["5 MiB in 20 buffers"], |p| {
            p.frames(200, |p, n| match n {
                195 => p.keep("", 32 * MIB),
                _ if n % 10 == 0 => p.keep("", 256 * KIB),
                _ => {}
            })
        }),
        case("one in four of a site", ANY, |p| {
            mortals(p, 200, |_, n| Some(if n % 4 == 0 { u64::MAX } else { 1 }))
        }),
        case("some of a window", ANY, |p| {
            mortals(p, 400, |p, _| Some(if p.random.u8(..4) == 0 { u64::MAX } else { 20 }))
        }),
        case("some of random lives", ANY, |p| {
            mortals(p, 400, |p, n| Some(if n % 5 == 0 { u64::MAX } else { p.random.u64(..12) }))
        }),
        case("one of each batch", ANY, |p| {
            mortals(p, 400, |_, n| Some(if n % 20 == 3 { u64::MAX } else { 20 - n % 20 }))
        }),
        case("a queue that falls behind", ANY, |p| mortals(p, 300, |_, n| Some(n))),
        case("after a cache has filled", ANY, |p| {
            p.frames(300, |p, n| {
                if n < 40 || n % 10 == 0 {
                    p.keep("", MIB)
                }
            })
        }),
        case("under three marks a step", UNDO, |p| {
            p.frames(30, |p, _| {
                let activation = p.make("", MIB);
                p.mark("backward");
                p.keep("undo", KIB);
                p.free(activation);
                p.mark("optimise");
            })
        }),
        case("dropped before the last mark", UNDO, |p| {
            p.frames(50, |p, _| p.keep("undo", MIB));
            p.clear();
            p.mark("done");
        }),
        case(
            "twelve unmarked steps",
            &["\"loss\""],
            unmarked(|p| {
                for _ in 0..12 {
                    forward(p, 8);
                    p.clear();
                    p.make_at("loss.rs:1", "loss", 4);
                }
            }),
        ),
        case("large ones among small ones", &["160"], |p| {
            p.frames(200, |p, n| {
                p.keep("", 256);
                if n % 20 == 0 {
                    p.keep("", 16 * MIB)
                }
            })
        }),
        case("dropped in the last frame", UNDO, |p| {
            p.frames(50, |p, n| if n < 49 { p.keep("undo", MIB) } else { p.clear() })
        }),
        case("one buffer that grows", SWELLS, growing(|n| (n + 1) * 64 * KIB)),
        case("one that grows now and then", SWELLS, growing(|n| (n / 25 + 1) * MIB)),
        case("one that doubles", SWELLS, growing(|n| (n + 1).next_power_of_two() * KIB)),
        case("one that grows, unmarked", SWELLS, unmarked(growing(|n| (n + 1) * 64 * KIB))),
        case("one that is copied to a larger", SWELLS, |p| {
            let mut bytes = 0;
            p.frames(100, |p, _| {
                bytes += p.random.u64(1..100) * KIB;
                p.keep("log", bytes);
                p.keep_only(1);
            });
        }),
    ]
}

fn healthy() -> Vec<Case> {
    let window = |length| move |p: &mut Program| mortals(p, 300, |_, _| Some(length));
    let emptied = |period| move |p: &mut Program| mortals(p, 310, |_, n| Some(period - n % period));
    let filling = |until| {
        move |p: &mut Program| {
            p.frames(300, |p, n| {
                if n < until {
                    p.keep("tile", MIB)
                }
            })
        }
    };
    vec![
        case("temporaries", HEALTHY, |p| p.frames(200, |_, _| {})),
        case("a window of 3", HEALTHY, window(3)),
        case("a window of 60", HEALTHY, window(60)),
        case("a window of 250", HEALTHY, window(250)),
        case("a window, unmarked", HEALTHY, unmarked(window(120))),
        case("emptied every 25", HEALTHY, emptied(25)),
        case("emptied every 110", HEALTHY, emptied(110)),
        case("emptied, unmarked", HEALTHY, unmarked(emptied(64))),
        case("emptied at random", HEALTHY, |p| {
            let mut next = 0;
            p.frames(400, |p, n| {
                p.keep("batch", MIB);
                if n == next {
                    next += p.random.u64(20..60);
                    p.clear();
                }
            });
        }),
        case("short random lives", HEALTHY, |p| mortals(p, 300, |p, _| Some(p.random.u64(..10)))),
        case("long random lives", HEALTHY, |p| mortals(p, 400, |p, _| Some(p.random.u64(..150)))),
        case("random births", HEALTHY, |p| {
            mortals(p, 400, |p, _| p.random.bool().then(|| p.random.u64(..40)))
        }),
        case("a cache that is soon full", HEALTHY, filling(20)),
        case("a cache that is full late", HEALTHY, filling(256)),
        case("a cache that fills, unmarked", HEALTHY, unmarked(filling(200))),
        case("a small cache of random keys", HEALTHY, |p| cache(p, 300, 32, 1)),
        case("a cache of random keys", HEALTHY, |p| cache(p, 300, 100, 1)),
        case("a busy cache of random keys", HEALTHY, |p| cache(p, 300, 600, 8)),
        case("a cache that evicts at random", HEALTHY, |p| {
            p.frames(300, |p, _| {
                let bytes = p.random.u64(1..9) * MIB;
                p.keep("tile", bytes);
                p.random.shuffle(p.kept.make_contiguous());
                p.keep_only(50);
            })
        }),
        case("a cache and a late bystander", HEALTHY, |p| {
            p.frames(300, |p, n| {
                if n < 40 || n == 295 {
                    p.keep("", MIB)
                }
            })
        }),
        case("three levels are loaded", HEALTHY, |p| {
            p.frames(300, |p, n| {
                if n % 100 == 90 {
                    (0..30).for_each(|_| p.keep("mesh", MIB));
                }
            })
        }),
        case("loading in the last frames", HEALTHY, |p| {
            p.frames(300, |p, n| {
                if n > 288 {
                    p.keep("mesh", MIB)
                }
            })
        }),
        case("a few things at their first use", HEALTHY, |p| {
            let names = ["font", "icons", "shadows", "sky", "terrain", "water", "cursor"];
            p.frames(280, |p, n| {
                if n % 40 == 39 {
                    p.keep(names[n as usize / 40], MIB)
                }
            });
        }),
        case("a scratch buffer of the largest size yet", HEALTHY, |p| {
            let (scratch, mut most) = (p.make("scratch", 4), 4);
            p.frames(300, |p, _| {
                if let bytes = p.random.u64(..MIB)
                    && bytes > most
                {
                    most = bytes;
                    p.grow(scratch, bytes);
                }
            });
        }),
        case("a buffer that grows to a limit", HEALTHY, |p| {
            let log = p.make("log", 4);
            p.frames(300, |p, n| {
                if n < 200 {
                    p.grow(log, (n + 1) * KIB)
                }
            });
        }),
        case("a cache that grows for each request", HEALTHY, |p| {
            p.frames(300, |p, n| {
                p.keep("keys", (n % 64 + 1) * KIB);
                p.keep_only(1);
            })
        }),
        case("batches of random sizes", HEALTHY, |p| {
            p.frames(200, |p, _| {
                let bytes = p.random.u64(1..MIB);
                p.keep("batch", bytes);
                p.keep_only(2);
            })
        }),
        case("a window that is dragged larger", HEALTHY, |p| {
            p.frames(300, |p, n| {
                if (200..260).contains(&n) {
                    p.keep("target", n * KIB);
                    p.keep_only(1);
                }
            })
        }),
        case("a window that is dragged at the end", HEALTHY, |p| {
            p.frames(100, |p, n| {
                if n == 0 || n > 88 {
                    p.keep("target", MIB + n * KIB);
                    p.keep_only(1);
                }
            })
        }),
        case("two epochs", HEALTHY, |p| mortals(p, 200, |_, n| Some(99 - n % 100))),
        case("four steps", HEALTHY, |p| p.frames(4, |p, _| p.keep("state", MIB))),
        case("one forward pass", HEALTHY, |p| forward(p, 48)),
        case("two forward passes", HEALTHY, |p| {
            forward(p, 40);
            p.clear();
            forward(p, 40);
        }),
        case("forward passes", HEALTHY, |p| {
            (0..10).for_each(|_| {
                p.clear();
                forward(p, 24);
            })
        }),
        case("loading", HEALTHY, |p| {
            (0..300).for_each(|layer| {
                p.keep(&format!("layer {layer}"), MIB);
                p.submit("write", None, 0.1);
                p.sleep(5.0);
            })
        }),
        case(
            "loading, and then frames",
            HEALTHY,
            unmarked(|p| {
                (0..300).for_each(|_| p.keep("", MIB));
                p.frames(100, |_, _| {});
            }),
        ),
    ]
}
