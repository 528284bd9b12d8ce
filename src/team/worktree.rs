//! The git worktree of a branch, found or made by running git. Nothing here removes one.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::{Code, Result};
use crate::sys::clock::Deadline;
use crate::sys::spawn::{self, Finished, RunError};
use crate::text::first_line;

const WORKTREE_FAILED: Code = Code::failure("WORKTREE_FAILED");

const GIT_MS: u64 = 600_000;
const MAX_OUTPUT_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub(crate) struct Worktree {
    pub(crate) path: PathBuf,
    /// The command that makes it, if it is not there yet.
    pub(crate) command: Option<Vec<String>>,
}

/// The worktree that has the branch checked out, or else one beside the main checkout.
pub(crate) fn find(repository: &Path, branch: &str) -> Result<Worktree> {
    let reference = format!("refs/heads/{branch}");
    let git = |words: &[&str]| command_in(repository, words);
    if branch.starts_with('-') || !run(&git(&["check-ref-format", &reference]))?.success {
        return Err(WORKTREE_FAILED.error(format!(
            "'{}' cannot be a branch's name. Choose another.",
            first_line(branch, 60)
        )));
    }
    let listed = output(&git(&["worktree", "list", "--porcelain"]))?;
    let (mut main, mut path) = (None, "");
    for line in listed.lines() {
        if let Some(next) = line.strip_prefix("worktree ") {
            path = next;
            main.get_or_insert(next);
        } else if line.strip_prefix("branch ") == Some(&reference) {
            let path = Path::new(path).canonicalize().map_err(|_| {
                WORKTREE_FAILED.error(format!("The worktree of {branch}, {path}, is missing. Put it back, or run `git worktree prune`."))
            })?;
            return Ok(Worktree { path, command: None });
        }
    }
    let path = format!("{}.worktrees/{branch}", main.unwrap_or_default());
    if Path::new(&path).join(".git").exists() {
        return Err(WORKTREE_FAILED.error(format!(
            "{path} is on another branch now. Switch it back to {branch}, or move it."
        )));
    }
    let remote = format!("refs/remotes/*/{branch}");
    let known = output(&git(&["for-each-ref", "--format=%(refname)", &reference, &remote]))?;
    let exists = known.lines().any(|it| it.ends_with(&format!("/{branch}")));
    let place: &[&str] = if exists { &[&path, branch] } else { &["-b", branch, &path] };
    let command = git(&[&["worktree", "add"], place].concat());
    Ok(Worktree { path: path.into(), command: Some(command) })
}

impl Worktree {
    /// Makes it, unless it is there, as it is for the second agent on one branch.
    pub(crate) fn make(&self) -> Result<()> {
        match &self.command {
            Some(command) if !self.path.join(".git").exists() => output(command).map(drop),
            _ => Ok(()),
        }
    }
}

fn command_in(repository: &Path, words: &[&str]) -> Vec<String> {
    [&["git", "-C", &repository.to_string_lossy()], words]
        .concat()
        .into_iter()
        .map(String::from)
        .collect()
}

fn output(command: &[String]) -> Result<String> {
    let finished = run(command)?;
    if !finished.success {
        let said = String::from_utf8_lossy(&finished.stderr);
        let cause = said.lines().rfind(|it| it.starts_with("fatal:")).unwrap_or(&said);
        return Err(WORKTREE_FAILED.error(format!(
            "git gave no worktree ({}). Put that right, or give a directory in its place.",
            first_line(cause, 300)
        )));
    }
    Ok(String::from_utf8_lossy(&finished.stdout).into_owned())
}

fn run(command: &[String]) -> Result<Finished> {
    let started = spawn::start(Command::new("git").args(command.iter().skip(1)));
    let finished =
        started.and_then(|git| git.finish(b"", MAX_OUTPUT_BYTES, Deadline::after_ms(GIT_MS)));
    finished.map_err(|error| {
        WORKTREE_FAILED.error(match error {
            RunError::NotStarted(error) | RunError::Io(error) => {
                format!("Cannot run git: {error}. Install it, on PATH.")
            }
            RunError::TimedOut | RunError::TooMuchOutput => {
                "git did not finish. Make the worktree with `git worktree add`, and try again."
                    .into()
            }
        })
    })
}
