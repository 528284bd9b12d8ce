//! What the end-to-end tests share: a scratch home, a private tmux server, the real binary, and a
//! scripted agent to talk to. Nothing here reaches the machine's own tmux server or settings.

// The quick tests, the slow tests and the benchmark each use only some of this.
#![allow(dead_code, unused_imports)]

mod agent;
mod ancestry;
mod chat;
mod client;
mod container;
pub mod declared;
mod exchange;
mod fill;
mod footprint;
mod hosts;
mod installed;
mod launched;
mod process;
mod random;
mod read_only;
mod real_agents;
pub mod relay;
pub mod rooms;
mod run;
mod sshd;
mod stand_in;
pub mod stress;
mod tmux_calls;
mod tool_server;
mod world;

use std::time::{Duration, Instant};

pub use agent::{Agent, Frame};
pub use chat::Chat;
pub use client::{Client, MODES};
pub use container::Container;
pub use exchange::{DAY, HOUR, Team, now};
pub use footprint::{Footprint, proc_value};
pub use hosts::{Host, SshHost};
pub use process::{Process, Stopped};
pub use random::{Rng, count_from, rounds};
pub use read_only::ReadOnly;
pub use real_agents::Rig;
pub use run::{Outcome, Run, Running};
pub use sshd::Sshd;
pub use stand_in::StandIn;
pub use tmt::json::Json;
pub use tool_server::ToolServer;
pub use world::{Pane, World, example};

/// Generous, because it only bounds how long a failing test takes.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// How many tmux processes a command starts for this many calls: one, where they share a client.
pub fn tmux_processes(calls: usize) -> usize {
    let is_separate = std::env::var("TMT_TMUX_CALLS").is_ok_and(|way| way == "separate");
    if cfg!(target_os = "linux") && !is_separate { 1 } else { calls }
}

/// Waits until the probe gives a value.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let (start, mut pause) = (Instant::now(), Duration::from_millis(1));
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(50));
    }
}

#[track_caller]
pub fn until(what: &str, mut condition: impl FnMut() -> bool) {
    eventually(what, || condition().then_some(()));
}

/// Reads JSON by a dotted path such as `items.0.requestId`, and panics where it is not there.
pub trait Dig {
    fn find(&self, path: &str) -> Option<&Json>;

    #[track_caller]
    fn dig(&self, path: &str) -> &Json;

    #[track_caller]
    fn text(&self, path: &str) -> &str {
        self.dig(path).as_str().unwrap_or_else(|| panic!("{path} is {:?}", self.dig(path)))
    }

    #[track_caller]
    fn int(&self, path: &str) -> i64 {
        self.dig(path).as_i64().unwrap_or_else(|| panic!("{path} is {:?}", self.dig(path)))
    }

    #[track_caller]
    fn flag(&self, path: &str) -> bool {
        self.dig(path).as_bool().unwrap_or_else(|| panic!("{path} is {:?}", self.dig(path)))
    }

    #[track_caller]
    fn list(&self, path: &str) -> &[Json] {
        self.dig(path).as_array().unwrap_or_else(|| panic!("{path} is {:?}", self.dig(path)))
    }

    /// An object's keys in their order, separated by spaces.
    #[track_caller]
    fn keys(&self, path: &str) -> String {
        let object = self.dig(path).as_object().expect("an object");
        object.iter().map(|(key, _)| key).collect::<Vec<_>>().join(" ")
    }
}

impl Dig for Json {
    fn find(&self, path: &str) -> Option<&Json> {
        path.split('.').filter(|step| !step.is_empty()).try_fold(self, |value, step| match value {
            Json::Array(items) => items.get(step.parse::<usize>().ok()?),
            _ => value.get(step),
        })
    }

    fn dig(&self, path: &str) -> &Json {
        let Some(found) = self.find(path) else { panic!("no {path} in {}", self.pretty()) };
        found
    }
}

#[track_caller]
pub fn json(text: &str) -> Json {
    let Ok(value) = Json::parse(text) else { panic!("not one JSON document: {text:?}") };
    value
}

/// Under `nohup`, what the tests start would ignore hangups too. A handler is not inherited.
fn pass_on_no_ignored_hangup() {
    extern "C" fn ignore(_: libc::c_int) {}
    // SAFETY: the handler does nothing, and zeroes are a valid `sigaction` to be filled in.
    unsafe {
        let mut found: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut found);
        if found.sa_sigaction == libc::SIG_IGN {
            libc::signal(libc::SIGHUP, ignore as *const () as libc::sighandler_t);
        }
    }
}
