//! What a share allows and refuses, with both ends in one process.

use std::{thread, time::Duration};

use libtest_mimic::Trial;
use tenure::{
    Access, BackendKind, Device, DeviceOptions, Element, Ending, Error, HoldKind, Result,
    host::Control,
    share::{Channel, Ring},
};

use super::{PATIENCE, Site, next};

pub fn trials_on(backend: BackendKind) -> Vec<Trial> {
    let mut trials = trials!(format!("{backend}::sharing"), (backend):
        a_buffer_opens_twice_and_in_its_own_process,
        a_writable_share_is_exclusive,
        a_mistake_is_an_error_and_loses_nothing,
        a_shared_buffer_is_never_donated_or_moved,
        a_ring_holds_the_producer_back, wakers_and_release_callbacks_may_wait_for_the_channel,
    );
    if backend == BackendKind::Host {
        trials.extend(trials!("host::sharing", ():
            nothing_is_sent_or_released_before_its_work_is_done,
            a_lost_device_fails_its_share_at_both_ends,
            closing_strands_no_share_and_no_waiting_thread,
            a_revoked_share_leaves_its_arena_alive,
            shareable_memory_that_work_still_uses_counts_against_the_budget,
            more_buffers_than_are_kept_mapped_go_round,
        ));
    }
    trials
}

fn a_buffer_opens_twice_and_in_its_own_process(backend: BackendKind) -> Result<()> {
    let site = Site::on(backend)?;
    let ((near, far), queue) = (site.pair()?, &site.queue);
    let buffer = queue.shareable().upload(&[1u32, 2, 3])?;
    let shares = [near.send(&buffer, Access::Read)?, near.send(&buffer.view(1..)?, Access::Read)?];
    let (first, second) = (next(&far)?, next(&far)?);
    assert_eq!((first.generation(), first.element()), (buffer.generation(), Element::U32));
    let [once, twice, tail] =
        [&first, &first, &second].map(|parcel| parcel.open::<u32>(queue).unwrap());
    assert!(matches!(queue.fill(&once, 0), Err(Error::ReadOnly { .. })));
    drop((first, second, once));

    assert_eq!(queue.read(&tail).wait()?, [2, 3]);
    drop(tail);
    shares[1].released().wait_timeout(PATIENCE)?;
    assert!(!shares[0].released().is_ready());
    assert_eq!(queue.read(&twice).wait()?, [1, 2, 3]);
    drop(twice);
    shares[0].released().wait_timeout(PATIENCE)?;
    queue.fill(&buffer, 0).map(drop)
}

fn a_writable_share_is_exclusive(backend: BackendKind) -> Result<()> {
    let site = Site::on(backend)?;
    let ((near, far), queue) = (site.pair()?, &site.queue);
    let buffer = queue.shareable().upload(&[1u8, 2, 3, 4, 5])?;
    let share = near.send(&buffer.view(1..4)?, Access::Write)?;
    let is_held = |error| matches!(error, Error::Held { by: HoldKind::Share, .. });
    assert!(is_held(queue.read(&buffer).wait().unwrap_err()));
    assert!(is_held(near.send(&buffer, Access::Read).unwrap_err()));
    queue.fill(&buffer.view(4..)?, 9)?;

    let parcel = next(&far)?;
    let opened = parcel.open::<u8>(queue)?;
    assert!(is_held(parcel.open::<u8>(queue).unwrap_err()));
    queue.write(&opened.view(1..)?, &[7, 8])?;
    opened.free();
    drop(parcel);
    share.released().wait_timeout(PATIENCE)?;
    assert_eq!(queue.read(&buffer).wait()?, [1, 2, 7, 8, 9]);
    Ok(())
}

fn a_mistake_is_an_error_and_loses_nothing(backend: BackendKind) -> Result<()> {
    let site = Site::on(backend)?;
    let ((near, far), queue) = (site.pair()?, &site.queue);
    let buffer = queue.shareable().upload(&[1.5f32, 2.5, 3.5])?;
    for shape in [&[2, 2][..], &[], &[u64::MAX, 2], &[3, 1, 1, 1, 1, 1, 1, 1, 1]] {
        assert!(matches!(
            near.send_shaped(&buffer, shape, Access::Read),
            Err(Error::BadShare { .. })
        ));
    }
    assert!(matches!(near.send(&buffer.read_only(), Access::Write), Err(Error::ReadOnly { .. })));
    assert!(matches!(Ring::<u8>::new(queue, site.pair()?.0, 0, &[1]), Err(Error::BadShare { .. })));

    let share = near.send(&buffer, Access::Write)?;
    let parcel = next(&far)?;
    assert!(matches!(parcel.open::<u32>(queue), Err(Error::BadShare { .. })));
    assert!(matches!(parcel.open::<[f32; 2]>(queue), Err(Error::BadCast { .. })));
    assert_eq!(queue.read(&parcel.open::<f32>(queue)?).wait()?, [1.5, 2.5, 3.5]);
    drop(parcel);
    share.released().wait_timeout(PATIENCE)?;

    // Whether it is read or not, a share that meets a closing channel comes back unharmed.
    let unread = near.send(&buffer, Access::Write)?;
    drop(far);
    assert!(matches!(
        unread.released().wait_timeout(PATIENCE),
        Ok(()) | Err(Error::Disconnected { .. })
    ));
    assert!(near.receive().wait_timeout(PATIENCE)?.is_none());
    assert!(matches!(near.send(&buffer, Access::Write), Err(Error::Disconnected { .. })));
    assert_eq!(queue.read(&buffer).wait()?, [1.5, 2.5, 3.5]);
    Ok(())
}

