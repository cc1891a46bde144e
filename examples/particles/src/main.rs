//! Particles that Tenure moves and the application draws, with no copy in between.
//!
//! eframe owns the wgpu device and the render pass. On the desktop: `cargo run -p tenure-particles`.
//! In a browser: `examples/web/serve`.

use std::{
    error::Error,
    io::{self, Write},
    sync::Arc,
};

use eframe::{
    egui::{self, mutex::Mutex},
    egui_wgpu::{Callback, CallbackResources, CallbackTrait, RenderState},
};
use tenure::{
    Access, Buffer, Device, DeviceOptions, Kernel, KernelSource, Lease,
    trace::Recording,
    web::{self, LeaseExt, wgpu},
};
use tenure_viewer::Viewer;

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;
/// Position, then velocity. All zeros until it is born.
type Particle = [f32; 4];

const MOVE: &str = "
@group(0) @binding(0) var<storage, read> before: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> after: array<vec4f>;
@group(0) @binding(2) var<uniform> sun: vec2f;
@compute @workgroup_size(64)
fn advance(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&after) { return; }
    var particle = vec4f();
    if id.x < arrayLength(&before) { particle = before[id.x]; }
    if all(particle == vec4f()) {
        let angle = f32(id.x % 4181) * 2.39996;
        let radius = 0.2 + 0.6 * fract(f32(id.x) * 0.0007549);
        let outward = vec2f(cos(angle), sin(angle));
        particle = vec4f(outward * radius, vec2f(-outward.y, outward.x) * 0.4 / sqrt(radius));
    }
    let away = sun - particle.xy;
    let velocity = particle.zw + away * 0.18 / pow(dot(away, away) + 0.02, 1.5) / 60;
    after[id.x] = vec4f(particle.xy + velocity / 60, velocity);
}";

const DRAW: &str = "
struct Dot { @builtin(position) at: vec4f, @location(0) speed: f32 }
@vertex fn place(@location(0) particle: vec4f) -> Dot {
    return Dot(vec4f(particle.xy, 0, 1), length(particle.zw));
}
@fragment fn paint(dot: Dot) -> @location(0) vec4f {
    return vec4f(1, saturate(dot.speed), 0.1, 1);
}";

struct Particles {
    device: Device,
    advance: Kernel,
    pipeline: wgpu::RenderPipeline,
    particles: Buffer<Particle>,
    count: u64,
    /// eframe submits a frame after `ui` returns, so its lease lasts until the next.
    drawn: Option<Lease>,
    viewer: Viewer,
    recording: Option<(Recording, Bytes)>,
    status: String,
}

impl Particles {
    fn create(creation: &eframe::CreationContext<'_>) -> Outcome<Box<dyn eframe::App>> {
        let gpu = creation.wgpu_render_state.as_ref().ok_or("eframe does not draw with wgpu")?;
        let device = web::adopt(&gpu.device, &gpu.queue, &DeviceOptions::new())?;
        Ok(Box::new(Self {
            viewer: Viewer::live(&device)?,
            advance: device.kernel(KernelSource::wgsl(MOVE))?,
            pipeline: pipeline(gpu),
            particles: device.queue().zeros(1)?,
            count: 20_000,
            drawn: None,
            recording: None,
            status: String::new(),
            device,
        }))
    }

    fn step(&mut self, sun: [f32; 2]) -> Outcome<Draw> {
        self.device.mark("frame");
        self.drawn = None;
        let queue = self.device.queue();
        let next = queue.unspecified(self.count)?.labelled("particles");
        let launch = queue.launch(&self.advance).bind(&self.particles).bind(&next).value(sun);
        launch.invocations([self.count, 1, 1]).submit()?;
        self.particles = next;

        let lease = self.drawn.insert(queue.lease(&self.particles, Access::Read)?);
        let lent = lease.wgpu().ok_or("there are no particles")?;
        Ok(Draw {
            pipeline: self.pipeline.clone(),
            buffer: lent.buffer().clone(),
            offset: lent.offset(),
            count: self.count as u32,
        })
    }

    fn record_or_save(&mut self) -> Outcome {
        let Some((recording, bytes)) = self.recording.take() else {
            let bytes = Bytes::default();
            self.recording = Some((self.device.record(bytes.clone())?, bytes));
            return Ok(());
        };
        recording.finish()?;
        save("particles.trace", bytes.0.lock().as_slice())?;
        self.status = "Saved particles.trace".into();
        Ok(())
    }
}

