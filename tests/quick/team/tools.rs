//! The MCP server that an agent is given at launch: its level, and what it must not displace.

use super::resume::{by_hand, resume};
use super::{spawn, spawned};
use crate::support::{Dig, Json, World, json, until};

/// The levels of the servers on its command line.
fn levels(report: &Json) -> String {
    let line = report.dig("command").compact();
    let after = line.split("--allow=").skip(1);
    after.map(|rest| rest.split('\\').next().unwrap()).collect::<Vec<_>>().join(" ")
}

fn write_team(world: &World, more: &str, agents: &[&str]) {
    let member = |(n, rest): (usize, &&str)| format!(r#"{{"name": "m{n}", "agent": {rest}}}"#);
    let agents = agents.iter().enumerate().map(member).collect::<Vec<_>>().join(",");
    world.write("tmt-team.json", format!(r#"{{"name": "t", {more} "agents": [{agents}]}}"#));
}

/// What `up` would do with this one member.
fn planned(world: &World, more: &str, agent: &str) -> Json {
    write_team(world, more, &[agent]);
    world.line("up --dry-run").json().dig("agents.0").clone()
}

fn connecting() -> World {
    let world = World::with_agents();
    world.let_agents_connect();
    world
}

const ASK: &str = r#""ask": true,"#;

#[test]
fn spawn_lets_it_answer_and_edits_no_settings() {
    let world = connecting();
    let theirs = ["--mcp-config", r#"{"mcpServers":{"gh":{"command":"gh"}}}"#];
    let report = spawned(spawn(&world, "one", &[&["--"], &theirs[..]].concat()));
    let words = world.started_with(&world.launched(&report).pane);
    let ours = json(words[5].strip_prefix("--mcp-config=").unwrap());
    assert_eq!(
        ours.dig("mcpServers.tmt.args").compact(),
        r#"["mcp","--allow=reply","--approved"]"#
    );
    assert!(ours.text("mcpServers.tmt.command").starts_with('/'));
    assert_eq!(words[6..], ["--allowedTools=mcp__tmt", theirs[0], theirs[1]]);
    assert!(!world.at(".claude.json").exists() && !world.at(".claude/settings.json").exists());
}

#[test]
fn it_is_ready_once_its_server_has_connected_or_says_that_it_has_not() {
    let world = connecting();
    let report = spawned(spawn(&world, "one", &[]));
    world.line("ask one hello --detach").ok();
    assert!(world.launched(&report).message(0).contains("Answer with the tmt tool reply"));
    assert_eq!(report.find("notes"), None);

    std::fs::remove_file(world.root.join("serve")).unwrap();
    let report = spawned(spawn(&world, "two", &[]));
    assert!(report.text("notes.0").contains("has not connected"), "{report:?}");
}

#[test]
fn after_a_dialog_its_first_request_waits_for_its_server() {
    let world = connecting();
    let late = world.write(world.root.join("late"), "");
    let failure = spawn(&world, "one", &["--", "--dialog"]).output().fails("AGENT_AT_DIALOG", 5);
    world.line("ask one hello").fails("RECIPIENT_BLOCKED", 5);
    world.tmux(["send-keys", "-t", failure.text("pane"), "Enter"]);
    let is_starting = || world.line("status").json().text("agents.0.state") == "starting";
    until("it waits for its server", is_starting);
    // The dialog is still stored, since the helper has not seen the screen settle.
    world.line("ask one more --timeout 300ms").fails("TIMEOUT", 4);
    std::fs::remove_file(late).unwrap();
    let message = world.launched(&failure).message(1);
    assert!(message.contains("Answer with the tmt tool reply"), "{message}");
}

#[test]
fn the_file_sets_the_level_and_resume_keeps_it() {
    let world = connecting();
    write_team(&world, ASK, &[r#""claude""#, r#""claude", "ask": false"#, r#""codex""#]);
    let all =
        |line: &str| world.line(line).json().list("agents").iter().map(levels).collect::<Vec<_>>();
    assert_eq!(all("up"), ["ask", "reply", "ask"]);
    for _ in 0..2 {
        world.end_server();
        assert_eq!(all("resume"), ["ask", "reply", "ask"]);
    }
    write_team(&world, "", &[r#""claude""#, r#""claude", "ask": true"#, r#""codex""#]);
    for line in ["up", "resume"] {
        world.end_server();
        assert_eq!(all(line), ["reply", "ask", "reply"]);
    }
    write_team(&world, r#""ask": "yes","#, &[r#""claude""#]);
    assert!(
        world
            .line("up")
            .fails("TEAM_FILE_INVALID", 1)
            .text("error.message")
            .contains("true or false")
    );
}

#[test]
fn one_that_was_started_by_hand_comes_back_without_it() {
    let world = connecting();
    world.name(&by_hand(&world, &[]), "hand");
    world.end_server();
    assert_eq!(levels(&resume(&world, "hand")), "");
}

#[test]
fn an_installed_server_is_not_lowered_and_is_not_remembered() {
    let world = connecting();
    world.line("install all --allow=ask").ok();
    assert_eq!(levels(&planned(&world, "", r#""codex""#)), "");
    let report = spawned(spawn(&world, "one", &[]));
    assert_eq!(levels(&report), "");
    assert!(report.dig("command").compact().contains("Ask them with the tools"), "{report:?}");
    world.line("uninstall --allow").ok();
    world.end_server();
    assert_eq!(levels(&resume(&world, "one")), "reply");
}

#[test]
fn a_server_of_the_users_keeps_the_name() {
    let theirs = r#"{"mcpServers": {"tmt": {"command": "other"}}}"#;
    let for_project = |world: &World| format!(r#"{{"projects": {{{:?}: {theirs}}}}}"#, world.work);
    for (agent, file, text) in [
        (r#""claude""#.into(), ".claude.json", Some(theirs)),
        (r#""claude""#.into(), ".claude.json", None),
        (r#""claude""#.into(), "work/.mcp.json", Some(theirs)),
        (r#""claude", "args": ["--mcp-config", "own.json"]"#.into(), "work/own.json", Some(theirs)),
        (format!(r#""claude", "args": ["--mcp-config", {theirs:?}]"#), "unused", Some("")),
        (r#""codex""#.into(), ".codex/config.toml", Some("[mcp_servers.tmt]\ncommand = 'other'\n")),
        (r#""codex", "args": ["-c", "mcp_servers.tmt.enabled=false"]"#.into(), "unused", Some("")),
    ] {
        let world = connecting();
        world.write(world.at(file), text.map_or_else(|| for_project(&world), String::from));
        let report = planned(&world, ASK, &agent);
        assert_eq!(levels(&report), "", "{agent} {file}");
        assert!(report.text("notes.0").contains("of their own"), "{report:?}");
    }
}

#[test]
fn one_that_cannot_be_given_it_starts_without_and_says_why() {
    let world = connecting();
    for (agent, arguments, why) in [
        ("gemini", "", "install gemini --allow=ask"),
        ("kimi", "", "cannot approve"),
        ("qwen", r#""--mcp-config=own.json""#, "its arguments"),
        ("pi", r#""--no-mcp""#, "its arguments"),
    ] {
        world.script(agent, "");
        let member = format!(r#""{agent}", "args": [{arguments}]"#);
        let report = planned(&world, ASK, &member);
        assert!(
            !report.dig("command").compact().contains("tmt-tools") && levels(&report).is_empty()
        );
        assert!(report.text("notes.0").contains(why), "{report:?}");
        assert_eq!(planned(&world, "", &member).find("notes"), None);
    }
    let strict = r#""claude", "args": ["--strict-mcp-config"]"#;
    assert_eq!(
        [levels(&planned(&world, "", strict)), levels(&planned(&world, ASK, strict))],
        ["", "ask"]
    );
}

#[test]
fn opencodes_variable_keeps_the_users_settings_and_not_the_callers_level() {
    let world = connecting();
    world.script("opencode", "printf %s \"$OPENCODE_CONFIG_CONTENT\" >given; exit 1");
    let callers = r#"{"model": "m", "mcp": {"gh": {}, "tmt": {"command": ["tmt", "mcp", "--allow=ask", "--approved"]}}}"#;
    world
        .line("spawn one --agent opencode")
        .env("OPENCODE_CONFIG_CONTENT", callers)
        .fails("SPAWN_FAILED", 1);
    let given = json(&world.read("work/given"));
    assert_eq!((given.text("model"), given.keys("mcp").as_str()), ("m", "gh tmt"));
    assert_eq!(given.text("mcp.tmt.command.2"), "--allow=reply");
}
