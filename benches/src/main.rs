//! Tenure beside its peers. `docs/reference/performance.md` describes the method.

mod heap;
mod idle;
mod peers;
mod processes;
mod rows;
mod workload;

use std::{env, path::PathBuf, process::ExitCode, time::Duration};

use tenure_harness::{Outcome, Rounds, Row, table};

const ROUNDS: Rounds = Rounds { least: 5, most: 25, patience: Duration::from_secs(4) };

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;

const USAGE: &str =
    "usage: tenure-benches [--json] [--traces FOLDER] [--scale N] [--processes N] [FILTER...]

  FILTER           run only the groups whose names contain it
  --json           print JSON instead of a Markdown table
  --traces FOLDER  CSV files of `op,id,bytes` for the footprint (default: $TENURE_TEST_TRACES)
  --scale N        do N times the work
  --processes N    time each group in N processes (default: 5)";

struct Settings {
    json: bool,
    traces: Option<PathBuf>,
    scale: u64,
    processes: usize,
    filters: Vec<String>,
}

impl Settings {
    fn parse(mut arguments: impl Iterator<Item = String>) -> Outcome<Self> {
        let traces = env::var_os("TENURE_TEST_TRACES").map(PathBuf::from);
        let mut settings =
            Self { json: false, traces, scale: 1, processes: 5, filters: Vec::new() };
        while let Some(argument) = arguments.next() {
            let mut value = || arguments.next().ok_or(format!("{argument} needs a value"));
            match &*argument {
                "--json" => settings.json = true,
                "--traces" => settings.traces = Some(value()?.into()),
                "--scale" => {
                    let scale = value()?.parse().ok().filter(|scale| (1..=30).contains(scale));
                    settings.scale = scale.ok_or("--scale takes a number from 1 to 30")?;
                }
                "--processes" => {
                    let processes = value()?.parse().ok().filter(|processes| *processes > 0);
                    settings.processes = processes.ok_or("--processes takes a number from 1")?;
                }
                filter if rows::GROUPS.iter().any(|(name, _)| name.contains(filter)) => {
                    settings.filters.push(argument);
                }
                _ => return Err(format!("no option or group matches `{argument}`").into()),
            }
        }
        Ok(settings)
    }

    fn selects(&self, group: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| group.contains(filter))
    }
}

fn main() -> ExitCode {
    let groups: Vec<_> = rows::GROUPS.iter().map(|(name, _)| *name).collect();
    let usage = format!("{USAGE}\n\ngroups: {}", groups.join(", "));
    if env::args().any(|argument| argument == "--help" || argument == "-h") {
        println!("{usage}");
        return ExitCode::SUCCESS;
    }
    let settings = match Settings::parse(env::args().skip(1)) {
        Ok(settings) => settings,
        Err(error) => {
            eprintln!("{error}\n{usage}");
            return ExitCode::from(2);
        }
    };

    if processes::serve(rows::GROUPS, &settings) {
        return ExitCode::SUCCESS;
    }
    let (mut table, mut failures) = (Vec::<Row>::new(), Vec::new());
    for (name, _) in rows::GROUPS.iter().filter(|(name, _)| settings.selects(name)) {
        let began = std::time::Instant::now();
        // Footprints are counted, and the same every time.
        match processes::run(
            name,
            if name.starts_with("footprint") { 1 } else { settings.processes },
        ) {
            Ok(rows) => table.extend(rows),
            Err(error) => failures.push(format!("{name}: {error}")),
        }
        eprintln!("{name}: {:.1?}", began.elapsed());
    }
    let print = if settings.json { table::json } else { table::markdown };
    println!("{}", print(&table, &failures));
    if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
