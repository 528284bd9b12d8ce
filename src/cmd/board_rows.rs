//! The board's rows, gathered from the panes, the requests, the outbox and the rooms.

use std::path::Path;

use crate::board::row::{self, Need, Owed, Row, Wait};
use crate::error::Result;
use crate::exchange::log::{self, Line};
use crate::exchange::{Mark, State, waits};
use crate::git::WorkTree;
use crate::mux::{self, Extent};
use crate::peer::identity::remembered::{self, Remembered};
use crate::peer::status::{Activity, Observer};
use crate::peer::{Roster, record};
use crate::room::{Member, Room};
use crate::send::outbox;
use crate::store::{Home, Tx};
use crate::sys::clock::{EpochMs, epoch_ms, now_ms};
use crate::text::first_line;

/// An agent that looks idle this soon after a message may not have begun its turn.
const TURN_BEGINS_MS: i64 = 3000;
const DETAIL_CHARS: usize = 200;

/// `is_last_call` says that the command will ask tmux nothing more.
pub(crate) fn gather(roster: &Roster, is_last_call: bool) -> Result<Vec<Row>> {
    let store = roster.store;
    let (mut rows, awaited) = (of_panes(roster, is_last_call)?, waits::all(store)?);
    let resumable = &remembered::resumable(store)?;
    store.read_any(|tx| {
        for request in &awaited {
            if let Some(row) = rows.iter_mut().find(|it| it.pane == request.origin) {
                let pane = request.endpoint.clone();
                row.waits_on.push(Wait { name: request.addressee(tx)?, pane, blocks: true });
            }
        }
        add_requests(tx, store.home(), &mut rows)?;
        add_turns(tx, &mut rows)?;
        add_resumable(tx, resumable, &mut rows)
    })?;
    Ok(row::arrange(rows))
}

/// A row for each pane that has an agent or a name.
fn of_panes(roster: &Roster, is_last_call: bool) -> Result<Vec<Row>> {
    let (mut panes, server) = (Vec::new(), mux::current());
    for pane in &roster.snapshot.panes {
        let mut observer = Observer::new(roster.store.home(), &pane.endpoint);
        if roster.name_of(pane).is_some()
            || (!pane.dead && observer.activity_without_screen().is_none())
        {
            panes.push((pane, observer));
        }
    }
    if is_last_call {
        server.expect_last_call();
    }
    let endpoints: Vec<_> = panes.iter().map(|(pane, _)| &pane.endpoint).collect();
    let captures = server.capture_all(&endpoints, Extent::Styled)?;
    let mut rows = Vec::new();
    for ((pane, mut observer), capture) in panes.into_iter().zip(captures) {
        let screen = capture.as_ref().map(|it| it.text.clone()).unwrap_or_default();
        let (status, name) = (observer.status(capture), roster.name_of(pane));
        let activity = match (status.agent, status.activity) {
            (None, _) if name.is_none() => continue,
            // One look cannot tell whether another program is busy.
            (None, Activity::Idle | Activity::Working) => Activity::Unknown,
            (_, activity) => activity,
        };
        let need = match (status.limit, activity) {
            (Some(notice), _) => Some((Need::UsageLimit, notice)),
            (None, Activity::Dialog) => Some((Need::Dialog, status.question.unwrap_or_default())),
            _ => None,
        };
        let is_still = matches!(activity, Activity::Idle | Activity::Draft | Activity::Dialog);
        rows.push(Row {
            name: name.map(String::from),
            agent: status.agent.map(|it| it.name.into()),
            pane: Some(pane.endpoint.clone()),
            activity: Some(activity),
            address: pane.address(),
            since: if is_still { last_output(&pane.tty) } else { None },
            branch: branch(Path::new(&pane.cwd)),
            need,
            screen,
            ..Row::default()
        });
    }
    Ok(rows)
}

/// A screen has been as it is at least since its terminal was last written to.
fn last_output(tty: &str) -> Option<EpochMs> {
    let written = epoch_ms(std::fs::metadata(tty).ok()?.modified().ok()?);
    // Linux notes only the first write in each period of 8 seconds.
    let latest = if cfg!(target_os = "linux") { (written / 8000 + 1) * 8000 } else { written };
    Some(latest.min(now_ms()))
}

fn branch(directory: &Path) -> Option<String> {
    if directory.is_absolute() { WorkTree::around(directory)?.branch() } else { None }
}

