//! Which room a command is about: the one named, or the one that governs a directory.

use std::path::Path;

use super::checkout::Checkout;
use super::codes::{ROOM_NOT_FOUND, ROOM_UNRESOLVED};
use super::record::Site;
use super::{Room, declaration};
use crate::error::Result;
use crate::store::Tx;

/// How a command said which room it means. Nothing of a room is kept between commands, so one that
/// was deleted is simply resolved again.
#[derive(Clone, Debug)]
pub(crate) struct Locator {
    pub(crate) checkout: Checkout,
    /// From `--in` or `TT_ROOM`.
    pub(crate) selector: Option<String>,
    /// How the caller spells our commands, for the next step in a message.
    pub(crate) program: String,
}

impl Locator {
    pub(crate) fn site(&self, tx: &Tx) -> Result<Site> {
        let checkout = &self.checkout;
        if let Some(selector) = &self.selector {
            return Ok(self.select(tx, selector)?.site());
        }
        let declared = checkout.declared();
        if !checkout.in_git {
            let nearer =
                checkout.directory.ancestors().take_while(|ancestor| Some(*ancestor) != declared);
            for directory in nearer {
                let room = Room::at(tx, &directory.to_string_lossy())?;
                if let Some(room) = room.filter(|room| !room.closed) {
                    return Ok(room.site());
                }
            }
        }
        Ok(site_at(checkout, declared.unwrap_or(&checkout.root)))
    }

    pub(crate) fn find(&self, tx: &Tx) -> Result<Option<Room>> {
        match &self.selector {
            Some(selector) => self.select(tx, selector).map(Some),
            None => Room::at(tx, &self.site(tx)?.path),
        }
    }

    /// The room, which must exist.
    pub(crate) fn room(&self, tx: &Tx) -> Result<Room> {
        self.find(tx)?.ok_or_else(|| {
            let (directory, program) = (self.checkout.directory.display(), &self.program);
            ROOM_NOT_FOUND.error(format!("{directory} has no room yet. Run `{program} join`."))
        })
    }

    /// The one open room with this id, path, name or end of a path. This repository's come first.
    pub(crate) fn select(&self, tx: &Tx, selector: &str) -> Result<Room> {
        let repository = self.checkout.main.to_string_lossy();
        let wanted = selector.trim_start_matches('#').trim_end_matches('/');
        let path = if selector.starts_with('/') {
            let checkout = Checkout::of(Path::new(selector));
            checkout.map_or_else(|_| wanted.into(), |named| named.key(&named.directory))
        } else if wanted == "root" {
            repository.to_string()
        } else {
            String::new()
        };
        let (rooms, suffix) = (Room::all_open(tx)?, format!("/{wanted}"));
        let tests: [&dyn Fn(&Room) -> bool; 4] = [
            &|room| room.uuid == wanted || room.path == path,
            &|room| path.is_empty() && room.name == wanted && room.repository == repository,
            &|room| path.is_empty() && room.name == wanted,
            &|room| path.is_empty() && room.path.ends_with(&suffix),
        ];
        let mut found: Vec<&Room> = Vec::new();
        for test in tests {
            if found.is_empty() {
                found.extend(rooms.iter().filter(|room| test(room)));
            }
        }
        let problem = match found.as_slice() {
            [room] => return Ok((*room).clone()),
            [] => "No open room matches".into(),
            several => {
                let paths: Vec<&str> = several.iter().map(|room| room.path.as_str()).collect();
                format!("Several rooms ({}) match", paths.join(", "))
            }
        };
        let list = super::spell(&self.program, "list --all");
        Err(ROOM_UNRESOLVED.error(format!("{problem} '{selector}'. Give a path from `{list}`.")))
    }
}

/// The room that this very directory has, or would have.
pub(crate) fn site_at(checkout: &Checkout, directory: &Path) -> Site {
    let found = if declaration::exists(directory) {
        declaration::read(directory)
    } else {
        Default::default()
    };
    let path = checkout.key(directory);
    let folder = path.rsplit('/').find(|it| !it.is_empty()).unwrap_or("root").to_owned();
    let file = declaration::path(directory);
    // Outside Git, a declared room may lie above the nearest project.
    let repository = if directory.starts_with(&checkout.root) { &checkout.main } else { directory };
    Site {
        name: found.name.unwrap_or(folder),
        repository: repository.to_string_lossy().into_owned(),
        warning: found.problem.map(|problem| format!("{}: {problem}.", file.display())),
        path,
    }
}
