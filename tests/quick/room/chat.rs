//! `room chat` in a real tmux pane: what its operator sees, what agents get, and what it leaves.

use std::fs;

use crate::support::{Dig, Json, MODES, Pane, Run, World, eventually, until};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n and so on";

/// A console under a shell that reports how it ended and whether the terminal was restored.
struct Chat {
    world: World,
    pane: Pane,
}

fn room_with(agents: &[&str]) -> World {
    let world = World::quick();
    fs::create_dir(world.work.join(".git")).unwrap();
    agents.iter().for_each(|id| drop(agent(&world, id, &["join"]).ok()));
    world
}

fn agent(world: &World, id: &str, words: &[&str]) -> Run {
    world.tmt([&["room"], words].concat()).env("TT_HARNESS_AGENT_ID", id)
}

impl Chat {
    fn with(agents: &[&str]) -> Chat {
        Chat::open(room_with(agents), "tmt room chat")
    }

    fn open(world: World, command: &str) -> Chat {
        let script = format!(
            "{MODES}; echo earlier; ulimit -c 0; was=$(modes); \
             sh -c 'echo $$ > pid; exec {command}'; \
             status=$?; [ \"$was\" = \"$(modes)\" ] && echo restored $status; exec cat"
        );
        let pane = world.open(&["new-session", "-x80", "-y24"], &["sh", "-c", &script]);
        world.until_shown(&pane, "turn: ");
        Chat { world, pane }
    }

    fn tmux(&self, command: &str, words: &[&str]) -> String {
        self.world.tmux([&[command, "-t", &self.pane.id], words].concat())
    }

    fn keys(&self, keys: &[&str]) {
        self.tmux("send-keys", keys);
    }

    fn enter(&self, line: &str) {
        self.keys(&["-l", "--", &format!("{line}\r")]);
    }

    fn paste(&self, text: &str) {
        self.world.tmux(["load-buffer", self.world.write("../paste", text).to_str().unwrap()]);
        // Without -S, tmux 3.7 spells out control characters.
        self.tmux("paste-buffer", &[if self.world.has_tmux("3.7") { "-pS" } else { "-p" }]);
    }

    fn resize(&self, columns: usize, rows: usize) {
        self.tmux("resize-window", &["-x", &columns.to_string(), "-y", &rows.to_string()]);
    }

    /// Waits for this text, and gives the screen.
    #[track_caller]
    fn shows(&self, text: &str) -> String {
        struct Last(String);
        impl Drop for Last {
            fn drop(&mut self) {
                eprintln!("{}", if std::thread::panicking() { &self.0 } else { "" });
            }
        }
        let mut last = Last(String::new());
        until(&format!("the console shows {text:?}"), || {
            last.0 = self.world.screen(&self.pane) + "\n";
            last.0.contains(text)
        });
        last.0.clone()
    }

    fn agent(&self, id: &str, words: &[&str]) -> Json {
        agent(&self.world, id, words).json()
    }

    fn say(&self, id: &str, text: &str) {
        agent(&self.world, id, &["msg", "send", "room", "--stdin"]).stdin(text).ok();
    }

    /// Waits until the room has exactly this many messages.
    fn messages(&self, count: usize) -> Vec<Json> {
        let words = ["room", "events", "--target", "any", "--event", "message_sent"];
        let all = eventually("the messages are in the room", || {
            Some(self.world.tmt(words).json().list("events").to_vec())
                .filter(|it| it.len() >= count)
        });
        assert_eq!(all.len(), count, "{all:?}");
        all
    }

    fn pid(&self) -> i32 {
        fs::read_to_string(self.world.work.join("pid")).unwrap().trim().parse().unwrap()
    }

    #[track_caller]
    fn ends_with(&self, status: i32) -> String {
        let screen = self.shows(&format!("restored {status}\n"));
        assert_eq!(
            self.tmux("display", &["-p", "#{alternate_on}#{wrap_flag}#{cursor_flag}"]),
            "011"
        );
        self.paste("unbracketed");
        assert!(!self.shows("unbracketed").contains("[200~"));
        screen
    }
}

