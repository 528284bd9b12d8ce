//! `ask name@host` is `ask`.

use super::{detached, until_closed, worker};
use crate::support::{Dig, Frame, World, until};

#[test]
fn text_goes_both_ways_exactly_over_one_link_that_then_closes() {
    let near = World::new();
    let big = near.host("big");
    let (reviewer, _other) = (big.chat("reviewer"), worker(&big, "other"));
    let message = "line one\n\t$(touch x) `y` 'z' \\ \u{1b}[201~ 語🚀\r\n".repeat(9000);
    let asking = near.line("ask reviewer@big --stdin --json").stdin(message.clone()).spawn();
    let frame = reviewer.begin(0);
    assert!(asking.stderr_so_far().contains(&frame.id));
    assert_eq!(reviewer.line("pending").json().text("requests.0.message"), message);

    assert_eq!(near.tmt(["ask", "other@big", "SAY: meanwhile"]).ok(), "meanwhile\n");
    big.reply(&frame, &["--stdin"]).stdin(message.clone()).ok();
    let answer = asking.wait().json();
    assert!(answer.text("response") == message && answer.text("status") == "completed");
    until_closed(&near, &big);
    assert_eq!((big.times_opened(), reviewer.messages().len()), (1, 1));
    assert_eq!((near.rows("requests WHERE watched"), big.rows("requests WHERE NOT heard")), (0, 0));
    assert!(near.line("result").arg(&frame.id).json().text("response") == message);
}

#[test]
fn a_local_name_wins_and_what_is_unknown_on_either_side_is_not_found() {
    let near = World::new();
    let big = near.host("big");
    let (_here, _there) = (worker(&near, "twin@big"), worker(&big, "twin"));
    assert_eq!(near.tmt(["ask", "twin@big", "SAY: here"]).ok(), "here\n");
    let unknown = near.line("ask twin@bag why").fails("NAME_NOT_FOUND", 3);
    assert!(unknown.text("error.message").contains("no host 'bag'. Did you mean"));
    for local in ["talk other@big why", "check other@big"] {
        near.line(local).fails("NAME_NOT_FOUND", 3);
    }
    for local in ["status", "list"] {
        near.line(local).ok();
    }
    assert_eq!(big.times_opened(), 0);

    for ask in ["ask nobody@big why", "ask nobody@big why --detach"] {
        let refusal = near.line(ask).fails("NAME_NOT_FOUND", 3);
        assert!(refusal.text("error.message").contains("No agent or pane is called 'nobody'"));
    }
}

#[test]
fn a_member_of_a_team_there_goes_by_its_bare_name_while_that_is_clear() {
    let near = World::new();
    let big = near.host("big");
    let shop = worker(&big, "shop/reviewer");
    near.line("ask reviewer@big why").ok();
    near.line("ask --any reviewer@big nobody@big why").ok();
    let blog = worker(&big, "blog/reviewer");
    let refusal = near.line("ask reviewer@big why").output();
    assert!(refusal.status != 0 && refusal.stderr.contains("blog/reviewer, shop/reviewer"));
    near.line("ask blog/reviewer@big why").ok();
    let own = worker(&big, "reviewer");
    near.line("ask reviewer@big why").ok();
    assert_eq!([shop, blog, own].map(|agent| agent.messages().len()), [2, 1, 1]);
}

#[test]
fn each_ending_comes_back_as_it_would_here() {
    let near = World::new();
    let big = near.host("big");
    let peer = big.chat("peer");
    let ask = |options: &str| near.line(&format!("ask peer@big why --json {options}")).spawn();

    let asking = ask("");
    peer.begin(0);
    peer.say("in chat");
    let captured = asking.wait().json();
    assert_eq!((captured.text("status"), captured.text("response")), ("captured", "in chat"));

    let asking = ask("--expect pass,fail");
    let frame = peer.begin(1);
    big.reply(&frame, &["--message", "maybe"]).fails("RESPONSE_WRONG_FORM", 1);
    big.reply(&frame, &["--progress", "--message", "half way"]).ok();
    near.until_rows("requests WHERE progress = 'half way'", 1);
    big.answer(&frame, "pass");
    peer.say("Done.");
    assert_eq!(asking.wait().json().text("response"), "pass");

    let asking = ask("");
    peer.begin(2);
    peer.fail("server_error", "API Error: 529");
    let failed = asking.wait().fails("RECIPIENT_FAILED", 1);
    assert_eq!(
        (failed.text("error.cause"), failed.text("error.text")),
        ("api-error", "API Error: 529")
    );

    let asking = ask("");
    peer.begin(3);
    peer.exit();
    assert!(asking.wait().fails("RECIPIENT_GONE", 3).text("error.message").contains("tmt resume"));
}

#[test]
fn an_uncertain_delivery_comes_back_and_says_where_to_look() {
    let near = World::new();
    let big = near.host("big");
    let peer = big.chat("peer");
    peer.set("on-paste draft mine");
    let failed = near.line("ask peer@big why").fails("DELIVERY_UNCERTAIN", 1);
    let message = failed.text("error.message");
    assert!(message.contains("was not confirmed") && message.contains("`tmt check peer` on big"));
}

