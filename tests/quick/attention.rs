//! `x`: what an identity has asked and not yet acknowledged.

use crate::support::{DAY, Dig, Json, Team, json};

fn revisions(page: &Json) -> Vec<i64> {
    page.list("items").iter().map(|it| it.int("revision")).collect()
}

#[test]
fn an_exchange_is_listed_without_its_texts_and_shown_with_them() {
    let team = Team::new();
    let frame = team.ask("é?");
    let id_of = |name| team.line("identity show").arg(name).json().text("identity.id").to_owned();
    let page = team.lead("x").json();
    assert_eq!(page.keys(""), "identity items nextAfter");
    assert_eq!(page.text("identity.id"), id_of("lead"));
    let prepared = page.int("items.0.preparedAtMs");
    let expiry = prepared + 90 * DAY;
    let item = format!(
        r#"{{"requestId":"{}","recipientIdentityId":"{}","preparedAtMs":{prepared},"delivery":"sent",
        "final":{{"status":"not_submitted"}},"revision":1,"acknowledged":false,"settled":false,
        "retentionExpiresAtMs":{expiry}}}"#,
        frame.id,
        id_of("reviewer")
    );
    assert_eq!(page.list("items"), [json(&item)]);

    let at = team.answer(&frame, "yes").int("submittedAtMs");
    let ends = at + 90 * DAY;
    let reply =
        format!(r#""status":"retained","submittedAtMs":{at},"bodyBytes":3,"expiresAtMs":{ends}"#);
    assert_eq!(*team.lead("x list").json().dig("items.0.final"), json(&format!("{{{reply}}}")));
    let shown = team.show(&frame.id);
    assert_eq!(*shown.dig("final"), json(&format!(r#"{{{reply},"response":"yes"}}"#)));
    let prompt = format!(
        r#"{{"status":"retained","message":"é?","messageBytes":3,"expiresAtMs":{expiry}}}"#
    );
    assert_eq!((shown.dig("prompt"), shown.int("retentionExpiresAtMs")), (&json(&prompt), ends));

    let table = team.lead("x").ok();
    assert!(table.split_whitespace().take(5).eq([
        "REQUEST",
        "RECIPIENT",
        "DELIVERY",
        "FINAL",
        "REVISION"
    ]));
    let text = team.lead("x show").arg(&frame.id).ok();
    assert!(["SETTLED", " reviewer ", "é?", "yes"].iter().all(|it| text.contains(it)), "{text}");
}

#[test]
fn only_the_current_revision_is_acknowledged_and_a_reply_brings_it_back() {
    let team = Team::new();
    let frame = team.ask("hello");
    let ack = |revision| team.lead(&format!("x ack {} --revision {revision}", frame.id));
    let state = || ["acknowledged", "settled"].map(|it| team.show(&frame.id).flag(it));
    ack(2).fails("X_REVISION_CONFLICT", 5);
    let first = ack(1).json();
    assert_eq!(first.keys(""), "identity requestId revision acknowledged changed");
    assert!(first.flag("changed") && !ack(1).json().flag("changed"));
    assert_eq!((state(), revisions(&team.lead("x").json())), ([true, false], vec![]));

    // Neither a retry nor any read moves the revision or acknowledges it.
    team.answer(&frame, "done");
    team.answer(&frame, "done");
    team.line("result").arg(&frame.id).ok();
    team.lead("await").ok();
    assert_eq!((state(), revisions(&team.lead("x").json())), ([false, false], vec![2]));
    ack(1).fails("X_REVISION_CONFLICT", 5);
    ack(2).ok();
    assert_eq!(state(), [true, true]);
    assert_eq!(team.line("result").arg(&frame.id).ok(), "done\n");
}

#[test]
fn ackall_covers_what_there_is_and_nothing_later() {
    let team = Team::new();
    let ackall = || team.lead("x ackall").json().int("acknowledgedThrough");
    assert_eq!(ackall(), 0);
    let (open, done) = (team.ask("one"), team.exchange("two", "done"));
    assert_eq!([ackall(), ackall()], [3, 3]);
    assert!(!team.lead("x ack --revision 3").arg(&done.id).json().flag("changed"));
    team.ask("three");
    team.answer(&open, "late");
    assert_eq!(revisions(&team.lead("x").json()), [4, 5]);
    assert_eq!(ackall(), 5);
}

#[test]
fn pages_follow_revisions_which_concurrent_senders_never_share() {
    let team = Team::new();
    for sender in [(); 5].map(|()| team.lead("talk reviewer hello --detach").spawn()) {
        sender.wait().ok();
    }
    for (options, expected, next) in [
        ("--limit 2", &[1, 2][..], "2"),
        ("--limit 2 --after 2", &[3, 4], "4"),
        ("--limit 2 --after 3", &[4, 5], "null"),
        ("--limit 200 --after 9007199254740991", &[], "null"),
    ] {
        let page = team.lead(&format!("x {options}")).json();
        assert_eq!((&*revisions(&page), page.dig("nextAfter")), (expected, &json(next)));
    }
    assert!(team.lead("x --limit 2").ok().contains("--after 2"));
    team.exchange("one", "to copy");
    team.fill_exchanges(60);
    assert_eq!(team.lead("x").json().list("items").len(), 50);
}

#[test]
fn an_exchange_is_only_its_originators_and_outlives_the_panes() {
    let team = Team::new();
    let own = team.ask("hello").id;
    let anonymous = team.line("talk reviewer hello --detach").json();
    team.tmux(["kill-server"]);
    team.configure("{broken");
    for (name, id) in
        [("reviewer", &*own), ("lead", anonymous.text("requestId")), ("lead", "req_x")]
    {
        team.line(&format!("x show {id} --identity {name}")).fails("X_NOT_FOUND", 3);
        team.line(&format!("x ack {id} --revision 9 --identity {name}")).fails("X_NOT_FOUND", 3);
    }
    team.line("x show --identity lead").arg("").fails("X_INPUT_INVALID", 1);
    team.line("x --identity nobody").fails("NAME_NOT_FOUND", 3);
    assert_eq!(team.line("x ackall --identity reviewer").json().int("acknowledgedThrough"), 0);
    assert_eq!(revisions(&team.line("x --identity lead").json()), [1]);
}
