//! `type`: keystrokes into a pane, with no look at what it is doing.

use super::body::{FILE, STDIN, TextRules, TextSource};
use super::last::REFERENCE;
use super::table::{Command, Operand, Opt};
use super::{Args, Context};
use crate::error::Result;
use crate::json::Object;
use crate::mux::Detail;
use crate::object;
use crate::output::Output;
use crate::relay::message::MAX_CHARS;
use crate::relay::{self, NAMES_FIRST, Resolve};
use crate::send::typing::{self, GuardLevel, Submit, TypingPolicy};

const TEXT: TextRules = TextRules { noun: "text", ..TextRules::MESSAGE };

static NO_ENTER: Opt = Opt::flag("no-enter", "Do not press Enter after the text");

pub(crate) const TYPE_ENTRY: Command = Command {
    name: "type",
    summary: "Type into a pane with no checks, even over a dialog or a draft",
    operands: &[REFERENCE, Operand::optional("TEXT")],
    options: &[&STDIN, &FILE, &NO_ENTER],
    run: Some(run),
    ..Command::BLANK
};

pub(crate) static TYPE: Command = TYPE_ENTRY;

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let (document, label) = send(args, NAMES_FIRST, out)?;
    out.either(document, |out| out.success(format!("Typed into {label}")));
    Ok(())
}

/// Gives the document, and what to call the pane in a sentence.
pub(crate) fn send(args: &Args, resolve: Resolve, out: &mut Output) -> Result<(Object, String)> {
    let reference = args.operand(0)?;
    let text = relay::stripped(&TextSource::choose(args, args.raw_operand(1), &TEXT)?.read(&TEXT)?);
    let chars = relay::chars(&text);
    if chars == 0 {
        let message = "The text is empty, or only control characters. Give something to type.";
        return Err(TEXT.invalid.error(message));
    }
    if chars > MAX_CHARS {
        let message = format!("The text is over {MAX_CHARS} characters. Send it in parts.");
        return Err(TEXT.too_large.error(message));
    }
    let context = Context::of(args)?;
    let delay = context.settings()?.paste_enter_delay();
    let roster = context.roster(Detail::Basic)?;
    let target = resolve(&roster, reference)?;
    let pane = target.pane.id();
    target.echo(pane).into_iter().for_each(|line| out.stderr_line(line));

    let enter = !args.has(&NO_ENTER);
    let submit = if enter { Submit::After(delay) } else { Submit::Never };
    let policy = TypingPolicy { guard: GuardLevel::Raw, submit };
    let sent = typing::send(context.store.home(), &roster.recipient(target.pane), &text, policy)?;
    sent.warnings.iter().for_each(|warning| out.warn(warning));
    let document = object! {
        "status": "typed",
        "paneId": pane,
        "chars": chars,
        "enter": enter,
        "resolution": target.to_json(),
    };
    Ok((document, roster.label(target.pane)))
}
