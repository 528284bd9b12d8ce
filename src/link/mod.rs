//! Links to other hosts: a command that the user trusts, with this program at its far end.
//!
//! The *near* side has the host in its settings, and always opens the link. The *far* side answers
//! on its stdin and stdout. The near side trusts nothing that it reads.

pub(crate) mod agents;
pub(crate) mod declared;
pub(crate) mod far;
pub mod message;
mod mirror;
pub(crate) mod near;
mod pool;
mod transport;
pub(crate) mod typist;
pub(crate) mod wire;

use std::io;
use std::time::Duration;

use crate::error::{Code, Result};
use crate::store::{Home, STORAGE_ERROR};
use crate::sys::clock::Deadline;
use crate::sys::lock::{self, Patience};
use crate::sys::{files, host, input, random};
use crate::text::fingerprint;

pub(crate) use crate::exchange::ending::HOST_UNREACHABLE;

/// The other side sent what the protocol does not allow.
pub(crate) const LINK_REFUSED: Code = Code::failure("LINK_REFUSED");

/// The store is read this often, in case a writer died before it rang.
const REREAD: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// The pauses between the tries to open a link. A new one is made once a link has proved sound.
#[derive(Default)]
pub(crate) struct Backoff(Duration);

impl Backoff {
    /// When to try again, after one more failure.
    pub(crate) fn next_try(&mut self) -> Deadline {
        self.0 = (self.0 * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        Deadline::after(self.0)
    }
}

/// What a host calls this side, such as `laptop+3fa2c1`. No host's name has a `+`. It is kept in a
/// file, since a laptop's own name changes with its network.
pub(crate) fn own_name(home: &Home, host_name: &str) -> Result<String> {
    let path = home.path().join("link-name");
    let read = || {
        let text = String::from_utf8(input::read_file(&path, 200).ok()?).ok()?;
        let (machine, seed) = text.trim().split_once(' ')?;
        let mark = fingerprint(format!("{host_name} {seed}").as_bytes()) >> 40;
        Some(format!("{machine}+{mark:06x}"))
    };
    if let Some(name) = read() {
        return Ok(name);
    }
    let machine: String =
        host::name().chars().take_while(char::is_ascii_alphanumeric).take(16).collect();
    let machine = if machine.is_empty() { "near" } else { &machine };
    let make = || {
        let patience = Patience::Until(Deadline::after_ms(10_000));
        let _turn = lock::claim(&home.run("link-name"), patience)?;
        if read().is_none() {
            files::replace_private(
                &path,
                format!("{machine} {}\n", random::hex::<8>()).as_bytes(),
            )?;
        }
        read().ok_or(io::ErrorKind::InvalidData.into())
    };
    make().map_err(|error: io::Error| STORAGE_ERROR.cannot("write", &path, error))
}
