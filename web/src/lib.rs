//! Tenure's wgpu backend.
