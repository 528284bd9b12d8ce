//! `ask --fresh` in a row: each request reaches the model once, with its agent's role and no earlier
//! turn. The time that it adds is printed.

use std::time::{Duration, SystemTime};

use super::team::{flags, install, slowly};
use crate::support::{Dig, Json, Rig, eventually};

const ASKS: usize = 20;
const RESTED_ASKS: usize = 5;
/// Longer than anything that `tmt` or an agent does after a turn.
const REST: Duration = Duration::from_millis(2500);

test_each_agent!(begins_afresh);

fn begins_afresh(agent: &str) {
    let rig = Rig::new();
    if let Some(binary) = std::env::var_os("TMT_AGENTS_BINARY") {
        rig.use_program(&std::fs::canonicalize(binary).unwrap());
    }
    install(&rig, &[agent]);
    let spawn = ["spawn", "worker", "--agent", agent, "--role", "Keep the TAG_ledger.", "--"];
    slowly(&rig, &[&spawn, flags(agent)].concat());

    // The first finds a conversation in which no request was made.
    for number in 0..ASKS {
        ask(&rig, &format!("loop{number}"), true);
    }
    let previous: Vec<String> = (rig.line("log").json().list("entries").iter())
        .filter_map(|entry| entry.find("previousConversation").map(Json::compact))
        .collect();
    let is_new = |(place, id): (usize, &String)| !previous[..place].contains(id);
    assert!(previous.len() >= ASKS - 1 && previous.iter().enumerate().all(is_new), "{previous:?}");

    slowly(&rig, &["wait", "worker"]);
    // The mock counts 10 tokens in and 5 out for every call. The transcript may be written late.
    let tokens = || rig.line("status").json().dig("agents.0.contextTokens").as_i64();
    assert_eq!(eventually("the tokens are on record", tokens), 15);

    if matches!(agent, "claude" | "codex") {
        let [plain, fresh] = [false, true].map(|is_fresh| {
            let mut times = [0; RESTED_ASKS].map(|_| 0.0);
            for (number, time) in times.iter_mut().enumerate() {
                std::thread::sleep(REST);
                *time = ask(&rig, &format!("rested{is_fresh}{number}"), is_fresh);
            }
            times.sort_by(f64::total_cmp);
            times[RESTED_ASKS / 2]
        });
        println!("{agent}: --fresh adds {:.0} ms ({fresh:.0}, less {plain:.0})", fresh - plain);
    }

    ask(&rig, "last", true);
    slowly(&rig, &["wait", "worker"]);
    rig.end_server();
    slowly(&rig, &["resume", "worker"]);
    ask(&rig, "resumed", false);
    assert_eq!(tags(&call_with(&rig, "resumed")), ["TAG_last", "TAG_ledger", "TAG_resumed"]);
    ask(&rig, "again", true);
}

/// Gives the milliseconds that it took to reach the model.
#[track_caller]
fn ask(rig: &Rig, name: &str, is_fresh: bool) -> f64 {
    let (tag, asked_at) = (format!("TAG_{name}"), SystemTime::UNIX_EPOCH.elapsed().unwrap());
    let message = format!("SAY: {tag}.");
    let arguments = ["ask", "worker", &message, "--fresh"];
    let answer = slowly(rig, &arguments[..3 + usize::from(is_fresh)]);
    assert_eq!(answer.text("response").trim_end(), format!("{tag}."));
    let call = call_with(rig, name);
    if is_fresh {
        let mut expected = [tag.as_str(), "TAG_ledger"];
        expected.sort();
        assert_eq!((call.dig("turns"), tags(&call)), (&Json::from(1), expected.to_vec()));
    }
    (call.get("time").and_then(Json::as_f64).unwrap() - asked_at.as_secs_f64()) * 1000.0
}

/// The one call that brought this ask to the model.
#[track_caller]
fn call_with(rig: &Rig, name: &str) -> Json {
    let line = format!("SAY: TAG_{name}.");
    let mut calls = rig.requests();
    calls.retain(|call| call.dig("texts").compact().contains(&line));
    assert_eq!(calls.len(), 1, "{name}");
    calls.remove(0)
}

fn tags(call: &Json) -> Vec<&str> {
    call.list("tags").iter().filter_map(Json::as_str).collect()
}
