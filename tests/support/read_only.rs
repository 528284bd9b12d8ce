//! A store that can be read and not written, as in an agent's sandbox.
//!
//! Root may write anywhere, so under root such a world belongs to an ordinary user, who runs its
//! tmux server and every command from copies of our programs.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use tmt::sys::files::user_id;

use super::World;

const NOBODY: u32 = 65534;

/// The state directory is writable again when this is dropped.
#[must_use]
pub struct ReadOnly(Vec<(PathBuf, u32)>);

impl World {
    /// As [`World::quick`], but permissions bind its programs whoever runs the tests.
    pub fn unprivileged() -> World {
        let world = World::of_user(if user_id() == 0 { NOBODY } else { user_id() });
        world.use_program(env!("CARGO_BIN_EXE_tmt").as_ref());
        world.configure(r#"{"defaults": {"pasteEnterDelayMs": 0}}"#);
        world
    }

    /// Puts this program on `PATH` under all of our names. Call it before adding any other.
    pub fn use_program(&self, program: &Path) {
        let _ = fs::remove_file(self.root.join(program.file_name().unwrap()));
        let program = self.within_reach(program);
        for link in everything_in(&self.bin).into_iter().skip(1) {
            fs::remove_file(&link).unwrap();
            symlink(&program, link).unwrap();
        }
    }

    /// Takes write access off the state directory and its files. FIFOs keep theirs, as they do on
    /// a read-only mount. It binds every process: stop one that is to be outside the sandbox.
    pub fn read_only(&self) -> ReadOnly {
        assert_ne!(self.user, 0, "permissions do not bind root: use World::unprivileged");
        let paths = everything_in(&self.state).into_iter().filter(|it| it.is_file() || it.is_dir());
        let modes: Vec<_> = paths.map(|it| (it.clone(), it.metadata().unwrap().mode())).collect();
        for (path, mode) in &modes {
            fs::set_permissions(path, Permissions::from_mode(mode & !0o222)).unwrap();
        }
        ReadOnly(modes)
    }

    /// Gives the world's user whatever the test has made in it.
    pub fn hand_over(&self) {
        if self.is_another_users() {
            for path in everything_in(&self.root) {
                // One may have gone since it was listed.
                let _ = lchown(path, Some(self.user), Some(self.user));
            }
        }
    }

    pub(super) fn is_another_users(&self) -> bool {
        self.user != user_id()
    }

    /// A path by which the world's user can run this program of the build.
    pub fn within_reach(&self, program: &Path) -> PathBuf {
        if !self.is_another_users() {
            return program.to_owned();
        }
        let copy = self.root.join(program.file_name().unwrap());
        if !copy.exists() {
            // Another thread's fork could still hold a file that we wrote, and it could not be run.
            assert!(Command::new("cp").arg(program).arg(&copy).status().unwrap().success());
            self.hand_over();
        }
        copy
    }
}

impl Drop for ReadOnly {
    fn drop(&mut self) {
        for (path, mode) in &self.0 {
            let _ = fs::set_permissions(path, Permissions::from_mode(*mode));
        }
    }
}

/// The path, then all that is under it, following no link.
fn everything_in(path: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(path).into_iter().flatten().flatten().filter(|_| !path.is_symlink());
    [path.to_owned()].into_iter().chain(entries.flat_map(|it| everything_in(&it.path()))).collect()
}
