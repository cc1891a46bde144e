//! What a new buffer holds.

use tenure::{Buffer, Device, Pooling, Queue, Rectangle};

use crate::{check::*, kernels::*, rig::Rig};

cases![
    a_recycled_buffer_never_shows_its_last_owners_bytes,
    zeros_surround_whatever_first_touches_a_recycled_buffer,
    a_refused_call_leaves_the_zeros,
    zeros_are_cleared_once_whichever_queue_comes_first,
    the_padding_of_a_binding_shows_nobody_elses_bytes,
];

/// Zeros in memory that has just held other bytes.
fn recycled_zeros(device: &Device, queue: &Queue, bytes: u64) -> Check<Buffer<u8>> {
    queue.fill(&queue.unspecified::<u32>(bytes.div_ceil(4))?, u32::MAX)?;
    let hits = device.stats().pool_hits;
    let zeros = queue.zeros(bytes)?;
    equal(device.stats().pool_hits, hits + 1)?;
    Ok(zeros)
}

async fn a_recycled_buffer_never_shows_its_last_owners_bytes(rig: &Rig) -> Check {
    for form in [Pooling::Auto, Pooling::WholeBuffers] {
        let (device, queue) = rig.open_with(rig.options().pool(form)).await?;
        for bytes in [1, 7, 256, 1001, MIB + 1, 2 * PIECE + 3] {
            let zeros = recycled_zeros(&device, &queue, bytes)?;
            same(&queue.read(&zeros).await?, &vec![0; bytes as usize])?;
        }
    }
    Ok(())
}

async fn zeros_surround_whatever_first_touches_a_recycled_buffer(rig: &Rig) -> Check {
    let (device, queue) = rig.open_with(rig.options().pool(Pooling::Auto)).await?;
    let (mixer, ones) = (Mixer::new(&device)?, queue.upload(&[1u8; 64])?);
    for range in [0..4, 0..5, 0..62, 4..12, 3..9, 60..62] {
        for verb in ["write", "fill", "copy", "copy_2d", "copy_out", "read", "launch"] {
            let buffer = recycled_zeros(&device, &queue, 62)?;
            let (view, len) = (buffer.view(range.clone())?, range.end - range.start);
            let mut expected = [0; 62];
            let touched = &mut expected[range.start as usize..range.end as usize];
            touched.fill(1);
            match verb {
                "write" => drop(queue.write(&view, touched)?),
                "fill" => drop(queue.fill(&view, 1)?),
                "copy" => drop(queue.copy(&ones.view(..len)?, &view)?),
                "copy_2d" => {
                    queue.copy_2d(&ones, &view, Rectangle::new(1, len / 2).to_pitch(2))?;
                    touched.fill(0);
                    touched.chunks_exact_mut(2).for_each(|pair| pair[0] = 1);
                }
                "copy_out" => {
                    queue.copy(&view, &buffer.view(..len)?)?;
                    touched.fill(0);
                }
                "read" => touched.copy_from_slice(&queue.read(&view).await?),
                _ => match view.cast::<u32>() {
                    Ok(words) => drop(mixer.run(&queue, &ones.cast()?, &words, 0)?),
                    Err(_) => touched.fill(0),
                },
            }
            ensure!(verb != "read" || expected == [0; 62], expected);
            same(&queue.read(&buffer).await?, &expected)
                .map_err(|stop| stop.during(format_args!("{verb} of {range:?}")))?;
        }
    }
    Ok(())
}

async fn a_refused_call_leaves_the_zeros(rig: &Rig) -> Check {
    let (device, queue) = rig.open_with(rig.options().pool(Pooling::Auto)).await?;
    let dead = queue.upload(&[1u8; 64])?;
    let zeros = recycled_zeros(&device, &queue, 64)?;
    dead.clone().free();
    ensure!(queue.copy(&dead, &zeros).is_err() && queue.fill(&zeros.read_only(), 1).is_err());
    same(&queue.read(&zeros).await?, &[0; 64])
}

async fn zeros_are_cleared_once_whichever_queue_comes_first(rig: &Rig) -> Check {
    let (device, queue) = rig.open_with(rig.options().pool(Pooling::Auto)).await?;
    let (slow, other) = (device.new_queue()?, device.new_queue()?);
    let drag = Drag::new(&slow).await?;
    let zeros = recycled_zeros(&device, &queue, 12)?;
    drag.start(2)?;
    slow.fill(&zeros.view(4..6)?, 1)?;
    other.fill(&zeros.view(8..10)?, 2)?;
    device.idle().await?;
    same(&queue.read(&zeros).await?, &[0, 0, 0, 0, 1, 1, 0, 0, 2, 2, 0, 0])
}

async fn the_padding_of_a_binding_shows_nobody_elses_bytes(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let mixer = Mixer::new(&device)?;
    let (longer, result) = (queue.upload(&[0xffu8; 8])?, queue.zeros::<u32>(2)?);
    let odd = queue.unspecified::<u8>(5)?;
    queue.copy(&longer.view(..5)?, &odd)?;
    for source in [&odd, &longer.view(..5)?] {
        queue.fill(&result, 0)?;
        drop(queue.upload(&[0xeeu8; 8])?);
        queue
            .launch(&mixer.0)
            .bind(source)
            .bind(&result)
            .value(0u32)
            .workgroups([1; 3])
            .submit()?;
        same(&queue.read(&result).await?, &[u32::MAX, 0xff])?;
    }
    Ok(())
}
