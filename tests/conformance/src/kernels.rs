//! The small kernels and the data that cases share.

use std::time::Duration;

use tenure::{Buffer, Device, Fence, Kernel, KernelSource, Queue, Result};
use tenure_corpus::case::Case;
use web_time::Instant;

use crate::check::{Check, Stop, needs};

pub(crate) const KIB: u64 = 1 << 10;
pub(crate) const MIB: u64 = 1 << 20;
/// Transfers are staged in pieces of this size, so their edges are where mistakes hide.
pub(crate) const PIECE: u64 = 2 * MIB;

/// Every word of the result depends on the order of all earlier launches. See [`mix`].
pub(crate) const MIX: &str = "
@group(0) @binding(0) var<storage, read> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> result: array<u32>;
@group(0) @binding(2) var<uniform> salt: u32;
@compute @workgroup_size(8)
fn mix_in(@builtin(local_invocation_index) first: u32) {
    let len = min(arrayLength(&source), arrayLength(&result));
    for (var at = first; at < len; at += 8) { result[at] = result[at] * 3 + source[at] + salt; }
}";

/// What [`MIX`] does.
pub(crate) fn mix(source: &[u32], result: &mut [u32], salt: u32) {
    for (result, source) in result.iter_mut().zip(source) {
        *result = result.wrapping_mul(3).wrapping_add(*source).wrapping_add(salt);
    }
}

/// [`MIX`], compiled.
pub(crate) struct Mixer(pub Kernel);

impl Mixer {
    pub fn new(device: &Device) -> Result<Self> {
        device.kernel(KernelSource::wgsl(MIX)).map(Self)
    }

    pub fn run(
        &self,
        queue: &Queue,
        source: &Buffer<u32>,
        result: &Buffer<u32>,
        salt: u32,
    ) -> Result<Fence> {
        queue.launch(&self.0).bind(source).bind(result).value(salt).workgroups([1; 3]).submit()
    }
}

/// A kernel of one invocation, with these declarations and this body.
pub(crate) fn single(device: &Device, declarations: &str, body: &str) -> Result<Kernel> {
    let source = format!("{declarations}\n@compute @workgroup_size(1) fn main() {{ {body} }}");
    device.kernel(KernelSource::wgsl(source))
}

/// Bytes with no pattern, so that a shifted or repeated piece shows.
pub(crate) fn noise(len: u64, seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; len as usize];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// A kernel that takes time in proportion to `rounds`.
pub const SPIN: &str = "
@group(0) @binding(0) var<storage, read_write> sink: u32;
@group(0) @binding(1) var<uniform> rounds: u32;
@compute @workgroup_size(32)
fn spin(@builtin(global_invocation_id) id: vec3u) {
    var x = id.x + 1;
    for (var at = 0u; at < rounds; at++) { x ^= x << 13; x ^= x >> 17; x ^= x << 5; }
    if x == 0 { sink = id.x; }
}";

/// Keeps a queue busy, so that what follows is still in flight when a case looks.
///
/// It is timed on the device, which may be a million times faster than another. One launch stays
/// far below any driver's watchdog.
#[derive(Clone)]
pub(crate) struct Drag {
    queue: Queue,
    kernel: Kernel,
    sink: Buffer<u32>,
    /// The work of one launch is two to this power.
    effort: u32,
    is_in_background: bool,
}

impl Drag {
    const LAUNCH: Duration = Duration::from_millis(8);
    const MOST_EFFORT: u32 = 29;
    /// Some drivers cut longer loops short.
    const MOST_ROUNDS: u32 = 14;

    pub async fn new(queue: &Queue) -> Result<Self> {
        let kernel = queue.device().kernel(KernelSource::wgsl(SPIN))?;
        let mut drag = Self {
            queue: queue.clone(),
            kernel,
            sink: queue.zeros(1)?,
            effort: 6,
            is_in_background: false,
        };
        drag.calibrate().await?;
        Ok(drag)
    }

    async fn calibrate(&mut self) -> Result<()> {
        // Twice, because the first launch compiles, and any launch may be held up.
        while self.effort < Self::MOST_EFFORT && !(self.is_slow().await? && self.is_slow().await?) {
            self.effort += 1;
        }
        Ok(())
    }

    async fn is_slow(&self) -> Result<bool> {
        let start = Instant::now();
        self.start(1)?.await?;
        Ok(start.elapsed() >= Self::LAUNCH)
    }

    /// The same for another queue, sharing no bytes with this one.
    pub fn on(&self, queue: &Queue) -> Result<Self> {
        Ok(Self { queue: queue.clone(), sink: queue.zeros(1)?, ..self.clone() })
    }

    /// The same, but Tenure's own thread starts the launches, so that on lavapipe they pile up too.
    #[cfg(not(target_family = "wasm"))]
    pub fn in_background(self) -> Self {
        Self { is_in_background: true, ..self }
    }

    pub fn start(&self, launches: u32) -> Result<Fence> {
        let rounds = self.effort.min(Self::MOST_ROUNDS);
        let workgroups = [1 << (self.effort - rounds), 1, 1];
        for _ in 0..launches {
            let launch = self.queue.launch(&self.kernel).bind(&self.sink).value(1u32 << rounds);
            // The last launch stays in its batch: on lavapipe, starting one waits for the one before.
            match self.is_in_background {
                true => _ = self.queue.fence().is_reached()?,
                false => self.queue.flush()?,
            }
            launch.workgroups(workgroups).submit()?;
        }
        Ok(self.queue.fence())
    }

    /// Repeats `attempt` behind ever more work, until it says that it saw the work unfinished.
    pub async fn until_caught(&self, mut attempt: impl AsyncFnMut(Fence) -> Check<bool>) -> Check {
        let host = self.queue.device().info().backend == tenure::BackendKind::Host;
        needs(!(host && cfg!(target_family = "wasm")), "in a browser the host works at once")?;
        let mut drag = self.clone();
        for launches in [2, 4, 8, 16, 32, 64, 128, 256] {
            let fence = drag.start(launches)?;
            let caught = attempt(fence).await?;
            fence.await?;
            if caught {
                return Ok(());
            }
            // A busy machine can make a quick launch look slow.
            drag.calibrate().await?;
        }
        Err(Stop::failed("however long the work, it was done first: something waited for it"))
    }
}

/// The contents of all bindings after the launch.
pub async fn run_corpus_case(device: &Device, case: &Case) -> Result<Vec<Vec<u32>>> {
    let source =
        case.entry_point.iter().fold(KernelSource::wgsl(&case.source), KernelSource::entry_point);
    let source =
        case.overrides.iter().fold(source, |source, (name, value)| source.constant(name, *value));
    let (kernel, queue) = (device.kernel(source)?, device.queue());
    let buffers = case.inputs().into_iter().map(|words| queue.upload(&words)?.cast::<u8>());
    let buffers = buffers.collect::<Result<Vec<_>, _>>()?;
    let launch = buffers.iter().fold(queue.launch(&kernel), |launch, buffer| launch.bind(buffer));
    launch.workgroups(case.workgroups).submit()?;
    let mut contents = Vec::new();
    for buffer in &buffers {
        contents.push(queue.read(&buffer.cast()?).await?);
    }
    Ok(contents)
}
