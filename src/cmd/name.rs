//! `name` and `add`: bind an identity to the caller's pane, or to any pane.

use super::table::{Command, Complete, Operand, Opt};
use super::{Args, Context};
use crate::agent::declared::{Declaration, Declared};
use crate::agent::{self, Agent, user};
use crate::config::CONFIG_ERROR;
use crate::error::{Code, Result, USAGE_ERROR};
use crate::exchange::rebind;
use crate::link::wire::Link;
use crate::mux::{Detail, Pane};
use crate::object;
use crate::output::Output;
use crate::peer::address::is_pane_shaped;
use crate::peer::identity::{IDENTITY_ERROR, Name, binding, name};
use crate::peer::{Roster, declaration, record, remember};
use crate::program::TMT;
use crate::sys::clock::Deadline;
use crate::sys::poll;
use crate::text::shell_word;

const LEGACY_ADD_ORDER: Code = Code::failure("LEGACY_ADD_ORDER");

static AGENT: Opt = Opt::value("agent", "TYPE", "The agent there, if behind ssh or in a container")
    .completing(Complete::AgentType);

static HOST: Opt =
    Opt::value("host", "HOST", "The host that it runs on, for its answers and its turns");

/// How long the far side gets to say whether it has found the agent.
const FIRST_REPORT_MS: u64 = 10_000;

pub(crate) static NAME: Command = Command {
    name: "name",
    aliases: &["this"],
    summary: "Give this pane a name that other agents can talk to",
    operands: &[Operand::required("NAME").completing(Complete::Identity)],
    options: &[&AGENT, &HOST],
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
    let (pane, agent) = (roster.caller()?.pane, declared_agent(args)?);
    bind(&roster, pane, args.operand(0)?, agent, tried_host(args, &context)?, out)
}

pub(crate) static ADD: Command = Command {
    name: "add",
    summary: "Give another pane a name",
    operands: &[
        Operand::required("PANE"),
        Operand::required("NAME").completing(Complete::Identity),
    ],
    options: &[&AGENT, &HOST],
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
    bind(&roster, pane, name, declared_agent(args)?, tried_host(args, &context)?, out)
}

/// A host that cannot be reached is refused now, while its person is there to read why.
fn tried_host<'a>(args: &'a Args, context: &Context) -> Result<Option<&'a str>> {
    let Some(host) = args.text(&HOST)? else { return Ok(None) };
    if !args.has(&AGENT) {
        return Err(USAGE_ERROR.error("--host needs --agent, to say what runs there."));
    }
    let link = Link::open(&context.settings()?.host(host)?).and_then(Link::until_greeted);
    link.map(|_| Some(host)).map_err(|error| error.and("The pane was not named."))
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
    host: Option<&str>,
    out: &mut Output,
) -> Result<()> {
    let store = roster.store;
    let name = Name::parse(&roster.full_name(&Name::parse(name)?.display)?)?;
    let binding = binding::bind(store, &pane.endpoint, &name, |_, _| Ok(()))?;
    if let (Some(agent), Some(host)) = (declared, host) {
        let declared =
            declaration::declare(store, &pane.endpoint, &binding.identity.name, agent, host)?;
        await_first_report(&declared, pane)
            .into_iter()
            .for_each(|doubt| out.warn_even_in_json(doubt));
    } else {
        declaration::withdraw(store.home(), &pane.endpoint);
    }
    rebind::follow_name(store, &binding)?;
    remember::refresh(store, &roster.snapshot, pane, &binding.identity);
    super::restart_helpers(store);
    let name = binding.identity.name;
    if let Some(agent) = declared.filter(|_| host.is_none()) {
        record::note_agent_by_screen(store.home(), &pane.endpoint, agent).map_err(|error| {
            IDENTITY_ERROR.error(format!("The pane was named, but its agent not noted: {error}."))
        })?;
    }
    let document = object! { "bound": true, "name": &name, "pane": pane.id() };
    let document = document.with_some("agent", declared.map(|it| it.name)).with_some("host", host);
    out.either(document, |out| {
        out.success(format!("Pane {} is '{name}'", pane.id()));
    });
    Ok(())
}

/// Waits for the link's first report, so that the agent can ask as soon as it is named. Gives what
/// its person should know, if anything.
fn await_first_report(declared: &Declared, pane: &Pane) -> Option<String> {
    let deadline = Deadline::after_ms(FIRST_REPORT_MS);
    agent::carrier_in(pane.endpoint.pane_pid())?;
    while !declared.report_file().exists() && !deadline.has_passed() {
        poll::sleep_through_signals(Deadline::after_ms(5));
    }
    let (report, Declaration { agent, host, .. }) = (declared.report(), declared.declaration()?);
    let missing = format!(
        "No {agent} was found on {host} yet. Its command must lead to the agent's user, home and \
         processes."
    );
    report.fault.or((!report.is_there).then_some(missing))
}
