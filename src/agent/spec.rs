//! All that is known of one agent, as data. A built-in agent's file fills in an [`Agent`], and so
//! does a user's `agents/NAME.json`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use super::command_line::Processes;
use super::options::{OptionSpec, Sorted};
use super::reader::ScreenRules;
use super::setup::Setup;
use super::tools::{ServerFile, ToolClient, Tools};

#[derive(Clone, Copy)]
pub struct Agent {
    /// The type name that users write and JSON carries.
    pub name: &'static str,
    /// What its makers call it.
    pub(crate) product: &'static str,
    pub(crate) processes: Processes,
    /// The beginnings of the titles that it gives its pane. A title outlives its agent, so it
    /// counts only together with the agent's composer.
    pub(crate) titles: &'static [&'static str],
    /// Its own directory, below the home directory.
    pub directory: &'static str,
    /// The variables that move that directory, each with the path below its value. The first that
    /// is set wins.
    pub(crate) directory_variables: &'static [(&'static str, &'static str)],
    /// The variable that is `1` in the commands that it runs.
    pub(crate) marker_variable: Option<&'static str>,
    /// The variable that names the conversation in the commands that it runs.
    pub(crate) session_variable: Option<&'static str>,
    /// `None` if its screens are not known, so that its pane is read like any other program's.
    pub(crate) screen: Option<&'static ScreenRules>,
    /// How long after showing a paste the agent still takes Enter for a part of it.
    pub(crate) paste_settles_in: Duration,
    pub(crate) shortcuts: Shortcuts,
    /// The characters that may not reach its model as they were pasted.
    pub(crate) paste_alters: &'static [char],
    /// A pasted `@word` is known to reach its model as it is, and to attach no file.
    pub(crate) paste_keeps_mentions: bool,
    /// It takes an `@` in the middle of a word for a mention too.
    pub(crate) finds_mentions_in_words: bool,
    /// The most bytes that are pasted as one message. A composer grows slow with more, or puts them
    /// in a file.
    pub(crate) paste_limit: usize,
    /// The agent asks its user before every command, whatever its rules, so `ask` has it run none.
    pub(crate) answers_in_chat: bool,
    /// A message that is submitted while it works makes it drop the response that it is writing.
    pub(crate) enter_aborts_response: bool,
    /// The most bytes of a command's output that its shell tool passes on whole.
    pub(crate) output_limit: usize,
    /// Its model gets a command's output as a terminal shows it, with spaces for tabs.
    pub(crate) renders_output: bool,
    /// The name of its transcript format.
    pub transcript: Option<&'static str>,
    pub launch: Launch,
    /// How the agent begins a new conversation. `None` if that is not known.
    pub(crate) clearing: Option<Clearing>,
    pub(crate) channel: Option<NativeChannel>,
    /// How long the agent's shell tool waits for a command. `None` if for ever, or not known.
    pub(crate) shell_timeout: Option<Duration>,
    pub(crate) tool_client: ToolClient,
    pub(crate) setup: Setup,
    /// `None` if it cannot use our MCP server without asking its user each time.
    pub(crate) tools: Option<Tools>,
}

/// How to start it. In a list of arguments, `{}` stands for the value, and an empty list means that
/// the agent has no such option.
#[derive(Clone, Copy)]
pub struct Launch {
    pub program: &'static str,
    /// Gives an interactive session its first message.
    pub(crate) first_prompt: &'static [&'static str],
    pub(crate) system_prompt: Option<SystemPrompt>,
    /// Gives a new conversation an id of our choosing, a UUID.
    pub(crate) preset_id: &'static [&'static str],
    /// Continues the conversation with an id. These go first, since some are subcommands.
    pub(crate) resume: &'static [&'static str],
    /// The agent shows its composer before it has loaded the resumed conversation, and answers an
    /// early message without that history.
    pub(crate) resumes_late: bool,
    pub(crate) options: OptionSpec,
}

/// How an agent is made to begin a new conversation, and what shows that it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Clearing {
    /// The command to paste into the composer and submit.
    pub(crate) command: &'static str,
    /// The sign on the screen. An agent that publishes its conversation's id must show a new id
    /// instead.
    pub(crate) proof: ClearedSign,
    /// How long after the proof the agent may still drop a message.
    pub(crate) settles_in: Duration,
}

