//! `run`: start an agent for one request, and end it once it has answered.

use std::path::Path;
use std::time::{Duration, Instant};

use super::answers::{self, KEEP_WAITING, OUT};
use super::args::usage;
use super::ask::{self, STDIN, WAIT};
use super::body::{FILE, TextRules, TextSource};
use super::request::{self, DETACH, EXPECT};
use super::spawn::{CWD, WORKTREE};
use super::table::{Command, Complete, Operand, Opt};
use super::{Args, Context, IDENTITY, starting};
use crate::error::Result;
use crate::exchange::ask::{Addressee, Asker, not_stored, questions};
use crate::exchange::ending::{RECIPIENT_BLOCKED, RECIPIENT_GONE};
use crate::exchange::{frame, one_off::KEEPER, wait};
use crate::mux::{Detail, Endpoint};
use crate::output::Output;
use crate::peer::identity::Name;
use crate::program::TMT;
use crate::send::dispatch::When;
use crate::store::Store;
use crate::sys::clock::Deadline;
use crate::team::launch::Launcher;
use crate::team::one_off::{self, PaneFate, Started};
use crate::team::plan::{self, StartMode, TeamMember};

// A script may give `run` what it gives `ask`.
static FRESH: Opt = Opt::flag("fresh", "Changes nothing: a new agent has a new conversation");
static NOW: Opt = Opt::flag("now", "Changes nothing: a new agent is idle");
static NO_PREAMBLE: Opt = Opt::flag("no-preamble", "Changes nothing: a new agent has no preamble");

pub(crate) static RUN: Command = Command {
    name: "run",
    summary: "Start an agent, ask it once, and end it; its own arguments go after --",
    operands: &[
        Operand::required("AGENT").completing(Complete::AgentType),
        Operand::optional("MESSAGE"),
        Operand::optional("AGENT-ARGS").repeating(),
    ],
    options: &[
        &CWD,
        &WORKTREE,
        &FILE,
        &STDIN,
        &EXPECT,
        &DETACH,
        &WAIT,
        &KEEP_WAITING,
        &OUT,
        &IDENTITY,
        &FRESH,
        &NOW,
        &NO_PREAMBLE,
    ],
    run: Some(|args, out| run(args, out).map_err(not_stored)),
    option_hint: Some(
        "It starts one new agent, so ask's --any and --resume do not apply. The agent's own \
         options go after --.",
    ),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let began = Instant::now();
    args.exclusive(&CWD, &WORKTREE)?;
    ask::check_usage(args)?;
    let (member, source) = operands(args)?;
    let (given, context) = (args.timeout(&WAIT)?, Context::of(args)?);
    let (store, settings) = (&context.store, context.settings()?);
    let roster = Launcher::new(store, &context.invocation, StartMode::Spawn).roster()?;
    let timeout = given.unwrap_or_else(|| wait::default_timeout(&roster, settings));
    let deadline = Deadline::At(began + timeout);
    // Whatever can be refused is refused before an agent starts.
    let message = ask::message(source, timeout, out)?;
    frame::check(Some(member.agent), &message)?;
    Asker::of(&roster, args.text(&IDENTITY)?)?;
    answers::out_directory(args)?;

    let started = one_off::start(&roster, &member, starting::ready_by(args, deadline))?;
    if let Some(path) = &started.worktree {
        out.stderr_line(format!("{} works in {}", member.agent.name, path.display()));
    }
    let task = Task { label: member.agent.name, message: &message, timeout, deadline };
    let asked = task.put(args, &context, &started, out);
    let (pane, label) = (started.agent.pane.pane(), task.label);
    let leave_by = if args.has(&DETACH) { Deadline::after_ms(0) } else { deadline };
    match started.agent.leave(leave_by) {
        Ok(PaneFate::Closed(None)) => {}
        Ok(PaneFate::Closed(Some(line))) => {
            out.note(format!("{label} has been ended. To return to its conversation: {line}"));
        }
        Ok(PaneFate::LeftToPerson) => {
            out.note(format!("A person is using pane {pane}, so it stays."))
        }
        Ok(PaneFate::Stays) => out.note(format!("Pane {pane} closes when {label} has finished.")),
        Err(error) => out.warn(format!("Pane {pane} is not closed yet. {error}")),
    }
    asked
}

