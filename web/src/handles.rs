//! The wgpu device and queue, and what goes to them.

use std::sync::Arc;

use tenure_core::{
    backend::{
        Fault,
        exit::{self, Gated},
    },
    extension::contain,
};

use crate::{
    completion::{Answers, Watch},
    destroyer::Destroyer,
    submitter::Target,
};

#[derive(Clone)]
pub(crate) struct Handles {
    pub device: Gated<wgpu::Device>,
    pub queue: Gated<wgpu::Queue>,
    pub answers: Arc<Answers>,
    pub destroyer: Arc<Destroyer>,
}

/// A batch that takes no more commands.
pub(crate) struct Recorded {
    pub encoder: Option<wgpu::CommandEncoder>,
    /// The pages that carry its values, each with its bytes.
    pub values: Vec<(wgpu::Buffer, Vec<u8>)>,
}

impl Handles {
    /// Natively it may call the application.
    pub fn submit_now(
        &self,
        commands: impl IntoIterator<Item = wgpu::CommandBuffer>,
    ) -> Result<(), Fault> {
        let _submitting = self.destroyer.hold_back();
        let submit = || _ = self.queue.submit(commands);
        // wgpu reports its own failures to the error scope, so a panic is a callback's. A browser
        // calls none here, and core may hold a lock.
        match self
            .checked(|_| if cfg!(target_family = "wasm") { submit() } else { _ = contain(submit) })
        {
            Err(Fault::Refused(cause)) if !cause.contains("Queue::submit") => {
                log::error!("in a callback that wgpu ran within Tenure's submission: {cause}");
                Ok(())
            }
            outcome => outcome,
        }
    }
}

impl Target for Handles {
    type Batch = Recorded;
    /// A batch that ends at no flush has none.
    type Sequel = Option<Watch>;

    fn submit(&self, Recorded { encoder, values }: Recorded) {
        let _inside = exit::enter();
        let _submitting = self.destroyer.hold_back();
        let finished = self.checked(|_| {
            values.iter().for_each(|(page, bytes)| self.queue.write_buffer(page, 0, bytes));
            encoder.map(wgpu::CommandEncoder::finish)
        });
        if let Err(fault) = finished.and_then(|commands| self.submit_now(commands)) {
            self.answers.lose(fatal(fault));
        }
    }

    fn follow_up(&self, watch: Option<Watch>) {
        if let Some(Err(fault)) = watch.map(|watch| self.watch(watch)) {
            self.answers.lose(fault);
        }
    }
}

/// wgpu discards a whole batch for one bad command, so nothing after it could be trusted.
pub(crate) fn fatal(fault: Fault) -> Fault {
    match fault {
        // wgpu tells of a destroyed device only later, once its queue is empty.
        Fault::Refused(cause) => {
            Fault::Lost(format!("wgpu refused a call, as on a destroyed device: {cause}"))
        }
        _ => Fault::Lost("its driver had no memory to submit work".into()),
    }
}
