//! Watching agents that were just started, until each is ready, is at a dialog or has died.

use std::time::{Duration, Instant};

use super::SPAWN_FAILED;
use crate::agent::secrets;
use crate::error::{Error, INTERRUPTED, Result, TIMEOUT};
use crate::exchange::toolset;
use crate::mux::{self, Endpoint, Extent, MuxFailure};
use crate::peer::record::{self, SERVER_HOLD};
use crate::peer::status::{Activity, Observer, PaneStatus};
use crate::peer::{self, Settling};
use crate::program::TMT;
use crate::send::outcome::AGENT_AT_DIALOG;
use crate::store::Home;
use crate::sys::clock::Deadline;
use crate::sys::poll;
use crate::text::shell_word;

const QUICKEST_LOOK: Duration = Duration::from_millis(8);
const SLOWEST_LOOK: Duration = Duration::from_millis(40);
/// A composer that lasts this long is no half-drawn screen.
const READY_HOLD: Duration = Duration::from_millis(25);
/// An agent shows its composer a moment before it submits the first message.
const PROMPT_HOLD: Duration = Duration::from_secs(2);
/// An agent gives its model the tools a moment after it has listed them.
const TOOLS_HOLD: Duration = Duration::from_millis(150);
/// A banner that is still being drawn looks like a dialog too.
const DIALOG_HOLD: Duration = Duration::from_millis(1500);
/// How long to wait for a resumed conversation's last message, which may never show as written.
const HISTORY_HOLD: Duration = Duration::from_secs(20);
/// How long a new pane may show our own program before the agent.
const LAUNCH_TIME: Duration = Duration::from_millis(300);
/// How many of a message's last letters and digits are looked for.
const TAIL_CHARS: usize = 16;
const LAST_LINES: usize = 20;

pub(crate) struct Starting<'a> {
    name: &'a str,
    pane: &'a Endpoint,
    observer: Observer<'a>,
    /// The turn of its first message has yet to be seen.
    expects_turn: bool,
    /// The end of its conversation, until that has been on its screen.
    expects_text: Option<String>,
    /// The home in which the agent's MCP server will announce itself, until it has. A request that
    /// came sooner would tell the agent to run a command.
    expects_server: Option<&'a Home>,
    /// When its model will have the tools that its server has announced.
    tools_due: Deadline,
    secrets: secrets::Given,
    /// `name` is no target, and its pane is closed unless it is ready or at a dialog.
    is_one_off: bool,
    settling: Settling,
    latest: Option<PaneStatus>,
    /// When the agent will count as ready, if it stays as it is.
    due: Deadline,
    pub(crate) ending: Option<Ending>,
}

pub(crate) enum Ending {
    Ready,
    /// The agent is running, but is not ready.
    Stuck(Error),
    Died(Error),
}

impl<'a> Starting<'a> {
    pub(crate) fn new(
        home: &'a Home,
        name: &'a str,
        pane: &'a Endpoint,
        has_prompt: bool,
    ) -> Starting<'a> {
        Starting {
            name,
            pane,
            observer: Observer::new(home, pane),
            expects_turn: has_prompt,
            expects_text: None,
            expects_server: None,
            tools_due: Deadline::after_ms(0),
            secrets: secrets::Given::default(),
            is_one_off: false,
            settling: Settling::default(),
            latest: None,
            due: Deadline::Never,
            ending: None,
        }
    }

    /// The agent counts as ready only once the end of this message has been drawn.
    pub(crate) fn showing(self, message: Option<String>) -> Starting<'a> {
        let tail = |text: String| {
            let letters = letters(&text);
            let skipped = letters.chars().count().saturating_sub(TAIL_CHARS);
            letters.chars().skip(skipped).collect()
        };
        Starting { expects_text: message.map(tail), ..self }
    }

    pub(super) fn with_server(self, home: Option<&'a Home>) -> Starting<'a> {
        Starting { expects_server: home, ..self }
    }

    /// Keeps these out of its last output.
    pub(crate) fn hiding(self, secrets: secrets::Given) -> Starting<'a> {
        Starting { secrets, ..self }
    }

    pub(super) fn one_off(self) -> Starting<'a> {
        Starting { is_one_off: true, ..self }
    }

    fn judge(&mut self, status: PaneStatus) -> Option<Ending> {
        let steady_for = self.settling.steady_for(&status);
        let status = self.latest.insert(status);
        let is_agent = status.agent.is_some();
        if self
            .expects_server
            .take_if(|home| toolset::level_at(home, self.pane).is_some())
            .is_some()
        {
            self.tools_due = Deadline::after(TOOLS_HOLD);
        }
        let hold = match (&self.expects_text, self.expects_turn) {
            (Some(_), _) => HISTORY_HOLD,
            (None, _) if self.expects_server.is_some() => SERVER_HOLD,
            (None, true) => PROMPT_HOLD,
            (None, false) => READY_HOLD,
        };
        self.due = Deadline::Never;
        match status.activity {
            Activity::Dead => Some(Ending::Died(death(self.name, self.pane, &self.secrets))),
            Activity::Working if is_agent => {
                self.expects_turn = false;
                None
            }
            Activity::Idle | Activity::Draft if is_agent => {
                self.due = Deadline::after(hold.saturating_sub(steady_for)).max(self.tools_due);
                self.due.has_passed().then_some(Ending::Ready)
            }
            Activity::Dialog if steady_for >= DIALOG_HOLD => {
                Some(Ending::Stuck(at_dialog(self.name, self.is_one_off, self.pane, status)))
            }
            _ => None,
        }
    }

    fn given_up(&self, is_interrupted: bool) -> Ending {
        let status = self.latest.as_ref();
        // One that is at work on its first message has started, and so has one that is idle.
        let is_in =
            |activity| status.is_some_and(|look| look.activity == activity && look.agent.is_some());
        let lacks_only_server = self.expects_server.is_some() && self.expects_text.is_none();
        if is_in(Activity::Working) || (is_in(Activity::Idle) && lacks_only_server) {
            return Ending::Ready;
        }
        let reason = match status {
            Some(status) if status.activity != Activity::Exited => &status.reason,
            _ => "no known agent is to be seen there",
        };
        let code = if is_interrupted { INTERRUPTED } else { TIMEOUT };
        if self.is_one_off {
            let output = last_output(self.pane, &self.secrets);
            let error = code.error(format!("'{}' was not ready in time: {reason}.", self.name));
            return Ending::Stuck(error.detail("output", output));
        }
        Ending::Stuck(code.error(format!(
            "'{}' runs in pane {} and is not ready yet: {reason}. See `{}`.",
            self.name,
            self.pane.pane(),
            self.pane.screen_command()
        )))
    }
}

