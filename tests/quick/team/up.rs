use super::{TEAM, active_names, statuses};
use crate::support::{Dig, World};

fn with_team() -> World {
    let world = World::with_agents();
    world.write("tmt-team.json", TEAM);
    world
}

#[test]
fn up_starts_what_is_missing_and_resumes_what_has_run() {
    let world = with_team();
    assert!(world.line("up --dry-run").ok().contains("--model big\n"));
    assert!(!world.socket.exists() && !world.state.join("tmt.db").exists());
    let printed = world.line("up").ok();
    assert!(
        printed.contains("--model big\n") && printed.contains("tmux attach -t shop"),
        "{printed}"
    );
    assert_eq!(active_names(&world), "shop/coder shop/reviewer shop/tester");
    let introduction = &world.started_with(&world.pane_with_id("%1"))[4];
    assert!(introduction.contains("team-mates: coder (Write it.), tester."), "{introduction}");
    let commits = world.count_commits(|| {
        assert_eq!(statuses(&world.line("up").json()), "running running running")
    });
    assert_eq!((commits, world.starts()), (0, 3));

    world.line("stop reviewer").ok();
    assert_eq!(statuses(&world.line("up").json()), "running resumed running");
    world.end_server();
    assert_eq!(statuses(&world.line("up").json()), "resumed resumed started");
    assert_eq!(world.line("down").json().list("stopped").len(), 3);
    assert_eq!(active_names(&world), "");
}

#[test]
fn several_at_once_start_nothing_twice() {
    let world = with_team();
    let runs: Vec<_> = (0..3).map(|_| world.line("up").spawn()).collect();
    runs.into_iter().for_each(|run| drop(run.wait().ok()));
    assert_eq!((world.starts(), world.tmux(["list-panes", "-a"]).lines().count()), (3, 3));
}

#[test]
fn one_that_another_has_locked_out_is_started_again() {
    let world = with_team();
    world.write(world.root.join("locked"), "");
    assert_eq!(statuses(&world.line("up").json()), "started started started");
    assert_eq!((world.starts(), world.rows("bindings")), (4, 3));
}

#[test]
fn one_failure_does_not_keep_the_others_down() {
    let world = World::with_agents();
    world.write(
        "tmt-team.json",
        TEAM.replace(r#""name": "reviewer","#, r#""name": "reviewer", "cwd": "gone","#),
    );
    assert_eq!(statuses(&world.line("up").fails("SPAWN_FAILED", 1)), "started failed started");
}

#[test]
fn a_bare_name_means_the_team_mate_and_never_another_teams() {
    let world = World::with_agents();
    let file = |team: &str| {
        format!(
            r#"{{"name": "{team}", "agents": [{{"name": "lead", "agent": "claude"}}, {{"name": "reviewer", "agent": "claude"}}]}}"#
        )
    };
    let up = |team: &str| {
        world.write(format!("{team}/tmt-team.json"), file(team));
        world.write(format!("{team}/src/file"), "");
        world.line("up").cwd(world.work.join(team).join("src")).json()
    };
    let (web, api) = (up("web"), up("api"));
    let global = world.idle_pane();
    world.name(&global, "reviewer");
    let found = |run: crate::support::Run| run.json().text("pane").to_owned();
    let check = |directory: &str| world.line("check reviewer").cwd(world.work.join(directory));

    assert_eq!(found(check("web/src")), web.text("agents.1.pane"));
    assert_eq!(found(check("api")), api.text("agents.1.pane"));
    assert_eq!(found(check(".")), global.id);
    let lead = world.launched(web.dig("agents.0"));
    assert_eq!(found(check("api").from(&lead.pane)), web.text("agents.1.pane"));
    assert_eq!(found(world.line("check api/reviewer").from(&lead.pane)), api.text("agents.1.pane"));
    let shown = world.line("identity show reviewer").from(&lead.pane).json();
    assert_eq!(shown.text("identity.name"), "web/reviewer");

    // A team-mate that is down is not replaced by a stranger of its name.
    world.line("stop web/reviewer api/reviewer").ok();
    assert!(
        check("web")
            .fails("NAME_NOT_FOUND", 3)
            .text("error.message")
            .contains("resume web/reviewer")
    );
    assert_eq!(statuses(&world.line("resume").cwd(world.work.join("api")).json()), "resumed");
    assert_eq!(active_names(&world), "api/lead api/reviewer reviewer web/lead");

    world.write("copy/tmt-team.json", file("web"));
    for verb in ["up", "down"] {
        world.line(verb).cwd(world.work.join("copy")).fails("TEAM_ELSEWHERE", 5);
    }
}

#[test]
fn a_team_that_is_down_keeps_its_name_until_it_moves_or_is_taken_over() {
    let world = World::with_agents();
    let run = |line: &str, directory: &str| world.line(line).cwd(world.work.join(directory));
    for directory in ["first", "second"] {
        world.write(format!("{directory}/tmt-team.json"), TEAM);
    }
    run("up", "first").ok();
    run("up --force", "second").fails("TEAM_ELSEWHERE", 5);
    run("down", "first").ok();
    run("up", "second").fails("TEAM_ELSEWHERE", 5);
    run("up --force --dry-run", "second").ok();
    assert_eq!(statuses(&run("up", "first").json()), "resumed resumed started");
    run("down", "first").ok();
    std::fs::rename(world.work.join("first"), world.work.join("moved")).unwrap();
    run("up --dry-run", "moved").ok();
}
