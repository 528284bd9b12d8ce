//! The console's pure parts: keys, the editor, wrapping, scrolling, mentions and slash commands.

use tmt::room::chat::mentions::{self, Mentionable};
use tmt::room::chat::slash::{self, ChatLine};
use tmt::room::chat::transcript::Scrollback;
use tmt::tui::keys::{Key, KeyDecoder};
use tmt::tui::line::{Line, Style, without_escapes};
use tmt::tui::{Editor, Full};

use crate::support::{self, Rng};

fn keys(bytes: impl AsRef<[u8]>) -> Vec<Key> {
    let mut decoder = KeyDecoder::new(40);
    let mut keys = decoder.feed(bytes.as_ref());
    keys.extend(decoder.give_up());
    keys
}

/// The draft after these keys, with `|` at the cursor. Enter sends it.
fn typed(input: &str) -> String {
    let mut editor = Editor::new(100);
    for key in keys(input) {
        if key == Key::Enter { editor.accept() } else { editor.press(&key, 10).unwrap() }
    }
    let (before, after) = editor.text().split_at(editor.cursor());
    format!("{before}|{after}")
}

#[test]
fn decodes_what_terminals_send() {
    use Key::*;
    for (bytes, expected) in [
        ("a漢\r\n\t\x7f", vec![Char('a'), Char('漢'), Enter, NewLine, Tab, Backspace]),
        ("\x1b[A\x1bOB\x1b[1;5C\x1b\x1b[D\x1b[3~", vec![Up, Down, WordRight, WordLeft, Delete]),
        ("\x1b\r\x1b[13;2u\x1b[27;2;13~", vec![NewLine; 3]),
        ("\x03\x1bb\x1b\x7f\x1b", vec![Control('c'), Alt('b'), DeleteWord, Escape]),
        ("\x1b[200~a\r\nb\x1b[A\x03\x1b[201~\r", vec![Paste("a\nb\x1b[A\x03".into()), Enter]),
        ("\x1b[200~never\rends", vec![Paste("never\nends".into())]),
        (&format!("\x1b[200~{}\x1b[201~x", "\r".repeat(41)), vec![OversizedPaste, Char('x')]),
        // A focus report, a mouse report, F5 and half a sequence type nothing.
        ("\x1b[I\x1b[<0;3;4M\x1b[15~\x1b[1;", vec![]),
    ] {
        assert_eq!(keys(bytes), expected, "{bytes:?}");
    }
    assert_eq!(keys(b"\xff\xe6a"), [Char('a')]);
}

#[test]
fn keys_are_the_same_however_the_bytes_are_split() {
    let sample = "é\x1b[1;5C😀\x1b[200~one\r\x1b[20two\x1b[201~\x1bOA\x1b\x1b[D\r";
    for seed in 0..support::rounds(2000) {
        let mut rng = Rng::new(seed);
        let bytes = rng.mutate_bytes(sample.as_bytes());
        let mut decoder = KeyDecoder::new(40);
        let mut split: Vec<Key> =
            bytes.chunks(1 + rng.below(5)).flat_map(|it| decoder.feed(it)).collect();
        split.extend(decoder.give_up());
        assert_eq!(split, keys(&bytes), "seed {seed}");
        assert_eq!(decoder.patience(), None, "seed {seed}");
    }
}

