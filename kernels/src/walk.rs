//! Traversals of naga's IR.

use naga::{Block, Expression, Function, Handle, Statement};

/// Visits every statement of `block` and of the blocks inside it, in source order.
pub(crate) fn statements<'a>(block: &'a Block, visit: &mut impl FnMut(&'a Statement)) {
    for statement in block {
        visit(statement);
        match statement {
            Statement::Block(inner) => statements(inner, visit),
            Statement::If { accept: first, reject: second, .. }
            | Statement::Loop { body: first, continuing: second, .. } => {
                statements(first, visit);
                statements(second, visit);
            }
            Statement::Switch { cases, .. } => {
                cases.iter().for_each(|case| statements(&case.body, visit));
            }
            _ => {}
        }
    }
}

/// The variable or argument that `pointer` points into.
pub(crate) fn root(function: &Function, mut pointer: Handle<Expression>) -> &Expression {
    while let Expression::Access { base, .. } | Expression::AccessIndex { base, .. } =
        function.expressions[pointer]
    {
        pointer = base;
    }
    &function.expressions[pointer]
}
