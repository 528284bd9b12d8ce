//! `talk`: ask another agent, and wait for its exact answer.

use std::time::Duration;

use super::answers::PrintedWait;
use super::args::usage;
use super::body::{FILE, STDIN, TextRules, TextSource};
use super::request::{self, DETACH, NO_PREAMBLE};
use super::table::{Command, Operand, Opt};
use super::{Args, Context, IDENTITY, TARGET, WHEN_IDLE};
use crate::error::{INTERRUPTED, Result};
use crate::exchange::Policy;
use crate::exchange::ask::{self, Addressee, AskOptions, Asker, Question};
use crate::exchange::wait::Waiter;
use crate::mux::Detail;
use crate::output::Output;
use crate::send::dispatch::When;
use crate::sys::clock::Deadline;
use crate::sys::{poll, signals};

const MAX_DELAY: Duration = Duration::from_millis(i32::MAX as u64);

static WAIT: Opt = Opt::value("timeout", "TIME", "How long to wait for the answer (default 180s)");
static DELAY: Opt = Opt::value("delay", "TIME", "Wait this long before sending");
static NOTIFY: Opt = Opt::flag("notify", "Bring the answer to this agent if the wait ends first");
static FAIL_IF_GONE: Opt = Opt::flag("fail-if-gone", "Stop waiting if the pane or its agent ends");
static FORCE: Opt = Opt::flag("force", "Do not warn that another talk is waiting there").short('f');

pub(crate) static TALK: Command = Command {
    name: "talk",
    aliases: &["send"],
    summary: "Ask an agent at once, and wait for nothing but its reply",
    operands: &[TARGET, Operand::optional("MESSAGE")],
    options: &[
        &FILE,
        &STDIN,
        &WAIT,
        &DETACH,
        &WHEN_IDLE,
        &NOTIFY,
        &FAIL_IF_GONE,
        &DELAY,
        &IDENTITY,
        &NO_PREAMBLE,
        &FORCE,
    ],
    run: Some(|args, out| run(args, out).map_err(ask::not_stored)),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    args.exclusive(&WAIT, &DETACH)?;
    args.exclusive(&FAIL_IF_GONE, &DETACH)?;
    let (target, timeout) = (args.operand(0)?, args.timeout(&WAIT)?);
    let delay = args.duration(&DELAY)?.unwrap_or_default();
    if delay > MAX_DELAY {
        return Err(usage("--delay must be at most 2147483647ms."));
    }
    let source = TextSource::choose(args, args.raw_operand(1), &TextRules::MESSAGE)?;
    let context = Context::of(args)?;
    let settings = context.settings()?;
    let message = source.read(&TextRules::MESSAGE)?;

    let roster = context.roster(Detail::Basic)?;
    let pane = roster.resolve(target)?;
    super::warn_outside_tmux(&roster, pane, out);
    let asker = Asker::of(&roster, args.text(&IDENTITY)?)?;
    let options = AskOptions {
        when: if args.has(&WHEN_IDLE) { When::Later } else { When::Now },
        with_preamble: !args.has(&NO_PREAMBLE),
        timeout: if args.has(&DETACH) { None } else { timeout.or(Some(settings.timeout())) },
        ..AskOptions::default()
    };
    let to = Addressee { label: roster.label(pane), ..Addressee::in_pane(&roster, pane, target) };
    let question = Question {
        policy: Policy::Talk,
        notifies: args.has(&NOTIFY),
        is_last: true,
        ..Question::new(&asker, to, &message, &options, settings)
    };
    signals::catch();
    if !delay.is_zero() && !poll::sleep(Deadline::after(delay)) {
        return Err(INTERRUPTED.error("Interrupted during --delay. Nothing was sent."));
    }
    let about = request::about(&question);
    send_and_wait(&context, &question, args, out).map_err(|error| error.context(about))
}

fn send_and_wait(
    context: &Context,
    question: &Question,
    args: &Args,
    out: &mut Output,
) -> Result<()> {
    let (store, about) = (&context.store, request::about(question));
    let Some(timeout) = question.options.timeout else {
        let sent = request::send(store, question, out)?;
        return request::print_detached(question, about, sent, out);
    };
    // Checked before our own doorbell exists, so that with no other waiter the store is not read.
    if !out.json
        && !args.has(&FORCE)
        && let Some(pane) = question.to.pane()
        && let Some(earlier) = ask::oldest_awaited(store, pane)?
    {
        out.warn(format!("Another talk is still waiting on {}, for {earlier}.", question.to.label));
    }
    let mut waiter = Waiter::for_sender(store, &[(&question.id, &question.to.label)])?;
    waiter.fail_if_gone = args.has(&FAIL_IF_GONE);
    let sent = request::send(store, question, out)?;
    PrintedWait { waiter, timeout, deadline: sent.deadline }.for_one(about, sent.keys, out)
}
