//! What a pane is doing. [`Observer::status`] is the one place that decides it, from one capture,
//! the process table and the pane's record.

use super::record::{self, Notes};
use crate::agent::transcript::Format;
use crate::agent::{
    self, Agent, AgentState, AgentStatus, Foreground, Occupant, RunningAgent, Screen,
};
use crate::mux::{self, Capture, Endpoint, Extent, InputState};
use crate::store::Home;
use crate::sys::clock::EpochMs;
use crate::sys::terminal::InputMode;
use crate::text::fingerprint;

crate::word_enum! {
    pub(crate) enum Activity {
        Idle = "idle",
        Working = "working",
        Draft = "draft",
        Dialog = "dialog",
        Starting = "starting",
        /// It cannot be told: the screen is blank, or the processes are hidden from us.
        Unknown = "unknown",
        /// An agent has been here, and something else has the keys now.
        Exited = "exited",
        /// The pane is closed or replaced, or has nothing running in it.
        Dead = "dead",
    }
}

/// What an agent's screen says of a usage limit. Only its transcript can confirm it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LimitHint {
    None,
    Mentioned,
    /// The agent says that it will go on by itself after the reset.
    Continues,
}

impl LimitHint {
    /// An agent's notice stands just above its composer, or below it.
    const ROWS: usize = 16;

    fn on(screen: &Screen, agent: &Agent) -> LimitHint {
        let first = screen.cursor_y.saturating_sub(LimitHint::ROWS);
        let has = |text: &str, words: &[&str]| {
            text.lines().skip(first).any(|row| words.iter().any(|word| row.contains(word)))
        };
        if !has(&screen.capture, &["limit", "quota", "429", "Continuing"]) {
            LimitHint::None
        } else if has(&screen.plain_text(), Format::of(agent).continues_after_limit) {
            LimitHint::Continues
        } else {
            LimitHint::Mentioned
        }
    }
}

/// One look at a pane.
#[derive(Clone, Debug)]
pub(crate) struct PaneStatus {
    pub(crate) activity: Activity,
    /// The agent that runs there now.
    pub(crate) agent: Option<&'static Agent>,
    /// That agent's process, unless it is out of sight.
    pub(crate) process: Option<RunningAgent>,
    /// The text in the composer of the agent's own conversation, if that is on the screen.
    pub(crate) composer: Option<String>,
    /// The program is a shell at its prompt.
    pub(crate) shell: bool,
    /// The program is no known agent, and shows a terminal elsewhere: ssh, a container, tmux.
    pub(crate) remote: bool,
    /// The agent runs without a composer, and will never take a message.
    pub(crate) headless: bool,
    /// What a dialog asks.
    pub(crate) question: Option<String>,
    /// The command or the file that a dialog asks about.
    pub(crate) subject: Option<String>,
    /// The notice of a usage limit, where its agent asks what to do or keeps trying.
    pub(crate) limit: Option<String>,
    pub(super) limit_hint: LimitHint,
    /// Why this is the activity, as a clause: "claude has a draft in its composer".
    pub(crate) reason: String,
    /// Changes when the screen of a program that is no agent does.
    pub(super) screen: u64,
    /// When a delivery last began or ended there.
    pub(crate) last_send: Option<EpochMs>,
    /// When the latest delivery began.
    pub(super) last_paste: Option<EpochMs>,
}

impl PaneStatus {
    /// One look. To take several, keep an [`Observer`].
    pub(crate) fn at(home: &Home, pane: &Endpoint, capture: Option<Capture>) -> PaneStatus {
        Observer::new(home, pane).status(capture)
    }

    /// One look, with a capture of its own. `None` where tmux cannot be reached.
    pub(crate) fn capture(home: &Home, pane: &Endpoint) -> Option<PaneStatus> {
        Some(PaneStatus::at(home, pane, mux::of(pane).capture(pane, Extent::Styled).ok()?))
    }

    pub(super) fn new(activity: Activity, reason: impl Into<String>) -> PaneStatus {
        PaneStatus {
            activity,
            agent: None,
            process: None,
            composer: None,
            shell: false,
            remote: false,
            headless: false,
            question: None,
            subject: None,
            limit: None,
            limit_hint: LimitHint::None,
            reason: reason.into(),
            screen: 0,
            last_send: None,
            last_paste: None,
        }
    }

    pub(crate) fn has_draft(&self) -> bool {
        self.activity == Activity::Draft || self.composer.as_ref().is_some_and(|it| !it.is_empty())
    }

    pub(crate) fn may_be_limited(&self) -> bool {
        self.limit_hint != LimitHint::None
    }

    /// Whether it shows a composer and no work.
    pub(super) fn is_at_rest(&self) -> bool {
        matches!(self.activity, Activity::Idle | Activity::Draft)
    }