#[test]
fn edits_as_a_shell_does() {
    for (input, expected) in [
        ("one two\x17", "one |"),
        ("one two\x1bbX\x01Y\x05Z", "Yone XtwoZ|"),
        ("one two\x01\x1bd\x05\x19", " twoone|"),
        ("one\ntwo\x15", "one\n|"),
        ("one two\x1bb\x0b", "one |"),
        ("cleared\x03new \x19", "new cleared|"),
        ("e\u{301}👩\u{200d}💻🇫🇷🇩🇪\x7f\x02\x02\x1b[3~", "e\u{301}|🇫🇷"),
        ("漢字漢\nabcd\x1b[A", "漢字|漢\nabcd"),
        ("one\rtwo\rdraft\x1b[A\x1b[A\x1b[A", "one|"),
        ("one\rtwo\rdraft\x1b[A\x1b[A\x1b[B\x1b[B", "draft|"),
        ("one\rdraft\x1b[A\r", "draft|"),
    ] {
        assert_eq!(typed(input), expected, "{input:?}");
    }
    let mut editor = Editor::new(3);
    assert_eq!(editor.press(&Key::Paste("ab".into()), 10), Ok(()));
    assert_eq!((editor.press(&Key::Char('é'), 10), editor.text()), (Err(Full), "ab"));
}

#[test]
fn the_rows_of_a_draft_hold_all_of_it_and_its_cursor() {
    let moves =
        keys("\x01\x02\x05\x06\x0b\x15\x17\x19\x7f\n\x1b[A\x1b[B\x1b[3~\x1bb\x1bf\x1bd\x1b\x7f");
    for seed in 0..support::rounds(200) {
        let (mut rng, mut editor) = (Rng::new(seed), Editor::new(200));
        for _ in 0..60 {
            let columns = rng.below(12);
            let key =
                if rng.one_in(3) { Key::Paste(rng.text(6)) } else { rng.pick(&moves).clone() };
            if rng.one_in(20) {
                editor.accept()
            } else {
                drop(editor.press(&key, columns))
            }
            let (rows, at) = editor.rows(columns);
            let shown: String = rows.iter().map(|row| &editor.text()[row.clone()]).collect();
            assert_eq!(shown, editor.text().replace('\n', ""), "seed {seed}");
            assert!((rows[at].start..=rows[at].end).contains(&editor.cursor()), "seed {seed}");
            assert!(editor.text().is_char_boundary(editor.cursor()), "seed {seed}");
        }
    }
}

#[test]
fn wraps_between_words_and_never_inside_a_wide_character() {
    let wrap = |text: &str| {
        let rows = Line::of(Style::PLAIN, text).wrapped(11, 2);
        rows.iter().map(Line::text).collect::<Vec<_>>().join("|")
    };
    assert_eq!(wrap("the quick brown fox jumps"), "the quick|  brown fox|  jumps");
    assert_eq!(wrap("漢字漢字漢字漢字漢字"), "漢字漢字漢|  字漢字漢|  字");
    assert_eq!(wrap("a /very/long/path"), "a /very/lon|  g/path");
}

#[test]
fn no_text_overflows_a_row_or_reaches_the_terminal_as_a_control() {
    let sample = "\x1b[31mred\x1b]0;title\x07 漢字 \u{202e}\x1bP1$q\x1b\\ ❤\u{fe0f} \u{9b}2J\ttab";
    for seed in 0..support::rounds(2000) {
        let mut rng = Rng::new(seed);
        let (text, columns) = (without_escapes(&rng.mutate(sample)), 1 + rng.below(30));
        let line = Line::of(Style::BOLD, rng.text(3)).with(Style::PLAIN, text);
        let (rows, mut painted) = (line.wrapped(columns, rng.below(8)), String::new());
        rows.iter().for_each(|row| row.paint(false, &mut painted));
        assert!(rows.iter().all(|row| row.width() <= columns), "seed {seed}");
        assert!(!painted.contains(|c: char| c.is_control() || c == '\u{202e}'), "seed {seed}");
        if columns >= 16 {
            assert_eq!(painted.replace(' ', ""), line.text().replace(' ', ""), "seed {seed}");
        }
    }
}

#[test]
fn only_whole_escape_sequences_are_dropped() {
    assert_eq!(without_escapes("\x1b[1;31ma\x1b(B\x1b]8;;url\x1b\\b\x1b]0;t\x07c"), "abc");
    assert_eq!(without_escapes("\x1b]0;two\nlines\x07 \x1bc"), "\x1b]0;two\nlines\x07 \x1bc");
}

