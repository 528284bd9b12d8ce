//! Keeping text as text, in tmux's commands and in its answers.

use std::fmt::Write;

/// One word of a tmux script, in which nothing is special.
pub fn quoted(bytes: &[u8]) -> String {
    let mut word = String::from('"');
    for &byte in bytes {
        if byte.is_ascii_alphanumeric() {
            word.push(char::from(byte));
        } else {
            let _ = write!(word, "\\{byte:03o}");
        }
    }
    word + "\""
}

/// A user's text as one argument. tmux takes a final `;` for the end of the command.
pub fn literal(text: &str) -> String {
    text.strip_suffix(';').map_or_else(|| text.to_owned(), |rest| format!("{rest}\\;"))
}

/// A user's text as an argument that tmux expands as a format, where `#(...)` would run a command.
pub fn literal_format(text: &str) -> String {
    literal(&text.replace('#', "##"))
}

/// Stands between the fields of an answer. Titles and paths can hold any fixed separator, and any
/// line break, but not one that was made up a moment ago.
pub struct Separator(pub String);

impl Separator {
    pub fn new() -> Separator {
        Separator(format!("<{}>", crate::sys::random::hex::<6>()))
    }

    /// A format that prints each variable after a separator, and one more at the end.
    pub fn format(&self, variables: &[&str]) -> String {
        variables.iter().map(|it| format!("{}#{{{it}}}", self.0)).collect::<String>() + &self.0
    }

    /// The records of `N` fields that such a format printed, each with the text before it.
    pub fn records<'a, const N: usize>(
        &'a self,
        printed: &'a str,
    ) -> impl Iterator<Item = (&'a str, [&'a str; N])> {
        let mut parts = printed.split(self.0.as_str());
        std::iter::from_fn(move || {
            let before = parts.next()?;
            let fields = parts.by_ref().take(N).collect::<Vec<_>>().try_into().ok()?;
            Some((before, fields))
        })
    }
}
