//! Just enough of a WGSL lexer for what must happen before naga sees a source.

use naga::Span;

/// A word (a name, a keyword or a number), or one character of punctuation.
#[derive(Clone, Copy)]
pub(crate) struct Token<'a> {
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn span(&self) -> Span {
        (self.start..self.end()).into()
    }

    pub fn is_word(&self) -> bool {
        self.text.starts_with(is_word_part)
    }
}

/// The tokens of `source`, less blank space and comments.
pub(crate) fn tokens(source: &str) -> impl Iterator<Item = Token<'_>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let (start, rest) = (at, &source[at..]);
            let first = rest.chars().next()?;
            if rest.starts_with("//") {
                at += rest.find(is_line_break).unwrap_or(rest.len());
            } else if rest.starts_with("/*") {
                at += block_comment_len(rest.as_bytes());
            } else if is_blank(first) {
                at += first.len_utf8();
            } else {
                let word = rest.find(|next| !is_word_part(next)).unwrap_or(rest.len());
                at += word.max(first.len_utf8());
                return Some(Token { text: &source[start..at], start });
            }
        }
    })
}

/// The place of the name in `fn name`: naga keeps no span for an entry point.
pub(crate) fn function_span(source: &str, name: &str) -> Span {
    let mut pairs = tokens(source).zip(tokens(source).skip(1));
    let found = pairs.find(|(keyword, next)| keyword.text == "fn" && next.text == name);
    found.map(|(_, name)| name.span()).unwrap_or_default()
}

/// The length of the call that `text` starts with.
pub(crate) fn call_len(text: &str) -> usize {
    let mut depth = 0;
    let close = tokens(text).find(|token| {
        depth += i32::from(token.text == "(") - i32::from(token.text == ")");
        token.text == ")" && depth == 0
    });
    close.map_or(text.len(), |token| token.end())
}

/// Where the call at `span` starts, where its arguments start, and where it ends.
pub(crate) fn call_at(source: &str, span: Span) -> Option<[usize; 3]> {
    let start = span.to_range()?.start;
    let text = &source[start..];
    let open = tokens(text).find(|token| token.text == "(")?;
    Some([start, start + open.end(), start + call_len(text)])
}

fn block_comment_len(text: &[u8]) -> usize {
    let (mut at, mut depth) = (2, 1usize);
    while depth > 0 && at < text.len() {
        match text[at..] {
            [b'/', b'*', ..] => (at, depth) = (at + 2, depth + 1),
            [b'*', b'/', ..] => (at, depth) = (at + 2, depth - 1),
            _ => at += 1,
        }
    }
    at
}

fn is_line_break(character: char) -> bool {
    matches!(character, '\n'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_blank(character: char) -> bool {
    is_line_break(character) || matches!(character, ' ' | '\t' | '\u{200e}' | '\u{200f}')
}

fn is_word_part(character: char) -> bool {
    match character.is_ascii() {
        true => character.is_ascii_alphanumeric() || character == '_',
        false => !is_blank(character),
    }
}
