//! `wait` and `try`: for the turn, or for an event.

use super::context::{self, AFTER, AGENT, Context, IN, TEXT, VERB};
use crate::cmd::Args;
use crate::cmd::table::{Command, Opt};
use crate::error::Result;
use crate::json::Object;
use crate::object;
use crate::output::Output;
use crate::room::Event;
use crate::room::event::Kind;
use crate::room::turn::{GrantReason, Verdict, WaitMode};
use crate::room::wait::{self, Outcome, Request, WaitState};
use crate::sys::clock::Deadline;
use crate::sys::signals;

static TIMEOUT: Opt = Opt::value("timeout", "TIME", "Give up after this long, with exit status 0");
static PARK: Opt = Opt::flag("park", "Only listen: take no turn unless it is assigned to you");
static CLAIM: Opt = Opt::flag("claim", "Take a free turn even when you are alone");
static EVENTS: Opt = Opt::flag("events", "Has no effect: events are always included");

pub static WAIT: Command = Command {
    name: "wait",
    summary: "Wait for the turn, or for an event that concerns you",
    options: &[&TIMEOUT, &PARK, &CLAIM, &AFTER, &EVENTS, &IN, &AGENT, &TEXT],
    run: Some(|args, out| {
        let deadline = args.duration(&TIMEOUT)?.map_or(Deadline::Never, Deadline::after);
        run(args, out, Some(deadline))
    }),
    ..VERB
};

pub static TRY: Command = Command {
    name: "try",
    summary: "Do what wait does, with one look and no waiting",
    options: &[&PARK, &CLAIM, &AFTER, &EVENTS, &IN, &AGENT, &TEXT],
    run: Some(|args, out| run(args, out, None)),
    ..VERB
};

fn run(args: &Args, out: &mut Output, deadline: Option<Deadline>) -> Result<()> {
    let context = Context::new(args, out, Some(0))?;
    args.exclusive(&PARK, &CLAIM)?;
    let mode = match (args.has(&PARK), args.has(&CLAIM)) {
        (true, _) => WaitMode::Park,
        (_, true) => WaitMode::Claim,
        _ => WaitMode::Wait,
    };
    let request = Request { mode, deadline, after: context::cursor(args, &AFTER)? };
    signals::catch();
    let outcome = wait::wait(&context.store, &context.locator, &context.caller, &request)?;
    conclude(&context, out, outcome, &request)
}

/// Only what was really printed is noted as received.
pub(super) fn conclude(
    context: &Context,
    out: &mut Output,
    outcome: Outcome,
    request: &Request,
) -> Result<()> {
    let (standing, guardian) = match outcome {
        Outcome::Open { standing, guardian } => (standing, guardian),
        Outcome::Closed { room_id, cursor } => {
            let closed = object! {
                "status": "closed", "room_id": room_id, "events": Vec::<Object>::new(),
                "cursor_event_seq": cursor, "wake_reason": "closed", "hint": "The room is closed. Stop.",
            };
            out.either(closed, |out| out.line("closed: the room is closed"));
            return Ok(());
        }
    };
    let mut result = verdict(&standing, guardian);
    let mut events: Vec<&Event> = standing.events.iter().chain(&standing.claim).collect();
    events.sort_by_key(|event| event.seq);
    events.dedup_by_key(|event| event.seq);
    let nested: Vec<_> =
        events.iter().map(|it| context.nested(it, &standing.room, &result)).collect();
    // A visitor is no member, so `msg send` cannot answer it. Text has this in the header.
    let questions = events.iter().filter(|_| out.json).filter_map(|it| it.field("request_id"));
    let hint = questions.fold(hint(context, &standing, request), |hint, id| {
        let program = &context.locator.program;
        format!("{hint} Answer the visitor with `{program} msg reply {id} --stdin`.")
    });
    let word = |key| result.get(key).and_then(|it| it.as_str()).map(String::from);
    let headline =
        [word("status"), word("reason").map(|it| format!(" ({it})")), Some(format!(": {hint}"))];
    result.extend(object! {
        "events": nested, "cursor_event_seq": standing.cursor, "wake_reason": standing.wake_reason(), "hint": hint,
    });
    out.either(result, |out| {
        let unlisted =
            standing.handoff.iter().filter(|it| events.iter().all(|event| event.seq != it.seq));
        unlisted
            .chain(events.iter().copied())
            .for_each(|event| out.line(context.event_text(event)));
        out.line(headline.into_iter().flatten().collect::<String>());
    });
    out.flush()?;
    // If this fails, the next wait prints the same again, which is better than a second document.
    let _ = wait::acknowledge(&context.store, &standing, request);
    Ok(())
}

fn verdict(standing: &WaitState, guardian: Option<u32>) -> Object {
    let (room, turn) = (&standing.room, &standing.room.turn);
    let head = |status| object! { "status": status, "room_id": &room.uuid, "turn_id": turn.id };
    if let Some(fence) = standing.fence() {
        let claim = standing.claim.as_ref();
        return head("your_turn")
            .with("lease_id", &fence.lease)
            .with("handoff", standing.handoff.as_ref().and_then(Event::handoff).cloned())
            .with("from_agent_id", claim.and_then(|it| it.from.as_ref()))
            .with("guardian_pid", guardian)
            .with(
                "reason",
                claim
                    .filter(|it| it.kind == Kind::Claim)
                    .and_then(|it| it.reason.as_deref())
                    .unwrap_or(GrantReason::AlreadyOwner.word()),
            );
    }
    let reason = match standing.verdict {
        _ if standing.has_lost_turn() => Some("lost_turn"),
        Verdict::Takeover(grounds) => {
            let offer = head("takeover_available").with("room_state", standing.state);
            return offer.with("reason", grounds).with("current_owner", turn.holder());
        }
        Verdict::Alone => Some("solo_room"),
        Verdict::Parked => Some("auto_claim_disabled"),
        _ => None,
    };
    head("not_yet")
        .with("room_state", standing.state)
        .with_some("current_owner", turn.holder())
        .with_some("reserved_for", turn.reserved_for())
        .with_some("lease_expires_at", room.lease_expires_at())
        .with_some("claim_expires_at", room.claim_expires_at())
        .with_some("reason", reason)
}

fn hint(context: &Context, standing: &WaitState, request: &Request) -> String {
    let holder = standing.room.turn.holder().or(standing.room.turn.reserved_for());
    let again =
        context.command(if request.mode == WaitMode::Park { "wait --park" } else { "wait" });
    match (standing.verdict, holder) {
        (Verdict::Holds, _) => {
            format!("You may write. Hand off with `{}`.", context.command("release"))
        }
        _ if standing.has_lost_turn() => {
            format!("Your turn has ended. Stop writing, and run `{again}`.")
        }
        (Verdict::Takeover(_), Some(holder)) => {
            format!(
                "You may take the turn from {holder} with `{}`.",
                context.command("take --reason TEXT")
            )
        }
        (Verdict::Alone, _) => {
            format!("You are alone. To work, run `{}`.", context.command("wait --claim"))
        }
        (_, Some(holder)) => format!("It is {holder}'s turn. Stay read-only, and run `{again}`."),
        (_, None) => format!("Stay read-only, and run `{again}`."),
    }
}
