//! The near side of a declared agent: its link's helper, and the process that serves one call.
//!
//! A call comes from a side that is not trusted. It gets the verbs and options that the tools have,
//! under the tools' own rules, as the one pane that its helper has named.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;

use super::Args;
use super::args::usage;
use super::table::{Command, Operand};
use crate::agent::tools::ToolLevel;
use crate::error::{Error, Result, USAGE_ERROR};
use crate::exchange::ask::{self, Asker};
use crate::exchange::{RESPONSE_ERROR, Request};
use crate::json::{Json, Object};
use crate::link::LINK_REFUSED;
use crate::link::declared::{COMMAND, KEY, STDERR, STDOUT, TOOL, TOOLS, near};
use crate::mcp::{self, McpSession};
use crate::mux::Endpoint;
use crate::object;
use crate::output::{Output, Stream};
use crate::peer::Roster;
use crate::peer::rights::NOT_ALLOWED;
use crate::program::TMT;
use crate::rpc::{RpcChannel, RpcMessage};
use crate::store::{STORAGE_ERROR, Store};
use crate::sys::clock::Deadline;
use crate::sys::poll::{self, Woken};
use crate::text::parse_digits;
use crate::tools::{self, Called, Tool, ToolUser, answering, asking, client};

pub(super) static HELPER: Command = Command {
    name: "declared",
    summary: "Keep the link of the agent that is declared in a pane",
    operands: &[Operand::required("PID")],
    hidden: true,
    run: Some(|args, _| {
        let pid = parse_digits(args.operand(0)?).ok_or_else(|| usage("That is no process."))?;
        near::run(&Store::locate()?, pid)
    }),
    ..Command::BLANK
};

pub(super) static ACT: Command = Command {
    name: "act",
    summary: "Serve one call of a declared agent, on stdin and stdout",
    operands: &[Operand::required("PANE")],
    hidden: true,
    run: Some(act),
    ..Command::BLANK
};

/// How much text goes in one message, so that it fits in a line however much of it is escaped.
const PIECE_BYTES: usize = 256 << 10;
const MAX_OPERANDS: usize = 100;
/// For the first message, and for each piece of output to be printed.
const PATIENCE_MS: u64 = 60_000;

/// The options that a declared agent may give a verb. `None` if it may not use the verb.
pub(super) fn options_of(verb: &str) -> Option<&'static [&'static str]> {
    Some(match verb {
        "ask" => &["expect", "any", "fresh", "detach", "timeout", "keep-waiting"],
        "await" => &["any", "timeout", "keep-waiting"],
        "reply" => &["receipt", "message", "progress", "failed"],
        "pending" => &["receipt", "part"],
        "cancel" | "result" => &[],
        _ => return None,
    })
}

fn act(args: &Args, _: &mut Output) -> Result<()> {
    let pane = Endpoint::parse(args.operand(0)?).ok_or_else(|| usage("That is no pane."))?;
    let cannot = |error: io::Error| LINK_REFUSED.error(format!("The call has ended: {error}."));
    let mut channel = RpcChannel::on_stdio().map_err(cannot)?;
    let RpcMessage::Call { id, method, params } = next_message(&mut channel).map_err(cannot)?
    else {
        return Ok(());
    };
    let key = params.get(KEY).and_then(Json::as_str);
    let mut client = ToolUser::in_pane(&pane, ToolLevel::Ask);
    client.invocation = client.invocation.over_link(key);
    if method == TOOLS {
        let session = McpSession::over_link(&Store::locate()?, client, &params);
        channel.respond(id, Ok(Json::Null));
        flush(&mut channel).map_err(cannot)?;
        return mcp::serve(session);
    }
    // The caller learns that its call has begun.
    relay(&mut channel, Stream::Stderr, "").map_err(cannot)?;
    let channel = Rc::new(RefCell::new(channel));
    let (relayed, is_kept) = (channel.clone(), params.get("isKept").is_some());
    let mut out = Output::relayed_by(Box::new(move |stream, text| {
        if is_kept { Ok(()) } else { relay(&mut relayed.borrow_mut(), stream, text) }
    }));
    let outcome = match method.as_str() {
        COMMAND => run_command(args, &client, &params, &mut out),
        TOOL => run_tool(&client, &params, &mut out),
        _ => Err(LINK_REFUSED.error("This version has no such call.")),
    };
    let may_pass =
        outcome.as_ref().is_err_and(|error| [STORAGE_ERROR, RESPONSE_ERROR].contains(&error.code));
    outcome.unwrap_or_else(|error| out.error(&error));
    let result = object! { "status": out.finish(), "mayPass": may_pass };
    let mut channel = channel.borrow_mut();
    channel.respond(id, Ok(result.into()));
    flush(&mut channel).map_err(cannot)
}

