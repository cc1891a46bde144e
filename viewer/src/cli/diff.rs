//! `tenure diff`.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use tenure::ByteSize;
use tenure_analysis::{
    diff::{Diff, Moment, Side},
    groups::By,
    history::History,
    import,
    workload::printable_path,
};

use super::{Stop, files, output, size};

const MOMENTS: &str = "\
A MOMENT is start, peak, end, mark:N (from 1), a time such as 1.5s or 250ms, or event:N in a file with no \
times. The default is the peak, or of a PyTorch snapshot its end. With one file it is from its start.";

#[derive(clap::Args, Default)]
#[command(after_help = MOMENTS)]
pub(super) struct Arguments {
    /// A Tenure trace, a CSV file of allocations, or a PyTorch memory snapshot
    before: PathBuf,
    /// Another; without it, two moments of the first are compared
    after: Option<PathBuf>,
    /// The moment of the first file
    #[arg(long, value_name = "MOMENT")]
    from: Option<Moment>,
    /// The moment of the second
    #[arg(long, value_name = "MOMENT")]
    to: Option<Moment>,
    /// What to sum the buffers by [default: label, or for PyTorch site]
    #[arg(long, value_parser = groupings())]
    by: Option<By>,
    /// Which device of PyTorch snapshots, if not the one with the most memory
    #[arg(long, value_name = "INDEX")]
    device: Option<u64>,
    /// Fail if the live bytes have grown at all
    #[arg(long, conflicts_with = "max_growth")]
    fail_on_growth: bool,
    /// Fail if they have grown by more than this, such as 1048576 or 1MiB
    #[arg(long, value_name = "BYTES", value_parser = size::parse)]
    max_growth: Option<u64>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn groupings() -> impl TypedValueParser<Value = By> {
    let names = PossibleValuesParser::new(By::ALL.map(|(_, name)| name));
    names.map(|name| By::ALL.into_iter().find(|by| by.1 == name).map_or(By::Site, |by| by.0))
}

impl Arguments {
    pub fn of_runs(before: PathBuf, after: PathBuf) -> Self {
        Self { before, after: Some(after), ..Self::default() }
    }

    pub fn run(self) -> Result<(), Stop> {
        let mut history = self.open(&self.before)?;
        let from = self.from.or(self.after.is_none().then_some(Moment::Start));
        let before = side(&self.before, &history, from)?;
        if let Some(path) = &self.after {
            // One at a time, since each may be large.
            drop(std::mem::take(&mut history));
            history = self.open(path)?;
        }
        let after = side(self.after.as_ref().unwrap_or(&self.before), &history, self.to)?;
        let diff = Diff::new(&before, &after, self.by.unwrap_or(By::suiting(&history)));
        output::print_as(self.json, &diff)?;

        let growth = after.live_bytes.saturating_sub(before.live_bytes);
        match self.max_growth {
            None if self.fail_on_growth && growth > 0 => {
                Err(Stop::Failure(format!("--fail-on-growth: {} more is live", ByteSize(growth))))
            }
            Some(limit) if growth > limit => {
                let [growth, limit] = [growth, limit].map(ByteSize);
                Err(Stop::Failure(format!(
                    "--max-growth: {growth} more is live, which is over {limit}"
                )))
            }
            _ => Ok(()),
        }
    }

    fn open(&self, path: &Path) -> Result<History, Stop> {
        files::protect_from_environment(path)?;
        let history = import::open(path, self.device)?.history;
        let name = printable_path(path);
        if !history.is_complete() && (self.fail_on_growth || self.max_growth.is_some()) {
            return Err(Stop::Failure(format!(
                "{name} is cut off, so it cannot show that nothing has grown"
            )));
        }
        history.notes().iter().for_each(|note| output::tell(format_args!("{name}: {note}")));
        Ok(history)
    }
}

fn side(path: &Path, history: &History, moment: Option<Moment>) -> Result<Side, Stop> {
    let (name, moment) = (printable_path(path), moment.unwrap_or(Moment::suiting(history)));
    let time = moment.time_in(history).map_err(|why| Stop::Usage(format!("{name}: {why}")))?;
    Ok(Side::new(&name, history, &history.at(time)))
}
