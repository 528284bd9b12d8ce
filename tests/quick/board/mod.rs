//! What the person sees of the team: `status`, `focus`, `log`, and notifications.

mod focus;
mod log;
mod notify;
mod servers;
mod status;
mod view;

use crate::support::{Chat, Dig, Json, StandIn, World};

fn named<'w>(world: &'w World, name: &str, order: &str) -> StandIn<'w> {
    let agent = world.stand_in("claude");
    world.name(&agent.pane, name);
    agent.set(order);
    agent
}

/// Asks without waiting, and gives the request's id.
#[track_caller]
fn detach(asker: &Chat, target: &str, message: &str) -> String {
    asker.line("ask --detach").arg(target).arg(message).json().text("requestId").to_owned()
}

/// The values of these keys in each item, as `a b, a b`, with `-` for null.
fn columns(items: &[Json], keys: &str) -> String {
    let word = |value: &Json| match value {
        Json::Null => "-".to_owned(),
        _ => value.as_str().map_or_else(|| value.compact(), String::from),
    };
    let row = |item: &Json| keys.split(' ').map(|it| word(item.dig(it))).collect::<Vec<_>>();
    items.iter().map(|it| row(it).join(" ")).collect::<Vec<_>>().join(", ")
}
