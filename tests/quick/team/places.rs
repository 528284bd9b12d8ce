//! An agent starts in the directory and the session that were meant, however they are spelled.

use super::{TEAM, spawn, spawned};
use crate::support::World;

#[test]
fn a_directory_is_never_read_as_a_format() {
    let world = World::with_agents();
    let names =
        ["a#b #{pid} #(id) ##", "notes #[draft]", "##[a] ###[#S #{pid}]#", "#[", "é; $HOME"];
    for (number, name) in names.into_iter().enumerate() {
        let directory = world.work.join(name);
        std::fs::create_dir(&directory).unwrap();
        let report = spawned(spawn(&world, &format!("a{number}"), &["--cwd", name]));
        let started_in = world.started_with(&world.launched(&report).pane).remove(0);
        assert_eq!(started_in, directory.to_str().unwrap());
    }
}

/// macOS makes no such directory.
#[cfg(target_os = "linux")]
#[test]
fn a_directory_that_is_not_utf8_is_refused() {
    use std::os::unix::ffi::OsStrExt;

    use crate::support::Dig;

    let world = World::with_agents();
    let directory = world.work.join(std::ffi::OsStr::from_bytes(b"caf\xe9"));
    world.write(directory.join("tmt-team.json"), TEAM);
    for line in ["spawn one --agent claude", "up"] {
        let error = world.line(line).cwd(&directory).fails("SPAWN_FAILED", 1);
        assert!(error.text("error.message").contains("UTF-8"), "{error:?}");
    }
    assert_eq!(world.starts(), 0);
}

#[test]
fn a_team_keeps_to_one_session_whose_name_every_tmux_takes() {
    let world = World::with_agents();
    world.write("tmt-team.json", TEAM.replace("shop", r"shop.io:#[a]$b\\"));
    world.line("up").ok();
    let listed = world.tmux(["list-windows", "-a", "-F", "#{session_name} #{window_name}"]);
    let window = |name| format!("shop_io__[a]_b_ shop_io__[a]_b_/{name}");
    assert_eq!(Vec::from_iter(listed.lines()), ["coder", "reviewer", "tester"].map(window));
}
