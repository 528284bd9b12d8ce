//! `pair status`: the session, both sides' health, and the messages so far.

use super::{entry_json, session_json};
use crate::cmd::Args;
use crate::cmd::table::Command;
use crate::error::Result;
use crate::json::Json;
use crate::output::Output;
use crate::pair::{PAIR_NOT_BOUND, PairDelivery, Pairing};
use crate::store::Store;
use crate::sys::clock::now_ms;
use crate::text::first_line;

pub(crate) static STATUS: Command = Command {
    name: "status",
    summary: "Show the session, both sides' health and the messages so far",
    run: Some(status),
    ..Command::BLANK
};

fn status(args: &Args, out: &mut Output) -> Result<()> {
    let store = Store::locate()?;
    let (pairing, is_observer) = match Pairing::active(&store, &args.invocation) {
        Err(error) if error.code == PAIR_NOT_BOUND => {
            (Pairing::observed(&store, &args.invocation)?.ok_or(error)?, true)
        }
        own => (own?, false),
    };
    let (session, log, now) = (&pairing.session, &pairing.log, now_ms());
    let messages = log.entries.iter().map(|entry| {
        entry_json(&pairing, entry)
            .with("preview", first_line(&entry.text, 60))
            .with("answered", log.is_answered(entry))
            .with("overdue", log.overdue_ms(entry, now).is_some())
    });
    let document = session_json(&pairing)
        .with_some("observer", is_observer.then_some(true))
        .with("createdAt", &session.created_at)
        .with("cwd", &session.cwd)
        .with("inbox", pairing.inbox().path().as_path())
        .with("messages", Json::array(messages));
    out.either(document, |out| {
        let (workspace, since) = (&session.workspace_ref, &session.created_at);
        out.line(format!("Session {} in {workspace}, since {since}", session.id));
        let you = if is_observer { "Starter:" } else { "You:    " };
        out.line(format!("{you} {}", pairing.own_health.sentence(&pairing.own)));
        out.line(format!("Partner: {}\n", pairing.peer_health.sentence(&pairing.peer)));
        let rows = log.entries.iter().map(|entry| {
            let reply_to = entry.reply_to.map(|id| id.to_string()).unwrap_or_default();
            let (kind, delivery) = (entry.kind.word().into(), entry.delivery.word().into());
            [
                entry.id.to_string(),
                entry.from.clone(),
                kind,
                reply_to,
                delivery,
                first_line(&entry.text, 60),
            ]
        });
        out.table(["ID", "FROM", "KIND", "REPLY-TO", "DELIVERY", "TEXT"], rows);
        for entry in &log.entries {
            let Some(waited) = log.overdue_ms(entry, now) else { continue };
            let advice = match entry.delivery {
                _ if is_observer => "Look at its recipient's pane.",
                _ if entry.to == pairing.own.name => "It is yours to answer.",
                PairDelivery::Uncertain => "It may not have arrived; tell your user.",
                _ => "Your partner may be busy, stuck or idle; tell your user.",
            };
            out.line(format!(
                "Task {} is unanswered after {} s. {advice}",
                entry.id,
                waited / 1000
            ));
        }
    });
    Ok(())
}
