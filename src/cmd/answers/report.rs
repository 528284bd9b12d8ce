//! Answers and failures as text, as JSON and as files.

use std::path::{Path, PathBuf};

use super::standing::Standing;
use crate::error::{Code, Error, Result, TIMEOUT};
use crate::exchange::Awaited;
use crate::exchange::ending::Answer;
use crate::json::Object;
use crate::object;
use crate::output::Output;
use crate::program::TMT;
use crate::sys::files;

pub(super) const OUT_FILE_ERROR: Code = Code::failure("OUT_FILE_ERROR");

/// One of several requests, as it is reported.
pub(super) struct Row<'a> {
    pub(crate) awaited: &'a Awaited,
    pub(crate) file: Option<PathBuf>,
    pub(crate) is_overdue: bool,
    pub(crate) standing: Standing,
}

impl Row<'_> {
    fn ending(&self) -> &'static str {
        match (&self.awaited.answer, &self.awaited.failure) {
            (Some(answer), _) => answer.status(),
            (None, Some(failure)) => failure.code.name,
            (None, None) if self.is_overdue => TIMEOUT.name,
            (None, None) => "open",
        }
    }

    fn bytes(&self) -> Option<usize> {
        self.awaited.answer.as_ref().map(|it| it.text().len())
    }
}

/// The summary comes first, since agents' tools cut long output.
pub(super) fn print_rows(
    rows: &[Row],
    has_summary: bool,
    bare: bool,
    out: &mut Output,
) -> Result<()> {
    if has_summary {
        let cells = rows.iter().map(|it| {
            let bytes = it.bytes().map(|it| it.to_string()).unwrap_or_default();
            let place =
                it.file.as_ref().map_or(it.awaited.id.clone(), |it| it.display().to_string());
            [it.awaited.addressee.clone(), it.ending().into(), bytes, place]
        });
        let last = if rows.iter().any(|it| it.file.is_some()) { "FILE" } else { "REQUEST" };
        out.table(["WHO", "ENDING", "BYTES", last], cells);
        for failure in rows.iter().filter_map(|it| it.awaited.failure.as_ref()) {
            out.line(format!("{}: {failure}", failure.code.name));
        }
    }
    for Row { awaited, .. } in rows.iter().filter(|it| it.file.is_none()) {
        let Some(answer) = &awaited.answer else { continue };
        let (who, id) = (&awaited.addressee, &awaited.id);
        match answer {
            _ if bare => label_capture(awaited, out),
            Answer::Replied(_) => out.line(format!("─── {who}: {id} ───")),
            Answer::Captured(_) => out.line(format!("─── {who}: {id} (captured, not a reply) ───")),
        }
        out.body(answer.text());
        out.flush()?;
    }
    Ok(())
}

pub(super) fn label_capture(awaited: &Awaited, out: &mut Output) {
    if let Some(Answer::Captured(_)) = awaited.answer {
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

pub(super) fn document(status: &str, rows: &[Row], has_summary: bool) -> Object {
    let (mut summary, mut results, mut pending) = (Vec::new(), Vec::new(), Vec::new());
    for row in rows {
        let Awaited { id, addressee, request, answer, failure, .. } = row.awaited;
        let about = object! { "requestId": id, "recipient": addressee };
        summary.push(about.clone().with("ending", row.ending()).with("bodyBytes", row.bytes()));
        let about = about.with("pane", request.as_ref().map(|it| it.endpoint.pane()));
        if let Some(answer) = answer {
            results.push(about.with_some("file", row.file.as_deref()).and(answer_json(answer)));
            continue;
        }
        let error = failure.as_ref().map(Error::error_json);
        let about = about.with("delivery", request.as_ref().map(|it| it.state));
        pending.push(about.and(row.standing.keys.clone()).with_some("error", error));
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
