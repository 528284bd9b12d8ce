//! The helper that keeps a declared agent's link open for as long as its carrier runs. It believes
//! nothing that it reads of anyone but that agent.

use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::calls::{self, Calls};
use super::{BYE, CLOSE, CLUES, LINE, REPORT, ROLE};
use crate::agent::declared::{Declaration, Declared, DeclaredState};
use crate::agent::transcript::copy;
use crate::agent::{self, AgentState, Published};
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::exchange::pending;
use crate::json::{Json, Object};
use crate::link::message::Incoming;
use crate::link::wire::Link;
use crate::link::{Backoff, own_name};
use crate::object;
use crate::peer::declaration::{self, RETRY, TOPIC};
use crate::program::TMT;
use crate::rpc::RpcChannel;
use crate::store::doorbell::Doorbell;
use crate::store::{self, STORAGE_ERROR, Store, helper_log};
use crate::sys::clock::{Deadline, EpochMs, now_ms};
use crate::sys::lock::{self, Patience};
use crate::sys::poll::Watch;
use crate::sys::process_table::{self, Process};
use crate::sys::{detach, signals};
use crate::text::fingerprint;

/// Nothing announces that a pane's foreground has changed.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// In case a writer died between its commit and its ring.
const READ_EVERY: Duration = Duration::from_secs(5);
/// A link that has lasted this long is opened again at once.
const SOUND_AFTER: Duration = Duration::from_secs(1);
/// Each is a process.
const MAX_CALLS: usize = 64;
/// Only the newest open requests are searched for over there.
const MAX_WORDS: usize = 32;
/// So many messages are taken before anything else gets its turn.
const BURST: usize = 32;
/// A message that seems this much later than the others shows that a clock was set.
const CLOCK_STEP_MS: i64 = 500;
/// No clock is further from 1970, so sums of times cannot overflow.
const MAX_TIME_MS: i64 = 1 << 50;

/// Returns when the pane with this first process has ended, or is declared no longer.
pub(crate) fn run(store: &Store, pane_pid: i32) -> Result<()> {
    signals::catch();
    let (home, declared) = (store.home(), Declared::in_home(store.home(), pane_pid));
    let path = declaration::lock_path(home, pane_pid);
    // Whoever declared the pane anew while we were leaving saw our lock, and started no helper.
    while let Some(first) = declared.declaration().filter(|_| signals::caught().is_none()) {
        let patience = Patience::Until(Deadline::after_ms(200));
        let Ok(Some(held)) = lock::claim(&path, patience) else { return Ok(()) };
        let bell = Doorbell::register(home, &[TOPIC, pending::CHANGES])?;
        let mut helper = Helper { store, declared: &declared, bell, children: Vec::new() };
        let outcome = helper.run();
        let _ = fs::remove_file(&path);
        drop(held);
        match outcome {
            Err(error) if store::is_newer(&error) => return Ok(()),
            outcome => helper_log::recorded(home, &declaration::job(&first), outcome)?,
        }
    }
    if process_table::is_absent(pane_pid) {
        declared.remove();
    }
    Ok(())
}

struct Helper<'a> {
    store: &'a Store,
    declared: &'a Declared,
    bell: Doorbell,
    /// With the number of its call, until that has ended.
    children: Vec<(Option<i64>, Child)>,
}

/// One link, from its opening to its end.
struct AgentLink<'a> {
    declaration: &'a Declaration,
    carrier: &'a Process,
    link: Link,
    calls: Calls,
    last_call: i64,
    /// What was last sent, without its times.
    clues: Option<(bool, Vec<String>)>,
    /// Our clock less the far side's, with the least delay that a message has had.
    shift: Option<i64>,
}

