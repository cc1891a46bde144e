//! A loaded module and its kernels.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use crate::program::{Entry, Program};
use crate::{Fault, GlobalMemory, Launch, ParseError, machine, parse};

const MAX_BLOCK_THREADS: u32 = 1024;

/// A parsed PTX module. Its `.global` variables keep their values from launch to launch.
pub struct Module {
    isa_version: (u32, u32),
    target: u32,
    kernels: Vec<Arc<Kernel>>,
}

impl Module {
    /// Decodes every function, so an unknown instruction is an error even where it would not run.
    pub fn parse(ptx: &str) -> Result<Module, ParseError> {
        let parse::Parsed { isa_version, target, program, entries } = parse::module(ptx)?;
        let program = Arc::new(program);
        let kernels = entries.into_iter().map(|entry| Arc::new(Kernel::new(&program, entry)));
        Ok(Module { isa_version, target, kernels: kernels.collect() })
    }

    /// The major and minor number of `.version`.
    pub fn isa_version(&self) -> (u32, u32) {
        self.isa_version
    }

    /// The number in `.target`: 75 for `sm_75`.
    pub fn target(&self) -> u32 {
        self.target
    }

    /// The `.entry` of that name.
    pub fn kernel(&self, name: &str) -> Option<Arc<Kernel>> {
        self.kernels.iter().find(|kernel| kernel.entry.name == name).cloned()
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Module").field(&self.kernels).finish()
    }
}

/// An `.entry` of a module.
pub struct Kernel {
    pub(crate) program: Arc<Program>,
    pub(crate) entry: Entry,
    /// The module's shared variables that it, or a function that it can reach, names.
    pub(crate) shared: BTreeSet<usize>,
}

impl Kernel {
    fn new(program: &Arc<Program>, entry: Entry) -> Kernel {
        let (mut shared, mut seen) = (BTreeSet::new(), BTreeSet::new());
        let mut pending = vec![entry.function];
        pending.extend(&program.functions_in_data);
        while let Some(index) = pending.pop() {
            if seen.insert(index) {
                shared.extend(&program.functions[index].shared);
                pending.extend(&program.functions[index].callees);
            }
        }
        Kernel { program: program.clone(), entry, shared }
    }

    /// The size in bytes of each parameter.
    pub fn parameter_sizes(&self) -> &[usize] {
        &self.entry.parameter_sizes
    }

    /// The shared memory that each block needs besides the dynamic array.
    pub fn static_shared_bytes(&self) -> u32 {
        let layouts = self.shared.iter().map(|&index| self.program.shared[index]);
        layouts.fold(0, |end: usize, it| end.next_multiple_of(it.align) + it.size) as u32
    }

    /// The most threads to a block that `.maxntid` or `.reqntid` allows.
    pub fn max_threads(&self) -> Option<u32> {
        self.entry.required_block.or(self.entry.max_block).map(threads_in)
    }

    /// Runs the whole grid on the calling thread, one block after another, up to the first fault.
    ///
    /// A kernel that loops for ever, or spins until a later block writes, never returns.
    pub fn run(&self, launch: &Launch<'_>, memory: &mut dyn GlobalMemory) -> Result<(), Fault> {
        match self.objection_to(launch) {
            Some(reason) => Err(Fault::InvalidLaunch { kernel: self.entry.name.clone(), reason }),
            None => machine::run(self, launch, memory),
        }
    }

    fn objection_to(&self, launch: &Launch<'_>) -> Option<String> {
        let Launch { grid, block, .. } = *launch;
        let sizes = || launch.parameters.iter().map(|bytes| bytes.len());
        let limit = self.max_threads().unwrap_or(MAX_BLOCK_THREADS).min(MAX_BLOCK_THREADS);
        if !sizes().eq(self.parameter_sizes().iter().copied()) {
            let (wanted, given) = (self.parameter_sizes(), Vec::from_iter(sizes()));
            Some(format!("its parameters have sizes {wanted:?}, and those given have {given:?}"))
        } else if grid.contains(&0) || !(1..=limit).contains(&threads_in(block)) {
            Some(format!("grid {grid:?} is empty, or block {block:?} is not 1 to {limit} threads"))
        } else if launch.dynamic_shared_bytes as usize > crate::space::MAX_VARIABLE_BYTES {
            Some(format!("{} bytes of shared memory is too much", launch.dynamic_shared_bytes))
        } else {
            let required = self.entry.required_block.filter(|&required| required != block)?;
            Some(format!("it requires block {required:?}, not {block:?}"))
        }
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.entry.name).finish()
    }
}

fn threads_in(block: [u32; 3]) -> u32 {
    block.into_iter().fold(1, u32::saturating_mul)
}
