//! Takes away parameters that point into buffers or workgroup memory.
//!
//! WGSL cannot choose between pointers at run time, so each is a known path into one variable, and
//! only its indices vary. The function is copied for each path, and is passed the indices.

use std::ops::Range;

use super::functions::{MOST_INSTANCES, Rewriter};
use super::syntax::Function;

/// `let`s that lead from a pointer to its variable.
const MOST_ALIASES: u32 = 16;

/// A copy of a function.
#[derive(Clone, PartialEq)]
pub(super) struct Instance<'a> {
    function: &'a Function,
    /// For each parameter a path such as `cloud.points[#]`, which is empty if it is kept.
    paths: Vec<String>,
}

/// What fills one `#` of a path.
enum Index {
    Expression(Range<usize>),
    Parameter(String),
}

fn index_names(parameter: usize, path: &str) -> impl Iterator<Item = String> {
    (0..path.matches('#').count()).map(move |index| format!("tenure_index_{parameter}_{index}"))
}

impl<'a> Rewriter<'a> {
    /// Rewrites the call whose name is at `at`.
    pub(super) fn call(
        &mut self,
        at: usize,
        callee: &'a Function,
        within: &'a Function,
        instance: Option<&Instance<'a>>,
    ) -> Option<()> {
        let arguments = self.syntax.items(at + 1);
        let mut traced = Vec::new();
        for (argument, parameter) in arguments.iter().zip(&callee.parameters) {
            traced.push(match parameter.is_shared_pointer {
                true => self.trace(argument.clone(), within, instance, 0)?,
                false => Default::default(),
            });
        }
        let paths = traced.iter().map(|(path, _)| path.clone()).collect();
        let wanted = Instance { function: callee, paths };
        let number =
            self.instances.iter().position(|known| *known == wanted).unwrap_or_else(|| {
                self.instances.push(wanted);
                self.instances.len() - 1
            });
        if arguments.len() != callee.parameters.len() || number > MOST_INSTANCES {
            return None;
        }

        self.tokens(at..at + 1);
        self.write(&format!("_tenure_{number}("));
        for (argument, (path, indices)) in arguments.into_iter().zip(traced) {
            if path.is_empty() {
                self.code(argument, within, instance)?;
                self.write(", ");
            }
            for index in indices {
                self.write("u32((");
                match index {
                    Index::Expression(tokens) => self.code(tokens, within, instance)?,
                    Index::Parameter(name) => self.write(&name),
                }
                self.write(") | 0), ");
            }
        }
        self.write(")");
        Some(())
    }

    /// The path that the pointer expression `tokens` follows, and its indices.
    fn trace(
        &self,
        tokens: Range<usize>,
        within: &Function,
        instance: Option<&Instance<'a>>,
        aliases: u32,
    ) -> Option<(String, Vec<Index>)> {
        let syntax = self.syntax;
        let root = tokens.clone().find(|&at| !matches!(syntax.text(at), "&" | "*" | "("))?;
        let mut parameters = within.parameters.iter();
        let parameter = parameters.position(|it| syntax.text(it.tokens.start) == syntax.text(root));
        let (mut path, mut indices) = match (syntax.declaration(within, root), parameter) {
            (Some(keyword), _) if syntax.text(keyword) == "let" && aliases < MOST_ALIASES => {
                let end = syntax.find(keyword..root, ";")?;
                let value = syntax.find(keyword..end, "=")? + 1..end;
                let (path, indices) = self.trace(value, within, instance, aliases + 1)?;
                // The indices were evaluated at the `let`, and may have changed since.
                let is_fixed = |index: &Index| match index {
                    Index::Expression(it) => {
                        it.len() == 1 && self.means_the_same(it.start, within, root)
                    }
                    Index::Parameter(_) => true,
                };
                indices.iter().all(is_fixed).then_some((path, indices))?
            }
            (Some(_), _) => return None,
            (None, Some(parameter)) => {
                let path = instance?.paths.get(parameter).filter(|path| !path.is_empty())?;
                (path.clone(), index_names(parameter, path).map(Index::Parameter).collect())
            }
            (None, None) => (syntax.text(root).to_owned(), Vec::new()),
        };
        let mut at = root + 1;
        while at < tokens.end {
            match syntax.text(at) {
                ")" => {}
                "." => {
                    at += 1;
                    path = format!("{path}.{}", syntax.text(at));
                }
                "[" => {
                    path += "[#]";
                    indices.push(Index::Expression(at + 1..syntax.partner[at]));
                    at = syntax.partner[at];
                }
                _ => return None,
            }
            at += 1;
        }
        Some((path, indices))
    }

    /// Whether the number or name at `at` still has its value at `later`.
    fn means_the_same(&self, at: usize, within: &Function, later: usize) -> bool {
        let syntax = self.syntax;
        let name = syntax.text(at);
        // A variable of the module may change, and so may any of the function's with this name.
        let mut keywords = syntax.locals(within).filter(|&(_, local)| local == name);
        let is_immutable = keywords.all(|(keyword, _)| keyword != "var")
            && (syntax.declaration(within, at).is_some()
                || within.parameters.iter().any(|it| syntax.text(it.tokens.start) == name));
        let declares =
            |at| matches!(syntax.text(at), "let" | "var" | "const") && syntax.text(at + 1) == name;
        name.starts_with(|first: char| first.is_ascii_digit())
            || is_immutable && !(at..later).any(declares)
    }

    /// Writes a copy of a function, which makes its pointers anew from the indices.
    pub(super) fn instance(&mut self, instance: &Instance<'a>, number: usize) -> Option<()> {
        let (syntax, function) = (self.syntax, instance.function);
        let parameters = || function.parameters.iter().zip(&instance.paths).enumerate();
        self.write("\n");
        self.tokens(function.start..function.name + 1);
        self.write(&format!("_tenure_{number}("));
        for (position, (parameter, path)) in parameters() {
            if path.is_empty() {
                let name = Some(syntax.text(parameter.tokens.start));
                if instance.paths.iter().any(|path| path.split(['.', '[']).next() == name) {
                    return None;
                }
                self.tokens(parameter.tokens.clone());
                self.write(", ");
            }
            index_names(position, path).for_each(|name| self.write(&format!("{name}: u32, ")));
        }
        self.tokens(syntax.partner[function.name + 1]..function.body.start);

        // In two steps, since one parameter may have the name of another's variable.
        let pointers = || parameters().filter(|(_, (_, path))| !path.is_empty());
        for (position, (_, path)) in pointers() {
            let place = index_names(position, path)
                .fold(path.clone(), |it, name| it.replacen('#', &name, 1));
            self.write(&format!(" let tenure_pointer_{position} = &{place};"));
        }
        for (position, (parameter, _)) in pointers() {
            self.write(" let ");
            self.tokens(parameter.tokens.clone());
            self.write(&format!(" = tenure_pointer_{position};"));
        }
        self.body(function, Some(instance))
    }
}
