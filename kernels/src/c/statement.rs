//! The text of each kind of statement.

use naga::{Block, Expression, Function, Handle, Statement};

use super::function::Writer;
use super::text::{address, bare, list};

impl Writer<'_, '_> {
    pub fn statements(&mut self, statements: &Block) {
        for statement in statements {
            if self.lanes.is_some() {
                self.statement_with_lanes(statement);
            } else {
                self.statement(statement);
            }
        }
    }

    pub fn statement(&mut self, statement: &Statement) {
        let barrier = self.unit.spelling.barrier;
        match *statement {
            Statement::Emit(ref range) => {
                range.clone().for_each(|expression| self.emit(expression))
            }
            // Every name is unique, so a block needs no scope of its own.
            Statement::Block(ref inner) => self.statements(inner),
            Statement::If { condition, ref accept, ref reject } => {
                self.branch(condition, accept, reject)
            }
            Statement::Switch { selector, ref cases } => {
                let selector = self.value(selector);
                self.switch(&selector, cases, |writer, index| {
                    writer.statements(&cases[index].body)
                });
            }
            Statement::Loop { ref body, ref continuing, break_if } => {
                self.repeat(body, continuing, break_if)
            }
            Statement::Break => self.statement_line("break;"),
            Statement::Continue => self.next_iteration(),
            Statement::Return { .. }
                if self.idle_returns.contains(&std::ptr::from_ref(statement)) => {}
            Statement::Return { value } => {
                let line = self.returned(value).map(|value| format!("return {};", bare(&value)));
                self.statement_line(line.as_deref().unwrap_or("return;"));
            }
            Statement::ControlBarrier(_) => self.statement_line(barrier),
            Statement::WorkGroupUniformLoad { pointer, result } => {
                self.statement_line(barrier);
                let value = self.load(pointer, result);
                self.bind(result, &value);
                self.line(barrier);
            }
            Statement::Store { pointer, value } => self.store(pointer, value),
            Statement::Atomic { pointer, fun, value, result } => {
                self.atomic(pointer, fun, value, result)
            }
            Statement::Call { function, ref arguments, result } => {
                self.call(function, arguments, result)
            }
            _ => self.subgroup_operation(statement),
        }
    }

    /// naga ends even a function that has a result with a bare `return`, where none is reached.
    pub fn returned(&mut self, value: Option<Handle<Expression>>) -> Option<String> {
        let result = self.function.result.as_ref()?;
        Some(match value {
            Some(value) => self.value(value),
            None => self.unit.zero(self.unit.ty(result.ty)),
        })
    }

    fn call(
        &mut self,
        function: Handle<Function>,
        arguments: &[Handle<Expression>],
        result: Option<Handle<Expression>>,
    ) {
        let mut passed = Vec::new();
        for &argument in arguments {
            passed.push(match self.is_pointer(argument) {
                true => address(&self.place(argument).text),
                false => self.value(argument),
            });
        }
        let (name, callee) = &self.unit.functions[function.index()];
        if callee.uses_subgroups {
            passed.push(self.active_lanes());
        }
        for &global in &callee.globals {
            passed.push(self.unit.global_name(global));
            passed.extend(self.unit.has_length(global).then(|| self.unit.beside(global, "length")));
        }
        let call = format!("{name}({})", list(passed));
        self.settle();
        match result {
            Some(result) => self.bind(result, &call),
            None => self.line(call + ";"),
        }
    }
}
