//! The statements between a function's braces.

use super::scope::{Builder, Scope, Symbol};
use super::tokens::{Result, Tokens, is_name, unexpected};
use super::variable::Declaration;
use super::{Operand, ranks};
use crate::decode;
use crate::program::{Function, Op, Reg};
use crate::space::Space;
use crate::types::{PRED, Type};

impl<'a> Builder<'a, '_> {
    pub(super) fn body(&mut self, tokens: &mut Tokens<'a>) -> Result<()> {
        tokens.expect("{")?;
        loop {
            let token = tokens.take();
            self.line = tokens.line;
            match token {
                "{" => {
                    let (parent, frame_end) = (Some(self.scope), self.scopes[self.scope].frame_end);
                    self.scope = self.scopes.len();
                    self.scopes.push(Scope { parent, frame_end, ..Scope::default() });
                }
                "}" => match self.scopes[self.scope].parent {
                    Some(parent) => self.scope = parent,
                    None => return Ok(()),
                },
                ";" => {}
                ".loc" => tokens.skip_line(),
                ".pragma" => tokens.skip_past(";")?,
                ".reg" => self.registers(tokens)?,
                ".local" | ".param" => {
                    self.declare_in_frame(&Declaration::parse(tokens, Space::Local)?)?;
                    tokens.expect(";")?;
                }
                ".shared" => {
                    let (name, symbol) = self.unit.variable(tokens, Space::Shared, false)?;
                    self.declare(name, symbol);
                }
                "@" => {
                    let guard = self.guard(tokens)?;
                    self.instruction(tokens.name()?, Some(guard), tokens)?;
                }
                _ if !is_name(token) => return Err(unexpected("an instruction", token)),
                _ if tokens.accept(":") => self.labelled(token, tokens)?,
                _ => self.instruction(token, None, tokens)?,
            }
        }
    }

    fn registers(&mut self, tokens: &mut Tokens<'a>) -> Result<()> {
        let word = tokens.take();
        let ty = word.strip_prefix('.').and_then(Type::named);
        let ty = ty.ok_or_else(|| unexpected("a scalar type", word))?;
        let declare = |tokens: &mut Tokens<'a>| {
            let name = tokens.name()?;
            if tokens.accept("<") {
                self.scopes[self.scope].register_ranges.insert(name, (tokens.count()?, ty));
                return tokens.expect(">");
            }
            let slot = self.new_register();
            self.declare(name, Symbol::Register(slot, ty));
            Ok(())
        };
        tokens.list(";", declare).map(drop)
    }

    fn guard(&mut self, tokens: &mut Tokens<'a>) -> Result<(Reg, bool)> {
        let negated = tokens.accept("!");
        let name = tokens.name()?;
        match self.find(name) {
            Some(Symbol::Register(slot, PRED)) => Ok((slot, !negated)),
            _ => Err(format!("`{name}` is not a predicate")),
        }
    }

    fn labelled(&mut self, name: &'a str, tokens: &mut Tokens<'a>) -> Result<()> {
        if tokens.accept(".callprototype") || tokens.accept(".calltargets") {
            // Each call is checked against the function that it really reaches.
            return tokens.skip_past(";");
        }
        let scope = &mut self.scopes[self.scope];
        if tokens.accept(".branchtargets") {
            scope.branch_tables.insert(name, tokens.list(";", Tokens::name)?);
        } else if scope.labels.insert(name, self.function.code.len()).is_some() {
            return Err(format!("label `{name}` is defined twice"));
        } else if self.unit.observes_convergence {
            // It becomes a `Converge` if it turns out to be the head of a loop.
            self.emit(Op::Nothing, None);
        }
        Ok(())
    }

    fn instruction(
        &mut self,
        opcode: &'a str,
        guard: Option<(Reg, bool)>,
        tokens: &mut Tokens<'a>,
    ) -> Result<()> {
        let op = tokens.list(";", Operand::parse).and_then(|all| decode::decode(self, opcode, all));
        tokens.line = self.line;
        self.emit(op.map_err(|reason| format!("`{opcode}`: {reason}"))?, guard);
        Ok(())
    }

    /// Points each branch at its label.
    pub(super) fn finish(mut self, tokens: &mut Tokens<'a>) -> Result<Function> {
        self.emit(Op::Return, None);
        let mut function = std::mem::take(&mut self.function);
        for instruction in &mut function.code {
            let targets = match &mut instruction.op {
                Op::Branch(target) => std::slice::from_mut(target),
                Op::BranchTable(_, targets) => targets,
                _ => continue,
            };
            for target in targets {
                let (name, scope) = self.label_uses[*target];
                let Some(&found) = self.outwards(scope).find_map(|it| it.labels.get(name)) else {
                    tokens.line = instruction.line;
                    return Err(format!("label `{name}` is not defined"));
                };
                *target = found;
            }
        }
        if self.unit.observes_convergence {
            function.ranks = ranks::assign(&mut function.code, self.sink);
        }
        Ok(function)
    }
}
