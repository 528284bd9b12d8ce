//! The board's rows, gathered from the panes, the requests, the outbox and the rooms.

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};

use super::row::{self, BoardRow, Need, Owed, WaitsOn};
use crate::error::Result;
use crate::exchange::depth::{self, Refused};
use crate::exchange::log::{self, LoggedRequest};
use crate::exchange::{Delivery, Outcome, Remote, Request, Stall, State, inbox, pool, waits};
use crate::git::WorkTree;
use crate::mux::{Capture, Endpoint, Extent, Pane};
use crate::peer::conversation::AgentPane;
use crate::peer::conversation::context_size::{Gauge, Listings};
use crate::peer::identity::Identity;
use crate::peer::identity::remembered::{self, Remembered};
use crate::peer::status::{Activity, Observer};
use crate::peer::{self, Roster, record, watch};
use crate::room::{Member, Room};
use crate::send::entry::Entry;
use crate::send::obstacle::{self, Obstacle, ObstacleKind};
use crate::send::outbox;
use crate::store::{Home, Store};
use crate::sys::clock::{EpochMs, epoch_ms, now_ms};
use crate::sys::process_table;
use crate::text::first_line;

/// An agent that looks idle this soon after a message may not have begun its turn.
const TURN_BEGINS_MS: i64 = 3000;
const DETAIL_CHARS: usize = 200;

/// What the rows are gathered for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BoardUse {
    /// A table, printed by a command that will ask tmux nothing more.
    Table,
    /// The line for tmux's status bar, which shows no context's size.
    Line,
    /// A command that goes on using tmux afterwards.
    Live,
}

/// What the board shows that is not on a screen. It is read while the multiplexer captures.
#[derive(Default)]
struct StoredBoard {
    /// In the order of the panes.
    panes: Vec<StoredPane>,
    /// The requests that a command is waiting for, each with its recipient's name.
    awaited: Vec<(Request, String)>,
    refused: Vec<Refused>,
    /// Each name with an inbox, whether it is listening, and its open requests.
    inboxes: Vec<(Identity, bool, Vec<LoggedRequest>)>,
    /// Each room whose turn is held, with its holder's pane.
    turns: Vec<(String, Option<Endpoint>)>,
    /// The agents that are down, each with its open requests and the number of messages that wait for it.
    resumable: Vec<(Remembered, Vec<LoggedRequest>, usize)>,
    /// The requests that are for any of several and that none has taken, each with its offers.
    untaken: Vec<(Request, Vec<Entry>)>,
    /// The asks that wait for an agent or a host to come back.
    cut_off: Vec<LoggedRequest>,
}

struct StoredPane {
    branch: Option<String>,
    gauge: Option<Gauge>,
    queued: usize,
    obstacle: Option<Obstacle>,
    open: Vec<LoggedRequest>,
}

impl StoredBoard {
    fn read(
        store: &Store,
        panes: &[&Pane],
        observers: &mut [Observer],
        purpose: BoardUse,
    ) -> Result<StoredBoard> {
        let (waits, down, now) = (waits::all(store)?, remembered::resumable(store)?, now_ms());
        store.read_any(|tx| {
            let (untaken, refused) = (pool::untaken(tx, now)?, depth::refused(tx, now)?);
            let cut_off = log::cut_off(tx, now)?;
            let mut stored = StoredBoard { untaken, refused, cut_off, ..StoredBoard::default() };
            for (pane, observer) in panes.iter().zip(&mut *observers) {
                // The observer keeps the agent that it finds here, so the look that follows is
                // cheaper.
                let running = observer.foreground().occupant.agent();
                let gauge = || Gauge::of(tx, AgentPane { pane, running: running? });
                // A declared agent's checkout is on its host.
                let is_local = running.is_none_or(|running| running.declared().is_none());
                let directory = directory(&pane.endpoint).filter(|_| is_local);
                stored.panes.push(StoredPane {
                    branch: directory.and_then(|directory| branch(&directory)),
                    gauge: if purpose == BoardUse::Line { None } else { gauge() },
                    queued: outbox::count_open(tx, &pane.endpoint)? as usize,
                    obstacle: obstacle::at(tx, &pane.endpoint)?,
                    open: log::open_at(tx, &pane.endpoint, now)?,
                });
            }
            for (identity, listens) in inbox::in_use(tx, store.home())? {
                let open = log::open_to(tx, &identity, now)?;
                stored.inboxes.push((identity, listens, open));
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
                let queued = outbox::following(tx, agent.identity.key)?.len();
                let mut lines = log::open_to(tx, &agent.identity, now)?;
                lines.retain(|line| line.request.is_open(now));
                stored.resumable.push((agent.clone(), lines, queued));
            }
            Ok(stored)
        })
    }
}

