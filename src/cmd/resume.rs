//! `resume`: start named agents again, each in the conversation that it had.

use super::starting::{self, Start, TIMEOUT};
use super::table::{Command, Complete, Operand};
use super::{Args, Context};
use crate::error::{Code, Result};
use crate::json::Object;
use crate::output::Output;
use crate::peer::identity;
use crate::peer::identity::remembered::{self, Remembered};
use crate::program::TMT;
use crate::store::Store;
use crate::team::plan::{Member, Mode};

const NOT_RESUMABLE: Code = Code::missing("NOT_RESUMABLE");

pub(crate) static RESUME: Command = Command {
    name: "resume",
    summary: "Start named agents again, in the same conversations",
    operands: &[Operand::optional("NAME").repeating().completing(Complete::Identity)],
    options: &[&TIMEOUT],
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let (start, context) = (Start::new(Mode::Restore, args)?, Context::open()?);
    let chosen = choose(&context.store, &args.operands_from(0)?)?;
    if chosen.is_empty() {
        if !out.json {
            out.info("No named agent is waiting to be resumed.");
        }
        return starting::finish(Vec::new(), Object::new(), out);
    }
    let members: Vec<Member> = chosen.iter().map(Member::as_remembered).collect::<Result<_>>()?;
    let reports = start.run(&context, &members, &mut |plan| starting::print_commands(plan, out))?;
    starting::finish(reports, Object::new(), out)
}

/// Those that are named, or else all that have no pane, except other teams'.
fn choose(store: &Store, names: &[&str]) -> Result<Vec<Remembered>> {
    if names.is_empty() {
        let scope = store.read(identity::callers_scope)?;
        let mut all = remembered::resumable(store)?;
        all.retain(|it| !scope.is_foreign(&it.identity.canonical) && it.spec().is_some());
        return Ok(all);
    }
    let mut chosen: Vec<Remembered> = Vec::new();
    for name in names {
        let identity = store.read(|tx| identity::require(tx, name))?;
        let known = store.read(|tx| remembered::find(tx, &identity))?.ok_or_else(|| {
            NOT_RESUMABLE.error(format!(
                "No agent is remembered as '{}'. Start one with `{TMT} spawn`.",
                identity.name
            ))
        })?;
        if chosen.iter().all(|it| it.identity.key != identity.key) {
            chosen.push(known);
        }
    }
    Ok(chosen)
}