fn add_requests(tx: &Tx, home: &Home, rows: &mut [Row]) -> Result<()> {
    let (now, mut owed) = (now_ms(), Vec::new());
    for index in 0..rows.len() {
        let Some(pane) = rows[index].pane.clone() else { continue };
        rows[index].queued = outbox::open_for(tx, &pane)?.len();
        for line in log::open_at(tx, &pane, now)? {
            let request = &line.request;
            if request.will_be_noticed()
                && matches!(request.mark, None | Some(Mark::Blocked))
                && let Some(asker) = rows.iter_mut().find(|it| it.pane == request.origin)
            {
                asker.waits_on.push(Wait {
                    name: line.addressee.clone(),
                    pane: pane.clone(),
                    blocks: false,
                });
            }
            owed.push((index, line));
        }
    }
    for (index, line) in owed {
        let (row, request) = (&mut rows[index], &line.request);
        let last_send =
            record::notes(home, &request.endpoint).last_send.unwrap_or(request.prepared_at);
        match (row.activity, request.mark) {
            (Some(Activity::Dialog), Some(Mark::Blocked)) => {
                row.since = row.since.into_iter().chain(request.marked_at).min();
            }
            (Some(Activity::Working), None) if request.state == State::Sent => {
                row.since = Some(last_send)
            }
            (Some(Activity::Idle), _) if row.waits_on.is_empty() => {
                row.need = unanswered(&line, last_send, now).or(row.need.take());
            }
            _ => {}
        }
        row.owes.push(to_owed(line));
    }
    Ok(())
}

fn to_owed(line: Line) -> Owed {
    Owed {
        id: line.request.id,
        from: line.sender,
        state: line.standing,
        at: line.request.prepared_at,
        question: first_line(&line.question.unwrap_or_default(), DETAIL_CHARS),
    }
}

/// A row for each agent that is down, with the requests that wait for it to come back.
fn add_resumable(tx: &Tx, agents: &[Remembered], rows: &mut Vec<Row>) -> Result<()> {
    let mut owed = Vec::new();
    for it in agents {
        let name = Some(it.identity.name.clone());
        // A name that is still on the pane of its ended agent has its row already.
        if let Some(row) = rows.iter_mut().find(|row| row.name == name) {
            if row.activity == Some(Activity::Exited) {
                row.agent = Some(it.agent.clone());
            }
        } else {
            let lines = log::open_to(tx, &it.identity, now_ms())?;
            owed.extend(lines.into_iter().map(|line| (rows.len(), line)));
            let (agent, branch) = (Some(it.agent.clone()), branch(&it.directory));
            rows.push(Row { name, agent, branch, ..Row::default() });
        }
    }
    for (index, line) in owed {
        if line.request.is_ask
            && let Some(asker) =
                rows.iter_mut().find(|it| it.pane.is_none() && it.name == line.sender)
        {
            let (name, pane) = (line.addressee.clone(), line.request.endpoint.clone());
            asker.waits_on.push(Wait { name, pane, blocks: false });
        }
        rows[index].owes.push(to_owed(line));
    }
    Ok(())
}

/// Why an idle agent has not answered. A later message to it makes an ending old news.
fn unanswered(line: &Line, last_send: EpochMs, now: EpochMs) -> Option<(Need, String)> {
    let request = &line.request;
    let need = match request.mark {
        Some(_) if request.marked_at < Some(last_send) => return None,
        Some(Mark::UsageLimit) => Need::UsageLimit,
        Some(Mark::ApiError | Mark::Interrupted) => Need::Failed,
        Some(Mark::NoReply | Mark::Captured) => Need::NoReply,
        // Nothing marks a `talk`.
        None if !request.is_ask
            && request.state == State::Sent
            && now - last_send > TURN_BEGINS_MS =>
        {
            Need::NoReply
        }
        _ => return None,
    };
    Some((need, format!("{} from {}", request.id, line.sender.as_deref().unwrap_or("(outside)"))))
}

fn add_turns(tx: &Tx, rows: &mut [Row]) -> Result<()> {
    for room in Room::all_open(tx)? {
        let Some(holder) = room.turn.holder() else { continue };
        let pane = Member::find(tx, &room, holder)?.and_then(|it| it.origin.endpoint());
        if let Some(row) = rows.iter_mut().find(|it| it.pane == pane) {
            row.turns.push(room.name);
        }
    }
    Ok(())
}
