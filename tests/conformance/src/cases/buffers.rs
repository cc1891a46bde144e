//! Handles: views, casts, read-only access, labels and generations.

use std::ops::Bound;

use tenure::{Access, Ending, Error, Rectangle};

use crate::{check::*, kernels::*, rig::Rig};

cases![
    views_nest_and_know_their_place,
    a_view_keeps_its_buffer_alive,
    a_cast_sees_the_same_bytes,
    buffers_overlap_only_where_they_share_a_byte,
    nothing_writes_through_a_read_only_handle,
    a_label_names_the_whole_buffer_and_stays_text,
    a_dead_buffer_says_where_it_was_made_and_freed,
    a_dead_buffer_stays_dead_when_its_memory_is_reused,
    empty_buffers_views_copies_and_launches_do_nothing,
];

async fn views_nest_and_know_their_place(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let whole = queue.upload(&[0u16, 1, 2, 3, 4, 5, 6, 7])?;
    let inner = whole.view(1..=6)?.view((Bound::Excluded(1), Bound::Unbounded))?.view(..3)?;
    equal((inner.len(), inner.byte_len(), inner.byte_offset()), (3, 6, 6))?;
    ensure!(whole.view(..)?.spans_allocation() && !inner.spans_allocation());
    equal((inner.generation(), &inner.device()), (whole.generation(), &*device))?;
    equal((device.stats().live_buffers, device.stats().live_bytes), (1, 16))?;
    same(&queue.read(&inner).await?, &[3, 4, 5])
}

async fn a_view_keeps_its_buffer_alive(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let tail = queue.upload(&[1u32, 2, 3])?.view(1..)?;
    let _rival = queue.upload(&[9u32; 3])?;
    same(&queue.read(&tail).await?, &[2, 3])
}

async fn a_cast_sees_the_same_bytes(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let floats = queue.upload(&[1.0f32, -2.0, 0.5])?;
    same(&queue.read(&floats.cast::<u32>()?).await?, &[0x3f80_0000, 0xc000_0000, 0x3f00_0000])?;
    let triples = floats.cast::<u8>()?.view(3..)?.cast::<[u8; 3]>()?;
    queue.write(&triples.view(..1)?, &[[0x40, 0, 0]])?;
    equal(triples.len(), 3)?;
    same(&queue.read(&floats).await?, &[4.0, -2.0, 0.5])
}

async fn buffers_overlap_only_where_they_share_a_byte(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let (words, other) = (queue.zeros::<u32>(4)?, queue.zeros::<u32>(4)?);
    let (middle, bytes) = (words.view(1..3)?, words.cast::<u8>()?);
    for (range, overlaps) in
        [(0..4, false), (0..5, true), (11..16, true), (12..16, false), (6..6, false)]
    {
        equal((&range, middle.overlaps(&bytes.view(range.clone())?)), (&range, overlaps))?;
    }
    ensure!(!words.overlaps(&other));
    Ok(())
}

async fn nothing_writes_through_a_read_only_handle(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (mixer, other) = (Mixer::new(&device)?, queue.zeros::<u32>(4)?);
    let original = queue.upload(&[1u32, 2, 3, 4])?.labelled("weights");
    let frozen = original.read_only().view(..)?.cast::<u8>()?.cast::<u32>()?;
    ensure!(frozen.is_read_only() && !original.is_read_only());
    for attempt in [
        queue.write(&frozen, &[0; 4]),
        queue.write(&frozen.view(..0)?, &[]),
        queue.fill(&frozen, 0),
        queue.copy(&other, &frozen),
        queue.copy_2d(&other, &frozen, Rectangle::new(1, 2).to_pitch(2)),
        queue.copy_2d(&original, &frozen, Rectangle::new(1, 2).to_pitch(2)),
        mixer.run(&queue, &other, &frozen, 0),
        mixer.run(&queue, &other, &frozen.view(1..)?, 0),
    ] {
        mentions(&refused!(attempt, Error::ReadOnly { .. }), &["weights"])?;
    }
    queue.fill(&original.view(..1)?, 5)?;
    mixer.run(&queue, &frozen, &other, 0)?;
    same(&queue.read(&other).await?, &[5, 2, 3, 4])?;
    same(&queue.read(&frozen).await?, &[5, 2, 3, 4])
}

