//! The driver's functions, found in the library that cudarc loads.
//!
//! cudarc's own wrappers panic on a missing symbol, and return a closed enum that a newer driver's
//! error code would make undefined. These return a plain number.
#![allow(non_snake_case)]

use std::{
    ffi::{c_char, c_int, c_uint, c_void},
    sync::LazyLock,
};

use cudarc::driver::sys::{
    self, CUDA_MEMCPY2D, CUcontext, CUdevice, CUdeviceptr, CUevent, CUexternalMemory,
    CUexternalSemaphore, CUfunction, CUgraph, CUgraphExec, CUhostFn, CUipcMemHandle, CUkernel,
    CUlibrary, CUstream,
};

use super::{NoDriver, Status, Version};

/// Declares the table. A symbol is spelled as `cuda.h` exports it, with its `_v2`.
macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)*) => {
        #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux shares"))]
        pub(crate) struct Api {
            $(pub(super) $name: unsafe extern "C" fn($($parameter),*) -> Status,)*
            /// The form that drivers of both major versions have, which CUDA 13's header hides.
            pub(super) cuMemPrefetchAsync:
                unsafe extern "C" fn(CUdeviceptr, usize, CUdevice, CUstream) -> Status,
            /// Likewise.
            pub(super) cuEventElapsedTime: unsafe extern "C" fn(*mut f32, CUevent, CUevent) -> Status,
            /// Since CUDA 12.4.
            pub(super) cuKernelGetParamInfo:
                Option<unsafe extern "C" fn(CUkernel, usize, *mut usize, *mut usize) -> Status>,
        }

        impl Api {
            fn find() -> Result<Self, &'static str> {
                // SAFETY: each type is the one that `cuda.h` gives the symbol.
                unsafe {
                    Ok(Self {
                        $($name: symbol(stringify!($name))?,)*
                        cuMemPrefetchAsync: symbol("cuMemPrefetchAsync")?,
                        cuEventElapsedTime: symbol("cuEventElapsedTime")?,
                        cuKernelGetParamInfo: symbol("cuKernelGetParamInfo").ok(),
                    })
                }
            }
        }

        #[cfg(test)]
        pub(super) const SIGNATURES: &[(&str, &[&str])] =
            &[$((stringify!($name), &[$(stringify!($parameter)),*])),*];
    };
}

