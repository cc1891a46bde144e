use std::{sync::mpsc, time::Duration};

use tenure_core::{Error, MemoryKind};

use super::{Gate, PATIENCE, Sharing, open};

#[test]
fn a_queue_waits_for_the_work_that_it_needs_and_no_later_work() {
    let (device, first) = open(Sharing::Fine);
    let second = device.new_queue().unwrap();
    let (source, target) = (first.zeros::<u32>(4).unwrap(), second.zeros::<u32>(4).unwrap());
    let (early, _) = Gate::across(&first);
    first.fill(&source, 7).unwrap();
    let (_late, end) = Gate::across(&first);
    let copied = second.copy(&source, &target).unwrap();
    let waited = copied.wait_timeout(Duration::from_millis(50));
    assert!(matches!(waited, Err(Error::Timeout { .. })), "{waited:?}");

    drop(early);
    copied.wait_timeout(PATIENCE).unwrap();
    assert_eq!(second.read(&target).wait().unwrap(), [7; 4]);
    assert!(!end.is_reached().unwrap());
}

#[test]
fn memory_objects_are_never_used_by_two_command_queues() {
    let (device, first) = open(Sharing::None);
    let second = device.new_queue().unwrap();
    let (_gate, held) = Gate::across(&first);
    assert_eq!(second.fence(), held);
}

#[test]
fn the_host_uses_unified_memory_while_a_queue_is_busy() {
    let (device, busy) = open(Sharing::Fine);
    let queue = device.new_queue().unwrap();
    let buffer = queue.with_memory(MemoryKind::Unified).unwrap().zeros::<u32>(8).unwrap();
    queue.fill(&buffer, 3).unwrap().wait().unwrap();
    let (_gate, _) = Gate::across(&busy);
    busy.fill(&buffer.view(4..).unwrap(), 5).unwrap();
    let mapped = queue.map(&buffer.view(..4).unwrap()).wait().unwrap();
    assert!(mapped.is_in_place());
    assert_eq!(*mapped, [3; 4]);
}

#[test]
fn work_ends_with_nobody_waiting_for_it() {
    struct Elements([u32; 4], mpsc::Sender<[u32; 4]>);
    impl AsMut<[u32]> for Elements {
        fn as_mut(&mut self) -> &mut [u32] {
            &mut self.0
        }
    }
    impl Drop for Elements {
        fn drop(&mut self) {
            self.1.send(self.0).unwrap();
        }
    }
    let ((device, queue), (sender, dropped)) = (open(Sharing::System), mpsc::channel());
    let buffer = device.wrap(Elements([0; 4], sender)).unwrap();
    let (gate, _) = Gate::across(&queue);
    queue.write(&buffer, &[1, 2, 3, 4]).unwrap();
    drop(buffer);
    assert!(dropped.try_recv().is_err());
    drop(gate);
    assert_eq!(dropped.recv_timeout(PATIENCE).unwrap(), [1, 2, 3, 4]);
}

#[test]
fn a_failed_command_loses_the_device_and_its_memory_comes_back() {
    let (device, queue) = open(Sharing::Fine);
    let buffer = queue.upload(&[1u32]).unwrap();
    let (gate, fence) = Gate::across_idle(&queue);
    gate.fail();
    let first = fence.wait_timeout(PATIENCE).unwrap_err();
    assert!(matches!(first, Error::DeviceLost { .. }), "{first}");
    assert!(first.to_string().contains("while its work ran, clEnqueueMarker"), "{first}");
    assert_eq!(queue.read(&buffer).wait().unwrap_err().to_string(), first.to_string());
    drop(buffer);
    device.trim();
    assert_eq!(device.stats().reserved_bytes, 0);
}

#[test]
fn a_fence_is_never_reached_before_those_that_it_follows() {
    let (device, first) = open(Sharing::Fine);
    let (second, buffer) = (device.new_queue().unwrap(), first.zeros::<u32>(1).unwrap());
    for _ in 0..20 {
        let (gate, _) = Gate::across(&first);
        (0..200).for_each(|value| _ = first.fill(&buffer, value).unwrap());
        let last = first.fence();
        let follower = second.wait_for(&[last]).unwrap();
        drop(gate);
        follower.wait_timeout(PATIENCE).unwrap();
        assert!(last.is_reached().unwrap());
    }
}
