//! Validating a message that arrived. No message can bring a session about.

use std::ffi::OsStr;
use std::path::Path;

use super::inbox::{Inbox, PAIR_MESSAGE_FOREIGN, PAIR_MESSAGE_NOT_FOUND};
use super::log::PairLogEntry;
use super::pairing::{Pairing, no_session};
use super::send::not_received;
use super::{PairKind, PairMessage};
use crate::error::Result;
use crate::text::parse_digits;

pub(crate) enum WantedMessage<'a> {
    Latest,
    Id(u32),
    File(&'a Path),
    Element(&'a str),
}

impl WantedMessage<'_> {
    /// An id, a path, or the line that arrived.
    pub(crate) fn parse(operand: &OsStr) -> WantedMessage<'_> {
        let Some(text) = operand.to_str().map(str::trim) else {
            return WantedMessage::File(Path::new(operand));
        };
        if text.starts_with("<pair-msg") {
            return WantedMessage::Element(text);
        }
        let path = text.strip_prefix("INBOX ").map_or(text, |line| {
            let path = line.split_inclusive(".xml ").next();
            path.unwrap_or(line).trim()
        });
        parse_digits(text).map_or(WantedMessage::File(Path::new(path)), WantedMessage::Id)
    }
}

impl Pairing {
    pub(crate) fn receive(&self, wanted: WantedMessage) -> Result<PairMessage> {
        let mut received = self.log.received_by(&self.own.name);
        let message = match wanted {
            WantedMessage::File(path) => self.inbox().read(path)?,
            WantedMessage::Element(text) => self.inbox().accept("the element", text)?,
            WantedMessage::Id(id) => self
                .message(received.find(|entry| entry.id == id).ok_or_else(|| not_received(id))?)?,
            WantedMessage::Latest => self.message(received.next().ok_or_else(|| {
                PAIR_MESSAGE_NOT_FOUND
                    .error("Your partner has sent nothing yet. End your turn and wait.")
            })?)?,
        };
        if message.to != self.own.name {
            return Err(PAIR_MESSAGE_FOREIGN.error(format!(
                "Message {} is your own, to {}. Read one that was sent to you.",
                message.id, message.to
            )));
        }
        // A message that was typed inline by hand is in no log, and a reply needs its id there.
        let is_known = || self.log.received_by(&self.own.name).any(|entry| entry.id == message.id);
        if self.is_active && matches!(wanted, WantedMessage::Element(_)) && !is_known() {
            let inbox = self.inbox();
            inbox.write(&inbox.path().join(Inbox::name_for(&message)), &message)?;
        }
        // Once the session has ended, what is left to read is what was never answered.
        let is_left = || {
            message.kind == PairKind::Done
                || !self.log.is_answered(&PairLogEntry::new(&message, None))
        };
        if self.is_active || is_left() { Ok(message) } else { Err(no_session()) }
    }

    fn message(&self, entry: &PairLogEntry) -> Result<PairMessage> {
        if let Some(name) = &entry.file {
            return self.inbox().read(&self.inbox().path().join(name));
        }
        Ok(PairMessage {
            from: entry.from.clone(),
            to: entry.to.clone(),
            workspace: self.session.workspace_uuid.clone(),
            session: self.session.id.clone(),
            id: entry.id,
            reply_to: entry.reply_to,
            kind: entry.kind,
            body: entry.text.clone(),
        })
    }
}
