//! Settings: defaults, then the global `config.json`, then the nearest `tmux-team.json`.
//! Both files are shared with tmux-team, so keys that we do not know are left alone.

mod edit;
pub(crate) mod hosts;
pub(crate) mod keys;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) use edit::{clear, create_local, set};
pub(crate) use hosts::Host;
use keys::Setting;

use crate::error::{Code, Error, Result};
use crate::json::{Document, Json};
use crate::store::Home;
use crate::sys::{files, input};
use crate::text::{decode_file, first_line};

pub(crate) const CONFIG_ERROR: Code = Code::failure("CONFIG_ERROR");

const LOCAL_FILE: &str = "tmux-team.json";
/// The object that holds the settings in a local file.
const LOCAL_SECTION: &str = "$config";
const MAX_FILE_BYTES: usize = 1 << 20;

crate::word_enum! {
    pub(crate) enum ConfigLayer {
        Default = "default",
        Global = "global",
        Local = "local",
    }
}

pub struct Settings {
    pub(crate) global_path: PathBuf,
    pub(crate) local_path: PathBuf,
    global: Json,
    local: Json,
}

impl Settings {
    /// Fails on any invalid known field, even one that the other file overrides.
    pub(crate) fn for_directory(home: &Home, directory: &Path) -> Result<Settings> {
        let load = |path: &Path, layer| {
            let value = read(path)?.map_or(Json::Object(Default::default()), |it| it.value());
            validate(path, layer, &value).map(|()| value)
        };
        let (global_path, local_path) = (global_path(home), local_path(directory));
        let global = load(&global_path, ConfigLayer::Global)?;
        let local = load(&local_path, ConfigLayer::Local)?;
        Ok(Settings { global_path, local_path, global, local })
    }

    pub(crate) fn get(&self, key: &Setting) -> (Json, ConfigLayer) {
        let local = key.local.and_then(|name| self.local.at(&[LOCAL_SECTION, name]));
        // A file may spell 3 as 3.0 or 3e0, which a reader of integers would refuse.
        let plain =
            |value: &Json| value.as_f64().map_or(value.clone(), |amount| amount.abs().into());
        match (local, self.global.at(key.global)) {
            (Some(value), _) => (plain(value), ConfigLayer::Local),
            (None, Some(value)) => (plain(value), ConfigLayer::Global),
            // A user who set a delay and left `submit` alone wants that delay.
            (None, None)
                if std::ptr::eq(key, &keys::SUBMIT) && self.sets(&keys::PASTE_ENTER_DELAY) =>
            {
                ("delay".into(), ConfigLayer::Default)
            }
            (None, None) => (key.valid.default(), ConfigLayer::Default),
        }
    }

    fn sets(&self, key: &Setting) -> bool {
        self.get(key).1 != ConfigLayer::Default
    }

    /// One message in this many carries the recipient's preamble; zero means none does.
    pub(crate) fn preamble_every(&self) -> i64 {
        if self.is(&keys::PREAMBLE_MODE, "disabled") {
            return 0;
        }
        self.number(&keys::PREAMBLE_EVERY) as i64
    }

    pub(crate) fn paste_enter_delay(&self) -> Duration {
        seconds(self.number(&keys::PASTE_ENTER_DELAY) / 1000.0)
    }

    /// Whether Enter follows as soon as a recognised agent has taken the paste.
    pub(crate) fn submits_when_ready(&self) -> bool {
        self.is(&keys::SUBMIT, "auto")
    }

    /// Whether a direct send looks for a dialog or a draft first.
    pub(crate) fn guards_direct_sends(&self) -> bool {
        self.is(&keys::GUARD, "on")
    }

    pub(crate) fn timeout(&self) -> Duration {
        seconds(self.number(&keys::TIMEOUT))
    }

    pub(crate) fn capture_lines(&self) -> i64 {
        self.number(&keys::CAPTURE_LINES) as i64
    }

    pub(crate) fn max_depth(&self) -> usize {
        self.number(&keys::MAX_DEPTH) as usize
    }

    pub(crate) fn retention_days(&self) -> i64 {
        self.number(&keys::RETENTION_DAYS) as i64
    }

    /// Empty where there is none.
    pub(crate) fn notify_command(&self) -> Vec<String> {
        let (value, _) = self.get(&keys::NOTIFY_COMMAND);
        value
            .as_array()
            .unwrap_or_default()
            .iter()
            .filter_map(Json::as_str)
            .map(String::from)
            .collect()
    }

    pub(crate) fn hosts(&self) -> Vec<Host> {
        hosts::read(&self.get(&keys::HOSTS).0).unwrap_or_default()
    }

    pub(crate) fn host(&self, name: &str) -> Result<Host> {
        let all = self.hosts();
        let found = all.iter().find(|host| host.name == name).cloned();
        found.ok_or_else(|| hosts::not_found(name, &all))
    }

    fn number(&self, key: &Setting) -> f64 {
        self.get(key).0.as_f64().unwrap_or_default()
    }

    fn is(&self, key: &Setting, word: &str) -> bool {
        self.get(key).0.as_str() == Some(word)
    }
}

fn seconds(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

fn global_path(home: &Home) -> PathBuf {
    home.path().join("config.json")
}

/// The nearest local file, or where a new one would go.
fn local_path(here: &Path) -> PathBuf {
    let mut candidates = here.ancestors().map(|directory| directory.join(LOCAL_FILE));
    candidates
        .find(|path| path.exists() && !files::is_planted(path))
        .unwrap_or(here.join(LOCAL_FILE))
}

fn read(path: &Path) -> Result<Option<Document>> {
    let bytes = match input::read_file(path, MAX_FILE_BYTES) {
        _ if files::is_planted(path) => return Ok(None),
        Err(error) if error.is_missing() => return Ok(None),
        Err(error) => return Err(invalid(path, format!("cannot read it: {error}"))),
        Ok(bytes) => bytes,
    };
    let text = decode_file(bytes).ok_or_else(|| invalid(path, "it is not UTF-8".into()))?;
    Document::parse(&text).map(Some).map_err(|error| {
        invalid(path, error.to_string()).detail("line", error.line).detail("column", error.column)
    })
}

fn validate(path: &Path, layer: ConfigLayer, root: &Json) -> Result<()> {
    if let (ConfigLayer::Global, Some(setting)) = (layer, root.at(keys::HOSTS.global)) {
        hosts::read(setting).map_err(|problem| invalid(path, problem))?;
    }
    for key in keys::ALL {
        let Some(field) = field(key, layer) else { continue };
        for depth in 0..field.len() {
            let outer = field.get(..depth).unwrap_or_default();
            if root.at(outer).is_some_and(|section| section.as_object().is_none()) {
                let name = outer.last().unwrap_or(&"the top level");
                return Err(invalid(path, format!("{name} must be an object")));
            }
        }
        if let Some(value) = root.at(&field).filter(|value| !key.valid.accepts(value)) {
            let (name, found) = (field.join("."), first_line(&value.compact(), 40));
            return Err(invalid(
                path,
                format!("{name} must be {}, not {found}", key.valid.describe()),
            ));
        }
    }
    Ok(())
}

/// A setting's path in one layer's file.
fn field(key: &Setting, layer: ConfigLayer) -> Option<Vec<&'static str>> {
    match layer {
        ConfigLayer::Local => key.local.map(|name| vec![LOCAL_SECTION, name]),
        _ => Some(key.global.to_vec()),
    }
}

fn invalid(path: &Path, problem: String) -> Error {
    CONFIG_ERROR.error(format!("{}: {problem}. Correct that and try again.", path.display()))
}
