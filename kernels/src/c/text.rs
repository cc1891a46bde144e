//! Pieces of C as text.
//!
//! The text of an expression is always safe as an operand: whatever is not a name, a call or a
//! member access has parentheses around it, which [`bare`] takes off where they are not needed.

/// `text` without the parentheses around the whole of it.
pub(super) fn bare(text: &str) -> &str {
    let Some(inner) = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) else {
        return text;
    };
    let mut depths = inner.bytes().scan(0, |depth, byte| {
        *depth += i32::from(byte == b'(') - i32::from(byte == b')');
        Some(*depth)
    });
    if depths.any(|depth| depth < 0) { text } else { inner }
}

/// Whether `text` costs nothing to repeat: a name, a number, or a member of a name.
pub(super) fn is_simple(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.'))
}

pub(super) fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    items.into_iter().map(|item| bare(item.as_ref()).to_owned()).collect::<Vec<_>>().join(", ")
}

/// A parameter list, on several lines if it is long.
pub(super) fn parameters(items: &[String]) -> String {
    match items.join(", ") {
        line if line.len() <= 60 => format!("({line})"),
        _ => format!("(\n    {})", items.join(",\n    ")),
    }
}

pub(super) fn braces(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format!("{{{}}}", list(items))
}

pub(super) fn block(lines: &str) -> String {
    let indented: String = lines.lines().flat_map(|line| ["    ", line, "\n"]).collect();
    format!("{{\n{indented}}}")
}

pub(super) fn member(base: &str, name: &str) -> String {
    match pointer_behind(base) {
        Some(pointer) => format!("{pointer}->{name}"),
        None => format!("{base}.{name}"),
    }
}

pub(super) fn address(place: &str) -> String {
    pointer_behind(place).map_or_else(|| format!("(&{place})"), str::to_owned)
}

/// The `p` of `(*p)`.
fn pointer_behind(place: &str) -> Option<&str> {
    place.strip_prefix("(*")?.strip_suffix(')').filter(|name| is_simple(name))
}
