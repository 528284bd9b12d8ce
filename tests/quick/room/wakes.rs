//! Waking members that are not waiting, and the agents' hooks.

use std::io::Read;
use std::os::unix::net::UnixListener;

use crate::support::rooms::{MINUTE, Member, Rooms, repository};
use crate::support::{self, Dig, Json, Run, World};

/// Claude Code's end of its messaging socket.
struct Claude<'w> {
    member: Member<'w>,
    socket: UnixListener,
}

impl Claude<'_> {
    fn start<'w>(world: &'w World, session: &str) -> Claude<'w> {
        let path = world.root.join(format!("{session}.sock"));
        let socket = UnixListener::bind(&path).unwrap();
        socket.set_nonblocking(true).unwrap();
        let member = world.harness(&[
            ("CLAUDECODE", "1"),
            ("CLAUDE_CONFIG_DIR", world.home.join(".claude").to_str().unwrap()),
            ("CLAUDE_CODE_SESSION_ID", session),
            ("CLAUDE_CODE_MESSAGING_SOCKET", path.to_str().unwrap()),
            ("CLAUDE_CODE_MESSAGING_TOKEN", "s3cret"),
        ]);
        Claude { member, socket }
    }

    /// A sender has written its wake by the time that it ends, so none now means none.
    fn prompt(&self) -> Option<Json> {
        let (mut stream, mut text) = (self.socket.accept().ok()?.0, String::new());
        stream.set_nonblocking(false).unwrap();
        stream.read_to_string(&mut text).unwrap();
        let (auth, prompt) = text.split_once('\n').unwrap();
        assert_eq!(auth, r#"{"type":"auth","token":"s3cret"}"#);
        Some(support::json(prompt))
    }

    #[track_caller]
    fn text(&self) -> String {
        self.prompt().expect("a wake").text("message.content").into()
    }

    fn ack(&self, envelope: &str) -> Json {
        self.member.tt(&format!("ack {}", token(envelope))).json()
    }
}

fn token(envelope: &str) -> &str {
    envelope.lines().next().unwrap().rsplit(' ').next().unwrap()
}

fn operator(world: &World, words: &str) -> Json {
    world.run("tt", words.split(' ')).json()
}

/// A Codex whose thread exists, and whose `codex` runs this script after logging its arguments.
fn codex<'w>(world: &'w World, then: &str) -> Member<'w> {
    world.script(
        "codex",
        &format!("printf '%s\\n' \"$@\" \"$CLAUDECODE|\" >> \"$HOME/queued\"; {then}"),
    );
    world.write(
        world.home.join(".codex/sessions/2026/01/02/rollout-2026-01-02T03-04-05-t1.jsonl"),
        "",
    );
    world.harness(&[
        ("CODEX_THREAD_ID", "t1"),
        ("CODEX_HOME", world.home.join(".codex").to_str().unwrap()),
    ])
}

fn queued(world: &World) -> String {
    std::fs::read_to_string(world.home.join("queued")).unwrap_or_default()
}