/// Words on the screen of a conversation in which nothing has been said.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ClearedSign {
    /// Words below which only the composer starts with a prompt.
    Banner(&'static str),
    /// Words that the composer follows directly.
    Notice(&'static str),
}

impl Clearing {
    pub(super) const fn by(command: &'static str, proof: ClearedSign) -> Clearing {
        Clearing { command, proof, settles_in: Duration::ZERO }
    }
}

/// How to add to its system prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SystemPrompt {
    /// This option takes the text.
    Text(&'static str),
    /// This option takes the path of an agent definition.
    File(&'static str),
    /// `-c KEY=VALUE` with this key takes the text, as a TOML string.
    Setting(&'static str),
}

crate::word_enum! {
    /// The text that its composer takes for a command, even with a space in front.
    pub enum Shortcuts {
        None = "none",
        Bang = "bang",
        BangOrSlash = "bang-or-slash",
        /// Any word that starts with a slash opens a menu, and the menu may take the Enter.
        SlashWord = "slash-word",
    }
}

/// A way to give it a message without typing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NativeChannel {
    ClaudeSocket,
    CodexQueue,
}

impl Launch {
    pub(crate) const BLANK: Launch = Launch {
        program: "",
        first_prompt: &[],
        system_prompt: None,
        preset_id: &[],
        resume: &[],
        resumes_late: false,
        options: OptionSpec::NONE,
    };

    /// One of the lists of arguments, with `value` in place of `{}`.
    pub(crate) fn fill(arguments: &[&str], value: &str) -> Vec<String> {
        arguments.iter().map(|argument| argument.replace("{}", value)).collect()
    }

    /// Tells the settings among these arguments from a first prompt and a choice of conversation.
    pub(crate) fn sort(&self, arguments: &[String]) -> Sorted {
        self.options.sort(arguments, [self.first_prompt, self.preset_id, self.resume])
    }
}

impl Agent {
    pub(crate) const BLANK: Agent = Agent {
        name: "",
        product: "",
        processes: Processes::NONE,
        titles: &[],
        directory: "",
        directory_variables: &[],
        marker_variable: None,
        session_variable: None,
        screen: None,
        paste_settles_in: Duration::from_millis(50),
        shortcuts: Shortcuts::BangOrSlash,
        paste_alters: &['\t'],
        paste_keeps_mentions: false,
        finds_mentions_in_words: false,
        paste_limit: 64 << 10,
        answers_in_chat: false,
        enter_aborts_response: false,
        output_limit: 8 << 10,
        renders_output: false,
        transcript: None,
        launch: Launch::BLANK,
        clearing: None,
        channel: None,
        shell_timeout: None,
        tool_client: ToolClient::UNKNOWN,
        setup: Setup::NONE,
        tools: None,
    };

    /// The command line that starts an interactive session with `prompt` as its first message.
    /// `None` if it takes none.
    pub(crate) fn launch_argv(&self, prompt: &str) -> Option<Vec<String>> {
        if self.launch.first_prompt.is_empty() {
            return None;
        }
        let mut argv = vec![self.launch.program.to_owned()];
        argv.extend(Launch::fill(self.launch.first_prompt, prompt));
        Some(argv)
    }

    /// Its directory for a process whose environment is read by `variable`.
    pub(crate) fn directory_in(
        &self,
        variable: impl Fn(&str) -> Option<OsString>,
    ) -> Option<PathBuf> {
        let path = |name| variable(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        for (name, below) in self.directory_variables {
            if let Some(mut moved) = path(name) {
                if let Ok(in_home) = moved.strip_prefix("~") {
                    moved = path("HOME")?.join(in_home);
                }
                return Some(if below.is_empty() { moved } else { moved.join(below) });
            }
        }
        Some(path("HOME")?.join(self.directory))
    }

    /// Its user's file of MCP servers, for such a process.
    pub(crate) fn server_file_in(
        &self,
        variable: &dyn Fn(&str) -> Option<OsString>,
    ) -> Option<PathBuf> {
        let path = |name| variable(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let is_moved = self.directory_variables.iter().any(|(name, _)| path(name).is_some());
        Some(match self.tools?.file {
            ServerFile::HomeUnlessMoved(name) if !is_moved => path("HOME")?.join(name),
            ServerFile::Own(name) | ServerFile::HomeUnlessMoved(name) => {
                self.directory_in(variable)?.join(name)
            }
            ServerFile::Config(name) => {
                path("XDG_CONFIG_HOME").or_else(|| Some(path("HOME")?.join(".config")))?.join(name)
            }
        })
    }

    /// Whether its composer would take `text` for a command even with a space in front.
    pub(crate) fn is_unsafe_payload(&self, text: &str) -> bool {
        match self.shortcuts {
            Shortcuts::None => false,
            Shortcuts::Bang => text.trim_start().starts_with('!'),
            Shortcuts::BangOrSlash => text.trim_start().starts_with(['!', '/']),
            Shortcuts::SlashWord => {
                text.split_whitespace().any(|word| word.starts_with('/') && word.len() > 1)
            }
        }
    }
}

impl PartialEq for Agent {
    fn eq(&self, other: &Agent) -> bool {
        self.name == other.name
    }
}

impl Eq for Agent {}

impl std::fmt::Debug for Agent {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.name)
    }
}
