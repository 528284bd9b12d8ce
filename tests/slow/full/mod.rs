//! `make test-full`: checks that need more than tmux, or more time.

mod completion;
mod declared;
mod faults;
mod hosts;
mod room_instructions;
mod room_load;
mod store;
mod unicode;
mod worktrees;
mod world;

/// Makes a file another user's. Only root can, so the name of a test that does has `as_root` in it.
#[track_caller]
fn give_away(path: &std::path::Path) {
    const STRANGER: u32 = 4242;
    let given = std::os::unix::fs::lchown(path, Some(STRANGER), Some(STRANGER));
    given.expect("this test needs root: run it as root, or leave it out with `--skip as_root`");
}
