//! Whether a screen shows the end of a conversation.
//!
//! Agents wrap, frame and style what they show, so only letters and digits are compared, and only
//! short runs of them. A pane may also quote another's words, after a handoff or a `last`; then the
//! conversation of which it shows the most messages in order is its own.

use std::cmp::Reverse;

/// How many of a conversation's newest messages are looked for.
const MAX_MESSAGES: usize = 4;
/// The length of a run that is looked for. It must fit in one row, even beside a side panel.
const PROBE_CHARS: usize = 32;
const MAX_LINE_PROBES: usize = 6;
/// The shortest text that counts as a match. Less than this is found on any screen.
const MIN_BYTES: usize = 12;

/// How well a screen matches a conversation; greater is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Likeness {
    messages: usize,
    missed: Reverse<usize>,
}

/// A screen's letters and digits, from its last banner on.
pub(crate) struct ScreenLetters {
    letters: String,
    has_banner: bool,
}

impl ScreenLetters {
    pub(crate) fn new(screen: &str, banners: &[&str]) -> ScreenLetters {
        let start = banners.iter().filter_map(|banner| screen.rfind(banner)).max();
        let below = screen.get(start.unwrap_or(0)..).unwrap_or_default();
        ScreenLetters { letters: letters(below.chars()).collect(), has_banner: start.is_some() }
    }

    /// Whether the screen shows a conversation from its start, and these messages are not in it.
    pub(crate) fn rules_out(&self, messages: &[Probes]) -> bool {
        self.has_banner && !messages.is_empty() && compare(self, messages).0.messages == 0
    }
}

/// The runs of letters by which one message is known.
pub(crate) struct Probes {
    ending: String,
    /// How its last lines begin, for where the ending is styled beyond recognition.
    lines: Vec<String>,
}

impl Probes {
    fn of(message: &str) -> Option<Probes> {
        let mut ending: Vec<char> = letters(message.chars().rev()).take(PROBE_CHARS).collect();
        ending.reverse();
        let start = |line: &str| letters(line.chars()).take(PROBE_CHARS).collect::<String>();
        let lines = message.lines().rev().map(start).filter(|line| line.len() >= MIN_BYTES);
        let lines = lines.take(MAX_LINE_PROBES).collect();
        Some(Probes { ending: String::from_iter(ending), lines }).filter(|it| !it.ending.is_empty())
    }
}

/// For a conversation's newest messages, read no further back than some screen shows them.
pub(crate) fn probes(
    newest_first: impl Iterator<Item = String>,
    screens: &[ScreenLetters],
) -> Vec<Probes> {
    let mut all = Vec::new();
    for probes in newest_first.filter_map(|text| Probes::of(&text)).take(MAX_MESSAGES) {
        all.push(probes);
        if screens.iter().all(|screen| compare(screen, &all).0.messages < all.len()) {
            break;
        }
    }
    all
}

fn letters(text: impl Iterator<Item = char>) -> impl Iterator<Item = char> {
    text.filter(|c| c.is_alphanumeric())
}

/// Nothing unless the newest message is there. `messages` are newest first.
pub(crate) fn likeness(shown: &ScreenLetters, messages: &[Probes]) -> Option<Likeness> {
    let (likeness, bytes) = compare(shown, messages);
    (bytes >= MIN_BYTES).then_some(likeness)
}

/// Also gives how many bytes of text matched.
fn compare(shown: &ScreenLetters, messages: &[Probes]) -> (Likeness, usize) {
    let mut above = shown.letters.as_str();
    let (mut count, mut missed, mut bytes) = (0, 0, 0);
    for Probes { ending, lines } in messages {
        let probes = || lines.iter().chain([ending]);
        let found: Vec<(usize, usize)> = probes()
            .filter_map(|probe| Some((above.rfind(probe.as_str())?, probe.len())))
            .collect();
        if !above.contains(ending.as_str()) && found.len() * 2 <= lines.len() {
            break;
        }
        count += 1;
        missed += probes().count() - found.len();
        bytes += found.iter().map(|(_, length)| *length).max().unwrap_or(0);
        above = above.get(..found.iter().map(|(at, _)| *at).max().unwrap_or(0)).unwrap_or_default();
    }
    (Likeness { messages: count, missed: Reverse(missed) }, bytes)
}

/// The conversations that a pane's screen favours, by their place in `own`. Those are left out that
/// another pane shows at least as well, and better than it shows any other.
pub(crate) fn favoured(own: &[Option<Likeness>], others: &[Vec<Option<Likeness>>]) -> Vec<usize> {
    let is_taken =
        |n: usize| others.iter().any(|other| best(other) == [n] && other.get(n) >= own.get(n));
    let left =
        own.iter().enumerate().map(|(n, likeness)| if is_taken(n) { None } else { *likeness });
    best(&left.collect::<Vec<_>>())
}

pub(crate) fn best(all: &[Option<Likeness>]) -> Vec<usize> {
    let most = all.iter().flatten().max();
    (0..all.len())
        .filter(|&n| most.is_some() && all.get(n).and_then(Option::as_ref) == most)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rate(screen: &str, oldest_first: &[&str]) -> Option<Likeness> {
        let probes: Vec<_> =
            oldest_first.iter().rev().filter_map(|message| Probes::of(message)).collect();
        likeness(&ScreenLetters::new(screen, &["Banner v"]), &probes)
    }

    #[test]
    fn styling_and_wrapping_do_not_hide_an_answer() {
        let answer = "The **retry** loop is in `net.rs`.\nSee [the docs](https://example.com/a/b).";
        let screen = "> where?\n│ The retry loop is\n│ in net.rs.\n│ See the docs.\n";
        assert_eq!(rate(screen, &["where?", answer]), None, "one probe of three is too few");
        let longer = format!("It backs off for *two* seconds at first.\n{answer}");
        let screen = format!("✦ It backs off for two seconds at first.\n{screen}");
        assert!(rate(&screen, &[&longer]).is_some());
    }

    #[test]
    fn only_the_newest_message_below_the_last_banner_counts() {
        let screen = "> first question\nthe first answer\n";
        assert!(rate(screen, &["first question", "the first answer"]).is_some());
        assert_eq!(rate(screen, &["the first answer", "a later question"]), None);
        assert_eq!(rate(&format!("{screen}Banner v2\n"), &["the first answer"]), None);
        assert_eq!(rate(screen, &["first"]), None, "too short to prove anything");
    }

    #[test]
    fn a_quoted_answer_is_not_the_panes_own() {
        let (theirs, ours) = (["review it", "two bugs in the parser"], ["ask them", "asking now"]);
        let both = |screen| vec![rate(screen, &theirs), rate(screen, &ours)];
        let quoting = both("> ask them\nasking now\n$ tmt last\ntwo bugs in the parser");
        assert_eq!(favoured(&quoting, &[]), [1]);
        let only_the_quote = both("$ tmt last\ntwo bugs in the parser");
        let source = both("> review it\ntwo bugs in the parser");
        assert!(favoured(&only_the_quote, std::slice::from_ref(&source)).is_empty());
        assert_eq!(favoured(&source, &[only_the_quote]), [0]);
    }

    #[test]
    fn equal_conversations_stay_tied() {
        let same = rate("> hello there\nhello to you", &["hello there", "hello to you"]);
        assert_eq!(favoured(&[same, same], &[vec![same, same]]), [0, 1]);
    }
}
