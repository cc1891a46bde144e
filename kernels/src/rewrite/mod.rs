//! Rewrites standard WGSL that naga refuses, or gets wrong, into WGSL that it gets right.
//!
//! wgpu parses the text for itself, so this is done to the text, and serves every backend.

mod constants;
mod edit;
mod flatten;
mod frexp;
mod functions;
mod halves;
mod pointers;
mod syntax;

use edit::Rewritten;
pub(crate) use flatten::SHAPE_OF;
use syntax::Syntax;

use crate::{Error, Features, limits};

/// Each costs another parse.
const MOST_REWRITES: usize = 64;

/// Gives `parse` the source, rewritten until it is accepted or nothing more can be done.
/// An error has its place in `source`.
pub(crate) fn until_accepted<T>(
    source: &str,
    features: Features,
    parse: impl Fn(&str) -> Result<T, Error>,
) -> Result<T, Error> {
    let mut steps: Vec<Rewritten> = Vec::new();
    // It would never find that nothing is left to do, so it has one turn.
    let mut once = Some(functions::rewrite);
    let error = loop {
        let text = steps.last().map_or(source, |step| &step.text);
        if let Err(error) = limits::check_text(text) {
            break error;
        }
        let outcome = match halves::rewrite(text, features) {
            Ok(None) => match parse(text) {
                Ok(parsed) => return Ok(parsed),
                Err(error) => Err(error),
            },
            Ok(Some(step)) => Ok(step),
            Err(error) => Err(error),
        };
        let step = outcome.or_else(|error| match steps.len() {
            MOST_REWRITES.. => Err(error),
            _ => constants::rewrite(text, &error)
                .or_else(|| flatten::rewrite(text, &error))
                .or_else(|| once.take()?(text))
                .or_else(|| frexp::rewrite(text, features))
                .ok_or(error),
        });
        match step {
            Ok(step) => steps.push(step),
            Err(error) => break error,
        }
    };
    Err(steps.iter().enumerate().rfold(error, |error, (index, step)| {
        step.locate(steps[..index].last().map_or(source, |before| &before.text), error)
    }))
}

/// The names of the compute entry points in `source`, in order. It is not validated.
pub fn entry_points(source: &str) -> Vec<&str> {
    let Some(syntax) = Syntax::new(source) else { return Vec::new() };
    let compute = syntax.functions.iter();
    let compute = compute.filter(|it| syntax.attribute(it.start..it.name, "compute").is_some());
    let names = compute.map(|function| syntax.tokens[function.name]);
    names.map(|name| &source[name.start..name.end()]).collect()
}
