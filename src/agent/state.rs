//! An agent's state, and how the evidence for it is weighed.

crate::word_enum! {
    pub enum AgentState {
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

/// What decided an agent's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateEvidence {
    EmptyComposer,
    TextInComposer,
    NoComposer,
    ShowsWork,
    ShowsDialog,
    PublishesWork,
    PublishesDialog,
    Starting,
    NotReading,
    Blank,
}

impl StateEvidence {
    /// The rest of a sentence that starts with the agent's name.
    pub(crate) fn words(self) -> &'static str {
        match self {
            StateEvidence::EmptyComposer => "shows an empty composer",
            StateEvidence::TextInComposer => "has a draft in its composer",
            StateEvidence::NoComposer => {
                "shows a dialog or another view, not its conversation's composer"
            }
            StateEvidence::ShowsWork => "shows that it is working",
            StateEvidence::ShowsDialog => "shows a dialog",
            StateEvidence::PublishesWork => "says that it is working",
            StateEvidence::PublishesDialog => "says that it is waiting for its user",
            StateEvidence::Starting => "is still starting",
            StateEvidence::NotReading => "is not reading its terminal yet",
            StateEvidence::Blank => "shows nothing",
        }
    }
}

/// What an agent writes down about one of its processes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Published {
    /// Idle, working or dialog. No agent publishes its drafts.
    pub state: Option<AgentState>,
    /// The id of the conversation that the process shows now.
    pub session_id: Option<String>,
}

/// What one agent's file finds in a title and a screen.
#[derive(Default)]
pub(super) struct ScreenSignals {
    pub(crate) composer: Option<String>,
    pub(crate) working: bool,
    pub(crate) dialog: bool,
    /// The screen looks like a start. With some settings it looks so for good.
    pub(crate) starting: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AgentStatus {
    pub state: AgentState,
    /// The composer's visible text, a line a row, without any placeholder. `None` if no composer
    /// was found.
    pub composer: Option<String>,
    pub(crate) reason: StateEvidence,
}

impl AgentStatus {
    pub fn has_draft(&self) -> bool {
        self.composer.as_ref().is_some_and(|text| !text.is_empty())
    }

    pub(super) fn without_composer(self, state: AgentState, reason: StateEvidence) -> AgentStatus {
        AgentStatus { state, composer: None, reason }
    }

    /// The screen and the published state each lag the other at times, so the more cautious wins.
    pub(super) fn weigh(
        blank: bool,
        signals: ScreenSignals,
        published: Option<&Published>,
    ) -> AgentStatus {
        let published = published.and_then(|published| published.state);
        let composer = if signals.starting { None } else { signals.composer };
        let (state, reason) = if signals.dialog {
            (AgentState::Dialog, StateEvidence::ShowsDialog)
        } else if published == Some(AgentState::Dialog) {
            (AgentState::Dialog, StateEvidence::PublishesDialog)
        } else if signals.starting {
            (AgentState::Starting, StateEvidence::Starting)
        } else if blank {
            (AgentState::Unknown, StateEvidence::Blank)
        } else if composer.is_none() {
            (AgentState::Dialog, StateEvidence::NoComposer)
        } else if signals.working {
            (AgentState::Working, StateEvidence::ShowsWork)
        } else if published == Some(AgentState::Working) {
            (AgentState::Working, StateEvidence::PublishesWork)
        } else if composer.as_deref() == Some("") {
            (AgentState::Idle, StateEvidence::EmptyComposer)
        } else {
            (AgentState::Draft, StateEvidence::TextInComposer)
        };
        AgentStatus { state, composer, reason }
    }
}
