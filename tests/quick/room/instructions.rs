//! `room instructions` and `room roles`: the layers, who reads which part, and who has which role.

use std::fs;

use tmt::room::instructions::sections::{Audience, divide};

use crate::support::{self, Dig, Json, Rng, Run, World};

const PROJECT: &str = ".talking-stick/instructions.md";
const LAYER: &str = "Opening.\n\n## Claude Code\nFor Claude.\n```sh\n## Codex\n```\n### Detail\nStill.\n\n\
    ## codex:\nFor Codex.\n\n## Testing\nFor all.\n<!-- hidden\n## Codex -->\n\n\
    ## Roles\n### Security Lead\nGuards.\n### architect\nDraws.\n";

fn repository() -> World {
    let world = World::new();
    fs::create_dir(world.work.join(".git")).unwrap();
    world
}

fn room(world: &World, line: &str) -> Run {
    world.tmt(["room"].into_iter().chain(line.split(' ')))
}

fn agent(world: &World, id: &str, line: &str) -> Run {
    room(world, line).env("TT_HARNESS_AGENT_ID", id)
}

/// `subject=roles/source` for each assignment.
fn cast(result: &Json) -> String {
    let one = |it: &Json| {
        let roles: Vec<&str> = it.list("roles").iter().filter_map(Json::as_str).collect();
        format!("{}={}/{}", it.text("subject"), roles.join("+"), it.text("source"))
    };
    result.list("assignments").iter().map(one).collect::<Vec<_>>().join(" ")
}

fn unread(world: &World, id: &str) -> Vec<String> {
    let result = agent(world, id, "try --park").json();
    let bodies = result.list("events").iter().filter_map(|it| it.find("payload.body")?.as_str());
    bodies.map(String::from).collect()
}

