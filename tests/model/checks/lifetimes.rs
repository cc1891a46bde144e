use crate::rig::*;

#[test]
fn the_last_handle_may_be_dropped_on_any_thread() {
    explore(Sort::ALL, |sort| {
        let (device, ledger) = sort.open(Some(2 * BLOCK));
        let (first, second) = (device.queue(), device.new_queue()?);
        let buffer = filled(&first, 1)?;
        let read = second.read(&buffer);
        let fence = first.fill(&buffer, 2)?;
        let (bytes, _) = race(
            move || {
                drop((device, second));
                read.wait()
            },
            move || {
                // A waiter holds the device for a moment, so it may be the one to close it.
                race(
                    move || fence.wait(),
                    move || {
                        drop((first, buffer));
                        Ok(())
                    },
                )
            },
        )?;
        assert_eq!((sole(&bytes), ledger.held()), (1, 0));
        Ok(())
    });
}

#[test]
fn a_release_callback_may_hold_the_last_handle() {
    explore(Sort::ALL, |sort| {
        let (device, _) = sort.open(Some(2 * BLOCK));
        let (first, second) = (device.queue(), device.new_queue()?);
        let (buffer, other) = (filled(&first, 1)?, filled(&second, 2)?);
        let fences = [second.fence(), first.copy(&other, &buffer)?];
        buffer.on_release(move || drop((device, other)))?;
        drop((first, second, buffer));
        fences.into_iter().try_for_each(|fence| fence.wait())
    });
}

#[test]
fn a_fence_outlives_its_device_while_another_takes_over_the_timeline() {
    explore(Sort::ALL, |sort| {
        let queue = sort.open(Some(BLOCK)).0.queue();
        drop(filled(&queue, 1)?);
        let fence = queue.fence();
        race(
            || fence.wait(),
            move || {
                drop(queue);
                use_a_new_buffer(&sort.open(Some(BLOCK)).0.queue(), 2)
            },
        )?;
        assert!(fence.is_reached()?);
        Ok(())
    });
}
