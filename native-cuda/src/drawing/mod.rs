//! Memory that Vulkan allocates and draws, and the stream on which it is handed over.

mod timelines;

use std::{
    os::fd::OwnedFd,
    sync::{Arc, Weak},
};

use tenure_core::{
    Device, DeviceOptions, Result,
    backend::{self, Command, Exported, Fault, Graphics, Mark, Object, Signal, downcast},
    extension::{self, Shared},
};

use self::timelines::Timelines;
use crate::{
    adapter,
    driver::{self, Context, ExternalMemory},
    interop::cuda_of,
    stream::Stream,
};

pub(crate) struct Drawable {
    pub imported: ExternalMemory,
    pub drawn_as: Object,
}

impl Drawable {
    pub fn new(context: &Arc<Context>, graphics: &dyn Graphics, bytes: u64) -> Result<Self, Fault> {
        let Exported { handle, bytes: size, memory } = graphics.allocate(bytes)?;
        let imported = ExternalMemory::import(context, downcast::<OwnedFd>(&handle)?, size, bytes)?;
        Ok(Self { imported, drawn_as: memory })
    }
}

/// Like [`open`](crate::open), for a device whose drawable memory comes from `graphics`.
///
/// # Errors
/// Also [`Error::Unavailable`](tenure_core::Error::Unavailable) if the driver will not import that.
pub fn open_beside(
    graphics: Arc<dyn Graphics>,
    options: &DeviceOptions,
) -> Result<(Device, Shared)> {
    let context = adapter::context_for(options)?;
    Drawable::new(&context, &*graphics, 4).map_err(|fault| {
        adapter::unavailable(format!("it cannot share memory with Vulkan: {}", cause_of(fault)))
    })?;
    let semaphores = Timelines::import(&context, &*graphics).unwrap_or_else(|fault| {
        log::warn!("CUDA takes none of Vulkan's semaphores: {}", cause_of(fault));
        None
    });
    let device = adapter::open_in(context.clone(), Some(graphics.clone()), options)?;
    let cuda = cuda_of(&device)?;
    let make = |signal: Signal| -> Result<Box<dyn backend::Stream>, Fault> {
        let timelines =
            semaphores.clone().map(|it| Timelines::start(it, &graphics, signal.clone()));
        Ok(Box::new(HandOvers {
            timelines: timelines.transpose()?,
            graphics: Arc::downgrade(&graphics),
            stream: cuda.new_stream(driver::Stream::new(&context)?, signal),
        }))
    };
    // SAFETY: it is one of this backend's streams, with waits added.
    #[allow(unsafe_code)]
    let queue = unsafe { extension::adopt_stream(&device, make) }?;
    Ok((device.clone(), Shared { graphics, queue, has_semaphores: semaphores.is_some() }))
}

fn cause_of(fault: Fault) -> String {
    match fault {
        Fault::Refused(cause) | Fault::Lost(cause) | Fault::Unsupported(cause) => cause,
        _ => "there is no memory left".into(),
    }
}

struct HandOvers {
    // First, so that it finishes while the timelines are still watched.
    stream: Stream,
    timelines: Option<Timelines>,
    /// Weak, since a wait that a lost device never runs is never dropped.
    graphics: Weak<dyn Graphics>,
}

impl backend::Stream for HandOvers {
    fn record(&mut self, command: Command<'_>) -> Result<(), Fault> {
        self.stream.record(command)
    }

    fn commit(&mut self, mark: Mark) {
        self.stream.commit(mark);
    }

    fn flush(&mut self, mark: Mark) -> Result<(), Fault> {
        self.stream.flush(mark)
    }

    fn signal_graphics(&mut self) -> Result<u64, Fault> {
        let timelines = self.timelines.as_ref().ok_or(Fault::Unsupported("semaphores".into()))?;
        timelines.signal(self.stream.raw())
    }

    fn follow_graphics(&mut self, drawn: u64) -> Result<(), Fault> {
        let (stream, graphics) = (self.stream.raw(), self.graphics.clone());
        match &self.timelines {
            Some(timelines) => timelines.follow(stream, drawn),
            None => {
                stream.follow_host(move || graphics.upgrade().iter().for_each(|it| it.wait(drawn)))
            }
        }
    }
}
