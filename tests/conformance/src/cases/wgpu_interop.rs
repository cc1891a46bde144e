//! Sharing a wgpu device with an application.

use std::sync::Arc;

use tenure::{
    Access, BackendKind, Device, DriverMemory, Error,
    web::{
        DeviceExt, LeaseExt,
        wgpu::{self, BufferUsages as Usages},
    },
};

use crate::{application::Application, check::*, kernels::*, rig::Rig};

cases![
    an_application_draws_from_a_buffer_over_many_frames,
    a_lease_is_ordered_both_ways,
    a_wrapped_buffer_is_worked_on_and_never_destroyed,
    an_unfit_buffer_is_refused_and_the_device_works_on,
    the_application_keeps_its_error_handler,
    loss_of_an_adopted_device_is_never_reported_as_done,
    vulkan_gives_little_more_than_the_pool_reserves_at_any_size,
    the_gaps_in_an_applications_own_device_are_shown,
    a_batch_is_cut_by_its_work,
    an_adopted_device_has_the_features_that_it_was_opened_with,
];

const WRAPPABLE: Usages = Usages::STORAGE.union(Usages::COPY_SRC).union(Usages::COPY_DST);

/// Paints the whole target with the instance's value.
const PAINT: &str = "
struct Corner { @builtin(position) at: vec4f, @location(0) @interpolate(flat) value: u32 }
@vertex fn corner(@builtin(vertex_index) index: u32, @location(0) value: u32) -> Corner {
    return Corner(vec4f(f32(index & 1) * 4 - 1, f32(index >> 1) * 4 - 1, 0, 1), value);
}
@fragment fn paint(corner: Corner) -> @location(0) u32 { return corner.value; }";

fn painter(gpu: &wgpu::Device) -> (wgpu::RenderPipeline, wgpu::Texture) {
    let (format, source) = (wgpu::TextureFormat::R32Uint, wgpu::ShaderSource::Wgsl(PAINT.into()));
    let module = &gpu.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
    let instances = wgpu::VertexBufferLayout {
        array_stride: 4,
        step_mode: wgpu::VertexStepMode::Instance,
        attributes: &wgpu::vertex_attr_array![0 => Uint32],
    };
    let pipeline = gpu.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            buffers: &[Some(instances)],
        },
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            targets: &[Some(format.into())],
        }),
        primitive: Default::default(),
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    });
    let pixel = gpu.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: Default::default(),
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
        view_formats: &[],
    });
    (pipeline, pixel)
}

async fn an_application_draws_from_a_buffer_over_many_frames(rig: &Rig) -> Check {
    let app = Application::start(rig).await?;
    draw_frames(&app, 2).await?;
    app.finish().await
}

/// Draws from the last of `len` words, and checks what each frame shows.
async fn draw_frames(app: &Application, len: u64) -> Check {
    const FRAMES: u32 = 120;
    let before = app.device.stats().driver_allocations;
    let (queue, mixer) = (&app.queue, Mixer::new(&app.device)?);
    let (pipeline, pixel) = painter(&app.gpu);
    let (view, film) =
        (pixel.create_view(&Default::default()), app.buffer(4 * u64::from(FRAMES), WRAPPABLE));
    let (indices, draw) = (queue.upload(&[0u32, 1, 2])?, queue.upload(&[3u32, 1, 0, 0, 0])?);
    let lasting = [queue.lease(&indices, Access::Read)?, queue.lease(&draw, Access::Read)?];
    let lent = |lease| LeaseExt::wgpu(lease).ok_or_else(|| Stop::failed("nothing is lent"));
    let (indices, draw) = (lent(&lasting[0])?, lent(&lasting[1])?);
    let (state, mut model, mut expected) = (queue.upload(&[1u32])?, [1], Vec::new());
    for frame in 0..FRAMES {
        // A new buffer each frame, in memory that the last frame may still be drawing from.
        let vertices = queue.zeros::<u32>(len)?.view(len - 1..)?;
        mixer.run(queue, &state, &vertices, frame)?;
        queue.copy(&vertices, &state)?;
        model[0] += frame;
        expected.push(model[0]);

        let lease = queue.lease(&vertices, Access::Read)?;
        let vertices = lease.wgpu().ok_or_else(|| Stop::failed("nothing is lent"))?;
        app.run(|encoder| {
            let target = wgpu::RenderPassColorAttachment {
                view: &view,
                depth_slice: None,
                resolve_target: None,
                ops: Default::default(),
            };
            let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
                color_attachments: &[Some(target)],
                ..Default::default()
            });
            pass.set_pipeline(&pipeline);
            pass.set_vertex_buffer(0, vertices);
            pass.set_index_buffer(indices, wgpu::IndexFormat::Uint32);
            pass.draw_indexed_indirect(draw.buffer(), draw.offset());
            drop(pass);
            let layout =
                wgpu::TexelCopyBufferLayout { offset: 4 * u64::from(frame), ..Default::default() };
            let to = wgpu::TexelCopyBufferInfo { buffer: &film, layout };
            encoder.copy_texture_to_buffer(pixel.as_image_copy(), to, pixel.size());
        });
    }
    same(&queue.read(&app.device.adopt_wgpu_buffer::<u32>(&film)?).await?, &expected)?;
    let stats = app.device.stats();
    ensure!(stats.driver_allocations - before <= 5, stats);
    Ok(())
}

