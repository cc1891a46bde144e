//! Which form of a kernel runs, and in which grid.

use tenure::{
    Error, KernelSource, Queue, Result,
    cuda::{KernelSourceExt, Signature},
};

use crate::support::*;

/// [`ADD`], in which each thread has `EACH` elements and adds `MARK` too.
const MARKED: &str = r#"
extern "C" __global__ void add(unsigned *x, size_t n, unsigned amount) {
    size_t first = (blockIdx.x * blockDim.x + threadIdx.x) * EACH;
    for (size_t at = first; at < first + EACH && at < n; at++) x[at] += amount + MARK;
}"#;

fn signature(threads: u32) -> Signature {
    Signature::new("add", [threads, 1, 1]).writes::<u32>().length().value::<u32>()
}

fn marked(mark: u32, each: u32, signature: Signature) -> KernelSource {
    let signature = signature.option(format!("-DMARK={mark}")).option(format!("-DEACH={each}"));
    unsafe { KernelSource::cuda_c(MARKED, signature) }
}

fn or_wgsl<const N: usize>(variants: [KernelSource; N]) -> KernelSource {
    variants.into_iter().fold(KernelSource::wgsl(ADD), KernelSource::with_variant)
}

/// What 21 zeros become when nothing is added: the mark of the form that ran, 0 for the WGSL.
fn marks(queue: &Queue, source: KernelSource) -> Result<Vec<u32>> {
    let x = queue.zeros(21)?;
    add(queue, &queue.device().kernel(source)?, &x, 0)?;
    queue.read(&x).wait()
}

promises! {
    fn an_indirect_launch_takes_the_wgsl_and_without_any_has_its_counts_read_back(_) {
        let (device, queue) = open()?;
        let native = || marked(7, 1, signature(4));
        for (source, mark, read_back) in [(or_wgsl([native()]), 0, 0), (native(), 7, 4)] {
            let (kernel, x, grid) = (device.kernel(source)?, queue.zeros::<u32>(9)?, queue.upload(&[2u32, 1, 1])?);
            let launch = || queue.launch(&kernel).bind(&x).value(1u32).workgroups_from(&grid).submit();
            launch()?;
            let graph = queue.capture(|queue| launch().and(queue.fill(&grid.view(..1)?, 0)).map(drop))?;
            queue.write(&grid, &[1, 1, 1])?;
            queue.replay(&graph).and(queue.replay(&graph))?;
            queue.write(&grid, &[1, u32::MAX, 1]).and(launch())?;
            assert_eq!(queue.read(&x).wait()?, [2, 2, 2, 2, 1, 1, 1, 1, 0].map(|times| times * (mark + 1)));
            assert_eq!(device.stats().slow_paths.iter().map(|(_, count)| count).sum::<u64>(), read_back);
        }
    }

    fn the_variant_for_the_newest_architecture_that_the_device_has_runs(_) {
        let (device, queue) = open()?;
        let from = |oldest| marked(oldest, 1, signature(4).oldest_architecture(oldest));
        assert_eq!(marks(&queue, or_wgsl([from(75), from(90), from(60)]))?, [75; 21]);
        assert_eq!(marks(&queue, or_wgsl([from(80)]))?, [0; 21]);
        let newer = unsafe { KernelSource::ptx(".version 99.0", signature(4).oldest_architecture(90)) };
        check_adder(&queue, &device.kernel(or_wgsl([newer]))?)?;

        let alone = device.kernel(from(80)).unwrap_err();
        assert!(matches!(alone, Error::Unsupported { .. }), "{alone}");
        mentions(alone, &["sm_80", "sm_75"]);
        let mistaken = unsafe { KernelSource::cuda_c("oops", signature(4).oldest_architecture(75)) };
        assert!(matches!(device.kernel(or_wgsl([mistaken])), Err(Error::Compile { .. })));
    }

    fn a_variant_covers_all_the_data_or_is_passed_over(_) {
        let (_, queue) = open()?;
        let per_block = |count: u64| move |[x, y, z]: [u64; 3]| [x.div_ceil(count), y, z];
        for (variant, mark) in [
            (marked(1, 1, signature(2)), 0),
            (marked(1, 1, signature(8)), 1),
            (marked(1, 1, signature(2).grid(per_block(2))), 1),
            (marked(1, 5, signature(2).grid(per_block(10))), 1),
        ] {
            assert_eq!(marks(&queue, or_wgsl([variant]))?, [mark; 21]);
        }
    }

    fn a_grid_is_made_from_the_invocations_and_held_to_the_limits(_) {
        let (device, queue) = open()?;
        let (heard, asked) = std::sync::mpsc::channel();
        let variant = marked(1, 1, signature(2).grid(move |invocations| {
            heard.send(invocations).unwrap();
            [1, invocations[1].pow(3), 1]
        }));
        let (alone, kernel) = (device.kernel(variant.clone())?, device.kernel(or_wgsl([variant]))?);
        assert!(alone.name().starts_with(&format!("add at {}", file!())), "{alone:?}");
        let x = queue.zeros::<u32>(1)?;
        let launch = |kernel| queue.launch(kernel).bind(&x).value(0u32);
        launch(&kernel).workgroups([3, 1, 2]).submit()?;
        launch(&kernel).invocations([5, 1, 1]).submit()?;
        launch(&kernel).invocations([0, 1, 1]).submit()?;
        launch(&alone).invocations([5, 1, 1]).submit()?;
        assert_eq!(Vec::from_iter(asked.try_iter()), [[12, 1, 2], [8, 1, 1], [5, 1, 1]]);
        assert_eq!(queue.read(&x).wait()?, [3]);
        let too_many = launch(&kernel).workgroups([1, 100, 1]).submit();
        assert!(matches!(too_many, Err(Error::TooLarge { asked: 1_000_000, .. })), "{too_many:?}");
    }

    fn without_bounds_checks_the_code_is_shorter(_) {
        let source = KernelSource::wgsl(ADD.replace("if id.x < arrayLength(&x)", ""));
        let tests = |source| tenure::cuda::compile_to_ptx(&source, 75).unwrap().matches("setp").count();
        assert!(tests(unsafe { source.clone().without_bounds_checks() }) < tests(source));
    }
}
