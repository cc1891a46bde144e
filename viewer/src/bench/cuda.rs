//! The CUDA backend beside the driver's own calls and cudarc's safe API, in the same context.
#![allow(unsafe_code)]

use std::{ffi::CStr, sync::Arc};

use tenure::{
    Access, Device, KernelSource, MemoryKind,
    cuda::{
        KernelSourceExt, LeaseExt, Signature,
        cudarc::driver::{CudaContext, CudaStream, result, sys},
    },
};

use super::{
    Benchmark, LAUNCHES, MIB, Outcome, Row, expect,
    measure::{compare, repeat},
};

pub(super) const BENCHMARKS: &[Benchmark] = &[
    Benchmark { name: "allocate", run: allocate },
    Benchmark { name: "launch", run: launch },
    Benchmark { name: "transfer", run: transfer },
    Benchmark { name: "cache", run: super::cache::run },
];

/// One thread adds 1 to the first word.
const INCREMENT: &CStr = c"
.version 7.0
.target sm_52
.address_size 64
.visible .entry increment(.param .u64 words) {
    .reg .b32 %count;
    .reg .b64 %address;
    ld.param.u64 %address, [words];
    ld.u32 %count, [%address];
    add.u32 %count, %count, 1;
    st.u32 [%address], %count;
    ret;
}";

/// A stream for the peer, with its context bound to this thread and cudarc's tracking off.
fn peer_stream(device: &Device) -> Outcome<Arc<CudaStream>> {
    let context = CudaContext::new(device.info().index)?;
    // SAFETY: the peer's memory is used on this one stream only.
    unsafe { context.disable_event_tracking() };
    Ok(context.new_stream()?)
}

fn allocate(device: &Device) -> Outcome<Vec<Row>> {
    const WORK: &str = "Allocate and free 1 MiB";
    const TIMES: u32 = 2000;
    let (queue, stream, bytes) = (device.queue(), peer_stream(device)?, MIB as usize);
    let mut keep_everything = u64::MAX;
    // SAFETY: the attribute is a 64-bit number, and the pool is the device's own.
    unsafe {
        let pool = result::device::get_default_mem_pool(stream.context().cu_device())?;
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        result::mem_pool::set_attribute(pool, threshold, (&raw mut keep_everything).cast())?;
    }
    let ours = || repeat(TIMES, || Ok(queue.unspecified::<u8>(MIB)?));
    // SAFETY: the memory is freed once, on its stream, and never used.
    let ordered = || unsafe {
        let address = result::malloc_async(stream.cu_stream(), bytes)?;
        Ok(result::free_async(address, stream.cu_stream())?)
    };
    // SAFETY: as above.
    let plain = || Ok(unsafe { result::free_sync(result::malloc_sync(bytes)?) }?);
    // SAFETY: the memory is never read.
    let safe = || Ok(unsafe { stream.alloc::<u8>(bytes) }?);
    let rows = vec![
        compare(
            [WORK, "cuMemAllocAsync, keeping its pool"],
            TIMES,
            ours(),
            repeat(TIMES, ordered),
        )?
        .aiming_for(3.0),
        compare([WORK, "cudarc's CudaSlice, likewise"], TIMES, ours(), repeat(TIMES, safe))?,
        compare([WORK, "cuMemAlloc"], TIMES, ours(), repeat(TIMES, plain))?,
    ];
    stream.synchronize()?;
    Ok(rows)
}

fn launch(device: &Device) -> Outcome<Vec<Row>> {
    let (queue, stream) = (device.queue(), peer_stream(device)?);
    let signature = Signature::new("increment", [1; 3]).writes::<u32>();
    // SAFETY: the kernel touches the first word of its one argument, which is given one word.
    let kernel = device.kernel(unsafe { KernelSource::ptx(INCREMENT.to_str()?, signature) })?;
    let ours = || {
        let buffer = queue.zeros::<u32>(1)?;
        for _ in 0..LAUNCHES {
            queue.launch(&kernel).bind(&buffer).workgroups([1; 3]).submit()?;
        }
        expect(queue.read(&buffer).wait()?, vec![LAUNCHES])
    };

    let counter = queue.lease(&queue.zeros::<u32>(1)?, Access::Write)?;
    let mut address = counter.cuda_pointer().ok_or("not a CUDA device")?;
    queue.fence().wait()?;
    // SAFETY: the text is PTX, and ends in NUL.
    let module = unsafe { result::module::load_data(INCREMENT.as_ptr().cast()) }?;
    // SAFETY: the module is loaded until the end of this function.
    let function = unsafe { result::module::get_function(module, c"increment".into()) }?;
    let theirs = || {
        let launched = (0..LAUNCHES).try_for_each(|_| {
            let mut parameters = [(&raw mut address).cast()];
            // SAFETY: the one parameter is the address of a word that is leased until the stream is idle.
            unsafe {
                result::launch_kernel(
                    function,
                    (1, 1, 1),
                    (1, 1, 1),
                    0,
                    stream.cu_stream(),
                    &mut parameters,
                )
            }
        });
        Ok(stream.synchronize().and(launched)?)
    };
    let row = compare(["A launch, in a chain of 10,000", "cuLaunchKernel"], LAUNCHES, ours, theirs);
    // SAFETY: its launches are done.
    unsafe { result::module::unload(module) }?;
    Ok(vec![row?.aiming_for(1.0 / 1.1)])
}

fn transfer(device: &Device) -> Outcome<Vec<Row>> {
    const BYTES: u64 = 64 * MIB;
    let (queue, stream) = (device.queue(), peer_stream(device)?);
    let pinning = queue.with_memory(MemoryKind::Pinned)?;
    let (pinned, memory) = (pinning.zeros::<u8>(BYTES)?, queue.zeros::<u8>(BYTES)?);
    let leases =
        [&pinning, &queue].map(|queue| queue.lease(&queue.zeros::<u8>(BYTES)?, Access::Write));
    let leases = leases.into_iter().collect::<Result<Vec<_>, _>>()?;
    let [on_host, on_device] = [0, 1].map(|side| leases[side].cuda_pointer().unwrap_or_default());
    queue.fence().wait()?;
    let raw = |from, to| {
        let stream = &stream;
        move || {
            // SAFETY: both sides are this long, and leased until the stream is idle.
            unsafe { sys::cuMemcpyAsync(to, from, BYTES as usize, stream.cu_stream()) }.result()?;
            Ok(stream.synchronize()?)
        }
    };

    let (peer, mut pageable) = ("a raw pinned copy", vec![1u8; BYTES as usize]);
    let up = || Ok(queue.copy(&pinned, &memory)?.wait()?);
    let down = || Ok(queue.copy(&memory, &pinned)?.wait()?);
    let write = || Ok(queue.write(&memory, &pageable)?.wait()?);
    let mut rows = vec![
        compare(["64 MiB from a pinned buffer", peer], 1, up, raw(on_host, on_device))?
            .aiming_for(0.95),
        compare(["64 MiB to a pinned buffer", peer], 1, down, raw(on_device, on_host))?
            .aiming_for(0.95),
        compare(["64 MiB from a slice, through staging", peer], 1, write, raw(on_host, on_device))?,
    ];
    let read = || Ok(queue.read_into(&memory, &mut pageable).wait().map(drop)?);
    rows.push(compare(
        ["64 MiB to a slice, through staging", peer],
        1,
        read,
        raw(on_device, on_host),
    )?);
    Ok(rows)
}
