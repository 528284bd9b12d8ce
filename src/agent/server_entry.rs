//! Finding our MCP server's entry in an agent's settings. Its arguments show that it is ours.

use std::ops::Range;

use super::inline_toml::{self, lines};
use super::tools::{Registered, ServerFormat, ToolLevel};
use crate::json::{Document, Json, Object};

impl ServerFormat {
    /// Whose entry has the server's name in this text. A file that cannot be parsed has no entry.
    pub(crate) fn registered(self, text: &str) -> Registered {
        if self == ServerFormat::Toml {
            return ServerTable::find(text).registered;
        }
        let settings = Document::parse_relaxed(text).unwrap_or_default().value();
        let Some(entry) = settings.at(&self.path()) else { return Registered::Nobody };
        let arguments = match self {
            ServerFormat::OpenCode => {
                entry.get("command").and_then(|line| line.as_array()?.get(1..))
            }
            _ => entry.get("args").and_then(Json::as_array),
        };
        if arguments.is_some_and(ToolLevel::is_given_by) {
            Registered::Ours
        } else {
            Registered::Theirs
        }
    }
}

/// The entry in Codex's `config.toml`. Comments cannot mark it, since Codex puts new tables of its
/// own in front of a file's last comment.
pub(crate) struct ServerTable<'a> {
    text: &'a str,
    pub(crate) registered: Registered,
    /// The table's bytes, from its header to its last key.
    own: Option<Range<usize>>,
    /// The bytes of each table below it, such as `env`.
    below: Vec<Range<usize>>,
    /// All servers are in one inline table, which no header may add to.
    is_inline: bool,
}

