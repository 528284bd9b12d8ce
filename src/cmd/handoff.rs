//! `handoff`: one agent's last answer into another, without passing through the caller.

use super::args::usage;
use super::last::{self, TURNS};
use super::table::{Command, Complete, Operand, Opt};
use super::{Args, Context, stored_answer};
use crate::error::{Code, Error, Result};
use crate::exchange::ending::Answer;
use crate::json::Object;
use crate::mux::Detail;
use crate::object;
use crate::output::Output;
use crate::peer::Roster;
use crate::peer::identity::NAME_NOT_FOUND;
use crate::relay::compose::{Cover, Handoff};
use crate::relay::message::HandoffSource;
use crate::relay::report::{HandoffReport, Spawned};
use crate::relay::{NAMES_FIRST, RelayEnd, Resolve, Side, message};
use crate::team::launch::Launcher;
use crate::team::plan::{self, MAX_ARGUMENT_BYTES, StartMode, TeamMember};
use crate::team::report::MemberReport;
use crate::team::{SPAWN_FAILED, open};

static NOTE: Opt = Opt::value("note", "TEXT", "Put one line of your own in the header").short('n');
static SPAWN: Opt = Opt::flag("spawn", "Start a new agent with it, in a new window");
static AGENT: Opt = Opt::value("agent", "TYPE", "The agent to spawn (default: the source's)")
    .completing(Complete::AgentType);
static CWD: Opt = Opt::value("cwd", "DIR", "Where to spawn it (default: the source's directory)")
    .completing(Complete::Directory);
static NAME: Opt = Opt::value("name", "NAME", "Give the spawned agent a name");

const HANDOFF_TOO_LARGE: Code = Code::failure("HANDOFF_TOO_LARGE");

pub(crate) const HANDOFF_ENTRY: Command = Command {
    name: "handoff",
    summary: "Give an agent's last answer, or a request's, to another as soon as it is idle",
    operands: &[
        Operand::required("FROM").completing(Complete::Target),
        Operand::optional("TO").completing(Complete::Target),
    ],
    options: &[&NOTE, &TURNS, &SPAWN, &AGENT, &CWD, &NAME],
    run: Some(run),
    ..Command::BLANK
};

pub(crate) static HANDOFF: Command = HANDOFF_ENTRY;

/// What the tools that have this command do differently.
pub(crate) struct HandoffDialect {
    pub(crate) resolve: Resolve,
    /// Describes the handoff's source or target in JSON.
    pub(crate) describe: fn(&RelayEnd) -> Object,
    /// Takes a request's id for FROM, and points to the replies that a turn gave.
    pub(crate) knows_requests: bool,
}

const STYLE: HandoffDialect = HandoffDialect {
    resolve: NAMES_FIRST,
    describe: |end| end.id_json().and(end.resolution_json()).and(end.pane_json()),
    knows_requests: true,
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let mut report = hand_off(args, &STYLE, out)?;
    report.document.extend(std::mem::take(&mut report.delivery));
    print(report, out);
    Ok(())
}

pub(crate) fn print(report: HandoffReport, out: &mut Output) {
    report.warnings.iter().for_each(|warning| out.warn(warning));
    out.either(report.document, |out| {
        report.lines.iter().for_each(|line| out.line(line));
        report.notes.iter().for_each(|note| out.stderr_line(format!("note: {note}")));
    });
}

pub(crate) fn hand_off(
    args: &Args,
    style: &HandoffDialect,
    out: &mut Output,
) -> Result<HandoffReport> {
    let (source, target, turns) = (args.operand(0)?, target(args)?, last::turns(args)?);
    let note = args.text(&NOTE)?.map(message::note).transpose()?;
    let cover = Cover { program: args.program, note: note.as_deref() };
    let context = Context::of(args)?;
    let roster = context.roster(Detail::Basic)?;
    let (handoff, from) = match end(&roster, Side::From, source, style, out) {
        Ok(from) => {
            let replies = |excerpt: &_| match style.knows_requests {
                true => stored_answer::given_in(&context.store, excerpt),
                false => Vec::new(),
            };
            (Handoff::of_turns(&from, turns, cover, replies), (style.describe)(&from))
        }
        Err(error) if error.code == NAME_NOT_FOUND && style.knows_requests => {
            let answer =
                stored_answer::find(&context.store, source).map_err(refusal)?.ok_or(error)?;
            if args.has(&TURNS) {
                return Err(usage("A request has one answer. Leave --turns out."));
            }
            let pane = roster
                .snapshot
                .panes
                .iter()
                .find(|pane| Some(&pane.endpoint) == answer.pane.as_ref());
            let is_captured = matches!(answer.answer, Answer::Captured(_));
            let origin = HandoffSource::Answer { by: &answer.by, is_captured };
            let handoff =
                Handoff::of_answer(&answer.request, answer.answer.text(), origin, pane, cover);
            (handoff, object! { "requestId": answer.request, "name": answer.by })
        }
        Err(error) => return Err(error),
    };
    let ends = object! { "from": from };
    let handoff = handoff.map_err(|error| refusal(error).context(ends.clone()))?;
    let Some(target) = target else {
        let spawned = spawn_for(&handoff, &context, &roster, args)
            .map_err(|failure| refusal(failure).context(ends.clone()))?;
        return Ok(HandoffReport::of_spawn(&handoff, &spawned, ends));
    };
    let to = end(&roster, Side::To, target, style, out)?;
    let ends = ends.with("to", (style.describe)(&to));
    let (outcome, activity) =
        handoff.send(&roster, &to).map_err(|error| refusal(error).context(ends.clone()))?;
    Ok(HandoffReport::of_send(&handoff, &to, ends, outcome, activity))
}

