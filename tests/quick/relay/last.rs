//! `last`: its output, the ways to name an agent, and how a pane is matched to its transcript.

use tmt::sys::clock::now_ms;

use crate::support::relay::{
    append, claude, converse, publish, records, show, start, start_with, started_at,
};
use crate::support::{self, Agent, Dig, World};

const ID: &str = "9ff6db28-4392-472e-80b9-2c0caa48f57a";

/// The answer and the evidence for it, or `screen` where there was none.
#[track_caller]
fn last(world: &World, agent: &Agent) -> String {
    let found = world.tmt(["last", agent.id()]).json();
    match found.text("source") {
        "pane" => "screen".into(),
        _ => format!("{} by {}", found.text("turns.0.text"), found.text("evidence")),
    }
}

#[test]
fn prints_the_answer_alone_or_turns_under_their_roles() {
    let world = World::new();
    let agent = claude(&world, ID, &["q1", "a1", "q2", "a2\r\n\x1b[1mbold\tx", "unanswered"]);
    let outcome = world.tmt(["last", agent.id()]).output();
    assert_eq!((outcome.stdout.as_str(), outcome.stderr.as_str()), ("a2\n[1mbold\tx\n", ""));
    let all = world.tmt(["last", agent.id(), "-t", "20"]).ok();
    assert_eq!(all, "assistant:\na1\n\nuser:\nq2\n\nassistant:\na2\n[1mbold\tx\n");

    let found = world.tmt(["last", ID, "--turns", "2"]).json();
    let keys = "sessionId agentType source turns truncated resolution paneId name evidence";
    assert_eq!(found.keys(""), keys);
    assert_eq!((found.text("sessionId"), found.text("agentType")), (ID, "claude"));
    assert_eq!(
        found.dig("turns.1").compact(),
        r#"{"role":"user","text":"q2","timestamp":"2027-01-15T08:00:02.000Z"}"#
    );
    assert!(!found.flag("truncated"));
    for turns in ["0", "21", "two"] {
        world.tmt(["last", ID, "--turns", turns]).fails("USAGE_ERROR", 1);
    }
    assert!(!world.state.exists(), "reading writes nothing");
}

#[test]
fn gives_a_long_answer_whole() {
    let (world, answer) = (World::new(), "0123456789".repeat(50_000));
    let agent = claude(&world, ID, &["q", &answer]);
    assert!(world.tmt(["last", agent.id()]).ok() == answer + "\n");
}

#[test]
fn falls_back_to_the_screen_and_says_so() {
    let world = World::new();
    let (unknown, plain) = (start(&world, "codex"), world.agent());
    converse(&world, "codex", "someone-else", now_ms() - 600_000, &["their question", "theirs"]);
    for agent in [&unknown, &plain] {
        show(&world, &agent.pane, "t", "\non the screen\n");
        let outcome = world.tmt(["last", agent.id()]).output();
        assert!(outcome.stderr.contains("screen, not an answer"), "{outcome:?}");
        assert_eq!(outcome.ok(), "on the screen\n");
    }
    let found = world.tmt(["last", unknown.id()]).json();
    assert_eq!((found.text("source"), found.flag("truncated")), ("pane", true));
    assert_eq!(found.text("sessionId"), format!("codex_pane{}", &unknown.id()[1..]));
    world.tmt(["last", &world.idle_pane().id]).fails("NO_TRANSCRIPT", 3);
}

