//! What Tenure promises in a browser, beyond the conformance suite.

use std::{
    io::{self, Write},
    pin::Pin,
    sync::{Arc, Mutex},
};

use tenure::{
    BackendKind, Device, DeviceOptions, Error, KernelSource, Result, SlowPath,
    trace::{Event, Reader},
};

use crate::exports as page;

type Promise = fn(DeviceOptions) -> Pin<Box<dyn Future<Output = Result<()>>>>;

macro_rules! promises {
    ($($promise:ident),* $(,)?) => {
        pub const ALL: &[(&str, Promise)] =
            &[$((stringify!($promise), |options| Box::pin($promise(options)))),*];
    };
}

promises![
    blocking_calls_do_not_exist,
    writes_beyond_the_staging_keep_their_order,
    a_full_budget_is_freed_without_waiting,
    trimmed_memory_is_destroyed_at_once,
    a_closed_device_finishes_its_work_and_is_destroyed,
    out_of_memory_arrives_with_its_report,
    a_kernel_that_the_browser_refuses_arrives_as_a_compile_error,
    a_kernel_refused_before_its_first_launch_leaves_the_device_working,
    a_barrier_in_divergent_code_is_refused_at_once,
    without_webgpu_the_host_serves_and_says_why,
    a_page_can_keep_its_trace,
];

const MIB: u64 = 1 << 20;
const ADD: &str = "
@group(0) @binding(0) var<storage, read> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> sum: u32;
@compute @workgroup_size(1) fn main() { sum = sum * 3 + x[arrayLength(&x) - 1]; }";

async fn blocking_calls_do_not_exist(options: DeviceOptions) -> Result<()> {
    // A type's own methods would be chosen over these, and this would not compile.
    trait Absent: Sized {
        fn wait(self) -> &'static str {
            "absent"
        }
        fn wait_timeout(&mut self) -> &'static str {
            "absent"
        }
    }
    impl<T> Absent for T {}
    let device = Device::open(&options).await?;
    let mut fence = device.queue().fence();
    let calls =
        [fence.wait(), fence.wait_timeout(), device.idle().wait(), device.idle().wait_timeout()];
    assert_eq!(calls, ["absent"; 4]);
    Ok(())
}

async fn writes_beyond_the_staging_keep_their_order(options: DeviceOptions) -> Result<()> {
    let device = Device::open(&options).await?;
    let (queue, add) = (device.queue(), device.kernel(KernelSource::wgsl(ADD))?);
    let (x, sum, mut expected) = (queue.zeros::<u32>(MIB / 4)?, queue.zeros::<u32>(1)?, 0u32);
    for round in 0..40 {
        queue.write(&x, &vec![round; x.len() as usize])?;
        queue.launch(&add).bind(&x).bind(&sum).workgroups([1; 3]).submit()?;
        expected = expected.wrapping_mul(3).wrapping_add(round);
    }
    let (odd, middle) = (queue.upload(&[1u8, 2, 3, 4, 5, 6, 7])?, 1..4);
    queue.write(&odd.view(middle)?, &[9; 3])?;
    let stats = device.stats();
    assert!(stats.slow_path(SlowPath::UnstagedWrite) >= 32, "{stats:?}");
    assert!(stats.peak_staging_bytes <= 16 * MIB, "{stats:?}");
    assert_eq!(queue.read(&sum).await?, [expected]);
    assert_eq!(queue.read(&odd).await?, [1, 9, 9, 9, 5, 6, 7]);
    Ok(())
}

async fn a_full_budget_is_freed_without_waiting(options: DeviceOptions) -> Result<()> {
    let before = page::undestroyed_bytes();
    let device = Device::open(&options.budget(8 * MIB)).await?;
    let (queue, add) = (device.queue(), device.kernel(KernelSource::wgsl(ADD))?);
    let sum = queue.zeros::<u32>(1)?;
    for mebibytes in [4, 7, 2, 7] {
        let x = queue.zeros::<u32>(mebibytes * MIB / 4)?;
        queue.fill(&x, mebibytes as u32)?;
        queue.launch(&add).bind(&x).bind(&sum).workgroups([1; 3]).submit()?;
        assert!(page::undestroyed_bytes() - before <= (9 * MIB) as f64);
    }
    assert!(device.stats().slow_path(SlowPath::EarlyRelease) > 0);
    assert_eq!(queue.read(&sum).await?, [((4 * 3 + 7) * 3 + 2) * 3 + 7]);
    Ok(())
}

async fn trimmed_memory_is_destroyed_at_once(options: DeviceOptions) -> Result<()> {
    let before = page::undestroyed_bytes();
    let device = Device::open(&options).await?;
    let queue = device.queue();
    queue.read(&queue.upload(&vec![1u8; 4 * MIB as usize])?).await?;
    assert!(page::undestroyed_bytes() - before >= (4 * MIB) as f64);
    device.trim();
    assert_eq!(page::undestroyed_bytes(), before);
    Ok(())
}

async fn a_closed_device_finishes_its_work_and_is_destroyed(options: DeviceOptions) -> Result<()> {
    let before = (page::undestroyed_devices(), page::undestroyed_bytes());
    let queue = Device::open(&options).await?.queue();
    let fence = queue.write(&queue.zeros(1)?, &[1u32])?;
    drop(queue);
    assert!(page::undestroyed_bytes() <= before.1);
    fence.await?;
    while page::undestroyed_devices() > before.0 {
        page::sleep(5).await;
    }
    page::sleep(50).await;
    fence.await
}

