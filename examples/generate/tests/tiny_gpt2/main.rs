//! The command on a small random model, which needs no download.

mod plain;

use std::{collections::BTreeSet, env, fs, path::Path, process::Command};

use plain::{Model, POSITIONS, WIDTH, WORDS, softmax};
use serde_json::{Value, json};
use tenure::trace::{Event, Reader, Verb};

/// Standard output, or after a failure in good order, standard error.
fn run(backend: &str, folder: &Path, options: &str, prompts: &[String]) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_generate"));
    command.env("TENURE_BACKEND", backend).env("TENURE_TRACE", folder.join("trace"));
    command.arg("--model").arg(folder);
    let output = command.args(options.split(' ')).args(prompts).output().unwrap();
    match output.status.code() {
        Some(0) => Ok(String::from_utf8(output.stdout).unwrap()),
        Some(1) => Err(String::from_utf8(output.stderr).unwrap()),
        _ => panic!("{output:?}"),
    }
}

fn report(backend: &str, model: &Model, options: &str, prompts: &[Vec<u32>]) -> Value {
    let prompts = Vec::from_iter(prompts.iter().map(|prompt| spell(prompt, " ")));
    let printed = run(backend, model.save().path(), &format!("--json {options}"), &prompts);
    serde_json::from_str(&printed.unwrap()).unwrap()
}

fn spell(ids: &[u32], between: &str) -> String {
    Vec::from_iter(ids.iter().map(|id| format!("w{id}"))).join(between)
}

fn backends() -> Vec<String> {
    let names = env::var("TENURE_TEST_BACKENDS").unwrap_or_else(|_| "host,wgpu".into());
    names.split(',').map(String::from).collect()
}

fn prompts(lengths: &[usize]) -> Vec<Vec<u32>> {
    let mut random = fastrand::Rng::with_seed(1);
    lengths.iter().map(|len| (0..*len).map(|_| random.u32(..WORDS as u32)).collect()).collect()
}

#[test]
fn sequences_of_any_lengths_agree_with_plain_rust_and_a_warm_token_allocates_only_for_its_cache() {
    let (model, prompts) = (Model::random(), prompts(&[1, POSITIONS - 11, 6]));
    let wanted = Vec::from_iter(prompts.iter().map(|prompt| model.continuation(prompt, 12)));
    assert!(
        BTreeSet::from_iter(wanted.concat()).len() > 8,
        "a dull model proves little: {wanted:?}"
    );
    for backend in backends() {
        let report = report(&backend, &model, "--tokens 12", &prompts);
        assert_eq!(report["backend"], backend);
        for (number, wanted) in wanted.iter().enumerate() {
            assert_eq!(report["sequences"][number]["new_tokens"], json!(wanted), "{backend}");
        }
        let warm = &report["steps"].as_array().unwrap()[2..];
        assert!(
            warm.len() == 10 && warm.iter().all(|step| step["other_allocations"] == 0),
            "{report}"
        );
    }
}

#[test]
fn a_token_is_one_replay_and_one_read() {
    let folder = Model::random().save();
    for backend in backends() {
        run(&backend, folder.path(), "--tokens 6", &["w2 w3".into()]).unwrap();
        let trace = fs::read(folder.path().join("trace")).unwrap();
        let verbs = Reader::new(&trace[..]).unwrap().filter_map(|record| match record.unwrap().1 {
            Event::Submit { verb, .. } => Some(verb),
            _ => None,
        });
        let warm = Vec::from_iter(verbs.skip_while(|verb| *verb != Verb::Replay));
        assert_eq!(warm, [Verb::Replay, Verb::Read].repeat(5), "{backend}");
    }
}

#[test]
fn the_step_is_captured_again_when_the_caches_grow() {
    let (model, prompts) = (Model::random(), prompts(&[2]));
    for backend in backends() {
        let report = report(&backend, &model, "--tokens 36", &prompts);
        assert_eq!(
            report["sequences"][0]["new_tokens"],
            json!(model.continuation(&prompts[0], 36))
        );
    }
}

#[test]
fn the_temporaries_of_a_step_take_little_more_than_their_peak() {
    const ROWS: usize = 16;
    // In the feed-forward layer: the hidden state, its normalised copy and the inner rows.
    let (model, peak) = (Model::random(), 4 * ROWS * (WIDTH + WIDTH + 4 * WIDTH));
    for backend in backends() {
        let report = report(&backend, &model, "--tokens 2", &prompts(&[1; ROWS]));
        let bytes = report["steps"][1]["graph_bytes"].as_f64().unwrap();
        assert!((1.0..=1.1).contains(&(bytes / peak as f64)), "{backend}: {bytes} for {peak}");
    }
}

