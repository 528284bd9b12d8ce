//! Agents that a person has declared to run on a host: in a container or behind ssh, shown in a
//! pane here.
//!
//! The pane's foreground job, such as `ssh`, is the agent's *carrier*, and stands in for its
//! process. What the agent's own files would say is in a directory that its link keeps up to date.
//! No path that the carrier's variables name is ever read.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use super::{AgentState, Published};
use crate::json::{Json, Object};
use crate::object;
use crate::store::Home;
use crate::sys::clock::EpochMs;
use crate::sys::process_table::{self, Instance};
use crate::sys::{files, input, random};

const DIRECTORY: &str = "declared";
const DECLARATION: &str = "declaration";
const REPORT: &str = "report";
/// The file that is touched at every message from the far side. That is too often to be watched.
const HEARD: &str = "heard";
const MAX_FILE_BYTES: usize = 64 << 10;
/// While a request is open, the far side reports this often even with no news.
pub(crate) const REPORT_EVERY: Duration = Duration::from_millis(400);
/// How long a report counts as current. It is less than a transcript is ever allowed to lag, so a
/// silent link is not taken for an empty transcript.
const CURRENT_FOR: Duration = Duration::from_millis(1200);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Declaration {
    pub(crate) name: String,
    /// Its type's name.
    pub(crate) agent: String,
    pub(crate) host: String,
    /// The pane's endpoint, as text.
    pub(crate) pane: String,
    pub(crate) first_process: Instance,
}

/// What was last heard of a declared agent. Its times are by our clock.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct DeclaredState {
    pub(crate) published: Published,
    pub(crate) idle_since: Option<EpochMs>,
    pub(crate) expects_transcript: bool,
    /// A process that may be the agent is running on the host.
    pub(crate) is_there: bool,
    /// Such a process has run on the host under this carrier.
    pub(crate) was_there: bool,
    /// When it appeared, if that was after its carrier's link was opened.
    pub(crate) came_at: Option<EpochMs>,
    /// Why the link is down.
    pub(crate) fault: Option<String>,
}

/// The directory of one declared pane.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Declared(PathBuf);

impl Declared {
    pub(crate) fn in_home(home: &Home, pane_pid: i32) -> Declared {
        Declared(home.run(DIRECTORY).join(pane_pid.to_string()))
    }

    /// For code that has only a pane's first process.
    pub(super) fn at(pane_pid: i32) -> Option<Declared> {
        static HOME: OnceLock<Option<Home>> = OnceLock::new();
        let home = HOME.get_or_init(|| Home::unchecked().ok());
        Some(Declared::in_home(home.as_ref()?, pane_pid))
    }

    pub(crate) fn all(home: &Home) -> Vec<Declared> {
        let entries = fs::read_dir(home.run(DIRECTORY)).into_iter().flatten().flatten();
        entries.map(|entry| Declared(entry.path())).collect()
    }

    pub(crate) fn directory(&self) -> &Path {
        &self.0
    }

    pub(crate) fn declare(&self, declaration: &Declaration) -> io::Result<()> {
        let Declaration { name, agent, host, pane, first_process } = declaration;
        let keys = object! { "name": name, "agent": agent, "host": host, "pane": pane }
            .with("pid", first_process.pid)
            .with("start", first_process.start);
        self.write(DECLARATION, &Json::from(keys).compact())
    }

    /// The pane's declaration, or `None` once the pane has ended.
    pub(crate) fn declaration(&self) -> Option<Declaration> {
        let keys = self.read(DECLARATION)?;
        let text = |key| Some(keys.get(key)?.as_str()?.to_owned());
        let first = process_table::get(keys.get("pid")?.as_i64()?.try_into().ok()?)?;
        let is_same = Some(first.start.0) == keys.get("start")?.as_i64() && !first.zombie;
        is_same.then_some(Declaration {
            name: text("name")?,
            agent: text("agent")?,
            host: text("host")?,
            pane: text("pane")?,
            first_process: first.instance(),
        })
    }

    pub(crate) fn remove(&self) {
        // The declaration goes first, since the other files are ignored without it.
        let _ = fs::remove_file(self.0.join(DECLARATION));
        let _ = fs::remove_dir_all(&self.0);
    }

    pub(crate) fn report_file(&self) -> PathBuf {
        self.0.join(REPORT)
    }

    pub(crate) fn report(&self) -> DeclaredState {
        let Some(keys) = self.read(REPORT) else { return DeclaredState::default() };
        let text = |key| keys.get(key)?.as_str();
        let is_set = |key| keys.get(key).and_then(Json::as_bool) == Some(true);
        DeclaredState {
            published: Published {
                state: text("state").and_then(AgentState::from_word),
                session_id: text("conversation").map(String::from),
            },
            idle_since: keys.get("idleSince").and_then(Json::as_i64),
            expects_transcript: is_set("expectsTranscript"),
            is_there: is_set("isThere"),
            was_there: is_set("wasThere"),
            came_at: keys.get("cameAt").and_then(Json::as_i64),
            fault: text("fault").map(String::from),
        }
    }

    pub(crate) fn set_report(&self, report: &DeclaredState) -> io::Result<()> {
        self.write(REPORT, &Json::from(report.to_json()).compact())
    }

    pub(crate) fn forget_report(&self) {
        [REPORT, HEARD].iter().for_each(|name| drop(fs::remove_file(self.0.join(name))));
    }

    pub(crate) fn note_heard(&self) -> io::Result<()> {
        let mut options = OpenOptions::new();
        files::open_private(&self.0.join(HEARD), options.write(true).create(true))?.write_all(b"!")
    }

    /// Whether the far side was heard lately, so that the report and the transcript's copy are up
    /// to date.
    pub(crate) fn is_current(&self) -> bool {
        files::age(&self.0.join(HEARD)).is_some_and(|age| age < CURRENT_FOR)
    }

    /// Replaces a file whole. The far side can say it all again, so nothing is synced.
    pub(crate) fn write(&self, name: &str, text: &str) -> io::Result<()> {
        let draft = self.0.join(format!(".{}", random::hex::<4>()));
        files::open_private(&draft, OpenOptions::new().write(true).create_new(true))?
            .write_all(text.as_bytes())
            .and_then(|()| fs::rename(&draft, self.0.join(name)))
            .inspect_err(|_| drop(fs::remove_file(&draft)))
    }

    fn read(&self, name: &str) -> Option<Json> {
        let bytes = input::read_file(&self.0.join(name), MAX_FILE_BYTES).ok()?;
        Json::parse(str::from_utf8(&bytes).ok()?).ok()
    }
}

impl DeclaredState {
    /// Whether the agent's process has ended. Its carrier may still be running.
    pub(crate) fn has_exited(&self) -> bool {
        self.was_there && !self.is_there && self.fault.is_none()
    }

    pub(crate) fn to_json(&self) -> Object {
        object! {
            "state": self.published.state,
            "conversation": self.published.session_id.as_ref(),
            "idleSince": self.idle_since,
            "expectsTranscript": self.expects_transcript,
            "isThere": self.is_there,
            "wasThere": self.was_there,
            "cameAt": self.came_at,
            "fault": self.fault.as_ref(),
        }
    }
}

/// Whether the far side says that the agent which is declared in this pane has ended.
pub(crate) fn has_exited(pane_pid: i32) -> bool {
    Declared::at(pane_pid)
        .is_some_and(|declared| declared.report().has_exited() && declared.declaration().is_some())
}
