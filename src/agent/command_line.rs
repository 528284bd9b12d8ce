//! A process's arguments, in the terms by which agents and shells are recognised.

use std::path::Path;

const INTERPRETERS: [&str; 11] =
    ["node", "nodejs", "bun", "bunx", "deno", "npx", "npm", "pnpm", "python", "ruby", "perl"];
/// The options of interpreters that take the next argument for their value.
const VALUE_OPTIONS: [&str; 7] = ["-r", "--require", "--import", "--loader", "-W", "-X", "-o"];
/// Programs that show a terminal whose processes are not their own children.
const REMOTE_TERMINALS: [&str; 18] = [
    "ssh",
    "autossh",
    "mosh",
    "mosh-client",
    "et",
    "tsh",
    "docker",
    "podman",
    "nerdctl",
    "kubectl",
    "lxc",
    "incus",
    "machinectl",
    "tmux",
    "screen",
    "zellij",
    "dtach",
    "abduco",
];
/// Programs that may hold a terminal in one window while the keys go to another.
const WINDOWED: [&str; 8] = ["vi", "vim", "nvim", "emacs", "mc", "screen", "tmux", "zellij"];
/// Cursor and Grok both install a link of this name.
const SHARED_NAME: &str = "agent";

/// How an agent's processes are told from others.
#[derive(Clone, Copy)]
pub(crate) struct Processes {
    /// The names of the program, or of the script that an interpreter runs, in lower case.
    pub(crate) programs: &'static [&'static str],
    /// Like `programs`, but a program's name need only have the word in it: `codex-x86_64`.
    pub(crate) words: &'static [&'static str],
    /// Parts of the path of the program or script.
    pub(crate) paths: &'static [&'static str],
    /// Helper programs that the rules above would take for the agent.
    pub(crate) except_programs: &'static [&'static str],
    /// The options and subcommands with which it runs without a composer.
    pub(crate) headless_options: &'static [&'static str],
    pub(crate) headless_commands: &'static [&'static str],
}

impl Processes {
    pub(crate) const NONE: Processes = Processes {
        programs: &[],
        words: &[],
        paths: &[],
        except_programs: &[],
        headless_options: &[],
        headless_commands: &[],
    };

    pub(super) fn include(&self, line: &ProcessCommand) -> bool {
        let (program, script) = (line.program.as_str(), line.script());
        if self.except_programs.contains(&program) {
            return false;
        }
        // Anyone's script may have a name that several programs share.
        let script_name = Some(last_component(script)).filter(|name| *name != SHARED_NAME);
        let script_name = script_name.unwrap_or_default();
        self.programs.iter().any(|&name| name == program || name.eq_ignore_ascii_case(script_name))
            || self.words.iter().any(|&word| line.has_word(word) || word == script_name)
            || self.paths.iter().any(|part| line.path.contains(part) || script.contains(part))
    }

    pub(super) fn is_headless(&self, line: &ProcessCommand) -> bool {
        line.own_arguments().iter().take_while(|&&word| word != "--").any(|word| {
            let option = word.split('=').next().unwrap_or(word);
            self.headless_options.contains(&option) || self.headless_commands.contains(word)
        })
    }
}

pub(crate) struct ProcessCommand<'a> {
    /// The first argument as it was given.
    pub(crate) path: &'a str,
    /// The last component of `path`, in lower case.
    pub(crate) program: String,
    arguments: Vec<&'a str>,
    /// Which argument is the script.
    script: Option<usize>,
}

