//! Help while typing: who would get the draft, and what Tab makes of a mention or a command.

use super::members::ChatMembers;
use super::mentions::{self, Addressed};
use super::slash::{self, ChatLine};
use crate::tui::{Editor, Line, Style};

/// A line that says what Enter would do with the draft.
pub(crate) fn preview(draft: &str, members: &ChatMembers) -> Line {
    let text = match slash::read(draft) {
        _ if draft.is_empty() => {
            return Line::of(Style::DIM, "/help for commands, @name for one agent");
        }
        Ok(ChatLine::Message(text)) => text,
        Ok(ChatLine::Command(it, _)) => {
            return Line::of(Style::DIM, format!("{}: {}", it.usage(), it.summary));
        }
        Err(_) => {
            let names =
                slash::ALL.iter().map(|it| it.name).filter(|command| command.starts_with(draft));
            return Line::of(Style::DIM, names.collect::<Vec<_>>().join(" "));
        }
    };
    match mentions::address(text, &members.addressees()) {
        Err(name) => Line::of(Style::BAD, format!("nobody here is @{name}")),
        Ok(Addressed { to, interrupt, .. }) => {
            let whom =
                if to.is_empty() { Line::of(Style::DIM, "the room") } else { members.names(&to) };
            let urgency = Line::of(Style::BAD, if interrupt { "‼ urgent " } else { "" });
            urgency.with(Style::DIM, "to ").then(&whom)
        }
    }
}

/// Completes the word before the cursor as far as it is certain, and lists what it could become.
pub(crate) fn complete(editor: &mut Editor, members: &ChatMembers) -> Option<String> {
    let before = editor.before_cursor();
    let word = before.rsplit(char::is_whitespace).next()?.trim_start_matches('!');
    let names_next = ["/to ", "/kick ", "/kick --force ", "/roles "];
    let names = members.others.iter().map(|person| members.mention(&person.member.id).to_owned());
    let mut choices: Vec<String> = if word.starts_with('@') {
        names.chain(["everyone".into()]).map(|name| format!("@{name}")).collect()
    } else if word == before && word.starts_with('/') {
        slash::ALL.iter().map(|slash| slash.name.into()).collect()
    } else if before.strip_suffix(word).is_some_and(|start| names_next.contains(&start)) {
        names.collect()
    } else {
        return None;
    };
    choices.retain(|choice| choice.to_lowercase().starts_with(&word.to_lowercase()));
    let typed = before.len() - word.len()..before.len();
    let (first, rest) = choices.split_first()?;
    let mut certain = if rest.is_empty() { format!("{first} ") } else { first.clone() };
    while !rest.iter().all(|choice| choice.starts_with(&certain)) {
        certain.pop();
    }
    if certain.len() >= typed.len() {
        editor.replace(typed, &certain).ok()?;
    }
    if rest.is_empty() { None } else { Some(choices.join("  ")) }
}
