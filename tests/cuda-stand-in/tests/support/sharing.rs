//! Memory as descriptors and handles, and the other process.

use std::io::{BufRead, BufReader};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::process::{Child, Command, Stdio};

use super::*;

pub const DESCRIPTOR: CUmemAllocationHandleType =
    CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

pub fn exportable(device: CUdevice) -> CUmemAllocationProp {
    CUmemAllocationProp { requestedHandleTypes: DESCRIPTOR, ..properties(device) }
}

pub fn page() -> usize {
    let minimum = CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_MINIMUM;
    get!(cuMemGetAllocationGranularity(&exportable(0), minimum))
}

/// A descriptor that the driver has just made.
pub fn own(descriptor: i32) -> OwnedFd {
    // SAFETY: nothing else has it. The clone is closed by `exec`, which the original may not be.
    unsafe { OwnedFd::from_raw_fd(descriptor) }.try_clone().unwrap()
}

pub fn import(descriptor: &impl AsRawFd) -> Result<u64, CUresult> {
    let (mut handle, descriptor) = (0, descriptor.as_raw_fd() as usize as *mut c_void);
    match status!(cuMemImportFromShareableHandle(&mut handle, descriptor, DESCRIPTOR)) {
        CUDA_SUCCESS => Ok(handle),
        error => Err(error),
    }
}

/// A page of memory, mapped for one device.
pub struct Page(pub CUdeviceptr);

impl Page {
    /// Releases `handle`.
    pub fn map(handle: u64, device: CUdevice) -> Self {
        let address = get!(cuMemAddressReserve(page(), 0, 0, 0));
        ok!(cuMemMap(address, page(), 0, handle, 0));
        ok!(cuMemRelease(handle));
        grant(address, page(), device);
        Self(address)
    }

    pub fn exported(device: CUdevice) -> (Self, OwnedFd) {
        let (handle, mut descriptor) = (get!(cuMemCreate(page(), &exportable(device), 0)), -1);
        ok!(cuMemExportToShareableHandle((&raw mut descriptor).cast(), handle, DESCRIPTOR, 0));
        (Self::map(handle, device), own(descriptor))
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        status!(cuMemUnmap(self.0, page()));
        status!(cuMemAddressFree(self.0, page()));
    }
}

pub fn handle_as_text(handle: CUipcMemHandle) -> String {
    handle.reserved.map(|byte| format!("{byte:02x}")).concat()
}

pub fn handle_from_text(text: &str) -> CUipcMemHandle {
    let byte = |at: usize| u8::from_str_radix(&text[2 * at..][..2], 16).unwrap() as _;
    CUipcMemHandle { reserved: std::array::from_fn(byte) }
}

/// The calling test again, in a process that has a part to play. It is killed when this is dropped.
pub struct Peer(Child);

impl Peer {
    pub fn start(part: &str, input: impl Into<Stdio>, environment: &[(&str, &str)]) -> Self {
        let test = std::thread::current().name().unwrap().to_owned();
        let mut peer = Command::new(std::env::current_exe().unwrap());
        peer.args(["--exact", &test, "--include-ignored", "--nocapture"]).env("PART", part);
        Self(
            peer.envs(environment.iter().copied())
                .stdin(input)
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
        )
    }

    /// `None` in the test's own process.
    pub fn part() -> Option<String> {
        std::env::var("PART").ok()
    }

    /// Tells the test that the part is played, and keeps all that this process has until it is killed.
    pub fn linger() -> ! {
        println!("played");
        std::thread::sleep(std::time::Duration::from_secs(60));
        std::process::abort()
    }

    pub fn wait_until_it_lingers(&mut self) {
        let mut lines = BufReader::new(self.0.stdout.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().ends_with("played")), "the peer has failed");
    }

    pub fn finish(mut self) {
        let said = std::io::read_to_string(self.0.stdout.take().unwrap()).unwrap();
        assert!(self.0.wait().unwrap().success() && said.contains("1 passed"), "{said}");
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
