//! Where a reply is left when its sandbox keeps `/tmp` from it. `/tmp/tmt-UID` is shared with other
//! tests, so these move an entry to where such a sandbox would have put it.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::support::{Dig, Frame, World};

/// Asks with this variable set, and leaves the reply under `place`. Gives our directory there.
fn spool_under(world: &World, variable: &str, place: &Path) -> (Frame, PathBuf) {
    let agent = world.agent();
    let temporary = world.root.join("temporary");
    world.tmt(["talk", agent.id(), "question", "--detach"]).env(variable, &temporary).ok();
    let frame = agent.frame(0);
    let _sandbox = world.read_only();
    world.spool(&frame, &["--message", "answer"]);
    let usual = world.sandbox_dir();
    let root = place.join(usual.parent().unwrap().file_name().unwrap());
    tmt::sys::files::create_private_dir(&root).unwrap();
    fs::rename(&usual, root.join(usual.file_name().unwrap())).unwrap();
    world.hand_over();
    (frame, root)
}

#[test]
fn a_reply_is_found_wherever_a_sandbox_may_leave_it() {
    for (variable, place) in [
        ("TMPDIR", "home/.cache"),
        ("TMPDIR", "temporary"),
        ("TMPDIR", "temporary/claude-UID"),
        ("CLAUDE_CODE_TMPDIR", "temporary/claude-UID"),
    ] {
        let world = World::unprivileged();
        let user = world.sandbox_dir().parent().unwrap().to_str().unwrap().replace("/tmp/tmt-", "");
        let (frame, _) =
            spool_under(&world, variable, &world.root.join(place.replace("UID", &user)));
        let sandbox = world.read_only();
        world.reply(&frame, &["--message", "another"]).fails("RESPONSE_CONFLICT", 5);
        drop(sandbox);
        assert_eq!(world.tmt(["result", &frame.id]).json().text("response"), "answer", "{place}");
    }
}

#[test]
fn a_place_that_others_could_change_is_not_read() {
    let world = World::unprivileged();
    let cache = world.at(".cache");
    let (frame, root) = spool_under(&world, "TMPDIR", &cache);
    let set_mode =
        |path: &Path, mode| fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    let is_unread = || world.tmt(["result", &frame.id]).fails("RESPONSE_NOT_AVAILABLE", 3);
    for (path, mode) in [(&cache, 0o777), (&cache, 0o770), (&root, 0o755)] {
        set_mode(path, mode);
        is_unread();
        set_mode(path, 0o700);
    }
    fs::rename(&root, cache.join("elsewhere")).unwrap();
    symlink("elsewhere", &root).unwrap();
    is_unread();
    fs::remove_file(&root).and_then(|()| fs::rename(cache.join("elsewhere"), &root)).unwrap();
    assert_eq!(world.tmt(["result", &frame.id]).json().text("response"), "answer");
}
