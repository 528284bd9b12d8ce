//! Faults and load, at a size that the caller chooses: short under `make test` and
//! `make test-full`, long under `make stress`.

pub mod asks;
pub mod commands;
pub mod declared;
pub mod hosts;
pub mod load;
pub mod pool;
pub mod scale;
pub mod walk;

use std::path::{Path, PathBuf};

use crate::support::World;

/// The path, then all that is under it, following no link.
pub fn tree(path: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(path).into_iter().flatten().flatten();
    let inside = entries.filter(|_| !path.is_symlink()).flat_map(|it| tree(&it.path()));
    std::iter::once(path.to_owned()).chain(inside).collect()
}

#[track_caller]
pub fn assert_intact(world: &World) {
    if world.state.join("tmt.db").exists() {
        let check = world.store().query_row("PRAGMA integrity_check", [], |row| row.get(0));
        assert_eq!(check, Ok("ok".to_owned()));
    }
}
