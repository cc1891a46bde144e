//! The simulation in plain wgpu, with no window: every step is drawn, and the last is saved.

use std::{fs::File, path::Path, sync::mpsc};

use tenure::{
    DeviceOptions,
    web::{self, wgpu},
};

use crate::{
    Outcome, describe,
    painter::{Painter, square_texture},
    simulation::{Controls, Simulation},
};

const SIDE: u32 = 512;
const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8Unorm;

pub fn save(
    gpu: &wgpu::Device,
    queue: &wgpu::Queue,
    path: &Path,
    steps: u32,
    births: u32,
) -> Outcome {
    let device = web::compute_for(gpu, queue, &DeviceOptions::new())?;
    println!("{}", describe(&device));
    let (mut simulation, painter) = (Simulation::new(&device, births)?, Painter::new(gpu, FORMAT));
    let usage = wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC;
    let target = square_texture(gpu, SIDE, FORMAT, usage);
    let view = &target.create_view(&Default::default());
    let attachment = wgpu::RenderPassColorAttachment {
        view,
        depth_slice: None,
        resolve_target: None,
        ops: Default::default(),
    };
    let pass =
        wgpu::RenderPassDescriptor { color_attachments: &[Some(attachment)], ..Default::default() };
    for _ in 0..steps {
        let shown = loop {
            // A window's next frame would end the leases of those before.
            gpu.poll(wgpu::PollType::Poll)?;
            match simulation.poll(Controls { sun: [0.0; 2], births }, &painter.density)? {
                Some(shown) => break shown,
                None => std::thread::sleep(std::time::Duration::from_micros(200)),
            }
        };
        let mut encoder = gpu.create_command_encoder(&Default::default());
        painter.paint(&mut encoder.begin_render_pass(&pass), &shown)?;
        queue.submit([encoder.finish()]);
    }

    let pixels = read(gpu, queue, &target)?;
    let file = File::create(path).map_err(|error| format!("{}: {error}", path.display()))?;
    let mut png = png::Encoder::new(file, SIDE, SIDE);
    png.set_color(png::ColorType::Rgba);
    Ok(png.write_header()?.write_image_data(&pixels)?)
}

fn read(gpu: &wgpu::Device, queue: &wgpu::Queue, texture: &wgpu::Texture) -> Outcome<Vec<u8>> {
    let (size, usage) =
        ((4 * SIDE * SIDE).into(), wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST);
    let buffer = &gpu.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size,
        usage,
        mapped_at_creation: false,
    });
    let layout =
        wgpu::TexelCopyBufferLayout { bytes_per_row: Some(4 * SIDE), ..Default::default() };
    let (mut encoder, (sender, mapped)) =
        (gpu.create_command_encoder(&Default::default()), mpsc::channel());
    encoder.copy_texture_to_buffer(
        texture.as_image_copy(),
        wgpu::TexelCopyBufferInfo { buffer, layout },
        texture.size(),
    );
    encoder.map_buffer_on_submit(buffer, wgpu::MapMode::Read, .., move |outcome| {
        drop(sender.send(outcome))
    });
    queue.submit([encoder.finish()]);
    gpu.poll(wgpu::PollType::wait_indefinitely())?;
    mapped.recv()??;
    Ok(buffer.get_mapped_range(..)?.to_vec())
}
