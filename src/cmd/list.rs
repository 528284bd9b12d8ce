//! `list`: the named agents on this tmux server, or one pane.

use super::table::Command;
use super::{Args, Context, TARGET};
use crate::error::Result;
use crate::json::{Json, Object};
use crate::mux::{Detail, Pane};
use crate::object;
use crate::output::Output;
use crate::peer::Present;
use crate::peer::identity::{IDENTITY_ERROR, Identity, import};
use crate::program::TMT;
use crate::text::sanitize;

pub(crate) static LIST: Command = Command {
    name: "list",
    aliases: &["ls"],
    summary: "List the named agents on this tmux server, or show one pane",
    operands: &[TARGET.or_none()],
    storage_code: IDENTITY_ERROR,
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let context = Context::for_one_call(args)?;
    context.settings()?;
    let roster = context.roster(Detail::Full)?;
    if let Some(target) = args.optional_operand(0)? {
        let pane = roster.resolve(target)?;
        show_one(target, pane, roster.identity_of(pane), out);
        return Ok(());
    }
    let present = roster.present();
    if present.is_empty() && !out.json && import::should_mention(&context.store) {
        out.note(format!("tmux-team has identities here. `{TMT} import` copies them."));
    }
    let entry = |present: &Present| {
        describe(present.identity.names_json().with("pane", present.pane.id()), present.pane)
    };
    out.either(object! { "identities": Json::array(present.iter().map(entry)) }, |out| {
        if present.is_empty() {
            return out.info(format!("No pane has a name yet. `{TMT} name NAME` gives one."));
        }
        let rows = present.iter().map(|Present { identity, pane }| {
            let id = pane.id().to_string();
            [identity.name.clone(), id, pane.address(), pane.cwd.clone(), pane.command.clone()]
        });
        out.table(["NAME", "PANE", "TARGET", "CWD", "COMMAND"], rows);
    });
    Ok(())
}

fn show_one(target: &str, pane: &Pane, identity: Option<&Identity>, out: &mut Output) {
    let document = object! {
        "target": target,
        "identity": identity.map(Identity::names_json),
        "pane": describe(object! { "id": pane.id() }, pane),
    };
    out.either(document, |out| {
        out.line(sanitize::line(&format!("Pane: {} ({})", pane.id(), pane.address())));
        out.line(sanitize::line(&format!("CWD:  {}", pane.cwd)));
        out.line(sanitize::line(&format!("CMD:  {}", pane.command)));
        match identity {
            Some(it) => out.table(["NAME", "PANE"], [[it.name.clone(), pane.id().to_string()]]),
            None => out.info("This pane has no name."),
        }
    });
}

fn describe(keys: Object, pane: &Pane) -> Object {
    let cwd = Some(&pane.cwd).filter(|it| !it.is_empty());
    keys.with("target", pane.address()).with_some("cwd", cwd).with("command", &pane.command)
}