fn a_shared_buffer_is_never_donated_or_moved(backend: BackendKind) -> Result<()> {
    let site = Site::on(backend)?;
    let ((near, far), queue) = (site.pair()?, &site.queue);
    let mut buffer = queue.shareable().upload(&[1u32])?.donate()?;
    queue.grow(&mut buffer, 3)?;
    let share = near.send(&buffer, Access::Write)?;
    let mut received = next(&far)?.open::<u32>(queue)?;
    assert_eq!(queue.read(&received).wait()?, [1, 0, 0]);
    assert!(matches!(received.donate(), Err(Error::CannotDonate { .. })));
    assert!(matches!(queue.grow(&mut received, 9), Err(Error::CannotGrow { .. })));
    queue.fill(&received, 4)?;
    drop(received);
    share.released().wait_timeout(PATIENCE)?;
    assert!(matches!(buffer.donate(), Err(Error::CannotDonate { .. })));
    assert!(matches!(queue.grow(&mut buffer, 9), Err(Error::CannotGrow { .. })));
    assert_eq!(queue.read(&buffer).wait()?, [4; 3]);
    Ok(())
}

fn a_ring_holds_the_producer_back(backend: BackendKind) -> Result<()> {
    let site = Site::on(backend)?;
    let (near, far) = site.pair()?;
    let mut ring = Ring::<u32>::new(&site.queue, near, 2, &[2, 4])?;
    let first = ring.acquire().wait()?;
    ring.send()?;
    ring.send()?;
    let parcel = next(&far)?;
    assert_eq!(parcel.shape(), [2, 4]);
    assert!(matches!(
        ring.acquire().wait_timeout(Duration::from_millis(20)),
        Err(Error::Timeout { .. })
    ));
    assert!(matches!(ring.send(), Err(Error::Held { .. })));
    drop(parcel);
    assert_eq!(ring.acquire().wait_timeout(PATIENCE)?.generation(), first.generation());
    ring.send()
}

fn nothing_is_sent_or_released_before_its_work_is_done() -> Result<()> {
    let (producer, consumer) = (Site::on(BackendKind::Host)?, Site::on(BackendKind::Host)?);
    let (near, far) = producer.pair()?;
    let [producing, consuming] =
        [&producer, &consumer].map(|site| Control::of(&site.device).unwrap());
    let moment = Duration::from_millis(30);
    let [slow, ready] = [(); 2].map(|()| producer.queue.shareable().zeros::<u32>(2).unwrap());
    producing.pause();
    producer.queue.fill(&slow, 5)?;
    let share = near.send(&slow, Access::Read)?;
    near.send(&ready, Access::Read)?;
    assert!(matches!(far.receive().wait_timeout(moment), Err(Error::Timeout { .. })));
    producing.resume();

    consuming.pause();
    let read = consumer.queue.read(&next(&far)?.open::<u32>(&consumer.queue)?);
    assert!(matches!(share.released().wait_timeout(moment), Err(Error::Timeout { .. })));
    consuming.resume();
    share.released().wait_timeout(PATIENCE)?;
    assert_eq!(read.wait()?, [5, 5]);
    Ok(())
}

fn a_lost_device_fails_its_share_at_both_ends() -> Result<()> {
    let (producer, consumer) = (Site::on(BackendKind::Host)?, Site::on(BackendKind::Host)?);
    let (near, far) = producer.pair()?;
    let buffer = producer.queue.shareable().zeros::<u32>(2)?;
    let share = near.send(&buffer, Access::Write)?;
    let received = next(&far)?.open::<u32>(&consumer.queue)?;
    let control = Control::of(&consumer.device).unwrap();
    control.pause();
    consumer.queue.fill(&received, 1)?;
    drop(received);
    control.lose("it was unplugged");
    assert!(matches!(share.released().wait_timeout(PATIENCE), Err(Error::Disconnected { .. })));
    assert!(matches!(buffer.check(), Err(Error::Dead { ending: Ending::Revoked, .. })));

    let (control, buffer) =
        (Control::of(&producer.device).unwrap(), producer.queue.shareable().zeros::<u32>(2)?);
    control.pause();
    producer.queue.fill(&buffer, 1)?;
    let share = near.send(&buffer, Access::Read)?;
    control.lose("it overheated");
    for error in
        [far.receive().wait_timeout(PATIENCE).unwrap_err(), share.released().wait().unwrap_err()]
    {
        assert!(error.to_string().contains("overheated"), "{error}");
    }
    Ok(())
}

