//! The model: its weights, and the order of its steps.

use std::path::Path;

use tenure::{Buffer, Device, Queue, Result};
use tenure_transformer::{Affine, Weights};

use crate::{
    Config,
    kernels::{Kernels, Place, Tables},
};

struct Layer {
    attention_norm: Affine,
    projection: Affine,
    attention_output: Affine,
    inner_norm: Affine,
    inner: Affine,
    output: Affine,
}

/// A GPT-2 model on a device.
pub struct Gpt2 {
    pub(crate) config: Config,
    pub(crate) queue: Queue,
    pub(crate) kernels: Kernels,
    tables: Tables,
    layers: Vec<Layer>,
    last_norm: Affine,
}

/// What the device has of one text.
pub(crate) struct Sequence {
    /// The tokens that the model has not seen yet: the prompt, and then the one that it chose.
    pub unseen: Buffer<u32>,
    /// The number of those that it has seen.
    seen: Buffer<u32>,
    /// For each layer, a key and a value for each token.
    caches: Vec<Buffer<f32>>,
}

impl Gpt2 {
    /// Streams the folder's `model.safetensors` to the device, and compiles the kernels.
    pub fn load(device: &Device, folder: &Path, config: Config) -> anyhow::Result<Self> {
        let (queue, shape) = (device.queue(), config.shape());
        let (weights, width) = (Weights::open(&queue, folder)?, shape.width);
        // A model that was saved with its head has its other tensors one level down.
        let root = if weights.has("wte.weight") { "" } else { "transformer." };

        let table = |name, rows| weights.load(&format!("{root}{name}.weight"), &[rows, width]);
        let norm = |name: &str| weights.load_affine(&format!("{root}{name}"), &[width], width);
        let layer = |number| {
            let linear = |name, inputs, outputs| {
                weights.load_affine(
                    &format!("{root}h.{number}.{name}"),
                    &[inputs, outputs],
                    outputs,
                )
            };
            Ok(Layer {
                attention_norm: norm(&format!("h.{number}.ln_1"))?,
                projection: linear("attn.c_attn", width, 3 * width)?,
                attention_output: linear("attn.c_proj", width, width)?,
                inner_norm: norm(&format!("h.{number}.ln_2"))?,
                inner: linear("mlp.c_fc", width, shape.inner)?,
                output: linear("mlp.c_proj", shape.inner, width)?,
            })
        };
        Ok(Self {
            tables: Tables {
                words: table("wte", config.vocab_size)?.split_for_binding(width.into())?,
                positions: table("wpe", config.n_positions)?,
            },
            layers: (0..config.n_layer).map(layer).collect::<anyhow::Result<_>>()?,
            last_norm: norm("ln_f")?,
            kernels: Kernels::compile(device, shape, config.layer_norm_epsilon)?,
            config,
            queue,
        })
    }

    pub(crate) fn width(&self) -> u64 {
        self.config.shape().width.into()
    }

    pub(crate) fn begin(&self, prompt: &[u32]) -> Result<Sequence> {
        let caches = self.layers.iter().map(|_| Ok(self.queue.zeros(0)?.labelled("cache")));
        let unseen = self.queue.upload(prompt)?.labelled("tokens");
        let seen = self.queue.zeros(1)?.labelled("position");
        Ok(Sequence { unseen, seen, caches: caches.collect::<Result<_>>()? })
    }

    /// Makes room for the unseen tokens, and for `more` after them.
    pub(crate) fn grow_caches(&self, sequence: &mut Sequence, more: u32) -> Result<()> {
        let added = (sequence.unseen.len() + u64::from(more)) * 2 * self.width();
        sequence
            .caches
            .iter_mut()
            .try_for_each(|cache| self.queue.grow(cache, cache.len() + added).map(drop))
    }

    /// Runs the unseen tokens through the layers, and puts each sequence's last row in `ends`.
    ///
    /// Each step makes a buffer and drops it when done, and nothing waits.
    pub(crate) fn advance(&self, sequences: &[Sequence], ends: &Buffer<f32>) -> Result<()> {
        let (mut rows, width) = (0, self.width());
        let placed = Vec::from_iter(sequences.iter().map(|sequence| {
            let tokens = sequence.unseen.len() as u32;
            let place = Place { first_row: rows, first_position: &sequence.seen, tokens };
            rows += tokens;
            (sequence, place)
        }));
        let x = self.queue.unspecified(u64::from(rows) * width)?.labelled("hidden state");
        for (sequence, place) in &placed {
            self.kernels.embed(&sequence.unseen, *place, &self.tables, &x)?;
        }
        for number in 0..self.layers.len() {
            self.run_layer(number, &placed, &x)?;
        }
        for (number, (_, place)) in (0..).zip(&placed) {
            let row = |row: u64| row * width..(row + 1) * width;
            let last = u64::from(place.first_row + place.tokens - 1);
            self.queue.copy(&x.view(row(last))?, &ends.view(row(number))?)?;
            self.kernels.count(place.first_position, place.tokens)?;
        }
        Ok(())
    }

    fn run_layer(
        &self,
        number: usize,
        placed: &[(&Sequence, Place<'_>)],
        x: &Buffer<f32>,
    ) -> Result<()> {
        let (kernels, layer) = (&self.kernels, &self.layers[number]);
        let projected =
            kernels.linear(&kernels.norm(x, &layer.attention_norm)?, &layer.projection)?;
        let context = self.queue.unspecified(x.len())?.labelled("context");
        for &(sequence, place) in placed {
            kernels.attend(&projected, &sequence.caches[number], place, &context)?;
        }
        kernels.add_linear(&context, &layer.attention_output, x)?;

        let inner = kernels.gelu_linear(&kernels.norm(x, &layer.inner_norm)?, &layer.inner)?;
        kernels.add_linear(&inner, &layer.output, x)
    }

    /// For each row of `ends`, how likely each word is to come next.
    pub(crate) fn logits(&self, ends: &Buffer<f32>) -> Result<Buffer<f32>> {
        let normalised = self.kernels.norm(ends, &self.last_norm)?;
        self.kernels.logits(&normalised, &self.tables, self.config.vocab_size)
    }
}