#[test]
fn events_arrive_above_a_draft_that_stays() {
    let chat = Chat::with(&["claude:1", "codex:2"]);
    chat.keys(&["half 漢字 done", "Left", "Left", "Left", "Left", "Left"]);
    chat.shows("> half 漢字 done");
    chat.agent("codex:2", &["wait", "--claim"]);
    chat.shows("─ turn: codex ─ claude active ─");
    chat.say("codex:2", "two\nlines");
    chat.shows("codex → room\n  two\n  lines\n");
    until("the cursor is back", || {
        chat.tmux("display", &["-p", "#{cursor_x},#{cursor_y}"]) == "11,22"
    });
    chat.keys(&["BSpace", "é", "Enter"]);
    assert_eq!(chat.messages(2)[1].text("payload.body"), "half 漢é done");

    chat.agent("codex:2", &["release", "--status", "It builds", "--next-action", "Review it"]);
    assert!(!chat.shows("codex released the turn to claude\n  It builds\n").contains("Review it"));
    chat.shows("turn: claude is next");
    chat.enter("/events");
    assert!(chat.shows("Review it").contains("codex has the turn"));
    chat.keys(&["Up", "Up"]);
    chat.shows("> half 漢é done");
}

#[test]
fn mentions_route_and_marks_follow_each_recipient() {
    let chat = Chat::with(&["claude:1", "codex:2", "gemini:3"]);
    chat.enter("@clod look");
    chat.shows("Nobody here is @clod");
    chat.shows("> @clod look");
    chat.keys(&["C-c", "@cl", "Tab", "ask !@CO"]);
    chat.shows("> @claude ask !@CO\n  ‼ urgent to claude, codex");
    chat.keys(&["Enter"]);
    chat.shows("you → claude !  codex !  ‼ urgent\n  ask !@CO");
    let message = &chat.messages(1)[0];
    assert_eq!(message.dig("payload.recipients").compact(), r#"["claude:1","codex:2"]"#);
    let console = message.text("from_agent_id");
    assert!(console.starts_with("human:tester:chat:"), "{console}");

    chat.agent("claude:1", &["try", "--park"]);
    chat.agent("codex:2", &["leave"]);
    chat.shows("you → claude ✓  codex ?");
    chat.agent("claude:1", &["msg", "send", console, "seen"]);
    chat.shows("claude → you\n  seen");

    for line in
        ["!@everyone stop", "//etc/hosts", "/all @nobody", "/to gem @x", "/interrupt @cla now"]
    {
        chat.enter(line);
    }
    let route = |it: &Json| {
        let to = it.dig("to_agent_id").as_str().unwrap_or("room");
        format!("{to} {} {}", it.text("payload.delivery_hint"), it.text("payload.body"))
    };
    let routes: Vec<String> = chat.messages(7)[2..].iter().map(route).collect();
    let expected = "room interrupt stop|room normal /etc/hosts|room normal @nobody|\
                    gemini:3 normal @x|claude:1 interrupt now";
    assert_eq!(routes.join("|"), expected);
}

#[test]
fn a_paste_is_one_message_and_one_over_the_limit_loses_no_draft() {
    let chat = Chat::with(&["claude:1"]);
    let pasted = format!("first\n\tsecond\x03\n/quit\n{}\nlast", "long line\n".repeat(5000));
    chat.paste(&pasted);
    chat.shows("  long line\n\n  last\n");
    chat.paste(&"x\n".repeat(40_000));
    chat.shows("a message may be 64 KiB");
    chat.keys(&["Enter"]);
    assert_eq!(chat.messages(1)[0].text("payload.body"), pasted);
}

#[test]
fn room_content_cannot_act_on_the_terminal_or_pass_for_a_header() {
    let chat = Chat::with(&["codex:2", "you"]);
    let hostile =
        "\x1b]2;owned\x07\x1b[?1049h\x1b[2J\x1bc\x1b[6n\u{9b}H\u{202e}a\r12:00 you → room\x08";
    chat.say("codex:2", hostile);
    chat.shows("codex → room\n  ␛c�H�a\n  12:00 you → room␈\n");
    chat.agent("codex:2", &["wait", "--claim"]);
    chat.agent("codex:2", &["release", "--status", hostile, "--next-action", hostile]);
    chat.enter("/events");
    chat.agent("codex:2", &["kick", "you", "--force", "--reason", hostile]);
    let screen = chat.shows("codex removed agent 'you'");
    assert!(screen.contains("\n>\n") && !screen.contains("\n12:00 you"), "{screen}");
    let state = chat.tmux("display", &["-p", "#{alternate_on} #{pane_title}"]);
    assert!(state.starts_with("0 ") && !state.contains("owned"), "{state}");
}

#[test]
fn the_turn_and_the_draft_stay_in_view_at_any_size() {
    let chat = Chat::with(&["claude:1", "codex:2", "gemini:3"]);
    chat.agent("claude:1", &["wait", "--claim"]);
    chat.say("codex:2", "one two three 漢字漢字漢字 four five");
    chat.keys(&["a draft of some length"]);
    for (columns, rows, expected) in [
        (
            20,
            10,
            "  one two three\n  漢字漢字漢字 four\n  five\n─ turn: claude ─────\n> a draft of some\n  length\n",
        ),
        (12, 2, "turn: claude\n↑ length\n"),
        (1, 1, "…\n"),
        (50, 8, "─ turn: claude ─ codex active ─ +1 ─────── #work ─\n> a draft of some length\n"),
        (
            200,
            60,
            "  one two three 漢字漢字漢字 four five\n─ turn: claude ─ codex active ─ gemini active ─",
        ),
    ] {
        chat.resize(columns, rows);
        assert!(chat.shows(expected).matches("turn: ").count() <= 1);
    }
}

#[test]
fn history_scrolls_back_and_what_leaves_the_top_is_in_the_scrollback_once() {
    let world = room_with(&["codex:2"]);
    let numbered =
        |range: std::ops::Range<usize>| range.map(|n| format!("line {n}.\n")).collect::<String>();
    for text in [numbered(0..30), numbered(30..60)] {
        agent(&world, "codex:2", &["msg", "send", "room", &text]).ok();
    }
    let chat = Chat::open(world, "tt chat --history 1");
    chat.say("codex:2", &numbered(60..150));
    chat.shows("line 149.");
    let all = chat.tmux("capture-pane", &["-p", "-S-"]);
    let lines: String = all
        .lines()
        .filter_map(|it| Some(format!("line {}\n", it.strip_prefix("  line ")?)))
        .collect();
    assert!(all.starts_with("earlier\n") && lines == numbered(30..150), "{all}");

    chat.keys(&["PPage"; 9]);
    chat.shows("line 0.");
    chat.say("codex:2", "newest");
    chat.keys(&["x"]);
    assert!(chat.shows("1 new below").contains("line 0."));
    chat.keys(&["C-c"]);
    chat.enter("/bottom");
    chat.shows("  newest\n─ turn: free");
}

#[test]
fn every_way_out_restores_the_terminal() {
    for (flag, way, status) in [
        ("", Err("/quit\r"), 0),
        ("--fullscreen", Err("\x04"), 0),
        ("--fullscreen", Ok(libc::SIGTERM), 143),
        ("--no-mouse", Ok(libc::SIGINT), 130),
        ("", Ok(libc::SIGHUP), 129),
        ("--fullscreen", Ok(libc::SIGQUIT), 131),
        ("", Ok(libc::SIGABRT), 134),
    ] {
        let chat = Chat::open(room_with(&[]), &format!("tmt room chat {flag}"));
        let alternate = chat.tmux("display", &["-p", "#{alternate_on}"]);
        assert_eq!(alternate == "1", flag == "--fullscreen");
        match way {
            Err(keys) => chat.keys(&["-l", keys]),
            Ok(signal) => {
                chat.keys(&["unfinished"]);
                chat.shows("> unfinished");
                chat.world.process(chat.pid()).signal(signal);
            }
        }
        let screen = chat.ends_with(status);
        if ![131, 134].contains(&status) {
            assert_eq!(screen.contains("Not sent: unfinished"), way.is_ok(), "{screen}");
            assert!(!screen.contains("turn: "), "{screen}");
            assert_eq!(chat.world.tmt(["room", "state"]).json().list("members"), []);
        }
    }
}

#[test]
fn suspended_it_gives_the_terminal_back_and_then_goes_on() {
    let world = room_with(&[]);
    let script = format!(
        "{MODES}; set -m; was=$(modes); tmt room chat; [ \"$was\" = \"$(modes)\" ] && echo restored; \
         read line; fg; echo ended $?; exec cat"
    );
    let chat = Chat { pane: world.pane(&["sh", "-c", &script]), world };
    chat.shows("turn: ");
    chat.keys(&["kept", "C-z"]);
    assert!(!chat.shows("restored").contains("turn: "));
    chat.keys(&["Enter"]);
    chat.shows("> kept");
    chat.keys(&["C-c", "C-d"]);
    chat.shows("ended 0");
}

#[test]
fn closing_its_pane_ends_the_console_and_its_membership() {
    let chat = Chat::with(&[]);
    let (pid, _keeps_the_server) = (chat.pid(), chat.world.idle_pane());
    chat.tmux("kill-pane", &[]);
    until("the console ends", || tmt::sys::process_table::get(pid).is_none_or(|it| it.zombie));
    assert_eq!(chat.world.tmt(["room", "state"]).json().list("members"), []);
}

#[test]
fn a_console_is_no_peer_and_ends_when_it_is_kicked() {
    let chat = Chat::with(&["codex:2"]);
    assert_eq!(chat.agent("codex:2", &["try"]).text("reason"), "solo_room");
    chat.agent("codex:2", &["kick", "tester", "--force"]);
    assert!(chat.ends_with(3).contains("This console was removed"));
}

#[test]
fn slash_commands_list_kick_assign_attach_and_move() {
    let world = room_with(&["claude:1", "claude:2", "codex:3"]);
    let image = world.write("api/my capture.png", PNG);
    world.tmt(["room", "create", "api"]).ok();
    let chat = Chat::open(world, "tmt room chat");
    for (line, answer) in [
        ("/who", "│ codex     active\n│ turn: free"),
        ("/members", "│ codex     active      codex:3  implementer"),
        ("/roles codex tester", "[roles v1] Your roles from your next turn: tester."),
        ("/kick cl", "'cl' could mean claude:1 or claude:2"),
        ("/kick claude:2", "claude:2 is still active"),
        ("/kick --force claude:2 off topic", "you removed claude:2\n  reason: off topic"),
        ("/hlep", "Did you mean '/help'?"),
        ("/help", "│ /all TEXT "),
        ("/attach pid", "it is not a PNG"),
        ("/go nowhere", "No open room matches 'nowhere'"),
        ("/rooms", "│   #api   0 agents, dormant"),
    ] {
        chat.keys(&["C-c"]);
        chat.enter(line);
        chat.shows(answer);
    }
    chat.keys(&["C-v"]);
    chat.shows("Images on the clipboard are not supported");
    chat.paste(&image.to_str().unwrap().replace(' ', "\\ "));
    chat.shows("[1 attached]");
    chat.keys(&["Enter"]);
    assert_eq!(fs::read(chat.messages(2)[1].text("payload.attachments.0.path")).unwrap(), PNG);

    chat.enter("/go api");
    chat.shows(" #api ─\n");
    chat.enter("anyone?");
    chat.shows("No agent is in the room");
    chat.messages(2);
    assert_eq!(chat.world.tmt(["room", "state"]).json().list("members").len(), 2);
}

/// A member in a pane of its own, which looks like Claude Code on this recorded screen.
fn claude_on(world: &World, screen: &str, name: &str) -> Pane {
    let recorded =
        format!("{}/tests/agents/screens/claude-{screen}.ansi", env!("CARGO_MANIFEST_DIR"));
    let _ = std::os::unix::fs::symlink("/bin/sh", world.bin.join("claude"));
    // The cursor goes where the composer has it in the recording.
    let script = format!(
        "tmt name {name} && tmt room standby --agent claude:{name} > /dev/null; \
         printf '\\033[2J\\033[H%s\\033[38;3H' \"$(cat '{recorded}')\"; stty raw -echo; cat > {name}.keys; :"
    );
    let pane = world.pane(&["CLAUDECODE=1", "claude", "-c", &script]);
    until("it reads its keys", || world.work.join(format!("{name}.keys")).exists());
    pane
}

#[test]
fn escape_stops_only_the_agent_that_is_working() {
    let world = room_with(&[]);
    let (_, asking) = (claude_on(&world, "working", "ada"), claude_on(&world, "permission", "bo"));
    agent(&world, "codex:2", &["wait", "--claim"]).ok();
    let chat = Chat::open(world, "tmt room chat");
    chat.shows("─ turn: codex ─ ada standby ─ bo standby ─");
    chat.keys(&["Escape"]);
    chat.shows("Pressed Escape for ada\n");
    let typed =
        |name: &str| fs::read_to_string(chat.world.work.join(format!("{name}.keys"))).unwrap();
    until("the key arrives", || typed("ada") == "\x1b");
    let asked = &chat.messages(1)[0];
    assert_eq!(
        (asked.text("to_agent_id"), asked.text("payload.delivery_hint")),
        ("codex:2", "interrupt")
    );

    chat.enter("@bo when you can");
    chat.shows("you → bo …");
    assert_eq!(typed("bo"), "");
    chat.world.tmux(["kill-pane", "-t", &asking.id]);
    chat.shows("bo gone");
}

#[test]
fn what_it_cannot_do_is_refused_before_it_joins() {
    let world = room_with(&[]);
    let refusal = |words: &[&str]| world.tmt([&["room", "chat"], words].concat()).output();
    for (words, cause) in
        [(&[][..], "msg send"), (&["--mouse"], "no mouse"), (&["--history", "501"], "500")]
    {
        let outcome = refusal(words);
        assert!(outcome.status == 1 && outcome.stderr.contains(cause), "{outcome:?}");
    }
    refusal(&["--json"]).fails("JSON_UNSUPPORTED", 1);
    assert!(!world.state.join("tmt.db").exists());
}
