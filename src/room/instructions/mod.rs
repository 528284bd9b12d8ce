//! The instructions for a room's agents, in three layers: bundled, the user's and the project's.

pub(crate) mod file;
pub mod sections;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Room;
use super::checkout::Checkout;
use super::codes::INVALID_INPUT;
use crate::error::Result;
use crate::store::Home;
use crate::sys::files;
use crate::sys::input::{self, ReadError};
use crate::text;
use sections::{Audience, Section};

const BUNDLED: &str = include_str!("bundled.md");
const MAX_BYTES: usize = 256 << 10;

crate::word_enum! {
    pub(crate) enum InstructionScope {
        Bundled = "bundled",
        User = "user",
        Project = "project",
    }
}

pub(crate) struct Paths {
    pub(crate) user: PathBuf,
    pub(crate) project: PathBuf,
}

pub(crate) struct InstructionLayer {
    pub(crate) scope: InstructionScope,
    pub(crate) path: Option<PathBuf>,
    sections: Vec<Section>,
}

/// The layers that exist, weakest first.
pub(crate) struct Instructions {
    pub(crate) layers: Vec<InstructionLayer>,
}

impl Paths {
    /// The project is the caller's own working tree, unless the room is another repository's.
    pub(crate) fn new(home: &Home, checkout: &Checkout, room: Option<&Room>) -> Paths {
        let elsewhere = room
            .map(|its_room| Path::new(&its_room.repository))
            .filter(|repository| *repository != checkout.main);
        let checkout = elsewhere.unwrap_or(&checkout.root);
        Paths {
            user: home.path().join("instructions.md"),
            project: checkout.join(".talking-stick/instructions.md"),
        }
    }
}

impl Instructions {
    /// All the layers, or only one. `program` is how the reader spells our room commands.
    pub(crate) fn load(
        paths: &Paths,
        only: Option<InstructionScope>,
        program: &str,
    ) -> Result<Instructions> {
        let all = [
            (InstructionScope::Bundled, None),
            (InstructionScope::User, Some(&paths.user)),
            (InstructionScope::Project, Some(&paths.project)),
        ];
        let mut layers = Vec::new();
        for (scope, path) in all.into_iter().filter(|layer| only.is_none_or(|only| only == layer.0))
        {
            let text = match path {
                Some(path)
                    if scope == InstructionScope::Project
                        && files::is_planted_with_folder(path) =>
                {
                    None
                }
                Some(path) => read_text(path)?,
                None => Some(BUNDLED.replace("{room}", program)),
            };
            let plain =
                text.map(|written| text::unix_newlines(written.trim_start_matches('\u{feff}')));
            let layer = |text: String| InstructionLayer {
                scope,
                path: path.cloned(),
                sections: sections::divide(&text),
            };
            layers.extend(plain.map(layer));
        }
        Ok(Instructions { layers })
    }

    /// What this agent reads, without roles; with no agent, every agent's part.
    pub(crate) fn text_for(&self, agent: Option<&str>) -> String {
        let read = self.sections().filter(|section| match section.audience {
            Audience::Everyone => true,
            Audience::Agent(name) => agent.is_none_or(|reader| reader == name),
            Audience::Role(_) => false,
        });
        read.map(|section| section.text.as_str()).collect::<Vec<_>>().join("\n\n")
    }

    /// Each role's description, from the last layer that has one.
    pub(crate) fn roles(&self) -> BTreeMap<&str, &str> {
        let roles = self.sections().filter_map(|section| match &section.audience {
            Audience::Role(name) if !name.is_empty() => {
                Some((name.as_str(), section.text.as_str()))
            }
            _ => None,
        });
        roles.collect()
    }

    /// The roles that a reader has, in full; with no reader, all of them.
    pub(crate) fn role_section(&self, held: Option<&[String]>) -> String {
        let known = self.roles();
        let (title, names): (_, Vec<&str>) = match held {
            None if known.is_empty() => return String::new(),
            None => ("## Roles", known.keys().copied().collect()),
            Some([]) => return "## Your roles\n\nNone is assigned to you.".into(),
            Some(held) => ("## Your roles", held.iter().map(String::as_str).collect()),
        };
        let describe = |name| {
            let text = known.get(name).unwrap_or(&"No layer of the instructions describes it.");
            format!("\n\n### {name}\n\n{text}").trim_end().to_owned()
        };
        title.to_owned() + &names.into_iter().map(describe).collect::<String>()
    }

    fn sections(&self) -> impl Iterator<Item = &Section> {
        self.layers.iter().flat_map(|layer| &layer.sections)
    }
}

/// A text file that a person wrote; `None` if there is none.
pub(super) fn read_text(path: &Path) -> Result<Option<String>> {
    let problem = match input::read_file(path, MAX_BYTES).map(text::decode_file) {
        Ok(Some(text)) if !text.contains('\0') => return Ok(Some(text)),
        Ok(_) => "it is not UTF-8 text. Save it as UTF-8".into(),
        Err(error) if error.is_missing() => return Ok(None),
        Err(ReadError::TooLarge) => "it is over the limit of 256 KiB. Shorten it".into(),
        Err(error) => format!("{error}. Repair or remove it"),
    };
    Err(INVALID_INPUT.error(format!("Cannot read {}: {problem}.", path.display())))
}
