//! Escape on an empty draft: stop the agents that are busy, and say exactly what was done.

use super::console::Console;
use super::mentions::Addressed;
use crate::error::Result;
use crate::mux;
use crate::peer::status::Activity;
use crate::room::Member;
use crate::send::typing;
use crate::store::Home;
use crate::sys::clock::Deadline;
use crate::tui::{Line, Style};

const BETWEEN_STOPS_MS: u64 = 2000;
const PLEASE_STOP: &str = "Stop what you are doing, and wait for my next message.";

enum StopAttempt {
    Pressed,
    NotBusy,
    /// The agent's screen shows it working, but Escape was not pressed, or may not have been.
    Failed,
    Unseen,
}

impl Console<'_> {
    pub(crate) fn stop_agents(&mut self) -> Result<()> {
        if !self.next_stop.has_passed() {
            return Ok(());
        }
        self.read(|room_tx, members, feed| feed.read_newer(room_tx, members))?;
        let (mut pressed, mut to) = (Vec::new(), Vec::new());
        let (mut panes, turn) = (Vec::new(), &self.members.room.turn);
        for member in self.members.others.iter().map(|it| &it.member).filter(|it| !it.is_console())
        {
            // A subagent shares its parent's pane, where one Escape stops both.
            let pane = member.origin.pane.as_ref().map(|pane| &pane.endpoint);
            if pane.is_some() && panes.contains(&pane) {
                continue;
            }
            match press_escape(self.store.home(), member) {
                StopAttempt::Pressed => {
                    pressed.push(member.id.clone());
                    panes.push(pane);
                }
                StopAttempt::Failed => to.push(member.id.clone()),
                StopAttempt::Unseen if turn.holder() == Some(&member.id) => {
                    to.push(member.id.clone())
                }
                StopAttempt::Unseen | StopAttempt::NotBusy => {}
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

fn press_escape(home: &Home, member: &Member) -> StopAttempt {
    let origin = &member.origin;
    let Some(endpoint) = origin.endpoint() else { return StopAttempt::Unseen };
    if !origin.reads_its_pane() {
        return StopAttempt::Unseen;
    }
    let recipient = mux::Recipient { endpoint, binding: None };
    // The lock keeps the key from falling between another sender's paste and its Enter.
    let lock = typing::PaneLock::take(home, &recipient, Deadline::after_ms(1000));
    match origin.activity(home) {
        Some(Activity::Working) if lock.and_then(|it| it.press_escape()).unwrap_or(false) => {
            StopAttempt::Pressed
        }
        Some(Activity::Working) => StopAttempt::Failed,
        None | Some(Activity::Starting | Activity::Unknown) => StopAttempt::Unseen,
        Some(_) => StopAttempt::NotBusy,
    }
}
