//! An agent's command line, from its spec.

use std::path::{Path, PathBuf};

use super::environment::LaunchEnvironment;
use super::introduction;
use crate::agent::{Agent, Launch, SystemPrompt};
use crate::json::Json;
use crate::sys::{input, random};
use crate::text::shell_word;

const CODEX_SYSTEM_SETTINGS: &str = "/etc/codex";

#[derive(Clone, Default)]
pub(crate) struct LaunchCommand {
    pub(crate) argv: Vec<String>,
    /// The id of the agent's conversation, where we choose that.
    pub(crate) conversation: Option<String>,
    /// The files that the command line names, each with the text to write there first.
    pub(crate) files: Vec<(PathBuf, String)>,
    /// The command line gives the agent a first prompt.
    pub(crate) has_prompt: bool,
    /// The agent's introduction, where a new conversation of the same process would lack it.
    pub(crate) introduction: Option<String>,
    /// The agent is to start our MCP server.
    pub(crate) has_server: bool,
}

/// What an agent is told about itself, and what decides how.
pub(super) struct Introduction<'a> {
    pub(super) text: &'a str,
    /// The file to write it to, for an agent that takes a file.
    pub(super) file: PathBuf,
    pub(super) directory: &'a Path,
    pub(super) environment: &'a LaunchEnvironment,
}

/// For a new conversation.
pub(super) fn fresh(
    agent: &Agent,
    arguments: &[String],
    introduction: Option<&Introduction>,
) -> LaunchCommand {
    let (launch, sorted) = (&agent.launch, agent.launch.sort(arguments));
    let mut line = LaunchCommand {
        argv: vec![program(agent).into()],
        has_prompt: sorted.has_prompt,
        ..LaunchCommand::default()
    };
    let is_new = !sorted.chooses_conversation;
    if is_new && !launch.preset_id.is_empty() {
        let id = line.conversation.insert(random::uuid());
        line.argv.extend(Launch::fill(launch.preset_id, id));
    }
    let mut arguments = arguments.to_vec();
    if let Some(introduction) = introduction
        && !add_system_prompt(agent, &mut arguments, introduction)
    {
        line.introduction = Some(introduction.text.into());
    }
    if let Some(introduction) = introduction.filter(|_| is_new && line.introduction.is_some()) {
        let Introduction { text, file, .. } = introduction;
        match launch.system_prompt {
            // The agent's other options that choose a definition start with the same word.
            Some(SystemPrompt::File(option))
                if !arguments
                    .iter()
                    .any(|argument| argument.starts_with(option.trim_end_matches("-file"))) =>
            {
                line.argv.extend([option.into(), file.to_string_lossy().into_owned()]);
                line.files.push((file.to_owned(), introduction::as_definition(text)));
            }
            _ if !sorted.has_prompt && !launch.first_prompt.is_empty() => {
                line.argv
                    .extend(Launch::fill(launch.first_prompt, &introduction::as_message(text)));
                line.has_prompt = true;
            }
            _ => {}
        }
    }
    line.argv.extend(no_daemon(agent, &arguments));
    line.argv.append(&mut arguments);
    line
}

/// For the conversation with this id. `None` if the agent cannot resume one.
pub(super) fn resumed(
    agent: &Agent,
    id: &str,
    arguments: &[String],
    introduction: Option<&Introduction>,
) -> Option<LaunchCommand> {
    // An id that reads as an option was never one of the agent's.
    if agent.launch.resume.is_empty() || id.starts_with('-') {
        return None;
    }
    let mut argv = [vec![program(agent).into()], Launch::fill(agent.launch.resume, id)].concat();
    let mut arguments = agent.launch.sort(arguments).lasting;
    let mut line = LaunchCommand { conversation: Some(id.to_owned()), ..LaunchCommand::default() };
    if let Some(introduction) = introduction {
        if !add_system_prompt(agent, &mut arguments, introduction) {
            line.introduction = Some(introduction.text.into());
        }
        argv.extend(no_daemon(agent, &arguments));
    }
    argv.append(&mut arguments);
    Some(LaunchCommand { argv, ..line })
}

