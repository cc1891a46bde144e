//! Opening devices, their limits, and keeping them apart.

use tenure::{BackendKind, Device, Error, KernelSource, Limits, MemoryKind, web::DeviceExt};

use crate::{check::*, kernels::*, rig::Rig};

cases![
    a_device_is_listed_and_says_what_it_is,
    a_device_has_its_adapters_real_limits,
    portable_mode_holds_a_device_to_the_webs_defaults,
    every_kind_of_memory_works_or_is_refused,
    a_pinned_buffer_of_513_mib_does_not_take_a_gib,
    offsets_past_4_gib_do_not_wrap,
    the_wrong_device_is_an_error_that_names_both,
    a_queue_waits_for_another_devices_fence,
];

async fn a_device_is_listed_and_says_what_it_is(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let info = device.info();
    ensure!(rig.options().backend.is_none_or(|backend| backend == info.backend), info);
    ensure!(!info.name.is_empty() && !info.driver.is_empty(), info);
    let listed = Device::list(info.backend).await?;
    equal(listed.get(info.index).map(|each| &each.name), Some(&info.name))?;
    equal(&queue.device(), &*device)?;

    let beyond = rig.options().backend(info.backend).index(listed.len());
    let error = refused!(Device::open(&beyond).await, Error::Unavailable { .. });
    mentions(&error, &[info.backend.name(), &listed.len().to_string()])
}

async fn a_device_has_its_adapters_real_limits(rig: &Rig) -> Check {
    let (device, _) = rig.open_with(rig.options().portable(false)).await?;
    let info = device.info();
    equal(
        &info.capabilities.limits,
        &Device::list(info.backend).await?[info.index].capabilities.limits,
    )?;
    if let Some((raw, _)) = device.wgpu() {
        let (ours, theirs) = (info.capabilities.limits, raw.limits());
        equal(ours.buffer_bytes, theirs.max_buffer_size.min(1 << 56) / 4 * 4)?;
        equal(ours.storage_binding_bytes, theirs.max_storage_buffer_binding_size)?;
        equal(ours.storage_bindings, theirs.max_storage_buffers_per_shader_stage)?;
        equal(ours.workgroup_invocations, theirs.max_compute_invocations_per_workgroup)?;
    }
    Ok(())
}

async fn portable_mode_holds_a_device_to_the_webs_defaults(rig: &Rig) -> Check {
    let (device, queue) = rig.open_with(rig.options().portable(true)).await?;
    let capabilities = &device.info().capabilities;
    equal(capabilities.limits, Limits::PORTABLE)?;
    ensure!(!capabilities.f16 && !capabilities.subgroups, capabilities);
    refused!(queue.zeros::<u8>(256 * MIB + 1), Error::TooLarge { limit, .. } if *limit == 256 * MIB);

    let wide = KernelSource::wgsl("@compute @workgroup_size(16, 17) fn main() {}");
    refused!(device.kernel(wide), Error::TooLarge { asked: 272, limit: 256, .. });
    let tile = single(&device, "var<workgroup> tile: array<u32, 4100>;", "tile[0] = 1;");
    refused!(tile, Error::TooLarge { asked: 16400, limit: 16384, .. });
    let declare = |at| format!("@group(0) @binding({at}) var<storage, read_write> b{at}: u32;");
    let declarations: String = (0..9).map(declare).collect();
    let body: String = (0..9).map(|at| format!("b{at} = 1;")).collect();
    refused!(single(&device, &declarations, &body), Error::TooLarge { asked: 9, limit: 8, .. });
    let far = single(&device, "@group(4) @binding(0) var<storage, read_write> x: u32;", "x = 1;");
    refused!(far, Error::TooLarge { asked: 4, limit: 3, .. });
    let error = refused!(single(&device, "enable f16;", ""), Error::Compile { .. });
    mentions(&error, &["f16"])
}

async fn every_kind_of_memory_works_or_is_refused(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (kinds, mixer) = (&device.info().capabilities.memory_kinds, Mixer::new(&device)?);
    ensure!(kinds.contains(&MemoryKind::Device), kinds);
    for kind in [
        MemoryKind::Device,
        MemoryKind::Pinned,
        MemoryKind::Mapped,
        MemoryKind::Unified,
        MemoryKind::Shareable,
    ] {
        if !kinds.contains(&kind) {
            let error = refused!(queue.with_memory(kind), Error::Unsupported { .. });
            mentions(&error, &[&kind.to_string()])?;
            continue;
        }
        let special = queue.with_memory(kind)?;
        drop(special.upload(&[u32::MAX; 4])?);
        let (result, plain) = (special.zeros::<u32>(4)?, queue.upload(&[1u32, 2, 3, 4])?);
        equal((result.kind(), plain.kind()), (kind, MemoryKind::Device))?;
        mixer.run(&queue, &plain, &result, 10)?;
        queue.fill(&result.view(..1)?, 7)?;
        queue.copy(&result, &plain)?;
        same(&queue.read(&plain).await?, &[7, 12, 13, 14]).map_err(|stop| stop.during(kind))?;
    }
    Ok(())
}

