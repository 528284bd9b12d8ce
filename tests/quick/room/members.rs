//! Who is calling, which room that is, and coming and going.

use std::fs;

use crate::support::rooms::{MINUTE, Rooms, repository, summary, tt_error};
use crate::support::{self, Dig, World};

fn path_of(world: &World, directory: &str) -> String {
    fs::create_dir_all(world.work.join(directory)).unwrap();
    let joined = world.outsider("a").tt("join").cwd(world.work.join(directory)).json();
    joined.text("canonical_path").strip_prefix(world.work.to_str().unwrap()).unwrap().into()
}

#[test]
fn an_id_comes_from_the_flag_the_variable_the_harness_or_the_user() {
    let world = World::new();
    let id = |variables: &[(&str, &str)]| world.harness(variables).id;
    assert_eq!(id(&[]), "human:tester");
    let claude = [("CLAUDECODE", "1"), ("CLAUDE_CODE_SESSION_ID", "one")];
    assert!(id(&claude).starts_with("claude:") && id(&claude).len() == 15);
    assert_eq!(id(&claude), id(&claude));
    assert_ne!(id(&claude), id(&[claude[0], ("CLAUDE_CODE_SESSION_ID", "two")]));
    for (marker, harness) in [
        ("CODEX_THREAD_ID", "codex:"),
        ("CODEX_MANAGED_BY_NPM", "codex:"),
        ("ANTIGRAVITY_AGENT", "antigravity:"),
        ("GEMINI_CLI", "gemini:"),
        ("OPENCODE", "opencode:"),
        ("GROK_AGENT", "grok:"),
    ] {
        assert!(id(&[(marker, "1")]).starts_with(harness), "{marker}");
    }
    assert_eq!(id(&[claude[0], ("TT_HARNESS_AGENT_ID", "given")]), "given");
    let flagged = world.outsider("given").tt("whoami --agent flagged").json();
    assert_eq!(flagged.keys(""), "agent_id process_metadata source detail");
    assert_eq!(flagged.text("agent_id"), "flagged");
    world.tmt(["room", "join", "--agent", "a\n#1 human:x"]).fails("INVALID_INPUT", 1);
    assert!(!world.state.exists());
}

#[test]
fn a_nested_agent_is_tied_to_the_nearest_process() {
    let world = repository();
    for name in ["claude", "codex", "grok"] {
        std::os::unix::fs::symlink("/bin/sh", world.bin.join(name)).unwrap();
    }
    world.write("inner", "echo $$ > pid; tt whoami --json; true");
    for inner in ["claude", "codex", "grok"] {
        world.write("outer", format!("{inner} inner; true"));
        let me = world
            .run("claude", ["outer"])
            .env("CLAUDECODE", "1")
            .env("CODEX_THREAD_ID", "t")
            .output()
            .json();
        assert_eq!(me.text("process_metadata.harness_name"), inner);
        let pid = fs::read_to_string(world.work.join("pid")).unwrap();
        assert_eq!(me.int("process_metadata.harness_pid").to_string(), pid.trim());
    }
}

#[test]
fn tt_answers_an_agent_in_json_and_fails_on_stderr() {
    let world = repository();
    let agent = world.harness(&[("GEMINI_CLI", "1")]);
    let joined = support::json(&agent.tt("join").ok());
    assert_eq!(
        joined.keys(""),
        "agent_id room_id canonical_path requested_path workspace_root joined_existing_room \
         cursor_event_seq members room_state handoff_template hint"
    );
    assert!(agent.tt("join --verbose").json().find("policy.lease_ms").is_some());
    assert!(
        agent.tt("join --text").ok().starts_with('✓') && agent.room("join").ok().starts_with('✓')
    );
    assert_eq!(tt_error(agent.tt("release")), "stale_lease");
    assert_eq!(tt_error(agent.tt("wait --nonsense")), "cli_error");
    assert_eq!(tt_error(agent.tt("state --in nowhere")), "cli_error");
    let refusal = agent.tt("release --text").output();
    assert!(refusal.stderr.starts_with("You do not hold the turn"), "{refusal:?}");
    agent.room("release").fails("STALE_LEASE", 5);
    // A flag takes no value, and help changes nothing.
    assert!(world.run("tt", ["--json", "state", "."]).output().json().find("room").is_some());
    assert!(agent.tt("wait --claim --help").ok().contains("--park"));
    assert_eq!(agent.tt("state").json().int("room.turn_id"), 0);
    for left_out in ["up --agents a,b", "self-update", "join --force-new"] {
        assert!(
            agent
                .room(left_out)
                .fails("NOT_SUPPORTED", 1)
                .text("error.message")
                .contains("not supported")
        );
    }
}