impl<'a> ServerTable<'a> {
    pub(crate) fn find(text: &'a str) -> ServerTable<'a> {
        let ours = ServerFormat::Toml.path();
        let mut found = ServerTable {
            text,
            registered: Registered::Nobody,
            own: None,
            below: Vec::new(),
            is_inline: false,
        };
        let (mut table, mut open_quotes, mut depth) = (Vec::new(), None, 0);
        for (range, line) in lines(text) {
            let starts_item = open_quotes.is_none() && depth == 0;
            if starts_item && (line.is_empty() || line.starts_with('#')) {
                continue;
            }
            follow_value(line, &mut open_quotes, &mut depth);
            if starts_item && line.starts_with('[') {
                table = keys(line.trim_start_matches('[').split(']').next().unwrap_or_default());
                if table == ours {
                    found.own = Some(range.clone());
                } else if table.starts_with(&ours) {
                    found.below.push(range.clone());
                }
            } else if starts_item && let Some((key, _)) = line.split_once('=') {
                let path = [table.clone(), keys(key)].concat();
                found.is_inline |= path == ours[..1];
                if path.starts_with(&ours) {
                    found.registered = Registered::Theirs;
                }
            }
            let open = if table == ours { found.own.as_mut() } else { found.below.last_mut() };
            if let Some(open) = open.filter(|_| table.starts_with(&ours)) {
                open.end = range.end;
            }
        }
        if found
            .value("args")
            .is_some_and(|args| args.as_array().is_some_and(ToolLevel::is_given_by))
        {
            found.registered = Registered::Ours;
        } else if found.own.is_some() {
            found.registered = Registered::Theirs;
        }
        found
    }

    /// The value of a key in the table itself. It may take several lines.
    fn value(&self, key: &str) -> Option<Json> {
        let table = self.text.get(self.own.clone()?)?;
        let is_its = |line: &str| line.split_once('=').is_some_and(|(name, _)| keys(name) == [key]);
        let (range, _) = lines(table).find(|(_, line)| is_its(line))?;
        inline_toml::parse_start(table.get(range.start..)?.split_once('=')?.1)
    }

    /// The file with this entry in it. A table that says as much already stays as it is.
    pub(crate) fn with(&self, entry: &Object) -> Result<String, String> {
        if entry.iter().all(|(key, value)| self.value(key).as_ref() == Some(value)) {
            return Ok(self.text.to_owned());
        }
        let [servers, name] = ServerFormat::Toml.path();
        if self.is_inline {
            return Err(format!(
                "`{servers}` is an inline table, and must be `[{servers}.NAME]` tables to take more"
            ));
        }
        let newline = if self.text.contains('\r') { "\r\n" } else { "\n" };
        let mut table = format!("[{servers}.{name}]{newline}");
        for (key, value) in entry.iter() {
            table += &format!("{key} = {}{newline}", inline_toml::print(value));
        }
        let mut edited = self.text.to_owned();
        match &self.own {
            Some(own) => edited.replace_range(own.clone(), &table),
            None if edited.is_empty() || edited.ends_with('\n') => edited += &table,
            None => edited += &format!("{newline}{table}"),
        }
        Ok(edited)
    }

    /// The file without the table. Codex would refuse to start if those below it stayed.
    pub(crate) fn without(&self) -> String {
        let mut tables: Vec<&Range<usize>> = self.own.iter().chain(&self.below).collect();
        crate::order::sort_by_key(&mut tables, |range| range.start);
        let mut edited = self.text.to_owned();
        for range in tables.into_iter().rev() {
            edited.replace_range(range.clone(), "");
        }
        edited
    }
}

fn keys(dotted: &str) -> Vec<&str> {
    dotted.split('.').map(|key| key.trim().trim_matches(['"', '\''])).collect()
}

/// Notes the string and the brackets that are open at the end of a line. What follows inside them
/// is neither a header nor a key.
fn follow_value(mut rest: &str, open_quotes: &mut Option<&'static str>, depth: &mut usize) {
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        match (*open_quotes, first) {
            (Some(quotes), _) if rest.starts_with(quotes) => {
                (*open_quotes, length) = (None, quotes.len())
            }
            (Some("\"" | "\"\"\""), '\\') => {
                length += rest.chars().nth(1).map_or(0, char::len_utf8)
            }
            (None, '"' | '\'') => {
                *open_quotes = ["\"\"\"", "'''", "\"", "'"]
                    .into_iter()
                    .find(|quotes| rest.starts_with(quotes));
                length = open_quotes.map_or(1, str::len);
            }
            (None, '[' | '{') => *depth += 1,
            (None, ']' | '}') => *depth = depth.saturating_sub(1),
            (None, '#') => break,
            _ => {}
        }
        rest = rest.get(length..).unwrap_or_default();
    }
    *open_quotes = open_quotes.filter(|quotes| quotes.len() > 1);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_is_found_however_it_is_spelled_and_never_inside_a_value() {
        let ours = "[ mcp_servers.\"tmt\" ] # ours\nargs = [\n 'mcp',\n \"--allow=ask\", '--approved',\n]\n";
        for (text, registered) in [
            (ours, Registered::Ours),
            ("[mcp_servers.tmt]\nargs = ['mcp']", Registered::Theirs),
            ("[mcp_servers]\ntmt = { command = 'x' }", Registered::Theirs),
            ("mcp_servers.tmt.command = 'x'", Registered::Theirs),
            ("[mcp_servers.tmt2]\ntmt = 1\n# [mcp_servers.tmt]", Registered::Nobody),
            (
                "a = \"\"\"\\\"\"\"\n[mcp_servers.tmt]\n\"\"\"\nb = '''\n[mcp_servers.tmt]'''",
                Registered::Nobody,
            ),
            ("a = \"'''[\" # \"\"\"\n[mcp_servers.tmt]", Registered::Theirs),
        ] {
            assert_eq!(ServerTable::find(text).registered, registered, "{text}");
        }
        let text = format!("a = 1\n{ours}\n# next\n[b]\n[mcp_servers.tmt.env]\nA = 'b'\n[c]\n");
        assert_eq!(ServerTable::find(&text).without(), "a = 1\n\n# next\n[b]\n[c]\n");
    }
}
