//! Loaded code.
//!
//! Kernels come from libraries, not modules: such a kernel takes its context from the stream, so
//! a launch is one call on any thread.

use std::{
    ffi::{CStr, CString, c_void},
    ptr::{self, NonNull, null_mut},
    sync::{Arc, mpsc},
    thread::{self, JoinHandle},
};

use cudarc::driver::sys::{CUkernel, CUlibrary};
use parking_lot::Mutex;
use tenure_core::backend::Fault;

use super::{
    Api, Context, Failure, Status, Version, attribute,
    constants::{function, jit},
    is_forked,
};

const LOG_BYTES: usize = 4096;

/// How a kernel is launched.
pub(crate) struct Shape<'a> {
    pub entry: &'a str,
    /// The size of each parameter.
    pub parameters: &'a [usize],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

pub(crate) enum LoadError {
    /// The driver cannot use the image, for this reason.
    Image(String),
    /// The PTX is newer than the driver.
    TooNew,
    Other(Fault),
}

impl From<Fault> for LoadError {
    fn from(fault: Fault) -> Self {
        Self::Other(fault)
    }
}

/// A kernel that is ready to launch. Whoever launches it keeps it until that work is done.
pub(crate) struct Function {
    library: Option<Library>,
    unloader: Arc<Unloader>,
    pub(super) kernel: CUkernel,
    pub(super) block: [u32; 3],
    pub(super) shared_bytes: u32,
}

// SAFETY: a kernel's handle may be used on any thread.
unsafe impl Send for Function {}
// SAFETY: and on several at once. The log is read only while loading.
unsafe impl Sync for Function {}

impl Function {
    /// `image` is a CUBIN that NVRTC made, or PTX that ends in NUL.
    pub fn load(
        unloader: &Arc<Unloader>,
        image: &[u8],
        shape: &Shape<'_>,
    ) -> Result<Self, LoadError> {
        let (context, &Shape { block, shared_bytes, .. }) = (&unloader.context, shape);
        let missing = || {
            let entry = shape.entry;
            mismatch(format!("it has no kernel named {entry:?}; in C++, declare it `extern \"C\"`"))
        };
        let entry = CString::new(shape.entry).map_err(|_| missing())?;
        let (mut library, mut kernel, mut loaded) = (Library::new(context), null_mut(), null_mut());
        // The outer error is of the binding, the inner one of the image.
        let outcome = context.relaxed(|api| {
            // SAFETY: the pointers are to locals and a C string. The last call makes a lazy driver
            // load the code now, so that a bad image fails here and not at a launch.
            Ok(library.load(api, image).and_then(|()| unsafe {
                call!(api, cuLibraryGetKernel(&mut kernel, library.handle, entry.as_ptr()))?;
                call!(api, cuKernelGetFunction(&mut loaded, kernel))
            }))
        });
        let reason = library.log();
        let function = Self {
            library: Some(library),
            unloader: unloader.clone(),
            kernel,
            block,
            shared_bytes,
        };
        outcome?.map_err(|failure| match failure.status {
            Status::NOT_FOUND => missing().into(),
            Status::UNSUPPORTED_PTX_VERSION => LoadError::TooNew,
            Status::INVALID_IMAGE
            | Status::INVALID_PTX
            | Status::INVALID_SOURCE
            | Status::NO_BINARY_FOR_GPU => {
                LoadError::Image(format!("{}\n{reason}", failure.describe(context.api)))
            }
            _ => context.judge(failure).into(),
        })?;

        let [mut threads, mut static_bytes] = [0; 2];
        // SAFETY: the pointers are to locals.
        context.bound(|api| unsafe {
            call!(api, cuFuncGetAttribute(&mut threads, function::MAX_THREADS_PER_BLOCK, loaded))?;
            call!(api, cuFuncGetAttribute(&mut static_bytes, function::SHARED_SIZE_BYTES, loaded))
        })?;
        function.check_block(threads as u64)?;
        function.check_parameters(shape.parameters)?;
        function.claim_shared_memory(static_bytes as u64)?;
        Ok(function)
    }

    fn check_block(&self, most: u64) -> Result<(), Fault> {
        match self.block.iter().fold(1, |all: u64, side| all.saturating_mul((*side).into())) {
            threads if threads > most => Err(mismatch(format!(
                "a block has {threads} threads, and this kernel allows {most}: use smaller blocks"
            ))),
            _ => Ok(()),
        }
    }

