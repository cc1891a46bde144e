//! One of the two is killed or stopped.

use std::{sync::mpsc, thread, time::Duration};

use libtest_mimic::Trial;
use tenure::{Access, BackendKind, Ending, Error, Result};

use super::{Holdings, PATIENCE, Site, alone, next, peer};

pub fn trials_on(backend: BackendKind) -> Vec<Trial> {
    trials!(format!("{backend}::sharing"), (backend):
        a_killed_producer_is_an_error_and_its_bytes_stay,
        a_killed_consumer_gives_the_buffer_back,
        what_a_killed_consumer_could_write_is_never_used_again,
        a_consumer_that_never_lets_go_holds_up_only_its_own_share,
        killing_either_at_any_moment_leaves_nothing_behind,
    )
}

#[track_caller]
pub fn assert_died<T: std::fmt::Debug>(outcome: Result<T>) {
    let is_death =
        matches!(&outcome, Err(Error::Disconnected { cause, .. }) if cause.contains("has ended"));
    assert!(is_death, "{outcome:?}");
}

fn a_killed_producer_is_an_error_and_its_bytes_stay(backend: BackendKind) -> Result<()> {
    let site = Site::on(backend)?;
    let (producer, channel) = site.start("produce 10")?;
    let parcels = [next(&channel)?, next(&channel)?, next(&channel)?];
    assert_eq!(channel.peer_id(), Some(producer.0.id()));
    let opened_before = parcels[1].open::<u32>(&site.queue)?;
    // The ring is full, so nothing more comes.
    let mut fourth = channel.receive();
    assert!(matches!(fourth.wait_timeout(Duration::from_millis(50)), Err(Error::Timeout { .. })));
    drop(producer);

    assert_died(pollster::block_on(fourth));
    assert_died(channel.send(&opened_before, Access::Read));
    assert!(site.queue.read(&opened_before).wait()? == [1; 1024]);
    assert!(site.queue.read(&parcels[2].open::<u32>(&site.queue)?).wait()? == [2; 1024]);
    Ok(())
}

fn a_killed_consumer_gives_the_buffer_back(backend: BackendKind) -> Result<()> {
    let site = Site::on(backend)?;
    let (mut consumer, channel) = site.start("hold")?;
    let [kept, dropped] = [(); 2].map(|()| site.queue.shareable().upload(&[5u32; 4]).unwrap());
    let share = channel.send(&kept, Access::Read)?;
    channel.send(&dropped, Access::Read)?;
    drop(dropped);
    assert_eq!(consumer.line(), "holding");
    drop(consumer);

    // With nobody asking.
    super::eventually("the memory is back", || site.device.stats().live_buffers == 1);
    assert_died(share.released().wait_timeout(PATIENCE));
    site.queue.fill(&kept.view(2..)?, 6)?;
    assert_eq!(site.queue.read(&kept).wait()?, [5, 5, 6, 6]);
    drop(kept);
    site.assert_empty();
    Ok(())
}

fn what_a_killed_consumer_could_write_is_never_used_again(backend: BackendKind) -> Result<()> {
    let site = Site::on(backend)?;
    let (mut consumer, channel) = site.start("hold")?;
    let (queue, buffer) = (site.queue.shareable(), site.queue.shareable().zeros::<u32>(4)?);
    let share = channel.send(&buffer, Access::Write)?;
    assert_eq!(consumer.line(), "holding");
    drop(consumer);

    assert_died(share.released().wait_timeout(PATIENCE));
    assert!(matches!(queue.read(&buffer).wait(), Err(Error::Dead { ending: Ending::Revoked, .. })));
    if buffer.kind() == tenure::MemoryKind::Shareable {
        assert_eq!(site.device.stats().reserved_bytes, 0, "the pool has kept it");
    }
    site.assert_empty();
    Ok(())
}

fn a_consumer_that_never_lets_go_holds_up_only_its_own_share(backend: BackendKind) -> Result<()> {
    let site = Site::on(backend)?;
    let (mut stalled, to_stalled) = site.start("hold")?;
    let (mut healthy, to_healthy) = site.start("echo")?;
    let buffer = site.queue.shareable().upload(&[8u32])?;
    let stuck = to_stalled.send(&buffer, Access::Read)?;
    assert_eq!(stalled.line(), "holding");
    let waited = stuck.released().wait_timeout(Duration::from_millis(20));
    assert!(matches!(waited, Err(Error::Timeout { .. })));
    to_healthy.send(&buffer, Access::Read)?.released().wait_timeout(PATIENCE)?;
    assert_eq!(healthy.line(), "u32 [1] [8, 0, 0, 0]");

    let waiter = thread::spawn({
        let released = stuck.released();
        || released.wait()
    });
    to_stalled.revoke();
    assert!(matches!(waiter.join().unwrap(), Err(Error::Disconnected { .. })));
    assert!(matches!(buffer.check(), Err(Error::Dead { ending: Ending::Revoked, .. })));
    site.assert_empty();
    site.queue.shareable().upload(&[9u32])?.ready(Access::Read).wait()?;
    stalled.go_on();
    assert_eq!(stalled.line(), "[8]");
    stalled.assert_succeeds();

    Ok(())
}

fn killing_either_at_any_moment_leaves_nothing_behind(backend: BackendKind) -> Result<()> {
    let usual = if backend == BackendKind::OpenCl { "10" } else { "200" };
    let kills = std::env::var("TENURE_TEST_KILLS").unwrap_or(usual.into());
    alone(&format!("outlive {kills}"), backend)
}

/// Is the consumer and the producer by turns, and kills the other at a random moment.
pub fn outlive(backend: BackendKind, rounds: u32) -> Result<()> {
    let site = Site::on(backend)?;
    let (mut random, mut at_start, mut frames) = (fastrand::Rng::with_seed(1), None, 0);
    // Long enough for a producer to compile its kernel and send some frames.
    let longest_life = if crate::process::is_emulated() { 1_000_000 } else { 30_000 };
    for round in 0..rounds {
        let is_consumer = round % 2 == 0;
        let (victim, channel) =
            site.start(if is_consumer { "produce 4000000000" } else { "consume" })?;
        let delay = Duration::from_micros(random.u64(..longest_life));
        let (done, outcome) = mpsc::channel();
        let queue = site.queue.clone();
        let survivor = thread::spawn(move || {
            let mut seen = 0;
            let ended = match is_consumer {
                true => peer::consume(&queue, &channel, &mut seen),
                false => peer::produce(&queue, channel, u32::MAX, drop),
            };
            done.send((ended, seen)).unwrap();
        });
        thread::sleep(delay);
        drop(victim);
        let (ended, seen) =
            outcome.recv_timeout(PATIENCE).expect("the survivor hangs, or saw a torn frame");
        survivor.join().unwrap();
        assert_died(ended);
        frames += seen;

        site.assert_empty();
        super::eventually("the channel's threads end", || Holdings::now().channel_threads == 0);
        // The first rounds start the driver's own threads and files.
        if round >= 2 {
            at_start.get_or_insert_with(Holdings::now).assert_returned_to();
        }
    }
    assert!(frames > 0 || rounds < 50, "every producer died before its first frame");
    Ok(())
}
