//! One agent's row, and the rules for which agents need the person.

use crate::agent::transcript::ContextSize;
use crate::exchange::ending::local_time;
use crate::json::{Json, Object};
use crate::mux::Endpoint;
use crate::peer::status::Activity;
use crate::sys::clock::EpochMs;
use crate::text::duration;
use crate::{object, order};

crate::word_enum! {
    /// Why an agent needs the person, the most pressing first.
    pub(crate) enum Need {
        Dialog = "dialog",
        UsageLimit = "usage-limit",
        Circle = "circle",
        TooDeep = "too-deep",
        Draft = "draft",
        Suspended = "suspended",
        Unreachable = "unreachable",
        Gone = "gone",
        Failed = "failed",
        NoReply = "no-reply",
    }
}

#[derive(Default)]
pub(crate) struct BoardRow {
    pub(crate) name: Option<String>,
    /// The agent's host, unless that is this one. It then has no `pane`.
    pub(crate) host: Option<String>,
    pub(crate) agent: Option<String>,
    /// This and `activity` are `None` for an agent that has ended and can be resumed.
    pub(crate) pane: Option<Endpoint>,
    pub(crate) activity: Option<Activity>,
    /// For a name with an inbox and no pane: whether it is listening.
    pub(crate) listens: Option<bool>,
    pub(crate) address: String,
    pub(crate) since: Option<EpochMs>,
    pub(crate) branch: Option<String>,
    pub(crate) context: Option<ContextSize>,
    /// With its particulars, such as a dialog's question.
    pub(crate) need: Option<(Need, String)>,
    /// When its usage limit ends, where it has one and says so.
    pub(crate) resets_at: Option<EpochMs>,
    pub(crate) owes: Vec<Owed>,
    pub(crate) waits_on: Vec<WaitsOn>,
    pub(crate) queued: usize,
    /// The requests that this agent or another may take.
    pub(crate) offered: usize,
    /// The rooms whose turn it holds.
    pub(crate) turns: Vec<String>,
    /// Its screen, with escape sequences.
    pub(crate) screen: String,
}

pub(crate) struct Owed {
    pub(crate) id: String,
    pub(crate) from: Option<String>,
    pub(crate) state: &'static str,
    pub(crate) at: EpochMs,
    pub(crate) question: String,
}

pub(crate) struct WaitsOn {
    pub(crate) name: String,
    pub(crate) pane: Option<Endpoint>,
    /// A command is waiting, so the agent can do nothing else.
    pub(crate) blocks: bool,
}

pub(crate) const COLUMNS: usize = 10;
/// The table's headings. The last column is shown only where there is room.
pub(crate) const HEADINGS: [&str; COLUMNS] =
    ["NAME", "AGENT", "STATE", "FOR", "BRANCH", "OWES", "WAITS ON", "QUEUE", "TURN", "CONTEXT"];

impl BoardRow {
    /// What a command takes as its target.
    pub(crate) fn label(&self) -> String {
        let pane = self.pane.as_ref().map(|endpoint| endpoint.pane().to_string());
        self.name.clone().or(pane).unwrap_or_default()
    }

