//! The allow rules, as each format spells them.

use std::fmt::Write;

use super::allow::{self, AllowLevel, Installed, SPAWN_OPTION, SPAWN_VERB};
use super::lists;
use crate::agent::setup::Patterns;
use crate::agent::tools::SERVER;
use crate::json::{Document, Json};

/// A pattern, and the list in JSON settings that holds it.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct ListedRule {
    list: &'static [&'static str],
    pub(crate) pattern: String,
}

const ALLOW: &[&str] = &["permissions", "allow"];
pub(crate) const ASK: &[&str] = &["permissions", "ask"];
const UNSANDBOXED: &[&str] = &["sandbox", "excludedCommands"];

impl ListedRule {
    /// The entries that allow these names of the program at this level.
    pub(crate) fn all(patterns: Patterns, names: &[&str], level: AllowLevel) -> Vec<ListedRule> {
        let wildcard = match patterns {
            Patterns::None => return Vec::new(),
            Patterns::Strict => ":*",
            Patterns::Loose => " *",
        };
        let mut entries = Vec::new();
        let mut push = |list, pattern| entries.push(ListedRule { list, pattern });
        for name in names {
            for verb in allow::verbs_at(level, name) {
                push(ALLOW, format!("Bash({name} {verb}{wildcard})"));
                if verb == SPAWN_VERB {
                    push(ASK, format!("Bash({name} {verb} *{SPAWN_OPTION}*)"));
                }
                // Answering works inside a sandbox.
                if level == AllowLevel::All && patterns == Patterns::Strict {
                    push(UNSANDBOXED, format!("{name} {verb}{wildcard}"));
                }
            }
        }
        entries
    }

    /// The entry that approves the tools of our MCP server.
    pub(crate) fn for_server() -> ListedRule {
        ListedRule { list: ALLOW, pattern: format!("mcp__{SERVER}") }
    }

    pub(crate) fn is_in(&self, settings: &Json) -> bool {
        lists::items(settings, self.list).iter().any(|item| item.as_str() == Some(&self.pattern))
    }
}

/// Adds the `wanted` entries, and takes out the other ones of `ours`. A list that was there
/// `before` stays, even if it is left empty.
pub(crate) fn set(
    document: &mut Document,
    wanted: &[ListedRule],
    ours: &[ListedRule],
    before: &Json,
) -> Result<(), String> {
    let settings = document.value();
    for entry in wanted.iter().filter(|entry| !entry.is_in(&settings)) {
        lists::push(document, entry.list, &entry.pattern.as_str().into())?;
    }
    for list in [ALLOW, ASK, UNSANDBOXED] {
        let is_unwanted = |item: &Json| {
            let entry = ListedRule { list, pattern: item.as_str().unwrap_or_default().into() };
            ours.contains(&entry) && !wanted.contains(&entry)
        };
        if document.remove_items(list, is_unwanted) {
            lists::prune(document, list, before);
        }
    }
    Ok(())
}

pub(crate) fn prefix_rules(installed: &[Installed], level: AllowLevel) -> String {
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

pub(crate) fn policy(installed: &[Installed], level: AllowLevel) -> String {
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
    format!("[{}]", items.map(|item| Json::from(item).compact()).collect::<Vec<_>>().join(", "))
}
