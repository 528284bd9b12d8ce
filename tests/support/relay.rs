//! Stand-ins for the agents: a pane whose program has the agent's name, and the files that the
//! agent would have written.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use tmt::sys::clock::now_ms;
use tmt::sys::process_table;
use tmt::text::timestamp::iso;

use crate::support::{Agent, Json, Pane, World, example};

/// Prompts and answers in turn, starting with a prompt.
pub type Talk<'a> = &'a [&'a str];

pub fn quote(text: &str) -> String {
    Json::from(text).compact()
}

/// A conversation's records, in that agent's format.
pub fn records(agent: &str, talk: Talk) -> String {
    let record = |(n, text): (usize, &&str)| {
        let (text, is_user) = (quote(text), n % 2 == 0);
        let pick = |user: &'static str, other: &'static str| if is_user { user } else { other };
        let (role, at) = (pick("user", "assistant"), iso(1_800_000_000_000 + n as i64 * 1000));
        let blocks = format!(r#"[{{"type":"text","text":{text}}}]"#);
        let fields = match agent {
            "claude" => {
                let content = if is_user { &text } else { &blocks };
                format!(r#""type":"{role}","message":{{"role":"{role}","content":{content}}}"#)
            }
            "codex" => {
                let kind = pick("user_message", "agent_message");
                format!(r#""type":"event_msg","payload":{{"type":"{kind}","message":{text}}}"#)
            }
            "gemini" => {
                let (id, kind) = (tmt::sys::random::uuid(), pick("user", "gemini"));
                format!(r#""id":"{id}","type":"{kind}","content":[{{"text":{text}}}]"#)
            }
            "pi" | "omp" => format!(
                r#""type":"message","message":{{"role":"{role}","content":{blocks},"stopReason":"stop"}}"#
            ),
            "cursor" => format!(r#""role":"{role}","message":{{"content":{blocks}}}"#),
            "copilot" => format!(r#""type":"{role}.message","data":{{"content":{text}}}"#),
            "qwen" => format!(r#""type":"{role}","message":{{"parts":[{{"text":{text}}}]}}"#),
            "kimi" if is_user => format!(
                r#""type":"context.append_message","message":{{"role":"user","content":{blocks}}}"#
            ),
            "kimi" => format!(
                r#""type":"context.append_loop_event","event":{{"type":"content.part","part":{{"type":"text","text":{text}}}}}"#
            ),
            "antigravity" => {
                let kind = pick("USER_INPUT", "PLANNER_RESPONSE");
                format!(r#""type":"{kind}","source":"MODEL","status":"DONE","content":{text}"#)
            }
            other => panic!("{other} has no JSON Lines format"),
        };
        format!("{{\"timestamp\":\"{at}\",{fields}}}\n")
    };
    talk.iter().enumerate().map(record).collect()
}

pub fn append(path: &Path, text: &str) {
    let mut file = fs::OpenOptions::new().append(true).open(path).unwrap();
    file.write_all(text.as_bytes()).unwrap();
}

pub fn opencode_database(path: &Path) -> rusqlite::Connection {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let database = rusqlite::Connection::open(path).unwrap();
    let schema = "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
        CREATE TABLE IF NOT EXISTS session (id, directory, title, parent_id, time_created);
        CREATE TABLE IF NOT EXISTS message (id, session_id, time_created, data);
        CREATE TABLE IF NOT EXISTS part (id, message_id, session_id, time_created, data)";
    database.execute_batch(schema).unwrap();
    database
}

/// An agent's program in a new window, in `work`.
pub fn start(world: &World, agent: &str) -> Agent {
    start_with(world, agent, |program| world.pane(program))
}

pub fn start_with(world: &World, agent: &str, open: impl FnOnce(&[&str]) -> Pane) -> Agent {
    let program = install(world, agent);
    world.agent_with(&[], |words| open(&[&[program.to_str().unwrap()], &words[1..]].concat()))
}

fn install(world: &World, agent: &str) -> PathBuf {
    let directory = world.root.join("agents");
    let program = directory.join(tmt::agent::named(agent).unwrap().launch.program);
    fs::create_dir_all(directory).unwrap();
    let _ = symlink(example("scripted-agent"), &program);
    program
}

pub fn started_at(agent: &Agent) -> i64 {
    process_table::get(agent.pane.pid).unwrap().start.epoch_ms()
}

/// Replaces what a pane shows, as its program would.
pub fn show(world: &World, pane: &Pane, title: &str, screen: &str) {
    let tty = world.tmux(["display", "-p", "-t", &pane.id, "#{pane_tty}"]);
    let screen = screen.replace('\n', "\r\n");
    append(Path::new(&tty), &format!("\x1b[H\x1b[2J\x1b[3J\x1b]2;drawing\x07{screen}"));
    append(Path::new(&tty), &format!("\x1b]2;{title}\x07"));
    let shown = || world.tmux(["display", "-p", "-t", &pane.id, "#{pane_title}"]);
    crate::support::until("the screen is drawn", || shown() == title);
}

/// Writes a conversation held in `work`, where that agent keeps it. `title` is its name.
pub fn converse(world: &World, agent: &str, id: &str, began: i64, talk: Talk) -> PathBuf {
    let root = world.home.join(tmt::agent::named(agent).unwrap().directory);
    let work = world.work.to_str().unwrap();
    let slug = work.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let (cwd, at, name) = (quote(work), iso(began), talk.first().copied().unwrap_or_default());
    let (path, head) = match agent {
        "claude" => (
            format!("projects/{slug}/{id}.jsonl"),
            format!(r#"{{"type":"system","cwd":{cwd},"timestamp":"{at}"}}"#),
        ),
        "codex" => {
            let index = root.join("session_index.jsonl");
            let earlier = fs::read_to_string(&index).unwrap_or_default();
            let entry = format!("{{\"id\":\"{id}\",\"thread_name\":{}}}\n", quote(name));
            world.write(index, earlier + &entry);
            let payload = format!(r#"{{"id":"{id}","cwd":{cwd},"timestamp":"{at}"}}"#);
            (
                format!("sessions/2027/01/15/rollout-2027-01-15T08-00-00-{id}.jsonl"),
                format!(r#"{{"type":"session_meta","payload":{payload}}}"#),
            )
        }
        "gemini" => {
            world.write(root.join("tmp/work/.project_root"), work);
            (
                format!("tmp/work/chats/session-{id}.jsonl"),
                format!(r#"{{"sessionId":"{id}","startTime":"{at}","kind":"main"}}"#),
            )
        }
        "pi" | "omp" => (
            format!("sessions/{}/now_{id}.jsonl", if agent == "pi" { &slug } else { "-work" }),
            format!(r#"{{"type":"session","id":"{id}","timestamp":"{at}","cwd":{cwd}}}"#),
        ),
        "cursor" => {
            (format!("projects/{}/agent-transcripts/{id}/{id}.jsonl", &slug[1..]), "{}".into())
        }
        "copilot" => (
            format!("session-state/{id}/events.jsonl"),
            format!(r#"{{"timestamp":"{at}","data":{{"context":{{"cwd":{cwd}}}}}}}"#),
        ),
        "qwen" => (
            format!("projects/{slug}/chats/{id}.jsonl"),
            format!(r#"{{"type":"system","cwd":{cwd},"timestamp":"{at}"}}"#),
        ),
        "kimi" => {
            let state = format!(r#"{{"cwd":{cwd},"createdAt":{began},"title":{}}}"#, quote(name));
            world.write(root.join(format!("sessions/wd_work/{id}/state.json")), state);
            (format!("sessions/wd_work/{id}/agents/main/wire.jsonl"), "{}".into())
        }
        "antigravity" => {
            (format!("brain/{id}/.system_generated/logs/transcript.jsonl"), "{}".into())
        }
        _ => return converse_in_opencode(root.join("opencode.db"), id, work, began, talk),
    };
    world.write(root.join(path), format!("{head}\n{}", records(agent, talk)))
}

fn converse_in_opencode(path: PathBuf, id: &str, work: &str, began: i64, talk: Talk) -> PathBuf {
    let database = opencode_database(&path);
    let run = |sql, values: &[&dyn rusqlite::ToSql]| database.execute(sql, values).unwrap();
    run("INSERT INTO session VALUES (?, ?, ?, NULL, ?)", &[&id, &work, &talk.first(), &began]);
    for (n, text) in talk.iter().enumerate() {
        let (message, at) = (format!("{id}-{n}"), now_ms().max(began) + 10 * n as i64);
        let data = [r#"{"role":"user"}"#, r#"{"role":"assistant","finish":"stop"}"#][n % 2];
        run("INSERT INTO message VALUES (?, ?, ?, ?)", &[&message, &id, &at, &data]);
        let part = format!(r#"{{"type":"text","text":{}}}"#, quote(text));
        run("INSERT INTO part VALUES (?1, ?1, ?2, ?3, ?4)", &[&message, &id, &at, &part]);
    }
    path
}

/// Claude's file for one process.
pub fn publish(world: &World, pane: &Pane, id: &str) {
    let path = world.home.join(format!(".claude/sessions/{}.json", pane.pid));
    world.write(path, format!(r#"{{"sessionId":"{id}"}}"#));
}

/// A Claude pane that is in this conversation.
pub fn claude(world: &World, id: &str, talk: Talk) -> Agent {
    let agent = start(world, "claude");
    converse(world, "claude", id, 0, talk);
    publish(world, &agent.pane, id);
    agent
}
