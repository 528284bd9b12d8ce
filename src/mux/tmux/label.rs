//! The options and the title that show which identity a pane has.

use super::snapshot::{MARKER_OPTION, SERVER_ID_OPTION};
use super::{Detail, Failure, PaneId, Snapshot, Tmux, literal, literal_format};

impl Tmux {
    /// Gives the server this id unless it has one, then takes a snapshot.
    pub fn identify_server(&self, id: &str) -> Result<Snapshot, Failure> {
        let commands = ["set-option", "-soq", SERVER_ID_OPTION, id, ";"];
        self.start_snapshot_between(&commands, Detail::Basic, &[]).finish()
    }

    /// Sets or removes a pane's marker, then takes a snapshot to verify it by.
    pub fn set_marker(&self, pane: PaneId, marker: Option<&str>) -> Result<Snapshot, Failure> {
        let (pane, marker) = (pane.to_string(), marker.map(literal));
        let commands = match &marker {
            Some(marker) => vec!["set-option", "-p", "-t", &pane, MARKER_OPTION, marker, ";"],
            None => vec!["set-option", "-pu", "-t", &pane, MARKER_OPTION, ";"],
        };
        self.start_snapshot_between(&commands, Detail::Basic, &[]).finish()
    }

    pub fn set_title(&self, pane: PaneId, title: &str) -> Result<(), Failure> {
        self.run(&["select-pane", "-t", &pane.to_string(), "-T", &literal_format(title)]).map(drop)
    }
}
