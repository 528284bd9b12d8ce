//! The commands that type, with the ways in which they are known to go wrong.

use tmt::agent::{self, AgentState, Screen};
use tmt::json::{Json, Object};
use tmt::object;

use crate::app::{App, Surface, has_quirk};
use crate::{Call, Result};

pub fn answer(app: &App, verb: &str, call: &Call) -> Result<Object> {
    let text = call.words.get(1..).unwrap_or_default().join(" ");
    let target = || app.target(call.option("--workspace"), call.option("--surface"));
    let unless = |blocking: &[&str]| {
        let surface = target()?;
        let guarded = has_quirk("pastes") && call.option("--force").is_none();
        match guarded.then(|| input_state(app, surface)).transpose()? {
            Some((_, state)) if blocking.contains(&state) => {
                Err(format!("The agent shows a {state}, so nothing was sent."))
            }
            _ if guarded && has_quirk("late-draft") => {
                Err("The agent shows a draft, so nothing was sent.".into())
            }
            _ => Ok(surface),
        }
    };
    match verb {
        "send" => {
            let text = text.replace("\\n", "\r").replace("\\r", "\r").replace("\\t", "\t");
            type_text(app, unless(&["draft", "dialog"])?, &text, &[])
        }
        "paste" if has_quirk("pastes") => {
            let stdin = || std::io::read_to_string(std::io::stdin()).unwrap_or_default();
            let text = if text.is_empty() || text == "-" { stdin() } else { text };
            let mut answer = type_text(app, unless(&["draft", "dialog"])?, &text, &["-p", "-r"])?;
            answer.remove("queued");
            Ok(answer.with("delivery", if has_quirk("queued") { "queued" } else { "delivered" }))
        }
        "send-key" => press(app, unless(&["dialog"])?, &text),
        "rpc" => rpc(app, call),
        _ => Err(format!("Unknown command: {verb}")),
    }
}

fn rpc(app: &App, call: &Call) -> Result<Object> {
    let parameters = call.words.get(2).and_then(|it| Json::parse(it).ok());
    let parameters = parameters.ok_or("invalid_params: Expected JSON")?;
    let field = |key| parameters.get(key).and_then(Json::as_str);
    let surface = app.target(field("workspace_id"), field("surface_id"))?;
    match call.words[1].as_str() {
        "surface.send_text" => type_text(app, surface, field("text").unwrap_or_default(), &[]),
        "surface.input_state" if has_quirk("pastes") => {
            let (agent, state) = input_state(app, surface)?;
            Ok(object! { "state": state, "agent": agent.is_some() })
        }
        _ => Err("method_not_found: Unknown method".into()),
    }
}

fn input_state(app: &App, surface: &Surface) -> Result<(Option<&'static str>, &'static str)> {
    let Some(running) = agent::in_pane(surface.pid).agent() else { return Ok((None, "unknown")) };
    let cursor = ["display", "-p", "-t", &surface.pane, "#{cursor_x} #{cursor_y} #{cursor_flag}"];
    let capture = [";", "capture-pane", "-p", "-e", "-t", &surface.pane];
    let shown = app.tmux(&[&cursor[..], &capture].concat(), "")?;
    let (cursor, capture) = shown.split_once('\n').unwrap();
    let cursor: Vec<usize> = cursor.split(' ').map(|it| it.parse().unwrap()).collect();
    let reading = running.read(&Screen {
        capture: capture.into(),
        cursor_x: cursor[0],
        cursor_y: cursor[1],
        cursor_visible: cursor[2] == 1,
        ..Screen::default()
    });
    let state = match reading.state {
        AgentState::Dialog | AgentState::Starting | AgentState::Unknown => reading.state.word(),
        _ if reading.has_draft() => "draft",
        _ => "empty",
    };
    Ok((Some(running.agent.name), state))
}

fn type_text(app: &App, surface: &Surface, text: &str, flags: &[&str]) -> Result<Object> {
    if text.is_empty() {
        return Err("invalid_params: Missing text".into());
    }
    let surface = if has_quirk("misdirect") { app.focused() } else { surface };
    let mut chars: Vec<char> = text.replace("\r\n", "\n").chars().collect();
    if has_quirk("lose-middle") || text.len() > 2048 {
        chars.drain(chars.len() / 3..chars.len() / 2);
    }
    if !has_quirk("lose-text") && !has_quirk("queued") {
        write(app, surface, &String::from_iter(chars), flags)?;
    }
    if has_quirk("hang-up") {
        return Err("Failed to write to socket (Broken pipe, errno 32)".into());
    }
    Ok(surface.handles().with("queued", has_quirk("queued")))
}

fn press(app: &App, surface: &Surface, key: &str) -> Result<Object> {
    let bytes = match key.to_lowercase().as_str() {
        "enter" | "return" => "\r",
        "tab" => "\t",
        "escape" | "esc" => "\x1b",
        _ => return Err("invalid_params: Unknown key".into()),
    };
    let first = || std::fs::File::create_new(format!("{}.lost-enter", app.socket)).is_ok();
    if !(has_quirk("lose-every-enter") || has_quirk("lose-enter") && first()) {
        write(app, surface, bytes, &[])?;
    }
    Ok(surface.handles().with("queued", false))
}

/// Without `-r`, tmux turns each newline into Enter, as cmux does.
fn write(app: &App, surface: &Surface, text: &str, flags: &[&str]) -> Result<()> {
    if surface.dead {
        return Err("process_exited: The terminal's process has exited".into());
    }
    let buffer = format!("cmux-{}", std::process::id());
    let load = ["load-buffer", "-b", &buffer, "-", ";"];
    let paste = ["paste-buffer", "-d", "-b", &buffer, "-t", &surface.pane];
    app.tmux(&[&load[..], &paste, flags].concat(), text).map(drop)
}
