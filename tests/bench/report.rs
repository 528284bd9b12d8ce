//! The table, in Markdown so that it can go into the README as it is.

use std::process::ExitCode;

pub struct Row {
    pub label: String,
    pub value: String,
    pub ratio: String,
    pub budget: String,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Held,
    Missed,
    NotJudged,
}

impl Verdict {
    pub fn of(held: bool) -> Verdict {
        if held { Verdict::Held } else { Verdict::Missed }
    }
}

impl Row {
    pub fn new(label: &str, value: String) -> Row {
        let (ratio, budget) = Default::default();
        Row { label: label.into(), value, ratio, budget, verdict: Verdict::NotJudged }
    }

    pub fn count(label: &str, found: Option<f64>, most: f64, unit: &str) -> Row {
        let Some(found) = found else { return Row::new(label, "not measured".into()) };
        Row {
            budget: format!("{most}{unit}"),
            verdict: Verdict::of(found <= most),
            ..Row::new(label, format!("{}{unit}", (found * 100.0).round() / 100.0))
        }
    }

    fn cells(&self) -> [&str; 5] {
        let verdict = match self.verdict {
            Verdict::Held => "ok",
            Verdict::Missed => "MISSED",
            Verdict::NotJudged => "",
        };
        [&self.label, &self.value, &self.ratio, &self.budget, verdict]
    }
}

/// Fails where a budget was missed.
pub fn print(rows: &[Row]) -> ExitCode {
    let mut lines = vec![["Work", "Measured", "Ratio", "Budget", ""]];
    lines.extend(rows.iter().map(Row::cells));
    let widths = [0, 1, 2, 3, 4].map(|n| lines.iter().map(|it| it[n].len()).fold(3, usize::max));
    let rules = widths.map(|width| "-".repeat(width));
    lines.insert(1, rules.each_ref().map(String::as_str));
    for line in lines {
        let cells = line.iter().zip(widths).map(|(cell, width)| format!("| {cell:width$} "));
        println!("{}|", cells.collect::<String>());
    }
    let count = |verdict| rows.iter().filter(|it| it.verdict == verdict).count();
    let missed = count(Verdict::Missed);
    println!("\n{} budgets held, {missed} missed.", count(Verdict::Held));
    ExitCode::from(u8::from(missed > 0))
}
