//! Decides whether a driver of a given age can load a PTX text or a CUBIN.

use std::ffi::c_void;

use crate::abi::{CUresult, In, Status};

/// The devices' compute capability, 7.5.
pub const ARCHITECTURE: u32 = 75;

const ELF_MAGIC: &[u8] = b"\x7fELF";
const FAT_BINARY_MAGIC: &[u8] = b"\x50\xed\x55\xba";
const ELF_HEADER_BYTES: usize = 64;
const CUDA_MACHINE: usize = 190;

pub enum Rejection {
    /// A real driver would refuse it too; the text goes to the error log.
    Error(CUresult, String),
    /// The interpreter cannot read it, whether or not a real driver could.
    Unreadable(String),
    Unsupported(&'static str),
}

/// Copies an image, whose length only its contents tell.
pub fn read(image: In<c_void>) -> Status<Vec<u8>> {
    let start = image.cast::<u8>();
    // Byte by byte, because a short text may end before the magic number would.
    if !ELF_MAGIC.iter().enumerate().all(|(index, &byte)| start.at(index).get() == Ok(byte)) {
        start.get()?;
        return image.bytes((0..).take_while(|&index| start.at(index).get() != Ok(0)).count());
    }
    let header = image.bytes(ELF_HEADER_BYTES)?;
    let table_end = |offset, entry| {
        let bytes = field(&header, entry, 2) * field(&header, entry + 2, 2);
        field(&header, offset, 8).saturating_add(bytes)
    };
    // In a CUBIN the tables of sections and of segments come last.
    match table_end(0x28, 0x3a).max(table_end(0x20, 0x36)) {
        len @ ELF_HEADER_BYTES..0x4000_0000 if field(&header, 0x12, 2) == CUDA_MACHINE => {
            image.bytes(len)
        }
        _ => Err(CUresult::INVALID_IMAGE),
    }
}

pub fn load(image: &[u8], driver_version: i32) -> Result<tenure_ptx::Module, Rejection> {
    let ptx = if image.starts_with(FAT_BINARY_MAGIC) {
        return Err(Rejection::Unsupported("fat binaries"));
    } else if image.starts_with(ELF_MAGIC) {
        ptx_of_cubin(image, driver_version)?
    } else {
        let ptx = String::from_utf8_lossy(image).trim_end_matches('\0').to_owned();
        check_ptx(&ptx, driver_version)?;
        ptx
    };
    tenure_ptx::Module::parse(&ptx).map_err(|error| Rejection::Unreadable(error.to_string()))
}

fn ptx_of_cubin(image: &[u8], driver_version: i32) -> Result<String, Rejection> {
    // Version 8 of the format moved the architecture up a byte in the flags.
    let built_for = field(image, if field(image, 8, 1) >= 8 { 0x31 } else { 0x30 }, 1) as u32;
    if built_for / 10 != ARCHITECTURE / 10 || built_for > ARCHITECTURE {
        let why = format!("the CUBIN is for sm_{built_for}, and the device is sm_{ARCHITECTURE}");
        return Err(Rejection::Error(CUresult::NO_BINARY_FOR_GPU, why));
    }
    let ptx = tenure_ptx::ptx_in_cubin(image)
        .ok_or(Rejection::Unsupported("machine code: build the CUBIN with -lineinfo"))?;
    // A CUBIN runs on every driver of its toolkit's major version.
    if isa_of(&ptx).is_some_and(|(major, _)| major > newest_isa(driver_version).0) {
        let why = format!("the CUBIN is from a newer toolkit than driver {driver_version}");
        return Err(Rejection::Error(CUresult::INVALID_IMAGE, why));
    }
    Ok(ptx)
}

fn check_ptx(ptx: &str, driver_version: i32) -> Result<(), Rejection> {
    let Some(isa) = isa_of(ptx) else {
        return Err(Rejection::Error(CUresult::INVALID_IMAGE, "neither PTX nor a CUBIN".into()));
    };
    let newest = newest_isa(driver_version);
    if isa > newest {
        let why = format!("PTX is {}.{}; the driver knows {}.{}", isa.0, isa.1, newest.0, newest.1);
        return Err(Rejection::Error(CUresult::UNSUPPORTED_PTX_VERSION, why));
    }
    let target = directive(ptx, ".target").unwrap_or_default();
    match target.trim_matches(|c: char| !c.is_ascii_digit()).parse() {
        Ok(..=ARCHITECTURE) => Ok(()),
        _ => {
            let why = format!("the PTX targets {target:?}, and the device is sm_{ARCHITECTURE}");
            Err(Rejection::Error(CUresult::INVALID_PTX, why))
        }
    }
}

fn newest_isa(driver_version: i32) -> (u32, u32) {
    match (driver_version as u32 / 1000, driver_version as u32 % 1000 / 10) {
        // CUDA 12.6 brought no new version of PTX.
        (12, minor @ 6..) => (8, minor - 1),
        (major, minor) => (major - 4, minor),
    }
}

fn isa_of(ptx: &str) -> Option<(u32, u32)> {
    let (major, minor) = directive(ptx, ".version")?.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

fn directive<'a>(ptx: &'a str, name: &str) -> Option<&'a str> {
    let code = ptx.lines().filter_map(|line| line.split("//").next());
    code.flat_map(str::split_whitespace).skip_while(|&word| word != name).nth(1)
}

/// A little-endian number, or 0 beyond the end.
fn field(bytes: &[u8], offset: usize, size: usize) -> usize {
    let bytes = bytes.get(offset..offset + size).unwrap_or_default();
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte))
}
