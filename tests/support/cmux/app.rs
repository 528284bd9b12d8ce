//! The stand-in's surfaces, and how it picks one from the handles that it is given.

use std::process::Command;

use tmt::json::Object;
use tmt::object;
use tmt::sys::{clock::Deadline, spawn};

use crate::Result;

pub fn has_quirk(word: &str) -> bool {
    std::env::var("CMUX_STAND_IN").is_ok_and(|words| words.split(' ').any(|it| it == word))
}

pub struct Surface {
    /// tmux's id for it, such as `%3`.
    pub pane: String,
    pub number: u32,
    pub workspace: u32,
    pub pid: i32,
    pub dead: bool,
    pub tty: String,
    pub title: String,
}

impl Surface {
    pub fn uuid(&self) -> String {
        format!("5AFACE00-0000-4000-8000-{:012X}", self.number)
    }

    pub fn workspace_uuid(&self) -> String {
        format!("ABCDEF00-0000-4000-8000-{:012X}", self.workspace)
    }

    pub fn reference(&self) -> String {
        format!("surface:{}", self.number)
    }

    pub fn workspace_reference(&self) -> String {
        format!("workspace:{}", self.workspace)
    }

    pub fn is(&self, handle: &str) -> bool {
        handle.eq_ignore_ascii_case(&self.uuid()) || handle == self.reference()
    }

    pub fn is_in(&self, handle: &str) -> bool {
        handle.eq_ignore_ascii_case(&self.workspace_uuid()) || handle == self.workspace_reference()
    }

    pub fn has_quirk(&self, word: &str) -> bool {
        has_quirk(&format!("{word}={}", self.number))
    }

    pub fn handles(&self) -> Object {
        object! {
            "workspace_id": self.workspace_uuid(), "workspace_ref": self.workspace_reference(),
            "surface_id": self.uuid(), "surface_ref": self.reference(),
        }
    }
}

pub struct App {
    pub socket: String,
    pub surfaces: Vec<Surface>,
}

impl App {
    pub fn at(socket: String) -> Result<App> {
        let mut app = App { socket, surfaces: Vec::new() };
        let format = "#{pane_id} #{session_id} #{pane_pid} #{pane_dead} #{pane_tty} #{pane_title}";
        for row in app.tmux(&["list-panes", "-a", "-F", format], "")?.lines() {
            let fields: Vec<&str> = row.splitn(6, ' ').collect();
            app.surfaces.push(Surface {
                pane: fields[0].into(),
                number: fields[0][1..].parse().unwrap(),
                workspace: fields[1][1..].parse().unwrap(),
                pid: fields[2].parse().unwrap(),
                dead: fields[3] == "1",
                tty: fields[4].trim_start_matches("/dev/").into(),
                title: fields[5].into(),
            });
        }
        Ok(app)
    }

    pub fn tmux(&self, arguments: &[&str], stdin: &str) -> Result<String> {
        let mut command = Command::new("tmux");
        let finished = spawn::start(command.args(["-u", "-S", &self.socket]).args(arguments))
            .and_then(|it| it.finish(stdin.as_bytes(), 1 << 24, Deadline::after_ms(60_000)))
            .map_err(|error| format!("internal_error: {error:?}"))?;
        if !finished.success {
            return Err(format!("internal_error: {}", String::from_utf8_lossy(&finished.stderr)));
        }
        Ok(String::from_utf8_lossy(&finished.stdout).into_owned())
    }

    /// The user is always looking at the newest surface.
    pub fn focused(&self) -> &Surface {
        self.surfaces.iter().max_by_key(|it| it.number).expect("a server has a pane")
    }

    /// The surfaces of the given workspace, or else of the caller's, or else of the focused one.
    pub fn workspace(&self, handle: Option<&str>) -> Result<Vec<&Surface>> {
        let handle = handle.map(String::from).or(std::env::var("CMUX_WORKSPACE_ID").ok());
        let handle = handle.unwrap_or_else(|| self.focused().workspace_uuid());
        let surfaces: Vec<&Surface> = self.surfaces.iter().filter(|it| it.is_in(&handle)).collect();
        if surfaces.is_empty() {
            Err("not_found: Workspace not found".into())
        } else {
            Ok(surfaces)
        }
    }

    /// With no target, or with a ref that it does not know, cmux takes the focused surface.
    pub fn target(&self, workspace: Option<&str>, surface: Option<&str>) -> Result<&Surface> {
        let own = std::env::var("CMUX_SURFACE_ID").ok().filter(|_| workspace.is_none());
        let Some(handle) = surface.or(own.as_deref()) else { return Ok(self.focused()) };
        match self.surfaces.iter().find(|it| it.is(handle)) {
            None if handle.starts_with("surface:") => Ok(self.focused()),
            None => Err("not_found: Surface not found".into()),
            Some(_) => (self.workspace(workspace)?.into_iter())
                .find(|it| it.is(handle) && !it.has_quirk("browser"))
                .ok_or("invalid_params: Surface is not a terminal".into()),
        }
    }
}
