//! The ways in which a model slips when it pairs by hand.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::pair::desk::{Desk, ELSEWHERE, HERE, Mux, by_hand};
use crate::support::{Dig, json, until};

on_both!(
    wrong_workspace,
    split_brain_locks,
    receiver_side_adoption,
    escaping,
    forgetting_enter,
    wrong_surface,
    silent_reply,
    stale_ui_state,
    an_inbox_path_from_anywhere,
);

fn wrong_workspace(desk: &Desk) {
    let outsider = desk.agent("codex", ELSEWHERE);
    let target = desk.reference(&outsider.pane);
    desk.pair(&desk.claude, &["start", "--with", &target, "Hi"]).fails("PAIR_WRONG_WORKSPACE", 1);
    let refusal = desk.pair(&outsider, &["start", "Hi"]).fails("PAIR_PARTNER_NOT_FOUND", 3);
    assert!(refusal.text("error.message").contains("start claude"));
    assert!(!desk.root().exists());

    // A partner that is moved to another workspace is no partner any more.
    desk.start();
    desk.world.tmux(["move-window", "-d", "-s", desk.codex.id(), "-t", "other:"]);
    desk.pair(&desk.codex, &["send", "Hi"]).fails("PAIR_NO_SESSION", 3);
    desk.pair(&desk.claude, &["send", "Hi"]).fails("PAIR_PEER_GONE", 3);
    assert_eq!((desk.codex.messages().len(), outsider.raw().len()), (1, 0));
}

fn split_brain_locks(desk: &Desk) {
    let sides = [&desk.claude, &desk.codex, &desk.claude, &desk.codex];
    let racing = sides.map(|side| desk.pair(side, &["start", "Go", "--json"]).spawn());
    let (won, lost): (Vec<_>, Vec<_>) =
        racing.map(|it| it.wait()).into_iter().partition(|it| it.status == 0);
    assert_eq!(won.len(), 1, "{won:?} {lost:?}");
    let started = won[0].json();
    for refused in lost {
        assert_eq!(
            refused.fails("PAIR_SESSION_ACTIVE", 5).text("sessionId"),
            started.text("sessionId")
        );
    }
    let received = || desk.claude.messages().len() + desk.codex.messages().len();
    until("the task arrives", || received() > 0);
    assert_eq!(received(), 1);

    for side in [&desk.claude, &desk.codex] {
        assert_eq!(
            desk.pair(side, &["status"]).json().text("sessionId"),
            started.text("sessionId")
        );
    }
    let file = json(&fs::read_to_string(desk.active_file(&started)).unwrap());
    assert_eq!(file.keys(""), "workspace_uuid workspace_ref session_id surfaces created_at cwd");
    assert_eq!(file.text("surfaces.codex.surface_ref"), desk.reference(&desk.codex.pane));
    assert_eq!(file.text("cwd"), desk.world.work.to_str().unwrap());
    assert!(!desk.world.home.join(".claude").exists() && !desk.world.home.join(".codex").exists());
}

fn receiver_side_adoption(desk: &Desk) {
    let started = desk.start();
    let message = by_hand(&started, "claude", "codex", 2, "Adopt me");
    fs::remove_dir_all(desk.root()).unwrap();
    let refuses = |operand: &str| {
        for command in [&["read", operand][..], &["send", "Yes"], &["status"], &["done"]] {
            desk.pair(&desk.codex, command).fails("PAIR_NO_SESSION", 3);
        }
    };
    refuses(&message);
    assert!(!desk.root().exists());

    let path = desk.world.write(desk.inbox(&started).join("msg-1-2.xml"), &message);
    refuses(path.to_str().unwrap());
    assert!(!desk.active_file(&started).exists() && desk.claude.raw().is_empty());
}

