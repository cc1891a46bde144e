//! Rows as a table, which is how `benches/` prints them.

use serde_json::{Value, json};

use crate::{Figure, Row, Target, Unit};

/// `failures` say what was not run, and why.
pub fn markdown(rows: &[Row], failures: &[String]) -> String {
    let head = "| Work | Tenure | Beside | Peer | Ratio | Target | Result |\n|---|---|---|---|---|---|---|";
    let lines = rows.iter().map(|row| {
        let cells = [
            Some(row.work.clone()),
            Some(row.ours.to_string()),
            row.peer.as_ref().map(|(name, _)| name.clone()),
            row.peer.as_ref().map(|(_, theirs)| theirs.to_string()),
            row.ratio_text(),
            row.target_text(),
            row.is_met().map(|met| if met { "met" } else { "**MISSED**" }.into()),
        ];
        format!("\n| {} |", cells.map(Option::unwrap_or_default).join(" | "))
    });
    let failures = failures.iter().map(|failure| format!("\n\nNot run: {failure}"));
    head.to_owned() + &lines.chain(failures).collect::<String>()
}

/// The same for programs, with every digit.
pub fn json(rows: &[Row], failures: &[String]) -> String {
    let figure = |Figure { median, least, most, unit }: Figure| {
        let unit = format!("{unit:?}").to_lowercase();
        json!({ "median": median, "least": least, "most": most, "unit": unit })
    };
    let rows = rows.iter().map(|row| {
        json!({
            "work": row.work,
            "tenure": figure(row.ours),
            "peer_name": row.peer.as_ref().map(|(name, _)| name),
            "peer": row.peer.as_ref().map(|(_, theirs)| figure(*theirs)),
            "tenure_over_peer": row.cost(),
            "over_processes": row.costs.map(figure),
            "target": row.target_text(),
            "met": row.is_met(),
        })
    });
    format!("{:#}", json!({ "rows": rows.collect::<Value>(), "not_run": failures }))
}

impl Row {
    fn ratio_text(&self) -> Option<String> {
        let cost = self.cost()?;
        let [least, most] = self.costs.map_or([cost; 2], |costs| [costs.least, costs.most]);
        let text = |[median, least, most]: [f64; 3], digits: usize, of: &str| match least < most {
            true => format!("{median:.digits$}×{of} ({least:.digits$}–{most:.digits$})"),
            false => format!("{median:.digits$}×{of}"),
        };
        Some(match (self.ours.unit, self.target) {
            (Unit::Seconds, Some(Target::Within(_))) => text([cost, least, most], 2, " the time"),
            (Unit::Seconds, _) => text([cost, most, least].map(f64::recip), 2, " the speed"),
            _ => text([cost, least, most], 3, ""),
        })
    }

    fn target_text(&self) -> Option<String> {
        let figure = |value| Figure::exactly(value, self.ours.unit);
        Some(match self.target? {
            Target::Speed(times) => format!("≥ {times}×"),
            Target::Within(times) => format!("≤ {}×", (times * 100.0).round() / 100.0),
            Target::Below if matches!(self.ours.unit, Unit::Seconds) => "> 1×".into(),
            Target::Below => "< 1×".into(),
            Target::AtMost(0.0) => "none".into(),
            Target::AtMost(most) => format!("≤ {}", figure(most)),
            Target::AtLeast(least) => format!("≥ {}", figure(least)),
        })
    }
}
