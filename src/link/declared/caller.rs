//! How a `tmt` on a host reaches the far end of its agent's link: through two FIFOs of its own.
//! An agent's sandbox may forbid sockets, and leaves it some place for these.

use std::fs::{self, OpenOptions};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use super::guest::Guest;
use crate::error::{Error, Result, is_denied};
use crate::json::Json;
use crate::link::HOST_UNREACHABLE;
use crate::rpc::{RpcChannel, RpcMessage};
use crate::store::{Home, doorbell, sandbox};
use crate::sys::clock::Deadline;
use crate::sys::poll::Watch;
use crate::sys::{files, random};

const DIRECTORY: &str = "calls";
/// The extensions of the FIFOs to the far end and from it.
const UP: &str = "up";
const DOWN: &str = "down";
const RETRY_EVERY: Duration = Duration::from_millis(100);
/// How often a far end that says nothing is checked for.
const CHECK_EVERY: Duration = Duration::from_secs(1);

/// How long a call waits for a link that is down.
pub(crate) const LINK_WAITS: Duration = Duration::from_secs(20);
/// How long a reply waits for the near side before it is kept here.
pub(crate) const REPLY_WAITS: Duration = Duration::from_secs(4);

pub(crate) const KEPT: &str = "The link to your user's machine is down. Your reply is stored on \
    this host, and goes when the link is back. Do not send it again.";
pub(crate) const MAY_BE_MADE: &str =
    "If you were asking, the request may have been made: its outcome will be brought to you.";

/// One call, which is made again whenever its link has been lost. Nothing here waits.
pub(crate) struct ForwardedCall {
    pub(crate) guest: Guest,
    home: Home,
    open: Option<(RpcChannel, Fifos)>,
    due: Deadline,
}

pub(crate) enum Heard {
    /// The call begins, or begins again, and needs its first message.
    Connected,
    Message(RpcMessage),
    Lost,
}

/// Their path, without its extension.
struct Fifos(PathBuf);

impl Drop for Fifos {
    fn drop(&mut self) {
        [UP, DOWN].iter().for_each(|end| drop(fs::remove_file(self.0.with_extension(end))));
    }
}

impl ForwardedCall {
    pub(crate) fn new(home: &Home, guest: Guest) -> ForwardedCall {
        ForwardedCall { guest, home: home.clone(), open: None, due: Deadline::after_ms(0) }
    }

    pub(crate) fn send(&mut self, message: RpcMessage) {
        if let Some((channel, _)) = &mut self.open {
            channel.send(message);
            let _ = channel.flush();
        }
    }

    /// Call it after each sleep on [`ForwardedCall::watches`] and [`ForwardedCall::due`].
    pub(crate) fn step(&mut self) -> io::Result<Vec<Heard>> {
        let is_due = self.due.has_passed();
        let Some((channel, _)) = &mut self.open else {
            if !is_due {
                return Ok(Vec::new());
            }
            self.due = Deadline::after(RETRY_EVERY);
            self.open = self.guest.is_linked(&self.home).then(|| self.connect()).transpose()?;
            return Ok(self.open.iter().map(|_| Heard::Connected).collect());
        };
        let _ = channel.flush();
        let mut heard: Vec<_> =
            channel.receive().into_iter().flatten().map(Heard::Message).collect();
        if is_due {
            self.due = Deadline::after(CHECK_EVERY);
        }
        if channel.has_ended() || (is_due && !self.guest.is_linked(&self.home)) {
            (self.open, self.due) = (None, Deadline::after(RETRY_EVERY));
            heard.push(Heard::Lost);
        }
        Ok(heard)
    }

    pub(crate) fn watches(&self) -> Vec<Watch<'_>> {
        self.open.as_ref().map(|(channel, _)| channel.watches()).unwrap_or_default()
    }

    pub(crate) fn due(&self) -> Deadline {
        self.due
    }

    fn connect(&self) -> io::Result<(RpcChannel, Fifos)> {
        let make = |directory: PathBuf| {
            let fifos = Fifos(directory.join(format!("{}-{}", self.guest.key, random::hex::<6>())));
            let (up, down) = (fifos.0.with_extension(UP), fifos.0.with_extension(DOWN));
            files::create_fifo(&up)?;
            // Holding its read end too lets us write before the far end has come.
            let output = files::open_fifo(&up, OpenOptions::new().read(true).write(true))?;
            files::create_fifo(&down)?;
            let input = files::open_fifo(&down, OpenOptions::new().read(true))?;
            io::Result::Ok((RpcChannel::new(input.into(), output.into()), fifos))
        };
        let open = match make(self.home.run(DIRECTORY)) {
            Err(error) if is_denied(&error) => {
                make(sandbox::writable_directory(&self.home)?.join(DIRECTORY))
            }
            open => open,
        }?;
        doorbell::ring(&self.home, &[self.guest.topic()]);
        Ok(open)
    }
}

/// For the far end: the calls that have been made since it last looked.
pub(super) fn accept(home: &Home, guest: &Guest) -> Vec<RpcChannel> {
    let sandboxed = sandbox::directories(home).into_iter().map(|spool| spool.join(DIRECTORY));
    let entries = sandboxed.chain([home.run(DIRECTORY)]).flat_map(fs::read_dir).flatten().flatten();
    let mut channels = Vec::new();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&guest.key))
    {
        let path = entry.path();
        let open = || {
            let output = files::open_fifo(&path, OpenOptions::new().write(true))?;
            let input = files::open_fifo(&path.with_extension(UP), OpenOptions::new().read(true))?;
            io::Result::Ok(RpcChannel::new(input.into(), output.into()))
        };
        match path.extension().filter(|end| *end == DOWN).and_then(|_| open().ok()) {
            Some(channel) => channels.push(channel),
            None if files::is_abandoned(&path) => {}
            None => continue,
        }
        drop(Fifos(path.with_extension("")));
    }
    channels
}

/// `what` says what has become of the call.
pub(crate) fn link_down(what: &str) -> Error {
    HOST_UNREACHABLE.error(format!("The link to your user's machine is down. {what}"))
}

/// Stores a reply on this host, for when the link is back.
pub(crate) fn keep(home: &Home, guest: &Guest, method: &str, params: Json) -> Result<()> {
    let params = params.as_object().cloned().unwrap_or_default().with("isKept", true).into();
    let line = RpcMessage::Call { id: 1.into(), method: method.into(), params }.into_line();
    guest.keep(home, &line).map_err(|error| {
        link_down(&format!(
            "The reply cannot be kept here either ({error}). Sending it again is safe."
        ))
    })
}
