//! The agents' own ways to take a prompt: Claude Code's socket, and `codex queue`.

use std::path::{Path, PathBuf};
use std::process::Command;

use miniserde::{Deserialize, Serialize};

use super::transcript::Search;
use super::{Agent, NativeChannel, RunningAgent};
use crate::json::Json;
use crate::object;
use crate::sys::clock::Deadline;
use crate::sys::environment::{Variables, on_path};
use crate::sys::spawn::{self, RunError};
use crate::sys::{input, process_table, socket};
use crate::text::{fingerprint, first_line};

const CLAUDE_MS: u64 = 2000;
const CODEX_MS: u64 = 10_000;
/// What Codex says when it has queued nothing: an unknown thread, a wrapper that adds
/// `--no-daemon`, and a version with no queue.
const CODEX_REFUSALS: [&str; 3] =
    ["no rollout found", "cannot be used with", "unexpected argument"];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Channel {
    #[serde(rename = "kind")]
    pub(crate) kind: ChannelKind,
    /// Claude Code's socket, or Codex's directory.
    #[serde(rename = "place")]
    place: String,
    /// Claude Code's secret token, or Codex's thread.
    #[serde(rename = "key")]
    key: String,
    /// Where the member finds `codex`, which the sender may not.
    #[serde(rename = "search_path")]
    search_path: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum ChannelKind {
    #[serde(rename = "Claude")]
    Claude,
    #[serde(rename = "Codex")]
    Codex,
}

/// Why a channel did not take a prompt.
pub(crate) enum ChannelFailure {
    Unsent(String),
    /// The prompt may have arrived.
    Uncertain(String),
}

impl std::fmt::Debug for Channel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.kind.fmt(f)
    }
}

impl Channel {
    /// The channel of the agent that is running this command, unless a prompt there would not wake
    /// it.
    pub(crate) fn of_caller(
        variables: &Variables,
        agent: &'static Agent,
        session: Option<&str>,
        running: Option<RunningAgent>,
    ) -> Option<Channel> {
        let directory = agent.directory_in(|name| {
            let is_moved = name != "HOME";
            let own = variables.get(name).filter(|value| is_moved && !value.is_empty());
            own.or_else(|| running.map_or(variables.get(name), |found| found.variable(name)))
        });
        match agent.channel? {
            NativeChannel::ClaudeSocket => {
                let place = variables.text("CLAUDE_CODE_MESSAGING_SOCKET")?;
                let key = variables.text("CLAUDE_CODE_MESSAGING_TOKEN")?;
                let channel = Channel { kind: ChannelKind::Claude, place, key, search_path: None };
                inbox_accepts(&directory?, running).then_some(channel)
            }
            NativeChannel::CodexQueue => {
                let (home, key) = (directory?, session?.to_owned());
                let (place, search_path) = (home.to_str()?.into(), Some(variables.text("PATH")?));
                let search = Search {
                    agent,
                    root: home,
                    cwd: PathBuf::new(),
                    since: None,
                    is_of_copies: false,
                };
                let known = on_path("codex").is_some() && search.by_id(&key).is_some();
                known.then_some(Channel { kind: ChannelKind::Codex, place, key, search_path })
            }
        }
    }

    /// Tells channels apart without giving away a token.
    pub(crate) fn fingerprint(&self) -> String {
        let thread = if self.kind == ChannelKind::Codex { self.key.as_str() } else { "" };
        format!("{:016x}", fingerprint(format!("{} {thread}", self.place).as_bytes()))
    }

    pub(crate) fn is_there(&self) -> bool {
        Path::new(&self.place).exists()
    }

    /// Sends a prompt. With `steers`, Claude Code reads it at its next tool call, not after its
    /// turn.
    pub(crate) fn send(&self, text: &str, steers: bool) -> Result<(), ChannelFailure> {
        match self.kind {
            ChannelKind::Claude => self.send_to_claude(text, steers),
            ChannelKind::Codex => self.send_to_codex(text),
        }
    }