fn run_tool(client: &ToolUser, params: &Json, out: &mut Output) -> Result<()> {
    out.json = params.get("json") == Some(&true.into());
    let name =
        params.get("name").and_then(Json::as_str).filter(|name| ["reply", "team"].contains(name));
    let tool =
        name.and_then(Tool::named).ok_or_else(|| NOT_ALLOWED.error("That is no such tool."))?;
    let (store, none) = (Store::locate()?, Object::new().into());
    if let Called::Text(text) =
        tools::call(&store, client, tool, params.get("arguments").unwrap_or(&none))?
    {
        out.either(object! { "team": &text }, |out| out.line(&text));
    }
    Ok(())
}

fn run_command(own: &Args, client: &ToolUser, params: &Json, out: &mut Output) -> Result<()> {
    let (command, mut args) = read_command(own, params, out)?;
    args.invocation = client.invocation.clone();
    confine(command.name, &mut args, client)?;
    command.run.map_or(Ok(()), |run| run(&args, out)).map_err(|error| match error.code {
        STORAGE_ERROR => error.recode(command.storage_code),
        USAGE_ERROR => error.and(format!("See `{} help {}`.", own.program, command.name)),
        _ => error,
    })
}

fn read_command(own: &Args, params: &Json, out: &mut Output) -> Result<(&'static Command, Args)> {
    let malformed = || LINK_REFUSED.error("The call is malformed, so nothing was done.");
    let list = |key| params.get(key)?.as_array().filter(|list| list.len() <= MAX_OPERANDS);
    let verb = params.get("verb").and_then(Json::as_str).unwrap_or_default();
    let command = own.dialect.commands().find(|command| command.name == verb);
    let (command, allowed) = command.zip(options_of(verb)).ok_or_else(malformed)?;
    let mut args = Args::new(own.dialect);
    for operand in list("operands").ok_or_else(malformed)? {
        args.operands.push(operand.as_str().ok_or_else(malformed)?.into());
    }
    let mut refused = None;
    for option in list("options").ok_or_else(malformed)? {
        let Some([Json::String(long), Json::String(value)]) = option.as_array() else {
            return Err(malformed());
        };
        match (long.as_str(), allowed.iter().find(|option| *option == long)) {
            ("json", _) => out.json = true,
            // Diagnostics name paths.
            ("verbose" | "debug", _) => {}
            ("timeout", Some(long)) => {
                let left = params.get("timeoutMs").and_then(Json::as_i64);
                args.options
                    .push((long, left.map_or(value.clone(), |ms| format!("{ms}ms")).into()));
            }
            (_, Some(long)) => args.options.push((long, value.into())),
            (_, None) => refused = Some(long),
        }
    }
    match refused {
        Some(long) => Err(NOT_ALLOWED.error(format!(
            "An agent on another host cannot use --{long:.40}, so nothing was done. Leave it out."
        ))),
        None => Ok((command, args)),
    }
}

