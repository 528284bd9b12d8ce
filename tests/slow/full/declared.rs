//! A declared agent in a real container, and one behind a real `sshd`.

use crate::agents::corpus::corpus;
use crate::support::declared::{self, Far};
use crate::support::{Container, Dig, Sshd, World};

fn holds_for(far: &Far) {
    // Nothing names it: it is the only one there.
    let coder = far.start(&[]);
    far.declare(&coder, "coder");
    let answer = far.world.tmt(["ask", "coder", "SAY: Here."]).json();
    assert_eq!((answer.text("status"), answer.text("response")), ("completed", "Here."));
    declared::a_question_comes_back_and_notices_wake_both(far, &coder);
    let mut texts = declared::awkward_texts();
    texts.extend(corpus().into_iter().map(|(_, text)| text));
    declared::texts_go_both_ways(far, &coder, &texts);
    assert!(!far.home.join(".config/tmux-team/tmt.db").exists());
}

#[test]
#[ignore = "make test-full"]
fn in_a_container() {
    let world = World::quick();
    let container = Container::start(&world, &world.far_home());
    let far = Far::new(&world, &container.enter, &container.enter);
    world.idle_pane();
    let sees = |path: &std::path::Path| {
        let line = format!("{} test -e {}", container.enter, path.display());
        world.run("sh", ["-c", &line]).output().status == 0
    };
    let own_process = format!("/proc/{}", std::process::id());
    assert!(
        sees(&far.home)
            && !sees(&world.state)
            && !sees(&world.socket)
            && !sees(own_process.as_ref())
    );
    holds_for(&far);
}

#[test]
#[ignore = "make test-full"]
fn behind_ssh() {
    let world = World::quick();
    let sshd = Sshd::start(&world, &world.far_home());
    let ssh = sshd.client();
    holds_for(&Far::new(&world, &format!("{ssh} -t far"), &format!("{ssh} far")));
}
