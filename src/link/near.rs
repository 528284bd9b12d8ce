//! The detached helper of one link. It keeps the link open while there is traffic, opens it again
//! when it breaks, and sees the news of its requests through to their askers.

use std::collections::BTreeSet;
use std::time::Duration;

use super::message::Incoming;
use super::mirror::Mirror;
use super::pool::Wants;
use super::wire::Link;
use super::{Backoff, HOST_UNREACHABLE, REREAD, agents, far, own_name};
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::exchange::remote::member::{self, Availability};
use crate::exchange::remote::outgoing;
use crate::exchange::traffic::Traffic;
use crate::exchange::watch::RequestWatch;
use crate::exchange::{Remote, Request, Stall, pool};
use crate::object;
use crate::peer::Invocation;
use crate::send::entry::{Destination, Entry};
use crate::send::helper::{self, HelperLock};
use crate::send::worker::{Duty, Feature};
use crate::store::doorbell::Doorbell;
use crate::store::{self, Store, helper_log};
use crate::sys::clock::{Deadline, now_ms};
use crate::sys::lock::Patience;
use crate::sys::poll::Watch;
use crate::sys::{detach, signals};

/// How long a link outlasts its traffic, so that a script's next `ask` finds it open.
const LINGER: Duration = Duration::from_millis(1500);
/// A request that the host may have stalls only once the link has been down for this long.
const OUTAGE: Duration = Duration::from_secs(10);
/// After this many failures of the store in a row, a later command's helper takes over.
const MAX_FAILURES: u32 = 8;

pub(crate) fn run(store: &Store, invocation: &Invocation, name: &str) -> Result<()> {
    signals::catch();
    let destination = Destination::Link(name.into());
    match run_while_needed(store, invocation, name, &destination) {
        // The program that made it so has helpers of its own.
        Err(error) if store::is_newer(&error) => Ok(()),
        outcome => helper_log::recorded(store.home(), &helper::job(&destination), outcome),
    }
}

/// Whoever added work while we were leaving saw our lock and started no helper, so the store is
/// read once more after the lock is freed.
fn run_while_needed(
    store: &Store,
    invocation: &Invocation,
    name: &str,
    destination: &Destination,
) -> Result<()> {
    loop {
        let patience = Patience::Until(Deadline::after_ms(200));
        let Some(lock) = HelperLock::take(store.home(), destination, patience) else {
            return Ok(());
        };
        let mut helper = LinkHelper {
            store,
            invocation,
            name,
            destination,
            connection: None,
            backoff: Backoff::default(),
            retry_at: Deadline::after_ms(0),
            outage_at: Deadline::after(OUTAGE),
            has_failed_to_open: false,
            close_at: Deadline::after_ms(0),
        };
        helper.work()?;
        drop(lock);
        if signals::caught().is_some() || !helper.has_work()? {
            return Ok(());
        }
    }
}

struct LinkHelper<'a> {
    store: &'a Store,
    invocation: &'a Invocation,
    name: &'a str,
    destination: &'a Destination,
    connection: Option<OpenLink<'a>>,
    backoff: Backoff,
    retry_at: Deadline,
    /// When the link will have been down for [`OUTAGE`].
    outage_at: Deadline,
    has_failed_to_open: bool,
    close_at: Deadline,
}

struct OpenLink<'a> {
    link: Link,
    mirror: Mirror<'a>,
    wants: Wants,
    /// The ids of these calls, until they are answered.
    hello: Option<i64>,
    agents: Option<i64>,
    /// The host has answered all that was open when it began.
    is_sound: bool,
    /// The requests that were unreachable when it was opened. If a wait has retried one since, this
    /// try may have failed before the host came back, so that request gets another.
    stalled_before: BTreeSet<String>,
}

impl<'a> LinkHelper<'a> {
    fn has_work(&self) -> Result<bool> {
        Ok(self.store.path().exists() && (self.wants_link(&self.traffic()?) || self.tell()?))
    }

    fn traffic(&self) -> Result<Traffic> {
        Traffic::read(self.store, self.name)
    }

