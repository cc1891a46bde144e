//! C names for the source's names.
//!
//! Each is ASCII, starts with a letter and ends in an underscore. No keyword, macro or built-in of
//! C looks like that, and nor does any name that the emitter makes up.

use std::collections::{HashMap, HashSet};

const LONGEST: usize = 48;

#[derive(Default)]
pub(super) struct Names {
    taken: HashSet<String>,
    /// The last number given to each stem.
    numbers: HashMap<String, u32>,
}

impl Names {
    pub fn fresh(&mut self, wanted: Option<&str>) -> String {
        self.fresh_inside(&Self::default(), wanted)
    }

    /// A name that hides none of `outer`.
    pub fn fresh_inside(&mut self, outer: &Self, wanted: Option<&str>) -> String {
        let words = wanted.unwrap_or_default().split(|c: char| !c.is_ascii_alphanumeric());
        let mut stem = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
        if !stem.starts_with(|first: char| first.is_ascii_alphabetic()) {
            stem.insert(0, 'v');
        }
        stem.truncate(LONGEST);
        let stem = stem.trim_end_matches('_');

        let mut name = format!("{stem}_");
        while outer.taken.contains(&name) || !self.taken.insert(name.clone()) {
            let number = self.numbers.entry(stem.to_owned()).or_insert(1);
            *number += 1;
            name = format!("{stem}_{number}_");
        }
        name
    }
}
