//! Users' specs: the files `agents/NAME.json` beside the global config, as tmt-agents(5) has them.
//!
//! They are read once, when a command first needs the list of agents, and kept until it ends.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use super::reader::ScreenRules;
use super::spec::{Agent, ClearedSign, Clearing, Launch, Shortcuts, SystemPrompt};
use crate::json::{Document, Json};
use crate::order;
use crate::sys::input;
use crate::text::{decode_file, duration, is_blank};

const MAX_FILE_BYTES: usize = 64 << 10;
/// A pane's record has room for this much.
const MAX_NAME_BYTES: usize = 24;

const KEYS: &str = "like, product, programs, paths, titles, headless, prompt, placeholders, \
    working, dialog, shortcuts, directory, directoryVariable, markerVariable, sessionVariable, \
    launch, firstPrompt, systemPrompt, presetId, resume, fresh, timeout";

/// The rules of an agent whose file is bad. They find no composer, so nothing is typed there.
static UNREADABLE: ScreenRules = ScreenRules { prompts: &[], ..ScreenRules::BLANK };

pub(crate) struct SpecFile {
    /// The agent that it adds or amends.
    pub(crate) name: String,
    pub(crate) path: PathBuf,
    /// What is wrong with it, starting with its path.
    pub(crate) fault: Option<String>,
}

/// The users' new agents, then the built-in ones as amended.
pub(super) struct Specs {
    pub(crate) agents: Vec<&'static Agent>,
    files: Vec<SpecFile>,
}

static DIRECTORY: OnceLock<fn() -> Option<PathBuf>> = OnceLock::new();
static SPECS: OnceLock<Specs> = OnceLock::new();

/// Says how to find the files, should they be needed. Without this, none is read.
pub(crate) fn find_with(directory: fn() -> Option<PathBuf>) {
    let _ = DIRECTORY.set(directory);
}

