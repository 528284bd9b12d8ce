//! `name` and `add`: bind an identity to the caller's pane, or to any pane.

use super::table::{Command, Complete, Operand, Opt};
use super::{Args, Context};
use crate::agent::{self, Agent, user};
use crate::config::CONFIG_ERROR;
use crate::error::{Code, Result, USAGE_ERROR};
use crate::exchange::rebind;
use crate::mux::{Detail, Pane};
use crate::object;
use crate::output::Output;
use crate::peer::address::is_pane_shaped;
use crate::peer::identity::{IDENTITY_ERROR, Name, binding, name};
use crate::peer::{Roster, record, remember};
use crate::program::TMT;
use crate::text::shell_word;

const LEGACY_ADD_ORDER: Code = Code::failure("LEGACY_ADD_ORDER");

static AGENT: Opt = Opt::value("agent", "TYPE", "The agent there, if behind ssh or in a container")
    .completing(Complete::AgentType);

pub(crate) static NAME: Command = Command {
    name: "name",
    aliases: &["this"],
    summary: "Give this pane a name that other agents can talk to",
    operands: &[Operand::required("NAME").completing(Complete::Identity)],
    options: &[&AGENT],
    storage_code: IDENTITY_ERROR,
    run: Some(name),
    ..Command::BLANK
};

fn name(args: &Args, out: &mut Output) -> Result<()> {
    args.invocation
        .claim()
        .map_err(|error| error.and(format!("From outside, `{TMT} add` names a pane.")))?;
    let context = Context::of(args)?;
    let roster = context.roster(Detail::Basic)?;
    bind(&roster, roster.caller()?.pane, args.operand(0)?, declared_agent(args)?, out)
}

pub(crate) static ADD: Command = Command {
    name: "add",
    summary: "Give another pane a name",
    operands: &[
        Operand::required("PANE"),
        Operand::required("NAME").completing(Complete::Identity),
    ],
    options: &[&AGENT],
    storage_code: IDENTITY_ERROR,
    run: Some(add),
    ..Command::BLANK
};

fn add(args: &Args, out: &mut Output) -> Result<()> {
    let (pane, name) = (args.operand(0)?, args.operand(1)?);
    let context = Context::of(args)?;
    context.settings()?;
    if is_pane_shaped(name::trim(name)) && !is_pane_shaped(name::trim(pane)) {
        let swapped = format!("{TMT} add {} {}", shell_word(name), shell_word(pane));
        let message = format!("The pane comes first, then the name. Run `{swapped}`.");
        return Err(LEGACY_ADD_ORDER.error(message).detail("suggestion", swapped));
    }
    let roster = context.roster(Detail::Basic)?;
    let pane = roster.resolve_address(name::trim(pane))?;
    super::warn_outside_tmux(&roster, pane, out);
    bind(&roster, pane, name, declared_agent(args)?, out)
}

fn declared_agent(args: &Args) -> Result<Option<&'static Agent>> {
    let Some(name) = args.text(&AGENT)? else { return Ok(None) };
    let Some(agent) = agent::named(name).filter(|it| it.screen.is_some()) else {
        let known = agent::type_names().join(", ");
        return Err(USAGE_ERROR.error(format!("There is no agent '{name}'. Use one of: {known}.")));
    };
    let file = user::files_read().iter().find(|file| file.name == agent.name);
    if let Some(fault) = file.and_then(|file| file.fault.clone()) {
        return Err(CONFIG_ERROR.error(fault));
    }
    Ok(Some(agent))
}

fn bind(
    roster: &Roster,
    pane: &Pane,
    name: &str,
    declared: Option<&'static Agent>,
    out: &mut Output,
) -> Result<()> {
    let store = roster.store;
    let name = Name::parse(&roster.full_name(&Name::parse(name)?.display)?)?;
    let binding = binding::bind(store, &pane.endpoint, &name, |_, _| Ok(()))?;
    rebind::follow_name(store, &binding)?;
    remember::refresh(store, &roster.snapshot, pane, &binding.identity);
    super::restart_helpers(store);
    let name = binding.identity.name;
    if let Some(agent) = declared {
        record::note_agent_by_screen(store.home(), &pane.endpoint, agent).map_err(|error| {
            IDENTITY_ERROR.error(format!("The pane was named, but its agent not noted: {error}."))
        })?;
    }
    let document = object! { "bound": true, "name": &name, "pane": pane.id() };
    out.either(document.with_some("agent", declared.map(|it| it.name)), |out| {
        out.success(format!("Pane {} is '{name}'", pane.id()));
    });
    Ok(())
}