    fn send_to_claude(&self, text: &str, steers: bool) -> Result<(), ChannelFailure> {
        let auth = object! { "type": "auth", "token": &self.key };
        let prompt =
            object! { "type": "user", "message": object! { "role": "user", "content": text } }
                .with_some("priority", steers.then_some("next"));
        let lines = format!("{}\n{}\n", Json::from(auth).compact(), Json::from(prompt).compact());
        let stream = socket::connect(Path::new(&self.place)).map_err(|error| {
            ChannelFailure::Unsent(format!("cannot reach Claude Code's socket: {error}"))
        })?;
        socket::write_all(&stream, lines.as_bytes(), Deadline::after_ms(CLAUDE_MS)).map_err(
            |error| {
                ChannelFailure::Uncertain(format!(
                    "writing to Claude Code's socket failed: {error}"
                ))
            },
        )
    }

    fn send_to_codex(&self, text: &str) -> Result<(), ChannelFailure> {
        let mut command = Command::new("codex");
        command
            .args(["queue", "--thread", &self.key, "--message", text])
            .env("CODEX_HOME", &self.place);
        command.envs(self.search_path.iter().map(|path| ("PATH", path)));
        // A daemon that this starts would hand the sender's identity to every later command.
        let is_ours = |name: &str| {
            name.starts_with("CLAUDE") || name.starts_with("TT_") || name == "CODEX_THREAD_ID"
        };
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_ours))
        {
            command.env_remove(name);
        }
        let deadline = Deadline::after_ms(CODEX_MS);
        match spawn::start(&mut command).and_then(|child| child.finish(b"", 1 << 20, deadline)) {
            Ok(finished) if finished.success => Ok(()),
            Ok(finished) => {
                let said = String::from_utf8_lossy(&[finished.stderr, finished.stdout].concat())
                    .into_owned();
                let failure = if CODEX_REFUSALS.iter().any(|refusal| said.contains(refusal)) {
                    ChannelFailure::Unsent
                } else {
                    ChannelFailure::Uncertain
                };
                Err(failure(format!("codex queue failed: {}", first_line(&said, 200))))
            }
            Err(RunError::NotStarted(error)) => {
                Err(ChannelFailure::Unsent(format!("cannot run codex: {error}")))
            }
            Err(_) => Err(ChannelFailure::Uncertain("codex queue did not end within 10 s".into())),
        }
    }
}

/// Whether Claude Code will take a prompt from its socket. It may silently drop one, or hold it
/// behind a dialog, as it does by default where its permission checks are, or can be, bypassed.
fn inbox_accepts(directory: &Path, running: Option<RunningAgent>) -> bool {
    let arguments = running.map(|found| process_table::argv(found.pid)).unwrap_or_default();
    let mut paths = vec![directory.join("settings.json")];
    if let Some(project) = running.and_then(|it| it.cwd()) {
        let names = ["settings.json", "settings.local.json"];
        paths.extend(names.map(|name| project.join(".claude").join(name)));
    }
    let read = |path: &PathBuf| {
        let bytes = input::read_file(path, 4 << 20).ok()?;
        Json::parse(&crate::text::decode_file(bytes)?).ok()
    };
    let settings: Vec<Json> = paths.iter().filter_map(read).collect();
    let values = |path: &[&str]| -> Vec<&str> {
        settings.iter().filter_map(|file| file.at(path)?.as_str()).collect()
    };
    // Settings on the command line outrank the files, and are not read here.
    if arguments
        .iter()
        .any(|argument| argument == "--settings" || argument.starts_with("--settings="))
    {
        return false;
    }
    let inbound = values(&["crossSessionInbound"]);
    if !inbound.is_empty() {
        return inbound.iter().all(|value| *value == "accept");
    }
    let bypasses = |word: &str| {
        word.ends_with("dangerously-skip-permissions") || word.ends_with("bypassPermissions")
    };
    !arguments.iter().any(|argument| bypasses(argument))
        && !values(&["permissions", "defaultMode"]).into_iter().any(bypasses)
}
