//! A declared agent speaks only as itself, and can do only what its tools could.

use super::hand_out;
use crate::support::declared::Far;
use crate::support::{Dig, World, until};

#[test]
fn it_names_no_path_pane_or_identity_and_reads_no_request_of_another() {
    let world = World::quick();
    let far = world.plain_host();
    let (coder, lead, plain) = (far.agent("coder"), world.chat("lead"), world.agent());
    world.name(&plain.pane, "plain");
    let id = hand_out(&world, "lead", "A secret.");
    let receipt = lead.begin(0).receipt;
    let out = world.root.join("answers");
    for (line, code, status) in [
        (format!("ask lead Hi --out {}", out.display()), "NOT_ALLOWED", 1),
        ("ask lead Hi --identity plain".into(), "NOT_ALLOWED", 1),
        ("ask lead Hi --now".into(), "NOT_ALLOWED", 1),
        ("ask lead Hi --resume".into(), "NOT_ALLOWED", 1),
        (format!("ask {} Hi", lead.id()), "NAME_NOT_FOUND", 3),
        ("ask lead Hi --fresh".into(), "NOT_ALLOWED", 1),
        ("ask --any lead plain Hi".into(), "NAME_NOT_FOUND", 3),
        ("ask lead@box Hi".into(), "NAME_NOT_FOUND", 3),
        ("ask claude Hi".into(), "NAME_NOT_FOUND", 3),
        ("ask plain Hi".into(), "NAME_NOT_FOUND", 3),
        (format!("await {id}"), "RESPONSE_REQUEST_NOT_FOUND", 3),
        (format!("result {id}"), "RESPONSE_REQUEST_NOT_FOUND", 3),
        (format!("cancel {id}"), "RESPONSE_REQUEST_NOT_FOUND", 3),
        (format!("pending {id} --receipt {receipt}"), "RESPONSE_REQUEST_NOT_FOUND", 3),
        (format!("reply {id} --receipt {receipt} --message No"), "RESPONSE_REQUEST_NOT_FOUND", 3),
    ] {
        coder.run(&format!("tmt {line} --json")).fails(code, status);
    }
    assert_eq!((world.rows("requests"), world.rows("requests WHERE state = 'working'")), (1, 1));
    assert!(!out.exists() && plain.messages().is_empty());
    world.tmt(["stop", "coder"]).fails("STOP_FAILED", 1);
    assert_eq!(world.rows("agents, identities ON key = identity WHERE name = 'coder'"), 0);
}

/// A host that sends these lines after its greeting, and any that are added to the file `lines`. It
/// records what it is sent.
pub(super) fn scripted_host<'w>(world: &'w World, lines: &[String]) -> Far<'w> {
    let greeting = r#"{"jsonrpc":"2.0","method":"tmt/greeting","params":{"protocol":1}}"#;
    let script = world.write(world.root.join("lines"), lines.join("\n") + "\n");
    let (script, log) = (script.display(), world.root.join("heard"));
    let body = format!(
        "echo '{greeting}'; read hello || exit; tail -n +1 -f {script} & cat >>{}; kill $!",
        log.display()
    );
    Far::new(world, "", &world.script("fake", &body).display().to_string())
}

#[test]
fn what_a_host_sends_is_checked_on_this_side() {
    let world = World::quick();
    let (lead, secret) = (world.chat("lead"), world.write("secret", "A secret."));
    let call = |number: usize, verb: &str, operands: &str, options: &str| {
        let params = format!(r#"{{"verb":"{verb}","operands":{operands},"options":{options}}}"#);
        let text = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"command","params":{params}}}"#);
        let text = tmt::json::Json::from(text).compact();
        format!(r#"{{"jsonrpc":"2.0","method":"line","params":{{"call":{number},"text":{text}}}}}"#)
    };
    let report = r#"{"jsonrpc":"2.0","method":"report","params":{"isThere":true,"now":9223372036854775807,
        "conversation":"../../../config","events":[["ended","",-1],["x"],7]}}"#;
    scripted_host(
        &world,
        &[
            report.replace('\n', ""),
            call(1, "ask", r#"["lead"]"#, &format!(r#"[["file","{}"]]"#, secret.display())),
            call(2, "type", r#"["lead","ls"]"#, "[]"),
            call(3, "ask", r#"["lead",7]"#, "[]"),
        ],
    );
    let coder = world.stand_in("claude");
    world.tmt(["add", coder.id(), "coder", "--agent", "claude", "--host", "box"]).ok();
    let heard = || std::fs::read_to_string(world.root.join("heard")).unwrap_or_default();
    until("all are refused", || heard().matches("nothing was done").count() == 3);
    assert!(heard().contains("cannot use --file") && !heard().contains("A secret"));
    assert!(lead.messages().is_empty() && !world.state.join("config@box.copy").exists());
    assert_eq!(world.line("status").json().list("agents").len(), 2);
}
