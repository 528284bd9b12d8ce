//! tmux-talk's six subcommands, in its own spelling: its addresses come before our names, a window
//! means its pane 1, output is bare, and every failure exits 1.

use crate::cmd::args::usage;
use crate::cmd::body::{TextRules, TextSource};
use crate::cmd::panes::PaneRow;
use crate::cmd::table::{Command, Dialect, Group, Operand};
use crate::cmd::tell::Letter;
use crate::cmd::{Args, Context, TARGET, check, idle, panes, wait};
use crate::error::Result;
use crate::mux::{Detail, Extent, Pane};
use crate::output::Output;
use crate::peer::Roster;
use crate::peer::resolve::DefaultPane;
use crate::sys::clock::Deadline;
use crate::text::{duration, sanitize, shell_word};

pub(crate) static DIALECT: Dialect = Dialect {
    program: "tmux-talk",
    summary: "Talks to another program in a tmux pane",
    groups: &[&Group {
        title: "Commands",
        commands: &[&LIST, &WHOAMI, &SEND, &READ_SCREEN, &WAIT, &IDLE],
    }],
    leading: &[],
    choose_format: None,
    report: |out, error| {
        out.error(error);
        out.status = 1;
    },
};

const TEXT_ONLY: Command =
    Command { refuses_json: Some(crate::cmd::table::JSON_UNSUPPORTED), ..Command::BLANK };

static LIST: Command =
    Command { name: "list", summary: "List every pane", run: Some(list), ..TEXT_ONLY };

fn list(args: &Args, out: &mut Output) -> Result<()> {
    let context = Context::of(args)?;
    let roster = context.roster(Detail::Full)?;
    for PaneRow { pane, agent, activity, .. } in panes::survey(&context.store, &roster, None)? {
        let (command, state) = (agent.unwrap_or(&pane.command), activity.word());
        for place in &pane.places {
            let (address, window) = (place.address(), &place.window_name);
            let line = format!(
                "{address}  cmd={command}  state={state}  window={window}  path={}",
                pane.cwd
            );
            out.line(sanitize::line(&line));
        }
    }
    Ok(())
}

static WHOAMI: Command = Command {
    name: "whoami",
    summary: "Print this pane's address",
    run: Some(whoami),
    ..TEXT_ONLY
};

fn whoami(args: &Args, out: &mut Output) -> Result<()> {
    out.line(Context::of(args)?.roster_in_pane()?.caller()?.address());
    Ok(())
}

static SEND: Command = Command {
    name: "send",
    summary: "Send a message, saying who it is from and how to reply",
    operands: &[TARGET, Operand::required("MESSAGE").repeating()],
    verbatim: true,
    run: Some(send),
    ..TEXT_ONLY
};

fn send(args: &Args, _: &mut Output) -> Result<()> {
    args.invocation.claim()?;
    let message = TextSource::choose(args, args.words_from(1), &TextRules::MESSAGE)?
        .read(&TextRules::MESSAGE)?;
    at_target(args, |context, roster, pane| {
        let from = roster.caller()?.address();
        let to_reply = format!("Use /tmux-talk send {}", shell_word(&from));
        // Scripts keep stdout for the answer, so the line of success is dropped. Warnings still show.
        Letter { from, message, to_reply }.send(context, roster, pane, args, &mut Output::default())
    })
}

static READ_SCREEN: Command = Command {
    name: "read-screen",
    summary: "Print a pane's screen, after this many lines of its history (default 200)",
    operands: &[TARGET, Operand::optional("LINES")],
    run: Some(read_screen),
    ..TEXT_ONLY
};

fn read_screen(args: &Args, out: &mut Output) -> Result<()> {
    let lines = check::line_count(args)?.unwrap_or(200);
    at_target(args, |_, roster, pane| {
        // Scripts count these lines to find what is new, and new text fills the blank rows first.
        out.body(roster.capture(pane, Extent::History(lines))?.text.trim_end_matches('\n'));
        Ok(())
    })
}

static WAIT: Command = Command {
    name: "wait",
    summary: "Wait until a pane is idle (default 120 seconds)",
    operands: &[TARGET, Operand::optional("TIMEOUT")],
    run: Some(wait),
    ..TEXT_ONLY
};

fn wait(args: &Args, _: &mut Output) -> Result<()> {
    let timeout = args.optional_operand(1)?.map_or(Some(wait::DEFAULT_TIMEOUT), duration::parse);
    let timeout = timeout.ok_or_else(|| usage("TIMEOUT is a number of seconds."))?;
    let (target, deadline) = (args.operand(0)?, Deadline::after(timeout));
    at_target(args, |context, _, pane| {
        wait::until_idle(&context.store, &[(target, pane)], false, timeout, deadline).map(drop)
    })
}

static IDLE: Command = Command {
    name: "idle",
    summary: "Exit 0 if a pane is idle, and 1 if it is not",
    operands: &[TARGET],
    run: Some(|args, out| {
        at_target(args, |context, roster, pane| {
            idle::answer(&context.store, roster, pane, out).map(drop)
        })
    }),
    ..TEXT_ONLY
};

fn at_target(args: &Args, work: impl FnOnce(&Context, &Roster, &Pane) -> Result<()>) -> Result<()> {
    let (target, context) = (args.operand(0)?, Context::of(args)?);
    let mut roster = context.roster(Detail::Basic)?;
    roster.default_pane = DefaultPane::One;
    let pane = roster.resolve_address(target).or_else(|_| roster.resolve(target))?;
    work(&context, &roster, pane)
}
