//! Buffers that grow.

use tenure::{Access, Error};

use crate::{check::*, kernels::*, rig::Rig};

cases![
    a_buffer_grows_on_any_queue_with_its_contents_its_views_and_new_zeros,
    growing_by_rows_asks_the_driver_for_memory_rarely,
    a_growth_that_is_refused_leaves_the_buffer_as_it_was,
];

async fn a_buffer_grows_on_any_queue_with_its_contents_its_views_and_new_zeros(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let queues = [device.new_queue()?, queue];
    // Leaves other bytes than zeros in the pool.
    for len in [300, 5 * MIB] {
        queues[0].fill(&queues[0].unspecified::<u8>(len)?, 0xee)?;
    }
    let mut model = noise(3, 0);
    let mut buffer = queues[0].upload(&model)?;
    let view = buffer.view(1..3)?;
    for (round, len) in
        [3, 5, 6, 255, 257, 4099, PIECE + 1, PIECE + 2, 5 * MIB].into_iter().enumerate()
    {
        let (grower, writer) = (&queues[round % 2], &queues[round / 2 % 2]);
        let (earlier, expected) = (writer.read(&buffer), model.clone());
        grower.grow(&mut buffer, len)?;
        model.resize(len as usize, 0);
        if round % 3 > 0 {
            writer.fill(&buffer.view(len - 1..)?, round as u8)?;
            model[len as usize - 1] = round as u8;
        }
        writer.fill(&view, len as u8)?;
        model[1..3].fill(len as u8);
        same(&earlier.await?, &expected)?;
    }
    same(&queues[1].read(&buffer).await?, &model)
}

async fn growing_by_rows_asks_the_driver_for_memory_rarely(rig: &Rig) -> Check {
    const ROW: u64 = 128;
    let (device, queue) = rig.open_with(rig.options().pool(tenure::Pooling::Auto)).await?;
    let mut cache = queue.zeros::<u32>(0)?;
    for row in 0..1000 {
        queue.grow(&mut cache, (row + 1) * ROW)?;
        queue.fill(&cache.view(row * ROW..)?, row as u32)?;
    }
    let stats = device.stats();
    ensure!(stats.allocations <= 25 && stats.live_bytes == 4000 * ROW, stats);
    let expected: Vec<_> = (0..1000 * ROW).map(|at| (at / ROW) as u32).collect();
    same(&queue.read(&cache).await?, &expected)
}

async fn a_growth_that_is_refused_leaves_the_buffer_as_it_was(rig: &Rig) -> Check {
    let (_, queue) = rig.open_with(rig.options().budget(16 * MIB)).await?;
    let mut buffer = queue.upload(&[1u32, 2, 3])?;
    refused!(queue.grow(&mut buffer, 2), Error::CannotGrow { .. });
    refused!(queue.grow(&mut buffer.view(1..)?, 9), Error::CannotGrow { .. });
    refused!(queue.grow(&mut buffer.read_only(), 9), Error::ReadOnly { .. });
    refused!(queue.grow(&mut buffer, u64::MAX), Error::Overflow { .. });
    refused!(queue.grow(&mut buffer, 5 * MIB), Error::OutOfMemory(_));
    let lease = queue.lease(&buffer, Access::Read)?;
    refused!(queue.grow(&mut buffer, MIB), Error::Held { .. });
    drop(lease);
    same(&queue.read(&buffer).await?, &[1, 2, 3])?;
    queue.grow(&mut buffer, 4)?;
    refused!(queue.grow(&mut buffer, 5 * MIB), Error::OutOfMemory(_));
    same(&queue.read(&buffer).await?, &[1, 2, 3, 0])
}
