//! Draws frames with a WGSL kernel, and lends them to another process: `frames.py`.
//!
//! Start the two in either order, and kill either at any time. The argument is the socket's path.
#![cfg_attr(not(any(target_os = "linux", windows)), allow(unused))]

use std::{convert::Infallible, env, path::PathBuf};

#[cfg(any(target_os = "linux", windows))]
use tenure::share::{Listener, Ring};
use tenure::{Device, Error, Kernel, KernelSource, Queue};

const WIDTH: u64 = 128;
const HEIGHT: u64 = 96;

const DRAW: &str = "
@group(0) @binding(0) var<storage, read_write> pixels: array<u32>;
@group(0) @binding(1) var<uniform> width: u32;
@group(0) @binding(2) var<uniform> time: u32;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) at: vec3u) {
    let pattern = (at.x + time) ^ at.y;
    pixels[at.y * width + at.x] = pack4xU8(vec4u(pattern, at.y, time, 255));
}";

#[cfg(any(target_os = "linux", windows))]
fn main() -> Result<(), Error> {
    let path = env::args_os().nth(1).map_or(env::temp_dir().join("tenure-frames"), PathBuf::from);
    let device = Device::auto().wait()?;
    let (queue, draw) = (device.queue(), device.kernel(KernelSource::wgsl(DRAW))?);
    let listener = Listener::bind(&path)?;
    println!("drawing on {}, at {}", device.info().name, path.display());
    loop {
        let ring = Ring::new(&queue, listener.accept()?, 3, &[HEIGHT, WIDTH, 4])?;
        match serve(&queue, &draw, ring) {
            Err(gone @ Error::Disconnected { .. }) => println!("{gone}"),
            Err(error) => return Err(error),
        }
        // Nothing stays reserved while nobody watches.
        device.idle().wait()?;
        device.trim();
    }
}

/// Stays at most three frames ahead of the consumer, for as long as that is there.
#[cfg(any(target_os = "linux", windows))]
fn serve(queue: &Queue, draw: &Kernel, mut ring: Ring<u8>) -> Result<Infallible, Error> {
    let mut time = 0u32;
    loop {
        let pixels = ring.acquire().wait()?.cast::<u32>()?;
        let launch = queue.launch(draw).bind(&pixels).value(WIDTH as u32).value(time);
        launch.invocations([WIDTH, HEIGHT, 1]).submit()?;
        ring.send()?;
        time = time.wrapping_add(1);
    }
}

#[cfg(not(any(target_os = "linux", windows)))]
fn main() {
    eprintln!("Sharing between processes needs Linux or Windows.");
}
