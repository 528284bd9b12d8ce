//! What the console prints when asked: members, roles, rooms and its own help.

use super::console::Console;
use super::members::Presence;
use super::slash;
use crate::error::Result;
use crate::room::instructions::Instructions;
use crate::room::roles::{self, RoleTable, defaults};
use crate::room::{Room, RoomTx};
use crate::tui::{Line, Style};

const KEYS: [(&str, &str); 5] = [
    ("@name  !@name  //", "Send to some; urgently; a leading slash"),
    ("…  ✓  !  ?", "Pending; received; not woken; left"),
    ("Ctrl-J  Tab  Up", "New line; complete; earlier lines"),
    ("Ctrl-C  Ctrl-Y", "Clear the draft; put it back"),
    ("Esc", "On an empty draft, stop busy agents"),
];

impl Console<'_> {
    /// Two columns, aligned unless the screen is too narrow for that.
    fn columns(&self, rows: Vec<(Line, Line)>) -> Vec<Line> {
        let width = rows.iter().map(|(first, _)| first.width()).max().unwrap_or(0);
        let width = if width * 2 > self.feed.transcript.columns() { 0 } else { width };
        let join = |(first, second): (Line, Line)| {
            let gap = " ".repeat(width.saturating_sub(first.width()) + 2);
            first.with(Style::PLAIN, gap).then(&second)
        };
        rows.into_iter().map(join).collect()
    }

    pub(crate) fn list_commands(&mut self) {
        let commands = slash::ALL.iter().map(|person| (person.usage(), person.summary));
        let all = commands.chain(KEYS.map(|(keys, meaning)| (keys.to_owned(), meaning)));
        let rows = all
            .map(|(what, meaning)| (Line::of(Style::BOLD, what), Line::of(Style::PLAIN, meaning)));
        self.feed.tell(self.columns(rows.collect()));
    }

    pub(crate) fn list_present(&mut self) {
        let here = self.members.others.iter().filter(|it| it.presence.is_here());
        let rows = here.map(|person| {
            (self.members.name(&person.member.id), Line::of(Style::PLAIN, person.presence.word()))
        });
        let mut lines = self.columns(rows.collect());
        if lines.is_empty() {
            lines.push(Line::of(Style::PLAIN, "Only you are here."));
        }
        lines.push(self.members.turn());
        self.feed.tell(lines);
    }

    pub(crate) fn list_members(&mut self) -> Result<()> {
        let assignments = self.role_table()?.of_members();
        let row = |id: &str, presence: Presence| {
            let roles = assignments
                .iter()
                .find(|assignment| assignment.subject == id && !assignment.roles.is_empty());
            let roles = roles
                .map(|assignment| format!("  {}", roles::listed(&assignment.roles)))
                .unwrap_or_default();
            let facts = Line::of(Style::PLAIN, format!("{:12}{id}", presence.word()));
            (self.members.name(id), facts.with(Style::DIM, roles))
        };
        let others =
            self.members.others.iter().map(|person| row(&person.member.id, person.presence));
        let mut lines = self.columns(others.chain([row(&self.me.id, Presence::Console)]).collect());
        lines.push(self.members.turn());
        self.feed.tell(lines);
        Ok(())
    }

    pub(crate) fn list_roles(&mut self, instructions: &Instructions) -> Result<()> {
        let role_table = self.role_table()?;
        let members = role_table.of_members().len();
        let rows = role_table.assignments().into_iter().enumerate().map(|(index, assignment)| {
            let subject = if index < members {
                self.members.name(&assignment.subject)
            } else {
                Line::of(Style::PLAIN, format!("any {}", assignment.subject))
            };
            (subject, Line::of(Style::PLAIN, roles::listed(&assignment.roles)))
        });
        let known = instructions.roles().into_keys().collect::<Vec<_>>().join(", ");
        let footer = Line::of(
            Style::DIM,
            format!("Version {}. The roles are {known}.", role_table.version()),
        );
        let lines = self.columns(rows.collect());
        self.feed.tell(lines.into_iter().chain([footer]));
        Ok(())
    }

    /// This repository's rooms, and any other that has a live member.
    pub(crate) fn list_rooms(&mut self) -> Result<()> {
        let ours = &self.members.room;
        let rows = self.store.read(|tx| {
            let mut rows = Vec::new();
            for room in Room::all_open(tx)? {
                let room_tx = RoomTx::load(tx, self.store.home(), room)?;
                let (room, state) = (&room_tx.room, room_tx.state());
                let agents = room_tx.agents().filter(|member| room_tx.is_active(member)).count();
                if room.repository == ours.repository || state != "dormant" {
                    let mark = if room.uuid == ours.uuid { "*" } else { " " };
                    let plural = if agents == 1 { "" } else { "s" };
                    let facts =
                        Line::of(Style::PLAIN, format!("{agents} agent{plural}, {state}  "));
                    let name = Line::of(Style::BOLD, format!("{mark} #{}", room.name));
                    rows.push((name, facts.with(Style::DIM, &room.path)));
                }
            }
            Ok(rows)
        })?;
        self.feed.tell(self.columns(rows));
        Ok(())
    }

    fn role_table(&self) -> Result<RoleTable> {
        let defaults = defaults::load(self.store.home())?;
        self.store.read(|tx| RoleTable::load(tx, Some(&self.members.room), defaults))
    }
}
