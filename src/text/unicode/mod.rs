//! The Unicode algorithms that the standard library lacks, for one pinned version of Unicode.

mod normalize;
#[rustfmt::skip]
mod tables;

pub use normalize::nfkc;

/// The columns that a terminal gives this character: 0 (marks and controls), 1 or 2.
pub fn width(c: char) -> usize {
    if c.is_ascii() {
        return usize::from(!c.is_ascii_control());
    }
    usize::from(value_in_runs(&tables::WIDTHS, c))
}

fn value_in_runs(runs: &[u32], c: char) -> u8 {
    let (started, _) = runs.split_at(runs.partition_point(|run| run >> 8 <= u32::from(c)));
    started.last().map_or(0, |&run| run as u8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normalizes() {
        for (text, expected) in [
            ("plain", "plain"),
            ("Ｃｏｄｅｘ ﬁ①𝐀", "Codex fi1A"),
            ("e\u{301}", "é"),
            ("\u{212b}", "Å"),
            ("\u{1112}\u{1161}\u{11ab}", "한"),
            ("하\u{11ab}\u{11ab}", "한\u{11ab}"),
            ("\u{1e0b}\u{323}", "\u{1e0d}\u{307}"), // reordered
            ("a\u{305}\u{301}", "a\u{305}\u{301}"), // blocked
            ("\u{958}", "\u{915}\u{93c}"),          // excluded
            ("\u{301}e", "\u{301}e"),
            ("\u{2fa1d}", "\u{2a600}"),
        ] {
            assert_eq!(nfkc(text), expected, "{text:?}");
        }
    }

    #[test]
    fn measures() {
        let widths = "a\té\u{301}\u{200d}漢Ａ🙂\u{1161}\u{10ffff}".chars().map(width);
        assert_eq!(widths.collect::<Vec<_>>(), [1, 0, 1, 0, 0, 2, 2, 2, 0, 1]);
    }
}
