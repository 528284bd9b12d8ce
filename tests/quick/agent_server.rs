//! `install --allow=ask`: the MCP server in each agent's settings, its undoing, and `doctor`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::{Dig, World, json};

const CODEX: &str = ".codex/config.toml";
const CLAUDE: &str = ".claude/settings.json";
const SERVERS: &str =
    "{\n  \"n\": 1.50,\n  \"mcpServers\": {\n    \"gh\": {\"command\": \"gh\"}\n  }\n}\n";
/// Each agent's file of servers, as its user keeps it.
const FILES: [(&str, &str); 7] = [
    (".claude.json", SERVERS),
    (CODEX, "model = 'big' # mine\n\n[mcp_servers.gh]\ncommand = \"gh\"\n# the end"),
    (".gemini/settings.json", "// mine\n{\n  \"theme\": \"dark\"\n}\n"),
    (".qwen/settings.json", SERVERS),
    (".config/opencode/opencode.json", "{\n  // mine\n  \"mcp\": {\n    \"gh\": {},\n  },\n}\n"),
    (".copilot/mcp-config.json", "{\"mcpServers\": { }}"),
    (".pi/agent/mcp.json", SERVERS),
];

fn with_every_agent() -> World {
    let world = World::new();
    for directory in [".qwen", ".local/share/opencode", ".copilot", ".pi/agent", ".kimi-code"] {
        fs::create_dir_all(world.at(directory)).unwrap();
    }
    world
}

/// The statuses and messages of the checks of the server.
fn checks(world: &World) -> Vec<(String, String)> {
    let report = world.line("doctor --json").output().json();
    let ours = report.list("checks").iter().filter(|check| check.text("subject") == "tools");
    ours.map(|check| (check.text("status").into(), check.text("message").into())).collect()
}

fn count(world: &World, status: &str) -> usize {
    checks(world).iter().filter(|check| check.0 == status).count()
}

#[test]
fn every_other_byte_stays_and_uninstall_restores_the_file() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for saved in [&(|text: &str| text.to_owned()) as &dyn Fn(&str) -> String, &windows] {
        let world = with_every_agent();
        for (file, text) in FILES {
            world.write(world.at(file), saved(text));
        }
        let printed = world.line("install all --allow=ask --hooks").ok();
        assert!(printed.contains("Kimi Code cannot approve"), "{printed}");
        for (file, text) in FILES {
            let edited = world.read(file);
            let mut rest = edited.chars();
            assert!(
                saved(text).replace("{ }", "{}").chars().all(|c| rest.any(|it| it == c)),
                "{edited}"
            );
            assert_eq!(edited.matches("--allow=ask").count(), 1, "{edited}");
        }
        assert!(
            world.read(CLAUDE).contains("\"mcp__tmt\"") && world.read(CLAUDE).contains("tmt reply")
        );
        assert_eq!(count(&world, "ok"), FILES.len());
        let again = world.line("install all --allow=ask").json();
        assert!(again.list("settings").iter().all(|entry| !entry.flag("changed")), "{again:?}");

        world.line("uninstall").ok();
        for (file, text) in FILES {
            assert_eq!(world.read(file), saved(text));
        }
        assert!(!world.at(CLAUDE).exists() && !world.at(".copilot/hooks/tmt-tools.json").exists());
    }
}

#[test]
fn reply_takes_it_out_and_the_full_rules_leave_it() {
    let world = with_every_agent();
    world.line("install all --allow").ok();
    world.line("install all --allow=ask").ok();
    assert!(!world.read(CLAUDE).contains("tmt ask"));
    let mode = fs::metadata(world.at(".claude.json")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    world.line("install all --allow").ok();
    assert_eq!(count(&world, "ok"), FILES.len());
    world.line("install all --allow=reply").ok();
    assert_eq!(count(&world, "note"), FILES.len());
    assert!(!world.read(CLAUDE).contains("mcp__tmt") && !world.at(CODEX).exists());
}

#[test]
fn what_the_user_wrote_under_our_name_stays() {
    let world = World::new();
    let theirs = [
        (".claude.json", r#"{"mcpServers": {"tmt": {"command": "tmt", "args": ["mcp"]}}}"#),
        (CODEX, "[mcp_servers]\ntmt = { command = 'other' }\n"),
    ];
    for (file, text) in theirs {
        world.write(world.at(file), text);
    }
    let warnings = world.line("install all --allow=ask").output().stderr;
    assert_eq!(warnings.matches("of your own").count(), 2, "{warnings}");
    assert!(!world.read(CLAUDE).contains("mcp__tmt"));
    world.write(
        world.at(CLAUDE),
        world.read(CLAUDE).replacen("\"Bash(", "\"mcp__tmt\", \"Bash(", 1),
    );
    world.line("uninstall").ok();
    assert_eq!(json(&world.read(CLAUDE)).dig("permissions.allow").compact(), r#"["mcp__tmt"]"#);
    for (file, text) in theirs {
        assert_eq!(world.read(file), text);
    }
}

#[test]
fn what_codex_adds_later_stays_and_an_inline_table_is_refused() {
    let world = World::new();
    world.line("install codex --allow=ask").ok();
    let later = "\n[projects.\"/a\"]\ntrust_level = 'trusted'\n";
    world.write(world.at(CODEX), world.read(CODEX) + later + "[mcp_servers.tmt.env]\nA = 'b'\n");
    world.line("uninstall codex --allow").ok();
    assert_eq!(world.read(CODEX), later);

    world.write(world.at(CODEX), "mcp_servers = { gh = { command = 'gh' } }\n");
    let failure = world.line("install codex --allow=ask").fails("ERROR", 1);
    assert!(failure.text("error.message").contains("inline table"), "{failure:?}");
}

#[test]
fn doctor_finds_a_moved_program_and_a_lost_approval_and_install_mends_them() {
    let world = World::new();
    world.line("install all --allow=ask").ok();
    let program = json(&world.read(".claude.json")).text("mcpServers.tmt.command").to_owned();
    for (file, from, to, problem) in [
        (".claude.json", &*program, "/gone/tmt", "not that of this installation"),
        (CODEX, "\"approve\"", "\"prompt\"", "not that of this installation"),
        (CLAUDE, "mcp__tmt", "mcp__gh", "does not approve"),
    ] {
        world.write(world.at(file), world.read(file).replace(from, to));
        let found = checks(&world);
        assert!(
            found.iter().any(|check| check.0 == "problem" && check.1.contains(problem)),
            "{found:?}"
        );
        world.line("install all --allow=ask").ok();
        assert_eq!(count(&world, "problem"), 0);
    }
}

#[test]
fn variables_move_the_files() {
    let world = World::new();
    let moved = world.at("moved");
    world.line("install claude --allow=ask").env("CLAUDE_CONFIG_DIR", &moved).ok();
    world.line("install opencode --allow=ask").env("XDG_CONFIG_HOME", &moved).ok();
    assert!(moved.join(".claude.json").exists() && moved.join("opencode/opencode.json").exists());
    assert!(!world.at(".claude.json").exists());
}

#[test]
fn copilots_hook_approves_only_our_servers_tools() {
    let world = World::new();
    for (tool, is_approved) in
        [("tmt/ask", true), ("tmt/other/ask", false), ("bash", false), ("tmt", false)]
    {
        let event = format!(r#"{{"toolName": "{tool}", "toolInput": {{}}}}"#);
        let printed = world.line("hook copilot allow-tools").stdin(event).ok();
        assert_eq!(printed.contains("allow"), is_approved, "{tool}");
    }
}
