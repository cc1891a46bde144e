//! Handles, callbacks and structures.

use super::*;

pub type CUdevice = i32;
pub type CUdeviceptr = u64;
pub type CUmemGenericAllocationHandle = u64;
pub type CUhostFn = Option<unsafe extern "C" fn(usize)>;
pub type CUstreamCallback = Option<unsafe extern "C" fn(CUstream, CUresult, usize)>;

/// A C `char`, whose sign depends on the machine.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Char(pub u8);

spelled! {
    std::ffi::c_void = "void", Char = "char", u8 = "unsigned char", u16 = "unsigned short", i32 = "int",
    u32 = "unsigned", u64 = "unsigned long long", usize = "size_t", f32 = "float",
    CUhostFn = "CUhostFn", CUstreamCallback = "CUstreamCallback", [u8; 16] = "CUuuid",
}

/// Values of a pointer's size that the stand-in never follows.
macro_rules! handles {
    ($($type:ident)*) => {$(
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $type(pub u64);

        spelled!($type = stringify!($type));
    )*};
}

handles! {
    CUcontext CUstream CUevent CUmodule CUfunction CUmemoryPool CUgraph CUgraphExec CUgraphNode
    CUarray CUlibrary CUkernel cuuint64_t CUexternalMemory CUexternalSemaphore
}

impl CUstream {
    pub const LEGACY: Self = Self(1);
    pub const PER_THREAD: Self = Self(2);
}

pub const CU_DEVICE_CPU: CUdevice = -1;

macro_rules! structures {
    ($($type:ident { $($field:ident: $field_type:ty),* $(,)? })*) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy)]
            pub struct $type {
                $(pub $field: $field_type),*
            }

            spelled!($type = stringify!($type));
        )*

        /// What must hold in C for the layouts to agree.
        #[cfg(test)]
        pub(super) fn layout_claims() -> Vec<String> {
            let mut claims = Vec::new();
            $(
                let name = stringify!($type);
                claims.push(format!("sizeof({name}) == {}", size_of::<$type>()));
                claims.push(format!("alignof({name}) == {}", align_of::<$type>()));
                $(
                    let field = stringify!($field).trim_start_matches("r#");
                    let offset = std::mem::offset_of!($type, $field);
                    claims.push(format!("offsetof({name}, {field}) == {offset}"));
                    claims.push(format!("sizeof({name}::{field}) == {}", size_of::<$field_type>()));
                )*
            )*
            claims
        }
    };
}

structures! {
    CUmemLocation { r#type: CUmemLocationType, id: i32 }
    CUmemAccessDesc { location: CUmemLocation, flags: CUmemAccess_flags }
    CUmemAllocationProp {
        r#type: CUmemAllocationType,
        requestedHandleTypes: CUmemAllocationHandleType,
        location: CUmemLocation,
        win32HandleMetaData: usize,
        allocFlags: [u8; 8],
    }
    CUDA_EXTERNAL_MEMORY_HANDLE_DESC {
        r#type: CUexternalMemoryHandleType, handle: [u64; 2], size: u64, flags: u32, reserved: [u32; 16],
    }
    CUDA_EXTERNAL_MEMORY_BUFFER_DESC { offset: u64, size: u64, flags: u32, reserved: [u32; 16] }
    CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC {
        r#type: CUexternalSemaphoreHandleType, handle: [u64; 2], flags: u32, reserved: [u32; 16],
    }
    CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS { params: [u64; 9], flags: u32, reserved: [u32; 16] }
    CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS { params: [u64; 9], flags: u32, reserved: [u32; 16] }
    CUipcMemHandle { reserved: [u8; 64] }
    CUexecAffinityParam { r#type: u32, param: u32 }
    CUctxCreateParams { execAffinityParams: usize, numExecAffinityParams: i32, cigParams: usize }
    CUDA_MEMCPY2D {
        srcXInBytes: usize, srcY: usize, srcMemoryType: CUmemorytype, srcHost: u64,
        srcDevice: CUdeviceptr, srcArray: CUarray, srcPitch: usize,
        dstXInBytes: usize, dstY: usize, dstMemoryType: CUmemorytype, dstHost: u64,
        dstDevice: CUdeviceptr, dstArray: CUarray, dstPitch: usize,
        WidthInBytes: usize, Height: usize,
    }
}
