//! talking-stick's commands that we do not have, each answered with what to do instead.

use crate::cmd::table::{Command, Operand, Opt};
use crate::program::TMT;
use crate::room::codes::NOT_SUPPORTED;

use super::context::{AGENT, IN, TEXT};

const LEFT_OUT: Command = Command {
    operands: &[Operand::optional("ARGUMENT").repeating()],
    hidden: true,
    ..Command::BLANK
};

pub(crate) static UP: Command = Command {
    name: "up",
    summary: "Not supported",
    options: &[&Opt::value("agents", "LIST", ""), &Opt::flag("print", ""), &IN, &AGENT, &TEXT],
    run: Some(|_, _| {
        Err(NOT_SUPPORTED.error(format!(
            "`up` is not supported: {TMT} opens no panes for a room. Start each agent in a pane \
             yourself and ask it to join, then run `{TMT} room chat`."
        )))
    }),
    ..LEFT_OUT
};

pub(crate) static SELF_UPDATE: Command = Command {
    name: "self-update",
    summary: "Not supported",
    options: &[&IN, &AGENT, &TEXT],
    run: Some(|_, _| {
        Err(NOT_SUPPORTED.error(format!(
            "`self-update` is not supported: {TMT} never uses the network. Update it the way you \
             installed it, then run `{TMT} install`."
        )))
    }),
    ..LEFT_OUT
};
