//! Our hooks in an agent's settings. Every agent takes the same shape, under its own event names.

mod event;

pub use event::{Event, Moment};

use super::host::Host;
use super::{programs, settings};
use crate::json::{Document, Json};
use crate::object;
use crate::program::TMT;
use crate::text::shell_word;

/// An agent takes status 2 for "do not stop", so not even another program of our name may give it.
const FAIL_OPEN: &str = " || true";

pub fn add(document: &mut Document, host: Host) -> Result<(), String> {
    // The bare name outlasts a move or an upgrade, and suits settings shared between machines.
    let program = match programs::path_problem() {
        None => TMT.to_owned(),
        Some(_) => shell_word(&programs::own_path().to_string_lossy()),
    };
    for (moment, path) in lists(host) {
        let wanted = program.clone() + &arguments(host, moment);
        let settings = document.value();
        let groups = settings.at(&path).and_then(Json::as_array).unwrap_or_default();
        let ours = groups.iter().flat_map(handlers).filter_map(|it| our_command(it, host, moment));
        if ours.ne([wanted.as_str()]) {
            withdraw(document, &path, host, moment);
            let handler = object! { "type": "command", "command": wanted };
            settings::push(document, &path, &object! { "hooks": vec![handler] }.into())?;
        }
    }
    Ok(())
}

pub fn remove(document: &mut Document, host: Host, before: &Json) {
    for (moment, path) in lists(host) {
        if withdraw(document, &path, host, moment) {
            settings::prune(document, &path, before);
        }
    }
}

fn lists(host: Host) -> impl Iterator<Item = (Moment, [&'static str; 2])> {
    Moment::ALL.into_iter().filter_map(move |it| Some((it, ["hooks", it.event(host)?])))
}

/// Takes our handler out of an event's groups, leaving any that the user put beside it.
fn withdraw(document: &mut Document, path: &[&str], host: Host, moment: Moment) -> bool {
    let is_ours = |handler: &Json| our_command(handler, host, moment).is_some();
    let mut removed = document.remove_items(path, |group| {
        !handlers(group).is_empty() && handlers(group).iter().all(is_ours)
    });
    let groups = document.value().at(path).and_then(Json::as_array).map_or(0, <[Json]>::len);
    for index in 0..groups {
        let index = index.to_string();
        removed |= document.remove_items(&[path, &[&index, "hooks"]].concat(), is_ours);
    }
    removed
}

fn handlers(group: &Json) -> &[Json] {
    group.get("hooks").and_then(Json::as_array).unwrap_or_default()
}

fn arguments(host: Host, moment: Moment) -> String {
    format!(" hook {} {}{FAIL_OPEN}", host.name(), moment.word())
}

fn our_command(handler: &Json, host: Host, moment: Moment) -> Option<&str> {
    let command = handler.get("command")?.as_str()?;
    let program = command.strip_suffix(&arguments(host, moment))?;
    let name = program.trim_end_matches('\'').rsplit('/').next()?;
    let own = programs::own_path();
    (matches!(name, "tmt" | "tmux-team") || own.ends_with(name)).then_some(command)
}