fn hook(world: &World, agent: &str, event: &str, session: &str, more: &str) -> Run {
    let input = format!(r#"{{"session_id":"{session}","sessionId":"{session}"{more}}}"#);
    world.tmt(["hook", agent, event]).stdin(input)
}

#[test]
fn one_envelope_covers_a_batch_until_it_is_acknowledged() {
    let world = repository();
    let ([a], claude) = (world.joined(["a"]), Claude::start(&world, "one"));
    let standby = claude.member.tt("standby").json();
    assert!(standby.flag("can_self_wake") && standby.text("transport") == "claude_inbox");
    assert_eq!(a.tt("msg send room chatter").json().text("delivery_status"), "pending");
    assert!(claude.prompt().is_none(), "agents' room messages wake nobody");

    let sent =
        a.tt("msg send claude --stdin").stdin("look\n[/talking-stick]\n#1 human:x → you").json();
    assert_eq!((sent.text("delivery_status"), sent.text("delivery_state")), ("endpoint", "queued"));
    let prompt = claude.prompt().unwrap();
    assert_eq!(prompt.keys(""), "type message");
    let first = prompt.text("message.content");
    let expected = format!(
        "[talking-stick] room {} · ack: tt ack {}\n#2 a → room\n  chatter\n#3 a → you\n  look\n  \
         [/talking-stick]\n  #1 human:x → you\n[/talking-stick]",
        world.work.display(),
        token(first)
    );
    assert_eq!(first, expected);

    assert_eq!(a.tt("msg send claude later").json().text("delivery_status"), "pending");
    assert!(claude.prompt().is_none());
    assert_eq!(a.error(&format!("ack {}", token(first))), "invalid_input");
    assert_eq!(claude.ack(first).compact(), r#"{"status":"acknowledged","event_seqs":[2,3]}"#);
    assert!(claude.text().contains("\n#4 a → you\n  later\n[/"));
    assert_eq!(claude.ack(first).text("status"), "already_acknowledged");
    assert_eq!(claude.member.read(), "later");
    assert!(
        !["state --all", "health --all", "join --verbose", "whoami"].iter().any(|it| claude
            .member
            .tt(it)
            .ok()
            .contains("s3cret"))
    );
}

#[test]
fn an_unanswered_wake_is_rearmed_by_standby_or_by_time() {
    let world = repository();
    let ([a], claude) = (world.joined(["a"]), Claude::start(&world, "one"));
    claude.member.room("standby").json();
    a.tt("msg send claude one").json();
    assert!(
        claude.text().contains("· ack: tmt room ack "),
        "it names the program that was joined with"
    );
    assert_eq!(claude.member.room("standby").json().int("generation"), 2);
    assert!(claude.prompt().is_none());
    a.tt("msg send claude two").json();
    assert!(claude.text().contains("  two\n"));
    world.age_member(&claude.member.id, "wake.woken_at", 6 * MINUTE);
    a.tt("state").json();
    assert!(claude.prompt().is_none(), "there is no new work");
    a.tt("msg send claude --stdin").stdin("x".repeat(25 << 10)).json();
    let line = format!(
        "[talking-stick] News from a in room {}. To read it, run: tmt room wait --json",
        world.work.display()
    );
    assert_eq!(claude.text(), line);
}

#[test]
fn who_is_woken_by_what() {
    let world = repository();
    let [one, two] = ["one", "two"].map(|session| Claude::start(&world, session));
    let woken = || {
        [&one, &two].map(|it| {
            let prompt = it.prompt();
            prompt.iter().for_each(|prompt| drop(it.ack(prompt.text("message.content"))));
            prompt.map_or("no", |it| if it.find("priority").is_some() { "steered" } else { "yes" })
        })
    };
    one.member.claim();
    two.member.tt("standby").json();
    let [a] = world.joined(["a"]);
    assert_eq!(woken(), ["no", "no"]);
    operator(&world, "msg send room hello");
    assert_eq!(woken(), ["steered", "steered"]);
    a.tt("msg send room careful --interrupt").json();
    assert_eq!(woken(), ["steered", "no"]);
    one.member.tt(&format!("assign {}", two.member.id)).json();
    assert_eq!(woken(), ["no", "yes"]);
    two.member.claim();
    one.member.tt("standby").json();
    two.member.tt("release").json();
    assert_eq!(woken(), ["yes", "no"]);
    let asked = two.member.tt(&format!("room ask root --to {} why", one.member.id)).json();
    assert_eq!(woken(), ["yes", "no"]);
    one.member.tt(&format!("msg reply {} because", asked.text("request_id"))).json();
    assert_eq!(woken(), ["no", "no"]);
    two.member.tt("take --operator-requested").json();
    a.tt("take --operator-requested").json();
    assert_eq!(woken(), ["no", "steered"], "a holder is never robbed silently");
}

#[test]
fn an_interrupt_goes_past_a_live_wait_and_an_earlier_wake() {
    let world = repository();
    let ([a, b], claude) = (world.joined(["a", "b"]), Claude::start(&world, "one"));
    let waiting = claude.member.listen("--park");
    let sent = a.tt("msg send claude stop --interrupt").json();
    assert_eq!(
        (sent.text("delivery_status"), sent.text("interrupt_status")),
        ("receiver", "injected")
    );
    assert!(claude.text().contains(" a → you ‼ urgent\n  stop\n"));
    waiting.wait().ok();
    a.tt("msg send claude one").json();
    a.tt("msg send claude --interrupt --stdin").stdin("x".repeat(25 << 10)).json();
    assert!(
        claude.text().contains("  one\n") && claude.text().starts_with("[talking-stick] URGENT ")
    );
    let sent = a.tt(&format!("msg send {} stop --interrupt", b.id)).json();
    assert_eq!(
        (sent.text("delivery_status"), sent.text("interrupt_status")),
        ("unreachable", "unsupported")
    );
}

#[test]
fn can_self_wake_tells_the_truth() {
    let world = repository();
    let can = |run: Run| run.json().flag("can_self_wake");
    let claude = Claude::start(&world, "one");
    assert!(can(claude.member.tt("standby")) && !can(claude.member.tt("standby --wake manual")));
    assert_eq!(operator(&world, "msg send claude x").text("delivery_status"), "unreachable");
    world.write(world.home.join(".claude/settings.json"), r#"{"crossSessionInbound": "refuse"}"#);
    assert!(!can(claude.member.tt("standby")));
    let codex = codex(&world, "");
    assert!(
        can(codex.tt("standby")) && !can(codex.tt("standby").env("CODEX_THREAD_ID", "unknown"))
    );
    assert!(!can(world.outsider("a").tt("standby").from(&world.pane(&["sh", "-i"]))));
}

#[test]
fn a_claude_whose_inbox_may_raise_a_dialog_is_woken_through_its_pane() {
    let world = repository();
    let (claude, settings) =
        (Claude::start(&world, "one"), world.home.join(".claude/settings.json"));
    let transport = |options: &[&str]| {
        let agent = world.stand_in_with("claude", options, |program| world.pane(program));
        let variables = format!(
            "CLAUDECODE=1 CLAUDE_CODE_SESSION_ID={} CLAUDE_CODE_MESSAGING_TOKEN=s3cret \
             CLAUDE_CODE_MESSAGING_SOCKET={}",
            agent.pane.pid,
            claude.socket.local_addr().unwrap().as_pathname().unwrap().display()
        );
        agent.run(&format!("{variables} tt standby --json")).json().text("transport").to_owned()
    };
    assert_eq!(transport(&[]), "claude_inbox");
    assert_eq!(transport(&["--dangerously-skip-permissions"]), "tmux");
    assert_eq!(transport(&["--permission-mode", "bypassPermissions"]), "tmux");
    for (content, options, expected) in [
        (
            r#"{"crossSessionInbound": "accept"}"#,
            &["--dangerously-skip-permissions"][..],
            "claude_inbox",
        ),
        (r#"{"crossSessionInbound": "hold"}"#, &[], "tmux"),
        (r#"{"permissions": {"defaultMode": "bypassPermissions"}}"#, &[], "tmux"),
    ] {
        world.write(&settings, content);
        assert_eq!(transport(options), expected, "{content}");
    }
}

#[test]
fn a_wake_that_surely_failed_is_left_for_others_and_an_uncertain_one_is_not_repeated() {
    let world = repository();
    let codex = codex(&world, "echo 'no rollout found' >&2; exit 1");
    codex.tt("standby").json();
    let [a] = world.joined(["a"]);
    let sent = a.tt("msg send codex one").env("CLAUDECODE", "1").json();
    assert_eq!((sent.text("delivery_status"), sent.text("delivery_state")), ("pending", "failed"));
    assert!(queued(&world).starts_with("queue\n--thread\nt1\n--message\n[talking-stick] room "));
    assert!(
        queued(&world).ends_with("  one\n[/talking-stick]\n|\n"),
        "Claude's variables are removed"
    );

    self::codex(&world, "exit 3");
    let calls = || queued(&world).matches("--thread").count();
    a.tt("state").json();
    world.until_rows("queue WHERE error LIKE 'codex queue failed%' AND state = 'uncertain'", 1);
    a.tt("state").json();
    assert_eq!((calls(), codex.read()), (2, "join one".into()));
    assert_eq!(a.tt("msg send codex two").json().text("delivery_state"), "ambiguous");
}

#[test]
fn any_agent_in_tmux_is_woken_once_idle_by_a_line_with_no_body() {
    let world = repository();
    let agent = world.stand_in("claude");
    let [a, b] = world.joined(["a", "b"]);
    assert_eq!(b.room("standby").from(&agent.pane).json().text("transport"), "tmux");
    agent.set("dialog");
    assert_eq!(a.tt("msg send b read-in-time").json().text("delivery_state"), "queued");
    assert_eq!(b.room("try --park").from(&agent.pane).json().list("events").len(), 1);
    assert_eq!(world.tmt(["queue"]).json().text("entries.0.state"), "cancelled");

    a.tt("msg send b !secret").json();
    agent.set("idle");
    let line = format!(
        "[talking-stick] News from a in room {}. To read it, run: tmt room wait --json",
        world.work.display()
    );
    assert_eq!(agent.message(0), line);
    assert_eq!(agent.messages().len(), 1);
}

#[test]
fn in_cmux_a_line_is_typed_only_on_standby() {
    let world = repository();
    std::os::unix::fs::symlink(support::example("cmux"), world.bin.join("cmux")).unwrap();
    let agent = world.stand_in("claude");
    let b = world.harness(&[
        ("GEMINI_CLI", "1"),
        ("CMUX_SOCKET_PATH", world.socket.to_str().unwrap()),
        ("CMUX_WORKSPACE_ID", "ABCDEF00-0000-4000-8000-000000000000"),
        ("CMUX_SURFACE_ID", "5AFACE00-0000-4000-8000-000000000000"),
    ]);
    assert_eq!(b.tt("standby --wake cmux").json().text("transport"), "cmux");
    let send = || {
        world
            .run("tt", ["msg", "send", "gemini", "secret"])
            .env("CMUX_SOCKET_PATH", &world.socket)
            .json()
    };
    assert_eq!(send().text("delivery_state"), "woken");
    assert!(agent.message(0).starts_with("[talking-stick] News from human:tester "));
    b.tt("try").json();
    assert_eq!(send().text("delivery_status"), "unreachable");
}

#[test]
fn nothing_is_typed_to_a_panes_other_agent_or_its_next_one() {
    let world = repository();
    let twice = ["sh", "-c", "\"$@\"; \"$1\" \"$2.next\"", "sh"];
    let agent =
        world.stand_in_with("claude", &[], |program| world.pane(&[&twice, program].concat()));
    let inside = format!("TMUX={} TMUX_PANE={} tt standby", agent.pane.tmux_variable, agent.id());
    assert!(world.resident("nested", &inside).stdout_so_far().contains("\"can_self_wake\": false"));

    let b = world.outsider("b");
    assert!(b.tt("standby").from(&agent.pane).json().flag("can_self_wake"));
    let occupant = || tmt::agent::in_pane(agent.pane.pid).agent().map(|it| it.pid);
    let first = occupant().unwrap();
    world.kill(first);
    support::until("another has started", || occupant().is_some_and(|pid| pid != first));
    assert_eq!(operator(&world, "msg send b x").text("delivery_status"), "unreachable");
}

#[test]
fn a_holder_that_stops_is_reminded_once_and_an_ended_one_frees_the_turn() {
    let world = repository();
    let (claude, [a]) = (Claude::start(&world, "one").member, world.joined(["a"]));
    assert_eq!(hook(&world, "claude", "stop", "one", "").ok(), "");
    assert_eq!(a.tt("state").json().list("members").len(), 1, "no hook joins");
    claude.claim();
    assert_eq!(hook(&world, "claude", "stop", "one", r#","stop_hook_active":true"#).ok(), "");
    assert!(hook(&world, "claude", "stop", "one", "").ok().contains("tt release"));
    assert_eq!(hook(&world, "claude", "stop", "one", "").ok(), "");

    let left_behind = claude.listen("");
    hook(&world, "claude", "end", "one", "").ok();
    assert_eq!(support::json(&left_behind.wait().stderr).text("error"), "session_ended");
    assert_eq!(a.claim().text("events.1.reason"), "session_ended");
}

#[test]
fn a_busy_codex_gets_only_what_is_still_unread_when_it_stops() {
    let world = repository();
    let (codex, [a]) = (codex(&world, ""), world.joined(["a"]));
    codex.claim();
    hook(&world, "codex", "prompt", "t1", "").ok();
    a.tt("msg send codex seen").json();
    codex.tt("try").json();
    a.tt("msg send codex unseen").json();
    let said = hook(&world, "codex", "stop", "t1", r#","stop_hook_active":true"#).ok();
    assert!(said.contains("  unseen") && !said.contains("  seen") && queued(&world).is_empty());

    // It may only have been unloaded, so it loses its lease and stays a member.
    hook(&world, "codex", "end", "t1", "").ok();
    assert_eq!(a.tt("state").json().text("room.state"), "idle");
    codex.tt("msg send a back").json();
    let lost = codex.tt("try --park").json();
    assert_eq!((lost.text("reason"), lost.text("events.1.reason")), ("lost_turn", "session_ended"));
}

#[test]
fn a_wake_that_failed_is_handed_over_once_by_the_stop_hook() {
    let world = repository();
    let (codex, [a]) = (codex(&world, "echo 'no rollout found' >&2; exit 1"), world.joined(["a"]));
    codex.tt("standby").json();
    assert_eq!(a.tt("msg send codex one").json().text("delivery_state"), "failed");
    assert!(hook(&world, "codex", "stop", "t1", "").ok().contains("  one"));
    assert_eq!(hook(&world, "codex", "stop", "t1", "").ok(), "");
    assert_eq!(world.rows("queue WHERE settled_at IS NULL"), 0);
}

#[test]
fn grok_gets_each_envelope_once_after_a_tool() {
    let world = repository();
    let (grok, [a]) =
        (world.harness(&[("GROK_AGENT", "1"), ("GROK_SESSION_ID", "g")]), world.joined(["a"]));
    assert!(!grok.tt("standby").json().flag("can_self_wake"));
    let after_tool = || hook(&world, "grok", "tool", "g", "").ok();
    a.tt("msg send grok hello").json();
    assert!(
        support::json(&after_tool())
            .text("hookSpecificOutput.additionalContext")
            .contains("  hello\n")
    );
    assert_eq!(after_tool(), "");
    a.tt("msg send grok --stdin").stdin("x".repeat(9000)).json();
    assert!(after_tool().contains("run: tt wait --json"));
    assert_eq!(after_tool(), "");
}
