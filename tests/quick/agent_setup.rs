//! What `install` gives each agent, the two levels of rules, and the skill for tmux-talk.

use std::fs;

use crate::support::{Dig, Json, World, json};

const CLAUDE: &str = ".claude/settings.json";
const QWEN: &str = ".qwen/settings.json";
const KIMI: &str = ".kimi-code/config.toml";

fn checks(world: &World, subject: &str) -> String {
    let report = world.tmt(["doctor", "--json"]).env("PATH", &world.bin).output().json();
    let about = report.list("checks").iter().filter(|it| it.text("subject") == subject);
    about.map(Json::compact).collect()
}

#[test]
fn each_agent_is_set_up_where_its_variable_says_and_leaves_nothing_behind() {
    for (agent, variable, skills, files) in [
        ("claude", "CLAUDE_CONFIG_DIR", "moved/skills", "settings.json settings.json"),
        ("codex", "CODEX_HOME", ".agents/skills", "hooks.json rules/tmt.rules"),
        (
            "gemini",
            "GEMINI_CLI_HOME",
            "moved/.agents/skills",
            ".gemini/settings.json .gemini/policies/tmt.toml",
        ),
        ("copilot", "COPILOT_HOME", "moved/skills", "hooks/tmt.json hooks/tmt-allow.json"),
        ("qwen", "QWEN_HOME", ".agents/skills", "settings.json settings.json"),
        ("kimi", "KIMI_CODE_HOME", ".agents/skills", "config.toml"),
        ("pi", "PI_CODING_AGENT_DIR", ".agents/skills", "extensions/tmt.js"),
    ] {
        let world = World::new();
        let run = |words: &[&str]| world.tmt(words).env(variable, world.at("moved"));
        let result = run(&["install", agent, "--hooks", "--allow"]).json();
        let skill = world.at(skills).join("tmux-team/SKILL.md");
        assert!(skill.is_file(), "{agent}");
        let written: Vec<_> = result.list("settings").iter().map(|it| it.text("path")).collect();
        let expected: Vec<_> = files.split(' ').map(|it| world.at("moved").join(it)).collect();
        assert_eq!(written, expected.iter().map(|it| it.to_str().unwrap()).collect::<Vec<_>>());
        let report = run(&["doctor"]).output().stdout;
        assert!(report.contains(&format!("{agent} has them in {}", written[0])), "{report}");
        run(&["uninstall"]).ok();
        assert!(!skill.exists() && expected.iter().all(|it| !it.exists()), "{agent}");
    }
}

