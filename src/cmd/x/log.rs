//! `x log`: who asked whom, for a person.

use super::{BASE, LIMIT};
use crate::cmd::Args;
use crate::cmd::table::{Command, Opt};
use crate::error::Result;
use crate::exchange::log::{self, LogFollower, LoggedRequest};
use crate::json::{Json, Object};
use crate::object;
use crate::output::Output;
use crate::store::Store;
use crate::store::wait::{self, Next};
use crate::sys::clock::{Deadline, now_ms};
use crate::sys::signals;
use crate::text::{duration, sanitize};

static FOLLOW: Opt = Opt::flag("follow", "Go on printing exchanges as they change").short('f');

pub(crate) static LOG: Command = Command {
    name: "log",
    summary: "Show the latest exchanges between all agents",
    options: &[&FOLLOW, &LIMIT],
    run: Some(run),
    ..BASE
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let (limit, store) = (args.count(&LIMIT, 1..=200)?.unwrap_or(50), Store::locate()?);
    if !args.has(&FOLLOW) {
        let lines = log::recent(&store, limit)?;
        out.either(object! { "exchanges": Json::array(lines.iter().map(to_json)) }, |out| {
            if lines.is_empty() {
                out.info("No agent has asked another yet.");
            }
            lines.iter().for_each(|line| print(line, out));
        });
        return Ok(());
    }
    signals::catch();
    let (bell, mut follower, latest) = LogFollower::start(&store, limit)?;
    let mut latest = Some(latest);
    wait::on(&bell, Deadline::Never, || {
        for line in &latest.take().map_or_else(|| follower.changes(), Ok)? {
            if out.json { out.line(Json::from(to_json(line)).compact()) } else { print(line, out) }
        }
        // A closed pipe ends the log as Ctrl-C does.
        Ok(if out.flush_stream()? { Next::Sleep } else { Next::Done(()) })
    })
    .map(drop)
}

fn print(line: &LoggedRequest, out: &mut Output) {
    let LoggedRequest { request, standing, sender, addressee, question, answer, .. } = line;
    let (age, sender) =
        (duration::age(request.prepared_at, now_ms()), sender.as_deref().unwrap_or("(outside)"));
    let heading = format!("{age:>5} ago  {sender} → {addressee}  {standing}  {}", request.id);
    out.line(sanitize::line(&heading));
    if let Some(id) = &line.previous_conversation {
        out.line(format!("{:>12} after conversation {}", '#', sanitize::line(id)));
    }
    for (mark, text) in [('?', question), ('=', answer)] {
        text.iter().for_each(|text| out.line(format!("{mark:>12} {}", sanitize::line(text))));
    }
}

fn to_json(line: &LoggedRequest) -> Object {
    let LoggedRequest { request, standing, sender, addressee, question, answer, .. } = line;
    object! {
        "requestId": &request.id,
        "from": sender.as_ref(),
        "to": addressee,
        "state": *standing,
        "delivery": request.delivery,
        "preparedAtMs": request.prepared_at,
        "submittedAtMs": request.submitted_at,
        "question": question.as_ref(),
        "answer": answer.as_ref(),
    }
    .with_some("previousConversation", line.previous_conversation.as_ref())
}
