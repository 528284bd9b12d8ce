//! `completion`: shell completion, from the command table.
//!
//! Each shell's script only hands the line to the hidden `complete` command and shows what that
//! prints, so there is one implementation and it cannot fall behind the program.

mod line;
mod offer;

use crate::cmd::Args;
use crate::cmd::table::{Command, Complete, JSON_UNSUPPORTED, Operand};
use crate::error::Result;
use crate::output::Output;
use crate::program::TMT;
use line::TypedLine;
use offer::Completions;

pub(crate) static COMPLETION: Command = Command {
    name: "completion",
    summary: "Print the completion script for a shell",
    operands: &[Operand::optional("SHELL").completing(Complete::Words(&["bash", "zsh", "fish"]))],
    refuses_json: Some(JSON_UNSUPPORTED),
    run: Some(script),
    ..Command::BLANK
};

fn script(args: &Args, out: &mut Output) -> Result<()> {
    let script = match args.optional_operand(0)? {
        Some("bash") => include_str!("script.bash"),
        Some("zsh") => include_str!("script.zsh"),
        Some("fish") => include_str!("script.fish"),
        _ => {
            "Add the line for your shell to its start-up file:\n  \
             bash  ~/.bashrc                    eval \"$(@NAME@ completion bash)\"\n  \
             zsh   ~/.zshrc, after compinit     eval \"$(@NAME@ completion zsh)\"\n  \
             fish  ~/.config/fish/config.fish   @NAME@ completion fish | source\n"
        }
    };
    let names = if TMT == "tmt" { "tmt tmux-team" } else { TMT };
    out.exact(&script.replace("@NAMES@", names).replace("@NAME@", TMT));
    Ok(())
}

/// Prints `files`, `directories` or `words`, and after that a line for each word.
pub(crate) static COMPLETE: Command = Command {
    name: "complete",
    summary: "Say what can follow a command line",
    operands: &[Operand::required("SHELL"), Operand::required("LINE"), Operand::optional("WORD")],
    hidden: true,
    verbatim: true,
    run: Some(complete),
    ..Command::BLANK
};

fn complete(args: &Args, out: &mut Output) -> Result<()> {
    let (shell, text) = (args.operand(0)?, args.operand(1)?);
    let line = TypedLine::split(text);
    let (kind, words) = match offer::after(&line, args) {
        Completions::Files => ("files", None),
        Completions::Directories => ("directories", None),
        Completions::Words { option, candidates } => ("words", Some((option, candidates))),
    };
    out.line(kind);
    let Some((option, candidates)) = words else { return Ok(()) };
    // Bash replaces only what follows the last `=`, `:` or quote, and quotes nothing itself.
    let replaced = args.optional_operand(2)?.unwrap_or_default();
    let kept = TypedLine::split(text.strip_suffix(replaced).unwrap_or(text)).current;
    for (word, help) in candidates {
        let whole = format!("{option}{word}");
        out.line(match shell {
            "bash" => match whole.strip_prefix(&kept) {
                Some(rest) => line.quoted(rest),
                None => continue,
            },
            "zsh" => {
                let colon = if help.is_empty() { "" } else { ":" };
                format!("{}{colon}{help}", word.replace('\\', r"\\").replace(':', r"\:"))
            }
            _ => format!("{whole}\t{help}"),
        });
    }
    Ok(())
}
