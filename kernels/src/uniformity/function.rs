//! Follows one function's values and control flow back to their sources.

use std::collections::HashMap;

use naga::{
    AddressSpace, Block, Expression, Function, Handle, Module, Span, Statement, StorageAccess,
};

use super::{CALL, Sources, Summary, VARYING};
use crate::walk::root;

/// The sources of the local variables, then of what the parameters point to. `None` where no
/// path leads.
type Variables = Option<Vec<Sources>>;

fn join(into: &mut Variables, other: Variables) {
    match (into.as_mut(), other) {
        (Some(into), Some(other)) => into.iter_mut().zip(other).for_each(|(a, b)| *a |= b),
        (None, other) => *into = other,
        (Some(_), None) => {}
    }
}

/// The ways out of some statements, other than their end.
#[derive(Default)]
struct Jumps {
    breaks: Variables,
    continues: Variables,
    returns: Variables,
}

impl Jumps {
    fn any(&self) -> bool {
        self.breaks.is_some() || self.continues.is_some() || self.returns.is_some()
    }

    fn add(&mut self, other: Self) {
        join(&mut self.breaks, other.breaks);
        join(&mut self.continues, other.continues);
        join(&mut self.returns, other.returns);
    }
}

/// A place in the function.
#[derive(Clone, Default, PartialEq)]
struct State {
    control: Sources,
    variables: Variables,
}

impl State {
    fn join(&mut self, other: Self) {
        self.control |= other.control;
        join(&mut self.variables, other.variables);
    }
}

pub(super) struct Analysis<'a> {
    module: &'a Module,
    summaries: &'a [Summary],
    function: &'a Function,
    values: Vec<Sources>,
    /// Kept between the rounds of an outer loop, or nested loops would take exponential time.
    loop_heads: HashMap<*const Block, State>,
    required: Sources,
    result: Sources,
}

impl<'a> Analysis<'a> {
    /// `Err` is the barrier, or the call that leads to one, which invocations may not reach together.
    pub fn of(
        module: &'a Module,
        summaries: &'a [Summary],
        function: &'a Function,
        parameter: &dyn Fn(usize) -> Sources,
    ) -> Result<Summary, Span> {
        let values = function.expressions.iter().map(|(_, expression)| match *expression {
            Expression::FunctionArgument(index) => parameter(index as usize),
            _ => 0,
        });
        let (values, loop_heads) = (values.collect(), HashMap::new());
        let mut analysis =
            Self { module, summaries, function, values, loop_heads, required: 0, result: 0 };
        let locals = function.local_variables.len();
        let pointees = (0..function.arguments.len()).map(parameter);
        let variables = Some(std::iter::repeat_n(0, locals).chain(pointees).collect());
        let mut state = State { control: CALL, variables };
        let jumps = analysis.block(&function.body, &mut state)?;
        join(&mut state.variables, jumps.returns);
        let pointees = state.variables.map_or_else(Vec::new, |mut all| all.split_off(locals));
        Ok(Summary { required: analysis.required, result: analysis.result, pointees })
    }

    fn block(&mut self, block: &Block, state: &mut State) -> Result<Jumps, Span> {
        let mut jumps = Jumps::default();
        for (statement, &span) in block.span_iter() {
            if state.variables.is_some() {
                jumps.add(self.statement(statement, span, state)?);
            }
        }
        Ok(jumps)
    }

    fn statement(
        &mut self,
        statement: &Statement,
        span: Span,
        state: &mut State,
    ) -> Result<Jumps, Span> {
        let mut jumps = Jumps::default();
        match *statement {
            Statement::Block(ref block) => return self.block(block, state),
            Statement::If { condition, ref accept, ref reject } => {
                return self.branch(condition, [accept, reject].into_iter(), false, state);
            }
            Statement::Switch { selector, ref cases } => {
                let bodies = cases.iter().filter(|case| !case.fall_through).map(|case| &case.body);
                return self.branch(selector, bodies, true, state);
            }
            Statement::Loop { ref body, ref continuing, break_if } => {
                return self.repeat(body, continuing, break_if, state);
            }
            Statement::Break => jumps.breaks = state.variables.take(),
            Statement::Continue => jumps.continues = state.variables.take(),
            Statement::Return { value } => {
                self.result |= state.control | value.map_or(0, |value| self.value(value));
                jumps.returns = state.variables.take();
            }
            Statement::Emit(ref range) => {
                for handle in range.clone() {
                    self.values[handle.index()] = self.evaluate(handle, state);
                }
            }
            Statement::Store { pointer, value } => self.store(pointer, self.value(value), state),
            Statement::ControlBarrier(_) => self.require(state.control, span)?,
            Statement::WorkGroupUniformLoad { pointer, .. } => {
                self.require(state.control | self.value(pointer), span)?;
            }
            Statement::Call { function, ref arguments, result } => {
                let callee = &self.summaries[function.index()];
                let given: Vec<_> = arguments
                    .iter()
                    .map(|&each| self.value(each) | self.pointee(each, state))
                    .collect();
                let control = state.control;
                let here = |theirs: Sources| {
                    let used = given
                        .iter()
                        .enumerate()
                        .filter(|(at, _)| theirs & super::parameter(*at) != 0);
                    let call = if theirs & CALL == 0 { 0 } else { control };
                    used.fold(theirs & VARYING | call, |all, (_, sources)| all | sources)
                };
                self.require(here(callee.required), span)?;
                if let Some(result) = result {
                    self.values[result.index()] = here(callee.result);
                }
                for (&argument, &pointee) in arguments.iter().zip(&callee.pointees) {
                    self.store(argument, here(pointee), state);
                }
            }
            Statement::Atomic { result: Some(result), .. }
            | Statement::SubgroupBallot { result, .. }
            | Statement::SubgroupGather { result, .. }
            | Statement::SubgroupCollectiveOperation { result, .. } => {
                self.values[result.index()] = VARYING;
            }
            _ => {}
        }
        Ok(jumps)
    }

