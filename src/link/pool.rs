//! `--any` over a link. The near side says whom it `want`s, and the far side notifies it of how
//! each such `member` stands: at once, and then at each change.

use std::collections::{BTreeMap, BTreeSet};

use super::REREAD;
use super::wire::Link;
use crate::error::Result;
use crate::exchange::ask::Addressee;
use crate::exchange::remote::member::{self, Availability, MemberWatch};
use crate::exchange::{Remote, Stall};
use crate::json::Json;
use crate::mux::Detail;
use crate::object;
use crate::peer::{AMBIGUOUS_TARGET, Invocation, Roster};
use crate::send::entry::Entry;
use crate::store::Store;
use crate::sys::clock::Deadline;
use crate::sys::poll::Watch;

const MAX_MEMBERS: usize = 200;

/// The near side's part.
#[derive(Default)]
pub(super) struct Wants {
    /// The members that the host was told of, and what it has said of each since.
    told: BTreeMap<String, Option<Availability>>,
    /// A member has taken a request, so what was said of it is out of date.
    has_taken: bool,
}

impl Wants {
    pub(super) fn hear(&mut self, params: &Json) {
        let name = params.get("name").and_then(Json::as_str).unwrap_or_default();
        if let Some(known) = self.told.get_mut(name) {
            *known = Some(Availability::from_json(params));
        }
    }

    /// Lets each member that is free take a request. Says whether any did.
    pub(super) fn hand_out(&mut self, store: &Store, offers: &[Entry]) -> Result<bool> {
        for (name, known) in &mut self.told {
            let Some(availability) = known else { continue };
            let own: Vec<&Entry> =
                offers.iter().filter(|offer| member_name(offer).as_ref() == Some(name)).collect();
            member::note(store, &own, availability)?;
            if *availability != Availability::Busy && member::take(store, &own, availability)? {
                (*known, self.has_taken) = (None, true);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// It follows the `ask` of a request that was taken, so that the host's next word covers that.
    pub(super) fn send(&mut self, link: &mut Link, offers: &[Entry]) {
        let names: BTreeSet<String> = offers.iter().filter_map(member_name).collect();
        if std::mem::take(&mut self.has_taken) || !names.iter().eq(self.told.keys()) {
            link.notify("want", object! { "names": Json::array(&names) });
            self.told = names.into_iter().map(|name| (name, None)).collect();
        }
    }
}

fn member_name(offer: &Entry) -> Option<String> {
    Some(Remote::in_target(&offer.recipient)?.name)
}

/// The far side's part.
pub(super) struct Wanted<'a> {
    store: &'a Store,
    invocation: &'a Invocation,
    members: BTreeMap<String, Watched<'a>>,
    /// When the names are next looked up, since one may have moved to another pane.
    resolve_at: Deadline,
}

struct Watched<'a> {
    /// The error is how it stands without a pane.
    pane: Result<MemberWatch<'a>, Availability>,
    told: Option<Availability>,
}

impl<'a> Wanted<'a> {
    pub(super) fn new(store: &'a Store, invocation: &'a Invocation) -> Wanted<'a> {
        Wanted { store, invocation, members: BTreeMap::new(), resolve_at: Deadline::Never }
    }

    pub(super) fn hear(&mut self, params: &Json) {
        let names = params.get("names").and_then(Json::as_array).unwrap_or_default();
        let mut earlier = std::mem::take(&mut self.members);
        for name in names.iter().filter_map(Json::as_str).take(MAX_MEMBERS) {
            let pane = earlier.remove(name).map(|member| member.pane).unwrap_or_else(|| {
                self.resolve_at = Deadline::after_ms(0);
                Err(Availability::Busy)
            });
            self.members.insert(name.into(), Watched { pane, told: None });
        }
    }

    pub(super) fn send(&mut self, link: &mut Link) -> Result<()> {
        if !self.members.is_empty() && self.resolve_at.has_passed() {
            self.resolve()?;
            self.resolve_at = Deadline::after(REREAD);
        }
        for (name, member) in &mut self.members {
            let availability = match &mut member.pane {
                Ok(watch) => watch.look(self.store)?,
                Err(absence) => absence.clone(),
            };
            if member.told.as_ref() != Some(&availability) {
                link.notify("member", object! { "name": name }.and(availability.to_json()));
                member.told = Some(availability);
            }
        }
        Ok(())
    }

    fn resolve(&mut self) -> Result<()> {
        // While tmux cannot be reached, what was known stands.
        let Ok(roster) = Roster::of(self.store, self.invocation, Detail::Basic) else {
            return Ok(());
        };
        for (name, member) in &mut self.members {
            let name = &match roster.name_from_afar(name) {
                Ok(name) => name,
                Err(error) if error.code == AMBIGUOUS_TARGET => {
                    member.pane = Err(Availability::Unknown(error.to_string()));
                    continue;
                }
                Err(error) => return Err(error),
            };
            let found = Addressee::find_here(&roster, name).map(|found| found.pane().cloned());
            member.pane = match found {
                Ok(Some(pane)) if member.pane.as_ref().is_ok_and(|watch| *watch.pane == pane) => {
                    continue;
                }
                // A watch borrows its pane. These few bytes are freed when the link ends.
                Ok(Some(pane)) => Ok(MemberWatch::new(self.store, Box::leak(Box::new(pane)))?),
                Ok(None) => Err(Availability::Unknown(format!("{name} is in no pane."))),
                Err(_) if Addressee::stopped(&roster, name)?.is_some() => {
                    Err(Availability::Stalled(Stall::Down, String::new()))
                }
                Err(error) => Err(Availability::Unknown(error.to_string())),
            };
        }
        Ok(())
    }

    /// What to sleep on, and until when.
    pub(super) fn wakes(&self) -> (Vec<Watch<'_>>, Deadline) {
        let (mut watches, mut until) = (Vec::new(), Deadline::Never);
        for (watch, pause) in self.members.values().flat_map(|it| &it.pane).map(MemberWatch::wakes)
        {
            watches.extend(watch);
            until = until.min(Deadline::after(pause));
        }
        (watches, until)
    }
}
