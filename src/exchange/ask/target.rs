//! Whom the targets of an `ask` name.

use crate::agent::{self, Occupant};
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::exchange::{Place, Remote, inbox};
use crate::mux::{Endpoint, Pane, Recipient};
use crate::peer::Roster;
use crate::peer::identity::remembered::Remembered;
use crate::peer::identity::{self, Identity, NAME_NOT_FOUND, binding, name, remembered};
use crate::send::outcome::AGENT_EXITED;
use crate::store::Store;

/// Where a request is sent.
#[derive(Clone)]
pub(crate) enum Target {
    Pane(Recipient),
    Host(Remote),
    Inbox(InboxTarget),
    Any(PoolTargets),
}

/// A name's inbox, as a target.
#[derive(Clone)]
pub(crate) struct InboxTarget {
    pub(super) key: i64,
    /// The places that may ask this inbox. `None` while it listens, when anyone may.
    pub(super) open_to: Option<Vec<Place>>,
    /// The error for any other asker.
    pub(super) refusal: Error,
}

/// The agents that may take one request, in the order of preference.
#[derive(Clone, Default)]
pub(crate) struct PoolTargets {
    /// Each with whether its agent has ended.
    pub(super) all: Vec<(Addressee, bool)>,
    pub(super) warnings: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct Addressee {
    pub(crate) target: Target,
    /// The target as the caller wrote it.
    pub(crate) given: String,
    pub(crate) identity: Option<Identity>,
    /// What to call it in a sentence.
    pub(crate) label: String,
    /// Says which pane an agent's type or project was taken to mean.
    pub(crate) echo: Option<String>,
}

impl Addressee {
    pub(crate) fn in_pane(roster: &Roster, pane: &Pane, given: &str) -> Addressee {
        Addressee {
            target: Target::Pane(roster.recipient(pane)),
            given: given.into(),
            identity: roster.identity_of(pane).cloned(),
            label: roster.name_of(pane).map_or(pane.id().to_string(), String::from),
            echo: None,
        }
    }

    /// `None` unless the target has an `@`, is no name here, and ends in a host's name. The inner
    /// error says that there is no such host.
    pub(crate) fn on_host(
        roster: &Roster,
        given: &str,
    ) -> Result<Option<Result<Addressee, Error>>> {
        let Some(remote) = Remote::in_target(name::trim(given)) else { return Ok(None) };
        let full = roster.full_name(name::trim(given))?;
        if roster.store.read_any(|tx| identity::find(tx, &full))?.is_some() {
            return Ok(None);
        }
        if !remote.is_guest() {
            let settings = Settings::for_directory(roster.store.home(), "/".as_ref())?;
            if let Err(unknown) = settings.host(&remote.link) {
                return Ok(Some(Err(unknown.recode(NAME_NOT_FOUND))));
            }
        }
        Ok(Some(Ok(Addressee::remote(remote, given))))
    }

    /// The inbox of a name whose own request allows the question.
    pub(in crate::exchange) fn asker_inbox(key: i64, name: &str, refusal: Error) -> Addressee {
        let target = Target::Inbox(InboxTarget { key, open_to: None, refusal });
        Addressee { target, given: name.into(), identity: None, label: name.into(), echo: None }
    }

    pub(crate) fn remote(remote: Remote, given: &str) -> Addressee {
        let (label, given) = (remote.to_string(), given.into());
        Addressee { target: Target::Host(remote), given, identity: None, label, echo: None }
    }

    pub(super) fn find(roster: &Roster, given: &str) -> Result<Addressee> {
        match Addressee::on_host(roster, given)? {
            Some(Ok(found)) => Ok(found),
            // A session or a project may have an `@` too.
            Some(Err(no_host)) => Addressee::find_here(roster, given).map_err(|_| no_host),
            None => Addressee::find_here(roster, given),
        }
    }

    pub(crate) fn find_here(roster: &Roster, given: &str) -> Result<Addressee> {
        let resolved = roster.resolve_nearest(given);
        // A name comes before an agent's type or project.
        if !resolved.as_ref().is_ok_and(|it| it.proximity.is_none())
            && let Err(no_pane) = roster.resolve(given)
            && no_pane.code == NAME_NOT_FOUND
            && let Some(inbox) =
                Addressee::in_inbox(roster.store, &roster.full_name(given)?, given, &no_pane)?
        {
            return Ok(inbox);
        }
        let resolved = resolved?;
        let echo = resolved.echo(resolved.pane.id());
        Ok(Addressee { echo, ..Addressee::in_pane(roster, resolved.pane, given) })
    }

