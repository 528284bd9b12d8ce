//! `tell`: send a message one way, saying who it is from and how to write back.

use super::body::{FILE, Rules, STDIN, Source};
use super::table::{Command, Operand};
use super::{Args, TARGET, WHEN_IDLE};
use crate::config::Settings;
use crate::error::Result;
use crate::mux::{Detail, Pane};
use crate::object;
use crate::output::Output;
use crate::peer::identity::Identity;
use crate::peer::{Roster, caller};
use crate::program::TMT;
use crate::send::outbox;
use crate::send::typing::{self, Policy};
use crate::store::Store;
use crate::sys::clock::now_ms;
use crate::sys::signals;
use crate::text::{sanitize, shell_word};

pub static TELL: Command = Command {
    name: "tell",
    summary: "Send a message, and wait for nothing",
    operands: &[TARGET, Operand::optional("MESSAGE").repeating()],
    options: &[&FILE, &STDIN, &WHEN_IDLE],
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let source = Source::choose(args, args.words_from(1), &Rules::MESSAGE)?;
    caller::require_variables().map_err(|error| {
        error.and(format!("From outside, `{TMT} talk --detach` sends a message."))
    })?;
    let (message, store) = (source.read(&Rules::MESSAGE)?, Store::locate()?);
    let roster = Roster::take(&store, Detail::Basic)?;
    let (pane, own) = (roster.resolve(args.operand(0)?)?, roster.caller()?.pane);
    // A coordinate comes to mean another pane when one closes; a name or an id does not.
    let name = roster.name_of(own);
    let way_back = name.filter(|it| !it.starts_with('-')).map_or(own.id().to_string(), shell_word);
    let from = own.address() + &name.map(|name| format!(" ({name})")).unwrap_or_default();
    let letter = Letter { from, message, to_reply: format!("{TMT} tell {way_back}") };
    letter.send(&store, &roster, pane, args, out)
}

pub struct Letter {
    pub from: String,
    pub message: String,
    /// What follows `To reply:`, short of the message itself.
    pub to_reply: String,
}

impl Letter {
    pub fn send(
        &self,
        store: &Store,
        roster: &Roster,
        pane: &Pane,
        args: &Args,
        out: &mut Output,
    ) -> Result<()> {
        let settings = Settings::load(store.home())?;
        let (from, message) =
            (sanitize::line(&self.from), self.message.trim_end_matches(['\r', '\n']));
        let text = format!("From: {from}\n{message}\nTo reply: {} <message...>", self.to_reply);
        let (to, label) = (roster.recipient(pane), roster.label(pane));
        let about = object! { "target": args.operand(0)?, "pane": pane.id() }
            .with_some("identity", roster.identity_of(pane).map(Identity::names_json));
        signals::catch();
        if args.has(&WHEN_IDLE) {
            let held = outbox::Message {
                kind: outbox::Kind::Tell,
                to: &to,
                sender: Some(&from),
                recipient: &label,
                subject: None,
                text: &text,
                summary: message,
                submit: Policy::idle_only(&settings).submit,
            };
            let entry = store.write(|tx| outbox::enqueue(tx, &held, now_ms()))?.entry;
            out.either(about.with("status", "queued").and(super::queued_json(&entry)), |out| {
                out.success(format!("Message {} queued for {label}; see `{TMT} queue`", entry.id));
            });
        } else {
            let sent = typing::send(store.home(), &to, &text, Policy::direct(&settings))
                .map_err(|failure| crate::error::Error::from(failure).context(about.clone()))?;
            sent.warnings.iter().for_each(|warning| out.warn(warning));
            out.either(about.with("status", "sent").and(super::sent_json(&sent)), |out| {
                out.success(format!("Message sent to {label}"));
            });
        }
        outbox::revive(store);
        Ok(())
    }
}
