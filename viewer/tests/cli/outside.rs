//! The memory that is not Tenure's.

use std::{
    fs::File,
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::json;
use tenure::{
    BackendKind, Device, DeviceOptions,
    web::{DeviceExt, wgpu},
};

use crate::run::Folder;

/// Of 1 MiB.
pub fn texture(device: &wgpu::Device, label: &str) -> wgpu::Texture {
    device.create_texture(&wgpu::TextureDescriptor {
        label: Some(label),
        size: wgpu::Extent3d { width: 512, height: 512, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: wgpu::TextureFormat::Rgba8Unorm,
        usage: wgpu::TextureUsages::TEXTURE_BINDING | wgpu::TextureUsages::COPY_DST,
        view_formats: &[],
    })
}

#[test]
fn the_applications_own_textures_are_a_band_apart_and_their_leak_is_found() -> tenure::Result<()> {
    for leaks in [true, false] {
        let (folder, device) =
            (Folder::new(), Device::open(&DeviceOptions::new().backend(BackendKind::Wgpu)).wait()?);
        let (gpu, _) = device.wgpu().unwrap();
        let (_atlas, own) = (texture(gpu, "atlas"), device.queue().upload(&[1u8; 4096])?);
        let recording = device.record(File::create(folder.path("trace")).unwrap())?;
        let mut kept = Vec::new();
        for _ in 0..100 {
            device.mark("frame");
            kept.truncate(if leaks { usize::MAX } else { 2 });
            kept.push(texture(gpu, "shadow map"));
            device.queue().read(&own).wait()?;
            // Tenure counts less often when counting is slow.
            let began = Instant::now();
            drop(gpu.generate_allocator_report());
            sleep(Duration::from_millis(10).max(20 * began.elapsed()));
        }
        recording.finish()?;

        let report = folder.json("report trace");
        let outside = report["outside"]["live_bytes"].as_u64().unwrap();
        assert!(
            report["live_bytes"] == 4096 && outside - ((1 + kept.len() as u64) << 20) < 256,
            "{report:#}"
        );
        assert_eq!(
            report["usage"]["wgpu_bytes"],
            gpu.generate_allocator_report().unwrap().total_reserved_bytes
        );
        let findings =
            report["findings"].as_array().unwrap().iter().filter(|it| it["kind"] == "leak");
        let found = Vec::from_iter(findings.map(|it| json!([it["label"], it["outside"]])));
        assert_eq!(found, Vec::from_iter(leaks.then(|| json!(["shadow map", true]))), "{report:#}");
    }
    Ok(())
}

#[test]
#[ignore = "run under tests/with-cuda"]
fn cudas_own_total_has_what_other_users_of_the_gpu_hold() -> tenure::Result<()> {
    let cuda = || Device::open(&DeviceOptions::new().backend(BackendKind::Cuda)).wait();
    let (folder, device) = (Folder::new(), cuda()?);
    let recording = device.record(File::create(folder.path("trace")).unwrap())?;
    let _theirs = cuda()?.queue().unspecified::<u8>(64 << 20)?;
    recording.finish()?;
    let report = folder.json("report trace");
    assert!(
        report["reserved_bytes"] == 0 && report["usage"]["driver_bytes"].as_u64() >= Some(64 << 20),
        "{report}"
    );
    Ok(())
}
