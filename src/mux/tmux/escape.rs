//! Pressing Escape in one pane, which is how a person stops a working agent.

use super::{Endpoint, Failure, Tmux};

impl Tmux {
    /// False, with nothing pressed, if the pane is not that one any more, takes no input, or would
    /// pass the key on to the other panes of its window.
    pub fn press_escape(&self, pane: &Endpoint) -> Result<bool, Failure> {
        let id = pane.pane.to_string();
        let obstacles = "#{pane_dead}#{pane_input_off}#{pane_synchronized}";
        let guard = format!("#{{==:{} {obstacles},{} 000}}", Endpoint::FORMAT, pane.printed());
        let press = format!("copy-mode -q -t {id} ; send-keys -t {id} Escape ; display -p pressed");
        let printed = self.run(&["if-shell", "-F", "-t", &id, &guard, &press])?;
        Ok(printed.trim() == "pressed")
    }
}
