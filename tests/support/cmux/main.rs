//! A stand-in for cmux's command-line program, which runs only on macOS. It keeps that program's
//! documented quirks, and drives real panes: those of the tmux server at `CMUX_SOCKET_PATH`, whose
//! sessions are its workspaces. Each call is logged beside that socket, as a line of JSON.
//!
//! `CMUX_STAND_IN` holds words that choose a version or a fault:
//!
//! - `pastes`: a newer build, with `paste`, `surface.input_state` and their refusals
//! - `no-tty`: `tree` names no terminal devices
//! - `hidden=N`, `browser=N`: pane `%N` is in no window, or is not a terminal
//! - `denied`: the socket admits nobody
//! - `queued`, `lose-text`, `lose-middle`, `hang-up`, `misdirect`: what happens to typed text
//! - `late-draft`: with `pastes`, a draft appears just as text is to be typed
//! - `lose-enter`, `lose-every-enter`: the first Enter, or each, is reported and not pressed

mod app;
mod input;
mod lists;

use std::io::Write;
use std::process::ExitCode;

use app::{App, has_quirk};
use tmt::json::{Json, Object};
use tmt::object;

/// What follows `Error: ` on stderr.
type Result<T> = std::result::Result<T, String>;

#[derive(Default)]
struct Call {
    options: Vec<(String, String)>,
    words: Vec<String>,
}

impl Call {
    fn parse(mut arguments: impl Iterator<Item = String>) -> Call {
        const FLAGS: [&str; 5] = ["--json", "--all", "--force", "--scrollback", "--no-caller"];
        let mut call = Call::default();
        while let Some(word) = arguments.next() {
            match word.as_str() {
                "--" => call.words.extend(arguments.by_ref()),
                flag if FLAGS.contains(&flag) => call.options.push((word, String::new())),
                _ if word.starts_with("--") => {
                    call.options.push((word, arguments.next().unwrap_or_default()));
                }
                _ => call.words.push(word),
            }
        }
        call
    }

    fn option(&self, name: &str) -> Option<&str> {
        self.options.iter().find(|(it, _)| it == name).map(|(_, value)| value.as_str())
    }
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match run(arguments) {
        Ok(output) => println!("{output}"),
        Err(message) => {
            eprintln!("Error: {message}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

fn run(arguments: Vec<String>) -> Result<String> {
    let socket = std::env::var("CMUX_SOCKET_PATH").map_err(|_| "Socket not found")?;
    let log = std::fs::File::options().append(true).create(true).open(format!("{socket}.calls"));
    let line = Json::array(&arguments).compact() + "\n";
    log.and_then(|mut log| log.write_all(line.as_bytes())).map_err(|error| error.to_string())?;
    if has_quirk("denied") {
        return Err("Access denied — only processes started inside cmux can connect".into());
    }

    let (app, call) = (App::at(socket)?, Call::parse(arguments.into_iter()));
    let verb = call.words.first().map_or("", String::as_str);
    let target = || app.target(call.option("--workspace"), call.option("--surface"));
    let answer = match verb {
        "ping" => return Ok("PONG".into()),
        "capabilities" => {
            let newer = has_quirk("pastes").then_some("surface.input_state");
            object! { "methods": Json::array(["surface.send_text"].into_iter().chain(newer)) }
        }
        "identify" | "tree" | "list-panels" | "list-pane-surfaces" | "surface-health" => {
            lists::answer(&app, verb, &call)?
        }
        "read-screen" => {
            let screen = app.tmux(&["capture-pane", "-p", "-t", &target()?.pane], "")?;
            object! { "text": screen.trim_end() }
        }
        "trigger-flash" | "notify" => target()?.handles(),
        _ => input::answer(&app, verb, &call)?,
    };
    if call.option("--json").is_some() || matches!(verb, "identify" | "rpc") {
        return Ok(with_ids(answer.into(), call.option("--id-format").unwrap_or("refs")).pretty());
    }
    Ok(answer.get("text").and_then(Json::as_str).unwrap_or("OK").into())
}

/// Unless they are asked for, UUIDs are removed.
fn with_ids(value: Json, format: &str) -> Json {
    let unwanted = match format {
        "refs" => "id",
        "uuids" => "ref",
        _ => return value,
    };
    match value {
        Json::Array(items) => Json::array(items.into_iter().map(|it| with_ids(it, format))),
        Json::Object(all) => {
            let kept = all.iter().filter(|(key, _)| key.rsplit('_').next() != Some(unwanted));
            let add = |to: Object, (key, it): (&str, &Json)| {
                to.with(key.to_owned(), with_ids(it.clone(), format))
            };
            kept.fold(Object::new(), add).into()
        }
        other => other,
    }
}
