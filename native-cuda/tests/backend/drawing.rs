//! Handing buffers to lavapipe and back: through the host, and by semaphores.

use std::{sync::LazyLock, time::Duration};

use tenure::{
    Access, BackendKind, Buffer, Device, DeviceOptions, Error, HandOver, Kernel, KernelSource,
    Queue, Result,
    web::{self, DeviceExt, LeaseExt, wgpu},
};
use tenure_cuda_controls::{Failure, Setting};

use crate::{
    failures::{step, walk},
    support::*,
};

/// After some turns that take time, `x = 3 x + 1`.
const TRIPLE: &str = "
@group(0) @binding(0) var<storage, read_write> x: array<u32>;
@group(0) @binding(1) var<uniform> turns: u32;
@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) id: vec3u) {
    var noise = id.x + 1;
    for (var at = 0u; at < turns; at++) { noise ^= noise << 13; noise ^= noise >> 17; noise ^= noise << 5; }
    if id.x == 0 || noise == 0 { x[0] = 3 * x[0] + 1; }
}";

/// Runs `test` for both ways of ordering, in a process whose Vulkan driver is `tests/vulkan-semaphores`.
fn both_ways(mut test: impl FnMut(Drawer) -> Result<()>) -> Result<()> {
    if role().is_none() {
        in_child("drawing", &[WITH_CUDA, "--semaphores"], &[]);
        return Ok(());
    }
    [false, true].into_iter().try_for_each(|has_semaphores| test(Drawer::new(has_semaphores)))
}

/// The application's side, which a second Tenure device makes short.
struct Drawer {
    gpu: wgpu::Device,
    submit: wgpu::Queue,
    own: Queue,
    triple: Kernel,
    has_semaphores: bool,
}

impl Drawer {
    fn new(has_semaphores: bool) -> Self {
        Self::within(wgpu::Limits::default(), has_semaphores)
    }

    fn within(required_limits: wgpu::Limits, has_semaphores: bool) -> Self {
        static INSTANCE: LazyLock<wgpu::Instance> = LazyLock::new(|| {
            wgpu::Instance::new(wgpu::InstanceDescriptor {
                backends: wgpu::Backends::VULKAN,
                flags: wgpu::InstanceFlags::empty(),
                ..wgpu::InstanceDescriptor::new_without_display_handle()
            })
        });
        let lavapipe =
            wgpu::RequestAdapterOptions { force_fallback_adapter: true, ..Default::default() };
        let adapter = pollster::block_on(INSTANCE.request_adapter(&lavapipe)).unwrap();
        let wanted = &wgpu::DeviceDescriptor { required_limits, ..Default::default() };
        let (gpu, submit) = match has_semaphores {
            true => pollster::block_on(web::request_device(&adapter, wanted)).unwrap(),
            false => pollster::block_on(adapter.request_device(wanted)).unwrap(),
        };
        let own = web::adopt(&gpu, &submit, &DeviceOptions::new()).unwrap();
        Self {
            triple: own.kernel(KernelSource::wgsl(TRIPLE)).unwrap(),
            own: own.queue(),
            gpu,
            submit,
            has_semaphores,
        }
    }

    fn choose(&self, options: &DeviceOptions) -> Result<Device> {
        web::compute_for(&self.gpu, &self.submit, options)
    }

    fn cuda(&self) -> Result<(Device, Queue)> {
        let device = self.choose(&options())?;
        let expected =
            if self.has_semaphores { HandOver::Semaphores } else { HandOver::HostOrdered };
        assert_eq!(device.drawing().unwrap().hand_over, expected, "{}", device.drawing().unwrap());
        Ok((device.clone(), device.queue().drawable()))
    }

    /// One hand-over each way, with `slowness` times a million turns between them.
    fn triple(&self, queue: &Queue, x: &Buffer<u32>, slowness: u32) -> Result<()> {
        let lease = queue.lease(x, Access::Write)?;
        let seen =
            self.own.device().adopt_wgpu_buffer::<u32>(lease.wgpu_on(&self.gpu)?.buffer())?;
        let launch = |x: &Buffer<u32>, turns: u32, count| {
            self.own.launch(&self.triple).bind(x).value(turns).workgroups([count, 1, 1]).submit()
        };
        if slowness > 0 {
            launch(&self.own.zeros(1)?, 10_000, 100 * slowness)?;
        }
        launch(&seen, 0, 1).and(self.own.flush())
    }
}