impl<'a> ProcessCommand<'a> {
    pub(crate) fn new(argv: &'a [String]) -> ProcessCommand<'a> {
        let mut words: Vec<&str> = argv.iter().map(String::as_str).collect();
        // A program that retitles itself, as `npm exec NAME` does, leaves one string.
        if let [title] = words[..]
            && !title.starts_with('/')
        {
            words = title.split(' ').collect();
        }
        let mut words = words.into_iter();
        let path = words.next().unwrap_or_default();
        // A login shell has a dash before its name.
        let program = last_component(path).trim_start_matches('-').to_ascii_lowercase();
        let mut line = ProcessCommand { path, program, arguments: words.collect(), script: None };
        line.script = line.find_script();
        line
    }

    /// Whether the program's name has `word` in it, between word boundaries.
    pub(crate) fn has_word(&self, word: &str) -> bool {
        self.program.split(|c: char| !c.is_alphanumeric() && c != '_').any(|part| part == word)
    }

    pub(crate) fn has_shared_name(&self) -> bool {
        self.program == SHARED_NAME
    }

    /// Whether the program runs scripts, as `python3.12` and shells do.
    pub(crate) fn is_interpreter(&self) -> bool {
        let name = self.program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        INTERPRETERS.contains(&name) || is_shell(&self.program)
    }

    pub(crate) fn is_remote_terminal(&self) -> bool {
        REMOTE_TERMINALS.contains(&self.program.as_str())
    }

    pub(crate) fn has_own_windows(&self) -> bool {
        WINDOWED.iter().any(|name| self.has_word(name))
    }

    /// The script or package that an interpreter runs. Later arguments are the script's own, so
    /// `node build.js src/gemini` is no agent.
    pub(crate) fn script(&self) -> &'a str {
        self.script.and_then(|index| self.arguments.get(index)).copied().unwrap_or_default()
    }

    /// The arguments of the script, or of the program if it runs none.
    pub(super) fn own_arguments(&self) -> &[&'a str] {
        self.arguments.get(self.script.map_or(0, |index| index + 1)..).unwrap_or_default()
    }

    fn find_script(&self) -> Option<usize> {
        if !self.is_interpreter() {
            return None;
        }
        let mut arguments = self.arguments.iter().enumerate();
        while let Some((index, &word)) = arguments.next() {
            if VALUE_OPTIONS.contains(&word) {
                arguments.next();
            } else if word.starts_with('-') && !word.starts_with("--") && word.ends_with('c') {
                // What follows `-c` is code, and may mention anything.
                return None;
            } else if !word.starts_with('-') && !matches!(word, "exec" | "run" | "x" | "dlx") {
                return Some(index);
            }
        }
        None
    }

    /// Whether this is a shell that takes its commands from the terminal.
    pub(crate) fn is_interactive_shell(&self) -> bool {
        match (self.program.as_str(), self.arguments.as_slice()) {
            ("busybox", [applet, arguments @ ..]) => is_prompting_shell(applet, arguments),
            _ if last_component(self.script()) == "xonsh" => {
                is_prompting_shell("xonsh", self.own_arguments())
            }
            (program, arguments) => is_prompting_shell(program, arguments),
        }
    }

    /// As `is_interactive_shell`, by the executable `file`, for a shell that a link or a title
    /// renames.
    pub(crate) fn is_interactive_shell_in(&self, file: &Path) -> bool {
        is_prompting_shell(last_component(&file.to_string_lossy()), &self.arguments)
    }
}

fn last_component(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

const SHELLS: &str = "sh bash rbash zsh rzsh fish dash ash hush ksh rksh mksh oksh loksh pdksh yash \
    posh osh ysh csh bsd-csh tcsh nu elvish xonsh murex pwsh";
const SHELL_VALUE_OPTIONS: [&str; 5] =
    ["--rcfile", "--init-file", "--init-command", "--emulate", "-C"];

/// Whether this is a shell's name, perhaps with a version or a build: `bash-5.2`, `zsh-static`.
pub(super) fn is_shell(program: &str) -> bool {
    let name = program.strip_suffix("-static").unwrap_or(program);
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || ".-".contains(c));
    SHELLS.split(' ').any(|shell| shell == name)
}

