//! The `generate` command.

mod printer;

use std::{
    io::{self, Write},
    path::PathBuf,
    time::Instant,
};

use anyhow::{Context, Result};
use clap::Parser;
use printer::Printer;
use serde::Serialize;
use tenure::{Device, DeviceOptions};
use tenure_generate::{Config, Gpt2, Options};
use tenure_transformer::{Tokenizer, fetch_model};

const MODEL: &str = "distilbert/distilgpt2";
const REVISION: &str = "2290a62682d06624634c1f46a6ad5be0f47f38aa";

/// Continues each prompt with DistilGPT2. TENURE_BACKEND picks the backend.
#[derive(Parser)]
#[command(name = "generate")]
struct Arguments {
    /// With none, each line of standard input is a prompt
    prompts: Vec<String>,
    /// The most tokens to add to each prompt
    #[arg(long, value_name = "N", default_value_t = 32)]
    tokens: u32,
    /// 0 takes the likeliest token, and more draws tokens at random
    #[arg(long, value_name = "T", default_value_t = 0.0, value_parser = temperature)]
    temperature: f32,
    /// For those draws
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u32,
    /// A folder with config.json, tokenizer.json and model.safetensors, instead of the download
    #[arg(long, value_name = "FOLDER")]
    model: Option<PathBuf>,
    /// Print the tokens, and what each step cost, as JSON
    #[arg(long)]
    json: bool,
}

fn temperature(text: &str) -> Result<f32, &'static str> {
    let number = text.parse().ok().filter(|number| (0.0..=100.0).contains(number));
    number.ok_or("give a number from 0 to 100")
}

#[derive(Serialize)]
struct Report {
    backend: &'static str,
    sequences: Vec<Text>,
    steps: Vec<Cost>,
}

#[derive(Serialize)]
struct Text {
    prompt: String,
    prompt_tokens: Vec<u32>,
    new_tokens: Vec<u32>,
    /// The prompt, and what follows it.
    text: String,
    /// The model ended it, before it had all its tokens.
    has_ended: bool,
}

#[derive(Serialize)]
struct Cost {
    seconds: f64,
    cache_allocations: u64,
    other_allocations: u64,
    graph_bytes: Option<u64>,
}

fn main() -> Result<()> {
    let is_closed_pipe = |error: &anyhow::Error| {
        error
            .downcast_ref()
            .is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe)
    };
    run(Arguments::parse())
        .or_else(|error| if is_closed_pipe(&error) { Ok(()) } else { Err(error) })
}

fn run(Arguments { mut prompts, tokens, temperature, seed, model, json }: Arguments) -> Result<()> {
    if prompts.is_empty() {
        let lines = io::stdin().lines().collect::<io::Result<_>>();
        prompts = lines.context("cannot read the prompts; save them as UTF-8")?;
    }
    let folder = model.map_or_else(|| fetch_model(MODEL, REVISION), Ok)?;
    let (config, tokenizer) = (Config::read(&folder)?, Tokenizer::load(&folder, None)?);
    let tokenize = |prompt: &String| match tokenizer.encode(prompt)? {
        ids if ids.is_empty() => Ok(vec![config.bos_token_id]),
        ids => Ok(ids),
    };
    let ids = prompts.iter().map(tokenize).collect::<Result<Vec<_>>>()?;
    // Before the weights, so that a refusal is quick.
    config.check_request(&ids, tokens)?;

    let device = Device::open(&DeviceOptions::new().portable(true)).wait()?;
    let model = Gpt2::load(&device, &folder, config)?;
    let generation = model.generate(&ids, Options { tokens, temperature, seed })?;
    let mut texts = Vec::from_iter(prompts.into_iter().zip(ids).map(Text::new));
    let (mut steps, mut printer, mut began) = (Vec::new(), Printer::default(), Instant::now());
    for step in generation {
        let step = step?;
        for (text, token) in texts.iter_mut().zip(step.tokens) {
            text.add(token, &tokenizer)?;
        }
        steps.push(Cost {
            seconds: std::mem::replace(&mut began, Instant::now()).elapsed().as_secs_f64(),
            cache_allocations: step.cache_allocations,
            other_allocations: step.other_allocations,
            graph_bytes: step.graph_bytes,
        });
        while !json && let Some(text) = texts.get(printer.turn) {
            printer.show(&text.text, text.has_ended)?;
            if !text.has_ended {
                break;
            }
        }
    }

    if json {
        let report = Report { backend: device.info().backend.name(), sequences: texts, steps };
        return Ok(writeln!(io::stdout(), "{}", serde_json::to_string(&report)?)?);
    }
    Ok(texts[printer.turn..].iter().try_for_each(|text| printer.show(&text.text, true))?)
}

impl Text {
    fn new((prompt, prompt_tokens): (String, Vec<u32>)) -> Self {
        Self {
            text: prompt.clone(),
            prompt,
            prompt_tokens,
            new_tokens: Vec::new(),
            has_ended: false,
        }
    }

    fn add(&mut self, token: Option<u32>, tokenizer: &Tokenizer) -> Result<()> {
        self.has_ended = token.is_none();
        self.new_tokens.extend(token);
        self.text = self.prompt.clone() + &tokenizer.decode(&self.new_tokens)?;
        Ok(())
    }
}
