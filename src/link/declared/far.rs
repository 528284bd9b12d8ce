//! The far end of a declared agent's link. It needs no tmux and no store.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use super::calls::{self, Calls};
use super::guest::Guest;
use super::{BYE, CLOSE, CLUES, LINE, REPORT, caller};
use crate::agent::declared::DeclaredState;
use crate::agent::{self, Agent};
use crate::error::Result;
use crate::json::{Json, Object};
use crate::link::message::Incoming;
use crate::link::wire::Link;
use crate::order;
use crate::peer::follower::{AgentFollower, Clues};
use crate::rpc::{self, RpcMessage};
use crate::store::doorbell::Doorbell;
use crate::store::{Home, STORAGE_ERROR};
use crate::sys::clock::{Deadline, now_ms};
use crate::sys::poll::{self, Watch};
use crate::sys::process_table::{self, Liveness};
use crate::sys::{input, signals};
use crate::text::fingerprint;

/// A reply may be tried again after its request has ended.
const MAX_WORDS: usize = 64;
/// The least time between two looks at files that keep changing.
const LOOK_PACE_MS: u64 = 20;
/// For a kept reply that the near side could not store.
const RETRY_MS: u64 = 5000;
/// No request is open for longer.
const GUEST_LASTS: Duration = Duration::from_secs(7 * 24 * 60 * 60);

struct FarEnd<'a> {
    home: &'a Home,
    link: &'a mut Link,
    guest: Guest,
    follower: AgentFollower<'a>,
    /// `None` until the first have come.
    is_asked: Option<bool>,
    /// What an earlier far end had found out.
    earlier: Option<Guest>,
    reported: Option<DeclaredState>,
    calls: Calls,
    last_call: i64,
    /// The kept reply that is on its way, with the number of its call.
    sending: Option<(i64, PathBuf)>,
    next_kept: Deadline,
}

/// Serves until the link ends. `id` is that of `hello`.
pub(crate) fn serve(link: &mut Link, id: Option<i64>, hello: &Json) -> Result<()> {
    let outcome = run(link, hello);
    if let (Err(error), Some(id)) = (&outcome, id) {
        link.answer(id, Err(error.clone()));
    }
    outcome
}

fn run(link: &mut Link, hello: &Json) -> Result<()> {
    signals::catch();
    let text = |key| hello.get(key).and_then(Json::as_str).unwrap_or_default().to_owned();
    let (home, name) = (Home::locate()?, text("name"));
    let guest = Guest {
        key: format!("{:016x}", fingerprint(format!("{} {name}", text("near")).as_bytes())),
        name: name.clone(),
        agent: text("agent"),
        carrier: text("carrier"),
        far_end: process_table::get(std::process::id() as i32).map(|own| own.instance()),
        ..Guest::default()
    };
    let earlier = replace_earlier(&home, &guest);
    let bell = Doorbell::register(&home, &[guest.topic()])?;
    // One that is known only by its screen has no files to follow.
    let agent = agent::named(&guest.agent).unwrap_or(&Agent::BLANK);
    let mut end = FarEnd {
        follower: AgentFollower::new(&home, &name, agent),
        home: &home,
        link,
        guest,
        is_asked: None,
        earlier,
        reported: None,
        calls: Calls::default(),
        last_call: 0,
        sending: None,
        next_kept: Deadline::after_ms(0),
    };
    end.accept();
    end.run(&bell)
}

/// Ends a far end that has not noticed the end of its link, and forgets guests that are long gone.
fn replace_earlier(home: &Home, guest: &Guest) -> Option<Guest> {
    let mut earlier = None;
    for other in Guest::all(home) {
        if other.key == guest.key {
            earlier = Some(other);
        } else if other.age(home) > Some(GUEST_LASTS) && !other.is_linked(home) {
            other.remove(home);
        }
    }
    // Its pid may be of another container on the same home.
    let old =
        earlier.as_ref().filter(|guest| guest.is_linked(home)).and_then(|guest| guest.far_end);
    if let Some(old) = old {
        old.kill();
        let deadline = Deadline::after_ms(500);
        while old.liveness() == Liveness::Alive && !deadline.has_passed() {
            poll::sleep_through_signals(Deadline::after_ms(1));
        }
    }
    earlier
}

