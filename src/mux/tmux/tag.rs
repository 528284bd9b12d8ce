//! The options and the title that show which identity a pane has.

use super::syntax::{is_pane, quoted, quoted_format};
use crate::mux::Tag;

/// The options that tmux-team keeps on a server and on a pane.
pub(crate) const SERVER_ID_OPTION: &str = "@tmux-team.server-id";
pub(crate) const MARKER_OPTION: &str = "@tmux-team.agent";
/// For `pane-border-format`. Nothing here reads it.
const NAME_OPTION: &str = "@tmt-name";

/// One line for each tag, in braces, so that tmux refuses it if we are killed while writing it.
pub(crate) fn commands(tags: &[Tag]) -> String {
    tags.iter().map(line).collect()
}

fn line(tag: &Tag) -> String {
    let (pane, command) = match *tag {
        Tag::ServerId(id) => {
            let set = format!("set-option -soq {SERVER_ID_OPTION} {}", quoted(id));
            return format!("if-shell -F 1 {{ {set} }}\n");
        }
        Tag::Marker(pane, Some(marker)) => {
            (pane, format!("set-option -p -t {} {MARKER_OPTION} {}", pane.pane, quoted(marker)))
        }
        Tag::Marker(pane, None) => {
            (pane, format!("set-option -pu -t {} {MARKER_OPTION}", pane.pane))
        }
        Tag::Name(pane, Some(name)) => {
            (pane, format!("set-option -p -t {} -- {NAME_OPTION} {}", pane.pane, quoted(name)))
        }
        Tag::Name(pane, None) => (pane, format!("set-option -pu -t {} {NAME_OPTION}", pane.pane)),
        Tag::Title(pane, title) => {
            (pane, format!("select-pane -t {} -T {}", pane.pane, quoted_format(title)))
        }
    };
    format!("if-shell -F -t {} '{}' {{ {command} }}\n", pane.pane, is_pane(pane))
}
