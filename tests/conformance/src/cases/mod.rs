//! The promises, by subject. Only those that need threads or blocking calls are native.

mod arenas;
#[cfg(not(target_family = "wasm"))]
mod back_pressure;
mod bad_input;
mod bindings;
mod budgets;
mod buffers;
#[cfg(not(target_family = "wasm"))]
mod callbacks;
mod contents;
mod copies;
mod corpus;
mod counters;
mod crossings;
mod devices;
mod drawing;
mod extensions;
#[cfg(not(target_family = "wasm"))]
mod files;
mod graphs;
mod growth;
mod indirect;
mod launches;
mod leases;
mod lifetimes;
mod loans;
mod loss;
mod mappings;
mod order;
mod ownership;
mod pending;
mod pool;
mod programs;
mod splits;
#[cfg(not(target_family = "wasm"))]
mod threads;
mod timing;
#[cfg(not(target_family = "wasm"))]
mod trace;
mod transfers;
mod uniformity;
#[cfg(not(target_family = "wasm"))]
mod wgpu_callbacks;
mod wgpu_interop;
mod wide_numbers;

use crate::Case;

pub(crate) const GROUPS: &[&[Case]] = &[
    devices::CASES,
    buffers::CASES,
    transfers::CASES,
    copies::CASES,
    contents::CASES,
    launches::CASES,
    bindings::CASES,
    splits::CASES,
    uniformity::CASES,
    extensions::CASES,
    wide_numbers::CASES,
    bad_input::CASES,
    order::CASES,
    pending::CASES,
    pool::CASES,
    budgets::CASES,
    counters::CASES,
    lifetimes::CASES,
    #[cfg(not(target_family = "wasm"))]
    threads::CASES,
    #[cfg(not(target_family = "wasm"))]
    callbacks::CASES,
    #[cfg(not(target_family = "wasm"))]
    back_pressure::CASES,
    #[cfg(not(target_family = "wasm"))]
    trace::CASES,
    mappings::CASES,
    ownership::CASES,
    arenas::CASES,
    loans::CASES,
    leases::CASES,
    growth::CASES,
    crossings::CASES,
    graphs::CASES,
    indirect::CASES,
    timing::CASES,
    #[cfg(not(target_family = "wasm"))]
    files::CASES,
    corpus::CASES,
    programs::CASES,
    loss::CASES,
    wgpu_interop::CASES,
    drawing::CASES,
    #[cfg(not(target_family = "wasm"))]
    wgpu_callbacks::CASES,
];
