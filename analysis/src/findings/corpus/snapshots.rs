//! PyTorch's snapshots, of training, of inference, and of failures.

use super::{
    Case, HEALTHY,
    torch::{MIB, Torch, case},
};

/// Returns what its layers keep. Each also has temporaries of `passing` bytes.
fn forward(torch: &mut Torch, layers: u64, kept: u64, passing: u64) -> Vec<u64> {
    let layer = |torch: &mut Torch| {
        torch.module("model.py:20:forward", |torch| {
            let temporaries = Vec::from_iter(
                (0..4).map(|_| torch.make_at("/einops/einops.py:9:rearrange", passing)),
            );
            let output = torch.make_at("/torch/nn/functional.py:40:linear", kept);
            torch.free(temporaries);
            output
        })
    };
    torch.module("model.py:50:forward", |torch| (0..layers).map(|_| layer(torch)).collect())
}

/// `end` gets each step's loss.
fn train(torch: &mut Torch, steps: u64, layers: u64, mut end: impl FnMut(&mut Torch, u64, u64)) {
    for step in 0..steps {
        let tokens = torch.random.u64(8..64) * 4096;
        let batch = torch.make_at("train.py:10:main", tokens);
        let activations =
            torch.within("train.py:11:main", |torch| forward(torch, layers, 16 * tokens, tokens));
        let loss = torch.within("train.py:12:main", |torch| {
            torch.make_at("/torch/nn/functional.py:7:cross_entropy", 4)
        });
        let gradients = torch.without_frames(|torch| {
            Vec::from_iter(activations.into_iter().rev().map(|activation| {
                let gradient = torch.make(MIB);
                torch.free([activation]);
                gradient
            }))
        });
        torch.within("train.py:14:main", |torch| {
            for _ in 0..layers {
                if step == 0 {
                    torch.make_at("/torch/optim/adam.py:100:_init_group", MIB);
                }
                let update = torch.make_at("/torch/optim/adam.py:200:step", MIB);
                torch.free([update]);
            }
        });
        torch.end_step();
        torch.free(gradients.into_iter().chain([batch]));
        end(torch, step, loss);
    }
}

fn drop_loss(torch: &mut Torch, _: u64, loss: u64) {
    torch.free([loss]);
}