async fn a_pinned_buffer_of_513_mib_does_not_take_a_gib(rig: &Rig) -> Check {
    let (device, queue) = rig.open_with(rig.options().portable(false)).await?;
    let kinds = &device.info().capabilities.memory_kinds;
    needs(kinds.contains(&MemoryKind::Pinned), "the device has no pinned memory")?;
    let pinned = queue.with_memory(MemoryKind::Pinned)?.unspecified::<u8>(513 * MIB)?;
    let end = pinned.view(513 * MIB - 3..)?;
    queue.write(&end, b"end")?;
    same(&queue.read(&end).await?, b"end")?;
    ensure!(device.stats().reserved_bytes <= 576 * MIB, device.stats());
    Ok(())
}

async fn offsets_past_4_gib_do_not_wrap(rig: &Rig) -> Check {
    const FAR: u64 = 1 << 32;
    let (device, queue) = rig.open().await?;
    let (info, bytes) = (device.info(), FAR + 4 * KIB);
    let limit = info.capabilities.limits.buffer_bytes;
    if limit < bytes {
        let error = refused!(queue.unspecified::<u8>(bytes), Error::TooLarge { .. });
        return mentions(&error, &[&bytes.to_string(), &limit.to_string()]);
    }
    // The host maps only the pages that are touched.
    let roomy = info.backend == BackendKind::Host || info.memory_bytes >= Some(2 * FAR);
    needs(roomy, "the device is not known to have 4 GiB to spare")?;

    let whole = queue.unspecified::<u8>(bytes)?;
    let (near, far) = (whole.view(..64)?, whole.view(FAR..FAR + 64)?);
    queue.fill(&near, 1)?;
    queue.fill(&far, 0)?;
    queue.write(&whole.view(FAR - 2..FAR + 3)?, &[2, 3, 4, 5, 6])?;
    queue.copy(&whole.view(FAR - 2..FAR + 1)?, &far.view(9..12)?)?;
    let words = far.cast::<u32>()?;
    Mixer::new(&device)?.run(&queue, &words.view(..1)?, &words.view(3..4)?, 1)?;
    same(&queue.read(&far.view(..16)?).await?, &[4, 5, 6, 0, 0, 0, 0, 0, 0, 2, 3, 4, 5, 5, 6, 0])?;
    same(&queue.read(&near).await?, &[1; 64])
}

async fn the_wrong_device_is_an_error_that_names_both(rig: &Rig) -> Check {
    let ((ours, queue), (theirs, their_queue)) = (rig.open().await?, rig.open().await?);
    let (own, foreign) = (queue.upload(&[1u32])?, their_queue.upload(&[2u32])?.labelled("stray"));
    let (mixer, their_mixer) = (Mixer::new(&ours)?, Mixer::new(&theirs)?);
    let attempts = [
        queue.read(&foreign).await.map(drop),
        queue.read(&foreign.view(..0)?).await.map(drop),
        queue.write(&foreign, &[3]).map(drop),
        queue.fill(&foreign, 3).map(drop),
        queue.copy(&foreign, &own).map(drop),
        queue.copy(&own, &foreign).map(drop),
        mixer.run(&queue, &foreign, &own, 0).map(drop),
        mixer.run(&queue, &own.view(..0)?, &foreign, 0).map(drop),
    ];
    for attempt in attempts {
        let error = refused!(attempt, Error::WrongDevice { owner, user, .. } if owner != user);
        mentions(&error, &["stray"])?;
        equal(error.to_string().matches(&ours.info().name).count(), 2)?;
    }
    let source = queue.zeros(1)?;
    let error = refused!(their_mixer.run(&queue, &source, &own, 0), Error::WrongDevice { .. });
    mentions(&error, &["mix_in"])?;
    ensure!(!own.overlaps(&foreign));
    same(&queue.read(&own).await?, &[1])?;
    same(&their_queue.read(&foreign).await?, &[2])
}

async fn a_queue_waits_for_another_devices_fence(rig: &Rig) -> Check {
    let ((_, queue), (_, their_queue)) = (rig.open().await?, rig.open().await?);
    let drag = Drag::new(&their_queue).await?;
    let fence = drag.start(3)?;
    // A browser cannot block, so there the caller waits.
    if cfg!(target_family = "wasm") && !fence.is_reached()? {
        refused!(queue.wait_for(&[fence]), Error::WrongDevice { .. });
        fence.await?;
    }
    queue.wait_for(&[fence])?.await?;
    ensure!(fence.is_reached()?);
    Ok(())
}
