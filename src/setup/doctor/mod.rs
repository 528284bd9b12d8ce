//! Looking over everything that has to be right for agents to reach each other. It repairs nothing.

pub(crate) mod agents;
pub(crate) mod homes;
pub(crate) mod panes;

use super::programs;
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::mux::{self, MuxFailure};
use crate::program::{TMT, VERSION, sandbox_hint};
use crate::store::Store;

crate::word_enum! {
    pub(crate) enum Severity {
        Ok = "ok",
        /// Nothing is broken, but there is something to know or to choose.
        Note = "note",
        Problem = "problem",
    }
}

pub(crate) struct Check {
    pub(crate) subject: &'static str,
    pub(crate) status: Severity,
    pub(crate) message: String,
    pub(crate) fix: Option<String>,
}

/// What a group of checks is about.
#[derive(Clone, Copy)]
pub(crate) struct Subject(pub &'static str);

impl Subject {
    pub(crate) fn ok(self, message: impl Into<String>) -> Check {
        Check { subject: self.0, status: Severity::Ok, message: message.into(), fix: None }
    }

    pub(crate) fn note(self, message: impl Into<String>, fix: impl Into<String>) -> Check {
        Check { status: Severity::Note, fix: Some(fix.into()), ..self.ok(message) }
    }

    pub(crate) fn problem(self, message: impl Into<String>, fix: impl Into<String>) -> Check {
        Check { status: Severity::Problem, ..self.note(message, fix) }
    }

    /// A failed check from an error, whose last sentence is the next step.
    pub(crate) fn failed(self, error: Error) -> Check {
        match error.message.rsplit_once(". ") {
            Some((cause, next_step)) => self.problem(format!("{cause}."), next_step),
            None => self.problem(&error.message, "Correct that, and run this again."),
        }
    }
}

pub(crate) fn program() -> Check {
    const PROGRAM: Subject = Subject("program");
    match programs::path_problem() {
        None => PROGRAM.ok(format!("{TMT} {VERSION} is {}", programs::own_path().display())),
        Some((problem, remedy)) => PROGRAM.problem(problem, remedy),
    }
}

pub(crate) const TMUX: Subject = Subject("tmux");

pub(crate) fn tmux() -> Check {
    match mux::tmux_version() {
        Ok((version, true)) => TMUX.ok(version),
        Ok((version, false)) => {
            TMUX.problem(format!("{version} is too old."), "Install tmux 3.2 or later.")
        }
        Err(failure) => TMUX.failed(failure.into()),
    }
}

pub(crate) fn no_server() -> Check {
    Check { status: Severity::Note, ..TMUX.failed(MuxFailure::NoServer.into()) }
}

const STORE: Subject = Subject("store");

pub(crate) fn store(store: &Store) -> Check {
    let path = store.path().display().to_string();
    let unwritable = |problem| {
        let fix = || "Check its owner and mode, or point TMUX_TEAM_HOME elsewhere.".into();
        STORE.problem(problem, sandbox_hint().unwrap_or_else(fix))
    };
    if !store.exists() {
        let nearest = store.home().path().ancestors().find(|it| it.exists());
        return if nearest.is_some_and(|directory| {
            directory.is_dir() && crate::sys::files::is_writable(directory)
        }) {
            STORE.ok(format!("{path} will be made when it is first needed"))
        } else {
            unwritable(format!("{path} cannot be made."))
        };
    }
    let verdict: Result<Option<String>> = store.read(|tx| tx.value("PRAGMA quick_check(1)", &[]));
    match verdict {
        Err(error) => STORE.failed(error),
        Ok(Some(fault)) if fault != "ok" => STORE.problem(
            format!("{path} is damaged: {}", fault.replace('\n', " ")),
            crate::store::RESTORE,
        ),
        Ok(_) if !store.is_writable() => unwritable(format!("{path} cannot be written.")),
        Ok(_) => STORE.ok(format!("{path} is sound")),
    }
}

pub(crate) fn config(store: &Store, directory: &std::path::Path) -> Vec<Check> {
    const CONFIG: Subject = Subject("config");
    let settings = match Settings::for_directory(store.home(), directory) {
        Ok(settings) => settings,
        Err(error) => return vec![CONFIG.failed(error)],
    };
    let submit = if settings.submits_when_ready() {
        CONFIG.ok("submit is auto")
    } else {
        let delay = settings.paste_enter_delay().as_millis();
        CONFIG.note(
            format!("Enter follows each paste after a fixed {delay} ms."),
            format!(
                "Recommended: `{TMT} config set submit auto --global` waits only for the agent."
            ),
        )
    };
    let guard = if settings.guards_direct_sends() {
        CONFIG.ok("delivery.guard is on: nothing is typed at a dialog or over a draft")
    } else {
        CONFIG.note(
            "delivery.guard is off: a message may answer a dialog or submit a draft.",
            format!("Run `{TMT} config set delivery.guard on --global`."),
        )
    };
    vec![submit, guard]
}
