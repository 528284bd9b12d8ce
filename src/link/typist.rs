//! The far side's helper that makes and types new requests.
//!
//! A link's end can be killed with its connection, and a paste that is cut off is never tried
//! again. So it is done in a session of its own, which finishes the request that it has begun. It
//! lasts as long as the link, so that a request costs no start of a program.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, ChildStdout, Command, Stdio};

use super::LINK_REFUSED;
use super::message::{self, Incoming, RemoteError};
use super::mirror::Mirror;
use crate::error::{Error, Result};
use crate::exchange::helpers::{self, GRACE_MS};
use crate::json::{Json, Object};
use crate::peer::Invocation;
use crate::program::TMT;
use crate::rpc::RpcMessage;
use crate::store::Store;
use crate::sys::clock::Deadline;
use crate::sys::poll::{self, Watch, Woken};
use crate::sys::{detach, spawn};

/// The far end's hold on it. It takes an offer a line, and answers each before the next.
pub(super) struct Typist {
    offers: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl Typist {
    /// It gets the far end's lock as its stderr, so that the next far end waits for both.
    pub(super) fn start(name: &str, lock: &File) -> Result<Typist> {
        let mut command = Command::new(detach::own_executable());
        command.arg0(TMT).args(["link", "type", name]).stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(lock.try_clone().map_err(failed)?);
        let child = detach::start_connected(&mut command).map_err(failed)?;
        let (offers, answers) = child
            .stdin
            .zip(child.stdout)
            .ok_or_else(|| failed(io::ErrorKind::BrokenPipe.into()))?;
        Ok(Typist { offers, answers: BufReader::new(answers) })
    }

    /// As [`Mirror::serve`] does for `ask`.
    pub(super) fn ask(&mut self, offer: &Json) -> Result<Result<Object, Error>> {
        let mut line = String::new();
        self.offers.write_all((offer.compact() + "\n").as_bytes()).map_err(failed)?;
        self.answers.read_line(&mut line).map_err(failed)?;
        match RpcMessage::parse(line.as_bytes()).ok().and_then(Incoming::of) {
            Some(Incoming::Answer { result, .. }) => {
                Ok(result.map(|_| Object::new()).map_err(RemoteError::into_error))
            }
            _ => Err(failed(io::ErrorKind::UnexpectedEof.into())),
        }
    }
}

fn failed(error: io::Error) -> Error {
    LINK_REFUSED
        .error(format!("The helper that types has failed: {error}. See `{TMT} doctor` there."))
}

pub(crate) fn run(store: &Store, invocation: &Invocation, name: &str) -> Result<()> {
    let (mut mirror, stdin) = (Mirror::new(store, invocation, name), io::stdin());
    for line in stdin.lock().lines() {
        // A line that was cut off is no offer.
        let Some(offer) = line.ok().and_then(|line| Json::parse(&line).ok()) else { break };
        let answer = message::answer(0, mirror.serve("ask", &offer)?).into_line();
        let _ = poll::write_all(io::stdout().as_fd(), answer.as_bytes());
        // Its tmux client is kept only while offers follow each other.
        let next = poll::wait(&[Watch::Read(stdin.as_fd())], Deadline::after_ms(GRACE_MS as u64));
        if matches!(next, Ok(Woken::TimedOut)) {
            spawn::collect();
        }
        detach::reap_helpers();
    }
    helpers::restart(store);
    Ok(())
}
