//! What takes a process of its own: the environment, exit and death. The child is this binary.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::Path,
    process::{Command, ExitCode, Stdio},
    thread,
    time::{Duration, Instant},
};

use libtest_mimic::Trial;
use tenure::{
    BackendKind, Device, KernelSource, Result,
    trace::{Event, Reader, Record},
};

const ROLE: &str = "TENURE_TEST_CHILD";
const EMULATOR: &str = "TENURE_TEST_RUNNER";

pub fn trials() -> Vec<Trial> {
    trials!("process", ():
        a_backend_that_is_asked_for_and_missing_is_an_error,
        with_no_gpu_the_host_is_chosen,
        a_trace_file_that_cannot_be_made_is_an_error,
    )
}

pub fn trials_on(backend: BackendKind) -> Vec<Trial> {
    trials!(format!("{backend}::process"), (backend):
        the_first_program_runs_unchanged,
        the_environment_chooses_the_backend_and_the_trace,
        a_process_may_end_with_work_in_flight, a_process_may_end_while_kernels_are_compiled,
        a_killed_process_leaves_a_readable_trace,
    )
}

/// Plays the role that the parent gave this process, if any.
pub fn play_child() -> Option<ExitCode> {
    let role = std::env::var(ROLE).ok()?;
    let outcome = play(&role).inspect_err(|error| eprintln!("{error}"));
    Some(outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

fn play(role: &str) -> Result<()> {
    if role == "soak" {
        return crate::soak::run();
    }
    #[cfg(any(target_os = "linux", windows))]
    if let Some(outcome) = crate::sharing::play(role) {
        return outcome;
    }
    let device = Device::auto().wait()?;
    println!("{}", device.info().backend);
    if let Some(threads) = role.strip_prefix("compile on ") {
        return leave_compiling(device, threads.parse().unwrap());
    }
    let queue = device.queue();
    let kernel = device.kernel(KernelSource::wgsl(crate::host::SET_TO_ONE))?;
    let buffer = queue.upload(&vec![0u32; 1 << 20])?.labelled("the child's");
    for _ in 0..300 {
        queue.launch(&kernel).bind(&buffer).workgroups([1; 3]).submit()?;
    }
    let read = queue.read(&buffer);
    match role {
        "exit" => std::process::exit(0),
        "forget" => std::mem::forget(read),
        // Until the parent kills it, or dies itself.
        "linger" => drop(std::io::stdin().read(&mut [0])),
        _ => {}
    }
    Ok(())
}

/// Returns just after a kernel's first launch, while other threads go on compiling and launching.
fn leave_compiling(device: Device, threads: u32) -> Result<()> {
    fn launch_new_kernel(device: &Device, number: u32) -> Result<()> {
        // No cache has it.
        let source = format!(
            "@group(0) @binding(0) var<storage, read_write> x: array<u32>;
             @compute @workgroup_size(1) fn main() {{ x[0] = x[1] * {}u + {number}u; }}",
            std::process::id()
        );
        let (queue, kernel) = (device.queue(), device.kernel(KernelSource::wgsl(source))?);
        queue.launch(&kernel).bind(&queue.zeros::<u32>(2)?).workgroups([1; 3]).submit()?;
        queue.flush()
    }
    for thread in 1..=threads {
        let device = device.clone();
        thread::spawn(move || {
            (thread << 20..(thread + 1) << 20)
                .for_each(|it| launch_new_kernel(&device, it).unwrap())
        });
    }
    launch_new_kernel(&device, 0)?;
    thread::sleep(Duration::from_millis((std::process::id() % 8 * 4).into()));
    std::mem::forget(device);
    Ok(())
}

pub fn is_emulated() -> bool {
    std::env::var_os(EMULATOR).is_some()
}

/// Runs `program` through the emulator, if there is one.
fn launcher(program: impl AsRef<Path>) -> Command {
    let Some(runner) = std::env::var_os(EMULATOR) else {
        return Command::new(program.as_ref());
    };
    let mut command = Command::new(runner);
    command.arg(program.as_ref());
    command
}

pub fn child(role: &str, backend: &str) -> Command {
    let mut command = launcher(std::env::current_exe().unwrap());
    command.env(ROLE, role).env("TENURE_BACKEND", backend).env_remove("TENURE_TRACE");
    command
}

/// What a child that succeeds prints.
fn success(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The error of a child that fails in good order.
fn failure(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{command:?}: {output:?}");
    String::from_utf8(output.stderr).unwrap()
}

/// The number of launches in a trace, and whether it is complete.
fn launches_in(trace: &Path) -> Result<(usize, bool)> {
    let mut reader = Reader::new(BufReader::new(File::open(trace).unwrap()))?;
    let records = reader.by_ref().collect::<Result<Vec<_>>>()?;
    let is_launch = |record: &&Record| matches!(record.1, Event::Submit { kernel: Some(_), .. });
    Ok((records.iter().filter(is_launch).count(), reader.is_complete()))
}

/// A child whose Vulkan loader finds no driver, and whose CUDA finds no device.
fn child_without_gpu(backend: &str) -> Command {
    let mut command = child("return", backend);
    // Wine does not pass a child's variables on to that loader, so wgpu gets an API that is not there.
    command
        .env("WGPU_BACKEND", if cfg!(windows) { "metal" } else { "vulkan" })
        .env("VK_ICD_FILENAMES", "none")
        .env("VK_DRIVER_FILES", "none");
    command.env("CUDA_VISIBLE_DEVICES", "").env("CUDA_STAND_IN_DEVICES", "0");
    command
}

fn a_backend_that_is_asked_for_and_missing_is_an_error() -> Result<()> {
    let unknown = failure(&mut child("return", "abacus"));
    assert!(unknown.contains("no backend named \"abacus\""), "{unknown}");
    for backend in ["wgpu", "cuda"] {
        let missing = failure(&mut child_without_gpu(backend));
        assert!(missing.contains(&format!("the {backend} backend is unavailable: ")), "{missing}");
    }
    Ok(())
}

fn with_no_gpu_the_host_is_chosen() -> Result<()> {
    assert_eq!(success(&mut child_without_gpu("")).trim(), "host");
    Ok(())
}

fn a_trace_file_that_cannot_be_made_is_an_error() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let error = failure(child("return", "host").env("TENURE_TRACE", folder.path().join("no/such")));
    assert!(error.contains("TENURE_TRACE") && error.contains("such"), "{error}");
    Ok(())
}

fn the_first_program_runs_unchanged(backend: BackendKind) -> Result<()> {
    let printed = success(
        launcher(env!("CARGO_BIN_EXE_first-program")).env("TENURE_BACKEND", backend.name()),
    );
    assert!(
        printed.contains("is dead: freed at") && printed.contains("first_program.rs"),
        "{printed}"
    );
    Ok(())
}

fn the_environment_chooses_the_backend_and_the_trace(backend: BackendKind) -> Result<()> {
    let trace = tempfile::NamedTempFile::new().unwrap();
    let mut command = child("return", &backend.name().to_uppercase());
    assert_eq!(success(command.env("TENURE_TRACE", trace.path())).trim(), backend.name());
    assert_eq!(launches_in(trace.path())?, (300, true));
    Ok(())
}

fn a_process_may_end_with_work_in_flight(backend: BackendKind) -> Result<()> {
    for role in ["return", "exit", "forget"] {
        // The stand-in CUDA driver would report what a process leaves to the system as a leak.
        success(child(role, backend.name()).env("CUDA_STAND_IN_LEAK_CHECK", "0"));
    }
    Ok(())
}

fn a_killed_process_leaves_a_readable_trace(backend: BackendKind) -> Result<()> {
    let trace = tempfile::NamedTempFile::new().unwrap();
    let mut command = child("linger", backend.name());
    command.env("TENURE_TRACE", trace.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut process = command.spawn().unwrap();
    BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    let start = Instant::now();
    while !matches!(launches_in(trace.path()), Ok((300, _))) && start.elapsed().as_secs() < 60 {
        thread::sleep(Duration::from_millis(10));
    }
    process.kill().unwrap();
    process.wait().unwrap();
    assert_eq!(launches_in(trace.path())?, (300, false));
    Ok(())
}

fn a_process_may_end_while_kernels_are_compiled(backend: BackendKind) -> Result<()> {
    for role in ["compile on 0", "compile on 2"].repeat(3) {
        let output =
            child(role, backend.name()).env("CUDA_STAND_IN_LEAK_CHECK", "0").output().unwrap();
        let complaints = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !complaints.contains("panicked"), "{role}: {output:?}");
    }
    Ok(())
}
