//! A host with its own tmux, behind a real `sshd`.

use std::fs;

use crate::agents::corpus::corpus;
use crate::support::{Dig, SshHost, World, stress};

fn near_and_far() -> (World, SshHost) {
    let (near, big) = (World::new(), SshHost::start(World::new()));
    near.add_host("big", &big.sshd.command());
    (near, big)
}

#[test]
#[ignore = "make test-full"]
fn the_corpus_goes_both_ways_a_question_comes_back_and_a_notice_wakes_its_asker() {
    let (near, big) = near_and_far();
    let (lead, peer) = (near.chat("lead"), big.chat("peer"));
    lead.set("work");
    let texts = corpus();
    for (index, (name, text)) in texts.iter().enumerate() {
        let asking = lead.line("ask peer@big --stdin --json").stdin(text.clone()).spawn();
        let frame = peer.begin(index);
        assert!(peer.line("pending").json().text("requests.0.message") == text, "{name}");
        big.reply(&frame, &["--stdin"]).stdin(text.clone()).ok();
        peer.say("Done.");
        assert!(asking.wait().json().text("response") == text, "{name}");
    }

    let asking = lead.line("ask peer@big why --json").spawn();
    let frame = peer.begin(texts.len());
    let asker = peer.line("pending").json().text("requests.0.from").to_owned();
    let asking_back = peer.line("ask").arg(&asker).arg("which?").spawn();
    let question = asking.wait().fails("RECIPIENT_ASKS", 5);
    let command = question.text("error.replyCommand").replace("<text>", "that");
    lead.line(command.strip_prefix("tmt ").unwrap()).ok();
    assert_eq!(asking_back.wait().ok(), "that\n");

    lead.set("idle");
    big.answer(&frame, "because");
    assert!(lead.message(0).contains(&format!("peer@big answered {}:\nbecause\n", frame.id)));
    assert_eq!(near.line("status --hosts").json().text("agents.1.name"), "peer@big");
}

#[test]
#[ignore = "make test-full"]
fn what_ssh_would_ask_or_cannot_do_is_an_error() {
    let (near, big) = near_and_far();
    let command = big.sshd.command();
    let with = |options: &[&'static str]| [&command[..3], options, &command[3..]].concat();
    let unknown = near.write("no-known-hosts", "");
    let unknown = format!("-oUserKnownHostsFile={}", unknown.display()).leak();
    for (name, command, words) in [
        ("key", with(&[unknown]), "Host key verification failed"),
        ("password", with(&["-oPubkeyAuthentication=no"]), "Permission denied"),
        ("terminal", with(&["-tt"]), "Leave -t out"),
        ("missing", [&command[..], &["PATH=/nonexistent"]].concat(), "Copy the static build"),
    ] {
        near.add_host(name, &command);
        let error = near.line(&format!("ask peer@{name} why")).fails("HOST_UNREACHABLE", 1);
        assert!(error.text("error.message").contains(words), "{}", error.pretty());
        near.line("cancel").arg(error.text("requestId")).ok();
        near.line(&format!("config clear hosts.{name}")).ok();
    }

    fs::create_dir(big.home.join(".ssh")).unwrap();
    fs::write(big.home.join(".ssh/rc"), "printf 'Welcome to big'\n").unwrap();
    assert!(big.sshd.run(&big, "true").ok().contains("Welcome"));
    assert!(near.line("status --hosts").json().flag("hosts.0.reachable"));
}

#[test]
#[ignore = "make test-full"]
fn requests_outlast_kills_of_the_link_and_its_ends() {
    stress::hosts::run(2, 30);
}
