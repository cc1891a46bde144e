//! Random programs against a model. `TENURE_TEST_SEEDS` is a number of seeds, or a range of them.

use std::ops::Range;

use tenure::{BackendKind, DeviceOptions, Pooling, host::Control};

use crate::{check::*, kernels::MIB, program::Program, rig::Rig};

cases![
    random_programs_match_the_model,
    random_programs_match_the_model_under_a_tight_budget,
    random_programs_match_the_model_in_any_order_of_execution,
];

const DEFAULT_SEEDS: u64 = 6;

fn seeds() -> Check<Range<u64>> {
    let Ok(text) = std::env::var("TENURE_TEST_SEEDS") else { return Ok(0..DEFAULT_SEEDS) };
    let (start, end) = text.split_once("..").unwrap_or(("0", &text));
    match (start.trim().parse(), end.trim().parse()) {
        (Ok(start), Ok(end)) if start < end => Ok(start..end),
        _ => Err(Stop::failed(format!("TENURE_TEST_SEEDS is {text:?}: give 100, or 7..8"))),
    }
}

/// Runs `programs` programs for each seed. The seed also picks the pool's form.
async fn run(
    rig: &Rig,
    programs: u64,
    stepped: bool,
    adjust: impl Fn(DeviceOptions, u64) -> DeviceOptions,
) -> Check {
    for seed in seeds()? {
        for number in 0..programs {
            let form = [Pooling::Auto, Pooling::WholeBuffers, Pooling::Auto, Pooling::Off];
            let options = adjust(rig.options().pool(form[seed as usize % 4]), number);
            let checked = async {
                let (device, _) = rig.open_with(options).await?;
                let control = Control::of(&device).filter(|_| stepped);
                Program::new(device, control, seed * programs + number)?.run().await?;
                rig.check_nothing_is_left().await
            };
            let again = format!("seed {seed} (TENURE_TEST_SEEDS={seed}..{})", seed + 1);
            checked.await.map_err(|stop| stop.during(again))?;
        }
    }
    Ok(())
}

async fn random_programs_match_the_model(rig: &Rig) -> Check {
    run(rig, 1, false, |options, _| options).await
}

async fn random_programs_match_the_model_under_a_tight_budget(rig: &Rig) -> Check {
    run(rig, 2, false, |options, number| options.budget([4096, 12 * MIB][number as usize])).await
}

async fn random_programs_match_the_model_in_any_order_of_execution(rig: &Rig) -> Check {
    let (device, _) = rig.open().await?;
    needs(device.info().backend == BackendKind::Host, "only the host can be stepped by hand")?;
    run(rig, 24, true, |options, number| match number % 3 {
        0 => options,
        1 => options.budget(4096),
        _ => options.budget(12 * MIB),
    })
    .await
}
