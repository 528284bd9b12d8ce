//! Escape on an empty draft: stop the agents that are busy, and say exactly what was done.

use super::console::Console;
use super::mentions::Addressed;
use crate::agent::State;
use crate::error::Result;
use crate::mux::{self, Extent};
use crate::peer;
use crate::room::Member;
use crate::send::typing;
use crate::store::Home;
use crate::sys::clock::Deadline;
use crate::tui::{Line, Style};

const BETWEEN_STOPS_MS: u64 = 2000;
const PLEASE_STOP: &str = "Stop what you are doing, and wait for my next message.";

enum Attempt {
    Pressed,
    NotBusy,
    /// Its screen shows it working, but the key could not be pressed, or may not have been.
    Failed,
    Unseen,
}

impl Console<'_> {
    pub fn stop_agents(&mut self) -> Result<()> {
        if !self.next_stop.has_passed() {
            return Ok(());
        }
        self.read(|room_tx, members, feed| feed.read_newer(room_tx, members))?;
        let (mut pressed, mut to) = (Vec::new(), Vec::new());
        let (mut panes, turn) = (Vec::new(), &self.members.room.turn);
        for member in self.members.others.iter().map(|it| &it.member).filter(|it| !it.is_console())
        {
            // A subagent shares its parent's pane, where one Escape stops both.
            let pane = member.origin.pane.as_ref().map(|seat| &seat.endpoint);
            if pane.is_some() && panes.contains(&pane) {
                continue;
            }
            match press_escape(self.store.home(), member) {
                Attempt::Pressed => {
                    pressed.push(member.id.clone());
                    panes.push(pane);
                }
                Attempt::Failed => to.push(member.id.clone()),
                Attempt::Unseen if turn.holder() == Some(&member.id) => to.push(member.id.clone()),
                Attempt::Unseen | Attempt::NotBusy => {}
            }
        }
        if pressed.is_empty() && to.is_empty() {
            self.hint = Some("No agent is seen to be busy. To reach them all: !@everyone".into());
            return Ok(());
        }
        self.next_stop = Deadline::after_ms(BETWEEN_STOPS_MS);
        if !pressed.is_empty() {
            let names = self.members.names(&pressed);
            self.feed.tell([Line::of(Style::WARNING, "Pressed Escape for ").then(&names)]);
        }
        if !to.is_empty() {
            self.send(&Addressed { to, interrupt: true, body: PLEASE_STOP.into() })?;
        }
        Ok(())
    }
}

fn press_escape(home: &Home, member: &Member) -> Attempt {
    let origin = &member.origin;
    let seat = origin.pane.as_ref().filter(|_| origin.reads_its_pane());
    let Some((endpoint, agent)) = seat.and_then(|it| it.endpoint()).zip(origin.agent_in_pane())
    else {
        return Attempt::Unseen;
    };
    let (tmux, recipient) = (mux::of(&endpoint), mux::Recipient { endpoint, binding: None });
    // So that the key cannot fall between another sender's paste and its Enter.
    let turn = typing::PaneLock::take(home, &recipient, Deadline::after_ms(1000));
    let Ok(Some(shot)) = tmux.capture(&recipient.endpoint, Extent::Styled) else {
        return Attempt::Unseen;
    };
    match agent.read(&peer::screen(shot)).state {
        State::Working if turn.and_then(|lock| lock.press_escape()).unwrap_or(false) => {
            Attempt::Pressed
        }
        State::Working => Attempt::Failed,
        State::Starting | State::Unknown => Attempt::Unseen,
        _ => Attempt::NotBusy,
    }
}
