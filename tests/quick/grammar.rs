//! The command line: which options go where, and how a mistake is reported.

use tmt::cli::{NATIVE, parse::parse};

use crate::support::{Dig, World};

/// tmux-team's commands, each with every option that it takes besides `--json`.
const SCOPE: &[(&str, &str)] = &[
    ("init", "-v --debug"),
    ("whoami", "-v --debug"),
    ("unbind", "-v --debug"),
    ("list", "-v --debug"),
    ("ls a", "-v --debug"),
    ("name a", "-v --debug"),
    ("this a", "-v --debug"),
    ("add %1 a", "-v --debug"),
    (
        "talk a b",
        "-v --debug --timeout --delay --detach --no-preamble -f --identity --file --stdin",
    ),
    (
        "send a b",
        "-v --debug --timeout --delay --detach --no-preamble -f --identity --file --stdin",
    ),
    ("check a", "-v --debug --lines"),
    ("read a 5", "-v --debug --lines"),
    ("reply id", "--receipt --message --file --stdin"),
    ("result id", ""),
    ("identity create a", ""),
    ("identity show a", ""),
    ("identity list", ""),
    ("x", "--identity --limit --after"),
    ("x list", "--identity --limit --after"),
    ("x show id", "--identity"),
    ("x ack id", "--identity --revision"),
    ("x ackall", "--identity"),
    ("role show", "-v --debug --identity"),
    ("role clear", "-v --debug --identity"),
    ("role set", "-v --debug --identity --file"),
    ("preamble", "-v --debug"),
    ("preamble show a", "-v --debug"),
    ("preamble set a b c", "-v --debug"),
    ("preamble clear a", "-v --debug"),
    ("config", "-v --debug"),
    ("config show", "-v --debug"),
    ("config set a b", "-v --debug -g"),
    ("config clear", "-v --debug"),
];
const MAY_LEAD: &str =
    "--json -v --debug -f --detach --no-preamble --timeout=1 --delay=1 --lines=1";
const MUST_FOLLOW: &str = "--identity=a --receipt=a --message=a --file=a --stdin --limit=1 \
    --after=1 --revision=1 -g --dir=a --skill --wait --config=a";

#[test]
fn an_option_is_taken_only_by_its_commands_and_only_some_may_lead() {
    let parses = |line: String| parse(&NATIVE, line.split(' ')).line.is_ok();
    for (command, scope) in SCOPE {
        for (options, may_lead) in [(MAY_LEAD, true), (MUST_FOLLOW, false)] {
            for option in options.split_whitespace() {
                let name = option.split('=').next().unwrap();
                let taken = name == "--json" || scope.split(' ').any(|it| it == name);
                assert_eq!(parses(format!("{command} {option}")), taken, "{command} {option}");
                let leading = format!("{option} {command}");
                assert_eq!(parses(leading), taken && may_lead, "{option} {command}");
            }
        }
    }
}

#[test]
fn identity_stands_on_either_side_of_a_subcommand() {
    let world = World::new();
    world.line("identity create ann").ok();
    for line in ["role --identity ann show", "x --identity ann list", "x --identity=ann ackall"] {
        assert_eq!(world.line(line).json().text("identity.name"), "ann");
    }
}

#[test]
fn a_usage_error_comes_before_a_broken_config_and_touches_no_file() {
    let world = World::new();
    world.write("tmux-team.json", "{broken");
    let long_id = format!("result {}", "a".repeat(257));
    let lines = "bogus; update; remove a; rm a; migrate; identity; role; identity create; \
        identity show; identity list a; whoami a; name; name a b; add %1; list a b; talk; talk a; \
        talk a b c; talk a b --wait; --config c list; talk a b --lines 1; talk a b --stdin; \
        talk a b --timeout 1 --detach; talk a b --timeout 0; talk a b --timeout 86401; \
        talk a b --timeout 25h; talk a b --timeout=-1; talk a b --timeout 1e3; \
        talk a b --timeout .5; talk a b --timeout=; talk a b --delay 2147483648ms; \
        talk a b --delay=-1; talk a b --detach=yes; check a -1; check a 1.5; check a +1; \
        check a 2147483648; check a --lines x; check a 1 --lines x; reply id --message a; \
        reply id --receipt r; reply id --receipt r --message a --stdin; \
        reply id --receipt r --file f --message a; result; x --limit 0; x --limit 201; \
        x --after 9007199254740992; x ack id; x ack id --revision 0; x bogus; role set; \
        role set a --file f; preamble a; preamble set a; preamble clear; config set a; \
        config bogus; await --timeout 0; pending a b; x log --limit 0; import a b";
    for line in lines.split("; ").chain([long_id.as_str()]) {
        let outcome = world.line(line).arg("--json").output();
        assert!(outcome.stdout.contains("USAGE_ERROR"), "{line}: {outcome:?}");
        assert_eq!(outcome.fails("USAGE_ERROR", 1).keys("error"), "code message");
        assert_eq!(outcome.stderr, "");
    }
    world.tmt(["result", ""]).fails("USAGE_ERROR", 1);
    assert!(!world.state.exists());
}

