//! Libraries, whose kernels belong to no context. A kernel stands for its function in every one.

use std::ffi::c_void;

use super::module::{find_function, load_with_options, set_attribute, unload};
use super::require;
use crate::abi::*;
use crate::driver::Locked;

entry_points!(
    #[since(12000)]
    fn cuLibraryLoadData(
        d: &mut Locked,
        out: Out<CUlibrary>,
        image: In<c_void>,
        options: Out<CUjit_option>,
        values: Out<Out<c_void>>,
        count: u32,
        _library_options: Out<CUlibraryOption>,
        _library_values: Out<Out<c_void>>,
        library_count: u32,
    ) -> Status {
        if library_count != 0 {
            return d.unsupported("library options");
        }
        load_with_options(d, None, out.cast(), image, count, options, values)
    }

    #[since(12000)]
    fn cuLibraryUnload(d: &mut Locked, library: CUlibrary) -> Status {
        unload(d, CUmodule(library.0))
    }

    #[since(12000)]
    fn cuLibraryGetKernel(
        d: &mut Locked,
        out: Out<CUkernel>,
        library: CUlibrary,
        name: In<Char>,
    ) -> Status {
        find_function(d, out.cast(), CUmodule(library.0), name)
    }

    #[since(12000)]
    fn cuKernelGetFunction(d: &mut Locked, out: Out<CUfunction>, kernel: CUkernel) -> Status {
        d.current()?;
        d.function(CUfunction(kernel.0))?;
        out.set(CUfunction(kernel.0))
    }

    #[since(12000)]
    fn cuKernelSetAttribute(
        d: &mut Locked,
        attribute: CUfunction_attribute,
        value: i32,
        kernel: CUkernel,
        device: CUdevice,
    ) -> Status {
        d.device(device)?;
        set_attribute(d, CUfunction(kernel.0), attribute, value)
    }

    // The interpreter keeps no offsets, so they are those of parameters aligned to at most 8 bytes.
    #[since(12040)]
    fn cuKernelGetParamInfo(
        d: &mut Locked,
        kernel: CUkernel,
        index: usize,
        offset: Out<usize>,
        size: Out<usize>,
    ) -> Status {
        let sizes = d.function(CUfunction(kernel.0))?.kernel.parameter_sizes();
        require(index < sizes.len())?;
        let place = |end: usize, &size: &usize| {
            end.next_multiple_of(1 << size.trailing_zeros().min(3)) + size
        };
        size.offer(sizes[index]);
        offset.set(sizes[..=index].iter().fold(0, place) - sizes[index])
    }
);