/// Refuses what the agent's tools could not do. Each operand becomes just what was checked.
fn confine(verb: &str, args: &mut Args, client: &ToolUser) -> Result<()> {
    let store = Store::locate()?;
    let mut operands: Vec<String> = args.operands_from(0)?.into_iter().map(String::from).collect();
    if matches!(verb, "reply" | "pending") {
        for operand in &mut operands {
            let own =
                asking::find(&store, operand)?.filter(|request| is_for(&store, client, request));
            *operand = own.ok_or_else(|| client::not_own(operand))?.id;
        }
    } else if !operands.is_empty() {
        let roster = client.roster(&store)?;
        let caller = client.identify(&roster)?;
        if verb == "ask" {
            let message = operands.pop();
            let is_pool = args.options.iter().any(|(long, _)| *long == "any");
            operands = targets(&roster, &caller, &operands, is_pool).map_err(as_commands)?;
            operands.extend(message);
        } else {
            for operand in &mut operands {
                *operand = asking::asked_by(&store, &caller, operand)?.id;
            }
        }
    }
    args.operands = operands.into_iter().map(Into::into).collect();
    Ok(())
}

/// The full names of those whom the tools would reach.
fn targets(
    roster: &Roster,
    caller: &Asker,
    given: &[String],
    is_pool: bool,
) -> Result<Vec<String>> {
    let given: Vec<&str> = given.iter().map(String::as_str).collect();
    let mut reached = if is_pool { client::pool(roster, caller, &given)? } else { Vec::new() };
    for text in given.iter().filter(|_| !is_pool) {
        reached.push(client::recipient(roster, caller, text)?);
    }
    let mut names = Vec::new();
    for to in reached {
        // `ask` also takes types and projects as targets, and must not read this name as one.
        let found = ask::resolve(roster, &[&to.label]).unwrap_or_default();
        if found.iter().any(|other| other.pane() != to.pane() && to.pane().is_some()) {
            return Err(client::out_of_reach(&to.given));
        }
        names.push(to.label);
    }
    Ok(names)
}

/// Whether a request is to this client. One to its name's earlier pane counts too, since a reply
/// may have been kept.
fn is_for(store: &Store, client: &ToolUser, request: &Request) -> bool {
    request.pane().is_some_and(|pane| client.is_in(pane))
        || client.roster(store).is_ok_and(|roster| {
            client.identify(&roster).is_ok_and(|caller| {
                let own = caller.identity.as_ref().map(|identity| identity.key);
                answering::is_recipient(&caller, request)
                    || (own.is_some() && own == request.to.identity)
            })
        })
}

fn as_commands(error: Error) -> Error {
    let command = format!("`{TMT} status`");
    error
        .code
        .error(error.message.replace("The team tool", &command).replace("the team tool", &command))
}

/// Stdout counts as written only once the caller has printed it.
fn relay(channel: &mut RpcChannel, stream: Stream, mut text: &str) -> io::Result<()> {
    if stream == Stream::Stderr {
        let params = object! { "text": Some(text).filter(|text| !text.is_empty()) }.into();
        channel.send(RpcMessage::Notification { method: STDERR.into(), params });
        return flush(channel);
    }
    while !text.is_empty() {
        let end = (1..=text.len().min(PIECE_BYTES)).rfind(|&end| text.is_char_boundary(end));
        let (piece, rest) = text.split_at(end.unwrap_or(text.len()));
        let params = object! { "text": piece }.into();
        channel.send(RpcMessage::Call { id: 1.into(), method: STDOUT.into(), params });
        next_message(channel)?;
        text = rest;
    }
    Ok(())
}

fn next_message(channel: &mut RpcChannel) -> io::Result<RpcMessage> {
    let deadline = Deadline::after_ms(PATIENCE_MS);
    loop {
        channel.flush()?;
        if let Some(message) = channel.receive().into_iter().next() {
            return message.map_err(|_| io::ErrorKind::InvalidData.into());
        }
        if channel.has_ended()
            || !matches!(poll::wait(&channel.watches(), deadline)?, Woken::Ready(_))
        {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
}

fn flush(channel: &mut RpcChannel) -> io::Result<()> {
    let deadline = Deadline::after_ms(PATIENCE_MS);
    loop {
        channel.flush()?;
        if channel.is_flushed() {
            return Ok(());
        }
        let mut watches = channel.watches();
        watches.retain(|watch| matches!(watch, poll::Watch::Write(_)));
        if !matches!(poll::wait(&watches, deadline)?, Woken::Ready(_)) {
            return Err(io::ErrorKind::TimedOut.into());
        }
    }
}
