//! What the stand-in does beyond a real driver: objections, controls, and callers written by others.
#![allow(unsafe_code)]

#[macro_use]
#[path = "../support/mod.rs"]
mod support;

mod clients;
mod controls;
mod images;
mod lifetimes;
mod loudness;
mod ordering;
mod sharing;

use support::*;
use tenure_cuda_controls::{Offence, Setting, StandIn};

/// The offences that a scenario commits, which must not depend on the order that the seed picks.
#[track_caller]
fn offences(scenario: impl Fn(&StandIn)) -> Vec<Offence> {
    let stand_in = StandIn::exclusive();
    let outcome = |seed| {
        stand_in.reset();
        stand_in.set(Setting::Seed(seed));
        stand_in.set(Setting::Collect(true));
        let primary = Primary::bind(0);
        scenario(&stand_in);
        drop(primary);
        let objections = stand_in.take_objections();
        println!("seed {seed}: {objections:#?}");
        objections.iter().map(|objection| objection.offence).collect::<Vec<_>>()
    };
    let outcomes: Vec<_> = (0..12).map(outcome).collect();
    assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]), "{outcomes:?}");
    outcomes[0].clone()
}

/// A scenario is clean when it is careful, and commits exactly this offence when it is not.
#[track_caller]
fn only_carelessness_is(offence: Offence, scenario: impl Fn(bool)) {
    assert_eq!(offences(|_| scenario(true)), []);
    assert_eq!(offences(|_| scenario(false)), [offence]);
}

fn finish() {
    ok!(cuCtxSynchronize());
}
