//! Kernel launches.

use std::ffi::c_void;

use super::device::{MAX_BLOCK, MAX_GRID, SHARED_BYTES};
use super::require;
use crate::abi::*;
use crate::driver::Locked;
use crate::objection::Offence;
use crate::schedule::{Command, KernelLaunch};

type Pointers = Out<Out<c_void>>;

entry_points!(
    #[since(4000)]
    fn cuLaunchKernel(
        d: &mut Locked,
        handle: CUfunction,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        dynamic_shared_bytes: u32,
        stream: CUstream,
        parameters: Pointers,
        extra: Pointers,
    ) -> Status {
        // A library's kernel takes its context from the stream.
        let is_contextless = d.function(handle)?.owner.is_none();
        let slot = if is_contextless { d.unbound_stream(stream) } else { d.stream(stream) }?;
        let (owner, version) = (d.streams[slot].owner, d.settings.version);
        let function = d.function(handle)?;
        if let Some(home) = function.owner.filter(|&home| home != owner) {
            let why = format!("the function belongs to {home}, and the stream does not");
            return d.refuse(Offence::WrongContext, CUresult::INVALID_HANDLE, why);
        }
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        require(fits(grid, MAX_GRID) && fits(block, MAX_BLOCK))?;
        require(block_x * block_y * block_z <= function.max_threads())?;
        require(dynamic_shared_bytes <= function.max_dynamic_shared_bytes)?;
        let kernel = function.kernel.clone();
        require(kernel.static_shared_bytes() <= SHARED_BYTES)?;
        let sizes = kernel.parameter_sizes();
        require(sizes.iter().sum::<usize>() <= if version < 12010 { 4096 } else { 32764 })?;
        require(parameters.is_null() || extra.is_null())?;
        let parameters = if extra.is_null() {
            let copy = |(index, &size)| parameters.at(index).get()?.bytes(size);
            sizes.iter().enumerate().map(copy).collect::<Status<_>>()?
        } else if sizes.iter().all(|&size| size <= 8 && size.is_power_of_two()) {
            unpack(&packed(extra)?, sizes)?
        } else {
            return d.unsupported("structures in a packed parameter buffer");
        };
        let launch = KernelLaunch {
            function: handle,
            kernel,
            grid,
            block,
            dynamic_shared_bytes,
            parameters,
        };
        d.submit(slot, Command::Launch(launch.into()))
    }
);

fn fits(shape: [u32; 3], limit: [u32; 3]) -> bool {
    (0..3).all(|axis| (1..=limit[axis]).contains(&shape[axis]))
}

/// The buffer that a list of keys and values describes.
fn packed(mut extra: Pointers) -> Status<Vec<u8>> {
    let (mut buffer, mut size) = (None, None);
    loop {
        let key = u32::try_from(extra.get()?.address()).map(LaunchParam);
        match key {
            Ok(LaunchParam::END_AS_INT) => break,
            Ok(LaunchParam::BUFFER_POINTER_AS_INT) => buffer = Some(extra.at(1).get()?),
            Ok(LaunchParam::BUFFER_SIZE_AS_INT) => size = Some(extra.at(1).get()?.cast().get()?),
            _ => return Err(CUresult::INVALID_VALUE),
        }
        extra = extra.at(2);
    }
    buffer.zip(size).map_or(Ok(Vec::new()), |(buffer, size)| buffer.bytes(size))
}

/// Each scalar is aligned to its size.
fn unpack(buffer: &[u8], sizes: &[usize]) -> Status<Vec<Vec<u8>>> {
    let mut end = 0_usize;
    let next = |&size| {
        end = end.next_multiple_of(size) + size;
        Ok(buffer.get(end - size..end).ok_or(CUresult::INVALID_VALUE)?.to_vec())
    };
    sizes.iter().map(next).collect()
}