fn closing_strands_no_share_and_no_waiting_thread() -> Result<()> {
    let site = Site::on(BackendKind::Host)?;
    let buffer = site.queue.shareable().zeros::<u8>(1)?;
    for _ in 0..20 {
        let (near, far) = site.pair()?;
        near.send(&buffer, Access::Read)?;
        let request = next(&far)?;
        let nothing = near.receive();
        let waiter = thread::spawn(|| nothing.wait().map(|parcel| parcel.is_none()));
        thread::sleep(Duration::from_millis(1));
        drop(near);
        assert!(waiter.join().unwrap()?);
        // The reply may cross the other end's closing.
        if let Ok(reply) = far.send(&buffer, Access::Read) {
            reply.released().wait_timeout(PATIENCE)?;
        }
        drop(request);
    }
    Ok(())
}

fn a_revoked_share_leaves_its_arena_alive() -> Result<()> {
    let site = Site::on(BackendKind::Host)?;
    let ((near, far), mut arena) = (site.pair()?, site.queue.arena(1024)?);
    let [sent, sibling] = [arena.zeros::<u8>(1)?, arena.zeros(1)?];
    near.send(&sent, Access::Write)?;
    let _kept = next(&far)?;
    near.revoke();
    assert_eq!(site.queue.read(&sibling).wait()?, [0]);
    arena.reset()
}

fn shareable_memory_that_work_still_uses_counts_against_the_budget() -> Result<()> {
    let device =
        Device::open(&DeviceOptions::new().backend(BackendKind::Host).budget(3 << 20)).wait()?;
    let (control, queue) = (Control::of(&device).unwrap(), device.queue().shareable());
    control.pause();
    for _ in 0..10 {
        queue.fill(&queue.zeros::<u8>(1 << 20)?, 1)?;
        assert!(control.backlog() <= 3);
    }
    control.resume();
    device.idle().wait()?;
    let _next = queue.zeros::<u8>(4096)?;
    assert_eq!(device.stats().reserved_bytes, 4096, "spent memory is kept");
    Ok(())
}

fn more_buffers_than_are_kept_mapped_go_round() -> Result<()> {
    let site = Site::on(BackendKind::Host)?;
    let ((near, far), queue) = (site.pair()?, site.queue.shareable());
    let buffers = (0..300u32).map(|number| queue.upload(&[number])).collect::<Result<Vec<_>>>()?;
    for (number, buffer) in (0..300).zip(&buffers).cycle().take(700) {
        near.send(buffer, Access::Read)?;
        assert_eq!(queue.read(&next(&far)?.open::<u32>(&queue)?).wait()?, [number]);
    }
    let (near, _far) = site.pair()?;
    let sent = (0..5000).take_while(|_| near.send(&buffers[0], Access::Read).is_ok()).count();
    assert_eq!(sent, 4096);
    Ok(())
}

fn wakers_and_release_callbacks_may_wait_for_the_channel(backend: BackendKind) -> Result<()> {
    use std::{
        sync::{Arc, mpsc},
        task::{Context, Wake, Waker},
    };

    /// Takes a copied, writable share there and back, which needs every thread of both ends.
    struct RoundTrip(Channel, Channel, tenure::Queue, mpsc::Sender<Result<()>>);
    impl Wake for RoundTrip {
        fn wake(self: Arc<Self>) {
            let Self(near, far, queue, tell) = &*self;
            let trip = || {
                let share = near.send(&queue.upload(&[1u32])?, Access::Write)?;
                drop(next(far)?);
                share.released().wait_timeout(PATIENCE)
            };
            tell.send(trip()).unwrap();
            std::panic::resume_unwind(Box::new("a hostile callback"));
        }
    }
    let site = Site::on(backend)?;
    let ((near, far), (tell, told)) = (site.pair()?, mpsc::channel());
    let trip = Arc::new(RoundTrip(near, far, site.queue.clone(), tell));
    for (access, is_waker) in
        [Access::Read, Access::Write].map(|it| [(it, false), (it, true)]).concat()
    {
        let (buffer, waker) = (site.queue.upload(&[1u32])?, Waker::from(trip.clone()));
        let mut released = trip.0.send(&buffer, access)?.released();
        if is_waker {
            assert!(
                std::pin::Pin::new(&mut released)
                    .poll(&mut Context::from_waker(&waker))
                    .is_pending()
            );
        } else {
            buffer.on_release(|| waker.wake())?;
        }
        drop(buffer);
        drop(next(&trip.1)?);
        told.recv_timeout(PATIENCE).unwrap()?;
        released.wait_timeout(PATIENCE)?;
    }
    Ok(())
}
