//! Sick and healthy programs and snapshots of many shapes, which the rules are designed against. They are
//! simulated, so that their times repeat, and their verdicts are model-labelled.

mod leaks;
mod program;
mod snapshots;
mod stalls;
mod torch;

use fastrand::Rng;

use super::{Finding, find};
use crate::history::History;

const SEEDS: u64 = 10;

/// Words that the gravest finding must have, in its title, site or account. A healthy case has none.
type Verdict = &'static [&'static str];
type Case = (&'static str, Verdict, Box<dyn Fn(&mut Rng) -> History>);

const HEALTHY: Verdict = &[];

fn words(finding: &Finding, history: &History) -> String {
    let account = finding.account(history);
    let first = account.evidence.first().cloned().unwrap_or_default();
    format!(
        "{} at {}: {} {first} {}",
        finding.title(),
        finding.site(),
        account.headline,
        account.remedy
    )
}

#[test]
fn nearly_all_faults_are_found_at_their_places_and_nothing_else_is() {
    let cases = [leaks::cases(), stalls::cases(), snapshots::cases()].into_iter().flatten();
    let (mut sick, mut healthy, mut missed, mut invented) = (0, 0, Vec::new(), Vec::new());
    for (name, verdict, run) in cases {
        *if verdict.is_empty() { &mut healthy } else { &mut sick } += 1;
        for seed in 0..SEEDS {
            let history = run(&mut Rng::with_seed(seed));
            let found: Vec<_> =
                find(&history).findings.iter().map(|it| words(it, &history)).collect();
            let is_right = |found: &String| verdict.iter().all(|word| found.contains(word));
            match found.first() {
                Some(first) if verdict.is_empty() || !is_right(first) => {
                    invented.push(format!("{name} {seed}: {first}"))
                }
                None if !verdict.is_empty() => missed.push(format!("{name} {seed}")),
                _ => {}
            }
        }
    }
    println!("{sick} sick and {healthy} healthy, {SEEDS} times each; missed: {missed:#?}");
    assert!(sick >= 40 && healthy >= 40);
    assert!(invented.is_empty(), "{invented:#?}");
    assert!(missed.len() as u64 * 50 <= sick * SEEDS, "{missed:#?}");
}
