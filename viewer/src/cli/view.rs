//! Bare `tenure`, `tenure view` and `tenure attach`: a window, or with no display the report.

use std::{path::PathBuf, sync::Arc, time::Duration};

use clap::Args;
use tenure::{DeviceOptions, trace::attach};
use tenure_analysis::{
    history::{History, printable},
    import,
    live::Live,
    report::Report,
};

use super::{Stop, diff, files, output};
use crate::demo::{Demo, Switches};
#[cfg(feature = "window")]
pub(super) use crate::window;

/// Enough for each of the demo's faults to happen.
const REPORTED_STEPS: u64 = 48;

#[derive(Args)]
#[command(next_help_heading = "Faults to plant in the demo, which runs when no command is given")]
pub(super) struct DemoArguments {
    /// Keep a buffer from each step
    #[arg(long)]
    leak: bool,
    /// Strew small buffers about, and ask for a large one
    #[arg(long)]
    fragment: bool,
    /// Block on long work now and then
    #[arg(long)]
    stall: bool,
    /// Copy between overlapping views
    #[arg(long)]
    slow_path: bool,
}

#[derive(Args)]
pub(super) struct ViewArguments {
    /// A Tenure trace, a CSV file of allocations, or a PyTorch memory snapshot
    file: PathBuf,
    /// Another run, to compare it with
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct AttachArguments {
    /// The process to follow; not needed if only one allows it
    pid: Option<u32>,
    /// Which of its devices, from 0
    #[arg(long, value_name = "INDEX", requires = "pid")]
    device: Option<usize>,
    /// With no display, how long to follow it before printing the report
    #[arg(long, default_value_t = 3)]
    seconds: u32,
    /// At the end, save all that was seen as a trace
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
}

impl DemoArguments {
    pub fn run(self) -> Result<(), Stop> {
        let mut switches = Switches::default();
        (switches.leak, switches.fragment) = (self.leak.into(), self.fragment.into());
        (switches.stall, switches.slow_path) = (self.stall.into(), self.slow_path.into());
        let switches = Arc::new(switches);
        let device = Demo::open_device(DeviceOptions::new())?;
        let Err(why) = window::demo(&device, &switches) else { return Ok(()) };
        output::tell(format_args!("No window, as {why}. Here is the report of a short demo."));
        let live = Live::of(&device)?;
        let mut demo = Demo::new(&device)?;
        demo.run(&switches, REPORTED_STEPS)?;
        print_report(&live.finish(Duration::MAX))?;
        if !(self.leak || self.fragment || self.stall || self.slow_path) {
            output::tell("To plant faults: tenure --leak --fragment --stall --slow-path");
        }
        Ok(())
    }
}

impl ViewArguments {
    pub fn run(self) -> Result<(), Stop> {
        let Err(why) = window::file(&self.file, self.against.as_deref()) else { return Ok(()) };
        if let Some(before) = self.against {
            output::tell(format_args!("No window, as {why}. Here is what differs."));
            return diff::Arguments::of_runs(before, self.file).run();
        }
        let history = import::open(&self.file, None)?.history;
        output::tell(format_args!("No window, as {why}. Here is the report."));
        print_report(&history)
    }
}

impl AttachArguments {
    pub fn run(self) -> Result<(), Stop> {
        let program = self.choose(attach::programs()?)?;
        let (pid, seconds, mut spool) = (program.pid, self.seconds, None);
        let mut follow =
            || Live::follow(program.connect()?).inspect(|live| spool = Some(live.spool.clone()));
        if let Err(why) = window::program(&format!("process {pid}"), &mut follow) {
            output::tell(format_args!(
                "No window, as {why}. Following process {pid} for {seconds} s."
            ));
            let history = follow()?.finish(Duration::from_secs(seconds.into()));
            if history.source.backend.is_none() {
                return Err(Stop::Failure(format!("process {pid} sent no trace; is it stopped?")));
            }
            print_report(&history)?;
        }
        let Some((path, spool)) = self.save.zip(spool) else { return Ok(()) };
        let missing = spool.save(&path).map_err(|error| files::cannot_write(&path, error))?;
        missing
            .into_iter()
            .for_each(|why| output::tell(format_args!("Only its first part is saved: {why}.")));
        Ok(())
    }

    fn choose(&self, programs: Vec<attach::Program>) -> Result<attach::Program, Stop> {
        let is_wanted = |program: &&attach::Program| self.pid.is_none_or(|pid| pid == program.pid);
        let wanted: Vec<_> = programs.iter().filter(is_wanted).collect();
        let problem = match (&wanted[..], self.pid, self.device) {
            (wanted, _, Some(index)) if index < wanted.len() => return Ok(wanted[index].clone()),
            ([only], _, None) => return Ok((*only).clone()),
            ([], pid, _) => {
                let who = pid.map_or("no running program allows".into(), |pid| {
                    format!("process {pid} is not running, or does not allow")
                });
                format!(
                    "{who} attaching: run it with TENURE_ATTACH=1, or call Device::allow_attach"
                )
            }
            _ => "choose one of these".into(),
        };
        let choices = programs.chunk_by(|a, b| a.pid == b.pid).flat_map(|devices| {
            devices.iter().enumerate().map(|(index, attach::Program { pid, device, .. })| {
                let choice =
                    if devices.len() > 1 { format!(" --device {index}") } else { "".into() };
                let device = printable(device.as_deref().unwrap_or("no answer"));
                format!("\n  tenure attach {pid}{choice}  ({device})")
            })
        });
        Err(Stop::Failure(problem + &choices.collect::<String>()))
    }
}

fn print_report(history: &History) -> Result<(), Stop> {
    output::print(Report::new(history).to_string().trim_end())
}

#[cfg(not(feature = "window"))]
pub(super) mod window {
    use super::*;

    const WHY: &str = "this was built without the feature `window`";

    pub fn demo(_: &tenure::Device, _: &Arc<Switches>) -> Result<(), &'static str> {
        Err(WHY)
    }

    pub fn file(_: &std::path::Path, _: Option<&std::path::Path>) -> Result<(), &'static str> {
        Err(WHY)
    }

    #[cfg(target_os = "linux")]
    pub fn devices(
        _: &str,
        _: &mut dyn FnMut() -> Option<Vec<(String, Live)>>,
    ) -> Result<(), &'static str> {
        Err(WHY)
    }

    pub fn program(_: &str, _: impl FnOnce() -> std::io::Result<Live>) -> Result<(), &'static str> {
        Err(WHY)
    }
}
