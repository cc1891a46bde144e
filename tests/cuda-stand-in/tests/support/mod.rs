//! Thin conveniences over cudarc's raw bindings. Tests pass the driver what they like, on purpose.
#![allow(dead_code, reason = "each test binary uses a part")]

use std::ffi::{CStr, CString, c_void};
use std::process::{Command, Output};
use std::sync::mpsc::{Receiver, Sender, channel};

pub use cudarc::driver::sys::cudaError_enum::*;
pub use cudarc::driver::sys::*;
pub use std::ptr::null_mut;

pub const MIB: usize = 1 << 20;
pub const PTX: &str = include_str!("kernels.ptx");

/// Calls the driver and gives its status.
macro_rules! status {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        #[allow(unused_unsafe, clippy::macro_metavars_in_unsafe)]
        // SAFETY: each test passes pointers to its own live values, or relies on the stand-in to refuse.
        let status = unsafe { $function($($argument),*) };
        status
    }};
}

/// Calls the driver, which must succeed.
macro_rules! ok {
    ($function:ident($($argument:expr),* $(,)?)) => {
        assert_eq!(status!($function($($argument),*)), CUDA_SUCCESS, stringify!($function))
    };
}

/// Calls the driver, which must succeed, and gives what it wrote through its first argument.
macro_rules! get {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut out = std::mem::MaybeUninit::zeroed();
        ok!($function(out.as_mut_ptr(), $($argument),*));
        // SAFETY: the call succeeded, so it wrote the value.
        unsafe { out.assume_init() }
    }};
}

pub mod sharing;

/// Declares tests that need a CUDA driver.
macro_rules! with_driver {
    ($($test:item)*) => {$(
        #[test]
        #[ignore = "run under tests/with-cuda"]
        $test
    )*};
}

/// A device's primary context, bound to this thread.
pub struct Primary {
    pub device: CUdevice,
    pub context: CUcontext,
}

impl Primary {
    pub fn bind(ordinal: i32) -> Self {
        ok!(cuInit(0));
        let device = get!(cuDeviceGet(ordinal));
        let context = get!(cuDevicePrimaryCtxRetain(device));
        ok!(cuCtxPushCurrent_v2(context));
        Self { device, context }
    }

    pub fn attribute(&self, attribute: CUdevice_attribute) -> i32 {
        get!(cuDeviceGetAttribute(attribute, self.device))
    }
}

impl Drop for Primary {
    fn drop(&mut self) {
        status!(cuCtxPopCurrent_v2(&mut null_mut()));
        status!(cuDevicePrimaryCtxRelease_v2(self.device));
    }
}

/// Wraps a handle so that it is released when the test ends.
macro_rules! owned {
    ($($name:ident($handle:ty) $release:ident),*) => {$(
        pub struct $name(pub $handle);

        impl Drop for $name {
            fn drop(&mut self) {
                status!($release(self.0));
            }
        }
    )*};
}

owned! {
    Stream(CUstream) cuStreamDestroy_v2, Event(CUevent) cuEventDestroy_v2,
    Memory(CUdeviceptr) cuMemFree_v2, Pinned(*mut c_void) cuMemFreeHost,
    Module(CUmodule) cuModuleUnload
}

impl Stream {
    pub fn new() -> Self {
        Self(get!(cuStreamCreate(CUstream_flags::CU_STREAM_NON_BLOCKING as u32)))
    }

    pub fn fill(&self, address: CUdeviceptr, value: u32, words: usize) {
        ok!(cuMemsetD32Async(address, value, words, self.0));
    }

    pub fn sync(&self) {
        ok!(cuStreamSynchronize(self.0));
    }

    pub fn record(&self) -> Event {
        let event = Event(get!(cuEventCreate(0)));
        ok!(cuEventRecord(event.0, self.0));
        event
    }

    pub fn wait(&self, event: &Event) {
        ok!(cuStreamWaitEvent(self.0, event.0, 0));
    }

    /// Waits for the stream, and gives the words at `address`.
    pub fn read(&self, address: CUdeviceptr, words: usize) -> Vec<u32> {
        let pinned = Pinned::new(words);
        ok!(cuMemcpyDtoHAsync_v2(pinned.0, address, 4 * words, self.0));
        self.sync();
        pinned.read(words)
    }

