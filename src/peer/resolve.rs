//! An address to a pane: exact, from one snapshot. Ambiguity is refused, and nothing ever falls
//! back to the active pane.

use super::PANE_NOT_FOUND;
use super::address::{PaneAddress, Window};
use super::caller::Caller;
use crate::error::{Error, Result};
use crate::json::Json;
use crate::mux::{Pane, Placement, Snapshot};
use crate::order;
use crate::program::TMT;

/// Which pane a window means when none is named.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum DefaultPane {
    Lowest,
    /// Pane 1 where there is one, as tmux-talk has it.
    One,
}

/// `text` is the address as it was typed. The caller is asked for only if the address needs one.
pub(crate) fn resolve<'a>(
    snapshot: &'a Snapshot,
    caller: impl FnOnce() -> Result<Caller<'a>>,
    text: &str,
    address: PaneAddress,
    default: DefaultPane,
) -> Result<&'a Pane> {
    let placed =
        snapshot.panes.iter().flat_map(|pane| pane.places.iter().map(move |at| (pane, at)));
    let matches: Vec<(&Pane, &Placement)> = match address {
        PaneAddress::Id(id) => return snapshot.pane(id).ok_or_else(|| not_found(snapshot, text)),
        PaneAddress::Caller => return Ok(caller()?.pane),
        PaneAddress::Sibling(index) => {
            let window = caller()?.pane.places.first().map(|it| &it.window_id);
            placed.filter(|(_, at)| Some(&at.window_id) == window && at.index == index).collect()
        }
        PaneAddress::Window { session, window, pane } => {
            let own_sessions = match session {
                Some(_) => None,
                // `1.2` also works from outside tmux, where it must match one pane in all.
                None if !text.starts_with(':') => caller().ok().map(|it| it.sessions()),
                None => Some(caller()?.sessions()),
            };
            let in_window: Vec<_> = placed
                .filter(|(_, at)| {
                    session.is_none_or(|wanted| at.session == wanted || at.session_id == wanted)
                })
                .filter(|(_, at)| {
                    own_sessions.as_ref().is_none_or(|own| own.contains(&&*at.session_id))
                })
                .filter(|(_, at)| match window {
                    Window::Index(index) => at.window == index,
                    Window::Named(name) => at.window_name == name,
                })
                .collect();
            pick(in_window, pane, default)
        }
    };
    match matches.split_first() {
        None => Err(not_found(snapshot, text)),
        Some(((pane, _), rest)) if rest.iter().all(|(other, _)| other.id() == pane.id()) => {
            Ok(pane)
        }
        Some(_) => Err(ambiguous(text, &matches)),
    }
}

/// The pane that is meant in each of the windows.
fn pick<'a>(
    mut panes: Vec<(&'a Pane, &'a Placement)>,
    index: Option<u32>,
    default: DefaultPane,
) -> Vec<(&'a Pane, &'a Placement)> {
    let preferred = |at: &Placement| match index {
        Some(index) => at.index == index,
        None => default == DefaultPane::One && at.index == 1,
    };
    order::sort_by_key(&mut panes, |(_, at)| (&at.window_id, !preferred(at), at.index));
    panes.dedup_by_key(|(_, at)| &at.window_id);
    // Two windows of one name are ambiguous even where only one of them has that pane.
    let session = panes.first().map(|(_, at)| &at.session_id);
    let named_twice =
        panes.len() > 1 && panes.iter().all(|(_, at)| Some(&at.session_id) == session);
    if index.is_some() && !named_twice {
        panes.retain(|(_, at)| preferred(at));
    }
    panes
}

pub(crate) fn not_found(snapshot: &Snapshot, text: &str) -> Error {
    PANE_NOT_FOUND.error(if snapshot.panes.is_empty() {
        format!("There is no pane '{text}': no tmux server is running. Start one with `tmux`.")
    } else {
        format!("There is no pane '{text}' on this tmux server. See `{TMT} panes`.")
    })
}

fn ambiguous(text: &str, matches: &[(&Pane, &Placement)]) -> Error {
    let addresses: Vec<String> = matches.iter().map(|(_, at)| at.address()).collect();
    let message = format!("'{text}' is ambiguous. Use one of: {}.", addresses.join(", "));
    PANE_NOT_FOUND.error(message).detail("candidates", Json::array(addresses))
}
