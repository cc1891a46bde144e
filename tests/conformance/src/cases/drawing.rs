//! An application that draws with wgpu, and computes on any backend.

use std::sync::Arc;

use tenure::{
    Access, BackendKind, Buffer, Error, HandOver, Lease, SlowPath,
    web::{
        KeepLease, LeaseExt, QueueExt, TextureRegion,
        wgpu::{self, BufferUsages, TextureFormat, TextureUsages},
    },
};

use crate::{application::*, check::*, kernels::*, rig::Rig};

cases![
    a_pattern_passes_both_ways_in_order,
    only_what_cannot_be_shared_is_copied_and_an_option_refuses_that,
    a_lease_that_is_not_ready_holds_its_buffer_and_never_waits,
    drawable_memory_is_pooled_counted_once_and_freed_in_any_order,
    commands_keep_a_lease_until_they_have_run,
    a_lease_names_the_device_that_it_is_for,
    textures_of_any_width_are_copied_both_ways,
    a_part_of_a_texture_is_copied_and_an_unfit_one_refused,
];

fn copy(app: &Application, from: &Lease, to: &Lease) -> Check {
    let (from, to) = (from.wgpu_on(&app.gpu)?, to.wgpu_on(&app.gpu)?);
    app.run(|it| {
        it.copy_buffer_to_buffer(
            from.buffer(),
            from.offset(),
            to.buffer(),
            to.offset(),
            from.size(),
        )
    });
    Ok(())
}

fn copied_leases(app: &Application) -> u64 {
    let paths = app.device.stats().slow_paths;
    paths.iter().find(|(path, _)| *path == SlowPath::CopiedLease).map_or(0, |(_, count)| *count)
}

fn hand_over(app: &Application) -> Check<HandOver> {
    Ok(app.device.drawing().ok_or_else(|| Stop::failed("it does not draw"))?.hand_over)
}

async fn a_pattern_passes_both_ways_in_order(rig: &Rig) -> Check {
    for with_semaphores in [false, true] {
        let app = Application::drawing(rig, rig.options(), with_semaphores).await?;
        let (queue, mixer) = (app.queue.drawable(), Mixer::new(&app.device)?);
        let (other, drag) = (app.device.new_queue()?, Drag::new(&app.queue).await?);
        let (there, back) = (queue.zeros::<u32>(80)?.view(64..)?, queue.zeros::<u32>(16)?);
        let (mut sent, mut returned) = ([0; 16], Vec::from_iter(0..16));
        queue.write(&back, &returned)?;
        for round in 0..30 {
            let computer = if round % 3 == 0 { &other } else { &queue };
            drag.start(u32::from(round % 10 == 1))?;
            mixer.run(computer, &back, &there, round)?;
            mix(&returned, &mut sent, round);
            copy(
                &app,
                &queue.lease(&there, Access::Read)?,
                &queue.lease_when_ready(&back, Access::Write).await?,
            )?;
            returned = sent.into();
        }
        same(&other.read(&back).await?, &returned)?;
        drop((there, back, drag));
        app.finish().await?;
    }
    Ok(())
}

async fn only_what_cannot_be_shared_is_copied_and_an_option_refuses_that(rig: &Rig) -> Check {
    for refuses in [false, true] {
        let app =
            Application::drawing(rig, rig.options().refuse_copied_leases(refuses), true).await?;
        let how = hand_over(&app)?;
        equal(how == HandOver::SameDevice, app.device.info().backend == BackendKind::Wgpu)?;
        for (queue, is_copied) in [
            (app.queue.drawable(), how == HandOver::Copied),
            (app.queue.clone(), how != HandOver::SameDevice),
        ] {
            let (from, to) = (queue.upload(&[7u32, 8])?.labelled("points"), queue.zeros::<u32>(2)?);
            let before = copied_leases(&app);
            drop(queue.lease_native(&from, Access::Write)?);
            if refuses && is_copied {
                let error = refused!(queue.lease(&from, Access::Read), Error::Unsupported { .. });
                mentions(&error, &["\"points\" without a copy"])?;
                continue;
            }
            copy(&app, &queue.lease(&from, Access::Read)?, &queue.lease(&to, Access::Write)?)?;
            same(&queue.read(&to).await?, &[7, 8])?;
            equal(copied_leases(&app) - before, if is_copied { 3 } else { 0 })?;
        }
        app.finish().await?;
    }
    Ok(())
}