    /// On the far side the helper only watches what was asked back.
    fn wants_link(&self, traffic: &Traffic) -> bool {
        if Remote::is_guest_link(self.name) {
            !traffic.outgoing.is_empty()
        } else {
            !traffic.is_empty()
        }
    }

    /// Raises alerts and queues notices. Says whether any request is still watched.
    fn tell(&self) -> Result<bool> {
        Ok(RequestWatch::default().duty(self.store, self.destination)? != Duty::None)
    }

    fn work(&mut self) -> Result<()> {
        let bell = Doorbell::register(self.store.home(), &[helper::topic(self.destination)])?;
        let mut failures = 0;
        while signals::caught().is_none() && self.store.path().exists() {
            bell.silence();
            match self.step() {
                Ok(false) => break,
                Ok(true) => failures = 0,
                Err(error) if failures < MAX_FAILURES && !store::is_newer(&error) => {
                    // What was being stored comes again on a new link.
                    failures += 1;
                    (self.connection, self.retry_at) = (None, self.backoff.next_try());
                }
                Err(error) => return Err(error),
            }
            let next = if self.connection.is_some() { self.close_at } else { self.retry_at };
            let until = Deadline::after(REREAD);
            let until = if next.has_passed() { until } else { until.min(next) };
            match &self.connection {
                Some(open) => _ = open.link.sleep(&[Watch::Read(bell.descriptor())], until),
                None => _ = bell.wait(until),
            }
        }
        self.connection = None;
        Ok(())
    }

    /// Says whether there is more to do.
    fn step(&mut self) -> Result<bool> {
        if let Some(failure) = self.receive()? {
            self.fail(&failure)?;
        }
        let mut traffic = self.traffic()?;
        let is_wanted = self.wants_link(&traffic);
        self.close_at =
            if is_wanted { Deadline::Never } else { self.close_at.min(Deadline::after(LINGER)) };
        match &mut self.connection {
            Some(_) if self.close_at.has_passed() => self.connection = None,
            Some(open) if open.link.is_greeted() => {
                while !open.link.is_backed_up()
                    && open.wants.hand_out(self.store, &traffic.offers)?
                {
                    traffic = Traffic::read(self.store, self.name)?;
                }
                open.mirror.send(&mut open.link, &traffic)?;
                open.wants.send(&mut open.link, &traffic.offers);
                if open.agents.is_none() && agents::take_wish(self.store.home(), self.name) {
                    open.agents = Some(open.link.call("agents", object! {}));
                }
                if !open.is_sound && open.hello.is_none() && open.mirror.is_settled() {
                    (open.is_sound, self.backoff) = (true, Backoff::default());
                }
            }
            None if is_wanted => self.open(&traffic)?,
            _ => {}
        }
        let is_watched = self.tell()?;
        // Until the greeting, the command's exit status may be needed.
        if self.connection.as_ref().is_none_or(|open| open.link.is_greeted()) {
            detach::reap_helpers();
        }
        Ok(is_wanted || is_watched || self.connection.is_some())
    }

    /// Handles what has come. Gives the link's failure, if it has failed.
    fn receive(&mut self) -> Result<Option<Error>> {
        let Some(open) = &mut self.connection else { return Ok(None) };
        loop {
            match open.link.receive() {
                Err(failure) => return Ok(Some(failure)),
                Ok(None) => return Ok(None),
                Ok(Some(Incoming::Greeting(_))) => {
                    let name = own_name(self.store.home(), self.name)?;
                    open.hello =
                        Some(open.link.call("hello", object! { "role": "host", "name": name }));
                }
                Ok(Some(Incoming::Call { method, params, .. })) if method == "member" => {
                    open.wants.hear(&params);
                }
                Ok(Some(Incoming::Call { id, method, params })) => {
                    let answer = open.mirror.serve(&method, &params)?;
                    if let Some(id) = id {
                        open.link.answer(id, answer);
                    }
                }
                Ok(Some(Incoming::Answer { id, result })) if open.hello == Some(id) => {
                    if let Err(refusal) = result {
                        return Ok(Some(open.link.refused(&refusal)));
                    }
                    open.hello = None;
                }
                Ok(Some(Incoming::Answer { id, result })) if open.agents == Some(id) => {
                    agents::hand_over(self.store.home(), self.name, result);
                    open.agents = None;
                }
                Ok(Some(Incoming::Answer { id, result })) => open.mirror.take_answer(id, result)?,
            }
            // A host that never stops talking must not keep our own requests from it.
            if !open.link.has_more() {
                return Ok(None);
            }
        }
    }

