//! What a release kept, saved as text and put back under new panes at another time.
//!
//! Whatever belongs to one run is saved as a name such as `{root}` or `{claude-pid}`. Times are
//! saved as if the recording ended at [`RECORDED_AT`], and restored as if that were a moment ago.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rusqlite::Connection;
use tmt::sys::clock::Moment;
use tmt::sys::{files, host, process_table};
use tmt::text::{sha256, to_hex};

use super::stage::Stage;
use super::words;
use crate::support::stress::tree;
use crate::support::{Dig, Json, World, json, now};

pub const RECORDED_AT: i64 = 1_500_000_000_000;

const SERVER_ID: &str = "@tmux-team.server-id";
const MARKER: &str = "@tmux-team.agent";
/// Under `HOME`. The last holds the checkout.
const KEPT_IN: [&str; 3] = [".config/tmux-team", ".cmux-pair", "work"];
const NOT_KEPT: [&str; 5] = ["tmt.db", "tmt.lock", "/run/", "original.db", "/.git/"];

/// A saved store in a new world.
#[derive(Default)]
pub struct Restored {
    /// All that was saved, as it was saved.
    pub text: String,
    /// How far its times were moved.
    pub shift: i64,
}

pub fn save(stage: &Stage, directory: &Path) {
    let world = stage.world;
    let places = KEPT_IN.iter().map(|it| world.at(it)).chain([world.sandbox_dir()]);
    let mut paths: Vec<_> = places.flat_map(|it| tree(&it)).filter(|it| it.is_file()).collect();
    paths.sort();
    let mut kept_files = tmt::object! {};
    for path in paths.iter().map(|it| it.to_str().unwrap()) {
        if !NOT_KEPT.iter().any(|it| path.contains(it)) {
            kept_files.set(path.to_owned(), fs::read_to_string(path).unwrap());
        }
    }
    let mut markers = tmt::object! {};
    for pane in [&stage.lead, &stage.reviewer.pane, &stage.claude.pane] {
        markers.set(pane.id.clone(), world.format(pane, &format!("#{{{MARKER}}}")));
    }
    let mut variables = tmt::object! {};
    stage.kept.iter().for_each(|(name, value)| variables.set(name.clone(), value));
    let server_id = world.format(&stage.lead, &format!("#{{{SERVER_ID}}}"));
    let rest = tmt::object! {
        "serverId": server_id, "markers": markers, "variables": variables, "files": kept_files
    };

    // A moment ends with its boot's id. Under another, its age is told by the time of day alone.
    let moment = Moment::now().to_string();
    let sql = dump(&world.store()).replace(&moment[moment.rfind(':').unwrap()..], ":1");
    let shift = RECORDED_AT - now();
    let (texts, numbers) = (texts(stage), numbers(stage));
    let distinct = BTreeSet::from_iter(numbers.iter().map(|(_, value)| value));
    assert!(
        distinct.len() == numbers.len() && distinct.iter().all(|it| it.len() > 3),
        "these could be taken for other numbers, so record again: {numbers:?}"
    );
    for (file, text) in
        [("store.sql", sql), ("beside-store.json", Json::from(rest).pretty() + "\n")]
    {
        let text = texts.iter().fold(text, |text, (name, value)| text.replace(value, name));
        let name_of = |word: &str| Some(numbers.iter().find(|it| it.1 == word)?.0.clone());
        fs::write(directory.join(file), words::shift_times(&words::replace(&text, name_of), shift))
            .unwrap();
    }
}

