//! A link that breaks, or never opens, loses nothing and repeats nothing.

use super::{detached, until_closed, worker};
use crate::support::{Dig, World, eventually, until};

#[test]
fn an_unreachable_host_is_a_stall_with_its_reason_and_the_request_goes_on() {
    let near = World::new();
    let big = near.host("big");
    let peer = worker(&big, "peer");
    big.go_down();
    let stalled = near.tmt(["ask", "peer@big", "SAY: at last"]).fails("HOST_UNREACHABLE", 1);
    assert!(stalled.text("error.message").contains("connect to big: Connection refused"));
    let id = stalled.text("requestId");
    assert!(near.line("status").ok().contains(&format!("! peer@big is unreachable: {id}")));
    near.line("await").arg(id).fails("HOST_UNREACHABLE", 1);
    let unwanted = detached(near.line("ask peer@big unwanted"));
    assert!(!near.line("cancel").arg(&unwanted).json().flag("delivered"));

    big.come_up();
    assert_eq!(near.line("await").arg(id).ok(), "at last\n");
    until_closed(&near, &big);
    assert_eq!(peer.messages().len(), 1);
}

#[test]
fn a_wait_is_not_ended_by_a_try_that_began_before_it() {
    for targets in ["peer@big", "--any peer@big other@big"] {
        let near = World::new();
        let (gate, at_gate) = (near.root.join("gate"), near.root.join("at-gate"));
        let slow_failure = format!(
            "[ -e {0} ] && : >{1} && while [ -e {0} ]; do sleep 0.02; done && exit 255",
            gate.display(),
            at_gate.display()
        );
        let big = near.host_after("big", &slow_failure);
        let _peer = worker(&big, "peer");
        big.go_down();
        let asking = near.line(&format!("ask {targets}")).arg("SAY: back");
        let stalled = asking.fails("HOST_UNREACHABLE", 1);
        near.write(&gate, "");
        big.come_up();
        until("a try is under way", || at_gate.exists());
        let waiting = near.line("await").arg(stalled.text("requestId")).spawn();
        near.until_rows("requests WHERE state = 'held'", 1);
        std::fs::remove_file(&gate).unwrap();
        assert_eq!(waiting.wait().ok(), "back\n");
    }
}

#[test]
fn what_happens_on_either_side_while_the_link_is_down_arrives_afterwards() {
    let near = World::new();
    let big = near.host("big");
    let (one, two) = (big.chat("one"), big.chat("two"));
    let (answered, cancelled) =
        (detached(near.line("ask one@big a")), detached(near.line("ask two@big b")));
    let frame = one.begin(0);
    two.begin(0);
    big.go_down();
    big.answer(&frame, "kept");
    assert!(near.line("cancel").arg(&cancelled).json().flag("delivered"));
    // As in a reboot, nothing is left running, and the next command starts it again.
    near.link_ends("open big").iter().for_each(|end| end.signal(libc::SIGKILL));
    until_closed(&near, &big);

    big.come_up();
    assert_eq!(near.line("await").arg(&answered).ok(), "kept\n");
    big.until_rows("requests WHERE state = 'cancelled'", 1);
    until_closed(&near, &big);
    assert_eq!((one.messages().len(), big.rows("requests")), (1, 2));
}

#[test]
fn an_offer_that_is_repeated_is_typed_once_and_a_host_that_has_lost_it_is_not_sent_it_again() {
    let near = World::new();
    let big = near.host("big");
    let peer = big.chat("peer");
    let id = detached(near.line("ask peer@big why"));
    peer.begin(0);
    near.until_rows("requests WHERE state = 'working'", 1);
    let reopen_after = |change: &dyn Fn()| {
        big.go_down();
        near.link_ends("open big").iter().for_each(|end| end.signal(libc::SIGKILL));
        until_closed(&near, &big);
        change();
        big.come_up();
        near.line("list").ok();
    };

    // The host's word that it had the request never came.
    let forget = "UPDATE requests SET turn_at = NULL, state = 'held', delivery = 'prepared'";
    reopen_after(&|| _ = near.store().execute(forget, []).unwrap());
    near.until_rows("requests WHERE state = 'working'", 1);

    reopen_after(&|| _ = big.store().execute("DELETE FROM requests", []).unwrap());
    near.line("await").arg(&id).fails("RECIPIENT_GONE", 3);
    assert_eq!((peer.messages().len(), big.rows("requests")), (1, 0));
}

