//! The agents of other hosts, for `status --hosts` and `doctor`. All hosts are asked at once.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use super::message::{self, Incoming, RemoteError, one_line};
use super::wire::Link;
use super::{HOST_UNREACHABLE, LINK_REFUSED};
use crate::agent::transcript::ContextSize;
use crate::board::gather::{self, BoardUse};
use crate::board::row::{BoardRow, Need, Owed, WaitsOn};
use crate::config::Host;
use crate::error::{Error, Result};
use crate::exchange::helpers;
use crate::json::{Json, Object};
use crate::mux::Detail;
use crate::object;
use crate::peer::status::Activity;
use crate::peer::{Invocation, Roster};
use crate::program::VERSION;
use crate::rpc::RpcMessage;
use crate::send::entry::Destination;
use crate::send::helper;
use crate::store::doorbell::{self, Doorbell};
use crate::store::{Home, Store};
use crate::sys::clock::{Deadline, EpochMs, now_ms};
use crate::sys::poll::{self, Watch};
use crate::sys::{files, input};
use crate::text::duration;

const MAX_AGENTS: usize = 1000;
/// Of what one agent owes, or waits on.
const MAX_LISTED: usize = 100;
/// The year 2200.
const LATEST_TIME: EpochMs = 7_258_118_400_000;
const MAX_FIELD_CHARS: usize = 300;
const MAX_LIST_BYTES: usize = 8 << 20;
/// How long a running helper gets to take up a wish. Its link may be down.
const HELPER_WAIT: Duration = Duration::from_millis(300);
const TOPIC: &str = "agents-of-hosts";

/// What a host has said of itself.
pub(crate) struct Listing {
    pub(crate) version: String,
    pub(crate) rows: Vec<BoardRow>,
}

/// The far side's answer.
pub(crate) fn here(store: &Store, invocation: &Invocation) -> Result<Object> {
    let rows = gather::rows(&Roster::of(store, invocation, Detail::Basic)?, BoardUse::Table)?;
    helpers::restart(store);
    let agents =
        Json::array(rows.iter().map(|row| {
            row.to_json().with_some("detail", row.need.as_ref().map(|(_, detail)| detail))
        }));
    Ok(object! { "version": VERSION, "nowMs": now_ms(), "agents": agents })
}

/// How one host is being asked.
enum Inquiry {
    /// Over the link that its helper has open, unless that has not taken the wish by then.
    Shared(Deadline),
    Own(Box<Link>),
    Done(Result<Listing>),
}

/// Inquiries that are under way, while the caller does its own work.
pub(crate) struct HostSurvey<'a> {
    home: &'a Home,
    hosts: &'a [Host],
    inquiries: Vec<Inquiry>,
    bell: Option<Doorbell>,
    patience: Duration,
    deadline: Deadline,
}

impl<'a> HostSurvey<'a> {
    /// With `shares`, a link that is open is used. Without it each host's command is put to the test.
    pub(crate) fn begin(
        home: &'a Home,
        hosts: &'a [Host],
        patience: Duration,
        shares: bool,
    ) -> Self {
        let (inquiries, deadline) = (Vec::new(), Deadline::after(patience));
        let mut survey = HostSurvey { home, hosts, inquiries, bell: None, patience, deadline };
        for host in hosts {
            let is_shared = shares && survey.wish(&host.name);
            let shared = is_shared.then(|| Inquiry::Shared(Deadline::after(HELPER_WAIT)));
            survey.inquiries.push(shared.unwrap_or_else(|| open(host, patience)));
        }
        survey
    }

    /// Asks the host's helper, if one is running.
    fn wish(&mut self, name: &str) -> bool {
        let (home, link) = (self.home, Destination::Link(name.into()));
        if !helper::is_running(home, &link) {
            return false;
        }
        self.bell = self.bell.take().or_else(|| Doorbell::register(home, &[TOPIC]).ok());
        let _ = fs::remove_file(path(home, name, "agents"));
        self.bell.is_some()
            && files::create_private_dir(&home.run("links")).is_ok()
            && fs::write(path(home, name, "wish"), "").is_ok()
            && doorbell::ring(home, &[helper::topic(&link)]) > 0
    }

    /// In the order of the hosts.
    pub(crate) fn finish(mut self) -> Vec<Result<Listing>> {
        loop {
            self.bell.iter().for_each(|bell| _ = bell.silence());
            for (inquiry, host) in self.inquiries.iter_mut().zip(self.hosts) {
                if let Some(next) = advance(inquiry, self.home, host, self.deadline) {
                    *inquiry = next;
                }
            }
            let mut watches =
                Vec::from_iter(self.bell.as_ref().map(|bell| Watch::Read(bell.descriptor())));
            let mut until = Deadline::Never;
            for inquiry in &self.inquiries {
                match inquiry {
                    Inquiry::Shared(give_up_at) => {
                        until = until.min(self.deadline).min(*give_up_at)
                    }
                    Inquiry::Own(link) => {
                        watches.extend(link.watches());
                        until = until.min(self.deadline).min(link.deadline());
                    }
                    Inquiry::Done(_) => {}
                }
            }
            if until == Deadline::Never || self.deadline.has_passed() {
                break;
            }
            let _ = poll::wait(&watches, until);
        }
        let late = |host: &Host| {
            let waited = duration::describe(self.patience);
            HOST_UNREACHABLE.error(format!("The host {} did not answer in {waited}.", host.name))
        };
        let outcomes =
            self.inquiries.into_iter().zip(self.hosts).map(|(inquiry, host)| match inquiry {
                Inquiry::Done(outcome) => outcome,
                Inquiry::Own(link) => Err(link.silence_for(self.patience)),
                Inquiry::Shared(_) => Err(late(host)),
            });
        outcomes.collect()
    }
}

