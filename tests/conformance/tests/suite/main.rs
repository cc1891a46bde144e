//! Runs the conformance suite on each backend in `TENURE_TEST_BACKENDS`, and the tests that do not
//! belong in `tenure selftest`.

use std::process::ExitCode;

use libtest_mimic::{Arguments, Completion, Failed, Trial};
use tenure::{BackendKind, DeviceOptions};
use tenure_conformance::{Case, Outcome};

/// Makes a trial of each function, which takes a clone of the argument if there is one.
macro_rules! trials {
    ($group:expr, $arguments:tt: $($test:ident),* $(,)?) => {
        vec![$($crate::trial(format!("{}::{}", $group, stringify!($test)), move || $test $arguments)),*]
    };
}

mod faults;
mod host;
mod manual;
mod process;
#[cfg(any(target_os = "linux", windows))]
mod sharing;
mod soak;
mod validation;

fn main() -> ExitCode {
    if let Some(status) = process::play_child() {
        return status;
    }
    validation::listen();
    let mut trials = [host::trials(), faults::trials(), process::trials()]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>();
    for backend in backends() {
        let options = DeviceOptions::new().backend(backend);
        trials.extend(process::trials_on(backend));
        trials.extend(manual::trials_on(backend));
        trials.extend(soak::trials_on(backend));
        #[cfg(any(target_os = "linux", windows))]
        trials.extend(sharing::trials_on(backend));
        trials.extend(
            tenure_conformance::cases().map(|case| of_case(backend.name(), case, &options)),
        );
        if backend == BackendKind::Wgpu {
            let portable = options.portable(true);
            trials.extend(
                tenure_conformance::cases().map(|case| of_case("portable", case, &portable)),
            );
            trials.extend(validation::trials());
        }
    }
    let conclusion = libtest_mimic::run(&Arguments::from_args(), trials);
    if let Err(late) = validation::check_silence() {
        eprintln!("after the last case, {}", late.message().unwrap_or_default());
        return ExitCode::FAILURE;
    }
    conclusion.exit_code()
}

fn backends() -> Vec<BackendKind> {
    let names = std::env::var("TENURE_TEST_BACKENDS").unwrap_or_else(|_| "host,wgpu".into());
    names.split(',').map(|name| name.parse().expect("TENURE_TEST_BACKENDS")).collect()
}

fn of_case(group: &str, case: Case, options: &DeviceOptions) -> Trial {
    let options = options.clone();
    Trial::ignorable_test(format!("{group}::{}", case.name()), move || {
        let outcome = case.run(&options);
        validation::check_silence()?;
        match outcome {
            Outcome::Passed => Ok(Completion::Completed),
            // The host has every capability, so each case runs somewhere.
            Outcome::NotApplicable(why)
                if options.backend != Some(BackendKind::Host)
                    || case.name().starts_with("wgpu_") =>
            {
                Ok(Completion::ignored_with(why))
            }
            Outcome::NotApplicable(why) => Err(why.into()),
            Outcome::Failed(why) => Err(why.into()),
        }
    })
}

/// A test that may panic, and that fails if it hangs.
fn trial(name: String, test: impl FnOnce() -> tenure::Result<()> + Send + 'static) -> Trial {
    Trial::test(name, move || {
        let (done, outcome) = std::sync::mpsc::channel();
        std::thread::spawn(move || done.send(test()));
        let outcome = outcome.recv_timeout(std::time::Duration::from_secs(300));
        Ok(outcome.map_err(|why| Failed::from(format!("it panicked or hung ({why})")))??)
    })
}
