//! `guard`: what a turn's detached guardian runs.

use crate::cmd::Args;
use crate::cmd::args::{count, usage};
use crate::cmd::table::{Command, Operand};
use crate::error::Result;
use crate::output::Output;
use crate::room::guardian;
use crate::room::turn::Fence;
use crate::store::Store;

pub(crate) static GUARD: Command = Command {
    name: "guard",
    summary: "Renew one lease for as long as its holder lives",
    operands: &[Operand::required("ROOM"), Operand::required("TURN"), Operand::required("LEASE")],
    hidden: true,
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, _: &mut Output) -> Result<()> {
    let number = |index| count("guard", args.operand(index)?, 0..=i64::MAX);
    let lease = args.operand(2)?;
    // The lease's id becomes a file's name.
    if !lease.chars().all(|c| c.is_ascii_hexdigit() || c == '-') {
        return Err(usage("That is not a lease's id."));
    }
    guardian::run(&Store::locate()?, number(0)?, &Fence { turn: number(1)?, lease: lease.into() })
}
