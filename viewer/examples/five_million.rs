//! Measures the viewer on five million events with stacks, beside decoding them and beside five thousand:
//! `cargo run --release -p tenure-viewer --example five_million`.
//!
//! A frame is all that the CPU does for it, with tessellation.

use std::{
    error::Error,
    fs::File,
    io::{self, BufReader, BufWriter, Seek, Write},
    time::{Duration, Instant},
};

use egui::{Event, Key, Modifiers, PointerButton, RawInput, Rect, pos2};
use tenure::{ByteSize, trace::Reader};
use tenure_viewer::Viewer;

const LIVE_BUFFERS: u64 = 200;
const STACKS: u64 = 100;
const FRAMES: usize = 200;

/// The input of the frame with a given number.
type Script = fn(usize) -> Vec<Event>;

fn main() -> Result<(), Box<dyn Error>> {
    let (mut small, mut large) = (write_trace(5_000 + 30 * STACKS)?, write_trace(5_000_000)?);

    large.rewind()?;
    let began = Instant::now();
    let events = Reader::new(BufReader::new(&large))?.try_fold(0, |n, it| it.map(|_| n + 1))?;
    let decoding = began.elapsed();
    let began = Instant::now();
    let mut large = Screen::open(&mut large)?;
    let opening = began.elapsed();
    let ratio = opening.div_duration_f64(decoding);
    println!(
        "{events} events: decoding {decoding:.2?}, opening {opening:.2?}, ratio {ratio:.2} (target: under 3)"
    );
    if let Some(peak) = peak_memory() {
        println!("peak memory {} (target: under 1 GiB)", ByteSize(peak));
    }

    let mut small = Screen::open(&mut small)?;
    let scripts: [(&str, Script); 4] =
        [("still", |_| Vec::new()), ("scrubbing", scrub), ("zooming", zoom), ("panning", pan)];
    println!("{:10} {:>12} {:>12}  ratio (target: at most 2)", "mean frame", "5,000", "5,000,000");
    for (name, script) in scripts {
        let (mut few, mut many) = (Duration::ZERO, Duration::ZERO);
        for frame in 0..FRAMES {
            few += small.frame(script(frame)) / FRAMES as u32;
            many += large.frame(script(frame)) / FRAMES as u32;
        }
        println!("{name:10} {few:>12.2?} {many:>12.2?}  {:.2}", many.div_duration_f64(few));
    }
    Ok(())
}

struct Screen(Viewer, egui::Context);

impl Screen {
    fn open(trace: &mut File) -> io::Result<Self> {
        trace.rewind()?;
        let mut screen = Self(Viewer::read("trace", trace)?, egui::Context::default());
        screen.frame(vec![Event::PointerMoved(pos2(1300.0, 10.0))]);
        Ok(screen)
    }

    fn frame(&mut self, events: Vec<Event>) -> Duration {
        let screen_rect = Some(Rect::from_x_y_ranges(0.0..=1360.0, 0.0..=840.0));
        let input = RawInput { screen_rect, events, ..Default::default() };
        let began = Instant::now();
        let mut output = self.1.run_ui(input, |ui| self.0.ui(ui));
        output.textures_delta.clear();
        std::hint::black_box(self.1.tessellate(output.shapes, 1.0));
        began.elapsed()
    }
}

fn scrub(frame: usize) -> Vec<Event> {
    let (pos, button) = (pos2(450.0 + 4.0 * frame as f32, 200.0), PointerButton::Primary);
    let press =
        Event::PointerButton { pos, button, pressed: frame == 0, modifiers: Modifiers::NONE };
    let press = (frame == 0 || frame == FRAMES - 1).then_some(press);
    [Event::PointerMoved(pos)].into_iter().chain(press).collect()
}

/// In by a factor of about 20.
fn zoom(_: usize) -> Vec<Event> {
    vec![Event::PointerMoved(pos2(800.0, 200.0)), Event::Zoom(1.015)]
}