pub fn cases() -> Vec<Case> {
    const LOSS: &[&str] = &["Leak at train.py:12", "`.item()`"];
    vec![
        case("the loss is kept", LOSS, |t| train(t, 12, 3, |_, _, _| {})),
        case("the loss is kept, with annotations", LOSS, |t| {
            t.annotates = true;
            train(t, 12, 3, |_, _, _| {});
        }),
        case("the loss is kept, in a history that has lost its start", LOSS, |t| {
            train(t, 20, 2, |_, _, _| {});
            t.forget(0.43);
        }),
        case("every third loss is kept", LOSS, |t| {
            train(t, 24, 2, |t, step, loss| {
                if step % 3 > 0 {
                    t.free([loss])
                }
            })
        }),
        case("evaluation keeps its graphs", &["Leak at model.py:20"], |t| {
            for _ in 0..10 {
                t.make_at("eval.py:5:main", 4096);
                t.within("eval.py:6:main", |t| forward(t, 4, MIB, MIB / 4));
            }
        }),
        case("predictions are joined", &["Leak at train.py:16", "keeps growing"], |t| {
            train(t, 12, 2, |t, step, loss| {
                let all = t.make_at("train.py:16:main", (step + 1) * MIB);
                let earlier = std::mem::replace(&mut t.kept, vec![all]);
                t.free(earlier.into_iter().chain([loss]));
            })
        }),
        case("outputs are kept", &["Leak at model.py:51"], |t| {
            for _ in 0..10 {
                t.within("eval.py:6:main", |t| {
                    t.module("model.py:49:forward", |t| {
                        let hidden = Vec::from_iter(
                            (0..4).map(|_| t.module("model.py:20:forward", |t| t.make(MIB))),
                        );
                        t.kept = hidden;
                    })
                });
                t.within("eval.py:6:main", |t| t.module("model.py:51:forward", |t| t.make(4096)));
                let hidden = std::mem::take(&mut t.kept);
                t.free(hidden);
            }
        }),
        case("full", &["Out of memory at serve.py:9", "Truly full", "smaller batch"], |t| {
            t.make(900 * MIB);
            t.fail(200 * MIB, 20 * MIB);
        }),
        case("fragmented", &["Fragmented", "expandable_segments"], |t| {
            t.holes(&[60 * MIB; 8], 0, 0);
            t.fail(200 * MIB, 20 * MIB);
        }),
        case("idle in a graph's pool", &["private pool"], |t| {
            t.holes(&[600 * MIB], 0, 1);
            t.fail(200 * MIB, 20 * MIB);
        }),
        case("fragmented beside a small private pool", &["Fragmented"], |t| {
            t.holes(&[60 * MIB; 8], 0, 0);
            t.holes(&[4 * MIB], 0, 1);
            t.fail(200 * MIB, 20 * MIB);
        }),
        case("cached for another stream", &["another stream"], |t| {
            t.holes(&[300 * MIB], 7, 0);
            t.fail(200 * MIB, 20 * MIB);
        }),
        case("a hole that may not be split", &["Refused", "max_split_size_mb"], |t| {
            t.holes(&[900 * MIB], 0, 0);
            t.fail(200 * MIB, 20 * MIB);
        }),
        case("the loss is kept, and evaluation follows", LOSS, |t| {
            train(t, 10, 2, |_, _, _| {});
            (0..40).for_each(|_| {
                let batch = t.make_at("train.py:30:main", MIB);
                let outputs = t.within("train.py:31:main", |t| forward(t, 2, MIB, MIB));
                t.free(outputs.into_iter().chain([batch]));
            });
        }),
        case("a model's own loss is kept", &["Leak at model.py:20"], |t| {
            for _ in 0..12 {
                t.within("eval.py:6:main", |t| {
                    t.module("model.py:48:forward", |t| t.make(4096));
                    t.module("model.py:49:forward", |t| {
                        (0..4).for_each(|_| _ = t.module("model.py:20:forward", |t| t.make(MIB)))
                    });
                    t.module("model.py:50:forward", |t| t.make(4));
                });
            }
        }),
        case("a decoding loop whose keys are freed", HEALTHY, |t| {
            let keys = Vec::from_iter((0..20).flat_map(|_| {
                let token = t.make_at("chat.py:4:main", 4);
                t.within("chat.py:5:main", |t| forward(t, 2, MIB, MIB)).into_iter().chain([token])
            }));
            t.free(keys);
        }),
        case("a cache that is full after eight steps", HEALTHY, |t| {
            train(t, 14, 2, |t, step, loss| {
                (step < 8).then(|| t.make_at("train.py:16:main", MIB));
                t.free([loss]);
            })
        }),
        case("training", HEALTHY, |t| train(t, 12, 3, drop_loss)),
        case("training, with annotations", HEALTHY, |t| {
            t.annotates = true;
            train(t, 12, 3, drop_loss);
        }),
        case("one step of training", HEALTHY, |t| train(t, 1, 32, |_, _, _| {})),
        case("three steps of training", HEALTHY, |t| train(t, 3, 12, |_, _, _| {})),
        case("training that ends within a step", HEALTHY, |t| {
            train(t, 8, 6, drop_loss);
            t.within("train.py:11:main", |t| forward(t, 6, MIB, MIB));
        }),
        case("training without frames", HEALTHY, |t| {
            t.has_frames = false;
            train(t, 4, 12, drop_loss);
        }),
        case("losses are logged every fourth step", HEALTHY, |t| {
            train(t, 19, 2, |t, step, loss| {
                t.kept.push(loss);
                let logged = Vec::from_iter(t.kept.extract_if(.., |_| step % 4 == 3));
                t.free(logged);
            })
        }),
        case("a deep forward pass", HEALTHY, |t| _ = forward(t, 126, MIB, MIB)),
        case("a forward pass that keeps only its keys", HEALTHY, |t| {
            _ = forward(t, 32, 4096, 8 * MIB)
        }),
        case("a forward pass without frames", HEALTHY, |t| {
            t.has_frames = false;
            forward(t, 32, 4 * MIB, MIB / 2);
        }),
        case("generating", HEALTHY, |t| {
            t.within("chat.py:3:main", |t| {
                for token in 1..20 {
                    t.within("/transformers/generation/utils.py:30:generate", |t| {
                        let keys = forward(t, 2, token * 4096, 4096);
                        let earlier = std::mem::replace(&mut t.kept, keys);
                        t.free(earlier);
                    });
                }
            })
        }),
        case("loading a model", HEALTHY, |t| {
            for _ in 0..200 {
                t.within("serve.py:2:main", |t| {
                    t.make_at("/torch/nn/modules/module.py:900:_apply", MIB)
                });
            }
        }),
    ]
}
