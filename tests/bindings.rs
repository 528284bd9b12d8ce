//! Names and the panes that they are bound to.

mod support;

use support::{Dig, World};

#[test]
fn a_named_pane_is_listed_and_read_by_its_name() {
    let world = World::new();
    let agent = world.agent();
    let bound = world.tmt(["name", " Réviewer$x; "]).from(&agent.pane).json();
    assert_eq!((bound.text("name"), bound.text("pane")), ("Réviewer$x;", agent.id()));
    assert!(world.tmt(["whoami"]).from(&agent.pane).json().flag("bound"));
    assert_eq!(world.tmt(["list"]).json().text("identities.0.target"), "main:0.0");
    assert!(world.tmt(["check", "RÉVIEWER$X;"]).json().text("output").starts_with("ready\n"));
    world.tmt(["check", "main:0.9"]).fails("PANE_NOT_FOUND", 3);
    world.tmt(["check", "%9"]).fails("PANE_NOT_FOUND", 3);
    world.tmt(["unbind"]).from(&agent.pane).ok();
    world.tmt(["check", "réviewer$x;"]).fails("NAME_NOT_FOUND", 3);
}