#[test]
fn a_room_is_the_nearest_declared_one_or_the_repositorys() {
    let world = repository();
    world.script("git", "touch \"$HOME/git-ran\"");
    world.write("../.talking-stick/room.toml", "");
    world.write("api/.talking-stick/room.toml", "name = \"backend\"\n");
    world.write("web/.talking-stick/room.toml", "colour = 3\n");
    world.write("vendor/lib/.git", "gitdir: ../../.git/modules/lib\n");
    assert_eq!(path_of(&world, "src/deep"), "");
    assert_eq!(path_of(&world, "api/src"), "/api");
    assert_eq!(path_of(&world, "vendor/lib/src"), "/vendor/lib");
    let a = world.outsider("a");
    assert!(a.tt("join web").json().text("warning").contains("line 1"));

    let linked = world.home.join("linked");
    world.write(".git/worktrees/linked/commondir", "../..\n");
    world.write(
        linked.join(".git"),
        format!("gitdir: {}/.git/worktrees/linked\r\n", world.work.display()),
    );
    world.write(linked.join("api/.talking-stick/room.toml"), "name = \"backend\"\n");
    let joined = a.tt("join api").cwd(&linked).json();
    assert_eq!(joined.text("canonical_path"), world.work.join("api").to_str().unwrap());
    assert!(joined.flag("joined_existing_room"));
    assert_eq!(joined.text("workspace_root"), linked.to_str().unwrap());

    let id = joined.text("room_id");
    for selector in ["backend", "#backend", "work/api", id, linked.join("api").to_str().unwrap()] {
        assert_eq!(
            a.tt(&format!("state --in {selector}")).json().text("room.room_id"),
            id,
            "{selector}"
        );
    }
    assert_eq!(a.tt("state").env("TT_ROOM", "backend").json().text("room.room_id"), id);
    assert_ne!(a.tt("state --in root").env("TT_ROOM", "backend").json().text("room.room_id"), id);
    a.room("join --in src").fails("ROOM_UNRESOLVED", 3);
    let listed = a.tt("room list api").json();
    let rooms = listed.list("rooms").iter();
    let rooms: Vec<_> = rooms
        .map(|it| (it.text("name"), it.text("kind"), it.flag("current"), it.list("agents").len()))
        .collect();
    assert_eq!(
        rooms,
        [
            ("work", "root", false, 0),
            ("backend", "declared", true, 1),
            ("web", "declared", false, 0)
        ]
    );
    assert!(!world.home.join("git-ran").exists());
}

#[test]
fn outside_git_a_room_is_an_existing_one_or_the_projects() {
    let world = World::new();
    world.write("../CLAUDE.md", "");
    world.write("app/go.mod", "");
    assert_eq!(path_of(&world, "app/cmd"), "/app");
    assert_eq!(path_of(&world, "loose/deep"), "/loose/deep");
    assert_eq!(path_of(&world, "loose/deep/deeper"), "/loose/deep");
}

#[test]
fn a_member_has_one_room_a_repository() {
    let world = repository();
    let [a, b] = world.joined(["a", "b"]);
    world.write("api/x", "");
    assert_eq!(a.tt("room create api --name backend").json().text("status"), "created");
    assert_eq!(a.error("room create api --name no/slash"), "invalid_input");
    a.claim();
    assert_eq!(a.error("join api"), "holds_turn_elsewhere");
    b.tt("join --in backend").json();
    let left = a.tt("wait").json();
    assert_eq!(left.text("events.0.reason"), format!("moved to {}/api", world.work.display()));

    let waiting = b.listen("--in backend");
    a.tt("room remove api").json();
    assert_eq!(waiting.wait().json().text("status"), "closed");
    assert!(!world.work.join("api/.talking-stick").exists());
    assert_eq!(a.error("room remove api"), "room_not_found");

    a.tt("room create api").json();
    fs::remove_dir_all(world.work.join("api/.talking-stick")).unwrap();
    assert_eq!(a.tt("room remove api").json().text("status"), "removed");
    assert_eq!(a.error("room remove api"), "room_not_found");
}

