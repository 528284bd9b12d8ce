//! `tmt-team.json`: a team's name and, for each agent, what `spawn` takes.

use std::path::{Path, PathBuf};

use super::plan::{self, TeamMember};
use crate::agent::tools::ToolLevel;
use crate::error::{Code, Error, Result};
use crate::json::{Document, Json, Object};
use crate::peer::identity::Name;
use crate::peer::identity::profile::ProfileText;
use crate::peer::identity::team::{self, Team};
use crate::store::home::user_home;
use crate::sys::{files, input};
use crate::text::suggest::did_you_mean;
use crate::text::{decode_file, first_line, is_blank};

pub(crate) const TEAM_FILE_NOT_FOUND: Code = Code::missing("TEAM_FILE_NOT_FOUND");
const TEAM_FILE_INVALID: Code = Code::failure("TEAM_FILE_INVALID");

pub(crate) const NAME: &str = team::FILE_NAME;

const MAX_BYTES: usize = 1 << 20;
const MAX_AGENTS: usize = 64;
const TEAM_KEYS: [&str; 3] = ["name", "ask", "agents"];
const AGENT_KEYS: [&str; 9] =
    ["name", "agent", "cwd", "worktree", "split", "role", "args", "worker", "ask"];

pub(crate) struct TeamFile {
    pub(crate) path: PathBuf,
    /// The team's name, as the file spells it.
    pub(crate) name: String,
    pub(crate) team: Team,
    pub(crate) members: Vec<TeamMember>,
}

/// A team that is named after the working directory, so that two projects' examples do not clash.
pub(crate) fn example_for(directory: &Path) -> String {
    let name = Name::parse(&directory.file_name().unwrap_or_default().to_string_lossy());
    let name = Json::from(name.map_or("team".into(), |it| it.display)).compact();
    format!(
        r#"{{
  "name": {name},
  "ask": true,
  "agents": [
    {{"name": "coder", "agent": "claude", "role": "Write the code."}},
    {{"name": "reviewer", "agent": "codex", "role": "Review it."}}
  ]
}}
"#
    )
}

/// The file at this path or in this directory; by default, the nearest one in this checkout.
pub(crate) fn find(here: &Path, given: Option<&Path>) -> Result<TeamFile> {
    let path = match given.map(|path| here.join(path)) {
        Some(directory) if directory.is_dir() => directory.join(NAME),
        Some(path) => path,
        None => nearest(here).ok_or_else(|| {
            TEAM_FILE_NOT_FOUND.error(format!("There is no {NAME} here. Write one."))
        })?,
    };
    let unreadable =
        |why: String| TEAM_FILE_INVALID.error(format!("Cannot read {}: {why}.", path.display()));
    let bytes = match input::read_file(&path, MAX_BYTES) {
        Err(error) if error.is_missing() => {
            return Err(
                TEAM_FILE_NOT_FOUND.error(format!("There is no {}. Write it.", path.display()))
            );
        }
        read => read.map_err(|error| unreadable(error.to_string()))?,
    };
    let text = decode_file(bytes).ok_or_else(|| unreadable("it is not UTF-8".into()))?;
    if is_blank(&text) {
        return Err(TEAM_FILE_NOT_FOUND
            .error(format!("{} is empty. Describe a team in it.", path.display())));
    }
    let document = Document::parse_relaxed(&text).map_err(|error| {
        invalid(&path, (error.line, error.column), &format!("{}.", error.problem))
    })?;
    let absolute = std::path::absolute(&path).map_err(|error| unreadable(error.to_string()))?;
    let directory = plan::existing(files::parent(&absolute))?;
    TeamFileReader { path: &path, document: &document, directory }.team()
}

fn nearest(here: &Path) -> Option<PathBuf> {
    for directory in here.ancestors() {
        let path = directory.join(NAME);
        // Another user's file in a shared directory must not choose what we run.
        if path.exists() && !files::is_planted(&path) {
            return Some(path);
        }
        if directory.join(".git").exists() {
            break;
        }
    }
    None
}

fn invalid(path: &Path, (line, column): (usize, usize), problem: &str) -> Error {
    TEAM_FILE_INVALID
        .error(format!(
            "{}, line {line}, column {column}: {problem} See tmt-team(5).",
            path.display()
        ))
        .detail("line", line)
        .detail("column", column)
}

struct TeamFileReader<'a> {
    path: &'a Path,
    document: &'a Document,
    directory: PathBuf,
}

/// One object of the file, with the keys that lead to it.
struct FileObject<'a> {
    reader: &'a TeamFileReader<'a>,
    at: &'a [&'a str],
    object: &'a Object,
}

