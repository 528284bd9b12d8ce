//! `health`: whether the caller's part in the room is in working order, and what to do next.

use std::path::Path;
use std::process::Command as Process;

use super::context::{AGENT, ALL, IN, RoomContext, TEXT, VERB};
use super::state;
use crate::cmd::Args;
use crate::cmd::table::Command;
use crate::error::Result;
use crate::json::{Json, Object};
use crate::object;
use crate::output::Output;
use crate::room::{RoomTx, guardian_lock, policy};
use crate::sys::clock::Deadline;
use crate::sys::spawn;

pub(crate) static HEALTH: Command = Command {
    name: "health",
    aliases: &["status"],
    summary: "Check your lease, guardian and wait, and say what to do next",
    options: &[&ALL, &IN, &AGENT, &TEXT],
    run: Some(health),
    ..VERB
};

fn health(args: &Args, out: &mut Output) -> Result<()> {
    let context = RoomContext::new(args, Some(0))?;
    let checkout = &context.locator.checkout;
    let changes = if checkout.in_git { uncommitted(&checkout.root) } else { None };
    let summary = match changes {
        Some(0) => "clean".into(),
        Some(count) => format!("{count} changed"),
        None => "unknown".to_owned(),
    };
    let git = object! { "dirty": changes.map(|count| count > 0), "summary": summary };
    let (report, headline) = context.view_with_liveness(|room_tx| {
        let state = state::document(room_tx, args.has(&ALL))?;
        let lists_members = context.verbose || args.has(&ALL);
        let members = if lists_members { state.get("members").cloned() } else { None };
        let report = report(&context, room_tx, git).with("hidden", state.get("hidden").cloned());
        Ok((report.with_some("members", members), state::headline(room_tx)?))
    })?;
    let report = Json::from(report);
    out.either(report.clone(), |out| {
        let word = |path: &[&str]| report.at(path).and_then(Json::as_str).unwrap_or_default();
        out.line(headline);
        for part in ["lease", "guardian", "listener"] {
            out.line(format!("{part}: {}", word(&[part, "status"])));
        }
        out.line(format!("git: {}\nnext: {}", word(&["git", "summary"]), word(&["next_action"])));
    });
    Ok(())
}

fn report(context: &RoomContext, room_tx: &RoomTx, git: Object) -> Object {
    let (room, turn, me) = (&room_tx.room, &room_tx.room.turn, context.caller.id.as_str());
    let guarded = turn
        .lease
        .as_ref()
        .is_some_and(|lease| guardian_lock::pid(room_tx.home, &lease.id).is_some());
    let (lease, guard) = match &turn.lease {
        None => ("none", "none"),
        Some(lease) => (
            if room_tx.now - lease.renewed_at < policy::LEASE { "valid" } else { "expired" },
            if guarded { "alive" } else { "missing" },
        ),
    };
    let (listening, owns) = (room_tx.is_listening(me), turn.holder() == Some(me));
    let run = |words: &str, why: &str| format!("Run `{}` {why}.", context.command(words));
    let next_action = match turn.takeover(&room_tx.peers(), room_tx.now) {
        _ if room_tx.member(me).is_none() => run("join", "to take part"),
        _ if owns && !guarded => run("try", "to replace your guardian"),
        _ if owns => run("release", "when your work is done"),
        Some(grounds) => {
            run("take --reason TEXT", &format!("if you decide to ({})", grounds.word()))
        }
        None if listening => "Keep your one wait running.".into(),
        None => run("wait", "for the turn and for events"),
    };
    object! {
        "room": object! { "room_id": &room.uuid, "canonical_path": &room.path, "state": room_tx.state(), "turn_id": turn.id },
        "owner": turn.holder(),
        "reserved_for": turn.reserved_for(),
        "you_own": owns,
        "lease": object! { "expires_at": room.lease_expires_at(), "renewing": guarded, "status": lease },
        "guardian": object! { "status": guard, "protects_current_turn": guarded },
        // `duplicates` is always 0, since a second wait is refused before it registers.
        "listener": object! { "status": if listening { "active" } else { "none" }, "active": listening, "duplicates": 0 },
        "git": git,
        "next_action": next_action,
    }
}

/// The number of changed files. Git is told to take no lock, which could fail the holder's own git.
fn uncommitted(root: &Path) -> Option<usize> {
    let mut git = Process::new("git");
    git.args(["--no-optional-locks", "-c", "core.fsmonitor=false", "status", "--porcelain"])
        .current_dir(root);
    let finished =
        spawn::start(&mut git).ok()?.finish(b"", 16 << 20, Deadline::after_ms(5000)).ok()?;
    finished.success.then(|| finished.stdout.iter().filter(|&&byte| byte == b'\n').count())
}
