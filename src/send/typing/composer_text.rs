//! What a composer makes of a message: the ends that it takes for shortcuts, and how it shows the rest.

use std::collections::BTreeSet;

use crate::agent::Agent;
use crate::text::unicode;

/// Invisible, and yet no white space that an agent would trim.
const WORD_JOINER: char = '\u{2060}';
const PICTURE_LABEL: &str = "[Image #";

/// The text with a space at either end that would otherwise act as a key. A leading `/` or `!` is
/// a command; after a final `\` Enter is a newline, and after a final `@word` or `$word` it picks a
/// completion.
pub(crate) fn escape_shortcuts(mut text: String, agent: &Agent) -> String {
    if text.starts_with(['/', '!']) {
        text.insert(0, ' ');
    }
    // Gemini, for one, runs ` /help` all the same.
    if text.trim_start().starts_with(['/', '!']) && agent.is_unsafe_payload(&text) {
        text.insert(0, WORD_JOINER);
    }
    let last_word = text.rsplit(char::is_whitespace).next().unwrap_or_default();
    if last_word.ends_with('\\') || last_word.contains('@') || last_word.starts_with(['$', '/']) {
        text.push(' ');
    }
    text
}

/// Whether a composer shows `text` and nothing that a person has added: all of it, the end of it
/// where the composer has scrolled, or the stub into which agents fold a long paste.
pub(crate) fn shows_only(composer: &str, text: &str) -> bool {
    const SHORTEST_END: usize = 40;
    if is_stub(composer) {
        return true;
    }
    // Claude puts a label in the place of each path to a picture.
    if composer.contains(PICTURE_LABEL) && names_picture(text) {
        let rest = without_picture_labels(composer);
        if is_stub(&rest) || has_only_words_of(&rest, text) {
            return true;
        }
    }
    let (shown, whole) = (comparable(composer), comparable(text));
    let last_line = comparable(text.rsplit('\n').next().unwrap_or_default());
    match length_of_end(&shown, &whole) {
        Some(length) => !composer.is_empty() && length >= last_line.len().min(SHORTEST_END),
        None => false,
    }
}

/// Stands for a character that a terminal may draw at another width, or not at all.
const SYMBOL: char = '\u{fffd}';

/// Without white space, since agents wrap lines and expand tabs. Some also compose accents.
fn comparable(text: &str) -> Vec<char> {
    let plain = |c: char| if c.is_ascii() || c.is_alphanumeric() { c } else { SYMBOL };
    unicode::nfkc(text).chars().filter(|c| !c.is_whitespace()).map(plain).collect()
}

/// How many of the last characters of `whole` are shown. `None` if anything else is.
fn length_of_end(shown: &[char], whole: &[char]) -> Option<usize> {
    // What is not ASCII may be dropped, or be drawn over its neighbour.
    let may_be_hidden = |index: usize| {
        whole.iter().take(index + 2).skip(index.saturating_sub(1)).any(|c| !c.is_ascii())
    };
    let mut start = whole.len();
    // A symbol on the screen may be a scroll bar.
    for &wanted in shown.iter().rev().filter(|&&c| c != SYMBOL) {
        loop {
            start = start.checked_sub(1)?;
            if whole[start] == wanted {
                break;
            }
            if !may_be_hidden(start) {
                return None;
            }
        }
    }
    while start > 0 && may_be_hidden(start - 1) {
        start -= 1;
    }
    Some(whole.len() - start)
}

fn names_picture(text: &str) -> bool {
    let text = text.to_lowercase();
    [".png", ".jpg", ".jpeg", ".gif", ".webp"].iter().any(|extension| text.contains(extension))
}

fn without_picture_labels(composer: &str) -> String {
    let mut parts = composer.split(PICTURE_LABEL);
    let first = parts.next();
    first
        .into_iter()
        .chain(parts.map(|part| part.split_once(']').map_or(part, |(_, rest)| rest)))
        .collect()
}

/// Whether all that is shown is words of the text, in their order.
fn has_only_words_of(shown: &str, text: &str) -> bool {
    let plain =
        |text: &str| -> String { comparable(text).into_iter().filter(|&c| c != SYMBOL).collect() };
    let shown = plain(shown);
    // A word of the text may be the start of another, so every possible match is followed.
    let mut ends = BTreeSet::from([0]);
    for word in text.split_whitespace().map(plain) {
        let fits = |end: &&usize| shown.get(**end..).is_some_and(|rest| rest.starts_with(&word));
        let further: Vec<usize> = ends.iter().filter(fits).map(|end| end + word.len()).collect();
        ends.extend(further);
    }
    ends.contains(&shown.len())
}