#[test]
fn a_question_comes_back_and_a_notice_wakes_the_asker() {
    let near = World::new();
    let big = near.host("big");
    let (lead, peer, stranger) = (near.chat("lead"), big.chat("peer"), big.chat("stranger"));
    lead.set("work");
    let asking = lead.line("ask peer@big why --json").spawn();
    let frame = peer.begin(0);
    let asker = peer.line("pending").json().text("requests.0.from").to_owned();
    assert!(asker.starts_with("lead@") && peer.message(0).contains(&asker));
    stranger.line("ask").arg(&asker).arg("which?").fails("NAME_NOT_FOUND", 3);

    let asking_back = peer.line("ask").arg(&asker).arg("which?").spawn();
    let question = asking.wait().fails("RECIPIENT_ASKS", 5);
    assert_eq!(question.text("error.question"), "which?");
    let command = question.text("error.replyCommand").replace("<text>", "that");
    lead.line(command.strip_prefix("tmt ").unwrap()).ok();
    assert_eq!(asking_back.wait().ok(), "that\n");

    // With no wait on either side, the question is typed and its answer is a notice.
    let second = detached(peer.line("ask").arg(&asker).arg("and?"));
    lead.set("idle");
    let typed = lead.begin(0);
    assert!(typed.id == second && lead.message(0).starts_with("Request from peer@big:\nand?"));
    near.answer(&typed, "both");
    lead.say("Done.");
    peer.say("I will wait.");
    assert!(peer.message(1).contains(&format!("answered {second}:\nboth\n")));
    big.answer(&frame, "because");
    assert!(lead.message(1).contains(&format!("peer@big answered {}:\nbecause\n", frame.id)));
    until_closed(&near, &big);
}

#[test]
fn a_cancel_withdraws_what_is_held_there_and_stops_what_is_running() {
    let near = World::new();
    let big = near.host("big");
    let peer = worker(&big, "peer");
    let running = detached(near.tmt(["ask", "peer@big", "UNTIL: /nonexistent"]));
    assert_eq!(Frame::of(&peer.message(0)).id, running);
    let held = near.line("ask peer@big second --detach").json();
    assert_eq!(held.text("status"), "queued");
    assert!(!near.line("cancel").arg(held.text("requestId")).json().flag("delivered"));

    let search = || big.run("grep", ["-rq", &running, ".claude/projects"]).cwd(&big.home).output();
    until("its turn is in its transcript", || search().status == 0);
    let stopped = near.line("cancel --interrupt").arg(&running).json();
    assert!(stopped.flag("delivered") && stopped.flag("interrupted"));
    until("it is told", || peer.messages().iter().any(|text| text.contains("is cancelled")));
    until_closed(&near, &big);
    assert!(!peer.messages().concat().contains("second"));
    assert_eq!(big.rows("requests WHERE state = 'cancelled'"), 2);
}

#[test]
fn an_agent_has_no_more_rights_there_than_over_a_stranger_here() {
    let near = World::new();
    let big = near.host("big");
    let (lead, peer) = (near.stand_in("claude"), worker(&big, "peer"));
    for option in ["--resume", "--fresh"] {
        lead.run(&format!("tmt ask peer@big {option} why --json")).fails("NOT_ALLOWED", 1);
    }
    assert_eq!(peer.raw(), b"");
    let line = "tmt ask peer@big --resume --fresh 'SAY: for a person'; exec cat";
    near.until_shown(&near.pane(&["sh", "-c", line]), "for a person");
    assert_eq!(peer.message(0).trim(), "/clear");
}

#[test]
fn a_question_comes_back_to_a_name_with_no_pane() {
    let near = World::new();
    let big = near.host("big");
    let peer = big.chat("peer");
    near.line("identity create editor").ok();
    let asking = near.line("ask peer@big why --identity editor --json").spawn();
    peer.begin(0);
    let asker = peer.line("pending").json().text("requests.0.from").to_owned();
    let asking_back = peer.line("ask").arg(&asker).arg("which?").spawn();
    let question = asking.wait().fails("RECIPIENT_ASKS", 5);
    let command = question.text("error.replyCommand").replace("<text>", "that");
    near.line(command.strip_prefix("tmt ").unwrap()).ok();
    assert_eq!(asking_back.wait().ok(), "that\n");
    assert_eq!(near.rows(r#"requests WHERE chain = '["editor"]'"#), 1);
}

#[test]
fn a_question_to_an_asker_that_is_no_agent_is_printed_and_never_typed() {
    let near = World::new();
    let big = near.host("big");
    let (program, peer) = (near.agent(), big.chat("peer"));
    near.name(&program.pane, "script");
    let asking = near.line("ask peer@big why --json").from(&program.pane).spawn();
    peer.begin(0);
    let asker = peer.line("pending").json().text("requests.0.from").to_owned();
    let asking_back = peer.line("ask").arg(asker.replace('@', "＠")).arg("which?").spawn();
    let question = asking.wait().fails("RECIPIENT_ASKS", 5);
    let command = question.text("error.replyCommand").replace("<text>", "that");
    near.line(command.strip_prefix("tmt ").unwrap()).ok();
    assert_eq!(asking_back.wait().ok(), "that\n");
    assert_eq!(program.raw(), b"");
}
