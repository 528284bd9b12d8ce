//! `panes`: every pane, with its agent and what that is doing.

use super::table::Command;
use super::{Args, Context, TARGET};
use crate::error::Result;
use crate::json::Json;
use crate::mux::{self, Detail, Extent, Pane};
use crate::object;
use crate::output::Output;
use crate::peer::Roster;
use crate::peer::status::{Activity, Observer};
use crate::store::Store;

pub static PANES: Command = Command {
    name: "panes",
    summary: "List every pane with its name, agent, state and directory",
    operands: &[TARGET.or_none()],
    run: Some(run),
    ..Command::BLANK
};

pub struct Row<'a> {
    pub pane: &'a Pane,
    pub name: Option<&'a str>,
    pub agent: Option<&'static str>,
    pub activity: Activity,
    pub is_caller: bool,
}

fn run(args: &Args, out: &mut Output) -> Result<()> {
    let context = Context::open()?;
    let roster = context.roster(Detail::Full)?;
    let only = args.optional_operand(0)?.map(|target| roster.resolve(target)).transpose()?;
    let rows = survey(&context.store, &roster, only)?;
    let entry = |it: &Row| {
        object! {
            "pane": it.pane.id(),
            "address": it.pane.address(),
            "name": it.name,
            "agent": it.agent,
            "state": it.activity,
            "cwd": &it.pane.cwd,
            "command": &it.pane.command,
            "window": it.pane.places.first().map(|place| &place.window_name),
            "self": it.is_caller,
        }
    };
    out.either(object! { "panes": Json::array(rows.iter().map(entry)) }, |out| {
        if rows.is_empty() {
            return out.info("No tmux server is running.");
        }
        let cells = rows.iter().map(|it| {
            let program = it.agent.map_or_else(|| format!("({})", it.pane.command), String::from);
            [
                it.pane.address() + if it.is_caller { " *" } else { "" },
                it.pane.id().to_string(),
                it.name.unwrap_or_default().into(),
                program,
                it.activity.word().into(),
                it.pane.cwd.clone(),
            ]
        });
        out.table(["ADDRESS", "PANE", "NAME", "AGENT", "STATE", "DIRECTORY"], cells);
    });
    Ok(())
}

/// One pane or all of them. The agents' screens are read in one more tmux call; another program's
/// state takes time to tell, so it is left unknown.
pub fn survey<'a>(
    store: &Store,
    roster: &'a Roster,
    only: Option<&'a Pane>,
) -> Result<Vec<Row<'a>>> {
    let panes: Vec<&Pane> =
        only.map_or_else(|| roster.snapshot.panes.iter().collect(), |it| vec![it]);
    let caller = roster.caller().ok().map(|it| it.pane.id());
    let mut rows = Vec::new();
    let mut unread = Vec::new();
    for pane in panes {
        let mut observer = Observer::new(store.home(), &pane.endpoint);
        let activity = match (pane.dead, only) {
            (true, _) => Some(Activity::Dead),
            (false, Some(_)) => None,
            (false, None) => observer.activity_without_screen(),
        };
        if activity.is_none() {
            unread.push((rows.len(), &pane.endpoint, observer));
        }
        rows.push(Row {
            pane,
            name: roster.name_of(pane),
            agent: None,
            activity: activity.unwrap_or(Activity::Unknown),
            is_caller: caller == Some(pane.id()),
        });
    }
    let endpoints: Vec<_> = unread.iter().map(|(_, endpoint, _)| *endpoint).collect();
    let server = mux::current();
    server.expect_last_call();
    let captures = server.capture_all(&endpoints, Extent::Styled)?;
    for ((index, _, mut observer), capture) in unread.into_iter().zip(captures) {
        let status = observer.status(capture);
        let needs_watching =
            status.agent.is_none() && matches!(status.activity, Activity::Idle | Activity::Working);
        if let (Some(row), false) = (rows.get_mut(index), needs_watching) {
            row.agent = status.agent.map(|agent| agent.name);
            row.activity = status.activity;
        }
    }
    Ok(rows)
}
