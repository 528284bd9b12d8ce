//! Kills and failing disks at a few calls of every command. `make stress` tries them all.

use crate::crashes::sweep::Fault;
use crate::crashes::sweep_all;

#[test]
#[ignore = "make test-full"]
fn a_killed_command_loses_and_repeats_nothing() {
    sweep_all(Fault::Kill, 2, 1);
}

#[test]
#[ignore = "make test-full"]
fn a_failing_disk_gives_a_named_error_and_loses_nothing() {
    for fault in [Fault::FullDisk, Fault::FailingSync] {
        assert!(sweep_all(fault, 1, 2) > 0);
    }
}
