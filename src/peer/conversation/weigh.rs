//! Finds a pane's conversation among those of its directory, where nothing names it outright: by
//! the title, by the text on the screen, and last by when it began.

use super::likeness::{self, Likeness, Probes, ScreenLetters};
use super::{AgentPane, Conversation, Evidence, hooks, launch};
use crate::agent::transcript::{Format, PossibleConversation, Search};
use crate::error::Result;
use crate::mux::{self, Extent, Snapshot};
use crate::store::Store;

pub(super) fn conversation(
    agent_pane: &AgentPane,
    search: &Search,
    snapshot: &Snapshot,
    store: &Store,
) -> Result<Option<Conversation>> {
    let found = |candidate: &PossibleConversation, how| {
        Some(Conversation::in_transcript(candidate.transcript.clone(), how))
    };
    let started = agent_pane.running.start.epoch_ms() - launch::SLACK_MS;
    let held = search.held_by(&agent_pane.running);
    let active = match held.as_slice() {
        [] | [_] => Search { since: Some(started), ..search.clone() }.candidates(),
        several => with_names(several, search),
    };
    if let Some(only) = titled(agent_pane, snapshot, &active)? {
        return Ok(found(only, Evidence::Title));
    }

    let mut rivals = Rivals::around(agent_pane, search, snapshot, store)?;
    let active = rivals.unclaimed(active);
    let mut tied = rivals.favoured(&active)?;
    // A conversation that was resumed need not have been written to since.
    let mut older = Vec::new();
    if tied.is_empty() {
        older.extend(rivals.unclaimed(search.candidates()).into_iter().filter(|candidate| {
            active.iter().all(|known| known.transcript != candidate.transcript)
        }));
        if let Some(only) = titled(agent_pane, snapshot, &older)? {
            return Ok(found(only, Evidence::Title));
        }
        tied = rivals.favoured(&older)?;
    }
    if let [only] = tied.as_slice() {
        return Ok(found(only, Evidence::Screen));
    }
    if agent_pane.looks_fresh(search) {
        return Ok(None);
    }

    // Weaker evidence may only choose among what the screen, or else the title, leaves open.
    let is_named = |candidate: &&PossibleConversation| {
        (agent_pane.format().is_named_in)(candidate, &agent_pane.pane.title)
    };
    let named: Vec<_> = active.iter().chain(&older).filter(is_named).collect();
    let open = if tied.is_empty() { &named } else { &tied };
    let is_possible =
        |id: &str| open.is_empty() || open.iter().any(|candidate| candidate.transcript.id == id);
    if let Some(said) = hooks::conversation(store, agent_pane, search)?
        .filter(|conversation| is_possible(&conversation.id))
    {
        return Ok(Some(said));
    }
    if let Some(newest) = held.iter().find(|candidate| is_possible(&candidate.transcript.id)) {
        return Ok(found(newest, Evidence::OpenFile));
    }
    let begun = rivals.begun_at_launch(&active, !tied.is_empty())?;
    let begun = begun.filter(|candidate| is_possible(&candidate.transcript.id));
    Ok(begun.and_then(|candidate| found(candidate, Evidence::StartTime)))
}

fn with_names(held: &[PossibleConversation], search: &Search) -> Vec<PossibleConversation> {
    let named = search.candidates();
    let known = |candidate: &PossibleConversation| {
        named.iter().find(|other| other.transcript.id == candidate.transcript.id)
    };
    held.iter().map(|candidate| known(candidate).unwrap_or(candidate).clone()).collect()
}

/// The one conversation that this pane's title names, if no other pane's does.
fn titled<'a>(
    agent_pane: &AgentPane,
    snapshot: &Snapshot,
    all: &'a [PossibleConversation],
) -> Result<Option<&'a PossibleConversation>> {
    let Format { is_named_in, title_lags, banners, .. } = *agent_pane.format();
    let mut named = all.iter().filter(|candidate| is_named_in(candidate, &agent_pane.pane.title));
    let (Some(only), None) = (named.next(), named.next()) else { return Ok(None) };
    let showing = snapshot.panes.iter().filter(|pane| is_named_in(only, &pane.title));
    if showing.count() != 1 {
        return Ok(None);
    }
    if title_lags {
        let pane = &agent_pane.pane.endpoint;
        let capture = mux::of(pane).capture(pane, Extent::History(0))?;
        let shown = [ScreenLetters::new(&capture.map(|it| it.text).unwrap_or_default(), banners)];
        if shown[0].rules_out(&likeness::probes(only.transcript.messages(), &shown)) {
            return Ok(None);
        }
    }
    Ok(Some(only))
}