    /// The driver takes a launch's arguments on trust, but a newer one tells their sizes.
    fn check_parameters(&self, declared: &[usize]) -> Result<(), Fault> {
        let context = &self.unloader.context;
        let tells = context.gpu.driver.version >= Version { major: 12, minor: 4 };
        let Some(describe) = context.api.cuKernelGetParamInfo.filter(|_| tells) else {
            return Ok(());
        };
        let mut sizes = Vec::new();
        context.bound(|_| {
            loop {
                let mut size = 0;
                // SAFETY: the pointers are to a local and a temporary.
                match unsafe { describe(self.kernel, sizes.len(), &mut 0, &mut size) } {
                    Status::INVALID_VALUE => return Ok(()),
                    status => status.check("cuKernelGetParamInfo")?,
                }
                sizes.push(size);
            }
        })?;
        if sizes != declared {
            return Err(mismatch(format!(
                "its parameters have {sizes:?} bytes, and its signature declares {declared:?}"
            )));
        }
        Ok(())
    }

    fn claim_shared_memory(&self, static_bytes: u64) -> Result<(), Fault> {
        let (context, bytes) = (&self.unloader.context, self.shared_bytes);
        if bytes == 0 {
            return Ok(());
        }
        let most = context.gpu.attribute(attribute::MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
        let (all, most) = (static_bytes + u64::from(bytes), most.map_err(Fault::Refused)?);
        if all > most.into() {
            return Err(mismatch(format!(
                "it needs {all} bytes of shared memory, and the device has {most} for a block"
            )));
        }
        let which = function::MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the kernel is alive.
        context.bound(|api| unsafe {
            call!(api, cuKernelSetAttribute(which, bytes as i32, self.kernel, context.gpu.handle))
        })
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        if let Some(library) = self.library.take() {
            self.unloader.unload(library);
        }
    }
}

fn mismatch(problem: String) -> Fault {
    Fault::Compile(problem, None)
}

struct Library {
    context: Arc<Context>,
    handle: CUlibrary,
    /// A lazy driver compiles later, so what it was given stays until the library goes.
    options: NonNull<JitOptions>,
}

struct JitOptions {
    keys: [u32; 2],
    values: [*mut c_void; 2],
    log: [u8; LOG_BYTES],
}

// SAFETY: a library's handle may be used on any thread, and this owns the options.
unsafe impl Send for Library {}

impl Library {
    fn new(context: &Arc<Context>) -> Self {
        let keys = [jit::ERROR_LOG_BUFFER, jit::ERROR_LOG_BUFFER_SIZE_BYTES];
        let options = Box::new(JitOptions { keys, values: [null_mut(); 2], log: [0; LOG_BYTES] });
        Self { context: context.clone(), handle: null_mut(), options: Box::leak(options).into() }
    }

    fn load(&mut self, api: &Api, image: &[u8]) -> Result<(), Failure> {
        let (options, mut handle) = (self.options.as_ptr(), null_mut());
        // SAFETY: the options are alive, and the driver copies the image, whose end it can find.
        unsafe {
            let log = (&raw mut (*options).log).cast();
            (*options).values = [log, ptr::without_provenance_mut(LOG_BYTES - 1)];
            let keys = (&raw mut (*options).keys).cast();
            let values = (&raw mut (*options).values).cast();
            let image = image.as_ptr().cast();
            call!(
                api,
                cuLibraryLoadData(&mut handle, image, keys, values, 2, null_mut(), null_mut(), 0)
            )?;
        }
        self.handle = handle;
        Ok(())
    }

    fn log(&self) -> String {
        // SAFETY: the options are alive, and the driver is not loading.
        let log = unsafe { &self.options.as_ref().log };
        CStr::from_bytes_until_nul(log).unwrap_or_default().to_string_lossy().into()
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: its launches are done.
            self.context.release(|api| unsafe { call!(api, cuLibraryUnload(self.handle)) });
        }
        // SAFETY: it came from a box, and the driver has no more use for it.
        drop(unsafe { Box::from_raw(self.options.as_ptr()) });
    }
}

/// Unloads libraries on a thread of its own, because that can wait for all of the device's work.
pub(crate) struct Unloader {
    context: Arc<Context>,
    worker: Mutex<Option<(mpsc::Sender<Library>, JoinHandle<()>)>>,
}

impl Unloader {
    pub fn new(context: &Arc<Context>) -> Arc<Self> {
        Arc::new(Self { context: context.clone(), worker: Mutex::default() })
    }

    fn unload(&self, library: Library) {
        if is_forked() {
            return;
        }
        let mut worker = self.worker.lock();
        if worker.is_none() {
            let (sender, libraries) = mpsc::channel();
            let thread = thread::Builder::new().name("tenure-unload".into());
            let thread = thread.spawn(move || libraries.into_iter().for_each(drop::<Library>));
            *worker = thread.ok().map(|thread| (sender, thread));
        }
        // With no thread to be had, it is unloaded here.
        if let Some((sender, _)) = &*worker {
            drop(sender.send(library));
        }
    }
}

impl Drop for Unloader {
    fn drop(&mut self) {
        match self.worker.get_mut().take() {
            Some(worker) if is_forked() => std::mem::forget(worker),
            Some((sender, thread)) => {
                drop(sender);
                drop(thread.join());
            }
            None => {}
        }
    }
}
