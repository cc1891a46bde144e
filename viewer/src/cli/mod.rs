//! The `tenure` command. Each subcommand is a module with its `Arguments`.

mod bench;
mod device_choice;
mod devices;
mod diff;
mod export;
mod files;
mod output;
mod perfetto;
mod progress;
mod replay;
mod report;
mod selftest;
mod size;
mod translate;
mod view;
mod watch;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// One buffer API for every GPU: list devices, test them, and replay and explain memory traces.
#[derive(Parser)]
#[command(name = "tenure", version, after_help = ENVIRONMENT)]
#[command(args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    demo: view::DemoArguments,
}

const ENVIRONMENT: &str = "\
Environment:
  TENURE_BACKEND  The backend to use when none is named: host, wgpu, cuda or opencl
  RUST_LOG        At `info`, says why each backend was passed over";

#[derive(Subcommand)]
enum Command {
    /// Open a file in the viewer
    View(view::ViewArguments),
    /// Follow a running program in the viewer
    Attach(view::AttachArguments),
    /// Run any Vulkan program with the viewer on it
    Watch(watch::Arguments),
    /// List each device and its capabilities, and why a backend is unavailable
    Devices(devices::Arguments),
    /// Run the allocations of a Tenure trace or a CSV file on a device
    Replay(replay::Arguments),
    /// Print the totals of a file, and its leaks, failed allocations, stalls and slow paths
    Report(report::Arguments),
    /// Compare the memory of two runs, or of two moments of one
    Diff(diff::Arguments),
    /// Convert a file for Perfetto
    Export(export::Arguments),
    /// Run the conformance suite on this machine's devices
    Selftest(selftest::Arguments),
    /// Time Tenure beside raw wgpu or CUDA on one of this machine's devices
    Bench(bench::Arguments),
    /// Translate a WGSL kernel to CUDA C++, OpenCL C or PTX
    Translate(translate::Arguments),
}

/// Why a command ends other than in success.
enum Stop {
    Failure(String),
    Usage(String),
    /// That of a program that it has run.
    #[cfg(target_os = "linux")]
    Status(u8),
}

impl<E: std::error::Error> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failure(error.to_string())
    }
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    // naga also logs errors in WGSL that Tenure goes on to rewrite. It returns the real ones.
    let filter = env_logger::Env::new().default_filter_or("error,naga=off,tenure=warn");
    env_logger::init_from_env(filter);
    let cli = Cli::parse();
    let outcome = match cli.command {
        Some(Command::View(arguments)) => arguments.run(),
        Some(Command::Attach(arguments)) => arguments.run(),
        Some(Command::Watch(arguments)) => arguments.run(),
        Some(Command::Devices(arguments)) => arguments.run(),
        Some(Command::Replay(arguments)) => arguments.run(),
        Some(Command::Report(arguments)) => arguments.run(),
        Some(Command::Diff(arguments)) => arguments.run(),
        Some(Command::Export(arguments)) => arguments.run(),
        Some(Command::Bench(arguments)) => arguments.run(),
        Some(Command::Selftest(arguments)) => arguments.run(),
        Some(Command::Translate(arguments)) => arguments.run(),
        None => cli.demo.run(),
    };
    let (message, status) = match outcome {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Stop::Failure(message)) => (message, 1),
        #[cfg(target_os = "linux")]
        Err(Stop::Status(status)) => return status.into(),
        Err(Stop::Usage(message)) => (message, 2),
    };
    output::tell(format_args!("error: {message}"));
    ExitCode::from(status)
}