functions! {
    cuInit(c_uint);
    cuDriverGetVersion(*mut c_int);
    cuGetErrorName(Status, *mut *const c_char);
    cuGetErrorString(Status, *mut *const c_char);

    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut CUdevice, c_int);
    cuDeviceGetName(*mut c_char, c_int, CUdevice);
    cuDeviceGetUuid_v2(*mut Uuid, CUdevice);
    cuDeviceTotalMem_v2(*mut usize, CUdevice);
    cuDeviceGetAttribute(*mut c_int, Enum, CUdevice);
    cuDeviceCanAccessPeer(*mut c_int, CUdevice, CUdevice);

    cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
    cuDevicePrimaryCtxRelease_v2(CUdevice);
    cuCtxPushCurrent_v2(CUcontext);
    cuCtxPopCurrent_v2(*mut CUcontext);
    cuCtxGetDevice(*mut CUdevice);
    cuCtxSynchronize();
    cuCtxEnablePeerAccess(CUcontext, c_uint);
    cuThreadExchangeStreamCaptureMode(*mut Enum);

    cuMemGetInfo_v2(*mut usize, *mut usize);
    cuMemAlloc_v2(*mut CUdeviceptr, usize);
    cuMemAllocManaged(*mut CUdeviceptr, usize, c_uint);
    cuMemFree_v2(CUdeviceptr);
    cuMemHostAlloc(*mut *mut c_void, usize, c_uint);
    cuMemFreeHost(*mut c_void);
    cuMemHostRegister_v2(*mut c_void, usize, c_uint);
    cuMemHostUnregister(*mut c_void);
    cuMemHostGetDevicePointer_v2(*mut CUdeviceptr, *mut c_void, c_uint);
    cuPointerGetAttributes(c_uint, *mut Enum, *mut *mut c_void, CUdeviceptr);

    cuMemGetAllocationGranularity(*mut usize, *const AllocationProperties, Enum);
    cuMemAddressReserve(*mut CUdeviceptr, usize, usize, CUdeviceptr, u64);
    cuMemAddressFree(CUdeviceptr, usize);
    cuMemCreate(*mut u64, usize, *const AllocationProperties, u64);
    cuMemRelease(u64);
    cuMemMap(CUdeviceptr, usize, usize, u64, u64);
    cuMemUnmap(CUdeviceptr, usize);
    cuMemSetAccess(CUdeviceptr, usize, *const AccessGrant, usize);

    cuMemExportToShareableHandle(*mut c_void, u64, Enum, u64);
    cuMemImportFromShareableHandle(*mut u64, *mut c_void, Enum);
    cuMemGetHandleForAddressRange(*mut c_void, CUdeviceptr, usize, Enum, u64);
    cuIpcGetMemHandle(*mut CUipcMemHandle, CUdeviceptr);
    cuIpcOpenMemHandle_v2(*mut CUdeviceptr, CUipcMemHandle, c_uint);
    cuIpcCloseMemHandle(CUdeviceptr);

    cuImportExternalMemory(*mut CUexternalMemory, *const MemoryHandle);
    cuExternalMemoryGetMappedBuffer(*mut CUdeviceptr, CUexternalMemory, *const MappedBuffer);
    cuDestroyExternalMemory(CUexternalMemory);
    cuImportExternalSemaphore(*mut CUexternalSemaphore, *const SemaphoreHandle);
    cuSignalExternalSemaphoresAsync(*const CUexternalSemaphore, *const SignalValue, c_uint, CUstream);
    cuWaitExternalSemaphoresAsync(*const CUexternalSemaphore, *const WaitValue, c_uint, CUstream);
    cuDestroyExternalSemaphore(CUexternalSemaphore);
    cuLaunchHostFunc(CUstream, CUhostFn, *mut c_void);

    cuStreamCreate(*mut CUstream, c_uint);
    cuStreamDestroy_v2(CUstream);
    cuStreamGetCtx(CUstream, *mut CUcontext);
    cuStreamIsCapturing(CUstream, *mut Enum);
    cuStreamSynchronize(CUstream);
    cuStreamWaitEvent(CUstream, CUevent, c_uint);
    cuEventCreate(*mut CUevent, c_uint);
    cuEventDestroy_v2(CUevent);
    cuEventRecord(CUevent, CUstream);
    cuEventQuery(CUevent);
    cuEventSynchronize(CUevent);

    cuStreamBeginCapture_v2(CUstream, Enum);
    cuStreamEndCapture(CUstream, *mut CUgraph);
    cuGraphInstantiateWithFlags(*mut CUgraphExec, CUgraph, u64);
    cuGraphDestroy(CUgraph);
    cuGraphLaunch(CUgraphExec, CUstream);
    cuGraphExecDestroy(CUgraphExec);

    cuMemcpyAsync(CUdeviceptr, CUdeviceptr, usize, CUstream);
    cuMemcpy2DAsync_v2(*const CUDA_MEMCPY2D, CUstream);
    cuMemcpyPeerAsync(CUdeviceptr, CUcontext, CUdeviceptr, CUcontext, usize, CUstream);
    cuMemsetD8Async(CUdeviceptr, u8, usize, CUstream);
    cuMemsetD16Async(CUdeviceptr, u16, usize, CUstream);
    cuMemsetD32Async(CUdeviceptr, c_uint, usize, CUstream);

    cuLibraryLoadData(
        *mut CUlibrary, *const c_void, *mut Enum, *mut *mut c_void, c_uint, *mut Enum,
        *mut *mut c_void, c_uint
    );
    cuLibraryUnload(CUlibrary);
    cuLibraryGetKernel(*mut CUkernel, CUlibrary, *const c_char);
    cuKernelGetFunction(*mut CUfunction, CUkernel);
    cuKernelSetAttribute(Enum, c_int, CUkernel, CUdevice);
    cuFuncGetAttribute(*mut c_int, Enum, CUfunction);
    cuLaunchKernel(
        CUfunction, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, CUstream,
        *mut *mut c_void, *mut *mut c_void
    );
}

