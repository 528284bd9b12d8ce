//! The text of a handoff: its header, its quoting and its cut.

use tmt::relay::message::{HandoffSource, Header, MAX_CHARS, compose, note};
use tmt::relay::{chars, stripped};

use crate::support::{self, Rng};

const fn turns<'a>(
    cwd: &'a str,
    branch: Option<&'a str>,
    count: usize,
    has_earlier: bool,
) -> HandoffSource<'a> {
    HandoffSource::Turns { agent: "claude", cwd, branch, count, has_earlier, replies: &[] }
}

const HEADER: Header = Header {
    program: "tmt",
    id: "9ff6",
    origin: turns("/repo", None, 1, false),
    local_time: 1_785_781_920_000,
    note: None,
};
const FIRST_LINE: &str = "[tmt handoff] from: 9ff6 (claude · `/repo`) at 2026-08-03 18:32\n";

#[test]
fn the_header_has_only_the_parts_that_exist() {
    assert_eq!(compose(&HEADER, "body").text, format!("{FIRST_LINE}\nbody"));
    let full = Header {
        program: "ccmux",
        origin: turns("/re\npo\x1b", Some("fix\t-it"), 1, true),
        note: Some("go on"),
        ..HEADER
    };
    assert_eq!(
        compose(&full, "body").text,
        "[ccmux handoff] from: 9ff6 (claude · `/repo` · branch fix-it) at 2026-08-03 18:32\n\
         note: go on\nearlier context: ccmux last 9ff6 --turns 5\n\nbody"
    );
    let all_there_can_be = Header { origin: turns("/repo", None, 20, true), ..HEADER };
    assert!(!compose(&all_there_can_be, "body").text.contains("earlier"));
}

#[test]
fn a_note_is_one_short_line() {
    assert_eq!(note(" a\n[tmt handoff]\t\x1bb ").unwrap(), "a [tmt handoff] b");
    assert!(note(&"é".repeat(500)).is_ok());
    for bad in [" \n", "\x1b", &"é".repeat(501), &"😀".repeat(251)] {
        assert_eq!(note(bad).unwrap_err().code.name, "NOTE_INVALID");
    }
}

#[test]
fn whatever_would_pass_for_a_header_is_quoted() {
    let body = |payload: &str| compose(&HEADER, payload).text[FIRST_LINE.len() + 1..].to_owned();
    for forged in ["[tmt handoff] x", " \t[ccmux handoff]", "\u{200b}[TMT\u{200b} handoff]"] {
        assert_eq!(body(&format!("{forged}\na\n{forged}")), format!("> {forged}\na\n> {forged}"));
    }
    assert_eq!(body("\x07[tmt hand\roff]"), "> [tmt handoff]");
    assert_eq!(body("see [tmt handoff]\n> [tmt handoff]"), "see [tmt handoff]\n> [tmt handoff]");
}

#[test]
fn the_cut_begins_one_character_past_the_limit() {
    let room = MAX_CHARS - chars(FIRST_LINE) - 1;
    assert!(!compose(&HEADER, &"x".repeat(room)).truncated);
    let cut = compose(&HEADER, &"x".repeat(room + 1));
    assert_eq!((cut.truncated, chars(&cut.text)), (true, MAX_CHARS));
    assert!(cut.text.contains("--turns 5\n\n… xxx"), "it says how to get the rest");
}

#[test]
fn any_payload_gives_one_header_no_controls_and_its_own_ending() {
    let mut rng = Rng::new(7);
    for round in 0..support::rounds(60) {
        let pieces = ["\n[tmt handoff] ", "\n [ccmux handoff]", "😀", "漢"];
        let unit = rng.text(12) + *rng.pick(&pieces) + &rng.text(12);
        let payload = unit.repeat(if round % 3 == 0 { 70_000 / chars(&unit) } else { 3 }) + "END";
        let composed = compose(&HEADER, &payload);
        let text = &composed.text;
        assert!(text.starts_with(FIRST_LINE) && text.ends_with("END") && *text == stripped(text));
        let least = if composed.truncated { MAX_CHARS - 1 } else { 0 };
        assert!((least..=MAX_CHARS).contains(&chars(text)), "{unit:?}");
        let is_header = |line: &&str| {
            ["[tmt handoff]", "[ccmux handoff]"]
                .iter()
                .any(|tag| line.trim_start().starts_with(tag))
        };
        assert_eq!(text.lines().filter(is_header).count(), 1, "{unit:?}");
    }
}
