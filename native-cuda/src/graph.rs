//! A graph of core's as a CUDA graph.

use tenure_core::backend::{Command, Commands, Fault, Object};

use crate::{device::Shared, driver};

pub(crate) struct Graph {
    // First, so that it goes before the code that it runs.
    pub executable: driver::Graph,
    _programs: Vec<Object>,
}

impl Graph {
    pub fn new(device: &Shared, commands: Commands<'_>) -> Result<Self, Fault> {
        let mut programs = Vec::new();
        let executable = driver::Graph::capture(&device.context, |stream| {
            commands.try_for_each(|command| {
                if let Command::Launch { program, .. } = command {
                    programs.push(program.clone());
                }
                device.enqueue(stream, command)
            })
        })?;
        Ok(Self { executable, _programs: programs })
    }
}