/// A row for each pane that has an agent or a name, and for each agent that can be resumed.
pub(crate) fn rows(roster: &Roster, purpose: BoardUse) -> Result<Vec<BoardRow>> {
    let (store, server) = (roster.store, roster.invocation.mux());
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
    if purpose != BoardUse::Live {
        server.expect_last_call();
    }
    let endpoints: Vec<_> = panes.iter().map(|pane| &pane.endpoint).collect();
    let (early, observers) = (Cell::new(None), RefCell::new(observers));
    let read = || StoredBoard::read(store, &panes, &mut observers.borrow_mut(), purpose);
    let captures =
        server.capture_all_while(&endpoints, Extent::Styled, &|| early.set(Some(read())))?;
    let stored = early.take().unwrap_or_else(read)?;

    let (mut rows, mut owed) = (Vec::new(), Vec::new());
    let mut listings = Listings::default();
    let looks = observers.into_inner().into_iter().zip(captures);
    for ((pane, known), (observer, capture)) in panes.iter().zip(stored.panes).zip(looks) {
        let screen = || capture.clone().map(peer::screen).unwrap_or_default();
        let context = known.gauge.as_ref().and_then(|gauge| gauge.read(screen, &mut listings));
        if let Some(row) = of_pane(roster, pane, &known, observer, capture) {
            owed.extend(known.open.into_iter().map(|line| (rows.len(), line)));
            rows.push(BoardRow { branch: known.branch, context, queued: known.queued, ..row });
        }
    }
    for (request, name) in &stored.awaited {
        if let Some(row) = rows.iter_mut().find(|row| row.pane == request.from.pane) {
            row.waits_on.push(WaitsOn {
                name: name.clone(),
                pane: request.pane().cloned(),
                blocks: true,
            });
        }
    }
    for (room, pane) in stored.turns {
        if let Some(row) = rows.iter_mut().find(|row| row.pane == pane) {
            row.turns.push(room);
        }
    }
    add_requests(store.home(), owed, &mut rows);
    add_inboxes(stored.inboxes, &stored.awaited, &mut rows);
    for refused in stored.refused {
        let is_its = |row: &&mut BoardRow| match refused.request.pane() {
            Some(pane) => row.pane.as_ref() == Some(pane),
            None => row.listens.is_some() && row.name.as_ref() == Some(&refused.name),
        };
        let row = rows.iter_mut().find(is_its);
        if let Some(row) = row.filter(|row| row.need.is_none() && !refused.is_attended(store)) {
            row.need = Some((Need::TooDeep, refused.chain.to_string()));
        }
    }
    add_resumable(stored.resumable, &mut rows);
    add_cut_off(stored.cut_off, &mut rows);
    add_offers(&stored.untaken, &mut rows);
    Ok(row::arrange(rows))
}

/// A row for each name with no pane that listens or has been asked.
fn add_inboxes(
    inboxes: Vec<(Identity, bool, Vec<LoggedRequest>)>,
    awaited: &[(Request, String)],
    rows: &mut Vec<BoardRow>,
) {
    for (identity, listens, lines) in inboxes {
        let name = Some(identity.name);
        if rows.iter().any(|row| row.name == name) {
            continue;
        }
        let mut row = BoardRow { name, listens: Some(listens), ..BoardRow::default() };
        for (request, name) in
            awaited.iter().filter(|wait| wait.0.from.identity == Some(identity.key))
        {
            row.waits_on.push(WaitsOn {
                name: name.clone(),
                pane: request.pane().cloned(),
                blocks: true,
            });
        }
        for line in lines {
            let request = &line.request;
            row.queued += usize::from(request.state == State::Held);
            if request.state == State::Stalled(Stall::Down) {
                note_death(&mut row, &line);
            }
            if request.will_be_noticed()
                && let Some(asker) = rows.iter_mut().find(|row| row.pane == request.from.pane)
            {
                asker.waits_on.push(WaitsOn {
                    name: line.addressee.clone(),
                    pane: None,
                    blocks: false,
                });
            }
            row.owes.push(to_owed(line));
        }
        rows.push(row);
    }
}

