//! A PTX interpreter for the stand-in CUDA driver.
#![allow(missing_docs)]

mod cubin;
mod error;
mod launch;

pub use cubin::ptx_in_cubin;
pub use error::{Fault, ParseError, Site};
pub use launch::{GlobalMemory, Launch};

pub struct Module(Kernel);
pub struct Kernel(std::convert::Infallible);

impl Module {
    pub fn parse(_ptx: &str) -> Result<Module, ParseError> {
        Err(ParseError { line: 1, message: "the PTX parser is not written yet".into() })
    }
    pub fn isa_version(&self) -> (u32, u32) {
        match self.0.0 {}
    }
    pub fn target(&self) -> u32 {
        match self.0.0 {}
    }
    pub fn kernel(&self, _name: &str) -> Option<std::sync::Arc<Kernel>> {
        match self.0.0 {}
    }
}

impl Kernel {
    pub fn parameter_sizes(&self) -> &[usize] {
        match self.0 {}
    }
    pub fn static_shared_bytes(&self) -> u32 {
        match self.0 {}
    }
    pub fn max_threads(&self) -> Option<u32> {
        match self.0 {}
    }
    pub fn run(&self, _launch: &Launch<'_>, _memory: &mut dyn GlobalMemory) -> Result<(), Fault> {
        match self.0 {}
    }
}
