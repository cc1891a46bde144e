//! The wgpu backend beside raw wgpu, on the same wgpu device.

use tenure::{
    Device, KernelSource,
    web::{DeviceExt, wgpu},
};
use wgpu::BufferUsages as Usages;

use super::{
    Benchmark, INCREMENT, LAUNCHES, MIB, Outcome, Row, expect,
    measure::{compare, repeat},
};

pub(super) const BENCHMARKS: &[Benchmark] = &[
    Benchmark { name: "allocate", run: allocate },
    Benchmark { name: "temporary", run: temporary },
    Benchmark { name: "launch", run: launch },
];

struct Raw<'a> {
    device: &'a wgpu::Device,
    queue: &'a wgpu::Queue,
    increment: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
}

impl<'a> Raw<'a> {
    fn under(device: &'a Device) -> Outcome<Self> {
        let (device, queue) = device.wgpu().ok_or("not a wgpu device")?;
        let source = wgpu::ShaderSource::Wgsl(INCREMENT.into());
        let increment = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &device
                .create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        Ok(Self { device, queue, layout: increment.get_bind_group_layout(0), increment })
    }

    fn buffer(&self, size: u64) -> wgpu::Buffer {
        let usage = Usages::STORAGE | Usages::COPY_SRC | Usages::COPY_DST;
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        })
    }

    fn bind(&self, buffer: &wgpu::Buffer) -> wgpu::BindGroup {
        let entries = &[wgpu::BindGroupEntry { binding: 0, resource: buffer.as_entire_binding() }];
        self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &self.layout,
            entries,
        })
    }

    /// One submission of one pass.
    fn submit(&self, bind_group: &wgpu::BindGroup, launches: u32) {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.increment);
        pass.set_bind_group(0, bind_group, &[]);
        (0..launches).for_each(|_| pass.dispatch_workgroups(1, 1, 1));
        drop(pass);
        self.queue.submit([encoder.finish()]);
    }

    fn wait(&self) -> Outcome<()> {
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        Ok(())
    }
}

fn allocate(device: &Device) -> Outcome<Vec<Row>> {
    const TIMES: u32 = 50_000;
    let (queue, raw) = (device.queue(), Raw::under(device)?);
    let ours = repeat(TIMES, || Ok(queue.zeros::<u8>(4096)?));
    let theirs = repeat(TIMES, || Ok(raw.buffer(4096)));
    let row = compare(["Allocate and free 4 KiB", "create_buffer and drop"], TIMES, ours, theirs)?;
    Ok(vec![row.aiming_for(5.0)])
}

fn temporary(device: &Device) -> Outcome<Vec<Row>> {
    const TIMES: u32 = 50;
    let (queue, raw) = (device.queue(), Raw::under(device)?);
    let kernel = device.kernel(KernelSource::wgsl(INCREMENT))?;
    let variants = [
        ("A 16 MiB temporary: allocate, launch, wait, free", false),
        ("The same, where it must read as zeros", true),
    ];
    let rows = variants.map(|(work, zeroed)| {
        let ours = repeat(TIMES, || {
            let buffer =
                if zeroed { queue.zeros::<u32>(4 * MIB) } else { queue.unspecified(4 * MIB) }?;
            Ok(queue.launch(&kernel).bind(&buffer).workgroups([1; 3]).submit()?.wait()?)
        });
        let theirs = repeat(TIMES, || {
            raw.submit(&raw.bind(&raw.buffer(16 * MIB)), 1);
            raw.wait()
        });
        let row = compare([work, "a new wgpu buffer each time"], TIMES, ours, theirs)?;
        Ok(if zeroed { row } else { row.aiming_for(10.0) })
    });
    rows.into_iter().collect()
}

fn launch(device: &Device) -> Outcome<Vec<Row>> {
    const WORK: &str = "A launch, in a chain of 10,000";
    let (queue, raw) = (device.queue(), Raw::under(device)?);
    let kernel = device.kernel(KernelSource::wgsl(INCREMENT))?;
    let ours = || {
        let buffer = queue.zeros::<u32>(64)?;
        for _ in 0..LAUNCHES {
            queue.launch(&kernel).bind(&buffer).workgroups([1; 3]).submit()?;
        }
        expect(queue.read(&buffer).wait()?[63], LAUNCHES)
    };
    let bind_group = raw.bind(&raw.buffer(256));
    let in_batches_of = |launches| {
        let (raw, bind_group) = (&raw, &bind_group);
        move || {
            (0..LAUNCHES / launches).for_each(|_| raw.submit(bind_group, launches));
            raw.wait()
        }
    };
    Ok(vec![
        compare([WORK, "one submit each"], LAUNCHES, ours, in_batches_of(1))?.aiming_for(3.0),
        compare([WORK, "batched by hand, 250 to a pass"], LAUNCHES, ours, in_batches_of(250))?,
    ])
}
