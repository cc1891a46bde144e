//! Handing a buffer to the wgpu device that draws, beside copying it there.

use tenure::{
    Access, BackendKind, Device, DeviceOptions, HandOver,
    web::{self, LeaseExt, wgpu},
};
use tenure_harness::{Outcome, Row, Target, expect, repeated, way};

use crate::bench::{MIB, ROUNDS};

const TIMES: u64 = 50;

pub(super) fn run(device: &Device) -> Outcome<Vec<Row>> {
    let instance = wgpu::Instance::default();
    let options = DeviceOptions::new().backend(BackendKind::Cuda).index(device.info().index);
    for adapter in pollster::block_on(instance.enumerate_adapters(wgpu::Backends::VULKAN)) {
        let (gpu, submit) = pollster::block_on(web::request_device(&adapter, &Default::default()))?;
        let cuda = web::compute_for(&gpu, &submit, &options)?;
        if cuda.drawing().is_some_and(|drawing| drawing.hand_over != HandOver::Copied) {
            return measure(&cuda, &web::adopt(&gpu, &submit, &DeviceOptions::new())?);
        }
    }
    Err("Vulkan has no device that shares memory with this one".into())
}

fn measure(cuda: &Device, graphics: &Device) -> Outcome<Vec<Row>> {
    let (queue, theirs) = (&cuda.queue().drawable(), graphics.queue());
    let (small, large, copy) =
        (queue.zeros::<u8>(4096)?, queue.zeros(64 * MIB)?, theirs.zeros(64 * MIB)?);
    // Each follows a write, and is waited for until the buffer is back.
    let hand_overs = |buffer: tenure::Buffer<u8>| {
        repeated(TIMES, move || {
            queue.fill(&buffer.view(..4)?, 7)?;
            expect(
                queue.lease(&buffer, Access::Read)?.wgpu().map(|it| it.size()),
                Some(buffer.len()),
            )?;
            Ok(buffer.ready(Access::Write).wait()?)
        })
    };
    let by_size = ["Hand 64 MiB to wgpu, and take it back", "the same with 4 KiB"];
    let by_size = ROUNDS.compare(by_size, TIMES, hand_overs(large.clone()), hand_overs(small))?;
    let [(_, ours), (_, copied)] = ROUNDS.race(
        1,
        [
            vec![way("", hand_overs(large.clone()))],
            vec![way("", || Ok(theirs.transfer(&large, &copy).wait()?))],
        ],
    )?;
    expect(theirs.read(&copy.view(..5)?).wait()?, vec![7, 7, 7, 7, 0])?;
    let beside_copy =
        Row::new("The same", ours.divided_by(TIMES as f64)).beside("transfer, one way", copied);
    Ok(vec![by_size.aiming_for(Target::Speed(0.9)), beside_copy.aiming_for(Target::Speed(20.0))])
}