#[test]
fn a_usage_error_is_json_only_where_json_was_an_option() {
    let world = World::new();
    for line in ["--json bogus", "bogus --json", "list --bogus --json", "talk --json --wait"] {
        world.line(line).output().fails("USAGE_ERROR", 1);
    }
    for line in [
        "whoami -- --json",
        "talk a b --timeout --json",
        "reply id --message --json",
        "reply id --message=--json",
        "list --message --json",
    ] {
        let outcome = world.line(line).output();
        assert_eq!((outcome.status, outcome.stdout.as_str()), (1, ""), "{line}");
        assert!(outcome.stderr.starts_with("✗ "), "{line}: {outcome:?}");
    }
}

#[test]
fn an_option_in_the_place_of_a_value_is_a_usage_error() {
    let world = World::new();
    let agent = world.agent();
    world.tmt(["talk", agent.id(), "question", "--detach"]).ok();
    let frame = agent.frame(0);
    for slip in ["--stdin", "--file=answer.md", "-h"] {
        world.reply(&frame, &["--json", "--message", slip]).output().fails("USAGE_ERROR", 1);
    }
    world.line("room release --json --status --next-action go").output().fails("USAGE_ERROR", 1);
    world.reply(&frame, &["--message=--stdin"]).ok();
    assert_eq!(world.tmt(["result", &frame.id]).json().text("response"), "--stdin");
}

#[test]
fn errors_come_in_order_grammar_team_json_config() {
    let world = World::new();
    world.configure("{broken");
    for (line, code) in [
        ("list a b --team t", "USAGE_ERROR"),
        ("result id --team t", "USAGE_ERROR"),
        ("team", "UNSUPPORTED_TEAM"),
        ("team scope", "UNSUPPORTED_TEAM"),
        ("--team t list", "UNSUPPORTED_TEAM"),
        ("help --team t", "UNSUPPORTED_TEAM"),
        ("", "JSON_UNSUPPORTED"),
        ("help", "JSON_UNSUPPORTED"),
        ("version", "JSON_UNSUPPORTED"),
        ("--version", "JSON_UNSUPPORTED"),
        ("talk --help", "JSON_UNSUPPORTED"),
        ("talk nobody hello", "CONFIG_ERROR"),
    ] {
        world.line(line).fails(code, 1);
    }
}

#[test]
fn a_slip_gets_a_suggestion() {
    let world = World::new();
    world.name(&world.idle_pane(), "reviewer");
    for (line, meant) in [
        ("tlak a b", "'talk'"),
        ("identity craete a", "'create'"),
        ("help whomai", "'whoami'"),
        ("talk a b --timout 5", "--timeout"),
        ("talk a b --wait", "--detach"),
        (&format!("talk a -{}", "item".repeat(25_000)), "Put -- before"),
        ("talk reveiwer hello", "'reviewer'"),
        ("check Reviewr", "'reviewer'"),
        ("role show --identity reviewr", "'reviewer'"),
        ("config set preambleEvry 1", "'preambleEvery'"),
    ] {
        let outcome = world.line(line).output();
        assert!(outcome.status != 0 && outcome.stderr.contains(meant), "{line}: {outcome:?}");
    }
}

#[test]
fn help_and_the_version_need_nothing_and_are_spelled_every_way() {
    let world = World::new();
    world.configure("{broken");
    let overview = world.line("").ok();
    for line in ["help", "-h", "--help"] {
        assert_eq!(world.line(line).ok(), overview);
    }
    for (program, word) in [("tmt", "-V"), ("tmt", "version"), ("tmux-team", "--version")] {
        assert_eq!(world.run(program, [word]).ok(), concat!(env!("CARGO_PKG_VERSION"), "\n"));
    }
    let mut pending: Vec<_> = NATIVE.commands().map(|it| (it.name.to_owned(), it)).collect();
    while let Some((line, command)) = pending.pop() {
        let help = world.line(&line).arg("--help").ok();
        assert_eq!(help, world.line(&format!("help {line}")).ok());
        for option in command.options {
            assert!(help.contains(&format!("--{}", option.long)), "{help}");
        }
        assert!(command.hidden || line.contains(' ') || overview.contains(&line), "{line}");
        pending.extend(command.subcommands.iter().map(|it| (format!("{line} {}", it.name), *it)));
    }
}

#[test]
fn json_is_one_indented_document_and_stderr_stays_empty() {
    let outcome = World::new().line("identity list --json").output();
    assert_eq!((&*outcome.stdout, &*outcome.stderr), ("{\n  \"identities\": []\n}\n", ""));
}

#[test]
fn a_reader_that_has_left_is_no_failure() {
    let (world, (reader, writer)) = (World::new(), std::io::pipe().unwrap());
    drop(reader);
    let output = world.command("tmt").arg("help").stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]));
}
