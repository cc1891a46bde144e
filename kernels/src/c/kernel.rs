//! The function that is launched: it sets up the globals and calls the entry point.

use std::collections::BTreeMap;

use naga::{AddressSpace, GlobalVariable, Handle};

use super::dialect::Spelling;
use super::summary::Summary;
use super::text::{bare, block, list, parameters};
use super::unit::Unit;
use super::{Parameter, Translation};
use crate::{Binding, Error, Module, Space};

const LARGEST_INLINE_UNIFORM: u64 = 256;
/// Above this size, a second copy of the kernel costs too much compile time.
const LARGEST_COPIED_KERNEL: usize = 3000;

pub(super) fn translate(
    module: &Module,
    spelling: &'static Spelling,
) -> Result<Translation, Error> {
    let mut unit = Unit::new(module, spelling);
    for (function, info) in crate::walk::functions(module.ir(), module.info()) {
        unit.write_function(function, info);
    }
    let (callee, summary) = unit.functions.pop().expect("it was just written");

    let mut kernel = Kernel::default();
    kernel.bind_buffers(&mut unit)?;
    kernel.declare_variables(&mut unit);
    kernel.call(&mut unit, &callee, &summary);
    if let Some(what) = unit.unsupported {
        return Err(Error::new(format!("cannot translate {what} to C")));
    }

    let entry = callee + "kernel";
    let head = (spelling.kernel)(module.workgroup_size());
    let launched =
        format!("{head} {entry}{} {}\n", parameters(&kernel.declared), block(&kernel.body));
    let title = format!("// Translated from WGSL by Tenure {}.\n", env!("CARGO_PKG_VERSION"));
    let parts = [
        title,
        spelling.prelude.to_owned() + &unit.declarations,
        unit.helpers,
        unit.code + &launched,
    ];
    let source = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n");
    Ok(Translation { source, entry, parameters: kernel.parameters, alignment: 4 })
}

#[derive(Default)]
struct Kernel {
    parameters: Vec<Parameter>,
    declared: Vec<String>,
    body: String,
    /// The pointer that is passed for each global.
    pointers: BTreeMap<Handle<GlobalVariable>, String>,
}

impl Kernel {
    fn bind_buffers(&mut self, unit: &mut Unit<'_>) -> Result<(), Error> {
        let module = unit.module;
        let used: Vec<&Binding> = module.bindings().iter().filter(|binding| binding.used).collect();
        let fixed = used.iter().map(|it| if it.space == Space::Uniform { 8 } else { 16 }).sum();
        let Some(mut room) = unit.spelling.parameter_bytes.checked_sub(fixed) else {
            let count = used.len();
            return Err(Error::new(format!("{count} bindings are more than a launch can pass")));
        };

        for (index, (binding, &global)) in used.into_iter().zip(module.globals()).enumerate() {
            let (name, target) = (unit.global_name(global), unit.global_target(global));
            let pointer = unit.pointer(&target, unit.ir.global_variables[global].space);
            // On a writable binding, `restrict` would let accesses move across barriers.
            self.declared.push(match binding.space {
                Space::WritableStorage => format!("{pointer} {name}"),
                _ => format!("{pointer} {} {name}", unit.spelling.restrict),
            });
            self.parameters.push(Parameter::Address { binding: index });
            self.pointers.insert(global, name.clone());

            let bytes = binding.min_bytes as usize;
            if binding.space != Space::Uniform {
                self.parameters.push(Parameter::Length { binding: index });
                self.measure(unit, binding, global);
            } else if binding.min_bytes <= LARGEST_INLINE_UNIFORM
                && let Some(left) = room.checked_sub(bytes.next_multiple_of(8))
            {
                room = left;
                let [value, chosen] = ["value", "chosen"].map(|suffix| unit.beside(global, suffix));
                self.parameters.push(Parameter::Value { binding: index, bytes });
                self.declared.push(format!("{target} {value}"));
                // Given a whole copy of a large parameter in one branch, NVRTC reads the parameter
                // even where the other branch was taken.
                let ty = unit.ty(unit.ir.global_variables[global].ty);
                let choice = unit.choose_scalars(ty, &name, [&format!("(*{name})"), &value]);
                self.body += &format!("const {target} {chosen} = {};\n", bare(&choice));
                self.pointers.insert(global, format!("&{chosen}"));
            }
        }
        Ok(())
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
        self.body += &format!("const u32 {length} = array_count({bytes}, {offset}u, {stride}u);\n");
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
                self.body += &format!("{} u32 {words}[{count}];\n", unit.spelling.workgroup);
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

    fn call(&mut self, unit: &mut Unit<'_>, callee: &str, summary: &Summary) {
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
        let call = |unit: &Unit<'_>, pointers: &BTreeMap<_, String>| {
            let globals = summary.globals.iter().flat_map(|global| {
                let length = unit.has_length(*global).then(|| unit.beside(*global, "length"));
                [pointers.get(global).cloned(), length].into_iter().flatten()
            });
            format!("{callee}({});\n", list(inputs.iter().cloned().chain(globals)))
        };
        let general = call(unit, &self.pointers);
        if summary.wide_bindings.is_empty() || summary.size > LARGEST_COPIED_KERNEL {
            self.body += &general;
            return;
        }

        // Any multiple of 4 is a valid address. A second copy moves 16 bytes at once where it can.
        // It needs the length to be a multiple too, since it may read a `vec3` as four words.
        let mut addresses = Vec::new();
        for &global in &summary.wide_bindings {
            let (name, target) = (unit.global_name(global), unit.global_target(global));
            let space = unit.ir.global_variables[global].space;
            let pointer = unit.pointer(&target, space);
            // NVRTC 12.0 carries the promise into the other branch, so it must be true there too.
            let bytes = unit.pointer("u8", space);
            let aligned =
                format!("({pointer})@assume_aligned(({bytes}){name} - (u64){name} % 16u, 16)");
            self.pointers.insert(global, unit.expand(&aligned));
            addresses.push(format!("(u64){name} | {}", unit.beside(global, "bytes")));
        }
        let (addresses, aligned) = (addresses.join(" | "), block(&call(unit, &self.pointers)));
        self.body +=
            &format!("if (({addresses}) % 16u == 0u) {aligned} else {}\n", block(&general));
    }
}