    fn of_agent(agent: &'static Agent, status: AgentStatus) -> PaneStatus {
        let activity = match status.state {
            AgentState::Idle => Activity::Idle,
            AgentState::Working => Activity::Working,
            AgentState::Draft => Activity::Draft,
            AgentState::Dialog => Activity::Dialog,
            AgentState::Starting => Activity::Starting,
            AgentState::Unknown => Activity::Unknown,
        };
        let reason = format!("{} {}", agent.name, status.reason.words());
        let composer = status.composer;
        PaneStatus { agent: Some(agent), composer, ..PaneStatus::new(activity, reason) }
    }
}

/// Looks at one pane, any number of times. Once it has found an agent, a later look only checks
/// that the same process still has the terminal.
pub(crate) struct Observer<'a> {
    home: &'a Home,
    pane: &'a Endpoint,
    foreground: Option<Foreground>,
}

impl<'a> Observer<'a> {
    pub(crate) fn new(home: &'a Home, pane: &'a Endpoint) -> Observer<'a> {
        Observer { home, pane, foreground: None }
    }

    /// What has the pane's keys now.
    pub(crate) fn foreground(&mut self) -> &Foreground {
        let known = self.foreground.take().filter(Foreground::still_has_agent);
        // Only a tmux pane has a server.
        let parent = Some(self.pane.server_pid()).filter(|&pid| pid != 0);
        let find = || Foreground::of(self.pane.pane_pid(), parent);
        self.foreground.insert(known.unwrap_or_else(find))
    }

    /// `capture` is a styled one, or `None` where the pane is gone. The processes are read after it
    /// was taken, so an agent that has exited since is not reported.
    pub(crate) fn status(&mut self, capture: Option<Capture>) -> PaneStatus {
        let (home, pane) = (self.home, self.pane);
        let notes = record::notes(home, pane);
        let Some(capture) = capture.filter(|it| !it.dead) else {
            let status = PaneStatus::new(Activity::Dead, "the pane has ended");
            return PaneStatus { last_send: notes.last_send, ..status };
        };
        let foreground = self.foreground();
        let (is_plain, input) = (capture.is_plain, capture.input);
        let screen = if is_plain { Screen::of_plain(capture.text) } else { super::screen(capture) };
        let mut status = if is_plain {
            judge_plain(foreground, &notes, &screen, input)
        } else {
            judge(foreground, &notes, &screen)
        };
        status.shell = foreground.occupant == Occupant::Shell;
        (status.last_send, status.last_paste) = (notes.last_send, notes.last_paste);
        if let Some(agent) = status.agent {
            status.limit_hint = LimitHint::on(&screen, agent);
            // A request that came before its tools would tell it to run a command.
            if status.activity == Activity::Idle && record::awaits_server(home, pane, &notes) {
                status.activity = Activity::Starting;
                status.reason = format!("{} has yet to connect to its tools", agent.name);
            }
        }
        if status.activity == Activity::Dialog {
            status.question = screen.question();
            status.subject = screen.dialog_subject();
        }
        if let (Some(agent), Activity::Dialog | Activity::Working) = (status.agent, status.activity)
        {
            status.limit = screen.usage_limit(agent);
        }
        match (status.agent, status.process) {
            (Some(agent), Some(_))
                if !status.headless && (notes.agent != Some(agent) || notes.by_screen) =>
            {
                record::note_agent(home, pane, Some(agent));
            }
            (Some(agent), None) if !is_plain => {
                let is_news = notes.agent != Some(agent) || (foreground.remote && !notes.by_screen);
                if is_news {
                    let _ = record::note_agent_by_screen(home, pane, agent);
                }
            }
            _ => {}
        }
        status
    }

    /// The activity where no screen could change it, or where only watching could tell more.
    pub(crate) fn activity_without_screen(&mut self) -> Option<Activity> {
        let (home, pane) = (self.home, self.pane);
        let foreground = self.foreground();
        let is_plain = match foreground.occupant {
            Occupant::Agent(_) | Occupant::Hidden => false,
            Occupant::Shell => true,
            Occupant::Other => foreground.input_mode() == Some(InputMode::Lines),
        };
        if !is_plain {
            return None;
        }
        let notes = record::notes(home, pane);
        if notes.by_screen && foreground.occupant == Occupant::Other {
            return None;
        }
        Some(if notes.had_agent { Activity::Exited } else { Activity::Unknown })
    }
}

