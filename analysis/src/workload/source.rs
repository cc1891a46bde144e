//! Telling what a file is from its first bytes, whatever its name.

use std::io::{BufRead, BufReader, Cursor, ErrorKind, Read};

use flate2::read::MultiGzDecoder;

use super::{FileError, Problem, utf16::Utf16, wrapping};

const SNIFFED_BYTES: u64 = 4096;
/// As in a zip file with a page that is gzipped.
const MOST_WRAPPINGS: u32 = 4;

/// Files that people pick by mistake: how they begin, what they are, and the way out.
const FOREIGN: &[(&[u8], &str, &str)] = &[
    (b"\x28\xb5\x2f\xfd", "a Zstandard file", "unpack it first"),
    (b"\xfd7zXZ", "an xz file", "unpack it first"),
    (b"7z\xbc\xaf", "a 7-Zip file", "unpack it first"),
    (b"(dp0\n", "a pickle of protocol 0", "dump it with `protocol=4`"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook", "save it as CSV"),
    (b"\xff\xfe\0\0", "text in UTF-32", "save it as UTF-8"),
];
const LFS_POINTER: &[u8] = b"version https://git-lfs";
/// One of these comes early in a snapshot that is JSON.
const SNAPSHOT_KEYS: [&str; 6] = [
    "segments",
    "device_traces",
    "allocator_settings",
    "external_annotations",
    "total_size",
    "address",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Trace,
    Table,
    Pickle,
    Json,
}

/// A file of a known kind, unpacked. Text comes as UTF-8, without a byte-order mark.
pub(crate) struct Source<'a> {
    pub content: Content,
    pub input: Box<dyn BufRead + 'a>,
}

impl<'a> Source<'a> {
    pub fn new(input: impl Read + 'a) -> Result<Self, FileError> {
        Ok(Self::within(Box::new(input), 0)?)
    }

    fn within(input: Box<dyn Read + 'a>, wrappings: u32) -> Result<Self, Problem> {
        let (head, input) =
            peek(input).map_err(if wrappings > 0 { Problem::Packing } else { Problem::Io })?;
        let foreign = |what, remedy| Err(Problem::Foreign { what, remedy });
        if let Some(&(_, what, remedy)) = FOREIGN.iter().find(|known| head.starts_with(known.0)) {
            return foreign(what, remedy);
        }
        match head[..] {
            _ if wrappings > MOST_WRAPPINGS => {
                foreign("a file that is packed over and over", "unpack it first")
            }
            _ if head.get(257..262) == Some(b"ustar") => foreign("a tar file", "unpack it first"),
            [0x1f, 0x8b, ..] => Self::within(Box::new(MultiGzDecoder::new(input)), wrappings + 1),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => {
                Self::within(wrapping::unzip(input)?, wrappings + 1)
            }
            [0x80, 2..=9, ..] => Ok(Self::of(Content::Pickle, input)),
            [0xff, 0xfe, ..] | [1..=255, 0, 1..=255, 0, ..] => {
                Self::text(Utf16::new(input, u16::from_le_bytes), wrappings)
            }
            [0xfe, 0xff, ..] | [0, 1..=255, 0, 1..=255, ..] => {
                Self::text(Utf16::new(input, u16::from_be_bytes), wrappings)
            }
            _ => Self::text(input, wrappings),
        }
    }

    fn text(input: impl Read + 'a, wrappings: u32) -> Result<Self, Problem> {
        let (head, mut input) = peek(input)?;
        let text = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&head);
        input.read_exact(&mut [0; 3][..head.len() - text.len()])?;
        let is_binary = |byte: &&u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
        let lower = String::from_utf8_lossy(text).to_lowercase();
        let has_string = |string: &str| lower.contains(&format!("\"{string}\""));
        match text.trim_ascii_start() {
            [] if (head.len() as u64) < SNIFFED_BYTES => Err(Problem::Empty),
            [b'{' | b'[', ..]
                if !has_string("tenure-trace") && SNAPSHOT_KEYS.into_iter().any(has_string) =>
            {
                Ok(Self::of(Content::Json, input))
            }
            [b'{', ..] => Ok(Self::of(Content::Trace, UpToCut(input))),
            [b'<', ..] if lower.contains("html") => {
                Self::within(wrapping::snapshot_of_page(input)?, wrappings + 1)
            }
            start if start.starts_with(LFS_POINTER) => Err(Problem::Foreign {
                what: "a Git LFS pointer",
                remedy: "get the file that it stands for with `git lfs pull`",
            }),
            _ if text.iter().filter(is_binary).count() > text.len() / 16 => Err(Problem::Foreign {
                what: "a binary file",
                remedy: "check that it is the right file",
            }),
            _ => Ok(Self::of(Content::Table, input)),
        }
    }

    fn of(content: Content, input: impl Read + 'a) -> Self {
        Self { content, input: Box::new(BufReader::new(input)) }
    }
}

/// A compressed file that is cut off ends there. A trace shows that by itself.
struct UpToCut<R>(R);

impl<R: Read> Read for UpToCut<R> {
    fn read(&mut self, into: &mut [u8]) -> std::io::Result<usize> {
        self.0
            .read(into)
            .or_else(|error| (error.kind() == ErrorKind::UnexpectedEof).then_some(0).ok_or(error))
    }
}

/// The first bytes of `input`, and all of it again. A pipe cannot be rewound.
fn peek(mut input: impl Read) -> std::io::Result<(Vec<u8>, impl Read)> {
    let mut head = Vec::new();
    input.by_ref().take(SNIFFED_BYTES).read_to_end(&mut head)?;
    Ok((head.clone(), Cursor::new(head).chain(input)))
}
