//! Claude Code's background jobs. Its list of sessions moves a pane's conversation into a job: a
//! process outside the pane, which the pane's own process then only shows.
//!
//! Each process has a file `sessions/<pid>.json`. The pane's names the job in `parkedJobId`, and
//! goes on naming it when the user opens another job there.

use std::path::Path;

use crate::sys::input::read_file;
use crate::sys::process_table;

#[derive(miniserde::Deserialize)]
struct JobFile {
    #[serde(rename = "sessionId")]
    session_id: Option<String>,
    status: Option<String>,
    #[serde(rename = "jobId")]
    job: Option<String>,
    #[serde(rename = "parkedJobId")]
    parked_job: Option<String>,
    /// No terminal shows this job.
    unwatched: Option<bool>,
    #[serde(rename = "procStart")]
    start: Option<String>,
}

/// What a pane shows after it has moved its conversation to a job.
pub(super) enum ShownJob {
    Job {
        session_id: Option<String>,
        status: Option<String>,
    },
    /// The job has exited.
    Nothing,
    /// The pane may be showing some other job.
    Unknown,
    /// The list of sessions, or the job of another pane, stands in front of its own.
    Hidden {
        session_id: Option<String>,
    },
}

pub(super) fn shown(directory: &Path, parked_job: &str) -> ShownJob {
    let mut files = live_files(directory);
    if may_show_another(&files, parked_job) {
        return ShownJob::Unknown;
    }
    let is_any_watched =
        files.iter().any(|(_, file)| file.job.is_some() && file.unwatched != Some(true));
    files.retain(|(_, file)| file.job.as_deref() == Some(parked_job));
    match files.pop() {
        Some((_, job)) if job.unwatched == Some(true) && is_any_watched => {
            ShownJob::Hidden { session_id: job.session_id }
        }
        Some((_, job)) => ShownJob::Job { session_id: job.session_id, status: job.status },
        None => ShownJob::Nothing,
    }
}

/// The process that moved this conversation to the background, while no other may be in its place.
pub(crate) fn parking_process(directory: &Path, session_id: &str) -> Option<i32> {
    let files = live_files(directory);
    let mut own = files.iter().filter(|(_, file)| file.session_id.as_deref() == Some(session_id));
    let job = own.find_map(|(_, file)| file.job.as_deref())?;
    if may_show_another(&files, job) {
        return None;
    }
    let (pid, _) = files.iter().find(|(_, file)| file.parked_job.as_deref() == Some(job))?;
    Some(*pid)
}

/// Whether no terminal shows this job, and one shows a job that no pane has parked.
fn may_show_another(files: &[(i32, JobFile)], job: &str) -> bool {
    let is_parked = |job| files.iter().any(|(_, file)| file.parked_job.as_deref() == Some(job));
    let watched = files.iter().filter(|(_, file)| file.unwatched != Some(true));
    let watched: Vec<&str> = watched.filter_map(|(_, file)| file.job.as_deref()).collect();
    !watched.contains(&job) && watched.into_iter().any(|other| !is_parked(other))
}

/// The files of running processes, each with its pid. A file survives SIGKILL, and its pid may
/// since have been used again.
fn live_files(directory: &Path) -> Vec<(i32, JobFile)> {
    let read = |path: &Path| {
        let pid = path.file_name()?.to_str()?.strip_suffix(".json")?.parse().ok()?;
        let process = process_table::get(pid)?;
        let bytes = read_file(path, 64 << 10).ok()?;
        let file: JobFile = miniserde::json::from_str(str::from_utf8(&bytes).ok()?).ok()?;
        match file.start.as_deref().and_then(|ticks| ticks.parse::<i64>().ok()) {
            Some(ticks) if cfg!(target_os = "linux") && ticks != process.start.0 => None,
            _ => Some((pid, file)),
        }
    };
    let entries = std::fs::read_dir(directory.join("sessions")).into_iter().flatten().flatten();
    entries.filter_map(|entry| read(&entry.path())).collect()
}