#[test]
fn history_and_notes_outlive_the_last_member_until_retention_ends() {
    let world = repository();
    let [a] = world.joined(["a"]);
    let image = world.write("x.png", b"\x89PNG\r\n\x1a\nbytes");
    a.tt(&format!("msg send room kept --attach {}", image.display())).json();
    a.tt("notes add found").json();
    let left = a.tt("leave").json();
    assert_eq!((left.text("status"), left.int("remaining_members")), ("left", 0));
    assert_eq!(a.error("msg send room x"), "unknown_member");
    assert_eq!(a.tt("state").json().text("room.state"), "dormant");
    assert_eq!(summary(&a.tt("events").json()), "kept leave");
    assert_eq!(a.tt("notes list").json().text("notes.0.body"), "found");

    world.store().execute("UPDATE rooms SET updated_at = updated_at - 8 * 86400000", []).unwrap();
    world.write("other/.git/x", "");
    a.tt("join other").json();
    assert_eq!(a.error("events"), "room_not_found");
    assert_eq!(fs::read_dir(world.state.join("attachments")).unwrap().count(), 0);
    // Nothing of the deleted room is remembered.
    assert_eq!(a.claim().int("turn_id"), 1);
    assert_eq!(a.tt("notes list").json().list("notes"), []);
}

#[test]
fn kick_needs_force_for_the_living_and_tells_everyone() {
    let world = repository();
    let [a, b, c] = world.joined(["a", "b", "c"]);
    assert_eq!(a.error("kick a"), "cannot_kick_self");
    assert_eq!(a.error("kick nobody"), "unknown_target");
    assert_eq!(a.error("kick b"), "target_active");
    b.claim();
    let waiting = b.listen("");
    let kicked = a.tt("kick b --force --reason stuck").json();
    assert!(kicked.flag("target_was_owner") && !kicked.flag("target_was_reserved_for"));
    assert_eq!(support::json(&waiting.wait().stderr).text("error"), "unknown_member");
    assert_eq!(c.read(), "kick");
    assert_eq!(a.tt("state").json().text("room.state"), "idle");

    drop(world.resident("d", "tt join"));
    assert_eq!(a.tt("kick d").json().text("kicked_agent_id"), "d");
}

#[test]
fn a_member_whose_process_ended_is_removed_after_an_hour() {
    let world = repository();
    let [a] = world.joined(["a"]);
    let _alive = world.resident("alive", "tt join");
    drop(world.resident("dead", "tt join"));
    assert_eq!(a.read(), "join join");
    assert_eq!(a.tt("state").json().text("members.2.process_liveness"), "gone");
    ["alive", "dead"].iter().for_each(|id| world.age_member(id, "last_seen_at", 61 * MINUTE));
    a.tt("join").json();
    let removed = a.tt("try --park").json();
    assert_eq!(summary(&removed), "leave");
    assert_eq!(
        (removed.text("events.0.from_agent_id"), removed.text("events.0.reason")),
        ("dead", "process_ended")
    );
}

#[test]
fn subagents_coexist_and_a_cleared_conversation_is_retired() {
    let world = repository();
    let script = r#"unset TT_HARNESS_AGENT_ID; mkdir -p ~/.claude/sessions
        show() { echo "{\"sessionId\": \"$1\"}" > ~/.claude/sessions/$$.json; }
        show one;  CLAUDE_CODE_SESSION_ID=one tt wait --claim
        CLAUDE_CODE_SESSION_ID=sub tt join; tt state > before
        show two;  CLAUDE_CODE_SESSION_ID=two tt join; tt state > after"#;
    let _claude = world.resident("unused", script);
    let state = |name| support::json(&fs::read_to_string(world.work.join(name)).unwrap());
    assert_eq!(
        (state("before").text("room.state"), state("before").list("members").len()),
        ("owned", 2)
    );
    let after = state("after");
    let sessions: Vec<_> =
        after.list("members").iter().map(|it| it.text("harness_session_id")).collect();
    assert_eq!((after.text("room.state"), sessions), ("idle", vec!["sub", "two"]));
    assert!(summary(&world.run("tt", ["events"]).json()).contains("session_superseded"));
}

