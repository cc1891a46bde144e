//! Memory in more than one process.

use std::io::{Seek, SeekFrom, stdin};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use crate::device;
use crate::support::sharing::*;
use crate::support::*;

const LAZY: u32 = CUipcMem_flags::CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS as u32;

/// Has `act` use a message of one byte that has room for one descriptor, and gives what is there then.
fn with_message(descriptor: i32, act: impl FnOnce(&mut libc::msghdr) -> isize) -> i32 {
    #[repr(C)]
    struct Rights(libc::cmsghdr, i32);
    let mut byte = 0_u8;
    let mut data = libc::iovec { iov_base: (&raw mut byte).cast(), iov_len: 1 };
    // SAFETY: zeros are valid for both.
    let (mut message, mut rights): (libc::msghdr, Rights) = unsafe { std::mem::zeroed() };
    (rights.0.cmsg_level, rights.0.cmsg_type) = (libc::SOL_SOCKET, libc::SCM_RIGHTS);
    (rights.0.cmsg_len, rights.1) = ((size_of::<libc::cmsghdr>() + 4) as _, descriptor);
    (message.msg_iov, message.msg_iovlen) = (&mut data, 1);
    (message.msg_control, message.msg_controllen) =
        ((&raw mut rights).cast(), size_of::<Rights>() as _);
    assert_eq!(act(&mut message), 1);
    rights.1
}

fn send(socket: &impl AsRawFd, descriptor: &OwnedFd) {
    // SAFETY: the message is whole.
    with_message(descriptor.as_raw_fd(), |it| unsafe { libc::sendmsg(socket.as_raw_fd(), it, 0) });
}

fn receive(socket: &impl AsRawFd) -> OwnedFd {
    // SAFETY: the message is whole.
    own(with_message(-1, |it| unsafe { libc::recvmsg(socket.as_raw_fd(), it, 0) }))
}

with_driver!(
    fn another_process_reads_and_writes_through_a_descriptor() {
        let _device = device();
        let stream = Stream::new();
        if Peer::part().is_some() {
            let (page, module) = (Page::map(import(&stdin()).unwrap(), 0), Module::new());
            module.increment(&stream, page.0, page.0, 2, 1);
            return stream.sync();
        }
        let (page, descriptor) = Page::exported(0);
        stream.fill(page.0, 7, 3);
        stream.sync();
        Peer::start("importer", descriptor, &[]).finish();
        assert_eq!(stream.read(page.0, 3), [8, 8, 7]);
    }

    // This follows from what `cuda.h` says of lifetimes, though it does not speak of a killed process.
    fn memory_outlives_an_exporter_that_is_killed() {
        let _device = device();
        let stream = Stream::new();
        if Peer::part().is_some() {
            let (page, descriptor) = Page::exported(0);
            stream.fill(page.0, 9, 2);
            stream.sync();
            send(&stdin(), &descriptor);
            Peer::linger();
        }
        let (here, there) = UnixStream::pair().unwrap();
        let exporter = Peer::start("exporter", OwnedFd::from(there), &[]);
        let descriptor = receive(&here);
        let early = Page::map(import(&descriptor).unwrap(), 0);
        drop(exporter);
        assert_eq!(stream.read(early.0, 2), [9, 9]);
        drop(early);
        let late = Page::map(import(&descriptor).unwrap(), 0);
        drop(descriptor);
        assert_eq!(stream.read(late.0, 2), [9, 9]);
    }

    fn the_exporting_process_can_import_too() {
        let _device = device();
        let ((first, descriptor), stream) = (Page::exported(0), Stream::new());
        let handle = import(&descriptor).unwrap();
        assert_eq!(get!(cuMemGetAllocationPropertiesFromHandle(handle)).location.id, 0);
        let second = Page::map(handle, 0);
        stream.fill(first.0, 3, 2);
        stream.sync();
        drop((first, descriptor));
        assert_eq!(stream.read(second.0, 2), [3, 3]);
    }

    fn only_what_was_created_for_it_is_exported_and_no_more_than_that_is_mapped() {
        let _device = device();
        let (private, mut out) = (get!(cuMemCreate(page(), &properties(0), 0)), -1_i32);
        let out = (&raw mut out).cast();
        assert_ne!(
            status!(cuMemExportToShareableHandle(out, private, DESCRIPTOR, 0)),
            CUDA_SUCCESS
        );
        ok!(cuMemRelease(private));
        assert!(import(&std::fs::File::open("/dev/null").unwrap()).is_err());

        let handle = import(&Page::exported(0).1).unwrap();
        let address = get!(cuMemAddressReserve(2 * page(), 0, 0, 0));
        assert_ne!(status!(cuMemMap(address, 2 * page(), 0, handle, 0)), CUDA_SUCCESS);
        ok!(cuMemAddressFree(address, 2 * page()));
        ok!(cuMemRelease(handle));
    }

    fn a_classic_handle_opens_in_another_process_alone_and_opens_are_counted() {
        let _device = device();
        let stream = Stream::new();
        if let Some(handle) = Peer::part() {
            let [first, second] =
                [(); 2].map(|()| get!(cuIpcOpenMemHandle_v2(handle_from_text(&handle), LAZY)));
            assert_eq!(first, second);
            ok!(cuIpcCloseMemHandle(first));
            assert_eq!(stream.read(second, 3), [4; 3]);
            stream.fill(second, 5, 2);
            stream.sync();
            return ok!(cuIpcCloseMemHandle(second));
        }
        let memory = Memory::new(3);
        stream.fill(memory.0, 4, 3);
        let handle = get!(cuIpcGetMemHandle(memory.0));
        stream.sync();
        assert_ne!(status!(cuIpcOpenMemHandle_v2(&mut 0, handle, LAZY)), CUDA_SUCCESS);
        Peer::start(&handle_as_text(handle), Stdio::null(), &[]).finish();
        assert_eq!(stream.read(memory.0, 3), [5, 5, 4]);
        let mapped = Page::exported(0).0;
        assert_ne!(status!(cuIpcGetMemHandle(&mut { handle }, mapped.0)), CUDA_SUCCESS);
    }

    fn a_dma_buf_has_the_size_of_its_range_where_the_device_makes_one() {
        let (primary, _turn) = &device();
        let (memory, mut descriptor) = (Page::exported(0).0, -1_i32);
        let (out, kind) = (
            (&raw mut descriptor).cast(),
            CUmemRangeHandleType::CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD,
        );
        let export =
            |start, bytes| status!(cuMemGetHandleForAddressRange(out, start, bytes, kind, 0));
        assert_ne!(export(memory.0 + 256, 4096), CUDA_SUCCESS);
        let has_it =
            primary.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED) != 0;
        assert_eq!(export(memory.0, page()) == CUDA_SUCCESS, has_it);
        if has_it {
            let size = std::fs::File::from(own(descriptor)).seek(SeekFrom::End(0)).unwrap();
            assert_eq!(size, page() as u64);
        }
    }
);
