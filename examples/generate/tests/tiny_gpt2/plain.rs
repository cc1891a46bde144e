//! A small random GPT-2, computed in plain Rust with no cache.

use std::{collections::BTreeMap, fs};

use safetensors::{Dtype, tensor::TensorView};
use serde_json::{Map, json};
use tempfile::TempDir;

/// Over one workgroup's lanes, as are the positions.
pub const WORDS: usize = 45;
pub const POSITIONS: usize = 40;
pub const WIDTH: usize = 24;
const HEADS: usize = 2;
const LAYERS: usize = 2;

type Rows = Vec<Vec<f64>>;

pub struct Model {
    pub tensors: BTreeMap<String, (Vec<usize>, Vec<f32>)>,
    pub end_of_text: u32,
}

impl Model {
    pub fn random() -> Self {
        let mut shapes = vec![
            ("wte.weight".into(), vec![WORDS, WIDTH]),
            ("wpe.weight".into(), vec![POSITIONS, WIDTH]),
        ];
        let mut affine = |name: String, shape: &[usize]| {
            shapes.push((format!("{name}.weight"), shape.to_vec()));
            shapes.push((format!("{name}.bias"), shape[shape.len() - 1..].to_vec()));
        };
        affine("ln_f".into(), &[WIDTH]);
        for layer in 0..LAYERS {
            for (name, shape) in [
                ("ln_1", &[WIDTH][..]),
                ("ln_2", &[WIDTH]),
                ("attn.c_attn", &[WIDTH, 3 * WIDTH]),
                ("attn.c_proj", &[WIDTH, WIDTH]),
                ("mlp.c_fc", &[WIDTH, 4 * WIDTH]),
                ("mlp.c_proj", &[4 * WIDTH, WIDTH]),
            ] {
                affine(format!("h.{layer}.{name}"), shape);
            }
        }
        let mut random = fastrand::Rng::with_seed(3);
        let tensors = shapes.into_iter().map(|(name, shape)| {
            let spread = if name.ends_with("bias") { 0.1 } else { 2.0 };
            let numbers =
                (0..shape.iter().product()).map(|_| spread * (random.f32() - 0.5)).collect();
            (name, (shape, numbers))
        });
        Self { tensors: tensors.collect(), end_of_text: WORDS as u32 }
    }

