//! Splits PTX into words, strings and single marks.

/// A failure, to which the parser adds the line.
pub(crate) type Result<T> = std::result::Result<T, String>;

/// A cursor with one token of look-ahead. The empty token is the end of the text.
pub(crate) struct Tokens<'a> {
    next: &'a str,
    next_line: u32,
    rest: &'a str,
    /// The line of the token that was taken last.
    pub line: u32,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Tokens<'a> {
        let mut tokens = Tokens { next: "", next_line: 1, rest: text, line: 1 };
        tokens.take();
        tokens
    }

    pub fn peek(&self) -> &'a str {
        self.next
    }

    pub fn take(&mut self) -> &'a str {
        self.line = self.next_line;
        self.skip_blanks();
        let (token, rest) = self.rest.split_at(token_length(self.rest));
        self.rest = rest;
        std::mem::replace(&mut self.next, token)
    }

    pub fn accept(&mut self, token: &str) -> bool {
        let found = self.next == token;
        if found {
            self.take();
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        let found = self.take();
        if found == token { Ok(()) } else { Err(unexpected(&format!("`{token}`"), found)) }
    }

    pub fn name(&mut self) -> Result<&'a str> {
        let found = self.take();
        if is_name(found) { Ok(found) } else { Err(unexpected("a name", found)) }
    }

    /// A count, a size or an alignment.
    pub fn count(&mut self) -> Result<u32> {
        let found = self.take();
        integer(found).and_then(|n| n.try_into().ok()).ok_or_else(|| unexpected("a number", found))
    }

    /// Items separated by commas, and the mark that closes them.
    pub fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.accept(close) {
            if !items.is_empty() && !self.accept(",") {
                return Err(unexpected(&format!("`,` or `{close}`"), self.next));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn skip_line(&mut self) {
        while self.next_line == self.line && !self.next.is_empty() {
            self.take();
        }
    }

    pub fn skip_past(&mut self, token: &str) -> Result<()> {
        while self.next != token && !self.next.is_empty() {
            self.take();
        }
        self.expect(token)
    }

    fn skip_blanks(&mut self) {
        loop {
            let rest = self.rest;
            let length = match rest.as_bytes() {
                [b' ' | b'\t' | b'\r' | b'\n' | 0, ..] => 1,
                [b'/', b'/', ..] => rest.find('\n').unwrap_or(rest.len()),
                [b'/', b'*', ..] => rest[2..].find("*/").map_or(rest.len(), |end| end + 4),
                _ => return,
            };
            self.next_line += rest[..length].bytes().filter(|&byte| byte == b'\n').count() as u32;
            self.rest = &rest[length..];
        }
    }
}

pub(crate) fn unexpected(wanted: &str, found: &str) -> String {
    match found {
        "" => format!("expected {wanted}, found the end of the text"),
        _ => format!("expected {wanted}, found `{}`", found.escape_debug()),
    }
}

pub(crate) fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| c.is_ascii_alphabetic() || "_$%".contains(c))
}

pub(crate) fn integer(token: &str) -> Option<u64> {
    let token = token.strip_suffix('U').unwrap_or(token);
    let (digits, radix) = match token.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (digits, 16),
        Some(("0b" | "0B", digits)) => (digits, 2),
        _ => (token, if token.starts_with('0') { 8 } else { 10 }),
    };
    u64::from_str_radix(digits, radix).ok()
}

fn token_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let Some(first) = text.chars().next() else { return 0 };
    if first == '"' {
        return text[1..]
            .find(['"', '\n'])
            .map_or(1, |end| end + 1 + usize::from(bytes[end + 1] == b'"'));
    }
    if !(first.is_ascii_alphanumeric() || "_$%.".contains(first)) {
        return first.len_utf8();
    }
    let mut end = 1;
    loop {
        end += match bytes[end..] {
            [b':', b':', ..] => 2,
            // An opcode keeps its suffixes, but `.reg.b32` is two directives.
            [b'.', ..] if first != '.' => 1,
            [b'e' | b'E', b'+' | b'-', ..] if text[..end].parse::<f64>().is_ok() => 2,
            [byte, ..] if byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' => 1,
            _ => return end,
        };
    }
}