#[test]
fn every_kind_of_reference_resolves_and_only_the_loose_ones_echo() {
    let world = World::new();
    let agent = claude(&world, ID, &["q", "a"]);
    world.name(&agent.pane, "Reviewer");
    world.write(world.home.join("Main/.git/worktrees/w/commondir"), "../..\n");
    world.write(".git", "gitdir: ../Main/.git/worktrees/w\n");
    let alias = format!("claude_pane{}", &agent.id()[1..]);
    let exact = [(ID, "id"), (&alias, "id"), (agent.id(), "pane"), ("main:0.0", "coordinate")];
    let loose = [("CLAUDE", "agent-type"), ("Work", "project"), ("main", "project")];
    let others = [(" self ", "self"), ("reviewer", "name"), (":0", "coordinate")];
    for (reference, tier) in exact.into_iter().chain(loose).chain(others) {
        let outcome = world.tmt(["last", reference, "--json"]).from(&agent.pane).output();
        let is_loose = loose.contains(&(reference, tier));
        let echo =
            if is_loose { format!("{reference} -> {ID} (same window)\n") } else { "".into() };
        assert_eq!(outcome.stderr, echo);
        let found = outcome.json();
        assert_eq!(found.text("resolution.tier"), tier);
        assert_eq!(found.flag("resolution.exact"), !is_loose);
    }
    for unknown in [&ID[..8], "clau", "codex", "codex_pane0", ""] {
        world.tmt(["last", unknown]).fails("NAME_NOT_FOUND", 3);
    }
    world.tmt(["last", "%99"]).fails("PANE_NOT_FOUND", 3);
    assert_eq!(world.tmt(["check", ID]).json().text("pane"), agent.id(), "ids serve every command");
    world.tmt(["check", "claude"]).fails("NAME_NOT_FOUND", 3);
}

#[test]
fn a_bound_name_beats_a_type_and_an_unbound_one_gives_way() {
    let world = World::new();
    let (agent, named) = (claude(&world, ID, &["q", "a"]), world.agent());
    world.name(&named.pane, "claude");
    assert_eq!(world.tmt(["last", "claude"]).json().text("paneId"), named.id());
    assert_eq!(world.run("ccmux", ["last", "claude"]).ok(), "a\n", "there, the type is first");
    world.tmt(["unbind"]).from(&named.pane).ok();
    assert_eq!(world.tmt(["last", "claude"]).json().text("paneId"), agent.id());
}

#[test]
fn the_nearest_wins_and_a_tie_is_refused_with_every_candidate() {
    let world = World::new();
    let caller = world.idle_pane();
    let open = |how: &[&str]| start_with(&world, "codex", |program| world.open(how, program));
    let chosen = || {
        let found = world.tmt(["last", "codex"]).from(&caller).json();
        (found.text("paneId").to_owned(), found.text("resolution.proximity").to_owned())
    };
    let far = open(&["new-session", "-s", "far"]);
    assert_eq!(chosen(), (far.pane.id, "global".into()));
    let near = open(&["new-window", "-t", "main:"]);
    assert_eq!(chosen(), (near.pane.id, "same-session".into()));
    let beside = open(&["split-window", "-t", &caller.id]);
    assert_eq!(chosen(), (beside.pane.id, "same-window".into()));

    open(&["split-window", "-t", &caller.id]);
    let refusal = world.tmt(["last", "codex"]).from(&caller).fails("AMBIGUOUS_TARGET", 5);
    let candidates = refusal.list("error.candidates");
    let order: Vec<_> = candidates.iter().map(|it| it.text("proximity")).collect();
    assert_eq!(order, ["same-window", "same-window", "same-session", "global"]);
    let keys = "sessionId agentType project cwd status paneId coordinate proximity";
    assert_eq!(candidates[0].keys(""), keys);
    let lines: Vec<&str> = refusal.text("error.message").lines().collect();
    assert_eq!(lines[0], "Ambiguous session reference \"codex\" (4 matches):");
    assert!(lines[4].starts_with("  codex_pane1  far:0.0  codex  "), "{}", lines[4]);
    assert!(lines[4].ends_with(&format!("  work  {}  [global]", world.work.display())));
    for candidate in candidates {
        let found = world.tmt(["last", candidate.text("sessionId")]).json();
        assert_eq!(found.text("paneId"), candidate.text("paneId"));
    }
}

#[test]
fn claude_is_followed_through_its_process_file() {
    let world = World::new();
    let one = claude(&world, "one", &["q", "first"]);
    let other = claude(&world, "other", &["q", "second"]);
    assert_eq!(last(&world, &one), "first by process-file");
    assert_eq!(last(&world, &other), "second by process-file");
    publish(&world, &one.pane, "cleared");
    assert_eq!(last(&world, &one), "screen");
    let elsewhere = world.home.join(".claude/projects/-began-elsewhere/cleared.jsonl");
    world.write(elsewhere, records("claude", &["q", "third"]));
    assert_eq!(last(&world, &one), "third by process-file");
}

