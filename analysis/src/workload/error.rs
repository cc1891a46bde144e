//! Why a file cannot be read.

use std::{fmt, io, path::Path};

/// A file that cannot be read: which, where, why, and what to do about it.
pub struct FileError(Box<Located>);

struct Located {
    file: Option<String>,
    line: Option<u64>,
    problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("cannot read it: {0}")]
    Io(#[from] io::Error),
    #[error("the file is empty; record or export it again")]
    Empty,
    #[error("this is {what}, not a Tenure trace, a CSV file or a PyTorch snapshot; {remedy}")]
    Foreign { what: &'static str, remedy: &'static str },
    #[error(
        "this is a pickle or a snapshot, which cannot be replayed; `tenure report` reads PyTorch snapshots"
    )]
    NotReplayable,
    #[error("it cannot be unpacked ({0}); copy it again, as a binary file")]
    Packing(io::Error),
    #[error("the zip file cannot be read ({0}); unpack it first, or copy it again")]
    Zip(zip::result::ZipError),
    #[error("the zip file holds {0} files, not one; unpack it, and open one of them{names}", names = list(.1))]
    NotOneFile(usize, Vec<Excerpt>),
    #[error("{0}")]
    Trace(String),
    #[error(transparent)]
    Pool(tenure_core::Error),

    #[error(transparent)]
    Data(#[from] crate::import::DataFault),
    #[error("the snapshot is over the limit of 64 Mi events; record with a smaller `max_entries`")]
    TooManyEvents,
    #[error(
        "this is not a PyTorch memory snapshot: {0}; write one with `torch.cuda.memory._dump_snapshot`"
    )]
    NotSnapshot(String),
    #[error("this file is cut off, with no whole PyTorch segment before the cut; copy it again")]
    CutTooEarly,
    #[error("the snapshot has nothing of device {wanted}; choose one of {present:?}")]
    NoSuchDevice { wanted: u64, present: Vec<u64> },
    #[error("only PyTorch snapshots have several devices; leave `--device` out")]
    OneDevice,

    #[error(
        "this is not a Tenure trace, and it has no CSV header: it begins with {first}; \
         put `op,id,bytes` or `id,lower,upper,size` above the rows, within the first {within} lines"
    )]
    NoHeader { first: Excerpt, within: u64 },
    #[error("the header {header} has no column `{column}`; name the columns `{expected}`")]
    MissingColumn { header: Excerpt, column: &'static str, expected: String },
    #[error("the header has two columns named `{0}`; rename or delete one")]
    RepeatedColumn(&'static str),
    #[error(
        "the header has both `op,id,bytes` and `id,lower,upper,size`; keep the columns of one form"
    )]
    BothForms,
    #[error("there are no rows under the header; export the file again")]
    NoRows,
    #[error(
        "the row is over the limit of 64 KiB; is a quote left open, or is this not a CSV file?"
    )]
    LongRow,
    #[error("a quote opens and never closes; close it")]
    OpenQuote,
    #[error(
        "{0} is in a column that has no name; name the column, or quote a value that holds the separator"
    )]
    ExtraCell(Excerpt),
    #[error("`{0}` is empty; fill it in, or delete the row")]
    EmptyCell(&'static str),
    #[error("`op` is {0}; write alloc or free")]
    UnknownOp(Excerpt),
    #[error("`{column}` is {value}, {fault}")]
    BadNumber { column: &'static str, value: Excerpt, fault: super::csv::NumberFault },
    #[error(
        "id {id} is allocated again, but is live since line {since}; free it first, or use another id"
    )]
    AlreadyLive { id: Excerpt, since: u64 },
    #[error("id {0} is freed, but is not live; allocate it first, and free it once")]
    NotLive(Excerpt),
    #[error(
        "id {id} is freed with {freed} bytes, but line {since} allocates {allocated}; \
         leave `bytes` empty on a free"
    )]
    WrongSize { id: Excerpt, freed: u64, allocated: u64, since: u64 },
    #[error("id {id} is on line {first} too; give each buffer its own id")]
    RepeatedId { id: Excerpt, first: u64 },
    #[error(
        "`upper` is {upper}, less than `lower`, {lower}; a buffer lives from lower up to upper"
    )]
    Backwards { lower: u64, upper: u64 },
    #[error("there are over {0} rows, which this form has to sort in memory; use `op,id,bytes`")]
    TooManyRows(usize),
}

fn list(names: &[Excerpt]) -> String {
    let lead = |index| if index == 0 { ", such as" } else { "," };
    names.iter().enumerate().map(|(index, name)| format!("{} {name}", lead(index))).collect()
}

impl Problem {
    pub fn at(self, line: u64) -> FileError {
        FileError(Box::new(Located { file: None, line: Some(line), problem: self }))
    }
}

impl FileError {
    /// Names the file in the message.
    pub fn in_file(mut self, path: &Path) -> Self {
        self.0.file = Some(printable_path(path));
        self
    }
}

impl From<Problem> for FileError {
    fn from(problem: Problem) -> Self {
        Self(Box::new(Located { file: None, line: None, problem }))
    }
}

impl From<io::Error> for FileError {
    fn from(error: io::Error) -> Self {
        Problem::Io(error).into()
    }
}

/// `path` without what a terminal would obey.
pub fn printable_path(path: &Path) -> String {
    path.to_string_lossy().replace(char::is_control, "\u{fffd}")
}

/// For the errors of the trace's reader.
pub(crate) fn of_trace(error: tenure_core::Error) -> FileError {
    match error {
        tenure_core::Error::BadTrace { line, problem, .. } => Problem::Trace(problem).at(line),
        other => Problem::Trace(other.to_string()).into(),
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Located { file, line, problem } = &*self.0;
        match (file, line) {
            (Some(file), Some(line)) => write!(f, "{file}, line {line}: {problem}"),
            (Some(file), None) => write!(f, "{file}: {problem}"),
            (None, Some(line)) => write!(f, "line {line}: {problem}"),
            (None, None) => write!(f, "{problem}"),
        }
    }
}

impl fmt::Debug for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for FileError {}

/// A file's text as a message shows it: short, quoted, and escaped for a terminal.
#[derive(Debug)]
pub(crate) struct Excerpt(String);

impl From<&str> for Excerpt {
    fn from(text: &str) -> Self {
        Self(match text.char_indices().nth(60) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text.into(),
        })
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.0)
    }
}
