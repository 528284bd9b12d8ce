//! The git worktree of a branch, found or made by running git. Nothing here removes one.

use std::fs::{self, OpenOptions};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::error::{Code, Error, Result};
use crate::git::WorkTree;
use crate::sys::clock::Deadline;
use crate::sys::spawn::{self, Finished, RunError};
use crate::sys::{files, poll, random};
use crate::text::{first_line, sanitize};

const WORKTREE_FAILED: Code = Code::failure("WORKTREE_FAILED");

const GIT_MS: u64 = 600_000;
const MAX_OUTPUT_BYTES: usize = 16 << 20;
/// An error quotes this many of the last lines that git and its hook printed.
const QUOTED_LINES: usize = 8;
/// Git abbreviates a commit to no fewer digits. A shorter number is more likely a ticket's.
const SHORT_COMMIT: usize = 7;

#[derive(Clone)]
pub(crate) struct Worktree {
    pub(crate) path: PathBuf,
    /// The command that makes it, if it is not there yet.
    pub(crate) command: Option<Vec<String>>,
}

/// A local branch, and where it comes from.
struct GitBranch {
    name: String,
    source: BranchSource,
}

enum BranchSource {
    Exists,
    /// To be made from this remote branch, such as `refs/remotes/origin/x`, and to track it.
    Remote(String),
    Head,
}

/// Git, run in a directory of a repository.
struct Git<'a>(&'a Path);

/// The worktree that has the branch checked out, or else one beside the main checkout.
pub(crate) fn find(directory: &Path, wanted: &str) -> Result<Worktree> {
    let git = Git(directory);
    let listed = git.output(&["worktree", "list", "--porcelain"])?;
    let GitBranch { name, source } = git.branch(wanted)?;
    let is_on_branch = format!("branch refs/heads/{name}");
    let main = WorkTree::around(directory).map(|tree| tree.main());
    let mut first = None;
    for entry in listed.split("\n\n") {
        let Some(listed) = entry.lines().find_map(|line| line.strip_prefix("worktree ")) else {
            continue;
        };
        // For a submodule or a separate git directory, git lists that directory as the main checkout.
        let path = main.as_deref().filter(|_| first.is_none()).unwrap_or(Path::new(listed));
        first.get_or_insert(path);
        // A worktree that has been deleted is left to `git worktree add`, which says what to do.
        if let Some(tree) = path.canonicalize().ok().and_then(|path| WorkTree::at(&path))
            && (entry.lines().any(|line| line == is_on_branch) || tree.will_return_to(&name))
        {
            return Ok(Worktree { path: tree.top, command: None });
        }
    }
    let Some(main) = first.and_then(Path::to_str) else {
        return Err(WORKTREE_FAILED.error("The main checkout's path is not UTF-8. Rename it."));
    };
    let path = format!("{main}.worktrees/{name}");
    if Path::new(&path).join(".git").exists() {
        return Err(WORKTREE_FAILED
            .error(format!("{path} is not on {name} now. Switch it back, or move it.")));
    }
    let command = match &source {
        BranchSource::Exists => git.line(&["worktree", "add", &path, &name]),
        BranchSource::Remote(from) => {
            git.line(&["worktree", "add", "--track", "-b", &name, &path, from])
        }
        BranchSource::Head => git.line(&["worktree", "add", "-b", &name, &path]),
    };
    Ok(Worktree { path: path.into(), command: Some(command) })
}

impl Worktree {
    /// Makes the worktree, unless it is there, as it is for the second agent on one branch.
    pub(crate) fn make(&self) -> Result<()> {
        let is_there = || self.path.join(".git").exists();
        let Some(command) = self.command.as_ref().filter(|_| !is_there()) else { return Ok(()) };
        match run_with_hooks(command).map_err(did_not_run)? {
            (true, _) => Ok(()),
            (false, said) if is_there() => Err(WORKTREE_FAILED.error(format!(
                "git made {}, and then its post-checkout hook failed:{}\nThe worktree stays. \
                 Finish setting it up, and try again: the hook is not run twice.",
                self.path.display(),
                quote(&said)
            ))),
            (false, said) => Err(refusal(&said)),
        }
    }
}

