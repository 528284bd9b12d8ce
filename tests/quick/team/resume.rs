use super::{active_names, spawn, spawned, statuses};
use crate::support::{Dig, Frame, Json, Pane, World, relay, until};

fn remembered(world: &World, column: &str) -> String {
    let sql = format!("SELECT coalesce(max({column}), '') FROM agents");
    world.store().query_row(&sql, [], |row| row.get(0)).unwrap()
}

pub(super) fn resume(world: &World, name: &str) -> Json {
    world.tmt(["resume", name]).json().dig("agents.0").clone()
}

pub(super) fn by_hand(world: &World, arguments: &[&str]) -> Pane {
    let pane = world.pane(&[&["SECRET=hunter2", "claude"], arguments].concat());
    world.until_shown(&pane, "ready");
    pane
}

#[test]
fn two_in_one_directory_each_get_their_own_conversation_and_flags_back() {
    let world = World::with_agents();
    let one = spawned(spawn(&world, "one", &["--", "--model", "big"]));
    let two = spawned(spawn(&world, "two", &["--", "--verbose"]));
    assert_eq!(world.line("resume").json().list("agents"), []);
    assert_eq!(statuses(&world.line("resume one").json()), "running");
    world.end_server();

    let again = world.line("resume").json();
    assert_eq!(statuses(&again), "resumed resumed");
    for (n, first, flags) in [(0, one, "--model big"), (1, two, "--verbose")] {
        let words = world.started_with(&world.launched(&again.list("agents")[n]).pane);
        assert_eq!(words[1..4], ["--resume", first.text("conversation"), "--append-system-prompt"]);
        assert_eq!(words[5..].join(" "), flags);
    }
}

#[test]
fn one_started_by_hand_is_remembered_without_its_prompt_or_environment() {
    let world = World::with_agents();
    let pane =
        by_hand(&world, &["--resume", "earlier", "--tools", "", "--verbose", "my first prompt"]);
    world.name(&pane, "hand");
    let shown = world.line("identity show hand").json();
    assert_eq!(
        shown.dig("resume.command").compact(),
        r#"["claude","--resume","earlier","--tools","","--verbose"]"#
    );
    assert!(
        world
            .line("identity show hand")
            .ok()
            .contains("claude --resume earlier --tools '' --verbose")
    );
    let stored = String::from_utf8_lossy(&world.store_bytes()).into_owned();
    assert!(!stored.contains("my first prompt") && !stored.contains("hunter2"));

    world.end_server();
    let words = world.started_with(&world.launched(&resume(&world, "hand")).pane);
    assert_eq!(
        words,
        [world.work.to_str().unwrap(), "--resume", "earlier", "--tools", "", "--verbose"]
    );
}

