//! `tenure bench`.

use std::fmt;

use serde::Serialize;
use tenure::{BackendKind, Device};
use tenure_harness::listing::Entry;

use super::{Stop, device_choice::DeviceChoice, output, progress::Progress};
use crate::bench::benchmarks;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Run only the benchmarks whose names contain this
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Print the names of the device's benchmarks, and run none
    #[arg(long)]
    list: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    choice: DeviceChoice,
}

#[derive(Serialize)]
struct Results {
    backend: BackendKind,
    device: String,
    driver: String,
    /// The times of any other build say little.
    release_build: bool,
    rows: Vec<Entry>,
    not_run: Vec<NotRun>,
}

#[derive(Serialize)]
struct Names {
    benchmarks: Vec<&'static str>,
}

#[derive(Serialize)]
struct NotRun {
    name: &'static str,
    reason: String,
}

impl Arguments {
    pub fn run(self) -> Result<(), Stop> {
        let device = Device::open(&self.choice.options()).wait()?;
        let (info, filter) = (device.info(), self.filter.unwrap_or_default());
        let (chosen, others): (Vec<_>, _) =
            benchmarks(info.backend).into_iter().partition(|each| each.name.contains(&filter));
        if chosen.is_empty() {
            let names = Vec::from_iter(others.iter().map(|each| each.name)).join(", ");
            return Err(Stop::Usage(format!(
                "no benchmark has {filter:?} in its name: choose from {names}"
            )));
        }
        if self.list {
            let benchmarks = chosen.iter().map(|each| each.name).collect();
            return output::print_as(self.json, &Names { benchmarks });
        }
        let (mut rows, mut not_run, mut progress) = (Vec::new(), Vec::new(), Progress::new());
        for benchmark in chosen {
            progress.update(|| format!("measuring {}", benchmark.name));
            match benchmark.measure(&device) {
                Ok(measured) => rows.extend(measured),
                Err(error) => {
                    not_run.push(NotRun { name: benchmark.name, reason: error.to_string() })
                }
            }
            device.idle().wait()?;
            device.trim();
        }
        drop(progress);
        let (backend, device, driver) = (info.backend, info.name.clone(), info.driver.clone());
        let results = Results {
            backend,
            device,
            driver,
            release_build: !cfg!(debug_assertions),
            rows,
            not_run,
        };
        output::print_as(self.json, &results)?;
        if !results.not_run.is_empty() {
            return Err(Stop::Failure("not every benchmark ran".into()));
        }
        Ok(())
    }
}

impl fmt::Display for Names {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.benchmarks.join("\n"))
    }
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {} ({})", self.backend, self.device, self.driver)?;
        if !self.release_build {
            write!(f, "\nThis is not a release build, so its times say little.")?;
        }
        if self.device.contains("llvmpipe")
            && std::env::var_os("LP_NUM_THREADS").is_none_or(|it| it != "0")
        {
            write!(f, "\nWithout LP_NUM_THREADS=0, a launch's time is nearly all this driver's.")?;
        }
        self.rows.iter().try_for_each(|row| write!(f, "\n\n{row}"))?;
        self.not_run
            .iter()
            .try_for_each(|each| write!(f, "\n\n{} did not run: {}", each.name, each.reason))
    }
}