#[test]
fn an_agent_gets_the_bundled_text_in_its_own_spelling_and_nothing_is_written() {
    let world = repository();
    let shown = world.run("tt", ["instructions", "show"]).env("CLAUDECODE", "1").json();
    assert_eq!(shown.keys(""), "harness scope text sources paths roles roles_version");
    assert_eq!((shown.text("harness"), shown.text("scope")), ("claude", "effective"));
    assert_eq!(shown.dig("sources").compact(), r#"[{"scope":"bundled","path":null}]"#);
    assert_eq!(shown.text("paths.project"), world.work.join(PROJECT).to_str().unwrap());
    let text = shown.text("text");
    assert!(text.contains("`tt standby`") && text.contains("AGREE"), "{text}");
    assert!(
        text.contains("## Your roles\n\n### architect") && !text.contains("### tester"),
        "{text}"
    );
    let all = room(&world, "instructions").ok();
    assert!(all.contains("`tmt room standby`") && all.contains("### tester"), "{all}");
    assert!(!world.state.exists());
}

#[test]
fn layers_add_up_and_each_harness_reads_its_own_section() {
    let world = repository();
    world.write(world.state.join("instructions.md"), "Mine.\n## Roles\n### architect\nSketches.\n");
    world.write(PROJECT, LAYER);
    let deep = world.write("src/deep/file", "").with_file_name("");
    let text =
        |id| agent(&world, id, "instructions show").cwd(&deep).json().text("text").to_owned();
    let (claude, codex) = (text("claude:1"), text("codex:1"));
    let expected = "\n\nMine.\n\nOpening.\n\n## Claude Code\nFor Claude.\n```sh\n## Codex\n```\n### Detail\n\
        Still.\n\n## Testing\nFor all.\n\n## Your roles\n\n### architect\n\nDraws.";
    assert!(claude.ends_with(expected), "{claude}");
    assert!(codex.contains("Opening.\n\n## codex:\nFor Codex.\n\n## Testing"), "{codex}");
    assert_eq!(
        room(&world, "instructions show --scope user --harness codex").ok(),
        "Mine.\n\n## Roles\n\n### architect\n\nSketches.\n"
    );
    room(&world, "instructions show --harness clod").fails("USAGE_ERROR", 1);
    room(&world, "instructions show --scope mine").fails("USAGE_ERROR", 1);
}

#[test]
fn a_layer_reads_the_same_however_it_was_saved() {
    let world = repository();
    let read = |bytes: Vec<u8>| {
        world.write(PROJECT, bytes);
        agent(&world, "claude:1", "instructions show").json().text("text").to_owned()
    };
    let clean = read(LAYER.into());
    let windows = format!("\u{feff}{}", LAYER.replace('\n', " \t\r\n"));
    assert_eq!(read(windows.clone().into()), clean);
    assert_eq!(read(windows.encode_utf16().flat_map(u16::to_le_bytes).collect()), clean);
    assert_eq!(read(LAYER.replace("## codex:", " ##\u{a0} **CODEX** ##").into()), clean);
    assert_eq!(read(LAYER.replace("## codex:", "Codex\n-----").into()), clean);
}

#[test]
fn a_layer_that_cannot_be_read_is_named() {
    let world = repository();
    for (bytes, cause) in [(vec![b'a'; (256 << 10) + 1], "256 KiB"), (b"caf\xe9".to_vec(), "UTF-8")]
    {
        world.write(PROJECT, bytes);
        let failure = room(&world, "instructions show").fails("INVALID_INPUT", 1);
        let message = failure.text("error.message");
        assert!(message.contains(PROJECT) && message.contains(cause), "{message}");
    }
    assert!(room(&world, "instructions reset --project").json().flag("removed"));
    room(&world, "instructions show").ok();
}

#[test]
fn no_damage_to_a_layer_loses_its_last_section() {
    for seed in 0..support::rounds(2000) {
        let damaged = Rng::new(seed).mutate(&LAYER.replace("<!--", "")) + "\nlast words";
        let sections = divide(&damaged);
        assert!(sections.last().unwrap().text.ends_with("last words"), "seed {seed}");
        let is_role = |audience: &Audience| matches!(audience, Audience::Role(_));
        assert!(
            sections.iter().all(|it| !it.text.is_empty() || is_role(&it.audience)),
            "seed {seed}"
        );
    }
}

#[test]
fn editing_updating_and_resetting_destroy_nothing() {
    let world = repository();
    let path = world.work.join(PROJECT);
    let layer = || room(&world, "instructions show --scope project").json().text("text").to_owned();
    world.script("append", r#"echo "$1" >> "$2""#);
    let edit = || room(&world, "instructions edit --project").env("EDITOR", "append 'Be brief.'");

    let by_agent = edit().env("CLAUDECODE", "1").json();
    assert_eq!(
        (by_agent.flag("created"), by_agent.flag("opened"), layer()),
        (true, false, "".into())
    );
    assert!(edit().json().flag("opened"));
    assert_eq!(layer(), "Be brief.");
    edit().env("VISUAL", "false").fails("INSTRUCTIONS_ERROR", 1);

    let fresh = fs::read_to_string(&path).unwrap();
    fs::write(&path, fresh.replace("AGREE", "an older word")).unwrap();
    let update = || room(&world, "instructions update --project").json().text("status").to_owned();
    assert_eq!([update(), update()], ["updated", "current"]);
    assert_eq!(fs::read_to_string(&path).unwrap(), fresh);

    let replaced = room(&world, "instructions update --project --replace").json();
    assert_eq!((replaced.text("status"), layer()), ("replaced", "".into()));
    let reset = room(&world, "instructions reset --project").json();
    assert!(!path.exists() && reset.text("backup").ends_with(".md.bak2"));
    assert_eq!(fs::read_to_string(replaced.text("backup")).unwrap(), fresh);
    assert!(!room(&world, "instructions reset").json().flag("removed"));
    room(&world, "instructions reset --user --project").fails("USAGE_ERROR", 1);
}

#[test]
fn the_nearest_assignment_wins_and_only_those_affected_are_told() {
    let world = repository();
    for id in ["codex:1", "codex:2", "claude:1"] {
        agent(&world, id, "join").ok();
    }
    let change = |line: &str| {
        let result = room(&world, line).json();
        (result.int("version"), result.dig("notified").compact(), cast(&result))
    };
    let (version, told, roles) = change("roles set codex:1 Tester, reviewer");
    assert_eq!((version, told.as_str()), (1, r#"["codex:1"]"#));
    assert!(
        roles.starts_with("codex:1=tester+reviewer/agent codex:2=implementer/bundled"),
        "{roles}"
    );
    let (version, told, roles) = change("roles default codex reviewer");
    assert_eq!((version, told.as_str()), (2, r#"["codex:2"]"#));
    assert!(roles.contains("codex:2=reviewer/user"), "{roles}");
    assert!(
        change("roles set codex none").2.contains("codex:1=tester+reviewer/agent codex:2=/room")
    );
    assert_eq!(change("roles set codex none").0, 3);
    assert!(change("roles set codex:1 clear").2.starts_with("codex:1=/room"));

    let told = unread(&world, "codex:1");
    assert!(told[0].starts_with("[roles v1] Your roles from your next turn: tester, reviewer."));
    assert!(told[1].starts_with("[roles v4] ") && told.len() == 2, "{told:?}");
    assert_eq!(unread(&world, "claude:1"), [""; 0]);

    change("roles set codex clear");
    let shown = agent(&world, "codex:1", "instructions show").json();
    assert_eq!(
        (shown.dig("roles").compact().as_str(), shown.int("roles_version")),
        (r#"["reviewer"]"#, 5)
    );
    assert!(shown.text("text").ends_with("- codex:2: reviewer\n- claude:1: architect"));
    assert_eq!(room(&world, "state").json().dig("room.owner"), &Json::Null);
}

#[test]
fn a_refused_assignment_changes_nothing() {
    let world = repository();
    agent(&world, "codex:1", "join").ok();
    let before = room(&world, "roles").json();
    agent(&world, "codex:1", "roles set codex architect").fails("OPERATOR_ONLY", 1);
    agent(&world, "codex:1", "roles default codex architect").fails("OPERATOR_ONLY", 1);
    let typo = room(&world, "roles set codex reviwer").fails("INVALID_INPUT", 1);
    assert!(typo.text("error.message").contains("Did you mean 'reviewer'?"));
    room(&world, "roles set codex ,").fails("INVALID_INPUT", 1);
    room(&world, "roles set bob tester").fails("UNKNOWN_RECIPIENT", 3);
    room(&world, "roles default codex:1 tester").fails("INVALID_INPUT", 1);
    assert_eq!(room(&world, "roles show").json(), before);
    let refusal =
        world.run("tt", ["roles", "set", "codex", "none"]).env("CLAUDECODE", "1").output();
    assert_eq!(
        (refusal.status, support::json(&refusal.stderr).text("error")),
        (1, "operator_only")
    );

    world.write(PROJECT, LAYER);
    assert!(
        cast(&room(&world, "roles set codex security-lead").json()).contains("=security-lead/room")
    );
}

#[test]
fn roles_json_is_read_as_people_write_it_and_edited_in_place() {
    let world = repository();
    let path = world.state.join("roles.json");
    world.write(
        &path,
        "\u{feff}{\r\n  // mine\r\n  \"Codex\": \"Tester, reviewer\",\r\n  \"claude\": []\r\n}\r\n",
    );
    assert_eq!(cast(&room(&world, "roles").json()), "claude=/user codex=tester+reviewer/user");
    let changed = room(&world, "roles default claude clear").json();
    assert_eq!(cast(&changed), "claude=architect/bundled codex=tester+reviewer/user");
    assert!(
        fs::read_to_string(&path).unwrap().contains("// mine\r\n  \"Codex\": \"Tester, reviewer\"")
    );

    world.write(&path, r#"{"ｃｏｄｅｘ": ["Ｔｅｓｔｅｒ.", "reviwer"]}"#);
    assert!(cast(&room(&world, "roles").json()).ends_with("codex=tester+reviwer/user"));
    assert!(room(&world, "roles").output().stderr.contains("codex has 'reviwer'"));

    for (text, cause) in
        [("{\"codex\": 3}", "'codex'"), ("{\"codx\": []}", "'codx'"), ("{\n[", "line 2")]
    {
        world.write(&path, text);
        let failure = room(&world, "roles default gemini tester").fails("INVALID_INPUT", 1);
        assert!(failure.text("error.message").contains(cause), "{failure:?}");
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
}