/// The target operand. `None` where a new agent is to be started.
fn target(args: &Args) -> Result<Option<&str>> {
    match (args.optional_operand(1)?, args.has(&SPAWN)) {
        (Some(_), true) => Err(usage("Give TO or --spawn, not both.")),
        (None, false) => Err(usage("Give TO, or --spawn for a new agent.")),
        (_, false) if args.has(&AGENT) || args.has(&CWD) => {
            Err(usage("--agent and --cwd go only with --spawn."))
        }
        (_, false) if args.has(&NAME) => Err(usage("--name goes only with --spawn.")),
        (target, _) => Ok(target),
    }
}

fn end<'a>(
    roster: &'a Roster,
    side: Side,
    reference: &str,
    style: &HandoffDialect,
    out: &mut Output,
) -> Result<RelayEnd<'a>> {
    let which = side.word();
    let session = RelayEnd::find(roster, reference, style.resolve, side)
        .map_err(|error| refusal(error).detail("end", which))?;
    if !out.json
        && let Some(echo) = session.echo()
    {
        out.stderr_line(format!("{which}: {echo}"));
    }
    Ok(session)
}

fn spawn_for(
    handoff: &Handoff,
    context: &Context,
    roster: &Roster,
    args: &Args,
) -> Result<Spawned> {
    let prompt = &handoff.message().text;
    if prompt.len() > MAX_ARGUMENT_BYTES {
        return Err(HANDOFF_TOO_LARGE.error(format!(
            "The handoff is {} bytes, and a new agent's prompt may have {MAX_ARGUMENT_BYTES}. \
             Retry with fewer --turns, or hand it to a running agent.",
            prompt.len()
        )));
    }
    let (source, author, directory) = match handoff.author() {
        Some((pane, author, directory)) => (pane, Some(author.name), directory),
        None => (roster.caller()?.pane, None, ".".into()),
    };
    let agent = args.text(&AGENT)?.or(author);
    let agent = plan::agent_type(
        agent.ok_or_else(|| usage("The agent that answered has gone. Give --agent."))?,
    )?;
    if agent.launch.first_prompt.is_empty() {
        let message = format!(
            "{} takes no first prompt. Start it, then hand off to its pane.",
            agent.product
        );
        return Err(SPAWN_FAILED.error(message));
    }
    // The caller's session, or from outside tmux, the source's.
    let own = roster.caller().ok().and_then(|caller| caller.sessions().first().copied());
    let session = own.or(source.places.first().map(|it| it.session_id.as_str()));
    let cwd = args.path(&CWD).unwrap_or(&directory);
    let (store, invocation) = (&context.store, &context.invocation);
    let Some(name) = args.text(&NAME)? else {
        let session = session.unwrap_or_default();
        let (pane, cwd) = open::unnamed(store.home(), invocation, session, agent, cwd, prompt)?;
        return Ok(Spawned { agent, cwd, pane, name: None });
    };
    let member = TeamMember::new(plan::name_meant(store, invocation, name)?, agent, cwd.to_owned());
    let member = TeamMember { first_prompt: Some(prompt.clone()), ..member };
    let launcher = Launcher { session, ..Launcher::new(store, invocation, StartMode::Spawn) };
    match launcher.run(&[member], &mut |_| {})?.pop() {
        Some(MemberReport { pane: Some(pane), directory, name, .. }) => {
            Ok(Spawned { agent, cwd: directory, pane: pane.pane(), name: Some(name) })
        }
        failed => Err(failed
            .and_then(|it| it.error)
            .unwrap_or(SPAWN_FAILED.error("No window was opened."))),
    }
}

/// Adds the word that sorts refusals by their cause.
fn refusal(error: Error) -> Error {
    let reason = match error.code.name {
        _ if error.details.get("candidates").is_some() => "ambiguous-ref",
        "NAME_NOT_FOUND" | "PANE_NOT_FOUND" => "not-found",
        "NO_TRANSCRIPT" | "SOURCE_FAILED" | "RESPONSE_NOT_AVAILABLE" => "no-transcript",
        "EMPTY_PAYLOAD" => "empty-payload",
        "HANDOFF_TOO_LARGE" => "too-large",
        "SPAWN_FAILED" => "spawn-failed",
        "SELF_HANDOFF" => "self-handoff",
        "AGENT_AT_DIALOG" => "target-waiting",
        "NOT_AT_AGENT" | "AGENT_EXITED" | "PANE_DEAD" => "not-at-agent",
        "UNSAFE_PAYLOAD" => "unsafe-payload",
        _ => "send-failed",
    };
    error.detail("reason", reason)
}