#[test]
fn a_scrolled_view_stays_put_while_events_arrive() {
    let mut transcript = Scrollback::default();
    let say = |n: i64| vec![(Line::of(Style::PLAIN, n.to_string()), 0)];
    let view = |it: &Scrollback| it.view(3).iter().map(|(_, row)| row.text()).collect::<String>();
    transcript.set_width(10);
    (1..=6).for_each(|n| transcript.push(Some(n), say(n)));
    assert!(transcript.scroll_up(2, 3));
    transcript.push(Some(7), say(7));
    transcript.push_older(0, say(0));
    assert_eq!((view(&transcript), transcript.unseen()), ("234".into(), 1));
    assert!(!transcript.scroll_up(3, 3));
    assert_eq!(view(&transcript), "012");
    transcript.scroll_down(3);
    assert_eq!(view(&transcript), "345");
    transcript.scroll_down(2);
    assert_eq!((view(&transcript), transcript.is_scrolled()), ("567".into(), false));
}

fn addressed(text: &str) -> String {
    let members = [("claude:1a", "Ana"), ("claude:2b", "claude"), ("codex:3c", "codex")];
    let members = members.map(|(id, name)| Mentionable { id, names: vec![name] });
    match mentions::address(text, &members) {
        Ok(it) => {
            format!("{}{}> {}", if it.interrupt { "!" } else { "" }, it.to.join(" "), it.body)
        }
        Err(name) => format!("unknown {name}"),
    }
}

#[test]
fn mentions_choose_the_recipients() {
    for (text, expected) in [
        ("  indented", ">   indented"),
        ("@codex go", "codex:3c> go"),
        ("@CLA, @codex: go", "claude:1a claude:2b codex:3c> go"),
        ("@claude:2 @claude:2b go", "claude:2b> go"),
        ("ask @ana.", "claude:1a> ask @ana."),
        ("@ana's idea", "claude:1a> @ana's idea"),
        ("问@codex，好", "codex:3c> 问@codex，好"),
        ("!@everyone stop", "!> stop"),
        ("@ana and !@codex stop", "!claude:1a codex:3c> and !@codex stop"),
        ("@codex @ALL go", "> go"),
        ("@all @bob go", "unknown bob"),
        ("me@codex.dev, node_modules/@types @ 5", "> me@codex.dev, node_modules/@types @ 5"),
        ("`@bob` ``a ` !@all`` ` @codex", "codex:3c> `@bob` ``a ` !@all`` ` @codex"),
    ] {
        assert_eq!(addressed(text), expected, "{text:?}");
    }
}

#[test]
fn any_line_is_read_and_keeps_its_last_word() {
    for seed in 0..support::rounds(2000) {
        let text = Rng::new(seed).mutate("/to @codex !@ana, see `@x` é@é me@host") + " end";
        let read = addressed(&text);
        assert!(read.ends_with("end") || read.starts_with("unknown "), "seed {seed}: {read}");
        match slash::read(&text) {
            Ok(ChatLine::Message(rest) | ChatLine::Command(_, rest)) => {
                assert!(rest.ends_with("end"))
            }
            Err(problem) => assert!(text.starts_with('/'), "seed {seed}: {problem}"),
        }
    }
}

#[test]
fn a_long_transcript_drops_its_oldest_events_but_not_while_they_are_read() {
    let mut transcript = Scrollback::default();
    transcript.set_width(80);
    (1..=100).for_each(|n| {
        transcript.push(Some(n), vec![(Line::of(Style::PLAIN, "x".repeat(1 << 16)), 0)])
    });
    transcript.scroll_up(1, 1);
    assert_eq!(transcript.trim(), None);
    transcript.follow();
    assert_eq!((transcript.trim(), transcript.trim()), (Some(36), None));
    assert_eq!(transcript.events(), (37..=100).collect::<Vec<_>>());
}
