//! Agents that are declared on a host, and what must hold for them on every kind of host.

use std::path::PathBuf;

use tmt::sys::process_table;

use super::{Dig, Process, StandIn, World, until};

/// A host called `box`, with a home of its own.
pub struct Far<'w> {
    pub world: &'w World,
    pub home: PathBuf,
    /// Shell words that start a program there, on the pane's terminal.
    pub launcher: String,
}

impl World {
    /// Only its variables set it apart, so a process there needs `TMT_AGENT` or a first request.
    pub fn plain_host(&self) -> Far<'_> {
        let words = format!("env -i HOME={} PATH=\"$PATH\"", self.far_home().display());
        Far::new(self, &words, &words)
    }

    pub fn far_home(&self) -> PathBuf {
        self.home.join("far")
    }
}

impl<'w> Far<'w> {
    /// `transport` is the shell words that run a program there with no terminal.
    pub fn new(world: &'w World, launcher: &str, transport: &str) -> Far<'w> {
        let (home, root) = (world.far_home(), world.root.display());
        tmt::sys::files::create_private_dir(&home).unwrap();
        let body = format!(
            "[ -e {root}/down ] && {{ echo 'no route to box' >&2; exit 255; }}\n\
             echo $$ >>{root}/transports\nexec {transport} \"$@\""
        );
        let command = format!(r#"["{}"]"#, world.script("to-box", &body).display());
        world.line("config set --global hosts.box.command").arg(command).ok();
        Far { world, home, launcher: launcher.into() }
    }

    /// A turn taker there, behind these further words, that is not declared yet.
    pub fn start(&self, before: &[&str]) -> StandIn<'w> {
        let line = format!("cd {} && exec {} \"$@\"", self.home.display(), self.launcher);
        self.world.stand_in_with("claude", &["--takes-turns"], |program| {
            self.world.pane(&[&["sh", "-c", &line, "sh"], before, program].concat())
        })
    }

    #[track_caller]
    pub fn declare(&self, agent: &StandIn, name: &str) {
        let added = self.world.tmt(["add", agent.id(), name, "--agent", "claude", "--host", "box"]);
        let added = added.json();
        assert_eq!((added.text("host"), added.find("warnings")), ("box", None));
    }

    /// One that is declared, and knows its name.
    #[track_caller]
    pub fn agent(&self, name: &str) -> StandIn<'w> {
        let agent = self.start(&["env", &format!("TMT_AGENT={name}")]);
        self.declare(&agent, name);
        agent
    }

    /// The processes that carry its links now.
    pub fn transports(&self) -> Vec<Process> {
        let pids = std::fs::read_to_string(self.world.root.join("transports")).unwrap_or_default();
        let all = pids.lines().rev().take(32).map(|pid| self.world.process(pid.parse().unwrap()));
        all.filter(|process| process.is_running()).collect()
    }

    /// The near helpers that have a link open.
    pub fn helpers(&self) -> Vec<Process> {
        let pids = std::fs::read_to_string(self.world.root.join("transports")).unwrap_or_default();
        let transports =
            pids.lines().rev().take(32).filter_map(|it| process_table::get(it.parse().ok()?));
        let is_helper =
            |pid: &i32| process_table::argv(*pid).join(" ").starts_with("tmt link declared");
        transports
            .map(|it| it.parent)
            .filter(is_helper)
            .map(|pid| self.world.process(pid))
            .collect()
    }

    /// The processes that serve calls for this helper.
    pub fn servers(&self, helper: Process) -> Vec<Process> {
        let serves = |pid: &i32| process_table::argv(*pid).join(" ").starts_with("tmt link act");
        helper.tree().into_iter().filter(|process| process.pid().filter(serves).is_some()).collect()
    }

    /// Drops its links, and refuses new ones.
    pub fn go_down(&self) {
        self.world.write(self.world.root.join("down"), "");
        until("the links have dropped", || {
            let all = self.transports();
            all.iter().for_each(|it| it.kill_tree());
            all.is_empty()
        });
    }

