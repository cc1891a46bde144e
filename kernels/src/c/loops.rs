//! Recognises counting loops, which need nothing that would hinder unrolling.

use naga::{BinaryOperator, Block, Expression, Function, Handle, Literal, Statement};

use crate::walk;

/// True for `for (…; i < limit; i += step)` if nothing else writes `i` and it cannot wrap.
pub(super) fn surely_ends(
    ir: &naga::Module,
    function: &Function,
    body: &Block,
    continuing: &Block,
) -> bool {
    let expressions = &function.expressions;
    let acts = |statement: &&Statement| !matches!(statement, Statement::Emit(_));
    let counter_in = |value: Handle<Expression>| match expressions[value] {
        Expression::Load { pointer } => match expressions[pointer] {
            Expression::LocalVariable(local) => Some(local),
            _ => None,
        },
        _ => None,
    };
    let integer = |value: Handle<Expression>| {
        let value = match expressions[value] {
            Expression::Constant(constant) => &ir.global_expressions[ir.constants[constant].init],
            ref other => other,
        };
        match *value {
            Expression::Literal(Literal::U32(value)) => Some(i64::from(value)),
            Expression::Literal(Literal::I32(value)) => Some(i64::from(value)),
            _ => None,
        }
    };
    // A value that was loaded before the loop would never change.
    let is_loaded_in = |block: &Block, value| {
        let has = |range: &naga::Range<Expression>| range.clone().any(|it| it == value);
        block.iter().any(|it| matches!(it, Statement::Emit(range) if has(range)))
    };

    let mut updates = continuing.iter().filter(acts);
    if let Some(Statement::If { condition, reject, .. }) = body.iter().find(acts)
        && let [Statement::Break] = reject[..]
        && let Expression::Binary { op, left: tested, right: limit } = expressions[*condition]
        && let Some(counter) = counter_in(tested)
        && let (Some(&Statement::Store { pointer, value }), None) = (updates.next(), updates.next())
        && expressions[pointer] == Expression::LocalVariable(counter)
        && let Expression::Binary { op: BinaryOperator::Add, left, right } = expressions[value]
        && counter_in(left) == Some(counter)
        && is_loaded_in(body, tested)
        && is_loaded_in(continuing, left)
        && let Some(step @ 1..) = integer(right)
    {
        let has_room = integer(limit).is_some_and(|limit| limit + step <= i32::MAX.into());
        let mut is_written = false;
        let is_counter =
            |it: &Handle<Expression>| expressions[*it] == Expression::LocalVariable(counter);
        walk::statements(body, &mut |statement| match statement {
            Statement::Store { pointer, .. } => is_written |= is_counter(pointer),
            Statement::Call { arguments, .. } => is_written |= arguments.iter().any(is_counter),
            _ => {}
        });
        return !is_written
            && match op {
                BinaryOperator::Less => has_room || step == 1,
                BinaryOperator::LessEqual => has_room,
                _ => false,
            };
    }
    false
}
