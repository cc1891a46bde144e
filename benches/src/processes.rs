//! Running a group in several processes, whose times differ more than the rounds of one do.

use std::{
    env,
    process::{Command, Stdio},
};

use tenure_harness::{Outcome, Row};

use crate::{Settings, rows::Group};

/// Has the name of the one group that this process is to run.
const GROUP: &str = "TENURE_BENCH_GROUP";

/// Does the part of a child, if this is one.
pub fn serve(groups: &[Group], settings: &Settings) -> bool {
    let name = env::var(GROUP);
    let Some((_, run)) = groups.iter().find(|group| name.as_deref() == Ok(group.0)) else {
        return false;
    };
    println!("{}", serde_json::json!(run(settings).map_err(|error| error.to_string())));
    true
}

pub fn run(group: &str, processes: usize) -> Outcome<Vec<Row>> {
    let runs = (0..processes).map(|_| run_once(group).map(Vec::into_iter));
    let mut runs = runs.collect::<Outcome<Vec<_>>>()?;
    Ok(std::iter::from_fn(|| Row::across(runs.iter_mut().flat_map(Iterator::next).collect()))
        .collect())
}

fn run_once(group: &str) -> Outcome<Vec<Row>> {
    let mut command = Command::new(env::current_exe()?);
    command.args(env::args_os().skip(1)).env(GROUP, group).stderr(Stdio::inherit());
    // Otherwise nearly all of a launch's time is lavapipe's hand-over between its threads.
    command.env("LP_NUM_THREADS", env::var_os("LP_NUM_THREADS").unwrap_or("0".into()));
    let output = command.output()?;
    if !output.status.success() {
        return Err(format!("its process ended with {}", output.status).into());
    }
    Ok(serde_json::from_slice::<Result<_, String>>(&output.stdout)??)
}
