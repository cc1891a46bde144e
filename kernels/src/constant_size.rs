//! naga copies a constant into each one that is made of it, so a few lines of
//! `const a = array(b, b);` can ask for more memory than there is.

use std::collections::{HashMap, HashSet};

use crate::Error;
use crate::tokens::{Token, tokens};

/// Tokens in a constant, once the arrays and structs that it names are written out.
const LARGEST: usize = 1 << 20;

#[derive(Default)]
struct Constants<'a> {
    /// The tokens of all the arrays and structs that are declared under each name.
    values: HashMap<&'a str, Vec<&'a str>>,
    sizes: HashMap<&'a str, usize>,
}

pub(crate) fn check(source: &str) -> Result<(), Error> {
    let pairs = tokens(source).zip(tokens(source).skip(1));
    let types = pairs.filter(|(keyword, _)| matches!(keyword.text, "struct" | "alias"));
    let composites: HashSet<&str> = types.map(|(_, name)| name.text).chain(["array"]).collect();

    let (mut constants, mut names) = (Constants::default(), Vec::<Token<'_>>::new());
    let mut rest = tokens(source);
    while let (Some(_), Some(name)) = (rest.find(|token| token.text == "const"), rest.next()) {
        let value = rest.by_ref().map(|token| token.text).take_while(|&text| text != ";");
        let value: Vec<&str> = value.skip_while(|&text| text != "=").skip(1).collect();
        let words: Vec<&str> =
            value.iter().copied().filter(|it| !matches!(*it, "(" | ")")).collect();
        // Arithmetic gives a matrix at most, however it is written.
        if words.len() == 1 || words.first().is_some_and(|first| composites.contains(first)) {
            constants.values.entry(name.text).or_default().extend(value);
            names.push(name);
        }
    }
    match names.into_iter().find(|name| constants.size(name.text, 0) > LARGEST) {
        Some(name) => {
            Err(Error::at(source, name.span(), "this constant is too large: use a buffer"))
        }
        None => Ok(()),
    }
}

impl<'a> Constants<'a> {
    fn size(&mut self, name: &'a str, depth: usize) -> usize {
        // Taking the value out ends a cycle, which naga will report.
        let Some(value) = self.values.remove(name) else {
            return self.sizes.get(name).copied().unwrap_or(1);
        };
        let mut size = if depth > crate::limits::DECLARATIONS { usize::MAX } else { 0 };
        for (at, word) in value.iter().enumerate() {
            let is_whole = size <= LARGEST && !matches!(value.get(at + 1), Some(&("[" | ".")));
            size = size.saturating_add(if is_whole { self.size(word, depth + 1) } else { 1 });
        }
        self.sizes.insert(name, size);
        size
    }
}
