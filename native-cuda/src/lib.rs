//! Tenure's CUDA backend.