/// The panes that compete for a directory's conversations: ours, and the other agents of its kind
/// there whose conversation is just as unknown.
struct Rivals<'a> {
    /// Ours is the first.
    panes: Vec<AgentPane<'a>>,
    /// The conversations that are known to be in other panes.
    claimed: Vec<String>,
    /// Captured when first needed, in one call.
    screens: Vec<ScreenLetters>,
}

impl<'a> Rivals<'a> {
    fn around(
        agent_pane: &AgentPane<'a>,
        search: &Search,
        snapshot: &'a Snapshot,
        store: &Store,
    ) -> Result<Rivals<'a>> {
        let mut rivals =
            Rivals { panes: vec![*agent_pane], claimed: Vec::new(), screens: Vec::new() };
        let others = snapshot.panes.iter().filter(|pane| pane.id() != agent_pane.pane.id());
        for other in others.filter_map(AgentPane::of) {
            if other.running.agent == search.agent && other.search().as_ref() == Some(search) {
                match other.stated(search, store)? {
                    Some(conversation) => rivals.claimed.push(conversation.id),
                    None => rivals.panes.push(other),
                }
            }
        }
        Ok(rivals)
    }

    fn unclaimed(&self, mut candidates: Vec<PossibleConversation>) -> Vec<PossibleConversation> {
        candidates.retain(|candidate| !self.claimed.contains(&candidate.transcript.id));
        candidates
    }

    /// The conversations that our screen shows best.
    fn favoured<'c>(
        &mut self,
        candidates: &'c [PossibleConversation],
    ) -> Result<Vec<&'c PossibleConversation>> {
        let table = self.likenesses(candidates)?;
        let places = table.split_first().map(|(own, others)| likeness::favoured(own, others));
        Ok(places.into_iter().flatten().filter_map(|n| candidates.get(n)).collect())
    }

    /// A row for each pane, a column for each conversation.
    fn likenesses(
        &mut self,
        candidates: &[PossibleConversation],
    ) -> Result<Vec<Vec<Option<Likeness>>>> {
        let (Some(own), [_, ..]) = (self.panes.first(), candidates) else {
            return Ok(Vec::new());
        };
        let format = own.format();
        if self.screens.is_empty() {
            let panes: Vec<_> =
                self.panes.iter().map(|agent_pane| &agent_pane.pane.endpoint).collect();
            let captures = mux::of(&own.pane.endpoint).capture_all(&panes, Extent::History(0))?;
            let texts =
                captures.into_iter().map(|capture| capture.map(|it| it.text).unwrap_or_default());
            self.screens = texts.map(|text| ScreenLetters::new(&text, format.banners)).collect();
        }
        let probes: Vec<_> = candidates.iter().map(|candidate| self.probes(candidate)).collect();
        let row = |(agent_pane, shown): (&AgentPane, &ScreenLetters)| {
            // A title that names some of them rules out the rest.
            let is_named = |candidate: &PossibleConversation| {
                (format.is_named_in)(candidate, &agent_pane.pane.title)
            };
            let names_none = !candidates.iter().any(is_named);
            let cells = candidates.iter().zip(&probes).map(|(candidate, probes)| {
                if names_none || is_named(candidate) {
                    likeness::likeness(shown, probes)
                } else {
                    None
                }
            });
            cells.collect()
        };
        Ok(self.panes.iter().zip(&self.screens).map(row).collect())
    }

    fn probes(&self, candidate: &PossibleConversation) -> Vec<Probes> {
        likeness::probes(candidate.transcript.messages(), &self.screens)
    }

    /// The conversation that began when our agent did. Unless the screen shows it, it counts only
    /// while there is no later one to which the agent may have moved on.
    fn begun_at_launch<'c>(
        &mut self,
        candidates: &'c [PossibleConversation],
        is_shown: bool,
    ) -> Result<Option<&'c PossibleConversation>> {
        let starts: Vec<_> = self.panes.iter().map(|it| it.running.start.epoch_ms()).collect();
        let created: Vec<_> = candidates.iter().map(|it| it.created).collect();
        let paired = launch::pair(&starts, &created);
        let Some(own) = paired.first().and_then(|n| candidates.get((*n)?)) else { return Ok(None) };
        if is_shown {
            return Ok(Some(own));
        }
        let table = self.likenesses(candidates)?;
        if self.screens.first().is_some_and(|screen| screen.rules_out(&self.probes(own))) {
            return Ok(None);
        }
        let shown_elsewhere: Vec<usize> =
            table.iter().skip(1).flat_map(|row| likeness::best(row)).collect();
        let stands_against =
            |(n, other): (usize, &PossibleConversation)| match shown_elsewhere.contains(&n) {
                true => other == own,
                false => {
                    !paired.contains(&Some(n))
                        && (other.modified >= own.modified || other.created > own.created)
                }
            };
        Ok((!candidates.iter().enumerate().any(stands_against)).then_some(own))
    }
}
