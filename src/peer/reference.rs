//! The looser ways to name an agent: by its conversation, its type or its project.

use super::identity::{self, NAME_NOT_FOUND, binding, name, remembered};
use super::{AMBIGUOUS_TARGET, Roster};
use crate::error::Result;
use crate::json::Json;
use crate::mux::Pane;
use crate::peer::address::{PaneAddress, is_pane_shaped};
use crate::peer::conversation;
use crate::peer::nearest::{self, Resolved, Tier};

impl Roster<'_> {
    /// Any target, else the nearest agent of that type or in that project. `self` is always the
    /// caller, and a name that has no pane gives way as far as [`Roster::looser_tiers`] allows.
    pub(crate) fn resolve_nearest(&self, reference: &str) -> Result<Resolved<'_>> {
        let text = name::trim(reference);
        if is_caller(text) {
            return Ok(exact(self.resolve_address(text)?, text, Tier::Caller));
        }
        match self.resolve(text) {
            Ok(pane) => Ok(exact(pane, text, self.tier_of(text))),
            Err(error) if error.code != NAME_NOT_FOUND || text.starts_with('%') => Err(error),
            Err(error) => self.nearest(text)?.ok_or(error),
        }
    }

    /// In ccmux's order, where an agent's type or project comes before a name that is no team-mate's.
    pub(crate) fn resolve_nearest_first(&self, reference: &str) -> Result<Resolved<'_>> {
        let text = name::trim(reference);
        let is_exact = is_caller(text) || is_pane_shaped(text) || text.starts_with('%');
        if !is_exact && let Some(nearest) = self.nearest(text)? {
            return Ok(nearest);
        }
        self.resolve_nearest(text)
    }

    /// The pane whose agent is in the conversation with this id.
    pub(super) fn in_conversation(&self, id: &str) -> Result<Option<&Pane>> {
        let panes = conversation::panes_with(&self.snapshot, self.store, id)?;
        if panes.len() > 1 {
            let ids: Vec<String> = panes.iter().map(|pane| pane.id().to_string()).collect();
            let message = format!("Several panes show '{id}'. Use one of: {}.", ids.join(", "));
            return Err(AMBIGUOUS_TARGET.error(message).detail("candidates", Json::array(ids)));
        }
        Ok(panes.first().copied())
    }

    fn nearest(&self, text: &str) -> Result<Option<Resolved<'_>>> {
        let tiers = self.looser_tiers(text)?;
        nearest::find(&self.snapshot, self.store, self.caller().ok().as_ref(), text, tiers)
    }

    /// What else a name with no pane may be read as. A team-mate's name means nobody else. The name
    /// of an agent that may come back, or is on another server, never means a project of that name.
    fn looser_tiers(&self, text: &str) -> Result<&'static [Tier]> {
        if self.full_name(text)? != text {
            return Ok(&[]);
        }
        let is_away = self.named_exactly(text).is_none()
            && self.store.read_any(|tx| {
                let Some(identity) = identity::find(tx, text)? else { return Ok(false) };
                Ok(remembered::find(tx, &identity)?.is_some()
                    || binding::all(tx)?.iter().any(|bound| bound.identity.key == identity.key))
            })?;
        Ok(if is_away { &[Tier::AgentType] } else { &[Tier::AgentType, Tier::Project] })
    }

    /// Which kind of target this was, given that it resolved.
    fn tier_of(&self, text: &str) -> Tier {
        match PaneAddress::parse(text) {
            Some(PaneAddress::Id(_)) => Tier::Pane,
            _ if self.named(text).is_some() => Tier::Name,
            Some(_) => Tier::Coordinate,
            None => Tier::Id,
        }
    }
}

fn is_caller(text: &str) -> bool {
    PaneAddress::parse(text) == Some(PaneAddress::Caller)
}

fn exact<'a>(pane: &'a Pane, text: &str, tier: Tier) -> Resolved<'a> {
    Resolved { pane, reference: text.to_owned(), tier, proximity: None }
}
