//! On a host: the verbs of a declared agent run on the near side, and print here.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use super::args::usage;
use super::body::{FILE, STDIN, TextRules, TextSource};
use super::table::{Command, Opt};
use super::{Args, declared, reply};
use crate::error::{INTERRUPTED, Result};
use crate::json::{Json, Object};
use crate::link::declared::caller::{self, ForwardedCall, Heard};
use crate::link::declared::guest::Guest;
use crate::link::declared::{COMMAND, KEY, STDERR, STDOUT, TOOL};
use crate::object;
use crate::output::Output;
use crate::rpc::RpcMessage;
use crate::store::{Home, STORAGE_ERROR, Store};
use crate::sys::clock::{Deadline, millis};
use crate::sys::poll::{self, Woken};
use crate::sys::{random, signals};
use crate::text::sanitize;

static TIMEOUT: Opt = Opt::value("timeout", "TIME", "");
static RECEIPT: Opt = Opt::value("receipt", "RECEIPT", "");
/// The verbs that show a declared agent only its team.
const LISTS: [&str; 2] = ["status", "list"];
/// How long stdin may take for an `ask` with no timeout.
const STDIN_WITHIN: Duration = Duration::from_secs(180);

/// Whether the caller is a declared agent, whose command has then been run.
pub(crate) fn run(command: &Command, args: &Args, out: &mut Output) -> Result<bool> {
    let is_list = LISTS.contains(&command.name);
    if !is_list && declared::options_of(command.name).is_none() {
        return Ok(false);
    }
    let Ok(store) = Store::locate() else { return Ok(false) };
    let receipt = args.raw(&RECEIPT).and_then(|receipt| receipt.to_str());
    let Some(guest) = Guest::calling(&store, &args.invocation, receipt)? else { return Ok(false) };
    let (started, timeout) = (Instant::now(), args.timeout(&TIMEOUT)?);
    let (method, params) = match is_list {
        true => (TOOL, object! { "name": "team", "json": out.json }),
        false => (COMMAND, describe(command, args, timeout)?),
    };
    let call = Forwarded {
        home: store.home(),
        method,
        params: params.with(KEY, random::hex::<16>()),
        ends_at: timeout.map_or(Deadline::Never, |timeout| Deadline::At(started + timeout)),
        is_reply: command.name == "reply",
        stdout: String::new(),
        stderr: Vec::new(),
    };
    call.run(ForwardedCall::new(store.home(), guest), out).map(|()| true)
}

/// The command as a message for the near side, with the text in place of a file or stdin.
fn describe(command: &Command, args: &Args, timeout: Option<Duration>) -> Result<Object> {
    let mut operands: Vec<String> = args.operands_from(0)?.into_iter().map(String::from).collect();
    let mut options = Vec::new();
    let is_source = |long| [FILE.long, STDIN.long, reply::MESSAGE.long].contains(&long);
    for (long, value) in args.options.iter().filter(|(long, _)| !is_source(*long)) {
        let value = value.to_str().ok_or_else(|| usage(format!("--{long} is not valid UTF-8.")))?;
        options.push(vec![long, value]);
    }
    let text = match command.name {
        "reply" => Some(reply::source(args)?.read(&reply::BODY)?),
        "ask" if args.has(&FILE) || args.has(&STDIN) => {
            let source = TextSource::choose(args, None::<&str>, &TextRules::MESSAGE)?;
            operands
                .push(source.read_within(&TextRules::MESSAGE, timeout.unwrap_or(STDIN_WITHIN))?);
            // With --detach, the timeout was only for stdin.
            let is_detached = options.iter().any(|option| option.first() == Some(&"detach"));
            options.retain(|option| !(is_detached && option.first() == Some(&TIMEOUT.long)));
            None
        }
        _ => None,
    };
    options.extend(text.as_deref().map(|text| vec![reply::MESSAGE.long, text]));
    Ok(object! { "verb": command.name, "operands": operands, "options": options })
}

struct Forwarded<'a> {
    home: &'a Home,
    method: &'static str,
    params: Object,
    ends_at: Deadline,
    is_reply: bool,
    /// What has been printed, which a command that is run again prints again.
    stdout: String,
    stderr: Vec<String>,
}

