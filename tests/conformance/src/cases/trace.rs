//! Recording what a device does, and reading it back.

use std::{
    collections::HashMap,
    io::{self, Write},
    sync::Arc,
};

use parking_lot::Mutex;
use tenure::{
    Access, Device, Error, SlowPath,
    trace::{Event, Reader, Record, VERSION, Verb},
};

use crate::{check::*, kernels::*, rig::Rig};

cases![
    a_trace_tells_what_the_device_did,
    a_timed_trace_has_each_command_between_its_submission_and_its_fence,
    a_trace_that_starts_late_begins_with_what_is_live,
    a_trace_has_the_block_that_a_shortened_buffer_keeps,
    recording_changes_nothing_about_where_buffers_go,
    a_trace_ends_when_its_device_closes,
    a_trace_cut_anywhere_is_read_up_to_the_cut,
    a_malformed_trace_is_refused_with_its_line,
    a_trace_of_a_newer_version_is_refused,
    a_failing_output_stops_the_trace_and_not_the_program,
];

/// An output that can be looked at, and that is full after `room` bytes.
#[derive(Clone, Default)]
struct Output {
    bytes: Arc<Mutex<Vec<u8>>>,
    room: Option<usize>,
}

impl Write for Output {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let mut bytes = self.bytes.lock();
        if self.room.is_some_and(|room| bytes.len() + data.len() > room) {
            return Err(io::Error::other("the disk is full"));
        }
        bytes.write(data)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Output {
    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock()).into()
    }
}

/// The events of a trace, and whether it is complete.
fn read(trace: impl AsRef<[u8]>) -> tenure::Result<(Vec<Event>, bool)> {
    let mut reader = Reader::new(trace.as_ref())?;
    let events = reader.by_ref().map(|record| record.map(|Record(_, event)| event));
    Ok((events.collect::<Result<_, _>>()?, reader.is_complete()))
}

/// The live and reserved bytes at the end of `events`, which must free only what they made.
fn balance(events: &[Event]) -> Check<(u64, u64)> {
    let (mut live, mut reserved) = (HashMap::new(), 0);
    for event in events {
        match event {
            Event::Allocate { buffer, bytes, .. } => equal(live.insert(*buffer, *bytes), None)?,
            Event::Free { buffer, .. } => {
                ensure!(live.remove(buffer).is_some(), event);
            }
            Event::Reserve { memory, .. } => reserved += memory.bytes,
            Event::Release { memory, .. } => {
                ensure!(reserved >= memory.bytes, event);
                reserved -= memory.bytes;
            }
            _ => {}
        }
    }
    Ok((live.values().sum(), reserved))
}

async fn short_trace(rig: &Rig) -> Check<String> {
    let ((device, queue), output) = (rig.open().await?, Output::default());
    let recording = device.record(output.clone())?;
    queue.read(&queue.upload(&[1u8])?.labelled("größe")).await?;
    recording.finish()?;
    Ok(output.text())
}

async fn a_trace_tells_what_the_device_did(rig: &Rig) -> Check {
    const LABEL: &str = "a \"label\",\nof two lines";
    let (device, queue) = rig.open_with(rig.options().budget(8 * MIB)).await?;
    let (output, mixer) = (Output::default(), Mixer::new(&device)?);
    let recording = device.record(output.clone())?;
    let (source, line) = (queue.upload(&[1u32; 4])?.labelled(LABEL), line!());
    let (result, generation) = (queue.zeros::<u32>(80)?, source.generation());
    device.mark("step");
    queue.fill(&result, 0)?;
    mixer.run(&queue, &source, &result.view(64..)?, 0)?;
    queue.copy(&result.view(..2)?, &result.view(1..3)?)?;
    queue.wait_for(&[])?;
    queue.read(&result).await?;
    refused!(queue.zeros::<u8>(9 * MIB), Error::OutOfMemory(_));
    source.free();
    device.trim();
    recording.finish()?;
    device.mark("too late");

    let text = output.text();
    let header = Reader::new(text.as_bytes())?.header().clone();
    equal((header.version, header.backend), (VERSION, device.info().backend))?;
    equal((&header.device, header.budget), (&device.info().name, Some(8 * MIB)))?;
    let times = Reader::new(text.as_bytes())?.flatten().map(|Record(time, _)| time);
    ensure!(times.is_sorted());
    let (events, complete) = read(&text)?;
    ensure!(complete);
    equal(balance(&events)?, (320, device.stats().reserved_bytes))?;

    let site = format!("{}:{line}", file!());
    let mut story = Vec::new();
    for event in &events {
        match event {
            Event::Allocate { buffer, site: made_at, .. } if *buffer == generation => {
                equal(&made_at.to_string(), &site)?;
            }
            Event::Submit { verb: Verb::Launch, kernel, accesses, .. } => {
                let touched = accesses.iter().map(|each| (each.offset, each.bytes, each.access));
                same(&Vec::from_iter(touched), &[(0, 16, Access::Read), (256, 64, Access::Write)])?;
                story.extend(kernel.as_deref().map(String::from));
            }
            Event::Submit { verb, .. } => story.push(format!("{verb:?}")),
            Event::Label { label, .. } | Event::Mark { label, .. } => story.push(label.to_string()),
            Event::SlowPath { path: SlowPath::CopyWithinBuffer, bytes: 8, .. } => {
                story.push("slow".into())
            }
            Event::OutOfMemory(_) => story.push("full".into()),
            Event::Free { site: Some(_), .. } => story.push("free".into()),
            _ => {}
        }
    }
    equal(
        story.join(" "),
        format!("Write {LABEL} step Fill {} slow Copy Wait Read full free", mixer.0.name()),
    )?;
    ensure!(events.iter().any(|event| matches!(event, Event::Reach { .. })));
    Ok(())
}

