//! The link by which an agent finds the skill. Whatever else stands in its place is the user's.

use std::fs;
use std::path::{Path, PathBuf};

use super::skill::{self, SkillSource};
use super::{agents, backup, cannot, is_occupied, is_same_file};
use crate::agent::Agent;
use crate::error::{ERROR, Result};
use crate::store::Home;
use crate::sys::files;

/// Beside the skills root, so that no agent finds a second skill of the same name.
const BACKUPS: &str = ".tmt-skill-backups";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AtLink {
    Nothing,
    OurLink,
    Other,
}

pub(crate) struct Linked {
    pub(crate) target: PathBuf,
    pub(crate) changed: bool,
    pub(crate) backup: Option<PathBuf>,
}

pub(crate) fn target_in(root: &Path, source: &SkillSource) -> PathBuf {
    // Backups go in the root's parent, which a path that ends in `..` does not show.
    let root = if root.file_name().is_none() { resolved(root) } else { root.to_owned() };
    std::path::absolute(&root).unwrap_or(root).join(source.name())
}

pub(crate) fn inspect(target: &Path, source: &SkillSource) -> AtLink {
    match fs::read_link(target) {
        Ok(to) if to == source.path() || is_same_file(target, source.path()) => AtLink::OurLink,
        _ if is_occupied(target) => AtLink::Other,
        _ => AtLink::Nothing,
    }
}

pub(crate) fn link(root: &Path, source: &SkillSource, force: bool) -> Result<Linked> {
    let target = target_in(root, source);
    let root = files::parent(&target);
    let place = resolved(root).join(source.name());
    for own in [source.path(), Home::locate()?.path()] {
        let own = resolved(own);
        if place.starts_with(&own) || own.starts_with(&place) {
            return Err(ERROR.error(format!(
                "{} overlaps {}, which this program needs. Choose another directory.",
                target.display(),
                own.display()
            )));
        }
    }
    if matches!(source, SkillSource::Packaged(_)) && leads_to_copy(&target) {
        fs::remove_file(&target).map_err(cannot("remove", &target))?;
    }
    let found = inspect(&target, source);
    if found == AtLink::Other && !force {
        return Err(ERROR.error(format!(
            "{} is in the way: it is {}. Add --force to move it to a backup.",
            target.display(),
            describe(&target)
        )));
    }
    source.provide()?;
    let stem = files::parent(root).join(BACKUPS).join(source.name());
    let backup =
        if found == AtLink::Other { Some(backup::move_away(&target, &stem)?) } else { None };
    if found != AtLink::OurLink {
        let made = files::create_dir(root)
            .and_then(|()| std::os::unix::fs::symlink(source.path(), &target));
        // Another `install` may have made the same link meanwhile.
        if inspect(&target, source) != AtLink::OurLink {
            made.map_err(cannot("link", &target))?;
        }
    }
    Ok(Linked { changed: found != AtLink::OurLink, target, backup })
}

/// Removes our link, even one that a moved or removed installation left. Gives what was there.
pub(crate) fn unlink(target: &Path, source: &SkillSource) -> Result<AtLink> {
    let managed = |to: PathBuf| {
        let owners = ["share/tmt", "share/tmux-team", "tmux-team", ".tmux-team"];
        !to.exists()
            && owners.iter().any(|owner| to.ends_with(format!("{owner}/skills/{}", skill::NAME)))
    };
    let found = inspect(target, source);
    if found != AtLink::OurLink
        && !leads_to_copy(target)
        && !fs::read_link(target).is_ok_and(managed)
    {
        return Ok(found);
    }
    fs::remove_file(target).map_err(cannot("remove", target))?;
    Ok(AtLink::OurLink)
}

/// Whether this is the link that we made while no packaged skill was installed.
fn leads_to_copy(target: &Path) -> bool {
    fs::read_link(target).is_ok_and(|to| skill::copy_path().is_ok_and(|copy| copy == to))
}

/// Instructions left by earlier versions, which the agent would read as well.
pub(crate) fn leftovers(agent: &Agent, source: &SkillSource) -> Result<Vec<PathBuf>> {
    let mut paths = agents::old_instructions(agent)?;
    paths.retain(|path| inspect(path, source) == AtLink::Other);
    paths.dedup_by_key(|path| resolved(files::parent(path)));
    Ok(paths)
}

pub(crate) fn describe(path: &Path) -> String {
    match fs::read_link(path) {
        Ok(to) if path.exists() => format!("a link to {}", to.display()),
        Ok(to) => format!("a broken link to {}", to.display()),
        Err(_) if path.is_dir() => "a directory".into(),
        Err(_) => "a file".into(),
    }
}

/// A path without links, even if its end does not exist yet.
fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(_), Some(name)) => resolved(files::parent(path)).join(name),
        (Some(parent), None) => files::parent(&resolved(parent)).to_owned(),
        (None, _) => path.to_owned(),
    })
}