#[test]
fn the_far_end_of_a_link_that_was_given_up_gives_way_to_the_next() {
    let near = World::new();
    // Its input never ends, as behind a connection that has died unnoticed.
    let big = near.host_after("big", r#"set -- sh -c '{ cat; while echo && [ -d "$HOME" ]; do sleep 0.1; done; } | "$@"' sh "$@""#);
    let peer = big.chat("peer");
    let id = detached(near.line("ask peer@big why"));
    let frame = peer.begin(0);
    let stale = eventually("the far end runs", || big.link_ends("serve").pop());
    near.link_ends("open big").iter().for_each(|end| end.signal(libc::SIGKILL));
    let waiting = near.line("await").arg(&id).spawn();
    until("the first far end has left", || !stale.is_running());
    big.answer(&frame, "because");
    assert_eq!(waiting.wait().ok(), "because\n");
}

#[test]
fn a_banner_is_passed_over() {
    let near = World::new();
    let banner = r#"printf 'Welcome!\r\n{"jsonrpc":"2.0","id":1,"result":{}}\n\377 no line end'; echo noise >&2"#;
    let big = near.host_after("big", banner);
    let _peer = worker(&big, "peer");
    assert_eq!(near.tmt(["ask", "peer@big", "SAY: hello"]).ok(), "hello\n");
}

#[test]
fn a_command_that_cannot_carry_a_link_gets_a_clear_error() {
    let near = World::new();
    let greeting = |params| {
        format!(r#"echo '{{"jsonrpc":"2.0","method":"tmt/greeting","params":{params}}}'; cat"#)
    };
    let cases = [
        ("missing", "exec env PATH=/nonexistent \"$@\"".to_owned(), "Copy the static build"),
        ("old", "echo \"error: Unknown command 'link'.\" >&2; exit 1".into(), "too old for links"),
        ("newer", greeting(r#"{"protocol":99,"version":"9.0"}"#), "tmt 9.0 and this"),
        ("tty", greeting(r#"{"protocol":1,"terminal":true}"#), "Leave -t out"),
        ("password", "read word </dev/tty || exit 255".into(), "no prompt for a password"),
        ("endless", "exec yes 'One more line of a banner that never ends.'".into(), "it prints on"),
    ];
    for (name, body, _) in &cases {
        near.add_host(name, &[near.script(&format!("to-{name}"), body).to_str().unwrap()]);
    }
    near.add_host("typo", &["no-such-program"]);
    let expected = cases.iter().map(|(name, _, words)| (*name, *words));
    let checks = near.line("doctor --json").output().json();
    let problems: Vec<_> =
        checks.list("checks").iter().filter(|it| it.text("subject") == "host").collect();
    for (index, (name, words)) in expected.chain([("typo", "cannot be run")]).enumerate() {
        let error = near.line(&format!("ask peer@{name} why")).fails("HOST_UNREACHABLE", 1);
        assert!(error.text("error.message").contains(words), "{name}: {}", error.pretty());
        assert!(problems[index].compact().contains(words), "{name}: {}", problems[index].pretty());
        assert_eq!(problems[index].text("status"), "problem");
        near.line("cancel").arg(error.text("requestId")).ok();
    }
}

#[test]
fn a_command_that_leads_back_to_this_store_is_refused() {
    let near = World::new();
    let peer = worker(&near, "peer");
    near.add_host("self", &["env"]);
    near.line("ask peer@self why").fails("REQUEST_ID_TAKEN", 5);
    assert_eq!(peer.raw(), b"");
}
