//! The function that is launched: it sets up the globals and calls the entry point.

use std::collections::{BTreeMap, HashSet};

use naga::{AddressSpace, GlobalVariable, Handle};

use super::dialect::Spelling;
use super::summary::Summary;
use super::text::{bare, block, list, parameters};
use super::unit::Unit;
use super::variants::{MOST_NESTED_GUARDS, Tuning};
use super::{Parameter, Translation};
use crate::{Binding, Error, Module, Space};

const LARGEST_INLINE_UNIFORM: u64 = 256;
/// Above this size, a second copy of the kernel costs too much compile time.
const LARGEST_COPIED_KERNEL: usize = 3000;
const LARGEST_TUNED_KERNEL: usize = 20_000;

pub(super) fn translate(
    module: &Module,
    spelling: &'static Spelling,
    indirect_limit: Option<[u32; 3]>,
) -> Result<Translation, Error> {
    let mut unit = Unit::new(module, spelling);
    unit.indirect_limit = indirect_limit;
    unit.copied_uniforms = uniforms_by_value(module, spelling, indirect_limit.is_some())?;
    let summary = unit.entry_summary().clone();

    let mut kernel = Kernel::default();
    kernel.bind_buffers(&mut unit);
    kernel.declare_variables(&mut unit);
    let entry = format!("{}kernel", unit.variants[unit.ir.functions.len()].name);
    kernel.call(&mut unit, &entry, &summary);
    if let Some(limit) = indirect_limit {
        let (declared, each) = unit.loop_over_workgroups(limit, &kernel.body);
        kernel.parameters.push(Parameter::Address { binding: used_bindings(module).count() });
        kernel.declared.extend(declared);
        kernel.body = each;
    }
    if let Some(what) = unit.unsupported {
        return Err(Error::new(format!("cannot translate {what} to C")));
    }

    let head = (spelling.kernel)(module.workgroup_size());
    let body = block(&(kernel.setup + &kernel.body));
    let launched = format!("{head} {entry}{} {body}\n", parameters(&kernel.declared));
    let title = format!("// Translated from WGSL by Tenure {}.\n", env!("CARGO_PKG_VERSION"));
    let parts = [
        title,
        spelling.prelude.to_owned() + &unit.declarations,
        unit.helpers,
        unit.code + &launched,
    ];
    let source = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n");
    let alignment = if used_bindings(module).any(|(binding, _)| binding.wide) { 8 } else { 4 };
    Ok(Translation { source, entry, parameters: kernel.parameters, alignment })
}

fn used_bindings(module: &Module) -> impl Iterator<Item = (&Binding, Handle<GlobalVariable>)> {
    module.bindings().iter().filter(|binding| binding.used).zip(module.globals().iter().copied())
}

/// The small uniforms, for as long as the parameters have room.
fn uniforms_by_value(
    module: &Module,
    spelling: &Spelling,
    is_indirect: bool,
) -> Result<HashSet<Handle<GlobalVariable>>, Error> {
    let address = if spelling.takes_offsets { 16 } else { 8 };
    let lengths = used_bindings(module).filter(|(it, _)| it.space != Space::Uniform).count();
    let count = used_bindings(module).count() + usize::from(is_indirect);
    let Some(mut room) = spelling.parameter_bytes.checked_sub(address * count + 8 * lengths) else {
        return Err(Error::new(format!("{count} bindings are more than a launch can pass")));
    };
    let mut chosen = HashSet::new();
    for (binding, global) in used_bindings(module) {
        if binding.space == Space::Uniform
            && binding.min_bytes <= LARGEST_INLINE_UNIFORM
            && let Some(left) = room.checked_sub((binding.min_bytes as usize).next_multiple_of(8))
        {
            room = left;
            chosen.insert(global);
        }
    }
    Ok(chosen)
}

#[derive(Default)]
struct Kernel {
    parameters: Vec<Parameter>,
    declared: Vec<String>,
    /// What serves any number of workgroups, and what each one does.
    setup: String,
    body: String,
    /// The pointer that is passed for each global.
    pointers: BTreeMap<Handle<GlobalVariable>, String>,
}

impl Kernel {
    fn bind_buffers(&mut self, unit: &mut Unit<'_>) {
        let module = unit.module;
        for (index, (binding, global)) in used_bindings(module).enumerate() {
            let given = self.take_address(unit, global);
            self.parameters.push(Parameter::Address { binding: index });

            if binding.space != Space::Uniform {
                self.parameters.push(Parameter::Length { binding: index });
                self.measure(unit, binding, global);
            } else if unit.copied_uniforms.contains(&global) {
                let (name, target) = (unit.global_name(global), unit.global_target(global));
                let [value, chosen] = ["value", "chosen"].map(|suffix| unit.beside(global, suffix));
                let bytes = binding.min_bytes as usize;
                self.parameters.push(Parameter::Value { binding: index, bytes });
                self.declared.push(format!("{target} {value}"));
                // Given a whole copy of a large parameter in one branch, NVRTC reads the parameter
                // even where the other branch was taken.
                let ty = unit.ty(unit.ir.global_variables[global].ty);
                let choice = unit.choose_scalars(ty, &given, [&format!("(*{name})"), &value]);
                self.setup += &format!("const {target} {chosen} = {};\n", bare(&choice));
                self.pointers.insert(global, format!("&{chosen}"));
            }
        }
    }

