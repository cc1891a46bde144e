//! The application's own drawing.

use tenure::{
    Result,
    web::{KeepLease, LeaseExt, wgpu},
};

use crate::simulation::{Particle, SIDE, Shown};

#[derive(Clone)]
pub struct Painter {
    device: wgpu::Device,
    pub density: wgpu::Texture,
    density_group: wgpu::BindGroup,
    glow: wgpu::RenderPipeline,
    points: wgpu::RenderPipeline,
}

pub fn square_texture(
    device: &wgpu::Device,
    side: u32,
    format: wgpu::TextureFormat,
    usage: wgpu::TextureUsages,
) -> wgpu::Texture {
    device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width: side, height: side, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage,
        view_formats: &[],
    })
}

impl Painter {
    pub fn new(device: &wgpu::Device, format: wgpu::TextureFormat) -> Self {
        let module = &device.create_shader_module(wgpu::include_wgsl!("draw.wgsl"));
        let pipeline = |[vertex, fragment]: [&str; 2], topology, buffers| {
            device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
                label: Some(fragment),
                layout: None,
                vertex: wgpu::VertexState {
                    module,
                    entry_point: Some(vertex),
                    compilation_options: Default::default(),
                    buffers,
                },
                fragment: Some(wgpu::FragmentState {
                    module,
                    entry_point: Some(fragment),
                    compilation_options: Default::default(),
                    targets: &[Some(format.into())],
                }),
                primitive: wgpu::PrimitiveState { topology, ..Default::default() },
                depth_stencil: None,
                multisample: Default::default(),
                multiview_mask: None,
                cache: None,
            })
        };
        let particles = [Some(wgpu::VertexBufferLayout {
            array_stride: size_of::<Particle>() as u64,
            step_mode: wgpu::VertexStepMode::Vertex,
            attributes: &wgpu::vertex_attr_array![0 => Float32x4],
        })];
        let points =
            pipeline(["place", "paint"], wgpu::PrimitiveTopology::PointList, &particles[..]);
        let glow = pipeline(["cover", "glow"], wgpu::PrimitiveTopology::TriangleList, &[]);

        let usage = wgpu::TextureUsages::TEXTURE_BINDING | wgpu::TextureUsages::COPY_DST;
        let density = square_texture(device, SIDE, wgpu::TextureFormat::R32Uint, usage);
        let resource =
            wgpu::BindingResource::TextureView(&density.create_view(&Default::default()));
        let density_group = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: Some("density"),
            layout: &glow.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry { binding: 0, resource }],
        });
        Self { device: device.clone(), density, density_group, glow, points }
    }

    pub fn paint(
        &self,
        pass: &mut wgpu::RenderPass<'_>,
        Shown { particles, counts }: &Shown,
    ) -> Result<()> {
        pass.set_pipeline(&self.glow);
        pass.set_bind_group(0, &self.density_group, &[]);
        pass.draw(0..3, 0..1);

        let arguments = counts.wgpu_on(&self.device)?;
        pass.set_pipeline(&self.points);
        pass.set_vertex_buffer(0, particles.wgpu_on(&self.device)?);
        pass.draw_indirect(arguments.buffer(), arguments.offset());
        pass.keep_lease(particles.clone());
        pass.keep_lease(counts.clone());
        Ok(())
    }
}
