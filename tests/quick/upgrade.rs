//! `upgrade`, from each kind of installation, with stand-ins for the tools that it asks or runs.

use crate::support::{self, World};

/// Installed by cargo from this source. The stand-in for cargo prints its arguments.
fn from_cargo(source: &str, cargo: &str) -> (World, String) {
    let world = World::new();
    let program = world.install_under("cargo");
    let record = format!(
        r#"{{"installs": {{"tmt-other 1.0.0 (path+file:///x)": {{}},
            "tmt 0.1.0 ({source})": {{"features": ["long-name-only"], "all_features": false,
            "no_default_features": true, "profile": "release"}}}}}}"#
    );
    world.write(world.root.join("cargo/.crates2.json"), record);
    world.script("cargo", &format!("printf '<%s>' \"$@\"; {cargo}"));
    (world, program)
}

#[test]
fn cargo_install_runs_again_from_the_recorded_source() {
    for (source, arguments) in [
        ("path+file:///my%20src/%C3%A9%", "<--path></my src/é%>"),
        ("git+file:///repo#0123abc", "<--git><file:///repo><tmt>"),
        ("git+file:///repo?branch=a%2Fb#0123abc", "<--git><file:///repo><tmt><--branch><a/b>"),
        ("registry+file:///index", "<--index><file:///index><tmt>"),
    ] {
        let (world, program) = from_cargo(source, "");
        let expected = format!(
            "<install><--locked><--root><{}/cargo>{arguments}<--no-default-features>\
             <--features><long-name-only><--profile><release>",
            world.root.display()
        );
        let printed = world.run(&program, ["upgrade"]).ok();
        assert!(printed.contains(&expected), "{printed}");
    }
}

#[test]
fn cargos_output_streams_and_the_new_program_refreshes_the_skill() {
    let replace = "until [ -e go ]; do sleep 0.05; done; mv $4/../bin/newer $4/bin/tmt";
    let (world, program) = from_cargo("git+file:///repo?tag=v1#0", replace);
    world.script("newer", "echo newer \"$@\"");
    let running = world.run(&program, ["upgrade"]).spawn();
    support::until("cargo's output shows", || running.stdout_so_far().contains("<--tag><v1>"));
    world.write("go", "");
    let printed = running.wait().ok();
    assert!(printed.contains("newer upgrade --skill-only") && printed.contains("one commit"));
}

#[test]
fn a_failed_cargo_is_a_failed_upgrade() {
    let (world, program) = from_cargo("path+file:///gone", "exit 101");
    let outcome = world.run(&program, ["upgrade"]).output();
    assert_eq!(outcome.status, 1);
    assert!(outcome.stderr.contains("101") && outcome.stderr.contains("was not upgraded"));
    world.run(&program, ["upgrade"]).fails("ERROR", 1);
}

fn advice(world: &World, program: &str) -> String {
    let printed = world.run(program, ["upgrade"]).env("PATH", &world.bin).ok();
    assert!(printed.contains("changed nothing"), "{printed}");
    printed.lines().last().unwrap().trim().to_owned()
}

#[test]
fn make_install_is_told_as_the_exact_command() {
    let world = World::new();
    let program = world.install_under("my prefix");
    world.write(".git/HEAD", "");
    let (source, root) = (world.work.display(), world.root.display());
    world.write(world.root.join("my prefix/share/tmt/built-from"), format!("{source}\nSTATIC=1\n"));
    assert_eq!(
        advice(&world, &program),
        format!(
            "cd {source} && git pull && make STATIC=1 && make install PREFIX='{root}/my prefix'"
        )
    );
}

#[test]
fn a_package_manager_is_only_asked_whose_file_it_is() {
    let world = World::new();
    let program = world.install_under("usr");
    for manager in ["npm", "apt", "dnf"] {
        world.script(manager, ": >ran");
    }
    world.script("dpkg-query", "exit 1");
    assert_eq!(advice(&world, &program), "make && sudo make install");
    world.script("rpm", "printf tmux-team");
    assert_eq!(advice(&world, &program), "sudo dnf upgrade tmux-team");
    world.script("dpkg-query", "echo \"tmt:amd64: $2\"");
    assert_eq!(advice(&world, &program), "sudo apt update && sudo apt install --only-upgrade tmt");
    assert_eq!(advice(&world, &world.install_under("Cellar/tmt/0.1.0")), "brew upgrade tmt");
    assert!(!world.work.join("ran").exists());
}