    pub fn come_back(&self) {
        std::fs::remove_file(self.world.root.join("down")).unwrap();
    }
}

/// Texts that a shell, a composer or JSON would change, and one that must be fetched in parts.
pub fn awkward_texts() -> Vec<String> {
    let small = [
        "plain",
        "!ls 'a' \"b\" $HOME `id` \\n; #{pane_id} %s",
        "\ttab, é 語 🚀 \u{200b}\r\nsecond\n\n",
        "\x1b[201~\x1b[31m\x07\x7f",
        "{\"jsonrpc\":\"2.0\",\"method\":\"bye\"}\n",
    ];
    let long = "a line of \"text\" \u{1}語\n".repeat(40_000);
    small.map(String::from).into_iter().chain([long]).collect()
}

/// Each text reaches a declared agent exactly, comes back from it, and goes the other way too.
pub fn texts_go_both_ways(far: &Far, coder: &StandIn, texts: &[String]) {
    let world = far.world;
    let lead = world.chat("lead");
    for (index, text) in texts.iter().enumerate() {
        let there = world.write(far.home.join("text"), text);
        // The agent's own turn only waits, while the test runs its commands.
        let (before, turns) = (coder.messages().len(), coder.turns().len());
        coder.set("answer nothing");
        coder.set("take 60000");
        let asking = world.tmt(["ask", "coder", "--stdin", "--json"]).stdin(text.clone()).spawn();
        let frame = coder.frame(before);
        let (id, receipt) = (&frame.id, &frame.receipt);
        let read = coder.run(&format!("tmt pending {id} --receipt {receipt} --json"));
        assert!(read.json().text("message") == text, "text {index} was changed on its way there");

        let line = format!("tmt ask lead --file {} --detach", there.display());
        let own = coder.run(&line).ok();
        let question = lead.begin(index);
        assert_eq!(question.id, own.trim());
        let read = lead.line(&format!("pending {}", question.id)).json();
        assert!(read.text("message") == text, "text {index} was changed on its way here");
        world.reply(&question, &["--stdin"]).stdin(text.clone()).ok();
        lead.say("Done.");
        let answer = coder.run(&format!("tmt await {}", question.id)).ok();
        assert!(answer == format!("{text}\n"), "answer {index} was changed on its way there");

        coder.run(&format!("tmt reply {id} --receipt {receipt} --file {}", there.display())).ok();
        assert!(asking.wait().json().text("response") == text, "answer {index} was changed");
        world.tmux(["send-keys", "-t", coder.id(), "Escape"]);
        until("its turn ends", || coder.turns().len() > turns);
    }
    coder.set("take 0");
    coder.set("answer reply");
}

/// The agent asks its asker back and ends its turn. The answer wakes it, and that turn's text is
/// captured from the far side as its own answer, whose notice wakes the asker.
pub fn a_question_comes_back_and_notices_wake_both(far: &Far, coder: &StandIn) {
    let boss = far.world.chat("boss");
    let before = coder.messages().len();
    coder.set("answer chat");
    let task = "Build it.\nRUN: tmt ask boss --detach 'Which colour?'\nSAY: I have asked.";
    let id = boss.line("ask coder --detach").arg(task).json().text("requestId").to_owned();
    let question = boss.begin(0);
    assert!(boss.message(0).starts_with("Request from coder:\nWhich colour?"));
    far.world.until_rows("requests WHERE state = 'background'", 1);
    far.world.answer(&question, "Blue.");
    boss.say("I have answered.");
    assert!(coder.message(before + 1).contains("Blue."));
    let notice = boss.message(1);
    assert!(notice.contains(&id), "{notice}");
    let answer = far.world.tmt(["await", &id]).json();
    assert_eq!(answer.text("results.0.status"), "captured");
    assert!(answer.text("results.0.response").contains("Blue."));
    coder.set("answer reply");
}
