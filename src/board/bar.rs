//! The one line for tmux's status bar.

use super::row::BoardRow;
use crate::peer::status::Activity;
use crate::tui::{Line, Style};

const MAX_NAMED: usize = 3;
const NAME_COLUMNS: usize = 20;

/// Such as `! coder dialog | 2 working, 1 idle`. Empty where no agent runs.
pub(crate) fn line(rows: &[BoardRow]) -> String {
    let (mut needs, mut counts) = (Vec::new(), Vec::new());
    for row in rows {
        if let Some((need, _)) = &row.need {
            needs.push(format!(
                "{} {}",
                inert(row.name.as_ref().unwrap_or(&row.address)),
                need.word()
            ));
        }
    }
    if needs.len() > MAX_NAMED {
        let more = needs.split_off(MAX_NAMED).len();
        needs.push(format!("+{more}"));
    }
    for activity in [Activity::Working, Activity::Idle, Activity::Draft, Activity::Starting] {
        let count =
            rows.iter().filter(|row| row.need.is_none() && row.activity == Some(activity)).count();
        if count > 0 {
            counts.push(format!("{count} {}", activity.word()));
        }
    }
    let listening =
        rows.iter().filter(|row| row.need.is_none() && row.listens == Some(true)).count();
    if listening > 0 {
        counts.push(format!("{listening} listening"));
    }
    match (needs.join(", "), counts.join(", ")) {
        (needs, counts) if needs.is_empty() => counts,
        (needs, counts) if counts.is_empty() => format!("! {needs}"),
        (needs, counts) => format!("! {needs} | {counts}"),
    }
}

/// A name that is safe in the status bar. How often tmux expands it depends on the version and the
/// user's format, so no escaping would do: `#` and `%` become their wide forms.
fn inert(name: &str) -> String {
    let name = name.replace('#', "＃").replace('%', "％");
    Line::of(Style::PLAIN, name).clipped(NAME_COLUMNS).text().into()
}
