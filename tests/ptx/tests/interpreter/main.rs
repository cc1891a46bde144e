//! The interpreter's promises, shown on hand-written PTX and on what the real NVRTC makes.

mod compiled;
mod device;
mod faults;
mod instructions;
mod maths;
mod nvrtc;
mod parsing;
mod rounding;
mod threads;
