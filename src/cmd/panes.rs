//! `panes`: every pane, with its agent and what that is doing.

use super::table::{Command, Opt};
use super::{Args, Context, TARGET, explain};
use crate::agent::{self, user};
use crate::error::{Result, USAGE_ERROR};
use crate::json::Json;
use crate::mux::{Detail, Extent, Pane};
use crate::object;
use crate::output::Output;
use crate::peer::Roster;
use crate::peer::status::{Activity, Observer, PaneStatus};
use crate::store::Store;

static EXPLAIN: Opt = Opt::flag("explain", "Show the evidence for one pane's agent and state");

pub(crate) static PANES: Command = Command {
    name: "panes",
    summary: "List every pane with its name, agent, state and directory",
    operands: &[TARGET.or_none()],
    options: &[&EXPLAIN],
    run: Some(run),
    ..Command::BLANK
};

pub(crate) struct PaneRow<'a> {
    pub(crate) pane: &'a Pane,
    pub(crate) name: Option<&'a str>,
    pub(crate) agent: Option<&'static str>,
    pub(crate) activity: Activity,
    is_caller: bool,
}

impl<'a> PaneRow<'a> {
    fn new(roster: &'a Roster, pane: &'a Pane, caller: Option<&Pane>) -> PaneRow<'a> {
        let is_caller = caller.is_some_and(|found| found.id() == pane.id());
        PaneRow {
            pane,
            name: roster.name_of(pane),
            agent: None,
            activity: Activity::Unknown,
            is_caller,
        }
    }

    /// Whether a program that is no agent is at work takes time to tell, so that is left unknown.
    fn show(&mut self, status: &PaneStatus) {
        self.agent = status.agent.map(|agent| agent.name);
        self.activity = match status.activity {
            Activity::Idle | Activity::Working if status.agent.is_none() => Activity::Unknown,
            activity => activity,
        };
    }
}

fn run(args: &Args, out: &mut Output) -> Result<()> {
    if args.has(&EXPLAIN) && args.raw_operand(0).is_none() {
        return Err(USAGE_ERROR.error("--explain needs a TARGET."));
    }
    let context = Context::of(args)?;
    let roster = context.roster(Detail::Full)?;
    let only = args.optional_operand(0)?.map(|target| roster.resolve(target)).transpose()?;
    let (rows, evidence) = match only {
        Some(pane) if args.has(&EXPLAIN) => {
            let (status, evidence) = explain::gather(context.store.home(), pane)?;
            let mut row = PaneRow::new(&roster, pane, roster.caller().ok().map(|it| it.pane));
            row.show(&status);
            (vec![row], Some(evidence))
        }
        _ => (survey(&context.store, &roster, only)?, None),
    };
    let entry = |row: &PaneRow| {
        object! {
            "pane": row.pane.id(),
            "address": row.pane.address(),
            "name": row.name,
            "agent": row.agent,
            "state": row.activity,
            "cwd": &row.pane.cwd,
            "command": &row.pane.command,
            "window": row.pane.places.first().map(|place| &place.window_name),
            "self": row.is_caller,
        }
        .with_some("evidence", evidence.clone())
    };
    // A user who mends a spec runs this, so the specs are read even where no pane needs them.
    agent::all();
    let faults: Vec<_> = user::files_read().iter().filter_map(|it| it.fault.as_ref()).collect();
    let mut document = object! { "panes": Json::array(rows.iter().map(entry)) };
    if !faults.is_empty() {
        document.set("warnings", Json::array(faults));
    }
    out.either(document, |out| {
        if rows.is_empty() {
            return out.info("No tmux server is running.");
        }
        let cells = rows.iter().map(|row| {
            let program = row.agent.map_or_else(|| format!("({})", row.pane.command), String::from);
            [
                row.pane.address() + if row.is_caller { " *" } else { "" },
                row.pane.id().to_string(),
                row.name.unwrap_or_default().into(),
                program,
                row.activity.word().into(),
                row.pane.cwd.clone(),
            ]
        });
        out.table(["ADDRESS", "PANE", "NAME", "AGENT", "STATE", "DIRECTORY"], cells);
        if let Some(evidence) = &evidence {
            explain::print(evidence, out);
        }
    });
    Ok(())
}

/// One pane or all of them. The screens that matter are read in one more tmux call.
pub(crate) fn survey<'a>(
    store: &Store,
    roster: &'a Roster,
    only: Option<&'a Pane>,
) -> Result<Vec<PaneRow<'a>>> {
    let panes: Vec<&Pane> =
        only.map_or_else(|| roster.snapshot.panes.iter().collect(), |pane| vec![pane]);
    let caller = roster.caller().ok().map(|it| it.pane);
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
        let activity = activity.unwrap_or(Activity::Unknown);
        rows.push(PaneRow { activity, ..PaneRow::new(roster, pane, caller) });
    }
    let endpoints: Vec<_> = unread.iter().map(|(_, endpoint, _)| *endpoint).collect();
    let server = roster.invocation.mux();
    server.expect_last_call();
    let captures = server.capture_all(&endpoints, Extent::Styled)?;
    for ((index, _, mut observer), capture) in unread.into_iter().zip(captures) {
        if let Some(row) = rows.get_mut(index) {
            row.show(&observer.status(capture));
        }
    }
    Ok(rows)
}
