//! Either end of a link. Nothing here blocks unless it says so, and all that is read is bounded.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use super::message::{self, Greeting, Incoming, PROTOCOL, RemoteError};
use super::transport::Transport;
use super::{HOST_UNREACHABLE, LINK_REFUSED};
use crate::config::Host;
use crate::error::{Error, INTERRUPTED, Result};
use crate::json::Object;
use crate::program::{TMT, VERSION};
use crate::rpc::{BadLine, LineDecoder, MAX_LINE_BYTES, RpcMessage};
use crate::sys::clock::Deadline;
use crate::sys::descriptor;
use crate::sys::poll::{self, Watch, Woken};
use crate::text::duration;

const MAX_BANNER_BYTES: usize = 1 << 20;
/// More than this is unsent only if the other side calls and does not read.
const MAX_UNSENT_BYTES: usize = 4 * MAX_LINE_BYTES;
const BACKED_UP_BYTES: usize = 256 << 10;
const READ_BYTES: usize = 64 << 10;
pub(crate) const GREETS_WITHIN: Duration = Duration::from_secs(10);
/// Each side sends something this often, so that silence means a dead link.
const PING_EVERY: Duration = Duration::from_secs(10);
const DEAD_AFTER: Duration = Duration::from_secs(35);
const PING: &str = "ping";

pub(crate) struct Link {
    input: File,
    output: File,
    /// Only the near side has one. It is dropped after the pipes, whose end it may heed by itself.
    transport: Option<Transport>,
    decoder: LineDecoder,
    unread: VecDeque<Result<RpcMessage, BadLine>>,
    unsent: Vec<u8>,
    /// `None` once the greeting has come.
    banner_bytes: Option<usize>,
    last_id: i64,
    patience: Duration,
    silent_at: Deadline,
    ping_at: Deadline,
}

impl Link {
    /// The near end. Nothing may be sent until [`Incoming::Greeting`]: a prompt could read it.
    pub(crate) fn open(host: &Host) -> Result<Link> {
        Link::open_within(host, GREETS_WITHIN)
    }

    pub(crate) fn open_within(host: &Host, patience: Duration) -> Result<Link> {
        let (transport, input, output) = Transport::start(host)?;
        Ok(Link {
            transport: Some(transport),
            banner_bytes: Some(0),
            patience,
            silent_at: Deadline::after(patience),
            ping_at: Deadline::Never,
            ..Link::on(input, output)
        })
    }

    /// The far end, which greets at once.
    pub(crate) fn on_stdio() -> Result<Link> {
        let greeting = message::greeting(io::stdin().is_terminal());
        // A banner may lack its last line end.
        let line = format!("\n{}", greeting.into_line());
        let pipes = || {
            let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
            output.write_all(line.as_bytes())?;
            io::Result::Ok((File::from(io::stdin().as_fd().try_clone_to_owned()?), output))
        };
        if io::stdin().is_terminal() {
            let _ = pipes();
            return Err(LINK_REFUSED.error("A link does not run on a terminal."));
        }
        let (input, output) =
            pipes().map_err(|error| LINK_REFUSED.error(format!("Cannot greet: {error}.")))?;
        Ok(Link::on(input, output))
    }

    fn on(input: File, output: File) -> Link {
        descriptor::set_nonblocking(input.as_fd());
        descriptor::set_nonblocking(output.as_fd());
        Link {
            input,
            output,
            transport: None,
            decoder: LineDecoder::new(MAX_LINE_BYTES),
            unread: VecDeque::new(),
            unsent: Vec::new(),
            banner_bytes: None,
            last_id: 0,
            patience: DEAD_AFTER,
            silent_at: Deadline::after(DEAD_AFTER),
            ping_at: Deadline::after(PING_EVERY),
        }
    }

    pub(crate) fn is_greeted(&self) -> bool {
        self.banner_bytes.is_none()
    }

    /// Whether whatever is long should wait until more has been sent.
    pub(crate) fn is_backed_up(&self) -> bool {
        self.unsent.len() > BACKED_UP_BYTES
    }

    /// Gives the id that its answer will have.
    pub(crate) fn call(&mut self, method: &str, params: Object) -> i64 {
        self.last_id += 1;
        let id = self.last_id.into();
        self.send(RpcMessage::Call { id, method: method.into(), params: params.into() });
        self.last_id
    }

    pub(crate) fn notify(&mut self, method: &str, params: Object) {
        self.send(RpcMessage::Notification { method: method.into(), params: params.into() });
    }

    pub(crate) fn answer(&mut self, id: i64, result: Result<Object>) {
        self.send(message::answer(id, result));
    }

    fn send(&mut self, message: RpcMessage) {
        self.unsent.extend(message.into_line().as_bytes());
        self.ping_at = Deadline::after(PING_EVERY);
        self.flush();
    }

    fn flush(&mut self) {
        while !self.unsent.is_empty() {
            match self.output.write(&self.unsent) {
                Ok(count) => drop(self.unsent.drain(..count)),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                // What has come is still read. Then the input ends, or falls silent.
                Err(_) => {
                    self.unsent.clear();
                    self.silent_at = self.silent_at.min(Deadline::after_ms(1000));
                }
            }
        }
    }

    /// The next message, if a whole one has come. After an error the link is dead.
    pub(crate) fn receive(&mut self) -> Result<Option<Incoming>> {
        if self.ping_at.has_passed() {
            self.notify(PING, Object::new());
        }
        self.flush();
        if self.unsent.len() > MAX_UNSENT_BYTES {
            return Err(self.failure("it does not read what it asks for"));
        }
        self.transport.iter_mut().for_each(Transport::read_stderr);
        if let Some(incoming) = self.take_message()? {
            return Ok(Some(incoming));
        }
        self.read_more()?;
        match self.take_message()? {
            None if self.silent_at.has_passed() => Err(self.silence_for(self.patience)),
            incoming => Ok(incoming),
        }
    }