impl Git<'_> {
    /// The local branch that `git switch` would take this name for, or that `origin/x` stands for.
    /// A refusal is worded as that command's is, which cannot be run without switching.
    fn branch(&self, wanted: &str) -> Result<GitBranch> {
        self.require_valid(wanted)?;
        let refs = self.output(&["for-each-ref", "--format=%(refname) %(upstream)"])?;
        let upstream_of = |reference: &str| {
            refs.lines().find_map(|line| line.strip_prefix(reference)?.strip_prefix(' '))
        };
        let branch = |name: &str, source| Ok(GitBranch { name: name.to_owned(), source });
        let refuse = |why: String| Err(WORKTREE_FAILED.error(why));
        if upstream_of(&format!("refs/heads/{wanted}")).is_some() {
            return branch(wanted, BranchSource::Exists);
        }

        let remotes = self.output(&["remote"])?;
        let has_it =
            |remote: &&str| upstream_of(&format!("refs/remotes/{remote}/{wanted}")).is_some();
        let mut holders: Vec<&str> = remotes.lines().filter(has_it).collect();
        if holders.len() > 1 {
            let preferred = self.output(&["config", "--default=", "checkout.defaultRemote"])?;
            if !holders.contains(&preferred.trim()) {
                let choices: Vec<_> =
                    holders.iter().map(|remote| format!("{remote}/{wanted}")).collect();
                return refuse(format!(
                    "'{wanted}' matched multiple ({}) remote tracking branches. Give one of: {}.",
                    choices.len(),
                    choices.join(", ")
                ));
            }
            holders.retain(|remote| *remote == preferred.trim());
        }
        if let [remote] = holders[..] {
            return branch(wanted, BranchSource::Remote(format!("refs/remotes/{remote}/{wanted}")));
        }

        if let Some(name) =
            remotes.lines().find_map(|remote| wanted.strip_prefix(remote)?.strip_prefix('/'))
        {
            self.require_valid(name)?;
            let remote = format!("refs/remotes/{wanted}");
            return match upstream_of(&format!("refs/heads/{name}")) {
                _ if upstream_of(&remote).is_none() => refuse(format!(
                    "Invalid reference: {wanted}. Run `git fetch`, or give {name} for a new branch."
                )),
                None => branch(name, BranchSource::Remote(remote)),
                Some(upstream) if upstream == remote => branch(name, BranchSource::Exists),
                Some(_) => refuse(format!(
                    "The local branch {name} does not track {wanted}. Give {name} to work on it, or \
                     make another branch from {wanted}."
                )),
            };
        }

        let other =
            run(&self.line(&["rev-parse", "--verify", "-q", "--symbolic-full-name", wanted]))?;
        if other.success && (!other.stdout.is_empty() || wanted.len() >= SHORT_COMMIT) {
            let kind = match other.stdout.as_slice() {
                [] => "commit ",
                name if name.starts_with(b"refs/tags/") => "tag ",
                _ => "",
            };
            return refuse(format!(
                "A branch is expected, got {kind}'{wanted}'. Give a branch's plain name, or make one \
                 with `git branch NAME {wanted}`."
            ));
        }
        branch(wanted, BranchSource::Head)
    }

    fn require_valid(&self, name: &str) -> Result<()> {
        let printed = self.output(&["check-ref-format", "--branch", name])?;
        // Git expands `@{-1}` and the like, which would mean another branch at the next `up`.
        if printed.trim_end() != name || name == "@" {
            let name = first_line(name, 60);
            return Err(
                WORKTREE_FAILED.error(format!("'{name}' is not a branch's own name. Give that."))
            );
        }
        Ok(())
    }

    fn line(&self, words: &[&str]) -> Vec<String> {
        let directory = self.0.to_string_lossy();
        ["git", "-C", &directory].iter().chain(words).map(|&word| word.to_owned()).collect()
    }

    fn output(&self, words: &[&str]) -> Result<String> {
        let finished = run(&self.line(words))?;
        if !finished.success {
            return Err(refusal(&finished.stderr));
        }
        Ok(String::from_utf8_lossy(&finished.stdout).into_owned())
    }
}

fn run(line: &[String]) -> Result<Finished> {
    let git = spawn::start(Command::new("git").args(line.iter().skip(1))).map_err(did_not_run)?;
    git.finish(b"", MAX_OUTPUT_BYTES, Deadline::after_ms(GIT_MS)).map_err(did_not_run)
}

/// Gives whether git succeeded, and what it printed. That goes to a file: a job that a hook leaves
/// in the background would hold a pipe open, and be killed by writing to it once we had gone.
fn run_with_hooks(line: &[String]) -> std::result::Result<(bool, Vec<u8>), RunError> {
    let path = std::env::temp_dir().join(format!("tmt-git-{}", random::hex::<8>()));
    let deadline = Deadline::after_ms(GIT_MS);
    let run = || -> io::Result<_> {
        let mut options = OpenOptions::new();
        let mut log = files::open_private(&path, options.read(true).append(true).create_new(true))?;
        fs::remove_file(&path)?;
        let mut git = Command::new("git");
        git.args(line.iter().skip(1)).stdin(Stdio::null());
        let mut git = git.stdout(log.try_clone()?).stderr(log.try_clone()?).spawn()?;
        while !deadline.has_passed() {
            if let Some(status) = git.try_wait()? {
                let mut said = Vec::new();
                log.rewind()?;
                log.take(MAX_OUTPUT_BYTES as u64).read_to_end(&mut said)?;
                return Ok(Some((status.success(), said)));
            }
            poll::sleep_through_signals(Deadline::after_ms(5));
        }
        git.kill()?;
        git.wait().map(|_| None)
    };
    run().map_err(RunError::Io)?.ok_or(RunError::TimedOut)
}

fn refusal(said: &[u8]) -> Error {
    WORKTREE_FAILED.error(format!(
        "git gave no worktree:{}\nPut that right, or give a directory in its place.",
        quote(said)
    ))
}

/// The last lines, each indented on a line of its own.
fn quote(said: &[u8]) -> String {
    let said = String::from_utf8_lossy(said);
    let lines: Vec<&str> = said.trim_end().lines().collect();
    let last = lines.iter().skip(lines.len().saturating_sub(QUOTED_LINES));
    last.map(|line| format!("\n  {}", sanitize::line(&first_line(line, 300)))).collect()
}

fn did_not_run(error: RunError) -> Error {
    WORKTREE_FAILED.error(match error {
        RunError::NotStarted(error) => format!("Cannot run git: {error}. Install it, on PATH."),
        RunError::Io(error) => {
            format!("Cannot run git and keep its output: {error}. Check that TMPDIR is writable.")
        }
        RunError::TimedOut | RunError::TooMuchOutput => {
            "git did not finish. Make the worktree with `git worktree add`, and try again.".into()
        }
    })
}
