//! Writes, reads and fills.

use bytemuck::Pod;
use tenure::Queue;

use crate::{check::*, kernels::*, rig::Rig};

cases![
    a_write_changes_its_own_bytes_alone,
    a_buffer_of_any_size_reads_back_exactly,
    transfers_cross_the_edges_of_staging_pieces,
    the_callers_slice_is_its_own_again_when_write_returns,
    many_small_writes_all_land,
    scattered_writes_land_in_order_even_where_they_overlap,
    a_flood_of_writes_holds_at_most_16_mib_of_staging,
    a_large_read_holds_at_most_16_mib_of_staging,
    a_pattern_of_1_to_128_bytes_fills_any_view,
    a_long_fill_keeps_its_patterns_phase,
    half_precision_is_stored_and_moved_without_computing,
];

async fn a_write_changes_its_own_bytes_alone(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    for size in [16, 17, 18, 19] {
        let mut expected = noise(size, 0);
        let buffer = queue.upload(&expected)?;
        for (start, len) in
            (0..9).flat_map(|start| [1, 2, 3, 4, 5, 8, size - start].map(|len| (start, len)))
        {
            let data = noise(len, start * 100 + len);
            queue.write(&buffer.view(start..start + len)?, &data)?;
            expected[start as usize..][..data.len()].copy_from_slice(&data);
            same(&queue.read(&buffer).await?, &expected)
                .map_err(|stop| stop.during(format_args!("{len} bytes at {start} of {size}")))?;
        }
    }
    Ok(())
}

async fn a_buffer_of_any_size_reads_back_exactly(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    for size in [1, 2, 3, 4, 5, 7, 255, 256, 257, 4095, 4097, 65_537] {
        let data = noise(size, size);
        let buffer = queue.upload(&data)?;
        equal(buffer.len(), size)?;
        for skipped in 0..size.min(5) {
            let (view, expected) = (buffer.view(skipped..)?, &data[skipped as usize..]);
            same(&queue.read(&view).await?, expected)?;
            same(queue.read_into(&view, &mut vec![0; expected.len()]).await?, expected)?;
        }
    }
    Ok(())
}

async fn transfers_cross_the_edges_of_staging_pieces(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let mut expected = noise(5 * PIECE + 3, 0);
    let buffer = queue.upload(&expected)?;
    for (start, len) in
        [(0, PIECE + 1), (1, PIECE), (3, PIECE - 1), (4, 2 * PIECE + 2), (2, 5 * PIECE + 1)]
    {
        let (view, data) = (buffer.view(start..start + len)?, noise(len, len));
        queue.write(&view, &data)?;
        expected[start as usize..][..data.len()].copy_from_slice(&data);
        same(&queue.read(&view).await?, &data)?;
        same(&queue.read(&buffer).await?, &expected)?;
    }
    Ok(())
}

async fn the_callers_slice_is_its_own_again_when_write_returns(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let drag = Drag::new(&queue).await?;
    for size in [3, 4 * KIB, PIECE + 5] {
        let (buffer, mut data) = (queue.zeros::<u8>(size)?, noise(size, 1));
        drag.start(1)?;
        queue.write(&buffer, &data)?;
        let uploaded = queue.upload(&data)?;
        data.fill(0xee);
        same(&queue.read(&buffer).await?, &noise(size, 1))?;
        same(&queue.read(&uploaded).await?, &noise(size, 1))?;
    }
    Ok(())
}

async fn many_small_writes_all_land(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let data = noise(1200 * 100, 2);
    let buffer = queue.zeros::<u8>(data.len() as u64)?;
    for (start, part) in (0..).step_by(100).zip(data.chunks(100)) {
        queue.write(&buffer.view(start..start + 100)?, part)?;
    }
    same(&queue.read(&buffer).await?, &data)
}