#[test]
fn the_reply_level_permits_answering_alone_and_takes_wider_rules_back() {
    let world = World::new();
    let own = r#"{"permissions": {"allow": ["Bash(tmt list:*)"]}}"#;
    world.write(world.at(CLAUDE), own);
    assert!(checks(&world, "rules").contains("install claude --allow=reply"));
    world.tmt(["install", "all", "--allow"]).ok();
    let excluded = json(&world.read(CLAUDE)).dig("sandbox.excludedCommands").compact();
    assert!(excluded.contains("\"tmt talk:*\"") && !excluded.contains("config"));

    world.tmt(["install", "all", "--allow=reply"]).ok();
    let settings = json(&world.read(CLAUDE));
    let commands = ["tmt", "tmux-team"]
        .map(|name| ["reply", "pending", "learn", "help"].map(|verb| format!("{name} {verb}")));
    let commands = commands.as_flattened();
    let patterns: Vec<_> = commands.iter().map(|line| format!(r#""Bash({line}:*)""#)).collect();
    let narrow = format!(r#"{{"allow":["Bash(tmt list:*)",{}]}}"#, patterns.join(","));
    assert_eq!(settings.dig("permissions").compact(), narrow);
    assert_eq!(settings.keys(""), "permissions hooks");
    let hook = r#"{"PreToolUse":[{"matcher":"Bash","hooks":[{"type":"command","command":"tmt hook claude allow-reply || true"}]}]}"#;
    assert_eq!(settings.dig("hooks").compact(), hook);
    assert_eq!(world.read(".codex/rules/tmt.rules").matches("prefix_rule").count(), commands.len());
    let prefixes: String = commands.iter().map(|line| format!("  \"{line}\",\n")).collect();
    assert!(world.read(".gemini/policies/tmt.toml").contains(&format!("[\n{prefixes}]")));
    assert_eq!(checks(&world, "rules").matches("may answer unasked").count(), 3);
    world.tmt(["uninstall"]).ok();
    assert_eq!(world.read(CLAUDE), own);
}

#[test]
fn a_mistyped_level_installs_nothing() {
    let world = World::new();
    for words in [&["--allow="][..], &["--allow=replies"], &["--allow", "reply"]] {
        world.tmt([&["install"], words].concat()).fails("USAGE_ERROR", 1);
    }
    assert!(!world.at(".agents").exists());
}

#[test]
fn rules_that_let_handoff_spawn_are_a_problem_until_installed_again() {
    let block = |line: &str| format!("# BEGIN tmux-team\n{line}\n# END tmux-team\n");
    for (agent, file, released) in [
        ("claude", CLAUDE, r#"{"permissions": {"allow": ["Bash(tmt handoff:*)"]}}"#.to_owned()),
        (
            "codex",
            ".codex/rules/tmt.rules",
            block(r#"prefix_rule(pattern = ["tmt", "handoff"], decision = "allow")"#),
        ),
        (
            "gemini",
            ".gemini/policies/tmt.toml",
            block("[[rule]]\ncommandPrefix = [\n  \"tmt handoff\",\n]"),
        ),
    ] {
        let world = World::new();
        world.write(world.at(file), released);
        let found = checks(&world, "rules");
        assert!(
            found.contains("problem") && found.contains(&format!("{agent} --allow`")),
            "{found}"
        );
        world.tmt(["install", agent, "--allow"]).ok();
        assert!(world.read(file).contains("--spawn"));
        assert!(checks(&world, "rules").contains(&format!("{agent} has them")));
    }
}

/// Whether the hook that `agent` runs at this level approves the command.
fn is_approved(world: &World, agent: &str, word: &str, command: &str) -> bool {
    let input = format!(r#"{{"command":{}}}"#, Json::from(command).compact());
    let (request, approval) = match agent {
        "copilot" => {
            (format!(r#"{{"toolName":"bash","toolInput":{input}}}"#), r#"{"behavior":"allow"}"#)
        }
        "claude" => (
            format!(r#"{{"tool_name":"Bash","tool_input":{input}}}"#),
            r#"{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"allow"}}"#,
        ),
        _ => (
            format!(r#"{{"tool_name":"run_shell_command","tool_input":{input}}}"#),
            r#"{"hookSpecificOutput":{"hookEventName":"PermissionRequest","decision":{"behavior":"allow"}}}"#,
        ),
    };
    let printed = world.tmt(["hook", agent, word]).stdin(request).ok();
    assert!(printed.is_empty() || json(&printed).compact() == approval, "{printed}");
    !printed.is_empty()
}

#[test]
fn the_approving_hook_passes_one_plain_allowed_command() {
    ["claude", "copilot", "qwen"].into_iter().for_each(passes_one_plain_allowed_command);
}

#[test]
fn only_claude_may_answer_in_a_here_document_and_only_in_a_quoted_one() {
    let world = World::new();
    let approves = |agent, rest: &str| {
        is_approved(&world, agent, "allow-reply", &format!("tmt reply a --stdin {rest}"))
    };
    let quoted = "<<'END'\n# {\"$(ls)\"}\n END\nEND\n";
    assert!(
        approves("claude", quoted) && !approves("qwen", quoted) && !approves("copilot", quoted)
    );
    for rest in [
        "<<END\n$(ls)\nEND",
        "<<'END'\nEND\nls\nEND",
        "<<'END'\nEND\nls",
        "<<'END' >f\nEND",
        "; ls <<'END'\nEND",
        "' <<'END'\n'; ls\nEND",
        "# <<'END'\nls\nEND",
        "<<'A' <<'B'\nA\nB",
        "<<'END'\nopen",
    ] {
        assert!(!approves("claude", rest), "{rest}");
    }
}

#[test]
fn qwens_hook_leaves_what_its_user_wants_to_be_asked_about() {
    let world = World::new();
    let asking = |rule: &str| format!(r#"{{"permissions": {{"ask": ["{rule}"]}}}}"#);
    world.write(world.at(QWEN), asking("Bash(tmt talk *)"));
    world.write(QWEN, asking("Bash(tmt tell:*)"));
    let approves = |command| is_approved(&world, "qwen", "allow", command);
    assert_eq!(["tmt 'talk' a", "tmt tell a", "tmt reply a"].map(approves), [false, false, true]);
    world.write(QWEN, asking("Bash"));
    assert!(!approves("tmt reply a"));
}

#[test]
fn qwens_patterns_are_a_problem_until_a_hook_takes_their_place() {
    let world = World::new();
    let released =
        r#"{"permissions": {"allow": ["Bash(ls *)", "Bash(tmt reply *)", "Bash(tt wait *)"]}}"#;
    world.write(world.at(QWEN), released);
    let found = checks(&world, "rules");
    assert!(found.contains("problem") && found.contains("run any command"), "{found}");
    world.tmt(["install", "qwen", "--allow=reply"]).ok();
    let settings = json(&world.read(world.at(QWEN)));
    assert_eq!(settings.dig("permissions").compact(), r#"{"allow":["Bash(ls *)"]}"#);
    let hook = settings.text("hooks.PermissionRequest.0.hooks.0.command");
    assert_eq!(hook, "tmt hook qwen allow-reply || true");
    assert!(checks(&world, "rules").contains("qwen may answer unasked"));
    world.tmt(["uninstall"]).ok();
    assert_eq!(world.read(world.at(QWEN)), r#"{"permissions": {"allow": ["Bash(ls *)"]}}"#);
}

#[test]
fn a_plain_install_replaces_qwens_patterns_at_the_level_that_they_had() {
    for (pattern, word) in [("Bash(tmt reply *)", "allow-reply"), ("Bash(tmt ask *)", "allow")] {
        let world = World::new();
        world.write(world.at(QWEN), format!(r#"{{"permissions": {{"allow": ["{pattern}"]}}}}"#));
        world.tmt(["install"]).ok();
        let settings = json(&world.read(world.at(QWEN)));
        assert_eq!(settings.get("permissions"), None);
        let hook = settings.text("hooks.PermissionRequest.0.hooks.0.command");
        assert_eq!(hook, format!("tmt hook qwen {word} || true"));
    }
}

fn passes_one_plain_allowed_command(agent: &str) {
    let world = World::new();
    let approves = |word: &str, command: &str| is_approved(&world, agent, word, command);
    for reading in ["tmt pending", "tmt pending a --receipt b --part 2", "tmt help ask"] {
        assert!(approves("allow-reply", reading), "{reading}");
    }
    for reply in ["tmt reply a --message 'b;\n$(c)'", r#"tmt reply a 'it'"'"'s' 'it'\''s'"#] {
        assert!(approves("allow-reply", reply) && approves("allow", reply), "{reply}");
    }
    for wider in ["tmt talk a \"b c\"", "tmt result a", "tt room list", "tmt handoff a b"] {
        assert!(!approves("allow-reply", wider) && approves("allow", wider), "{wider}");
    }
    for rest in [
        "; ls",
        " && ls",
        "\nls",
        " | ls",
        " > f",
        " $(ls)",
        " \"`ls`\"",
        " *",
        " 'open",
        " '\u{3}ls\n'",
        " \\\nls",
    ] {
        assert!(!approves("allow", &format!("tmt reply a{rest}")), "{rest}");
    }
    for verb in
        ["spawn", "run", "up", "resume", "stop", "down", "type", "replyx", "handoff a --sp'awn'"]
    {
        assert!(!approves("allow", &format!("tmt {verb} a")), "{verb}");
    }
    world.script("tt", "echo another program");
    for other in ["", "./tmt reply", "A=1 tmt reply", "tt wait"] {
        assert!(!approves("allow", other), "{other}");
    }
}

#[test]
fn toml_settings_keep_every_other_byte() {
    let usual = "model = \"x\"\n\n[[hooks]]\nevent = \"Stop\"\ncommand = \"say done\" # mine\n";
    let windows = format!("\u{feff}{}", usual.replace('\n', "\r\n"));
    for original in [usual, usual.trim_end(), &windows, ""] {
        let world = World::new();
        world.write(world.at(KIMI), original);
        world.tmt(["install", "kimi", "--hooks"]).ok();
        assert!(world.read(KIMI).starts_with(original));
        assert!(world.read(KIMI).contains("\ncommand = \"tmt hook kimi stop || true\""));
        assert!(!world.tmt(["install", "kimi", "--hooks"]).json().flag("settings.0.changed"));
        world.tmt(["uninstall", "kimi"]).ok();
        assert_eq!(world.read(KIMI), original);
    }
}

#[test]
fn toml_hooks_are_found_after_a_rewrite_and_an_inline_list_is_refused() {
    let world = World::new();
    let rewritten =
        "[[ hooks ]]\ncommand='/old/tmt hook kimi stop || true'\nevent='Stop'\n# next\n[a]\n";
    world.write(world.at(KIMI), rewritten);
    assert!(checks(&world, "hooks").contains("not those of this installation"));
    world.tmt(["uninstall", "kimi"]).ok();
    assert_eq!(world.read(KIMI), "# next\n[a]\n");

    world.write(world.at(KIMI), "hooks = []\n");
    let refusal = world.tmt(["install", "kimi", "--hooks"]).fails("ERROR", 1);
    assert!(refusal.text("error.message").contains("inline list"));
    assert_eq!(world.read(KIMI), "hooks = []\n");
}

#[test]
fn the_tmux_talk_skill_has_the_program_where_that_tool_had_it() {
    let world = World::new();
    let (skill, program) =
        (".claude/skills/tmux-talk/SKILL.md", ".claude/skills/tmux-talk/bin/tmux-talk");
    world.write(world.at(skill), "the original");
    world.tmt(["install", "claude", "--tmux-talk"]).fails("ERROR", 1);
    world.tmt(["install", "codex", "--tmux-talk"]).fails("USAGE_ERROR", 1);
    world.tmt(["uninstall"]).ok();
    let result = world.tmt(["install", "claude", "--tmux-talk", "--force"]).json();
    assert_eq!(
        world.read(format!("{}/SKILL.md", result.text("installed.1.backup"))),
        "the original"
    );
    assert!(world.read(skill).starts_with("---\nname: tmux-talk\n"));
    world.idle_pane();
    assert!(world.run(world.at(program).to_str().unwrap(), ["list"]).ok().contains("cmd="));

    fs::remove_file(world.at(program)).unwrap();
    assert!(checks(&world, "skill").contains("install claude --tmux-talk"));
    world.tmt(["install", "claude", "--tmux-talk"]).ok();
    assert!(world.at(program).exists());
    world.tmt(["uninstall"]).ok();
    assert!(!world.at(skill).exists());
}
