//! Delivery to each of the real agents, which is started once for all the checks. No setting of tmt
//! is changed but for the last of them. See tests/agents/README.md.

use std::time::{SystemTime, UNIX_EPOCH};

use tmt::agent::AgentState;

use crate::support::{self, Dig, Outcome, Pane, Process, Rig, Run, Running};

macro_rules! each_agent {
    ($($agent:ident),*) => {
        $(#[test]
        #[ignore = "make test-agents"]
        fn $agent() {
            check(stringify!($agent));
        })*
    };
}

each_agent!(claude, codex, gemini, opencode, pi, copilot, qwen, kimi);

const TIMED_ROUNDS: usize = 5;

fn check(name: &'static str) {
    let agent = Subject::launch(name);
    agent.is_waited_for_while_it_starts();
    agent.answers_exactly();
    agent.gets_each_message_once_and_whole();
    agent.takes_text_as_text();
    agent.takes_any_text_however_its_composer_shows_it();
    agent.submits_nothing_that_a_person_adds();
    agent.takes_a_message_while_it_works();
    if name == "gemini" {
        agent.gets_its_enter_after_a_pause();
    }
    if matches!(name, "claude" | "qwen") {
        agent.publishes_its_conversation();
    }
    agent.keeps_its_draft();
    agent.keeps_its_menu();
    agent.keeps_its_question();
}

struct Subject {
    rig: Rig,
    name: &'static str,
    pane: Pane,
    sender: Pane,
}

