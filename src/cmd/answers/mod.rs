//! How `talk`, `ask` and `await` wait, and what they print of it.

mod report;
mod standing;

use std::path::Path;
use std::time::Duration;

use super::Args;
use super::table::{Complete, Opt};
use crate::agent;
use crate::config::Settings;
use crate::error::{Error, INTERRUPTED, Result, TIMEOUT};
use crate::exchange::ask::REQUEST_STATE_ERROR;
use crate::exchange::ending::Answer;
use crate::exchange::wait::{Finish, Waiter};
use crate::exchange::{self, Awaited, Request};
use crate::json::Object;
use crate::object;
use crate::order;
use crate::output::Output;
use crate::peer::Roster;
use crate::peer::caller::CallingAgent;
use crate::program::TMT;
use crate::store::{STORAGE_ERROR, Store};
use crate::sys::clock::Deadline;
use crate::sys::files;
use crate::text::duration;
use report::{OUT_FILE_ERROR, Row, answer_json, label_capture, print_rows, write_answer};
use standing::Standing;

pub(crate) static OUT: Opt =
    Opt::value("out", "DIR", "Write each answer to a file there").completing(Complete::Directory);

/// The directory of `--out`, made now so that a bad one is refused before any wait.
pub(crate) fn out_directory(args: &Args) -> Result<Option<&Path>> {
    let Some(directory) = args.path(&OUT) else { return Ok(None) };
    let cannot = |error| OUT_FILE_ERROR.cannot("write answers in", directory, error);
    files::create_dir(directory).map_err(cannot)?;
    if !files::is_writable(directory) {
        return Err(cannot(std::io::ErrorKind::PermissionDenied.into()));
    }
    Ok(Some(directory))
}

/// One wait, and the words for its end.
pub(crate) struct Wait<'a> {
    pub(crate) store: &'a Store,
    pub(crate) waiter: Waiter<'a>,
    pub(crate) timeout: Duration,
    pub(crate) deadline: Deadline,
}

