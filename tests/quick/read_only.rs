//! Reading works where the state directory cannot be written, as in an agent's sandbox.

use crate::support::{DAY, Dig, Team, World};

#[test]
fn everything_that_reads_works() {
    let team = Team::of(World::unprivileged());
    let (answered, open) = (team.exchange("one", "first").id, team.ask("two").id);
    team.lead("role set Leads.").ok();
    let _sandbox = team.read_only();

    assert_eq!(team.line("result").arg(&answered).ok(), "first\n");
    assert_eq!(team.line("await").arg(&answered).ok(), "first\n");
    team.line("await --timeout 20ms").arg(&open).fails("TIMEOUT", 4);
    assert_eq!(team.lead("whoami").json().text("name"), "lead");
    assert_eq!(team.lead("role show").ok(), "Leads.\n");
    assert_eq!(team.lead("x").json().list("items").len(), 2);
    assert_eq!(team.line("list").json().list("identities").len(), 2);
    let pending = team.line("pending").from(&team.reviewer.pane).json();
    assert_eq!(pending.text("requests.0.requestId"), open);
    for line in ["check reviewer", "identity list", "preamble", "config", "x log"] {
        team.line(line).json();
    }
}

#[test]
fn what_is_stale_or_expired_is_hidden_though_it_cannot_be_removed() {
    let team = Team::of(World::unprivileged());
    let id = team.exchange("one", "first").id;
    team.age(91 * DAY);
    team.tmux(["kill-pane", "-t", team.reviewer.id()]);
    let _sandbox = team.read_only();
    team.line("result").arg(id).fails("RESPONSE_NOT_AVAILABLE", 3);
    assert_eq!(team.lead("x").json().list("items"), []);
    assert_eq!(team.line("list").json().list("identities").len(), 1);
}

#[test]
fn a_write_is_refused_with_its_cause_and_sends_nothing() {
    let team = Team::of(World::unprivileged());
    let sandbox = team.read_only();
    for (line, code) in [
        ("talk reviewer refused", "REQUEST_STATE_ERROR"),
        ("talk reviewer refused --detach", "REQUEST_STATE_ERROR"),
        ("identity create other", "IDENTITY_ERROR"),
        ("unbind", "IDENTITY_ERROR"),
        ("role set text", "ROLE_ERROR"),
        ("preamble set lead text", "PREAMBLE_ERROR"),
        ("config set preambleEvery 2 --global", "CONFIG_ERROR"),
    ] {
        let error = team.lead(line).fails(code, 1);
        assert!(error.text("error.message").contains(team.state.to_str().unwrap()), "{error:?}");
    }
    drop(sandbox);
    assert!(team.lead("whoami").json().flag("bound"));
    team.ask("allowed");
    assert_eq!(team.reviewer.messages().len(), 1);
}
