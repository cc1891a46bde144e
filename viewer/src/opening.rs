//! Reading a file without holding the interface up.

use std::{
    path::PathBuf,
    sync::mpsc::{Receiver, TryRecvError, channel},
    time::Duration,
};

use egui::Ui;
use tenure_analysis::{history::History, import};

const LOOK_AGAIN: Duration = Duration::from_millis(50);

type Outcome = Result<Box<History>, String>;

pub struct Opening {
    pub path: PathBuf,
    outcome: Receiver<Outcome>,
}

impl Opening {
    #[cfg(not(target_family = "wasm"))]
    pub fn of_path(path: &std::path::Path) -> Self {
        let ((sender, outcome), file) = (channel(), path.to_owned());
        let failures = sender.clone();
        let reading = std::thread::Builder::new().name("tenure-open".into()).spawn(move || {
            let opened = import::open(&file, None).map_err(|error| error.to_string());
            drop(sender.send(opened.map(|imported| imported.history.into())));
        });
        reading.err().into_iter().for_each(|error| drop(failures.send(Err(error.to_string()))));
        Self { path: path.to_owned(), outcome }
    }

    #[cfg(not(target_family = "wasm"))]
    pub fn of_dropped_file(ui: &Ui) -> Option<Self> {
        ui.input(|input| Some(Self::of_path(input.raw.dropped_files.first()?.path())))
    }

    /// A browser gives a file's bytes, and no path to them.
    #[cfg(target_family = "wasm")]
    pub fn of_dropped_file(ui: &Ui) -> Option<Self> {
        let file = ui.input(|input| input.raw.dropped_files.first().cloned())?;
        let ((sender, outcome), path) = (channel(), file.path().to_owned());
        wasm_bindgen_futures::spawn_local(async move {
            let read = |bytes: Vec<u8>| {
                import::read(file.path(), &bytes[..], None).map_err(|error| error.to_string())
            };
            let opened = file.bytes_async().await.and_then(read);
            drop(sender.send(opened.map(|imported| imported.history.into())));
        });
        Some(Self { path, outcome })
    }

    /// `None` while it is being read.
    pub fn poll(&self, ui: &Ui) -> Option<Outcome> {
        match self.outcome.try_recv() {
            Ok(outcome) => Some(outcome),
            Err(TryRecvError::Disconnected) => Some(Err("it was not read".into())),
            Err(TryRecvError::Empty) => {
                ui.ctx().request_repaint_after(LOOK_AGAIN);
                None
            }
        }
    }
}