    pub(crate) fn state(&self) -> &'static str {
        match (&self.need, self.activity) {
            (Some((Need::UsageLimit, _)), Some(Activity::Idle)) => "limited",
            _ if self.listens == Some(true) => "listening",
            _ if self.listens == Some(false) => "away",
            (_, activity) => activity.map_or("resumable", Activity::word),
        }
    }

    /// Why it needs the person, as the rest of a sentence that starts with its name.
    pub(crate) fn reason(&self) -> Option<String> {
        let (need, detail) = self.need.as_ref()?;
        let what = match need {
            Need::Dialog => "is at a dialog",
            Need::UsageLimit => "hit a usage limit",
            Need::Circle => "is in a circle of waits",
            Need::TooDeep => "was stopped from asking on, in too long a chain of requests",
            Need::Draft => "has unsent text that holds up its queue",
            Need::Suspended => "is suspended, and `fg` in its pane brings it back",
            Need::Gone if self.listens.is_some() => "is not listening, and owes an answer",
            Need::Unreachable => "is unreachable",
            Need::Gone => "has ended, and owes an answer",
            Need::Failed => "was stopped before it replied",
            Need::NoReply => "ended its turn without a reply",
        };
        let until = self.resets_at.map(|at| format!(" until {}", local_time(at)));
        let what = format!("{what}{}", until.unwrap_or_default());
        Some(if detail.is_empty() { what } else { format!("{what}: {detail}") })
    }

    /// Under [`HEADINGS`].
    pub(crate) fn cells(&self, now: EpochMs) -> [String; COLUMNS] {
        let mut askers = self.owes.iter().map(|owed| owed.from.as_deref().unwrap_or("(outside)"));
        [
            self.label(),
            self.agent.clone().unwrap_or_default(),
            self.state().into(),
            self.since.map(|since| duration::age(since, now)).unwrap_or_default(),
            self.branch.clone().unwrap_or_default(),
            distinct(&mut askers).join(", "),
            self.awaited().join(", "),
            match (self.queued, self.offered) {
                (0, 0) => String::new(),
                (own, 0) => own.to_string(),
                (0, shared) => format!("{shared} shared"),
                (own, shared) => format!("{own} + {shared} shared"),
            },
            self.turns.join(", "),
            self.context.map(|size| in_thousands(size.tokens)).unwrap_or_default(),
        ]
    }

    fn awaited(&self) -> Vec<&str> {
        distinct(&mut self.waits_on.iter().map(|it| it.name.as_str()))
    }

    pub(crate) fn to_json(&self) -> Object {
        let owed = |owed: &Owed| {
            object! {
                "requestId": &owed.id,
                "from": owed.from.as_ref(),
                "state": owed.state,
                "preparedAtMs": owed.at,
                "question": &owed.question,
            }
        };
        object! {
            "name": self.name.as_ref(),
            "pane": self.pane.as_ref().map(|endpoint| endpoint.pane().to_string()),
            "agent": self.agent.as_ref(),
            "state": self.state(),
            "sinceMs": self.since,
            "branch": self.branch.as_ref(),
            "contextTokens": self.context.map(|size| size.tokens),
            "contextWindow": self.context.and_then(|size| size.window),
            "needs": self.need.as_ref().map(|(need, _)| need.word()),
            "reason": self.reason(),
            "resetsAtMs": self.resets_at,
            "owes": Json::array(self.owes.iter().map(owed)),
            "waitsOn": Json::array(self.awaited()),
            "queued": self.queued,
            "offered": self.offered,
            "turns": Json::array(&self.turns),
        }
        .with_some("host", self.host.as_ref())
    }
}

fn in_thousands(count: i64) -> String {
    if count < 1000 { count.to_string() } else { format!("{}k", count.saturating_add(500) / 1000) }
}

fn distinct<'a>(names: &mut dyn Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut all = Vec::new();
    for name in names {
        if !all.contains(&name) {
            all.push(name);
        }
    }
    all
}

/// Finds the circles of waits. Then puts first those that need the person, and last those that can
/// be resumed; the rest keep their order.
pub(crate) fn arrange(mut rows: Vec<BoardRow>) -> Vec<BoardRow> {
    for index in 0..rows.len() {
        if rows[index].need.as_ref().is_none_or(|(need, _)| *need as u8 > Need::Circle as u8)
            && let Some(names) = circle(&rows, index)
        {
            rows[index].need = Some((Need::Circle, names.join(" → ")));
        }
    }
    let rank = |row: &BoardRow| match &row.need {
        Some((need, _)) => *need as u8,
        None if row.listens.is_some() => u8::MAX - 1,
        None if matches!(row.activity, None | Some(Activity::Exited)) => u8::MAX,
        None => u8::MAX - 1,
    };
    order::sort_by_key(&mut rows, rank);
    rows
}

/// The shortest way from a row back to itself, by waits that block.
fn circle(rows: &[BoardRow], start: usize) -> Option<Vec<String>> {
    let mut paths = vec![vec![start]];
    let mut next = 0;
    while let Some(path) = paths.get(next).cloned() {
        for wait in rows[*path.last()?].waits_on.iter().filter(|it| it.blocks) {
            let Some(to) = rows.iter().position(|row| row.pane.is_some() && row.pane == wait.pane)
            else {
                continue;
            };
            let longer = [&path[..], &[to]].concat();
            if to == start {
                return Some(longer.iter().map(|&step| rows[step].label()).collect());
            }
            if paths.iter().all(|path| path.last() != Some(&to)) {
                paths.push(longer);
            }
        }
        next += 1;
    }
    None
}
