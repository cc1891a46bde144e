//! `tenure watch`. Standard output is the program's, so the report goes to standard error.

use std::{ffi::OsString, path::PathBuf};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Write the trace here, and end with the program. Those of further devices get .1, .2 and so on
    #[arg(long, value_name = "OUT")]
    record: Option<PathBuf>,
    /// Open no window, and print the report at the end
    #[arg(long)]
    no_window: bool,
    /// Take no call stacks
    #[arg(long)]
    no_stacks: bool,
    /// The program, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

#[cfg(not(target_os = "linux"))]
impl Arguments {
    pub fn run(self) -> Result<(), super::Stop> {
        Err(super::Stop::Failure("watching a Vulkan program works only on Linux".into()))
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::{
        cmp::Reverse,
        fs::File,
        io::ErrorKind,
        path::Path,
        process::{Command, ExitStatus},
        thread,
        time::Duration,
    };

    use tenure_analysis::{history::History, report::Report, workload::printable_path};

    use super::{
        super::{Stop, files, output, view::window},
        Arguments,
    };
    use crate::watch::{Program, Session, Watched};

    const LOOK_AGAIN: Duration = Duration::from_millis(20);

    struct Run {
        session: Session,
        program: Program,
        devices: Vec<Watched>,
        status: Option<ExitStatus>,
    }

    impl Arguments {
        pub fn run(self) -> Result<(), Stop> {
            let (program, name) =
                (Path::new(&self.command[0]), printable_path(self.command[0].as_ref()));
            if let Some(path) = &self.record {
                self.command
                    .iter()
                    .try_for_each(|input| files::protect(input.as_ref(), path, "--record"))?;
                // Before a long run, and without touching what is there.
                let folder =
                    path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(".".as_ref());
                let is_writable = if path.exists() {
                    File::options().write(true).open(path)
                } else {
                    tempfile::tempfile_in(folder)
                };
                is_writable.map_err(|error| files::cannot_write(path, error))?;
            }
            let session = Session::new(!self.no_stacks, self.record.is_some())?;
            let mut command = Command::new(program);
            session.enable(command.args(&self.command[1..]));
            let program = Program::start(&mut command).map_err(|error| {
                output::tell(format_args!("error: {name} cannot be started: {error}"));
                Stop::Status(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
            })?;

            let mut run = Run { session, program, devices: Vec::new(), status: None };
            run.until(|run| !run.devices.is_empty())?;
            if !self.no_window && run.status.is_none() {
                self.show(&name, &mut run);
            }
            run.until(|_| false)?;
            let status = run.status.unwrap_or_default();
            self.conclude(&name, run.devices)?;
            if status.code().is_none() {
                output::tell(format_args!(
                    "{name} ended with {status}. Its last 20 ms may be missing."
                ));
            }
            drop(run.session);
            Err(Stop::Status(Program::pass_on(status)))
        }

        fn show(&self, name: &str, run: &mut Run) {
            let mut shown = 0;
            let mut news = || {
                let is_over = run.poll().is_err()
                    || (run.status.is_some()
                        && (self.record.is_some() || run.program.is_interrupted()));
                let new = &run.devices[std::mem::replace(&mut shown, run.devices.len())..];
                let new = new.iter().map(|it| (format!("process {}", it.process), it.live.share()));
                (!is_over).then(|| new.collect())
            };
            if let Err(why) = window::devices(name, &mut news) {
                output::tell(format_args!(
                    "No window, as {why}. The report follows when {name} ends."
                ));
            }
        }

        fn conclude(&self, name: &str, devices: Vec<Watched>) -> Result<(), Stop> {
            let finish = |it: Watched| (it.live.finish(Duration::MAX), it.process, it.path);
            let mut devices: Vec<(History, _, _)> = devices.into_iter().map(finish).collect();
            devices.sort_by_key(|(history, ..)| Reverse((history.peak.live, history.events)));
            // Programs make devices only to look at them.
            let used = devices.iter().filter(|(history, ..)| history.events > 1).count().max(1);
            devices.truncate(used);
            if devices.is_empty() {
                output::tell(format_args!(
                    "{name} made no Vulkan device, so there is nothing to show or record. If it has a choice, ask it for Vulkan, \
                     as with WGPU_BACKEND=vulkan. None is seen in a sandbox, in a program of 32 bits, or with implicit \
                     layers in VK_LOADER_LAYERS_DISABLE."
                ));
            }
            for (number, (history, process, trace)) in devices.iter().enumerate() {
                let heading = if used > 1 {
                    format!("Device {number}, in process {process}\n")
                } else {
                    String::new()
                };
                output::tell(format_args!(
                    "\n{heading}{}",
                    Report::new(history).to_string().trim_end()
                ));
                if let Some(mut path) = self.record.clone() {
                    path.as_mut_os_string().extend(
                        (number > 0).then(|| std::ffi::OsString::from(format!(".{number}"))),
                    );
                    let copied = File::create(&path)
                        .and_then(|mut to| std::io::copy(&mut File::open(trace)?, &mut to));
                    copied.map_err(|error| files::cannot_write(&path, error))?;
                    output::tell(format_args!("Recorded in {}", printable_path(&path)));
                }
            }
            Ok(())
        }
    }

    impl Run {
        fn poll(&mut self) -> std::io::Result<()> {
            if self.status.is_none() {
                self.status = self.program.poll()?;
                for device in self.session.new_devices().unwrap_or_default() {
                    let warn =
                        |error| output::tell(format_args!("A device is not watched: {error}"));
                    self.devices.extend(device.map_err(warn));
                }
                self.status.inspect(|_| self.session.end());
            }
            Ok(())
        }

        /// Or until the program ends.
        fn until(&mut self, is_enough: impl Fn(&Self) -> bool) -> std::io::Result<()> {
            self.poll()?;
            while self.status.is_none() && !is_enough(self) {
                thread::sleep(LOOK_AGAIN);
                self.poll()?;
            }
            Ok(())
        }
    }
}
