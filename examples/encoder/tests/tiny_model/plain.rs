//! A small random BERT, and its embeddings in plain Rust with f64.

use std::{collections::BTreeMap, f64::consts::PI, fs};

use safetensors::{Dtype, tensor::TensorView};
use serde_json::json;
use tempfile::TempDir;

// No size is a multiple of a workgroup, and a row is wider than one.
const WIDTH: usize = 132;
const INNER: usize = 20;
const HEADS: usize = 3;
const LAYERS: usize = 2;
const EPSILON: f64 = 1e-2;
pub const WORDS: usize = 11;
pub const POSITIONS: usize = 13;

type Rows = Vec<Vec<f64>>;

pub struct Model(BTreeMap<String, (Vec<usize>, Vec<f32>)>);

impl Model {
    pub fn random() -> Self {
        let mut shapes = Vec::new();
        for (table, rows) in [("word", WORDS), ("position", POSITIONS), ("token_type", 2)] {
            shapes.push((format!("embeddings.{table}_embeddings.weight"), vec![rows, WIDTH]));
        }
        let mut affine = |name: &str, shape: &[usize]| {
            shapes.push((format!("{name}.weight"), shape.to_vec()));
            shapes.push((format!("{name}.bias"), shape[..1].to_vec()));
        };
        affine("embeddings.LayerNorm", &[WIDTH]);
        for layer in 0..LAYERS {
            let name = |part: &str| format!("encoder.layer.{layer}.{part}");
            for part in ["self.query", "self.key", "self.value", "output.dense"] {
                affine(&name(&format!("attention.{part}")), &[WIDTH, WIDTH]);
            }
            affine(&name("attention.output.LayerNorm"), &[WIDTH]);
            affine(&name("intermediate.dense"), &[INNER, WIDTH]);
            affine(&name("output.dense"), &[WIDTH, INNER]);
            affine(&name("output.LayerNorm"), &[WIDTH]);
        }

        let mut rng = fastrand::Rng::with_seed(1);
        let tensors = shapes.into_iter().map(|(name, shape)| {
            let centre = if name.ends_with("LayerNorm.weight") { 1.0 } else { 0.0 };
            let numbers = (0..shape.iter().product()).map(|_| centre + 0.4 * (rng.f32() - 0.5));
            let numbers = numbers.collect();
            (name, (shape, numbers))
        });
        Self(tensors.collect())
    }

    pub fn save(&self) -> TempDir {
        let config = json!({
            "model_type": "bert", "hidden_act": "gelu", "layer_norm_eps": EPSILON,
            "vocab_size": WORDS, "type_vocab_size": 2, "max_position_embeddings": POSITIONS,
            "hidden_size": WIDTH, "intermediate_size": INNER,
            "num_attention_heads": HEADS, "num_hidden_layers": LAYERS,
        });
        let tensors = self.0.iter().map(|(name, (shape, numbers))| {
            (
                name,
                TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(numbers)).unwrap(),
            )
        });
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("config.json"), config.to_string()).unwrap();
        let bytes = safetensors::serialize(tensors, None).unwrap();
        fs::write(folder.path().join("model.safetensors"), bytes).unwrap();
        folder
    }

    /// One sentence, with no padding.
    pub fn encode(&self, ids: &[u32]) -> Vec<f64> {
        let table = |name| self.rows(&format!("embeddings.{name}_embeddings.weight"));
        let words: Rows = ids.iter().map(|&id| table("word")[id as usize].clone()).collect();
        let types = vec![table("token_type")[0].clone(); ids.len()];
        let mut x =
            self.norm("embeddings.LayerNorm", add(&add(&words, &types), &table("position")));
        for layer in 0..LAYERS {
            let name = |part: &str| format!("encoder.layer.{layer}.{part}");
            let [query, key, value] = ["query", "key", "value"]
                .map(|part| self.linear(&name(&format!("attention.self.{part}")), &x));
            let context = query.iter().map(|query| attend(query, &key, &value)).collect();
            let attended = self.linear(&name("attention.output.dense"), &context);
            x = self.norm(&name("attention.output.LayerNorm"), add(&x, &attended));
            let mut inner = self.linear(&name("intermediate.dense"), &x);
            inner.iter_mut().flatten().for_each(|v| *v *= normal_cdf(*v));
            let output = self.linear(&name("output.dense"), &inner);
            x = self.norm(&name("output.LayerNorm"), add(&x, &output));
        }
        let sum: Vec<f64> = (0..WIDTH).map(|i| x.iter().map(|row| row[i]).sum()).collect();
        sum.iter().map(|v| v / dot(&sum, &sum).sqrt()).collect()
    }

    fn rows(&self, name: &str) -> Rows {
        let (shape, numbers) = &self.0[name];
        let rows = numbers.chunks(*shape.last().unwrap());
        rows.map(|row| row.iter().copied().map(f64::from).collect()).collect()
    }

    fn affine(&self, name: &str) -> (Rows, Vec<f64>) {
        (self.rows(&format!("{name}.weight")), self.rows(&format!("{name}.bias")).remove(0))
    }

    fn linear(&self, name: &str, x: &Rows) -> Rows {
        let (weight, bias) = self.affine(name);
        x.iter()
            .map(|row| weight.iter().zip(&bias).map(|(w, b)| dot(row, w) + b).collect())
            .collect()
    }

    fn norm(&self, name: &str, mut x: Rows) -> Rows {
        let (weight, bias) = self.affine(name);
        for row in &mut x {
            let mean = row.iter().sum::<f64>() / WIDTH as f64;
            let variance = dot(row, row) / WIDTH as f64 - mean * mean;
            for (i, v) in row.iter_mut().enumerate() {
                *v = (*v - mean) / (variance + EPSILON).sqrt() * weight[0][i] + bias[i];
            }
        }
        x
    }
}

fn attend(query: &[f64], keys: &Rows, values: &Rows) -> Vec<f64> {
    const SIZE: usize = WIDTH / HEADS;
    let column = |i: usize| {
        let head = i / SIZE * SIZE..(i / SIZE + 1) * SIZE;
        let score = |key: &Vec<f64>| dot(&query[head.clone()], &key[head.clone()]);
        let weights = keys.iter().map(|key| (score(key) / (SIZE as f64).sqrt()).exp());
        let sum: f64 = weights.clone().zip(values).map(|(weight, value)| weight * value[i]).sum();
        sum / weights.sum::<f64>()
    };
    (0..WIDTH).map(column).collect()
}

/// By the midpoint rule, which shares nothing with the kernel's formula.
fn normal_cdf(x: f64) -> f64 {
    let step = x / 2000.0;
    let heights = (0..2000).map(|i| (-0.5 * ((f64::from(i) + 0.5) * step).powi(2)).exp());
    0.5 + heights.sum::<f64>() * step / (2.0 * PI).sqrt()
}

fn add(a: &Rows, b: &Rows) -> Rows {
    a.iter().zip(b).map(|(a, b)| a.iter().zip(b).map(|(a, b)| a + b).collect()).collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
