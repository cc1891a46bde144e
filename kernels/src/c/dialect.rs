//! All that differs between dialects. The rest of the emitter writes their common subset.

use naga::AddressSpace;

use super::Dialect;

pub(super) struct Spelling {
    /// Defines WGSL's scalars, `u8` and `u16`. `f16` is its bits.
    pub prelude: &'static str,
    /// What precedes a function that is inlined, and one that is too large for it.
    pub inlined: &'static str,
    pub outlined: &'static str,
    /// What precedes the kernel's name, given the workgroup size.
    pub kernel: fn([u32; 3]) -> String,
    pub parameter_bytes: usize,
    /// Whether each address is passed as a base and an offset.
    pub takes_offsets: bool,
    /// Whether kernels get copies that move whole vectors and leave checks out of loops,
    /// and NVIDIA's own instructions.
    pub is_tuned: bool,
    /// What precedes a constant of the whole program, and an array of words of the workgroup.
    pub constant: &'static str,
    pub workgroup: &'static str,
    /// What precedes the target type of a pointer.
    pub space: fn(AddressSpace) -> &'static str,
    pub restrict: &'static str,
    /// A value of a struct type, from the type and its initialisers in braces.
    pub literal: fn(&str, &str) -> String,
    /// The initialiser that zeroes any struct.
    pub zeroes: &'static str,
    /// Coordinates along axis 0, 1 or 2.
    pub local_id: fn(usize) -> String,
    pub workgroup_id: fn(usize) -> String,
    pub workgroup_count: fn(usize) -> String,
    /// Waits for the workgroup, and orders its workgroup and storage memory.
    pub barrier: &'static str,
    /// A statement that does nothing, and that the compiler must take for a side effect.
    pub side_effect: Option<&'static str>,
    /// Spells what the emitter's templates call `@name`.
    pub intrinsic: fn(&str) -> Intrinsic,
}

pub(super) enum Intrinsic {
    Named(String),
    /// A function of that name: its signature and body.
    Defined(&'static str, &'static str),
    /// The dialect lacks the feature of this name.
    Missing(&'static str),
}

impl Dialect {
    pub(super) fn spelling(self) -> &'static Spelling {
        match self {
            Self::Cuda => &CUDA,
            Self::OpenCl => &super::opencl::OPENCL,
        }
    }
}

pub(super) const AXES: [char; 3] = ['x', 'y', 'z'];

const CUDA: Spelling = Spelling {
    prelude: "\
typedef int i32;
typedef unsigned int u32;
typedef float f32;
typedef unsigned char u8;
typedef unsigned short u16;
typedef long long i64;
typedef unsigned long long u64;
typedef double f64;
typedef u16 f16;
",
    inlined: "static __device__ __forceinline__",
    outlined: "static __device__ __noinline__",
    kernel: |[x, y, z]| {
        // Up to 256 threads can have any number of registers. Told of fewer, the assembler would
        // spill to fit more blocks in.
        match x.saturating_mul(y).saturating_mul(z) {
            ..=256 => "extern \"C\" __global__ void".to_owned(),
            threads => format!("extern \"C\" __global__ void __launch_bounds__({threads})"),
        }
    },
    parameter_bytes: 4096,
    takes_offsets: false,
    is_tuned: true,
    // Not `__constant__`, which holds 64 KiB and serialises a warp's differing indices.
    constant: "static __device__ const",
    workgroup: "__shared__ __align__(16) u32",
    space: |_| "",
    restrict: "__restrict__",
    literal: |ty, braces| format!("{ty}{braces}"),
    zeroes: "{}",
    local_id: |axis| format!("threadIdx.{}", AXES[axis]),
    workgroup_id: |axis| format!("blockIdx.{}", AXES[axis]),
    workgroup_count: |axis| format!("gridDim.{}", AXES[axis]),
    barrier: "__syncthreads();",
    side_effect: Some("asm volatile(\"\");"),
    intrinsic: cuda_intrinsic,
};

fn cuda_intrinsic(name: &str) -> Intrinsic {
    let spelled = match name {
        "widen" => {
            let body = "f32 r;\nasm(\"cvt.f32.f16 %0, %1;\" : \"=f\"(r) : \"h\"(a));\nreturn r;";
            return Intrinsic::Defined("f32 widen(f16 a)", body);
        }
        "twice" => {
            let body = "u32 r;\nasm(\"mov.b32 %0, {%1, %1};\" : \"=r\"(r) : \"h\"(a));\nreturn r;";
            return Intrinsic::Defined("u32 twice(f16 a)", body);
        }
        "narrow" => {
            let body = "f16 r;\nasm(\"cvt.rn.f16.f32 %0, %1;\" : \"=h\"(r) : \"f\"(a));\nreturn r;";
            return Intrinsic::Defined("f16 narrow(f32 a)", body);
        }

        // These two saturate, and give zero for NaN.
        "truncate_i32" => "__float2int_rz",
        "truncate_u32" => "__float2uint_rz",
        "float_bits" => "__float_as_uint",
        "bits_float" => "__uint_as_float",
        "double_bits" => "__double_as_longlong",
        "bits_double" => "__longlong_as_double",
        "leading_zeros32" => "__clz",
        "leading_zeros64" => "__clzll",
        "count_ones32" => "__popc",
        "count_ones64" => "__popcll",
        "reverse_bits32" => "__brev",
        "reverse_bits64" => "__brevll",

        "workgroup_all" => "__syncthreads_and",
        "ballot" => "__ballot_sync",
        "shuffle" => "__shfl_sync",
        "atomic_add" | "atomic_add_f32" => "atomicAdd",
        "atomic_sub" => "atomicSub",
        "atomic_and" => "atomicAnd",
        "atomic_or" => "atomicOr",
        "atomic_xor" => "atomicXor",
        "atomic_min" => "atomicMin",
        "atomic_max" => "atomicMax",
        "atomic_xchg" => "atomicExch",
        "atomic_cmpxchg" => "atomicCAS",
        // The rest is <math.h>, which is overloaded.
        _ => name,
    };
    Intrinsic::Named(spelled.to_owned())
}
