//! The skill's text, and the directory to which the agents' links point.
//!
//! That is the packaged skill beside our `bin`. Where there is none, as after `cargo install`, it
//! is a copy of the embedded text, rewritten whenever this program finds it out of date.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::{cannot, is_same_file, programs};
use crate::error::Result;
use crate::program::TMT;
use crate::store::Home;
use crate::sys::{environment, files, input};

pub(crate) const NAME: &str = "tmux-team";
const SKILL: &str = include_str!("../../skills/tmux-team/SKILL.md");
const TMUX_TALK: &str = "tmux-talk";
const TMUX_TALK_SKILL: &str = include_str!("../../skills/tmux-talk/SKILL.md");

macro_rules! topics {
    ($($name:literal),*) => {
        /// The files under `references/`.
        pub(crate) const TOPICS: &[&str] = &[$($name),*];
        const REFERENCES: &[&str] =
            &[$(include_str!(concat!("../../skills/tmux-team/references/", $name, ".md"))),*];
    };
}
topics!("panes", "relay", "pair", "rooms");

pub(crate) fn text() -> Cow<'static, str> {
    spelled_as(TMT, SKILL)
}

pub(crate) fn topic(name: &str) -> Option<Cow<'static, str>> {
    let (_, text) =
        TOPICS.iter().zip(REFERENCES).find(|(topic, _)| topic.eq_ignore_ascii_case(name))?;
    Some(spelled_as(TMT, text))
}

/// Renames the command, but not `<tmt-reply>`, `tmt.db` and their like.
fn spelled_as(program: &str, text: &'static str) -> Cow<'static, str> {
    if program == "tmt" {
        return text.into();
    }
    let mut pieces = text.split("tmt");
    let mut spelled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let starts = !spelled.ends_with(|c: char| c.is_alphanumeric() || "</.@_-".contains(c));
        let ends = !piece.trim_start_matches('.').starts_with(char::is_alphanumeric);
        spelled.push_str(if starts && ends { program } else { "tmt" });
        spelled.push_str(piece);
    }
    spelled.into()
}

pub(crate) enum SkillSource {
    Packaged(PathBuf),
    Copy(PathBuf),
    /// The skill `/tmux-talk`, with this program as its `bin/tmux-talk`. It is always a copy.
    TmuxTalk(PathBuf),
}

impl SkillSource {
    /// Writes nothing.
    pub(crate) fn locate() -> Result<SkillSource> {
        Ok(match packaged() {
            Some(path) => SkillSource::Packaged(path),
            None => SkillSource::Copy(copy_path()?),
        })
    }

    pub(crate) fn tmux_talk() -> Result<SkillSource> {
        Ok(SkillSource::TmuxTalk(copy_path()?.with_file_name(TMUX_TALK)))
    }

    pub(crate) fn name(&self) -> &'static str {
        if matches!(self, SkillSource::TmuxTalk(_)) { TMUX_TALK } else { NAME }
    }

    pub(crate) fn path(&self) -> &Path {
        let (SkillSource::Packaged(path) | SkillSource::Copy(path) | SkillSource::TmuxTalk(path)) =
            self;
        path
    }

    pub(crate) fn is_current(&self) -> bool {
        self.stale_files().is_empty() && self.stale_program().is_none()
    }

    /// Makes the copy what this program holds. True if that changed anything.
    pub(crate) fn provide(&self) -> Result<bool> {
        let stale = self.stale_files();
        for (path, text) in &stale {
            files::replace_private(path, text.as_bytes()).map_err(cannot("write", path))?;
        }
        let Some(link) = self.stale_program() else { return Ok(!stale.is_empty()) };
        // The path on `PATH` outlasts an upgrade.
        let program =
            programs::installed_as(TMT).into_iter().next().unwrap_or_else(programs::own_path);
        let _ = std::fs::remove_file(&link);
        files::create_private_dir(files::parent(&link))
            .and_then(|()| std::os::unix::fs::symlink(std::path::absolute(program)?, &link))
            .map_err(cannot("link", &link))?;
        Ok(true)
    }

    /// The skill's link to this program, if that is missing or leads elsewhere.
    fn stale_program(&self) -> Option<PathBuf> {
        let SkillSource::TmuxTalk(directory) = self else { return None };
        let link = directory.join("bin").join(TMUX_TALK);
        if programs::is_ours(&link) { None } else { Some(link) }
    }

    fn stale_files(&self) -> Vec<(PathBuf, Cow<'static, str>)> {
        let mut wanted = Vec::new();
        match self {
            SkillSource::Packaged(_) => {}
            SkillSource::TmuxTalk(directory) => {
                wanted.push((directory.join("SKILL.md"), TMUX_TALK_SKILL.into()))
            }
            SkillSource::Copy(directory) => {
                for (name, text) in TOPICS.iter().zip(REFERENCES) {
                    wanted.push((
                        directory.join(format!("references/{name}.md")),
                        spelled_as(TMT, text),
                    ));
                }
                wanted.push((directory.join("SKILL.md"), text()));
            }
        }
        wanted.retain(|(path, text)| {
            !input::read_file(path, text.len()).is_ok_and(|bytes| bytes == text.as_bytes())
        });
        wanted
    }

    /// As `provide`, but only where the copy was made before.
    pub(crate) fn refresh(&self) -> Result<bool> {
        if self.path().exists() { self.provide() } else { Ok(false) }
    }
}

/// Where the embedded skill is copied for an installation that has no packaged one.
pub(crate) fn copy_path() -> Result<PathBuf> {
    Ok(Home::locate()?.path().join("skills").join(NAME))
}

/// `PREFIX/share/NAME`, given `PREFIX/bin/NAME`.
pub(crate) fn data_beside(program: &Path) -> Option<PathBuf> {
    Some(program.parent()?.parent()?.join("share").join(TMT))
}

fn packaged() -> Option<PathBuf> {
    let beside = |program: PathBuf| Some(data_beside(&program)?.join("skills").join(NAME));
    let real =
        beside(programs::own_path()).filter(|directory| directory.join("SKILL.md").is_file())?;
    // Homebrew, Nix and Stow link each version's directory into one prefix that outlasts it.
    let lasting = environment::on_path(TMT)
        .and_then(beside)
        .filter(|directory| is_same_file(directory, &real));
    Some(lasting.unwrap_or(real))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_long_name_replaces_the_command_and_nothing_else() {
        let text =
            "tmt x; `tmt`, tmt. $(tmt a) <tmt-reply></tmt-reply> tmt.db /tmp/tmt-0 stmt tmt-x(1)";
        assert_eq!(
            spelled_as("long", text),
            "long x; `long`, long. $(long a) <tmt-reply></tmt-reply> tmt.db /tmp/tmt-0 stmt long-x(1)"
        );
    }
}
