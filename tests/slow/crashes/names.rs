//! Identities, their panes and their profiles.

use super::{Scenario, Sweep};
use crate::support::{Dig, Json, Team, World};

pub const ALL: &[Scenario] = &[
    ("identity create, in a new home", first_write),
    ("name", |sweep| bind(sweep, "name")),
    ("add", |sweep| bind(sweep, "add %0")),
    ("unbind", unbind),
    ("role set", |sweep| profile(sweep, "role set", "role show")),
    ("preamble set", |sweep| profile(sweep, "preamble set lead", "preamble show lead")),
    ("role clear", clear),
    ("import", import),
];

fn first_write(sweep: &Sweep) {
    let world = World::new();
    sweep.over(&world, |trial| {
        let _ = std::fs::remove_dir_all(world.home.join(".config"));
        let acked = trial.run(world.line("identity create first"));
        let found = world.line("identity list").json().list("identities").len();
        trial.assert_whole(acked, found, [0, 1]);
        world.line("identity create second").ok();
    });
}

fn own_name(team: &Team) -> String {
    let whoami = team.lead("whoami").json();
    if whoami.flag("bound") { whoami.text("name").into() } else { String::new() }
}

fn bind(sweep: &Sweep, command: &str) {
    let team = Team::new();
    sweep.over(&team, |trial| {
        team.lead("unbind").ok();
        let acked = trial.run(team.lead(command).arg(&trial.token));
        trial.assert_whole(acked, own_name(&team).as_str(), ["", &trial.token]);
        team.lead(command).arg(&trial.token).ok();
    });
}

fn unbind(sweep: &Sweep) {
    let team = Team::new();
    sweep.over(&team, |trial| {
        let acked = trial.run(team.lead("unbind"));
        trial.assert_whole(acked, own_name(&team).as_str(), ["lead", ""]);
        team.lead("name lead").ok();
    });
}

fn profile(sweep: &Sweep, set: &str, show: &str) {
    let team = Team::new();
    sweep.over(&team, |trial| {
        team.lead(set).arg("before").ok();
        let text = trial.token.repeat(3000);
        let acked = trial.run(team.lead(set).arg(&text));
        let shown = team.lead(show).ok();
        let found = [shown.contains("before"), shown.contains(&text)];
        trial.assert_whole(acked, found, [[true, false], [false, true]]);
    });
}

fn clear(sweep: &Sweep) {
    let team = Team::new();
    sweep.over(&team, |trial| {
        team.lead("role set before").ok();
        let acked = trial.run(team.lead("role clear"));
        let is_set = *team.lead("role show").json().dig("role") != Json::Null;
        trial.assert_whole(acked, is_set, [true, false]);
    });
}

fn import(sweep: &Sweep) {
    let world = World::new();
    let original = rusqlite::Connection::open(world.work.join("original.db")).unwrap();
    original.execute_batch(ORIGINAL).unwrap();
    let count = || world.line("identity list").json().list("identities").len();
    sweep.over(&world, |trial| {
        let rename = "UPDATE identities SET id = ?1 || rowid, name = ?1 || rowid";
        original.execute(rename, [&trial.token]).unwrap();
        let before = count();
        let acked = trial.run(world.line("import original.db"));
        trial.assert_whole(acked, count(), [before, before + 2]);
    });
}

/// As much of tmux-team's store as is read.
const ORIGINAL: &str = "CREATE TABLE _migrations (version); INSERT INTO _migrations VALUES (8);
    CREATE TABLE identities (id, name, canonical_name, created_at);
    INSERT INTO identities (id) VALUES (1), (2);
    CREATE TABLE role_profiles (identity_id, content, updated_at);
    CREATE TABLE identity_preambles (identity_id, content, updated_at)";
