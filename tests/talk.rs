//! The main job: one agent asks another and gets the exact answer back.

mod support;

use support::{Dig, World};

#[test]
fn a_question_gets_its_exact_answer() {
    for world in [World::quick(), World::new()] {
        let (asker, reviewer) = (world.idle_pane(), world.answering_agent());
        world.name(&asker, "lead");
        world.name(&reviewer.pane, "reviewer");
        let answer = world.tmt(["talk", "reviewer", "two\nlines"]).from(&asker).ok();
        assert_eq!(answer, "echo: two\nlines\n");
        assert_eq!(world.tmt(["x"]).from(&asker).json().text("items.0.final.status"), "retained");
    }
}

#[test]
fn a_queued_question_is_gathered_by_await() {
    let world = World::quick();
    let (asker, reviewer) = (world.idle_pane(), world.answering_agent());
    let queued =
        world.tmt(["talk", reviewer.id(), "later", "--when-idle", "--detach"]).from(&asker).json();
    assert_eq!(queued.text("status"), "queued");
    assert_eq!(world.tmt(["await"]).from(&asker).json().text("results.0.response"), "echo: later");
    assert_eq!(world.tmt(["await"]).from(&asker).json().list("results"), []);
}
