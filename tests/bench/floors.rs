//! What nothing can beat, and what a user would write instead.

use std::time::Instant;

use crate::observe::run;
use crate::plan::Plan;
use crate::rig::Rig;
use crate::support::World;

pub const PROCESS: &str = "process floor: `true`";
pub const TMUX: &str = "tmux floor: `tmux display -p x`";
pub const COMMIT: &str = "commit floor: one durable row";

const BARE_SCRIPT: &str = r#"printf ping | tmux -S "$1" load-buffer -; tmux -S "$1" paste-buffer -d -t "$0"; tmux -S "$1" send-keys -t "$0" Enter"#;

pub fn plan(plan: &mut Plan) {
    let rig = Rig::new();
    let nothing =
        ["/bin/true", "/usr/bin/true"].into_iter().find(|it| std::fs::exists(it).unwrap());
    let mut nothing = rig.world.command(nothing.unwrap());
    plan.reference(PROCESS, move || run(&mut nothing, ""));

    let mut display = rig.world.command(World::real_tmux());
    display.arg("-S").arg(&rig.world.socket).args(["display", "-p", "x"]);
    plan.reference(TMUX, move || run(&mut display, "x"));

    let mut wrapped = rig.world.command("/usr/bin/env");
    wrapped.arg(World::real_tmux()).arg("-S").arg(&rig.world.socket).args(["display", "-p", "x"]);
    plan.reference("wrapper floor: the same through `env`", move || run(&mut wrapped, "x"));

    let store = rusqlite::Connection::open(rig.disk.join("floor.db")).unwrap();
    let set_up = "PRAGMA journal_mode = PERSIST; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
        CREATE TABLE floor (n); INSERT INTO floor VALUES (0)";
    store.execute_batch(set_up).unwrap();
    plan.reference(COMMIT, move || {
        let start = Instant::now();
        store.execute_batch("UPDATE floor SET n = n + 1").unwrap();
        start.elapsed()
    });

    let pane = rig.world.idle_pane();
    plan.reference("bare script: load, paste, Enter", move || {
        run(
            rig.world.command("/bin/sh").args(["-c", BARE_SCRIPT, &pane.id]).arg(&rig.world.socket),
            "",
        )
    });
}