async fn a_lease_is_ordered_both_ways(rig: &Rig) -> Check {
    let app = Application::start(rig).await?;
    {
        let (queue, theirs) = (&app.queue, app.buffer(8, WRAPPABLE));
        let ours = queue.upload(&[1u32, 2, 3, 4])?;
        let lease = queue.lease(&ours.view(2..)?, Access::Write)?;
        let lent = lease.wgpu().ok_or_else(|| Stop::failed("nothing is lent"))?;
        app.run(|encoder| {
            encoder.copy_buffer_to_buffer(lent.buffer(), lent.offset(), &theirs, 0, 8);
            encoder.clear_buffer(lent.buffer(), lent.offset(), Some(4));
        });
        drop(lease);
        same(&queue.read(&ours).await?, &[1, 2, 0, 4])?;
        same(&queue.read(&app.device.adopt_wgpu_buffer::<u32>(&theirs)?).await?, &[3, 4])?;
        let empty = queue.lease(&ours.view(..0)?, Access::Read)?;
        ensure!(empty.wgpu().is_none());
    }
    app.finish().await
}

async fn a_wrapped_buffer_is_worked_on_and_never_destroyed(rig: &Rig) -> Check {
    let app = Application::start(rig).await?;
    let (queue, theirs) = (&app.queue, app.buffer(8, WRAPPABLE));
    app.submit.write_buffer(&theirs, 0, bytemuck::cast_slice(&[1u32, 2]));
    let wrapped = app.device.adopt_wgpu_buffer::<u32>(&theirs)?;
    Mixer::new(&app.device)?.run(queue, &queue.upload(&[10, 20])?, &wrapped, 0)?;
    drop(wrapped);
    crate::rig::check_empty(&app.device).await?;
    same(&queue.read(&app.device.adopt_wgpu_buffer::<u32>(&theirs)?).await?, &[13, 26])?;
    app.finish().await
}

async fn an_unfit_buffer_is_refused_and_the_device_works_on(rig: &Rig) -> Check {
    let app = Application::start(rig).await?;
    let lacking = app.device.adopt_wgpu_buffer::<u32>(&app.buffer(8, Usages::STORAGE));
    mentions(&refused!(lacking, Error::Unsupported { .. }), &["COPY_SRC and COPY_DST"])?;
    for size in [0, 6, 16] {
        let wrapped = app.device.adopt_wgpu_buffer::<[u8; 6]>(&app.buffer(size, WRAPPABLE));
        mentions(&refused!(wrapped, Error::Unsupported { .. }), &[&format!("{size} bytes")])?;
    }
    let theirs = app.buffer(16, WRAPPABLE);
    let host = Device::open(&rig.options().backend(BackendKind::Host)).await?;
    refused!(host.adopt_wgpu_buffer::<u32>(&theirs), Error::Unsupported { .. });
    {
        let wrapped = app.device.adopt_wgpu_buffer::<u32>(&theirs)?;
        let kernel =
            single(&app.device, "@group(0) @binding(0) var<uniform> u: vec4u;", "let x = u.x;")?;
        let launch = app.queue.launch(&kernel).bind(&wrapped).workgroups([1; 3]).submit();
        mentions(&refused!(launch, Error::Unsupported { .. }), &["UNIFORM"])?;
        app.queue.fill(&wrapped, 7)?;
        same(&app.queue.read(&wrapped).await?, &[7; 4])?;
    }
    app.finish().await
}

async fn the_application_keeps_its_error_handler(rig: &Rig) -> Check {
    let app = Application::start(rig).await?;
    drop(app.buffer(4, Usages::empty()));
    same(&app.queue.read(&app.queue.upload(&[5u8])?).await?, &[5])?;
    equal(app.errors.lock().drain(..).count(), 1)?;
    app.finish().await
}

async fn loss_of_an_adopted_device_is_never_reported_as_done(rig: &Rig) -> Check {
    let app = Application::start(rig).await?;
    let buffer = app.queue.zeros::<u32>(1)?;
    app.gpu.destroy();
    let filled = async { app.queue.fill(&buffer, 0)?.await };
    mentions(&refused!(filled.await, Error::DeviceLost { .. }), &["destroyed"])
}

