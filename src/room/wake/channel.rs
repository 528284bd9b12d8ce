//! The agents' own ways to take a prompt: Claude Code's socket, and `codex queue`.

use std::path::{Path, PathBuf};
use std::process::Command;

use miniserde::{Deserialize, Serialize};

use super::Failure;
use crate::agent::transcript::Search;
use crate::agent::{Running, codex};
use crate::json::Json;
use crate::object;
use crate::room::Caller;
use crate::store::home::user_home;
use crate::sys::clock::Deadline;
use crate::sys::environment::{on_path, path_variable, variable};
use crate::sys::spawn::{self, RunError};
use crate::sys::{input, socket};
use crate::text::first_line;

const CLAUDE_MS: u64 = 2000;
const CODEX_MS: u64 = 10_000;
/// What Codex says when it has queued nothing: an unknown thread, a wrapper that adds
/// `--no-daemon`, and a version with no queue.
const CODEX_REFUSALS: [&str; 3] =
    ["no rollout found", "cannot be used with", "unexpected argument"];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Channel {
    #[serde(rename = "kind")]
    pub kind: Kind,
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
pub enum Kind {
    #[serde(rename = "Claude")]
    Claude,
    #[serde(rename = "Codex")]
    Codex,
}

impl std::fmt::Debug for Channel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.kind.fmt(f)
    }
}

impl Channel {
    /// The caller's channel, unless it plainly would not wake it.
    pub fn find(caller: &Caller, running: Option<Running>) -> Option<Channel> {
        let directory = |moved, usual| {
            path_variable(moved)
                .or_else(|| running?.directory())
                .or_else(|| Some(user_home().ok()?.join(usual)))
        };
        match caller.agent? {
            "claude" => {
                let place = variable("CLAUDE_CODE_MESSAGING_SOCKET")?;
                let key = variable("CLAUDE_CODE_MESSAGING_TOKEN")?;
                let refused = directory("CLAUDE_CONFIG_DIR", ".claude")
                    .is_some_and(|it| refuses_inbound(&it));
                (!refused).then_some(Channel { kind: Kind::Claude, place, key, search_path: None })
            }
            "codex" => {
                let (home, key) = (directory("CODEX_HOME", ".codex")?, caller.session.clone()?);
                let search_path = variable("PATH")?;
                let (place, search_path) = (home.to_str()?.into(), Some(search_path));
                let search =
                    Search { agent: &codex::AGENT, root: home, cwd: PathBuf::new(), since: None };
                let known = on_path("codex").is_some() && search.by_id(&key).is_some();
                known.then_some(Channel { kind: Kind::Codex, place, key, search_path })
            }
            _ => None,
        }
    }

    pub fn is_there(&self) -> bool {
        Path::new(&self.place).exists()
    }

    /// `steers` asks Claude Code to read it at its next tool, not after its turn.
    pub(super) fn send(&self, text: &str, steers: bool) -> Result<(), Failure> {
        match self.kind {
            Kind::Claude => self.send_to_claude(text, steers),
            Kind::Codex => self.send_to_codex(text),
        }
    }

    fn send_to_claude(&self, text: &str, steers: bool) -> Result<(), Failure> {
        let auth = object! { "type": "auth", "token": &self.key };
        let prompt =
            object! { "type": "user", "message": object! { "role": "user", "content": text } }
                .with_some("priority", steers.then_some("next"));
        let lines = format!("{}\n{}\n", Json::from(auth).compact(), Json::from(prompt).compact());
        let stream = socket::connect(Path::new(&self.place)).map_err(|error| {
            Failure::Certain(format!("cannot reach Claude Code's socket: {error}"))
        })?;
        socket::write_all(&stream, lines.as_bytes(), Deadline::after_ms(CLAUDE_MS)).map_err(
            |error| Failure::Uncertain(format!("writing to Claude Code's socket failed: {error}")),
        )
    }

    fn send_to_codex(&self, text: &str) -> Result<(), Failure> {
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
        match spawn::start(&mut command).and_then(|it| it.finish(b"", 1 << 20, deadline)) {
            Ok(finished) if finished.success => Ok(()),
            Ok(finished) => {
                let said = String::from_utf8_lossy(&[finished.stderr, finished.stdout].concat())
                    .into_owned();
                let failure = if CODEX_REFUSALS.iter().any(|it| said.contains(it)) {
                    Failure::Certain
                } else {
                    Failure::Uncertain
                };
                Err(failure(format!("codex queue failed: {}", first_line(&said, 200))))
            }
            Err(RunError::NotStarted(error)) => {
                Err(Failure::Certain(format!("cannot run codex: {error}")))
            }
            Err(_) => Err(Failure::Uncertain("codex queue did not end within 10 s".into())),
        }
    }
}

/// With this setting, Claude Code discards what comes through its socket, and does not say so.
fn refuses_inbound(directory: &Path) -> bool {
    let text = input::read_file(&directory.join("settings.json"), 4 << 20).unwrap_or_default();
    let settings = Json::parse(&String::from_utf8_lossy(&text)).unwrap_or(Json::Null);
    settings.get("crossSessionInbound").and_then(Json::as_str) == Some("refuse")
}