pub(super) fn specs(built_in: &[&'static Agent]) -> &'static Specs {
    SPECS.get_or_init(|| {
        let mut specs = Specs { agents: built_in.to_vec(), files: Vec::new() };
        if let Some(directory) = DIRECTORY.get().and_then(|find| find()) {
            for path in spec_paths(&directory) {
                specs.add(path, built_in);
            }
        }
        specs
    })
}

/// The files that this command has read; none if it has not needed the list of agents.
pub(crate) fn files_read() -> &'static [SpecFile] {
    SPECS.get().map_or(&[], |specs| &specs.files)
}

fn spec_paths(directory: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    // Editors and file managers leave files whose names start with a dot.
    let visible = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<PathBuf> = visible.map(|entry| entry.path()).collect();
    paths.retain(|path| {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
    });
    order::sort(&mut paths);
    paths
}

impl Specs {
    fn add(&mut self, path: PathBuf, built_in: &[&'static Agent]) {
        let name = path.file_stem().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let fault = self.read(&name, &path, built_in).err();
        let fault =
            fault.map(|problem| format!("{}: {problem}. See tmt-agents(5).", path.display()));
        self.files.push(SpecFile { name, path, fault });
    }

    fn read(&mut self, name: &str, path: &Path, built_in: &[&'static Agent]) -> Result<(), String> {
        let fits = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
        if name.len() > MAX_NAME_BYTES || !name.chars().all(fits) {
            return Err(format!(
                "a type's name is up to {MAX_NAME_BYTES} of a-z, 0-9, `-` and `_`"
            ));
        }
        let parsed = read_text(path).and_then(|text| parse(name, &text, built_in));
        let position = self.agents.iter().position(|spec| spec.name == name);
        let (agent, outcome) = match parsed {
            Ok(agent) => (agent, Ok(())),
            Err(problem) if position.is_some() => return Err(problem),
            Err(problem) => (Agent { screen: Some(&UNREADABLE), ..new_agent(name) }, Err(problem)),
        };
        let agent: &'static Agent = Box::leak(Box::new(agent));
        match position.and_then(|index| self.agents.get_mut(index)) {
            Some(known) => *known = agent,
            None => self.agents.insert(self.agents.len() - built_in.len(), agent),
        }
        outcome
    }
}

fn read_text(path: &Path) -> Result<String, String> {
    let bytes = input::read_file(path, MAX_FILE_BYTES).map_err(|error| error.to_string())?;
    decode_file(bytes).ok_or_else(|| "it is not UTF-8 text".into())
}

fn new_agent(name: &str) -> Agent {
    let name = keep(name);
    let mut agent = Agent { name, product: name, ..Agent::BLANK };
    agent.directory = keep(&format!(".{name}"));
    agent.processes.programs = vec![name].leak();
    agent.launch = Launch { program: name, ..Launch::BLANK };
    agent
}

fn parse(name: &str, text: &str, built_in: &[&'static Agent]) -> Result<Agent, String> {
    if is_blank(text) {
        return Err("it is empty".into());
    }
    let document = Document::parse(text).map_err(|error| error.to_string())?;
    let at = |key: &str, problem: String| {
        let (line, column) = document.position_of(key);
        format!("line {line}, column {column}: {problem}")
    };
    let Json::Object(object) = document.value() else {
        return Err(at("", "a spec is an object, such as {\"programs\": [\"name\"]}".into()));
    };
    let find =
        |name: &str| built_in.iter().copied().find(|spec| spec.name.eq_ignore_ascii_case(name));
    let mut agent = find(name).map_or_else(|| new_agent(name), |known| *known);
    if find(name).is_none() && object.get("programs").is_some() {
        agent.processes.programs = &[];
    }
    if let Some(like) = object.get("like") {
        let Some(model) = like.as_str().and_then(find) else {
            return Err(at("like", "`like` must be the type of a built-in agent".into()));
        };
        let Agent { name, product, processes, launch, setup, .. } = agent;
        let launch = Launch { program: launch.program, ..model.launch };
        // The title, marker and channel of the agent that it is modelled on would make the two look
        // alike.
        agent = Agent { name, product, processes, launch, setup, ..*model };
        (agent.titles, agent.marker_variable, agent.channel) = (&[], None, None);
    }
    let inherited = agent.screen.copied();
    let mut rules = inherited.unwrap_or(ScreenRules { has_footer: false, ..ScreenRules::BLANK });
    for (key, value) in object.iter() {
        set(&mut agent, &mut rules, key, value)
            .map_err(|problem| at(key, format!("`{key}` {problem}")))?;
    }
    if inherited.is_none() && !rules.added_prompts.is_empty() {
        rules.prompts = std::mem::take(&mut rules.added_prompts);
    }
    if find(name).is_none() && object.get("launch").is_none() {
        agent.launch.program = agent.processes.programs.first().unwrap_or(&agent.name);
    }
    agent.screen = Some(Box::leak(Box::new(rules)));
    Ok(agent)
}

/// A list is added to what the agent has; anything else replaces it.
fn set(agent: &mut Agent, rules: &mut ScreenRules, key: &str, value: &Json) -> Result<(), String> {
    let (processes, launch) = (&mut agent.processes, &mut agent.launch);
    let lowered =
        || Ok::<_, String>(strings(value)?.into_iter().map(|word| keep(&word.to_lowercase())));
    let phrase = |text: &str| keep(&text.split_whitespace().collect::<Vec<_>>().join(" "));
    match key {
        "like" => {}
        "product" => agent.product = string(value)?,
        "programs" if strings(value)?.iter().any(|program| program.contains('/')) => {
            return Err("takes names without a directory; use `paths` for a path".into());
        }
        "programs" => extend(&mut processes.programs, lowered()?),
        "paths" => extend(&mut processes.paths, strings(value)?),
        "titles" => extend(&mut agent.titles, strings(value)?),
        "headless" => {
            let (options, commands): (Vec<_>, Vec<_>) =
                strings(value)?.into_iter().partition(|argument| argument.starts_with('-'));
            extend(&mut processes.headless_options, options);
            extend(&mut processes.headless_commands, commands);
        }
        "prompt" => extend(&mut rules.added_prompts, strings(value)?),
        "placeholders" => extend(&mut rules.placeholders, strings(value)?),
        "working" => extend(&mut rules.working, lowered()?.map(phrase)),
        "dialog" => extend(&mut rules.dialog, lowered()?.map(phrase)),
        "shortcuts" => {
            agent.shortcuts = Shortcuts::from_word(string(value)?)
                .ok_or("must be none, bang, bang-or-slash or slash-word")?;
        }
        "directory" => agent.directory = string(value)?.trim_start_matches("~/"),
        "directoryVariable" => agent.directory_variables = vec![(string(value)?, "")].leak(),
        "markerVariable" => agent.marker_variable = Some(string(value)?),
        "sessionVariable" => agent.session_variable = Some(string(value)?),
        "launch" => launch.program = string(value)?,
        "firstPrompt" => launch.first_prompt = arguments(value)?,
        "systemPrompt" => launch.system_prompt = Some(SystemPrompt::Text(string(value)?)),
        "presetId" => launch.preset_id = arguments(value)?,
        "resume" => launch.resume = arguments(value)?,
        "fresh" => agent.clearing = Some(clearing(value)?),
        "timeout" => agent.shell_timeout = Some(timeout(value)?),
        _ => return Err(format!("is not a key of a spec. The keys are {KEYS}")),
    }
    Ok(())
}

/// A spec lasts as long as the program, like a built-in one.
fn keep(text: &str) -> &'static str {
    text.to_owned().leak()
}

fn extend(list: &mut &'static [&'static str], more: impl IntoIterator<Item = &'static str>) {
    *list = list.iter().copied().chain(more).collect::<Vec<_>>().leak();
}

fn string(value: &Json) -> Result<&'static str, String> {
    match value.as_str().map(str::trim) {
        Some(text) if !text.is_empty() => Ok(keep(text)),
        _ => Err("must be a string that is not blank".into()),
    }
}

/// A list of strings, or one string for a list of one.
fn strings(value: &Json) -> Result<Vec<&'static str>, String> {
    let items = value.as_array().unwrap_or(std::slice::from_ref(value));
    let list: Result<_, _> = items.iter().map(string).collect();
    list.map_err(|_| "must be a list of strings, none of them blank".into())
}

