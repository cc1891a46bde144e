//! Getting a file out of what it was shared in: a zip file, or PyTorch's page of a snapshot.

use std::io::{self, BufRead, BufReader, Read, Seek};

use base64::{engine::general_purpose::STANDARD, read::DecoderReader};
use zip::ZipArchive;

use super::{Problem, error::Excerpt};

const MAX_PACKED_BYTES: u64 = 4 << 30;
/// `torch.cuda._memory_viz` writes this, and then the snapshot as a string of JSON, near the page's top.
const PAGE_KEY: &[u8] = b"\"base64\":";
const MAX_PAGE_TOP: u64 = 1 << 20;
const EXTENSIONS: [&str; 7] = [".pickle", ".pkl", ".trace", ".json", ".csv", ".html", ".gz"];

/// The only file in a zip file, or else the only one with a likely name.
pub(super) fn unzip<'a>(input: impl Read) -> Result<Box<dyn Read + 'a>, Problem> {
    // Its index is at its end.
    let mut archive =
        ZipArchive::new(spill(input.take(MAX_PACKED_BYTES))?).map_err(Problem::Zip)?;
    let is_shown = |name: &&str| {
        !name
            .split('/')
            .any(|it| it.is_empty() || (it.starts_with('.') && it != ".") || it == "__MACOSX")
    };
    let mut names: Vec<_> = archive.file_names().filter(is_shown).collect();
    let has = |ending: &str| names.iter().any(|name| name.ends_with(ending));
    if has("[Content_Types].xml") || has("META-INF/manifest.xml") {
        return Err(Problem::Foreign { what: "a workbook", remedy: "save it as CSV" });
    } else if has("/data.pkl") && has("/version") {
        let remedy = "write a snapshot with `torch.cuda.memory._dump_snapshot`";
        return Err(Problem::Foreign { what: "a checkpoint from `torch.save`", remedy });
    }
    let is_likely =
        |name: &&str| EXTENSIONS.iter().any(|extension| name.to_lowercase().ends_with(extension));
    if names.iter().any(is_likely) {
        names.retain(is_likely);
    }
    let [name] = names[..] else {
        return Err(Problem::NotOneFile(
            names.len(),
            names.iter().take(4).map(|it| Excerpt::from(*it)).collect(),
        ));
    };
    let name = name.to_owned();
    let file = archive.by_name(&name).map_err(Problem::Zip)?;
    let (start, bytes, is_stored) = (
        file.data_start(),
        file.compressed_size(),
        file.compression() == zip::CompressionMethod::Stored,
    );
    let checksum = file.crc32();
    drop(file);
    // The archive's own reader borrows it, so it could not be handed on.
    let mut packed = archive.into_inner();
    packed.seek(io::SeekFrom::Start(start))?;
    let packed = packed.take(bytes);
    let unpacked: Box<dyn Read> = if is_stored {
        Box::new(packed)
    } else {
        Box::new(flate2::read::DeflateDecoder::new(packed))
    };
    Ok(Box::new(Checked(flate2::CrcReader::new(unpacked), checksum)))
}

struct Checked<R>(flate2::CrcReader<R>, u32);

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        match self.0.read(into)? {
            0 if !into.is_empty() && self.0.crc().sum() != self.1 => {
                Err(io::Error::other("the zip file is damaged; copy it again"))
            }
            read => Ok(read),
        }
    }
}

#[cfg(not(target_family = "wasm"))]
fn spill(mut input: impl Read) -> io::Result<tempfile::SpooledTempFile> {
    let mut copy = tempfile::spooled_tempfile(64 << 20);
    io::copy(&mut input, &mut copy).map(|_| copy)
}

#[cfg(target_family = "wasm")]
fn spill(mut input: impl Read) -> io::Result<io::Cursor<Vec<u8>>> {
    let mut copy = Vec::new();
    input.read_to_end(&mut copy).map(|_| io::Cursor::new(copy))
}

/// The pickle in a page.
pub(super) fn snapshot_of_page<'a>(input: impl Read + 'a) -> Result<Box<dyn Read + 'a>, Problem> {
    let (mut top, mut piece) = (BufReader::new(input).take(MAX_PAGE_TOP), Vec::new());
    while !piece.ends_with(PAGE_KEY) {
        piece.clear();
        if top.read_until(b':', &mut piece)? == 0 {
            return Err(Problem::Foreign {
                what: "a web page with no snapshot in it",
                remedy: "pages hold one from PyTorch 2.1 on, and from a site download the raw file",
            });
        }
    }
    top.skip_until(b'"')?;
    Ok(Box::new(DecoderReader::new(Quoted(top.into_inner()), &STANDARD)))
}

/// All before the next quote.
struct Quoted<R>(R);

impl<R: BufRead> Read for Quoted<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let rest = self.0.fill_buf()?;
        if rest.is_empty() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let length = rest.iter().take(into.len()).take_while(|byte| **byte != b'"').count();
        into[..length].copy_from_slice(&rest[..length]);
        self.0.consume(length);
        Ok(length)
    }
}
