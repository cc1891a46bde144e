// Names that are keywords, types, macros or built-ins in C, CUDA or OpenCL, and names beyond ASCII.
// entry: kernel
// workgroups: 2
// binding 0.0: u32[64] range(0 1000)
struct float4 { int: u32, double: u32, char: u32 }
struct dim3 { unsigned: float4, NULL_: u32 }
const INT_MAX = 3u;
const M_PI = 4u;
@group(0) @binding(0) var<storage, read_write> threadIdx: array<u32>;
var<private> blockIdx: u32;
var<private> errno = 2u;
var<workgroup> local: array<u32, 32>;

fn printf(void: u32, long: u32) -> u32 { return void * 7u + long; }
fn memcpy(global: dim3) -> u32 { return global.unsigned.int + global.unsigned.char + global.NULL_; }
fn main(signed: u32) -> u32 { return signed + INT_MAX; }
fn sinf(größe: u32, 長さ: u32) -> u32 { return größe ^ 長さ; }

@compute @workgroup_size(32)
fn kernel(@builtin(global_invocation_id) blockDim: vec3u) {
    let uint = threadIdx[blockDim.x];
    var float = dim3(float4(uint, 1u, M_PI), errno);
    let _Bool = printf(float.unsigned.double, memcpy(float));
    blockIdx = main(_Bool);
    local[blockDim.x % 32u] = blockIdx;
    {
        let uint = uint + 1u;
        let warpSize = sinf(uint, local[blockDim.x % 32u]);
        threadIdx[blockDim.x] = warpSize;
    }
}
