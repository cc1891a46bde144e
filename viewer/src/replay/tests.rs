use tenure::{BackendKind, DeviceOptions};

use super::{pattern::PIECE, *};

const MIB: u64 = PIECE as u64;

/// A verified replay that has allocated `sizes`, buffer 0 on line 10 and so on.
fn holding(sizes: &[u64]) -> Replay {
    let device = Device::open(&DeviceOptions::new().backend(BackendKind::Host)).wait().unwrap();
    let mut replay = Replay::new(&device, true);
    for (buffer, &bytes) in (0..).zip(sizes) {
        let action = Action::Allocate { buffer, bytes, kind: MemoryKind::Device, label: None };
        replay.take(Step { line: 10 + buffer, action }).unwrap();
    }
    replay
}

fn read(replay: &Replay, buffer: u64, start: u64, len: u64) -> Vec<u8> {
    replay
        .queue
        .read(&replay.live[&buffer].buffer.view(start..start + len).unwrap())
        .wait()
        .unwrap()
}

fn overwrite(replay: &Replay, buffer: u64, start: u64, data: &[u8]) {
    let view = replay.live[&buffer].buffer.view(start..start + data.len() as u64).unwrap();
    replay.queue.write(&view, data).unwrap();
}

/// The line and the offset at which the replay finds its buffers changed.
fn corruption(mut replay: Replay) -> (u64, u64) {
    match replay.finish() {
        Err(Failure::Corrupted { line, offset, .. }) => (line, offset),
        other => panic!("the corruption was missed: {other:?}"),
    }
}

#[test]
fn every_byte_is_checked_once() {
    let sizes = [[0, 1, 3, MIB - 1, MIB, 3 * MIB + 5].as_slice(), &[7; 200]].concat();
    let mut replay = holding(&sizes);
    for buffer in 1..100 {
        replay.take(Step { line: 0, action: Action::Free { buffer } }).unwrap();
    }
    replay.finish().unwrap();
    assert_eq!(replay.verified_bytes(), sizes.iter().sum::<u64>());
}

#[test]
fn one_flipped_bit_is_found_wherever_it_is() {
    for offset in [0, 12_345, MIB - 1, MIB, 2 * MIB + 77, 3 * MIB + 2] {
        for freed in [false, true] {
            let mut replay = holding(&[5, 3 * MIB + 3, 9]);
            overwrite(&replay, 1, offset, &[read(&replay, 1, offset, 1)[0] ^ 1]);
            if freed {
                replay.take(Step { line: 99, action: Action::Free { buffer: 1 } }).unwrap();
            }
            assert_eq!(corruption(replay), (11, offset));
        }
    }
}

#[test]
fn the_right_bytes_in_the_wrong_place_are_found() {
    // Another buffer's, another piece's, and its own shifted by a word.
    for (buffer, start) in [(1, 0), (0, MIB), (0, 4)] {
        let replay = holding(&[2 * MIB, 2 * MIB]);
        overwrite(&replay, 0, 0, &read(&replay, buffer, start, MIB));
        assert!(matches!(corruption(replay), (10, 0..4)));
    }
}
