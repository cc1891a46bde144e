//! The translation unit, into which types and helpers are defined when they are first needed.

use std::collections::{HashMap, HashSet};

use naga::{Constant, GlobalVariable, Handle, Type};

use super::dialect::{Intrinsic, Spelling};
use super::names::Names;
use super::shape::{Operand, Shape};
use super::summary::Summary;
use super::text::{bare, block, list};
use super::variants::Variants;
use crate::{Module, walk};

/// In expressions. Loops that come after so many are not tuned.
const PATIENCE: usize = 200_000;

pub(super) struct Unit<'a> {
    pub module: &'a Module,
    pub ir: &'a naga::Module,
    pub spelling: &'static Spelling,
    pub names: Names,
    pub type_names: HashMap<Handle<Type>, String>,
    /// By index of the struct's type.
    pub member_names: Vec<Vec<String>>,
    pub constant_names: HashMap<Handle<Constant>, String>,
    global_names: Vec<String>,
    /// The uniforms that may be passed by value. Functions see the kernel's own copy of those.
    pub copied_uniforms: HashSet<Handle<GlobalVariable>>,
    /// By function, with the entry point last.
    pub summaries: Vec<Summary>,
    pub variants: Vec<Variants>,
    /// How much more the loops' surveys may follow.
    pub patience: usize,
    /// What is written from now on runs only when the wide bindings are aligned.
    pub is_aligned: bool,
    /// The limit of workgroups, if the kernel is for indirect launches.
    pub indirect_limit: Option<[u32; 3]>,
    /// Types and constants, helpers, and the source's functions: each after all that it needs.
    pub declarations: String,
    pub helpers: String,
    pub code: String,
    defined: HashSet<String>,
    /// The first thing met that the dialect lacks, or that `Module::parse` should have refused.
    pub unsupported: Option<String>,
}

impl<'a> Unit<'a> {
    pub fn new(module: &'a Module, spelling: &'static Spelling) -> Self {
        let ir = module.ir();
        let mut names = Names::default();
        let globals = ir.global_variables.iter();
        let global_names = globals.map(|(_, it)| names.fresh(it.name.as_deref())).collect();
        let constants = ir.constants.iter();
        let constant_names =
            constants.map(|(h, it)| (h, names.fresh(it.name.as_deref()))).collect();

        // Named before any local is, so that no local can hide them.
        let (mut type_names, mut member_names) = (HashMap::new(), Vec::new());
        for (handle, ty) in ir.types.iter() {
            let mut scope = Names::default();
            member_names.push(match &ty.inner {
                naga::TypeInner::Struct { members, .. } => {
                    type_names.insert(handle, names.fresh(ty.name.as_deref()));
                    members
                        .iter()
                        .map(|it| scope.fresh_inside(&names, it.name.as_deref()))
                        .collect()
                }
                _ => Vec::new(),
            });
        }
        let functions = || walk::functions(ir, module.info());
        let variants =
            functions().map(|(it, _)| Variants::named(names.fresh(it.name.as_deref()))).collect();
        let mut unit = Self {
            module,
            ir,
            spelling,
            names,
            type_names,
            member_names,
            constant_names,
            global_names,
            copied_uniforms: HashSet::new(),
            summaries: Vec::new(),
            variants,
            patience: PATIENCE,
            is_aligned: false,
            indirect_limit: None,
            declarations: String::new(),
            helpers: String::new(),
            code: String::new(),
            defined: HashSet::new(),
            unsupported: None,
        };
        for (function, info) in functions() {
            unit.summaries.push(unit.summarise(function, info));
        }
        unit
    }

    pub fn global_name(&self, global: Handle<GlobalVariable>) -> String {
        self.global_names[global.index()].clone()
    }

    /// A name that belongs with a global, such as `x_length` beside `x_`.
    pub fn beside(&self, global: Handle<GlobalVariable>, suffix: &str) -> String {
        self.global_name(global) + suffix
    }

    /// True the first time that it is asked about `name`.
    pub fn is_new(&mut self, name: &str) -> bool {
        !self.defined.contains(name) && self.defined.insert(name.to_owned())
    }

    /// Records a failure, and returns text that lets the emitter go on.
    pub fn refuse(&mut self, what: impl std::fmt::Debug) -> String {
        self.unsupported.get_or_insert_with(|| format!("{what:?}"));
        "0".to_owned()
    }

    pub fn define_helper(&mut self, signature: &str, body: &str) {
        let body = self.expand(body);
        let body = if body.contains('\n') { block(&body) } else { format!("{{ {body} }}") };
        self.helpers += &format!("{} {signature} {body}\n", self.spelling.inlined);
    }

    /// Calls the helper `stem` for these types, defining it if need be.
    /// `body` is given the parameters, which are called `a`, `b`, `c` and `d`.
    pub fn call(
        &mut self,
        stem: &str,
        result: Shape,
        arguments: &[Operand],
        body: impl FnOnce(&mut Self, &[Operand]) -> String,
    ) -> Operand {
        let mut shapes: Vec<Shape> = arguments.iter().map(|argument| argument.shape).collect();
        while shapes.len() > 1 && shapes[shapes.len() - 1] == shapes[shapes.len() - 2] {
            shapes.pop();
        }
        let name = shapes.iter().fold(stem.to_owned(), |name, shape| format!("{name}_{shape}"));
        if self.is_new(&name) {
            let letters = arguments.iter().zip(["a", "b", "c", "d"]);
            let parameters: Vec<_> = letters.map(|(it, letter)| it.shape.named(letter)).collect();
            let declared =
                parameters.iter().map(|it| format!("{} {}", self.shape(it.shape), it.text));
            let declared = list(declared);
            let signature = format!("{} {name}({declared})", self.shape(result));
            let body = body(self, &parameters);
            self.define_helper(&signature, &body);
        }
        result.named(format!("{name}({})", list(arguments.iter().map(|argument| &argument.text))))
    }

    /// Like [`call`](Self::call), for a helper that is one expression.
    pub fn formula(
        &mut self,
        stem: &str,
        result: Shape,
        arguments: &[Operand],
        value: impl FnOnce(&mut Self, &[Operand]) -> Operand,
    ) -> Operand {
        self.call(stem, result, arguments, |unit, parameters| {
            format!("return {};", bare(&value(unit, parameters).text))
        })
    }

    /// Replaces each `@name` by the dialect's spelling of it.
    pub fn expand(&mut self, template: &str) -> String {
        let mut pieces = template.split('@');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (name, rest) = piece.split_at(piece.find('(').unwrap_or(piece.len()));
            match (self.spelling.intrinsic)(name) {
                Intrinsic::Named(spelled) => text += &spelled,
                Intrinsic::Defined(signature, body) => {
                    if self.is_new(name) {
                        self.define_helper(signature, body);
                    }
                    text += name;
                }
                Intrinsic::Missing(feature) => drop(self.refuse(format_args!("{feature}"))),
            }
            text += rest;
        }
        text
    }
}
