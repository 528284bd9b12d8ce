//! Tells by its shape whether a screen asks something: a menu, a yes/no question or a password.
//!
//! Nothing here knows a program or a sentence. It is all that protects a program without a spec.

use super::screen::{Grid, ScreenRow};
use crate::sys::terminal::InputMode;

/// How many rows with text, counted from the bottom, a menu or its question may be in.
pub(super) const MENU_ROWS: usize = 24;
const BORDERS: [char; 4] = [' ', '│', '┃', '║'];
/// What stands before the chosen one of several options.
const POINTERS: [char; 12] = ['❯', '›', '>', '→', '▶', '▸', '►', '➜', '➤', '»', '●', '◉'];
const SECRETS: [&str; 6] = ["password", "passphrase", "passcode", "pin", "secret", "token"];

crate::word_enum! {
    pub enum PromptShape {
        Password = "password prompt",
        Question = "question",
        Menu = "menu",
        Pager = "pager",
    }
}

/// What the screen of a program without a spec looks like, if keys would answer something there.
pub(super) fn shape(grid: &Grid, mode: Option<InputMode>) -> Option<PromptShape> {
    match line_question(grid, mode) {
        // A question may have its choices below it.
        Some(PromptShape::Question) if is_menu(grid, mode) => Some(PromptShape::Menu),
        Some(shape) => Some(shape),
        None if is_pager(grid) => Some(PromptShape::Pager),
        None => is_menu(grid, mode).then_some(PromptShape::Menu),
    }
}

/// Whether a pager is showing. Each letter is a command there, and after a `q` the rest goes to the
/// shell.
fn is_pager(grid: &Grid) -> bool {
    let Some(row) = grid.rows.get(grid.screen.cursor_y) else { return false };
    let is_status = row.text == ":"
        || row.text.starts_with("--More--")
        || (!row.text.is_empty() && row.cells().all(|(_, style)| style.inverse));
    // A shell's prompt may be inverse too, but a space follows it.
    is_status && grid.screen.cursor_visible && grid.screen.cursor_x == row.text.chars().count()
}

fn is_menu(grid: &Grid, mode: Option<InputMode>) -> bool {
    let reads_lines = matches!(mode, Some(InputMode::Lines | InputMode::HiddenLines));
    let hidden = !grid.screen.cursor_visible;
    if reads_lines && !hidden {
        return false;
    }
    // What stands above the place where text is typed is history.
    let input = input_row(grid);
    let menu = MenuSigns::below(grid, input);
    menu.numbered
        || menu.buttons
        || (menu.pointer && (hidden || menu.key_hints || menu.has_cursor))
        || ((menu.key_hints || (menu.pointer && mode == Some(InputMode::Keys))) && input.is_none())
        || (hidden && input.is_none() && mode == Some(InputMode::Keys) && !grid.is_blank())
        || input.is_some_and(|y| is_filter(grid, y))
}

/// Whether there is any sign of a dialog, on a screen where an agent shows no composer.
pub(super) fn has_any_sign(grid: &Grid) -> bool {
    let menu = MenuSigns::below(grid, None);
    let asks = |row: &str| inside(row).ends_with('?') || row.contains("sc to ");
    menu.numbered
        || menu.pointer
        || menu.key_hints
        || line_question(grid, None).is_some()
        || grid.above(grid.rows.len()).take(MENU_ROWS).any(asks)
}

/// Whether a menu is open below row `y`, where it takes the keys from a composer above it.
pub(super) fn has_menu_below(grid: &Grid, y: usize) -> bool {
    let menu = MenuSigns::below(grid, Some(y));
    menu.numbered || menu.key_hints
}

