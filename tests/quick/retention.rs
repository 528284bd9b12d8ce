//! What expires when. Time passes by moving the stored requests into the past.

use crate::support::{self, DAY, Dig, HOUR, Team};

const MINUTE: i64 = 60_000;

fn team_retaining(days: u32) -> Team {
    let team = Team::new();
    team.line(&format!("config set exchange.retentionDays {days} --global")).ok();
    team
}

#[test]
fn retention_is_frozen_when_the_request_is_made() {
    let team = team_retaining(10);
    let short = team.ask("short");
    team.line("config set exchange.retentionDays 20 --global").ok();
    team.answer(&short, "a");
    let long = team.exchange("long", "b");
    team.line("config set exchange.retentionDays 1 --global").ok();

    team.age(10 * DAY - 5 * MINUTE);
    // Neither a read nor a retry nor an acknowledgement renews it.
    team.line("result").arg(&short.id).ok();
    team.answer(&short, "a");
    team.lead("x ack --revision 2").arg(&short.id).ok();
    team.age(5 * MINUTE);
    team.line("result").arg(&short.id).fails("RESPONSE_NOT_AVAILABLE", 3);
    team.lead("x show").arg(&short.id).fails("X_NOT_FOUND", 3);
    team.reply(&short, &["--message", "a"]).fails("RESPONSE_REQUEST_NOT_FOUND", 3);
    assert_eq!(team.line("result").arg(&long.id).ok(), "b\n");
    assert_eq!(["requests", "prompts", "responses"].map(|it| team.rows(it)), [1, 1, 1]);
}

#[test]
fn texts_expire_before_a_short_lived_request_is_forgotten() {
    let team = team_retaining(1);
    let frame = team.exchange("question", "answer");
    team.lead("x ackall").ok();
    team.age(DAY);
    for body in ["answer", "another"] {
        team.reply(&frame, &["--message", body]).fails("RESPONSE_EXPIRED", 1);
    }
    team.line("result").arg(&frame.id).fails("RESPONSE_NOT_AVAILABLE", 3);
    team.line("await").arg(&frame.id).fails("RESPONSE_NOT_AVAILABLE", 3);
    let shown = team.show(&frame.id);
    assert_eq!(shown.keys("prompt"), "status expiresAtMs");
    assert_eq!(shown.keys("final"), "status submittedAtMs expiresAtMs");
    assert_eq!([shown.text("prompt.status"), shown.text("final.status")], ["expired"; 2]);
    assert!(shown.flag("settled"));
    assert_eq!(shown.int("retentionExpiresAtMs") - shown.int("preparedAtMs"), 7 * DAY);
    assert_eq!(team.rows("prompts") + team.rows("responses"), 0);

    // The clock goes back, and what was removed stays removed.
    team.age(-HOUR);
    assert_eq!(team.show(&frame.id).text("final.status"), "unavailable");
    team.reply(&frame, &["--message", "answer"]).fails("RESPONSE_EXPIRED", 1);
}

#[test]
fn a_reply_is_accepted_for_seven_days_whatever_the_retention() {
    for days in [1, 90] {
        let team = team_retaining(days);
        let (in_time, too_late) = (team.ask("one"), team.ask("two"));
        team.age(7 * DAY - 5 * MINUTE);
        team.answer(&in_time, "late");
        team.age(5 * MINUTE);
        let refusal = team.reply(&too_late, &["--message", "later"]);
        // With the shorter retention, the request itself is forgotten at the same moment.
        match days {
            1 => refusal.fails("RESPONSE_REQUEST_NOT_FOUND", 3),
            _ => refusal.fails("RESPONSE_EXPIRED", 1),
        };
        assert_eq!(team.line("pending").from(&team.reviewer.pane).json().list("requests"), []);
        assert_eq!(team.lead("await").json().list("pending"), []);

        // A late reply has its whole retention, and does not prolong the prompt's.
        team.age(i64::from(days) * DAY - HOUR);
        let shown = team.show(&in_time.id);
        assert_eq!(
            [shown.text("prompt.status"), shown.text("final.response")],
            ["expired", "late"]
        );
    }
}

#[test]
fn a_request_whose_sender_died_is_settled_by_how_far_it_got() {
    let team = Team::new();
    let holder = team.hold_pane();
    let waiting = team.lead("talk reviewer behind").spawn();
    team.until_rows("requests", 2);
    drop((waiting, holder));
    let states = || {
        ["items.0", "items.1"].map(|it| team.lead("x").json().dig(it).text("delivery").to_owned())
    };
    let unsent =
        team.store().query_row("SELECT id, receipt FROM requests WHERE key = 2", [], |row| {
            Ok(support::Frame { id: row.get(0)?, receipt: row.get(1)? })
        });
    let unsent = unsent.unwrap();
    assert_eq!(states(), ["sending", "prepared"]);
    team.reply(&unsent, &["--message", "a"]).fails("RESPONSE_STATE_INVALID", 1);
    team.age(HOUR);
    // The holder's own delay before Enter is longer than an hour.
    assert_eq!(states(), ["sending", "definitely_failed"]);
    team.age(2 * HOUR);
    assert_eq!(states(), ["uncertain", "definitely_failed"]);
    team.reply(&unsent, &["--message", "a"]).fails("RESPONSE_STATE_INVALID", 1);
    team.line("await").arg(&unsent.id).fails("NOT_DELIVERED", 1);
}

#[test]
fn each_command_removes_a_bounded_share_and_shows_none_of_the_rest() {
    let team = Team::new();
    let frame = team.exchange("old", "old");
    team.fill_exchanges(350);
    team.age(91 * DAY);
    team.reply(&frame, &["--message", "old"]).fails("RESPONSE_REQUEST_NOT_FOUND", 3);
    assert_eq!(team.rows("requests"), 350);
    assert_eq!((team.lead("x").json().list("items").len(), team.rows("requests")), (0, 250));
    team.line("result").arg(&frame.id).fails("RESPONSE_NOT_AVAILABLE", 3);
    assert_eq!(team.rows("requests"), 150);
    team.ask("new");
    assert_eq!(team.rows("requests"), 51);
    assert_eq!(team.line("x log").json().list("exchanges").len(), 1);
    assert_eq!(["requests", "prompts", "responses"].map(|it| team.rows(it)), [1, 1, 0]);
    assert_eq!(team.lead("x").json().int("items.0.revision"), 352);
}
