//! WGSL as an OpenCL kernel, and its arguments.
#![allow(unsafe_code)]

use smallvec::SmallVec;
use tenure_core::backend::{Argument, Fault, Module, Workgroups};
use tenure_kernels::c::{self, Dialect, Parameter};

use crate::{
    device::Shared,
    driver::{CommandQueue, Context, Event, Kernel, Operand, Storage},
    memory::start,
};

pub(crate) struct Program {
    /// The size of the grid that loops over an indirect launch's workgroups.
    fixed_grid: u32,
    kernel: Kernel,
    parameters: Vec<Parameter>,
}

impl Program {
    pub fn new(
        device: &Shared,
        module: &Module,
        indirect: Option<[u32; 3]>,
    ) -> Result<Self, Fault> {
        let translation = c::translate_for(module, Dialect::OpenCl, indirect)?;
        let program = device.build(&translation.source)?;
        let kernel = program.kernel(&translation.entry, module.workgroup_size())?;
        let fixed_grid = c::fixed_grid(module.workgroup_size(), device.compute_units);
        Ok(Self { fixed_grid, kernel, parameters: translation.parameters })
    }

    /// # Safety
    /// The arguments are those of one of core's commands, in the order of `queue`.
    pub unsafe fn launch(
        &self,
        context: &Context,
        queue: &CommandQueue,
        arguments: &[Argument<'_>],
        workgroups: Workgroups<'_>,
    ) -> Result<Event, Fault> {
        let (workgroups, counts) = workgroups.as_loop(self.fixed_grid);
        // The values for which the kernel's arguments have no room.
        let mut spilled = Vec::new();
        let mut operands = SmallVec::<[Operand<'_>; 16]>::new();
        for (index, &parameter) in self.parameters.iter().enumerate() {
            let (Parameter::Address { binding }
            | Parameter::Length { binding }
            | Parameter::Value { binding, .. }) = parameter;
            let has_value = matches!(self.parameters.get(index + 1), Some(Parameter::Value { .. }));
            operands.push(match (parameter, arguments.get(binding).or(counts.as_ref())) {
                (Parameter::Address { .. }, Some(&Argument::Buffer(region, _))) => {
                    Operand::Place(Some(start(region)?))
                }
                (Parameter::Address { .. }, Some(Argument::Value(_))) if has_value => {
                    Operand::Place(None)
                }
                (Parameter::Address { .. }, Some(Argument::Value(bytes))) => {
                    let copy = spilled.push_mut(Storage::constant(context, bytes)?);
                    Operand::Place(Some(copy.at(0, 0)?))
                }
                (Parameter::Length { .. }, Some(Argument::Buffer(region, _))) => {
                    Operand::Ulong(region.bytes)
                }
                (Parameter::Value { .. }, Some(Argument::Value(bytes))) => Operand::Value(bytes),
                (Parameter::Value { bytes, .. }, Some(Argument::Buffer(..))) => {
                    Operand::Value(&[0; Argument::MAX_WGSL_VALUE][..bytes])
                }
                _ => return Err(Fault::Refused(format!("argument {binding} does not fit"))),
            });
        }
        // SAFETY: the operands follow the translation's parameters, and it stays within its bindings.
        Ok(unsafe { self.kernel.enqueue(queue, &operands, workgroups) }?)
    }
}