fn driver_memory(device: &Device) -> Check<DriverMemory> {
    let is_vulkan = device.info().driver.starts_with("Vulkan");
    needs(device.info().backend == BackendKind::Wgpu && is_vulkan, "it is about Vulkan")?;
    device.driver_memory().ok_or_else(|| Stop::failed("the driver's memory is not known"))
}

async fn vulkan_gives_little_more_than_the_pool_reserves_at_any_size(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    driver_memory(&device)?;
    let mut held = Vec::new();
    let alike =
        [17 * MIB, 16 * MIB, 4 * MIB, 3 * MIB, 2 * MIB, 1400 * KIB, MIB, 512 * KIB, 200 * KIB];
    for sizes in alike.map(|size| [size; 2]).into_iter().chain([[1300 * KIB, 1900 * KIB]]) {
        held.clear();
        device.trim();
        for size in sizes.repeat((512 * MIB / (sizes[0] + sizes[1])) as usize) {
            held.push(queue.unspecified::<u8>(size)?);
        }
        let (taken, reserved) =
            (driver_memory(&device)?.reserved_bytes, device.stats().reserved_bytes);
        ensure!(
            (reserved..=reserved / 10 * 11 + 32 * MIB).contains(&taken),
            sizes,
            taken,
            reserved
        );
    }

    // These leave the largest gaps, so the last ones have memory of their own.
    held.extend((0..20).map(|_| queue.unspecified::<u8>(2 * MIB)).collect::<Result<Vec<_>, _>>()?);
    for _ in 0..3 {
        let zeros = queue.zeros::<u8>(2 * MIB)?;
        ensure!(queue.read(&zeros).await?.iter().all(|byte| *byte == 0));
        queue.fill(&zeros, 0xee)?.await?;
        drop(zeros);
        device.trim();
    }
    let (gpu, submit) = device.wgpu().ok_or_else(|| Stop::failed("no wgpu device"))?;
    let (gpu, submit, errors) = (gpu.clone(), submit.clone(), Arc::default());
    draw_frames(&Application { gpu, submit, errors, device, queue }, MIB / 2).await
}

async fn the_gaps_in_an_applications_own_device_are_shown(rig: &Rig) -> Check {
    let app = Application::start(rig).await?;
    let before = driver_memory(&app.device)?;
    let (ours, theirs) = (app.queue.unspecified::<u8>(40 * MIB)?, app.buffer(8 * MIB, WRAPPABLE));
    let after = driver_memory(&app.device)?;
    let [before, used] = [before, after].map(|memory| memory.reserved_bytes - memory.unused_bytes);
    equal((used - before) / MIB, 48)?;
    ensure!(after.unused_bytes >= 8 * MIB, after);
    drop((ours, theirs));
    app.finish().await
}

async fn a_batch_is_cut_by_its_work(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    needs(device.info().backend == BackendKind::Wgpu, "it is about wgpu")?;
    let source = "@compute @workgroup_size(256) fn main() {}";
    let kernel = device.kernel(tenure::KernelSource::wgsl(source))?;
    // A kernel that has never run may take any time for each of these four million invocations.
    for launches in 1..=4 {
        queue.launch(&kernel).workgroups([4096, 1, 1]).submit()?;
        equal(device.stats().flushes, launches / 4)?;
    }
    Ok(())
}

async fn an_adopted_device_has_the_features_that_it_was_opened_with(rig: &Rig) -> Check {
    needs(!rig.options().portable, "portable mode has none")?;
    let wanted = wgpu::DeviceDescriptor {
        required_features: wgpu::Features::SHADER_INT64 | wgpu::Features::IMMEDIATES,
        required_limits: wgpu::Limits { max_immediate_size: 8, ..Default::default() },
        ..Default::default()
    };
    let application = Application::start_with(rig, &wanted).await?;
    let Application { device, queue, .. } = &application;
    let declare = |ty| {
        format!("var<immediate> k: {ty}; @group(0) @binding(0) var<storage, read_write> x: {ty};")
    };
    refused!(single(device, &declare("f64"), "x = k;"), Error::Compile { .. });
    refused!(single(device, &declare("vec4u"), "x = k;"), Error::TooLarge { limit: 8, .. });
    let (square, x) = (single(device, &declare("u64"), "x = k * k;")?, queue.zeros::<u64>(1)?);
    queue.launch(&square).bind(&x).value(3u64 << 30).workgroups([1; 3]).submit()?;
    same(&queue.read(&x).await?, &[9 << 60])?;
    drop(x);
    application.finish().await
}