/// Whether this is a shell that is given neither a command nor a script.
pub(super) fn is_prompting_shell(program: &str, arguments: &[&str]) -> bool {
    if !is_shell(program) {
        return false;
    }
    let mut arguments = arguments.iter();
    while let Some(&argument) = arguments.next() {
        if SHELL_VALUE_OPTIONS.contains(&argument) {
            arguments.next();
        } else if !argument.starts_with("--") {
            let Some(letters) = argument.strip_prefix(['-', '+']) else { return false };
            if letters.contains('c') {
                return false;
            }
            // With `-s` the shell reads its input, and the operands are only parameters.
            if letters.contains('s') {
                return true;
            }
            if letters.ends_with(['o', 'O']) {
                arguments.next();
            }
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::recognise;

    fn argv(line: &str) -> Vec<String> {
        line.split('|').map(str::to_owned).collect()
    }

    #[test]
    fn agents_are_recognised_however_they_were_installed() {
        for (line, name) in [
            ("claude|--resume", "claude"),
            ("/Users/a b/bin/Claude", "claude"),
            ("/h/.local/share/claude/versions/2.1.358", "claude"),
            ("node|/lib/@anthropic-ai/claude-code/cli.js", "claude"),
            ("/x/bin/.opencode", "opencode"),
            ("/x/codex-x86_64-unknown-linux-musl", "codex"),
            ("node|/x/.bin/codex|--no-daemon", "codex"),
            ("agent", "cursor"),
            ("/x/cursor-agent|--use-system-ca|/x/index.js", "cursor"),
            ("agy|-i|ask claude", "antigravity"),
            ("node|--max-old-space-size=8192|/x/.bin/gemini", "gemini"),
            ("npm exec @google/gemini-cli@latest", "gemini"),
            ("npx|-y|@google/gemini-cli", "gemini"),
            ("bun|/x/@oh-my-pi/pi-coding-agent/dist/cli.js", "omp"),
            ("bun|/h/.bun/bin/omp", "omp"),
            ("node|/x/pi-coding-agent/dist/cli.js", "pi"),
            ("pi", "pi"),
            ("node|--require|/x/hook.js|/x/bin/gemini", "gemini"),
            ("/usr/bin/python3.12|/h/.local/bin/kimi", "kimi"),
            ("/bin/bash|/x/bin/codex", "codex"),
            ("/h/.grok/bin/agent", "grok"),
            ("copilot", "copilot"),
        ] {
            assert_eq!(recognise(&argv(line)).map(|agent| agent.name), Some(name), "{line}");
        }
    }

    #[test]
    fn a_mention_of_an_agent_is_none() {
        for line in [
            "",
            "vim|src/gemini",
            "man|claude",
            "node|build.js|/x/gemini",
            "/opt/claude/bin/vim",
            "claudette",
            "ssh-agent",
            "pip",
            "codex-code-mode-host",
            "sh|-c|claude",
            "bash|-lc|claude",
            "node|agent",
            "node|gemini.js",
        ] {
            assert_eq!(recognise(&argv(line)), None, "{line}");
        }
    }

    #[test]
    fn a_shell_with_a_script_is_not_at_a_prompt() {
        let interactive = |line| ProcessCommand::new(&argv(line)).is_interactive_shell();
        for line in [
            "-zsh",
            "/bin/bash|--norc|-il",
            "bash|--rcfile|rc",
            "sh|-s|a",
            "fish",
            "rbash",
            "bash-5.2",
            "zsh-static",
            "ksh93",
            "busybox|ash",
            "python3|/bin/xonsh",
            "bash|-is|a",
            "bash|-eo|vi",
            "bash|+O|extglob",
            "zsh|--emulate|sh",
            "pwsh|-NoProfile|-NoLogo",
        ] {
            assert!(interactive(line), "{line}");
        }
        for line in [
            "sh|-c|cat",
            "bash|-lc|cat",
            "bash|run.sh",
            "python3",
            "ssh|host",
            "bash|-eo|pipefail|run.sh",
            "busybox|cat",
            "sha256",
        ] {
            assert!(!interactive(line), "{line}");
        }
    }
}
