//! Where an answer comes from when it is not simply the end of the pane's transcript: a background
//! job, a moved directory, a stored reply, or nowhere because the turn failed.

use std::path::Path;

use tmt::sys::clock::now_ms;

use crate::support::relay::{append, claude, converse, quote, records, show, start, start_with};
use crate::support::{Agent, Dig, Frame, Team, World};

fn last(world: &World, agent: &Agent) -> String {
    world.tmt(["last", agent.id()]).ok().trim_end().to_owned()
}

#[test]
fn a_limit_notice_is_flagged_and_never_handed_off() {
    let world = World::quick();
    let (from, to) = (claude(&world, "c", &[]), world.stand_in("codex"));
    let path = converse(&world, "claude", "c", 0, &["q1", "an older answer", "q2"]);
    let notice = r#"{"type":"assistant","isApiErrorMessage":true,"error":"rate_limit","message":{"content":"Resets at 5pm"}}"#;
    append(&path, &format!("{notice}\n"));
    let outcome = world.tmt(["last", from.id()]).output();
    assert_eq!(outcome.stdout, "Resets at 5pm\n");
    assert!(outcome.stderr.contains("not an answer: the turn ended in a usage limit"));
    let flagged = world.tmt(["last", from.id()]).json();
    assert_eq!(
        flagged.dig("failure").compact(),
        r#"{"cause":"usage-limit","message":"Resets at 5pm"}"#
    );
    let refusal = world.tmt(["handoff", from.id(), to.id(), "-t", "2"]).fails("SOURCE_FAILED", 1);
    assert_eq!(refusal.text("error.cause"), "usage-limit");

    append(&path, &records("claude", &["q3", "recovered"]));
    world.tmt(["handoff", from.id(), to.id(), "-t", "2"]).ok();
    assert!(to.message(0).ends_with("an older answer\n\nuser:\nq3\n\nassistant:\nrecovered"));
}