    /// Declares the pointer to a binding, and returns the parameter that may be null.
    fn take_address(&mut self, unit: &mut Unit<'_>, global: Handle<GlobalVariable>) -> String {
        let (name, target) = (unit.global_name(global), unit.global_target(global));
        let [pointer, bytes] =
            [&target, "u8"].map(|to| unit.pointer(to, unit.ir.global_variables[global].space));
        // On a binding that is written, `restrict` would let accesses move across barriers.
        let restrict = match unit.is_constant_binding(global) || !unit.entry_summary().has_barrier {
            true => format!(" {}", unit.spelling.restrict),
            false => String::new(),
        };
        self.pointers.insert(global, name.clone());
        if !unit.spelling.takes_offsets {
            self.declared.push(format!("{pointer}{restrict} {name}"));
            return name;
        }
        let [base, offset] = ["base", "offset"].map(|suffix| unit.beside(global, suffix));
        self.declared.extend([format!("{bytes}{restrict} {base}"), format!("u64 {offset}")]);
        self.setup += &format!("{pointer} {name} = ({pointer})({base} + {offset});\n");
        base
    }

    fn measure(&mut self, unit: &mut Unit<'_>, binding: &Binding, global: Handle<GlobalVariable>) {
        let [bytes, length] = ["bytes", "length"].map(|suffix| unit.beside(global, suffix));
        self.declared.push(format!("u64 {bytes}"));
        let Some(array) = binding.array else { return };
        if unit.is_new("array_count") {
            unit.define_helper(
                "u32 array_count(u64 bytes, u64 offset, u64 stride)",
                "const u64 count = bytes < offset ? 0u : (bytes - offset) / stride;\n\
                 return count < 0xffffffffu ? (u32)count : 0xffffffffu;",
            );
        }
        let (offset, stride) = (array.offset, array.stride);
        self.setup +=
            &format!("const u32 {length} = array_count({bytes}, {offset}u, {stride}u);\n");
    }

    fn declare_variables(&mut self, unit: &mut Unit<'_>) {
        let (ir, threads) = (unit.ir, unit.invocations());
        let mut zeroing = String::new();
        for (global, variable) in ir.global_variables.iter() {
            let name = unit.global_name(global);
            if variable.space == AddressSpace::Private {
                let ty = unit.ty(variable.ty);
                let value = match variable.init {
                    Some(init) => unit.global_initialiser(init),
                    None => unit.zero_initialiser(ty),
                };
                self.body += &format!("{} {name} = {value};\n", unit.type_name(ty));
                self.pointers.insert(global, format!("&{name}"));
            } else if variable.space == AddressSpace::WorkGroup {
                let (words, count) =
                    (unit.beside(global, "words"), unit.bytes(variable.ty).div_ceil(16) * 4);
                let (target, first) = (unit.global_target(global), unit.local_index());
                // OpenCL has such arrays only outside any block. PTX is matched by its source's text, so
                // in a direct launch they stay in their order.
                let scope =
                    if unit.indirect_limit.is_some() { &mut self.setup } else { &mut self.body };
                *scope += &format!("{} {words}[{count}];\n", unit.spelling.workgroup);
                zeroing += &format!(
                    "for (u32 i = {first}; i < {count}u; i += {threads}u) {words}[i] = 0u;\n"
                );
                self.pointers
                    .insert(global, format!("({}){words}", unit.pointer(&target, variable.space)));
            }
        }
        if !zeroing.is_empty() {
            self.body += &format!("{zeroing}{}\n", unit.spelling.barrier);
        }
    }

    fn call(&mut self, unit: &mut Unit<'_>, entry: &str, summary: &Summary) {
        let mut inputs = Vec::new();
        for argument in &unit.ir.entry_points[0].function.arguments {
            let (ty, input) =
                (unit.type_name(unit.ty(argument.ty)), format!("input{}", inputs.len()));
            let value = unit.input(argument.ty, argument.binding.as_ref());
            self.body += &format!("const {ty} {input} = {value};\n");
            inputs.push(input);
        }
        if summary.uses_subgroups {
            inputs.push(unit.all_lanes());
        }
        for global in &summary.globals {
            inputs.extend(self.pointers.get(global).cloned());
            inputs.extend(unit.has_length(*global).then(|| unit.beside(*global, "length")));
        }
        let call = |unit: &mut Unit<'_>, tuning| {
            format!("{}({});\n", unit.variant(unit.ir.functions.len(), tuning, None), list(&inputs))
        };
        let is_tuned = unit.spelling.is_tuned && summary.size <= LARGEST_TUNED_KERNEL;
        let tuning = if is_tuned { Tuning::Fast(MOST_NESTED_GUARDS) } else { Tuning::Plain };
        if !is_tuned || summary.size > LARGEST_COPIED_KERNEL || summary.wide_bindings.is_empty() {
            self.body += &call(unit, tuning);
            return;
        }

        // Any multiple of 4 is a valid address. A second copy moves up to 16 bytes at once where it can.
        let general = block(&call(unit, Tuning::Fallback));
        unit.is_aligned = true;
        let mut remainders = Vec::new();
        for (binding, global) in unit.module.globals().iter().enumerate() {
            let place = self.parameters.iter().position(|it| *it == Parameter::Address { binding });
            if let Some(place) = place.filter(|_| summary.wide_bindings.contains(global)) {
                // A pointer that has been cast to a number loses the read-only cache at any barrier.
                let address = unit.beside(*global, "address");
                self.body += &format!(
                    "u64 {address};\nasm(\"ld.param.u64 %0, [{entry}_param_{place}];\" : \"=l\"({address}));\n"
                );
                remainders.push(format!("{address} % {}u", unit.wide_alignment(*global)));
            }
        }
        let remainders = remainders.join(" | ");
        self.body +=
            &format!("if (({remainders}) == 0u) {} else {general}\n", block(&call(unit, tuning)));
    }
}
