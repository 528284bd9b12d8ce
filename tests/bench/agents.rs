//! Looking at a recognised agent, and being called by its hooks.

use std::fs::File;
use std::rc::Rc;

use crate::observe::run;
use crate::plan::{Budget, Plan};
use crate::rig::Rig;
use crate::support::Pane;

const WHOAMI: &str = "`whoami` in that pane";
const CONVERSATION: &str = "0b5c2a52-7f0e-4c0b-9d55-3a1e6f1f8c21";
const PANES: usize = 30;

pub fn plan(plan: &mut Plan) {
    let rig = Rig::new();
    let (pane, transcript) = idle_claude(&rig);
    plan.time("`idle`", Budget::TmuxFloors(3.0, 0), rig.timing(&["idle", "peer"], "idle"));

    let mut whoami = rig.tmt_in(&pane, &["whoami"]);
    plan.reference(WHOAMI, move || run(&mut whoami, "peer"));
    let event = tmt::object! { "session_id": CONVERSATION, "transcript_path": transcript.to_str() };
    let event = rig.world.write("event.json", tmt::json::Json::from(event).compact());
    let hook = move |rig: &Rc<Rig>, moment: &str| {
        let event = File::open(&event).unwrap();
        run(rig.tmt_in(&pane, &["hook", "claude", moment]).stdin(event), "")
    };
    // A hook fails in silence, and one that did nothing would look fast.
    hook(&rig, "start");
    let recorded = "SELECT id FROM conversations";
    let id: String = rig.world.store().query_row(recorded, [], |it| it.get(0)).unwrap();
    assert_eq!(id, CONVERSATION);
    let budget = Budget::Times(1.0, WHOAMI.into());
    plan.time("the hook at a turn's end", budget, move || hook(&rig, "stop"));

    for (count, floors) in [(1, 2.0), (10, 3.0)] {
        let rig = Rig::unconfigured(&crate::rig::binary());
        (0..count).for_each(|_| publish_idle(&rig, &claude_pane(&rig)));
        let name = format!("`panes` with {count} agent{}", if count == 1 { "" } else { "s" });
        plan.time(&name, Budget::TmuxFloors(floors, 0), rig.timing(&["panes"], "idle"));
    }
    let crowd = Rig::new();
    for _ in 1..PANES {
        claude_pane(&crowd);
    }
    let most = crate::support::tmux_processes(2) as f64;
    let (started, _) = crowd.traces(&mut crowd.tmt(&["panes"]));
    plan.count(&format!("`panes` with {PANES} panes: tmux processes"), Some(started), most, "");
}

/// A pane named `peer` that passes for an idle Claude Code, and the path of its empty transcript.
pub fn idle_claude(rig: &Rig) -> (Pane, std::path::PathBuf) {
    let (pane, directory) = (claude_pane(rig), rig.world.home.join(".claude"));
    publish_idle(rig, &pane);
    rig.world.name(&pane, "peer");
    let transcript = directory.join(format!("projects/work/{CONVERSATION}.jsonl"));
    (pane, rig.world.write(transcript, ""))
}

/// Writes the file in which Claude Code publishes its state.
pub fn publish_idle(rig: &Rig, pane: &Pane) {
    let published = format!(r#"{{"sessionId": "{CONVERSATION}", "status": "idle"}}"#);
    rig.world.write(rig.world.home.join(format!(".claude/sessions/{}.json", pane.pid)), published);
}

pub fn claude_pane(rig: &Rig) -> Pane {
    let rule = "─".repeat(120);
    let script = format!("printf '{rule}\\n❯ \\n{rule}\\n\\033[2;3H'; read line");
    let directory = rig.world.root.join("still");
    std::fs::create_dir_all(&directory).unwrap();
    let claude = directory.join("claude");
    // Every pane after the first finds it there.
    let _ = std::os::unix::fs::symlink("/bin/sh", &claude);
    let pane = rig.world.pane(&[claude.to_str().unwrap(), "-c", &script]);
    rig.world.until_shown(&pane, "❯");
    pane
}