#[test]
fn two_of_any_agent_in_one_directory_are_told_apart_by_their_screens() {
    for agent in tmt::agent::BUILT_IN.iter().filter_map(|agent| agent.transcript) {
        let world = World::new();
        let panes = [start(&world, agent), start(&world, agent)];
        let talks =
            [["what fails?", "The **parser** fails."], ["what works?", "The `lexer` works."]];
        for (n, (pane, talk)) in panes.iter().zip(talks).enumerate() {
            converse(&world, agent, &format!("conversation-{n}"), now_ms(), &talk);
            let styled = talk[1].replace(['*', '`'], "").replace(' ', "\n│ ");
            show(&world, &pane.pane, "t", &format!("> {}\n│ {styled}\n", talk[0]));
        }
        for (pane, talk) in panes.iter().zip(talks) {
            assert_eq!(last(&world, pane), format!("{} by screen", talk[1]), "{agent}");
        }
        assert_eq!(world.tmt(["last", "conversation-1"]).json().text("paneId"), panes[1].id());
        panes.iter().for_each(|pane| show(&world, &pane.pane, "cleared", "> "));
        world.tmux(["kill-pane", "-t", panes[1].id()]);
        assert_eq!(last(&world, &panes[0]), "screen", "{agent}: the newest file is no evidence");
    }
}

#[test]
fn a_pane_that_only_quotes_another_does_not_get_its_transcript() {
    let world = World::new();
    let (source, reader) = (start(&world, "cursor"), start(&world, "cursor"));
    converse(&world, "cursor", "source", now_ms(), &["review it", "two bugs in the parser"]);
    show(&world, &source.pane, "t", "> review it\ntwo bugs in the parser");
    show(&world, &reader.pane, "t", "$ tmt last\ntwo bugs in the parser");
    assert_eq!(last(&world, &source), "two bugs in the parser by screen");
    assert_eq!(last(&world, &reader), "screen");
}

#[test]
fn start_time_serves_until_the_agent_may_have_moved_on() {
    for agent in ["codex", "gemini", "pi"] {
        let world = World::new();
        let pane = start(&world, agent);
        converse(&world, agent, "first", started_at(&pane) + 500, &["q", "at launch"]);
        assert_eq!(last(&world, &pane), "at launch by start-time");
        let cleared = converse(&world, agent, "second", started_at(&pane) + 90_000, &[]);
        assert_eq!(last(&world, &pane), "screen");
        append(&cleared, &records(agent, &["a new question", "a new answer"]));
        show(&world, &pane.pane, "t", "> a new question\na new answer");
        assert_eq!(last(&world, &pane), "a new answer by screen");
    }
}

#[test]
fn a_new_conversation_with_no_file_yet_is_not_taken_for_the_old() {
    let world = World::new();
    let pane = start(&world, "pi");
    converse(&world, "pi", "first", started_at(&pane), &["a question", "at launch"]);
    show(&world, &pane.pane, "t", "✓ New session started");
    assert_eq!(last(&world, &pane), "screen");
}

#[test]
fn a_gemini_log_that_lost_its_header_is_still_found() {
    let world = World::new();
    let pane = start(&world, "gemini");
    let log = converse(&world, "gemini", "b59359c4", 0, &[]);
    world.write(log, records("gemini", &["a question", "and its answer"]));
    show(&world, &pane.pane, "t", "> a question\nand its answer");
    assert_eq!(last(&world, &pane), "and its answer by screen");
}

#[test]
fn a_resumed_conversation_is_found_before_it_is_written_to() {
    let world = World::new();
    let pane = start(&world, "gemini");
    converse(&world, "gemini", "fresh", started_at(&pane), &[]);
    let old = converse(&world, "gemini", "old", 1000, &["an old question", "an old answer"]);
    let file = std::fs::File::options().write(true).open(old).unwrap();
    file.set_modified(std::time::UNIX_EPOCH).unwrap();
    show(&world, &pane.pane, "t", "> an old question\nan old answer\nGemini CLI v1\n");
    assert_eq!(last(&world, &pane), "screen", "that was an earlier run in this pane");
    show(&world, &pane.pane, "u", "Gemini CLI v1\n> an old question\nan old answer\n");
    assert_eq!(last(&world, &pane), "an old answer by screen");
}

