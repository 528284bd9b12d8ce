//! `wait` and `try`: for the turn, or for an event.

use super::context::{self, AFTER, AGENT, IN, RoomContext, TEXT, VERB};
use crate::cmd::Args;
use crate::cmd::table::{Command, Opt};
use crate::error::Result;
use crate::json::{Json, Object};
use crate::object;
use crate::order;
use crate::output::Output;
use crate::room::RoomEvent;
use crate::room::event::RoomEventKind;
use crate::room::names::Names;
use crate::room::turn::{GrantReason, TurnVerdict, WaitMode};
use crate::room::wait::{self, TurnWaitEnd, TurnWaitOptions, WaitState};
use crate::sys::clock::Deadline;
use crate::sys::signals;

static TIMEOUT: Opt = Opt::value("timeout", "TIME", "Give up after this long, with exit status 0");
static PARK: Opt = Opt::flag("park", "Only listen: take no turn unless it is assigned to you");
static CLAIM: Opt = Opt::flag("claim", "Take a free turn even when you are alone");
static EVENTS: Opt = Opt::flag("events", "Has no effect: events are always included");

pub(crate) static WAIT: Command = Command {
    name: "wait",
    summary: "Wait for the turn, or for an event that concerns you",
    options: &[&TIMEOUT, &PARK, &CLAIM, &AFTER, &EVENTS, &IN, &AGENT, &TEXT],
    run: Some(|args, out| {
        let deadline = args.duration(&TIMEOUT)?.map_or(Deadline::Never, Deadline::after);
        run(args, out, Some(deadline))
    }),
    ..VERB
};

pub(crate) static TRY: Command = Command {
    name: "try",
    summary: "Do what wait does, with one look and no waiting",
    options: &[&PARK, &CLAIM, &AFTER, &EVENTS, &IN, &AGENT, &TEXT],
    run: Some(|args, out| run(args, out, None)),
    ..VERB
};

fn run(args: &Args, out: &mut Output, deadline: Option<Deadline>) -> Result<()> {
    let context = RoomContext::new(args, Some(0))?;
    args.exclusive(&PARK, &CLAIM)?;
    let mode = match (args.has(&PARK), args.has(&CLAIM)) {
        (true, _) => WaitMode::Park,
        (_, true) => WaitMode::Claim,
        _ => WaitMode::Wait,
    };
    let request = TurnWaitOptions { mode, deadline, after: context::cursor(args, &AFTER)? };
    signals::catch();
    let outcome = wait::wait(&context.store, &context.locator, &context.caller, &request)?;
    print_outcome(&context, out, outcome, &request)
}

/// Prints the outcome, and only then records it as received.
pub(super) fn print_outcome(
    context: &RoomContext,
    out: &mut Output,
    outcome: TurnWaitEnd,
    request: &TurnWaitOptions,
) -> Result<()> {
    let (state, guardian) = match outcome {
        TurnWaitEnd::Open { state, guardian } => (state, guardian),
        TurnWaitEnd::Closed { room_id, cursor } => {
            let closed = object! {
                "status": "closed", "room_id": room_id, "events": Vec::<Object>::new(),
                "cursor_event_seq": cursor, "wake_reason": "closed", "hint": "The room is closed. Stop.",
            };
            out.either(closed, |out| out.line("closed: the room is closed"));
            return Ok(());
        }
    };
    let mut result = verdict(&state, guardian);
    let mut events: Vec<&RoomEvent> = state.events.iter().chain(&state.claim).collect();
    order::sort_by_key(&mut events, |event| event.seq);
    events.dedup_by_key(|event| event.seq);
    let nested: Vec<_> =
        events.iter().map(|event| context.nested(event, &state.room, &result)).collect();
    let names = if out.json { Names::default() } else { context.names(&state.room) };
    let mut hint = hint(context, &state, request, &names);
    // A visitor is no member, so `msg send` cannot answer it. Text has this in the event's header.
    if out.json {
        let program = &context.locator.program;
        for id in events.iter().filter_map(|event| event.field("request_id")) {
            hint += &format!(" Answer the visitor with `{program} msg reply {id} --stdin`.");
        }
    }
    let status = result.get("status").and_then(Json::as_str).unwrap_or_default();
    let headline = match result.get("reason").and_then(Json::as_str) {
        Some(reason) => format!("{status} ({reason}): {hint}"),
        None => format!("{status}: {hint}"),
    };
    result.extend(object! {
        "events": nested, "cursor_event_seq": state.cursor, "wake_reason": state.wake_reason(), "hint": hint,
    });
    out.either(result, |out| {
        if let Some(handoff) = &state.handoff
            && events.iter().all(|event| event.seq != handoff.seq)
        {
            out.line(context.event_text(handoff, &names));
        }
        for event in &events {
            out.line(context.event_text(event, &names));
        }
        out.line(headline);
    });
    out.flush()?;
    // If this fails, the next wait prints the same again, which is better than a second document.
    let _ = wait::acknowledge(&context.store, &state, request);
    Ok(())
}

