//! cmux's surfaces, from its JSON. Fields come and go between versions, so few are required.

use std::path::{Path, PathBuf};

use crate::json::Json;

/// Two UUIDs. Unlike a ref, they never come to mean another surface.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub workspace: String,
    pub surface: String,
}

impl Address {
    /// Reads what `to_string` wrote.
    pub fn parse(text: &str) -> Option<Address> {
        let (workspace, surface) = text.strip_prefix("cmux:")?.split_once('/')?;
        Address::new(workspace, surface)
    }

    fn new(workspace: &str, surface: &str) -> Option<Address> {
        (is_uuid(workspace) && is_uuid(surface))
            .then(|| Address { workspace: workspace.into(), surface: surface.into() })
    }

    /// For a person to run.
    pub fn command_line(&self, verb: &str) -> String {
        format!("cmux {}", self.command(verb, &[]).join(" "))
    }

    pub(super) fn command<'a>(&'a self, verb: &'a str, rest: &[&'a str]) -> Vec<&'a str> {
        [&[verb, "--workspace", &self.workspace, "--surface", &self.surface], rest].concat()
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "cmux:{}/{}", self.workspace, self.surface)
    }
}

#[derive(Clone, Debug)]
pub struct Surface {
    pub address: Address,
    /// Such as `surface:7`: for people, and good for one run of the application.
    pub reference: String,
    pub workspace_reference: String,
    pub title: String,
    /// False for a browser or another kind of tab.
    pub is_terminal: bool,
    pub tty: Option<PathBuf>,
}

impl Surface {
    pub fn has_uuid(&self, uuid: &str) -> bool {
        self.address.surface.eq_ignore_ascii_case(uuid)
    }
}

/// They name files, so nothing else may pass for one.
fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}

fn items<'a>(parent: &'a Json, key: &str) -> &'a [Json] {
    parent.get(key).and_then(Json::as_array).unwrap_or_default()
}

fn text<'a>(parent: &'a Json, key: &str) -> Option<&'a str> {
    parent.get(key)?.as_str().filter(|text| !text.is_empty())
}

/// `None` unless every surface can be read: one that was skipped would look closed.
pub(super) fn surfaces(tree: &Json) -> Option<Vec<Surface>> {
    let mut found = Vec::new();
    for workspace in tree.get("windows")?.as_array()?.iter().flat_map(|it| items(it, "workspaces"))
    {
        for surface in items(workspace, "panes").iter().flat_map(|it| items(it, "surfaces")) {
            let address = Address::new(text(workspace, "id")?, text(surface, "id")?)?;
            found.push(Surface {
                reference: text(surface, "ref").unwrap_or(&address.surface).into(),
                workspace_reference: text(workspace, "ref").unwrap_or(&address.workspace).into(),
                title: text(surface, "title").unwrap_or_default().into(),
                is_terminal: text(surface, "type") == Some("terminal"),
                tty: text(surface, "tty").map(|name| Path::new("/dev").join(name)),
                address,
            });
        }
    }
    Some(found)
}

pub(super) fn hidden(health: &Json) -> Option<Vec<String>> {
    let surfaces = health.get("surfaces")?.as_array()?.iter();
    let hidden = surfaces.filter(|it| it.get("in_window").and_then(Json::as_bool) == Some(false));
    hidden.map(|surface| text(surface, "id").map(String::from)).collect()
}
