//! Data to standard output and all else to standard error. Unlike `println!`, nothing here panics.

use std::{
    fmt::Display,
    io::{self, ErrorKind, Write},
};

use serde::Serialize;

use super::Stop;

/// Writes a line of data. A reader that has seen enough, such as `head`, is no failure.
pub(super) fn print(data: impl Display) -> Result<(), Stop> {
    let mut output = io::stdout().lock();
    match writeln!(output, "{data}").and_then(|()| output.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Stop::Failure(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes a command's result, for a program or for a person.
pub(super) fn print_as(json: bool, result: &(impl Serialize + Display)) -> Result<(), Stop> {
    if json {
        print(serde_json::to_string_pretty(result)?)
    } else {
        print(result.to_string().trim_end())
    }
}

/// Writes a line that is not data. If that fails, there is nowhere left to say so.
pub(super) fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}
