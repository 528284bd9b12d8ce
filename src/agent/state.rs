//! An agent's state, and how the evidence for it is weighed.

crate::word_enum! {
    pub enum State {
        /// Waiting for a message, with an empty composer.
        Idle = "idle",
        /// In a turn. Its composer may hold a draft as well: see [`AgentStatus::has_draft`].
        Working = "working",
        /// Waiting, with unsent text in its composer.
        Draft = "draft",
        /// Keys would answer a question or drive a menu.
        Dialog = "dialog",
        /// Launched, and not yet ready for a message.
        Starting = "starting",
        Unknown = "unknown",
    }
}

/// What an agent writes down about one of its processes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Published {
    /// Idle, working or dialog. No agent publishes its drafts.
    pub state: Option<State>,
    /// The id of the conversation that the process shows now.
    pub session_id: Option<String>,
}

/// What one agent's file finds in a title and a screen.
#[derive(Default)]
pub(super) struct ScreenSignals {
    pub composer: Option<String>,
    pub working: bool,
    pub dialog: bool,
    /// It looks as it does before it is ready, which a setting can make it look like for good.
    pub starting: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AgentStatus {
    pub state: State,
    /// The composer's visible text, a line a row, without any placeholder. `None` if no composer
    /// was found.
    pub composer: Option<String>,
}

impl AgentStatus {
    pub fn has_draft(&self) -> bool {
        self.composer.as_ref().is_some_and(|text| !text.is_empty())
    }

    /// The screen and the published state each lag the other at times, so the more cautious wins.
    pub(super) fn weigh(
        measured: bool,
        blank: bool,
        signs: ScreenSignals,
        published: Option<&Published>,
    ) -> AgentStatus {
        let published = published.and_then(|published| published.state);
        let state = if signs.dialog || published == Some(State::Dialog) {
            State::Dialog
        } else if signs.starting {
            State::Starting
        } else if blank {
            State::Unknown
        } else if measured && signs.composer.is_none() {
            State::Dialog
        } else if signs.working || published == Some(State::Working) {
            State::Working
        } else if signs.composer.as_ref().is_some_and(|text| !text.is_empty()) {
            State::Draft
        } else {
            State::Idle
        };
        AgentStatus { state, composer: signs.composer.filter(|_| !signs.starting) }
    }
}