impl Wait<'_> {
    /// Prints the one answer alone, or its failure. `about` goes into either document.
    pub(crate) fn for_one(
        mut self,
        about: Object,
        delivery: Object,
        out: &mut Output,
    ) -> Result<()> {
        let finish = self.run(out).map_err(|error| self.after_sending(error));
        let printed = finish.and_then(|finish| self.print_one(finish, &about, delivery, out));
        self.waiter.close(printed.is_ok());
        printed.map_err(|error| error.context(about))
    }

    /// Prints every answer and failure. `bare` leaves out the heading of a single answer.
    pub(crate) fn for_all(
        mut self,
        bare: bool,
        directory: Option<&Path>,
        out: &mut Output,
    ) -> Result<()> {
        let printed = self.run(out).and_then(|finish| self.print_all(finish, bare, directory, out));
        self.waiter.close(printed.is_ok());
        printed
    }

    fn run(&mut self, out: &mut Output) -> Result<Finish> {
        let what = match &self.waiter.awaited[..] {
            [one] if one.addressee.is_empty() => one.id.clone(),
            [one] => format!("{}: {}", one.addressee, one.id),
            all => format!("{} requests", all.len()),
        };
        let watched = out.is_watched();
        let mut tick = |elapsed| {
            out.progress(&format!("Waiting {} for {what}", duration::describe(elapsed)));
        };
        self.waiter.wait(self.deadline, watched.then_some(&mut tick))
    }

    fn print_one(
        &mut self,
        finish: Finish,
        about: &Object,
        delivery: Object,
        out: &mut Output,
    ) -> Result<()> {
        let Some(awaited) = self.waiter.awaited.first_mut() else { return Ok(()) };
        // What came too late for this wait has not been shown.
        if matches!(finish, Finish::TimedOut | Finish::Interrupted) {
            (awaited.answer, awaited.failure) = (None, None);
        }
        let (awaited, id) = (&self.waiter.awaited[0], &self.waiter.awaited[0].id);
        let (label, mut note) = (&awaited.addressee, None);
        if let Some(answer) = &awaited.answer {
            label_capture(awaited, out);
            out.either(about.clone().and(answer_json(answer)).and(delivery), |out| {
                out.body(answer.text())
            });
            if let Answer::Replied(_) = answer {
                note = Some(format!("{label} answered. `{TMT} result {id}` prints it again."));
            }
        } else {
            let error = match (&awaited.failure, finish) {
                (Some(failure), _) => failure.clone(),
                (None, Finish::Interrupted) => INTERRUPTED
                    .error(format!(
                        "Interrupted while waiting for {label}, which may still answer."
                    ))
                    .and(self.how_to_resume()),
                (None, _) => {
                    let standing = Standing::of(self.store, awaited.request.as_ref());
                    let error = self.timed_out(&[(awaited, &standing)]);
                    error.context(object! { "status": "timeout" }.and(standing.keys))
                }
            };
            let warnings = Object::new().with_some("warnings", delivery.get("warnings").cloned());
            out.error(&error.context(about.clone().and(warnings)));
        }
        out.flush().map_err(|error| error.and(format!("See `{TMT} result {id}`.")))?;
        note.into_iter().for_each(|note| out.note(note));
        Ok(())
    }

    /// The error for these requests, which are still open.
    fn timed_out(&self, overdue: &[(&Awaited, &Standing)]) -> Error {
        let mut names: Vec<&str> = overdue.iter().map(|(it, _)| it.addressee.as_str()).collect();
        order::sort(&mut names);
        names.dedup();
        let (who, waited) = (names.join(", "), duration::describe(self.timeout));
        let mut error = TIMEOUT.error(format!("No answer from {who} within {waited}."));
        for (awaited, standing) in overdue.iter().filter(|it| !it.1.sentences.is_empty()) {
            let mut text = standing.sentences.join(" ");
            if names.len() > 1 {
                text = format!("{}: {text}", awaited.addressee);
            }
            if !error.message.contains(&text) {
                error = error.and(text);
            }
        }
        let mut requests = overdue.iter().filter_map(|it| it.0.request.as_ref());
        if let Some(spooled) = requests.find_map(|it| exchange::explain_spooled(self.store, it)) {
            return error.and(spooled);
        }
        error.and(match overdue {
            [(only, standing)] if standing.is_gone => {
                format!("No answer to {} will come from it: ask another agent.", only.id)
            }
            _ => self.how_to_resume(),
        })
    }

    fn how_to_resume(&self) -> String {
        let open: Vec<&Awaited> = self.waiter.awaited.iter().filter(|it| it.is_open()).collect();
        let ids: Vec<&str> = open.iter().map(|it| it.id.as_str()).collect();
        let command = format!("`{TMT} await {}` goes on waiting.", ids.join(" "));
        if open.iter().all(|it| it.request.as_ref().is_some_and(Request::will_be_noticed)) {
            return format!(
                "Do not send it again. You may end your turn: the outcome will be brought to you. \
                 Or {command}"
            );
        }
        format!("Do not send it again: {command}")
    }

    fn after_sending(&self, error: Error) -> Error {
        match error.code {
            STORAGE_ERROR => error.recode(REQUEST_STATE_ERROR).suggest(self.how_to_resume()),
            _ => error,
        }
    }

    fn print_all(
        &self,
        finish: Finish,
        bare: bool,
        directory: Option<&Path>,
        out: &mut Output,
    ) -> Result<()> {
        let mut rows = Vec::new();
        for awaited in &self.waiter.awaited {
            let file = match (directory, &awaited.answer) {
                (Some(directory), Some(answer)) => Some(write_answer(directory, awaited, answer)?),
                _ => None,
            };
            let is_overdue = finish == Finish::TimedOut && awaited.is_open();
            let standing = if is_overdue {
                Standing::of(self.store, awaited.request.as_ref())
            } else {
                Standing::default()
            };
            rows.push(Row { awaited, file, is_overdue, standing });
        }
        let has_summary = directory.is_some()
            || (!bare && rows.iter().any(|it| it.awaited.is_ask() || it.awaited.request.is_none()));
        if !out.json {
            print_rows(&rows, has_summary, bare, out)?;
        }
        let (status, failure) = self.verdict(finish, &rows);
        let document = report::document(status, &rows, has_summary);
        match failure {
            None if out.json => out.document(document),
            None => {}
            Some(error) => out.error(&error.context(document)),
        }
        out.flush()
    }

    fn verdict(&self, finish: Finish, rows: &[Row]) -> (&'static str, Option<Error>) {
        let failed = self.waiter.first_failed().and_then(|it| Some((&it.id, it.failure.as_ref()?)));
        let is_captured = |it: &Row| matches!(it.awaited.answer, Some(Answer::Captured(_)));
        match (finish, failed) {
            (Finish::Answered, _) if rows.iter().any(is_captured) => ("captured", None),
            (Finish::Answered, _) => ("completed", None),
            (Finish::Failed, Some((id, error))) => {
                ("failed", Some(error.clone().context(object! { "requestId": id })))
            }
            (Finish::Interrupted, _) => {
                ("interrupted", Some(INTERRUPTED.error("Interrupted.").and(self.how_to_resume())))
            }
            _ => {
                let overdue = rows.iter().filter(|it| it.is_overdue);
                let overdue: Vec<_> = overdue.map(|it| (it.awaited, &it.standing)).collect();
                let mut error = self.timed_out(&overdue);
                if let [only] = rows {
                    error = error.context(only.standing.keys.clone());
                }
                ("timeout", Some(error))
            }
        }
    }
}

/// For an agent, a wait that ends before its shell tool gives up; for anyone else, `talk`'s.
pub(crate) fn default_timeout(roster: &Roster, settings: &Settings) -> Duration {
    let in_pane = || {
        let pane = &roster.caller().ok()?.pane.endpoint;
        Some(agent::in_pane(pane.pane_pid()).agent()?.agent)
    };
    let asking = in_pane().or_else(|| Some(CallingAgent::detect()?.spec));
    match asking.and_then(|it| it.shell_timeout) {
        Some(limit) => limit - (limit / 5).min(Duration::from_secs(10)),
        None => settings.timeout(),
    }
}
