//! Input past a limit is refused by name, within 64 MB of memory.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::support::stress::commands::{assert_nothing_lost, command, limited, named_error};
use crate::support::stress::tree;
use crate::support::{Dig, Outcome, Run, Team, World};

/// Each takes `--file` and `--stdin`.
const TAKE_TEXT: &[&str] = &[
    "talk reviewer",
    "tell reviewer",
    "type reviewer",
    "reply ID --receipt RECEIPT",
    "pair start",
    "pair send",
    "pair done",
    "room msg send room",
    "room notes add",
    "room ask root --to room",
    "room release",
];

/// macOS does not enforce the cap.
fn capped(run: Run) -> Outcome {
    limited(run, libc::RLIMIT_AS as _, 64 << 20)
}

/// An endless device, a FIFO that nobody writes to, a directory, and a file of 8 GB.
fn unreadable(world: &World) -> [PathBuf; 4] {
    let (fifo, huge) = (world.root.join("fifo"), world.root.join("huge"));
    tmt::sys::files::create_fifo(&fifo).unwrap();
    File::create(&huge).unwrap().set_len(8 << 30).unwrap();
    ["/dev/zero".into(), fifo, world.bin.clone(), huge]
}

/// JSON within a size limit that costs the most to hold.
fn costly_json(bytes: usize) -> [String; 4] {
    let list = |item: &str| format!(r#"{{"a":[{}0]}}"#, item.repeat((bytes - 16) / item.len()));
    ["[".repeat(bytes), list("0,"), list("[0],"), list(r#"{"":0},"#)]
}

#[test]
fn endless_and_oversized_text_is_refused() {
    let team = Team::new();
    let (request, files) = (team.ask("question"), unreadable(&team));
    team.lead("room join").ok();
    for line in TAKE_TEXT {
        let mut endless = command(&team, line, &request).arg("--stdin");
        endless.command.stdin(File::open("/dev/zero").unwrap());
        named_error(line, &capped(endless), " bytes");
        for file in &files {
            let outcome = capped(command(&team, line, &request).arg("--file").arg(file));
            named_error(line, &outcome, if file.is_file() { " bytes" } else { "regular file" });
        }
    }
    for (line, file) in ["role set --file", "room msg send room --attach", "import"]
        .iter()
        .flat_map(|line| files.iter().map(move |it| (line, it)))
    {
        named_error(line, &capped(team.lead(line).arg(file).arg("--json")), "");
    }
    assert_nothing_lost(&team, &request);
}

#[test]
fn the_largest_message_and_answer_fit() {
    let team = Team::new();
    // Each of these grows when it is made harmless, and again in JSON.
    let text = "\x01".repeat(1 << 20);
    let talk = capped(team.lead("talk reviewer --detach --stdin --json").stdin(text.clone()));
    let request = team.reviewer.frame_of(&talk.json());
    capped(team.reply(&request, &["--stdin"]).stdin(text.clone())).ok();
    assert!(capped(team.line("result --json").arg(&request.id)).json().text("response") == text);
}

/// Puts each kind of bad file at this path. The command may refuse it or do without it.
fn survives(team: &Team, path: &Path, limit: usize, line: &str) {
    let files = unreadable(team);
    let written = costly_json(limit).into_iter().enumerate();
    let written = written.map(|(n, text)| team.write(team.root.join(format!("{n}.json")), text));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    for file in files.iter().cloned().chain(written) {
        let _ = fs::remove_file(path);
        symlink(&file, path).unwrap();
        let outcome = capped(team.lead(line).arg("--json"));
        assert!(outcome.status <= 5, "{line} with {file:?} as {path:?}: {outcome:?}");
        outcome.json();
    }
    fs::remove_file(path).unwrap();
    fs::remove_file(&files[1]).unwrap();
}

#[test]
fn no_config_file_hangs_a_command_or_exhausts_it() {
    let team = Team::new();
    survives(
        &team,
        &team.state.join("config.json"),
        1 << 20,
        "config set preambleEvery 2 --global",
    );
    survives(&team, &team.work.join("tmux-team.json"), 1 << 20, "config");
}

#[test]
fn no_file_of_a_room_hangs_a_command_or_exhausts_it() {
    let team = Team::new();
    survives(&team, &team.work.join(".git"), 8192, "room join");
    survives(&team, &team.work.join(".talking-stick/room.toml"), 64 << 10, "room join");
    let instructions = team.work.join(".talking-stick/instructions.md");
    survives(&team, &instructions, 256 << 10, "room instructions show");
    survives(&team, &team.state.join("roles.json"), 256 << 10, "room roles");
}

#[test]
fn no_file_of_an_agent_hangs_a_command_or_exhausts_it() {
    let team = Team::new();
    let (agent, claude) = (team.stand_in("claude"), team.home.join(".claude"));
    let published = claude.join(format!("sessions/{}.json", agent.pane.pid));
    survives(&team, &published, 1 << 20, "panes");
    survives(&team, &claude.join("settings.json"), 4 << 20, "install claude --hooks");
}

#[test]
fn no_event_stops_a_hook_from_failing_open() {
    let team = Team::new();
    let hook = || team.lead("hook claude stop");
    let mut endless = hook();
    endless.command.stdin(File::open("/dev/zero").unwrap());
    let costly = costly_json(8 << 20).map(|event| hook().stdin(event));
    let long = [("last_assistant_message", b'a'), ("source", 0xff)].map(|(key, byte)| {
        let start = format!(r#"{{"session_id":"s","{key}":""#);
        hook().stdin([start.as_bytes(), &vec![byte; 31 << 20], b"\"}"].concat())
    });
    for run in [endless].into_iter().chain(costly).chain(long) {
        assert_eq!(capped(run).ok(), "");
    }
}

#[test]
fn a_handoff_that_would_swell_when_printed_is_refused() {
    let team = Team::new();
    team.lead("room wait --claim").ok();
    let nested = |depth| {
        let (open, close) = ("[".repeat(depth), "]".repeat(depth));
        format!(r#"{{"status":"s","next_action":"n","x":{open}{}0{close}}}"#, "0,".repeat(99_000))
    };
    let release = |depth| capped(team.lead("room release --stdin --json").stdin(nested(depth)));
    named_error("release", &release(16), "16 levels");
    release(15).ok();
    capped(team.lead("room events --json")).ok();
}

#[test]
fn no_inbox_file_exhausts_a_pair() {
    let world = World::new();
    let (claude, codex) = (world.stand_in("claude"), world.stand_in("codex"));
    world.line("pair start 'task'").from(&claude.pane).ok();
    let is_message = |it: &PathBuf| it.extension().is_some_and(|it| it == "xml");
    let path = tree(&world.home.join(".cmux-pair")).into_iter().find(is_message).unwrap();
    let message = fs::read_to_string(&path).unwrap();
    for piece in ["abc", "&\r\n"] {
        let body = format!("<body>{}", piece.repeat((17 << 20) / 3));
        fs::write(&path, message.replace("<body>", &body)).unwrap();
        let read = world.line("pair read --json").arg(&path).from(&codex.pane);
        named_error("pair read", &capped(read), "1 MiB");
    }
}

#[test]
fn many_of_the_largest_answers_are_gathered() {
    let team = Team::new();
    // Too many to be held twice.
    for _ in 0..26 {
        team.reply(&team.ask("question"), &["--stdin"]).stdin(vec![b'a'; 1 << 20]).ok();
    }
    assert!(capped(team.lead("await")).ok().len() > 26 << 20);
}
