//! Declarations of variables, and their initial values.

use super::operand::{Literal, offset};
use super::tokens::{Result, Tokens, integer, is_name, unexpected};
use super::{Symbol, Unit};
use crate::program::{DYNAMIC_SHARED, Layout};
use crate::space::{FUNCTIONS, MAX_GLOBAL_BYTES, MAX_VARIABLE_BYTES, MAX_VARIABLES, Space};
use crate::types::Type;

pub(super) struct Declaration<'a> {
    pub name: &'a str,
    pub ty: Type,
    /// The size is zero for `name[]`.
    pub layout: Layout,
}

impl<'a> Declaration<'a> {
    /// Reads from after the state space up to the initialiser.
    pub fn parse(tokens: &mut Tokens<'a>, space: Space) -> Result<Declaration<'a>> {
        let (mut ty, mut align, mut size, mut pointer) = (None, None, 1, false);
        while let Some(word) = tokens.peek().strip_prefix('.') {
            tokens.take();
            match word {
                "ptr" => pointer = true,
                "align" if pointer => _ = tokens.count()?,
                _ if pointer && Space::named(word).is_some() => {}
                "align" => align = Some(tokens.count()? as usize),
                // `.managed` changes nothing for a kernel.
                "attribute" => tokens.skip_past(")")?,
                "v2" => size = 2,
                "v4" => size = 4,
                _ => ty = Some(Type::named(word).ok_or_else(|| unexpected("a type", word))?),
            }
        }
        let name = tokens.name()?;
        let ty = ty.ok_or_else(|| format!("`{name}` has no type"))?;
        size *= ty.bytes();
        let align = align.unwrap_or(size);
        while tokens.accept("[") {
            let length = if tokens.peek() == "]" { 0 } else { tokens.count()? };
            size = size.saturating_mul(length as usize);
            tokens.expect("]")?;
        }
        let limit = if space == Space::Global { MAX_GLOBAL_BYTES } else { MAX_VARIABLE_BYTES };
        if size > limit {
            return Err(format!("`{name}` has {size} bytes, and the limit is {limit}"));
        }
        if !align.is_power_of_two() || align > MAX_VARIABLE_BYTES {
            return Err(format!("`{name}` cannot be aligned to {align} bytes"));
        }
        Ok(Declaration { name, ty, layout: Layout { size, align } })
    }
}

impl<'a> Unit<'a> {
    /// Reads a `.global`, `.const` or `.shared` variable, from after its state space.
    pub(super) fn variable(
        &mut self,
        tokens: &mut Tokens<'a>,
        space: Space,
        external: bool,
    ) -> Result<(&'a str, Symbol)> {
        let Declaration { name, ty, layout } = Declaration::parse(tokens, space)?;
        let index = match space {
            Space::Shared if external => DYNAMIC_SHARED,
            Space::Shared => push(&mut self.program.shared, layout)?,
            _ if external => return Err(format!("`{name}` is not defined in this module")),
            _ => {
                let mut bytes = Vec::new();
                if tokens.accept("=") {
                    self.initialiser(tokens, ty, &mut bytes)?;
                }
                if layout.size != 0 {
                    if bytes.len() > layout.size {
                        return Err(format!("`{name}` has too many initial values"));
                    }
                    bytes.resize(layout.size, 0);
                }
                let all = if space == Space::Global {
                    &mut self.globals
                } else {
                    &mut self.program.constants
                };
                push(all, bytes)?
            }
        };
        tokens.expect(";")?;
        Ok((name, Symbol::Variable(space, index)))
    }

    fn initialiser(&mut self, tokens: &mut Tokens<'a>, ty: Type, out: &mut Vec<u8>) -> Result<()> {
        let mut depth = 0;
        loop {
            while tokens.accept("{") {
                depth += 1;
            }
            let value = self.initial_value(tokens, ty)?;
            out.extend(&value.to_le_bytes()[..ty.bytes()]);
            while depth > 0 && tokens.accept("}") {
                depth -= 1;
            }
            if depth == 0 {
                return Ok(());
            }
            tokens.expect(",")?;
        }
    }

    fn initial_value(&mut self, tokens: &mut Tokens<'a>, ty: Type) -> Result<u64> {
        if is_name(tokens.peek()) {
            return self.initial_address(tokens);
        }
        let mask = integer(tokens.peek()).filter(|&mask| mask != 0);
        let literal = Literal::parse(tokens)?;
        match mask {
            // `0xFF00(name)` picks one byte of an address.
            Some(mask) if tokens.accept("(") => {
                let address = self.initial_address(tokens)?;
                tokens.expect(")").map(|()| (address & mask) >> mask.trailing_zeros())
            }
            _ => Ok(literal.bits(ty)),
        }
    }

    fn initial_address(&mut self, tokens: &mut Tokens<'a>) -> Result<u64> {
        let generic = tokens.accept("generic") && tokens.accept("(");
        let name = tokens.name()?;
        if generic {
            tokens.expect(")")?;
        }
        let address = match self.symbols.get(name) {
            Some(&Symbol::Variable(space, index)) => {
                space.address_of(index) + if generic { space.window() } else { 0 }
            }
            Some(&Symbol::Function(index)) => {
                self.program.functions_in_data.push(index);
                self.function_uses.push((index, name, tokens.line));
                FUNCTIONS + index as u64
            }
            _ => return Err(format!("`{name}` is not declared")),
        };
        Ok(address.wrapping_add(offset(tokens)?))
    }
}

fn push<T>(variables: &mut Vec<T>, variable: T) -> Result<usize> {
    if variables.len() == MAX_VARIABLES {
        return Err(format!("a state space holds at most {MAX_VARIABLES} variables"));
    }
    variables.push(variable);
    Ok(variables.len() - 1)
}
