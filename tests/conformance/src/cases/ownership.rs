//! Claims, donation and release callbacks.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering},
};

use tenure::{Access, Buffer, Ending, Error, HoldKind, host::Control};

use crate::{check::*, rig::Rig};

cases![
    another_handles_claim_prevents_donation,
    claims_are_many_shared_or_one_exclusive,
    a_claim_lets_its_holder_work_and_nobody_else,
    donation_hands_memory_on_without_a_copy,
    donation_of_several_is_all_or_nothing,
    a_release_callback_runs_once_and_after_the_work,
];

async fn claims_are_many_shared_or_one_exclusive(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let buffer = queue.upload(&[1u32, 2])?;
    let shared = [buffer.claim(Access::Read)?, buffer.claim(Access::Read)?];
    refused!(buffer.claim(Access::Write), Error::Held { by: HoldKind::Claim, .. });
    refused!(queue.fill(&buffer, 0), Error::Held { .. });
    refused!(queue.fill(&shared[0], 0), Error::ReadOnly { .. });
    same(&queue.read(&buffer).await?, &[1, 2])?;
    drop(shared);

    let exclusive = buffer.claim(Access::Write)?;
    refused!(buffer.claim(Access::Read), Error::Held { .. });
    refused!(buffer.claim(Access::Write), Error::Held { .. });
    drop(exclusive);
    refused!(buffer.read_only().claim(Access::Write), Error::ReadOnly { .. });
    let _halves =
        [buffer.view(..1)?.claim(Access::Write)?, buffer.view(1..)?.claim(Access::Write)?];
    Ok(())
}

async fn a_claim_lets_its_holder_work_and_nobody_else(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let buffer = queue.zeros::<u32>(4)?;
    let claim = buffer.claim(Access::Write)?;
    let inner = claim.view(1..3)?;
    device.new_queue()?.fill(&inner, 7)?;
    queue.map_mut(&claim).await?[0] = 1;
    refused!(queue.read(&buffer).await, Error::Held { .. });

    let mapping = queue.map(&claim).await?;
    refused!(queue.fill(&claim, 0), Error::Held { by: HoldKind::Mapping, .. });
    drop((mapping, claim));
    let _next = buffer.claim(Access::Write)?;
    refused!(queue.fill(&inner, 0), Error::Held { .. });
    same(&queue.read(&_next).await?, &[1, 7, 7, 0])
}

async fn donation_hands_memory_on_without_a_copy(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let donor = queue.upload(&[1u32, 2, 3])?.labelled("state");
    let (view, earlier) = (donor.view(1..)?, queue.read(&donor));
    let before = (device.stats().allocations, queue.fence());
    let heir = donor.claim(Access::Write)?.donate()?;
    equal((device.stats().allocations, queue.fence()), before)?;
    ensure!(heir.generation() != donor.generation());
    equal(heir.label().as_deref(), Some("state"))?;

    let error = refused!(queue.read(&view).await, Error::Dead { ending: Ending::Donated, .. });
    mentions(&error, &["\"state\"", "donated at", file!()])?;
    donor.free();
    device.new_queue()?.fill(&heir.view(..1)?, 9)?;
    same(&queue.read(&heir).await?, &[9, 2, 3])?;
    same(&earlier.await?, &[1, 2, 3])?;
    drop(heir);
    equal(device.stats().live_bytes, 0)
}

async fn donation_of_several_is_all_or_nothing(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let (a, b) = (queue.upload(&[1u8, 2])?, queue.upload(&[3u8])?);
    let (_, elsewhere) = rig.open().await?;
    let lease = queue.lease(&b, Access::Read)?;
    refused!(Buffer::donate_all(&[&a, &b]), Error::Held { by: HoldKind::Lease, .. });
    drop(lease);
    refused!(Buffer::donate_all(&[&b, &a.view(1..)?]), Error::CannotDonate { .. });
    refused!(Buffer::donate_all(&[&a, &b, &a]), Error::CannotDonate { .. });
    refused!(Buffer::donate_all(&[&a, &b.read_only()]), Error::ReadOnly { .. });
    refused!(Buffer::donate_all(&[&a, &elsewhere.zeros(1)?]), Error::WrongDevice { .. });
    a.check().and(b.check())?;

    let heirs = Buffer::donate_all(&[&b, &a])?;
    same(&queue.read(&heirs[0]).await?, &[3])?;
    same(&queue.read(&heirs[1]).await?, &[1, 2])?;
    refused!(a.donate(), Error::Dead { .. });
    equal(Buffer::<u8>::donate_all(&[])?.len(), 0)
}

async fn a_release_callback_runs_once_and_after_the_work(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let control = Control::of(&device).inspect(Control::pause);
    let (calls, buffer) = (Arc::new(AtomicU32::new(0)), queue.unspecified::<u32>(1 << 18)?);
    let (fence, counter) = (queue.fill(&buffer, 3)?, calls.clone());
    buffer.on_release(move || _ = counter.fetch_add(1, Ordering::SeqCst))?;
    let heir = buffer.donate()?;
    refused!(buffer.on_release(|| ()), Error::Dead { .. });
    let view = heir.view(..1)?;
    drop(heir);
    equal(calls.load(Ordering::SeqCst), 0)?;
    drop(view);
    if let Some(control) = control {
        equal(calls.load(Ordering::SeqCst), 0)?;
        control.resume();
    }
    fence.await?;
    equal(calls.load(Ordering::SeqCst), 1)
}

async fn another_handles_claim_prevents_donation(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let buffer = queue.upload(&[1u32, 2])?;
    let claim = buffer.view(1..)?.claim(Access::Read)?;
    refused!(buffer.donate(), Error::Held { .. });
    same(&queue.read(&claim).await?, &[2])
}
