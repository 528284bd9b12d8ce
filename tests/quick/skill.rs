//! The skill: `install`, `uninstall`, `learn` and the reminders of drift.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::support::{Dig, World};

const SKILL: &str = include_str!("../../skills/tmux-team/SKILL.md");
const CLAUDE: &str = ".claude/skills/tmux-team";
const SHARED: &str = ".agents/skills/tmux-team";

#[test]
fn install_all_links_a_copy_and_touches_no_settings() {
    let world = World::new();
    let result = world.tmt(["install", "ALL"]).json();
    assert_eq!(result.keys(""), "installed");
    assert_eq!(result.keys("installed.0"), "agent target changed");
    let entries = result.list("installed").iter();
    let entries: Vec<_> = entries.map(|it| (it.text("agent"), it.flag("changed"))).collect();
    assert_eq!(entries, [("claude", true), ("codex", true), ("gemini", false)]);
    for target in [CLAUDE, SHARED] {
        assert_eq!(fs::read_link(world.at(target)).unwrap(), world.state.join("skills/tmux-team"));
        assert_eq!(world.read(format!("{target}/SKILL.md")), SKILL);
    }
    assert_eq!(fs::read_dir(world.at(".claude")).unwrap().count(), 1);
    assert!(!world.at(".codex").exists() && !world.at(".gemini").exists());
    assert!(!world.tmt(["install", "claude"]).json().flag("installed.0.changed"));
}