async fn out_of_memory_arrives_with_its_report(options: DeviceOptions) -> Result<()> {
    let device = Device::open(&options).await?;
    let queue = device.queue();
    page::inflate_next_buffer();
    let (refused, line) = (queue.zeros::<u8>(3 * MIB)?, line!());
    queue.fill(&refused, 1)?;
    let Err(Error::OutOfMemory(report)) = queue.read(&refused).await else {
        panic!("{:?}", device.check());
    };
    assert_eq!((report.requested_bytes, report.late), (3 * MIB, true));
    assert!(report.site.to_string().ends_with(&format!("promises.rs:{line}")), "{report}");
    assert!(matches!(queue.zeros::<u8>(1), Err(Error::OutOfMemory(_))));
    let queue = Device::open(&options).await?.queue();
    assert_eq!(queue.read(&queue.upload(&[1u8])?).await?, [1]);
    Ok(())
}

async fn a_kernel_that_the_browser_refuses_arrives_as_a_compile_error(
    options: DeviceOptions,
) -> Result<()> {
    let device = Device::open(&options).await?;
    let queue = device.queue();
    page::spoil_next_shader();
    let add = device.kernel(KernelSource::wgsl(ADD))?;
    let (x, sum) = (queue.zeros::<u32>(1)?, queue.zeros::<u32>(1)?);
    let outcome = queue.launch(&add).bind(&x).bind(&sum).workgroups([1; 3]).submit()?.await;
    let quotes = |message: &str| message.contains("spoilt");
    assert!(
        matches!(&outcome, Err(Error::Compile { message, .. }) if quotes(message)),
        "{outcome:?}"
    );
    Ok(())
}

async fn a_kernel_refused_before_its_first_launch_leaves_the_device_working(
    options: DeviceOptions,
) -> Result<()> {
    let device = Device::open(&options).await?;
    let queue = device.queue();
    page::spoil_next_shader();
    let (spoilt, add) =
        (device.kernel(KernelSource::wgsl(ADD))?, device.kernel(KernelSource::wgsl(ADD))?);
    let (x, sum) = (queue.upload(&[5u32])?, queue.zeros::<u32>(1)?);
    let launch = |kernel| queue.launch(kernel).bind(&x).bind(&sum).workgroups([1; 3]).submit();
    launch(&add)?.await?;
    let refused = launch(&spoilt);
    assert!(matches!(refused, Err(Error::Compile { .. })), "{refused:?}");
    launch(&add)?;
    assert_eq!(queue.read(&sum).await?, [20]);
    Ok(())
}

async fn a_barrier_in_divergent_code_is_refused_at_once(options: DeviceOptions) -> Result<()> {
    let device = Device::open(&options).await?;
    let refused = device.kernel(KernelSource::wgsl(
        "@compute @workgroup_size(8) fn main(@builtin(local_invocation_index) lane: u32) {
            if lane < 4 { workgroupBarrier(); }
        }",
    ));
    assert!(matches!(refused, Err(Error::Compile { position: Some((2, _)), .. })), "{refused:?}");
    device.idle().await
}

async fn without_webgpu_the_host_serves_and_says_why(options: DeviceOptions) -> Result<()> {
    struct Logger(Mutex<String>);
    impl log::Log for Logger {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }
        fn log(&self, record: &log::Record<'_>) {
            self.0.lock().unwrap().push_str(&record.args().to_string());
        }
        fn flush(&self) {}
    }
    static LOGGER: Logger = Logger(Mutex::new(String::new()));
    log::set_logger(&LOGGER).unwrap();
    log::set_max_level(log::LevelFilter::Info);

    page::hide_webgpu(true);
    let (auto, asked) = (Device::auto().await, Device::open(&options).await);
    page::hide_webgpu(false);
    log::set_max_level(log::LevelFilter::Off);
    assert!(matches!(asked, Err(Error::Unavailable { .. })), "{asked:?}");
    assert!(LOGGER.0.lock().unwrap().contains("this browser offers no WebGPU"));
    let device = auto?;
    assert_eq!(device.info().backend, BackendKind::Host);
    let (queue, add) = (device.queue(), device.kernel(KernelSource::wgsl(ADD))?);
    let (x, sum) = (queue.upload(&[5u32])?, queue.upload(&[2u32])?);
    queue.launch(&add).bind(&x).bind(&sum).workgroups([1; 3]).submit()?;
    assert_eq!(queue.read(&sum).await?, [11]);
    Ok(())
}

async fn a_page_can_keep_its_trace(options: DeviceOptions) -> Result<()> {
    #[derive(Clone, Default)]
    struct Shared(Arc<Mutex<Vec<u8>>>);
    impl Write for Shared {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.lock().unwrap().write(bytes)
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let (device, output) = (Device::open(&options).await?, Shared::default());
    let earlier = device.queue().zeros::<u8>(100)?;
    let recording = device.record(output.clone())?;
    device.queue().fill(&earlier, 1)?.await?;
    recording.finish()?;

    let text = output.0.lock().unwrap();
    let events: Vec<_> =
        Reader::new(&text[..])?.map(|record| Ok(record?.1)).collect::<Result<_>>()?;
    let expected = matches!(
        events[..],
        [
            Event::Reserve { .. },
            Event::Allocate { bytes: 100, .. },
            Event::Submit { .. },
            Event::Poll { awaits: true, .. },
            Event::Reach { .. },
            Event::End
        ]
    );
    assert!(expected, "{events:?}");
    let full = device.record(io::Cursor::new([0; 10]))?.finish();
    assert!(matches!(full, Err(Error::Recording { .. })), "{full:?}");
    Ok(())
}
