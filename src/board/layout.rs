//! The rows of the live view, at any size.

use super::row::{BoardRow, COLUMNS, HEADINGS};
use crate::error::Result;
use crate::exchange::ending::Answer;
use crate::peer::status::Activity;
use crate::program::TMT;
use crate::sys::clock::EpochMs;
use crate::text::{duration, sanitize};
use crate::tui::line::without_escapes;
use crate::tui::{Line, Size, Style};

const MAX_CELL_COLUMNS: usize = 28;
const MAX_REQUESTS: usize = 4;

/// A request that the person made from the view.
pub(super) struct AskedFromView {
    /// The label of the recipient's row.
    pub(super) label: String,
    pub(super) id: String,
    pub(super) answer: Option<Result<Answer>>,
}

/// Exactly `size.rows` lines: the table, and under it the selected agent.
pub(super) fn body(
    rows: &[BoardRow],
    selected: usize,
    asked: &[AskedFromView],
    size: Size,
    now: EpochMs,
) -> Vec<Line> {
    let mut lines = Vec::new();
    if let Some(row) = rows.get(selected) {
        let height = rows.len().min((size.rows / 2).max(1));
        let top = selected.saturating_sub(height / 2).min(rows.len() - height);
        let cells: Vec<_> = rows.iter().map(|row| row.cells(now)).collect();
        let widths = widths(&cells, size.columns.saturating_sub(2));
        lines.push(Line::of(
            Style::DIM,
            format!("  {}", joined(&HEADINGS.map(String::from), &widths)),
        ));
        for (index, it) in rows.iter().enumerate().skip(top).take(height) {
            let style = match (&it.need, it.activity) {
                _ if index == selected => Style::REVERSE,
                (Some(_), _) => Style::WARNING,
                (None, Some(Activity::Working)) => Style::GOOD,
                (None, None) => Style::DIM,
                _ => Style::PLAIN,
            };
            // The marks say as much as the colours, for a terminal that has none.
            let cursor = if index == selected { '>' } else { ' ' };
            let alarm = if it.need.is_some() { '!' } else { ' ' };
            lines.push(Line::of(
                style,
                format!("{cursor}{alarm}{}", joined(&cells[index], &widths)),
            ));
        }
        let title =
            format!("── {} {} ({} of {}) ", row.label(), row.address, selected + 1, rows.len());
        let title = Line::of(Style::BOLD, title);
        let rule = "─".repeat(size.columns.saturating_sub(title.width()));
        lines.push(title.with(Style::DIM, rule));
        if let Some(asked) = asked.iter().find(|asked| asked.label == row.label()) {
            lines.extend(answer(
                asked,
                Size { rows: size.rows.saturating_sub(lines.len()), ..size },
            ));
        }
        lines.extend(detail(row, size.rows.saturating_sub(lines.len()), now));
    } else {
        lines.push(Line::of(Style::DIM, "No agent is running."));
    }
    lines.resize(size.rows, Line::default());
    lines
}

/// The answer to a request from the view, as far as it fits.
fn answer(asked: &AskedFromView, size: Size) -> Vec<Line> {
    let (style, text) = match &asked.answer {
        Some(Ok(answer)) => (Style::PLAIN, answer.text()),
        Some(Err(error)) => (Style::BAD, error.message.as_str()),
        None => return Vec::new(),
    };
    let mut lines = vec![Line::of(Style::BOLD, "To your question:")];
    for line in sanitize::lines(text).lines().take(size.rows) {
        lines.extend(Line::of(style, line.replace('\t', "    ")).wrapped(size.columns.max(1), 0));
    }
    if lines.len() > size.rows {
        lines.truncate(size.rows.saturating_sub(1));
        lines.push(Line::of(
            Style::DIM,
            format!("`{TMT} await {:.12}` prints all of it.", asked.id),
        ));
    }
    lines
}

fn detail(row: &BoardRow, height: usize, now: EpochMs) -> Vec<Line> {
    let mut lines = Vec::new();
    lines.extend(
        row.reason().map(|reason| Line::of(Style::WARNING, format!("{} {reason}", row.label()))),
    );
    for owed in row.owes.iter().take(MAX_REQUESTS) {
        let (from, age) =
            (owed.from.as_deref().unwrap_or("(outside)"), duration::age(owed.at, now));
        let heading = Line::of(Style::BOLD, format!("{from} asked {age} ago ({}): ", owed.state));
        lines.push(heading.with(Style::PLAIN, &owed.question));
    }
    if row.owes.len() > MAX_REQUESTS {
        lines.push(Line::of(Style::DIM, format!("and {} more", row.owes.len() - MAX_REQUESTS)));
    }
    let screen = without_escapes(&row.screen);
    let shown: Vec<&str> = screen.lines().map(str::trim_end).filter(|it| !it.is_empty()).collect();
    let first = shown.len().saturating_sub(height.saturating_sub(lines.len()));
    lines.extend(
        shown[first..].iter().map(|line| Line::of(Style::DIM, "│ ").with(Style::PLAIN, line)),
    );
    lines
}

/// A column with nothing in it gets no room, and the widest give way until the rest fit.
fn widths(cells: &[[String; COLUMNS]], columns: usize) -> [usize; COLUMNS] {
    let mut widths = [0; COLUMNS];
    for row in cells {
        for (index, cell) in row.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
            let width = Line::of(Style::PLAIN, cell).width().max(HEADINGS[index].len());
            widths[index] = widths[index].max(width.min(MAX_CELL_COLUMNS));
        }
    }
    if widths.iter().map(|&width| width + usize::from(width > 0)).sum::<usize>() > columns {
        widths[COLUMNS - 1] = 0;
    }
    let gaps = widths.iter().filter(|&&width| width > 0).count();
    while widths.iter().sum::<usize>() + gaps > columns {
        match widths.iter_mut().max() {
            Some(widest) if *widest > 4 => *widest -= 1,
            _ => break,
        }
    }
    widths
}

fn joined(cells: &[String; COLUMNS], widths: &[usize; COLUMNS]) -> String {
    let mut text = String::new();
    for (cell, &width) in cells.iter().zip(widths).filter(|(_, width)| **width > 0) {
        text += Line::of(Style::PLAIN, cell).fitted(width).text();
        text.push(' ');
    }
    text
}
