//! What it takes to bring a remembered agent back as it last was, and with no more rights.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::SPAWN_FAILED;
use super::command::{self, shell_line};
use crate::agent::transcript::{Search, Transcript};
use crate::agent::{Agent, modes};
use crate::error::{Code, Error, Result};
use crate::peer::identity::binding::NAME_ALREADY_ACTIVE;
use crate::peer::identity::remembered::{self, Remembered, Stop};
use crate::peer::{Invocation, lookup};
use crate::program::TMT;
use crate::store::Store;
use crate::sys::clock::{self, Deadline};
use crate::sys::poll;
use crate::text::shell_word;

const NOT_RESUMABLE: Code = Code::missing("NOT_RESUMABLE");
const AGENT_WRAPPED: Code = Code::conflict("AGENT_WRAPPED");

/// How long an agent whose server has just ended may take to exit.
const EXIT_WAIT: Duration = Duration::from_secs(5);

/// The agents to resume: those that are named, or else all that have no pane, except other teams'.
pub(crate) fn choose(
    store: &Store,
    invocation: &Invocation,
    names: &[&str],
) -> Result<Vec<Remembered>> {
    if names.is_empty() {
        let scope = store.read(|tx| lookup::scope(tx, invocation))?;
        let mut all = remembered::resumable(store)?;
        all.retain(|remembered| {
            !scope.is_foreign(&remembered.identity.canonical) && remembered.spec().is_some()
        });
        return Ok(all);
    }
    let mut chosen: Vec<Remembered> = Vec::new();
    for name in names {
        let identity = store.read(|tx| lookup::identity(tx, invocation, name))?;
        let known = store.read(|tx| remembered::find(tx, &identity))?.ok_or_else(|| {
            NOT_RESUMABLE.error(format!(
                "No agent is remembered as '{}'. Start one with `{TMT} spawn`.",
                identity.name
            ))
        })?;
        if chosen.iter().all(|remembered| remembered.identity.key != identity.key) {
            chosen.push(known);
        }
    }
    Ok(chosen)
}

/// Two processes must not write one conversation.
pub(super) fn require_ended(known: &Remembered) -> Result<()> {
    let deadline = Deadline::after(EXIT_WAIT);
    while known.is_running() {
        if deadline.has_passed() || !poll::sleep(Deadline::after_ms(20)) {
            return Err(NAME_ALREADY_ACTIVE.error(format!(
                "'{}' still runs, as process {}, last seen in pane {} of the tmux server at {}. End it first.",
                known.identity.name, known.process.map_or(0, |it| it.pid), known.pane.pane(), known.pane.socket()
            )));
        }
    }
    Ok(())
}

pub(super) fn directory_gone(name: &str, directory: &Path) -> Error {
    SPAWN_FAILED.error(format!(
        "'{name}' worked in {}, which is gone. Put it back, a worktree with `git worktree add`, or \
         give the agent up with `{TMT} stop {} --forget`.",
        directory.display(),
        shell_word(name)
    ))
}

/// Names the conversation that a new one takes the place of.
pub(super) fn given_up(known: &Remembered) -> Option<String> {
    let id = known.conversation.as_ref()?;
    let way_back = own_command(known).map(|argv| {
        let directory = shell_word(&known.working_directory().to_string_lossy());
        format!(" To return to that: cd {directory} && {}", shell_line(&argv))
    });
    Some(format!("Its new conversation takes the place of {id}.{}", way_back.unwrap_or_default()))
}

/// The id of the conversation for `agent` to resume, or why there is none, as a clause.
pub(super) fn conversation<'a>(
    known: &'a Remembered,
    agent: &Agent,
    directory: &Path,
    is_unsaved: bool,
) -> Result<&'a str, String> {
    let Some(id) = &known.conversation else {
        return Err("none was ever seen to be its own".into());
    };
    if is_unsaved {
        Err(format!("{} has no transcript of {id}", agent.name))
    } else if known.agent != agent.name || !known.has_been_in(directory) {
        let directory = known.directory.display();
        Err(format!("its last one, {id}, was with {} in {directory}", known.agent))
    } else if command::resumed(agent, id, &[], None).is_none() {
        Err(format!("no way is known to make {} resume {id}", agent.name))
    } else {
        Ok(id)
    }
}

/// Where and how an agent starts again.
pub(super) struct Resumption {
    pub(super) directory: PathBuf,
    pub(super) arguments: Vec<String>,
    /// The permission modes that the arguments put it back in.
    pub(super) modes: Vec<String>,
    pub(super) notes: Vec<String>,
}