    fn read_more(&mut self) -> Result<()> {
        let mut bytes = [0; READ_BYTES];
        let count = match self.input.read(&mut bytes) {
            Err(error)
                if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) =>
            {
                return Ok(());
            }
            Ok(0) | Err(_) => return Err(self.closed()),
            Ok(count) => count,
        };
        let bytes = bytes.get(..count).unwrap_or_default();
        self.unread.extend(self.decoder.feed(bytes));
        match (&mut self.banner_bytes, &mut self.transport) {
            (Some(total), _) if *total > MAX_BANNER_BYTES => {
                return Err(self.failure(&format!("it prints on, and {TMT} does not answer")));
            }
            (Some(total), Some(transport)) => {
                *total += count;
                transport.note(bytes);
            }
            _ => self.silent_at = Deadline::after(DEAD_AFTER),
        }
        Ok(())
    }

    fn take_message(&mut self) -> Result<Option<Incoming>> {
        while let Some(line) = self.unread.pop_front() {
            match (line.ok().and_then(Incoming::of), self.is_greeted()) {
                (Some(Incoming::Greeting(greeting)), false) => {
                    self.accept(&greeting)?;
                    return Ok(Some(Incoming::Greeting(greeting)));
                }
                (_, false) => {}
                (Some(Incoming::Call { id: None, method, .. }), true) if method == PING => {}
                (None | Some(Incoming::Greeting(_)), true) => {
                    return Err(self.failure("it sent a line that is no message, or is over 8 MiB"));
                }
                (incoming, true) => return Ok(incoming),
            }
        }
        Ok(None)
    }

    /// Whether what has been read holds more messages.
    pub(crate) fn has_more(&self) -> bool {
        !self.unread.is_empty()
    }

    fn accept(&mut self, greeting: &Greeting) -> Result<()> {
        self.transport.iter_mut().for_each(Transport::forget_remarks);
        if greeting.protocol != Some(PROTOCOL) {
            let theirs = &greeting.version;
            return Err(self
                .failure(&format!(
                    "its {TMT} {theirs} and this {VERSION} speak different protocols"
                ))
                .and("Install the same version on both."));
        }
        if greeting.has_terminal {
            return Err(self
                .failure(&format!(
                    "its command gives {TMT} a terminal, which would change the text"
                ))
                .and("Leave -t out of that command, or give ssh -T."));
        }
        (self.banner_bytes, self.patience) = (None, DEAD_AFTER);
        (self.silent_at, self.ping_at) = (Deadline::after(DEAD_AFTER), Deadline::after(PING_EVERY));
        Ok(())
    }

    /// The error for a link that must be given up. `what` is a clause.
    pub(crate) fn failure(&self, what: &str) -> Error {
        match &self.transport {
            Some(transport) => transport.failure(what),
            None => HOST_UNREACHABLE.error(format!("The near side is unreachable: {what}.")),
        }
    }

    /// The error for a refused `hello`. Its words are the other side's, so they are quoted.
    pub(super) fn refused(&self, refusal: &RemoteError) -> Error {
        self.failure(&format!("it refuses the link (\"{}\")", refusal.message))
    }

    fn closed(&mut self) -> Error {
        match (self.banner_bytes, &mut self.transport) {
            (Some(_), Some(transport)) => transport.never_greeted(),
            (None, Some(transport)) => transport.dropped(),
            (_, None) => self.failure("the link was closed"),
        }
    }

    /// The error for a link from which nothing has come for this long.
    pub(super) fn silence_for(&self, time: Duration) -> Error {
        let error = self.failure(&format!("no answer came for {}", duration::describe(time)));
        match &self.transport {
            Some(transport) if !self.is_greeted() => error.and(transport.try_by_hand()),
            _ => error,
        }
    }

    /// What makes [`Link::receive`] worth calling, with [`Link::deadline`].
    pub(crate) fn watches(&self) -> Vec<Watch<'_>> {
        let mut watches = vec![Watch::Read(self.input.as_fd())];
        watches.extend(self.transport.as_ref().and_then(Transport::watch));
        watches.extend((!self.unsent.is_empty()).then(|| Watch::Write(self.output.as_fd())));
        watches
    }

    pub(crate) fn deadline(&self) -> Deadline {
        if self.has_more() { Deadline::after_ms(0) } else { self.silent_at.min(self.ping_at) }
    }

    /// Sleeps until the link or one of `others` needs attention. False after a caught signal.
    #[must_use]
    pub(crate) fn sleep(&self, others: &[Watch], deadline: Deadline) -> bool {
        let watches = [&self.watches(), others].concat();
        !matches!(poll::wait(&watches, deadline.min(self.deadline())), Ok(Woken::Interrupted))
    }

    /// Blocks until the next message.
    pub(crate) fn next_message(&mut self, deadline: Deadline) -> Result<Incoming> {
        loop {
            if let Some(incoming) = self.receive()? {
                return Ok(incoming);
            }
            if deadline.has_passed() {
                return Err(self.failure("it did not answer in time"));
            }
            if !self.sleep(&[], deadline) {
                return Err(INTERRUPTED.error("Interrupted."));
            }
        }
    }

    /// Blocks until the far side has greeted.
    pub(crate) fn until_greeted(mut self) -> Result<Link> {
        self.next_message(Deadline::Never)?;
        Ok(self)
    }
}