fn descriptors() -> usize {
    std::fs::read_dir("/proc/self/fd").unwrap().count()
}

promises! {
    fn two_threads_end_leases_at_once(_) {
        both_ways(|drawer| {
            let (_device, queue) = drawer.cuda()?;
            let lease_often = || {
                let own = queue.zeros::<u32>(1)?;
                (0..3000).try_for_each(|_| queue.lease(&own, Access::Read).map(drop))
            };
            std::thread::scope(|scope| {
                let other = scope.spawn(lease_often);
                lease_often().and(other.join().unwrap())
            })
        })?;
    }

    fn the_largest_buffer_that_wgpu_takes_is_drawable_and_a_pending_lease_outlives_its_free(_) {
        both_ways(|drawer| {
            let most = wgpu::Limits { max_buffer_size: 10_000_000, ..Default::default() };
            let drawer = Drawer::within(most, drawer.has_semaphores);
            let (_device, queue) = drawer.cuda()?;
            let x = queue.unspecified::<u8>(10_000_000)?;
            let lease = queue.lease_when_ready(&x, Access::Read);
            x.free();
            lease.wait().map(drop)
        })?;
    }

    fn ten_thousand_hand_overs_each_way_are_right(_) {
        both_ways(|drawer| {
            let (device, queue) = drawer.cuda()?;
            let (queues, kernel) = ([device.new_queue()?, queue.clone()], adder(&device)?);
            let (x, mut expected) = (queue.zeros::<u32>(1)?, 0u32);
            for round in 0..10_000 {
                add(&queues[round as usize / 3 % 2], &kernel, &x, round)?;
                drawer.triple(&queue, &x, u32::from(round % 100 == 0))?;
                expected = expected.wrapping_add(round).wrapping_mul(3).wrapping_add(1);
            }
            assert_eq!(queue.read(&x).wait()?, [expected]);
            assert_eq!(device.stats().slow_paths, []);
            Ok(())
        })?;
    }

    fn the_result_is_wrong_without_either_wait(stand_in) {
        both_ways(|drawer| {
            stand_in.set(Setting::Collect(true));
            let (forth, back) = match drawer.has_semaphores {
                true => ("cuStreamWaitEvent", "cuWaitExternalSemaphoresAsync"),
                false => ("cuEventQuery", "cuLaunchHostFunc"),
            };
            for left_out in [None, Some(forth), Some(back)] {
                let (device, queue) = drawer.cuda()?;
                let (kernel, x) = (adder(&device)?, queue.upload(&[1u32])?);
                drawer.triple(&queue, &x, 0).and(device.idle().wait())?;
                left_out.inspect(|call| stand_in.fail(Failure::nth(1).of(call).with_error(0)));
                std::thread::scope(|scope| {
                    let (began, is_held) = std::sync::mpsc::channel();
                    let queue = &queue;
                    scope.spawn(move || {
                        let _held = hold(stand_in, queue);
                        began.send(()).unwrap();
                        std::thread::sleep(Duration::from_millis(400));
                    });
                    is_held.recv().unwrap();
                    add(queue, &kernel, &x, 10)?;
                    drawer.triple(queue, &x, if left_out == Some(forth) { 0 } else { 100 })?;
                    add(queue, &kernel, &x, 100).map(drop)
                })?;
                drawer.own.fence().wait()?;
                assert_eq!(stand_in.stop_failing().as_deref(), left_out);
                assert_eq!(queue.read(&x).wait()? == [143], left_out.is_none(), "{left_out:?}");
            }
            drop(stand_in.take_objections());
            Ok(())
        })?;
    }

    fn any_call_may_fail_or_lose_the_device_with_nothing_leaked(stand_in) {
        both_ways(|drawer| {
            let tour = || {
                let device = step!(drawer.choose(&options()));
                let queue = device.queue().drawable();
                let x = step!(queue.upload(&[1u32]));
                step!(drawer.triple(&queue, &x, 0));
                step!(queue.fill(&step!(queue.zeros::<u32>(1)), 1));
                // A copy that fails on its way back is only logged.
                let is_shared = device.drawing().unwrap().hand_over != HandOver::Copied;
                assert!(step!(queue.read(&x).wait()) == [4] || !is_shared);
                Ok(())
            };
            let settled = || (drawer.own.fill(&drawer.own.zeros::<u32>(1).unwrap(), 1).unwrap().wait(), descriptors()).1;
            tour()?;
            let before = settled();
            for sticky in [false, true] {
                let struck = walk(stand_in, sticky, tour, |_| true);
                let waits = if drawer.has_semaphores { "WaitExternal" } else { "LaunchHostFunc" };
                for call in ["ImportExternalMemory", "GetMappedBuffer", waits] {
                    assert!(struck.iter().any(|name| name.contains(call)), "{call}: {struck:?}");
                }
            }
            assert_eq!(settled(), before);
            Ok(())
        })?;
    }

    fn a_lost_cuda_device_does_not_hang_the_drawing(stand_in) {
        both_ways(|drawer| {
            let (device, queue) = drawer.cuda()?;
            let (x, held) = (queue.zeros::<u32>(1)?, stand_in.hold_all());
            queue.fill(&x, 1)?;
            let mut coming = queue.lease_when_ready(&x, Access::Read);
            assert_eq!(coming.is_ready(), drawer.has_semaphores);
            stand_in.fail(Failure::nth(1).of("cuMemsetD32Async").with_error(719).sticky());
            assert!(queue.fill(&queue.unspecified::<u32>(1)?, 1).is_err() && device.check().is_err());
            drop(held);
            drawer.own.fill(&drawer.own.zeros::<u32>(1)?, 1)?.wait()?;
            assert_eq!(matches!(coming.wait(), Err(Error::DeviceLost { .. })), !drawer.has_semaphores);
            drop((x, queue, device));
            assert_eq!(stand_in.live().total(), 0);
            stand_in.reset();
            Ok(())
        })?;
    }

    fn a_lost_wgpu_device_does_not_hang_the_computing(_) {
        if role().is_none() {
            in_child("lost", &[WITH_CUDA, "--semaphores"], &[("VULKAN_SEMAPHORES_LOST", "1")]);
        }
        both_ways(|drawer| {
            let (device, queue) = drawer.cuda()?;
            let (kernel, x) = (adder(&device)?, queue.upload(&[1u32])?);
            drawer.triple(&queue, &x, 1)?;
            let lease = queue.lease(&x, Access::Read)?;
            drawer.gpu.destroy();
            drop(lease);
            add(&queue, &kernel, &x, 1)?;
            assert_eq!(queue.read(&x).wait()?, [5]);
            assert!(matches!(queue.lease(&x, Access::Read), Err(Error::DeviceLost { .. })));
            Ok(())
        })?;
    }

    fn work_on_other_bytes_overlaps_the_drawing(_) {
        both_ways(|drawer| {
            let (device, queue) = drawer.cuda()?;
            let (kernel, drawn, next) = (adder(&device)?, queue.zeros::<u32>(1)?, queue.zeros::<u32>(1)?);
            add(&queue, &kernel, &next, 1)?.wait()?;
            let mut slownesses = (6..10).map(|power| 1 << power);
            while {
                drawer.triple(&queue, &drawn, slownesses.next().expect("the drawing was always done first"))?;
                add(&queue, &kernel, &next, 1)?.wait()?;
                drawer.own.fence().is_reached()?
            } {}
            Ok(())
        })?;
    }

    fn the_choice_is_cuda_only_where_it_shares_the_gpu_and_says_why(stand_in) {
        both_ways(|drawer| {
            let check = |options: DeviceOptions, backend, is_copied, reason: &str| {
                let device = drawer.choose(&options).unwrap();
                let drawing = device.drawing().unwrap();
                assert_eq!((device.info().backend, drawing.hand_over == HandOver::Copied), (backend, is_copied));
                mentions(drawing, &["llvmpipe", reason]);
            };
            check(DeviceOptions::new(), BackendKind::Cuda, false, "the same GPU");
            check(options().index(1), BackendKind::Cuda, true, "not the GPU that draws");
            check(DeviceOptions::new().backend(BackendKind::Wgpu), BackendKind::Wgpu, false, "ask for wgpu");
            stand_in.set(Setting::Descriptors(false));
            check(DeviceOptions::new(), BackendKind::Wgpu, false, "cannot share memory");
            check(options(), BackendKind::Cuda, true, "cuImportExternalMemory");
            stand_in.reset();
            Ok(())
        })?;
    }
}
