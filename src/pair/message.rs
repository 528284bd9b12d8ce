//! A message between partners.

crate::word_enum! {
    pub enum Kind { Task = "task", Answer = "answer", Done = "done" }
}

/// The longest body that is typed inline. With its element and the first message's instructions, it
/// stays under the 800 characters at which Claude Code folds a paste away.
const LONGEST_INLINE_BODY: usize = 240;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub from: String,
    pub to: String,
    pub workspace: String,
    pub session: String,
    pub id: u32,
    pub reply_to: Option<u32>,
    pub kind: Kind,
    pub body: String,
}

impl Message {
    /// Whether the body means nothing to XML, a shell, cmux or an agent's composer.
    pub fn fits_inline(&self) -> bool {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || " .,:;?-_/()+=%#*".contains(c);
        self.body.len() <= LONGEST_INLINE_BODY && self.body.chars().all(is_plain)
    }
}
