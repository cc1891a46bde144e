//! The same WGSL gives the same results on every backend: integers exactly, floats within WGSL's
//! stated accuracy. wgpu, whose compiler is not ours, is the judge; it is itself judged by the host.
//!
//! All of them read WGSL with naga, so they can agree and be wrong. Stated results and twins on
//! run-time values owe nothing to it, and nor does Chromium, which the browser's tests ask.

use tenure::{BackendKind, Device, DeviceOptions};
use tenure_corpus::{case::Case, constants, random};

use crate::{check::*, kernels::run_corpus_case, rig::Rig};

cases![
    the_corpus_gives_the_judges_results,
    random_integer_kernels_give_the_judges_results,
    random_float_kernels_give_the_judges_results,
    kernels_give_the_results_that_they_state,
    random_constant_expressions_equal_their_twins,
];

const RANDOM_KERNELS: u64 = 6;

async fn the_corpus_gives_the_judges_results(rig: &Rig) -> Check {
    let corpus = Case::all();
    ensure!(corpus.len() >= 40);
    compare(rig, corpus.into_iter()).await
}

async fn random_integer_kernels_give_the_judges_results(rig: &Rig) -> Check {
    compare(rig, random_cases(random::integer_kernel)).await
}

async fn random_float_kernels_give_the_judges_results(rig: &Rig) -> Check {
    compare(rig, random_cases(random::float_kernel)).await
}

async fn kernels_give_the_results_that_they_state(rig: &Rig) -> Check {
    let stating = Vec::from_iter(Case::all().into_iter().filter(|case| !case.stated().is_empty()));
    ensure!(stating.len() >= 4);
    judge_alone(rig, stating.into_iter(), Case::compare_with_stated).await
}

async fn random_constant_expressions_equal_their_twins(rig: &Rig) -> Check {
    judge_alone(rig, random_cases(|seed, _| constants::kernel(seed)), constants::compare_twins)
        .await
}

async fn judge_alone(
    rig: &Rig,
    cases: impl Iterator<Item = Case>,
    judge: fn(&Case, &[Vec<u32>]) -> Result<(), String>,
) -> Check {
    let (device, _) = rig.open().await?;
    let mut faults = Vec::new();
    for case in cases {
        rig.note_progress();
        let got = run(&device, &case).await?;
        faults.extend(judge(&case, &got).err());
    }
    ensure!(faults.is_empty(), faults);
    Ok(())
}

fn random_cases(generate: fn(u64, u32) -> String) -> impl Iterator<Item = Case> {
    (0..RANDOM_KERNELS).map(move |seed| Case::parse(&format!("seed {seed}"), &generate(seed, 48)))
}

async fn compare(rig: &Rig, cases: impl Iterator<Item = Case>) -> Check {
    let (device, _) = rig.open().await?;
    let backend = device.info().backend;
    let wgpu_judges = backend != BackendKind::Wgpu && Device::list(BackendKind::Wgpu).await.is_ok();
    needs(
        wgpu_judges || backend != BackendKind::Host,
        "there is no second backend to compare with",
    )?;
    let judge = if wgpu_judges { BackendKind::Wgpu } else { BackendKind::Host };
    let (judge, _) = rig.open_with(DeviceOptions::new().backend(judge)).await?;

    let mut differences = Vec::new();
    for case in cases.filter(|case| can_run(&device, case) && can_judge(&judge, case)) {
        rig.note_progress();
        let expected = run(&judge, &case).await?;
        let got = run(&device, &case).await?;
        differences.extend(case.compare(&expected, &got).err());
    }
    ensure!(differences.is_empty(), differences);
    Ok(())
}

fn can_run(device: &Device, case: &Case) -> bool {
    let capabilities = &device.info().capabilities;
    case.features
        .iter()
        .all(|feature| if feature == "f16" { capabilities.f16 } else { capabilities.subgroups })
}

/// On a lavapipe without `f16`, wgpu refuses even the functions that only convert to it.
fn can_judge(judge: &Device, case: &Case) -> bool {
    let converts = ["2x16float", "quantizeToF16"].iter().any(|name| case.source.contains(name));
    can_run(judge, case) && (judge.info().capabilities.f16 || !converts)
}

async fn run(device: &Device, case: &Case) -> Check<Vec<Vec<u32>>> {
    run_corpus_case(device, case).await.map_err(|error| Stop::from(error).during(&case.name))
}
