//! An agent's command line, from its spec.

use std::path::{Path, PathBuf};

use super::introduction;
use crate::agent::{Agent, Launch, SystemPrompt};
use crate::json::Json;
use crate::sys::{input, random};

#[derive(Clone, Default)]
pub(crate) struct CommandLine {
    pub(crate) argv: Vec<String>,
    /// The conversation that it will be in, where we choose that.
    pub(crate) conversation: Option<String>,
    /// A file that it names, with the text to write there first.
    pub(crate) file: Option<(PathBuf, String)>,
    /// It begins with a turn.
    pub(crate) has_prompt: bool,
}

/// For a new conversation. `file` is where the introduction may be put.
pub(crate) fn fresh(
    agent: &Agent,
    arguments: &[String],
    introduction: Option<&str>,
    file: &Path,
) -> CommandLine {
    let (launch, sorted) = (&agent.launch, agent.launch.sort(arguments));
    let mut line = CommandLine {
        argv: vec![program(agent).into()],
        has_prompt: sorted.has_prompt,
        ..CommandLine::default()
    };
    let is_new = !sorted.chooses_conversation;
    if is_new && !launch.preset_id.is_empty() {
        let id = line.conversation.insert(random::uuid());
        line.argv.extend(Launch::fill(launch.preset_id, id));
    }
    let mut arguments = arguments.to_vec();
    if let Some(text) = introduction
        && !add_system_prompt(agent, &mut arguments, text)
        && is_new
    {
        match launch.system_prompt {
            // Its other ways to choose a definition start with the same word.
            Some(SystemPrompt::File(option))
                if !arguments.iter().any(|it| it.starts_with(option.trim_end_matches("-file"))) =>
            {
                line.argv.extend([option.into(), file.to_string_lossy().into_owned()]);
                line.file = Some((file.to_owned(), introduction::as_definition(text)));
            }
            _ if !sorted.has_prompt && !launch.first_prompt.is_empty() => {
                line.argv
                    .extend(Launch::fill(launch.first_prompt, &introduction::as_message(text)));
                line.has_prompt = true;
            }
            _ => {}
        }
    }
    line.argv.append(&mut arguments);
    line
}

/// For the conversation with this id. `None` if the agent cannot resume one.
pub(crate) fn resume_argv(
    agent: &Agent,
    id: &str,
    arguments: &[String],
    introduction: Option<&str>,
) -> Option<Vec<String>> {
    // An id that reads as an option was never one of the agent's.
    if agent.launch.resume.is_empty() || id.starts_with('-') {
        return None;
    }
    let mut arguments = agent.launch.sort(arguments).lasting;
    if let Some(text) = introduction {
        add_system_prompt(agent, &mut arguments, text);
    }
    Some([vec![program(agent).into()], Launch::fill(agent.launch.resume, id), arguments].concat())
}

/// Empty if the spec names none.
pub(crate) fn program(agent: &Agent) -> &'static str {
    match agent.launch.program {
        "" => agent.processes.programs.first().copied().unwrap_or_default(),
        program => program,
    }
}

/// False if the agent takes none on its command line, or if ours would displace the user's.
fn add_system_prompt(agent: &Agent, arguments: &mut Vec<String>, text: &str) -> bool {
    let ours = match agent.launch.system_prompt {
        Some(SystemPrompt::Text(option)) => {
            if let Some(at) = arguments.iter().position(|it| it.starts_with(option)) {
                let value = match arguments.get(at).and_then(|it| it.strip_prefix(option)) {
                    Some("") => arguments.get_mut(at + 1),
                    Some(rest) if rest.starts_with('=') => arguments.get_mut(at),
                    _ => None,
                };
                // Pi takes the path of a file there too.
                let Some(value) = value.filter(|it| !Path::new(it).is_file()) else { return false };
                *value += &format!("\n\n{text}");
                return true;
            }
            [option.to_owned(), text.to_owned()]
        }
        Some(SystemPrompt::Setting(key)) => {
            if arguments.iter().any(|it| it.contains(key)) || is_configured(agent, key) {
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

fn is_configured(agent: &Agent, key: &str) -> bool {
    let Some(directory) = agent.directory_in(|name| std::env::var_os(name)) else { return false };
    let settings = input::read_file(&directory.join("config.toml"), 1 << 20).unwrap_or_default();
    String::from_utf8_lossy(&settings).lines().any(|line| line.trim_start().starts_with(key))
}