#[test]
fn a_title_names_the_conversation_or_says_that_there_is_none() {
    let titles =
        [("codex", "⠙ fix the… | work", "work"), ("opencode", "OC | fix the…", "OpenCode")];
    for (agent, named, fresh) in titles {
        let world = World::new();
        let pane = start(&world, agent);
        converse(&world, agent, "ours", started_at(&pane), &["fix the parser", "fixed"]);
        show(&world, &pane.pane, fresh, "> ");
        assert_eq!(last(&world, &pane), "screen");
        converse(&world, agent, "theirs", now_ms(), &["other work", "done"]);
        show(&world, &pane.pane, named, "> ");
        assert_eq!(last(&world, &pane), "fixed by title");
    }
}

#[test]
fn a_hooks_record_holds_for_its_process_until_the_conversation_ends() {
    let world = World::new();
    let pane = start(&world, "gemini");
    let hook = |moment, id: &str, answer| {
        let path = world.write(format!("{id}.jsonl"), records("gemini", &["q", answer]));
        let path = path.to_str().unwrap();
        let event = tmt::object! { "session_id": id, "transcript_path": path };
        let event = support::Json::from(event).compact();
        world.tmt(["hook", "gemini", moment]).from(&pane.pane).stdin(event).ok();
    };
    hook("start", "one", "first");
    assert_eq!(last(&world, &pane), "first by hook");
    hook("start", "two", "cleared");
    assert_eq!(world.tmt(["last", "two"]).ok(), "cleared\n");
    world.tmt(["last", "one"]).fails("NAME_NOT_FOUND", 3);

    let commits = world.count_commits(|| hook("start", "two", "cleared"));
    assert_eq!(commits, 0, "what is known is not written again");
    hook("end", "two", "cleared");
    assert_eq!(last(&world, &pane), "screen");
    hook("start", "three", "another's");
    world.store().execute("UPDATE conversations SET started = started - 1", []).unwrap();
    assert_eq!(last(&world, &pane), "screen", "an earlier process had this pid");
}

#[test]
fn a_file_held_open_names_the_conversation() {
    for agent in ["codex", "copilot"] {
        let world = World::new();
        let ours = converse(&world, agent, "ours", 0, &["q", "held"]);
        converse(&world, agent, "theirs", now_ms(), &["q", "newer"]);
        let held = if agent == "codex" { ours } else { ours.with_file_name("session.db") };
        let holding = ["sh", "-c", r#"exec "$@" 7>>"$0""#, held.to_str().unwrap()];
        let pane = start_with(&world, agent, |program| world.pane(&[&holding, program].concat()));
        assert_eq!(last(&world, &pane), "held by open-file");
    }
}

#[test]
fn last_takes_one_tmux_call_and_at_most_one_more_for_the_screens() {
    let world = World::new();
    claude(&world, ID, &["q", "a"]);
    let panes = [start(&world, "gemini"), start(&world, "gemini")];
    converse(&world, "gemini", "g", now_ms(), &["a question", "and its answer"]);
    show(&world, &panes[0].pane, "t", "a question\nand its answer");
    let log = world.root.join("calls");
    let real = World::real_tmux();
    world.script("tmux", &format!("printf x >>{}; exec {} \"$@\"", log.display(), real.display()));
    for (reference, calls) in [("claude", 1), (panes[0].id(), 2), (panes[1].id(), 2)] {
        world.write(&log, "");
        world.tmt(["last", reference]).ok();
        assert_eq!(
            std::fs::read(&log).unwrap().len(),
            support::tmux_processes(calls),
            "{reference}"
        );
    }
}

#[test]
fn an_older_answer_never_stands_in_for_one_past_the_limit() {
    let world = World::new();
    let agent = claude(&world, ID, &["q1", "old", "q2", &"x".repeat(9 << 20)]);
    assert_eq!(last(&world, &agent), "screen");
    let refusal = world.tmt(["handoff", agent.id(), "--spawn", "--json"]).output().json();
    assert!(refusal.text("error.message").contains("over the limit of 8 MiB"), "{refusal:?}");
}
