//! Buffers lent to other code.

use tenure::{Access, Error, HoldKind};

use crate::{check::*, kernels::*, rig::Rig};

cases![
    a_lease_keeps_conflicting_work_off_its_bytes_until_it_ends,
    leased_memory_outlives_its_freed_buffer,
    a_lease_is_checked_like_any_work,
];

async fn a_lease_keeps_conflicting_work_off_its_bytes_until_it_ends(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (other, buffer) = (device.new_queue()?, queue.zeros::<u32>(4)?);
    let (lent, rest) = (buffer.view(..2)?, buffer.view(2..)?);
    for access in [Access::Read, Access::Write] {
        let lease = queue.lease(&lent, access)?;
        equal((lease.access(), lease.byte_len()), (access, 8))?;
        queue.fill(&lent, 1)?;
        other.fill(&rest, 2)?;
        // Queues that share a stream are in order with the borrower anyway.
        if device.info().capabilities.concurrent_queues {
            refused!(other.fill(&buffer, 9), Error::Held { by: HoldKind::Lease, .. });
            equal(other.read(&lent).await.is_ok(), access == Access::Read)?;
        }
        drop(lease);
        same(&other.read(&buffer).await?, &[1, 1, 2, 2])?;
        other.fill(&buffer, 0)?;
    }
    Ok(())
}

async fn leased_memory_outlives_its_freed_buffer(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let buffer = queue.zeros::<u8>(3 * MIB)?;
    let lease = queue.lease(&buffer, Access::Write)?;
    buffer.free();
    device.idle().await?;
    device.trim();
    ensure!(device.stats().reserved_bytes >= 3 * MIB, device.stats());
    drop(lease);
    Ok(())
}

async fn a_lease_is_checked_like_any_work(rig: &Rig) -> Check {
    let ((_, queue), (_, stranger)) = (rig.open().await?, rig.open().await?);
    let buffer = queue.zeros::<u8>(1)?;
    equal(queue.lease(&queue.zeros::<u8>(0)?, Access::Write)?.byte_len(), 0)?;
    refused!(queue.lease(&buffer.read_only(), Access::Write), Error::ReadOnly { .. });
    refused!(stranger.lease(&buffer, Access::Read), Error::WrongDevice { .. });
    buffer.clone().free();
    refused!(queue.lease(&buffer, Access::Read), Error::Dead { .. });
    Ok(())
}
