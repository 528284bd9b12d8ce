//! Answers and failures as text, as JSON and as files.

use std::path::{Path, PathBuf};

use crate::error::{Code, Error, Result};
use crate::exchange::ending::Answer;
use crate::exchange::frame;
use crate::exchange::summary::SummaryRow;
use crate::exchange::wait::Awaited;
use crate::json::Object;
use crate::object;
use crate::output::Output;
use crate::program::TMT;
use crate::sys::files;

pub(super) const OUT_FILE_ERROR: Code = Code::failure("OUT_FILE_ERROR");

/// A request's row, with the file that its answer was written to.
type Reported<'a> = (&'a SummaryRow<'a>, Option<PathBuf>);

fn bytes(row: &SummaryRow) -> Option<usize> {
    row.awaited.answer.as_ref().map(|answer| answer.text().len())
}

/// Whether its text was captured though a reply had been asked for.
fn lacks_reply(awaited: &Awaited) -> bool {
    let is_chat =
        awaited.request.as_ref().is_some_and(|request| frame::answers_in_chat(request.agent()));
    matches!(awaited.answer, Some(Answer::Captured(_))) && !is_chat
}

/// The summary comes first, since agents' tools cut long output.
pub(super) fn print_rows(
    rows: &[Reported],
    has_summary: bool,
    bare: bool,
    out: &mut Output,
) -> Result<()> {
    if has_summary {
        let cells = rows.iter().map(|(row, file)| {
            let bytes = bytes(row).map(|count| count.to_string()).unwrap_or_default();
            let place =
                file.as_ref().map_or(row.awaited.id.clone(), |path| path.display().to_string());
            [row.awaited.addressee.clone(), row.ending().into(), bytes, place]
        });
        let last = if rows.iter().any(|(_, file)| file.is_some()) { "FILE" } else { "REQUEST" };
        out.table(["WHO", "ENDING", "BYTES", last], cells);
        for failure in rows.iter().filter_map(|(row, _)| row.awaited.failure.as_ref()) {
            out.line(format!("{}: {failure}", failure.code.name));
        }
    }
    for (SummaryRow { awaited, .. }, _) in rows.iter().filter(|(_, file)| file.is_none()) {
        let Some(answer) = &awaited.answer else { continue };
        let (who, id) = (&awaited.addressee, &awaited.id);
        if bare {
            label_capture(awaited, out);
        } else if lacks_reply(awaited) {
            out.line(format!("─── {who}: {id} (captured, not a reply) ───"));
        } else {
            out.line(format!("─── {who}: {id} ───"));
        }
        if bare {
            print_alone(awaited, answer, out)
        } else {
            out.body(answer.text())
        }
        out.flush()?;
    }
    Ok(())
}

/// Where a word was expected, stdout gets only that, so that a script can compare it.
pub(super) fn print_alone(awaited: &Awaited, answer: &Answer, out: &mut Output) {
    let expect = awaited.request.as_ref().and_then(|request| request.expect.as_ref());
    let (value, remarks) = expect.map_or((answer.text(), ""), |expect| expect.split(answer.text()));
    out.body(value);
    if !remarks.is_empty() {
        out.stderr_line(remarks);
    }
}

pub(super) fn label_capture(awaited: &Awaited, out: &mut Output) {
    if lacks_reply(awaited) {
        out.warn(format!(
            "{} ended its turn without a reply to {}. This is that turn's final text, captured \
             from its transcript.",
            awaited.addressee, awaited.id
        ));
    }
}

pub(super) fn answer_json(answer: &Answer) -> Object {
    let keys = match answer {
        Answer::Replied(response) => response.to_json(),
        Answer::Captured(text) => object! {
            "response": text,
            "bodyBytes": text.len(),
            "note": "The turn ended without a reply. This is its final text, from the transcript.",
        },
    };
    object! { "status": answer.status() }.and(keys)
}

pub(super) fn document(status: &str, rows: &[Reported], has_summary: bool) -> Object {
    let (mut summary, mut results, mut pending) = (Vec::new(), Vec::new(), Vec::new());
    for (row, file) in rows {
        let Awaited { id, addressee, request, answer, failure, .. } = row.awaited;
        let about = object! { "requestId": id, "recipient": addressee };
        summary.push(about.clone().with("ending", row.ending()).with("bodyBytes", bytes(row)));
        let about = about.with("pane", request.as_ref().and_then(|it| it.pane_id()));
        if let Some(answer) = answer {
            results.push(about.with_some("file", file.as_deref()).and(answer_json(answer)));
            continue;
        }
        let error = failure.as_ref().map(Error::error_json);
        let about = about.with("delivery", request.as_ref().map(|it| it.delivery));
        let standing = row.standing.as_ref().map(|it| it.keys.clone()).unwrap_or_default();
        pending.push(about.and(standing).with_some("error", error));
    }
    object! { "status": status }
        .with_some("summary", if has_summary { Some(summary) } else { None })
        .with("results", results)
        .with("pending", pending)
}

/// The file is named for its recipient and its request, so none replaces another.
pub(super) fn write_answer(
    directory: &Path,
    awaited: &Awaited,
    answer: &Answer,
) -> Result<PathBuf> {
    let plain = |c: char| if c.is_alphanumeric() || "-_".contains(c) { c } else { '_' };
    let name: String =
        awaited.addressee.trim_start_matches('-').chars().take(40).map(plain).collect();
    let path = directory.join(format!("{name}-{:.12}.md", awaited.id));
    files::replace(&path, answer.text().as_bytes()).map_err(|error| {
        let error = OUT_FILE_ERROR.cannot("write", &path, error);
        error.and(format!("`{TMT} await {}` prints the answer.", awaited.id))
    })?;
    Ok(path)
}
