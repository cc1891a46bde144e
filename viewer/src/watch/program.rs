//! The program's process, whose signals and exit status are as if it ran alone.

use std::{
    io,
    os::unix::process::ExitStatusExt,
    process::{Child, Command, ExitStatus},
};

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2},
    iterator::{SignalsInfo, exfiltrator::WithRawSiginfo},
};

pub struct Program {
    child: Child,
    signals: SignalsInfo<WithRawSiginfo>,
}

impl Program {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        // First, so that the program inherits its limits and the signals that are ignored, as under `nohup`.
        let child = command.spawn()?;
        // Each of its devices keeps a file open here, and a suite of tests may make thousands.
        let files = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).ok();
        Ok(Self {
            child,
            signals: SignalsInfo::new([SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2])?,
        })
    }

    /// Its status, once it has ended. Never waits.
    pub fn poll(&mut self) -> io::Result<Option<ExitStatus>> {
        let status = self.child.try_wait()?;
        // Those from a terminal, which come from the kernel, reach the program by themselves.
        let sent = self
            .signals
            .pending()
            .filter(|it| status.is_none() && (it.si_code <= 0 || it.si_signo == SIGHUP));
        for signal in sent.filter_map(|it| Signal::from_named_raw(it.si_signo)) {
            kill_process(Pid::from_child(&self.child), signal).ok();
        }
        Ok(status)
    }

    /// Whether this process has been told to end, since the program did.
    pub fn is_interrupted(&mut self) -> bool {
        self.signals.pending().next().is_some()
    }

    /// The status to end with, as a shell gives it. A shell stops its script only if this dies of Ctrl-C too.
    pub fn pass_on(status: ExitStatus) -> u8 {
        if status.signal() == Some(SIGINT) {
            signal_hook::low_level::emulate_default_handler(SIGINT).ok();
        }
        status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
    }
}
