//! Our MCP server's entry in an agent's settings. An entry that a person wrote is never touched.

use super::{Addition, Content, History};
use crate::agent::server_entry::ServerTable;
use crate::agent::tools::{Registered, ServerFormat, ToolLevel, Tools};
use crate::error::Result;
use crate::program::TMT;
use crate::setup::{lists, programs, read};

impl Addition {
    /// Whether this is the server, and its name is taken by an entry of the user's.
    pub(crate) fn is_displaced(&self) -> Result<bool> {
        let Content::Server(tools) = self.content else { return Ok(false) };
        Ok(tools.format.registered(&read(&self.path)?.unwrap_or_default()) == Registered::Theirs)
    }

    pub(super) fn with_server(&self, tools: &Tools, text: &str) -> Result<String> {
        if tools.format.registered(text) == Registered::Theirs {
            return Ok(text.to_owned());
        }
        // A bare name might be found in a directory that a sandboxed agent can write to. The path
        // on PATH outlasts an upgrade that moves the file behind it.
        let program = programs::installed_as(TMT).into_iter().find(|path| path.is_absolute());
        let program = program.unwrap_or_else(programs::own_path);
        let entry = tools.entry(&program.to_string_lossy(), ToolLevel::Ask);
        if tools.format == ServerFormat::Toml {
            return ServerTable::find(text).with(&entry).map_err(|problem| self.unusable(&problem));
        }
        let [servers, name] = tools.format.path();
        self.edit_json(text, |document| {
            let is_set = match document.value().at(&[servers, name]) {
                None => document.set(&[servers, name], &entry.into()),
                // Keys that the user has added stay.
                Some(found) => entry.iter().all(|(key, value)| {
                    found.get(key) == Some(value) || document.set(&[servers, name, key], value)
                }),
            };
            if is_set {
                Ok(())
            } else {
                Err(format!("`{servers}` is not an object inside an object"))
            }
        })
    }

    pub(super) fn without_server(
        &self,
        tools: &Tools,
        text: &str,
        history: &History,
    ) -> Result<String> {
        let is_ours = tools.format.registered(text) == Registered::Ours;
        match tools.format {
            ServerFormat::Toml if is_ours => Ok(ServerTable::find(text).without()),
            // A broken file must not fail a command that has nothing to take out of it.
            _ if !is_ours && !text.contains("--approved") => Ok(text.to_owned()),
            ServerFormat::Toml => Ok(text.to_owned()),
            format => self.edit_json(text, |document| {
                if is_ours && document.remove(&format.path()) {
                    lists::prune(document, &format.path()[..1], &self.value(&history.before));
                }
                Ok(())
            }),
        }
    }
}
