//! What a composer makes of a message: the ends that it takes for shortcuts, and how it shows the rest.

use crate::agent::Agent;

/// Invisible, and yet no white space that an agent would trim.
const WORD_JOINER: char = '\u{2060}';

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

/// Whether a composer plainly shows `text` and nothing else: all of it, the part that fits, or the
/// stub into which agents fold a long paste.
pub(crate) fn shows_only(composer: &str, text: &str) -> bool {
    const SHORTEST_PART: usize = 40;
    // Agents wrap lines, expand tabs, drop invisible characters and draw scroll bars.
    let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).collect::<String>();
    let (shown, whole) = (letters(composer), letters(text));
    is_stub(composer)
        || (shown == whole && !composer.is_empty())
        || (shown.len() >= SHORTEST_PART && whole.contains(&shown))
}

/// Such as `[Pasted text #1 +4 lines]` or `[paste #1 1106 chars]`, and nothing after it.
fn is_stub(composer: &str) -> bool {
    let inside = composer.trim().strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    inside.is_some_and(|it| !it.contains(']') && it.to_lowercase().contains("paste"))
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
        assert!(shows_only(&long[100..300], &long));
        assert!(!shows_only("one two x", "one two"));
        assert!(!shows_only("[Pasted Text: 6 lines] x", &long));
        assert!(!shows_only("the", &long));
        assert!(!shows_only("", "?"));
    }
}
