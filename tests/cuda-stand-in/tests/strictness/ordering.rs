use std::collections::BTreeSet;

use crate::*;

with_driver!(
    fn a_missing_wait_is_a_race() {
        only_carelessness_is(Offence::Race, |careful| {
            let (memory, producer, consumer) = (Memory::new(4), Stream::new(), Stream::new());
            producer.fill(memory.0, 1, 4);
            let filled = producer.record();
            if careful {
                consumer.wait(&filled);
            }
            consumer.read(memory.0 + 12, 1);
            finish();
        });
    }

    fn work_that_happens_to_be_finished_orders_nothing_until_the_host_has_asked() {
        only_carelessness_is(Offence::Race, |careful| {
            let (memory, producer, consumer) = (Memory::new(4), Stream::new(), Stream::new());
            producer.fill(memory.0, 1, 4);
            std::thread::sleep(std::time::Duration::from_millis(5));
            while careful && status!(cuStreamQuery(producer.0)) != CUDA_SUCCESS {}
            consumer.read(memory.0, 4);
            finish();
        });
    }

    fn reusing_a_block_while_another_stream_reads_it_is_a_race() {
        only_carelessness_is(Offence::Race, |careful| {
            let (module, block, result) = (Module::new(), Memory::new(4), Memory::new(4));
            let (owner, reader) = (Stream::new(), Stream::new());
            owner.fill(block.0, 1, 4);
            reader.wait(&owner.record());
            module.increment(&reader, result.0, block.0, 4, 1);
            if careful {
                owner.wait(&reader.record());
            }
            owner.fill(block.0, 2, 4);
            finish();
        });
    }

    fn kernels_race_only_on_the_bytes_that_they_really_touch() {
        only_carelessness_is(Offence::Race, |careful| {
            let (module, memory) = (Module::new(), Memory::new(200));
            let (first, second) = (Stream::new(), Stream::new());
            let other = memory.0 + if careful { 4 } else { 8 * 49 };
            module.increment(&first, memory.0, memory.0, 50, 2);
            module.increment(&second, other, other, 50, 2);
            finish();
        });
    }

    fn readers_do_not_race_with_each_other() {
        let found = offences(|_| {
            let (source, targets) = (Memory::new(4), [Memory::new(4), Memory::new(4)]);
            for target in &targets {
                ok!(cuMemcpyDtoDAsync_v2(target.0, source.0, 16, Stream::new().0));
            }
            finish();
        });
        assert_eq!(found, []);
    }

    fn a_synchronous_upload_does_not_order_a_non_blocking_stream() {
        only_carelessness_is(Offence::Race, |careful| {
            let (memory, stream) = (Memory::new(1), Stream::new());
            ok!(cuMemcpyHtoD_v2(memory.0, pointer(&1_u32), 4));
            if careful {
                ok!(cuStreamSynchronize(null_mut()));
            }
            stream.read(memory.0, 1);
            finish();
        });
    }

    fn each_thread_has_its_own_per_thread_stream() {
        only_carelessness_is(Offence::Race, |same_thread| {
            let memory = Memory::new(1);
            let fill = || {
                let _primary = Primary::bind(0);
                ok!(cuMemsetD8Async(memory.0, 1, 4, std::ptr::without_provenance_mut(2)));
            };
            fill();
            match same_thread {
                true => fill(),
                false => std::thread::scope(|scope| _ = scope.spawn(fill)),
            }
            finish();
        });
    }

    fn two_addresses_of_one_handle_race() {
        only_carelessness_is(Offence::Race, |careful| {
            let handle = get!(cuMemCreate(2 * MIB, &properties(0), 0));
            let base = get!(cuMemAddressReserve(4 * MIB, 0, 0, 0));
            let alias = base + 2 * MIB as u64;
            ok!(cuMemMap(base, 2 * MIB, 0, handle, 0));
            ok!(cuMemMap(alias, 2 * MIB, 0, handle, 0));
            grant(base, 4 * MIB, 0);
            Stream::new().fill(base, 1, 1);
            Stream::new().fill(alias + 4 * u64::from(careful), 2, 1);
            finish();
            ok!(cuMemUnmap(base, 4 * MIB));
            ok!(cuMemRelease(handle));
            ok!(cuMemAddressFree(base, 4 * MIB));
        });
    }

    fn a_race_is_remembered_through_much_other_work() {
        only_carelessness_is(Offence::Race, |careful| {
            let (memory, early, busy) = (Memory::new(4000), Stream::new(), Stream::new());
            early.fill(memory.0, 1, 1);
            for word in 1..2000 {
                busy.fill(memory.0 + 8 * word, 2, 1);
                busy.sync();
            }
            if careful {
                early.sync();
            }
            busy.fill(memory.0, 3, 1);
            finish();
        });
    }

    fn changing_the_source_of_an_unawaited_upload_is_noticed() {
        only_carelessness_is(Offence::HostWrite, |careful| {
            let (memory, staging, stream) = (Memory::new(MIB), Pinned::new(MIB), Stream::new());
            ok!(cuMemcpyHtoDAsync_v2(memory.0, staging.0, 4 * MIB, stream.0));
            if careful {
                stream.sync();
            }
            staging.write(&[1]);
            finish();
        });
    }

    fn the_device_may_refill_staging_in_stream_order() {
        let found = offences(|_| {
            let (memory, staging, stream) = (Memory::new(8), Pinned::new(4), Stream::new());
            for value in 0..20 {
                stream.fill(memory.0, value, 4);
                ok!(cuMemcpyDtoHAsync_v2(staging.0, memory.0, 16, stream.0));
                ok!(cuMemcpyHtoDAsync_v2(memory.0 + 16, staging.0, 16, stream.0));
            }
            assert_eq!(stream.read(memory.0, 8), [19; 8]);
        });
        assert_eq!(found, []);
    }

    fn a_copy_onto_itself_is_refused() {
        only_carelessness_is(Offence::Misuse, |careful| {
            let memory = Memory::new(8);
            status!(cuMemcpyDtoD_v2(memory.0 + if careful { 16 } else { 15 }, memory.0, 16));
            finish();
        });
    }

    fn seeds_choose_different_winners_of_a_race_and_repeat_their_choice() {
        let stand_in = StandIn::exclusive();
        let winner = |seed| {
            stand_in.reset();
            stand_in.set(Setting::Collect(true));
            let _primary = Primary::bind(0);
            stand_in.set(Setting::Seed(seed));
            let (memory, streams) = (Memory::new(1), [(); 3].map(|()| Stream::new()));
            let hold = stand_in.hold_all();
            (0..3).for_each(|index| streams[index].fill(memory.0, index as u32, 1));
            drop(hold);
            finish();
            stand_in.take_objections();
            streams[0].read(memory.0, 1)[0]
        };
        let winners: Vec<_> = (0..30).map(winner).collect();
        assert_eq!(winners.iter().collect::<BTreeSet<_>>().len(), 3);
        assert_eq!((0..30).map(winner).collect::<Vec<_>>(), winners);
    }
);
