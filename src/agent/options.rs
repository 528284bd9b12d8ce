//! Each agent's command-line options: which are lasting settings, which give a first prompt or
//! choose a conversation, and what else is needed to start the agent as its user would.

use super::scales::{self, Scale};

/// Each list is of words with spaces between. An option that is in none takes one value.
#[derive(Clone, Copy)]
pub(crate) struct OptionSpec {
    /// Options that take no value. Nor does one that starts with `--no-` or `--dangerously-`.
    switches: &'static str,
    /// Options that take every word up to the next option.
    lists: &'static str,
    /// Options and subcommands that choose the conversation.
    conversation: &'static str,
    /// Options that give the first message, or a part of it.
    prompt: &'static str,
    /// A bare word is a first message, although we give ours by an option.
    word_is_prompt: bool,
    /// Options that matter only at the first start, and are left out on resuming.
    once: &'static str,
    /// The agent overwrites its command line with a title, so its arguments cannot be read.
    pub(crate) hidden: bool,
    /// The variables, beside those of its directory, that choose its sandbox or its rules.
    pub(crate) variables: &'static str,
    /// The variables that it sets for its commands, which an agent started by one must not inherit.
    pub(crate) marks: &'static str,
    /// The option that keeps the agent out of a shared daemon, which has another pane's variables.
    pub(crate) no_daemon: Option<&'static str>,
    /// The files whose instructions our addition to its system prompt would displace: the first in
    /// its own directory, the second in a project.
    pub(crate) instructions: Option<(&'static str, &'static str)>,
    pub(super) scales: &'static [Scale],
}

impl OptionSpec {
    pub(crate) const NONE: OptionSpec = OptionSpec {
        switches: "",
        lists: "",
        conversation: "",
        prompt: "",
        word_is_prompt: false,
        once: "",
        hidden: false,
        variables: "",
        marks: "",
        no_daemon: None,
        instructions: None,
        scales: &[],
    };
}

pub(super) const CLAUDE: OptionSpec = OptionSpec {
    switches: "--allow-account-switch --allow-dangerously-skip-permissions --ax-screen-reader \
        --bare --brief --chrome -c --continue --disable-slash-commands --fork-session --ide \
        --exclude-dynamic-system-prompt-sections --restricted --safe-mode --strict-mcp-config \
        --tmux --verbose",
    lists: "--add-dir --allowedTools --allowed-tools --betas --disallowedTools --disallowed-tools \
        --file --mcp-config --tools",
    conversation: "-c --continue -r --resume --session-id --fork-session --from-pr --teleport",
    once: "-w --worktree --tmux --file",
    marks: "CLAUDE_PID CLAUDE_EFFORT CLAUDE_PROJECT_DIR CLAUDE_ENV_FILE CLAUDE_CODE_ENTRYPOINT \
        CLAUDE_CODE_EXECPATH CLAUDE_CODE_CHILD_* CLAUDE_CODE_MESSAGING_* CLAUDE_CODE_PERSONS_* \
        CLAUDE_CODE_SESSION_ATTENDED CLAUDE_CODE_STARTER_* AI_AGENT",
    scales: scales::CLAUDE,
    ..OptionSpec::NONE
};

pub(super) const CODEX: OptionSpec = OptionSpec {
    switches: "--strict-config --cloud --oss --approve-for-me --worktree --search --full-auto \
        --yolo --last --all",
    lists: "-i --image",
    conversation: "resume fork --last --all",
    prompt: "-i --image",
    once: "--worktree",
    marks: "CODEX_VERSION CODEX_CI CODEX_SESSION_ID CODEX_TOOL_CALL_ID CODEX_MANAGED_* \
        CODEX_SANDBOX* CODEX_APPLY_PATCH_*",
    no_daemon: Some("--no-daemon"),
    instructions: Some(("config.toml", ".codex/config.toml")),
    scales: scales::CODEX,
    ..OptionSpec::NONE
};

