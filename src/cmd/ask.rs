//! `ask`: a request to one agent or several, which ends in an answer or in the reason for none.

use std::time::{Duration, Instant};

use super::answers::{self, KEEP_WAITING, OUT, PrintedWait};
use super::args::usage;
use super::body::{FILE, TextRules, TextSource};
use super::request::{self, DETACH, EXPECT, NO_PREAMBLE, SentRequest};
use super::table::{Command, Operand, Opt};
use super::{Args, Context, IDENTITY, TARGET, starting};
use crate::error::Result;
use crate::exchange::ask::{self, AskOptions, Asker, Question, Target};
use crate::exchange::remote::outgoing;
use crate::exchange::wait::{self, Waiter};
use crate::mux::Detail;
use crate::object;
use crate::output::Output;
use crate::peer::Roster;
use crate::peer::rights::Actor;
use crate::send::dispatch::When;
use crate::send::outcome::AGENT_AT_DIALOG;
use crate::store::Store;
use crate::sys::clock::Deadline;
use crate::sys::{input, signals};
use crate::team::report::{Action, MemberReport};
use crate::team::revive;

pub(super) static STDIN: Opt =
    Opt::flag("stdin", "Read the text from stdin, which must end within the timeout");
pub(super) static NOW: Opt = Opt::flag("now", "Send it even while the recipient is working");
static FRESH: Opt = Opt::flag("fresh", "Have the recipient begin a new conversation first");
pub(super) static WAIT: Opt =
    Opt::value("timeout", "TIME", "How long to wait (default: 180s, or an agent's tool limit)");
static ANY: Opt = Opt::flag("any", "Make one request, for the first of the targets that is free");
static RESUME: Opt = Opt::flag("resume", "First bring back an agent that has stopped");

pub(crate) static ASK: Command = Command {
    name: "ask",
    summary: "Ask agents when they are idle, and get each one's answer or the reason for none",
    operands: &[TARGET.repeating(), Operand::optional("MESSAGE")],
    options: &[
        &FILE,
        &STDIN,
        &EXPECT,
        &ANY,
        &RESUME,
        &FRESH,
        &NOW,
        &DETACH,
        &WAIT,
        &KEEP_WAITING,
        &OUT,
        &IDENTITY,
        &NO_PREAMBLE,
    ],
    run: Some(|args, out| run(args, out).map_err(ask::not_stored)),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let started = Instant::now();
    check_usage(args)?;
    args.exclusive(&ANY, &NOW)?;
    let (targets, source) = operands(args)?;
    let (given, context) = (args.timeout(&WAIT)?, Context::of(args)?);
    let (store, settings) = (&context.store, context.settings()?);
    let mut roster = context.roster(Detail::Basic)?;
    let timeout = given.unwrap_or_else(|| wait::default_timeout(&roster, settings));
    let deadline = Deadline::At(started + timeout);
    let is_absent = |target: &&str| matches!(ask::absent(&roster, target), Ok(Some(_)));
    let mut present = targets.clone();
    present.retain(|target| !(args.has(&RESUME) && is_absent(target)));
    let resolve = if args.has(&ANY) { ask::resolve_any } else { ask::resolve };
    resolve(&roster, &present).map_err(|error| match (&source, targets.last()) {
        (TextSource::Stdin | TextSource::File(_), Some(last)) if last.contains(' ') => error
            .and("With --stdin or --file every operand is a target: put all the text in there."),
        _ => ask::suggest_resume(error, &roster, &present),
    })?;
    let is_slow = matches!(source, TextSource::Stdin);
    let may_be_target = matches!(source, TextSource::Inline(_)) && args.dashes_at.is_none();
    let message = message(source, timeout, out)?;
    if args.has(&ANY) && may_be_target {
        refuse_name(&roster, &message)?;
    }
    if is_slow && started.elapsed() > Duration::from_secs(1) {
        roster = context.roster(Detail::Basic)?;
    }

    if args.has(&RESUME) && resume(args, &roster, &targets, deadline, out)? {
        roster = context.roster(Detail::Basic)?;
    }
    let asker = Asker::of(&roster, args.text(&IDENTITY)?)?;
    let mut options = options(args, deadline)?;
    options.resume = args.has(&RESUME);
    options.actor = (options.resume || options.fresh).then(|| Actor::calling(&roster));
    let addressees = resolve(&roster, &targets)?;
    addressees.iter().flat_map(|it| &it.echo).for_each(|line| out.stderr_line(line));
    let questions = ask::questions(&roster, &asker, addressees, &message, &options, settings)
        .map_err(|error| ask::suggest_resume(error, &roster, &targets))?;
    put(args, store, &questions, timeout, deadline, out)
}

pub(super) fn check_usage(args: &Args) -> Result<()> {
    args.exclusive(&OUT, &DETACH)?;
    args.exclusive(&FRESH, &NOW)?;
    args.exclusive(&KEEP_WAITING, &DETACH)?;
    if !args.has(&STDIN) {
        args.exclusive(&WAIT, &DETACH)?;
    }
    request::expected(args).map(drop)
}

pub(super) fn message(source: TextSource, timeout: Duration, out: &mut Output) -> Result<String> {
    if matches!(source, TextSource::Inline(_)) && input::stdin_is_pipe() {
        out.warn("Stdin is not sent. To send it, give --stdin in place of the message.");
    }
    let message = source.read_within(&TextRules::MESSAGE, timeout)?;
    if message.trim().is_empty() {
        let problem = "The message is empty, so nothing was sent. Check the command that made it.";
        return Err(TextRules::MESSAGE.invalid.error(problem));
    }
    Ok(message)
}

