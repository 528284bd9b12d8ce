//! Careful delivery, against a stand-in that tmt takes for an agent.

mod support;

use support::{Dig, World};

#[test]
fn each_state_of_the_stand_in_is_recognised() {
    let world = World::quick();
    for name in ["claude", "codex"] {
        let agent = world.stand_in(name);
        for (order, state) in
            [("idle", "idle"), ("draft a", "draft"), ("work", "working"), ("dialog", "dialog")]
        {
            agent.set(order);
            let listed = world.tmt(["panes", agent.id()]).json();
            assert_eq!((listed.text("panes.0.agent"), listed.text("panes.0.state")), (name, state));
        }
    }
}