/// The agent's own arguments must follow `--`, so that none is taken for the message.
fn operands(args: &Args) -> Result<(TeamMember, TextSource)> {
    let ours = args.dashes_at.unwrap_or(args.operands.len()).max(1);
    if ours > 2 {
        return Err(usage("Put the message in quotes, and the agent's own arguments after --."));
    }
    let source =
        TextSource::choose(args, args.raw_operand(1).filter(|_| ours == 2), &TextRules::MESSAGE)?;
    let agent = plan::agent_type(args.operand(0)?)?;
    let directory = args.path(&CWD).unwrap_or(Path::new(".")).to_owned();
    let member = TeamMember {
        worktree: args.text(&WORKTREE)?.map(String::from),
        arguments: args.operands_from(ours)?.into_iter().map(String::from).collect(),
        is_one_off: true,
        introduced: false,
        ..TeamMember::new(Name::parse(agent.name)?, agent, directory)
    };
    Ok((member, source))
}

struct Task<'a> {
    label: &'a str,
    message: &'a str,
    timeout: Duration,
    deadline: Deadline,
}

impl Task<'_> {
    /// Behind a dialog the request is held, and goes on once a person has answered that.
    fn put(
        &self,
        args: &Args,
        context: &Context,
        started: &Started,
        out: &mut Output,
    ) -> Result<()> {
        let (store, label) = (&context.store, self.label);
        let roster = context.roster(Detail::Basic)?;
        let pane = roster.snapshot.at(&started.agent.pane).filter(|pane| !pane.dead);
        let pane = pane.ok_or_else(|| {
            RECIPIENT_GONE
                .error(format!("{label} ended as soon as it was ready. Nothing was sent."))
        })?;
        let to = Addressee { label: label.into(), ..Addressee::in_pane(&roster, pane, label) };
        let asker = Asker::of(&roster, args.text(&IDENTITY)?)?;
        let goes_on = args.has(&KEEP_WAITING) || args.has(&DETACH);
        let mut options = ask::options(args, self.deadline)?;
        (options.when, options.fresh) = (When::Idle, false);
        options.timeout.take_if(|_| started.dialog.is_some() && !goes_on);
        let settings = context.settings()?;
        let mut questions = questions(&roster, &asker, vec![to], self.message, &options, settings)?;
        questions.iter_mut().for_each(|question| question.is_one_off = true);
        match (&started.dialog, &questions[..]) {
            (Some(dialog), [question]) if !goes_on => {
                request::send(store, question, out)?;
                let id = &question.id;
                let next_step = format!(
                    "The request stays open: `{TMT} await {id}` waits for it, and \
                     `{TMT} cancel {id}` ends it and the agent."
                );
                let error = dialog.clone().recode(RECIPIENT_BLOCKED).and(next_step);
                let error = error.detail("pane", pane.id()).detail("cause", "dialog");
                return Err(error.context(request::about(question)));
            }
            (Some(dialog), _) => out.warn(dialog.to_string()),
            (None, _) => {}
        }
        ask::put(args, store, &questions, self.timeout, self.deadline, out)
    }
}

pub(crate) static KEEP: Command = Command {
    name: KEEPER,
    summary: "Be the detached helper that ends a one-off agent",
    operands: &[Operand::required("ENDPOINT")],
    hidden: true,
    run: Some(|args, _| {
        let pane =
            Endpoint::parse(args.operand(0)?).ok_or_else(|| usage("That is no endpoint."))?;
        one_off::keep(&Store::locate()?, &pane)
    }),
    ..Command::BLANK
};