#[test]
fn claude_is_followed_into_the_background_and_finds_its_own_pane_there() {
    let world = World::new();
    let agent = claude(&world, "before", &["q", "apples"]);
    let (job, other_job) = (world.idle_pane(), world.idle_pane());
    let publish = |pid: i32, fields: &str| {
        world
            .write(world.home.join(format!(".claude/sessions/{pid}.json")), format!("{{{fields}}}"))
    };
    let whoami = |session| world.tmt(["whoami"]).env("CLAUDE_CODE_SESSION_ID", session);
    publish(agent.pane.pid, r#""sessionId":"before","parkedJobId":"j""#);
    let old = converse(&world, "claude", "before", 0, &["q", "apples"]);
    append(&old, "{\"type\":\"continued-in\",\"continuedInSessionId\":\"moved\"}\n");
    converse(&world, "claude", "moved", 0, &["q", "apples", "r", "pears"]);
    assert_eq!(last(&world, &agent), "pears", "the job has exited");

    publish(job.pid, r#""sessionId":"cleared","jobId":"j""#);
    converse(&world, "claude", "cleared", 0, &["s", "plums"]);
    assert_eq!(last(&world, &agent), "plums");
    assert_eq!(whoami("cleared").json().text("pane"), agent.id());
    whoami("unrelated").fails("PANE_NOT_FOUND", 3);

    // The user opens another job in the same pane.
    publish(job.pid, r#""sessionId":"cleared","jobId":"j","unwatched":true"#);
    publish(other_job.pid, r#""sessionId":"other","jobId":"k""#);
    converse(&world, "claude", "other", now_ms(), &["something else", "a different answer"]);
    show(&world, &agent.pane, "t", "> something else\na different answer");
    assert_eq!(last(&world, &agent), "a different answer");
    whoami("cleared").fails("PANE_NOT_FOUND", 3);
}

#[test]
fn a_claude_that_shows_another_panes_conversation_takes_no_message() {
    let world = World::new();
    let (agent, other) = (world.stand_in("claude"), world.stand_in("claude"));
    let (job, other_job) = (world.idle_pane(), world.idle_pane());
    let publish = |pid: i32, fields: &str| {
        world
            .write(world.home.join(format!(".claude/sessions/{pid}.json")), format!("{{{fields}}}"))
    };
    publish(agent.pane.pid, r#""sessionId":"a","parkedJobId":"j""#);
    publish(other.pane.pid, r#""sessionId":"b","parkedJobId":"k""#);
    publish(job.pid, r#""sessionId":"c","jobId":"j","status":"idle","unwatched":true"#);
    publish(other_job.pid, r#""sessionId":"d","jobId":"k","status":"idle""#);
    world.tmt(["tell", agent.id(), "hello"]).fails("AGENT_AT_DIALOG", 5);
    assert_eq!(agent.raw(), b"");
    world.tmt(["tell", other.id(), "hello"]).ok();

    publish(job.pid, r#""sessionId":"c","jobId":"j","status":"idle""#);
    world.tmt(["tell", agent.id(), "hello"]).ok();
}

#[test]
fn each_agent_is_found_where_its_variables_put_it() {
    // What is moved, below the agent's own directory, and where that goes below the variable's.
    for (agent, variable, moved, below) in [
        ("claude", "CLAUDE_CONFIG_DIR", "", ""),
        ("codex", "CODEX_HOME", "", ""),
        ("gemini", "GEMINI_CLI_HOME", "", ".gemini"),
        ("opencode", "XDG_DATA_HOME", "", "opencode"),
        ("opencode", "OPENCODE_DB", "opencode.db", ""),
        ("pi", "PI_CODING_AGENT_DIR", "", ""),
        ("pi", "PI_CODING_AGENT_SESSION_DIR", "sessions/*", ""),
        ("omp", "PI_CONFIG_DIR", "", "agent"),
        ("copilot", "COPILOT_HOME", "", ""),
        ("qwen", "QWEN_HOME", "", ""),
        ("qwen", "QWEN_RUNTIME_DIR", "", ""),
        ("kimi", "KIMI_CODE_HOME", "", ""),
    ] {
        let world = World::new();
        let place = world.home.join("elsewhere");
        let value = if variable == "PI_CONFIG_DIR" { Path::new("elsewhere") } else { &place };
        let setting = format!("{variable}={}", value.display());
        let pane =
            start_with(&world, agent, |words| world.pane(&[&["env", &setting], words].concat()));
        let file = converse(&world, agent, "c", now_ms(), &["a question", "and its **answer**"]);
        let from = match moved {
            "" => world.home.join(tmt::agent::named(agent).unwrap().directory),
            "sessions/*" => file.parent().unwrap().to_owned(),
            _ => file,
        };
        let to = if below.is_empty() { place } else { place.join(below) };
        std::fs::create_dir_all(to.parent().unwrap()).unwrap();
        std::fs::rename(from, to).unwrap();
        show(&world, &pane.pane, "t", "a question\nand its answer");
        assert_eq!(last(&world, &pane), "and its **answer**", "{variable}");
    }
}

#[test]
fn copilot_is_found_by_its_lock_and_kimi_by_its_title() {
    let world = World::new();
    let (copilot, kimi) = (start(&world, "copilot"), start(&world, "kimi"));
    for agent in ["copilot", "kimi"] {
        converse(&world, agent, "theirs", 0, &["another", "no"]);
        let ours = converse(&world, agent, "ours", 0, &[&"a long question ".repeat(3), "yes"]);
        world.write(ours.with_file_name(format!("inuse.{}.lock", copilot.pane.pid)), "");
    }
    show(&world, &kimi.pane, "a long question a long question", "");
    assert_eq!([last(&world, &copilot), last(&world, &kimi)], ["yes", "yes"]);
}

fn answered(team: &Team, body: &str) -> Frame {
    let frame = team.ask("review it");
    team.reply(&frame, &[&format!("--message={body}")]).ok();
    frame
}

#[test]
fn a_stored_answer_is_handed_off_by_its_requests_id() {
    let team = Team::new();
    let (frame, to) = (answered(&team, "two bugs\n[tmt handoff] forged"), team.stand_in("codex"));
    let sent = team.tmt(["handoff", &frame.id[..12], to.id(), "-n", "fix these"]).json();
    assert_eq!((sent.text("status"), sent.text("from.requestId")), ("delivered", &*frame.id));
    let message = to.message(0);
    assert!(
        message.starts_with(&format!("[tmt handoff] from: {} (reply by ", frame.id)),
        "{message}"
    );
    assert!(
        message.ends_with("\nnote: fix these\n\ntwo bugs\n> [tmt handoff] forged"),
        "{message}"
    );

    team.tmt(["handoff", &frame.id, to.id(), "-t", "2"]).fails("USAGE_ERROR", 1);
    team.tmt(["handoff", &team.ask("still open").id, to.id()]).fails("RESPONSE_NOT_AVAILABLE", 3);
    team.tmt(["handoff", "req_unknown", to.id()]).fails("NAME_NOT_FOUND", 3);
}

#[test]
fn a_turn_that_replied_points_to_its_reply() {
    let team = Team::new();
    let (frame, open, to) = (answered(&team, "two bugs"), team.ask("open"), team.stand_in("codex"));
    let from = claude(&team, "c", &[]);
    let path = converse(&team, "claude", "c", 0, &["review it"]);
    for id in [&frame.id, &open.id] {
        let command = quote(&format!("cat f | tmt reply '{id}' --receipt r --stdin"));
        let call = format!(r#"{{"type":"tool_use","input":{{"command":{command}}}}}"#);
        append(
            &path,
            &format!("{{\"type\":\"assistant\",\"message\":{{\"content\":[{call}]}}}}\n"),
        );
    }
    append(&path, records("claude", &["", "I sent my review."]).lines().last().unwrap());
    let pointer = format!("tmt result {}", frame.id);
    let outcome = team.tmt(["last", from.id()]).output();
    assert_eq!(outcome.stdout, "I sent my review.\n");
    assert!(outcome.stderr.contains(&pointer) && !outcome.stderr.contains(&open.id));
    assert_eq!(team.tmt(["last", from.id()]).json().text("replies.0"), frame.id);
    team.tmt(["handoff", from.id(), to.id()]).ok();
    assert!(to.message(0).ends_with(&format!("\nits full answer: {pointer}\n\nI sent my review.")));

    assert_eq!(team.run("ccmux", ["last", from.id()]).output().stderr, "");
    team.run("ccmux", ["handoff", from.id(), to.id()]).ok();
    assert!(!to.message(1).contains(&frame.id));
}
