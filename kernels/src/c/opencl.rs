//! How OpenCL C 1.2 spells what the emitter writes.

use naga::AddressSpace;

use super::dialect::{Intrinsic, Spelling};

pub(super) const OPENCL: Spelling = Spelling {
    prelude: "\
typedef int i32;
typedef uint u32;
typedef float f32;
typedef uchar u8;
typedef ushort u16;
typedef ulong u64;
typedef u16 f16;
typedef u16 __attribute__((may_alias)) any16;
typedef u32 __attribute__((may_alias)) any32;
",
    inlined: "static inline __attribute__((always_inline))",
    outlined: "static",
    kernel: |[x, y, z]| {
        format!("__kernel __attribute__((reqd_work_group_size({x}, {y}, {z}))) void")
    },
    // The least that a device may take.
    parameter_bytes: 1024,
    // A memory object has no address on the host, and its sub-buffers are coarsely aligned.
    takes_offsets: true,
    // OpenCL C has no way to promise an alignment.
    has_aligned_copy: false,
    constant: "__constant",
    // A CPU's compiler turns barriers into loops, and could then move a float past its zeroing.
    workgroup: "__local __attribute__((aligned(16))) any32",
    space: |space| match space {
        AddressSpace::Storage { .. } | AddressSpace::Uniform => "__global ",
        AddressSpace::WorkGroup => "__local ",
        _ => "",
    },
    restrict: "restrict",
    // Built-ins may be macros, whose arguments the commas would split.
    literal: |ty, braces| format!("(({ty}){braces})"),
    zeroes: "{0}",
    local_id: |axis| format!("((u32)get_local_id({axis}))"),
    workgroup_id: |axis| format!("((u32)get_group_id({axis}))"),
    workgroup_count: |axis| format!("((u32)get_num_groups({axis}))"),
    barrier: "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);",
    // C, unlike C++, may not assume that `for (;;)` ends.
    side_effect: None,
    intrinsic,
};

const REVERSE_BITS: &str = "\
a = (a & 0x55555555u) << 1 | (a >> 1 & 0x55555555u);
a = (a & 0x33333333u) << 2 | (a >> 2 & 0x33333333u);
a = (a & 0x0f0f0f0fu) << 4 | (a >> 4 & 0x0f0f0f0fu);
a = (a & 0x00ff00ffu) << 8 | (a >> 8 & 0x00ff00ffu);
return a << 16 | a >> 16;";

fn intrinsic(name: &str) -> Intrinsic {
    use Intrinsic::{Defined, Missing, Named};
    match name {
        // Every device can load and store a `half`, with or without cl_khr_fp16.
        "widen" => {
            Defined("f32 widen(f16 a)", "any16 h = a;\nreturn vload_half(0, (const half*)&h);")
        }
        "narrow" => {
            Defined("f16 narrow(f32 a)", "any16 h;\nvstore_half_rte(a, 0, (half*)&h);\nreturn h;")
        }
        // These two saturate, and give zero for NaN.
        "truncate_i32" => Named("convert_int_sat_rtz".into()),
        "truncate_u32" => Named("convert_uint_sat_rtz".into()),
        "float_bits" => Named("as_uint".into()),
        "bits_float" => Named("as_float".into()),
        "leading_zeros" => Defined("i32 leading_zeros(u32 a)", "return clz(a);"),
        "count_ones" => Named("popcount".into()),
        "reverse_bits" => Defined("u32 reverse_bits(u32 a)", REVERSE_BITS),
        // The emitter's subgroups are 32 invocations that vote under a mask, which OpenCL's are not.
        "ballot" | "shuffle" => Missing("subgroup operations"),
        // The maths and the atomics have these names, for every type.
        _ => Named(name.to_owned()),
    }
}