impl FarEnd<'_> {
    fn run(&mut self, bell: &Doorbell) -> Result<()> {
        let mut paced_until = Deadline::after_ms(0);
        loop {
            loop {
                match self.link.receive() {
                    Ok(Some(Incoming::Call { method, .. })) if method == BYE => {
                        self.guest.remove(self.home);
                        return Ok(());
                    }
                    Ok(Some(Incoming::Call { method, params, .. })) => self.take(&method, &params),
                    Ok(Some(_)) => {}
                    Ok(None) => break,
                    Err(_) => return Ok(()),
                }
            }
            if bell.silence() {
                self.accept();
                self.next_kept = Deadline::after_ms(0);
                if self.guest.process.is_none() {
                    self.follower.search_soon();
                }
            }
            self.calls.pump(self.link);
            self.send_kept();
            // A kept reply must arrive before the end of its turn, whose text would be the answer.
            let may_look =
                self.is_asked.is_some() && self.sending.is_none() && !self.link.is_backed_up();
            if may_look && paced_until.has_passed() && self.look()? {
                paced_until = Deadline::after_ms(LOOK_PACE_MS);
            }
            let mut watches = self.calls.watches(self.link);
            watches.push(Watch::Read(bell.descriptor()));
            let mut due = self.next_kept;
            if may_look && paced_until.has_passed() {
                watches.extend(self.follower.descriptor().map(Watch::Read));
                due = due.min(self.follower.next_look());
            } else if may_look {
                due = due.min(paced_until);
            }
            if !self.link.sleep(&watches, due) {
                return Ok(());
            }
        }
    }

    fn take(&mut self, method: &str, params: &Json) {
        let number = calls::number_in(params);
        let kept = self.sending.as_ref().filter(|(own, _)| Some(*own) == number);
        match (method, kept) {
            (CLUES, _) => self.learn(params),
            (LINE, Some((_, path))) => {
                let line = params.get("text").and_then(Json::as_str).unwrap_or_default();
                let Ok(RpcMessage::Response { outcome, .. }) = RpcMessage::parse(line.as_bytes())
                else {
                    return;
                };
                let is_final =
                    !outcome.is_ok_and(|result| result.get("mayPass") == Some(&true.into()));
                if is_final && fs::remove_file(path).is_ok() {
                    self.next_kept = Deadline::after_ms(0);
                }
            }
            (CLOSE, Some(_)) => {
                self.sending = None;
                self.next_kept = self.next_kept.min(Deadline::after_ms(RETRY_MS));
            }
            (LINE, None) => self.calls.deliver(params),
            (CLOSE, None) => self.calls.close(params),
            _ => {}
        }
    }

    fn learn(&mut self, params: &Json) {
        let since = |key| Some(now_ms().saturating_sub(params.get(key)?.as_i64()?));
        let words = params.get("words").and_then(Json::as_array).unwrap_or_default();
        let words: Vec<String> = words.iter().filter_map(Json::as_str).map(String::from).collect();
        self.is_asked = Some(!words.is_empty());
        if let Some(earlier) = self.earlier.take() {
            if earlier.carrier == self.guest.carrier {
                self.follower.restore(earlier.process, earlier.conversation.as_deref());
            }
            self.guest.words = earlier.words;
        }
        let known = &mut self.guest.words;
        known.retain(|word| !words.contains(word));
        known.extend(words.clone());
        known.drain(..known.len().saturating_sub(MAX_WORDS));
        self.reported = None;
        self.follower.learn(Clues {
            is_only: params.get("isOnly").and_then(Json::as_bool) == Some(true),
            carrier_started_at: since("carrierAgeMs").unwrap_or_default(),
            words,
            since: since("askedAgoMs"),
        });
    }

    /// Whether it was time to look.
    fn look(&mut self) -> Result<bool> {
        let (home, key) = (self.home, &self.guest.key);
        let taken = || {
            let others = Guest::all(home).into_iter().filter(|other| other.key != *key);
            others.filter(|other| other.is_linked(home)).filter_map(|it| it.process).collect()
        };
        let Some((report, events)) = self.follower.look(&taken) else { return Ok(false) };
        let guest = Guest {
            process: self.follower.process(),
            conversation: self.follower.conversation().map(String::from),
            is_alone: self.follower.is_alone(),
            ..self.guest.clone()
        };
        if guest != self.guest || self.reported.is_none() {
            guest
                .save(home)
                .map_err(|error| STORAGE_ERROR.cannot("write in", home.path(), error))?;
            self.guest = guest;
        }
        let is_awaited = self.is_asked == Some(true);
        if is_awaited || events.is_some() || self.reported.as_ref() != Some(&report) {
            let keys: Object = report.to_json().with_some("events", events);
            self.link.notify(REPORT, keys.with("now", now_ms()));
            self.reported = Some(report);
        }
        Ok(true)
    }

    fn accept(&mut self) {
        for channel in caller::accept(self.home, &self.guest) {
            self.last_call += 1;
            self.calls.add(self.last_call, channel);
            // The near side must hear of the numbers in their order.
            calls::send_line(self.link, self.last_call, String::new());
        }
    }

    /// Sends the oldest, unless one is on its way.
    fn send_kept(&mut self) {
        if self.sending.is_some() || !self.next_kept.has_passed() {
            return;
        }
        self.next_kept = Deadline::Never;
        let entries = fs::read_dir(self.guest.kept_directory(self.home));
        let mut paths: Vec<PathBuf> =
            entries.into_iter().flatten().flatten().map(|it| it.path()).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "call"));
        order::sort(&mut paths);
        let read = |path: PathBuf| {
            Some((
                String::from_utf8(input::read_file(&path, rpc::MAX_LINE_BYTES).ok()?).ok()?,
                path,
            ))
        };
        if let Some((line, path)) = paths.into_iter().find_map(read) {
            self.last_call += 1;
            calls::send_line(self.link, self.last_call, line);
            self.sending = Some((self.last_call, path));
        }
    }
}
