//! Transfers from one device to another.

use tenure::{BackendKind, DeviceOptions, Error};

use crate::{check::*, kernels::*, rig::Rig};

cases![
    any_view_crosses_between_devices_and_backends_as_it_was_when_sent,
    a_crossing_is_checked_on_both_devices,
];

async fn any_view_crosses_between_devices_and_backends_as_it_was_when_sent(rig: &Rig) -> Check {
    let ((_, queue), (_, twin)) = (rig.open().await?, rig.open().await?);
    let (_, host) = rig.open_with(DeviceOptions::new().backend(BackendKind::Host)).await?;
    for (sender, receiver) in [(&queue, &queue), (&queue, &twin), (&queue, &host), (&host, &queue)]
    {
        for len in [0, 7, 4 * PIECE + 3] {
            let data = noise(len + 1, len);
            let (from, to) = (sender.upload(&data)?, receiver.zeros::<u8>(len + 5)?);
            let crossing = receiver.transfer(&from.view(1..)?, &to.view(3..len + 3)?);
            sender.fill(&from, 0xee)?;
            from.free();
            crossing.await?;
            same(&receiver.read(&to).await?, &[&[0; 3], &data[1..], &[0; 2]].concat())?;
        }
    }
    Ok(())
}

async fn a_crossing_is_checked_on_both_devices(rig: &Rig) -> Check {
    let ((_, sender), (_, receiver)) = (rig.open().await?, rig.open().await?);
    let (from, to) = (sender.zeros::<u8>(4 * PIECE)?, receiver.zeros::<u8>(4 * PIECE)?);
    refused!(receiver.transfer(&from.view(1..)?, &to).await, Error::LengthMismatch { .. });
    refused!(receiver.transfer(&from, &to.read_only()).await, Error::ReadOnly { .. });
    refused!(sender.transfer(&from, &to).await, Error::WrongDevice { .. });
    drop(receiver.transfer(&from, &to));
    from.clone().free();
    refused!(receiver.transfer(&from, &to).await, Error::Dead { .. });
    Ok(())
}