async fn a_lease_that_is_not_ready_holds_its_buffer_and_never_waits(rig: &Rig) -> Check {
    let app = Application::drawing(rig, rig.options(), false).await?;
    let (queue, drag) = (app.queue.drawable(), Drag::new(&app.queue).await?);
    let (x, seen) = (queue.zeros::<u32>(4)?, queue.zeros::<u32>(4)?);
    drag.until_caught(async |fence| {
        queue.fill(&x, 5)?;
        let mut coming = queue.lease_when_ready(&x, Access::Read);
        let _ = coming.is_ready();
        // On wgpu the lease starts the work, which lavapipe does before it returns.
        let is_caught = !fence.is_reached()? || hand_over(&app)? == HandOver::SameDevice;
        refused!(queue.fill(&x, 6), Error::Held { .. });
        copy(&app, &coming.await?, &queue.lease(&seen, Access::Write)?)?;
        same(&queue.read(&seen).await?, &[5; 4]).map(|()| is_caught)
    })
    .await?;
    drop(queue.lease_when_ready(&x, Access::Write));
    Ok(queue.fill(&x, 6)?.await?)
}

async fn drawable_memory_is_pooled_counted_once_and_freed_in_any_order(rig: &Rig) -> Check {
    let app = Application::drawing(rig, rig.options().budget(8 * MIB), true).await?;
    let queue = app.queue.drawable();
    let large = queue.zeros::<u8>(6 * MIB)?;
    refused!(queue.zeros::<u8>(3 * MIB), Error::OutOfMemory(_));
    drop((queue.lease(&large, Access::Read)?, large));
    app.device.idle().await?;
    let allocations = app.device.stats().driver_allocations;
    drop(queue.zeros::<u8>(6 * MIB)?);
    equal(app.device.stats().driver_allocations, allocations)?;

    let (from, to) = (queue.upload(&[3u32; 4])?, queue.zeros::<u32>(4)?);
    let (lent, target) = (queue.lease(&from, Access::Read)?, queue.lease(&to, Access::Write)?);
    from.free();
    app.device.trim();
    copy(&app, &lent, &target)?;
    drop((lent, target));
    let reuser = queue.upload(&[9u32; 4])?;
    same(&queue.read(&to).await?, &[3; 4])?;
    let last = queue.lease(&reuser, Access::Write)?;
    drop((app, queue, to, reuser));
    ensure!(last.wgpu().is_some());
    Ok(())
}

async fn commands_keep_a_lease_until_they_have_run(rig: &Rig) -> Check {
    let app = Application::drawing(rig, rig.options(), true).await?;
    let (queue, mut encoder) =
        (app.queue.drawable(), app.gpu.create_command_encoder(&Default::default()));
    let x = queue.upload(&[1u32; 4])?;
    let lease = Arc::new(queue.lease(&x, Access::Write)?);
    let lent = lease.wgpu_on(&app.gpu)?;
    encoder.clear_buffer(lent.buffer(), lent.offset(), Some(8));
    encoder.keep_lease(lease);
    refused!(queue.fill(&x, 2), Error::Held { .. });
    app.submit.submit([encoder.finish()]);
    // Natively nothing needs to poll the device. A page has to return to its browser.
    while x.claim(Access::Write).is_err() {
        if cfg!(target_family = "wasm") {
            queue.fill(&queue.zeros::<u32>(1)?, 1)?.await?;
        }
        std::thread::yield_now();
    }
    same(&queue.read(&x).await?, &[0, 0, 1, 1])?;

    app.gpu.create_command_encoder(&Default::default()).keep_lease(queue.lease(&x, Access::Read)?);
    Ok(queue.fill(&x, 2)?.await?)
}

async fn a_lease_names_the_device_that_it_is_for(rig: &Rig) -> Check {
    let app = Application::drawing(rig, rig.options(), false).await?;
    let (another, _) =
        adapter().await?.request_device(&Default::default()).await.map_err(Stop::failed)?;
    let x = app.queue.drawable().zeros::<u32>(1)?;
    let lease = app.queue.lease(&x, Access::Read)?;
    mentions(
        &refused!(lease.wgpu_on(&another), Error::WrongDevice { .. }),
        &["another wgpu device"],
    )?;
    ensure!(
        lease
            .wgpu_on(&app.gpu)?
            .buffer()
            .usage()
            .contains(BufferUsages::VERTEX | BufferUsages::INDIRECT)
    );
    refused!(
        app.queue.lease(&x.view(..0)?, Access::Read)?.wgpu_on(&app.gpu),
        Error::Unsupported { .. }
    );

    let (device, plain) = rig.open().await?;
    if device.info().backend != BackendKind::Wgpu {
        let lease = plain.lease(&plain.zeros::<u32>(1)?, Access::Read)?;
        mentions(&refused!(lease.wgpu_on(&app.gpu), Error::Unsupported { .. }), &["compute_for"])?;
    }
    Ok(())
}

