//! The board's rows, gathered from the panes, the requests, the outbox and the rooms.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use crate::board::row::{self, Need, Owed, Row, Wait};
use crate::error::Result;
use crate::exchange::log::{self, Line};
use crate::exchange::{Mark, Request, State, waits};
use crate::git::WorkTree;
use crate::mux::{self, Capture, Endpoint, Extent, Pane};
use crate::peer::identity::remembered::{self, Remembered};
use crate::peer::status::{Activity, Observer};
use crate::peer::{Roster, record};
use crate::room::{Member, Room};
use crate::send::outbox;
use crate::store::{Home, Store};
use crate::sys::clock::{EpochMs, epoch_ms, now_ms};
use crate::sys::process_table;
use crate::text::first_line;

/// An agent that looks idle this soon after a message may not have begun its turn.
const TURN_BEGINS_MS: i64 = 3000;
const DETAIL_CHARS: usize = 200;

/// All that is not on a screen. It is read while the multiplexer captures.
#[derive(Default)]
struct Stored {
    /// In the order of the panes.
    panes: Vec<StoredPane>,
    /// The requests that a command is waiting for, each with its recipient's name.
    awaited: Vec<(Request, String)>,
    /// Each room whose turn is held, with its holder's pane.
    turns: Vec<(String, Option<Endpoint>)>,
    /// The agents that are down, each with its open requests.
    resumable: Vec<(Remembered, Vec<Line>)>,
}

struct StoredPane {
    branch: Option<String>,
    queued: usize,
    open: Vec<Line>,
}

impl Stored {
    fn read(store: &Store, panes: &[&Pane]) -> Result<Stored> {
        let (waits, down, now) = (waits::all(store)?, remembered::resumable(store)?, now_ms());
        store.read_any(|tx| {
            let mut stored = Stored::default();
            for pane in panes {
                stored.panes.push(StoredPane {
                    branch: directory(&pane.endpoint).and_then(|it| branch(&it)),
                    queued: outbox::open_for(tx, &pane.endpoint)?.len(),
                    open: log::open_at(tx, &pane.endpoint, now)?,
                });
            }
            for request in &waits {
                stored.awaited.push((request.clone(), request.addressee(tx)?));
            }
            for room in Room::all_open(tx)? {
                let Some(holder) = room.turn.holder() else { continue };
                let pane = Member::find(tx, &room, holder)?.and_then(|it| it.origin.endpoint());
                stored.turns.push((room.name, pane));
            }
            for agent in &down {
                stored.resumable.push((agent.clone(), log::open_to(tx, &agent.identity, now)?));
            }
            Ok(stored)
        })
    }
}

/// A row for each pane that has an agent or a name, and for each agent that can be resumed.
/// `is_last_call` says that the command will ask tmux nothing more.
pub(crate) fn gather(roster: &Roster, is_last_call: bool) -> Result<Vec<Row>> {
    let (store, server) = (roster.store, mux::current());
    let (mut panes, mut observers) = (Vec::new(), Vec::new());
    for pane in &roster.snapshot.panes {
        let mut observer = Observer::new(store.home(), &pane.endpoint);
        if roster.name_of(pane).is_some()
            || (!pane.dead && observer.activity_without_screen().is_none())
        {
            panes.push(pane);
            observers.push(observer);
        }
    }
    if is_last_call {
        server.expect_last_call();
    }
    let endpoints: Vec<_> = panes.iter().map(|pane| &pane.endpoint).collect();
    let early = Cell::new(None);
    let read = || Stored::read(store, &panes);
    let captures =
        server.capture_all_while(&endpoints, Extent::Styled, &|| early.set(Some(read())))?;
    let stored = early.take().unwrap_or_else(read)?;

    let (mut rows, mut owed) = (Vec::new(), Vec::new());
    let looks = observers.into_iter().zip(captures);
    for ((pane, known), (observer, capture)) in panes.iter().zip(stored.panes).zip(looks) {
        if let Some(row) = of_pane(pane, roster.name_of(pane), observer, capture) {
            owed.extend(known.open.into_iter().map(|line| (rows.len(), line)));
            rows.push(Row { branch: known.branch, queued: known.queued, ..row });
        }
    }
    for (request, name) in stored.awaited {
        if let Some(row) = rows.iter_mut().find(|it| it.pane == request.origin) {
            row.waits_on.push(Wait { name, pane: request.endpoint, blocks: true });
        }
    }
    for (room, pane) in stored.turns {
        if let Some(row) = rows.iter_mut().find(|it| it.pane == pane) {
            row.turns.push(room);
        }
    }
    add_requests(store.home(), owed, &mut rows);
    add_resumable(stored.resumable, &mut rows);
    Ok(row::arrange(rows))
}

/// `None` for a pane with neither an agent nor a name.
fn of_pane(
    pane: &Pane,
    name: Option<&str>,
    mut observer: Observer,
    capture: Option<Capture>,
) -> Option<Row> {
    let screen = capture.as_ref().map(|it| it.text.clone()).unwrap_or_default();
    let status = observer.status(capture);
    let activity = match (status.agent, status.activity) {
        (None, _) if name.is_none() => return None,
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
    Some(Row {
        name: name.map(String::from),
        agent: status.agent.map(|it| it.name.into()),
        pane: Some(pane.endpoint.clone()),
        activity: Some(activity),
        address: pane.address(),
        since: if is_still { last_output(&pane.tty) } else { None },
        need,
        screen,
        ..Row::default()
    })
}

/// A screen has been as it is at least since its terminal was last written to.
fn last_output(tty: &str) -> Option<EpochMs> {
    let written = epoch_ms(std::fs::metadata(tty).ok()?.modified().ok()?);
    // Linux notes only the first write in each period of 8 seconds.
    let latest = if cfg!(target_os = "linux") { (written / 8000 + 1) * 8000 } else { written };
    Some(latest.min(now_ms()))
}

/// Where the pane's foreground job works. tmux would say the same, but not while it captures.
fn directory(pane: &Endpoint) -> Option<PathBuf> {
    let first = process_table::get(pane.pane_pid()).filter(|it| it.parent == pane.server_pid())?;
    first.foreground_group.and_then(process_table::cwd).or_else(|| process_table::cwd(first.pid))
}

fn branch(directory: &Path) -> Option<String> {
    if directory.is_absolute() { WorkTree::around(directory)?.branch() } else { None }
}

/// `owed` has each open request, with the index of its recipient's row.
fn add_requests(home: &Home, owed: Vec<(usize, Line)>, rows: &mut [Row]) {
    for (_, Line { request, addressee, .. }) in &owed {
        if request.will_be_noticed()
            && matches!(request.mark, None | Some(Mark::Blocked))
            && let Some(asker) = rows.iter_mut().find(|it| it.pane == request.origin)
        {
            let (name, pane) = (addressee.clone(), request.endpoint.clone());
            asker.waits_on.push(Wait { name, pane, blocks: false });
        }
    }
    let now = now_ms();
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
fn add_resumable(agents: Vec<(Remembered, Vec<Line>)>, rows: &mut Vec<Row>) {
    let mut owed = Vec::new();
    for (it, lines) in agents {
        let name = Some(it.identity.name.clone());
        // A name that is still on the pane of its ended agent has its row already.
        if let Some(row) = rows.iter_mut().find(|row| row.name == name) {
            if row.activity == Some(Activity::Exited) {
                row.agent = Some(it.agent.clone());
            }
        } else {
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
