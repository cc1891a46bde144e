//! The particles, on whichever device computes. Nothing here asks which that is.
//!
//! Three frames take turns: one is being computed, one is shown, and the drawing of one may be in flight.

use std::sync::Arc;

use tenure::{
    Access, Buffer, Device, Error, Graph, Kernel, KernelSource, Lease, Pending, Queue, Result,
    web::{QueueExt, wgpu},
};

/// The cells of the density field in each direction.
pub const SIDE: u32 = 100;
/// In steps.
const LONGEST_LIFE: u32 = 240;
const FRAMES: usize = 3;

/// Its position, its velocity, its life and a gap.
pub type Particle = [f32; 6];

/// What the user steers.
#[derive(Clone, Copy, PartialEq)]
pub struct Controls {
    pub sun: [f32; 2],
    /// In each step.
    pub births: u32,
}

/// A frame that wgpu can draw.
#[derive(Clone)]
pub struct Shown {
    pub particles: Arc<Lease>,
    /// It begins with the arguments of an indirect draw.
    pub counts: Arc<Lease>,
}

struct Frame {
    particles: Buffer<Particle>,
    counts: Buffer<u32>,
    density: Buffer<u32>,
}

pub struct Simulation {
    queue: Queue,
    controls: (Buffer<u32>, Option<Controls>),
    /// Each with the step that fills it from the one before.
    frames: Vec<(Frame, Graph)>,
    steps: usize,
    /// The leases of the frame that is being computed.
    coming: Vec<Pending<Lease>>,
}

impl Simulation {
    pub fn new(device: &Device, most_births: u32) -> Result<Self> {
        let (queue, drawable) = (device.queue(), device.queue().drawable());
        let controls = queue.zeros(4)?.labelled("controls");
        let frames = (0..FRAMES).map(|_| {
            Ok(Frame {
                particles: drawable
                    .unspecified((most_births * LONGEST_LIFE).into())?
                    .labelled("particles"),
                counts: drawable.zeros(8)?.labelled("counts"),
                density: drawable.zeros((SIDE * SIDE).into())?.labelled("density"),
            })
        });
        let frames = frames.collect::<Result<Vec<_>>>()?;
        let [advance, give_birth, count] = ["advance", "give_birth", "count"].map(|name| {
            let source =
                KernelSource::wgsl(include_str!("step.wgsl")).entry_point(name).labelled(name);
            device
                .kernel(source.constant("side", SIDE).constant("longest_life", LONGEST_LIFE as f32))
        });
        let kernels = [advance?, give_birth?, count?];
        let graphs = (0..FRAMES).map(|at| {
            let (before, after) = (&frames[(at + FRAMES - 1) % FRAMES], &frames[at]);
            Ok(queue
                .capture(|queue| step(queue, &kernels, &controls, before, after))?
                .labelled("step"))
        });
        let graphs = graphs.collect::<Result<Vec<_>>>()?;
        let frames = frames.into_iter().zip(graphs).collect();
        Ok(Self { queue, controls: (controls, None), frames, steps: 0, coming: Vec::new() })
    }

    /// The next frame if it is ready, with its density in `texture`. It never waits, and it keeps the
    /// device at work on the frame after.
    pub fn poll(&mut self, controls: Controls, texture: &wgpu::Texture) -> Result<Option<Shown>> {
        let mut shown = None;
        if !self.coming.is_empty() && self.coming.iter_mut().all(Pending::is_ready) {
            let leases = self
                .coming
                .drain(..)
                .filter_map(|mut it| it.try_take())
                .collect::<Result<Vec<_>>>()?;
            self.queue.copy_to_texture(&self.frames[self.steps % FRAMES].0.density, texture)?;
            let mut leases = leases.into_iter().map(Arc::new);
            shown = leases
                .next()
                .zip(leases.next())
                .map(|(particles, counts)| Shown { particles, counts });
        }
        if self.coming.is_empty() {
            self.begin_step(controls)?;
        }
        Ok(shown)
    }

    fn begin_step(&mut self, controls @ Controls { sun, births }: Controls) -> Result<()> {
        let (queue, (frame, graph)) = (&self.queue, &self.frames[(self.steps + 1) % FRAMES]);
        if self.controls.1.replace(controls) != Some(controls) {
            queue.write(&self.controls.0, &[sun[0].to_bits(), sun[1].to_bits(), births, 0])?;
        }
        match queue.replay(graph) {
            // It is still being drawn.
            Err(Error::Held { .. }) => return Ok(()),
            replayed => _ = replayed?,
        }
        queue.device().mark("step");
        self.coming = vec![
            queue.lease_when_ready(&frame.particles, Access::Read),
            queue.lease_when_ready(&frame.counts, Access::Read),
        ];
        self.steps += 1;
        Ok(())
    }
}

fn step(
    queue: &Queue,
    [advance, give_birth, count]: &[Kernel; 3],
    controls: &Buffer<u32>,
    before: &Frame,
    after: &Frame,
) -> Result<()> {
    let workgroups = before.counts.view(4..7)?;
    let launch = |kernel| {
        let inputs =
            queue.launch(kernel).bind(controls).bind(&before.counts).bind(&before.particles);
        inputs.bind(&after.counts).bind(&after.particles).bind(&after.density)
    };
    queue.fill(&after.counts, 0)?;
    queue.fill(&after.density, 0)?;
    launch(advance).workgroups_from(&workgroups).submit()?;
    launch(give_birth).workgroups([16, 1, 1]).submit()?;
    launch(count).workgroups([1; 3]).submit().map(drop)
}