fn open(host: &Host, patience: Duration) -> Inquiry {
    Link::open_within(host, patience)
        .map_or_else(|error| Inquiry::Done(Err(error)), |link| Inquiry::Own(Box::new(link)))
}

/// What an inquiry has become, if it has changed.
fn advance(inquiry: &mut Inquiry, home: &Home, host: &Host, deadline: Deadline) -> Option<Inquiry> {
    let result = match inquiry {
        Inquiry::Done(_) => return None,
        Inquiry::Shared(give_up_at) => {
            match input::read_file(&path(home, &host.name, "agents"), MAX_LIST_BYTES) {
                Ok(line) => match Incoming::of(RpcMessage::parse(&line).ok()?)? {
                    Incoming::Answer { result, .. } => result,
                    _ => return None,
                },
                Err(_) if !give_up_at.has_passed() => return None,
                Err(_) if take_wish(home, &host.name) => {
                    return Some(open(host, deadline.remaining()));
                }
                Err(_) => return Some(Inquiry::Shared(Deadline::Never)),
            }
        }
        Inquiry::Own(link) => loop {
            match link.receive() {
                Err(error) => return Some(Inquiry::Done(Err(error))),
                Ok(Some(Incoming::Greeting(_))) => {
                    _ = link.call("hello", object! { "role": "agents" })
                }
                Ok(Some(Incoming::Answer { result, .. })) => break result,
                Ok(_) if !link.has_more() => return None,
                Ok(_) => {}
            }
        },
    };
    let listing = result.map(|answer| listing(&host.name, &answer));
    Some(Inquiry::Done(listing.map_err(|refusal| refused(host, &refusal))))
}

fn refused(host: &Host, refusal: &RemoteError) -> Error {
    let (name, message) = (&host.name, &refusal.message);
    LINK_REFUSED.error(format!("The host {name} cannot list its agents, and says: \"{message}\"."))
}

fn path(home: &Home, name: &str, kind: &str) -> PathBuf {
    home.run("links").join(format!("{name}.{kind}"))
}

/// Whether a command wants the helper of this host to ask for its agents.
pub(super) fn take_wish(home: &Home, name: &str) -> bool {
    fs::remove_file(path(home, name, "wish")).is_ok()
}

/// Passes the host's answer to that command, which runs out of time if this fails.
pub(super) fn hand_over(home: &Home, name: &str, result: Result<Json, RemoteError>) {
    let result = result.map(|answer| answer.as_object().cloned().unwrap_or_default());
    let line = message::answer(0, result.map_err(RemoteError::into_error)).into_line();
    let _ = fs::write(path(home, name, "agents"), line);
    doorbell::ring(home, &[TOPIC]);
}

fn listing(host: &str, answer: &Json) -> Listing {
    let agents = answer.get("agents").and_then(Json::as_array).unwrap_or_default();
    let theirs = answer.get("nowMs").and_then(Json::as_i64).unwrap_or_default();
    let shift: EpochMs = now_ms().saturating_sub(theirs);
    let rows = agents.iter().take(MAX_AGENTS).map(|agent| row(host, agent, shift));
    Listing { version: one_line(answer.get("version"), 40), rows: rows.collect() }
}

/// Takes only the fields that it knows, each cut and cleaned. `shift` moves a time to our clock.
fn row(host: &str, agent: &Json, shift: EpochMs) -> BoardRow {
    let clean = |value: Option<&Json>| {
        Some(one_line(value, MAX_FIELD_CHARS)).filter(|text| !text.is_empty())
    };
    let text = |key| clean(agent.get(key));
    let count = |key| agent.get(key)?.as_i64().filter(|count| *count >= 0);
    let time = |value: Option<&Json>| {
        let at = value?.as_i64()?.saturating_add(shift);
        (0..LATEST_TIME).contains(&at).then_some(at)
    };
    let list =
        |key| agent.get(key).and_then(Json::as_array).unwrap_or_default().iter().take(MAX_LISTED);
    let owed = |owed: &Json| Owed {
        id: one_line(owed.get("requestId"), 40),
        from: clean(owed.get("from")),
        state: if owed.get("state") == Some(&"queued".into()) { "queued" } else { "waiting" },
        at: time(owed.get("preparedAtMs")).unwrap_or_default(),
        question: one_line(owed.get("question"), MAX_FIELD_CHARS),
    };
    let waits_on = |name| Some(WaitsOn { name: clean(Some(name))?, pane: None, blocks: false });
    let need = text("needs").and_then(|word| Need::from_word(&word));
    BoardRow {
        name: Some(format!("{}@{host}", text("name").or(text("pane")).unwrap_or_default())),
        host: Some(host.into()),
        agent: text("agent"),
        activity: match text("state").unwrap_or_default().as_str() {
            "resumable" => None,
            "limited" => Some(Activity::Idle),
            word => Some(Activity::from_word(word).unwrap_or(Activity::Unknown)),
        },
        listens: match text("state").as_deref() {
            Some("listening") => Some(true),
            Some("away") => Some(false),
            _ => None,
        },
        since: time(agent.get("sinceMs")),
        branch: text("branch"),
        context: count("contextTokens")
            .map(|tokens| ContextSize { tokens, window: count("contextWindow") }),
        need: need.map(|need| (need, text("detail").unwrap_or_default())),
        resets_at: time(agent.get("resetsAtMs")),
        owes: list("owes").map(owed).collect(),
        waits_on: list("waitsOn").filter_map(waits_on).collect(),
        queued: count("queued").unwrap_or(0).try_into().unwrap_or(0),
        turns: list("turns").filter_map(|room| clean(Some(room))).collect(),
        ..BoardRow::default()
    }
}
