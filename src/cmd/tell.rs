//! `tell`: send a message one way, saying who it is from and how to write back.

use super::body::{FILE, STDIN, TextRules, TextSource};
use super::table::{Command, Operand};
use super::{Args, Context, TARGET, WHEN_IDLE};
use crate::error::{Error, Result};
use crate::mux::{Detail, Pane};
use crate::object;
use crate::output::Output;
use crate::peer::identity::Identity;
use crate::peer::{Roster, record};
use crate::program::TMT;
use crate::send::dispatch::{Dispatch, When};
use crate::send::message::{Message, MessageKind, Person};
use crate::send::outcome::Accepted;
use crate::send::person;
use crate::sys::signals;
use crate::text::{sanitize, shell_word};

pub(crate) static TELL: Command = Command {
    name: "tell",
    summary: "Send a message, and wait for nothing",
    operands: &[TARGET, Operand::optional("MESSAGE").repeating()],
    options: &[&FILE, &STDIN, &WHEN_IDLE],
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let source = TextSource::choose(args, args.words_from(1), &TextRules::MESSAGE)?;
    let (message, context) = (source.read(&TextRules::MESSAGE)?, Context::of(args)?);
    let roster = context.roster(Detail::Basic)?;
    let pane = roster.resolve(args.operand(0)?)?;
    let Some(own) = own_pane(&roster)? else {
        super::warn_outside_tmux(&roster, pane, out);
        let letter = Letter { from: "outside tmux".into(), message, to_reply: String::new() };
        return letter.send(&context, &roster, pane, args, out);
    };
    // A coordinate comes to mean another pane when one closes; a name or an id does not.
    let name = roster.name_of(own);
    let way_back =
        name.filter(|name| !name.starts_with('-')).map_or(own.id().to_string(), shell_word);
    let from = own.address() + &name.map(|name| format!(" ({name})")).unwrap_or_default();
    let letter = Letter { from, message, to_reply: format!("{TMT} tell {way_back}") };
    letter.send(&context, &roster, pane, args, out)
}

/// `None` outside tmux.
fn own_pane<'a>(roster: &'a Roster) -> Result<Option<&'a Pane>> {
    if roster.invocation.claim().is_err() {
        return Ok(None);
    }
    Ok(Some(roster.caller()?.pane))
}

pub(crate) struct Letter {
    pub(crate) from: String,
    pub(crate) message: String,
    /// What follows `To reply:`, short of the message itself. Empty where there is no way back.
    pub(crate) to_reply: String,
}

impl Letter {
    pub(crate) fn send(
        &self,
        context: &Context,
        roster: &Roster,
        pane: &Pane,
        args: &Args,
        out: &mut Output,
    ) -> Result<()> {
        let (store, settings) = (&context.store, context.settings()?);
        let (own, label) = (own_pane(roster)?.map(|it| &it.endpoint), roster.label(pane));
        let (from, body) =
            (sanitize::line(&self.from), self.message.trim_end_matches(['\r', '\n']));
        let mut text = format!("From: {from}\n{body}");
        if !self.to_reply.is_empty() {
            text += &format!("\nTo reply: {} <message...>", self.to_reply);
        }
        let message = Message {
            sender: Some(from),
            person: own.and_then(Person::calling_from),
            ..Message::new(MessageKind::Tell, label.clone(), text).keeping(body, settings)
        };
        let about = object! { "target": args.operand(0)?, "pane": pane.id() }
            .with_some("identity", roster.identity_of(pane).map(Identity::names_json));
        signals::catch();
        if let Some(own) = own {
            record::note_caller(store.home(), own);
        }

        if let Some(own) = own
            && person::is_answered(store, own, &pane.endpoint)?
        {
            let shown = person::show(store, pane, &message)?;
            let document = about.with("status", "sent").with("confirmed", shown);
            out.either(document.with("typed", false), |out| {
                let how = if shown { "shown and kept" } else { "kept" };
                out.success(format!("Message {how} for the person at {label}'s shell, not typed"));
            });
            return Ok(());
        }
        let when = if args.has(&WHEN_IDLE) { When::Later } else { When::Now };
        let recipient = roster.recipient(pane);
        let dispatch = Dispatch::new(store, &recipient, when, settings);
        // If it is held, it follows its agent through a restart.
        let named = roster.identity_of(pane).filter(|_| dispatch.occupant.agent().is_some());
        let mut accepted = dispatch
            .send(Message { identity: named.map(|it| it.key), ..message })
            .map_err(|failure| Error::from(failure).context(about.clone()))?;
        let delivery = super::report_delivery(&mut accepted, out);
        out.either(about.with("status", accepted.word()).and(delivery), |out| match accepted {
            Accepted::Sent(_) => out.success(format!("Message sent to {label}")),
            Accepted::Queued(it) => {
                out.success(format!("Message {} queued for {label}; see `{TMT} queue`", it.id));
            }
        });
        Ok(())
    }
}