#[test]
fn an_agent_that_starts_in_a_named_shell_is_noticed() {
    let world = World::with_agents();
    let shell = world.pane(&["sh", "-i"]);
    world.name(&shell, "later");
    world.line("resume later").fails("NOT_RESUMABLE", 3);
    world.tmux(["send-keys", "-t", &shell.id, "claude --model small", "Enter"]);
    world.until_shown(&shell, "ready after");
    world.line("list").ok();
    assert_eq!(remembered(&world, "arguments"), r#"["--model","small"]"#);
}

#[test]
fn a_cleared_conversation_is_followed_and_nothing_is_written_otherwise() {
    let world = World::with_agents();
    let agent = world.launched(&spawned(spawn(&world, "one", &[])));
    let read_all = || {
        for line in ["list", "panes", "identity show one", "resume one", "check one"] {
            world.line(line).ok();
        }
    };
    assert_eq!(world.count_commits(read_all), 0);
    relay::publish(&world, &agent.pane, "after-clear");
    assert_eq!(world.count_commits(|| drop(world.line("list").ok())), 1);
    assert_eq!(remembered(&world, "conversation"), "after-clear");
    assert_eq!(world.count_commits(read_all), 0);

    // No command sees this one, and a power failure leaves its file behind.
    relay::publish(&world, &agent.pane, "last-moment");
    let path = world.home.join(format!(".claude/sessions/{}.json", agent.pane.pid));
    assert!(path.exists());
    world.end_server();
    assert_eq!(resume(&world, "one").text("conversation"), "last-moment");
}

#[test]
fn an_answer_shows_which_of_a_directorys_conversations_is_the_agents() {
    let world = World::with_agents();
    let [one, _two] = ["one", "two"]
        .map(|name| world.launched(&world.tmt(["spawn", name, "--agent", "codex"]).json()));
    world.line("talk one question --detach").ok();
    let (own, now) = ("01990000-aaaa-7bbb-8ccc-000000000001", crate::support::now());
    relay::converse(&world, "codex", own, now, &[&one.message(0)]);
    relay::converse(&world, "codex", "01991111-aaaa-7bbb-8ccc-000000000002", now, &["newer", "a"]);
    world.answer(&one.frame(0), "done");
    world.end_server();
    assert_eq!(
        resume(&world, "one").dig("command").as_array().unwrap()[1..3],
        ["resume".into(), own.into()]
    );
}

#[test]
fn an_unknown_conversation_is_never_taken_to_be_the_newest() {
    let world = World::with_agents();
    world.line("spawn one --agent codex").ok();
    world.end_server();
    relay::converse(
        &world,
        "codex",
        "01990000-aaaa-7bbb-8ccc-dddddddddddd",
        crate::support::now(),
        &["q", "a"],
    );
    let report = resume(&world, "one");
    assert_eq!((report.text("status"), report.dig("conversation")), ("started", &Json::Null));
    assert!(report.text("notes.0").contains("new conversation"));
    assert!(!report.dig("command").compact().contains("resume"));
}

#[test]
fn a_failed_resume_keeps_the_conversation_unless_it_was_never_saved() {
    let world = World::with_agents();
    let first = spawned(spawn(&world, "one", &[]));
    let id = first.text("conversation");
    let transcript = relay::converse(&world, "claude", id, 0, &["q", "a"]);
    world.end_server();
    world.idle_pane();
    world.write(world.root.join("forget"), "");
    world.line("resume one").fails("SPAWN_FAILED", 1);
    assert_eq!(
        (remembered(&world, "conversation").as_str(), active_names(&world).as_str()),
        (id, "")
    );

    std::fs::remove_file(transcript).unwrap();
    let report = resume(&world, "one");
    assert_eq!(report.text("status"), "started");
    assert!(report.text("notes.0").contains(&format!("no transcript of {id}")));
}

#[test]
fn a_request_follows_its_name_and_the_resumed_agent_is_reminded() {
    let world = World::with_agents();
    world.line("identity create lead").ok();
    let agent = world.launched(&spawned(spawn(&world, "one", &[])));
    world.line("ask one question --detach --identity lead").ok();
    let frame = agent.frame(0);
    agent.set("work");
    world.end_server();
    world.tmt(["await", &frame.id]).fails("RECIPIENT_GONE", 3);

    let agent = world.launched(&resume(&world, "one"));
    assert_eq!(
        world.line("pending").from(&agent.pane).json().text("requests.0.requestId"),
        frame.id
    );
    world.tmt(["await", &frame.id, "--timeout", "200ms"]).fails("TIMEOUT", 4);
    assert!(agent.message(0).starts_with("You were restarted"));
    world.answer(&Frame::of(&agent.message(0)), "at last");
    assert!(world.tmt(["await", &frame.id]).ok().contains("at last"));
}

#[test]
fn naming_a_pane_again_brings_what_the_name_owes() {
    let world = World::with_agents();
    let (lead, first) = (world.idle_pane(), by_hand(&world, &[]));
    world.name(&first, "one");
    let sent = world.line("talk one question --detach").from(&lead).json();
    world.tmux(["kill-pane", "-t", &first.id]);
    until("it has ended", || !first.process.is_running());
    let second = by_hand(&world, &[]);
    world.name(&second, "one");
    assert_eq!(
        world.line("pending").from(&second).json().text("requests.0.requestId"),
        sent.text("requestId")
    );
    world.tmt(["await", sent.text("requestId"), "--timeout", "200ms"]).fails("TIMEOUT", 4);
}

#[test]
fn a_queued_ask_outlives_its_pane_and_is_delivered_once() {
    let world = World::with_agents();
    let agent = world.launched(&spawned(spawn(&world, "one", &[])));
    agent.set("work");
    let sent = world.line("ask one question --detach").json();
    world.end_server();
    world.tmt(["await", sent.text("requestId")]).fails("RECIPIENT_GONE", 3);
    world.until_rows("queue WHERE parked", 1);

    let agent = world.launched(&resume(&world, "one"));
    assert_eq!(agent.frame(0).id, sent.text("requestId"));
    world.until_rows("queue WHERE state = 'delivered'", 1);
    assert_eq!((agent.messages().len(), world.rows("queue")), (1, 1));
    world.answer(&agent.frame(0), "at last");
    assert!(world.tmt(["await", sent.text("requestId")]).ok().contains("at last"));
}

#[test]
fn it_comes_back_in_the_directory_that_it_moved_to() {
    let world = World::with_agents();
    world.idle_pane();
    let moved = world.write("moved/file", "").parent().unwrap().to_owned();
    let settings = world.write("own.json", "{}");
    let launcher = std::fs::read_to_string(world.bin.join("claude")).unwrap();
    world.script("claude", &launcher.replace("\nexec ", "\ntest -d moved && cd moved\nexec "));
    let member = r#"{"name": "one", "agent": "claude", "args": ["--settings", "own.json"]}"#;
    world.write("tmt-team.json", format!(r#"{{"name": "t", "agents": [{member}]}}"#));
    world.line("up").ok();
    for line in ["resume", "up"] {
        world.line("down").ok();
        let again = world.line(line).json();
        let words = world.started_with(&world.launched(again.dig("agents.0")).pane);
        assert_eq!([&words[0], &words[1]], [moved.to_str().unwrap(), "--resume"]);
        assert_eq!(words.last().unwrap(), settings.to_str().unwrap());
    }
    world.line("down").ok();
    std::fs::remove_dir_all(moved).unwrap();
    let again = resume(&world, "one");
    assert!(again.text("notes.0").contains("is gone"), "{again:?}");
    assert_eq!(again.text("cwd"), world.work.to_str().unwrap());
}

#[test]
fn one_whose_directory_is_gone_waits_until_that_is_back() {
    let world = World::with_agents();
    world.idle_pane();
    let directory = world.work.join("tree");
    std::fs::create_dir(&directory).unwrap();
    let first = spawned(spawn(&world, "one", &["--cwd", "tree"]));
    world.line("stop one").ok();
    std::fs::remove_dir(&directory).unwrap();
    let failure = world.line("resume one").fails("SPAWN_FAILED", 1);
    assert!(failure.text("error.message").contains("stop one --forget"), "{failure:?}");
    std::fs::create_dir(&directory).unwrap();
    assert_eq!(resume(&world, "one").text("conversation"), first.text("conversation"));
}

#[test]
fn a_conversation_that_may_have_been_left_unseen_is_resumed_with_a_warning() {
    let world = World::with_agents();
    let first = spawned(spawn(&world, "one", &[]));
    relay::converse(&world, "claude", first.text("conversation"), 0, &["q", "a"]);
    world.end_server();
    assert_eq!(resume(&world, "one").get("notes"), None);
    world.end_server();
    relay::converse(&world, "claude", "22222222-2222-4333-8444-555555555555", 0, &["q", "a"]);
    let again = resume(&world, "one");
    assert_eq!(again.text("conversation"), first.text("conversation"));
    assert!(again.text("notes.0").contains("may have gone on to 22222222"), "{again:?}");
    // Its conversation is seen as it stops, which leaves no doubt.
    world.line("stop one").ok();
    assert_eq!(resume(&world, "one").get("notes"), None);
}

#[test]
fn a_spawn_over_a_stopped_name_says_how_to_return_to_its_conversation() {
    let world = World::with_agents();
    world.idle_pane();
    let first = spawned(spawn(&world, "one", &[]));
    world.line("stop one").ok();
    let printed = world.line("spawn one --agent claude").ok();
    assert!(printed.contains(&format!("claude --resume {}", first.text("conversation"))));
}

#[test]
fn a_changed_role_is_told_once_and_a_role_that_the_file_dropped_ends() {
    let world = World::with_agents();
    world.idle_pane();
    // What its system prompt says, and the agent.
    let up_with = |role: &str| {
        let member = format!(r#"{{"name": "one", "agent": "claude"{role}}}"#);
        world.write("tmt-team.json", format!(r#"{{"name": "t", "agents": [{member}]}}"#));
        world.line("down").ok();
        let agent = world.launched(world.line("up").json().dig("agents.0"));
        (world.started_with(&agent.pane)[4].clone(), agent)
    };
    let first_message = |agent: &crate::support::StandIn| {
        world.line("ask one marker --detach").ok();
        let (first, mut frames) = (agent.message(0), Vec::new());
        until("the ask is typed", || {
            frames = agent.messages().into_iter().filter(|it| it.contains("marker")).collect();
            !frames.is_empty()
        });
        world.answer(&Frame::of(&frames[0]), "done");
        first
    };
    up_with(r#", "role": "Push.""#);
    assert!(first_message(&up_with(r#", "role": "Review.""#).1).contains("it is now: Review."));
    assert!(first_message(&up_with(r#", "role": "Review.""#).1).contains("marker"));
    let (prompt, agent) = up_with("");
    assert!(!prompt.contains("Review."), "{prompt}");
    assert!(first_message(&agent).contains("no longer have a role"));

    world.line("role set Test.").from(&agent.pane).ok();
    for _ in 0..2 {
        assert!(up_with("").0.ends_with("Your role: Test."));
    }
}

#[test]
fn it_is_woken_by_its_room_again() {
    for ends_session in [false, true] {
        let world = World::with_agents();
        world.idle_pane();
        let first = spawned(spawn(&world, "one", &[]));
        let session = first.text("conversation");
        let agent = world.launched(&first);
        let tmt = format!("CLAUDECODE=1 CLAUDE_CODE_SESSION_ID={session} tmt");
        let id = agent.run(&format!("{tmt} room join --json")).json().text("agent_id").to_owned();
        if ends_session {
            let event = format!(r#"{{"hook_event_name":"SessionEnd","session_id":"{session}"}}"#);
            agent.run(&format!("echo '{event}' | {tmt} hook claude end")).ok();
            assert_eq!(world.rows("room_members"), 0);
        }
        world.line("stop one").ok();
        let agent = world.launched(&resume(&world, "one"));
        let sent = world.tmt(["room", "msg", "send", &id, "are you there"]).json();
        assert_ne!(sent.text("delivery_status"), "unreachable");
        assert!(agent.message(0).contains("News from"));
    }
}

#[test]
fn a_codex_comes_back_in_the_directory_that_its_transcript_last_names() {
    const ID: &str = "22222222-2222-4333-8444-555555555555";
    let world = World::with_agents();
    world.idle_pane();
    world.line("spawn one --agent codex").ok();
    world.line("stop one").ok();
    world.store().execute("UPDATE agents SET conversation = ?", [ID]).unwrap();
    let transcript = relay::converse(&world, "codex", ID, 0, &["q", "a"]);
    let mut records = std::fs::read_to_string(&transcript).unwrap();
    for name in ["earlier", "latest"] {
        let directory = world.work.join(name);
        std::fs::create_dir(&directory).unwrap();
        records += &format!("{{\"payload\":{{\"thread_settings\":{{\"cwd\":{directory:?}}}}}}}\n");
    }
    world.write(transcript, records);
    let words = world.started_with(&world.launched(&resume(&world, "one")).pane);
    assert_eq!(words[..3], [world.work.join("latest").to_str().unwrap(), "resume", ID]);
}

#[test]
fn a_spawn_ends_the_old_conversations_work_only_if_its_agent_lives() {
    let world = World::with_agents();
    world.idle_pane();
    let agent = world.launched(&spawned(spawn(&world, "one", &[])));
    world.line("ask one question --detach").ok();
    let id = agent.frame(0).id;
    agent.set("work");
    world.line("stop one --force").ok();

    let die = world.write(world.root.join("die"), "");
    spawn(&world, "one", &[]).output().fails("SPAWN_FAILED", 1);
    std::fs::remove_file(die).unwrap();
    let agent = world.launched(&resume(&world, "one"));
    assert_eq!(Frame::of(&agent.message(0)).id, id);
    agent.set("work");
    world.line("stop one --force").ok();

    let newcomer = world.launched(&spawned(spawn(&world, "one", &[])));
    assert!(world.line("pending").from(&newcomer.pane).json().list("requests").is_empty());
    world.line("ask one next --detach").ok();
    assert_ne!(newcomer.frame(0).id, id);
}