#[test]
fn agents_are_detected_by_command_or_directory() {
    let detected = |prepare: fn(&World)| {
        let world = World::new();
        prepare(&world);
        let result = world.tmt(["install"]).env("PATH", &world.bin).json();
        result.list("installed").iter().map(|it| it.text("agent")).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(detected(|_| ()), "codex");
    assert_eq!(detected(|world| drop(world.script("claude", ""))), "claude");
    assert_eq!(detected(|world| fs::create_dir(world.at(".gemini")).unwrap()), "gemini");
    let both = |world: &World| {
        [".claude", ".agents"].iter().for_each(|it| fs::create_dir(world.at(it)).unwrap())
    };
    assert_eq!(detected(both), "claude codex");
}

#[test]
fn claudes_moved_directory_is_followed() {
    let world = World::new();
    world.tmt(["install", "claude"]).env("CLAUDE_CONFIG_DIR", world.at("moved")).ok();
    assert_eq!(world.read("moved/skills/tmux-team/SKILL.md"), SKILL);
}

#[test]
fn what_is_in_the_way_needs_force_and_is_backed_up_outside_the_skills() {
    let world = World::new();
    world.write(world.at(CLAUDE).join("SKILL.md"), "mine");
    let refusal = world.tmt(["install", "claude"]).fails("ERROR", 1);
    assert!(refusal.text("error.message").contains("it is a directory. Add --force"));
    assert_eq!(world.read(format!("{CLAUDE}/SKILL.md")), "mine");

    let result = world.tmt(["-f", "install", "claude"]).json();
    let backup = Path::new(result.text("installed.0.backup"));
    let start = world.at(".claude/.tmt-skill-backups/tmux-team.backup-");
    assert!(backup.to_str().unwrap().starts_with(start.to_str().unwrap()));
    assert_eq!(world.read(backup.join("SKILL.md")), "mine");
    assert_eq!(world.read(format!("{CLAUDE}/SKILL.md")), SKILL);
}

#[test]
fn a_link_to_the_copy_moves_to_a_packaged_skill_without_force() {
    let world = World::new();
    world.tmt(["install", "claude"]).ok();
    let program = world.install_under("prefix");
    world.write(world.root.join("prefix/share/tmt/skills/tmux-team/SKILL.md"), "packaged");
    world.run(&program, ["install", "claude"]).ok();
    assert_eq!(world.read(format!("{CLAUDE}/SKILL.md")), "packaged");
}

#[test]
fn a_packaged_skill_is_linked_and_a_moved_tree_is_linked_again() {
    let world = World::new();
    let program = world.install_under("old");
    world.write(world.root.join("old/share/tmt/skills/tmux-team/SKILL.md"), "packaged");
    world.run(&program, ["install", "claude"]).ok();
    assert_eq!(world.read(format!("{CLAUDE}/SKILL.md")), "packaged");
    assert!(!world.state.exists());

    fs::rename(world.root.join("old"), world.root.join("new")).unwrap();
    let program = program.replace("/old/", "/new/");
    let refusal = world.run(&program, ["install", "claude"]).fails("ERROR", 1);
    assert!(refusal.text("error.message").contains("a broken link"));
    world.run(&program, ["install", "claude", "--force"]).ok();
    assert_eq!(world.read(format!("{CLAUDE}/SKILL.md")), "packaged");
}

#[test]
fn a_versioned_package_is_linked_through_the_prefix_that_outlasts_it() {
    let world = World::new();
    let program = world.install_under("Cellar/tmt/1");
    world.write(world.root.join("Cellar/tmt/1/share/tmt/skills/tmux-team/SKILL.md"), "packaged");
    symlink(world.root.join("Cellar/tmt/1/share"), world.root.join("share")).unwrap();
    fs::remove_file(world.bin.join("tmt")).unwrap();
    symlink(program, world.bin.join("tmt")).unwrap();
    world.tmt(["install", "claude"]).ok();
    let lasting = world.root.join("share/tmt/skills/tmux-team");
    assert_eq!(fs::read_link(world.at(CLAUDE)).unwrap(), lasting);
}

#[test]
fn dir_links_into_any_directory_but_our_own() {
    let world = World::new();
    let result = world.tmt(["install", "--dir", "./my skills"]).json();
    assert_eq!(result.keys("installed.0"), "target changed");
    assert_eq!(
        Path::new(result.text("installed.0.target")),
        world.work.join("my skills/tmux-team")
    );
    assert_eq!(world.read("work/my skills/tmux-team/SKILL.md"), SKILL);
    assert!(!world.at(".agents").exists());
    for inside in ["../.config", "../.config/tmux-team/skills", "my skills/tmux-team/new"] {
        let refusal = world.tmt(["install", "--force", "--dir", inside]).fails("ERROR", 1);
        assert!(refusal.text("error.message").contains("overlaps"), "{inside}");
    }
    assert!(world.tmt(["uninstall", "--dir", "my skills"]).json().flag("uninstalled.0.changed"));
    assert!(!world.work.join("my skills/tmux-team").is_symlink());
}

#[test]
fn usage_errors_touch_nothing() {
    let world = World::new();
    for verb in ["install", "uninstall"] {
        for rest in
            [&["claud"][..], &["--dir", " "], &["claude", "--dir", "d"], &["--dir=d", "--hooks"]]
        {
            world.tmt([&[verb], rest].concat()).fails("USAGE_ERROR", 1);
        }
    }
    assert_eq!(fs::read_dir(&world.home).unwrap().count(), 1);
    assert_eq!(fs::read_dir(&world.work).unwrap().count(), 0);
}

#[test]
fn legacy_files_draw_a_warning_until_force_moves_them() {
    let world = World::new();
    let command = world.write(world.at(".claude/commands/team.md"), "old");
    world.write(world.at(".codex/skills/tmux-team/SKILL.md"), "old");
    let warnings = world.tmt(["install", "all"]).output().stderr;
    assert_eq!(warnings.matches("earlier version").count(), 2, "{warnings}");
    assert!(command.exists());

    let result = world.tmt(["install", "all", "--force"]).json();
    assert!(result.text("installed.0.legacyBackups.0").contains("/commands/team.md.backup-"));
    assert_eq!(world.read(result.text("installed.0.legacyBackups.0")), "old");
    assert_eq!(
        world.read(format!("{}/SKILL.md", result.text("installed.1.legacyBackups.0"))),
        "old"
    );
    assert_eq!(world.tmt(["install", "all"]).output().stderr, "");
}

#[test]
fn uninstall_removes_our_links_and_nobody_elses() {
    let world = World::new();
    world.tmt(["install", "claude"]).ok();
    world.write(world.at(SHARED).join("SKILL.md"), "mine");
    assert!(world.tmt(["uninstall"]).output().stderr.contains("alone: it is a directory"));
    assert!(!world.at(CLAUDE).is_symlink());
    assert_eq!(world.read(format!("{SHARED}/SKILL.md")), "mine");
    assert!(world.tmt(["uninstall"]).ok().contains("nothing to remove"));

    symlink("/gone/share/tmt/skills/tmux-team", world.at(CLAUDE)).unwrap();
    assert!(world.tmt(["uninstall", "claude"]).json().flag("uninstalled.0.changed"));
    symlink("/gone/dotfiles/skills/tmux-team", world.at(CLAUDE)).unwrap();
    assert!(!world.tmt(["uninstall", "claude"]).json().flag("uninstalled.0.changed"));
}

#[test]
fn drift_is_told_to_a_person_and_never_to_an_agents_loop() {
    let world = World::new();
    world.write(world.at(".claude/commands/team.md"), "old");
    world.write(world.at(SHARED).join("SKILL.md"), "mine");
    let reminder = world.tmt(["learn"]).output().stderr;
    assert!(reminder.contains(".agents/skills/tmux-team is a directory"), "{reminder}");
    assert!(reminder.ends_with("(1 more) Run `tmt install --force`.\n"), "{reminder}");
    for words in [&["list"][..], &["config"], &["learn", "--skill"], &["init", "--json"], &["help"]]
    {
        assert_eq!(world.tmt(words).output().stderr, "", "{words:?}");
    }
    for (variable, is_told) in [("A=1", true), ("GEMINI_CLI=1", false)] {
        let pane = world.pane(&[variable, "sh", "-c", "tmt list; echo done; cat"]);
        world.until_shown(&pane, "done");
        assert_eq!(world.screen(&pane).contains("is a directory"), is_told, "{variable}");
    }
}

#[test]
fn the_copy_follows_the_program() {
    let world = World::new();
    world.tmt(["install", "claude"]).ok();
    let (copy, pane) = (world.state.join("skills/tmux-team/SKILL.md"), world.idle_pane());
    for words in [&["upgrade", "--skill-only"][..], &["name", "a", "--json"], &["install", "codex"]]
    {
        world.write(&copy, "an older version's");
        world.tmt(words).from(&pane).ok();
        assert_eq!(world.read(format!("{CLAUDE}/SKILL.md")), SKILL, "{words:?}");
    }
}

#[test]
fn learn_prints_the_skill_and_every_reference_exactly() {
    let world = World::new();
    assert_eq!(world.tmt(["learn", "--skill"]).ok(), SKILL);
    assert!(SKILL.len() < 6000, "{} bytes", SKILL.len());
    let references = Path::new(env!("CARGO_MANIFEST_DIR")).join("skills/tmux-team/references");
    for path in fs::read_dir(references).unwrap().map(|it| it.unwrap().path()) {
        let topic = path.file_stem().unwrap().to_str().unwrap();
        assert_eq!(world.tmt(["learn", topic]).ok(), world.read(&path));
        assert!(SKILL.contains(&format!("(references/{topic}.md)")));
    }
    assert!(world.tmt(["learn", "pane"]).output().stderr.contains("panes"));
    world.tmt(["learn"]).fails("JSON_UNSUPPORTED", 1);
}

#[test]
fn the_description_triggers_on_every_incoming_message() {
    let description = SKILL.lines().find_map(|it| it.strip_prefix("description: ")).unwrap();
    for mark in ["<tmt-reply>", "To reply:", "[tmt handoff]", "[talking-stick]", "<pair-msg"] {
        assert!(description.contains(mark), "{mark}");
    }
    // Either would end or break a plain YAML scalar.
    assert!(!description.contains(": ") && !description.contains(" #"));
}
