//! The console's slash commands: one table for reading, completing and explaining them.

use crate::text::suggest::did_you_mean;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
    All,
    To,
    Interrupt,
    Attach,
    Who,
    Members,
    Kick,
    Roles,
    Events,
    Older,
    Bottom,
    Rooms,
    Go,
    Help,
    Quit,
}

#[derive(Debug)]
pub struct Slash {
    pub(crate) verb: Verb,
    pub(crate) name: &'static str,
    pub(crate) operands: &'static str,
    pub(crate) summary: &'static str,
}

const fn slash(
    verb: Verb,
    name: &'static str,
    operands: &'static str,
    summary: &'static str,
) -> Slash {
    Slash { verb, name, operands, summary }
}

pub(crate) static ALL: [Slash; 15] = [
    slash(Verb::All, "/all", "TEXT", "Send to the room, reading no @names"),
    slash(Verb::To, "/to", "NAME TEXT", "Send to NAME, reading no @names"),
    slash(Verb::Interrupt, "/interrupt", "[@NAME] TEXT", "Send urgently"),
    slash(Verb::Attach, "/attach", "FILE", "Attach an image to the next message"),
    slash(Verb::Who, "/who", "", "Who is here, and who has the turn"),
    slash(Verb::Members, "/members", "", "The same, with ids, roles and idle members"),
    slash(Verb::Kick, "/kick", "[--force] NAME [REASON]", "Remove a member"),
    slash(Verb::Roles, "/roles", "[[default] NAME ROLES]", "Show or set roles"),
    slash(Verb::Events, "/events", "", "Show or hide claims and whole handoffs"),
    slash(Verb::Older, "/older", "", "Scroll back (Page Up)"),
    slash(Verb::Bottom, "/bottom", "", "Return to the newest event"),
    slash(Verb::Rooms, "/rooms", "", "List the rooms"),
    slash(Verb::Go, "/go", "ROOM", "Move to another room"),
    slash(Verb::Help, "/help", "", "Show commands and keys"),
    slash(Verb::Quit, "/quit", "", "Leave (Ctrl-D)"),
];

impl Slash {
    pub(crate) fn usage(&self) -> String {
        format!("{} {}", self.name, self.operands).trim_end().to_owned()
    }
}

#[derive(Debug)]
pub enum ChatLine<'a> {
    Message(&'a str),
    Command(&'static Slash, &'a str),
}

/// Fails with a sentence for the operator.
pub fn read(draft: &str) -> Result<ChatLine<'_>, String> {
    match draft.strip_prefix('/') {
        None => return Ok(ChatLine::Message(draft)),
        Some(escaped) if escaped.starts_with('/') => return Ok(ChatLine::Message(escaped)),
        Some(_) => {}
    }
    let (name, rest) = first_word(draft);
    let Some(slash) = ALL.iter().find(|command| command.name.eq_ignore_ascii_case(name)) else {
        let near = did_you_mean(name, ALL.iter().map(|it| it.name));
        let name = crate::text::first_line(name, 30);
        return Err(format!("{name} is no command.{near} Start with // to send it, or see /help."));
    };
    if slash.operands.is_empty() && !rest.is_empty() {
        return Err(format!("{} takes nothing after it.", slash.name));
    }
    Ok(ChatLine::Command(slash, rest))
}

/// The first word, and what follows it.
pub(crate) fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
    (word, rest.trim_start())
}
