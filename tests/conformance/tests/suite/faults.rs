//! A walk that fails each call to the backend in turn.

use libtest_mimic::Trial;
use tenure::{
    BackendKind, Buffer, Device, DeviceOptions, Error, KernelSource, Pooling, Queue, Rectangle,
    Result,
    host::{Control, Failure},
};

use crate::host::SET_TO_ONE;

/// More than a queue stages at once.
const LARGE: u64 = 7 << 20;

pub fn trials() -> Vec<Trial> {
    [Failure::OutOfMemory, Failure::Refusal, Failure::Loss]
        .into_iter()
        .flat_map(|failure| {
            trials!(format!("faults::{failure:?}"), (&failure):
                each_failed_call_is_a_typed_error_and_leaks_nothing)
        })
        .collect()
}

/// Repeats a call that the injected failure refused. It must then succeed, as if for the first time.
fn again<T>(mut call: impl FnMut() -> Result<T>) -> Result<T> {
    match call() {
        Err(Error::Driver { .. }) => call(),
        outcome => outcome,
    }
}

fn read(queue: &Queue, buffer: &Buffer<u8>) -> Result<Vec<u8>> {
    again(|| queue.read(buffer).wait())
}

/// Every verb and detour, over two queues and recycled memory. Each step can be repeated.
fn program(device: &Device) -> Result<()> {
    let (queue, other) = (device.queue(), again(|| device.new_queue())?);
    let kernel = again(|| device.kernel(KernelSource::wgsl(SET_TO_ONE)))?;
    drop(again(|| queue.upload(&[0xffu8; 16]))?);
    let bytes = again(|| queue.zeros::<u8>(16))?;
    again(|| queue.write(&bytes.view(..3)?, &[1, 2, 3]))?;
    again(|| other.fill(&bytes.view(4..6)?, 4))?;
    again(|| queue.copy(&bytes.view(..3)?, &bytes.view(1..4)?))?;
    for range in [9..13, 0..0] {
        let view = bytes.view(range)?;
        again(|| other.launch(&kernel).bind(&view).workgroups([1; 3]).submit())?;
    }
    let columns = Rectangle::new(1, 2).from_pitch(12).to_pitch(8);
    again(|| queue.copy_2d(&bytes.view(2..)?, &bytes.view(7..)?, columns))?;
    again(|| other.wait_for(&[queue.fence()]))?;
    assert_eq!(read(&other, &bytes)?, [1, 1, 2, 3, 4, 4, 0, 2, 0, 1, 0, 0, 0, 0, 0, 0]);

    let grid = again(|| queue.upload(&[1u32; 3]))?;
    let graph = again(|| {
        queue.capture(|queue| {
            let temporary = queue.upload(&[9u8; 8])?;
            queue.launch(&kernel).bind(&temporary.view(..4)?).workgroups_from(&grid).submit()?;
            queue.copy(&temporary, &bytes.view(..8)?).map(drop)
        })
    })?;
    again(|| other.replay(&graph))?;
    again(|| queue.timer()?.stop().wait())?;
    assert_eq!(read(&queue, &bytes.view(..8)?)?, [1, 0, 0, 0, 9, 9, 9, 9]);

    let large = again(|| queue.upload(&vec![5u8; LARGE as usize]))?;
    let overtaken = queue.read(&large);
    again(|| other.fill(&large, 6))?;
    match overtaken.wait() {
        Err(Error::Driver { .. }) => {}
        old => assert!(old? == vec![5; LARGE as usize]),
    }
    assert_eq!(read(&queue, &large.view(LARGE - 1..)?)?, [6]);
    Ok(())
}

/// Runs the program, and returns the number of calls that it made.
fn run(form: Pooling, plan: Option<(u64, &Failure)>) -> Result<u64> {
    let device =
        Device::open(&DeviceOptions::new().backend(BackendKind::Host).pool(form)).wait()?;
    let control = Control::of(&device).expect("a host device");
    // Paused, the program makes the same calls every time.
    control.pause();
    let before = control.calls();
    plan.inspect(|(spared, failure)| control.fail_after(*spared, (*failure).clone()));
    match (program(&device), plan) {
        (Err(Error::DeviceLost { cause, .. }), Some((_, Failure::Loss))) => {
            assert!(cause.contains("injected"), "{cause}");
        }
        (Ok(()), None | Some((_, Failure::OutOfMemory | Failure::Refusal))) => {
            device.idle().wait()?
        }
        (outcome, _) => panic!("with {form:?} and {plan:?}, the program gave {outcome:?}"),
    }
    device.trim();
    let stats = device.stats();
    let left = (stats.live_buffers, stats.reserved_bytes, stats.staging_bytes);
    assert_eq!(left, (0, 0, 0), "with {form:?} and {plan:?}");
    Ok(control.calls() - before)
}

fn each_failed_call_is_a_typed_error_and_leaks_nothing(failure: &Failure) -> Result<()> {
    for form in [Pooling::Auto, Pooling::Off] {
        let calls = run(form, None)?;
        assert!(calls > 30, "only {calls} calls can be failed");
        for spared in 0..calls {
            assert!(run(form, Some((spared, failure)))? > spared, "call {spared} never came");
        }
    }
    Ok(())
}
