//! Telling the person that an agent is stalled, or that a request has failed.

use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

use super::chain::Chain;
use super::ending;
use super::request::{Request, Text};
use super::state::{Outcome, Stall, State};
use crate::config::Settings;
use crate::error::Result;
use crate::json::Json;
use crate::mux::Endpoint;
use crate::program::TMT;
use crate::send::obstacle::{Obstacle, ObstacleKind};
use crate::send::outbox;
use crate::store::{Store, Tx, helper_log};
use crate::sys::clock::now_ms;
use crate::sys::detach;
use crate::text::{first_line, sanitize};
use crate::{mux, object};

/// The longest text in an alert, which must fit in a pipe that nobody reads yet.
const MAX_TEXT_CHARS: usize = 300;

struct Alert {
    is_block: bool,
    cause: &'static str,
    text: String,
    request_id: Option<String>,
    from: Option<String>,
    to: String,
}

/// For a request that has failed, or whose agent has ended.
pub(super) fn of_request(store: &Store, request: &Request) {
    raise(store, request.pane().or(request.from.pane.as_ref()), |tx| {
        let text = match request.state {
            State::Ended(Outcome::NotDelivered) => ending::why_undelivered(tx, request)?,
            _ => request.text(tx, Text::Detail, now_ms())?.unwrap_or_default(),
        };
        Ok(Alert {
            is_block: matches!(request.state, State::Stalled(stall) if !matches!(stall, Stall::Down | Stall::UsageLimit)),
            cause: ending::cause_word(request.state),
            text,
            request_id: Some(request.id.clone()),
            from: request.sender(tx)?,
            to: request.addressee(tx)?,
        })
    });
}

/// One alert for all that an obstacle holds up. It names the running request, or else the next
/// entry.
pub(super) fn of_obstacle(
    store: &Store,
    pane: &Endpoint,
    obstacle: &Obstacle,
    running: Option<&Request>,
) {
    raise(store, Some(pane), |tx| {
        let (request_id, from, to) = match (running, outbox::next_for(tx, pane, 1)?.pop()) {
            (Some(request), _) => {
                (Some(request.id.clone()), request.sender(tx)?, request.addressee(tx)?)
            }
            (None, Some(entry)) => {
                (entry.request_id().map(String::from), entry.sender, entry.recipient)
            }
            (None, None) => (None, None, pane.pane().to_string()),
        };
        let (cause, text) = (obstacle.kind.word(), obstacle.text.clone());
        Ok(Alert {
            is_block: obstacle.kind != ObstacleKind::UsageLimit,
            cause,
            text,
            request_id,
            from,
            to,
        })
    });
}

/// For a request that was refused as too deep. `pane` is its asker's.
pub(super) fn of_chain(
    store: &Store,
    pane: Option<&Endpoint>,
    from: &str,
    to: &str,
    chain: &Chain,
) {
    let (text, from) = (chain.to_string(), Some(from.into()));
    let alert =
        Alert { is_block: true, cause: "too-deep", text, request_id: None, from, to: to.into() };
    let _ = helper_log::recorded(store.home(), "notify", announce(store, pane, alert));
}

/// A failure here is logged, and never holds up a request.
fn raise(store: &Store, pane: Option<&Endpoint>, read: impl FnOnce(&Tx) -> Result<Alert>) {
    let announced = store.read(read).and_then(|alert| announce(store, pane, alert));
    let _ = helper_log::recorded(store.home(), "notify", announced);
}

fn announce(store: &Store, pane: Option<&Endpoint>, alert: Alert) -> Result<()> {
    let Alert { is_block, cause, text, request_id, from, to } = alert;
    let (event, what) = if is_block { ("blocked", "is blocked") } else { ("failed", "has failed") };
    let noun = if request_id.is_some() { "request" } else { "message" };
    let text = first_line(&text, MAX_TEXT_CHARS);
    let message = sanitize::line(format!("a {noun} to {to} {what} ({cause}). {text}").trim_end());
    // A failure is ignored: the pane's server may be what has ended.
    let _ = pane.map(|pane| mux::of(pane).notify(pane, TMT, &message));

    let argv = Settings::for_directory(store.home(), Path::new("/"))?.notify_command();
    let Some((program, arguments)) = argv.split_first() else { return Ok(()) };
    let document = object! {
        "event": event,
        "cause": cause,
        "requestId": request_id,
        "from": from,
        "to": to,
        "pane": pane.map(Endpoint::pane),
        "text": text,
        "message": message,
    };
    if let Err(error) =
        start(Command::new(program).args(arguments), &Json::from(document).compact())
    {
        helper_log::record(store.home(), "notify", format!("Cannot run {program}: {error}."));
    }
    Ok(())
}

fn start(command: &mut Command, event: &str) -> io::Result<()> {
    let (reader, mut writer) = io::pipe()?;
    writeln!(writer, "{event}")?;
    drop(writer);
    detach::start_reading(command, reader.into()).map(drop)
}
