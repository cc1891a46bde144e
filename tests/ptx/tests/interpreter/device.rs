//! Buffers for kernels to work on, and a frame for hand-written PTX.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use tenure_ptx::{Fault, GlobalMemory, Launch, Module};

pub const HEADER: &str = ".version 8.0\n.target sm_75\n.address_size 64\n";

/// Buffer number `n` lies at `(n + 1) << 32`.
pub struct Buffers<'a, 'b>(pub &'a mut [&'b mut [u8]]);

impl Buffers<'_, '_> {
    fn at(&mut self, address: u64, length: usize) -> Option<&mut [u8]> {
        let buffer = self.0.get_mut(((address >> 32) as usize).checked_sub(1)?)?;
        buffer.get_mut(address as u32 as usize..)?.get_mut(..length)
    }
}

impl GlobalMemory for Buffers<'_, '_> {
    fn load(&mut self, address: u64, into: &mut [u8]) -> bool {
        self.at(address, into.len()).map(|bytes| into.copy_from_slice(bytes)).is_some()
    }

    fn store(&mut self, address: u64, from: &[u8]) -> bool {
        self.at(address, from.len()).map(|bytes| bytes.copy_from_slice(from)).is_some()
    }
}

pub fn bytes<T: Pod>(values: &mut [T]) -> &mut [u8] {
    cast_slice_mut(values)
}

/// Launches a kernel whose parameters are pointers to `buffers`, with 256 dynamic shared bytes.
pub fn launch(
    module: &Module,
    name: &str,
    [blocks, threads]: [u32; 2],
    buffers: &mut [&mut [u8]],
) -> Result<(), Fault> {
    let pointers = Vec::from_iter((1..=buffers.len() as u64).map(|n| [n << 32]));
    let parameters = &Vec::from_iter(pointers.iter().map(|pointer| cast_slice(pointer)));
    let launch = Launch {
        grid: [blocks, 1, 1],
        block: [threads, 1, 1],
        dynamic_shared_bytes: 256,
        parameters,
    };
    module.kernel(name).expect(name).run(&launch, &mut Buffers(buffers))
}

/// A kernel in which `t` is the thread's number and `out` the address of its element, where the
/// result `d` (32 bits) or `D` (64 bits) ends up. `declarations` is on line 4 and `body` on line 5.
pub fn source(declarations: &str, body: &str) -> String {
    format!(
        "{HEADER}{declarations} .entry k(.param .u64 data) {{ \
         .reg .pred p, q; .reg .b16 h, g; .reg .b32 t, a, b, d; .reg .b64 A, B, D, out; \
         ld.param.u64 out, [data]; mov.u32 t, %tid.x; mad.wide.u32 out, t, 8, out; \
         mov.u32 d, 0; mov.u64 D, 0;\n{body}\n\
         cvt.u64.u32 A, d; or.b64 D, D, A; st.global.u64 [out], D; }}"
    )
}

/// Each thread's result.
pub fn run(declarations: &str, body: &str, threads: u32) -> Result<Vec<u64>, Fault> {
    let module =
        Module::parse(&source(declarations, body)).unwrap_or_else(|e| panic!("{body}: {e}"));
    let mut results = vec![0; threads as usize];
    launch(&module, "k", [1, threads], &mut [bytes(&mut results)]).map(|()| results)
}
