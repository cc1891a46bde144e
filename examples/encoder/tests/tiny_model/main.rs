//! The encoder on a small random model, which needs no download.

mod plain;

use std::{env, fs};

use plain::{Model, POSITIONS, WORDS};
use tenure::{BackendKind, Device, DeviceOptions};
use tenure_encoder::Bert;

fn open(backend: BackendKind) -> Device {
    Device::open(&DeviceOptions::new().backend(backend).portable(true)).wait().unwrap()
}

#[test]
fn padded_batches_agree_with_plain_rust_and_reuse_their_memory() {
    let model = Model::random();
    let folder = model.save();
    let mut rng = fastrand::Rng::with_seed(2);
    let backends = env::var("TENURE_TEST_BACKENDS").unwrap_or_else(|_| "host,wgpu".into());
    for backend in backends.split(',') {
        let device = open(backend.parse().unwrap());
        let bert = Bert::load(&device, folder.path()).unwrap();
        // Returns how often it took memory from the driver.
        let mut check = |lengths: &[usize]| {
            let sentence = |&len: &usize| (0..len).map(|_| rng.u32(..WORDS as u32)).collect();
            let batch: Vec<Vec<u32>> = lengths.iter().map(sentence).collect();
            let before = device.stats().driver_allocations;
            let embeddings = bert.encode(&batch).unwrap();
            assert_eq!(embeddings.len(), batch.len());
            for (ids, got) in batch.iter().zip(embeddings) {
                let wanted = model.encode(ids);
                assert_eq!(got.len(), wanted.len());
                for (got, wanted) in got.into_iter().zip(wanted) {
                    let close = (f64::from(got) - wanted).abs() < 1e-5;
                    assert!(close, "{backend}, {ids:?}: {got} should be {wanted}");
                }
            }
            device.stats().driver_allocations - before
        };

        check(&[1]);
        check(&[POSITIONS, 1, 6]);
        assert_eq!(check(&[2, 9, POSITIONS]), 0, "{backend}");
        assert_eq!(device.stats().slow_paths, [], "{backend}");
        check(&[]);
    }
}

#[test]
fn a_sentence_that_the_model_cannot_take_is_an_error() {
    let bert = Bert::load(&open(BackendKind::Host), Model::random().save().path()).unwrap();
    let refusal = |sentence| bert.encode(&[vec![1], sentence]).unwrap_err().to_string();
    assert!(refusal(vec![]).contains("has 0 tokens"));
    assert!(refusal(vec![1; POSITIONS + 1]).contains("may have 1 to 13"));
    assert!(refusal(vec![WORDS as u32]).contains("vocabulary"));
}

#[test]
fn a_damaged_model_is_an_error_that_says_what_is_wrong() {
    let (device, model) = (open(BackendKind::Host), Model::random());
    let refusal = |file: &str, damage: &dyn Fn(Vec<u8>) -> Vec<u8>| {
        let folder = model.save();
        let path = folder.path().join(file);
        fs::write(&path, damage(fs::read(&path).unwrap())).unwrap();
        format!("{:#}", Bert::load(&device, folder.path()).err().unwrap())
    };
    let setting = |name: &str, value: u32| {
        refusal("config.json", &|bytes| {
            let mut config: serde_json::Value = serde_json::from_slice(&bytes).unwrap();
            config[name] = value.into();
            config.to_string().into()
        })
    };
    let cut = |len: usize| refusal("model.safetensors", &|bytes| bytes[..len].to_vec());

    for (error, wanted) in [
        (setting("num_attention_heads", 0), "multiples of 4"),
        (setting("num_attention_heads", 2), "multiples of 4"),
        (setting("num_hidden_layers", 3), "has no encoder.layer.2."),
        (setting("vocab_size", 12), "should be F32 [12, 132]"),
        (cut(100), "not a safetensors file"),
        (cut(10_000), "model.safetensors is cut short"),
    ] {
        assert!(error.contains(wanted), "{error}");
    }
}
