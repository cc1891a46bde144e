//! Translates Tenure's kernels to HLSL and Metal, as wgpu does.
