use crate::*;

with_driver!(
    fn freeing_pinned_memory_in_flight_is_noticed() {
        only_carelessness_is(Offence::InFlight, |careful| {
            let (memory, staging, stream) = (Memory::new(4), Pinned::new(4), Stream::new());
            ok!(cuMemcpyHtoDAsync_v2(memory.0, staging.0, 16, stream.0));
            if careful {
                stream.sync();
            }
            drop(staging);
            finish();
        });
    }

    fn freeing_is_no_way_to_wait_even_for_work_that_has_run() {
        only_carelessness_is(Offence::InFlight, |careful| {
            let (memory, stream) = (Memory::new(4), Stream::new());
            stream.fill(memory.0, 1, 4);
            std::thread::sleep(std::time::Duration::from_millis(5));
            if careful {
                stream.sync();
            }
        });
    }

    fn unmapping_in_flight_is_noticed() {
        only_carelessness_is(Offence::InFlight, |careful| {
            let (base, stream) = (get!(cuMemAddressReserve(2 * MIB, 0, 0, 0)), Stream::new());
            map(base, 2 * MIB);
            grant(base, 2 * MIB, 0);
            stream.fill(base, 1, 4);
            if careful {
                stream.sync();
            }
            ok!(cuMemUnmap(base, 2 * MIB));
            ok!(cuMemAddressFree(base, 2 * MIB));
        });
    }

    fn a_stream_ordered_free_must_follow_other_streams_too() {
        only_carelessness_is(Offence::InFlight, |careful| {
            let (owner, user) = (Stream::new(), Stream::new());
            let address = get!(cuMemAllocAsync(16, owner.0));
            user.wait(&owner.record());
            user.fill(address, 1, 4);
            if careful {
                owner.wait(&user.record());
            }
            ok!(cuMemFreeAsync(address, owner.0));
        });
    }

    fn unloading_a_module_in_flight_is_noticed() {
        only_carelessness_is(Offence::InFlight, |careful| {
            let module = Module::new();
            assert_eq!(module.launch(c"nothing", [1; 3], [1; 3], 0), CUDA_SUCCESS);
            if careful {
                finish();
            }
        });
    }

    fn freed_memory_cannot_be_used_or_freed_again() {
        let found = offences(|_| {
            let (memory, freed, freed_pinned) =
                (Memory::new(4), Memory::new(4).0, Pinned::new(4).0);
            assert_ne!(Memory::new(4).0, freed);
            assert_eq!(status!(cuMemsetD8_v2(freed, 0, 1)), CUDA_ERROR_INVALID_VALUE);
            assert_eq!(status!(cuMemFree_v2(freed)), CUDA_ERROR_INVALID_VALUE);
            assert_eq!(
                status!(cuMemcpyHtoD_v2(memory.0, freed_pinned, 4)),
                CUDA_ERROR_INVALID_VALUE
            );
        });
        assert_eq!(found, [Offence::BadAddress; 3]);
    }

    fn a_kernel_cannot_use_memory_that_was_remapped_under_it() {
        let found = offences(|stand_in| {
            let (module, stream) = (Module::new(), Stream::new());
            let base = get!(cuMemAddressReserve(2 * MIB, 0, 0, 0));
            map(base, 2 * MIB);
            grant(base, 2 * MIB, 0);
            let hold = stand_in.hold_all();
            module.increment(&stream, base, base, 1, 1);
            ok!(cuMemUnmap(base, 2 * MIB));
            map(base, 2 * MIB);
            grant(base, 2 * MIB, 0);
            drop(hold);
            assert_eq!(status!(cuCtxSynchronize()), CUDA_ERROR_ILLEGAL_ADDRESS);
            status!(cuMemUnmap(base, 2 * MIB));
            ok!(cuMemAddressFree(base, 2 * MIB));
        });
        assert_eq!(found, [Offence::BadAddress]);
    }

    fn one_word_beyond_an_allocation_is_out_of_bounds() {
        only_carelessness_is(Offence::BadAddress, |careful| {
            let (module, memory, stream) = (Module::new(), Memory::new(3), Stream::new());
            module.increment(&stream, memory.0, memory.0, if careful { 3 } else { 4 }, 1);
            let expected = if careful { CUDA_SUCCESS } else { CUDA_ERROR_ILLEGAL_ADDRESS };
            assert_eq!(status!(cuCtxSynchronize()), expected);
        });
        only_carelessness_is(Offence::BadAddress, |careful| {
            let memory = Memory::new(3);
            status!(cuMemsetD8_v2(memory.0, 0, if careful { 12 } else { 13 }));
            finish();
        });
    }

    fn a_destroyed_handle_is_never_valid_again() {
        let found = offences(|_| {
            let stale = Stream::new().0;
            let _successor = Stream::new();
            assert_eq!(status!(cuStreamSynchronize(stale)), CUDA_ERROR_INVALID_HANDLE);
        });
        assert_eq!(found, [Offence::BadHandle]);
    }

    fn a_stream_needs_its_own_context_bound() {
        only_carelessness_is(Offence::WrongContext, |careful| {
            let (memory, stream) = (Memory::new(1), Stream::new());
            let bound = Primary::bind(if careful { 0 } else { 1 });
            status!(cuMemsetD8Async(memory.0, 0, 4, stream.0));
            drop(bound);
            finish();
        });
    }

    fn a_kernel_reaches_another_device_only_through_peer_access() {
        only_carelessness_is(Offence::WrongContext, |careful| {
            let (home, memory) = (get!(cuCtxGetCurrent()), Memory::new(1));
            let _away = Primary::bind(1);
            if careful {
                ok!(cuCtxEnablePeerAccess(home, 0));
            }
            let (module, stream) = (Module::new(), Stream::new());
            module.increment(&stream, memory.0, memory.0, 1, 1);
            assert_eq!(status!(cuCtxSynchronize()) == CUDA_SUCCESS, careful);
        });
    }

    fn mapped_memory_needs_access_granted() {
        only_carelessness_is(Offence::WrongContext, |careful| {
            let base = get!(cuMemAddressReserve(2 * MIB, 0, 0, 0));
            map(base, 2 * MIB);
            grant(base, 2 * MIB, if careful { 0 } else { 1 });
            status!(cuMemsetD8_v2(base, 0, 1));
            finish();
            ok!(cuMemUnmap(base, 2 * MIB));
            ok!(cuMemAddressFree(base, 2 * MIB));
        });
    }

    fn only_a_peer_copy_reads_another_devices_mapping_without_access() {
        only_carelessness_is(Offence::WrongContext, |careful| {
            let (home, base) =
                (get!(cuCtxGetCurrent()), get!(cuMemAddressReserve(2 * MIB, 0, 0, 0)));
            map(base, 2 * MIB);
            grant(base, 2 * MIB, 0);
            let away = Primary::bind(1);
            let target = Memory::new(1);
            match careful {
                true => ok!(cuMemcpyPeer(target.0, away.context, base, home, 4)),
                false => _ = status!(cuMemcpyDtoD_v2(target.0, base, 4)),
            }
            finish();
            ok!(cuMemUnmap(base, 2 * MIB));
            ok!(cuMemAddressFree(base, 2 * MIB));
        });
    }

    fn a_graph_does_not_keep_its_memory_alive() {
        only_carelessness_is(Offence::BadAddress, |careful| {
            let (memory, stream, mut graph) = (Memory::new(1), Stream::new(), null_mut());
            ok!(cuStreamBeginCapture_v2(
                stream.0,
                CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL
            ));
            stream.fill(memory.0, 1, 1);
            ok!(cuStreamEndCapture(stream.0, &mut graph));
            let executable = get!(cuGraphInstantiateWithFlags(graph, 0));
            let _kept = careful.then_some(memory);
            status!(cuGraphLaunch(executable, stream.0));
            finish();
            ok!(cuGraphExecDestroy(executable));
            ok!(cuGraphDestroy(graph));
        });
    }

    fn what_outlives_its_context_is_a_leak() {
        only_carelessness_is(Offence::Leak, |careful| {
            let stream = Stream::new();
            if !careful {
                std::mem::forget(stream);
            }
        });
    }

    fn a_host_function_may_not_call_the_driver() {
        unsafe extern "C" fn call_back_in(_: *mut std::ffi::c_void) {
            status!(cuDeviceGetCount(&mut 0));
        }
        let found = offences(|_| {
            ok!(cuLaunchHostFunc(null_mut(), Some(call_back_in), null_mut()));
            finish();
        });
        assert_eq!(found, [Offence::Misuse]);
    }

    fn fresh_memory_holds_junk() {
        let _stand_in = StandIn::exclusive();
        let _primary = Primary::bind(0);
        let (memory, pinned) = (Memory::new(MIB), Pinned::new(MIB));
        for words in [Stream::new().read(memory.0, MIB), pinned.read(MIB)] {
            assert!(words.into_iter().all(|word| f32::from_bits(word).is_nan()));
        }
    }
);
