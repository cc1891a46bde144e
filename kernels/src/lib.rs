//! WGSL for Tenure: reflection, translation to C and execution on the host.