    /// Its words are `w0`, `w1` and so on, and decode with nothing between them.
    pub fn save(&self) -> TempDir {
        let folder = TempDir::new().unwrap();
        let config = json!({
            "model_type": "gpt2", "activation_function": "gelu_new", "layer_norm_epsilon": 1e-5,
            "n_embd": WIDTH, "n_head": HEADS, "n_layer": LAYERS, "n_positions": POSITIONS,
            "vocab_size": WORDS, "bos_token_id": 0, "eos_token_id": self.end_of_text,
        });
        let vocabulary = Map::from_iter((0..WORDS).map(|id| (format!("w{id}"), id.into())));
        let tokenizer = json!({
            "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "w1"},
            "pre_tokenizer": {"type": "WhitespaceSplit"},
            "decoder": {"type": "Fuse"},
        });
        let views = self.tensors.iter().map(|(name, (shape, numbers))| {
            (
                name,
                TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(numbers)).unwrap(),
            )
        });
        for (name, bytes) in [
            ("config.json", config.to_string().into()),
            ("tokenizer.json", tokenizer.to_string().into()),
            ("model.safetensors", safetensors::serialize(views, None).unwrap()),
        ] {
            fs::write(folder.path().join(name), bytes).unwrap();
        }
        folder
    }

    /// The likeliest `tokens` tokens after the prompt, or fewer if the text ends.
    pub fn continuation(&self, prompt: &[u32], tokens: usize) -> Vec<u32> {
        let mut text = prompt.to_vec();
        for _ in 0..tokens {
            let logits = self.logits(&text);
            match (0..WORDS).max_by(|a, b| logits[*a].total_cmp(&logits[*b])).unwrap() as u32 {
                token if token == self.end_of_text => break,
                token => text.push(token),
            }
        }
        text.split_off(prompt.len())
    }

    pub fn logits(&self, text: &[u32]) -> Vec<f64> {
        let (words, positions) = (self.rows("wte.weight"), self.rows("wpe.weight"));
        let mut x: Rows =
            text.iter().zip(&positions).map(|(id, at)| add(&words[*id as usize], at)).collect();
        for layer in 0..LAYERS {
            let name = |part| format!("h.{layer}.{part}");
            let projected = self.linear(&name("attn.c_attn"), &self.norm(&name("ln_1"), &x));
            let context = (1..=x.len()).map(|seen| attend(&projected[..seen])).collect();
            x = add_rows(&x, &self.linear(&name("attn.c_proj"), &context));
            let mut inner = self.linear(&name("mlp.c_fc"), &self.norm(&name("ln_2"), &x));
            inner.iter_mut().flatten().for_each(|v| *v = gelu(*v));
            x = add_rows(&x, &self.linear(&name("mlp.c_proj"), &inner));
        }
        let last = self.norm("ln_f", &x).pop().unwrap();
        words.iter().map(|word| dot(word, &last)).collect()
    }

    fn rows(&self, name: &str) -> Rows {
        let (shape, numbers) = &self.tensors[name];
        numbers
            .chunks(shape[shape.len() - 1])
            .map(|row| row.iter().map(|v| f64::from(*v)).collect())
            .collect()
    }

    fn affine(&self, name: &str) -> (Rows, Vec<f64>) {
        (self.rows(&format!("{name}.weight")), self.rows(&format!("{name}.bias")).remove(0))
    }

    fn linear(&self, name: &str, x: &Rows) -> Rows {
        let (weight, bias) = self.affine(name);
        x.iter().map(|row| add(&weighted_sum(row, &weight), &bias)).collect()
    }

    fn norm(&self, name: &str, x: &Rows) -> Rows {
        let (weight, bias) = self.affine(name);
        let normalise = |row: &Vec<f64>| {
            let mean = row.iter().sum::<f64>() / WIDTH as f64;
            let variance = row.iter().map(|v| (v - mean).powi(2)).sum::<f64>() / WIDTH as f64;
            let scale = (variance + 1e-5).sqrt();
            (0..WIDTH).map(|at| (row[at] - mean) / scale * weight[0][at] + bias[at]).collect()
        };
        x.iter().map(normalise).collect()
    }
}

/// The context of the last row.
fn attend(projected: &[Vec<f64>]) -> Vec<f64> {
    const SIZE: usize = WIDTH / HEADS;
    let head = |start: usize| {
        let part = |row: &Vec<f64>, nth: usize| row[nth * WIDTH + start..][..SIZE].to_vec();
        let query = part(&projected[projected.len() - 1], 0);
        let scores = projected.iter().map(|row| dot(&query, &part(row, 1)) / (SIZE as f64).sqrt());
        weighted_sum(&softmax(scores), &projected.iter().map(|row| part(row, 2)).collect())
    };
    (0..WIDTH).step_by(SIZE).flat_map(head).collect()
}

pub fn softmax(scores: impl Iterator<Item = f64>) -> Vec<f64> {
    let weights = Vec::from_iter(scores.map(f64::exp));
    weights.iter().map(|weight| weight / weights.iter().sum::<f64>()).collect()
}

fn gelu(v: f64) -> f64 {
    0.5 * v * (1.0 + (std::f64::consts::FRAC_2_PI.sqrt() * (v + 0.044715 * v.powi(3))).tanh())
}

fn weighted_sum(weights: &[f64], rows: &Rows) -> Vec<f64> {
    (0..rows[0].len())
        .map(|at| weights.iter().zip(rows).map(|(weight, row)| weight * row[at]).sum())
        .collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a + b).collect()
}

fn add_rows(a: &Rows, b: &Rows) -> Rows {
    a.iter().zip(b).map(|(a, b)| add(a, b)).collect()
}