/// The words of the question that a dialog asks, as well as they can be told.
pub(super) fn text(grid: &Grid) -> Option<String> {
    let rows: Vec<&str> = grid.above(grid.rows.len()).take(MENU_ROWS).map(inside).collect();
    let has_words = |row: &&str| row.chars().any(char::is_alphabetic);
    // Beside a numbered menu, the cursor rests wherever the program last wrote.
    let at_cursor = match MenuSigns::below(grid, None).numbered {
        true => None,
        false => line_question(grid, Some(InputMode::HiddenLines)).map(|_| prompt_row(grid).1),
    };
    let at_cursor = at_cursor.filter(|_| !is_pointer_row(grid, prompt_row(grid).0));
    let asked = || rows.iter().copied().find(|row| row.ends_with('?') || row.contains("? "));
    let above_menu = || {
        let pointer = rows.iter().position(|row| option_after_pointer(row).is_some())?;
        rows.iter().copied().skip(pointer + 1).filter(|row| !is_numbered(row)).find(has_words)
    };
    let last = || {
        let last = rows.iter().copied().find(has_words)?;
        // Key hints say nothing of the question, and the title of their box does.
        let is_boxed = |row: &&str| row.trim_start().starts_with(&BORDERS[1..]);
        let boxed = grid.above(grid.rows.len()).take(MENU_ROWS).take_while(is_boxed);
        let title = boxed.map(inside).filter(has_words).last();
        Some(if is_key_hint(last) { title.unwrap_or(last) } else { last })
    };
    let row = at_cursor
        .filter(|row| has_words(row) && !row.contains("  "))
        .or_else(asked)
        .or_else(above_menu)
        .or_else(last)?;
    Some(row.to_owned())
}

fn inside(row: &str) -> &str {
    row.trim_matches(BORDERS)
}

/// The row that the cursor's line answers: its own or, if that has no words, the one before.
fn prompt_row<'a>(grid: &'a Grid) -> (usize, &'a str) {
    let y = grid.screen.cursor_y;
    let is_bare = matches!(inside(grid.text(y)), "" | ">" | ":" | "?");
    let mut above = (y.saturating_sub(2)..y).rev();
    let y = if is_bare { above.find(|&y| !grid.text(y).is_empty()).unwrap_or(y) } else { y };
    (y, inside(grid.text(y)))
}

/// A question that is answered on the cursor's line.
fn line_question(grid: &Grid, mode: Option<InputMode>) -> Option<PromptShape> {
    let (y, row) = prompt_row(grid);
    let at_cursor = y == grid.screen.cursor_y;
    let lower = row.to_lowercase();
    // Behind ssh the terminal's modes are those of ssh, and only the word gives a secret away.
    let names_secret = || words(&lower).any(|word| SECRETS.contains(&word));
    let ends_like_prompt = row.ends_with([':', '?', '：', '？']);
    let is_plain_prompt = row.ends_with(['$', '#', '%', '>']);
    if mode == Some(InputMode::HiddenLines)
        && (ends_like_prompt
            || (!is_plain_prompt && !row.is_empty() && (at_cursor || names_secret())))
    {
        return Some(PromptShape::Password);
    }
    if at_cursor && row.contains(':') && row.ends_with([':', '*', '🔑']) && names_secret() {
        return Some(PromptShape::Password);
    }
    let is_path = row.contains(['/', '~']);
    let ends_in_secret = SECRETS.iter().chain(&["api key", "verification code"]).any(|secret| {
        let rest = lower.trim_end_matches([' ', ':', '>', '›']).strip_suffix(secret);
        rest.is_some_and(|rest| !rest.ends_with(char::is_alphanumeric))
    });
    if at_cursor && row.ends_with([':', '>', '›']) && ends_in_secret && !is_path {
        return Some(PromptShape::Password);
    }
    if ends_in_choices(&lower) {
        return Some(PromptShape::Question);
    }
    if follows_list(grid, mode) {
        return Some(PromptShape::Menu);
    }
    let asks_for_key =
        words(&lower).any(|word| matches!(word, "press" | "hit")) && words(&lower).any(is_key);
    if asks_for_key && grid.text(grid.screen.cursor_y).is_empty() && y + 1 == grid.screen.cursor_y {
        return Some(PromptShape::Question);
    }
    // In an editor the cursor may rest on any sentence, but not beyond its end.
    if !at_cursor || grid.screen.cursor_x < grid.text(y).chars().count() {
        return None;
    }
    // Prompt libraries put the question mark first.
    let asks = row.ends_with(['?', '？']) || row.starts_with("? ");
    let has_default = row.contains("? ") && row.trim_end_matches(':').ends_with([']', ')']);
    let offers_default = mode == Some(InputMode::Lines)
        && (row.ends_with("):") || row.ends_with("]:"))
        && row.starts_with(char::is_uppercase)
        && !row.starts_with("In [");
    let asks_to_confirm = ends_like_prompt && words(&lower).any(|word| word == "confirm");
    let names_yes = |row: &str| words(row).any(|word| word.eq_ignore_ascii_case("yes"));
    // "Only yes will be accepted." may stand above "Enter a value:".
    let asks_for_yes = ends_like_prompt
        && row.contains(' ')
        && (names_yes(row) || grid.above(y).next().is_some_and(names_yes));
    (asks || has_default || offers_default || asks_to_confirm || asks_for_key || asks_for_yes)
        .then_some(PromptShape::Question)
}