fn pan(frame: usize) -> Vec<Event> {
    let key = if frame % 80 < 40 { Key::ArrowLeft } else { Key::ArrowRight };
    let modifiers = Modifiers::SHIFT;
    vec![Event::Key { key, physical_key: None, pressed: true, repeat: false, modifiers }]
}

/// A loop on two queues that makes a buffer, launches on it and frees an old one.
fn write_trace(events: u64) -> io::Result<File> {
    let mut output = BufWriter::new(tempfile::tempfile()?);
    writeln!(
        output,
        r#"{{"format":"tenure-trace","version":1,"backend":"cuda","device":"Synthetic","budget":null}}"#
    )?;
    let (mut random, mut written) = (fastrand::Rng::with_seed(1), 0);
    let mut emit = |name: &str, fields: String| {
        written += 1;
        writeln!(output, r#"[{},{{"{name}":{{{fields}}}}}]"#, written * 2000).map(|()| written)
    };
    let block = |slot: u64| {
        format!(r#"{{"segment":{},"offset":{},"bytes":1048576}}"#, slot / 20, (slot % 20) << 20)
    };
    for slot in 0..LIVE_BUFFERS {
        emit("reserve", format!(r#""memory":{},"kind":"device""#, block(slot)))?;
    }
    // Each stack has thirty frames of its own, of which every third is a library's.
    for frame in 0..30 * STACKS {
        let caller = if frame % 30 == 0 { "null".into() } else { (frame - 1).to_string() };
        let file = if frame % 3 == 0 { "/rustc/iter.rs" } else { "src/model.rs" };
        let place = format!(
            r#""function":"model::step{}","file":"{file}","line":{}"#,
            frame % 30,
            frame / 30
        );
        emit("frame", format!(r#""frame":{frame},"caller":{caller},{place}"#))?;
    }
    for buffer in 2.. {
        let (queue, value, layer) = (buffer % 2, buffer / 2, random.u8(..12));
        let (fence, site) =
            (format!("[{queue},{value}]"), format!(r#""site":"src/model.rs:{layer}""#));
        if let Some(old @ 2..) = u64::checked_sub(buffer, LIVE_BUFFERS) {
            emit(
                "free",
                format!(r#""buffer":{old},"awaits":[[{queue},{}]],"site":null"#, value - 1),
            )?;
        }
        let stack = format!(r#"{site},"stack":{}"#, 30 * random.u64(..STACKS) + 29);
        let (bytes, block) = (random.u32(1..1 << 20), block(buffer % LIVE_BUFFERS));
        emit(
            "allocate",
            format!(r#""buffer":{buffer},"bytes":{bytes},"kind":"device","block":{block},{stack}"#),
        )?;
        emit("label", format!(r#""buffer":{buffer},"label":"layer {layer}""#))?;
        let access =
            |buffer, how| format!(r#"{{"buffer":{buffer},"offset":0,"bytes":4,"access":"{how}"}}"#);
        let accesses = format!("[{},{}]", access(buffer - 1, "read"), access(buffer, "write"));
        let work = format!(r#""queue":{queue},"fence":{fence},"verb":"launch","kernel":"matmul""#);
        let written = emit("submit", format!(r#"{work},"accesses":{accesses},{site}"#))?;
        if buffer % 9 == 0 {
            emit(
                "queue_wait",
                format!(r#""waiter":{fence},"fence":[{},{}]"#, 1 - queue, value - 1),
            )?;
            emit(
                "host_wait",
                format!(r#""wait":{buffer},"fence":{fence},"reason":"read",{stack}"#),
            )?;
            emit("reach", format!(r#""fence":{fence}"#))?;
            emit("host_wake", format!(r#""wait":{buffer}"#))?;
            emit("mark", r#""label":"step""#.into())?;
        }
        if written >= events {
            break;
        }
    }
    Ok(output.into_inner()?)
}

/// The most that this process has had resident, where the system tells.
fn peak_memory() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.trim().strip_suffix(" kB")?.parse::<u64>().ok()? << 10)
}