fn arguments(value: &Json) -> Result<&'static [&'static str], String> {
    let list = strings(value)?;
    let has_place = list.is_empty() || list.iter().any(|argument| argument.contains("{}"));
    if value.as_array().is_none() || !has_place {
        return Err(
            "must be a list of arguments with {} for the value: [\"--option\", \"{}\"]".into()
        );
    }
    Ok(list.leak())
}

fn clearing(value: &Json) -> Result<Clearing, String> {
    let text = |key| string(value.get(key)?).ok().filter(|text| !text.contains(char::is_control));
    let count = value.as_object().map(|object| object.iter().count());
    let proof = text("banner").map(ClearedSign::Banner).or(text("notice").map(ClearedSign::Notice));
    match (text("command"), proof, count) {
        (Some(command), Some(proof), Some(2)) => Ok(Clearing::by(command, proof)),
        _ => Err("must have a `command` and either a `banner` or a `notice`, each one line: \
                  {\"command\": \"/new\", \"notice\": \"New session\"}"
            .into()),
    }
}

fn timeout(value: &Json) -> Result<Duration, String> {
    let parsed = match value {
        Json::Number(text) | Json::String(text) => duration::parse(text.trim()),
        _ => None,
    };
    parsed.filter(|it| !it.is_zero()).ok_or_else(|| "must be a time, such as 120 or \"2m\"".into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::{AgentState, BUILT_IN, Screen};

    fn state(agent: &Agent, capture: &str, cursor: (usize, usize)) -> AgentState {
        let (capture, (cursor_x, cursor_y)) = (capture.into(), cursor);
        let screen =
            Screen { capture, cursor_x, cursor_y, cursor_visible: true, ..Screen::default() };
        agent.classify(&screen, None).state
    }

    #[test]
    fn a_new_agent_is_read_by_its_prompt_and_phrases() {
        let text = r#"{"prompt": "zed> ", "working": ["Baking…"], "dialog": ["Go  ahead?"]}"#;
        let agent = parse("zedder", text, BUILT_IN).unwrap();
        for (wanted, capture, cursor) in [
            (AgentState::Idle, "zed>", (5, 0)),
            (AgentState::Idle, "────\nzed>\n────\n     a footer", (5, 1)),
            (AgentState::Working, "BAKING…\nzed>", (5, 1)),
            (AgentState::Draft, "zed> a", (6, 0)),
            (AgentState::Draft, "zed> a\n\n", (5, 1)),
            (AgentState::Draft, "────\nzed>\n     below\n────", (5, 1)),
            (AgentState::Dialog, "Go ahead?\nzed>", (5, 1)),
            (AgentState::Dialog, "zed>\nsomething else", (0, 1)),
            (AgentState::Dialog, ">", (2, 0)),
        ] {
            assert_eq!(state(&agent, capture, cursor), wanted, "{capture}");
        }
    }

    #[test]
    fn launch_resume_and_timeout_are_read() {
        let text = r#"{"programs": ["Zed"], "firstPrompt": ["-i", "{}"], "resume": ["-r={}"],
                       "timeout": 45}"#;
        let agent = parse("zedder", text, BUILT_IN).unwrap();
        assert_eq!(agent.launch_argv("a b").unwrap(), ["zed", "-i", "a b"]);
        assert_eq!(Launch::fill(agent.launch.resume, "7"), ["-r=7"]);
        assert_eq!(agent.shell_timeout, Some(Duration::from_secs(45)));
    }

    #[test]
    fn an_amended_agent_keeps_what_it_had() {
        let text = r#"{"programs": ["cc2"], "prompt": ["%"], "placeholders": ["Try me"]}"#;
        let agent = parse("claude", text, BUILT_IN).unwrap();
        assert_eq!((agent.launch.program, agent.transcript), ("claude", Some("claude")));
        assert_eq!(state(&agent, "────\n❯ Try me\n────", (2, 1)), AgentState::Idle);
        assert_eq!(state(&agent, "────\n❯ Try me now\n────", (2, 1)), AgentState::Draft);
        assert_eq!(state(&agent, "────\n%\n────", (2, 1)), AgentState::Idle);
        let fork = parse("fork", r#"{"like": "claude"}"#, BUILT_IN).unwrap();
        assert_eq!((fork.launch.program, fork.transcript), ("fork", Some("claude")));
    }

    #[test]
    fn a_fault_has_its_line_and_column() {
        for (text, start) in [
            ("{\n  \"prompt\": [\"a\" \"b\"]}", "line 2, column 18: "),
            ("\u{feff}{\r\n \"promt\": []}", "line 2, column 2: `promt` is not a key"),
            ("{\"working\": [\"\"]}", "line 1, column 2: `working` must be a list"),
            ("{\"resume\": [\"-r\"]}", "line 1, column 2: `resume` must be a list of arguments"),
            ("{\"timeout\": -1}", "line 1, column 2: `timeout` must be a time"),
            ("{\"fresh\": \"/new\"}", "line 1, column 2: `fresh` must have a `command`"),
            ("{\"fresh\": {\"command\": \"/new\"}}", "line 1, column 2: `fresh` must have"),
            ("{\"like\": \"nobody\"}", "line 1, column 2: `like` must be"),
            (" []", "line 1, column 2: a spec is an object"),
        ] {
            let fault = parse("zedder", text, BUILT_IN).unwrap_err();
            assert!(fault.starts_with(start), "{fault}");
        }
    }
}