/// Counts each row's offers apart from its own requests, so that no request counts as several.
fn add_offers(untaken: &[(Request, Vec<Entry>)], rows: &mut [BoardRow]) {
    for (request, offers) in untaken {
        for offer in offers {
            let is_its = |row: &&mut BoardRow| match offer.is_parked {
                true => row.name.as_ref() == Some(&offer.recipient),
                false => row.pane.is_some() && row.pane.as_ref() == offer.route.to.pane(),
            };
            let Some(row) = rows.iter_mut().find(is_its) else { continue };
            (row.queued, row.offered) = (row.queued.saturating_sub(1), row.offered + 1);
            if request.state == State::Stalled(Stall::Down) && row.need.is_none() {
                row.need = Some((Need::Gone, format!("{}, which nobody can take", request.id)));
            }
        }
        if request.will_be_noticed()
            && let Some(asker) = rows.iter_mut().find(|row| row.pane == request.from.pane)
        {
            asker.waits_on.push(WaitsOn {
                name: request.to.place.label(),
                pane: None,
                blocks: false,
            });
        }
    }
}

/// `None` for a pane with neither an agent nor a name.
fn of_pane(
    roster: &Roster,
    pane: &Pane,
    known: &StoredPane,
    mut observer: Observer,
    capture: Option<Capture>,
) -> Option<BoardRow> {
    let name = roster.name_of(pane);
    let screen = capture.as_ref().map(|it| it.text.clone()).unwrap_or_default();
    let status = observer.status(capture);
    let activity = match (status.agent, status.activity) {
        (None, _) if name.is_none() => return None,
        // One look cannot tell whether another program is busy.
        (None, Activity::Idle | Activity::Working) => Activity::Unknown,
        (_, activity) => activity,
    };
    // A stored obstacle may have passed with no helper there to see it.
    let stored = |kind| known.obstacle.as_ref().is_some_and(|obstacle| obstacle.kind == kind);
    let limit =
        watch::limit_of(roster.store, &pane.endpoint, &status, stored(ObstacleKind::UsageLimit));
    let link_fault = status.process.and_then(|running| running.link_fault());
    let limit = limit.filter(|limit| !limit.has_reset(now_ms()));
    let need = match (&limit, activity) {
        (Some(limit), _) => Some((Need::UsageLimit, limit.notice.clone())),
        (None, Activity::Dialog) => Some((Need::Dialog, obstacle::describe_dialog(&status))),
        _ if link_fault.is_some() => link_fault.map(|why| (Need::Unreachable, why)),
        (None, Activity::Draft) if stored(ObstacleKind::Draft) && known.queued > 0 => {
            Some((Need::Draft, String::new()))
        }
        (None, Activity::Exited) if stored(ObstacleKind::Suspended) => {
            Some((Need::Suspended, String::new()))
        }
        _ => None,
    };
    let is_still = matches!(activity, Activity::Idle | Activity::Draft | Activity::Dialog);
    Some(BoardRow {
        name: name.map(String::from),
        agent: status.agent.map(|it| it.name.into()),
        pane: Some(pane.endpoint.clone()),
        activity: Some(activity),
        address: pane.address(),
        since: if is_still { last_output(&pane.tty) } else { None },
        need,
        resets_at: limit.and_then(|it| it.resets_at),
        screen,
        ..BoardRow::default()
    })
}

/// When the terminal was last written to. The screen has not changed since.
fn last_output(tty: &str) -> Option<EpochMs> {
    let written = epoch_ms(std::fs::metadata(tty).ok()?.modified().ok()?);
    // Linux notes only the first write in each period of 8 seconds.
    let latest = if cfg!(target_os = "linux") { (written / 8000 + 1) * 8000 } else { written };
    Some(latest.min(now_ms()))
}

/// Where the pane's foreground job works. tmux would say the same, but not while it captures.
fn directory(pane: &Endpoint) -> Option<PathBuf> {
    let first = process_table::get(pane.pane_pid())
        .filter(|process| process.parent == pane.server_pid())?;
    first.foreground_group.and_then(process_table::cwd).or_else(|| process_table::cwd(first.pid))
}

fn branch(directory: &Path) -> Option<String> {
    if directory.is_absolute() { WorkTree::around(directory)?.branch() } else { None }
}

/// `owed` has each open request, with the index of its recipient's row.
fn add_requests(home: &Home, owed: Vec<(usize, LoggedRequest)>, rows: &mut [BoardRow]) {
    for (_, LoggedRequest { request, addressee, .. }) in &owed {
        if request.will_be_noticed()
            && request.is_open(now_ms())
            && let Some(asker) = rows.iter_mut().find(|row| row.pane == request.from.pane)
        {
            let (name, pane) = (addressee.clone(), request.pane().cloned());
            asker.waits_on.push(WaitsOn { name, pane, blocks: false });
        }
    }
    let now = now_ms();
    for (index, line) in owed {
        let (row, request) = (&mut rows[index], &line.request);
        let last_send = request
            .pane()
            .and_then(|pane| record::notes(home, pane).last_send)
            .unwrap_or(request.prepared_at);
        match (row.activity, request.state) {
            // An ending from before the pane's last message no longer needs the person.
            (_, State::Ended(_)) if request.state_at < last_send => continue,
            (Some(Activity::Dialog), State::Stalled(Stall::Dialog)) => {
                row.since = row.since.into_iter().chain([request.state_at]).min();
            }
            (Some(Activity::Working), State::Working) => row.since = Some(last_send),
            (Some(Activity::Exited | Activity::Dead), _) => note_death(row, &line),
            (Some(Activity::Idle), _) if row.waits_on.is_empty() => {
                row.need = row.need.take().or_else(|| unanswered(&line, last_send, now));
            }
            _ => {}
        }
        row.owes.push(to_owed(line));
    }
}

