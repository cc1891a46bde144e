//! The viewer as a widget: the interface, and where its history comes from.

use std::{
    fmt,
    io::{self, Read},
    path::Path,
    time::Duration,
};

use egui::{CentralPanel, Ui};
use tenure_analysis::{
    diff::{Moment, Side},
    history::History,
    import,
    live::Live,
    workload::printable_path,
};
use tenure_core::Device;

use crate::{opening::Opening, ui::View};

/// How often a running program is drawn again.
const REFRESH: Duration = Duration::from_millis(50);

/// Shows a device's memory, queues and findings in an [`egui`] application.
///
/// ```no_run
/// # fn frame(ui: &mut egui::Ui) -> Result<(), Box<dyn std::error::Error>> {
/// let device = tenure::Device::auto().wait()?;
/// let mut viewer = tenure_viewer::Viewer::live(&device)?;
/// // In each frame:
/// egui::Window::new("GPU memory").show(ui.ctx(), |ui| viewer.ui(ui));
/// # Ok(()) }
/// ```
pub struct Viewer {
    feed: Feed,
    view: View,
    /// The run to compare with, while its file is being read.
    baseline: Option<Opening>,
    #[cfg(not(target_family = "wasm"))]
    saving: crate::saving::Saving,
}

enum Feed {
    Live(Live),
    Still(Box<History>),
    Opening(Opening),
    Failed(String),
}

impl Viewer {
    /// Follows `device` until this is dropped, beginning with all that is live now.
    ///
    /// It remembers up to a million events, whether or not it is shown, and does not keep the device
    /// open. So that the session can be saved, it also keeps up to 256 MiB in a temporary file.
    ///
    /// # Errors
    /// If its threads cannot start.
    pub fn live(device: &Device) -> io::Result<Self> {
        Live::of(device).map(Self::following)
    }

    /// Reads all of a Tenure trace, a CSV file of allocations or a PyTorch memory snapshot. `name`
    /// is for messages. A file that is dropped on this viewer takes its place.
    ///
    /// # Errors
    /// If it is none of these, or cannot be read.
    pub fn read(name: impl AsRef<Path>, input: impl Read) -> io::Result<Self> {
        let imported = import::read(name.as_ref(), input, None).map_err(io::Error::other)?;
        Ok(Self::of(Feed::Still(Box::new(imported.history))))
    }

    /// Fills the room that `ui` has. It takes keys while the pointer is over it.
    pub fn ui(&mut self, ui: &mut Ui) {
        if !matches!(self.feed, Feed::Live(_)) || self.is_comparing() {
            self.take_dropped_file(ui);
        }
        let has_keys = ui.rect_contains_pointer(ui.available_rect_before_wrap());
        ui.push_id("tenure", |ui| self.show(ui, has_keys));
    }

    pub(crate) fn following(live: Live) -> Self {
        Self::of(Feed::Live(live))
    }

    /// Reads the files on other threads, and shows the errors if there are any.
    #[cfg(not(target_family = "wasm"))]
    pub(crate) fn open(path: &Path, baseline: Option<&Path>) -> Self {
        let mut viewer = Self::of(Feed::Opening(Opening::of_path(path)));
        baseline.into_iter().for_each(|path| viewer.compare_with(Opening::of_path(path)));
        viewer
    }

    pub(crate) fn is_comparing(&self) -> bool {
        self.view.is_comparing()
    }

    /// Returns whether one has taken the place of what was shown.
    pub(crate) fn take_dropped_file(&mut self, ui: &Ui) -> bool {
        let Some(opening) = Opening::of_dropped_file(ui) else { return false };
        let is_baseline = self.view.is_comparing();
        match is_baseline {
            true => self.compare_with(opening),
            false => *self = Self::of(Feed::Opening(opening)),
        }
        !is_baseline
    }

    fn compare_with(&mut self, baseline: Opening) {
        self.view.compare_with(Err(format!("Opening {}", printable_path(&baseline.path))));
        self.baseline = Some(baseline);
    }

    pub(crate) fn show(&mut self, ui: &mut Ui, has_keys: bool) {
        if let Feed::Opening(opening) = &self.feed
            && let Some(outcome) = opening.poll(ui)
        {
            self.feed = outcome.map_or_else(Feed::Failed, Feed::Still);
        }
        if let Some(opening) = &self.baseline
            && let Some(outcome) = opening.poll(ui)
        {
            let name = printable_path(opening.path.file_name().unwrap_or_default().as_ref());
            self.view.compare_with(outcome.and_then(|history| {
                Ok(Side::new(
                    &name,
                    &history,
                    &history.at(Moment::suiting(&history).time_in(&history)?),
                ))
            }));
            self.baseline = None;
        }
        match &self.feed {
            Feed::Still(history) => self.view.show(ui, history, false, has_keys, &mut |_| {}),
            Feed::Live(live) => {
                let state = live.lock();
                if !state.has_ended {
                    ui.ctx().request_repaint_after(REFRESH);
                }
                if state.history.source.backend.is_some() || state.has_ended {
                    self.view.show(ui, &state.history, !state.has_ended, has_keys, &mut |_ui| {
                        #[cfg(not(target_family = "wasm"))]
                        self.saving.show(_ui, &live.spool);
                    });
                } else {
                    notice(ui, "Waiting for the program", "It may be stopped in a debugger.");
                }
            }
            Feed::Opening(Opening { path, .. }) => notice(ui, "Opening", &printable_path(path)),
            Feed::Failed(error) => {
                let advice = "Drop a Tenure trace, a CSV file or a PyTorch memory snapshot here.";
                notice(ui, "This file cannot be opened", &format!("{error}\n\n{advice}"));
            }
        }
    }

    fn of(feed: Feed) -> Self {
        Self {
            feed,
            view: View::default(),
            baseline: None,
            #[cfg(not(target_family = "wasm"))]
            saving: Default::default(),
        }
    }
}

fn notice(ui: &mut Ui, title: &str, text: &str) {
    CentralPanel::default().show(ui, |ui| {
        ui.add_space(ui.available_height() / 3.0);
        ui.vertical_centered(|ui| {
            ui.heading(title);
            ui.label(text);
        });
    });
}

impl fmt::Debug for Viewer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Viewer").finish_non_exhaustive()
    }
}
