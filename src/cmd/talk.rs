//! `talk`: ask another agent, and wait for its exact answer.

use std::time::Duration;

use super::args::usage;
use super::body::{FILE, Rules, STDIN, Source};
use super::table::{Command, Operand, Opt};
use super::{Args, Context, IDENTITY, TARGET, WHEN_IDLE};
use crate::error::{Error, INTERRUPTED, Result, TIMEOUT};
use crate::exchange::ask::{self, Question, REQUEST_STATE_ERROR};
use crate::exchange::wait::{Ending, Waiter, describe_gone};
use crate::exchange::{Request, State, shown};
use crate::json::Object;
use crate::mux::Detail;
use crate::object;
use crate::output::Output;
use crate::peer::identity::{self, Identity};
use crate::program::TMT;
use crate::send::dispatch::When;
use crate::store::{STORAGE_ERROR, Store};
use crate::sys::clock::Deadline;
use crate::sys::{poll, signals};
use crate::text::duration;

const MAX_DELAY: Duration = Duration::from_millis(i32::MAX as u64);

static WAIT: Opt = Opt::value("timeout", "TIME", "How long to wait for the answer (default 180s)");
static DETACH: Opt = Opt::flag("detach", "Print the request's id once it is sent, and do not wait");
static DELAY: Opt = Opt::value("delay", "TIME", "Wait this long before sending");
static FAIL_IF_GONE: Opt = Opt::flag("fail-if-gone", "Stop waiting if the pane or its agent ends");
static NO_PREAMBLE: Opt = Opt::flag("no-preamble", "Leave out the recipient's preamble");
static FORCE: Opt = Opt::flag("force", "Do not warn that another talk is waiting there").short('f');

pub static TALK: Command = Command {
    name: "talk",
    aliases: &["send"],
    summary: "Ask an agent, and print its exact answer",
    operands: &[TARGET, Operand::optional("MESSAGE")],
    options: &[
        &FILE,
        &STDIN,
        &WAIT,
        &DETACH,
        &WHEN_IDLE,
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
    let source = Source::choose(args, args.raw_operand(1), &Rules::MESSAGE)?;
    let context = Context::open()?;
    let (store, settings) = (&context.store, context.settings()?);
    let message = source.read(&Rules::MESSAGE)?;

    let roster = context.roster(Detail::Basic)?;
    let pane = roster.resolve(target)?;
    super::warn_outside_tmux(pane, out);
    let (originator, origin) = match args.text(&IDENTITY)? {
        Some(name) => (Some(store.read(|tx| identity::require(tx, name))?), roster.caller().ok()),
        None => {
            let caller = roster.caller_if_any()?;
            (caller.as_ref().and_then(|it| roster.identity_of(it.pane)).cloned(), caller)
        }
    };
    let question = Question {
        id: ask::new_id(),
        to: roster.recipient(pane),
        recipient: roster.identity_of(pane),
        label: roster.label(pane),
        when: if args.has(&WHEN_IDLE) { When::Later } else { When::Now },
        originator,
        origin: origin.map(|caller| &caller.pane.endpoint),
        message,
        with_preamble: !args.has(&NO_PREAMBLE),
        timeout: (!args.has(&DETACH)).then(|| timeout.unwrap_or(settings.timeout())),
        settings,
    };
    let about = object! { "requestId": &question.id, "target": target, "pane": pane.id() }
        .with_some("identity", question.recipient.map(Identity::names_json));

    signals::catch();
    if !delay.is_zero() && !poll::sleep(Deadline::after(delay)) {
        return Err(INTERRUPTED.error("Interrupted during --delay. Nothing was sent."));
    }
    let talk = Talk { store, question, label: roster.label(pane), about };
    talk.converse(args, out).map_err(|error| error.context(talk.about.clone()))
}

struct Talk<'a> {
    store: &'a Store,
    question: Question<'a>,
    label: String,
    /// The keys that tie every outcome to its request.
    about: Object,
}

impl Talk<'_> {
    fn converse(&self, args: &Args, out: &mut Output) -> Result<()> {
        let Talk { store, question, label, .. } = self;
        let id = &question.id;
        // Before our own bell is there, so that with no other waiter the store is not read.
        if question.timeout.is_some()
            && !out.json
            && !args.has(&FORCE)
            && let Some(earlier) = ask::oldest_awaited(store, &question.to.endpoint)?
        {
            out.warn(format!("Another talk is still waiting on {label}, for {earlier}."));
        }
        let waiter = question.timeout.map(|_| Waiter::for_asker(store, id)).transpose()?;
        let (mut accepted, deadline) = question.send(store)?;
        let (status, delivery) = (accepted.word(), super::report_delivery(&mut accepted, out));
        out.trace(|| format!("{id}: {status} to {}", question.to.endpoint));

        let Some(mut waiter) = waiter else {
            out.either(self.about.clone().with("status", status).and(delivery), |out| {
                out.line(id);
                out.note(format!("Request for {label} {status}. `{TMT} await` waits for its answer, and `{TMT} result {id}` looks for it."));
            });
            return self.flush(out);
        };
        waiter.fail_if_gone = args.has(&FAIL_IF_GONE);
        let watched = out.is_watched();
        let mut tick = |elapsed| {
            let elapsed = duration::describe(elapsed);
            out.progress(&format!("Waiting {elapsed} for {label}: {id}"));
        };
        let ending = waiter.wait(deadline, watched.then_some(&mut tick));
        let ending = ending.map_err(|error| self.after_sending(error))?;
        let Some(awaited) = waiter.awaited.first_mut() else { return Ok(()) };
        match (ending, &awaited.response, awaited.failure.take()) {
            (Ending::Answered, Some(response), _) => {
                let document =
                    self.about.clone().with("status", "completed").and(response.to_json());
                out.either(document.and(delivery), |out| out.body(&response.body));
                self.flush(out)?;
                out.note(format!("{label} answered. `{TMT} result {id}` prints it again."));
                shown::mark(store, &waiter.awaited);
                Ok(())
            }
            (Ending::Failed, _, Some(failure)) => Err(failure),
            (Ending::Interrupted, ..) => Err(INTERRUPTED.error(format!(
                "Interrupted while waiting for {label}, which may still answer. {}",
                self.how_to_resume()
            ))),
            _ => Err(self.timed_out(awaited.request.as_ref())),
        }
    }

    fn timed_out(&self, request: Option<&Request>) -> Error {
        let waited = duration::describe(self.question.timeout.unwrap_or_default());
        let mut error = TIMEOUT.error(format!("No answer from {} within {waited}.", self.label));
        let mut keys = object! { "status": "timeout" };
        if request.is_some_and(|it| it.state == State::Prepared) {
            error = error.and(format!("The message is still queued; see `{TMT} queue`."));
            keys.set("queued", true);
        }
        if let Some(gone) = request.and_then(Request::recipient_gone) {
            error = error.and(describe_gone(gone, &self.question.to.endpoint) + ".");
            keys.set("recipientGone", true);
        }
        error.and(self.how_to_resume()).context(keys)
    }

    fn how_to_resume(&self) -> String {
        format!("Do not send it again: `{TMT} await {}` goes on waiting.", self.question.id)
    }

    fn after_sending(&self, error: Error) -> Error {
        match error.code {
            STORAGE_ERROR => error.recode(REQUEST_STATE_ERROR).suggest(self.how_to_resume()),
            _ => error,
        }
    }

    fn flush(&self, out: &mut Output) -> Result<()> {
        out.flush().map_err(|error| error.and(format!("See `{TMT} result {}`.", self.question.id)))
    }
}
