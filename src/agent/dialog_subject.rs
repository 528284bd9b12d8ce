//! The command, file or tool that an agent's permission dialog asks about.

use super::question::{self, MENU_ROWS};
use super::screen::{Grid, Screen};

/// Frames, scroll bars, and the arrow at the tool that is being asked about.
const DECORATION: [char; 7] = [' ', '│', '┃', '█', '▄', '▀', '←'];
/// The most rows between a dialog's subject and its question.
const NEAR: usize = 4;

impl Screen {
    /// What the dialog on this screen asks about, as one line.
    pub fn dialog_subject(&self) -> Option<String> {
        let grid = Grid::of(self);
        let rows = grid.rows.iter().map(|row| row.text.trim_matches(DECORATION));
        let rows: Vec<&str> = rows.filter(|row| !row.is_empty()).collect();
        // In a screen-reader mode, the cursor is at a prompt below the question.
        let put_in_words =
            || rows.iter().rev().take(MENU_ROWS).find(|row| row.starts_with("Do you want to "));
        let subject = tool_heading(&rows)
            .or_else(|| beside_question(&rows, question::text(&grid)?.trim_matches(DECORATION)))
            .or_else(|| beside_question(&rows, put_in_words()?))?;
        Some(subject.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}

/// Gemini and Qwen head a dialog with its tool and that tool's argument.
fn tool_heading<'a>(rows: &[&'a str]) -> Option<&'a str> {
    let heading = rows.iter().rev().take(MENU_ROWS).find_map(|row| {
        let heading = row.strip_prefix("? ").or_else(|| row.strip_prefix("Confirming: "))?;
        Some(heading.trim_start()).filter(|heading| !heading.starts_with(char::is_lowercase))
    })?;
    Some(heading.strip_prefix("Shell ").unwrap_or(heading))
}

fn beside_question<'a>(rows: &[&'a str], question: &str) -> Option<&'a str> {
    let (above, rest) = rows.split_at(rows.iter().rposition(|row| *row == question)?);
    let (question, below) = rest.split_first()?;
    let command = |row: &&'a str| row.strip_prefix("$ ");
    let near = || above.iter().rev().take(NEAR);
    file_named_in(question)
        .or_else(|| below.iter().find_map(command))
        .or_else(|| first_row_of_box(above))
        .or_else(|| above.last()?.strip_prefix("> "))
        .or_else(|| near().find_map(command))
        .or_else(|| near().copied().find(|row| is_tool_call(row)))
}

/// The file in `Do you want to make this edit to main.rs?`. The dialog's box does not name it.
fn file_named_in(question: &str) -> Option<&str> {
    let mut verbs = [" edit to ", " to create ", " to overwrite "].into_iter();
    verbs.find_map(|verb| question.split_once(verb))?.1.strip_suffix('?')
}

/// The first row of the box just above the question. A small pane may have lost the box's top.
fn first_row_of_box<'a>(above: &[&'a str]) -> Option<&'a str> {
    let bottom = above.iter().rposition(|row| row.starts_with(['╌', '╰']))?;
    if above.len() - bottom > NEAR {
        return None;
    }
    match above[..bottom].iter().rposition(|row| row.starts_with(['╌', '╭'])) {
        Some(top) => above[top + 1..bottom].first().copied(),
        None => above[..bottom].last().copied(),
    }
}

/// Whether the row looks like `Read(/etc/hosts)`.
fn is_tool_call(row: &str) -> bool {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(char::is_alphabetic);
    row.split_once('(').is_some_and(|(name, _)| is_name(name))
}
