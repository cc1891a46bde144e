//! Launches whose size is on the device.

use tenure::{Error, KernelSource};

use crate::{check::*, kernels::*, rig::Rig};

cases![
    an_indirect_launch_does_what_the_direct_one_does,
    a_count_of_zero_or_over_the_limit_runs_nothing,
    a_kernel_sizes_the_next_with_no_wait_on_the_host,
    a_launch_may_overwrite_its_own_counts,
    counts_that_are_not_three_words_are_refused,
];

/// Each workgroup writes what it knows of its place. Its shared memory starts as zeros, and some of its
/// invocations leave early.
const PLACES: &str = "
@group(0) @binding(0) var<storage, read_write> places: array<u32>;
var<workgroup> present: atomic<u32>;
var<private> calls: u32;
@compute @workgroup_size(2, 2)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) count: vec3u,
    @builtin(global_invocation_id) id: vec3u,
    @builtin(local_invocation_index) lane: u32,
) {
    calls += 1;
    atomicAdd(&present, calls);
    workgroupBarrier();
    if lane != 3 { return; }
    let at = (group.z * count.y + group.y) * count.x + group.x;
    places[at] += atomicLoad(&present) + 10 * id.x + 100000 * id.y + 10000000 * (id.z + count.z);
}";

fn places([x, y, z]: [u32; 3]) -> Vec<u32> {
    let place = |at| {
        4 + 10 * (2 * (at % x) + 1)
            + 100_000 * (2 * (at / x % y) + 1)
            + 10_000_000 * (at / x / y + z)
    };
    (0..x * y * z).map(place).collect()
}

async fn an_indirect_launch_does_what_the_direct_one_does(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let kernel = device.kernel(KernelSource::wgsl(PLACES))?;
    // The last has more workgroups than any device runs at a time.
    for counts in [[1, 1, 1], [3, 2, 5], [1, 7, 1], [1100, 3, 2]] {
        let (expected, grid) =
            (places(counts), queue.upload(&[[9; 3], counts].concat())?.view(3..)?);
        let [direct, indirect] = [(); 2].map(|()| queue.zeros::<u32>(expected.len() as u64));
        let (direct, indirect) = (direct?, indirect?);
        queue.launch(&kernel).bind(&direct).workgroups(counts).submit()?;
        queue.launch(&kernel).bind(&indirect).workgroups_from(&grid.read_only()).submit()?;
        same(&queue.read(&direct).await?, &expected)?;
        same(&queue.read(&indirect).await?, &expected)?;
    }
    equal(device.stats().slow_paths, Vec::new())
}

async fn a_count_of_zero_or_over_the_limit_runs_nothing(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (kernel, limits) =
        (device.kernel(KernelSource::wgsl(PLACES))?, device.info().capabilities.limits);
    let (x, grid) = (queue.zeros::<u32>(1)?, queue.zeros::<u32>(3)?);
    let launch = || queue.launch(&kernel).bind(&x).workgroups_from(&grid).submit().map(drop);
    let graph = queue.capture(|_| launch())?;
    launch()?;
    for (axis, limit) in limits.workgroups.into_iter().enumerate() {
        for count in [0, limit.wrapping_add(1), if limit == u32::MAX { 0 } else { u32::MAX }] {
            queue.write(&grid, &[0, 1, 2].map(|it| if it == axis { count } else { 1 }))?;
            launch().and(queue.replay(&graph))?;
        }
    }
    same(&queue.read(&x).await?, &[0])?;
    queue.write(&grid, &[1; 3])?;
    queue.replay(&graph)?;
    same(&queue.read(&x).await?, &places([1; 3]))
}

async fn a_kernel_sizes_the_next_with_no_wait_on_the_host(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (other, drag) = (device.new_queue()?, Drag::new(&queue).await?);
    let grid = "@group(0) @binding(0) var<storage, read_write> grid: array<u32, 3>;";
    let (size, kernel) = (
        single(&device, grid, "grid = array(3, 1, 1);")?,
        device.kernel(KernelSource::wgsl(PLACES))?,
    );
    drag.until_caught(async |fence| {
        let (grid, x) = (queue.zeros::<u32>(3)?, queue.zeros::<u32>(3)?);
        queue.launch(&size).bind(&grid).workgroups([1; 3]).submit()?;
        other.launch(&kernel).bind(&x).workgroups_from(&grid).submit()?;
        let is_caught = !fence.is_reached()?;
        queue.fill(&grid, 0)?;
        same(&queue.read(&x).await?, &places([3, 1, 1])).map(|()| is_caught)
    })
    .await
}

async fn a_launch_may_overwrite_its_own_counts(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let grid = "@group(0) @binding(0) var<storage, read_write> grid: array<atomic<u32>>;";
    let (double, grid) =
        (single(&device, grid, "atomicAdd(&grid[0], 1u);")?, queue.upload(&[3u32, 1, 1])?);
    let launch = || queue.launch(&double).bind(&grid).workgroups_from(&grid).submit().map(drop);
    launch()?;
    queue.replay(&queue.capture(|_| launch().and(launch()))?)?;
    same(&queue.read(&grid).await?, &[24, 1, 1])
}

async fn counts_that_are_not_three_words_are_refused(rig: &Rig) -> Check {
    let (device, queue) = rig.open().await?;
    let (kernel, grid) = (single(&device, "", "")?, queue.upload(&[1u32; 4])?);
    let (short, floats, skewed) =
        (grid.view(2..)?, grid.cast::<f32>()?, grid.cast::<u8>()?.view(1..)?);
    for (launch, cause) in [
        (queue.launch(&kernel).workgroups_from(&short), "it has 8 bytes"),
        (queue.launch(&kernel).workgroups_from(&floats), "it holds f32"),
        (queue.launch(&kernel).workgroups_from(&skewed), "within a word"),
    ] {
        mentions(&refused!(launch.submit(), Error::BadLaunch { .. }), &["three u32", cause])?;
    }
    grid.clone().free();
    refused!(queue.launch(&kernel).workgroups_from(&grid).submit(), Error::Dead { .. });
    Ok(())
}