    /// Blocks the stream until the result is dropped.
    pub fn gate(&self) -> Sender<()> {
        unsafe extern "C" fn wait(opened: *mut c_void) {
            // SAFETY: this is the box made below, and the function runs once.
            let _ = unsafe { Box::<Receiver<()>>::from_raw(opened.cast()) }.recv();
        }
        let (gate, opened) = channel::<()>();
        ok!(cuLaunchHostFunc(self.0, Some(wait), Box::into_raw(Box::new(opened)).cast()));
        gate
    }
}

impl Memory {
    pub fn new(words: usize) -> Self {
        Self(get!(cuMemAlloc_v2(4 * words)))
    }
}

impl Pinned {
    pub fn new(words: usize) -> Self {
        Self(get!(cuMemHostAlloc(4 * words, CU_MEMHOSTALLOC_DEVICEMAP)))
    }

    pub fn read(&self, words: usize) -> Vec<u32> {
        // SAFETY: tests read no more than they allocated.
        unsafe { std::slice::from_raw_parts(self.0.cast(), words) }.to_vec()
    }

    pub fn write(&self, words: &[u32]) {
        // SAFETY: tests write no more than they allocated.
        unsafe { self.0.cast::<u32>().copy_from(words.as_ptr(), words.len()) }
    }
}

impl Module {
    pub fn new() -> Self {
        Self::load(CString::new(PTX).unwrap().as_bytes_with_nul()).unwrap()
    }

    pub fn load(image: &[u8]) -> Result<Self, CUresult> {
        let mut module = null_mut();
        match status!(cuModuleLoadData(&mut module, image.as_ptr().cast())) {
            CUDA_SUCCESS => Ok(Self(module)),
            error => Err(error),
        }
    }

    pub fn function(&self, name: &CStr) -> CUfunction {
        get!(cuModuleGetFunction(self.0, name.as_ptr()))
    }

    /// Launches a kernel that has no parameters.
    pub fn launch(&self, name: &CStr, grid: [u32; 3], block: [u32; 3], shared: u32) -> CUresult {
        let (function, [gx, gy, gz], [x, y, z]) = (self.function(name), grid, block);
        status!(cuLaunchKernel(
            function,
            gx,
            gy,
            gz,
            x,
            y,
            z,
            shared,
            null_mut(),
            null_mut(),
            null_mut()
        ))
    }

    /// Adds 1 to `count` words, each `stride` words from the last.
    pub fn increment(&self, stream: &Stream, to: u64, from: u64, count: u32, stride: u32) {
        let amount = 1_u32;
        let mut parameters = [pointer(&to), pointer(&from), pointer(&stride), pointer(&amount)];
        let (function, parameters) = (self.function(c"add"), parameters.as_mut_ptr());
        ok!(cuLaunchKernel(function, count, 1, 1, 1, 1, 1, 0, stream.0, parameters, null_mut()));
    }
}

pub fn pointer<T>(value: &T) -> *mut c_void {
    std::ptr::from_ref(value).cast_mut().cast()
}

pub fn on_device(device: CUdevice) -> CUmemLocation {
    CUmemLocation { type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, id: device }
}

pub fn properties(device: CUdevice) -> CUmemAllocationProp {
    // SAFETY: all zeros is the documented starting point, and valid for each field.
    let zeroed = unsafe { std::mem::zeroed() };
    let type_ = CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
    CUmemAllocationProp { type_, location: on_device(device), ..zeroed }
}

pub fn grant(address: CUdeviceptr, bytes: usize, device: CUdevice) {
    let flags = CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    ok!(cuMemSetAccess(address, bytes, &CUmemAccessDesc { location: on_device(device), flags }, 1));
}

/// Maps new memory of device 0, whose handle is released at once. Access is still to be granted.
pub fn map(address: CUdeviceptr, bytes: usize) {
    let handle = get!(cuMemCreate(bytes, &properties(0), 0));
    ok!(cuMemMap(address, bytes, 0, handle, 0));
    ok!(cuMemRelease(handle));
}

/// Runs `body` in a new process that runs only the calling test. That process gets `None`.
pub fn in_child(environment: &[(&str, &str)], body: impl FnOnce()) -> Option<Output> {
    const MARK: &str = "TENURE_TEST_IS_CHILD";
    if std::env::var_os(MARK).is_some() {
        body();
        return None;
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", &test, "--include-ignored", "--nocapture"]).env(MARK, "1");
    let output = child.envs(environment.iter().copied()).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("running 1 test"), "{output:?}");
    Some(output)
}

pub fn passes_in_child(environment: &[(&str, &str)], body: impl FnOnce()) {
    if let Some(output) = in_child(environment, body) {
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}