async fn a_trace_that_starts_late_begins_with_what_is_live(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (kept, doomed) = (queue.zeros::<u8>(3 * MIB)?.labelled("early"), queue.zeros::<u8>(70)?);
    drop(queue.zeros::<u8>(5 * MIB)?);
    let (first, second) = (Output::default(), Output::default());
    let (short, long) = (device.record(first.clone())?, device.record(second.clone())?);
    drop(short);
    equal(balance(&read(first.text())?.0)?, (3 * MIB + 70, device.stats().reserved_bytes))?;
    mentions(&first.text(), &["early"])?;
    drop((kept, doomed));
    device.trim();
    long.finish()?;
    equal(balance(&read(second.text())?.0)?, (0, 0))
}

async fn a_trace_has_the_block_that_a_shortened_buffer_keeps(rig: &Rig) -> Check {
    let ((device, queue), output) = (rig.open().await?, Output::default());
    let recording = device.record(output.clone())?;
    let mut cache = queue.zeros::<u8>(24 * MIB)?;
    queue.truncate(&mut cache, 100)?;
    recording.finish()?;
    let last = read(output.text())?.0.into_iter().rev().find_map(|event| match event {
        Event::Resize { bytes, block, .. } => Some((bytes, block?.bytes)),
        _ => None,
    });
    ensure!(matches!(last, Some((100, block)) if block <= 2 * MIB), last);
    Ok(())
}

async fn a_trace_ends_when_its_device_closes(rig: &Rig) -> Check {
    let (device, output) = (Device::open(&rig.options()).await?, Output::default());
    let recording = device.record(output.clone())?;
    drop(device.queue().upload(&[1u8])?);
    drop(device);
    let (events, complete) = read(output.text())?;
    ensure!(complete && balance(&events)?.0 == 0 && events.len() > 3, events);
    Ok(recording.finish()?)
}

async fn a_trace_cut_anywhere_is_read_up_to_the_cut(rig: &Rig) -> Check {
    let trace = short_trace(rig).await?;
    for cut in trace.find('\n').unwrap_or(0)..trace.len() - 1 {
        // A line that lacks only its newline is whole.
        let lines = trace.as_bytes()[..=cut].iter().filter(|byte| **byte == b'\n').count();
        let (events, complete) = read(&trace.as_bytes()[..cut])?;
        equal((cut, events.len(), complete), (cut, lines - 1, false))?;
    }
    Ok(())
}

async fn a_malformed_trace_is_refused_with_its_line(rig: &Rig) -> Check {
    let trace = short_trace(rig).await?;
    let endless = "[".repeat(2 << 20);
    for bad in
        ["{", "[1]", "[-1,\"end\"]", "[1,{\"\\u001b[2J\":{}}]", "\0", &endless[..999], &endless]
    {
        let mut lines = Vec::from_iter(trace.lines());
        lines[2] = bad;
        let error = refused!(read(lines.join("\n")), Error::BadTrace { line: 3, .. }).to_string();
        ensure!(error.len() < 500 && !error.contains(char::is_control), error);
    }
    for no_trace in ["", "size,event\n1,2\n", "{\"format\":\"other\",\"version\":1}\n", &endless] {
        refused!(read(no_trace), Error::BadTrace { line: 1, .. });
    }
    let as_saved_on_windows = format!("\u{feff}{}\r\n", trace.replace('\n', "\r\n"));
    equal(read(as_saved_on_windows)?.0.len(), read(&trace)?.0.len())
}

