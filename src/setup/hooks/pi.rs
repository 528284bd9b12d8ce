//! Hooks for Pi, which has extensions in their place: a module that runs the same commands.

use std::fmt::Write;

use super::command_line;
use crate::agent::Agent;
use crate::agent::setup::HookSpec;
use crate::json::Json;

const BODY: &str = r#"import { spawnSync } from "node:child_process";

export default function (pi) {
  let continued = false;
  for (const [name, command] of Object.entries(HOOKS)) {
    pi.on(name, (event, context) => {
      // A reload starts extensions afresh, in the same conversation.
      if (event.reason === "reload") return;
      const input = JSON.stringify({
        session_id: context.sessionManager.getSessionId(),
        transcript_path: context.sessionManager.getSessionFile(),
        source: event.reason === "new" ? "clear" : event.reason,
        stop_hook_active: continued,
      });
      const { stdout } = spawnSync("/bin/sh", ["-c", command], { input, timeout: 10000 });
      const content = stdout?.length ? JSON.parse(stdout).reason : undefined;
      continued = Boolean(content);
      if (!continued) return;
      const message = { type: "custom_message", customType: "tmt", content, display: true };
      return { entries: [...event.entries, message], continue: true };
    });
  }
}
"#;

pub(crate) fn module(agent: &Agent, hooks: &HookSpec) -> String {
    let mut module = String::from("const HOOKS = {\n");
    for (moment, event) in hooks.events {
        let line = Json::from(command_line(agent, moment.word())).compact();
        let _ = writeln!(module, "  {event}: {line},");
    }
    module + "};\n" + BODY
}
