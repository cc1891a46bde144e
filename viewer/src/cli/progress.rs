//! Signs of life on standard error: one redrawn line on a terminal, and a line now and then in a log.

use std::{
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

const REDRAW_EVERY: Duration = Duration::from_millis(200);
const LOG_EVERY: Duration = Duration::from_secs(5);
/// A line that wraps cannot be redrawn.
const MAX_COLUMNS: usize = 79;

/// Quick work shows nothing. Dropping it erases the line.
pub(super) struct Progress<W: Write = io::Stderr> {
    output: W,
    redraws: bool,
    due: Instant,
    columns_drawn: usize,
}

impl Progress {
    pub fn new() -> Self {
        Self::on(io::stderr(), io::stderr().is_terminal())
    }
}

impl<W: Write> Progress<W> {
    fn on(output: W, redraws: bool) -> Self {
        let mut progress = Self { output, redraws, due: Instant::now(), columns_drawn: 0 };
        progress.due += progress.interval();
        progress
    }

    fn interval(&self) -> Duration {
        if self.redraws { REDRAW_EVERY } else { LOG_EVERY }
    }

    /// Shows `status` if it is time to.
    pub fn update(&mut self, status: impl FnOnce() -> String) {
        let now = Instant::now();
        if now < self.due {
            return;
        }
        self.due = now + self.interval();
        let (status, width) = (status(), self.columns_drawn);
        let text = if self.redraws {
            self.columns_drawn = status.chars().count().min(MAX_COLUMNS);
            format!("\r{status:width$.MAX_COLUMNS$}")
        } else {
            status + "\n"
        };
        let _ = self.output.write_all(text.as_bytes());
    }
}

impl<W: Write> Drop for Progress<W> {
    fn drop(&mut self) {
        if let width @ 1.. = self.columns_drawn {
            let _ = write!(self.output, "\r{:width$}\r", "");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(redraws: bool) -> String {
        let mut output = Vec::new();
        let mut progress = Progress::on(&mut output, redraws);
        for (status, due_in) in [("early", 3600), ("first", 0), ("two", 0)] {
            progress.due = Instant::now() + Duration::from_secs(due_in);
            progress.update(|| status.into());
        }
        drop(progress);
        String::from_utf8(output).unwrap()
    }

    #[test]
    fn a_terminal_gets_one_line_and_a_log_gets_plain_ones() {
        assert_eq!(shown(true), "\rfirst\rtwo  \r   \r");
        assert_eq!(shown(false), "first\ntwo\n");
    }
}
