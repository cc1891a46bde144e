//! Reads a module: its header, its variables and the signatures of its functions.

mod body;
mod operand;
mod ranks;
mod scope;
mod tokens;
mod variable;

use std::sync::Mutex;

use rustc_hash::FxHashMap;

pub(crate) use self::operand::Operand;
pub(crate) use self::scope::{Builder, Symbol};
pub(crate) use self::tokens::Result;
use self::tokens::{Tokens, unexpected};
use self::variable::Declaration;
use crate::ParseError;
use crate::program::{Entry, Function, Layout, Op, Program, Service};
use crate::space::Space;

pub(crate) struct Parsed {
    pub isa_version: (u32, u32),
    pub target: u32,
    pub program: Program,
    pub entries: Vec<Entry>,
}

/// The module so far.
#[derive(Default)]
pub(crate) struct Unit<'a> {
    program: Program,
    globals: Vec<Vec<u8>>,
    entries: Vec<Entry>,
    symbols: FxHashMap<&'a str, Symbol>,
    /// Each use of a function, with its name and line: it must have a body by the end.
    function_uses: Vec<(usize, &'a str, u32)>,
    /// Whether any code can tell which lanes run together.
    observes_convergence: bool,
}

pub(crate) fn module(text: &str) -> std::result::Result<Parsed, ParseError> {
    let mut tokens = Tokens::new(text);
    let unit = Unit { observes_convergence: text.contains("activemask"), ..Unit::default() };
    unit.parse(&mut tokens).map_err(|message| ParseError { line: tokens.line, message })
}

fn header(tokens: &mut Tokens<'_>) -> Result<((u32, u32), u32)> {
    tokens.expect(".version")?;
    let word = tokens.take();
    let version = word.split_once('.').and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
    let version = version.ok_or_else(|| unexpected("a version", word))?;
    tokens.expect(".target")?;
    let word = tokens.take();
    let target = word.strip_prefix("sm_").and_then(|n| n.trim_end_matches(['a', 'f']).parse().ok());
    let target = target.ok_or_else(|| unexpected("an architecture", word))?;
    while tokens.accept(",") {
        tokens.name()?;
    }
    tokens.expect(".address_size")?;
    tokens.expect("64")?;
    Ok((version, target))
}

impl<'a> Unit<'a> {
    fn parse(mut self, tokens: &mut Tokens<'a>) -> Result<Parsed> {
        let (isa_version, target) = header(tokens)?;
        // The dynamic array comes first, and gets its size from the launch.
        self.program.shared.push(Layout { size: 0, align: 1 });
        while !tokens.peek().is_empty() {
            self.directive(tokens)?;
        }
        for (index, name, line) in self.function_uses {
            if self.program.functions[index].code.is_empty() {
                tokens.line = line;
                return Err(format!("function `{name}` is not defined in this module"));
            }
        }
        self.program.globals = Mutex::new(self.globals);
        Ok(Parsed { isa_version, target, program: self.program, entries: self.entries })
    }

    fn directive(&mut self, tokens: &mut Tokens<'a>) -> Result<()> {
        let external = tokens.accept(".extern");
        let space = match tokens.take() {
            ".visible" | ".weak" | ".common" => return Ok(()),
            ".file" => {
                tokens.skip_line();
                return Ok(());
            }
            ".section" => return tokens.skip_past("}"),
            ".pragma" => return tokens.skip_past(";"),
            ".entry" => return self.function(tokens, true, external),
            ".func" => return self.function(tokens, false, external),
            ".global" => Space::Global,
            ".const" => Space::Constant,
            ".shared" => Space::Shared,
            other => return Err(unexpected("a known directive", other)),
        };
        let (name, symbol) = self.variable(tokens, space, external)?;
        self.symbols.insert(name, symbol);
        Ok(())
    }

    fn function(&mut self, tokens: &mut Tokens<'a>, is_entry: bool, external: bool) -> Result<()> {
        let results = parameters(tokens)?;
        let name = tokens.name()?;
        let parameters = parameters(tokens)?;
        let index = self.declare_function(name)?;
        let mut entry = Entry { name: name.into(), function: index, ..Entry::default() };
        tuning(tokens, &mut entry)?;

        let mut builder = Builder::new(self, is_entry);
        for result in &results {
            let range = builder.declare_in_frame(result)?;
            builder.function.results.push(range);
        }
        for (position, parameter) in parameters.iter().enumerate() {
            if is_entry {
                builder.declare(parameter.name, Symbol::Variable(Space::Parameter, position));
                entry.parameter_sizes.push(parameter.layout.size);
            } else {
                let range = builder.declare_in_frame(parameter)?;
                builder.function.parameters.push(range);
            }
        }
        builder.line = tokens.line;
        let is_declaration = tokens.accept(";");
        match name {
            _ if !is_declaration => builder.body(tokens)?,
            "__assertfail" if external => builder.emit(Op::Service(Service::AssertFail), None),
            "vprintf" if external => builder.emit(Op::Service(Service::Printf), None),
            _ => return Ok(()),
        }
        let function = builder.finish(tokens)?;
        if !std::mem::replace(&mut self.program.functions[index], function).code.is_empty() {
            return Err(format!("`{name}` is defined twice"));
        }
        self.entries.extend(is_entry.then_some(entry));
        Ok(())
    }

    fn declare_function(&mut self, name: &'a str) -> Result<usize> {
        let functions = &mut self.program.functions;
        let symbol = self.symbols.entry(name).or_insert_with(|| {
            functions.push(Function::default());
            Symbol::Function(functions.len() - 1)
        });
        match *symbol {
            Symbol::Function(index) => Ok(index),
            _ => Err(format!("`{name}` is already a variable")),
        }
    }
}

fn parameters<'a>(tokens: &mut Tokens<'a>) -> Result<Vec<Declaration<'a>>> {
    if !tokens.accept("(") {
        return Ok(Vec::new());
    }
    tokens.list(")", |tokens| {
        tokens.expect(".param")?;
        Declaration::parse(tokens, Space::Parameter)
    })
}

/// The directives between a signature and its body.
fn tuning(tokens: &mut Tokens<'_>, entry: &mut Entry) -> Result<()> {
    while tokens.peek().starts_with('.') {
        match tokens.take() {
            ".maxntid" => entry.max_block = Some(dimensions(tokens)?),
            ".reqntid" => entry.required_block = Some(dimensions(tokens)?),
            ".minnctapersm" | ".maxnctapersm" | ".maxnreg" => _ = tokens.count()?,
            ".pragma" => tokens.skip_past(";")?,
            ".noreturn" => {}
            other => return Err(unexpected("a known directive", other)),
        }
    }
    Ok(())
}

fn dimensions(tokens: &mut Tokens<'_>) -> Result<[u32; 3]> {
    let mut sizes = [tokens.count()?, 1, 1];
    for size in &mut sizes[1..] {
        if tokens.accept(",") {
            *size = tokens.count()?;
        }
    }
    Ok(sizes)
}
