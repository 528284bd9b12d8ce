//! `install --hooks`, `install --allow` and their undoing, on settings files as people keep them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use tmt::cmd::table::Command;

use crate::support::{self, Dig, Json, Rng, World, json};

const CLAUDE: &str = ".claude/settings.json";
const GEMINI: &str = ".gemini/settings.json";
const CODEX_RULES: &str = ".codex/rules/tmt.rules";
const GEMINI_RULES: &str = ".gemini/policies/tmt.toml";
const BOTH: [&str; 4] = ["install", "claude", "--hooks", "--allow"];
const SETTINGS: &str = r#"{
    "env": {"KEY": "s\u00e9cret", "N": 1.50},
    "permissions": {
        "allow": ["Bash(ls:*)", "Bash(tmt reply:*)"]
    },
    "hooks": {
        "Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]
    }
}
"#;

fn is_subsequence(part: &str, whole: &str) -> bool {
    let mut rest = whole.chars();
    part.chars().all(|c| rest.any(|it| it == c))
}

fn claude_rules(world: &World) -> Vec<String> {
    let settings = json(&world.read(CLAUDE));
    settings.list("permissions.allow").iter().map(|it| it.text("").to_owned()).collect()
}

#[test]
fn each_agent_gets_its_own_events() {
    let world = World::new();
    fs::create_dir(world.at(".grok")).unwrap();
    let result = world.tmt(["install", "all", "--hooks"]).json();
    assert_eq!(result.keys("settings.0"), "agent kind path changed");
    for (file, events) in [
        (CLAUDE, "SessionStart Stop SessionEnd"),
        (".codex/hooks.json", "SessionStart UserPromptSubmit Stop Interrupt SessionEnd"),
        (GEMINI, "SessionStart AfterAgent SessionEnd"),
        (".grok/hooks/tmt.json", "SessionStart PostToolUse Stop SessionEnd"),
    ] {
        let settings = json(&world.read(file));
        assert_eq!(
            (settings.keys("").as_str(), settings.keys("hooks").as_str()),
            ("hooks", events)
        );
    }
    let handler = json(&world.read(GEMINI)).dig("hooks.AfterAgent.0.hooks.0").compact();
    assert_eq!(handler, r#"{"type":"command","command":"tmt hook gemini stop || true"}"#);
}

#[test]
fn files_that_we_made_are_removed_again() {
    let world = World::new();
    world.tmt(["install", "all", "--hooks"]).ok();
    let result = world.tmt(["install", "all", "--hooks", "--allow"]).json();
    assert!(result.text("notice").contains("run any command as you"));
    world.tmt(["uninstall"]).ok();
    for entry in result.list("settings") {
        assert!(!fs::exists(entry.text("path")).unwrap(), "{entry:?}");
    }
}

#[test]
fn everything_else_stays_byte_for_byte_and_is_restored() {
    for original in [
        SETTINGS.to_owned(),
        format!("\u{feff}{}", SETTINGS.replace('\n', "\r\n").replace("    ", "\t")),
        json(SETTINGS).compact(),
        r#"{"hooks": { }, "permissions": {"allow": [ ]}}"#.into(),
        r#"{"hooks": {"Stop": []}, "hooks": {}}"#.into(),
        "{}".into(),
        String::new(),
    ] {
        let world = World::new();
        world.write(world.at(CLAUDE), &original);
        let result = world.tmt(BOTH).json();
        assert_eq!(world.read(result.text("settings.0.backup")), original);
        let edited = world.read(CLAUDE);
        assert!(is_subsequence(&original, &edited), "{edited}");
        assert!(!original.contains('\r') || !edited.replace("\r\n", "").contains('\n'));

        let again = world.tmt(BOTH).json();
        assert!(again.list("settings").iter().all(|it| it.keys("") == "agent kind path changed"));
        assert!(again.list("settings").iter().all(|it| !it.flag("changed")));
        assert_eq!(world.read(CLAUDE), edited);

        world.tmt(["uninstall", "--allow"]).ok();
        assert!(
            world.read(CLAUDE).contains("tmt hook") && !world.read(CLAUDE).contains("tmt talk")
        );
        world.tmt(["uninstall"]).ok();
        assert_eq!(world.read(CLAUDE), original);
    }
}

#[test]
fn later_edits_by_the_user_survive_even_inside_our_group() {
    let world = World::new();
    world.tmt(BOTH).ok();
    let ours = r#""command": "tmt hook claude stop || true""#;
    let edited = world.read(CLAUDE).replacen('{', r#"{"model": "x","#, 1);
    world.write(
        world.at(CLAUDE),
        edited.replace(ours, &format!(r#"{ours}}}, {{"command": "mine""#)),
    );
    assert!(!world.tmt(BOTH).json().flag("settings.0.changed"));
    world.tmt(["uninstall"]).ok();
    let left = r#"{"model":"x","hooks":{"Stop":[{"hooks":[{"command":"mine"}]}]}}"#;
    assert_eq!(json(&world.read(CLAUDE)).compact(), left);
}

#[test]
fn uninstall_needs_no_record_of_the_install() {
    let world = World::new();
    world.write(world.at(CLAUDE), "{\"model\": \"x\"}\n");
    world.tmt(BOTH).ok();
    fs::remove_dir_all(&world.state).unwrap();
    world.tmt(["uninstall"]).ok();
    assert_eq!(world.read(CLAUDE), "{\"model\": \"x\"}\n");
}

#[test]
fn rules_that_the_user_wrote_stay_whenever_they_were_written() {
    let with_rule = |text: &str| text.replacen("[\"", "[\"Bash(tmt ask:*)\", \"", 1);
    let first = r#"{"permissions": {"allow": ["Bash(tmt reply:*)"]}}"#;
    for installed in [&["install", "claude"][..], &BOTH[..3], &["install", "--allow=reply"]] {
        let world = World::new();
        world.write(world.at(CLAUDE), first);
        world.tmt(installed).ok();
        world.write(world.at(CLAUDE), with_rule(&world.read(CLAUDE)));
        for level in ["--allow", "--allow=reply"] {
            world.tmt(["uninstall"]).ok();
            assert_eq!(world.read(CLAUDE), with_rule(first), "{installed:?}");
            world.tmt(["install", "claude", level]).ok();
        }
    }
}

#[test]
fn the_rules_that_a_release_added_are_told_by_its_backup() {
    let world = World::new();
    let rules = |list: &str| format!(r#"{{"permissions": {{"allow": [{list}]}}}}"#);
    let own = rules(r#""Bash(tmt ask:*)""#);
    let backup = world.write("backup", &own);
    let path = world.write(world.at(CLAUDE), rules(r#""Bash(tmt ask:*)", "Bash(tmt reply:*)""#));
    let record = format!(r#"{{{path:?}: {{"backup": {backup:?}, "open": true}}}}"#);
    tmt::sys::files::create_private_dir(&world.state).unwrap();
    world.write(world.state.join("agent-settings.json"), record);
    world.tmt(["install", "claude", "--allow=reply"]).ok();
    world.tmt(["uninstall"]).ok();
    assert_eq!(world.read(CLAUDE), own);
}

#[test]
fn a_hard_link_stays_one() {
    let world = World::new();
    let (path, other) = (world.write(world.at(CLAUDE), SETTINGS), world.work.join("dotfile"));
    fs::hard_link(path, &other).unwrap();
    world.tmt(BOTH).ok();
    assert!(world.read(&other).contains("tmt hook") && world.read(&other) == world.read(CLAUDE));
    world.tmt(["uninstall"]).ok();
    assert_eq!([world.read(&other), world.read(CLAUDE)], [SETTINGS; 2]);
}

#[test]
fn a_link_into_dotfiles_keeps_its_target_mode_and_comments() {
    let world = World::new();
    let original = "{\n  // mine\n  \"a\": 1 // too\n  /* and this */\n}\n";
    let real = world.write("dotfiles/gemini.json", original);
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(world.at(".gemini")).unwrap();
    symlink(&real, world.at(GEMINI)).unwrap();
    let backup = world.tmt(["install", "gemini", "--hooks"]).json();
    let mode = |path: &str| fs::metadata(world.at(path)).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(GEMINI), mode(backup.text("settings.0.backup"))), (0o640, 0o600));
    assert!(world.at(GEMINI).is_symlink() && world.read(&real).contains("AfterAgent"));
    assert_eq!(fs::read_dir(world.work.join("dotfiles")).unwrap().count(), 1);
    world.tmt(["uninstall"]).ok();
    assert!(world.at(GEMINI).is_symlink());
    assert_eq!(world.read(&real), original);
}

#[test]
fn a_file_that_cannot_be_understood_is_named_and_left_alone() {
    for (content, cause) in [
        (&b"{\n  \"a\": 1,\n}"[..], "line 3"),
        (b"{\"hooks\": []}", "`hooks.SessionStart` is not a list"),
        (b"[]", "is not a list"),
        (b"\xff\xfe{\0}\0", "UTF-8"),
    ] {
        let world = World::new();
        let path = world.write(world.at(CLAUDE), content);
        let refusal = world.tmt(BOTH).fails("ERROR", 1);
        let message = refusal.text("error.message");
        assert!(message.contains(CLAUDE) && message.contains(cause), "{message}");
        assert_eq!(fs::read(path).unwrap(), content);
    }
}

#[test]
fn one_broken_file_does_not_keep_other_rules_in_force() {
    let world = World::new();
    world.tmt(["install", "all", "--allow"]).ok();
    world.write(world.at(CLAUDE), "{");
    world.tmt(["uninstall"]).fails("ERROR", 1);
    assert!(!world.at(CODEX_RULES).exists() && !world.at(GEMINI_RULES).exists());
}

#[test]
fn broken_files_are_all_named_and_the_other_agents_are_set_up() {
    let (world, qwen) = (World::new(), ".qwen/settings.json");
    world.write(world.at(CLAUDE), "{,}");
    world.write(world.at(GEMINI), "{,}");
    world.write(world.at(qwen), r#"{"permissions": {"allow": ["Bash(tmt reply *)"]}}"#);
    let refusal = world.tmt(["install", "all", "--allow=ask"]).fails("ERROR", 1);
    let message = refusal.text("error.message");
    assert!(message.contains(CLAUDE) && message.contains(GEMINI), "{message}");
    assert!(world.at(CODEX_RULES).exists());
    assert!(!world.read(qwen).contains("Bash(tmt reply *)"), "{}", world.read(qwen));
}

#[test]
fn mutated_settings_are_refused_untouched_or_restored_exactly() {
    let (world, mut rng, mut accepted) = (World::new(), Rng::new(4), 0);
    for _ in 0..support::rounds(60) {
        let content = rng.mutate_bytes(SETTINGS.as_bytes());
        let path = world.write(world.at(CLAUDE), &content);
        let outcome = world.tmt(["install", "claude", "--hooks"]).output();
        if outcome.status == 0 {
            accepted += 1;
            assert!(Json::parse(&world.read(CLAUDE)).unwrap().find("hooks.SessionEnd.0").is_some());
            world.tmt(["uninstall", "claude"]).ok();
        } else {
            assert_eq!(outcome.status, 1, "{outcome:?}");
        }
        assert!(fs::read(path).unwrap() == content, "{}", String::from_utf8_lossy(&content));
    }
    assert!(accepted > 3, "only {accepted} mutants were valid");
}

#[test]
fn installs_at_the_same_time_lose_nothing() {
    let world = World::new();
    let options = ["--hooks", "--allow"].repeat(3);
    let runs: Vec<_> =
        options.iter().map(|it| world.tmt(["install", "claude", it]).spawn()).collect();
    runs.into_iter().for_each(|run| drop(run.wait().ok()));
    for once in ["tmt hook claude stop", "Bash(tmt talk:*)"] {
        assert_eq!(world.read(CLAUDE).matches(once).count(), 1, "{once}");
    }
}

#[test]
fn a_hook_off_the_path_has_a_quoted_path_and_is_replaced_when_that_changes() {
    let world = World::new();
    let program = world.install_under("it's $here");
    world.run(&program, ["install", "claude", "--hooks"]).ok();
    let settings = json(&world.read(CLAUDE));
    let command = settings.text("hooks.Stop.0.hooks.0.command");
    let asked = command.replace("hook claude stop", "--version");
    assert_eq!(world.run("sh", ["-c", &asked]).ok(), world.tmt(["--version"]).ok());
    fs::remove_file(program).unwrap();
    world.run("sh", ["-c", command]).ok();

    world.tmt(["install", "claude", "--hooks"]).ok();
    assert_eq!(json(&world.read(CLAUDE)).list("hooks.Stop").len(), 1);
    assert!(!world.read(CLAUDE).contains("$here"));
}

#[test]
fn no_rule_is_the_start_of_a_withheld_command() {
    let world = World::new();
    world.tmt(["install", "all", "--allow"]).ok();
    let rules = claude_rules(&world);
    let prefixes: Vec<_> =
        rules.iter().map(|it| &it["Bash(".len()..it.len() - ":*)".len()]).collect();
    for name in tmt::setup::allow::NAMES {
        assert!(prefixes.iter().any(|it| it.starts_with(&format!("{name} "))), "{name}");
        for rest in ["type", "install", "uninstall", "upgrade", "self-update", "config", "--json"] {
            for line in [format!("{name} {rest} x"), format!("{name} room {rest} x")] {
                assert!(!prefixes.iter().any(|it| line.starts_with(it)), "{line}");
            }
        }
    }
    assert!(!prefixes.contains(&"ccmux send") && prefixes.contains(&"tmux-talk send"));
    let (codex, gemini) = (world.read(CODEX_RULES), world.read(GEMINI_RULES));
    for prefix in &prefixes {
        assert!(codex.contains(&format!("pattern = [\"{}\"]", prefix.replace(' ', "\", \""))));
        assert!(gemini.contains(&format!("\n  \"{prefix}\",")));
    }
    assert_eq!(codex.matches("decision = \"allow\"").count(), prefixes.len());
    assert_eq!(gemini.matches("\n  \"").count(), prefixes.len());
}

#[test]
fn rules_name_only_what_runs_this_program() {
    let world = World::new();
    world.script("tt", "echo another program");
    fs::remove_file(world.bin.join("ccmux")).unwrap();
    world.tmt(["install", "all", "--allow"]).env("PATH", &world.bin).ok();
    assert!(!claude_rules(&world).iter().any(|it| it.contains("(tt ") || it.contains("ccmux")));
    let pinned =
        format!("host_executable(name = \"tmt\", paths = [\"{}/tmt\"", world.bin.display());
    assert!(world.read(CODEX_RULES).contains(&pinned));

    let hidden = world.install_under("behind");
    let refusal = world.run(&hidden, ["install", "claude", "--allow"]).fails("ERROR", 1);
    assert!(refusal.text("error.message").contains("which is not this program"));
}

#[test]
fn a_rules_file_of_the_users_own_keeps_its_lines() {
    for own in ["prefix_rule(pattern = [\"ls\"])", "# mine\r\n", "# mine\r"] {
        let world = World::new();
        world.write(world.at(CODEX_RULES), own);
        world.tmt(["install", "codex", "--allow"]).ok();
        assert!(world.read(CODEX_RULES).starts_with(own));
        assert!(world.read(CODEX_RULES).contains("\n# BEGIN"));
        assert!(!world.tmt(["install", "codex", "--allow"]).json().flag("settings.0.changed"));
        world.tmt(["uninstall", "codex"]).ok();
        assert_eq!(world.read(CODEX_RULES), own);
    }
}

/// Every way to spell a command after these words, as far as the rules tell them apart.
fn unruled(commands: &[&Command], before: &str, allowed: &mut Vec<String>) -> Vec<String> {
    let mut left = Vec::new();
    for command in commands.iter().filter(|it| !it.hidden) {
        for name in [command.name].iter().chain(command.aliases) {
            let words = format!("{before}{name}");
            let is_split = allowed.iter().any(|it| it.starts_with(&format!("{words} ")));
            match allowed.iter().position(|it| *it == words) {
                Some(index) => drop(allowed.remove(index)),
                None if is_split => {
                    left.extend(unruled(command.subcommands, &(words + " "), allowed))
                }
                None => left.push(words),
            }
        }
    }
    left
}

#[test]
fn every_command_is_either_allowed_or_withheld_on_purpose() {
    for (name, withheld) in [
        (
            "tmt",
            "completion, config, down, focus, import, init, install, mcp, resume, room chat, \
             room instructions edit, room instructions reset, room instructions update, \
             room remove, run, spawn, stop, type, uninstall, up, upgrade",
        ),
        (
            "tt",
            "chat, install, instructions edit, instructions reset, instructions update, \
             room remove, uninstall",
        ),
        ("ccmux", "send"),
        ("tmux-talk", ""),
    ] {
        let dialect = tmt::cli::dialect::named(name.as_ref()).unwrap_or(&tmt::cli::NATIVE);
        let mut allowed = tmt::setup::allow::verbs(name);
        let mut left = unruled(&dialect.commands().collect::<Vec<_>>(), "", &mut allowed);
        left.sort();
        assert_eq!(left.join(", "), withheld, "decide in src/setup/allow.rs");
        assert_eq!(allowed, [""; 0], "{name} has no such commands");
    }
}

#[test]
fn the_file_of_claudes_servers_is_edited_under_claudes_own_lock() {
    let (world, servers) = (World::new(), ".claude.json");
    let lock = world.at(".claude.json.lock");
    world.write(world.at(servers), "{}");
    fs::create_dir(&lock).unwrap();
    let installing = world.tmt(["install", "claude", "--allow=ask"]).spawn();
    // The rules come just before the server. A running Claude Code then writes what it had read.
    support::until("the rules are written", || world.at(CLAUDE).exists());
    world.write(world.at(servers), r#"{"numStartups": 2}"#);
    fs::remove_dir(&lock).unwrap();
    installing.wait().ok();
    let both = world.read(servers);
    assert!(both.contains("numStartups") && both.contains("mcpServers"), "{both}");
    assert!(!lock.exists());

    // One that was abandoned is taken over.
    fs::create_dir(&lock).unwrap();
    world.tmt(["uninstall", "claude"]).ok();
    assert!(!world.read(servers).contains("mcpServers") && !lock.exists());
}
