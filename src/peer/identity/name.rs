//! What may be a name, and when two spellings are the same one.

use crate::error::{Code, Result};
use crate::peer::address::is_pane_shaped;
use crate::text::{first_line, unicode};

const INVALID_NAME: Code = Code::failure("INVALID_NAME");

pub struct Name {
    pub display: String,
    pub canonical: String,
}

impl Name {
    pub fn parse(text: &str) -> Result<Name> {
        let name = Name { display: trim(text).to_owned(), canonical: canonical(text) };
        let problem = if name.display.is_empty() {
            "it is blank"
        } else if name.display.contains(|c: char| c.is_ascii_control()) {
            "it has a control character"
        } else if is_pane_shaped(&name.canonical) {
            "it reads as a pane's address"
        } else {
            return Ok(name);
        };
        Err(INVALID_NAME.error(format!(
            "'{}' cannot be a name: {problem}. Choose a word such as 'reviewer'.",
            first_line(text, 60)
        )))
    }
}

pub(crate) fn canonical(text: &str) -> String {
    unicode::nfkc(trim(text)).to_lowercase()
}

/// JavaScript's white space, by which tmux-team's names were trimmed.
pub(crate) fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c == '\u{feff}' || (c.is_whitespace() && c != '\u{85}'))
}
