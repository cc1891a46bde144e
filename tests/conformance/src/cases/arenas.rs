//! Buffers out of a bump arena.

use tenure::{Access, Ending, Error, KernelSource, bf16, f16};

use crate::{check::*, rig::Rig};

cases![
    an_arena_of_any_kind_hands_out_disjoint_buffers_until_it_is_full,
    reset_kills_the_old_buffers_and_respects_their_work,
    an_arena_gives_zeros_only_where_asked_and_keeps_the_rest,
    reset_is_refused_while_a_buffer_is_held,
    kernels_run_on_an_arenas_buffers_and_on_halves,
];

async fn an_arena_of_any_kind_hands_out_disjoint_buffers_until_it_is_full(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    for kind in &device.info().capabilities.memory_kinds {
        let arena = queue.with_memory(*kind)?.arena(1001)?;
        let allocations = device.stats().allocations;
        let (a, b) = (arena.zeros::<u8>(300)?, arena.zeros::<u64>(32)?);
        let error = refused!(arena.zeros::<u8>(234), Error::ArenaFull { .. });
        mentions(&error, &["234", "768", "1001"])?;
        refused!(arena.zeros::<u64>(u64::MAX), Error::Overflow { .. });
        let (last, empty) = (arena.zeros::<u8>(233)?, arena.zeros::<u64>(0)?);
        ensure!(!a.overlaps(&b) && !b.overlaps(&last) && b.is_aligned_to(256) && b.kind() == *kind);
        equal((arena.used(), device.stats().allocations), (1001, allocations))?;

        refused!(a.donate(), Error::CannotDonate { .. });
        queue.fill(&b, u64::MAX)?;
        a.free();
        drop(arena);
        same(&queue.read(&last).await?, &[0; 233])?;
        same(&queue.read(&b).await?, &[u64::MAX; 32])?;
        same(&queue.read(&empty).await?, &[])?;
    }
    Ok(())
}

async fn reset_kills_the_old_buffers_and_respects_their_work(rig: &Rig) -> Check {
    const LEN: u64 = 1 << 18;
    let (device, queue) = rig.open().await?;
    let (other, mut arena) = (device.new_queue()?, queue.arena(4 * LEN)?.labelled("step"));
    let mut results = Vec::new();
    for round in 0..6 {
        let queue = if round % 2 == 0 { &queue } else { &other };
        let (scratch, result) = (arena.unspecified::<u32>(LEN)?, queue.unspecified::<u32>(LEN)?);
        queue.fill(&scratch, round)?;
        queue.copy(&scratch, &result)?;
        results.push(result);
        arena.reset()?;
        let error =
            refused!(queue.fill(&scratch, 0), Error::Dead { ending: Ending::ArenaReset, .. });
        mentions(&error, &["\"step\"", "arena was reset at", file!()])?;
        refused!(scratch.view(..1), Error::Dead { .. });
        ensure!(arena.zeros::<u8>(0)?.generation() != scratch.generation());
    }
    for (round, result) in (0..).zip(&results) {
        same(&queue.read(result).await?, &vec![round; LEN as usize])?;
    }
    Ok(())
}

async fn an_arena_gives_zeros_only_where_asked_and_keeps_the_rest(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let mut arena = queue.arena(1 << 14)?;
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..20 {
        queue.fill(&arena.unspecified::<u8>(1 << 14)?, 0xEE)?;
        arena.reset()?;
        let mut expected = Vec::new();
        for value in 1..10 {
            let (len, how) = (random.usize(1..700), random.u8(..4));
            let buffer =
                if how < 2 { arena.zeros(len as u64)? } else { arena.unspecified(len as u64)? };
            match how {
                0 => {}
                3 => queue.map_to_overwrite(&buffer).await?.fill(value),
                _ => drop(queue.write(&buffer, &vec![value; len])?),
            }
            expected.push((buffer, vec![if how == 0 { 0u8 } else { value }; len]));
        }
        random.shuffle(&mut expected);
        for (buffer, bytes) in &expected {
            same(&queue.read(buffer).await?, bytes)?;
        }
        arena.reset()?;
    }
    Ok(())
}

async fn reset_is_refused_while_a_buffer_is_held(rig: &Rig) -> Check {
    let (_, queue) = rig.open().await?;
    let mut arena = queue.arena(1024)?;
    let buffer = arena.zeros::<u32>(4)?;
    let claim = buffer.claim(Access::Read)?;
    refused!(arena.reset(), Error::Held { .. });
    buffer.check()?;
    drop(claim);
    arena.reset()?;
    equal(arena.used(), 0)
}

async fn kernels_run_on_an_arenas_buffers_and_on_halves(rig: &Rig) -> Check {
    const WIDEN: &str = "
        @group(0) @binding(0) var<storage> halves: array<u32>;
        @group(0) @binding(1) var<storage, read_write> floats: array<vec2f>;
        @compute @workgroup_size(1) fn main() { floats[0] = unpack2x16float(halves[0]); }";
    let (device, queue) = rig.open().await?;
    let arena = queue.arena(4096)?;
    let (halves, floats, brains) =
        (arena.zeros::<f16>(2)?, arena.zeros::<f32>(2)?, arena.zeros::<bf16>(3)?);
    queue.write(&halves, &[1.5, -0.25].map(f16::from_f32))?;
    queue.fill(&brains, bf16::PI)?;
    let widen = device.kernel(KernelSource::wgsl(WIDEN))?;
    queue.launch(&widen).bind(&halves).bind(&floats).workgroups([1; 3]).submit()?;
    same(&queue.map(&floats).await?, &[1.5, -0.25])?;
    same(&queue.read(&brains).await?, &[bf16::PI; 3])
}