pub(super) const GEMINI: OptionSpec = OptionSpec {
    switches: "-d --debug --skip-trust -s --sandbox -y --yolo --screen-reader --raw-output \
        --accept-raw-output-risk",
    lists: "--policy --admin-policy --allowed-mcp-server-names --allowed-tools -e --extensions \
        --include-directories",
    conversation: "-r --resume --session-id --session-file",
    prompt: "-i --prompt-interactive",
    word_is_prompt: true,
    once: "-w --worktree",
    variables: "GEMINI_SANDBOX SEATBELT_PROFILE GEMINI_CLI_SYSTEM_SETTINGS_PATH",
    marks: "GEMINI_CLI_IN_SHELL GEMINI_CLI_NO_RELAUNCH GEMINI_SESSION_ID",
    scales: scales::GEMINI,
    ..OptionSpec::NONE
};

pub(super) const QWEN: OptionSpec = OptionSpec {
    switches: "--telemetry --telemetry-log-prompts -d --debug --bare --safe-mode --insecure \
        --chat-recording -s --sandbox -y --yolo --experimental-lsp --restore-ask-user-question \
        --openai-logging --screen-reader -c --continue --fork-session",
    conversation: "-c --continue -r --resume --session-id --fork-session",
    prompt: "-i --prompt-interactive",
    word_is_prompt: true,
    once: "--worktree",
    lists: "--fallback-model --allowed-mcp-server-names --allowed-tools -e --extensions \
        --include-directories --add-dir --core-tools --exclude-tools --disabled-slash-commands",
    variables: "QWEN_SANDBOX SEATBELT_PROFILE QWEN_CODE_SYSTEM_SETTINGS_PATH",
    marks: "QWEN_CODE QWEN_CODE_AGENT_ID QWEN_CODE_CLI QWEN_CODE_LAUNCHER_PID QWEN_CODE_MANAGED_* \
        QWEN_CODE_MESSAGING_* QWEN_CODE_MODEL* QWEN_CODE_NO_RELAUNCH QWEN_CODE_PRIVATE_* \
        QWEN_CODE_PROJECT_DIR QWEN_CODE_PROMPT_ID QWEN_CODE_SESSION_ID QWEN_CODE_STARTUP_VERSION",
    scales: scales::QWEN,
    ..OptionSpec::NONE
};

pub(super) const OPENCODE: OptionSpec = OptionSpec {
    switches: "-c --continue --fork --auto",
    conversation: "-c --continue -s --session --fork",
    prompt: "--prompt",
    variables: "OPENCODE_CONFIG OPENCODE_CONFIG_DIR OPENCODE_PERMISSION",
    marks: "OPENCODE_PID",
    scales: scales::OPENCODE,
    ..OptionSpec::NONE
};

pub(super) const PI: OptionSpec = OptionSpec {
    switches: "-c --continue -r --resume -nt -nbt -ne -ns -np -nc -na -a --approve --offline \
        --verbose",
    conversation: "-c --continue -r --resume --session --session-id --fork",
    marks: "PI_CODING_AGENT PI_MODEL PI_PROVIDER PI_REASONING_LEVEL PI_SESSION_FILE PI_SESSION_ID",
    instructions: Some(("APPEND_SYSTEM.md", ".pi/APPEND_SYSTEM.md")),
    hidden: true,
    ..OptionSpec::NONE
};

pub(super) const COPILOT: OptionSpec = OptionSpec {
    switches: "--continue --plan --autopilot --allow-all --allow-all-tools --yolo",
    conversation: "-r --resume --continue --session-id --connect",
    prompt: "-i --interactive --attachment",
    once: "-n --name",
    marks: "COPILOT_CLI COPILOT_CLI_BINARY_VERSION COPILOT_CLI_RESOLVED_DIST_DIR \
        COPILOT_LOADER_PID COPILOT_AGENT_SESSION_ID",
    scales: scales::COPILOT,
    ..OptionSpec::NONE
};

pub(super) const KIMI: OptionSpec = OptionSpec {
    switches: "-c --continue -y --yolo --auto --plan",
    conversation: "-S --session -c --continue",
    // A conversation keeps the agent definition that it began with, and refuses another.
    once: "--agent --agent-file",
    scales: scales::KIMI,
    hidden: true,
    ..OptionSpec::NONE
};

