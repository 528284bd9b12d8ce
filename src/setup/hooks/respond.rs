//! What a hook does about its event, and what it has the agent told.

use super::HookInput;
use crate::agent::setup::HookMoment;
use crate::error::{Error, Result};
use crate::exchange::{Delivery, Request, frame, helpers, pending};
use crate::mux::{Detail, Endpoint};
use crate::peer::caller::Caller;
use crate::peer::{Invocation, conversation};
use crate::program::TMT;
use crate::room::hooks as rooms;
use crate::room::hooks::SessionEvent;
use crate::setup::mention::{self, SeenInSettings};
use crate::store::{self, Store};
use crate::sys::clock::now_ms;

const MAX_LISTED: usize = 10;

/// The words for the agent, and the failures that did not stop the rest.
pub(crate) fn to(
    store: &Store,
    invocation: &Invocation,
    event: &HookInput,
) -> (Vec<String>, Vec<Error>) {
    let (mut words, mut failures) = (Vec::new(), Vec::new());
    for step in [in_pane, in_rooms] {
        match step(store, invocation, event) {
            Ok(said) => words.extend(said),
            Err(error) if store::is_busy(&error) => break,
            Err(error) => failures.push(error),
        }
    }
    (words, failures)
}

fn in_rooms(store: &Store, invocation: &Invocation, event: &HookInput) -> Result<Option<String>> {
    let moment = match event.moment {
        HookMoment::Start => SessionEvent::SessionStart { cleared: event.follows_clear },
        HookMoment::Prompt => SessionEvent::Prompt,
        HookMoment::Tool => SessionEvent::AfterTool,
        HookMoment::Stop => SessionEvent::Stop { continued: event.was_continued },
        HookMoment::Interrupt => SessionEvent::Interrupt,
        HookMoment::End => SessionEvent::SessionEnd,
    };
    rooms::on_hook(store, invocation, event.agent.name, Some(&event.session), moment)
}

fn in_pane(store: &Store, invocation: &Invocation, event: &HookInput) -> Result<Option<String>> {
    match event.moment {
        HookMoment::Start => {
            record(store, invocation, event)?;
            // The agent may have been resumed by hand, with work that waits for it.
            helpers::restart(store);
            if !event.follows_clear && !event.follows_compaction {
                return Ok(None);
            }
            pane_of(store, invocation, event)?.map_or(Ok(None), |pane| recall(store, &pane))
        }
        HookMoment::End => conversation::forget(store, &event.session).map(|()| None),
        HookMoment::Stop => {
            pane_of(store, invocation, event)?.map_or(Ok(None), |pane| remind(store, &pane, event))
        }
        HookMoment::Prompt | HookMoment::Tool | HookMoment::Interrupt => Ok(None),
    }
}

fn record(store: &Store, invocation: &Invocation, event: &HookInput) -> Result<()> {
    let agent = event.agent;
    // An agent whose screen is not known takes part in rooms only.
    if agent.screen.is_none() {
        return Ok(());
    }
    invocation.claim()?;
    let thread = event.hooks.run_in_daemon.then_some(event.session.as_str());
    let detail = if thread.is_some() { Detail::Full } else { Detail::Basic };
    let snapshot = invocation.mux().snapshot(detail)?;
    let pane = Caller::find(&invocation.in_codex_thread(thread), &snapshot, store)?.pane;
    conversation::record(store, pane, agent, &event.session, event.transcript.as_deref())
}

/// Only a pane's own agent is ever on record, so one that it runs as a tool has no pane.
/// A conversation that is on record costs no tmux call.
fn pane_of(store: &Store, invocation: &Invocation, event: &HookInput) -> Result<Option<Endpoint>> {
    let recorded = || -> Result<Option<Endpoint>> {
        let panes = conversation::recorded_panes(store, &event.session)?;
        Ok(<[_; 1]>::try_from(panes).ok().map(|[pane]| pane))
    };
    match recorded()? {
        None => record(store, invocation, event).and_then(|()| recorded()),
        pane => Ok(pane),
    }
}

fn remind(store: &Store, pane: &Endpoint, event: &HookInput) -> Result<Option<String>> {
    let is_due = |request: &Request| match mention::find(
        event.hooks.held_messages,
        event.transcript.as_deref(),
        &request.id,
        request.prepared_at,
    ) {
        SeenInSettings::Seen => true,
        SeenInSettings::Held => false,
        SeenInSettings::Unknown => request.delivery != Delivery::Sending,
    };
    let owed = pending::take_unnudged(store, pane, is_due)?;
    Ok(how_to_answer(store, &owed).map(|(pending, how)| {
        format!(
            "You have not answered what another agent asked, and it cannot see this chat. \
             {pending} shows every such request. Unless you are still working on it or \
             waiting for your user, send your answer now.\n{how}"
        )
    }))
}

/// A reminder of the open requests, for a conversation that has just been cleared or compacted.
fn recall(store: &Store, pane: &Endpoint) -> Result<Option<String>> {
    let mut owed: Vec<Request> =
        pending::list(store, pane)?.into_iter().map(|it| it.request).collect();
    // An agent that cannot fetch a request is given it again by its helper.
    owed.retain(|request| request.is_open(now_ms()) && !frame::answers_in_chat(request.agent()));
    Ok(how_to_answer(store, &owed).map(|(pending, how)| {
        format!("You still owe another agent an answer. {pending} shows what it asked.\n{how}")
    }))
}

/// What lists the requests, and how to answer each, with any advice once.
fn how_to_answer(store: &Store, owed: &[Request]) -> Option<(String, String)> {
    let (last, earlier) = owed.get(..owed.len().min(MAX_LISTED))?.split_last()?;
    let frame = last.frame_for(store.home(), None);
    let line = |request: &Request| match frame.has_tools {
        true => request.frame_for(store.home(), None).how_to_answer() + "\n",
        false => request.reply_command() + "\n",
    };
    let pending =
        if frame.has_tools { "The tmt tool pending".into() } else { format!("`{TMT} pending`") };
    Some((pending, earlier.iter().map(line).collect::<String>() + &frame.how_to_answer()))
}