fn judge(foreground: &Foreground, notes: &Notes, screen: &Screen) -> PaneStatus {
    if let Occupant::Agent(running) = foreground.occupant {
        return seen_agent(foreground, running, screen);
    }
    let mode = foreground.input_mode();
    if foreground.occupant != Occupant::Shell
        && let Some(status) = unseen_agent(foreground, notes, screen, mode)
    {
        return status;
    }
    let program = &foreground.program;
    if foreground.occupant == Occupant::Hidden {
        if screen.dialog_shape(mode).is_some() {
            return PaneStatus::new(Activity::Dialog, "the screen looks like a dialog");
        }
        let reason =
            "the pane's processes cannot be seen from here, and it shows no known composer";
        return PaneStatus::new(Activity::Unknown, reason);
    }
    if notes.had_agent {
        let agent = notes.agent.map_or("its agent", |it| it.name);
        let reason = format!("{agent} has exited or is suspended, and {program} has the keys");
        return PaneStatus::new(Activity::Exited, reason);
    }
    let text = screen.plain_text();
    let (activity, reason) = if let Some(shape) = screen.dialog_shape(mode) {
        (Activity::Dialog, format!("{program} shows what looks like a {}", shape.word()))
    } else if text.contains("ing…") {
        (Activity::Working, format!("{program} shows a status that ends in \"ing…\""))
    } else {
        (Activity::Idle, format!("{program} is no known agent, and seems to ask nothing"))
    };
    let (screen, remote) = (fingerprint(text.as_bytes()), foreground.remote);
    PaneStatus { screen, remote, ..PaneStatus::new(activity, reason) }
}

/// For a capture without colours or a cursor. There a suggestion looks like a draft, so the
/// multiplexer's own word on the composer counts, where it has one.
fn judge_plain(
    foreground: &Foreground,
    notes: &Notes,
    screen: &Screen,
    input: Option<InputState>,
) -> PaneStatus {
    let process = foreground.occupant.agent();
    let agent = match foreground.occupant {
        Occupant::Agent(running) if !foreground.headless => Some(running.agent),
        Occupant::Hidden => notes.agent,
        _ => None,
    };
    let mut status = match agent {
        Some(agent) => {
            let published = process.and_then(|it| it.published());
            let read = agent.read_plain(&screen.capture, published.as_ref());
            PaneStatus { process, ..PaneStatus::of_agent(agent, read) }
        }
        None => judge(foreground, notes, screen),
    };
    let (activity, reason) = match (input, status.activity) {
        (Some(InputState::Dialog), _) => (Activity::Dialog, "cmux reports a dialog"),
        (Some(InputState::Draft), Activity::Idle | Activity::Working | Activity::Unknown) => {
            (Activity::Draft, "cmux reports a draft")
        }
        (Some(InputState::Empty), Activity::Draft) => (Activity::Idle, "cmux reports no draft"),
        _ => (status.activity, ""),
    };
    if activity != status.activity {
        (status.activity, status.reason) = (activity, reason.into());
    }
    if let (Some(InputState::Empty), Some(text)) = (input, &mut status.composer) {
        text.clear();
    }
    status
}

fn seen_agent(foreground: &Foreground, running: RunningAgent, screen: &Screen) -> PaneStatus {
    let agent = running.agent;
    if running.declared().is_some() {
        let Some(read) = agent.read_unseen(screen, foreground.input_mode(), Some(&running)) else {
            let reason = format!("{} has exited or is suspended on its host", agent.name);
            return PaneStatus::new(Activity::Exited, reason);
        };
        return PaneStatus { process: Some(running), ..PaneStatus::of_agent(agent, read) };
    }
    let read = running.read_with(screen, || foreground.input_mode());
    // An argument that looked like a subcommand may have been an option's value.
    let is_interactive = || {
        read.composer.is_some()
            && screen.has_text_below_cursor()
            && foreground.input_mode() == Some(InputMode::Keys)
    };
    if foreground.headless && !is_interactive() {
        let reason = format!("{} runs headless, and takes no message", agent.name);
        let status = PaneStatus::new(Activity::Working, reason);
        return PaneStatus { agent: Some(agent), process: Some(running), headless: true, ..status };
    }
    PaneStatus { process: Some(running), ..PaneStatus::of_agent(agent, read) }
}

/// An agent whose process is out of sight: one that the record names, or one whose title and
/// composer are both there.
fn unseen_agent(
    foreground: &Foreground,
    notes: &Notes,
    screen: &Screen,
    mode: Option<InputMode>,
) -> Option<PaneStatus> {
    let is_hidden = foreground.occupant == Occupant::Hidden;
    if let Some(agent) = notes.agent
        && (notes.by_screen || is_hidden)
    {
        return Some(PaneStatus::of_agent(agent, agent.read_unseen(screen, mode, None)?));
    }
    // A local agent leaves its title behind, over whatever runs after it.
    if notes.had_agent && !foreground.remote {
        return None;
    }
    for &agent in agent::all().iter().filter(|spec| spec.has_title(&screen.title)) {
        if let Some(status) =
            agent.read_unseen(screen, mode, None).filter(|it| it.composer.is_some())
        {
            return Some(PaneStatus::of_agent(agent, status));
        }
    }
    None
}
