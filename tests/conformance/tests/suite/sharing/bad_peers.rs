//! A peer written from the manual's page on the protocol, which breaks one rule at a time.

use libtest_mimic::Trial;
use tenure::{Access, BackendKind, Error, Result};

use super::{
    Holdings, PATIENCE, Site, alone, next,
    system::{Descriptor, Raw, bad_memories, contents, memory},
};

pub fn trials() -> Vec<Trial> {
    trials!("host::sharing", ():
        a_bad_message_ends_its_own_channel_and_leaks_nothing,
        a_descriptor_exposes_no_other_buffer,
        a_peer_that_reads_nothing_blocks_nobody,
    )
}

fn message(kind: u8, words: &[u64]) -> Vec<u8> {
    [b"TNUR\x01\0", &[kind, 0][..], bytemuck::cast_slice(words)].concat()
}

/// Sixteen read-only bytes of the host's.
fn share(number: u64, memory: u64, offset: u64, generation: u64) -> Vec<u8> {
    let layout = u64::from_le_bytes([0, 0, 1, 8, 1, 0, 0, 0]);
    message(1, &[number, memory, 4096, offset, 16, generation, layout, 16])
}

fn a_bad_message_ends_its_own_channel_and_leaks_nothing() -> Result<()> {
    alone("meet-bad-peers", BackendKind::Host)
}

pub fn meet_all() -> Result<()> {
    let site = Site::on(BackendKind::Host)?;
    let (near, far) = site.pair()?;
    super::eventually("both ends have threads", || Holdings::now().channel_threads == 4);
    let at_start = Holdings::now();
    let sound = || memory(4096);
    let with = |at: usize, byte| {
        let mut packet = share(6, 1, 0, 3);
        packet[at] = byte;
        packet
    };
    let one = |descriptor| vec![descriptor];
    let mut cases: Vec<(Vec<u8>, Vec<Descriptor>, &str)> = vec![
        (vec![], vec![], "not Tenure's"),
        (b"GET / HTTP/1.1".into(), one(sound()), "not Tenure's"),
        (with(4, 2), vec![], "version 2"),
        (with(6, 9), vec![], "unknown type 9"),
        (share(6, 1, 0, 3)[..60].into(), vec![], "cut short"),
        ([share(6, 1, 0, 3), vec![0]].concat(), vec![], "too many"),
        ([share(6, 2, 0, 3), vec![0; 60_000]].concat(), one(sound()), "over 512 bytes"),
        (share(5, 1, 0, 3), vec![], "stale share"),
        (share(6, 1, 0, 2), vec![], "stale generation"),
        (share(6, 2, 0, 3), vec![], "unknown memory"),
        (share(6, 1, 0, 3), one(sound()), "takes none"),
        (share(6, 1, 4081, 3), vec![], "in memory of 4096 bytes"),
        (share(6, 1, u64::MAX, 3), vec![], "in memory of 4096 bytes"),
        (with(26, 1), vec![], "another size"),
        (with(59, 12), vec![], "unknown type 1, of 12 bits"),
        (with(64, 15), vec![], "of the shape [15]"),
        (message(2, &[1, 0]), vec![], "does not hold"),
        (message(3, &[1]), one(sound()), "more descriptors"),
        (message(3, &[7]), vec![], "unknown memory 7"),
    ];
    cases.extend(bad_memories().map(|(bad, expected)| (share(6, 2, 0, 3), bad, expected)));
    for (packet, descriptors, expected) in cases {
        let (mut raw, channel) = Raw::connect(&site)?;
        raw.send(&share(5, 1, 16, 3), vec![sound()]);
        let earlier = next(&channel)?;
        raw.send(&packet, descriptors);
        let error = channel.receive().wait_timeout(PATIENCE).unwrap_err();
        assert!(
            matches!(&error, Error::Disconnected { cause, .. } if cause.contains(expected)),
            "{error}"
        );
        assert!(String::from_utf8(raw.receive(4).0).unwrap().contains(expected));
        assert_eq!(site.queue.read(&earlier.open::<u8>(&site.queue)?).wait()?, [0; 16]);
        drop(earlier);
        assert_eq!(raw.receive(2).0, bytemuck::bytes_of(&[5u64, 0]));

        near.send(&site.queue.upload(&[1u8])?, Access::Read)?;
        assert_eq!(next(&far)?.byte_len(), 1);
    }
    at_start.assert_returned_to();
    Ok(())
}

fn a_descriptor_exposes_no_other_buffer() -> Result<()> {
    const SECRET: [u8; 600] = [0xee; 600];
    let site = Site::on(BackendKind::Host)?;
    let (mut raw, channel) = Raw::connect(&site)?;
    let mut exposed = Vec::new();
    for queue in [site.queue.clone(), site.queue.shareable()] {
        drop(queue.upload(&SECRET)?);
        let arena = queue.arena(4096)?;
        let neighbours = [queue.upload(&SECRET)?, arena.zeros(600)?];
        queue.write(&neighbours[1], &SECRET)?;
        for buffer in [queue.unspecified::<u8>(100)?, arena.unspecified(100)?] {
            queue.fill(&buffer, 1)?;
            let share = channel.send(&buffer.view(10..20)?, Access::Read)?;
            let (fields, descriptor) = raw.receive(1);
            exposed.push(descriptor.unwrap());
            raw.send(&message(2, &[bytemuck::pod_read_unaligned(&fields[..8]), 0]), vec![]);
            share.released().wait_timeout(PATIENCE)?;
        }
        // Nor any buffer that comes later.
        queue.upload(&SECRET[..100])?.ready(Access::Read).wait()?;
    }
    for bytes in exposed.into_iter().map(contents) {
        assert!(bytes.contains(&1) && !bytes.contains(&SECRET[0]), "{bytes:?}");
    }
    Ok(())
}

fn a_peer_that_reads_nothing_blocks_nobody() -> Result<()> {
    let site = Site::on(BackendKind::Host)?;
    let (raw, channel) = Raw::connect(&site)?;
    let buffer = site.queue.shareable().zeros::<u8>(1)?;
    // Far more than the socket holds.
    let shares =
        (0..4096).map(|_| channel.send(&buffer, Access::Read)).collect::<Result<Vec<_>>>()?;
    assert!(matches!(channel.send(&buffer, Access::Read), Err(Error::BadShare { .. })));
    drop(raw);
    assert!(matches!(
        shares[4095].released().wait_timeout(PATIENCE),
        Err(Error::Disconnected { .. })
    ));
    site.queue.fill(&buffer, 1).map(drop)
}
