//! The viewer, used as a person uses it.

mod attach;
mod faults;
mod interface;
mod scene;
mod window;
