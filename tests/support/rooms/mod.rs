//! Members of a room to run commands as, and ways to age what the store knows of them.

pub mod load;

use std::path::PathBuf;

use crate::support::{self, Dig, Json, Run, Running, World};

pub const MINUTE: i64 = 60_000;

/// A `World` whose `work` directory is a repository.
pub fn repository() -> World {
    let world = World::quick();
    std::fs::create_dir(world.work.join(".git")).unwrap();
    world
}

pub struct Member<'w> {
    pub world: &'w World,
    pub id: String,
    variables: Vec<(String, String)>,
}

pub trait Rooms {
    /// Known by a given id, with no process to watch. It has not joined.
    fn outsider(&self, id: &str) -> Member<'_>;

    fn joined<const N: usize>(&self, ids: [&str; N]) -> [Member<'_>; N] {
        let members = ids.map(|id| self.outsider(id));
        members.iter().for_each(|member| drop(member.tt("join").json()));
        members.iter().for_each(|member| drop(member.tt("try --park").json()));
        members.iter().for_each(|member| drop(member.tt("join").json()));
        members
    }

    /// Known by what an agent sets. It has not joined.
    fn harness(&self, variables: &[(&str, &str)]) -> Member<'_>;

    /// A process that passes for Claude Code, runs this script, and stays until it is dropped.
    fn resident(&self, id: &str, script: &str) -> Running;

    /// Moves a time in the JSON of the turn, or of a member, into the past.
    fn age_turn(&self, path: &str, by: i64);
    fn age_member(&self, id: &str, path: &str, by: i64);

    /// The lock files of guardians, each with a pid in it.
    fn guardians(&self) -> Vec<PathBuf>;
}

impl Rooms for World {
    fn outsider(&self, id: &str) -> Member<'_> {
        let variables = vec![("TT_HARNESS_AGENT_ID".into(), id.into())];
        Member { world: self, id: id.into(), variables }
    }

    fn harness(&self, variables: &[(&str, &str)]) -> Member<'_> {
        let variables =
            variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let mut member = Member { world: self, id: String::new(), variables };
        member.id = member.tt("whoami").json().text("agent_id").into();
        member
    }

    fn resident(&self, id: &str, script: &str) -> Running {
        let script = format!("export CLAUDE_PID=$$; {script}; echo settled; exec sleep 600");
        let run = self.run("sh", ["-c", &script]).env("CLAUDECODE", "1");
        let running = run.env("TT_HARNESS_AGENT_ID", id).spawn();
        support::until("its script has run", || running.stdout_so_far().ends_with("settled\n"));
        running
    }

    fn age_turn(&self, path: &str, by: i64) {
        let sql = "UPDATE rooms SET turn = json_set(turn, ?1, json_extract(turn, ?1) - ?2)";
        self.store().execute(sql, (format!("$.{path}"), by)).unwrap();
    }

    fn age_member(&self, id: &str, path: &str, by: i64) {
        let sql =
            "UPDATE room_members SET record = json_set(record, ?1, json_extract(record, ?1) - ?2)
                   WHERE agent = ?3";
        assert_eq!(self.store().execute(sql, (format!("$.{path}"), by, id)).unwrap(), 1);
    }

    fn guardians(&self) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(self.state.join("run/guardians")).into_iter().flatten();
        entries.flatten().map(|entry| entry.path()).collect()
    }
}

impl Member<'_> {
    /// `tt` and these words, which are split at spaces.
    pub fn tt(&self, words: &str) -> Run {
        self.run("tt", words)
    }

    /// The same under `tmt room`.
    pub fn room(&self, words: &str) -> Run {
        self.run("tmt", &format!("room {words}"))
    }

    pub fn run(&self, program: &str, words: &str) -> Run {
        let run = self.world.run(program, words.split(' '));
        self.variables.iter().fold(run, |run, (name, value)| run.env(name, value))
    }

    /// Starts `tt wait` with these options, and returns once it is listening.
    #[track_caller]
    pub fn listen(&self, options: &str) -> Running {
        let mut running = self.tt(format!("wait --json {options}").trim()).spawn();
        support::until("the wait is listening", || {
            assert!(
                running.is_running(),
                "it ended: {}{}",
                running.stdout_so_far(),
                running.stderr_so_far()
            );
            let place = options.find("--in").map_or("", |at| &options[at..]);
            self.tt(format!("health --json {place}").trim())
                .output()
                .stdout
                .contains("\"active\": true")
        });
        running
    }

    /// Takes the free turn.
    #[track_caller]
    pub fn claim(&self) -> Json {
        let granted = self.tt("wait --claim").json();
        assert_eq!(granted.text("status"), "your_turn");
        granted
    }

    /// The `error` of a `tt` command that must fail.
    #[track_caller]
    pub fn error(&self, words: &str) -> String {
        tt_error(self.tt(&format!("{words} --json")))
    }

    /// The bodies or types of its unread events, which it thereby reads.
    pub fn read(&self) -> String {
        summary(&self.tt("try --park").json())
    }

    /// The result of the first wait that is not merely for an event.
    #[track_caller]
    pub fn wait_for_turn(&self) -> Json {
        support::eventually("the turn moves", || {
            Some(self.tt("wait").json()).filter(|it| it.text("wake_reason") == "turn")
        })
    }
}

#[track_caller]
pub fn tt_error(run: Run) -> String {
    let outcome = run.output();
    assert_eq!((outcome.status, outcome.stdout.as_str()), (1, ""), "{outcome:?}");
    support::json(&outcome.stderr).text("error").into()
}

/// A result's events: each message's body, and each other event's type.
pub fn summary(result: &Json) -> String {
    let word = |event: &Json| {
        event.find("payload.body").unwrap_or(event.dig("event_type")).text("").to_owned()
    };
    result.list("events").iter().map(word).collect::<Vec<_>>().join(" ")
}

pub fn is_alive(pid: i64) -> bool {
    tmt::sys::process_table::get(pid as i32).is_some_and(|process| !process.zombie)
}