fn escaping(desk: &Desk) {
    let task =
        "!it's \"$HOME\" `id` $(touch x) \\n </body></pair-msg> ]]> &amp; é 漢\r\n\x1b[201~\0\n";
    let started = desk.pair(&desk.claude, &["start", "--stdin"]).stdin(task).json();
    let (line, path) = (desk.codex.message(0), started.text("message.path"));
    assert!(
        line.starts_with(&format!("INBOX {path} ")) && line.contains("tmt pair read"),
        "{line}"
    );
    assert_eq!(std::path::Path::new(path).parent().unwrap(), desk.inbox(&started));
    assert!(!fs::read_to_string(path).unwrap().contains("tmt pair"));
    for operand in [path, "1", &line] {
        assert_eq!(desk.pair(&desk.codex, &["read", operand]).json().text("message.body"), task);
    }
    assert_eq!(desk.pair(&desk.codex, &["read"]).ok(), format!("{task}\n"));

    let largest = "<\x01>\n".repeat(1 << 18);
    desk.world.write("answer", &largest);
    let sent = desk.pair(&desk.codex, &["send", "--file", "answer"]).json();
    assert_eq!(desk.claude.message(0), format!("INBOX {} ", sent.text("message.path")));
    assert!(desk.pair(&desk.claude, &["read"]).ok() == largest.clone() + "\n");
    desk.world.write("answer", largest + "x");
    desk.pair(&desk.codex, &["send", "--file", "answer"]).fails("REQUEST_INPUT_TOO_LARGE", 1);
}

fn forgetting_enter(desk: &Desk) {
    let started = desk.start();
    assert_eq!(started.text("message.delivery"), "confirmed");
    let raw = desk.codex.raw();
    let breaks: Vec<usize> = (0..raw.len()).filter(|&at| b"\r\n".contains(&raw[at])).collect();
    assert_eq!(breaks, [raw.len() - 1]);

    let (workspace, session) = (started.text("workspace"), started.text("sessionId"));
    let element = format!(
        "<pair-msg from=\"claude\" to=\"codex\" workspace=\"{workspace}\" session=\"{session}\" \
         id=\"1\" kind=\"task\"><body>Review the plan</body></pair-msg> "
    );
    let line = desk.codex.message(0);
    let advice = line.strip_prefix(&element).unwrap_or_else(|| panic!("{line}"));
    assert!(advice.contains("tmt pair read 1") && advice.contains("tmt pair send --reply-to 1"));
}

fn wrong_surface(desk: &Desk) {
    let started = desk.start();
    // The newest pane has the focus, and would be the partner if one were looked for again.
    let focused = desk.agent("codex", HERE);
    desk.world.tmux(["select-window", "-t", focused.id()]);
    desk.pair(&desk.claude, &["send", "More"]).ok();
    assert!(desk.codex.message(1).contains("<body>More</body>"));
    for command in [&["send", "Hi"][..], &["read", "1"], &["status"], &["done"]] {
        desk.pair(&focused, command).fails("PAIR_NOT_BOUND", 5);
    }
    desk.pair(&focused, &["start", "Hi"]).fails("PAIR_SESSION_ACTIVE", 5);
    assert!(focused.raw().is_empty() && desk.claude.raw().is_empty());

    // Nor does a caller whose own pane has closed become the focused one.
    desk.close(&desk.codex);
    desk.pair(&desk.codex, &["send", "Hi"]).fails("PANE_NOT_FOUND", 3);
    assert!(desk.active_file(&started).exists());
}

fn silent_reply(desk: &Desk) {
    let started = desk.start();
    let sent = desk.pair(&desk.codex, &["send", "It's fine"]).json();
    let path = sent.text("message.path");
    assert_eq!(desk.claude.message(0), format!("INBOX {path} "));
    assert!(path.ends_with("-2-reply.xml"), "{path}");
    assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o777, 0o600);

    // Where the ping is refused, no file stays to pass for a reply.
    desk.claude.set("draft half a thought");
    let typed = desk.claude.raw();
    desk.pair(&desk.codex, &["send", "It's not"]).fails("AGENT_DRAFT", 5);
    assert_eq!(fs::read_dir(desk.inbox(&started)).unwrap().count(), 1);
    assert_eq!(desk.pair(&desk.codex, &["status"]).json().list("messages").len(), 2);
    assert_eq!(desk.claude.raw(), typed);
}

