//! Doubles three numbers with raw wgpu.

use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, js_sys::Promise};
use wgpu::BufferUsages as Usages;

/// The doubled numbers.
#[wasm_bindgen]
pub async fn double() -> Result<Vec<f32>, JsError> {
    let adapter = wgpu::Instance::default().request_adapter(&Default::default()).await?;
    let (device, queue) = adapter.request_device(&Default::default()).await?;
    let [x, staging] = [Usages::STORAGE | Usages::COPY_SRC, Usages::MAP_READ].map(|usage| {
        device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: 12,
            usage: usage | Usages::COPY_DST,
            mapped_at_creation: false,
        })
    });
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &device.create_shader_module(wgpu::include_wgsl!("double.wgsl")),
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });
    let bind_group = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(0),
        entries: &[wgpu::BindGroupEntry { binding: 0, resource: x.as_entire_binding() }],
    });

    queue.write_buffer(&x, 0, bytemuck::cast_slice(&[1.0f32, 2.0, 3.0]));
    let mut encoder = device.create_command_encoder(&Default::default());
    let mut pass = encoder.begin_compute_pass(&Default::default());
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(0, &bind_group, &[]);
    pass.dispatch_workgroups(3, 1, 1);
    drop(pass);
    encoder.copy_buffer_to_buffer(&x, 0, &staging, 0, 12);
    queue.submit([encoder.finish()]);

    let mapped = Promise::new(&mut |resolve, _| {
        staging.map_async(wgpu::MapMode::Read, .., move |_| drop(resolve.call0(&JsValue::NULL)));
    });
    JsFuture::from(mapped).await.map_err(|_| JsError::new("the result cannot be mapped"))?;
    Ok(bytemuck::pod_collect_to_vec(&staging.get_mapped_range(..)?))
}

fn main() {}