#[test]
fn a_text_that_ends_leaves_the_others_to_go_on_and_all_are_printed_in_order() {
    let (mut model, prompts) = (Model::random(), prompts(&[3, 2, 5]));
    model.end_of_text = model.continuation(&prompts[1], 3)[2];
    let wanted = Vec::from_iter(prompts.iter().map(|prompt| model.continuation(prompt, 6)));
    assert!(wanted[1].len() < 3 && wanted.iter().any(|text| text.len() == 6), "{wanted:?}");
    let spelled = Vec::from_iter(prompts.iter().map(|prompt| spell(prompt, " ")));
    let lines =
        spelled.iter().zip(&wanted).map(|(prompt, new)| format!("{prompt}{}\n", spell(new, "")));
    assert_eq!(run("host", model.save().path(), "--tokens 6", &spelled), Ok(lines.collect()));
}

#[test]
fn an_empty_prompt_starts_a_text_and_a_terminal_gets_no_commands() {
    let model = Model::random();
    let printed = run("host", model.save().path(), "--tokens 1", &["".into(), "\x1b[2J".into()]);
    let [first, second] = [0, 1].map(|id| spell(&model.continuation(&[id], 1), ""));
    assert_eq!(printed, Ok(format!("{first}\n\\u{{1b}}[2J{second}\n")));
}

#[test]
fn tokens_are_drawn_as_often_as_the_softmax_says_and_the_seed_decides_which() {
    const DRAWS: usize = 500;
    let (model, prompts) = (Model::random(), vec![vec![7]; DRAWS]);
    let draw = |seed| {
        let report =
            report("host", &model, &format!("--tokens 1 --temperature 2 --seed {seed}"), &prompts);
        Vec::from_iter((0..DRAWS).map(|at| report["sequences"][at]["new_tokens"][0].clone()))
    };
    let drawn = draw(1);
    assert!(drawn == draw(1) && drawn != draw(2));
    for (word, chance) in
        softmax(model.logits(&[7]).into_iter().map(|v| v / 2.0)).iter().enumerate()
    {
        let (count, expected) =
            (drawn.iter().filter(|it| **it == word).count(), chance * DRAWS as f64);
        assert!(
            (count as f64 - expected).abs() <= 4.0 * expected.sqrt() + 1.0,
            "w{word}: {count}, not {expected}"
        );
    }
}

#[test]
fn a_prompt_that_is_too_long_is_an_error_with_both_numbers() {
    let folder = Model::random().save();
    let attempt =
        |options, len| run("host", folder.path(), options, &["w2".into(), "w3 ".repeat(len)]);
    let error = attempt("--tokens 1", POSITIONS + 1).unwrap_err();
    assert!(
        error.contains("prompt 2 is too long: it has 41 tokens, and the model takes 40"),
        "{error}"
    );
    let error = attempt("--tokens 4", POSITIONS - 2).unwrap_err();
    assert!(error.contains("ask for 3 at most"), "{error}");
    attempt("--tokens 3", POSITIONS - 2).unwrap();
}

#[test]
fn a_damaged_file_is_an_error_that_names_it_and_the_cause() {
    let mut model = Model::random();
    let refusal = |file: &str, damage: &dyn Fn(Vec<u8>) -> Vec<u8>| {
        let folder = model.save();
        let path = folder.path().join(file);
        fs::write(&path, damage(fs::read(&path).unwrap())).unwrap();
        run("host", folder.path(), "--tokens 1", &["w2".into()]).unwrap_err()
    };
    let setting = |from: &str, to: &str| {
        refusal("config.json", &|bytes| String::from_utf8(bytes).unwrap().replace(from, to).into())
    };
    let cut = |file, len: usize| refusal(file, &|bytes| bytes[..len].to_vec());
    let pointer = b"version https://git-lfs.github.com/spec/v1";
    for (error, wanted) in [
        (setting("gpt2", "llama"), "not GPT-2"),
        (setting("\"n_head\":2", "\"n_head\":0"), "multiples of 4"),
        (setting("\"n_layer\":2", "\"n_layer\":3"), "has no h.2."),
        (setting("\"vocab_size\":45", "\"vocab_size\":44"), "should be F32 [44, 24]"),
        (setting("{", "\u{feff}{"), "no byte order mark"),
        (cut("tokenizer.json", 50), "tokenizer.json"),
        (cut("model.safetensors", 0), "model.safetensors is not a safetensors file"),
        (cut("model.safetensors", 10_000), "model.safetensors is cut short"),
        (refusal("model.safetensors", &|_| pointer.into()), "is not a safetensors file"),
    ] {
        assert!(error.contains(wanted), "{error}");
    }

    model.tensors.get_mut("h.1.mlp.c_proj.weight").unwrap().1[5] = f32::NAN;
    for backend in backends() {
        let error = run(&backend, model.save().path(), "--tokens 3", &["w2".into()]).unwrap_err();
        assert!(error.contains("weights are damaged"), "{backend}: {error}");
    }
}
