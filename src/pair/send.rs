//! Sending within a session. Writing a message and telling the partner of it are one step.

use std::path::Path;

use super::folder::{Folder, Held};
use super::health::Health;
use super::inbox::{Inbox, PAIR_MESSAGE_NOT_FOUND};
use super::log::{PairDelivery, PairLogEntry};
use super::pairing::{Pairing, active_session, no_session};
use super::session::Side;
use super::workspace::PairTerminal;
use super::workspace::WorkspaceSurvey;
use super::{PairKind, PairMessage, xml};
use crate::config::Settings;
use crate::error::{Code, Error, Result};
use crate::json::Json;
use crate::object;
use crate::peer::Invocation;
use crate::peer::Program;
use crate::program::TMT;
use crate::send;
use crate::send::message::MessageKind;
use crate::send::outcome::{Accepted, Undelivered, is_temporary};
use crate::store::Store;
use crate::text::sanitize;

pub(crate) const PAIR_PEER_GONE: Code = Code::missing("PAIR_PEER_GONE");
pub(crate) const PAIR_PEER_UNHEALTHY: Code = Code::conflict("PAIR_PEER_UNHEALTHY");

pub(crate) struct OutgoingMessage {
    /// `None` means an answer if a task is waiting for one, and otherwise a task.
    pub(crate) kind: Option<PairKind>,
    pub(crate) reply_to: Option<u32>,
    pub(crate) body: String,
}

pub struct Posted {
    pub(crate) pairing: Pairing,
    pub(crate) entry: PairLogEntry,
    pub(crate) warnings: Vec<String>,
}

pub(crate) fn send(
    store: &Store,
    invocation: &Invocation,
    outgoing: OutgoingMessage,
    settings: &Settings,
) -> Result<Posted> {
    with_session(store, invocation, |survey, _, pairing| {
        Ok(post(survey, pairing, outgoing, settings)?)
    })
}

pub(crate) fn done(
    store: &Store,
    invocation: &Invocation,
    body: String,
    settings: &Settings,
) -> Result<Posted> {
    with_session(store, invocation, |survey, held, pairing| {
        let mut posted = match pairing
            .log
            .entries
            .last()
            .filter(|entry| entry.kind == PairKind::Done)
            .cloned()
        {
            // The earlier `done` may have arrived, so it is not repeated.
            Some(entry) => {
                let warning =
                    format!("Message {} already said done; nothing more was sent.", entry.id);
                Posted { pairing, entry, warnings: vec![warning] }
            }
            None => {
                let outgoing = OutgoingMessage { kind: Some(PairKind::Done), reply_to: None, body };
                post(survey, pairing, outgoing, settings).map_err(|failure| match failure {
                    Undelivered::Unsent(error) => error,
                    Undelivered::Uncertain(error) => error.and(format!(
                        "The session is still open; a second `{TMT} pair done` ends it and types nothing."
                    )),
                })?
            }
        };
        held.end().map_err(|error| error.and("The partner was told; run this again to end it."))?;
        posted.pairing.is_active = false;
        Ok(posted)
    })
}

/// Runs `work` under the workspace's lock, once the caller is known to be bound and its peer
/// healthy.
fn with_session(
    store: &Store,
    invocation: &Invocation,
    work: impl FnOnce(&WorkspaceSurvey, &Held, Pairing) -> Result<Posted>,
) -> Result<Posted> {
    // Without a session, not even a lock file is made.
    let workspace = active_session(&WorkspaceSurvey::take(store, invocation)?)?.0.clone();
    let folder = Folder::of(&workspace.uuid)?;
    let held = folder.hold()?;
    let survey = &WorkspaceSurvey::take(store, invocation)?;
    let pairing = Pairing::of(survey, &workspace, folder.active()?.ok_or_else(no_session)?)?;
    let state = pairing.peer_health.sentence(&pairing.peer);
    if pairing.peer_health.is_final() {
        let moved = held.set_aside()?;
        return Err(PAIR_PEER_GONE.error(format!(
            "{state} Nothing was sent, and the session is over: its file is now {}. Tell your user.",
            moved.display()
        )));
    }
    if pairing.peer_health != Health::Healthy {
        return Err(PAIR_PEER_UNHEALTHY.error(state).and("Nothing was sent. Tell your user."));
    }
    work(survey, &held, pairing)
}

