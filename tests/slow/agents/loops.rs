//! Asks in a loop: each is a turn of its own, and the time lost between two turns is printed.

use std::time::{Duration, SystemTime};

use tmt::agent::AgentState;

use crate::support::{Dig, Json, Pane, Rig};

const ASKS: usize = 20;
const RESTED_ASKS: usize = 5;
/// Longer than anything that `tmt` or an agent does after a turn.
const REST: Duration = Duration::from_millis(2500);

test_each_agent!(takes_asks_back_to_back);

fn takes_asks_back_to_back(agent: &str) {
    let rig = Rig::new();
    if let Some(binary) = std::env::var_os("TMT_AGENTS_BINARY") {
        rig.use_program(&std::fs::canonicalize(binary).unwrap());
    }
    let settings = r#"{"permissions": {"defaultMode": "default"}}"#;
    rig.write(rig.home.join(".claude/settings.json"), settings);
    rig.tmt(["install", agent, "--allow=reply"]).ok();
    let pane = rig.start(agent);
    ask(&rig, &pane, "warm-up");

    let rested = median((0..RESTED_ASKS).map(|number| {
        rig.until_state(&pane, AgentState::Idle);
        std::thread::sleep(REST);
        let (name, asked_at) = (format!("rested-{number}"), now_ms());
        ask(&rig, &pane, &name);
        let calls = rig.requests();
        time_of(&calls[first_call(&calls, &name)]) - asked_at
    }));

    let names: Vec<String> = (0..ASKS).map(|number| format!("loop-{number}")).collect();
    names.iter().for_each(|name| ask(&rig, &pane, name));
    rig.until_state(&pane, AgentState::Idle);
    let calls = rig.requests();
    let firsts: Vec<usize> = names.iter().map(|name| first_call(&calls, name)).collect();
    for (name, &first) in names.iter().zip(&firsts) {
        assert!(calls[first].list("results").is_empty(), "{name} joined the turn before it");
    }
    let turns = rig.tmt(["last", &pane.id, "--turns", &ASKS.to_string()]).json();
    let prompts = turns.list("turns").iter().filter(|entry| entry.text("role") == "user");
    let asked: Vec<usize> =
        prompts.map(|prompt| prompt.text("text").matches("SAY: loop-").count()).collect();
    assert_eq!(asked, [1; ASKS - 1], "{}", turns.pretty());

    let gaps = firsts.windows(2).map(|pair| {
        // Between two turns an agent may ask the model for a title or a suggestion.
        let last = (pair[0]..pair[1]).rfind(|&place| !calls[place].list("results").is_empty());
        time_of(&calls[pair[1]]) - time_of(&calls[last.unwrap_or(pair[0])])
    });
    let gap = median(gaps);
    println!(
        "{agent}: dead time {:.0} ms (gap {gap:.0}, less {rested:.0} when rested)",
        gap - rested
    );
}

#[track_caller]
fn ask(rig: &Rig, pane: &Pane, name: &str) {
    let message = format!("SAY: {name}.");
    let outcome = rig.tmt(["ask", "--json", "--timeout", "55s", &pane.id, &message]).output();
    let response = outcome.json().find("response").and_then(Json::as_str).map(String::from);
    let response = response.as_deref().map(str::trim_end);
    assert_eq!(response, Some(&*format!("{name}.")), "{}\n{}", outcome.stdout, rig.screen(pane));
}

/// The place of the one call that brought this ask to the model.
#[track_caller]
fn first_call(calls: &[Json], name: &str) -> usize {
    let line = format!("SAY: {name}.");
    let brings = |call: &Json| {
        call.list("texts").iter().filter_map(Json::as_str).any(|text| text.contains(&line))
    };
    let places: Vec<usize> = (0..calls.len()).filter(|&place| brings(&calls[place])).collect();
    assert_eq!(places.len(), 1, "{name}");
    places[0]
}

fn time_of(call: &Json) -> f64 {
    call.get("time").and_then(Json::as_f64).unwrap() * 1000.0
}

fn now_ms() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64() * 1000.0
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
