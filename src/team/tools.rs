//! Giving an agent our MCP server as it starts. No settings file is changed, and no server or
//! option of its user's is displaced.

use std::path::{Path, PathBuf};

use super::environment::LaunchEnvironment;
use crate::agent::Agent;
use crate::agent::tools::{AtLaunch, Registered, SERVER, ToolLevel, Tools};
use crate::json::{Document, Json, Object};
use crate::program::TMT;
use crate::store::Home;
use crate::sys::{detach, input};
use crate::text::fingerprint;

/// Claude Code keeps its history in the file that lists its servers.
const MAX_FILE_BYTES: usize = 64 << 20;

/// What one start gets, beside a variable.
#[derive(Default)]
pub(super) struct Grant {
    /// Arguments to put before the agent's own.
    pub(super) arguments: Vec<String>,
    /// A file that they name, with the text to write there first.
    pub(super) file: Option<(PathBuf, String)>,
    /// The level of the server that the agent is to start, whether given now or installed.
    pub(super) level: Option<ToolLevel>,
    /// Why it lacks the tools to ask, if it was to have them.
    pub(super) note: Option<String>,
}

/// An agent that is about to start.
pub(super) struct Grantee<'a> {
    pub(super) agent: &'a Agent,
    pub(super) arguments: &'a [String],
    pub(super) directory: &'a Path,
    pub(super) environment: &'a mut LaunchEnvironment,
}

impl Grantee<'_> {
    /// The agent gets `level`, or what `install` has given it if that is more.
    pub(super) fn grant(mut self, level: Option<ToolLevel>, home: &Home) -> Grant {
        self.drop_inherited();
        let Some(level) = level else { return Grant::default() };
        self.try_grant(level, home).unwrap_or_else(|why| Grant {
            note: (level == ToolLevel::Ask)
                .then(|| format!("It was given no tools to ask with, since {why}.")),
            ..Grant::default()
        })
    }

    /// The error is a clause.
    fn try_grant(&mut self, level: ToolLevel, home: &Home) -> Result<Grant, String> {
        let Agent { name, product, tools, .. } = self.agent;
        let tools = tools.as_ref().ok_or_else(|| format!("{product} cannot approve a server"))?;
        let at_launch = tools.at_launch.filter(|_| !tools.is_ruled_out(self.arguments));
        let wants_only_named =
            self.arguments.iter().any(|word| Some(word.as_str()) == tools.only_named);
        match self.registered(tools) {
            Registered::Theirs => {
                return Err(format!("its settings or arguments have a '{SERVER}' of their own"));
            }
            // A server given at launch would replace the installed one, which can ask.
            Registered::Ours if level == ToolLevel::Reply || at_launch.is_none() => {
                let starts_it = !wants_only_named && !tools.is_ruled_out(self.arguments);
                return Ok(Grant {
                    level: starts_it.then_some(ToolLevel::Ask),
                    ..Grant::default()
                });
            }
            _ if level == ToolLevel::Reply && wants_only_named => return Ok(Grant::default()),
            _ => {}
        }
        let remedy = format!("Run `{TMT} install {name} --allow=ask`, and restart it");
        let at_launch = at_launch.ok_or_else(|| match tools.at_launch {
            Some(_) => "its arguments leave no way to add a server".to_owned(),
            None => format!("{product} takes no server at launch. {remedy}"),
        })?;
        let program = detach::own_executable();
        // Run our own file by its real name: under another tool's, we would take that tool's
        // spelling.
        let entry =
            tools.entry(&program.canonicalize().unwrap_or(program).to_string_lossy(), level);
        let mut grant = Grant { level: Some(level), ..Grant::default() };
        match at_launch {
            AtLaunch::Arguments(words) => {
                grant.arguments = crate::agent::Launch::fill(words, &tools.inline(entry))
            }
            AtLaunch::Variable(name) => {
                let add =
                    |settings: &mut Document| settings.set(&tools.format.path(), &entry.into());
                if !self.edit_variable(name, add) {
                    return Err(format!("{name} is no JSON object"));
                }
            }
            AtLaunch::Extension(option) => {
                let module = extension(entry);
                let path = home.path().join(format!(
                    "extensions/{:016x}/tmt-tools.js",
                    fingerprint(module.as_bytes())
                ));
                grant.arguments = vec![option.into(), path.to_string_lossy().into_owned()];
                grant.file = Some((path, module));
            }
        }
        Ok(grant)
    }

    /// Removes the server that the caller was given from the variables that this agent inherits.
    fn drop_inherited(&mut self) {
        if let Some(Tools { at_launch: Some(AtLaunch::Variable(variable)), format, .. }) =
            self.agent.tools
        {
            self.edit_variable(variable, |settings| {
                format.registered(settings.text()) == Registered::Ours
                    && settings.remove(&format.path())
            });
        }
    }

    /// Changes the settings that a variable holds. False if they stay as they are.
    fn edit_variable(&mut self, name: &str, change: impl FnOnce(&mut Document) -> bool) -> bool {
        let text = self.environment.get(name).unwrap_or_default();
        let Some(Ok(mut settings)) = text.to_str().map(Document::parse_relaxed) else {
            return false;
        };
        let is_changed = change(&mut settings);
        if is_changed {
            self.environment.variables.retain(|(own, _)| own != name);
            self.environment.variables.push((name.into(), settings.text().into()));
        }
        is_changed
    }

    /// Who has the server's name already, in its arguments or any of its settings.
    fn registered(&self, tools: &Tools) -> Registered {
        let read = |path: &Path| {
            let bytes = input::read_file(path, MAX_FILE_BYTES).ok()?;
            String::from_utf8(bytes).ok().filter(|text| text.contains(SERVER))
        };
        let users_file = self.agent.server_file_in(&|name| self.environment.get(name));
        let projects =
            self.directory.ancestors().map(|directory| directory.join(tools.project_file));
        let mut others: Vec<String> = projects
            .filter(|path| Some(path) != users_file.as_ref())
            .filter_map(|path| read(&path))
            .collect();
        for word in self.arguments {
            // An argument may be settings, or the path of some.
            let value = word
                .split_once('=')
                .filter(|_| word.starts_with('-'))
                .map_or(&**word, |(_, value)| value);
            let is_file = value.ends_with(".json");
            let file = is_file.then(|| read(&self.directory.join(value.trim_start_matches('@'))));
            others.push(file.flatten().unwrap_or_else(|| value.to_owned()));
        }
        if let Some(AtLaunch::Variable(variable)) = tools.at_launch {
            others.extend(self.environment.get(variable).and_then(|text| text.into_string().ok()));
        }
        let users = users_file.and_then(|path| read(&path)).unwrap_or_default();
        others.extend(self.for_project(&users));
        if others.iter().any(|text| tools.format.registered(text) != Registered::Nobody) {
            return Registered::Theirs;
        }
        tools.format.registered(&users)
    }

    /// What the user's file says of this project alone, as Claude Code's does.
    fn for_project(&self, users: &str) -> Vec<String> {
        let Ok(users) = Json::parse(users) else { return Vec::new() };
        let settings =
            |directory: &Path| Some(users.at(&["projects", directory.to_str()?])?.compact());
        self.directory.ancestors().filter_map(settings).collect()
    }
}

/// The extension that gives Pi our server. A server of that name in Pi's own files wins over it.
fn extension(entry: Object) -> String {
    let entry = Json::from(entry).compact();
    format!(
        "export default function (pi) {{\n  pi.registerMcpServer?.(\"{SERVER}\", {entry});\n}}\n"
    )
}
