//! A WebSocket client on a Unix socket, for short exchanges of text with a local program.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

use super::clock::Deadline;
use super::poll::{self, Watch};
use super::socket;

const UPGRADE: &str = "GET / HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\n\
    Connection: Upgrade\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\
    Sec-WebSocket-Version: 13\r\n\r\n";
const MAX_HEADER_BYTES: usize = 8 << 10;
const MAX_FRAME_BYTES: u64 = 16 << 20;
/// A frame's first byte: the last of its message, with text.
const WHOLE_TEXT: u8 = 0x81;
const MASKED: u8 = 0x80;
/// In place of a length, these say that one of two or of eight bytes follows.
const SHORT_LENGTH: u8 = 126;
const LONG_LENGTH: u8 = 127;

pub(crate) struct WebSocket {
    stream: UnixStream,
    /// The deadline for the whole exchange.
    deadline: Deadline,
}

impl WebSocket {
    pub(crate) fn connect(path: &Path, deadline: Deadline) -> io::Result<WebSocket> {
        let mut client = WebSocket { stream: socket::connect(path)?, deadline };
        socket::write_all(&client.stream, UPGRADE.as_bytes(), deadline)?;
        let mut header = Vec::new();
        while !header.ends_with(b"\r\n\r\n") && header.len() < MAX_HEADER_BYTES {
            header.extend(client.read(1)?);
        }
        if header.starts_with(b"HTTP/1.1 101") {
            Ok(client)
        } else {
            Err(io::Error::other("it refused the connection"))
        }
    }

    pub(crate) fn send(&mut self, text: &str) -> io::Result<()> {
        let length = u16::try_from(text.len()).map_err(io::Error::other)?;
        let mut frame = match length.to_be_bytes() {
            [0, low] if low < SHORT_LENGTH => vec![WHOLE_TEXT, MASKED | low],
            [high, low] => vec![WHOLE_TEXT, MASKED | SHORT_LENGTH, high, low],
        };
        // A mask of zeroes leaves the text as it is. Masks guard proxies, and there is none.
        frame.extend([0; 4].iter().chain(text.as_bytes()));
        socket::write_all(&self.stream, &frame, self.deadline)
    }

    /// What the next frame holds, whatever its kind.
    pub(crate) fn receive(&mut self) -> io::Result<Vec<u8>> {
        let number =
            |bytes: Vec<u8>| bytes.into_iter().fold(0, |sum, byte| sum << 8 | u64::from(byte));
        let length = match self.read(2)?.pop().unwrap_or_default() {
            SHORT_LENGTH => number(self.read(2)?),
            LONG_LENGTH => number(self.read(8)?),
            length => length.into(),
        };
        if length > MAX_FRAME_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        self.read(length as usize)
    }

    fn read(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let (mut bytes, mut filled) = (vec![0; length], 0);
        while let Some(rest) = bytes.get_mut(filled..).filter(|rest| !rest.is_empty()) {
            let watch = [Watch::Read(self.stream.as_fd())];
            if self.deadline.has_passed()
                || poll::wait_through_signals(&watch, self.deadline)?.is_none()
            {
                return Err(io::ErrorKind::TimedOut.into());
            }
            match self.stream.read(rest)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                count => filled += count,
            }
        }
        Ok(bytes)
    }
}
