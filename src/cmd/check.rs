//! `check`: what a pane shows. It is for diagnosis; an answer comes from `talk` or `result`.

use super::table::{Command, Operand, Opt};
use super::{Args, Context, TARGET, args};
use crate::error::{ERROR, Result};
use crate::mux::Extent;
use crate::object;
use crate::output::Output;
use crate::peer::identity::{IDENTITY_ERROR, Identity};

const MAX_LINES: i64 = i32::MAX as i64;
const MAX_BYTES: usize = 4 << 20;

static LINES: Opt = Opt::value("lines", "N", "Lines of history before the screen (default 100)");

pub(crate) static CHECK: Command = Command {
    name: "check",
    aliases: &["read"],
    summary: "Print what a pane shows",
    operands: &[TARGET, Operand::optional("LINES")],
    options: &[&LINES],
    storage_code: IDENTITY_ERROR,
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let target = args.operand(0)?;
    let lines = line_count(args)?.or(args.count(&LINES, 0..=MAX_LINES)?);
    let context = Context::for_one_call(args)?;
    let lines = lines.unwrap_or(context.settings()?.capture_lines());
    let capture = Extent::History(lines);
    let roster = context.roster_with_capture(target, capture)?;
    let pane = roster.resolve(target)?;
    super::warn_outside_tmux(&roster, pane, out);
    let output = roster.capture(pane, capture)?.text;
    if output.len() > MAX_BYTES {
        return Err(ERROR.error("The capture is over the limit of 4 MiB. Ask for fewer lines."));
    }
    let document = object! { "target": target, "pane": pane.id() }
        .with_some("identity", roster.identity_of(pane).map(Identity::names_json))
        .with("lines", lines)
        .with("output", &output);
    out.either(document, |out| {
        out.line(format!("─── {target} ({}) ───", pane.id()));
        out.body(&output);
    });
    Ok(())
}

/// The count that follows the target.
pub(crate) fn line_count(args: &Args) -> Result<Option<i64>> {
    args.optional_operand(1)?.map(|text| args::count("LINES", text, 0..=MAX_LINES)).transpose()
}
