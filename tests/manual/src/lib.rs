//! Compiles the Rust examples in the manual.
#![cfg(doctest)]

#[doc = include_str!("../../../README.md")]
struct Readme;

#[doc = include_str!("../../../docs/guides/graphs.md")]
struct Graphs;

#[doc = include_str!("../../../docs/guides/drawing.md")]
struct Drawing;