impl Forwarded<'_> {
    fn run(mut self, mut caller: ForwardedCall, out: &mut Output) -> Result<()> {
        signals::catch();
        let patience = if self.is_reply { caller::REPLY_WAITS } else { caller::LINK_WAITS };
        let mut give_up_at = Deadline::after(patience).min(self.ends_at);
        let (mut tries, mut position) = (0, 0);
        loop {
            let all = caller.step();
            for heard in all
                .map_err(|error| STORAGE_ERROR.cannot("make a FIFO in", self.home.path(), error))?
            {
                match heard {
                    Heard::Connected => {
                        caller.send(self.message(tries > 0));
                        (tries, position) = (tries + 1, 0);
                    }
                    Heard::Message(RpcMessage::Response { outcome, .. }) => {
                        let status = outcome.ok().and_then(|result| result.get("status")?.as_i64());
                        out.status = status.and_then(|code| u8::try_from(code).ok()).unwrap_or(1);
                        return Ok(());
                    }
                    Heard::Message(message) => {
                        // The command has begun on the near side, and its own timeout ends it.
                        if !self.is_reply {
                            give_up_at = Deadline::after(
                                self.ends_at.remaining().saturating_add(caller::REPLY_WAITS),
                            );
                        }
                        self.print(message, &mut position, &mut caller, out)?;
                    }
                    Heard::Lost => {
                        give_up_at = give_up_at.min(Deadline::after(patience)).min(self.ends_at);
                    }
                }
            }
            if give_up_at.has_passed() {
                return self.without_link(&caller.guest, tries > 0, out);
            }
            if let Ok(Woken::Interrupted) =
                poll::wait(&caller.watches(), caller.due().min(give_up_at))
            {
                return Err(INTERRUPTED.error("Interrupted.").and(caller::MAY_BE_MADE));
            }
        }
    }

    fn message(&self, is_again: bool) -> RpcMessage {
        let left = Some(self.ends_at).filter(|at| is_again && *at != Deadline::Never);
        let left = left.map(|at| millis(at.remaining()).max(1));
        let params = self.params.clone().with_some("timeoutMs", left).into();
        RpcMessage::Call { id: 1.into(), method: self.method.into(), params }
    }

    /// `position` is how much of [`Self::stdout`] the present try has printed again.
    fn print(
        &mut self,
        message: RpcMessage,
        position: &mut usize,
        caller: &mut ForwardedCall,
        out: &mut Output,
    ) -> Result<()> {
        let text_in = |params: &Json| params.get("text").and_then(Json::as_str).map(String::from);
        match message {
            RpcMessage::Notification { method, params } if method == STDERR => {
                if let Some(text) = text_in(&params).filter(|text| !self.stderr.contains(text)) {
                    out.stderr_line(text.strip_suffix('\n').unwrap_or(&text));
                    self.stderr.push(text);
                }
            }
            RpcMessage::Call { id, method, params } if method == STDOUT => {
                let text = text_in(&params).unwrap_or_default();
                let printed = self.stdout.get(*position..).unwrap_or_default();
                if printed.starts_with(&text) {
                    *position += text.len();
                } else {
                    let is_terminal = io::stdout().is_terminal();
                    out.exact(&if is_terminal { sanitize::lines(&text) } else { text.clone() });
                    out.flush()?;
                    self.stdout += &text;
                    *position = self.stdout.len();
                }
                caller.send(RpcMessage::Response { id, outcome: Ok(Json::Null) });
            }
            _ => {}
        }
        Ok(())
    }

    fn without_link(self, guest: &Guest, was_sent: bool, out: &mut Output) -> Result<()> {
        if !self.is_reply {
            let what =
                if was_sent { caller::MAY_BE_MADE } else { "Nothing was done. Try again later." };
            return Err(caller::link_down(what));
        }
        let request =
            self.params.get("operands").and_then(|operands| operands.as_array()?.first()).cloned();
        caller::keep(self.home, guest, self.method, self.params.into())?;
        out.either(object! { "status": "kept", "requestId": request }, |out| {
            out.success(caller::KEPT)
        });
        Ok(())
    }
}
