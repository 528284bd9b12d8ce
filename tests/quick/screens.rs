//! Classification of the screens recorded from the real agents in tests/agents/screens.

use std::path::PathBuf;

use tmt::agent::{self, Agent, AgentState, Published, Screen};

use crate::support::{self, Rng};

struct Recorded {
    name: String,
    agent: &'static Agent,
    screen: Screen,
}

fn directory() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/agents/screens")
}

fn recorded() -> Vec<Recorded> {
    let index = std::fs::read_to_string(directory().join("index.tsv")).unwrap();
    let parse = |line: &str| {
        let fields: Vec<&str> = line.split('\t').collect();
        let name = fields[0].to_owned();
        let screen = Screen {
            title: fields[1].to_owned(),
            capture: std::fs::read_to_string(directory().join(format!("{name}.ansi"))).unwrap(),
            cursor_visible: fields[2] == "1",
            cursor_x: fields[3].parse().unwrap(),
            cursor_y: fields[4].parse().unwrap(),
            width: fields[5].parse().unwrap(),
        };
        Recorded { agent: agent::named(name.split('-').next().unwrap()).unwrap(), name, screen }
    };
    index.lines().skip(1).map(parse).collect()
}

fn one(name: &str) -> Recorded {
    recorded().into_iter().find(|recorded| recorded.name == name).unwrap()
}

const LOOK_LIKE_DRAFTS: [&str; 2] = [
    // Claude gives an interrupted prompt back as a draft.
    "claude-interrupted",
    // With reduced motion its status looks like an answer. What it publishes tells the rest.
    "claude-custom-working-draft",
];

/// A screen's name ends in the situation that it was recorded in. Gives the state, and whether the
/// composer holds text.
fn expected(name: &str) -> (AgentState, bool) {
    let is = |situations: &[&str]| situations.iter().any(|situation| name.ends_with(situation));
    if LOOK_LIKE_DRAFTS.contains(&name) {
        (AgentState::Draft, true)
    } else if name == "opencode-mini-draft-blank" {
        // Its composer has no frame, so a lone newline does not show.
        (AgentState::Idle, false)
    } else if is(&["starting"]) {
        (AgentState::Starting, false)
    } else if is(&["working-draft"]) {
        (AgentState::Working, true)
    } else if is(&["draft", "draft-paste", "draft-home", "draft-lines", "draft-blank"]) {
        (AgentState::Draft, true)
    } else if is(&["working", "streaming", "running", "queued"]) {
        (AgentState::Working, false)
    } else if is(&["permission", "trust", "dialog", "shell-mode", "menu", "search", "view"]) {
        (AgentState::Dialog, false)
    } else if is(&["idle", "answered", "interrupted", "interrupted-tool", "mimic"]) {
        (AgentState::Idle, false)
    } else {
        panic!("{name} names no situation")
    }
}

fn misread(change: impl Fn(&mut Screen)) -> Vec<String> {
    let check = |mut recorded: Recorded| {
        change(&mut recorded.screen);
        let reading = recorded.agent.classify(&recorded.screen, None);
        let right = (reading.state, reading.has_draft()) == expected(&recorded.name);
        (!right).then(|| format!("{}: {reading:?}", recorded.name))
    };
    recorded().into_iter().filter_map(check).collect()
}

#[test]
fn every_recorded_screen_is_read_right() {
    assert_eq!(std::fs::read_dir(directory()).unwrap().count(), recorded().len() + 1);
    assert_eq!(misread(|_| {}), [""; 0]);
}

#[test]
fn the_screen_is_enough_when_naming_the_pane_has_replaced_its_title() {
    assert_eq!(misread(|screen| screen.title = "reviewer".into()), [""; 0]);
}

#[test]
fn a_half_drawn_composer_is_no_draft() {
    let Recorded { agent, mut screen, .. } = one("qwen-usual-idle");
    screen.capture.truncate(screen.capture.find("your message").unwrap());
    screen.cursor_visible = false;
    assert_eq!(agent.classify(&screen, None).composer, None);
}

#[test]
fn a_drafts_text_is_reported() {
    for name in ["claude-draft", "codex-draft", "gemini-draft", "opencode-draft"] {
        let Recorded { agent, screen, .. } = one(name);
        assert_eq!(agent.classify(&screen, None).composer.unwrap(), "a half-written thought");
    }
}

#[test]
fn what_an_agent_publishes_outweighs_a_calm_screen_but_hides_no_draft() {
    let with = |name, state| {
        let Recorded { agent, screen, .. } = one(name);
        let published = Published { state: Some(state), session_id: None };
        let reading = agent.classify(&screen, Some(&published));
        (reading.state, reading.has_draft())
    };
    assert_eq!(with("claude-idle", AgentState::Working), (AgentState::Working, false));
    assert_eq!(with("claude-idle", AgentState::Dialog), (AgentState::Dialog, false));
    assert_eq!(with("claude-draft", AgentState::Idle), (AgentState::Draft, true));
    assert_eq!(with("claude-draft", AgentState::Working), (AgentState::Working, true));
    assert_eq!(with("claude-permission", AgentState::Idle), (AgentState::Dialog, false));
}

#[test]
fn a_title_outweighs_a_calm_screen() {
    for (calm, titled, state) in [
        ("codex-idle", "codex-working", AgentState::Working),
        ("codex-idle", "codex-permission", AgentState::Dialog),
        ("gemini-idle", "gemini-working", AgentState::Working),
        ("gemini-idle", "gemini-permission", AgentState::Dialog),
    ] {
        let Recorded { agent, mut screen, .. } = one(calm);
        screen.title = one(titled).screen.title;
        assert_eq!(agent.classify(&screen, None).state, state, "{titled}");
    }
}

