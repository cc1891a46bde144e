//! Classic handles and dma-bufs.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read, Seek, SeekFrom},
    os::{fd::AsFd, unix::fs::FileExt},
    process::{Child, ChildStdout, Command, Stdio},
};

use tenure::{Access, BackendKind, DeviceOptions, Error, HoldKind, cuda::ExportExt};
use tenure_cuda_controls::Setting;

use crate::support::*;

fn python() -> Command {
    let mut python = Command::new("python3");
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/backend/python_peer.py"));
    python
}

/// Another process, which has the words 0 to 15 on device 0.
pub struct Lender {
    process: Child,
    output: BufReader<ChildStdout>,
    pub handle: [u8; 64],
}

impl Lender {
    pub fn start() -> Self {
        let mut process = python().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut output, mut line) =
            (BufReader::new(process.stdout.take().unwrap()), String::new());
        output.read_line(&mut line).unwrap();
        let handle: Vec<u8> = line.split_whitespace().map(|it| it.parse().unwrap()).collect();
        Self { process, output, handle: handle.try_into().unwrap() }
    }

    /// Its words, as it frees them. Its driver objects if the handle is still open.
    pub fn finish(mut self) -> String {
        let mut words = String::new();
        drop(self.process.stdin.take());
        self.output.read_to_string(&mut words).unwrap();
        assert!(self.process.wait().unwrap().success());
        words.trim_end().into()
    }
}

promises! {
    fn a_classic_handle_shows_nvidias_client_one_buffer_and_zeros(stand_in) {
        let (_, queue) = open()?;
        let (mut x, handle) = queue.zeros_with_ipc_handle::<u32>(3)?;
        assert_eq!(queue.read(&x).wait()?, [0; 3]);
        queue.write(&x, &[1, 2, 3])?.wait()?;
        let output = python().arg(handle.map(|byte| format!("{byte:02x}")).concat()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        assert_eq!(String::from_utf8_lossy(&output.stdout), "2097152 False\n");
        assert_eq!(queue.read(&x).wait()?, [2, 4, 6]);

        assert!(matches!(x.donate(), Err(Error::CannotDonate { .. })));
        assert!(matches!(queue.grow(&mut x, 4), Err(Error::CannotGrow { .. })));
        mentions(unsafe { queue.open_ipc_handle::<u32>(&handle, 0, 3) }.unwrap_err(), &["process that made it"]);
        drop(x);
        assert_eq!(stand_in.bytes().of("device"), 0);
    }

    fn a_buffer_with_a_classic_handle_takes_the_pools_idle_memory_or_fails_cleanly(stand_in) {
        stand_in.set(Setting::Memory(8 * MIB));
        let (_, queue) = open()?;
        drop(queue.zeros::<u8>(8 * MIB)?);
        assert_eq!(queue.zeros_with_ipc_handle::<u8>(5 * MIB)?.0.len(), 5 * MIB);
        assert!(queue.zeros_with_ipc_handle::<u8>(0)?.0.is_empty());
        for len in [9 * MIB, u64::MAX] {
            mentions(queue.zeros_with_ipc_handle::<u16>(len).unwrap_err(), &["out of memory"]);
        }
    }

    fn part_of_nvidias_clients_memory_is_opened_and_closed_after_the_work(stand_in) {
        let ((device, queue), (_, far), lender) = (open()?, open_with(&options().index(1))?, Lender::start());
        let (kernel, handle) = (adder(&device)?, &lender.handle);
        for (offset, len, why) in [(4, 16, "64 bytes"), (1 << 40, 0, "64 bytes"), (0, u64::MAX, "64 bytes"), (2, 1, "aligned")] {
            mentions(unsafe { queue.open_ipc_handle::<u32>(handle, offset, len) }.unwrap_err(), &[why]);
        }
        mentions(unsafe { far.open_ipc_handle::<u32>(handle, 0, 1) }.unwrap_err(), &["device 0"]);
        assert!(matches!(unsafe { queue.open_ipc_handle::<u32>(&[0; 64], 0, 1) }, Err(Error::Driver { .. })));

        let x = unsafe { queue.open_ipc_handle::<u32>(handle, 8, 3) }?;
        let byte = unsafe { queue.open_ipc_handle::<u8>(handle, 61, 1) }?;
        assert!(matches!(x.donate(), Err(Error::CannotDonate { .. })));
        let copy = far.zeros(3)?;
        far.transfer(&x, &copy).wait()?;
        assert_eq!(far.read(&copy).wait()?, [2, 3, 4]);
        let ((told, released), held) = (std::sync::mpsc::channel(), hold(stand_in, &queue));
        queue.fill(&byte, 1)?;
        add(&queue, &kernel, &x, 100)?;
        x.on_release(move || told.send(lender.finish()).unwrap())?;
        drop((byte, x, held));
        assert_eq!(released.recv().unwrap(), "0 1 102 103 104 5 6 7 8 9 10 11 12 13 14 271");
        device.idle().wait()?;
    }

    fn a_dma_buf_is_ready_after_the_work_and_shows_one_buffer(stand_in) {
        let (device, queue) = open()?;
        let [x, _neighbour] = [1u8, 2].map(|byte| queue.shareable().upload(&[byte; 4]).unwrap());
        let other = device.new_queue()?;
        let held = hold(stand_in, &other);
        other.fill(&x.view(2..)?, 3)?;
        let mut exported = queue.export_dma_buf(&x.view(1..)?, Access::Write);
        assert!(!exported.is_ready());
        drop(held);
        let exported = exported.wait()?;
        assert_eq!((exported.offset(), exported.lease().byte_len()), (1, 3));
        assert!(matches!(other.fill(&x, 0), Err(Error::Held { by: HoldKind::Lease, .. })));

        // The stand-in's dma-buf is a file, so this plays the other driver.
        let mut file = File::from(exported.as_fd().try_clone_to_owned().unwrap());
        let mut all = vec![9; file.seek(SeekFrom::End(0)).unwrap() as usize];
        file.read_exact_at(&mut all, 0).unwrap();
        assert!(all[..4] == [1, 1, 3, 3] && all[4..].iter().all(|byte| *byte == 0));
        file.write_all_at(&[7], exported.offset()).unwrap();
        drop(exported);
        assert_eq!(other.read(&x).wait()?, [1, 7, 3, 3]);
        assert!(matches!(x.donate(), Err(Error::CannotDonate { .. })));
    }

    fn a_dma_buf_that_would_show_other_buffers_or_that_the_device_lacks_is_refused(stand_in) {
        let (_, queue) = open()?;
        let refusal = |buffer| queue.export_dma_buf::<u8>(buffer, Access::Read).wait().unwrap_err();
        let (own, arena) = (queue.shareable().zeros(4)?, queue.shareable().arena(1024)?);
        let unfit = [queue.zeros(4)?, own.view(..0)?, arena.zeros(4)?];
        for buffer in &unfit {
            assert!(matches!(refusal(buffer), Error::Unsupported { .. }));
        }
        stand_in.set(Setting::DmaBuf(false));
        assert!(matches!(refusal(&own), Error::Unsupported { .. }));
        own.donate()?;
        let host = open_with(&DeviceOptions::new().backend(BackendKind::Host))?.1;
        assert!(matches!(host.zeros_with_ipc_handle::<u8>(1), Err(Error::Unsupported { .. })));
    }
}