pub(super) fn options(args: &Args, deadline: Deadline) -> Result<AskOptions> {
    Ok(AskOptions {
        when: if args.has(&NOW) { When::Now } else { When::Idle },
        any: args.has(&ANY),
        expect: request::expected(args)?,
        fresh: args.has(&FRESH),
        key: args.invocation.call_key(),
        with_preamble: !args.has(&NO_PREAMBLE),
        timeout: if args.has(&DETACH) { None } else { Some(deadline.remaining()) },
        ..AskOptions::default()
    })
}

/// Where a list of workers has no message after it, the last name must not be taken for one.
fn refuse_name(roster: &Roster, message: &str) -> Result<()> {
    if roster.named(message).is_some() {
        let problem = format!("The message is missing: '{message}' is an agent's name.");
        return Err(usage(format!("{problem} To send that word, put -- before it.")));
    }
    Ok(())
}

/// Resumes the targets that have stopped, and says whether there were any. An agent that comes back
/// at a dialog is asked like any other at a dialog.
fn resume(
    args: &Args,
    roster: &Roster,
    targets: &[&str],
    deadline: Deadline,
    out: &mut Output,
) -> Result<bool> {
    // Whatever can be refused is refused before an agent starts.
    Asker::of(roster, args.text(&IDENTITY)?)?;
    answers::out_directory(args)?;
    let reports = revive::resume(
        roster,
        &Actor::calling(roster),
        targets,
        starting::ready_by(args, deadline).remaining(),
    )?;
    for MemberReport { name, action, pane, notes, error, .. } in &reports {
        notes.iter().for_each(|note| out.warn_even_in_json(format!("{name}: {note}")));
        match (error, pane) {
            (Some(error), _) if error.code == AGENT_AT_DIALOG => out.warn(error.to_string()),
            (Some(error), _) if args.has(&ANY) => out.warn_even_in_json(format!("{name}: {error}")),
            (Some(error), _) => return Err(error.clone().and("Nothing was sent.")),
            (None, Some(pane)) if *action != Action::Running => {
                out.note(format!("{name} is back, in pane {}.", pane.pane()));
            }
            (None, _) => {}
        }
    }
    Ok(!reports.is_empty())
}

/// Sends the questions, and prints their ids or waits for their answers.
pub(super) fn put(
    args: &Args,
    store: &Store,
    questions: &[Question],
    timeout: Duration,
    deadline: Deadline,
    out: &mut Output,
) -> Result<()> {
    let directory = answers::out_directory(args)?;
    signals::catch();
    if args.has(&DETACH) {
        return detach(store, questions, out);
    }

    let names: Vec<(&str, &str)> =
        questions.iter().map(|question| (&*question.id, &*question.to.label)).collect();
    let mut wait = PrintedWait { waiter: Waiter::for_sender(store, &names)?, timeout, deadline };
    wait.waiter.keeps_waiting = args.has(&KEEP_WAITING);
    if let ([question], None) = (questions, directory) {
        let about = request::about(question);
        let sent = send(store, question, out).map_err(|error| error.context(about.clone()))?;
        return wait.for_one(about, sent.keys, out);
    }
    for question in questions {
        if let Err(error) = send(store, question, out) {
            wait.waiter.give_up_on(&question.id, error);
        }
    }
    wait.for_all(false, directory, out)
}

/// The last operand is the message, unless an option gives that.
fn operands(args: &Args) -> Result<(Vec<&str>, TextSource)> {
    let mut count = args.operands.len();
    let mut inline = None;
    if !args.has(&FILE) && !args.has(&STDIN) {
        if count < 2 {
            return Err(usage("The message is missing."));
        }
        count -= 1;
        inline = args.raw_operand(count);
    }
    let targets = (0..count).map(|index| args.operand(index)).collect::<Result<_>>()?;
    Ok((targets, TextSource::choose(args, inline, &TextRules::MESSAGE)?))
}

/// The id goes to stderr under `--json` too, since the wait may be killed before it prints.
fn send(store: &Store, question: &Question, out: &mut Output) -> Result<SentRequest> {
    let mut sent = request::send(store, question, out)?;
    if question.options.timeout.is_none() && matches!(question.to.target, Target::Host(_)) {
        let (is_typed, stall) = outgoing::confirm_offer(store, &question.id)?;
        stall.iter().for_each(|stall| out.warn_even_in_json(stall.to_string()));
        sent.status = if is_typed { "sent" } else { sent.status };
    }
    out.stderr_line(format!("{}: {} for {}", question.id, sent.status, sent.label));
    Ok(sent)
}

fn detach(store: &Store, questions: &[Question], out: &mut Output) -> Result<()> {
    if let [question] = questions {
        let about = request::about(question);
        let sent = send(store, question, out).map_err(|error| error.context(about.clone()))?;
        return request::print_detached(question, about, sent, out);
    }
    let (mut requests, mut failures, mut status) = (Vec::new(), Vec::new(), "sent");
    for question in questions {
        let about = request::about(question);
        match send(store, question, out) {
            Ok(sent) => {
                status = if sent.status == "queued" { sent.status } else { status };
                requests.push(about.with("status", sent.status).and(sent.keys));
                if !out.json {
                    out.line(&question.id);
                }
            }
            Err(error) => {
                requests.push(about.with("status", "failed").with("error", error.error_json()));
                out.warn(format!("{}: {error}", question.to.label));
                failures.push(error);
            }
        }
    }
    if let Some(error) = failures.into_iter().next() {
        return Err(error.context(object! { "status": "failed", "requests": requests }));
    }
    out.either(object! { "status": status, "requests": requests }, |out| {
        out.note(request::how_it_ends(&questions[0]));
    });
    Ok(())
}
