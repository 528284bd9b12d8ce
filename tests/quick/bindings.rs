//! Names and the panes that they are bound to.

use std::os::unix::fs::PermissionsExt;

use crate::support::{Dig, Outcome, Pane, Run, World, json, until};

const MARKER: &str = "@tmux-team.agent";

fn active_names(list: Run) -> Vec<String> {
    list.json().list("identities").iter().map(|it| it.text("name").into()).collect()
}

fn pane_on_second_server(world: &World) -> Pane {
    world.open_at(&world.socket.with_file_name("second"), &["new-session"], &["cat"])
}

fn end_server(pane: &Pane) {
    pane.server.signal(libc::SIGTERM);
    until("the server has ended", || !pane.server.is_running());
}

#[test]
fn a_pane_is_named_listed_and_unbound() {
    let world = World::new();
    let (pane, other) = (world.idle_pane(), world.idle_pane());
    let here = |line| world.line(line).from(&pane);
    assert_eq!(here("whoami").json(), json(r#"{"bound":false,"pane":"%0"}"#));
    here("unbind").fails("UNBOUND_PANE", 1);
    assert!(world.line("list").ok().starts_with("ℹ "));

    let bound = json(r#"{"bound":true,"name":"Zoe","pane":"%0"}"#);
    for line in ["name Zoe", "this zoe", "add %0 ZOE", "add 0.0 zoe", "add main:0.0 zoe", "whoami"]
    {
        assert_eq!(here(line).json(), bound, "{line}");
    }
    world.line("add main:1.0 all").ok();
    until("its program has started", || world.format(&other, "#{pane_current_command}") == "cat");
    let place = format!(r#""target":"main:1.0","cwd":"{}","command":"cat""#, world.work.display());
    let names = r#""name":"all","canonicalName":"all""#;
    let listed = world.line("ls").json();
    assert_eq!(*listed.dig("identities.0"), json(&format!(r#"{{{names},"pane":"%1",{place}}}"#)));
    assert_eq!(listed.text("identities.1.canonicalName"), "zoe");
    let one = format!(r#"{{"target":"ALL","identity":{{{names}}},"pane":{{"id":"%1",{place}}}}}"#);
    assert_eq!(world.line("list ALL").json(), json(&one));
    let table = world.line("list").ok();
    assert!(table.split_whitespace().take(5).eq(["NAME", "PANE", "TARGET", "CWD", "COMMAND"]));

    assert_eq!(here("unbind").json(), json(r#"{"unbound":true,"name":"Zoe","pane":"%0"}"#));
    assert_eq!(*world.line("list %0").json().dig("identity"), json("null"));
    world.line("check zoe").fails("NAME_NOT_FOUND", 3);
    world.line("identity show zoe").ok();
}

#[test]
fn a_name_is_trimmed_normalised_and_lowercased_and_keeps_its_first_spelling() {
    let world = World::new();
    let create = |name| world.tmt(["identity", "create", name]);
    for (given, display, canonical, again) in [
        ("\u{feff} Code Reviewer\u{a0}\n", "Code Reviewer", "code reviewer", "CODE REVIEWER"),
        ("Ｒｅ\u{301}ｖ", "Ｒｅ\u{301}ｖ", "rév", "RÉV"),
        ("\u{85}a", "\u{85}a", "\u{85}a", "\u{85}A"),
        ("ΟΔΟΣ", "ΟΔΟΣ", "οδος", "Οδος"),
        ("12", "12", "12", "⑫"),
        ("a:b", "a:b", "a:b", "A:B"),
        ("a b:1.2", "a b:1.2", "a b:1.2", "A B:1.2"),
    ] {
        let (first, second) = (create(given).json(), create(again).json());
        assert_eq!(first.keys("identity"), "id name canonicalName");
        assert_eq!(first.text("identity.name"), display);
        assert_eq!(first.text("identity.canonicalName"), canonical);
        assert_eq!(first.dig("identity"), second.dig("identity"));
        assert!(first.flag("created") && !second.flag("created"));
    }
    for invalid in ["", " \t", "a\nb", "a\x7f", "%1", "1.2", "work:1.2", "％１", " 1.2 "] {
        create(invalid).fails("INVALID_NAME", 1);
        world.tmt(["identity", "show", invalid]).fails("INVALID_NAME", 1);
        world.tmt(["role", "show", "--identity", invalid]).fails("NAME_NOT_FOUND", 3);
    }
    world.line("identity show nobody").fails("NAME_NOT_FOUND", 3);
    let all = world.line("identity list").json();
    let all: Vec<_> = all.list("identities").iter().map(|it| it.text("canonicalName")).collect();
    assert!(all.len() == 7 && all.is_sorted(), "{all:?}");
}

#[test]
fn a_name_stays_text_in_the_marker_and_the_title_under_any_locale() {
    let world = World::new();
    let (active, pane) = (world.idle_pane(), world.open(&["split-window"], &["cat"]));
    let borders = || world.format(&pane, "#{pane-border-status} #{pane-border-format}");
    let before = borders();
    for name in ["#{pid} #(touch ran)", "semi;", "it's \"$HOME\" ~", "漢字 😀", "-t", "a},b"] {
        let here = |words: &[&str]| world.tmt(words).from(&pane).env("LC_ALL", "C");
        here(&["name", "--", name]).ok();
        assert_eq!(here(&["whoami"]).json().text("name"), name);
        assert_eq!(world.format(&pane, "#{pane_title}").replace("\\$", "$"), name);
        here(&["unbind"]).ok();
    }
    assert!(!world.work.join("ran").exists());
    assert_eq!((borders(), world.format(&active, "#{pane_active}")), (before, "1".into()));
}

#[test]
fn a_style_in_a_name_stays_text_in_the_manuals_border() {
    let world = World::new();
    let pane = world.idle_pane();
    let page = include_str!("../../man/tmt-tmux.7");
    let lines: Vec<_> =
        page.lines().filter(|line| line.starts_with("set -g pane-border")).collect();
    let settings = world.write("borders.conf", lines.join("\n"));
    world.tmux(["source-file", settings.to_str().unwrap()]);
    // The border is drawn only for a client, so one attaches from a pane of another session.
    let client = ["-u", "TMUX", "tmux", "-S", world.socket.to_str().unwrap(), "attach", "-t=main"];
    let viewer = world.open(&["new-session", "-s", "viewer", "-x120", "-y40"], &client);
    for name in ["#[fg=red]lead", "a##[b] #c"] {
        world.name(&pane, name);
        world.until_shown(&viewer, &format!(" {name} "));
        world.line("unbind").from(&pane).ok();
    }
}

#[test]
fn a_refused_binding_keeps_a_valid_identity_and_makes_no_other() {
    let world = World::new();
    let (pane, _other) = (world.idle_pane(), world.idle_pane());
    world.name(&pane, "first");
    world.line("add %0 second").fails("PANE_ALREADY_BOUND", 5);
    world.line("add %1 FIRST").fails("NAME_ALREADY_ACTIVE", 5);
    world.line("add %9 third").fails("PANE_NOT_FOUND", 3);
    world.line("add %9 1.2").fails("PANE_NOT_FOUND", 3);
    world.line("add %1 1.2").fails("INVALID_NAME", 1);
    let swapped = world.line("add fourth %1").fails("LEGACY_ADD_ORDER", 1);
    assert_eq!(swapped.text("error.suggestion"), "tmt add %1 fourth");
    assert_eq!(active_names(world.line("identity list")), ["first", "second"]);
    assert_eq!(active_names(world.line("list")), ["first"]);

    world.line("talk second hello").fails("NAME_NOT_FOUND", 3);
    let role = world.line("role set kept --identity second").json();
    world.line("add %1 second").ok();
    world.line("add %0 second").fails("PANE_ALREADY_BOUND", 5);
    assert_eq!(world.line("role show --identity second").json(), role);
}

#[test]
fn a_pane_is_renamed_from_outside_as_its_refusal_says() {
    let world = World::new();
    world.name(&world.idle_pane(), "first");
    let refusal = world.line("add %0 second").fails("PANE_ALREADY_BOUND", 5);
    assert!(refusal.text("error.message").contains("`tmt unbind --pane %0`"), "{refusal:?}");
    assert_eq!(world.line("unbind --pane %0").json().text("name"), "first");
    world.line("unbind --pane %0").fails("UNBOUND_PANE", 1);
    world.line("add %0 second").ok();
}

#[test]
fn a_target_is_never_a_prefix_or_the_active_pane() {
    let world = World::new();
    world.name(&world.idle_pane(), "reviewer");
    for target in ["%9", "0.7", "4.0", "main:0.9", "main:4.0", "ma:0.0", "%99999999999999999999"] {
        for command in ["check {}", "list {}", "talk {} hello", "add {} other"] {
            world.line(&command.replace("{}", target)).fails("PANE_NOT_FOUND", 3);
        }
    }
    for target in ["review", "main", "", "0"] {
        world.tmt(["check", target]).fails("NAME_NOT_FOUND", 3);
    }
    let elsewhere = world.open(&["new-session", "-s", "other"], &["cat"]);
    world.line("check 0.0").fails("PANE_NOT_FOUND", 3);
    assert_eq!(world.line("check 0.0").from(&elsewhere).json().text("pane"), elsewhere.id);
}

#[test]
fn a_caller_with_missing_or_stale_variables_is_nobody() {
    let world = World::new();
    let pane = world.idle_pane();
    world.name(&pane, "lead");
    let (live, socket) = (pane.tmux_variable.as_str(), world.socket.display());
    let other_pid = format!("{socket},{},0", pane.server_pid + 1);
    let other_socket = format!("{socket}-gone,{},0", pane.server_pid);
    for (tmux, id) in [
        ("", ""),
        (live, ""),
        ("", "%0"),
        (live, "0"),
        (live, "%7"),
        (&socket.to_string(), "%0"),
        (&other_pid, "%0"),
        (&other_socket, "%0"),
    ] {
        let run = |line| world.line(line).env("TMUX", tmux).env("TMUX_PANE", id);
        for line in ["whoami", "name other", "unbind", "pending"] {
            run(line).fails("PANE_NOT_FOUND", 3);
        }
        for line in ["role show", "x", "await"] {
            run(line).fails("IDENTITY_REQUIRED", 1);
        }
    }
    assert_eq!(active_names(world.line("identity list")), ["lead"]);
    assert_eq!(active_names(world.line("list")), ["lead"]);
}

#[test]
fn outside_tmux_a_person_is_told_which_server_is_meant() {
    let world = World::quick();
    let pane = world.idle_pane();
    for line in ["add %0 ann", "check ann", "talk ann hello --detach"] {
        let outside = world.line(line).output();
        assert!(outside.status == 0 && outside.stderr.starts_with("⚠ "), "{outside:?}");
        assert!(!world.line(line).from(&pane).output().stderr.contains('⚠'));
        assert_eq!(world.line(line).arg("--json").output().stderr, "");
    }
}

#[test]
fn a_respawned_or_closed_pane_loses_its_name_and_the_identity_stays() {
    let world = World::new();
    let (respawned, closed) = (world.idle_pane(), world.idle_pane());
    world.name(&respawned, "ann");
    world.name(&closed, "bob");
    let identities = world.line("identity list").json();
    world.tmux(["respawn-pane", "-k", "-t", &respawned.id, "cat"]);
    world.tmux(["kill-pane", "-t", &closed.id]);
    assert!(!world.line("whoami").from(&respawned).json().flag("bound"));
    world.line("talk ann hello").fails("NAME_NOT_FOUND", 3);
    assert_eq!(world.rows("bindings"), 0);
    world.name(&respawned, "bob");
    assert_eq!(world.line("identity list").json(), identities);
}

#[test]
fn a_restarted_server_does_not_inherit_names_with_its_pane_ids() {
    let world = World::new();
    let old = world.idle_pane();
    world.name(&old, "ann");
    let options =
        [MARKER, "@tmux-team.server-id"].map(|it| world.format(&old, &format!("#{{{it}}}")));
    end_server(&old);
    assert!(active_names(world.line("list")).is_empty());
    world.line("talk ann hello").fails("NAME_NOT_FOUND", 3);

    let new = world.idle_pane();
    assert_eq!(new.id, old.id);
    // As a tool that restores sessions would.
    world.tmux(["set", "-p", "-t", &new.id, MARKER, &options[0]]);
    world.tmux(["set", "-s", "@tmux-team.server-id", &options[1]]);
    world.line("whoami").from(&old).fails("PANE_NOT_FOUND", 3);
    assert!(!world.line("whoami").from(&new).json().flag("bound"));
    world.name(&new, "ann");
}

#[test]
fn a_name_is_unique_across_servers_and_seen_only_on_its_own() {
    let world = World::new();
    let (here, there) = (world.idle_pane(), pane_on_second_server(&world));
    assert_eq!(here.id, there.id);
    world.name(&there, "ann");
    assert!(active_names(world.line("list")).is_empty());
    world.line("talk ann hello").fails("NAME_NOT_FOUND", 3);
    world.line("name ann").from(&here).fails("NAME_ALREADY_ACTIVE", 5);
    world.name(&here, "bob");
    assert_eq!(active_names(world.line("list").from(&there)), ["ann"]);
    assert_eq!(active_names(world.line("list").from(&here)), ["bob"]);

    // A replaced pane frees its name, and so does a server that has ended.
    world.tmux(["respawn-pane", "-k", "-t", &here.id, "cat"]);
    world.line("unbind").from(&there).ok();
    world.name(&there, "bob");
    end_server(&there);
    world.name(&here, "bob");
}

#[test]
fn a_stopped_server_is_not_taken_for_a_dead_one() {
    let world = World::new();
    let (here, there) = (world.idle_pane(), pane_on_second_server(&world));
    world.name(&there, "ann");
    let stopped = there.server.stop();
    let attempts = [("name ann", &here), ("list", &there), ("talk ann hello", &there)];
    for run in attempts.map(|(line, pane)| world.line(line).arg("--json").from(pane).spawn()) {
        run.wait().fails("RECONCILIATION_FAILED", 1);
    }
    drop(stopped);
    assert_eq!(active_names(world.line("list").from(&there)), ["ann"]);
}

#[test]
fn a_denied_socket_is_not_taken_for_a_dead_one() {
    let world = World::unprivileged();
    let (here, there) = (world.idle_pane(), pane_on_second_server(&world));
    world.name(&here, "ann");
    let set_mode = |mode| std::fs::set_permissions(&world.socket, PermissionsExt::from_mode(mode));
    set_mode(0).unwrap();
    let attempts = ["list", "whoami", "check ann", "talk ann hello"].map(|line| (line, &here));
    let run = |(line, pane)| world.line(line).arg("--json").from(pane).output();
    let outcomes: Vec<_> = attempts.into_iter().chain([("name ann", &there)]).map(run).collect();
    set_mode(0o600).unwrap();
    for outcome in outcomes {
        outcome.fails("RECONCILIATION_FAILED", 1);
    }
    assert_eq!(active_names(world.line("list")), ["ann"]);
}

#[test]
fn a_pane_in_grouped_sessions_and_linked_windows_is_one_pane() {
    let world = World::quick();
    let agent = world.agent();
    world.tmux(["new-session", "-d", "-s", "twin", "-t", "main"]);
    world.open(&["new-session", "-s", "other"], &["cat"]);
    world.tmux(["link-window", "-d", "-s", "main:0", "-t", "other:5"]);
    world.line("add twin:0.0 ann").ok();
    assert_eq!(active_names(world.line("list")), ["ann"]);
    for target in ["main:0.0", "twin:0.0", "other:5.0", "5.0"] {
        assert_eq!(world.tmt(["check", target]).json().text("identity.name"), "ann");
    }
    world.tmux(["kill-session", "-t", "main"]);
    assert_eq!(world.line("whoami").from(&agent.pane).json().text("name"), "ann");
    agent.frame_of(&world.line("talk ann hello --detach").json());
}

#[test]
fn the_marker_must_agree_and_other_programs_keys_survive() {
    let world = World::new();
    let pane = world.idle_pane();
    let set = |marker: &str| world.tmux(["set", "-p", "-t", &pane.id, MARKER, marker]);
    let get = || world.tmux(["show", "-pqv", "-t", &pane.id, MARKER]);
    world.name(&pane, "Ann");
    let keys = "name canonicalName identityId bindingId serverId panePid";
    assert_eq!(json(&get()).keys("globalIdentity"), keys);
    world.line("unbind").from(&pane).ok();
    assert_eq!(get(), "");

    set(r#"{"version":1,"theirs":[1]}"#);
    world.name(&pane, "Ann");
    world.line("unbind").from(&pane).ok();
    assert_eq!(get(), r#"{"version":1,"theirs":[1]}"#);

    let fields = keys.split(' ').map(|key| (format!("\"{key}\""), "\"other\""));
    let others = [("\"version\":1".to_owned(), "\"version\":2"), ("}".to_owned(), "")];
    for (from, to) in fields.chain(others) {
        world.name(&pane, "Ann");
        let valid = get();
        set(&valid.replace(&from, to));
        assert!(active_names(world.line("list")).is_empty(), "{from}");
        // The row has gone, and a marker alone makes none.
        set(&valid);
        assert!(active_names(world.line("list")).is_empty(), "{from}");
    }
}

#[test]
fn of_concurrent_binders_exactly_one_wins() {
    for (line, code) in
        [("add %{} ann", "NAME_ALREADY_ACTIVE"), ("add %0 n{}", "PANE_ALREADY_BOUND")]
    {
        let world = World::new();
        (0..6).for_each(|_| drop(world.idle_pane()));
        let start = |n: i32| world.line(&line.replace("{}", &n.to_string())).arg("--json").spawn();
        let outcomes = [0, 1, 2, 3, 4, 5].map(start).map(|it| it.wait());
        let (won, lost): (Vec<Outcome>, _) = outcomes.into_iter().partition(|it| it.status == 0);
        lost.iter().for_each(|it| drop(it.fails(code, 5)));
        assert_eq!(won.len(), 1);
        let listed = world.line("list").json();
        assert_eq!(listed.list("identities").len(), 1);
        assert_eq!(listed.dig("identities.0.pane"), won[0].json().dig("pane"));
    }
}

#[test]
fn check_gives_the_screen_and_as_much_history_as_was_asked_for() {
    let world = World::new();
    let pane = world.pane(&["sh", "-c", "seq 200; cat"]);
    world.until_shown(&pane, "200");
    // The screen's 40 rows hold 162 to 200, and the cursor.
    for (line, lines) in [("check %0", 100), ("read %0 0", 0), ("--lines 9 check %0 5", 5)] {
        let shown = world.line(line).json();
        assert_eq!(
            (shown.keys(""), shown.int("lines")),
            ("target pane lines output".into(), lines)
        );
        let expected: String = (162 - lines..=200).map(|n| format!("{n}\n")).collect();
        assert_eq!(shown.text("output"), expected + "\n");
    }
    assert!(world.line("check %0 2147483647").json().text("output").starts_with("1\n2\n"));
    assert!(world.line("check 0.0").ok().starts_with("─── 0.0 (%0) ───\n62\n"));
}

#[test]
fn a_socket_with_a_comma_in_its_path_is_reached() {
    let world = World::new();
    let pane = world.open_at(&world.socket.with_file_name("a,b"), &["new-session"], &["cat"]);
    world.name(&pane, "reviewer");
    assert_eq!(world.tmt(["whoami"]).from(&pane).json().text("name"), "reviewer");
}
