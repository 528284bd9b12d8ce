//! The commands that describe surfaces. Each surface is alone in its pane, in a single window.

use tmt::json::{Json, Object};
use tmt::object;

use crate::app::{App, Surface, has_quirk};
use crate::{Call, Result};

pub fn answer(app: &App, verb: &str, call: &Call) -> Result<Object> {
    let workspace = || app.workspace(call.option("--workspace"));
    let rows = |surfaces: Vec<Object>| object! { "surfaces": surfaces };
    Ok(match verb {
        "identify" => object! { "focused": app.focused().handles(), "caller": caller(app) },
        "tree" => tree(app),
        "list-panels" => rows(workspace()?.into_iter().map(|it| describe(app, it)).collect()),
        // Only the focused pane, whatever the workspace holds.
        "list-pane-surfaces" => {
            rows(workspace()?.pop().map(|it| describe(app, it)).into_iter().collect())
        }
        _ => {
            let health = |it| describe(app, it).with("in_window", !it.has_quirk("hidden"));
            rows(workspace()?.into_iter().map(health).collect())
        }
    })
}

/// What the environment says, as far as it is still true.
fn caller(app: &App) -> Option<Object> {
    let workspace = app.workspace(Some(&std::env::var("CMUX_WORKSPACE_ID").ok()?)).ok()?;
    let own = std::env::var("CMUX_SURFACE_ID").unwrap_or_default();
    Some(match workspace.iter().find(|it| it.is(&own)) {
        Some(surface) => surface.handles(),
        None => {
            workspace[0].handles().with("surface_id", Json::Null).with("surface_ref", Json::Null)
        }
    })
}

fn describe(app: &App, surface: &Surface) -> Object {
    object! {
        "id": surface.uuid(),
        "ref": surface.reference(),
        "type": if surface.has_quirk("browser") { "browser" } else { "terminal" },
        "title": &surface.title,
        "focused": surface.number == app.focused().number,
    }
}

fn tree(app: &App) -> Object {
    let workspaces = app.surfaces.chunk_by(|a, b| a.workspace == b.workspace).map(|surfaces| {
        let panes = surfaces.iter().map(|surface| {
            let tty = (!has_quirk("no-tty")).then_some(&surface.tty);
            object! { "surfaces": vec![describe(app, surface).with("tty", tty)] }
        });
        let (id, reference) = (surfaces[0].workspace_uuid(), surfaces[0].workspace_reference());
        object! { "id": id, "ref": reference, "panes": Json::array(panes) }
    });
    let window = object! { "ref": "window:1", "workspaces": Json::array(workspaces) };
    object! { "active": app.focused().handles(), "caller": caller(app), "windows": vec![window] }
}
