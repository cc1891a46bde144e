//! WGSL's uniformity analysis: every invocation of a workgroup must reach a barrier together.
//!
//! Browsers refuse a source unless that can be proved by the standard's rules. naga does not check.

mod function;

use naga::{Binding, BuiltIn, Function, Module, Span, TypeInner};

use crate::Error;
use function::Analysis;

/// The things that a value, or reaching a statement, depends on: a bit for each.
type Sources = u128;

/// Something that may differ between invocations.
const VARYING: Sources = 1;
/// Whether the function is called.
const CALL: Sources = 2;

/// A parameter, and what it points to. Those beyond the bits share the last.
fn parameter(index: usize) -> Sources {
    4 << index.min(125)
}

/// What a function's callers need to know.
struct Summary {
    /// What must be uniform for its barriers.
    required: Sources,
    result: Sources,
    /// For each parameter, what it points to afterwards.
    pointees: Vec<Sources>,
}

pub(crate) fn check(source: &str, module: &Module) -> Result<(), Error> {
    let refuse = |span: Span| {
        let message = "this barrier must be in uniform control flow, or browsers refuse it: move \
             it out of any condition, loop or early return that depends on an invocation's id or \
             on writable memory, or read that memory with `workgroupUniformLoad`";
        Error::at(source, span, message)
    };
    // A function comes after those that it calls.
    let mut summaries = Vec::new();
    for (_, function) in module.functions.iter() {
        let summary = Analysis::of(module, &summaries, function, &parameter).map_err(refuse)?;
        summaries.push(summary);
    }
    for entry in &module.entry_points {
        let input =
            |index| if is_uniform_input(module, &entry.function, index) { 0 } else { VARYING };
        Analysis::of(module, &summaries, &entry.function, &input).map_err(refuse)?;
    }
    Ok(())
}

/// A structure of inputs is uniform only if all of them are.
fn is_uniform_input(module: &Module, entry: &Function, index: usize) -> bool {
    let is_uniform = |binding: &Option<Binding>| {
        use BuiltIn::{NumSubgroups, NumWorkGroups, SubgroupSize, WorkGroupId};
        matches!(
            binding,
            Some(Binding::BuiltIn(WorkGroupId | NumWorkGroups | SubgroupSize | NumSubgroups))
        )
    };
    let input = &entry.arguments[index];
    match &module.types[input.ty].inner {
        TypeInner::Struct { members, .. } => members.iter().all(|each| is_uniform(&each.binding)),
        _ => is_uniform(&input.binding),
    }
}