impl Subject {
    fn launch(name: &'static str) -> Subject {
        let rig = Rig::new();
        rig.allow_tmt();
        rig.write("notes.txt", "notes");
        let asks = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agents/pi-asks.ts");
        let (options, arguments): (&[&str], &[&str]) = match name {
            "codex" => (&[], &["--no-daemon"]),
            "pi" => (&[], &["-e", asks]),
            "copilot" => (&[], &["--allow-tool=shell(tmt:*)"]),
            "qwen" => (&[r#"--settings={"permissions": {"allow": ["Bash(tmt *)"]}}"#], &[]),
            "kimi" => (&[], &["--yolo"]),
            _ => (&[], &[]),
        };
        let (sender, pane) = (rig.idle_pane(), rig.launch(options, name, arguments));
        Subject { rig, name, pane, sender }
    }

    fn tell(&self, message: &str) -> Run {
        self.rig.tmt(["tell", &self.pane.id, message]).from(&self.sender)
    }

    fn start_telling(&self, message: &str) -> Running {
        self.rig.tmt(["tell", &self.pane.id, message, "--json"]).from(&self.sender).spawn()
    }

    /// An agent takes longer than other tests wait for a command.
    #[track_caller]
    fn finish(&self, mut command: Running) -> Outcome {
        self.rig.until(&self.pane, "the command has ended", || !command.is_running());
        command.wait()
    }

    /// Sends a message that must be confirmed, and gives what the model got.
    #[track_caller]
    fn deliver(&self, message: &str, marker: &str) -> String {
        let sent = self.finish(self.start_telling(message));
        let is_confirmed = sent.status == 0 && sent.json().flag("confirmed");
        assert!(is_confirmed, "{marker}: {sent:?}\n{}", self.screen());
        self.rig.until_received(&self.pane, marker)
    }

    #[track_caller]
    fn ask(&self, question: &str) -> String {
        let talk = self.rig.tmt(["talk", &self.pane.id, question, "--timeout", "200", "--json"]);
        let done = self.finish(talk.spawn());
        assert_eq!(done.status, 0, "{done:?}\n{}", self.screen());
        self.until(AgentState::Idle);
        done.json().text("response").to_owned()
    }

    fn press(&self, keys: &[&str]) {
        self.rig.tmux([&["send-keys", "-t", &self.pane.id], keys].concat());
    }

    #[track_caller]
    fn until(&self, state: AgentState) {
        self.rig.until_state(&self.pane, state);
    }

    #[track_caller]
    fn until_composer_holds(&self, text: &str) {
        let composer = || self.rig.reading(&self.pane)?.composer;
        self.rig.until(&self.pane, text, || composer().as_deref() == Some(text));
    }

    fn screen(&self) -> String {
        self.rig.screen(&self.pane)
    }

    /// A line for the mock that holds its answer back until that file is written.
    fn hold(&self, file: &str) -> String {
        format!("UNTIL: {}", self.rig.work.join(file).display())
    }

    fn is_waited_for_while_it_starts(&self) {
        self.rig.until(&self.pane, "it runs", || self.rig.reading(&self.pane).is_some());
        assert_eq!(self.ask("SAY: up and running"), "up and running");
    }

    /// Also prints the time that README.md reports.
    fn answers_exactly(&self) {
        let mut seconds = Vec::new();
        for round in 0..TIMED_ROUNDS {
            let answer = format!("{round}: it's \"$5\" & `é`⏎  second line");
            let (seen, start) = (self.rig.requests().len(), SystemTime::now());
            assert_eq!(self.ask(&format!("SAY: {answer}")), answer.replace('⏎', "\n"));
            let requests = self.rig.requests();
            let ours = requests[seen..].iter().find(|it| it.compact().contains("second line"));
            let received: f64 = ours.unwrap().dig("time").compact().parse().unwrap();
            seconds.push(received - start.duration_since(UNIX_EPOCH).unwrap().as_secs_f64());
        }
        seconds.sort_by(f64::total_cmp);
        println!("{}: {:.0} ms from talk to the model", self.name, seconds[TIMED_ROUNDS / 2] * 1e3);
    }

    fn gets_each_message_once_and_whole(&self) {
        // Copilot hands its model a file in place of a paste of more than 20 KB.
        for lines in [1, 12, 250] {
            for round in 0..support::count_from("TMT_AGENTS_REPEAT", 1) {
                let marker = format!("<{lines} lines, round {round}>");
                let line = |n| format!("line {n:03} with \"quotes\", $HOME, `id`, é and a; tail!");
                let body = (0..lines).map(line).collect::<Vec<_>>().join("\n");
                let received = self.deliver(&format!("{marker} {body}"), &marker);
                self.until(AgentState::Idle);
                assert_eq!(received.matches(&body).count(), 1, "{received}");
                assert_eq!(self.rig.received(&marker).len(), 1, "{marker}");
            }
        }
    }

    fn takes_text_as_text(&self) {
        // A request starts with the user's text, and a told message ends with it.
        assert_eq!(self.ask("/help me\nSAY: no command"), "no command");
        assert_eq!(self.ask("!touch ran\nSAY: no shell"), "no shell");
        for message in ["one\n!touch ran\n/help\nends in\\", "see @not"] {
            self.deliver(message, message);
            self.until(AgentState::Idle);
        }
        assert!(!self.rig.work.join("ran").exists());
    }

    fn takes_any_text_however_its_composer_shows_it(&self) {
        let picture =
            self.rig.write("dot.gif", b"GIF89a\x01\0\x01\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\0;");
        // Kimi draws some of these wider than tmux does, which breaks its composer's frame.
        let uneven = if self.name == "kimi" {
            "👍"
        } else {
            "👨‍👩‍👧 ⚠️x 🇫🇷 👍🏽y नमस्ते"
        };
        let texts = [
            format!("漢字 {uneven} cafe\u{301} שלום \u{200b}ｆｕｌｌ ½ ─│█ end"),
            "\t<b>*a*</b> `b` [c] [Pasted] \\n \x1b[1m #1 &amp;\t\n\n".into(),
            "x".repeat(130),
            "some words, ".repeat(36),
            "some words, ".repeat(60),
            "a\nb\nc\nd\ne\nf\ng\nh".into(),
            format!("see {}", picture.display()),
        ];
        for width in ["36", "120"] {
            self.rig.tmux(["resize-window", "-t", &self.pane.id, "-x", width]);
            self.until(AgentState::Idle);
            for (index, text) in texts.iter().enumerate() {
                let marker = format!("text-{index}-at-{width}");
                self.deliver(&format!("{marker} {text}"), &marker);
                self.until(AgentState::Idle);
            }
        }
    }

    /// After our text, before it, and beside the stub of a long one.
    fn submits_nothing_that_a_person_adds(&self) {
        let configure = |json: &str| self.rig.configure(json);
        let settings = std::fs::read_to_string(self.rig.state.join("config.json"));
        configure(r#"{"defaults": {"pasteEnterDelayMs": 2500}}"#);
        let long = "unsent line of text\n".repeat(70);
        for (text, keys) in [("unsent", &["Z"][..]), ("unsent", &["Home", "Z"]), (&long, &["Z"])] {
            let sending = self.start_telling(text);
            let composer = || self.rig.reading(&self.pane).and_then(|reading| reading.composer);
            self.until(AgentState::Draft);
            self.press(keys);
            let sent = self.finish(sending);
            assert!(sent.stdout.contains("other text"), "{sent:?}\n{}", self.screen());
            self.rig.until(&self.pane, "the composer is empty", || {
                self.press(&["End", "BSpace", "BSpace", "BSpace", "BSpace"]);
                composer().as_deref() == Some("")
            });
        }
        assert_eq!(self.rig.received("unsent"), [""; 0]);
        configure(settings.as_deref().unwrap_or("{}"));
    }

    fn takes_a_message_while_it_works(&self) {
        self.deliver(&format!("Think hard.\n{}", self.hold("thought")), "Think hard.");
        self.until(AgentState::Working);
        assert!(self.tell("meanwhile").json().flag("confirmed"));
        self.rig.write("thought", "");
        self.rig.until_received(&self.pane, "meanwhile");
        self.until(AgentState::Idle);
    }

    /// Gemini takes an Enter that it reads together with a paste for a newline.
    fn gets_its_enter_after_a_pause(&self) {
        let pid = tmt::agent::in_pane(self.pane.pid).agent().unwrap().pid;
        let paused = Process::of(pid).stop();
        let sending = self.start_telling("paused");
        support::until("the paste is waiting", || tmt::sys::process_table::has_unread_input(pid));
        std::thread::sleep(std::time::Duration::from_secs(3));
        drop(paused);
        assert!(self.finish(sending).json().flag("confirmed"));
        self.rig.until_received(&self.pane, "paused");
        self.until(AgentState::Idle);
    }

    fn publishes_its_conversation(&self) {
        let published = tmt::agent::in_pane(self.pane.pid).agent().unwrap().published().unwrap();
        let found = self.rig.tmt(["last", &self.pane.id]).json();
        assert_eq!(published.session_id.as_deref(), Some(found.text("sessionId")));
    }

    fn keeps_its_draft(&self) {
        self.press(&["-l", "my draft"]);
        self.until_composer_holds("my draft");
        self.tell("intruder").fails("AGENT_DRAFT", 5);
        self.until_composer_holds("my draft");
        self.press(&["-N", "8", "BSpace"]);
        self.until(AgentState::Idle);
    }

    fn keeps_its_menu(&self) {
        match self.name {
            "claude" | "codex" | "gemini" | "copilot" | "qwen" => self.press(&["C-r"]),
            "opencode" => self.press(&["C-p"]),
            "pi" => self.press(&["C-l"]),
            _ => {
                self.press(&["-l", "/model"]);
                self.until_composer_holds("/model");
                self.press(&["Enter"]);
            }
        }
        self.until(AgentState::Dialog);
        self.tell("intruder").fails("AGENT_AT_DIALOG", 5);
        assert!(!self.screen().contains("intruder"));
        self.press(&["Escape"]);
        self.until(AgentState::Idle);
    }

    /// The question comes between a paste and its Enter, and is there for the next message too.
    fn keeps_its_question(&self) {
        let question = match self.name {
            // It has been told to ask about no command.
            "kimi" => concat!(
                r#"TOOL: AskUserQuestion {"questions": [{"question": "Which?", "#,
                r#""options": [{"label": "This"}, {"label": "That"}]}]}"#
            ),
            _ => "ASK: touch approved",
        };
        self.deliver(&format!("Ask me.\n{}\n{question}", self.hold("ask")), "Ask me.");
        self.until(AgentState::Working);
        self.rig.tmt(["config", "set", "submit", "delay", "--global"]).ok();
        self.rig.tmt(["config", "set", "pasteEnterDelayMs", "8000", "--global"]).ok();
        let late = self.tell("too late").spawn();
        let has_draft = || self.rig.reading(&self.pane).is_some_and(|it| it.has_draft());
        self.rig.until(&self.pane, "the paste shows", has_draft);
        self.rig.write("ask", "");
        let late = self.finish(late);
        // An agent may also hold its question back while there is text in its composer.
        assert!(late.status == 0 || late.stderr.contains("Enter was not pressed"), "{late:?}");

        self.until(AgentState::Dialog);
        self.tell("intruder").fails("AGENT_AT_DIALOG", 5);
        self.until(AgentState::Dialog);
        assert!(!self.rig.work.join("approved").exists(), "{}", self.screen());
        assert_eq!(self.rig.received("intruder"), [""; 0]);
    }
}
