//! Copies between buffers and within one, flat and pitched.

use tenure::{Queue, Rectangle};

use crate::{check::*, kernels::*, rig::Rig};

cases![
    a_copy_works_between_any_offsets,
    a_long_unaligned_copy_is_whole,
    a_copy_within_a_buffer_is_memmove,
    a_long_copy_within_a_buffer_is_memmove,
    a_region_with_a_pitch_of_1923_is_written_copied_and_read,
    a_2d_copy_leaves_the_bytes_between_its_rows,
    a_2d_copy_may_overlap_itself,
    a_2d_copy_counts_in_elements,
];

async fn a_copy_works_between_any_offsets(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let (data, mut expected) = (noise(23, 0), noise(21, 1));
    let (source, target) = (queue.upload(&data)?, queue.upload(&expected)?);
    for (from, to) in (0..5).flat_map(|from| (0..5).map(move |to| (from, to))) {
        for len in [1, 3, 4, 6, 8, (21 - to).min(23 - from)] {
            queue.copy(&source.view(from..from + len)?, &target.view(to..to + len)?)?;
            let [from, to, len] = [from, to, len].map(|count| count as usize);
            expected[to..to + len].copy_from_slice(&data[from..from + len]);
            same(&queue.read(&target).await?, &expected)
                .map_err(|stop| stop.during(format_args!("{len} bytes from {from} to {to}")))?;
        }
    }
    Ok(())
}

async fn a_long_unaligned_copy_is_whole(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let data = noise(33 * MIB, 2);
    let (source, target) = (queue.upload(&data)?, queue.zeros::<u8>(33 * MIB + 1)?);
    queue.copy(&source.view(1..)?, &target.view(2..)?)?;
    same(&queue.read(&target).await?, &[&[0, 0], &data[1..]].concat())
}

async fn check_memmoves(queue: &Queue, size: u64, moves: &[(u64, u64, u64)]) -> Check {
    let mut expected = noise(size, 3);
    let buffer = queue.upload(&expected)?;
    for &(from, to, len) in moves {
        queue.copy(&buffer.view(from..from + len)?, &buffer.view(to..to + len)?)?;
        expected.copy_within(from as usize..(from + len) as usize, to as usize);
        same(&queue.read(&buffer).await?, &expected)
            .map_err(|stop| stop.during(format_args!("{len} bytes from {from} to {to}")))?;
    }
    Ok(())
}

async fn a_copy_within_a_buffer_is_memmove(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let overlapping = [(0, 1, 62), (1, 0, 62), (0, 4, 40), (8, 0, 40), (5, 5, 9), (0, 0, 63)];
    let disjoint = [(0, 32, 16), (32, 0, 31), (1, 4, 3), (7, 2, 5), (0, 60, 3)];
    check_memmoves(&queue, 63, &overlapping).await?;
    check_memmoves(&queue, 63, &disjoint).await
}

async fn a_long_copy_within_a_buffer_is_memmove(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let long = 2 * PIECE + 1;
    let moves = [(0, 1, long), (3, 0, long), (0, PIECE - 4, 2 * PIECE), (PIECE, 4, 2 * PIECE)];
    check_memmoves(&queue, 3 * PIECE, &moves).await
}

async fn a_region_with_a_pitch_of_1923_is_written_copied_and_read(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let (tile, shape) = (noise(641 * 37, 4), Rectangle::new(641, 37));
    let [image, twin] = [queue.zeros::<u8>(1923 * 40)?, queue.zeros::<u8>(1923 * 40)?];
    queue.copy_2d(&queue.upload(&tile)?, &image.view(1923 + 5..)?, shape.to_pitch(1923))?;
    let pitched = shape.from_pitch(1923).to_pitch(1923);
    queue.copy_2d(&image.view(1923 + 5..)?, &twin.view(2..)?, pitched)?;
    let packed = queue.unspecified::<u8>(641 * 37)?;
    queue.copy_2d(&twin.view(2..)?, &packed, shape.from_pitch(1923))?;
    same(&queue.read(&packed).await?, &tile)
}

/// A width, a height, and each side's start and pitch.
type Pitched = (usize, usize, [usize; 2], [usize; 2]);

const SHAPES: [Pitched; 9] = [
    (1, 300, [0, 1], [1, 2]),
    (3, 50, [1, 5], [2, 3]),
    (5, 1, [3, 9], [1, 7]),
    (8, 4, [0, 16], [4, 12]),
    (8, 100, [4, 12], [0, 16]),
    (4, 20, [0, 8], [4, 8]),
    (641, 9, [7, 1923], [0, 1923]),
    (16_384, 9, [0, 16_388], [8, 16_400]),
    (6, 3, [0, 6], [50, 6]),
];

async fn check_2d(queue: &Queue, (width, height, from, to): Pitched, within_one: bool) -> Check {
    let size = [from, to].map(|[start, pitch]| (start + (height - 1) * pitch + width) as u64);
    let mut expected = noise(size[0].max(size[1]) + 1, 5);
    let target = queue.upload(&expected)?;
    let data = if within_one { expected.clone() } else { noise(size[0], 6) };
    let source = if within_one { target.clone() } else { queue.upload(&data)? };
    let shape = Rectangle::new(width as u64, height as u64);
    let shape = shape.from_pitch(from[1] as u64).to_pitch(to[1] as u64);
    queue.copy_2d(&source.view(from[0] as u64..)?, &target.view(to[0] as u64..)?, shape)?;
    for row in 0..height {
        let [from, to] = [from, to].map(|[start, pitch]| start + row * pitch);
        expected[to..to + width].copy_from_slice(&data[from..from + width]);
    }
    same(&queue.read(&target).await?, &expected).map_err(|stop| stop.during(format!("{shape:?}")))
}

async fn a_2d_copy_leaves_the_bytes_between_its_rows(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    for shape in SHAPES {
        check_2d(&queue, shape, false).await?;
    }
    Ok(())
}

async fn a_2d_copy_may_overlap_itself(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    for shape in SHAPES {
        check_2d(&queue, shape, true).await?;
    }
    Ok(())
}

async fn a_2d_copy_counts_in_elements(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let (source, target) = (queue.upload(&[1u16, 2, 3, 4, 5, 6, 7, 8])?, queue.zeros::<u16>(10)?);
    queue.copy_2d(&source, &target, Rectangle::new(2, 3).from_pitch(3).to_pitch(4))?;
    queue.copy_2d(&source, &target.view(2..)?, Rectangle::new(1, 1).to_pitch(u64::MAX))?;
    same(&queue.read(&target).await?, &[1, 2, 1, 0, 4, 5, 0, 0, 7, 8])
}
