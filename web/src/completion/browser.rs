//! In a browser, errors and the end of work both come later, from the event loop.

use std::sync::{Arc, OnceLock};

use tenure_core::backend::{Fault, Signal};
use wgpu::ErrorFilter;

use super::{Answers, Purpose};
use crate::{device::Gpu, handles::Handles};

#[derive(Default)]
pub(super) struct State {
    own_device: OnceLock<wgpu::Device>,
}

impl Drop for State {
    // Tenure's device has closed, and its last work is done. The collector may take minutes.
    fn drop(&mut self) {
        if let Some(device) = self.own_device.get() {
            device.destroy();
        }
    }
}

impl Answers {
    pub fn wake_poller(&self) {}
}

impl Handles {
    /// A failure is not known yet. It fails the device before any later work counts as done.
    pub fn checked_for<T>(
        &self,
        purpose: Purpose,
        calls: impl FnOnce(&wgpu::Device) -> T,
    ) -> Result<T, Fault> {
        // Only pipelines have internal errors, and wgpu panics if it is asked for one. Kept off
        // the console here, it comes back as a validation error when the pipeline is used.
        let _internal = matches!(purpose, Purpose::Kernel(_))
            .then(|| self.device.push_error_scope(ErrorFilter::Internal));
        let [validation, memory] = [ErrorFilter::Validation, ErrorFilter::OutOfMemory]
            .map(|filter| self.device.push_error_scope(filter));
        let made = calls(&self.device);
        let (memory, validation) = (memory.pop(), validation.pop());
        let bytes = if let Purpose::Buffer { bytes } = purpose { bytes } else { 0 };
        let (number, answers) =
            (self.answers.ask(None, bytes, Vec::new(), Vec::new()), self.answers.clone());
        wasm_bindgen_futures::spawn_local(async move {
            let error = memory.await.or(validation.await);
            let fault = error.and_then(|error| match (purpose.explain(error), &purpose) {
                (fault @ Fault::Compile(..), Purpose::Kernel(verdict)) => verdict.refuse(fault),
                (fault, _) => Some(fault),
            });
            answers.answer(number, fault);
        });
        Ok(made)
    }
}

/// Reports the end of work, even after it is dropped.
pub(crate) struct Completion(Arc<Answers>);

impl Completion {
    pub fn start(gpu: &Gpu, signal: Signal) -> Result<Self, Fault> {
        let answers = gpu.answers.clone();
        answers.signal.get_or_init(|| signal);
        // Loss is a promise here, which the application can wait for too.
        answers.hear_of_loss(&gpu.device);
        if !gpu.adopted {
            answers.hear_of_errors(&gpu.device);
            answers.platform.own_device.get_or_init(|| wgpu::Device::clone(&gpu.device));
        }
        Ok(Self(answers))
    }

    pub fn hears_of_loss(&self) -> bool {
        true
    }
}

impl Drop for Completion {
    fn drop(&mut self) {
        self.0.questions.lock().closed = true;
    }
}
