//! Tenure's OpenCL backend.