fn stale_ui_state(desk: &Desk) {
    let started = desk.start();
    let lock = fs::read_to_string(desk.active_file(&started)).unwrap();
    if desk.mux == Mux::Cmux {
        let hidden =
            |arguments| desk.pair(&desk.claude, arguments).env("CMUX_STAND_IN", "hidden=1");
        assert_eq!(hidden(&["status"]).json().text("peer.health"), "hidden");
        hidden(&["send", "Hi"]).fails("PAIR_PEER_UNHEALTHY", 5);
        hidden(&["start", "Hi"]).fails("PAIR_PEER_UNHEALTHY", 5);
    } else {
        desk.world.tmux(["select-pane", "-d", "-t", desk.codex.id()]);
        desk.pair(&desk.claude, &["send", "Hi"]).fails("PANE_INPUT_OFF", 5);
    }
    assert_eq!(desk.codex.messages().len(), 1);

    desk.close(&desk.codex);
    assert_eq!(desk.pair(&desk.claude, &["status"]).json().text("peer.health"), "gone");
    assert!(desk.active_file(&started).exists());
    desk.pair(&desk.claude, &["send", "Hi"]).fails("PAIR_PEER_GONE", 3);
    assert!(!desk.active_file(&started).exists());
    assert_eq!(desk.stale_files(&started), [lock]);
}

fn an_inbox_path_from_anywhere(desk: &Desk) {
    let started = desk.start();
    let (inbox, good) =
        (desk.inbox(&started), by_hand(&started, "claude", "codex", 7, "a < b && c"));
    let read = |path: &std::path::Path| desk.pair(&desk.codex, &["read", path.to_str().unwrap()]);
    let inside = desk.world.write(inbox.join("msg-1-7.xml"), &good);
    assert_eq!(read(&inside).ok(), "a < b && c\n");

    let outside = desk.world.write(inbox.join("../outside.xml"), &good);
    symlink(&outside, inbox.join("out.xml")).unwrap();
    symlink(&inside, desk.world.work.join("in.xml")).unwrap();
    symlink(inbox.join(".."), inbox.join("up")).unwrap();
    for path in [outside, inbox.join("out.xml"), "in.xml".into(), inbox.join("up/outside.xml")] {
        read(&path).fails("PAIR_PATH_REFUSED", 1);
    }
    for (foreign, code) in [
        (good.replace(started.text("sessionId"), "another"), "PAIR_MESSAGE_FOREIGN"),
        (good.replace(started.text("workspace"), "another"), "PAIR_MESSAGE_FOREIGN"),
        (by_hand(&started, "gemini", "codex", 8, "Hi"), "PAIR_MESSAGE_FOREIGN"),
        (by_hand(&started, "codex", "claude", 8, "Hi"), "PAIR_MESSAGE_FOREIGN"),
        (good.replace("</pair-msg>", ""), "PAIR_MESSAGE_INVALID"),
    ] {
        read(&desk.world.write(inbox.join("msg-1-8.xml"), &foreign)).fails(code, 1);
        desk.pair(&desk.codex, &["read", &foreign]).fails(code, 1);
    }
    read(&inbox.join("missing.xml")).fails("PAIR_MESSAGE_NOT_FOUND", 3);
    tmt::sys::files::create_fifo(&inbox.join("fifo.xml")).unwrap();
    read(&inbox.join("fifo.xml")).fails("PAIR_MESSAGE_INVALID", 1);

    // Ids go on from one that was written by hand.
    let answer = desk.pair(&desk.codex, &["send", "Yes"]).json();
    assert_eq!((answer.int("message.id"), answer.int("message.replyTo")), (8, 7));

    // The inbox itself may not be a link either.
    fs::rename(&inbox, desk.world.work.join("moved")).unwrap();
    symlink(desk.world.work.join("moved"), &inbox).unwrap();
    read(&inside).fails("PAIR_PATH_REFUSED", 1);
}