/// Such as `[Pasted text #1 +4 lines]` or `[paste #1 1106 chars]`, with nothing beside it.
fn is_stub(composer: &str) -> bool {
    let stub = composer.trim_matches(|c: char| !c.is_ascii_graphic() && !c.is_alphanumeric());
    let inside = stub.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    inside
        .is_some_and(|words| !words.contains(['[', ']']) && words.to_lowercase().contains("paste"))
}

/// Text as it compares after a terminal has wrapped it.
fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect()
}

/// Whether a composer shows this line and nothing else: all of it, the end of it where the composer
/// has scrolled, or the stub into which agents fold a paste. A mere part will not do, since
/// a lossy multiplexer can lose the rest.
pub(crate) fn shows_whole(composer: &str, line: &str) -> bool {
    const SHORTEST_END: usize = 60;
    let (shown, line) = (unwrapped(composer), unwrapped(line));
    shown == line || (shown.len() >= SHORTEST_END && line.ends_with(&shown)) || is_stub(composer)
}

/// Whether a screen shows the text, or for a text of several lines, its last line.
pub(crate) fn is_on_screen(screen: &str, text: &str) -> bool {
    unwrapped(screen).contains(&last_line(text))
}

/// Whether nothing has been printed since the text was echoed.
pub(crate) fn ends_with_echo(screen: &str, text: &str) -> bool {
    unwrapped(screen).ends_with(&last_line(text))
}

fn last_line(text: &str) -> String {
    unwrapped(text.trim_end().lines().last().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::{claude, gemini};

    #[test]
    fn only_an_end_that_is_a_shortcut_gets_a_space() {
        for (text, disarmed) in [
            ("/help", " /help "),
            ("!ls now", " !ls now"),
            ("a\\", "a\\ "),
            ("see @not", "see @not "),
            ("use\n$skill", "use\n$skill "),
            ("a @b c! /d e", "a @b c! /d e"),
            ("@b\n", "@b\n"),
            ("", ""),
        ] {
            assert_eq!(escape_shortcuts(text.into(), &claude::AGENT), disarmed);
        }
        assert_eq!(escape_shortcuts(" /help me".into(), &gemini::AGENT), "\u{2060} /help me");
    }

    #[test]
    fn text_that_someone_has_added_to_is_not_ours() {
        let long = "the quick brown fox jumps over the lazy dog, and does it again\n".repeat(9);
        assert!(shows_only("one\ntwo", "one\ttwo\u{200b}\n"));
        assert!(shows_only("[Pasted text #1 +4 lines]", &long));
        assert!(shows_only("[paste #1 1106 chars]", &long));
        assert!(shows_only(&long[100..], &long));
        assert!(!shows_only("one two x", "one two"));
        assert!(!shows_only("[Pasted Text: 6 lines] x", &long));
        assert!(!shows_only("the", &long));
        assert!(!shows_only("", "?"));
        for added in ["x", ".", "é", "[", "[Pasted text #2 +4 lines]"] {
            for ours in ["[Pasted text #1 +4 lines]", &long] {
                assert!(!shows_only(&format!("{added}{ours}"), &long), "{added}");
                assert!(!shows_only(&format!("{ours}{added}"), &long), "{added}");
            }
            assert!(!shows_only(&format!("[Image #1]see{added}"), "see /tmp/a.png"), "{added}");
            assert!(!shows_only(&format!("one {added} two"), "one two"), "{added}");
        }
    }

    #[test]
    fn what_a_terminal_or_an_agent_does_to_our_text_is_no_addition() {
        assert!(shows_only("café █\nau lait █", "cafe\u{301} au lait"));
        assert!(shows_only("ok ⚠ne", "ok ⚠\u{fe0f}one"));
        assert!(shows_only("👍", "👍🏽"));
        assert!(shows_only("c\nd", "a\nb\nc\nd"));
        assert!(shows_only("\n", "a\n\n\n\n\n"));
        assert!(shows_only("[Pasted Content 1380 chars] \u{200b}", "long"));
        assert!(shows_only("[Image #1]see", "see /tmp/a.png"));
        assert!(shows_only("[Image #1] [Image #2]see\nagain", "see /my a.png\n/b.png\nagain"));
        assert!(shows_only("[Image #1][Pasted text #2 +4 lines]", "long\n/tmp/a.png"));
    }
}
