//! Memory that a device did not allocate, and work that spans devices.

use std::sync::Arc;

use tenure::{
    Access, BackendKind, Device, DeviceOptions, Error, HoldKind, KernelSource, Queue, Side,
    host::Control,
};

use crate::{check::*, rig::Rig};

cases![
    host_memory_is_wrapped_in_place_or_refused,
    a_buffer_is_borrowed_where_it_is_reachable_and_refused_elsewhere,
    a_second_device_of_the_backend_borrows_or_refuses,
    an_owner_that_panics_as_it_is_dropped_harms_nothing,
    a_borrowed_buffer_overlaps_its_lender,
    wrapped_memory_is_outside_the_budget,
    prefetching_changes_no_byte,
];

async fn host(rig: &Rig) -> Check<(Device, Queue)> {
    rig.open_with(DeviceOptions::new().backend(BackendKind::Host)).await
}

/// Bytes that start one past a multiple of four, and tell when they are dropped.
struct Skewed {
    words: Vec<u32>,
    _witness: Arc<()>,
}

impl AsMut<[u8]> for Skewed {
    fn as_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[1..]
    }
}

async fn host_memory_is_wrapped_in_place_or_refused(rig: &Rig) -> Check {
    const INCREMENT: &str = "
        @group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @compute @workgroup_size(1) fn main() { x[0] += 1; }";
    let (device, queue) = rig.open().await?;
    if !device.info().capabilities.wraps_host_memory {
        refused!(device.wrap(vec![1u32]), Error::Unsupported { .. });
        return Ok(());
    }
    let witness = Arc::new(());
    let mut owner = Skewed { words: vec![0; 3], _witness: witness.clone() };
    let address = owner.as_mut().as_ptr();
    let bytes = device.wrap(owner)?;
    equal((bytes.len(), device.stats().reserved_bytes), (11, 0))?;
    refused!(bytes.view(..4)?.cast::<u32>(), Error::BadCast { .. });
    let increment = device.kernel(KernelSource::wgsl(INCREMENT))?;
    queue.launch(&increment).bind(&bytes.view(3..7)?.cast::<u32>()?).workgroups([1; 3]).submit()?;
    queue.launch(&increment).bind(&bytes.view(..4)?).workgroups([1; 3]).submit()?;
    queue.write(&bytes.view(9..)?, &[8, 9])?;

    let mapping = queue.map(&bytes).await?;
    same(&mapping, &[1, 0, 0, 1, 0, 0, 0, 0, 0, 8, 9])?;
    ensure!(mapping.as_ptr() == address);
    drop(mapping);
    queue.fill(&bytes, 1)?;
    bytes.free();
    device.idle().await?;
    equal(Arc::strong_count(&witness), 1)?;
    equal(device.wrap(Vec::<f32>::new())?.len(), 0)
}

async fn a_buffer_is_borrowed_where_it_is_reachable_and_refused_elsewhere(rig: &Rig) -> Check {
    let (under_test, host) = (rig.open().await?.0, host(rig).await?.0);
    for (lender, borrower) in [(&under_test, &host), (&host, &under_test)] {
        let capabilities = &lender.info().capabilities;
        for kind in &capabilities.memory_kinds {
            let buffer = lender.queue().with_memory(*kind)?.upload(&[1u32, 2, 3, 4])?;
            let loan = borrower.borrow(&buffer.view(1..3)?, Access::Write).await;
            if !capabilities.host_visible_kinds.contains(kind)
                || !borrower.info().capabilities.wraps_host_memory
            {
                mentions(&refused!(loan, Error::Unsupported { .. }), &["transfer"])?;
                lender.queue().fill(&buffer, 0)?;
                continue;
            }
            let loan = loan?;
            same(&borrower.queue().read(&loan).await?, &[2, 3])?;
            borrower.queue().fill(&loan, 7)?;
            refused!(lender.queue().read(&buffer).await, Error::Held { by: HoldKind::Loan, .. });

            drop(loan);
            borrower.idle().await?;
            same(&lender.queue().read(&buffer).await?, &[1, 7, 7, 4])?;
        }
    }
    Ok(())
}

