//! The program's process, whose signals and exit status are as if it ran alone.

use std::{
    io,
    os::unix::process::ExitStatusExt,
    process::{Child, Command, ExitStatus},
};

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM},
    iterator::Signals,
};

pub struct Program {
    child: Child,
    signals: Signals,
}

impl Program {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        // Second, so that the program inherits what is ignored, as under `nohup`.
        let child = command.spawn()?;
        Ok(Self { child, signals: Signals::new([SIGINT, SIGQUIT, SIGTERM, SIGHUP])? })
    }

    /// Its status, once it has ended. Never waits.
    pub fn poll(&mut self) -> io::Result<Option<ExitStatus>> {
        let status = self.child.try_wait()?;
        if status.is_none() {
            // A terminal sends the other two to the program itself.
            let passed_on =
                self.signals.pending().filter(|signal| [SIGTERM, SIGHUP].contains(signal));
            passed_on
                .filter_map(Signal::from_named_raw)
                .for_each(|it| _ = kill_process(Pid::from_child(&self.child), it));
        }
        Ok(status)
    }

    /// Whether this process has been told to end, since the program did.
    pub fn is_interrupted(&mut self) -> bool {
        self.signals.pending().next().is_some()
    }

    /// As a shell gives it.
    pub fn code(status: ExitStatus) -> u8 {
        status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
    }
}
