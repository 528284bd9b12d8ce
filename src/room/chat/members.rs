//! Who is in the room and who has the turn, as last read, and the status bar that says so.

use std::collections::HashMap;

use super::mentions::{self, Mentionable};
use crate::error::Result;
use crate::room::turn::Life;
use crate::room::{Member, Room, RoomTx};
use crate::tui::{Line, Style};

pub(crate) struct ChatMembers {
    pub(crate) room: Room,
    /// Everyone but this console.
    pub(crate) others: Vec<ChatMember>,
    /// Why the room could not be read last time, so that all this may be out of date.
    pub(crate) read_error: Option<String>,
    state: &'static str,
    /// The id of the user, with which those of the user's consoles begin.
    user: String,
    /// Members' labels by id. A label is kept after its member leaves, so old lines still match.
    labels: HashMap<String, String>,
}

pub(crate) struct ChatMember {
    pub(crate) member: Member,
    pub(crate) presence: Presence,
    pane_name: Option<String>,
}

crate::word_enum! {
    pub(crate) enum Presence {
        Console = "console",
        /// Waiting for the turn.
        Waiting = "waiting",
        Listening = "listening",
        Standby = "standby",
        Active = "active",
        /// Parked, with nothing that can wake it.
        Unreachable = "unreachable",
        Away = "away",
        Gone = "gone",
    }
}

impl Presence {
    fn of(room_tx: &RoomTx, member: &Member) -> Presence {
        let peer = room_tx.peer(member);
        match (peer.listening, peer.parked) {
            (false, _) if matches!(peer.life, Life::Missing | Life::Dead) => Presence::Gone,
            _ if member.is_console() => Presence::Console,
            (true, false) if room_tx.room.turn.holder() == Some(&member.id) => Presence::Listening,
            (true, false) => Presence::Waiting,
            (true, true) => Presence::Listening,
            (false, true) if peer.wakeable => Presence::Standby,
            _ if !peer.is_active(room_tx.now) => Presence::Away,
            (false, true) => Presence::Unreachable,
            (false, false) => Presence::Active,
        }
    }

    pub(crate) fn is_here(self) -> bool {
        !matches!(self, Presence::Away | Presence::Gone)
    }
}

impl ChatMembers {
    pub(crate) fn new(room: Room, me: &str) -> ChatMembers {
        let user = me.split_once(":chat:").map_or(me, |(user, _)| user).to_owned();
        ChatMembers {
            room,
            others: Vec::new(),
            read_error: None,
            state: "idle",
            user,
            labels: HashMap::new(),
        }
    }

    pub(crate) fn read(&mut self, room_tx: &RoomTx, me: &str) -> Result<()> {
        let names = room_tx.names()?;
        self.others.clear();
        for member in room_tx.members.iter().filter(|member| member.id != me) {
            self.labels.insert(member.id.clone(), names.label(&member.id).to_owned());
            self.others.push(ChatMember {
                member: member.clone(),
                presence: Presence::of(room_tx, member),
                pane_name: names.of_pane(&member.id).map(String::from),
            });
        }
        self.room = room_tx.room.clone();
        self.state = room_tx.state();
        Ok(())
    }

    /// Whether this is the user, at a console or at a shell.
    pub(crate) fn is_user(&self, id: &str) -> bool {
        id.strip_prefix(&self.user)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(":chat:"))
    }

    /// The shortest name that tells a member from the others.
    pub(crate) fn name(&self, id: &str) -> Line {
        if self.is_user(id) {
            return Line::of(Style::BOLD, "you");
        }
        match self.labels.get(id).map_or(id, String::as_str) {
            // A member must not be able to pass for the operator, or for the room.
            "you" | "room" => Line::of(Style::of_name(id), format!("agent '{id}'")),
            label => Line::of(Style::of_name(id), label),
        }
    }

    /// What follows `@` to select this member and no other, where anything does.
    pub(crate) fn mention<'a>(&'a self, id: &'a str) -> &'a str {
        let alone = |label: &&String| {
            let text = format!("@{label}");
            mentions::address(&text, &self.addressees())
                .is_ok_and(|addressed| addressed.to == [id] && addressed.body.is_empty())
        };
        self.labels.get(id).filter(alone).map_or(id, String::as_str)
    }

    pub(crate) fn names(&self, ids: &[impl AsRef<str>]) -> Line {
        let names = ids.iter().map(|id| self.name(id.as_ref()));
        names.reduce(|all, name| all.with(Style::PLAIN, ", ").then(&name)).unwrap_or_default()
    }

    pub(crate) fn addressees(&self) -> Vec<Mentionable<'_>> {
        self.others.iter().map(ChatMember::addressee).collect()
    }

    pub(crate) fn turn(&self) -> Line {
        let (turn, title) = (&self.room.turn, Line::of(Style::PLAIN, "turn: "));
        if self.read_error.is_some() {
            return title.with(Style::BAD, "unknown");
        }
        let Some(id) = turn.holder().or(turn.reserved_for()) else {
            return title.with(Style::BOLD, "free");
        };
        let is_gone = self
            .others
            .iter()
            .any(|person| person.member.id == id && person.presence == Presence::Gone);
        let mut line = title.then(&self.name(id));
        if turn.holder().is_none() {
            line.push(Style::WARNING, " is next");
        }
        match self.state {
            "stale_owner" => line.with(Style::BAD, " (lease expired)"),
            "owner_gone" | "recipient_gone" => line.with(Style::BAD, " (gone)"),
            _ if is_gone => line.with(Style::BAD, " (gone)"),
            _ => line,
        }
    }

    /// The status bar: the turn and, as far as they fit, the room's name and the other agents.
    pub(crate) fn bar(&self, columns: usize) -> Line {
        let turn = self.turn();
        if turn.width() + 4 > columns {
            return turn.clipped(columns);
        }
        let mut left = Line::of(Style::DIM, "─ ").then(&turn);
        let name = Line::of(Style::PLAIN, format!(" #{}", self.room.name)).clipped(columns / 3);
        let mut right = name.with(Style::DIM, " ─");
        if left.width() + right.width() + 2 > columns {
            right = Line::default();
        }
        let room = columns.saturating_sub(right.width() + 2);
        let shown = |person: &&ChatMember| {
            !person.member.is_console() && !self.room.turn.involves(&person.member.id)
        };
        let agents: Vec<&ChatMember> = self.others.iter().filter(shown).collect();
        for (index, agent) in agents.iter().enumerate() {
            let is_troubled = matches!(agent.presence, Presence::Unreachable | Presence::Gone);
            let style = if is_troubled { Style::BAD } else { Style::DIM };
            let longer = left.clone().with(Style::DIM, " ─ ").then(&self.name(&agent.member.id));
            let longer = longer.with(style, format!(" {}", agent.presence.word()));
            let rest = Line::of(Style::DIM, format!(" ─ +{}", agents.len() - index));
            let reserve = if index + 1 < agents.len() { rest.width() } else { 0 };
            if longer.width() + reserve > room {
                left = if left.width() + rest.width() <= room { left.then(&rest) } else { left };
                break;
            }
            left = longer;
        }
        let rule = "─".repeat(columns.saturating_sub(left.width() + right.width() + 1));
        left.with(Style::DIM, format!(" {rule}")).then(&right)
    }
}

impl ChatMember {
    fn short_name(&self) -> &str {
        self.pane_name.as_deref().unwrap_or(self.member.display_name())
    }

    fn addressee(&self) -> Mentionable<'_> {
        Mentionable {
            id: &self.member.id,
            names: vec![self.short_name(), self.member.display_name()],
        }
    }
}
