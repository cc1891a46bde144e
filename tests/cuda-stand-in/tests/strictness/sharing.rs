//! Mistakes with memory that has more than one address, and devices that go by other numbers.

use std::io::stdin;
use std::process::{Command, Stdio};

use crate::support::sharing::*;
use crate::*;

fn uuid(device: CUdevice) -> String {
    get!(cuDeviceGetUuid(device)).bytes.map(|byte| format!("{byte:02x}")).concat()
}

with_driver!(
    fn two_mappings_of_one_allocation_race_as_one_does() {
        only_carelessness_is(Offence::Race, |careful| {
            let (first, descriptor) = Page::exported(0);
            let (second, streams) =
                (Page::map(import(&descriptor).unwrap(), 0), [(); 2].map(|()| Stream::new()));
            streams[0].fill(first.0, 1, 4);
            if careful {
                streams[1].wait(&streams[0].record());
            }
            streams[1].fill(second.0, 2, 4);
            finish();
        });
    }

    fn exportable_memory_starts_as_junk() {
        let (_stand_in, _primary) = (StandIn::exclusive(), Primary::bind(0));
        let last = |page: &Page| page.0 + crate::support::sharing::page() as u64 - 4;
        assert_ne!(Stream::new().read(last(&Page::exported(0).0), 1), [0]);
    }

    fn memory_stays_with_its_device_whatever_number_a_process_gives_that() {
        let stand_in = StandIn::exclusive();
        stand_in.set(Setting::PeerAccess(false));
        let _primary = Primary::bind(0);
        match Peer::part().as_deref() {
            Some("blind") => {
                assert_eq!(get!(cuDeviceGetCount()), 1);
                assert_eq!(import(&stdin()), Err(CUDA_ERROR_NOT_SUPPORTED));
            }
            Some(home) => {
                let handle = import(&stdin()).unwrap();
                assert_eq!(get!(cuMemGetAllocationPropertiesFromHandle(handle)).location.id, 1);
                assert!(uuid(1) == home && uuid(0) != home);
                let (mapped, flags) =
                    (Page::map(handle, 1), CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READ);
                let wrong = CUmemAccessDesc { location: on_device(0), flags };
                assert_eq!(
                    status!(cuMemSetAccess(mapped.0, page(), &wrong, 1)),
                    CUDA_ERROR_INVALID_DEVICE
                );
            }
            None => {
                let (descriptor, other) = (Page::exported(0).1, format!("GPU-{}", uuid(1)));
                for (part, list) in [(&*uuid(0), "1,0"), ("blind", "1,7,0"), ("blind", &other)] {
                    let visible = [("CUDA_VISIBLE_DEVICES", list)];
                    Peer::start(part, descriptor.try_clone().unwrap(), &visible).finish();
                }
            }
        }
    }

    fn freeing_memory_whose_classic_handle_is_open_is_noticed() {
        let (stand_in, _primary) = (StandIn::exclusive(), Primary::bind(0));
        if let Some(part) = Peer::part() {
            let (handle, is_stale) = (handle_from_text(&part), part.ends_with("stale"));
            let expected = if is_stale { CUDA_ERROR_INVALID_HANDLE } else { CUDA_SUCCESS };
            assert_eq!(status!(cuIpcOpenMemHandle_v2(&mut 0, handle, 1)), expected);
            Peer::linger();
        }
        stand_in.set(Setting::Collect(true));
        let memory = Memory::new(4);
        let handle = handle_as_text(get!(cuIpcGetMemHandle(memory.0)));
        let mut peer = Peer::start(&handle, Stdio::null(), &[]);
        peer.wait_until_it_lingers();
        drop(memory);
        let offences: Vec<_> = stand_in.take_objections().iter().map(|it| it.offence).collect();
        assert_eq!(offences, [Offence::Misuse]);
        Peer::start(&(handle + "stale"), Stdio::null(), &[]).wait_until_it_lingers();
    }

    fn without_host_pointers_a_kernel_must_use_the_device_pointer() {
        let scenario = |careful| {
            offences(|stand_in| {
                stand_in.set(Setting::HostPointers(false));
                let (mut words, stream, module) = ([1_u32, 2], Stream::new(), Module::new());
                let start = words.as_mut_ptr().cast();
                ok!(cuMemHostRegister_v2(start, 8, CU_MEMHOSTREGISTER_DEVICEMAP));
                let address = if careful {
                    get!(cuMemHostGetDevicePointer_v2(start, 0))
                } else {
                    start as u64
                };
                module.increment(&stream, address, address, 1, 1);
                status!(cuStreamSynchronize(stream.0));
                status!(cuMemHostUnregister(start));
                assert_eq!(words[0], 1 + u32::from(careful));
            })
        };
        assert_eq!((scenario(true), scenario(false)), (vec![], vec![Offence::BadAddress]));
    }

    fn read_only_pages_are_registered_only_as_such_and_never_written() {
        static WORDS: [u32; 2] = [1, 2];
        only_carelessness_is(Offence::WrongContext, |careful| {
            let (start, stream) = (pointer(&WORDS), Stream::new());
            assert_eq!(status!(cuMemHostRegister_v2(start, 8, 0)), CUDA_ERROR_INVALID_VALUE);
            ok!(cuMemHostRegister_v2(start, 8, CU_MEMHOSTREGISTER_READ_ONLY));
            assert_eq!(stream.read(start as u64, 2), WORDS);
            if !careful {
                status!(cuMemsetD32Async(start as u64, 0, 1, stream.0));
            }
            ok!(cuMemHostUnregister(start));
        });
    }

    fn nvidias_python_client_is_the_other_process() {
        let (_stand_in, _primary) = (StandIn::exclusive(), Primary::bind(0));
        let ((mapped, descriptor), plain, stream) =
            (Page::exported(0), Memory::new(2), Stream::new());
        stream.fill(mapped.0, 1, 2);
        stream.fill(plain.0, 2, 2);
        stream.sync();
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/strictness/python_client.py");
        let handle = handle_as_text(get!(cuIpcGetMemHandle(plain.0)));
        let output =
            Command::new("python3").args([script, &handle]).stdin(descriptor).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        assert_eq!([mapped.0, plain.0].map(|it| stream.read(it, 2)), [[2, 1], [2, 1]]);
    }
);