impl TeamFileReader<'_> {
    fn team(&self) -> Result<TeamFile> {
        let root = self.document.value();
        let fields = self.fields(&[], &root, &TEAM_KEYS)?;
        let (name, all_ask) = (fields.name()?, fields.flag("ask")?);
        let agents = match fields.get("agents").and_then(Json::as_array) {
            Some(agents) if (1..=MAX_AGENTS).contains(&agents.len()) => agents,
            _ => {
                return Err(fields.error(
                    "agents",
                    format!("\"agents\" must be a list of 1 to {MAX_AGENTS} agents."),
                ));
            }
        };
        let mut members: Vec<TeamMember> = Vec::new();
        for (index, agent) in agents.iter().enumerate() {
            let at = ["agents", &index.to_string()];
            let fields = self.fields(&at, agent, &AGENT_KEYS)?;
            let member = fields.member(&name, all_ask)?;
            if members.iter().any(|other| other.name.canonical == member.name.canonical) {
                return Err(fields.error("name", "another agent has this name."));
            }
            members.push(member);
        }
        let file = self.path.file_name().map(|name| name.to_string_lossy().into_owned());
        let team = Team { name: name.canonical, directory: self.directory.clone(), file };
        Ok(TeamFile { path: self.path.to_owned(), name: name.display, team, members })
    }

    fn fields<'a>(
        &'a self,
        at: &'a [&'a str],
        value: &'a Json,
        known: &[&str],
    ) -> Result<FileObject<'a>> {
        let Some(object) = value.as_object() else {
            return Err(invalid(
                self.path,
                self.document.position(at),
                "this must be an object, in braces.",
            ));
        };
        let fields = FileObject { reader: self, at, object };
        for (key, _) in object.iter() {
            if !known.contains(&key) {
                let hint = did_you_mean(key, known.iter().copied());
                let (shown, known) = (first_line(key, 40), known.join(", "));
                return Err(fields
                    .error(key, format!("\"{shown}\" is none of the keys here: {known}.{hint}")));
            }
            if object.iter().filter(|(other, _)| *other == key).count() > 1 {
                return Err(fields.error(key, format!("\"{key}\" is given twice.")));
            }
        }
        Ok(fields)
    }
}

impl FileObject<'_> {
    fn member(&self, team: &Name, all_ask: bool) -> Result<TeamMember> {
        let name = self
            .checked("name", Name::parse(&format!("{}/{}", team.display, self.name()?.display)))?;
        let agent = self.checked("agent", plan::agent_type(self.required("agent")?.trim()))?;
        let (cwd, worktree) = (self.text("cwd")?, self.text("worktree")?);
        if cwd.is_some() && worktree.is_some() {
            return Err(self.error("worktree", "give \"cwd\" or \"worktree\", not both."));
        }
        let cwd = Path::new(cwd.unwrap_or("."));
        let directory = match cwd.strip_prefix("~") {
            Ok(below) => user_home()?.join(below),
            Err(_) => self.reader.directory.join(cwd).components().collect(),
        };
        let role = self
            .text("role")?
            .map(|text| self.checked("role", ProfileText::Role.clean(text)))
            .transpose()?;
        let asks = if self.get("ask").is_some() { self.flag("ask")? } else { all_ask };
        Ok(TeamMember {
            tools: Some(if asks { ToolLevel::Ask } else { ToolLevel::Reply }),
            worktree: worktree.map(String::from),
            split: self.flag("split")?,
            is_worker: self.flag("worker")?,
            role,
            arguments: self.arguments()?,
            ..TeamMember::new(name, agent, directory)
        })
    }

    fn name(&self) -> Result<Name> {
        let name = self.checked("name", Name::parse(self.required("name")?))?;
        if name.canonical.contains('/') {
            return Err(self.error("name", "a name here cannot have a slash."));
        }
        Ok(name)
    }

    fn arguments(&self) -> Result<Vec<String>> {
        let Some(value) = self.get("args") else { return Ok(Vec::new()) };
        let word =
            |item: &Json| item.as_str().filter(|text| !text.contains('\0')).map(String::from);
        value.as_array().and_then(|list| list.iter().map(word).collect()).ok_or_else(|| {
            self.error("args", "\"args\" must be a list of strings, one for each argument.")
        })
    }

    /// `null` counts as left out.
    fn get(&self, key: &str) -> Option<&Json> {
        self.object.get(key).filter(|value| **value != Json::Null)
    }

    fn text(&self, key: &str) -> Result<Option<&str>> {
        match self.get(key) {
            None => Ok(None),
            Some(Json::String(text)) => Ok(Some(text)),
            Some(_) => Err(self.error(key, format!("\"{key}\" must be a string."))),
        }
    }

    fn flag(&self, key: &str) -> Result<bool> {
        let value = self.get(key).map_or(Some(false), Json::as_bool);
        value.ok_or_else(|| self.error(key, format!("\"{key}\" must be true or false.")))
    }

    fn required(&self, key: &str) -> Result<&str> {
        self.text(key)?.ok_or_else(|| self.error(key, format!("\"{key}\" is missing.")))
    }

    fn checked<T>(&self, key: &str, result: Result<T>) -> Result<T> {
        result.map_err(|error| self.error(key, &error.message))
    }

    fn error(&self, key: &str, problem: impl AsRef<str>) -> Error {
        let position = self.reader.document.position(&[self.at, &[key]].concat());
        invalid(self.reader.path, position, problem.as_ref())
    }
}