fn texture(
    app: &Application,
    [width, height, layers]: [u32; 3],
    format: TextureFormat,
    usage: TextureUsages,
) -> wgpu::Texture {
    app.gpu.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width, height, depth_or_array_layers: layers },
        mip_level_count: width.max(height).ilog2().min(1) + 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage,
        view_formats: &[],
    })
}

const COPIED: TextureUsages = TextureUsages::COPY_SRC.union(TextureUsages::COPY_DST);

async fn textures_of_any_width_are_copied_both_ways(rig: &Rig) -> Check {
    let app = Application::drawing(rig, rig.options(), true).await?;
    let formats = [
        (TextureFormat::R8Unorm, 1),
        (TextureFormat::Rgba8Unorm, 4),
        (TextureFormat::Rgba32Uint, 16),
    ];
    let sizes = [[1, 1, 1], [3, 5, 2], [64, 3, 1], [100, 7, 1], [256, 2, 3]];
    for (round, (size, (format, texel))) in
        (0..).zip(sizes.iter().flat_map(|size| formats.map(|it| (size, it))))
    {
        let (bytes, lead) =
            (u64::from(size.iter().product::<u32>() * texel), [0, 0, 1, 4][round as usize % 4]);
        let (queue, texels) = (
            if round % 2 == 0 { app.queue.drawable() } else { app.queue.clone() },
            noise(bytes, round),
        );
        let view = || -> tenure::Result<Buffer<u8>> { queue.zeros(lead + bytes)?.view(lead..) };
        let (from, to, texture) = (view()?, view()?, texture(&app, *size, format, COPIED));
        queue.write(&from, &texels)?;
        queue.copy_to_texture(&from, &texture)?;
        queue.fill(&from, 0)?;
        queue.copy_from_texture(&texture, &to)?;
        same(&queue.read(&to).await?, &texels)
            .map_err(|it| it.during(format!("{size:?} of {format:?}")))?;
    }
    equal(copied_leases(&app) > 0, hand_over(&app)? == HandOver::Copied)?;
    app.finish().await
}

async fn a_part_of_a_texture_is_copied_and_an_unfit_one_refused(rig: &Rig) -> Check {
    let app = Application::drawing(rig, rig.options(), false).await?;
    let (queue, format) = (app.queue.drawable(), TextureFormat::R32Uint);
    let (target, unfit) = (
        texture(&app, [6, 4, 1], format, COPIED),
        texture(&app, [2, 1, 1], format, TextureUsages::COPY_SRC),
    );
    let (two, level) = (queue.upload(&[7u32, 8])?, TextureRegion::from(&target).mip_level(1));
    let part = |x| {
        level.part(
            wgpu::Origin3d { x, y: 1, z: 0 },
            wgpu::Extent3d { width: 2, height: 1, depth_or_array_layers: 1 },
        )
    };
    // What wgpu itself writes shows where the texels are.
    let layout = wgpu::TexelCopyBufferLayout::default();
    let first = wgpu::TexelCopyTextureInfo { mip_level: 1, ..target.as_image_copy() };
    app.submit.write_texture(first, &5u32.to_ne_bytes(), layout, wgpu::Extent3d::default());
    queue.copy_to_texture(&two, part(1))?;
    let all = queue.zeros::<u32>(6)?;
    queue.copy_from_texture(level, &all)?;
    same(&queue.read(&all).await?, &[5, 0, 0, 0, 7, 8])?;

    refused!(queue.copy_to_texture(&two, &target), Error::LengthMismatch { from: 8, to: 96, .. });
    for (region, cause) in [
        (part(2), "within [3, 2, 1]"),
        (level.mip_level(2), "has 2"),
        ((&unfit).into(), "COPY_DST"),
    ] {
        mentions(
            &refused!(queue.copy_to_texture(&two, region), Error::Unsupported { .. }),
            &[cause],
        )?;
    }
    drop((two, all));
    app.finish().await
}