    fn open(&mut self, traffic: &Traffic) -> Result<()> {
        if Remote::is_guest_link(self.name) {
            return self.watch_far_end();
        }
        // Whoever asks, or begins to wait, need not sit out the back-off to learn how things stand.
        let is_new = |offer| !pool::is_unreachable(offer);
        let is_urgent = self.has_failed_to_open
            && (!self.to_stall(traffic).is_empty() || traffic.offers.iter().any(is_new));
        if !self.retry_at.has_passed() && !is_urgent {
            return Ok(());
        }
        let settings = Settings::for_directory(self.store.home(), "/".as_ref());
        match settings.and_then(|settings| Link::open(&settings.host(self.name)?)) {
            Ok(link) => {
                let mirror = Mirror::new(self.store, self.invocation, self.name);
                self.connection = Some(OpenLink {
                    link,
                    mirror,
                    wants: Wants::default(),
                    hello: None,
                    agents: None,
                    is_sound: false,
                    stalled_before: unreachable_ids(traffic),
                });
                Ok(())
            }
            Err(failure) => self.fail(&failure),
        }
    }

    fn fail(&mut self, failure: &Error) -> Result<()> {
        let closed = self.connection.take().map(|closed| (closed.is_sound, closed.stalled_before));
        let (was_sound, stalled_before) = closed.unwrap_or_default();
        helper_log::decide(self.store.home(), &helper::job(self.destination), failure.to_string());
        (self.retry_at, self.has_failed_to_open) = (self.backoff.next_try(), !was_sound);
        if was_sound {
            self.outage_at = Deadline::after(OUTAGE);
            return Ok(());
        }
        self.stall(failure, &stalled_before)
    }

    /// Stalls every request that is due, except those with these ids.
    fn stall(&self, why: &Error, spared: &BTreeSet<String>) -> Result<()> {
        let mut traffic = self.traffic()?;
        traffic.outgoing.retain(|request| !spared.contains(&request.id));
        traffic.offers.retain(|offer| offer.request_id().is_none_or(|id| !spared.contains(id)));
        for request in self.to_stall(&traffic) {
            outgoing::stall(self.store, self.name, &request.id, why)?;
        }
        let unreachable = Availability::Stalled(Stall::Unreachable, why.to_string());
        member::note(self.store, &Vec::from_iter(&traffic.offers), &unreachable)
    }

    /// The requests that stall if the link cannot be opened now.
    fn to_stall<'t>(&self, traffic: &'t Traffic) -> Vec<&'t Request> {
        let is_due = |request: &&Request| {
            request.is_open(now_ms())
                && !request.is_unreachable()
                && (!request.was_offered() || self.outage_at.has_passed())
        };
        traffic.outgoing.iter().filter(is_due).collect()
    }

    /// The far side cannot open a link, and can only see that it has none.
    fn watch_far_end(&mut self) -> Result<()> {
        if far::is_serving(self.store.home(), self.name) {
            self.outage_at = Deadline::after(OUTAGE);
        } else if self.outage_at.has_passed() {
            let why =
                format!("{} has no link to this host now, and only it can open one.", self.name);
            self.stall(&HOST_UNREACHABLE.error(why), &BTreeSet::new())?;
        }
        Ok(())
    }
}

fn unreachable_ids(traffic: &Traffic) -> BTreeSet<String> {
    let requests = traffic.outgoing.iter().filter(|request| request.is_unreachable());
    let offers = traffic.offers.iter().filter(|offer| pool::is_unreachable(offer));
    let ids = requests.map(|request| request.id.as_str());
    ids.chain(offers.filter_map(Entry::request_id)).map(String::from).collect()
}