async fn scattered_writes_land_in_order_even_where_they_overlap(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let mut random = fastrand::Rng::with_seed(0);
    let mut expected = vec![0u32; 600 * 64];
    let buffer = queue.zeros::<u32>(expected.len() as u64)?;
    for (places_apart, most_words) in [(64, 64), (64, 3), (8, 16), (64, 1)] {
        let mut places = Vec::from_iter((0..600).map(|place| place * places_apart));
        random.shuffle(&mut places);
        for start in places {
            let words = &mut expected[start..][..random.usize(1..=most_words)];
            words.fill_with(|| random.u32(..));
            queue.write(&buffer.view(start as u64..(start + words.len()) as u64)?, words)?;
        }
        same(&queue.read(&buffer).await?, &expected)?;
    }
    Ok(())
}

async fn a_flood_of_writes_holds_at_most_16_mib_of_staging(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (buffer, mut data) = (queue.zeros::<u8>(MIB)?, noise(MIB, 3));
    for round in 0..4096u32 {
        data[..4].copy_from_slice(&round.to_le_bytes());
        queue.write(&buffer, &data)?;
        rig.note_progress();
    }
    same(&queue.read(&buffer).await?, &data)?;
    ensure!((1..=16 * MIB).contains(&device.stats().peak_staging_bytes), device.stats());
    Ok(())
}

async fn a_large_read_holds_at_most_16_mib_of_staging(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let data = noise(40 * MIB, 4);
    let buffer = queue.zeros::<u8>(40 * MIB + 1)?.view(1..)?;
    queue.write(&buffer, &data)?;
    same(&queue.read(&buffer).await?, &data)?;
    ensure!(device.stats().peak_staging_bytes <= 16 * MIB, device.stats());
    Ok(())
}

/// Fills `repeats` of `pattern` from byte `start` on, with two other bytes after them.
async fn fill_between_neighbours<T: Pod>(
    queue: &Queue,
    pattern: T,
    start: u64,
    repeats: u64,
) -> Check {
    let filled = bytemuck::bytes_of(&pattern).repeat(repeats as usize);
    let end = start + filled.len() as u64;
    let mut expected = noise(end + 2, 5);
    let buffer = queue.upload(&expected)?;
    queue.fill(&buffer.view(start..end)?.cast::<T>()?, pattern)?;
    expected[start as usize..end as usize].copy_from_slice(&filled);
    same(&queue.read(&buffer).await?, &expected)
        .map_err(|stop| stop.during(format_args!("{} bytes from {start}", size_of::<T>())))
}

fn pattern<const N: usize>() -> [u8; N] {
    std::array::from_fn(|at| at as u8 + 1)
}

async fn a_pattern_of_1_to_128_bytes_fills_any_view(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    for (start, repeats) in [(0, 1), (0, 4), (1, 3), (2, 70), (3, 1), (4, 9), (257, 300)] {
        macro_rules! of_lengths {
            ($($len:literal)*) => {
                $(fill_between_neighbours(&queue, pattern::<$len>(), start, repeats).await?;)*
            };
        }
        of_lengths!(1 2 3 4 5 8 12 16 127 128);
        fill_between_neighbours(&queue, [0u8; 4], start, repeats).await?;
        fill_between_neighbours(&queue, [1u8, 2, 1, 2, 1, 2], start, repeats).await?;
        fill_between_neighbours(&queue, [1u8, 2, 1, 2, 1], start, repeats).await?;
    }
    Ok(())
}

async fn a_long_fill_keeps_its_patterns_phase(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    fill_between_neighbours(&queue, pattern::<7>(), 1, 33 * MIB / 7).await
}

async fn half_precision_is_stored_and_moved_without_computing(rig: &Rig) -> Check {
    let (device, queue) = rig.open_with(rig.options().portable(true)).await?;
    ensure!(!device.info().capabilities.f16);
    // One, a signalling NaN, the smallest subnormal, minus zero and infinity.
    let halves = queue.upload(&[0x3c00u16, 0x7d01, 0x0001, 0x8000, 0x7c00])?;
    let moved = queue.zeros::<u16>(7)?;
    queue.copy(&halves, &moved.view(1..6)?)?;
    queue.fill(&moved.view(6..)?, 0xc000)?;
    same(&queue.read(&moved).await?, &[0, 0x3c00, 0x7d01, 0x0001, 0x8000, 0x7c00, 0xc000])
}
