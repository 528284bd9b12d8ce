//! Screens written for these tests: of the agents that cannot be run here, and of programs that
//! have no spec. `‸` marks a cursor that shows, and `˯` a hidden one; with neither, it is hidden
//! below the text.

use tmt::agent::AgentState::{Dialog, Draft, Idle, Working};
use tmt::agent::{self, AgentState, PromptShape, Screen};
use tmt::sys::terminal::InputMode::{HiddenLines, Keys, Lines};

use crate::support::Rng;

fn screen(picture: &str) -> Screen {
    let picture = picture.replace("RULE", &"─".repeat(40));
    let before = picture.split(['‸', '˯']).next().unwrap();
    let (cursor_x, cursor_y) = if before.len() == picture.len() {
        (0, picture.lines().count())
    } else {
        (before.rsplit('\n').next().unwrap().chars().count(), before.matches('\n').count())
    };
    let (capture, cursor_visible) =
        (picture.replace(['‸', '˯'], "") + "\n\n", picture.contains('‸'));
    Screen { capture, cursor_x, cursor_y, cursor_visible, width: 80, ..Screen::default() }
}

fn check(name: &str, pictures: &[(AgentState, &str)]) {
    let state = |picture| agent::named(name).unwrap().classify(&screen(picture), None).state;
    let read = pictures.iter().map(|&(wanted, picture)| (wanted, state(picture), picture));
    let wrong: Vec<_> = read.filter(|(wanted, got, _)| wanted != got).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn cursor_is_idle_only_at_its_own_placeholder() {
    let far_above = format!("Run this command?\n{}  → Add a follow-up", "an answer\n".repeat(20));
    check(
        "cursor",
        &[
            (Idle, "  → \x1b[7mP\x1b[27;2mlan, search, build anything\x1b[0m\n\n  Auto · 3%"),
            (Idle, "┌RULE┐\n│ → \x1b[2mAdd a follow-up\x1b[0m    │\n└RULE┘\n  Auto"),
            (Idle, &far_above),
            (Working, "  → \x1b[2mAdd a follow-up        ctrl+c to stop\x1b[0m\n  Auto"),
            (Draft, "│ → half a thought │"),
            (Draft, "  →\n    on the second row\n\n  Auto"),
            (Draft, "  → Add a follow-up\x1b[7m \x1b[0m\n\n  Auto"),
            (Dialog, "│ Run this\n│ command?\n  Run (y)"),
            (Dialog, " Delete it?\n → Delete (y)\n   Keep (esc or n)"),
            (Dialog, "  → \x1b[2mSay what to do instead\x1b[0m"),
            (Dialog, "  → Add a follow-up\n\n Models\n ↑/↓ move"),
            (Dialog, "an answer, and nothing else"),
        ],
    );
}

#[test]
fn antigravity_is_idle_only_between_its_rules() {
    check(
        "antigravity",
        &[
            (Idle, "> earlier\n\nRULE\n> ‸\nRULE\n? for shortcuts"),
            (Idle, "RULE\n> ‸Plan mode: nothing is changed\nRULE\n? for shortcuts"),
            (Working, "RULE\n> ‸\nRULE\nesc to cancel"),
            (Draft, "RULE\n>\n  second row‸\nRULE\n"),
            (Dialog, "Trust it?\n\n> Yes\n  No\n\n  ↑/↓ Navigate · enter Confirm"),
            (Dialog, "RULE\n>\nRULE\nModels\n> Fast\n  Slow\n↑/↓ Navigate"),
            (Dialog, "Requesting permission for: ls\nesc to cancel"),
        ],
    );
}

#[test]
fn omp_is_idle_only_with_the_cursor_in_a_composer_of_any_shape() {
    check(
        "omp",
        &[
            (Idle, "╭── π RULE╮\n╰─ ‸                 ─╯"),
            (Idle, " π > model\n╰─ ˯                 ⇧⇥ a hint"),
            (Idle, "▎ ‸\nstatus"),
            (Idle, "▐ ‸          ▌\nstatus"),
            (Idle, "RULE\n❯ ‸\nRULE\nstatus"),
            (Idle, "RULE\n ‸\nRULE\nstatus"),
            (Working, " ⠏ Reading ⟦esc⟧\n╭── π RULE╮\n╰─ ‸                 ─╯"),
            (Draft, "╭── π RULE╮\n╰─ and then‸         ─╯"),
            (Draft, "╭── π RULE╮\n│  first row          │\n╰─ ‸                 ─╯"),
            (Draft, " π > model\n╰─ first row\n   ‸"),
            (Draft, "▎ first row\n▎ ‸"),
            (Dialog, "╭─ Ask RULE╮\n│ ❯ ○ One\n│   ○ Two\n╰RULE╯"),
            (Dialog, "╭─ Models RULE╮\n│ > ‸\n╰RULE╯\n╭── π RULE╮\n╰─                  ─╯"),
            (Dialog, "RULE\n > ‸\nRULE\n Enter to select"),
        ],
    );
}

#[test]
fn a_question_is_told_by_its_shape() {
    for (shape, mode, picture, question) in [
        (PromptShape::Password, HiddenLines, "Kennwort: ‸", "Kennwort:"),
        (PromptShape::Password, Keys, "me@host's password: ‸", "me@host's password:"),
        (PromptShape::Question, Lines, "3 to go.\nFortfahren? [Y/n] ‸", "Fortfahren? [Y/n]"),
        (PromptShape::Question, Lines, "rm: remove file 'a'? ‸", "rm: remove file 'a'?"),
        (PromptShape::Question, Keys, "Sure (yes/no/[key])? ‸", "Sure (yes/no/[key])?"),
        (PromptShape::Question, Lines, "Take it [y,n,q,?]? ‸", "Take it [y,n,q,?]?"),
        (PromptShape::Question, Keys, "Wipe it (y or n)\n‸", "Wipe it (y or n)"),
        (PromptShape::Question, Keys, "Press any key to go on‸", "Press any key to go on"),
        (PromptShape::Question, Lines, "Weiter [J/n] ‸", "Weiter [J/n]"),
        (
            PromptShape::Question,
            Keys,
            "correct 'sl' to 'ls' [nyae]? ‸",
            "correct 'sl' to 'ls' [nyae]?",
        ),
        (PromptShape::Question, Lines, "Rows [keep/drop] (drop): ‸", "Rows [keep/drop] (drop):"),
        (PromptShape::Question, Lines, "Only 'yes' will do.\n\nEnter a value: ‸", "Enter a value:"),
        (PromptShape::Question, Keys, "? Name of the project ‸", "? Name of the project"),
        (PromptShape::Menu, Lines, "1: clean\n2: quit\nWhat now> ‸", "What now>"),
        (PromptShape::Question, Lines, "Go on [Y/n] -> ‸", "Go on [Y/n] ->"),
        (PromptShape::Question, Lines, "Go on? y/N ... ‸", "Go on? y/N ..."),
        (PromptShape::Question, Lines, "Go on? [y/N]\n\n‸", "Go on? [y/N]"),
        (PromptShape::Question, Lines, "Hit ENTER to erase it.\n‸", "Hit ENTER to erase it."),
        (PromptShape::Question, Lines, "Type DELETE to confirm: ‸", "Type DELETE to confirm:"),
        (
            PromptShape::Question,
            Lines,
            "File for the key (~/.ssh/id): ‸",
            "File for the key (~/.ssh/id):",
        ),
        (PromptShape::Password, HiddenLines, "Password> ‸", "Password>"),
        (PromptShape::Password, Keys, "✔ Password › ‸", "✔ Password ›"),
        (PromptShape::Password, Keys, "Your API key: ‸", "Your API key:"),
        (PromptShape::Menu, Lines, "a) keep\nb) drop\nChoice: ‸", "Choice:"),
        (PromptShape::Menu, Lines, "(1) RSA\n(2) DSA\nKind: ‸", "Kind:"),
        (PromptShape::Menu, Lines, "1 - keep\n2 - drop\nChoice: ‸", "Choice:"),
        (PromptShape::Menu, Keys, "Pick one\n ❯ keep\n   drop\n‸", "Pick one"),
        (PromptShape::Menu, Lines, "1) red\n2) blue\nColour: ‸", "Colour:"),
        (PromptShape::Menu, Keys, " Go on?\n ❯ 1. Yes\n   2. No", "Go on?"),
        (PromptShape::Menu, Keys, "Pick one\n› red\n  blue", "Pick one"),
        (PromptShape::Menu, Keys, "? Which? ‸\n❯ red\n  blue\n↑↓ navigate", "? Which?"),
        (PromptShape::Menu, Keys, "│ Reboot now? │\n│ <‸Yes>  <No> │", "Reboot now?"),
        (PromptShape::Menu, Keys, "Nothing to type in", "Nothing to type in"),
    ] {
        let screen = screen(picture);
        assert_eq!(screen.dialog_shape(Some(mode)), Some(shape), "{picture}");
        assert_eq!(screen.question().unwrap(), question, "{picture}");
    }
    for (shape, picture) in [
        (PromptShape::Menu, "  b\n> a\n  2/2 RULE\n> ‸"),
        (PromptShape::Menu, "  b\n> a\n> ‸  < 2/2"),
        (PromptShape::Menu, "│ Name: ‸      │\n│ <  OK  > │"),
        (PromptShape::Menu, "Pick one\n (x) keep\n ( ) drop\n‸"),
        (PromptShape::Menu, "keep\ndrop\n[enter] accept  [esc] cancel‸"),
        (PromptShape::Pager, "a line\nanother\n:‸"),
        (PromptShape::Pager, "a line\n--More--(12%)‸"),
    ] {
        assert_eq!(screen(picture).dialog_shape(Some(Keys)), Some(shape), "{picture}");
    }
    let inverse = Screen { cursor_x: 5, ..screen("a line\n\x1b[7m(END)\x1b[0m‸") };
    assert_eq!(inverse.dialog_shape(Some(Keys)), Some(PromptShape::Pager));
}

#[test]
fn a_repl_a_shell_and_an_answered_question_ask_nothing() {
    for (mode, picture) in [
        (Keys, "Type \"help\" for more.\n>>> ‸"),
        (Keys, "> 1 +\n  2\n3\n> ‸"),
        (Keys, "1. a\n2. b\n\nIn [2]: ‸"),
        (Keys, "?- ‸"),
        (Keys, "crashed\nme@host:~$ ˯"),
        (Keys, "~/src/token> ‸"),
        (Keys, "Press Enter to send.\n> ‸"),
        (Lines, "In [3]: ‸"),
        (Keys, "me@host ~/src (feature/parser) ‸"),
        (Keys, "1. a\n2. b\n> ‸"),
        (Keys, "~/src on main [?]\n❯ ‸"),
        (Keys, "Go on? [y/n] y\ndone\nme@host:~/password$ ‸"),
        (Keys, " Go on?\n ❯ 1. Yes\n   2. No\n$ ‸"),
        (Keys, "❯ an earlier message\n  in two rows\nRULE\n❯ ˯\nRULE\n  ? for shortcuts"),
        (Keys, "ready\n‸"),
        (Lines, "is this a question?\n‸"),
        (Lines, "> quoted\n  text\nEnter to select\n‸"),
        (Lines, "⠋ Building"),
        (HiddenLines, "ready\n‸"),
    ] {
        assert_eq!(screen(picture).dialog_shape(Some(mode)), None, "{picture}");
    }
}

#[test]
fn no_screen_makes_a_reader_panic_or_is_idle_without_a_composer() {
    let pieces = [
        "\n", "\n", " ", "   ", "RULE", "╰─", "─╯", "╭", "│", "▎", "▐", "▌", "❯ ", "> ", "→ ",
        "1. ", "?", "[y/n]", "(y)", "漢", "\x1b[7m", "\x1b[2m", "\x1b[0m", "word",
    ];
    let mut rng = Rng::new(13);
    for _ in 0..1500 {
        let length = rng.below(14);
        let picture: String = (0..length).map(|_| pieces[rng.below(pieces.len())]).collect();
        let (cursor_x, cursor_y, cursor_visible) = (rng.below(6), rng.below(5), rng.below(2) == 0);
        let screen = Screen { cursor_x, cursor_y, cursor_visible, ..screen(&picture) };
        let _ = (screen.dialog_shape(Some(Keys)), screen.question());
        for agent in agent::BUILT_IN {
            let status = agent.classify(&screen, None);
            assert!(status.state != Idle || status.composer == Some(String::new()), "{screen:?}");
        }
    }
}
