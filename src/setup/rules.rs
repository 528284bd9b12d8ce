//! The allow rules, as each format spells them.

use std::fmt::Write;

use super::allow::{self, Installed, Level, SPAWN_OPTION, SPAWN_VERB};
use super::lists;
use crate::json::{Document, Json};

/// Patterns in the lists of JSON settings.
pub(crate) struct Lists {
    pub(crate) wildcard: &'static str,
    pub(crate) unsandboxed: Option<&'static [&'static str]>,
}

type Entry = (&'static [&'static str], Json);

impl Lists {
    /// Makes our entries those for `installed` at this level. What was there `before` stays.
    pub(crate) fn set(
        &self,
        document: &mut Document,
        installed: &[Installed],
        level: Level,
        before: &Json,
    ) -> Result<(), String> {
        let wanted: Vec<_> = installed.iter().flat_map(|it| self.entries(it.name, level)).collect();
        let settings = document.value();
        for (path, entry) in &wanted {
            if !lists::items(&settings, path).contains(entry) {
                lists::push(document, path, entry)?;
            }
        }
        let possible = allow::NAMES.into_iter().flat_map(|name| self.entries(name, Level::All));
        let mut unwanted: Vec<_> = possible.filter(|it| !wanted.contains(it)).collect();
        unwanted.retain(|(path, entry)| !lists::items(before, path).contains(entry));
        for path in [ALLOW, ASK].into_iter().chain(self.unsandboxed) {
            let is_unwanted = |item: &Json| unwanted.iter().any(|it| it.0 == path && it.1 == *item);
            if document.remove_items(path, is_unwanted) {
                lists::prune(document, path, before);
            }
        }
        Ok(())
    }

    fn entries(&self, name: &str, level: Level) -> Vec<Entry> {
        let mut entries = Vec::new();
        for verb in allow::verbs_at(level, name) {
            let pattern = format!("{name} {verb}{}", self.wildcard);
            entries.push((ALLOW, format!("Bash({pattern})").into()));
            if verb == SPAWN_VERB {
                entries.push((ASK, format!("Bash({name} {verb} *{SPAWN_OPTION}*)").into()));
            }
            // Answering works inside a sandbox.
            if let (Level::All, Some(path)) = (level, self.unsandboxed) {
                entries.push((path, pattern.into()));
            }
        }
        entries
    }
}

const ALLOW: &[&str] = &["permissions", "allow"];
const ASK: &[&str] = &["permissions", "ask"];

pub(crate) fn prefix_rules(installed: &[Installed], level: Level) -> String {
    let mut rules = String::new();
    for Installed { name, paths } in installed {
        let verbs = allow::verbs_at(level, name);
        if verbs.is_empty() {
            continue;
        }
        // Without this, the rules would match any file of that name, even one the agent wrote.
        let paths = list(paths.iter().filter_map(|path| path.to_str()));
        let _ = writeln!(rules, "host_executable(name = \"{name}\", paths = {paths})");
        for verb in verbs {
            let pattern = list([*name].into_iter().chain(verb.split(' ')));
            let _ = writeln!(rules, "prefix_rule(pattern = {pattern}, decision = \"allow\")");
            // A prefix cannot match an option that follows an operand.
            if verb == SPAWN_VERB {
                let pattern = list([*name, SPAWN_VERB, SPAWN_OPTION].into_iter());
                let _ = writeln!(rules, "prefix_rule(pattern = {pattern}, decision = \"prompt\")");
            }
        }
    }
    rules
}

pub(crate) fn policy(installed: &[Installed], level: Level) -> String {
    const HEAD: &str = "[[rule]]\ntoolName = \"run_shell_command\"\n";
    let (mut prefixes, mut exceptions) = (String::new(), String::new());
    for Installed { name, .. } in installed {
        for verb in allow::verbs_at(level, name) {
            let _ = writeln!(prefixes, "  \"{name} {verb}\",");
            if verb == SPAWN_VERB {
                let _ =
                    writeln!(exceptions, "{HEAD}commandRegex = \"{name} {verb} .*{SPAWN_OPTION}\"");
                exceptions.push_str("decision = \"ask_user\"\npriority = 101\n");
            }
        }
    }
    format!(
        "{HEAD}commandPrefix = [\n{prefixes}]\ndecision = \"allow\"\npriority = 100\n{exceptions}"
    )
}

/// Starlark reads a JSON string as the same text.
fn list<'a>(items: impl Iterator<Item = &'a str>) -> String {
    format!("[{}]", items.map(|it| Json::from(it).compact()).collect::<Vec<_>>().join(", "))
}