/// Any of the driver's enumerations, which newer drivers extend.
pub(super) type Enum = c_uint;
pub(super) type Uuid = [u8; 16];

// cudarc's forms of these structures change with the CUDA version that an application's features pick.

/// `CUmemLocation`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Location {
    pub kind: Enum,
    pub id: c_int,
}

/// `CUmemAllocationProp`.
#[repr(C)]
pub(super) struct AllocationProperties {
    pub kind: Enum,
    pub handle_types: Enum,
    pub location: Location,
    pub win32_metadata: usize,
    pub compression: u8,
    pub is_rdma_capable: u8,
    pub other_flags: [u8; 6],
}

/// `CUmemAccessDesc`.
#[repr(C)]
pub(super) struct AccessGrant {
    pub location: Location,
    pub flags: Enum,
}

/// `CUDA_EXTERNAL_MEMORY_HANDLE_DESC`.
#[repr(C)]
pub(super) struct MemoryHandle {
    pub kind: Enum,
    pub handle: Descriptor,
    pub bytes: u64,
    pub flags: c_uint,
    pub reserved: [c_uint; 16],
}

/// `CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC`.
#[repr(C)]
pub(super) struct SemaphoreHandle {
    pub kind: Enum,
    pub handle: Descriptor,
    pub reserved: [c_uint; 17],
}

/// The union in both, as a file descriptor.
#[repr(C, align(8))]
pub(super) struct Descriptor(pub c_int, pub [c_int; 3]);

/// `CUDA_EXTERNAL_MEMORY_BUFFER_DESC`.
#[repr(C)]
pub(super) struct MappedBuffer {
    pub offset: u64,
    pub bytes: u64,
    pub reserved: [c_uint; 17],
}

/// `CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS`, for a timeline.
#[repr(C)]
pub(super) struct SignalValue(pub u64, pub [u64; 17]);

/// `CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS`, which is the same for a timeline.
pub(super) type WaitValue = SignalValue;

/// The table, or why there is none.
pub(super) fn load() -> Result<&'static Api, NoDriver> {
    static API: LazyLock<Result<Api, NoDriver>> = LazyLock::new(|| {
        // SAFETY: loading NVIDIA's driver has no preconditions.
        if !unsafe { sys::is_culib_present() } {
            let library = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
            return Err(NoDriver::Missing(format!(
                "{library} cannot be loaded; install NVIDIA's driver"
            )));
        }
        Api::find().map_err(|missing| match version_alone() {
            Some((Status::STUB_LIBRARY, _)) => NoDriver::stub(),
            Some((Status::SUCCESS, version)) if version < Version::OLDEST_DRIVER => {
                version.too_old()
            }
            _ => NoDriver::Unfit(format!(
                "the driver's library has no {missing}; reinstall NVIDIA's driver"
            )),
        })
    });
    API.as_ref().map_err(Clone::clone)
}

fn version_alone() -> Option<(Status, Version)> {
    let mut number = 0;
    // SAFETY: the type is that of `cuda.h`, and the call needs no initialisation.
    let status = unsafe {
        symbol::<unsafe extern "C" fn(*mut c_int) -> Status>("cuDriverGetVersion").ok()?(
            &mut number,
        )
    };
    Some((status, Version::of_driver(number)))
}

/// # Safety
/// The library is present, and `F` is the symbol's type.
unsafe fn symbol<F: Copy>(name: &'static str) -> Result<F, &'static str> {
    // SAFETY: as the caller promises. cudarc never closes the library.
    unsafe { sys::culib().get::<F>(name.as_bytes()).map(|found| *found).map_err(|_| name) }
}