/// `launched_in` and `arguments` are what it would get if it had never run.
pub(super) fn resumption(
    known: &Remembered,
    agent: &Agent,
    launched_in: &Path,
    arguments: &[String],
) -> Resumption {
    let transcript = transcript_of(known);
    let mut notes = Vec::new();
    let recorded = transcript.as_ref().and_then(Transcript::latest_directory);
    // A team's file may have given it another directory since.
    let directory =
        match recorded.or(known.moved_to.clone()).filter(|_| known.has_been_in(launched_in)) {
            Some(moved) if moved.is_dir() => moved,
            Some(gone) => {
                notes.push(format!("It is back where it began, since {} is gone.", gone.display()));
                launched_in.to_owned()
            }
            None => launched_in.to_owned(),
        };
    // A transcript may lag behind the screen, which was read last when the agent was stopped.
    let recorded = transcript.as_ref().map(Transcript::modes).unwrap_or_default();
    let had = match known.stopped {
        Some(_) => [known.modes.clone(), recorded].concat(),
        None => [recorded, known.modes.clone()].concat(),
    };
    let before = known.arguments.as_deref().unwrap_or_default();
    let tightened = modes::no_looser(agent, &had, before, arguments);
    for mode in &tightened.overruling {
        notes.push(format!("It is in {mode} mode, as it was, in spite of its arguments."));
    }
    let anchor = |word: String| anchored(word, launched_in, &directory);
    let arguments = tightened.arguments.into_iter().map(anchor).collect();
    Resumption { directory, arguments, modes: tightened.kept, notes }
}

/// An argument that names a path from one directory, so that it still does from another.
fn anchored(word: String, from: &Path, to: &Path) -> String {
    let (option, value) = match word.split_once('=') {
        Some((option, value)) if option.starts_with('-') => (format!("{option}="), value),
        _ => (String::new(), word.as_str()),
    };
    let is_lost = value.starts_with("..") || !to.join(value).exists();
    if from != to && is_lost && from.join(value).exists() {
        return format!("{option}{}", from.join(value).display());
    }
    word
}

/// A warning, where the agent may have left the remembered conversation unseen.
pub(super) fn doubt(store: &Store, known: &Remembered) -> Result<Option<String>> {
    let doubt = "This is the last conversation that it was seen in";
    match known.stopped {
        Some(Stop::InKnownConversation) => return Ok(None),
        Some(Stop::InUnknownConversation) => {
            return Ok(Some(format!(
                "{doubt}: which one it was in when it stopped could not be told."
            )));
        }
        None => {}
    }
    let written = transcript_of(known).and_then(|own| own.path.metadata().ok()?.modified().ok());
    let (Some(written), Some(search)) = (written, search_of(known)) else { return Ok(None) };
    let since = clock::epoch_ms(written);
    let named = store.read_any(remembered::all)?;
    let newer = Search { since: Some(since), ..search }.candidates().into_iter().find(|other| {
        named.iter().all(|agent| agent.conversation.as_ref() != Some(&other.transcript.id))
            && known.conversation.as_ref() != Some(&other.transcript.id)
    });
    Ok(newer.map(|newer| {
        format!("{doubt}. It may have gone on to {}, a later one there.", newer.transcript.id)
    }))
}

/// The file that starts it inside the wrapper that it had. `None` if it had none.
pub(super) fn wrapping_launcher(known: &Remembered, agent: &Agent) -> Result<Option<PathBuf>> {
    let Some(wrapper) = &known.wrapper else { return Ok(None) };
    let launcher =
        known.launcher.clone().filter(|path| path.is_file() && known.agent == agent.name);
    if launcher.is_some() {
        return Ok(launcher);
    }
    let name = shell_word(&known.identity.name);
    let line = own_command(known).map_or(known.agent.clone(), |argv| shell_line(&argv));
    let message = format!(
        "'{}' ran inside {wrapper}, and would have more rights outside it. Run `{line}` there \
         yourself and name its pane with `{TMT} add PANE {name}`, or give it up with \
         `{TMT} stop {name} --forget`.",
        known.identity.name
    );
    Err(AGENT_WRAPPED.error(message).detail("wrapper", wrapper))
}

/// The command by which a person resumes it. It has no introduction, which is written at each start.
pub(crate) fn own_command(known: &Remembered) -> Option<Vec<String>> {
    let arguments = known.arguments.as_deref().unwrap_or_default();
    Some(command::resumed(known.spec()?, known.conversation.as_deref()?, arguments, None)?.argv)
}

/// The transcript of the conversation that is remembered. Most agents write none until something
/// is said.
pub(super) fn transcript_of(known: &Remembered) -> Option<Transcript> {
    let (id, agent) = (known.conversation.clone()?, known.spec()?);
    match known.transcript.clone().filter(|path| path.exists()) {
        Some(path) => Some(Transcript { agent, id, path }),
        None => search_of(known)?.by_id(&id),
    }
}

fn search_of(known: &Remembered) -> Option<Search> {
    // Without a process, the search starts from where our own variables put the agent's directory.
    let mut ended = known.running()?;
    ended.pid = 0;
    let mut search = Search::of(&ended, known.working_directory())?;
    if let Ok(below) = search.root.strip_prefix(ended.directory()?) {
        search.root = known.agent_directory()?.join(below);
    }
    Some(search)
}