fn verdict(state: &WaitState, guardian: Option<u32>) -> Object {
    let (room, turn) = (&state.room, &state.room.turn);
    let head = |status| object! { "status": status, "room_id": &room.uuid, "turn_id": turn.id };
    if let Some(fence) = state.fence() {
        let claim = state.claim.as_ref();
        return head("your_turn")
            .with("lease_id", &fence.lease)
            .with("handoff", state.handoff.as_ref().and_then(RoomEvent::handoff).cloned())
            .with("from_agent_id", claim.and_then(|it| it.from.as_ref()))
            .with("guardian_pid", guardian)
            .with(
                "reason",
                claim
                    .filter(|event| event.kind == RoomEventKind::Claim)
                    .and_then(|it| it.reason.as_deref())
                    .unwrap_or(GrantReason::AlreadyOwner.word()),
            );
    }
    let reason = match state.verdict {
        _ if state.has_lost_turn() => Some("lost_turn"),
        TurnVerdict::Takeover(grounds) => {
            let offer = head("takeover_available").with("room_state", state.turn_state);
            return offer.with("reason", grounds).with("current_owner", turn.holder());
        }
        TurnVerdict::Alone => Some("solo_room"),
        TurnVerdict::Parked => Some("auto_claim_disabled"),
        _ => None,
    };
    head("not_yet")
        .with("room_state", state.turn_state)
        .with_some("current_owner", turn.holder())
        .with_some("reserved_for", turn.reserved_for())
        .with_some("lease_expires_at", room.lease_expires_at())
        .with_some("claim_expires_at", room.claim_expires_at())
        .with_some("reason", reason)
}

fn hint(
    context: &RoomContext,
    state: &WaitState,
    request: &TurnWaitOptions,
    names: &Names,
) -> String {
    let holder = state.room.turn.holder().or(state.room.turn.reserved_for());
    let holder = holder.map(|id| names.with_id(id));
    let again =
        context.command(if request.mode == WaitMode::Park { "wait --park" } else { "wait" });
    match (state.verdict, holder) {
        (TurnVerdict::Holds, _) => {
            format!("You may write. Hand off with `{}`.", context.command("release"))
        }
        _ if state.has_lost_turn() => {
            format!("Your turn has ended. Stop writing, and run `{again}`.")
        }
        (TurnVerdict::Takeover(_), Some(holder)) => {
            format!(
                "You may take the turn from {holder} with `{}`.",
                context.command("take --reason TEXT")
            )
        }
        (TurnVerdict::Alone, _) => {
            format!("You are alone. To work, run `{}`.", context.command("wait --claim"))
        }
        (_, Some(holder)) => format!("It is {holder}'s turn. Stay read-only, and run `{again}`."),
        (_, None) => format!("Stay read-only, and run `{again}`."),
    }
}
