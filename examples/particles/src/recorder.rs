//! Recording a trace, and saving it where the user finds it.

use std::{
    io::{self, Write},
    sync::Arc,
};

use eframe::egui::mutex::Mutex;
use tenure::{Device, trace::Recording};

use crate::Outcome;

pub const FILE: &str = "particles.trace";

pub struct Recorder(Recording, Bytes);

impl Recorder {
    pub fn start(device: &Device) -> Outcome<Self> {
        let bytes = Bytes::default();
        Ok(Self(device.record(bytes.clone())?, bytes))
    }

    pub fn save(self) -> Outcome {
        self.0.finish()?;
        Ok(save(FILE, self.1.0.lock().as_slice())?)
    }
}

/// A trace in memory.
#[derive(Clone, Default)]
struct Bytes(Arc<Mutex<Vec<u8>>>);

impl Write for Bytes {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(not(target_family = "wasm"))]
use std::fs::write as save;

#[cfg(target_family = "wasm")]
fn save(name: &str, bytes: &[u8]) -> io::Result<()> {
    #[wasm_bindgen::prelude::wasm_bindgen]
    extern "C" {
        /// In `particles.html`.
        fn download(name: &str, bytes: &[u8]);
    }
    download(name, bytes);
    Ok(())
}
