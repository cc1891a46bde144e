//! `tenure export`.

use std::{
    io::{self, BufWriter, ErrorKind},
    path::PathBuf,
};

use super::{
    Stop,
    files::{self, Subject},
    output, perfetto,
};

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    subject: Subject,
    /// Write trace-event JSON for ui.perfetto.dev to this file, or with - to standard output
    #[arg(long, value_name = "OUT")]
    perfetto: PathBuf,
}

impl Arguments {
    pub fn run(self) -> Result<(), Stop> {
        let to = &self.perfetto;
        files::protect(&self.subject.file, to, "--perfetto")?;
        let history = self.subject.open()?.history;
        history.notes().iter().for_each(|note| output::tell(format_args!("note: {note}")));
        let written = match to.to_str() {
            Some("-") => perfetto::write(&history, BufWriter::new(io::stdout().lock())),
            _ => perfetto::write(&history, BufWriter::new(files::create(to)?)),
        };
        match written {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(files::cannot_write(to, error))
            }
            _ => Ok(()),
        }
    }
}
