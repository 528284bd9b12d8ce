//! The README's commands are run as they stand, against stand-ins.

use tmt::json::Json;

use crate::support::relay::converse;
use crate::support::{Dig, Frame, Running, StandIn, World, until};

const DIFF: &str = "-if (a != b) { run(`$HOME`); }\n+if (!done) {\t\\ }\n";

/// The commands of its shell blocks, which the test takes in order.
struct Readme<'w> {
    world: &'w World,
    lines: std::vec::IntoIter<&'static str>,
}

impl Readme<'_> {
    /// Starts the next command, which has to hold these words, in a pane or outside tmux.
    #[track_caller]
    fn start(&mut self, words: &str, caller: Option<&StandIn>) -> Running {
        let line = self.lines.next().unwrap();
        assert!(line.contains(words), "the README has {line:?} where this test runs {words:?}");
        let run = self.world.run("sh", ["-c", line]);
        match caller {
            Some(agent) => run.from(&agent.pane).spawn(),
            None => run.spawn(),
        }
    }

    #[track_caller]
    fn run(&mut self, words: &str, caller: Option<&StandIn>) -> String {
        self.start(words, caller).wait().ok()
    }
}

#[test]
fn every_command_runs_and_no_text_is_changed() {
    let world = World::new();
    world.install_agents();
    world.write(".git/HEAD", "ref: refs/heads/main\n");
    world.script("git", &format!("cat '{}'", world.write("../diff", DIFF).display()));
    let blocks = include_str!("../../README.md").split("```sh\n").skip(1);
    let lines = blocks.flat_map(|it| it.split("```").next().unwrap().lines());
    // .ci/run runs those.
    let lines: Vec<_> = lines.filter(|it| !it.starts_with("make ")).collect();
    let mut readme = Readme { world: &world, lines: lines.into_iter() };
    let read = |path: &str| std::fs::read_to_string(world.work.join(path)).unwrap();

    readme.run("install", None);
    assert!(read("../.claude/settings.json").contains("tmt reply"));
    readme.run("up >", None);
    readme.run("up", None);
    let status = world.line("status").json();
    let [coder, reviewer] = [0, 1].map(|index| world.launched(&status.list("agents")[index]));
    let answer = |agent: &StandIn, index, text| {
        let message = agent.message(index);
        world.answer(&Frame::of(&message), text);
        message
    };

    let asking = readme.start("ask coder", None);
    answer(&coder, 0, "Fixed!");
    assert_eq!(asking.wait().ok(), "Fixed!\n");
    assert!(readme.run("log", None).contains("Fixed!"));

    let asking = readme.start("git diff", Some(&coder));
    assert!(answer(&reviewer, 0, DIFF).contains(DIFF));
    asking.wait().ok();
    assert_eq!(read("review.md"), format!("{DIFF}\n"));

    let asking = readme.start("--out", None);
    answer(&coder, 1, "Line 3.");
    answer(&reviewer, 1, "Line 4.");
    asking.wait().ok();
    assert_eq!(world.work.join("reviews").read_dir().unwrap().count(), 2);

    readme.run("--detach", Some(&reviewer));
    answer(&coder, 2, "All pass.");
    assert!(reviewer.message(2).contains("All pass."));

    reviewer.set("work");
    let asking = readme.start("--any", None);
    answer(&coder, 3, "pass\nAll 12.");
    assert_eq!(asking.wait().ok(), "pass\n");
    reviewer.set("idle");

    let asking = readme.start("tmt run", None);
    let is_new =
        |pane: &&Json| ![&coder, &reviewer].iter().any(|old| pane.text("pane") == old.pane.id);
    let find = || world.line("status").json().list("agents").iter().find(is_new).cloned();
    until("the one-off agent runs", || find().is_some());
    answer(&world.launched(&find().unwrap()), 0, "A fix.");
    assert_eq!(asking.wait().ok(), "A fix.\n");

    assert!(readme.run("status", None).contains("reviewer"));
    let started = world.started_with(&coder.pane);
    let id = started.iter().skip_while(|it| *it != "--session-id").nth(1).unwrap();
    converse(&world, "claude", id, 0, &["q", DIFF]);
    assert_eq!(readme.run("last", None).trim_end(), DIFF.trim_end());
    readme.run("handoff", None);
    assert!(reviewer.message(3).contains(DIFF.trim_end()));

    assert!(readme.run("room wait", Some(&coder)).contains("turn"));
    readme.run("room release", Some(&coder));
    let chat = readme.lines.next().unwrap();
    world.until_shown(&world.pane(&["sh", "-c", chat]), "Parser done");

    readme.run("pair start", Some(&coder));
    readme.run("pair send", Some(&reviewer));
    readme.run("pair done", Some(&coder));
    assert_eq!(readme.lines.next(), None);
}
