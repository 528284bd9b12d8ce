//! What `talk`, `ask` and `await` print of their wait.

mod report;

use std::path::Path;
use std::time::Duration;

use super::Args;
use super::table::{Complete, Opt};
use crate::error::{Error, Result};
use crate::exchange::Request;
use crate::exchange::ask::REQUEST_STATE_ERROR;
use crate::exchange::ending::Answer;
use crate::exchange::wait::{Finish, Waiter};
use crate::json::Object;
use crate::output::Output;
use crate::program::TMT;
use crate::store::STORAGE_ERROR;
use crate::sys::clock::Deadline;
use crate::sys::files;
use crate::text::duration;
use report::{OUT_FILE_ERROR, answer_json, label_capture, print_alone, print_rows, write_answer};

pub(crate) static KEEP_WAITING: Opt =
    Opt::flag("keep-waiting", "Wait through usage limits and dialogs, until the timeout");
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
pub(crate) struct PrintedWait<'a> {
    pub(crate) waiter: Waiter<'a>,
    pub(crate) timeout: Duration,
    pub(crate) deadline: Deadline,
}

impl PrintedWait<'_> {
    /// Prints the one answer alone, or its failure. `about` goes into either document.
    pub(crate) fn for_one(
        mut self,
        about: Object,
        delivery: Object,
        out: &mut Output,
    ) -> Result<()> {
        let finish = self.run(out).map_err(|error| self.after_sending(error));
        let about = about.and(self.waiter.taker().unwrap_or_default());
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
        let summary = self.waiter.summarise(finish, self.timeout);
        let Some(awaited) = summary.rows.first().map(|row| row.awaited) else { return Ok(()) };
        let (id, label, mut note) = (&awaited.id, &awaited.addressee, None);
        if let Some(answer) = &awaited.answer {
            label_capture(awaited, out);
            out.either(about.clone().and(answer_json(answer)).and(delivery), |out| {
                print_alone(awaited, answer, out)
            });
            if let Answer::Replied(_) = answer {
                note = Some(format!("{label} answered. `{TMT} result {id}` prints it again."));
            }
        } else if let Some(error) = summary.error {
            let warnings = Object::new().with_some("warnings", delivery.get("warnings").cloned());
            out.error(&error.context(about.clone().and(warnings)));
        }
        out.flush().map_err(|error| error.and(format!("See `{TMT} result {id}`.")))?;
        note.into_iter().for_each(|note| out.note(note));
        Ok(())
    }

    fn after_sending(&self, error: Error) -> Error {
        match error.code {
            STORAGE_ERROR => error.recode(REQUEST_STATE_ERROR).suggest(self.waiter.how_to_resume()),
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
        let summary = self.waiter.summarise(finish, self.timeout);
        let mut files = Vec::new();
        for awaited in &self.waiter.awaited {
            files.push(match (directory, &awaited.answer) {
                (Some(directory), Some(answer)) => Some(write_answer(directory, awaited, answer)?),
                _ => None,
            });
        }
        let rows: Vec<_> = summary.rows.iter().zip(files).collect();
        let has_ask =
            self.waiter.awaited.iter().any(|awaited| awaited.is_ask() || awaited.request.is_none());
        let has_table = directory.is_some() || (!bare && has_ask);
        if !out.json {
            print_rows(&rows, has_table, bare, out)?;
        }
        if let [only] = &self.waiter.awaited[..]
            && bare
            && only.request.as_ref().is_some_and(Request::is_taken)
        {
            out.note(format!("{} took {}.", only.addressee, only.id));
        }
        // The document copies every answer, so it is made only to be printed.
        let document = || report::document(summary.status, &rows, has_table);
        match &summary.error {
            None if out.json => out.document(document()),
            None => {}
            Some(error) if out.json => out.error(&error.clone().context(document())),
            Some(error) => out.error(error),
        }
        out.flush()
    }
}
