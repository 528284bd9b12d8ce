//! What an agent runs inside, which a start of the bare agent would leave out.

use super::command_line::CommandLine;
use super::{Running, recognise};
use crate::sys::confinement;
use crate::sys::process_table;

/// Programs that wait for a command, and take none of its rights away.
const PLAIN_PARENTS: [&str; 7] =
    ["login", "script", "time", "timeout", "caffeinate", "volta", "reattach-to-user-namespace"];
const MAX_PARENTS: usize = 64;

impl Running {
    /// The outermost program between the agent and the multiplexer's `server` that may confine the
    /// agent, or else the confinement itself.
    pub(crate) fn wrapper(&self, server: i32) -> Option<String> {
        let mut outermost = None;
        let mut next = process_table::get(self.pid)?.parent;
        for _ in 0..MAX_PARENTS {
            let Some(parent) = process_table::get(next).filter(|process| process.pid != server) else {
                break;
            };
            let argv = process_table::argv(parent.pid);
            let line = CommandLine::new(&argv);
            // A script can confine the agent only through another program, which this walk then
            // finds.
            let is_plain = line.is_interpreter()
                || PLAIN_PARENTS.contains(&line.program.as_str())
                || recognise(&argv) == Some(self.agent);
            if !is_plain {
                outermost = Some(parent.name);
            }
            next = parent.parent;
        }
        // If the server is no ancestor, the programs found are those of the terminal itself.
        let program = outermost.filter(|_| next == server);
        program.or_else(|| confinement::beyond(self.pid, server).map(String::from))
    }
}