/// An agent's arguments, sorted by whether they outlast its first start.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Sorted {
    /// The arguments to give again when the agent is resumed.
    pub(crate) lasting: Vec<String>,
    pub(crate) chooses_conversation: bool,
    pub(crate) has_prompt: bool,
}

impl OptionSpec {
    /// The three lists are those of [`Launch`](super::Launch), which count without being repeated here.
    pub(super) fn sort(
        &self,
        arguments: &[String],
        [first_prompt, preset_id, resume]: [&[&str]; 3],
    ) -> Sorted {
        let mut sorted = Sorted::default();
        let word_is_prompt = first_prompt == ["{}"] || self.word_is_prompt;
        for taken in self.groups(arguments) {
            let Some(word) = taken.first() else { continue };
            let name = word.split('=').next().unwrap_or_default();
            let is_option = word.starts_with('-') && word != "--";
            let leads = |list: &[&str]| {
                is_option && list.first().is_some_and(|first| first.split('=').next() == Some(name))
            };
            if has(self.conversation, name) || leads(resume) || leads(preset_id) {
                sorted.chooses_conversation = true;
            } else if has(self.prompt, name)
                || leads(first_prompt)
                || (!is_option && word_is_prompt)
            {
                sorted.has_prompt = true;
            } else if !has(self.once, name) {
                sorted.lasting.extend_from_slice(taken);
            }
        }
        sorted
    }

    /// Each option with its values, and each bare word.
    pub(super) fn groups<'a>(&self, arguments: &'a [String]) -> Vec<&'a [String]> {
        let (mut groups, mut rest) = (Vec::new(), arguments);
        while let Some(word) = rest.first() {
            let length = if word == "--" { rest.len() } else { 1 + self.values_in(rest) };
            let (taken, after) = rest.split_at(length);
            groups.push(taken);
            rest = after;
        }
        groups
    }

    /// How many of the words after the first belong to it.
    fn values_in(&self, words: &[String]) -> usize {
        let Some((word, after)) = words.split_first() else { return 0 };
        let following = after.iter().take_while(|later| !is_option_shaped(later)).count();
        let is_switch = has(self.switches, word)
            || word.starts_with("--no-")
            || word.starts_with("--dangerously-");
        let takes_value = word.starts_with('-') || has(self.conversation, word);
        if !takes_value || is_switch || word.contains('=') {
            0
        } else if has(self.lists, word) {
            following
        } else {
            following.min(1)
        }
    }
}

/// A value may start with a hyphen too, as a list in a system prompt does.
fn is_option_shaped(word: &str) -> bool {
    word.starts_with('-')
        && !word.split('=').next().unwrap_or_default().contains(char::is_whitespace)
}

pub(super) fn has(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_settings_last() {
        for (line, lasting) in [
            ("claude|--model|opus|fix it", "--model|opus"),
            ("claude|fix it|--verbose", "--verbose"),
            ("claude|--dangerously-skip-permissions|fix it", "--dangerously-skip-permissions"),
            ("claude|-c|fix it", ""),
            ("claude|--resume|id|--add-dir|a|b c|--tools|", "--add-dir|a|b c|--tools|"),
            ("claude|--resume|--model=opus|--|--fix it", "--model=opus"),
            ("claude|--append-system-prompt|- be brief", "--append-system-prompt|- be brief"),
            ("codex|-c|a=1|resume|id|--no-daemon|fix it", "-c|a=1|--no-daemon"),
            ("codex|resume|--last|-m|o3", "-m|o3"),
            ("gemini|-y|fix it|-m|pro", "-y|-m|pro"),
            ("qwen|-i|fix it|-y", "-y"),
            ("opencode|project|--prompt|fix it|-s|id", "project"),
            ("pi|-ne|@file|fix it", "-ne"),
            ("copilot|--resume=id|--allow-tool|a|b|-i|fix it", "--allow-tool|a|b"),
            ("kimi|--agent-file|a.md|-y|-S|id", "-y"),
        ] {
            let words: Vec<String> = line.split('|').map(String::from).collect();
            let launch = crate::agent::named(&words[0]).unwrap().launch;
            assert_eq!(launch.sort(&words[1..]).lasting.join("|"), lasting, "{line}");
        }
    }
}