impl eframe::App for Particles {
    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        let mut outcome = Ok(());
        egui::Panel::top("controls").show(ui, |ui| {
            ui.horizontal(|ui| {
                let verb =
                    if self.recording.is_some() { "Save the trace" } else { "Record a trace" };
                if ui.button(verb).clicked() {
                    outcome = self.record_or_save();
                }
                let slider = egui::Slider::new(&mut self.count, 1_000..=1_000_000);
                ui.add(slider.logarithmic(true).text("particles"));
                ui.label(&self.status);
            })
        });
        let width = ui.available_width();
        egui::Panel::right("viewer").exact_size(0.6 * width).show(ui, |ui| self.viewer.ui(ui));

        let room = ui.available_rect_before_wrap();
        ui.painter().rect_filled(room, 0.0, egui::Color32::BLACK);
        let sky = egui::Rect::from_center_size(room.center(), [room.size().min_elem(); 2].into());
        let pointer = ui.ctx().pointer_hover_pos().filter(|at| sky.contains(*at));
        let sun = (pointer.unwrap_or(sky.center()) - sky.center()) / (sky.width() / 2.0);
        match outcome.and_then(|()| self.step([sun.x, -sun.y])) {
            Ok(draw) => drop(ui.painter().add(Callback::new_paint_callback(sky, draw))),
            Err(error) => self.status = error.to_string(),
        }
        ui.ctx().request_repaint();
    }
}

/// The application's own drawing, which knows nothing of Tenure.
struct Draw {
    pipeline: wgpu::RenderPipeline,
    buffer: wgpu::Buffer,
    offset: u64,
    count: u32,
}

impl CallbackTrait for Draw {
    fn paint(
        &self,
        _: egui::PaintCallbackInfo,
        pass: &mut wgpu::RenderPass<'static>,
        _: &CallbackResources,
    ) {
        pass.set_pipeline(&self.pipeline);
        pass.set_vertex_buffer(0, self.buffer.slice(self.offset..));
        pass.draw(0..self.count, 0..1);
    }
}

fn pipeline(gpu: &RenderState) -> wgpu::RenderPipeline {
    let source = wgpu::ShaderSource::Wgsl(DRAW.into());
    let module =
        &gpu.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
    let particles = wgpu::VertexBufferLayout {
        array_stride: size_of::<Particle>() as u64,
        step_mode: wgpu::VertexStepMode::Vertex,
        attributes: &wgpu::vertex_attr_array![0 => Float32x4],
    };
    let topology = wgpu::PrimitiveTopology::PointList;
    gpu.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: Some("particles"),
        layout: None,
        vertex: wgpu::VertexState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            buffers: &[Some(particles)],
        },
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            targets: &[Some(gpu.target_format.into())],
        }),
        primitive: wgpu::PrimitiveState { topology, ..Default::default() },
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    })
}

/// A trace in memory.
#[derive(Clone, Default)]
struct Bytes(Arc<Mutex<Vec<u8>>>);

impl Write for Bytes {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(not(target_family = "wasm"))]
use std::fs::write as save;

#[cfg(not(target_family = "wasm"))]
fn main() -> eframe::Result {
    let viewport = egui::ViewportBuilder::default().with_inner_size([1400.0, 800.0]);
    let options = eframe::NativeOptions { viewport, ..Default::default() };
    eframe::run_native("Particles", options, Box::new(Particles::create))
}

#[cfg(target_family = "wasm")]
fn save(name: &str, bytes: &[u8]) -> io::Result<()> {
    #[wasm_bindgen::prelude::wasm_bindgen]
    extern "C" {
        /// In `particles.html`.
        fn download(name: &str, bytes: &[u8]);
    }
    download(name, bytes);
    Ok(())
}

/// What the page calls.
#[cfg(target_family = "wasm")]
#[wasm_bindgen::prelude::wasm_bindgen]
pub async fn start(
    canvas: eframe::web_sys::HtmlCanvasElement,
) -> Result<(), wasm_bindgen::JsValue> {
    eframe::WebRunner::new().start(canvas, Default::default(), Box::new(Particles::create)).await
}

#[cfg(target_family = "wasm")]
fn main() {}