    /// The name's inbox, if anyone may ask it now. `refusal` says that the name has no pane.
    pub(crate) fn in_inbox(
        store: &Store,
        name: &str,
        given: &str,
        refusal: &Error,
    ) -> Result<Option<Addressee>> {
        store.read_any(|tx| {
            let Some(identity) = identity::find(tx, name)? else { return Ok(None) };
            let key = identity.key;
            let mut open_to = None;
            if !inbox::is_listening(store.home(), key) {
                let belongs_in_pane = remembered::find(tx, &identity)?.is_some()
                    || binding::all(tx)?.iter().any(|binding| binding.identity.key == key);
                let asked = if belongs_in_pane { Vec::new() } else { inbox::asked_by(tx, key)? };
                if asked.is_empty() {
                    return Ok(None);
                }
                open_to = Some(asked);
            }
            Ok(Some(Addressee {
                target: Target::Inbox(InboxTarget { key, open_to, refusal: refusal.clone() }),
                given: given.into(),
                label: identity.name.clone(),
                identity: Some(identity),
                echo: None,
            }))
        })
    }

    /// A name whose agent has ended, in the pane that it last had.
    pub(crate) fn stopped(roster: &Roster, given: &str) -> Result<Option<Addressee>> {
        Ok(remembered::ended(roster.store, &roster.full_name(given)?)?.map(|known| Addressee {
            target: Target::Pane(Recipient { endpoint: known.pane, binding: None }),
            given: given.into(),
            label: known.identity.name.clone(),
            identity: Some(known.identity),
            echo: None,
        }))
    }

    pub(crate) fn pane(&self) -> Option<&Endpoint> {
        match &self.target {
            Target::Pane(to) => Some(&to.endpoint),
            _ => None,
        }
    }
}

/// Each addressee once, with the target that first named it.
pub(crate) fn resolve(roster: &Roster, targets: &[&str]) -> Result<Vec<Addressee>> {
    distinct(targets, &|given| Addressee::find(roster, given))
}

/// As [`resolve`], for [`Options::any`](super::Options), where an agent that has ended is no error.
pub(crate) fn resolve_any(roster: &Roster, targets: &[&str]) -> Result<Vec<Addressee>> {
    distinct(targets, &|given| {
        Addressee::find(roster, given)
            .or_else(|error| Addressee::stopped(roster, given)?.ok_or(error))
    })
}

fn distinct(targets: &[&str], find: &dyn Fn(&str) -> Result<Addressee>) -> Result<Vec<Addressee>> {
    let mut all: Vec<Addressee> = Vec::new();
    for given in targets {
        let found = find(given)?;
        if !all.iter().any(|other| other.pane() == found.pane() && other.label == found.label) {
            all.push(found);
        }
    }
    Ok(all)
}

/// What is remembered of the agent that a target names, if that agent has ended.
fn stopped(roster: &Roster, target: &str) -> Result<Option<Remembered>> {
    Ok(absent(roster, target)?.filter(|known| !known.is_running()))
}

/// As [`stopped`], if the roster lacks that agent. Another command may have resumed it since.
pub(crate) fn absent(roster: &Roster, target: &str) -> Result<Option<Remembered>> {
    let name = roster.full_name(target)?;
    let has_agent = roster.named_exactly(&name).is_some_and(|pane| {
        !pane.dead && matches!(agent::in_pane(pane.endpoint.pane_pid()), Occupant::Agent(_))
    });
    if has_agent {
        return Ok(None);
    }
    let runs_elsewhere = |known: &Remembered| {
        known.is_running() && roster.snapshot.socket().is_some_and(|own| own != known.pane.socket())
    };
    Ok(remembered::named(roster.store, &name)?.filter(|known| !runs_elsewhere(known)))
}

/// Suggests `--resume` in a refusal that a stopped agent has caused.
pub(crate) fn suggest_resume(error: Error, roster: &Roster, targets: &[&str]) -> Error {
    if ![NAME_NOT_FOUND, AGENT_EXITED].contains(&error.code) {
        return error;
    }
    match targets.iter().find_map(|target| stopped(roster, target).ok()?) {
        Some(known) => {
            error.and(format!("With --resume, ask first brings '{}' back.", known.identity.name))
        }
        None => error,
    }
}
