//! The values of `cuda.h` that are passed to the driver.

macro_rules! constants {
    ($($module:ident $prefix:literal { $($name:ident = $value:literal),* $(,)? })*) => {
        $(#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux shares"))]
        pub(crate) mod $module {
            $(pub const $name: u32 = $value;)*
        })*

        #[cfg(test)]
        pub(super) const NAMED: &[(&str, u32)] =
            &[$($((concat!($prefix, stringify!($name)), $value),)*)*];
    };
}

constants! {
    attribute "CU_DEVICE_ATTRIBUTE_" {
        MAX_THREADS_PER_BLOCK = 1,
        MAX_BLOCK_DIM_X = 2, MAX_BLOCK_DIM_Y = 3, MAX_BLOCK_DIM_Z = 4,
        MAX_GRID_DIM_X = 5, MAX_GRID_DIM_Y = 6, MAX_GRID_DIM_Z = 7,
        MAX_SHARED_MEMORY_PER_BLOCK = 8, MAX_PITCH = 11, MULTIPROCESSOR_COUNT = 16, INTEGRATED = 18,
        UNIFIED_ADDRESSING = 41, COMPUTE_CAPABILITY_MAJOR = 75, COMPUTE_CAPABILITY_MINOR = 76,
        MANAGED_MEMORY = 83, CONCURRENT_MANAGED_ACCESS = 89, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97,
        CAN_MAP_HOST_MEMORY = 19, HOST_REGISTER_SUPPORTED = 99,
        VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED = 102, HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED = 103,
        GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED = 110,
        READ_ONLY_HOST_REGISTER_SUPPORTED = 113, DMA_BUF_SUPPORTED = 124,
    }
    event "CU_EVENT_" { BLOCKING_SYNC = 1, DISABLE_TIMING = 2 }
    external "CU_EXTERNAL_" {
        MEMORY_HANDLE_TYPE_OPAQUE_FD = 1, SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD = 9,
    }
    external_memory "CUDA_EXTERNAL_MEMORY_" { DEDICATED = 1 }
    function "CU_FUNC_ATTRIBUTE_" {
        MAX_THREADS_PER_BLOCK = 0, SHARED_SIZE_BYTES = 1, MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
    }
    host "CU_MEMHOSTALLOC_" { PORTABLE = 1, DEVICEMAP = 2 }
    ipc "CU_IPC_MEM_" { LAZY_ENABLE_PEER_ACCESS = 1 }
    jit "CU_JIT_" { ERROR_LOG_BUFFER = 5, ERROR_LOG_BUFFER_SIZE_BYTES = 6 }
    memory "CU_MEM_" {
        ATTACH_GLOBAL = 1, ALLOCATION_TYPE_PINNED = 1, HANDLE_TYPE_NONE = 0,
        LOCATION_TYPE_DEVICE = 1, ACCESS_FLAGS_PROT_READWRITE = 3,
        ALLOC_GRANULARITY_MINIMUM = 0, ALLOC_GRANULARITY_RECOMMENDED = 1,
        HANDLE_TYPE_POSIX_FILE_DESCRIPTOR = 1, RANGE_HANDLE_TYPE_DMA_BUF_FD = 1,
    }
    memory_type "CU_MEMORYTYPE_" { HOST = 1 }
    pointer "CU_POINTER_ATTRIBUTE_" {
        MEMORY_TYPE = 2, IS_MANAGED = 8, DEVICE_ORDINAL = 9, RANGE_START_ADDR = 11, RANGE_SIZE = 12,
    }
    register "CU_MEMHOSTREGISTER_" { PORTABLE = 1, DEVICEMAP = 2, READ_ONLY = 8 }
    stream "CU_STREAM_" { NON_BLOCKING = 1, CAPTURE_STATUS_NONE = 0, CAPTURE_MODE_RELAXED = 2 }
}