    /// Invocations meet again after a branch only if none of them can jump out of it.
    fn branch<'b>(
        &mut self,
        condition: Handle<Expression>,
        arms: impl Iterator<Item = &'b Block>,
        ends_breaks: bool,
        state: &mut State,
    ) -> Result<Jumps, Span> {
        let (mut jumps, mut after) = (Jumps::default(), State::default());
        for arm in arms {
            let mut inside =
                State { control: state.control | self.value(condition), ..state.clone() };
            jumps.add(self.block(arm, &mut inside)?);
            after.join(inside);
        }
        if ends_breaks {
            join(&mut after.variables, jumps.breaks.take());
        }
        *state =
            State { control: if jumps.any() { after.control } else { state.control }, ..after };
        Ok(jumps)
    }

    fn repeat(
        &mut self,
        body: &Block,
        continuing: &Block,
        break_if: Option<Handle<Expression>>,
        state: &mut State,
    ) -> Result<Jumps, Span> {
        let mut head = self.loop_heads.remove(&std::ptr::from_ref(body)).unwrap_or_default();
        head.join(state.clone());
        loop {
            let mut end = head.clone();
            let mut jumps = self.block(body, &mut end)?;
            join(&mut end.variables, jumps.continues.take());
            self.block(continuing, &mut end)?;
            if let Some(condition) = break_if {
                end.control |= self.value(condition);
                join(&mut jumps.breaks, end.variables.clone());
            }
            let (mut next, control) = (head.clone(), end.control);
            if end.variables.is_some() {
                next.join(end);
            }
            if next == head {
                self.loop_heads.insert(body, head);
                state.variables = jumps.breaks.take();
                state.control = if jumps.any() { control } else { state.control };
                return Ok(jumps);
            }
            head = next;
        }
    }

    fn require(&mut self, sources: Sources, span: Span) -> Result<(), Span> {
        self.required |= sources;
        if sources & VARYING == 0 { Ok(()) } else { Err(span) }
    }

    fn value(&self, handle: Handle<Expression>) -> Sources {
        self.values[handle.index()]
    }

    fn evaluate(&self, handle: Handle<Expression>, state: &State) -> Sources {
        let of = |handle| self.value(handle);
        match self.function.expressions[handle] {
            Expression::Load { pointer } => {
                of(pointer) | self.pointee(pointer, state) | self.writable_global(pointer)
            }
            Expression::Compose { ref components, .. } => {
                components.iter().fold(0, |all, &each| all | of(each))
            }
            Expression::AccessIndex { base: one, .. }
            | Expression::Splat { value: one, .. }
            | Expression::Swizzle { vector: one, .. }
            | Expression::Unary { expr: one, .. }
            | Expression::Relational { argument: one, .. }
            | Expression::As { expr: one, .. }
            | Expression::ImageLoad { coordinate: one, .. }
            | Expression::ImageSample { coordinate: one, .. } => of(one),
            Expression::Access { base: left, index: right }
            | Expression::Binary { left, right, .. } => of(left) | of(right),
            Expression::Select { condition, accept, reject } => {
                of(condition) | of(accept) | of(reject)
            }
            Expression::Math { arg, arg1, arg2, arg3, .. } => {
                [arg1, arg2, arg3].into_iter().flatten().fold(of(arg), |all, each| all | of(each))
            }
            _ => 0,
        }
    }

    fn writable_global(&self, pointer: Handle<Expression>) -> Sources {
        let writable = |space| match space {
            AddressSpace::Storage { access } => access.contains(StorageAccess::STORE),
            space => matches!(space, AddressSpace::Private | AddressSpace::WorkGroup),
        };
        let space = match *root(self.function, pointer) {
            Expression::GlobalVariable(global) => Some(self.module.global_variables[global].space),
            Expression::FunctionArgument(index) => {
                self.module.types[self.function.arguments[index as usize].ty].inner.pointer_space()
            }
            _ => None,
        };
        if space.is_some_and(writable) { VARYING } else { 0 }
    }

    /// The place in [`Variables`] of what `pointer` points into, if it is a pointer to one.
    fn variable(&self, pointer: Handle<Expression>) -> Option<usize> {
        match *root(self.function, pointer) {
            Expression::LocalVariable(local) => Some(local.index()),
            Expression::FunctionArgument(index) => {
                let ty = &self.module.types[self.function.arguments[index as usize].ty].inner;
                ty.pointer_space().map(|_| self.function.local_variables.len() + index as usize)
            }
            _ => None,
        }
    }

    fn pointee(&self, pointer: Handle<Expression>, state: &State) -> Sources {
        self.variable(pointer).zip(state.variables.as_ref()).map_or(0, |(at, all)| all[at])
    }

    fn store(&self, pointer: Handle<Expression>, value: Sources, state: &mut State) {
        let Some((at, all)) = self.variable(pointer).zip(state.variables.as_mut()) else { return };
        let whole = std::ptr::eq(root(self.function, pointer), &self.function.expressions[pointer]);
        let rest = if whole { 0 } else { all[at] | self.value(pointer) };
        all[at] = value | state.control | rest;
    }
}
