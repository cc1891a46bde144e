//! Measures what `tenure watch` costs a program, beside the same program alone:
//! `cargo run --release -p tenure-viewer --example watched -- target/release/tenure`.

#[cfg(target_os = "linux")]
mod linux {
    use std::{env, error::Error, process::Command, time::Instant};

    use tenure::web::wgpu;

    const PROCESSES: usize = 9;
    const WORK: [&str; 3] = ["a frame that copies 4 MiB", "a frame that copies 32 MiB", "a call"];

    type Outcome<T> = Result<T, Box<dyn Error>>;

    pub fn main() -> Outcome<()> {
        let Some(tenure) = env::args().nth(1) else { return measure() };
        let ways = [
            ("alone", None),
            ("watched", Some(&[][..])),
            ("with no stacks", Some(&["--no-stacks"][..])),
        ];
        let mut figures = ways.map(|_| Vec::new());
        for _ in 0..PROCESSES {
            for ((_, options), figures) in ways.iter().zip(&mut figures) {
                let mut command =
                    Command::new(options.map_or(env::current_exe()?, |_| tenure.clone().into()));
                if let Some(options) = options {
                    command
                        .args(["watch", "--no-window"])
                        .args(*options)
                        .arg("--")
                        .arg(env::current_exe()?);
                }
                figures.push(serde_json::from_slice::<[f64; 3]>(
                    &command.env("LP_NUM_THREADS", "0").output()?.stdout,
                )?);
            }
        }
        for (index, work) in WORK.into_iter().enumerate() {
            for ((name, _), runs) in ways.iter().zip(&figures) {
                let pairs = || {
                    runs.iter()
                        .zip(&figures[0])
                        .map(|(it, alone)| (it[index] * 1e6, alone[index] * 1e6))
                };
                let [time, more, ratio] = [
                    spread(pairs().map(|(time, _)| time)),
                    spread(pairs().map(|(time, alone)| time - alone)),
                    spread(pairs().map(|(time, alone)| time / alone)),
                ];
                println!("{work}, {name}: {time} µs, which is {more} µs more, or {ratio} times");
            }
        }
        Ok(())
    }

    /// The median, and the range.
    fn spread(values: impl Iterator<Item = f64>) -> String {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        format!(
            "{:.3} ({:.3}–{:.3})",
            values[values.len() / 2],
            values[0],
            values[values.len() - 1]
        )
    }

    /// Prints the seconds of each kind of work.
    fn measure() -> Outcome<()> {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            backends: wgpu::Backends::VULKAN,
            flags: wgpu::InstanceFlags::empty(),
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        });
        let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
        let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
        let usage = wgpu::BufferUsages::COPY_SRC | wgpu::BufferUsages::COPY_DST;
        let buffer = |size| {
            device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size,
                usage,
                mapped_at_creation: false,
            })
        };
        let [from, to] = [32 << 20; 2].map(buffer);

        // In each, ten buffers come and go.
        let frame = |bytes: u64| {
            let mut encoder = device.create_command_encoder(&Default::default());
            (0..10).for_each(|_| encoder.clear_buffer(&buffer(4096), 0, None));
            encoder.copy_buffer_to_buffer(&from, 0, &to, 0, bytes);
            queue.submit([encoder.finish()]);
            Ok(device.poll(wgpu::PollType::wait_indefinitely()).map(drop)?)
        };
        let (short, long) =
            (mean_seconds(1000, || frame(4 << 20))?, mean_seconds(100, || frame(32 << 20))?);
        // Each is two calls that the layer notes: one binds it, and one destroys it.
        let call = mean_seconds(100_000, || {
            drop(buffer(4096));
            Ok(())
        })? / 2.0;
        println!("[{short}, {long}, {call}]");
        Ok(())
    }

    /// After as many again, in which the stacks are named.
    fn mean_seconds(times: u32, mut work: impl FnMut() -> Outcome<()>) -> Outcome<f64> {
        (0..times).try_for_each(|_| work())?;
        let began = Instant::now();
        (0..times).try_for_each(|_| work())?;
        Ok(began.elapsed().as_secs_f64() / f64::from(times))
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    #[cfg(target_os = "linux")]
    linux::main()?;
    Ok(())
}