fn no_daemon(agent: &Agent, arguments: &[String]) -> Option<String> {
    let option = agent.launch.options.no_daemon.map(String::from);
    option.filter(|_| !stays_out_of_daemon(agent, arguments))
}

/// Whether these arguments already keep Codex out of its shared daemon. Instructions on the command
/// line do so too, and a remote Codex has no daemon.
pub(super) fn stays_out_of_daemon(agent: &Agent, arguments: &[String]) -> bool {
    let Some(option) = agent.launch.options.no_daemon else { return false };
    let mut names = arguments.iter().filter_map(|word| word.split('=').next());
    names.any(|name| [option, "developer_instructions", "--remote", "--cloud"].contains(&name))
}

pub(crate) fn shell_line(argv: &[String]) -> String {
    argv.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
}

/// The agent's program. Empty if the spec names none.
pub(crate) fn program(agent: &Agent) -> &'static str {
    match agent.launch.program {
        "" => agent.processes.programs.first().copied().unwrap_or_default(),
        program => program,
    }
}

/// Adds the introduction to the system prompt. False if the agent takes none on its command line,
/// or if ours would displace the user's.
fn add_system_prompt(
    agent: &Agent,
    arguments: &mut Vec<String>,
    introduction: &Introduction,
) -> bool {
    let text = introduction.text;
    let ours = match agent.launch.system_prompt {
        Some(SystemPrompt::Text(option)) => {
            if let Some(at) = arguments.iter().position(|argument| argument.starts_with(option)) {
                let value =
                    match arguments.get(at).and_then(|argument| argument.strip_prefix(option)) {
                        Some("") => arguments.get_mut(at + 1),
                        Some(rest) if rest.starts_with('=') => arguments.get_mut(at),
                        _ => None,
                    };
                // Pi takes the path of a file there too.
                let Some(value) = value.filter(|path| !Path::new(path).is_file()) else {
                    return false;
                };
                *value += &format!("\n\n{text}");
                return true;
            }
            if introduction.own_files(agent).iter().any(|file| file.exists()) {
                return false;
            }
            [option.to_owned(), text.to_owned()]
        }
        Some(SystemPrompt::Setting(key)) => {
            if arguments.iter().any(|argument| argument.contains(key))
                || introduction.displaces(agent, key)
            {
                return false;
            }
            // A JSON string is a TOML string too.
            ["-c".to_owned(), format!("{key}={}", Json::from(text).compact())]
        }
        Some(SystemPrompt::File(_)) | None => return false,
    };
    arguments.splice(..0, ours);
    true
}

impl Introduction<'_> {
    /// Where the user's and the project's own instructions may be.
    fn own_files(&self, agent: &Agent) -> Vec<PathBuf> {
        let Some((users, projects)) = agent.launch.options.instructions else { return Vec::new() };
        let own = agent.directory_in(|name| self.environment.get(name));
        let above = self.directory.ancestors().map(|directory| directory.join(projects));
        own.map(|own| own.join(users)).into_iter().chain(above).collect()
    }

    /// Whether a settings file has this key. A profile's file lies beside the user's.
    fn displaces(&self, agent: &Agent, key: &str) -> bool {
        let mut files = self.own_files(agent);
        let own = agent.directory_in(|name| self.environment.get(name));
        for directory in own.into_iter().chain([CODEX_SYSTEM_SETTINGS.into()]) {
            let found = std::fs::read_dir(directory).into_iter().flatten().flatten();
            let found = found.map(|entry| entry.path());
            files.extend(found.filter(|path| path.extension() == Some("toml".as_ref())));
        }
        files.iter().filter_map(|path| input::read_file(path, 4 << 20).ok()).any(|settings| {
            let is_set = |line: &str| line.split('#').next().is_some_and(|code| code.contains(key));
            String::from_utf8_lossy(&settings).lines().any(is_set)
        })
    }
}