async fn a_label_names_the_whole_buffer_and_stays_text(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let whole = queue.zeros::<u8>(8)?;
    equal(whole.label(), None)?;
    let label = "red\x1b[31m\n\"";
    let view = whole.view(2..)?.labelled(label);
    equal(whole.label().as_deref(), Some(label))?;
    let message = refused!(view.view(..7), Error::OutOfRange { .. }).to_string();
    ensure!(message.contains("red") && !message.contains(char::is_control), message);
    Ok(())
}

async fn a_dead_buffer_says_where_it_was_made_and_freed(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (mixer, living) = (Mixer::new(&device)?, queue.zeros::<u32>(2)?);
    let (buffer, made) = (queue.zeros::<u32>(4)?.labelled("logits"), line!());
    let (dead, empty) = (buffer.view(1..3)?, buffer.view(..0)?);
    let ((), freed) = (buffer.free(), line!());
    dead.clone().free();
    equal(device.stats().live_buffers, 1)?;

    let [made, freed] = [("made", made), ("freed", freed)]
        .map(|(what, line)| format!("{what} at {}:{line}", file!()));
    for attempt in [
        dead.check(),
        dead.view(..).map(drop),
        dead.cast::<u8>().map(drop),
        dead.ready(Access::Read).await,
        queue.read(&dead).await.map(drop),
        queue.read(&empty).await.map(drop),
        queue.read_into(&dead, &mut [0; 2]).await.map(drop),
        queue.write(&dead, &[0; 2]).map(drop),
        queue.fill(&empty, 0).map(drop),
        queue.copy(&dead, &living).map(drop),
        queue.copy(&living, &dead).map(drop),
        queue.copy_2d(&living, &dead, Rectangle::new(1, 2)).map(drop),
        mixer.run(&queue, &dead, &living, 1).map(drop),
        mixer.run(&queue, &living, &dead, 1).map(drop),
    ] {
        let error = refused!(attempt, Error::Dead { ending: Ending::Freed, .. });
        mentions(&error, &["logits", &made, &freed])?;
    }
    same(&queue.read(&living).await?, &[0, 0])
}

async fn a_dead_buffer_stays_dead_when_its_memory_is_reused(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let stale = queue.upload(&[1u32; 4])?;
    stale.clone().free();
    let heir = queue.upload(&[2u32; 4])?;
    ensure!(heir.generation() != stale.generation() && !heir.overlaps(&stale));
    refused!(queue.fill(&stale, 3), Error::Dead { .. });
    stale.labelled("stale").free();
    let _rival = queue.upload(&[4u32; 4])?;
    equal(heir.label(), None)?;
    same(&queue.read(&heir).await?, &[2; 4])
}

async fn empty_buffers_views_copies_and_launches_do_nothing(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let made = [queue.zeros::<u32>(0)?, queue.unspecified(0)?, queue.upload(&[])?];
    equal((device.stats().live_buffers, device.stats().reserved_bytes), (3, 0))?;

    let (mixer, full) = (Mixer::new(&device)?, queue.upload(&[1u32, 2, 3])?);
    for empty in made.iter().chain(&[full.view(..0)?, full.view(1..1)?, full.view(3..)?]) {
        ensure!(empty.is_empty() && empty.view(..)?.cast::<[u8; 7]>()?.is_empty());
        queue.write(empty, &[])?.await?;
        queue.fill(empty, 9)?;
        queue.copy(empty, &made[0])?;
        queue.copy(&made[0], empty)?;
        queue.copy_2d(empty, &full, Rectangle::new(0, 5).to_pitch(7))?;
        queue.copy_2d(&full, empty, Rectangle::new(5, 0))?;
        mixer.run(&queue, empty, &full, 9)?;
        mixer.run(&queue, &full, empty, 9)?;
        empty.ready(Access::Write).await?;
        same(&queue.read(empty).await?, &[])?;
        same(queue.read_into(empty, &mut []).await?, &[])?;
    }
    let source = queue.upload(&[5u32; 3])?;
    for none in [[0, 1, 1], [1, 0, 1], [1, 1, 0]] {
        let launch = || queue.launch(&mixer.0).bind(&source).bind(&full).value(9u32);
        launch().workgroups(none).submit()?.await?;
        launch().invocations(none.map(u64::from)).submit()?.await?;
    }
    queue.wait_for(&[])?.await?;
    same(&queue.read(&full).await?, &[1, 2, 3])
}
