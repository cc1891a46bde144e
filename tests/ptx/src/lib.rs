//! A PTX interpreter for the stand-in CUDA driver.
