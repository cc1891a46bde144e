//! A strict stand-in for the CUDA driver, for tests only.