pub fn restore(stage: &mut Stage, directory: &Path) -> Restored {
    let (world, shift) = (stage.world, now() - 1000 - RECORDED_AT);
    let saved = ["store.sql", "beside-store.json"]
        .map(|it| fs::read_to_string(directory.join(it)).unwrap());
    let names = [texts(stage), numbers(stage)].concat();
    let [sql, rest] = saved.each_ref().map(|text| {
        let text = words::shift_times(text, shift);
        names.iter().fold(text, |text, (name, value)| text.replace(name, value))
    });
    let rest = json(&rest);
    let entries = |key| rest.dig(key).as_object().unwrap().iter().map(|(k, v)| (k, v.text("")));

    // Made by the world's user, who need not be the tests'.
    let sandbox_dir = world.sandbox_dir();
    world.run("sh", ["-c", r#"umask 077 && mkdir -p "$0""#]).arg(&sandbox_dir).ok();
    for (path, text) in entries("files") {
        files::create_private_dir(Path::new(path).parent().unwrap()).unwrap();
        fs::set_permissions(world.write(path, text), Permissions::from_mode(0o600)).unwrap();
    }
    for path in tree(&sandbox_dir) {
        std::os::unix::fs::lchown(path, Some(world.user), None).unwrap();
    }
    world.store().execute_batch(&sql).unwrap();
    fs::set_permissions(world.state.join("tmt.db"), Permissions::from_mode(0o600)).unwrap();
    world.tmux(["set", "-s", SERVER_ID, rest.text("serverId")]);
    for (pane, marker) in entries("markers") {
        world.tmux(["set", "-p", "-t", pane, MARKER, marker]);
    }
    stage.kept = entries("variables").map(|(name, value)| (name.into(), value.into())).collect();
    Restored { text: saved.concat(), shift }
}

/// The schema and every row as SQL. No table may be empty.
fn dump(store: &Connection) -> String {
    let column = |sql: &str| -> Vec<String> {
        let mut statement = store.prepare(sql).unwrap();
        statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    let mut sql = "BEGIN;\n".to_owned();
    for name in ["user_version", "application_id"] {
        sql +=
            &column(&format!("SELECT 'PRAGMA {name} = ' || {name} || ';\n' FROM pragma_{name}"))[0];
    }
    sql += &column("SELECT sql || ';\n' FROM sqlite_master WHERE sql IS NOT NULL").concat();
    for table in column("SELECT name FROM sqlite_master WHERE type = 'table'") {
        let quoted = column(&format!(
            "SELECT 'quote(\"' || name || '\")' FROM pragma_table_info('{table}')"
        ));
        let rows = column(&format!("SELECT {} FROM {table}", quoted.join(" || ', ' || ")));
        assert!(!rows.is_empty(), "fill-store.txt leaves {table} empty");
        for row in rows {
            // Git and editors may change a bare carriage return.
            let row = row.replace('\r', "' || char(13) || '");
            writeln!(sql, "INSERT INTO {table} VALUES ({row});").unwrap();
        }
    }
    sql + "COMMIT;\n"
}

/// The paths and ids of this run, each before any that is a part of it.
pub fn texts(stage: &Stage) -> Vec<(String, String)> {
    let world = stage.world;
    let search_path = format!("{}:{}", world.bin.display(), std::env::var("PATH").unwrap());
    let [claude, codex] = [("claude", "conversation-1"), ("codex", "thread-1")]
        .map(|(agent, session)| member(world, agent, "", session));
    let topic = |member: &str| format!("{:016x}", tmt::text::fingerprint(member.as_bytes()));
    [
        ("{search-path}", search_path),
        ("{spool}", world.sandbox_dir().display().to_string()),
        ("{socket}", world.socket.display().to_string()),
        ("{root}", world.root.display().to_string()),
        ("{root-name}", world.root.file_name().unwrap().to_str().unwrap().to_owned()),
        ("{workspace}", workspace(world, &world.format(&stage.lead, "#{pid} #{start_time}"))),
        // Release 0.1.0 hashed the host's name into these.
        ("{claude-member}", member(world, "claude", &host::name(), "conversation-1")),
        ("{codex-member}", member(world, "codex", &host::name(), "thread-1")),
        ("{claude-topic}", topic(&claude)),
        ("{codex-topic}", topic(&codex)),
        ("{claude-id}", claude),
        ("{codex-id}", codex),
        ("{machine}", host::id().expect("this machine has an id")),
        ("{pid-namespace}", format!("{} {:?}", host::name(), process_table::namespace())),
    ]
    .map(|(name, value)| (name.to_owned(), value))
    .into()
}

fn numbers(stage: &Stage) -> Vec<(String, String)> {
    let mut numbers = vec![
        ("{server-pid}".into(), stage.lead.server_pid.to_string()),
        ("{server-start}".into(), stage.world.format(&stage.lead, "#{start_time}")),
        ("{lead-pid}".into(), stage.lead.pid.to_string()),
        ("{reviewer-pid}".into(), stage.reviewer.pane.pid.to_string()),
    ];
    for (name, pid) in [("claude", stage.claude.pane.pid), ("codex", stage.codex.pane.pid)] {
        let start = process_table::get(pid).unwrap().instance().start;
        numbers.push((format!("{{{name}-pid}}"), pid.to_string()));
        numbers.push((format!("{{{name}-start}}"), start.to_string()));
    }
    numbers
}

/// An agent's id in rooms. It is worked out here, and not asked of the program, because a change to
/// it would make every member a stranger.
fn member(world: &World, agent: &str, host: &str, session: &str) -> String {
    let seed = format!("{agent}\0{host}\0harness:{session}\0{}", world.user);
    format!("{agent}:{}", to_hex(&sha256::digest(seed.as_bytes())[..4]))
}

/// The name of the first tmux session's pair directory, worked out here for the same reason.
fn workspace(world: &World, server: &str) -> String {
    let fnv = |text: &str| {
        let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        text.bytes().fold(0xcbf2_9ce4_8422_2325, step)
    };
    let session = format!("$0 {server} {}", world.socket.display());
    let high = fnv(&session);
    let low = fnv(&format!("{high} {session}"));
    let (variant, node) = (0x8000 | low >> 50, low & 0xffff_ffff_ffff);
    format!(
        "{:08x}-{:04x}-8{:03x}-{variant:04x}-{node:012x}",
        high >> 32,
        (high >> 16) & 0xffff,
        high & 0xfff
    )
}
