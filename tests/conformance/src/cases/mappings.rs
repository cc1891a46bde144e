//! A buffer's elements on the host.

use tenure::{Access, Error, HoldKind};

use crate::{check::*, rig::Rig};

cases![
    a_mapping_shows_the_last_write_in_every_kind_of_memory,
    changes_through_a_mapping_reach_the_device_and_only_their_range,
    a_recycled_buffer_maps_as_zeros,
    a_mapping_keeps_conflicting_work_off_its_bytes_alone,
    a_mapping_outlives_a_free,
    a_mapping_outlives_the_claim_that_it_was_taken_through,
    a_large_transfer_is_refused_whole_if_its_end_is_held,
    an_abandoned_mapping_changes_nothing_and_holds_nothing,
    a_forgotten_mapping_holds_for_good,
    read_only_and_empty_buffers_map,
];

async fn a_mapping_shows_the_last_write_in_every_kind_of_memory(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (other, capabilities) = (device.new_queue()?, &device.info().capabilities);
    for kind in &capabilities.memory_kinds {
        let buffer = queue.with_memory(*kind)?.upload(&[1u16, 2, 3, 4, 5])?;
        other.fill(&buffer.view(2..4)?, 9)?;
        let mapping = queue.map(&buffer.view(1..)?).await?;
        same(&mapping, &[2, 9, 9, 5])?;
        equal(mapping.is_in_place(), capabilities.host_visible_kinds.contains(kind))?;
        equal(buffer.kind(), *kind)?;
    }
    Ok(())
}

async fn changes_through_a_mapping_reach_the_device_and_only_their_range(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    for kind in &device.info().capabilities.memory_kinds {
        let buffer = queue.with_memory(*kind)?.upload(b"abcdefghi")?;
        let earlier = queue.read(&buffer);
        queue.map_mut(&buffer.view(1..4)?).await?.reverse();
        let mut tail = queue.map_to_overwrite(&buffer.view(6..8)?).await?;
        tail.copy_from_slice(b"XY");
        tail.unmap()?;
        same(&device.new_queue()?.read(&buffer).await?, b"adcbefXYi")?;
        same(&earlier.await?, b"abcdefghi")?;
    }
    Ok(())
}

async fn a_recycled_buffer_maps_as_zeros(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    for kind in &device.info().capabilities.memory_kinds {
        let queue = queue.with_memory(*kind)?;
        for still_in_flight in [true, false] {
            drop(queue.upload(&[7u32; 500])?);
            if !still_in_flight {
                device.idle().await?;
            }
            let buffer = queue.zeros::<u32>(500)?;
            let mut middle = queue.map_mut(&buffer.view(100..102)?).await?;
            same(&middle, &[0, 0])?;
            middle[1] = 3;
            drop(middle);
            let mut expected = [0; 500];
            expected[101] = 3;
            same(&queue.read(&buffer).await?, &expected)?;
        }
    }
    Ok(())
}

async fn a_mapping_keeps_conflicting_work_off_its_bytes_alone(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let mut buffer = queue.upload(&[1u32, 2, 3, 4])?.labelled("frame");
    let (head, tail) = (buffer.view(..2)?, buffer.view(2..)?);

    let reading = queue.map(&head).await?;
    let error = refused!(queue.fill(&buffer, 0), Error::Held { by: HoldKind::Mapping, .. });
    mentions(&error, &["\"frame\"", "a mapping", file!()])?;
    refused!(queue.map_mut(&head).await, Error::Held { .. });
    refused!(queue.lease(&head, Access::Write), Error::Held { .. });
    refused!(queue.grow(&mut buffer, 1 << 20), Error::Held { .. });
    refused!(buffer.donate(), Error::Held { .. });
    queue.copy(&head, &tail)?;
    same(&queue.map(&buffer).await?, &[1, 2, 1, 2])?;
    drop(reading);

    let writing = queue.map_mut(&head).await?;
    refused!(queue.read(&buffer).await, Error::Held { .. });
    refused!(queue.map(&head).await, Error::Held { .. });
    queue.fill(&tail, 8)?;
    drop(writing);
    same(&queue.read(&buffer).await?, &[1, 2, 8, 8])
}

async fn a_mapping_outlives_a_free(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let buffer = queue.upload(&[5u8; 1000])?;
    let (handle, mapping) = (buffer.clone(), queue.map(&buffer).await?);
    buffer.free();
    refused!(handle.check(), Error::Dead { .. });
    let _next = queue.upload(&[6u8; 1000])?;
    device.idle().await?;
    device.trim();
    same(&mapping, &[5; 1000])
}

async fn an_abandoned_mapping_changes_nothing_and_holds_nothing(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let buffer = queue.upload(&[1u32, 2, 3])?;
    drop(queue.map_mut(&buffer));
    drop(queue.map_to_overwrite(&buffer).await?);
    same(&queue.read(&buffer).await?, &[1, 2, 3])
}

async fn a_forgotten_mapping_holds_for_good(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let buffer = queue.upload(&[1u32, 2, 3])?;
    // Forgetting is never dropping. This gives the guard back afterwards, to leave nothing behind.
    let forgotten = std::mem::ManuallyDrop::new(queue.map_mut(&buffer).await?);
    refused!(queue.fill(&buffer, 0), Error::Held { .. });
    refused!(queue.read(&buffer).await, Error::Held { .. });
    drop(std::mem::ManuallyDrop::into_inner(forgotten));
    Ok(())
}

async fn read_only_and_empty_buffers_map(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let buffer = queue.upload(&[1u32, 2, 3])?;
    same(&queue.map(&buffer.read_only()).await?, &[1, 2, 3])?;
    refused!(queue.map_mut(&buffer.read_only()).await, Error::ReadOnly { .. });
    same(&queue.map_mut(&buffer.view(1..1)?).await?, &[])?;
    same(&queue.map_mut(&queue.zeros::<u64>(0)?).await?, &[])
}

async fn a_mapping_outlives_the_claim_that_it_was_taken_through(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let outer = queue.zeros::<u32>(2)?.claim(Access::Write)?;
    let inner = outer.claim(Access::Write)?;
    let mut mapping = queue.map_mut(&inner).await?;
    drop(inner);
    mapping[0] = 1;
    drop(mapping);
    same(&queue.read(&outer).await?, &[1, 0])
}

async fn a_large_transfer_is_refused_whole_if_its_end_is_held(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let buffer = queue.zeros::<u8>(8 << 20)?;
    let mapping = queue.map_mut(&buffer.view(buffer.len() - 4..)?).await?;
    refused!(queue.write(&buffer, &vec![1; 8 << 20]), Error::Held { .. });
    let read = queue.read(&buffer);
    drop(mapping);
    refused!(read.await, Error::Held { .. });
    same(&queue.read(&buffer.view(..4)?).await?, &[0; 4])
}