/// Waits until each agent is ready, stuck or dead. They are on one server, so a look is one tmux
/// call.
pub(crate) fn wait(all: &mut [Starting], deadline: Deadline) -> Result<()> {
    let start = Instant::now();
    loop {
        let mut open: Vec<&mut Starting> =
            all.iter_mut().filter(|it| it.ending.is_none()).collect();
        let panes: Vec<&Endpoint> = open.iter().map(|it| it.pane).collect();
        let Some(server) = panes.first().map(|pane| mux::of(pane)) else { return Ok(()) };
        // A look costs a share of the processor for each pane, which the agents need to start.
        let share = u32::try_from(panes.len()).unwrap_or(u32::MAX);
        let usual = (start.elapsed() / 40).saturating_mul(share).clamp(QUICKEST_LOOK, SLOWEST_LOOK);
        let due = open.iter().map(|agent| agent.due).fold(Deadline::after(usual), Deadline::min);
        let is_interrupted = !poll::sleep(due.min(deadline));
        let is_over = is_interrupted || deadline.has_passed();
        let captures = match server.capture_all(&panes, Extent::Styled) {
            Ok(captures) => captures,
            // Agents that start all at once can starve the server for a while.
            Err(MuxFailure::TimedOut) if !is_over => continue,
            Err(failure) => return Err(failure.into()),
        };
        for (agent, capture) in open.iter_mut().zip(captures) {
            if agent.expects_text.is_some()
                && let Some(capture) = &capture
            {
                let shown = letters(&peer::screen(capture.clone()).plain_text());
                agent.expects_text.take_if(|text| shown.contains(text.as_str()));
            }
            let status = agent.observer.status(capture);
            agent.ending = agent.judge(status);
            if is_over && agent.ending.is_none() {
                agent.ending = Some(agent.given_up(is_interrupted));
            }
            // It connects after its dialog, when we have left.
            if let (Some(Ending::Stuck(_)), Some(home)) = (&agent.ending, agent.expects_server) {
                record::note_server_due(home, agent.pane, true);
            }
        }
    }
}

/// Whether an agent that was running already is still starting, or is at a dialog.
pub(super) fn is_unready(home: &Home, pane: &Endpoint) -> bool {
    let look = || {
        let capture = mux::of(pane).capture(pane, Extent::Styled).ok().flatten();
        PaneStatus::at(home, pane, capture).activity
    };
    let mut activity = look();
    // Another `up` may have opened its pane a moment ago.
    if activity == Activity::Exited && poll::sleep(Deadline::after(LAUNCH_TIME)) {
        activity = look();
    }
    matches!(activity, Activity::Starting | Activity::Dialog)
}

/// What is left of a text however it is wrapped and styled.
fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).collect()
}

/// A full row is joined to the next, so that a word which the pane has wrapped is whole.
fn screen_text(pane: &Endpoint, history: i64) -> String {
    let mut text = String::new();
    if let Ok(Some(capture)) = mux::of(pane).capture(pane, Extent::History(history)) {
        for row in capture.text.lines() {
            text += row;
            if row.chars().count() != capture.width {
                text.push('\n');
            }
        }
    }
    text
}

fn last_output(pane: &Endpoint, secrets: &secrets::Given) -> String {
    let text = secrets.hide_in(&screen_text(pane, 200));
    let lines: Vec<&str> = text.lines().map(str::trim_end).filter(|it| !it.is_empty()).collect();
    lines.get(lines.len().saturating_sub(LAST_LINES)..).unwrap_or_default().join("\n")
}

fn death(name: &str, pane: &Endpoint, secrets: &secrets::Given) -> Error {
    let output = last_output(pane, secrets);
    let message = match output.as_str() {
        "" => format!("The pane of '{name}' was closed before it was ready. Try again."),
        output => format!("'{name}' exited before it was ready. Its last output:\n{output}"),
    };
    SPAWN_FAILED.error(message).detail("output", output)
}

fn at_dialog(name: &str, is_one_off: bool, pane: &Endpoint, status: &PaneStatus) -> Error {
    let text = screen_text(pane, 0).to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| text.contains(word));
    let (kind, noun) = if says(&["trust"]) {
        ("trust", "a trust dialog")
    } else if says(&["log in", "login", "sign in", "authenticat", "api key"]) {
        ("login", "a login dialog")
    } else {
        ("other", "a dialog")
    };
    let question = status.question.as_ref().map(|text| format!(": \"{text}\"")).unwrap_or_default();
    AGENT_AT_DIALOG
        .error(format!(
            "'{name}' has stopped at {noun} in pane {}{question}. A person must answer it there: `{TMT} focus {}`.",
            pane.pane(),
            if is_one_off { pane.pane().to_string() } else { shell_word(name) }
        ))
        .detail("dialog", kind)
        .detail("question", status.question.clone())
}