#[test]
fn a_damaged_screen_is_never_idle_for_a_recorded_agent_without_a_composer() {
    let mut rng = Rng::new(4);
    let mut below = |limit| rng.below(limit);
    let pieces =
        ["\x1b", "\x1b[", "\x1b]8;;", "\x1b[38;2;", "\n", "─\n", "❯", "›", "┃", "╹", " >", "é"];
    for Recorded { name, agent, screen } in recorded() {
        for _ in 0..support::rounds(4) {
            let mut chars: Vec<char> = screen.capture.chars().collect();
            for _ in 0..=below(4) {
                let start = below(chars.len().max(1));
                let end = chars.len().min(start + below(400));
                chars.splice(start..end, pieces[below(pieces.len())].chars());
            }
            let mut damaged = Screen { capture: chars.into_iter().collect(), ..screen.clone() };
            damaged.cursor_y = [screen.cursor_y, below(60), usize::MAX - 1][below(3)];
            let reading = agent.classify(&damaged, None);
            if reading.state == AgentState::Idle {
                assert_eq!(reading.composer.as_deref(), Some(""), "{name}");
            }
            let other = agent::BUILT_IN[below(agent::BUILT_IN.len())].classify(&damaged, None);
            assert!(other.state != AgentState::Idle || !other.has_draft(), "{name}");
        }
    }
}

#[test]
fn a_dialogs_question_and_a_usage_limit_are_read_from_the_screen() {
    for (name, question) in [
        ("claude-permission", "Do you want to proceed?"),
        ("claude-trust", "Trust this folder?"),
        ("codex-permission", "Would you like to run the following command?"),
        ("copilot-usual-permission", "Do you want to run this command?"),
        ("kimi-usual-permission", "Run this command?"),
        ("opencode-permission", "Permission required"),
        ("pi-usual-permission", "Run it?"),
        ("qwen-usual-permission", "Allow execution of"),
    ] {
        let found = one(name).screen.question().unwrap();
        assert!(found.contains(question), "{name}: {found}");
    }
    let mut limited = recorded();
    limited.retain(|it| it.screen.usage_limit(it.agent).is_some());
    assert_eq!(Vec::from_iter(limited.iter().map(|it| &it.name)), ["gemini-keys-limit-dialog"]);
}

#[test]
fn every_permission_dialog_names_its_command() {
    let mut misread = Vec::new();
    for Recorded { name, screen, .. } in recorded() {
        let subject = screen.dialog_subject().unwrap_or_default();
        let is_right = match name.as_str() {
            // The command has scrolled out of sight.
            "copilot-custom-small-permission" => subject.is_empty(),
            "qwen-custom-permission" => subject == "运行命令 touch probe; sleep 100",
            _ => subject.starts_with("touch probe") || subject.starts_with("envprobe"),
        };
        if name.ends_with("permission") && !is_right {
            misread.push(format!("{name}: {subject}"));
        }
    }
    assert_eq!(misread, [""; 0]);
}

#[test]
fn a_dialog_about_a_file_names_the_file_and_not_its_change() {
    for (dialog, subject) in [
        (" Edit file\n╌╌╌\n 1 +fn main() {}\n╌╌╌\n Do you want to make this edit to a.rs?", "a.rs"),
        (" Read file\n  Read(/etc/hosts)\n Do you want to proceed?", "Read(/etc/hosts)"),
    ] {
        let screen =
            Screen { capture: format!("{dialog}\n ❯ 1. Yes\n   2. No\n"), ..Screen::default() };
        assert_eq!(screen.dialog_subject().as_deref(), Some(subject));
    }
}

#[test]
fn a_survey_below_claudes_status_hides_no_work_and_makes_none() {
    let rule = "─".repeat(60);
    for survey in [
        "● How is this session going? (optional)\n  1: Bad    2: Fine   3: Good   0: Dismiss",
        "⏺ How is this session\n  going? (optional)\n  1: Bad    2: Fine\n  3: Good   0: Dismiss",
        "● May we read this session?\n  y: Yes    n: No",
    ] {
        for (status, state) in [
            ("✢ Sifting… (2m 1s)", AgentState::Working),
            ("✢ Sifting… (2m 1s)\n● An answer", AgentState::Idle),
            ("✻ Sifted for 2m", AgentState::Idle),
        ] {
            let above = format!("{status}\n\n{survey}\n\n{rule}\n");
            let (cursor_y, capture) =
                (above.lines().count(), format!("{above}❯ \n{rule}\n  mine\n"));
            let screen = Screen { capture, cursor_x: 2, cursor_y, ..Screen::default() };
            let claude = agent::named("claude").unwrap();
            assert_eq!(claude.classify(&screen, None).state, state, "{above}");
        }
    }
}

#[test]
fn a_text_that_has_scrolled_claudes_prompt_away_is_still_a_draft() {
    let capture = "─── ↑ 3 more ───\n  the end\n────────────────\n  manual mode on\n".into();
    let screen = Screen { capture, cursor_x: 9, cursor_y: 1, ..Screen::default() };
    let reading = agent::named("claude").unwrap().classify(&screen, None);
    assert_eq!((reading.state, reading.composer.as_deref()), (AgentState::Draft, Some("the end")));
}
