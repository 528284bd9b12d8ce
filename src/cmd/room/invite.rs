//! `invite`: asking named agents to join this room.

use super::context::{AGENT, IN, PATH, RoomContext, TEXT};
use crate::cmd::Args;
use crate::cmd::table::{Command, Complete, Operand};
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::json::Object;
use crate::mux::{Detail, Pane};
use crate::object;
use crate::output::Output;
use crate::peer::{Program, Roster};
use crate::room::codes::RECIPIENT_UNREACHABLE;
use crate::room::{RoomTx, membership};
use crate::send::dispatch::{Dispatch, When};
use crate::send::outcome::Accepted;
use crate::sys::signals;

pub(crate) static INVITE: Command = Command {
    name: "invite",
    summary: "Ask named agents to join this room",
    operands: &[Operand::required("NAME").repeating().completing(Complete::Target)],
    options: &[&PATH, &IN, &AGENT, &TEXT],
    run: Some(invite),
    ..Command::BLANK
};

fn invite(args: &Args, out: &mut Output) -> Result<()> {
    let RoomContext { store, caller, locator, .. } = RoomContext::new(args, None)?;
    let settings = Settings::for_directory(store.home(), args.invocation.directory())?;
    let roster = Roster::of(&store, &args.invocation, Detail::Basic)?;
    let panes = invitees(&roster, &args.operands_from(0)?)?;
    let own_name = roster.caller().ok().and_then(|caller| roster.name_of(caller.pane));
    let from = own_name.unwrap_or(&caller.id);
    // `join --in` creates no room, so the room must exist first.
    let site = store.read(|tx| locator.site(tx))?;
    let (room, joined) = RoomTx::change(&store, &site, |room_tx| {
        let mut joined = panes.clone();
        joined.retain(|pane| membership::has_joined(room_tx, &pane.endpoint));
        Ok((room_tx.room.clone(), joined))
    })?;

    signals::catch();
    let (mut invitations, mut lines) = (Vec::<Object>::new(), Vec::new());
    for pane in panes {
        let label = roster.label(pane);
        let entry = object! { "name": roster.name_of(pane), "pane": pane.id() };
        if joined.iter().any(|other| other.id() == pane.id()) {
            invitations.push(entry.with("status", "already_member"));
            lines.push(format!("{label} is in {} already", room.name));
            continue;
        }
        let message = membership::invitation(&room, from, label.clone(), &pane.endpoint);
        let mut accepted =
            match Dispatch::new(&store, &roster.recipient(pane), When::Idle, &settings)
                .send(message)
            {
                Ok(accepted) => accepted,
                Err(failure) => {
                    let error = Error::from(failure).and(format!(
                        "Inviting stopped at {label}; those named before it are invited."
                    ));
                    return Err(error.detail("invitations", invitations));
                }
            };
        for warning in accepted.warnings().iter() {
            out.warn(warning);
        }
        let entry = entry.with("status", accepted.word());
        if let Accepted::Queued(queued) = accepted {
            lines.push(format!("{label} will be invited to {} once it is idle", room.name));
            invitations.push(entry.with("queue_id", queued.id));
        } else {
            lines.push(format!("Invited {label} to {}", room.name));
            invitations.push(entry);
        }
    }
    let document =
        object! { "room_id": &room.uuid, "canonical_path": &room.path, "invitations": invitations };
    out.either(document, |out| {
        for line in lines {
            out.success(line);
        }
    });
    Ok(())
}

/// Each pane once. All are checked first, so that one wrong name invites nobody.
fn invitees<'a>(roster: &'a Roster, names: &[&str]) -> Result<Vec<&'a Pane>> {
    let mut panes: Vec<&Pane> = Vec::new();
    for name in names {
        let pane = roster.resolve(name)?;
        if matches!(Program::in_pane(pane), Program::Shell | Program::Ended) {
            return Err(RECIPIENT_UNREACHABLE.error(format!(
                "No agent runs in {}, so nobody was invited. Start one there first.",
                roster.label(pane)
            )));
        }
        if panes.iter().all(|other| other.id() != pane.id()) {
            panes.push(pane);
        }
    }
    Ok(panes)
}