/// Records and types a message. One that is proven unsent leaves no trace; no other is typed twice.
pub(super) fn post(
    survey: &WorkspaceSurvey,
    pairing: Pairing,
    outgoing: OutgoingMessage,
    settings: &Settings,
) -> Result<Posted, Undelivered> {
    let peer = survey.bound_to(&pairing.peer).ok_or_else(|| Undelivered::Unsent(no_session()))?;
    let message = compose(&pairing, outgoing).map_err(Undelivered::Unsent)?;
    // A person's shell must not be given even plain words to run.
    let is_inline = message.fits_inline() && peer.program() != Program::Shell;
    let mut entry = PairLogEntry::new(&message, (!is_inline).then(|| Inbox::name_for(&message)));
    let inbox = pairing.inbox();
    let file = entry.file.as_ref().map(|name| inbox.path().join(name));

    let written = pairing.log.record(&entry).and_then(|()| match &file {
        Some(path) => inbox.write(path, &message),
        None => Ok(()),
    });
    let name_of =
        |terminal: &PairTerminal, side: &Side| terminal.name.as_ref().unwrap_or(&side.name).clone();
    let line = line_for(&message, file.as_deref());
    let line = send::message::Message::new(MessageKind::Pair, name_of(peer, &pairing.peer), line);
    let mut line = line.keeping(&message.body, settings);
    line.sender = Some(name_of(survey.caller(), &pairing.own));
    let delivered = written
        .map_err(Undelivered::Unsent)
        .and_then(|()| survey.deliver(peer, &pairing.peer, line, settings));
    match delivered {
        Ok(mut accepted) => {
            let confirmed = matches!(&accepted, Accepted::Sent(sent) if sent.confirmed);
            entry.delivery = if confirmed { PairDelivery::Confirmed } else { PairDelivery::Sent };
            let mut warnings = std::mem::take(accepted.warnings());
            warnings.extend(pairing.log.record(&entry).err().map(|error| error.to_string()));
            Ok(Posted { pairing, entry, warnings })
        }
        Err(Undelivered::Unsent(error)) => {
            let _ = file.map(std::fs::remove_file);
            pairing.log.forget(&entry);
            Err(Undelivered::Unsent(without_queue_advice(error)))
        }
        Err(Undelivered::Uncertain(error)) => {
            let about = object! { "sessionId": &pairing.session.id, "messageId": entry.id };
            Err(Undelivered::Uncertain(error.context(about)))
        }
    }
}

/// Removes the advice to use `--when-idle` from an error, since pair commands have no such option.
fn without_queue_advice(error: Error) -> Error {
    let advice = error.details.get("suggestion").and_then(Json::as_str);
    match advice.and_then(|suggestion| error.message.strip_suffix(suggestion)) {
        Some(cause) if is_temporary(&error) => error
            .code
            .error(cause.trim_end())
            .suggest("Wait and try again, or ask your user.".into()),
        _ => error,
    }
}

fn compose(pairing: &Pairing, outgoing: OutgoingMessage) -> Result<PairMessage> {
    let Pairing { session, own, peer, log, .. } = pairing;
    let received = || log.received_by(&own.name);
    let waiting = received().find(|entry| log.is_open(entry));
    let (kind, reply_to) = match (outgoing.kind, outgoing.reply_to) {
        (_, Some(id)) if !received().any(|entry| entry.id == id) => return Err(not_received(id)),
        (kind, Some(id)) => (kind.unwrap_or(PairKind::Answer), Some(id)),
        (Some(PairKind::Answer), None) => {
            (PairKind::Answer, waiting.or(received().next()).map(|it| it.id))
        }
        (None, None) => {
            waiting.map_or((PairKind::Task, None), |task| (PairKind::Answer, Some(task.id)))
        }
        (Some(kind), None) => (kind, None),
    };
    Ok(PairMessage {
        from: own.name.clone(),
        to: peer.name.clone(),
        workspace: session.workspace_uuid.clone(),
        session: session.id.clone(),
        id: log.next_id()?,
        reply_to,
        kind,
        body: outgoing.body,
    })
}

pub(super) fn not_received(id: u32) -> Error {
    PAIR_MESSAGE_NOT_FOUND.error(format!(
        "Your partner has sent no message {id} in this session. See `{TMT} pair status`. If it \
         typed one by hand, give the whole element to `{TMT} pair read` first."
    ))
}

/// The line to type: the `<pair-msg>` element itself, or the path of the file that holds it.
fn line_for(message: &PairMessage, file: Option<&Path>) -> String {
    let line = match file {
        // Right after a path, an agent's composer may take Enter as the choice of a completion.
        Some(path) => format!("INBOX {} ", sanitize::line(&path.to_string_lossy())),
        None => xml::write(message),
    };
    if message.id > 1 {
        return line;
    }
    let line = line.trim_end();
    format!(
        "{line} This is a task from your pair partner. Read it with `{TMT} pair read 1`, do \
         it, then answer with `{TMT} pair send --reply-to 1 'TEXT'` (or `--file PATH`). \
         `{TMT} pair read` shows a later message, and `{TMT} pair done` ends the session."
    )
}