async fn a_trace_of_a_newer_version_is_refused(rig: &Rig) -> Check {
    let [ours, newer] = [VERSION, VERSION + 1].map(|version| format!("\"version\":{version}"));
    let trace = short_trace(rig).await?.replacen(&ours, &newer, 1);
    let error = refused!(read(trace), Error::BadTrace { line: 1, .. });
    mentions(&error, &[&format!("version {}", VERSION + 1), &format!("up to {VERSION}")])
}

async fn a_failing_output_stops_the_trace_and_not_the_program(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let recording = device.record(Output { room: Some(1000), ..Output::default() })?;
    // More than the recorder holds, so that a program that waited for the output would hang.
    (0..100_000).for_each(|_| device.mark("tick"));
    same(&queue.read(&queue.upload(b"on")?).await?, b"on")?;
    mentions(&refused!(recording.finish(), Error::Recording { .. }), &["the disk is full"])
}

async fn recording_changes_nothing_about_where_buffers_go(rig: &Rig) -> Check {
    const STEPS: usize = 600;
    let mut endings = Vec::new();
    for recorded_from in [0, STEPS / 2, STEPS] {
        let (device, queue) = rig.open().await?;
        let (queues, output) = ([queue, device.new_queue()?], Output::default());
        let (mut random, mut live, mut recording) = (fastrand::Rng::with_seed(1), Vec::new(), None);
        for step in 0..=STEPS {
            if step == recorded_from {
                recording = Some(device.record(output.clone())?);
            }
            if random.usize(..30) < live.len() {
                live.swap_remove(random.usize(..live.len()));
            } else {
                live.push(queues[random.usize(..2)].zeros::<u8>(256 << random.u8(..6))?);
            }
        }
        recording.map(|recording| recording.finish()).transpose()?;
        let events = read(output.text())?.0;
        equal(balance(&events)?.0, device.stats().live_bytes)?;
        let place_of = |generation| {
            events.iter().find_map(|event| match event {
                Event::Allocate { buffer, block, .. } if *buffer == generation => *block,
                _ => None,
            })
        };
        endings.push(Vec::from_iter(
            live.iter().map(|it| (it.generation(), place_of(it.generation()))),
        ));
    }
    endings.iter().try_for_each(|ending| same(ending, &endings[2]))
}

async fn a_timed_trace_has_each_command_between_its_submission_and_its_fence(rig: &Rig) -> Check {
    for is_timed in [false, true] {
        let (device, queue) = rig.open_with(rig.options().timing(is_timed)).await?;
        let (mixer, output) = (Mixer::new(&device)?, Output::default());
        let (x, y) = (queue.unspecified(64)?, queue.unspecified(64)?);
        let step =
            |queue: &tenure::Queue| mixer.run(queue, &x, &y, 1).and(queue.copy(&y, &x)).map(drop);
        let (graph, recording) = (queue.capture(step)?, device.record(output.clone())?);
        queue.write(&x, &[1; 64])?;
        queue.fill(&y, 2)?;
        // More than one batch has timestamps for.
        (0..300).try_for_each(|_| step(&queue).and(queue.replay(&graph)).map(drop))?;
        queue.read(&y).await?;
        recording.finish()?;

        let (mut verbs, mut free_from, mut reached) = (Vec::new(), 0, 0);
        for record in Reader::new(output.text().as_bytes())? {
            match record? {
                Record(now, Event::Ran { fence, verb, kernel, start, end, .. }) => {
                    ensure!(
                        free_from <= end && start <= end && end <= now,
                        free_from,
                        start,
                        end,
                        now
                    );
                    ensure!(fence.value() > reached && kernel.is_some() == (verb == Verb::Launch));
                    free_from = start;
                    verbs.push(verb);
                }
                Record(_, Event::Reach { fence, .. }) => reached = fence.value(),
                _ => {}
            }
        }
        let all = [
            &[Verb::Write, Verb::Fill][..],
            &[Verb::Launch, Verb::Copy].repeat(600),
            &[Verb::Read],
        ];
        let has_times = is_timed && device.info().capabilities.timestamps;
        same(&verbs, &if has_times { all.concat() } else { Vec::new() })?;
    }
    Ok(())
}
