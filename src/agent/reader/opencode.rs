//! OpenCode. Its menus float over the composer, so the cursor tells which of them takes the keys.

use super::ScreenRules;
use super::composer::Area;
use crate::agent::screen::{CellStyle, Grid, ScreenRow};
use crate::agent::state::ScreenSignals;
use crate::agent::transcript::names_a_limit;

pub(crate) static RULES: ScreenRules =
    ScreenRules { layout: |grid, _| signs(grid), limit: Some(limit), ..ScreenRules::BLANK };

const WIDEST_WITHOUT_PANEL: usize = 120;
const PANEL_WIDTH: usize = 42;
/// In a narrower pane, the footer of `--mini` may have no room to show work.
const NARROWEST_WITH_SIGN: usize = 80;

fn signs(grid: &Grid) -> ScreenSignals {
    let Some((foot, area)) = composer(grid) else { return mini_signs(grid).unwrap_or_default() };
    ScreenSignals {
        composer: Some(area.text(grid, &["Ask anything"])),
        working: grid.below(foot).take(2).any(shows_work),
        starting: false,
        dialog: false,
    }
}

/// The notice of a usage limit. OpenCode retries for ever, with the error in its footer.
fn limit(grid: &Grid) -> Option<String> {
    let (foot, _) = composer(grid)?;
    let footer = grid.below(foot).next()?;
    let notice = footer.split_once("[retrying")?.0.trim_matches([' ', '⬝', '■']);
    names_a_limit(notice).then(|| notice.to_owned())
}

fn shows_work(footer: &str) -> bool {
    footer.contains(" esc interrupt")
        || footer.contains(" esc again to")
        || footer.contains(['⬝', '■'])
}

/// With `--mini` the composer has no frame. It is the plain text between the history and the last
/// row, which names the mode in capitals.
fn mini_signs(grid: &Grid) -> Option<ScreenSignals> {
    let last = grid.rows.iter().rposition(|row| !row.text.is_empty())?;
    let (footer, cursor) = (grid.text(last), grid.screen.cursor_y);
    let mode = footer.strip_prefix(' ')?.split(' ').next()?;
    let is_mode = mode.starts_with(char::is_uppercase) && !mode.contains(char::is_lowercase);
    if !is_mode || mode == "SHELL" || !grid.screen.cursor_visible || cursor >= last {
        return None;
    }
    // A draft hides the sign of work, so the rows above the cursor are an answer in the making.
    let first = if shows_work(footer) {
        cursor
    } else {
        grid.rows[..cursor].iter().rposition(is_history).map_or(0, |y| cursor.min(y + 2))
    };
    let text = Area { rows: first..last, columns: 0..usize::MAX }.text(grid, &["Ask anything"]);
    // A resize leaves blank rows that look like those of a draft.
    let text = text.trim().to_owned();
    let is_sign_hidden = !text.is_empty() || grid.screen.width < NARROWEST_WITH_SIGN;
    let newest = grid.above(first).find(|row| row.starts_with(['›', '▣']));
    let is_unanswered = newest.is_some_and(|row| row.starts_with('›'));
    Some(ScreenSignals {
        composer: Some(text),
        working: shows_work(footer) || (is_sign_hidden && is_unanswered),
        ..ScreenSignals::default()
    })
}

/// The banner, the summary of a turn, the end of an aborted command, or anything else in colour.
fn is_history(row: &ScreenRow) -> bool {
    let is_coloured = |(_, style): (char, CellStyle)| style.colour != CellStyle::default().colour;
    row.text.starts_with(['▀', '▣'])
        || row.text == "</shell_metadata>"
        || row.cells().next().is_some_and(is_coloured)
}

/// The composer, and the row of its foot. From the top, a `┃` bar runs beside a blank row, the text,
/// a blank row and the name of the mode. The foot is `╹▀▀▀`, or blank in a transparent theme.
fn composer(grid: &Grid) -> Option<(usize, Area)> {
    let foot = grid.rows.iter().rposition(|row| row.text.trim_start().starts_with('┃'))? + 1;
    let bar = grid.text(foot - 1).chars().position(|c| c == '┃')?;
    // In a wide pane a side panel shares these rows.
    let right = match grid.text(foot).chars().skip(bar + 1).take_while(|&c| c == '▀').count() {
        0 if grid.screen.width > WIDEST_WITHOUT_PANEL => grid.screen.width - PANEL_WIDTH,
        0 => usize::MAX,
        width => bar + 1 + width,
    };
    let top = (0..foot).rev().take_while(|&y| grid.text(y).chars().nth(bar) == Some('┃')).last()?;
    let inside = |y| grid.text(y).chars().take(right).skip(bar + 1).collect::<String>();
    // The mode's row wraps in a narrow pane. A question has the same bar, but ends in a blank row.
    let gap = (top..foot).rev().find(|&y| inside(y).trim().is_empty())?;
    let mode = inside(gap + 1);
    if gap + 1 == foot || mode.split_whitespace().next() == Some("Shell") {
        return None;
    }
    let area = Area { rows: top + 1..gap, columns: bar + 3..right };
    (grid.screen.cursor_visible && area.has_cursor(grid)).then_some((foot, area))
}
