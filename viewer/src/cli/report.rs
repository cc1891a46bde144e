//! `tenure report`.

use tenure::ByteSize;
use tenure_analysis::{findings::Finding, history::count, report::Report};

use super::{Stop, files::Subject, output, size};

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    subject: Subject,
    /// Fail if a leak is found, or if a CSV file never frees a buffer
    #[arg(long)]
    fail_on_leak: bool,
    /// Fail if more than this is ever live, such as 268435456 or 256MiB
    #[arg(long, value_name = "BYTES", value_parser = size::parse)]
    max_peak: Option<u64>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self) -> Result<(), Stop> {
        let imported = self.subject.open()?;
        let report = Report::new(&imported.history);
        output::print_as(self.json, &report)?;
        if self.fail_on_leak && self.json {
            report.caveats.iter().for_each(output::tell);
        }
        let leak = self.fail_on_leak.then(|| leak(&report, imported.is_whole_run)).flatten();
        let peak = self.max_peak.and_then(|limit| excess(report.peak_live_bytes, limit));
        let breaches = leak.into_iter().chain(peak).reduce(|first, next| first + "; " + &next);
        breaches.map_or(Ok(()), |breaches| Err(Stop::Failure(breaches)))
    }
}

fn leak(report: &Report<'_>, is_whole_run: bool) -> Option<String> {
    let found = report.findings.iter().find(|finding| matches!(finding, Finding::Leak(_)));
    match (found, report.live_buffers) {
        (Some(leak), _) => Some(format!("--fail-on-leak: there is a leak at {}", leak.site())),
        (None, live @ 1..) if is_whole_run => {
            Some(format!("--fail-on-leak: the file never frees {}", count(live, "buffer")))
        }
        _ => None,
    }
}

fn excess(peak: u64, limit: u64) -> Option<String> {
    let [over, peak, limit] = [peak.checked_sub(limit).filter(|over| *over > 0)?, peak, limit];
    let [over, peak, limit] = [over, peak, limit].map(ByteSize);
    Some(format!("--max-peak: {peak} was live, which is {over} over {limit}"))
}
