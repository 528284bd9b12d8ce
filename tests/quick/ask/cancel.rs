//! `cancel`.

use super::{detach, pair, until_quiet};
use crate::support::{Dig, World};

#[test]
fn a_held_request_is_withdrawn_and_never_typed() {
    let world = World::new();
    let (lead, peer) = pair(&world);
    peer.set("work");
    let asking = lead.line("ask peer never --json").spawn();
    world.until_rows("queue", 1);
    let id = world.line("queue").json().text("entries.0.requestId").to_owned();
    assert!(!lead.line("cancel").arg(&id).json().flag("delivered"));
    asking.wait().fails("CANCELLED", 1);
    lead.line("cancel").arg(&id).ok();
    [&lead, &peer].iter().for_each(|it| it.set("idle"));
    until_quiet(&world);
    assert_eq!([lead.raw(), peer.raw()], [b""; 2]);
    world.line("cancel req_x").fails("RESPONSE_REQUEST_NOT_FOUND", 3);
}

#[test]
fn a_request_whose_sender_waits_for_the_pane_is_withdrawn_and_never_typed() {
    let world = World::new();
    let (lead, peer) = pair(&world);
    for line in ["ask peer never --now --json", "talk peer never --json"] {
        let lock = super::lock_pane(&world, "peer");
        let asking = lead.line(line).spawn();
        world.until_rows("requests WHERE delivery = 'prepared'", 1);
        let sql = "SELECT id FROM requests WHERE delivery = 'prepared'";
        let id: String = world.store().query_row(sql, [], |it| it.get(0)).unwrap();
        assert!(!lead.line("cancel").arg(id).json().flag("delivered"));
        drop(lock);
        asking.wait().fails("CANCELLED", 1);
    }
    assert_eq!(peer.raw(), b"");
}

#[test]
fn an_asker_is_told_when_someone_else_takes_its_request_off_the_queue() {
    let world = World::new();
    let (lead, peer) = pair(&world);
    peer.set("work");
    let [own, other] = ["one", "two"].map(|text| detach(&lead, "peer", text));
    lead.line("queue cancel").arg(&own).ok();
    world.line("queue cancel").arg(&other).ok();
    lead.set("idle");
    assert!(lead.message(0).contains(&format!("CANCELLED: {other}")));
    lead.set("idle");
    until_quiet(&world);
    assert!(!lead.messages().concat().contains(&own));
}

#[test]
fn a_delivered_request_is_closed_and_both_ends_are_told() {
    let world = World::new();
    let (lead, peer) = pair(&world);
    let id = detach(&lead, "peer", "build");
    let frame = peer.begin(0);
    assert!(world.line("cancel").arg(&id).json().flag("delivered"));
    assert!(peer.message(1).contains(&format!("{id} from lead is cancelled")));
    assert_eq!(peer.line("pending").json().list("requests").len(), 0);
    world.reply(&frame, &["--message", "late"]).fails("CANCELLED", 1);
    lead.set("idle");
    assert!(lead.message(0).contains(&format!("CANCELLED: {id}")));
    assert!(!world.line("cancel").arg(&id).ok().contains("told"));
    peer.say("Stopped.");
    until_quiet(&world);
    assert_eq!(peer.messages().len(), 2);

    let id = detach(&lead, "peer", "again");
    world.answer(&peer.frame(2), "done");
    world.line("cancel").arg(id).fails("REQUEST_SETTLED", 5);
}

#[test]
fn an_interrupt_stops_only_the_requests_own_turn() {
    let world = World::new();
    let (lead, peer) = pair(&world);
    lead.line("talk peer first --detach").ok();
    let first = peer.begin(0);
    peer.conclude("Later.");
    peer.prompt("its user's own work");
    let spared = lead.line("cancel --interrupt").arg(&first.id).json();
    assert!(!spared.flag("interrupted") && spared.text("warnings.0").contains("provably"));
    assert_eq!(peer.messages().len(), 1, "another's turn is not even told");
    peer.say("Done.");
    peer.prompt(&peer.message(1));
    peer.say("Noted.");

    let id = detach(&lead, "peer", "second");
    peer.begin(2);
    assert!(lead.line("cancel --interrupt").arg(&id).json().flag("interrupted"));
    assert_eq!(peer.message(3), "<escape>");
    assert!(peer.message(4).contains("is cancelled"));
}