impl Helper<'_> {
    fn run(&mut self) -> Result<()> {
        let retry = Doorbell::register(self.store.home(), &[RETRY])?;
        let (mut backoff, mut next_try, mut tried) = (Backoff::default(), Deadline::Never, None);
        while let Some(declaration) = self.declared.declaration() {
            self.end_children(&Calls::default());
            if signals::caught().is_some() {
                break;
            }
            let carrier = agent::carrier_in(declaration.first_process.pid);
            let now = carrier.as_ref().map(|running| (running.instance(), declaration.clone()));
            if now != tried {
                // What is known of the agent of another carrier is not of this one.
                if tried.is_some() || now.is_none() {
                    self.declared.forget_report();
                }
                (backoff, next_try, tried) = (Backoff::default(), Deadline::after_ms(0), now);
            }
            let Some(carrier) = carrier.filter(|_| next_try.has_passed()) else {
                let due = if tried.is_some() { next_try } else { Deadline::Never };
                self.bell.wait_beside(Some(retry.descriptor()), LOOK_EVERY, due);
                if retry.silence() {
                    next_try = Deadline::after_ms(0);
                }
                continue;
            };
            let mut greeted_at = None;
            match self.keep_link(&declaration, &carrier, &mut greeted_at) {
                Ok(()) => {}
                Err(error) if store::is_newer(&error) => return Err(error),
                Err(error) => self.note_fault(&declaration, &error),
            }
            if greeted_at.is_some_and(|at: Instant| at.elapsed() >= SOUND_AFTER) {
                backoff = Backoff::default();
            }
            next_try = backoff.next_try();
        }
        Ok(())
    }

    fn note_fault(&self, declaration: &Declaration, error: &Error) {
        let mut report = self.declared.report();
        if report.fault.as_ref() != Some(&error.message) {
            helper_log::decide(
                self.store.home(),
                &declaration::job(declaration),
                error.message.clone(),
            );
            (report.published.state, report.idle_since) = (None, None);
            report.fault = Some(error.message.clone());
            let _ = self.declared.set_report(&report);
        }
    }

    /// Returns when the declaration or the carrier has changed, or at a signal.
    fn keep_link(
        &mut self,
        declaration: &Declaration,
        carrier: &Process,
        greeted_at: &mut Option<Instant>,
    ) -> Result<()> {
        let home = self.store.home();
        let settings = Settings::for_directory(home, "/".as_ref())?;
        let link = Link::open(&settings.host(&declaration.host)?)?;
        let calls = Calls::default();
        let mut session =
            AgentLink { declaration, carrier, link, calls, last_call: 0, clues: None, shift: None };
        let (mut next_look, mut next_reading) =
            (Deadline::after(LOOK_EVERY), Deadline::after(READ_EVERY));
        loop {
            let mut taken = 0;
            while taken < BURST
                && let Some(incoming) = session.link.receive()?
            {
                taken += 1;
                match incoming {
                    Incoming::Greeting(_) => {
                        *greeted_at = Some(Instant::now());
                        session.hello(&own_name(home, &declaration.host)?);
                        self.send_clues(&mut session)?;
                    }
                    Incoming::Answer { result: Err(refusal), .. } => {
                        return Err(session.link.refused(&refusal));
                    }
                    Incoming::Answer { .. } => {}
                    Incoming::Call { method, params, .. } => {
                        self.take(&mut session, &method, &params)?;
                    }
                }
            }
            session.calls.pump(&mut session.link);
            self.end_children(&session.calls);
            let is_rung = self.bell.silence();
            if is_rung || next_look.has_passed() {
                next_look = Deadline::after(LOOK_EVERY);
                if self.declared.declaration().as_ref() != Some(declaration) {
                    session.say_bye();
                    return Ok(());
                }
                let now = agent::carrier_in(declaration.first_process.pid);
                if now.is_none_or(|now| now.instance() != carrier.instance()) {
                    return Ok(());
                }
                if is_rung || next_reading.has_passed() {
                    next_reading = Deadline::after(READ_EVERY);
                    self.send_clues(&mut session)?;
                }
            }
            let mut watches = session.calls.watches(&session.link);
            watches.push(Watch::Read(self.bell.descriptor()));
            let due = if taken == BURST { Deadline::after_ms(0) } else { next_look };
            if !session.link.sleep(&watches, due) {
                return Ok(());
            }
        }
    }

    fn send_clues(&self, session: &mut AgentLink) -> Result<()> {
        if !session.link.is_greeted() {
            return Ok(());
        }
        let Declaration { name, agent, host, .. } = session.declaration;
        // This process lives for days, so it keeps no store open.
        let store = Store::locate()?;
        let prompts = pending::prompts_to(&store, name);
        store.close();
        let prompts = match prompts {
            Err(error) if store::is_newer(&error) => return Err(error),
            // The next look tries again.
            Err(_) => return Ok(()),
            Ok(prompts) => prompts,
        };
        let prompts = prompts.get(prompts.len().saturating_sub(MAX_WORDS)..).unwrap_or_default();
        let all = Declared::all(self.store.home());
        let mut all = all.iter().filter_map(Declared::declaration);
        let is_only =
            !all.any(|other| other.name != *name && (&other.agent, &other.host) == (agent, host));
        let words: Vec<String> = prompts.iter().map(|prompt| prompt.word.clone()).collect();
        if session.clues.replace((is_only, words.clone())) != session.clues {
            // Ages need no common clock.
            let age = |at: EpochMs| now_ms() - at;
            let clues = object! {
                "isOnly": is_only,
                "words": words,
                "askedAgoMs": prompts.iter().map(|prompt| age(prompt.since)).max(),
                "carrierAgeMs": age(session.carrier.start.epoch_ms()),
            };
            session.link.notify(CLUES, clues);
        }
        Ok(())
    }

    fn take(&mut self, session: &mut AgentLink, method: &str, params: &Json) -> Result<()> {
        match (method, calls::number_in(params)) {
            (REPORT, _) => self.take_report(session, params).map_err(|error| {
                STORAGE_ERROR.cannot("write in", self.declared.directory(), error)
            })?,
            (LINE, Some(number)) => {
                // Numbers only grow, so a late line of a call that has ended starts no other.
                if number > session.last_call {
                    session.last_call = number;
                    match self.start_child(session.declaration, number) {
                        Some(channel) => session.calls.add(number, channel),
                        None => calls::send_close(&mut session.link, number),
                    }
                }
                session.calls.deliver(params);
            }
            (CLOSE, Some(_)) => session.calls.close(params),
            _ => return Err(session.link.failure("it sent what an agent's link does not carry")),
        }
        Ok(())
    }

    fn take_report(&self, session: &mut AgentLink, params: &Json) -> std::io::Result<()> {
        let time = |key| params.get(key)?.as_i64().filter(|at| (0..MAX_TIME_MS).contains(at));
        let is_set = |key| params.get(key).and_then(Json::as_bool) == Some(true);
        let events = params.get("events").and_then(Json::as_array);
        let seen = time("now").map_or(0, |theirs| now_ms() - theirs);
        let is_kept = |known: &i64| {
            // A long message takes longer.
            *known <= seen && (events.is_some() || seen - known < CLOCK_STEP_MS)
        };
        let shift = *session.shift.insert(session.shift.filter(is_kept).unwrap_or(seen));
        let conversation = params.get("conversation").and_then(Json::as_str);
        let conversation = conversation.map(|id| conversation_id(&session.declaration.host, id));
        let known = self.declared.report();
        if let (Some(id), Some(events)) = (&conversation, events) {
            let file = |id: &String| format!("{id}.{}", copy::EXTENSION);
            if !self.declared.directory().join(file(id)).exists() {
                self.remove_old_copies();
            }
            self.declared.write(&file(id), &copy::checked(events, shift))?;
        }
        let state = params.get("state").and_then(Json::as_str).and_then(AgentState::from_word);
        let is_new = is_set("isThere") && !known.is_there && self.declared.report_file().exists();
        let report = DeclaredState {
            published: Published { state, session_id: conversation },
            idle_since: time("idleSince").map(|at| at + shift),
            expects_transcript: is_set("expectsTranscript"),
            is_there: is_set("isThere"),
            was_there: is_set("isThere") || known.was_there,
            came_at: if is_new { Some(now_ms()) } else { known.came_at },
            fault: None,
        };
        let was_current = self.declared.is_current();
        if report != known || !was_current {
            self.declared.set_report(&report)?;
        }
        self.declared.note_heard()
    }

    /// A turn may still be read in the conversation before.
    fn remove_old_copies(&self) {
        let entries = fs::read_dir(self.declared.directory()).into_iter().flatten().flatten();
        let mut copies: Vec<_> = entries.map(|entry| entry.path()).collect();
        copies
            .retain(|path| path.extension().is_some_and(|extension| extension == copy::EXTENSION));
        let newest =
            copies.iter().max_by_key(|path| path.metadata().and_then(|it| it.modified()).ok());
        for path in copies.iter().filter(|path| Some(*path) != newest) {
            let _ = fs::remove_file(path);
        }
    }

    /// The process that serves one call. Its command line has nothing from the far side.
    fn start_child(&mut self, declaration: &Declaration, number: i64) -> Option<RpcChannel> {
        if self.children.len() >= MAX_CALLS {
            return None;
        }
        let (ours, theirs) = UnixStream::pair().ok()?;
        ours.set_nonblocking(true).ok()?;
        let (output, theirs) = (ours.try_clone().ok()?, OwnedFd::from(theirs));
        let mut command = Command::new(detach::own_executable());
        command.arg0(TMT).args(["link", "act", &declaration.pane]);
        command.stdin(theirs.try_clone().ok()?).stdout(theirs).stderr(Stdio::null());
        self.children.push((Some(number), detach::start_connected(&mut command).ok()?));
        Some(RpcChannel::new(ours.into(), output.into()))
    }

    /// One whose call has ended is asked to end, and never killed: it may be typing.
    fn end_children(&mut self, calls: &Calls) {
        self.children.retain_mut(|(number, child)| {
            let is_running = matches!(child.try_wait(), Ok(None));
            if is_running && number.take_if(|number| !calls.has(*number)).is_some() {
                let process = process_table::get(child.id() as i32);
                process.into_iter().for_each(|process| process.instance().terminate());
            }
            is_running
        });
    }
}

impl Drop for Helper<'_> {
    fn drop(&mut self) {
        self.end_children(&Calls::default());
    }
}

impl AgentLink<'_> {
    fn hello(&mut self, own_name: &str) {
        let Declaration { name, agent, .. } = self.declaration;
        let carrier = format!("{}.{}", self.carrier.pid, self.carrier.start.0);
        let hello = object! { "role": ROLE, "near": own_name, "name": name, "agent": agent };
        self.link.call("hello", hello.with("carrier", carrier));
    }

    /// Gives the far end a moment to take it, which it shows by closing the link.
    fn say_bye(&mut self) {
        if self.link.is_greeted() {
            self.link.notify(BYE, Object::new());
            let deadline = Deadline::after(LOOK_EVERY);
            while !deadline.has_passed() && self.link.next_message(deadline).is_ok() {}
        }
    }
}

/// A file's name, which is no local conversation's id whatever the far side has sent.
fn conversation_id(host: &str, theirs: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    if theirs.len() <= 100 && theirs.bytes().all(is_plain) {
        format!("{theirs}@{host}")
    } else {
        format!("{:x}@{host}", fingerprint(theirs.as_bytes()))
    }
}