#[test]
fn a_store_that_cannot_be_written_names_the_sandbox() {
    let world = support::World::unprivileged();
    world.write(".git/HEAD", "");
    world.joined(["a"]);
    let _sandbox = world.read_only();
    let refusal = world.harness(&[("CODEX_THREAD_ID", "t")]).room("join").fails("STORAGE_ERROR", 1);
    assert!(refusal.text("error.message").contains("install --allow"));
}

#[test]
fn tt_installs_in_talking_sticks_words() {
    let world = repository();
    let tt = |words: &str| world.run("tt", words.split(' '));
    let skills = |root| std::fs::read_dir(world.home.join(root)).map_or(0, Iterator::count);
    let installed = || [".claude/skills", ".agents/skills"].map(skills);
    for refused in ["install --all --print", "install codex --copy", "install codex nobody"] {
        assert_eq!((tt(refused).output().status, installed()), (1, [0, 0]), "{refused}");
    }
    tt("install claude-code codex --link --no-guard --replace").ok();
    assert_eq!(installed(), [1, 1]);
    tt("uninstall --all").ok();
    assert_eq!(installed(), [0, 0]);
    tt("install --all").ok();
    assert_eq!(installed(), [1, 1]);
}

#[test]
fn tt_chooses_its_format_as_talking_stick_does() {
    let world = repository();
    let tt = |words: &str| world.run("tt", words.split(' '));
    let is_json = |run: support::Run| run.ok().starts_with('{');
    assert!(!is_json(tt("whoami")) && !is_json(tt("whoami").env("TT_HARNESS_EXPORT", "0")));
    for value in ["1", "True"] {
        assert!(is_json(tt("whoami").env("TT_HARNESS_EXPORT", value)));
        assert!(!is_json(tt("whoami --text").env("TT_HARNESS_EXPORT", value)));
    }
    assert!(is_json(tt("whoami --text --json")));
    assert_eq!(tt("wait --json --help").ok(), tt("wait --help").ok());
    world.tmt(["room", "whoami", "--text"]).fails("USAGE_ERROR", 1);
}

#[test]
fn members_are_shown_by_the_names_of_their_panes() {
    let world = repository();
    let (pane, [a]) = (world.idle_pane(), world.joined(["a"]));
    world.name(&pane, "reviewer");
    let b = world.outsider("codex:b");
    b.tt("wait --claim").from(&pane).json();
    b.tt("notes add found").json();
    b.tt("msg send room hello").json();
    for words in [
        "join",
        "state",
        "list",
        "brief",
        "events",
        "try",
        "notes list",
        "roles",
        "msg send codex x",
    ] {
        let text = a.room(words).ok();
        assert!(
            text.contains("reviewer (codex:b)")
                || (["state", "list"].contains(&words) && text.contains("reviewer")),
            "{words}: {text}"
        );
    }
    let state = a.tt("state").json();
    assert_eq!((state.find("members.0.name"), state.text("members.1.name")), (None, "reviewer"));
}

#[test]
fn named_agents_are_invited_once_each_when_idle_and_shells_never() {
    let world = repository();
    let (idle, busy) = (world.stand_in("claude"), world.stand_in("codex"));
    let shell = world.pane(&["sh", "-i"]);
    for (pane, name) in [(&idle.pane, "idle"), (&busy.pane, "busy"), (&shell, "shell")] {
        world.name(pane, name);
    }
    busy.set("work");
    let invite = |names: &str| world.tmt(format!("room invite {names}").split(' '));
    invite("idle nobody").fails("NAME_NOT_FOUND", 3);
    invite("idle shell").fails("RECIPIENT_UNREACHABLE", 5);
    let invited = invite("idle busy idle").json();
    let statuses: Vec<_> = invited.list("invitations").iter().map(|it| it.text("status")).collect();
    assert_eq!(statuses, ["sent", "queued"]);

    // The command in the invitation works from any directory.
    let text = idle.message(0);
    assert!(text.starts_with("human:tester invites you"), "{text}");
    let join = format!("cd / && {} --agent a", text.split('`').nth(1).unwrap());
    world.run("sh", ["-c", &join]).from(&idle.pane).ok();
    let again = invite("idle busy").json();
    assert_eq!(again.text("invitations.0.status"), "already_member");
    busy.set("idle");
    assert_eq!(busy.message(0), text);
    assert_eq!(
        world
            .tmt(["queue"])
            .json()
            .list("entries")
            .iter()
            .filter(|it| it.text("state") == "replaced")
            .count(),
        1
    );
    assert_eq!(idle.messages().len(), 1);
}