async fn a_second_device_of_the_backend_borrows_or_refuses(rig: &Rig) -> Check {
    let ((_, queue), (borrower, theirs)) = (rig.open().await?, rig.open().await?);
    queue.fill(&queue.unspecified::<u32>(4)?, 9)?;
    let buffer = queue.zeros::<u32>(4)?;
    let loan = borrower.borrow(&buffer.view(1..3)?, Access::Write).await;
    if ![BackendKind::Host, BackendKind::Cuda].contains(&borrower.info().backend) {
        mentions(&refused!(loan, Error::Unsupported { .. }), &["transfer"])?;
        return same(&queue.read(&buffer).await?, &[0; 4]);
    }
    let loan = loan?;
    same(&theirs.read(&loan).await?, &[0, 0])?;
    theirs.fill(&loan, 7)?;
    refused!(queue.read(&buffer).await, Error::Held { by: HoldKind::Loan, .. });
    drop(loan);
    borrower.idle().await?;
    same(&queue.read(&buffer).await?, &[0, 7, 7, 0])
}

/// Unwinds as it is dropped, without the noise of `panic!`.
struct Panicking(Skewed);

impl AsMut<[u8]> for Panicking {
    fn as_mut(&mut self) -> &mut [u8] {
        self.0.as_mut()
    }
}

impl Drop for Panicking {
    fn drop(&mut self) {
        std::panic::resume_unwind(Box::new(()));
    }
}

async fn an_owner_that_panics_as_it_is_dropped_harms_nothing(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    needs(device.info().capabilities.wraps_host_memory, "it cannot reach host memory")?;
    needs(cfg!(panic = "unwind"), "a panic ends the program")?;
    let witness = Arc::new(());
    let wrap =
        || device.wrap(Panicking(Skewed { words: vec![0; 1 << 18], _witness: witness.clone() }));
    // One is dropped by this thread, and one by whichever learns that the work is done.
    drop(wrap()?);
    let control =
        Control::of(&device).filter(|_| cfg!(not(target_family = "wasm"))).inspect(Control::pause);
    queue.fill(&wrap()?, 1)?;
    control.inspect(Control::resume);
    device.idle().await?;
    equal(Arc::strong_count(&witness), 1)?;
    same(&queue.read(&queue.upload(&[1u8, 2])?).await?, &[1, 2])
}

async fn a_borrowed_buffer_overlaps_its_lender(rig: &Rig) -> Check {
    let (device, _) = rig.open().await?;
    needs(device.info().capabilities.wraps_host_memory, "it cannot reach host memory")?;
    let buffer = host(rig).await?.1.upload(&[0u8; 100])?;
    let loan = device.borrow(&buffer.view(40..60)?, Access::Read).await?;
    ensure!(loan.is_read_only());
    ensure!(loan.overlaps(&buffer) && buffer.view(59..)?.overlaps(&loan));
    ensure!(!loan.view(10..)?.overlaps(&buffer.view(..50)?) && !loan.overlaps(&buffer.view(60..)?));
    ensure!(!device.queue().zeros::<u8>(100)?.overlaps(&buffer));
    same(&buffer.device().queue().read(&buffer).await?, &[0; 100])
}

async fn prefetching_changes_no_byte(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    for kind in &device.info().capabilities.memory_kinds {
        let buffer = queue.with_memory(*kind)?.upload(&[3u8; 10_000])?;
        queue.prefetch(&buffer.view(5..)?, Side::Device)?;
        queue.prefetch(&buffer.view(..0)?, Side::Device)?;
        device.new_queue()?.prefetch(&buffer, Side::Host)?.await?;
        same(&queue.map(&buffer).await?, &[3; 10_000])?;
    }
    Ok(())
}

async fn wrapped_memory_is_outside_the_budget(rig: &Rig) -> Check {
    let (device, queue) = rig.open_with(rig.options().budget(8 << 20)).await?;
    needs(device.info().capabilities.wraps_host_memory, "it cannot reach host memory")?;
    let _wrapped = device.wrap(vec![0u8; 16 << 20])?;
    // Paused, so that the freed buffers are still in use when their room is needed.
    let control =
        Control::of(&device).filter(|_| cfg!(not(target_family = "wasm"))).inspect(Control::pause);
    for buffer in [queue.zeros::<u8>(3 << 20)?, queue.zeros(3 << 20)?] {
        queue.fill(&buffer, 1)?;
    }
    let large = queue.zeros::<u8>(6 << 20);
    control.inspect(Control::resume);
    equal(large?.len(), 6 << 20)
}
