//! `import`: bring identities, roles and preambles over from tmux-team.

use std::path::PathBuf;

use super::Args;
use super::table::{Command, Complete, Operand};
use crate::error::Result;
use crate::object;
use crate::output::Output;
use crate::peer::identity::IDENTITY_ERROR;
use crate::peer::identity::import::{self, Imported};
use crate::store::Store;

pub(crate) static IMPORT: Command = Command {
    name: "import",
    summary: "Copy identities, roles and preambles from a tmux-team.db",
    operands: &[Operand::optional("FILE").completing(Complete::File)],
    storage_code: IDENTITY_ERROR,
    run: Some(run),
    ..Command::BLANK
};

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let store = Store::locate()?;
    let source = args.raw_operand(0).map_or_else(|| import::default_source(&store), PathBuf::from);
    let Imported { identities, roles, preambles, skipped } = import::run(&store, &source)?;
    let counts = object! { "identities": identities, "roles": roles, "preambles": preambles };
    let document =
        object! { "source": source.as_path(), "imported": counts, "skipped": skipped.clone() };
    out.either(document, |out| {
        out.success(format!(
            "Copied from {}: identities {identities}, roles {roles}, preambles {preambles}",
            source.display()
        ));
        skipped.iter().for_each(|why| out.warn(why));
    });
    Ok(())
}
