//! The driver's error codes, and what each means for the device.

use std::fmt;

use opencl_sys::{self as codes, cl_int};
use tenure_core::backend::Fault;

/// A call that failed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Status {
    pub call: &'static str,
    pub code: cl_int,
}

/// No status of OpenCL's: the library lacks the call.
const MISSING: cl_int = cl_int::MIN;

impl Status {
    pub fn check(call: &'static str, code: cl_int) -> Result<(), Self> {
        if code == codes::CL_SUCCESS { Ok(()) } else { Err(Self { call, code }) }
    }

    pub fn missing(call: &'static str) -> Self {
        Self { call, code: MISSING }
    }
}

macro_rules! named {
    ($($name:ident),* $(,)?) => { &[$((codes::$name, stringify!($name))),*] };
}

/// The codes that this backend's calls can give.
const NAMES: &[(cl_int, &str)] = named![
    CL_DEVICE_NOT_FOUND,
    CL_DEVICE_NOT_AVAILABLE,
    CL_COMPILER_NOT_AVAILABLE,
    CL_MEM_OBJECT_ALLOCATION_FAILURE,
    CL_OUT_OF_RESOURCES,
    CL_OUT_OF_HOST_MEMORY,
    CL_MEM_COPY_OVERLAP,
    CL_BUILD_PROGRAM_FAILURE,
    CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
    CL_INVALID_VALUE,
    CL_INVALID_PLATFORM,
    CL_INVALID_DEVICE,
    CL_INVALID_CONTEXT,
    CL_INVALID_COMMAND_QUEUE,
    CL_INVALID_MEM_OBJECT,
    CL_INVALID_BUILD_OPTIONS,
    CL_INVALID_PROGRAM_EXECUTABLE,
    CL_INVALID_KERNEL_NAME,
    CL_INVALID_ARG_INDEX,
    CL_INVALID_ARG_VALUE,
    CL_INVALID_ARG_SIZE,
    CL_INVALID_KERNEL_ARGS,
    CL_INVALID_WORK_GROUP_SIZE,
    CL_INVALID_WORK_ITEM_SIZE,
    CL_INVALID_EVENT_WAIT_LIST,
    CL_INVALID_EVENT,
    CL_INVALID_OPERATION,
    CL_INVALID_BUFFER_SIZE,
    CL_INVALID_GLOBAL_WORK_SIZE,
    CL_CONTEXT_TERMINATED_KHR,
];

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { call, code } = *self;
        match NAMES.iter().find(|(known, _)| *known == code) {
            Some((_, name)) => write!(f, "{call} failed with {name} ({code})"),
            None if code == MISSING => write!(f, "the OpenCL library has no {call}"),
            None => write!(f, "{call} failed with code {code}"),
        }
    }
}

impl From<Status> for Fault {
    fn from(status: Status) -> Self {
        match status.code {
            codes::CL_MEM_OBJECT_ALLOCATION_FAILURE | codes::CL_OUT_OF_HOST_MEMORY => {
                Self::OutOfMemory
            }
            // Tenure's contexts and queues are valid, until a driver takes them down after a fault.
            codes::CL_DEVICE_NOT_AVAILABLE
            | codes::CL_CONTEXT_TERMINATED_KHR
            | codes::CL_INVALID_CONTEXT
            | codes::CL_INVALID_COMMAND_QUEUE
            | codes::CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => Self::Lost(status.to_string()),
            _ => Self::Refused(status.to_string()),
        }
    }
}
