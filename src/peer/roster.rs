//! Who is where, now: one snapshot of the panes, with the names that it confirms. Every command's
//! target is resolved against it.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::Path;

use super::AMBIGUOUS_TARGET;
use super::identity::binding::{self, Binding};
use super::identity::remembered;
use super::identity::sighting::{self, Sighting};
use super::identity::team::{self, CallerTeams, Team};
use super::identity::{self, IDENTITY_AMBIGUOUS, Identity, NAME_NOT_FOUND, name};
use crate::error::{Error, Result};
use crate::json::Json;
use crate::mux::{
    self, Capture, Detail, Endpoint, Extent, MuxFailure, Pane, PaneId, Recipient, Snapshot,
};
use crate::order;
use crate::peer::address::{PaneAddress, is_pane_shaped};
use crate::peer::caller::Caller;
use crate::peer::invocation::Invocation;
use crate::peer::liveness::{self, Liveness};
use crate::peer::resolve::{self, DefaultPane};
use crate::program::TMT;
use crate::store::Store;
use crate::text::shell_word;
use crate::text::suggest::did_you_mean;

pub(crate) struct Roster<'a> {
    pub(crate) store: &'a Store,
    pub(crate) invocation: &'a Invocation,
    pub(crate) snapshot: Snapshot,
    bindings: BTreeMap<PaneId, Binding>,
    teams: Vec<Team>,
    pub(crate) default_pane: DefaultPane,
}

/// What is read while tmux starts and answers.
struct StoredNames {
    bindings: Vec<Binding>,
    teams: Vec<Team>,
    sightings: Vec<Sighting>,
}

impl StoredNames {
    fn read(store: &Store) -> Result<StoredNames> {
        let (bindings, teams, agents) =
            store.read_any(|tx| Ok((binding::all(tx)?, team::all(tx)?, remembered::all(tx)?)))?;
        remembered::erase_secrets(store, &agents);
        Ok(StoredNames { sightings: sighting::news(&bindings, &agents), bindings, teams })
    }
}

/// An identity with its live pane.
pub(crate) struct Present<'a> {
    pub(crate) identity: &'a Identity,
    pub(crate) pane: &'a Pane,
}

