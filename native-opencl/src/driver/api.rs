//! The OpenCL library, loaded at run time, and the shapes that its calls have.

use std::sync::LazyLock;

use libloading::Library;
use opencl_sys::cl_function_types::*;

const LIBRARY: &str = if cfg!(windows) {
    "OpenCL.dll"
} else if cfg!(target_os = "macos") {
    "/System/Library/Frameworks/OpenCL.framework/OpenCL"
} else {
    "libOpenCL.so.1"
};

/// `Err` is why the library did not load. It is never unloaded.
pub(crate) static API: LazyLock<Result<Api, String>> = LazyLock::new(|| {
    // SAFETY: the system's OpenCL loader is made to be loaded like this.
    let library = unsafe { Library::new(LIBRARY) };
    library.map(Api::of).map_err(|_| format!("{LIBRARY} did not load"))
});

macro_rules! entries {
    ($($(#[$only:meta])? $name:ident: $type:ty,)*) => {
        /// An entry is `None` if the library is older than it.
        #[allow(non_snake_case)]
        pub(crate) struct Api {
            $($(#[$only])? pub $name: $type,)*
            _library: Library,
        }

        impl Api {
            fn of(library: Library) -> Self {
                Self {
                    // SAFETY: the type is the one that OpenCL's headers give the name.
                    $($(#[$only])? $name: unsafe { library.get::<$type>(stringify!($name)) }
                        .map_or(None, |entry| *entry),)*
                    _library: library,
                }
            }
        }
    };
}

entries! {
    clGetPlatformIDs: clGetPlatformIDs_t,
    clGetPlatformInfo: clGetPlatformInfo_t,
    clGetDeviceIDs: clGetDeviceIDs_t,
    clGetDeviceInfo: clGetDeviceInfo_t,
    clCreateContext: clCreateContext_t,
    clReleaseContext: clReleaseContext_t,
    clCreateCommandQueue: clCreateCommandQueue_t,
    clReleaseCommandQueue: clReleaseCommandQueue_t,
    clFlush: clFlush_t,
    clFinish: clFinish_t,
    clCreateBuffer: clCreateBuffer_t,
    clReleaseMemObject: clReleaseMemObject_t,
    clSVMAlloc: clSVMAlloc_t,
    clSVMFree: clSVMFree_t,
    clCreateProgramWithSource: clCreateProgramWithSource_t,
    clBuildProgram: clBuildProgram_t,
    clGetProgramBuildInfo: clGetProgramBuildInfo_t,
    clReleaseProgram: clReleaseProgram_t,
    clCreateKernel: clCreateKernel_t,
    clGetKernelWorkGroupInfo: clGetKernelWorkGroupInfo_t,
    clSetKernelArg: clSetKernelArg_t,
    clSetKernelArgSVMPointer: clSetKernelArgSVMPointer_t,
    clReleaseKernel: clReleaseKernel_t,
    clEnqueueNDRangeKernel: clEnqueueNDRangeKernel_t,
    clEnqueueMarkerWithWaitList: clEnqueueMarkerWithWaitList_t,
    clEnqueueBarrierWithWaitList: clEnqueueBarrierWithWaitList_t,
    clEnqueueReadBuffer: clEnqueueReadBuffer_t,
    clEnqueueWriteBuffer: clEnqueueWriteBuffer_t,
    clEnqueueCopyBuffer: clEnqueueCopyBuffer_t,
    clEnqueueFillBuffer: clEnqueueFillBuffer_t,
    clEnqueueSVMMemcpy: clEnqueueSVMMemcpy_t,
    clEnqueueSVMMemFill: clEnqueueSVMMemFill_t,
    clEnqueueSVMMigrateMem: clEnqueueSVMMigrateMem_t,
    clWaitForEvents: clWaitForEvents_t,
    clGetEventInfo: clGetEventInfo_t,
    clGetEventProfilingInfo: clGetEventProfilingInfo_t,
    clReleaseEvent: clReleaseEvent_t,
    #[cfg(test)] clCreateUserEvent: clCreateUserEvent_t,
    #[cfg(test)] clSetUserEventStatus: clSetUserEventStatus_t,
}

/// The function of that name.
macro_rules! entry {
    ($name:ident) => {
        ($crate::driver::API.as_ref().ok().and_then(|api| api.$name))
            .ok_or($crate::driver::Status::missing(stringify!($name)))
    };
}

/// A call that returns its status.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {
        entry!($name).and_then(|entry| {
            let _inside = tenure_core::backend::exit::enter();
            $crate::driver::Status::check(stringify!($name), entry($($argument),*))
        })
    };
}

/// A call that returns a new object, which `$release` releases.
macro_rules! create {
    ($name:ident($($argument:expr),*), $release:ident) => {
        entry!($name).and_then(|entry| {
            let _inside = tenure_core::backend::exit::enter();
            let (mut code, release) = (0, entry!($release)?);
            let raw = entry($($argument,)* &mut code);
            $crate::driver::Status::check(stringify!($name), code)?;
            Ok($crate::driver::Owned { raw, release })
        })
    };
}

/// A command, which gives its event. It may come `after` the event of another queue.
macro_rules! enqueue {
    ($name:ident($($argument:expr),*)) => {
        enqueue!($name($($argument),*), after 0, std::ptr::null())
    };
    ($name:ident($($argument:expr),*), after $count:expr, $events:expr) => {
        entry!(clReleaseEvent).and_then(|release| {
            let mut raw = std::ptr::null_mut();
            call!($name($($argument,)* $count, $events, &mut raw))?;
            let handle = $crate::driver::Owned { raw, release };
            Ok($crate::driver::Event { handle, call: stringify!($name) })
        })
    };
}

/// A question, which is asked for the size of its answer and then for the bytes.
macro_rules! ask {
    ($name:ident($($argument:expr),*)) => {{
        let (mut size, none) = (0, std::ptr::null_mut());
        call!($name($($argument,)* 0, none, &mut size)).and_then(|()| {
            let mut answer = vec![0u8; size];
            call!($name($($argument,)* size, answer.as_mut_ptr().cast(), &mut size))?;
            Ok(answer)
        })
    }};
}
