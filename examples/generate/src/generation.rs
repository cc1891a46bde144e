//! The loop that adds a token to every sequence.
//!
//! A chosen token stays on the device for the next step. So that step is submitted before the host
//! has seen the token, and the device never waits for the host. After the prompts every step is the same
//! work, which is captured once and replayed.

use std::collections::VecDeque;

use anyhow::{Result, ensure};
use tenure::{Buffer, Graph, Pending};

use crate::{Gpt2, gpt2::Sequence, kernels::NO_TOKEN};

/// The caches grow by so many tokens at a time. That may move them, so the step is captured again.
const STEPS_TO_A_GROWTH: u32 = 32;

/// How to generate.
#[derive(Clone, Copy)]
pub struct Options {
    /// The most tokens to add to each prompt.
    pub tokens: u32,
    /// 0 takes the likeliest token. Above that, tokens are drawn at random, and ever more evenly.
    pub temperature: f32,
    /// For those draws.
    pub seed: u32,
}

/// What one step gave, and what it cost.
pub struct Step {
    /// For each prompt its next token, unless its text has ended.
    pub tokens: Vec<Option<u32>>,
    /// The times that memory was taken from the driver, for the caches to grow,
    pub cache_allocations: u64,
    /// and for all else.
    pub other_allocations: u64,
    /// The memory for the temporaries of its graph. The prompts run without one.
    pub graph_bytes: Option<u64>,
}

/// The steps of a generation, until all texts have ended or have their tokens.
pub struct Generation<'a> {
    model: &'a Gpt2,
    options: Options,
    prompts: usize,
    /// The texts that have not ended, and the numbers of their prompts.
    sequences: Vec<Sequence>,
    numbers: Vec<usize>,
    seed: Buffer<u32>,
    /// Where a step leaves a token for each of the sequences.
    chosen: Buffer<u32>,
    /// Of a step, until the sequences or their caches change.
    graph: Option<Graph>,
    submitted: u32,
    in_flight: VecDeque<Submitted>,
}

struct Submitted {
    numbers: Vec<usize>,
    tokens: Pending<Vec<u32>>,
    /// Its tokens are still to be filled in.
    step: Step,
}

impl Gpt2 {
    /// Continues all of the prompts at once.
    pub fn generate(&self, prompts: &[Vec<u32>], options: Options) -> Result<Generation<'_>> {
        self.config.check_request(prompts, options.tokens)?;
        let sequences = prompts.iter().map(|prompt| self.begin(prompt));
        Ok(Generation {
            model: self,
            options,
            prompts: prompts.len(),
            sequences: sequences.collect::<tenure::Result<_>>()?,
            numbers: (0..prompts.len()).collect(),
            seed: self
                .queue
                .upload(&[options.seed.wrapping_mul(self.config.n_positions)])?
                .labelled("seed"),
            chosen: self.queue.zeros(prompts.len() as u64)?.labelled("next tokens"),
            graph: None,
            submitted: 0,
            in_flight: VecDeque::new(),
        })
    }
}

impl Iterator for Generation<'_> {
    type Item = Result<Step>;

    fn next(&mut self) -> Option<Self::Item> {
        self.step().inspect_err(|_| self.sequences.clear()).transpose()
    }
}

impl Generation<'_> {
    fn step(&mut self) -> Result<Option<Step>> {
        if self.sequences.is_empty() {
            return Ok(None);
        }
        while self.in_flight.len() < 2 && self.submitted < self.options.tokens {
            self.submit()?;
        }
        let Some(Submitted { numbers, tokens, mut step }) = self.in_flight.pop_front() else {
            return Ok(None);
        };
        for (number, token) in numbers.into_iter().zip(tokens.wait()?) {
            // A text that ended in the last step was still a part of this one.
            let Ok(place) = self.numbers.binary_search(&number) else { continue };
            ensure!(
                token != NO_TOKEN,
                "the model's numbers are not finite, so its weights are damaged; download them again"
            );
            if token == self.model.config.eos_token_id {
                self.numbers.remove(place);
                self.sequences.remove(place);
                self.graph = None;
            } else {
                step.tokens[number] = Some(token);
            }
        }
        self.model.queue.device().mark("token");
        Ok(Some(step))
    }

    fn submit(&mut self) -> tenure::Result<()> {
        let (model, queue, count) = (self.model, &self.model.queue, self.sequences.len());
        let allocations = || {
            let stats = queue.device().stats();
            stats.driver_allocations + stats.staging_allocations
        };
        let before = allocations();
        if self.submitted.is_multiple_of(STEPS_TO_A_GROWTH) {
            let more = STEPS_TO_A_GROWTH.min(self.options.tokens - self.submitted) - 1;
            self.graph = None;
            self.sequences.iter_mut().try_for_each(|sequence| model.grow_caches(sequence, more))?;
        }
        let grown = allocations();

        let chosen = self.chosen.view(..count as u64)?;
        if self.submitted == 0 {
            // Prompts go one by one, so that a step's rows fit a binding however long they are.
            self.choose(1, &chosen)?;
            self.sequences
                .iter_mut()
                .try_for_each(|it| queue.truncate(&mut it.unseen, 1).map(drop))?;
            self.feed_back(&chosen)?;
        } else {
            let step = |_: &_| self.choose(count, &chosen).and_then(|()| self.feed_back(&chosen));
            let graph = match &self.graph {
                Some(graph) => graph,
                None => self.graph.insert(queue.capture(step)?.labelled("decoding step")),
            };
            queue.replay(graph)?;
        }

        let tokens = queue.read(&chosen);
        let step = Step {
            tokens: vec![None; self.prompts],
            cache_allocations: grown - before,
            other_allocations: allocations() - grown,
            graph_bytes: self.graph.as_ref().map(Graph::temporary_bytes),
        };
        self.in_flight.push_back(Submitted { numbers: self.numbers.clone(), tokens, step });
        self.submitted += 1;
        Ok(())
    }

    /// Runs the model on so many sequences `together`, and chooses the next token of each.
    fn choose(&self, together: usize, chosen: &Buffer<u32>) -> tenure::Result<()> {
        let model = self.model;
        let ends = model.queue.unspecified(chosen.len() * model.width())?.labelled("last rows");
        for (first, sequences) in (0..).zip(self.sequences.chunks(together)) {
            model.advance(sequences, &ends.view(first * model.width()..)?)?;
        }
        model.kernels.choose(&model.logits(&ends)?, self.options.temperature, &self.seed, chosen)
    }

    /// Makes the chosen tokens the input of the next step.
    fn feed_back(&self, chosen: &Buffer<u32>) -> tenure::Result<()> {
        (0..).zip(&self.sequences).try_for_each(|(place, sequence)| {
            self.model.queue.copy(&chosen.view(place..=place)?, &sequence.unseen).map(drop)
        })
    }
}
