//! `roles`: what each agent is responsible for.

use super::context::{COMMON, RoomContext};
use super::instructions::room_and_paths;
use crate::cmd::Args;
use crate::cmd::table::{Command, Complete, Operand};
use crate::error::Result;
use crate::object;
use crate::output::Output;
use crate::room::instructions::Instructions;
use crate::room::roles::assign::RoleChange;
use crate::room::roles::{self, RoleAssignment, RoleTable, defaults};

pub(crate) static ROLES: Command = Command {
    name: "roles",
    summary: "Show or set what each agent is responsible for",
    subcommands: &[&SHOW, &SET, &DEFAULT],
    ..SHOW
};

static SHOW: Command = Command {
    name: "show",
    summary: "Show each member's and each agent's roles",
    options: COMMON,
    run: Some(|args, out| run(args, out, |_, _| Ok(None))),
    ..Command::BLANK
};

const WORDS: &[&str] = &["architect", "implementer", "reviewer", "tester", "none", "clear"];
const NAMES: Operand = Operand::required("ROLES").repeating().completing(Complete::Words(WORDS));

static SET: Command = Command {
    name: "set",
    summary: "Assign roles in this room, or `none`, or `clear` to inherit",
    operands: &[Operand::required("MEMBER|AGENT"), NAMES],
    run: Some(|args, out| {
        run(args, out, |RoomContext { store, locator, .. }, request| {
            // Roles may be assigned before anyone has joined the room.
            request.set(store, &store.read(|tx| locator.site(tx))?).map(Some)
        })
    }),
    ..SHOW
};

static DEFAULT: Command = Command {
    name: "default",
    summary: "Assign roles to an agent in every room",
    operands: &[Operand::required("AGENT"), NAMES],
    run: Some(|args, out| {
        run(args, out, |context, request| request.set_default(&context.store).map(Some))
    }),
    ..SHOW
};

/// Makes a change, if there is one, and gives the members that were told.
type Change = fn(&RoomContext, &RoleChange) -> Result<Option<Vec<String>>>;

fn run(args: &Args, out: &mut Output, change: Change) -> Result<()> {
    let context = RoomContext::new(args, None)?;
    let RoomContext { store, caller, locator, .. } = &context;
    let instructions = Instructions::load(&room_and_paths(&context)?.1, None, &locator.program)?;
    let request = RoleChange {
        caller,
        subject: args.optional_operand(0)?.unwrap_or_default(),
        roles: &args.operands_from(1)?.join(" "),
        instructions: &instructions,
    };
    let notified = change(&context, &request)?;

    let defaults = defaults::load(store.home())?;
    let (table, room) = store.read(|tx| {
        let room = locator.find(tx)?;
        Ok((RoleTable::load(tx, room.as_ref(), defaults)?, room))
    })?;
    let available: Vec<&str> = instructions.roles().into_keys().collect();
    let document = object! {
        "version": table.version(),
        "assignments": table.assignments(),
        "available": available.clone(),
    };
    out.either(document.with_some("notified", notified.clone()), |out| {
        let names = room.map(|room| context.names(&room)).unwrap_or_default();
        let rows = table.assignments().into_iter();
        let rows = rows.map(|assignment| {
            [
                names.with_id(&assignment.subject),
                roles::listed(&assignment.roles),
                assignment.source.word().into(),
            ]
        });
        out.table(["SUBJECT", "ROLES", "SOURCE"], rows);
        out.line(format!("\nVersion {}. The roles are {}.", table.version(), available.join(", ")));
        for RoleAssignment { subject, roles, .. } in table.assignments() {
            for role in roles.iter().filter(|role| !available.contains(&role.as_str())) {
                out.warn(format!(
                    "{subject} has '{role}', which this room's instructions do not describe"
                ));
            }
        }
        if let Some(notified) = notified.filter(|it| !it.is_empty()) {
            out.success(format!("Told {}", notified.join(", ")));
        }
    });
    Ok(())
}
