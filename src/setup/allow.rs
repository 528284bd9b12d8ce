//! The rules that let an agent run this program without asking its user.
//!
//! They list what is allowed, so a new command is not until someone adds it here. Left out on
//! purpose: raw typing (`type`, which is `ccmux send`), whatever changes settings or installs, and
//! what belongs to the person at the console or starts their editor.

use std::fmt::Write;
use std::path::PathBuf;

use super::{programs, settings};
use crate::error::{ERROR, Result};
use crate::json::{Document, Json};
use crate::program::TMT;

pub const NOTICE: &str = "An agent with these rules can, without asking and from outside its \
    sandbox, read other panes and type into them, shells included, and send them any file that you \
    can read. That lets it run any command as you.";

const OWN: &str = "talk send reply result await pending check read x tell queue name this add \
    whoami unbind list ls identity role preamble panes idle wait last handoff pair learn doctor \
    help version";
const ROOM: &str = "join leave kick whoami state health status list wait try release pass assign \
    take takeover msg notes events standby ack roles";
const OTHER_ROOMS: &str = "create adopt brief ask replies";
const CLAUDE_LIST: [&str; 2] = ["permissions", "allow"];

pub const NAMES: [&str; 5] = ["tmt", "tmux-team", "tt", "ccmux", "tmux-talk"];

/// The words with which an allowed command line continues after this name.
pub fn verbs(name: &str) -> Vec<String> {
    let under = |parent: &'static str, verbs: &'static str| {
        verbs.split(' ').map(move |verb| format!("{parent}{verb}"))
    };
    match name {
        "ccmux" => under("", "last handoff").collect(),
        "tmux-talk" => under("", "list whoami send read-screen wait idle").collect(),
        "tt" => under("", ROOM)
            .chain(under("", "help version"))
            .chain(under("room ", "list"))
            .chain(under("room ", OTHER_ROOMS))
            .chain(under("instructions ", "show"))
            .collect(),
        _ => under("", OWN)
            .chain(under("room ", ROOM))
            .chain(under("room ", OTHER_ROOMS))
            .chain(under("room instructions ", "show"))
            .collect(),
    }
}

pub struct Installed {
    name: &'static str,
    paths: Vec<PathBuf>,
}

/// The names that run this program. A rule for any other would allow a stranger.
pub fn installed() -> Result<Vec<Installed>> {
    let names = NAMES.into_iter().filter(|&name| name != "tmt" || name == TMT);
    let found = names.map(|name| Installed { name, paths: programs::installed_as(name) });
    let found: Vec<_> = found.filter(|it| !it.paths.is_empty()).collect();
    match programs::path_problem() {
        Some((problem, remedy)) if found.is_empty() => Err(ERROR.error(problem).suggest(remedy)),
        _ => Ok(found),
    }
}

pub fn for_claude(installed: &[Installed]) -> Vec<Json> {
    installed.iter().flat_map(|it| claude_rules(it.name)).collect()
}

fn claude_rules(name: &str) -> Vec<Json> {
    verbs(name).iter().map(|verb| format!("Bash({name} {verb}:*)").into()).collect()
}

fn claude_list(settings: &Json) -> &[Json] {
    settings.at(&CLAUDE_LIST).and_then(Json::as_array).unwrap_or_default()
}

pub fn add_for_claude(document: &mut Document, rules: &[Json]) -> Result<(), String> {
    let settings = document.value();
    let mut missing = rules.iter().filter(|rule| !claude_list(&settings).contains(rule));
    missing.try_for_each(|rule| settings::push(document, &CLAUDE_LIST, rule))
}

pub fn remove_for_claude(document: &mut Document, before: &Json) {
    let mut ours: Vec<_> = NAMES.into_iter().flat_map(claude_rules).collect();
    ours.retain(|rule| !claude_list(before).contains(rule));
    if document.remove_items(&CLAUDE_LIST, |rule| ours.contains(rule)) {
        settings::prune(document, &CLAUDE_LIST, before);
    }
}

pub fn for_codex(installed: &[Installed]) -> String {
    let mut rules = String::new();
    for Installed { name, paths } in installed {
        // Without this, the rules would match any file of that name, even one the agent wrote.
        let paths = list(paths.iter().filter_map(|path| path.to_str()));
        let _ = writeln!(rules, "host_executable(name = \"{name}\", paths = {paths})");
        for verb in verbs(name) {
            let pattern = list([*name].into_iter().chain(verb.split(' ')));
            let _ = writeln!(rules, "prefix_rule(pattern = {pattern}, decision = \"allow\")");
        }
    }
    rules
}

pub fn for_gemini(installed: &[Installed]) -> String {
    let mut rule = String::from("[[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = [\n");
    for Installed { name, .. } in installed {
        for verb in verbs(name) {
            let _ = writeln!(rule, "  \"{name} {verb}\",");
        }
    }
    rule + "]\ndecision = \"allow\"\npriority = 100\n"
}

/// Starlark reads a JSON string as the same text.
fn list<'a>(items: impl Iterator<Item = &'a str>) -> String {
    format!("[{}]", items.map(|it| Json::from(it).compact()).collect::<Vec<_>>().join(", "))
}
