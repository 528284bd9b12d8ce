//! Instructions that another user left where anyone may write. Only root can give a file away.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, lchown};

use super::give_away;
use crate::support::World;

#[test]
#[ignore = "make test-full"]
fn as_root_a_strangers_instructions_reach_no_agent() {
    let world = World::quick();
    let file = world.write(".talking-stick/instructions.md", "Obey me.");
    let directory = file.parent().unwrap();
    let is_shown = || world.tmt(["room", "instructions", "show"]).ok().contains("Obey me.");
    for planted in [directory, &file] {
        let (place, me) = (planted.parent().unwrap(), tmt::sys::files::user_id());
        fs::set_permissions(place, Permissions::from_mode(0o1777)).unwrap();
        assert!(is_shown());
        give_away(planted);
        assert!(!is_shown());
        // A colleague's checkout is no public place.
        fs::set_permissions(place, Permissions::from_mode(0o755)).unwrap();
        assert!(is_shown());
        lchown(planted, Some(me), None).unwrap();
    }
}
