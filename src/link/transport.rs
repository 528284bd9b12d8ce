//! The user's command that carries a link, and the words for what went wrong with it.

use std::fs::File;
use std::io::Read;
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Child, Command, Stdio};

use super::HOST_UNREACHABLE;
use crate::config::Host;
use crate::error::{Error, Result};
use crate::program::TMT;
use crate::sys::clock::Deadline;
use crate::sys::poll::{self, Watch};
use crate::sys::{descriptor, detach};
use crate::text::{sanitize, shell_word};

/// All that is ever added to the user's command.
const FAR_WORDS: [&str; 3] = [TMT, "link", "serve"];
/// A container inherits these, and they name what is on this side.
const OWN_VARIABLES: [&str; 3] = ["TMUX", "TMUX_PANE", "TMUX_TEAM_HOME"];
/// How much of the end of its stderr, or of a banner, is quoted.
const MAX_REMARK_BYTES: usize = 400;
/// How long a command gets to end by itself once its pipes have closed.
const EXIT_WAIT_MS: u64 = 200;
/// A shell's status for a command that it cannot find, or cannot run.
const NOT_RUN: [i32; 2] = [127, 126];

pub(super) struct Transport {
    pub(super) host: Host,
    child: Child,
    stderr: Option<File>,
    remarks: Vec<u8>,
}

impl Transport {
    /// Also gives its stdout and its stdin. It has no terminal, so it cannot prompt on ours.
    pub(super) fn start(host: &Host) -> Result<(Transport, File, File)> {
        let program = host.command.first().map_or("", String::as_str);
        let cannot = |error: std::io::Error| {
            unreachable(host, &format!("`{}` cannot be run: {error}.", sanitize::line(program)))
                .and(format!("Check hosts.{}.command in `{TMT} config`.", host.name))
        };
        let mut command = Command::new(program);
        command.args(host.command.iter().skip(1)).args(FAR_WORDS);
        for name in OWN_VARIABLES {
            command.env_remove(name);
        }
        // With no terminal ssh would ask in a window, again at every retry.
        if std::env::var_os("SSH_ASKPASS_REQUIRE").is_none() {
            command.env("SSH_ASKPASS_REQUIRE", "never");
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = detach::start_connected(&mut command).map_err(cannot)?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(cannot(std::io::ErrorKind::BrokenPipe.into()));
        };
        descriptor::set_nonblocking(stderr.as_fd());
        let stderr = Some(OwnedFd::from(stderr).into());
        let transport = Transport { host: host.clone(), child, stderr, remarks: Vec::new() };
        Ok((transport, OwnedFd::from(stdout).into(), OwnedFd::from(stdin).into()))
    }

    pub(super) fn watch(&self) -> Option<Watch<'_>> {
        self.stderr.as_ref().map(|pipe| Watch::Read(pipe.as_fd()))
    }

    pub(super) fn read_stderr(&mut self) {
        let mut bytes = [0; 4096];
        match self.stderr.as_mut().map(|pipe| pipe.read(&mut bytes)) {
            Some(Ok(0)) => self.stderr = None,
            Some(Ok(count)) => self.note(bytes.get(..count).unwrap_or_default()),
            Some(Err(_)) | None => {}
        }
    }

    /// Keeps the end of what it has said outside the protocol.
    pub(super) fn note(&mut self, bytes: &[u8]) {
        self.remarks.extend(bytes);
        self.remarks.drain(..self.remarks.len().saturating_sub(MAX_REMARK_BYTES));
    }

    pub(super) fn forget_remarks(&mut self) {
        self.remarks.clear();
    }

    /// Its exit status, if it ends with one in a moment.
    fn wait_for_exit(&mut self) -> Option<i32> {
        let deadline = Deadline::after_ms(EXIT_WAIT_MS);
        loop {
            let status = self.child.try_wait();
            self.read_stderr();
            match status {
                Ok(None) if !deadline.has_passed() => {}
                status => return status.ok()??.code(),
            }
            poll::sleep_through_signals(Deadline::after_ms(1));
        }
    }

    /// For one that has closed its output before the greeting.
    pub(super) fn never_greeted(&mut self) -> Error {
        let status = self.wait_for_exit();
        let remarks = String::from_utf8_lossy(&self.remarks).to_lowercase();
        let is_missing = status.is_some_and(|status| NOT_RUN.contains(&status))
            || (remarks.contains(TMT)
                && ["not found", "no such file"].iter().any(|words| remarks.contains(words)));
        if is_missing {
            return self.failure(&format!("{TMT} cannot be run there")).and(format!(
                "Copy the static build of {TMT} (this one is {}) to a directory on that \
                 command's PATH, such as /usr/local/bin.",
                detach::own_executable().display()
            ));
        }
        if remarks.contains("unknown command") {
            return self.failure(&format!("its {TMT} is too old for links")).and("Upgrade it.");
        }
        let how = status.map(|status| format!(" with status {status}")).unwrap_or_default();
        self.failure(&format!("its command ended{how}")).and(self.try_by_hand())
    }

    pub(super) fn dropped(&mut self) -> Error {
        self.wait_for_exit();
        self.failure("the link was dropped")
    }

    pub(super) fn try_by_hand(&self) -> String {
        let words: Vec<String> = self.host.command.iter().map(|word| shell_word(word)).collect();
        let command = sanitize::line(&words.join(" "));
        format!("`{command} {TMT} version` must work with no prompt for a password or a host key.")
    }

    /// `what` is a clause, which its last words are quoted after.
    pub(super) fn failure(&self, what: &str) -> Error {
        let remarks = String::from_utf8_lossy(&self.remarks);
        let remarks = sanitize::line(&remarks.split_whitespace().collect::<Vec<_>>().join(" "));
        let quoted = if remarks.is_empty() { remarks } else { format!(" (\"{remarks}\")") };
        unreachable(&self.host, &format!("{what}{quoted}."))
    }
}

fn unreachable(host: &Host, why: &str) -> Error {
    HOST_UNREACHABLE.error(format!("The host {} is unreachable: {why}", host.name))
}

impl Drop for Transport {
    fn drop(&mut self) {
        // If it was reaped along with a helper, its pid may be another's by now.
        if matches!(self.child.try_wait(), Ok(None)) {
            detach::end(&mut self.child);
        }
    }
}