/// An agent that has ended needs the person while a request waits for it.
fn note_death(row: &mut BoardRow, line: &LoggedRequest) {
    if row.need.is_none() && line.request.is_open(now_ms()) {
        row.need = Some((Need::Gone, describe(line)));
    }
}

fn describe(line: &LoggedRequest) -> String {
    format!("{} from {}", line.request.id, line.sender.as_deref().unwrap_or("(outside)"))
}

fn to_owed(line: LoggedRequest) -> Owed {
    Owed {
        id: line.request.id,
        from: line.sender,
        state: line.standing,
        at: line.request.prepared_at,
        question: first_line(&line.question.unwrap_or_default(), DETAIL_CHARS),
    }
}

/// A row for each agent that is down, with the requests that wait for it to come back.
fn add_resumable(agents: Vec<(Remembered, Vec<LoggedRequest>, usize)>, rows: &mut Vec<BoardRow>) {
    let mut owed = Vec::new();
    for (it, lines, queued) in agents {
        let name = Some(it.identity.name.clone());
        // A name that is still on the pane of its ended agent has its row already.
        if let Some(row) = rows.iter_mut().find(|row| row.name == name) {
            if row.activity == Some(Activity::Exited) {
                (row.agent, row.queued) = (Some(it.agent.clone()), row.queued.max(queued));
            }
        } else {
            owed.extend(lines.into_iter().map(|line| (rows.len(), line)));
            let (agent, branch) = (Some(it.agent.clone()), branch(&it.directory));
            rows.push(BoardRow { name, agent, branch, queued, ..BoardRow::default() });
        }
    }
    for (index, line) in owed {
        if line.request.is_ask()
            && let Some(asker) =
                rows.iter_mut().find(|row| row.pane.is_none() && row.name == line.sender)
        {
            let (name, pane) = (line.addressee.clone(), line.request.pane().cloned());
            asker.waits_on.push(WaitsOn { name, pane, blocks: false });
        }
        note_death(&mut rows[index], &line);
        rows[index].owes.push(to_owed(line));
    }
}

/// A row for each recipient that is waited for and has none: one that cannot be resumed, or is on a
/// host.
fn add_cut_off(lines: Vec<LoggedRequest>, rows: &mut Vec<BoardRow>) {
    let first_added = rows.len();
    for line in lines {
        let (request, name) = (&line.request, Some(line.addressee.clone()));
        let remote = request.to.place.remote();
        let found = rows.iter().position(|row| row.name == name);
        if found.is_some_and(|index| index < first_added) || remote.is_some_and(Remote::is_guest) {
            continue;
        }
        let (activity, need) = match request.state {
            State::Stalled(Stall::Unreachable) => (Activity::Unknown, Need::Unreachable),
            _ => (Activity::Dead, Need::Gone),
        };
        let index = found.unwrap_or_else(|| {
            let (host, need) = (remote.map(|it| it.link.clone()), Some((need, describe(&line))));
            rows.push(BoardRow {
                name,
                host,
                activity: Some(activity),
                need,
                ..BoardRow::default()
            });
            rows.len() - 1
        });
        rows[index].owes.push(to_owed(line));
    }
}

/// Why an idle agent has not answered.
fn unanswered(line: &LoggedRequest, last_send: EpochMs, now: EpochMs) -> Option<(Need, String)> {
    let request = &line.request;
    let need = match request.state {
        State::Ended(Outcome::ApiError | Outcome::Interrupted | Outcome::UsageLimit) => {
            Need::Failed
        }
        State::Ended(Outcome::NoReply | Outcome::NeverArrived | Outcome::WrongForm) => {
            Need::NoReply
        }
        // A `talk`'s turn is not followed, so its request stays `Working` after the agent stops.
        State::Working
            if !request.is_ask()
                && request.delivery == Delivery::Sent
                && now - last_send > TURN_BEGINS_MS =>
        {
            Need::NoReply
        }
        _ => return None,
    };
    Some((need, describe(line)))
}
