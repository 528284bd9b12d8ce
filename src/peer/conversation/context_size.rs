//! The size of each agent's context, for the board. The board has captured every screen already, so
//! this makes no call to the multiplexer, and writes nothing.

use super::likeness::{self, ScreenLetters};
use super::{AgentPane, is_shown, launch};
use crate::agent::Screen;
use crate::agent::transcript::{ContextSize, Format, PossibleConversation, Search, Transcript};
use crate::peer::identity::remembered;
use crate::store::Tx;

/// What is known of one pane's context before its screen is.
pub(crate) enum Gauge {
    Known(ContextSize),
    /// The agent does not publish its conversation, so its screen must identify that.
    ByScreen {
        search: Search,
        remembered: Option<Transcript>,
    },
}

/// The conversations of each directory, which are listed once for all its panes.
#[derive(Default)]
pub(crate) struct Listings(Vec<(Search, Vec<PossibleConversation>)>);

impl Gauge {
    /// `None` where no size can be known.
    pub(crate) fn of(tx: &Tx, agent_pane: AgentPane) -> Option<Gauge> {
        let AgentPane { pane, running } = agent_pane;
        running.agent.transcript?;
        let since = Some(running.start.epoch_ms() - launch::SLACK_MS);
        if let Some(id) = running.published().and_then(|it| it.session_id) {
            let transcript = Search { since, ..agent_pane.search()? }.by_id(&id)?;
            return transcript.context_size().map(Gauge::Known);
        }
        let search = agent_pane.search().filter(|search| search.root.exists())?;
        let known = remembered::in_pane(tx, &pane.endpoint).ok()?.filter(|it| it.is_running());
        let remembered = known.and_then(|known| match (known.conversation?, known.transcript) {
            (id, Some(path)) => Some(Transcript { agent: running.agent, id, path }),
            (id, None) => search.by_id(&id),
        });
        Some(Gauge::ByScreen { search: Search { since, ..search }, remembered })
    }

    /// `None` where nothing has been said, or the conversation cannot be told.
    pub(crate) fn read(
        &self,
        screen: impl FnOnce() -> Screen,
        listings: &mut Listings,
    ) -> Option<ContextSize> {
        let (search, remembered) = match self {
            Gauge::Known(size) => return Some(*size),
            Gauge::ByScreen { search, remembered } => (search, remembered.as_ref()),
        };
        let screen = screen();
        let text = screen.plain_text();
        if let Some(own) = remembered.filter(|own| is_shown(own, &text)) {
            return own.context_size();
        }
        if search.agent.empty_conversation(&screen).is_some() {
            return None;
        }
        let (format, candidates) = (Format::of(search.agent), listings.of(search));
        let shown = [ScreenLetters::new(&text, format.banners)];
        let rate = |candidate: &PossibleConversation| {
            likeness::likeness(
                &shown[0],
                &likeness::probes(candidate.transcript.messages(), &shown),
            )
        };
        let mut best = likeness::best(&candidates.iter().map(rate).collect::<Vec<_>>());
        if best.len() != 1 {
            let is_named =
                |candidate: &PossibleConversation| (format.is_named_in)(candidate, &screen.title);
            let named = candidates.iter().enumerate().filter(|(_, candidate)| is_named(candidate));
            best = named.map(|(place, _)| place).collect();
        }
        match best[..] {
            [only] => candidates.get(only)?.transcript.context_size(),
            _ => remembered?.context_size(),
        }
    }
}

impl Listings {
    /// The conversations that were written to since the search's agent started.
    fn of(&mut self, search: &Search) -> Vec<PossibleConversation> {
        let covers = |known: &Search| {
            known.since <= search.since
                && Search { since: search.since, ..known.clone() } == *search
        };
        if !self.0.iter().any(|(known, _)| covers(known)) {
            self.0.push((search.clone(), search.candidates()));
        }
        let listed = self.0.iter().find(|(known, _)| covers(known)).map(|(_, listed)| listed);
        listed
            .into_iter()
            .flatten()
            .filter(|candidate| Some(candidate.modified) >= search.since)
            .cloned()
            .collect()
    }
}
