// Pi asks nothing by itself. This extension asks before any command but tmt, and adds two commands
// that ask for text.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export default (pi: ExtensionAPI): void => {
  pi.on("tool_call", async (call, context) => {
    const isTmt = String(call.input.command).startsWith("tmt ");
    const mayRun = isTmt || (await context.ui.confirm("Run it?", "Needs your say-so."));
    return mayRun ? undefined : { block: true, reason: "no" };
  });
  pi.registerCommand("input", { handler: (_, context) => context.ui.input("Which branch?") });
  pi.registerCommand("editor", { handler: (_, context) => context.ui.editor("Commit message", "") });
};
