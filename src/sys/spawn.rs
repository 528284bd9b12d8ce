//! Other programs, run directly and never without a deadline.

use std::cell::{Cell, RefCell};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::clock::Deadline;
use super::descriptor::{self, Watch, is_transient, read_some};

/// A program that was started and may still be waiting for its input.
pub struct RunningProgram(Child);

/// How long a program that has printed its sentinel gets to end by itself.
const EXIT_WAIT_MS: u64 = 200;
/// A program that is kept for later calls is ended before a wait of more than this.
const KEEP_THROUGH: Duration = Duration::from_millis(1200);

thread_local! {
    /// Programs that have printed their sentinel, and that nobody has waited for yet.
    static ENDING: RefCell<Vec<RunningProgram>> = const { RefCell::new(Vec::new()) };
    static END_KEPT: Cell<Option<fn()>> = const { Cell::new(None) };
}

#[derive(Debug)]
pub struct Finished {
    pub success: bool,
    /// The program printed the sentinel, and may still be running.
    pub(crate) at_sentinel: bool,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

#[derive(Debug)]
pub enum RunError {
    /// The program never ran, so it did nothing.
    NotStarted(io::Error),
    TimedOut,
    TooMuchOutput,
    Io(io::Error),
}

/// Starts a program in a process group of its own, where a Ctrl-C meant for us cannot reach it.
pub fn start(command: &mut Command) -> Result<RunningProgram, RunError> {
    descriptor::assert_may_wait();
    ENDING.with_borrow_mut(|all| all.retain_mut(RunningProgram::is_running));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    command.spawn().map(RunningProgram).map_err(RunError::NotStarted)
}

/// Names the function that ends the programs which are kept running for later calls.
pub(crate) fn end_kept_with(end: fn()) {
    END_KEPT.set(Some(end));
}

/// Ends and waits for every program, so that none stays a zombie or becomes an orphan.
pub fn collect() {
    if let Some(end_kept) = END_KEPT.take() {
        end_kept();
    }
    collect_ending();
}

pub(super) fn before_wait(deadline: Deadline) {
    if deadline.remaining() > KEEP_THROUGH { collect() } else { collect_ending() }
}

fn collect_ending() {
    for running in ENDING.take() {
        let _ = running.finish(b"", 1 << 20, Deadline::after_ms(EXIT_WAIT_MS));
    }
}

impl RunningProgram {
    /// Feeds the program its input and collects up to `limit` bytes of output. Signals do not end
    /// this.
    pub fn finish(
        mut self,
        input: &[u8],
        limit: usize,
        deadline: Deadline,
    ) -> Result<Finished, RunError> {
        self.read_until(None, input, limit, deadline)
    }

    /// Leaves the program to end by itself. A sixth of a tmux client's time is its exit, which then
    /// overlaps with our next step.
    pub(crate) fn let_end(self) {
        ENDING.with_borrow_mut(|all| all.push(self));
    }

    /// Feeds the program its input, and collects output up to the sentinel or the program's end.
    pub(crate) fn read_until(
        &mut self,
        sentinel: Option<&str>,
        mut input: &[u8],
        limit: usize,
        deadline: Deadline,
    ) -> Result<Finished, RunError> {
        let mut stdin = self.0.stdin.take();
        if input.is_empty() {
            stdin = None;
        }
        let (mut out, mut err) = (self.0.stdout.take(), self.0.stderr.take());
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        stdin.iter().for_each(|pipe| descriptor::set_nonblocking(pipe.as_fd()));
        // Only stderr's end marks the program's end: a tmux client hands its stdin and stdout to
        // the server, which holds them for as long as it is stopped.
        loop {
            let watches = [
                stdin.as_ref().map(|pipe| Watch::Write(pipe.as_fd())),
                out.as_ref().map(|pipe| Watch::Read(pipe.as_fd())),
                err.as_ref().map(|pipe| Watch::Read(pipe.as_fd())),
            ];
            let open: Vec<Watch> = watches.iter().flatten().copied().collect();
            let until = if err.is_some() { deadline } else { Deadline::after_ms(0) };
            let ready = descriptor::wait_through_signals(&open, until).map_err(RunError::Io)?;
            let slot = ready.and_then(|n| (0..3).filter(|&slot| watches[slot].is_some()).nth(n));
            match (slot, &mut stdin, &mut out, &mut err) {
                (Some(0), Some(pipe), _, _) => {
                    input = match pipe.write(input) {
                        Ok(count) => input.get(count..).unwrap_or_default(),
                        Err(error) if is_transient(&error) => input,
                        // The program stopped reading; its status and output say why.
                        Err(_) => &[],
                    };
                    stdin.take_if(|_| input.is_empty());
                }
                (Some(1), _, Some(pipe), _) => {
                    let more = read_some(pipe, &mut stdout).map_err(RunError::Io)?;
                    out.take_if(|_| !more);
                }
                (Some(_), _, _, Some(pipe)) => {
                    let more = read_some(pipe, &mut stderr).map_err(RunError::Io)?;
                    err.take_if(|_| !more);
                }
                (_, _, _, None) => break,
                _ => return Err(RunError::TimedOut),
            }
            if stdout.len().max(stderr.len()) > limit {
                return Err(RunError::TooMuchOutput);
            }
            if sentinel.is_some_and(|ending| stdout.ends_with(ending.as_bytes())) {
                (self.0.stdout, self.0.stderr) = (out, err);
                return Ok(Finished { success: true, at_sentinel: true, stdout, stderr });
            }
        }
        Ok(Finished { success: self.reap(deadline)?, at_sentinel: false, stdout, stderr })
    }

    fn is_running(&mut self) -> bool {
        matches!(self.0.try_wait(), Ok(None))
    }

    /// Waits for the program to exit. Its descriptors close a moment before it can be reaped.
    fn reap(&mut self, deadline: Deadline) -> Result<bool, RunError> {
        let mut pause = Duration::from_micros(20);
        loop {
            if let Some(status) = self.0.try_wait().map_err(RunError::Io)? {
                return Ok(status.success());
            }
            if deadline.has_passed() {
                return Err(RunError::TimedOut);
            }
            descriptor::sleep_through_signals(Deadline::after(pause).min(deadline));
            pause *= 2;
        }
    }
}

impl Drop for RunningProgram {
    fn drop(&mut self) {
        // If the program was reaped along with a helper, its pid may be another process's by now.
        if self.is_running() {
            let _ = self.0.kill();
            let _ = self.0.wait();
        }
    }
}

#[cfg(all(test, debug_assertions))]
mod tests {
    #[test]
    #[should_panic(expected = "inside a store transaction")]
    fn a_program_is_not_started_inside_a_transaction() {
        let _inside = crate::sys::descriptor::NoWait::begin();
        let _ = super::start(&mut std::process::Command::new("true"));
    }
}