/// Whether the cursor is at a prompt below numbered choices.
fn follows_list(grid: &Grid, mode: Option<InputMode>) -> bool {
    let y = grid.screen.cursor_y;
    let row = inside(grid.text(y));
    if grid.screen.cursor_x < grid.text(y).chars().count() || row.starts_with("In [") {
        return false;
    }
    let choices = || grid.above(y).take(4).map(inside).filter(|row| is_numbered(row));
    if row.ends_with([':', '?']) {
        return choices().count() >= 2;
    }
    // A REPL's prompt ends in `>` too. A chat lists with `1.`, and a database reads each key.
    let may_ask = mode == Some(InputMode::Lines) || row == ">" || row.contains(' ');
    let is_prose = |row: &str| row.split(' ').next().is_some_and(|number| number.ends_with('.'));
    row.ends_with('>') && may_ask && choices().filter(|row| !is_prose(row)).count() >= 2
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// `[Y/n]`, `(yes/no/[fingerprint])?`, `(y or n)`, `[y,n,q,a,?]?`, `[Y]es, (N)o:`, `[nyae]?`, `[J/n]`,
/// `[keep/drop] (drop):`.
fn ends_in_choices(lower: &str) -> bool {
    let asks = lower.ends_with([':', '?']);
    let row = lower.trim_end_matches([' ', ':', '?', '>', '›', '»', '-', '.', '…']);
    let is_closed = row.ends_with([']', ')']);
    let has = |answers: [&str; 2]| words(row).any(|word| answers.contains(&word));
    if has(["y", "yes"]) && has(["n", "no"]) {
        return is_closed || asks || row.ends_with("/n") || row.ends_with("/no");
    }
    // A shell's prompt may end in a branch or a path, but not in a colon.
    let is_choice = |choice: &str| {
        let letters = choice.chars().count();
        choice.chars().all(char::is_alphabetic) && (letters == 1 || (asks && letters > 1))
    };
    let groups = row.rsplit(['[', '(']).take(2).filter_map(|group| group.split_once([']', ')']));
    let mut groups = groups.map(|(group, _)| group).filter(|group| group.contains('/'));
    is_closed && (row.ends_with("[nyae]") || groups.any(|group| group.split('/').all(is_choice)))
}

fn is_key(word: &str) -> bool {
    matches!(word, "enter" | "return" | "space" | "tab" | "esc" | "arrow" | "arrows" | "key")
}

/// `Enter to select`, `↑/↓ move`, `<Yes> <No>`: keys, and what they do to a list.
fn is_key_hint(row: &str) -> bool {
    let lower = row.to_lowercase();
    let chooses = |word: &str| {
        matches!(
            word,
            "select" | "choose" | "confirm" | "navigate" | "move" | "continue" | "pick" | "accept"
        )
    };
    let words: Vec<&str> = words(&lower).filter(|word| *word != "to").collect();
    let names_key =
        words.windows(2).any(|pair| matches!(pair, [key, verb] if is_key(key) && chooses(verb)));
    let has_arrows = ["↑/↓", "↑↓", "↑ ↓", "arrow keys"].iter().any(|arrows| lower.contains(arrows));
    names_key || has_buttons(row) || (has_arrows && !lower.contains("history"))
}

/// `<Yes>`, `<  OK  >`.
fn has_buttons(row: &str) -> bool {
    let labels = row.split('<').skip(1).filter_map(|rest| rest.split_once('>'));
    labels
        .map(|(label, _)| label.trim())
        .any(|label| ["yes", "ok", "cancel"].iter().any(|known| known.eq_ignore_ascii_case(label)))
}

/// `1. Yes`, `2) No`, `[3] Quit`, `4: help`, `(5) RSA`, `6 - keep`, `a) all`.
fn is_numbered(row: &str) -> bool {
    let row = row.strip_prefix(['[', '(']).unwrap_or(row);
    if row.strip_prefix(|c: char| c.is_ascii_lowercase()).is_some_and(|rest| rest.starts_with(") "))
    {
        return true;
    }
    let rest = row.trim_start_matches(|c: char| c.is_ascii_digit());
    (1..=2).contains(&(row.len() - rest.len()))
        && [". ", ") ", "] ", ": ", " - "].iter().any(|mark| rest.starts_with(mark))
}

fn option_after_pointer(row: &str) -> Option<&str> {
    let option = row.strip_prefix(POINTERS)?.strip_prefix(' ')?.trim_start();
    Some(option).filter(|it| !it.is_empty())
}

/// The column at which a row's text starts.
fn indent(row: &str) -> usize {
    row.chars().take_while(|c| BORDERS.contains(c)).count()
}

/// Whether row `y` points at an option, with another option lined up above or below it.
fn is_pointer_row(grid: &Grid, y: usize) -> bool {
    let row = grid.text(y);
    if inside(row).starts_with("(x) ") || inside(row).starts_with("(*) ") {
        return [y + 1, y.saturating_sub(1)]
            .iter()
            .any(|&y| inside(grid.text(y)).starts_with("( ) "));
    }
    if option_after_pointer(inside(row)).is_none() {
        return false;
    }
    let is_sibling = |other: &str| {
        !inside(other).is_empty()
            && (indent(other) == indent(row) + 2 || inside(other).starts_with(['○', '◯']))
    };
    is_sibling(grid.text(y + 1)) || (y > 0 && is_sibling(grid.text(y - 1)))
}

/// The row where text is typed: the cursor's, or that of a cursor which the program draws itself.
fn input_row(grid: &Grid) -> Option<usize> {
    let y = grid.screen.cursor_y;
    let row = inside(grid.text(y));
    // A program that crashes may leave the cursor hidden for the shell.
    let is_at_shell =
        row.ends_with(['$', '#', '%']) && grid.screen.cursor_x == grid.text(y).chars().count() + 1;
    if grid.screen.cursor_visible || is_at_shell {
        let is_option = option_after_pointer(row).is_some_and(is_numbered)
            || (is_pointer_row(grid, y) && grid.screen.cursor_x <= indent(grid.text(y)) + 2);
        return (!row.is_empty() && !is_option && !is_key_hint(row)).then_some(y);
    }
    let is_bare_prompt = |row: &ScreenRow| matches!(inside(&row.text), "❯" | "›" | ">" | "→");
    grid.rows.iter().rposition(|row| row.has_drawn_cursor() || is_bare_prompt(row))
}

/// A fuzzy finder: in or beside the row that is typed in stands a count such as `3/40`.
fn is_filter(grid: &Grid, y: usize) -> bool {
    let starts_with_count = |text: &str| {
        let count = text.split(' ').next().and_then(|word| word.split_once('/'));
        count.is_some_and(|(a, b)| crate::text::is_digits(a) && crate::text::is_digits(b))
    };
    let typed = inside(grid.text(y));
    let is_count = |row: &str| {
        let has_usual_look = row.contains(" ─") || (typed.starts_with('>') && indent(row) >= 2);
        has_usual_look && starts_with_count(inside(row))
    };
    typed.split_once("  < ").is_some_and(|(_, rest)| starts_with_count(rest))
        || is_count(grid.text(y + 1))
        || is_count(grid.text(y.saturating_sub(1)))
}

#[derive(Default)]
struct MenuSigns {
    /// A pointer at one of several options.
    pointer: bool,
    /// A pointer at a numbered option.
    numbered: bool,
    /// The cursor rests on the pointer's row.
    has_cursor: bool,
    key_hints: bool,
    buttons: bool,
}

impl MenuSigns {
    fn below(grid: &Grid, row: Option<usize>) -> MenuSigns {
        let mut signs = MenuSigns::default();
        let rows = (row.map_or(0, |y| y + 1)..grid.rows.len()).rev();
        for y in rows.filter(|&y| !grid.text(y).is_empty()).take(MENU_ROWS) {
            let text = inside(grid.text(y));
            signs.numbered |= option_after_pointer(text).is_some_and(is_numbered);
            signs.key_hints |= is_key_hint(text);
            signs.buttons |= has_buttons(text);
            if is_pointer_row(grid, y) {
                signs.pointer = true;
                signs.has_cursor |= y == grid.screen.cursor_y;
            }
        }
        signs
    }
}
