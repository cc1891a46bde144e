//! Reading a compiler's messages.

/// What NVRTC is told that the source is called.
pub(super) const FILE_NAME: &std::ffi::CStr = c"kernel.cu";
const MOST_CHARACTERS: usize = 4000;
/// NVRTC quotes a line after this many spaces.
const QUOTE_INDENT: usize = 2;

/// The line and column of the first error. The column is 1 where NVRTC marks none.
pub(super) fn position(log: &str) -> Option<(u32, u32)> {
    let mut lines = log.lines();
    let line = lines.find_map(|line| {
        let rest = line.strip_prefix(FILE_NAME.to_str().ok()?)?.strip_prefix('(')?;
        let (number, rest) = rest.split_once("): ")?;
        rest.split(':').next()?.contains("error").then_some(number.parse().ok()?)
    })?;
    let mark = lines.take_while(|line| !line.is_empty()).find(|line| line.trim() == "^");
    let column = mark.and_then(|mark| mark.find('^')?.checked_sub(QUOTE_INDENT)).unwrap_or(0);
    Some((line, column as u32 + 1))
}

/// The start of a log, with nothing in it that a terminal would obey.
pub(crate) fn printable(log: &str) -> String {
    let tame = |character: char| match character {
        '\n' => '\n',
        '\t' | '\r' => ' ',
        '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => '\u{fffd}',
        _ if character.is_control() => '\u{fffd}',
        _ => character,
    };
    log.trim().chars().take(MOST_CHARACTERS).map(tame).collect()
}
