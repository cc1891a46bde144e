use tenure_core::{Access, Error, Queue, Result};
use tenure_share::{Channel, Listener};

use crate::{
    callbacks::{abandon, hostile},
    rig::*,
};

const SORTS: &[Sort] = &[Sort::Host, Sort::Batched];

fn pair() -> Result<(Channel, Channel)> {
    let folder = tempfile::tempdir().unwrap();
    let listener = Listener::bind(folder.path().join("socket"))?;
    Ok((Channel::connect(folder.path().join("socket"))?, listener.accept()?))
}

/// Doubles what it is sent.
fn serve(channel: &Channel, queue: &Queue) -> Result<()> {
    let Some(parcel) = channel.receive().wait()? else { return Ok(()) };
    let buffer = parcel.open::<u8>(queue)?;
    queue.fill(&buffer, 2 * byte_of(queue, &buffer)?).map(drop)
}

#[test]
fn a_share_comes_back_with_its_changes_and_wakes_a_task_that_calls_back() {
    explore(SORTS, |sort| {
        let (queue, (near, far)) = (sort.open(None).0.queue(), pair()?);
        let (buffer, (callback, ends)) = (filled(&queue, 3)?, hostile(&queue));
        let share = near.send(&buffer, Access::Write)?;
        abandon(share.released(), callback);
        race(|| serve(&far, &queue), || share.released().wait())?;
        assert_eq!(byte_of(&queue, &buffer)?, 6);
        ends()
    });
}

#[test]
fn a_share_ends_whenever_its_channel_closes_or_is_revoked() {
    for revokes in [false, true] {
        explore(SORTS, move |sort| {
            let (queue, (near, far)) = (sort.open(None).0.queue(), pair()?);
            let (buffer, (callback, ends)) = (filled(&queue, 3)?, hostile(&queue));
            buffer.on_release(callback)?;
            let share = near.send(&buffer, Access::Read)?;
            let end = move || {
                drop(buffer);
                if revokes {
                    near.revoke();
                }
                Ok(())
            };
            race(
                move || {
                    drop(far.receive().wait());
                    Ok(())
                },
                end,
            )?;
            assert!(matches!(share.released().wait(), Ok(()) | Err(Error::Disconnected { .. })));
            ends()
        });
    }
}
