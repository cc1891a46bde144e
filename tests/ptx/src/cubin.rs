//! Finds the PTX inside a CUBIN, which is a little-endian 64-bit ELF file.

/// The PTX that a CUBIN built with `-lineinfo` carries; `None` for any other bytes.
pub fn ptx_in_cubin(image: &[u8]) -> Option<String> {
    let text = section(image, b".nv_debug_ptx_txt")?;
    // Its lines end in NUL.
    Some(str::from_utf8(text).ok()?.replace('\0', "\n"))
}

fn section<'a>(image: &'a [u8], name: &[u8]) -> Option<&'a [u8]> {
    if !image.starts_with(b"\x7fELF\x02\x01") {
        return None;
    }
    let table = image.get(number(image, 0x28, 8)?..)?;
    let stride = number(image, 0x3a, 2)?;
    let header = |index: usize| table.get(index * stride..);
    let contents =
        |header: &[u8]| image.get(number(header, 0x18, 8)?..)?.get(..number(header, 0x20, 8)?);
    let names = contents(header(number(image, 0x3e, 2)?)?)?;
    (0..number(image, 0x3c, 2)?).find_map(|index| {
        let header = header(index)?;
        let found = names.get(number(header, 0, 4)?..)?.split(|&byte| byte == 0).next()?;
        (found == name).then(|| contents(header))?
    })
}

fn number(bytes: &[u8], offset: usize, size: usize) -> Option<usize> {
    let mut wide = [0; 8];
    wide[..size].copy_from_slice(bytes.get(offset..offset + size)?);
    u64::from_le_bytes(wide).try_into().ok()
}