impl<'a> Roster<'a> {
    /// One tmux process, with the store read while it runs.
    pub(crate) fn of(
        store: &'a Store,
        invocation: &'a Invocation,
        detail: Detail,
    ) -> Result<Roster<'a>> {
        Roster::with(store, invocation, detail, None, &|| {})
    }

    /// With `capture`, the same call captures the pane that this target is likely to mean.
    /// `meanwhile` runs once, after the store has been read, and must not call the multiplexer.
    pub(crate) fn with(
        store: &'a Store,
        invocation: &'a Invocation,
        detail: Detail,
        capture: Option<(&str, Extent)>,
        meanwhile: &dyn Fn(),
    ) -> Result<Roster<'a>> {
        let server = invocation.mux();
        let capture = capture.and_then(|(target, extent)| {
            server.connect();
            Some((likely_pane(store, target)?, extent))
        });
        // The store and the snapshot are read in either order. A name that moves between the two
        // reads is seen as unbound.
        let stored = OnceCell::new();
        let read = || {
            let read = StoredNames::read(store);
            meanwhile();
            read
        };
        let snapshot = server.snapshot_while(detail, capture, &|| _ = stored.get_or_init(read))?;
        Roster::verified(store, invocation, snapshot, stored.into_inner().unwrap_or_else(read)?)
    }

    fn verified(
        store: &'a Store,
        invocation: &'a Invocation,
        snapshot: Snapshot,
        stored: StoredNames,
    ) -> Result<Roster<'a>> {
        let (present, mut absent): (Vec<_>, Vec<_>) =
            stored.bindings.into_iter().partition(|binding| binding.pane_in(&snapshot).is_some());
        // Outside tmux, only the names show that a server without a socket is still running.
        let is_cut_off = |pane: &Endpoint| {
            !Path::new(pane.socket()).exists() && liveness::runs_under_its_server(pane)
        };
        if snapshot.panes.is_empty()
            && let Some(binding) = absent.iter().find(|binding| is_cut_off(&binding.endpoint))
        {
            return Err(MuxFailure::Unreachable(binding.endpoint.server_pid()).into());
        }
        absent.retain(|binding| binding.is_stale_in(&snapshot));
        // A failure here is harmless: a stale binding is never shown, stored or not.
        let _ = forget(store, invocation, absent);
        for sighting in stored.sightings {
            if present.iter().any(|binding| binding.identity.key == sighting.identity.key) {
                sighting.note(store);
            }
        }
        let mut bindings = BTreeMap::new();
        bindings.extend(present.into_iter().map(|binding| (binding.endpoint.pane(), binding)));
        Ok(Roster {
            store,
            invocation,
            snapshot,
            bindings,
            teams: stored.teams,
            default_pane: DefaultPane::Lowest,
        })
    }

    /// In the order of their canonical names.
    pub(crate) fn present(&self) -> Vec<Present<'_>> {
        let present = |pane| Some(Present { identity: self.identity_of(pane)?, pane });
        let mut all: Vec<_> = self.snapshot.panes.iter().filter_map(present).collect();
        order::sort_by_key(&mut all, |it| &it.identity.canonical);
        all
    }

    pub(crate) fn identity_of(&self, pane: &Pane) -> Option<&Identity> {
        self.bindings.get(&pane.id()).map(|binding| &binding.identity)
    }

    pub(crate) fn name_of(&self, pane: &Pane) -> Option<&str> {
        self.identity_of(pane).map(|identity| identity.name.as_str())
    }

    /// What to call a pane in a sentence: its name and id, or its id.
    pub(crate) fn label(&self, pane: &Pane) -> String {
        self.name_of(pane).map_or(pane.id().to_string(), |name| format!("{name} ({})", pane.id()))
    }

    /// The pane as a recipient. A delivery is refused if the pane loses its name before the paste.
    pub(crate) fn recipient(&self, pane: &Pane) -> Recipient {
        let binding = self.bindings.get(&pane.id()).map(|binding| binding.id.clone());
        Recipient { endpoint: pane.endpoint.clone(), binding }
    }

    pub(crate) fn caller(&self) -> Result<Caller<'_>> {
        Caller::find(self.invocation, &self.snapshot, self.store)
    }

    /// For a command that can go on without a caller, unless that would hide a name that the
    /// caller may have.
    pub(crate) fn caller_if_any(&self) -> Result<Option<Caller<'_>>> {
        let error = match self.caller() {
            Ok(caller) => return Ok(Some(caller)),
            Err(error) => error,
        };
        let candidates =
            error.details.get("candidates").and_then(Json::as_array).unwrap_or_default();
        let mut candidates =
            candidates.iter().filter_map(|candidate| PaneId::parse(candidate.as_str()?));
        if candidates.any(|pane| self.bindings.contains_key(&pane)) {
            return Err(error.recode(IDENTITY_AMBIGUOUS).and("Here, --identity NAME will do."));
        }
        Ok(None)
    }

    /// The pane's capture: the one taken with the snapshot, or else a new one.
    pub(crate) fn capture(&self, pane: &Pane, capture: Extent) -> Result<Capture> {
        match self.snapshot.capture.as_ref().filter(|capture| capture.is_of(&pane.endpoint)) {
            Some(capture) => Ok(capture.clone()),
            None => mux::of(&pane.endpoint)
                .capture(&pane.endpoint, capture)?
                .ok_or_else(|| resolve::not_found(&self.snapshot, &pane.id().to_string())),
        }
    }

    /// The teams whose members the caller may call by their bare names.
    pub(crate) fn scope(&self) -> CallerTeams {
        let mut own = None;
        // Finding the caller can be slow, so it is done only if some name is in a team.
        if self
            .bindings
            .values()
            .any(|binding| team::split(&binding.identity.canonical).0.is_some())
        {
            own = self.caller().ok().and_then(|caller| self.identity_of(caller.pane));
        }
        CallerTeams::of(
            own.map(|it| it.canonical.as_str()),
            &self.teams,
            self.invocation.directory(),
        )
    }

    /// A team-mate's full name, whether or not it has a pane, or else the name as it is.
    pub(crate) fn full_name(&self, text: &str) -> Result<String> {
        let exists = |full: &str| {
            Ok(self.named_exactly(full).is_some()
                || self.store.read_any(|tx| identity::find(tx, full))?.is_some())
        };
        Ok(self.scope().mate(text, exists)?.unwrap_or_else(|| text.to_owned()))
    }

    /// For an asker on another host, who is in no team here: a bare name that is nobody's own means
    /// the one member of any team that has it.
    pub(crate) fn name_from_afar(&self, text: &str) -> Result<String> {
        let (bare, mut known) = (name::canonical(text), self.store.read_any(identity::all)?);
        known.retain(|it| it.canonical == bare || team::split(&it.canonical).1 == bare);
        match &known[..] {
            [only] => Ok(only.name.clone()),
            [_, ..] if known.iter().all(|it| it.canonical != bare) => {
                let names: Vec<&str> = known.iter().map(|it| it.name.as_str()).collect();
                let names = names.join(", ");
                Err(AMBIGUOUS_TARGET
                    .error(format!("Several teams have a '{text}'. Use one of: {names}.")))
            }
            _ => Ok(text.into()),
        }
    }

    /// The pane of an active name, a team-mate's first.
    pub(crate) fn named(&self, text: &str) -> Option<&Pane> {
        self.named_exactly(&self.full_name(text).ok()?)
    }

    pub(crate) fn named_exactly(&self, text: &str) -> Option<&Pane> {
        let canonical = name::canonical(text);
        let binding =
            self.bindings.values().find(|binding| binding.identity.canonical == canonical)?;
        self.snapshot.pane(binding.endpoint.pane())
    }

    /// A target: a pane's id or coordinate, else a name, a shorthand or a conversation's id.
    /// `NAME_NOT_FOUND` means that it was none of these, or a name with no pane here.
    pub(crate) fn resolve(&self, target: &str) -> Result<&Pane> {
        let text = name::trim(target);
        if is_pane_shaped(&name::canonical(text)) {
            return self.resolve_address(text);
        }
        let full = self.full_name(text)?;
        if let Some(pane) = self.named_exactly(&full) {
            return Ok(pane);
        }
        if let Some(identity) = self.store.read_any(|tx| identity::find(tx, &full))? {
            let is_elsewhere = |binding: &Binding| {
                binding.identity.key == identity.key
                    && self.snapshot.socket() != Some(binding.endpoint.socket())
                    && liveness::of_pane(&binding.endpoint) == Liveness::Alive
            };
            if let Some(bound) = self.store.read(binding::all)?.into_iter().find(is_elsewhere) {
                let socket = bound.endpoint.socket();
                let message = format!(
                    "'{}' is on another tmux server. To reach it, put -S {} before the command.",
                    identity.name,
                    shell_word(socket)
                );
                return Err(NAME_NOT_FOUND.error(message).detail("socket", socket));
            }
            if self.store.read(|tx| remembered::find(tx, &identity))?.is_some() {
                return Err(NAME_NOT_FOUND.error(format!(
                    "'{}' has no pane on this tmux server. `{TMT} resume {}` starts it again.",
                    identity.name,
                    shell_word(&identity.name)
                )));
            }
            let error = NAME_NOT_FOUND.error(format!(
                "'{}' has no pane on this tmux server. Run `{TMT} name` in its pane, or `{TMT} add`.",
                identity.name
            ));
            return Err(match self.named_exactly(text) {
                Some(pane) => error.and(format!("The '{text}' of no team is pane {}.", pane.id())),
                None => error,
            });
        }
        let has_session = |name: &str| {
            let mut places = self.snapshot.panes.iter().flat_map(|pane| &pane.places);
            places.any(|place| place.session == name || place.session_id == name)
        };
        match self.parse_address(text) {
            Some(PaneAddress::Window { session: Some(session), .. }) if !has_session(session) => {}
            Some(_) => return self.resolve_address(text),
            None => {}
        }
        self.in_conversation(text)?.ok_or_else(|| self.unknown(text))
    }

    /// A pane's id, coordinate or shorthand, and never a name.
    pub(crate) fn resolve_address(&self, text: &str) -> Result<&Pane> {
        let address =
            self.parse_address(text).ok_or_else(|| resolve::not_found(&self.snapshot, text))?;
        resolve::resolve(&self.snapshot, || self.caller(), text, address, self.default_pane)
    }

    fn parse_address<'t>(&self, text: &'t str) -> Option<PaneAddress<'t>> {
        let places = self.snapshot.panes.iter().flat_map(|pane| &pane.places);
        PaneAddress::parse_among(text, places.map(|place| place.session.as_str()))
    }

    fn unknown(&self, text: &str) -> Error {
        let hint = did_you_mean(text, self.bindings.values().map(|it| it.identity.name.as_str()));
        NAME_NOT_FOUND
            .error(format!("No agent or pane is called '{text}'.{hint} See `{TMT} panes`."))
    }
}

/// The pane that the store alone suggests for a target. The snapshot then confirms it or not.
fn likely_pane(store: &Store, target: &str) -> Option<PaneId> {
    let canonical = name::canonical(target);
    if let Some(pane) = PaneId::parse(&canonical) {
        return Some(pane);
    }
    let bindings = store.read_any(binding::all).ok()?;
    let exact = bindings.iter().find(|bound| bound.identity.canonical == canonical);
    let mate =
        || bindings.iter().find(|bound| team::split(&bound.identity.canonical).1 == canonical);
    Some(exact.or_else(mate)?.endpoint.pane())
}

/// Deletes the bindings that a snapshot of their socket did not confirm.
fn forget(store: &Store, invocation: &Invocation, mut absent: Vec<Binding>) -> Result<()> {
    if absent.is_empty() || !store.is_writable() {
        return Ok(());
    }
    // A binding made during the first snapshot looks stale too, so a second snapshot checks.
    let later = invocation.mux().snapshot(Detail::Basic)?;
    absent.retain(|binding| binding.is_stale_in(&later));
    store.write(|tx| absent.iter().try_for_each(|binding| binding.delete(tx)))
}
