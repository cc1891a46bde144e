//! Pointer parameters into buffers and workgroup memory, `subgroupElect`, signed lane numbers,
//! functions that end in a `loop` which only `return` leaves, and `const_assert (a) == b`.

use std::ops::Range;

use super::edit::Rewritten;
use super::pointers::Instance;
use super::syntax::{Function, Syntax};

const ELECT: &str = "\nfn subgroupElect() -> bool { return subgroupExclusiveAdd(1u) == 0u; }\n";
const TAKES_A_LANE: [&str; 6] = [
    "subgroupBroadcast",
    "subgroupShuffle",
    "subgroupShuffleDown",
    "subgroupShuffleUp",
    "subgroupShuffleXor",
    "quadBroadcast",
];
pub(super) const MOST_INSTANCES: usize = 256;

/// None if there is nothing to rewrite, or a pointer cannot be traced to its variable.
pub(super) fn rewrite(source: &str) -> Option<Rewritten> {
    let syntax = Syntax::new(source)?;
    let mut rewriter =
        Rewriter { syntax: &syntax, out: Rewritten::default(), instances: Vec::new() };
    let mut copied = 0;
    for function in &syntax.functions {
        rewriter.tokens(copied..function.start);
        if !function.is_generic() {
            rewriter.tokens(function.start..function.body.start);
            rewriter.body(function, None)?;
        }
        copied = function.body.end + 1;
    }
    rewriter.tokens(copied..syntax.tokens.len());

    let mut written = 0;
    while let Some(instance) = rewriter.instances.get(written).cloned() {
        rewriter.instance(&instance, written)?;
        written += 1;
        if written > MOST_INSTANCES || rewriter.out.text.len() > crate::limits::SOURCE_BYTES {
            return None;
        }
    }
    let is_elect = |at: usize| syntax.text(at) == "subgroupElect";
    if (0..syntax.tokens.len()).any(is_elect)
        && !syntax.functions.iter().any(|it| is_elect(it.name))
    {
        rewriter.out.text += ELECT;
    }
    (!source.starts_with(&rewriter.out.text)).then_some(rewriter.out)
}

pub(super) struct Rewriter<'a> {
    pub syntax: &'a Syntax<'a>,
    out: Rewritten,
    pub instances: Vec<Instance<'a>>,
}

impl<'a> Rewriter<'a> {
    pub fn write(&mut self, text: &str) {
        self.out.text += text;
    }

    /// Copies tokens, each with the blank space and comments before it.
    pub fn tokens(&mut self, range: Range<usize>) {
        let Syntax { source, tokens, .. } = self.syntax;
        for at in range {
            let token = tokens[at];
            self.write(
                &source[at.checked_sub(1).map_or(0, |last| tokens[last].end())..token.start],
            );
            // naga takes a parenthesis that opens an assertion to hold all of it.
            if token.text == ";"
                && self.syntax.text(self.syntax.statement(at).start) == "const_assert"
            {
                self.write(")");
            }
            self.out.copy(source, token.start..token.end());
            if token.text == "const_assert" {
                self.write("(");
            }
        }
    }

    /// Copies the statements of `function`, and its closing brace.
    pub fn body(&mut self, function: &'a Function, instance: Option<&Instance<'a>>) -> Option<()> {
        self.code(function.body.clone(), function, instance)?;
        if let Some(result) = self.syntax.result_after_endless_loop(function) {
            self.write(" var tenure_unreached: ");
            self.tokens(result);
            self.write("; return tenure_unreached;");
        }
        self.tokens(function.body.end..function.body.end + 1);
        Some(())
    }

    /// Copies part of a function, with the calls in it rewritten.
    pub fn code(
        &mut self,
        range: Range<usize>,
        within: &'a Function,
        instance: Option<&Instance<'a>>,
    ) -> Option<()> {
        let syntax = self.syntax;
        let mut at = range.start;
        while at < range.end {
            let is_call = syntax.text(at + 1) == "(";
            if is_call && let Some(callee) = syntax.generic_named(syntax.text(at)) {
                self.call(at, callee, within, instance)?;
                at = syntax.partner[at + 1];
            } else if is_call
                && TAKES_A_LANE.contains(&syntax.text(at))
                && let [value, lane] = &syntax.items(at + 1)[..]
            {
                self.tokens(at..value.start);
                self.code(value.clone(), within, instance)?;
                // The `| 0` keeps a float an error.
                self.write(", u32((");
                self.code(lane.clone(), within, instance)?;
                self.write(") | 0))");
                at = syntax.partner[at + 1];
            } else {
                self.tokens(at..at + 1);
            }
            at += 1;
        }
        Some(())
    }
}
