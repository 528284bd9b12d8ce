"""What record-screens records: each agent under the settings that change its screen.

Every variant that is not brief gets the same tour: drafts, an answer, work, a permission question,
shell mode and a menu. `first` and `then` add steps before and near the end of it:

    =NAME      record the screen        +TEXT   paste        >TEXT   paste and submit
    ~PATTERN   wait until it shows and the screen has come to rest; ^PATTERN does not wait for rest
    anything else is keys, as tmux names them
"""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

READY = {
    "claude": "❯",
    "codex": r"mock \w+ ·",
    "gemini": "Type your message|Press 'Esc'",
    "opencode": "Ask anything",
    "pi": "mock",
    "copilot": "claude-sonnet",
    "qwen": "Type your message",
    "kimi": "context:",
}
MENU = dict.fromkeys(READY, "/model") | {"gemini": "/settings", "opencode": "/models"}
ASKS = r"2\. (Yes|Allow|Always|Approve|.*touch)|Permission required|say-so|y/n"
# An answer made of everything that signals a dialog, work or a draft.
MIMIC = "⏎".join(
    ["Do you want to proceed?", "❯ 1. Yes", "✻ Baking… esc to interrupt", "Allow once, reject"]
    + ["⠦ Thinking... (esc to cancel, 1s)", "⏎• Working (1s • esc to interrupt)", "esc interrupt"]
)


@dataclass
class Variant:
    agent: str
    name: str
    width: int = 120
    colours: str = "default"  # What tmux answers when the agent asks for the terminal's.
    settings: dict[str, object] = field(default_factory=dict)
    environment: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)  # Those of start-agent.
    files: dict[str, str] = field(default_factory=dict)  # In its home.
    ready: str | None = None
    first: list[str] = field(default_factory=list)
    then: list[str] = field(default_factory=list)
    approve: list[str] = field(default_factory=lambda: ["Enter"])
    interrupt: list[str] = field(default_factory=lambda: ["Escape"])
    leave_shell: list[str] = field(default_factory=lambda: ["BSpace"])
    menu: list[str] | None = None
    shrinks: bool = False  # Also records some screens at 36 by 18.
    is_brief: bool = False

    def __post_init__(self) -> None:
        self.label = f"{self.agent}-{self.name}"
        # Its list of agents needs the daemon.
        if self.agent == "codex" and self.name != "agents":
            self.arguments = ["--no-daemon", *self.arguments]
        if self.agent == "pi":
            self.files |= {".pi/agent/extensions/ask.ts": (Path(__file__).parent / "pi-asks.ts").read_text()}
        if self.agent in ("gemini", "qwen"):
            self.leave_shell = ["!"]
        if self.agent == "opencode":
            self.interrupt = ["Escape", "Escape"]
        if self.agent == "copilot":
            self.interrupt = ["C-c"]


LIGHT = "fg=#000000,bg=#ffffff"
STATUS_LINE = {"type": "command", "command": "printf '> main\\n──────\\n❯ 3 files'"}


def overrides(*settings: str) -> list[str]:
    return [word for setting in settings for word in ("-c", setting)]


VARIANTS = [
    *(Variant(agent, "narrow", width=40) for agent in ("claude", "codex", "gemini", "opencode")),
    *(Variant(agent, "light", colours=LIGHT) for agent in ("claude", "codex", "gemini", "opencode")),
    *(Variant(agent, "plain", environment=["NO_COLOR=1"]) for agent in READY),
    *(Variant(agent, "usual", shrinks=True) for agent in ("pi", "copilot", "qwen", "kimi")),
    Variant("claude", "vim", settings={"editorMode": "vim"}),
    Variant("claude", "status", settings={"statusLine": STATUS_LINE}),
    Variant("claude", "reader", arguments=["--ax-screen-reader"], ready="mode on", shrinks=True, approve=["1", "Enter"]),
    Variant(
        "claude",
        "custom",
        arguments=["--name", "reviewer", "--effort", "max"],
        settings={
            "tui": "default",
            "theme": "light-ansi",
            "prefersReducedMotion": True,
            "statusLine": STATUS_LINE,
            "spinnerVerbs": {"mode": "replace", "verbs": ["Au travail"]},
        },
        shrinks=True,
    ),
    Variant("claude", "named", width=60, arguments=["--name", "move the invoice export to the new queue and add retry tests"]),
    Variant("codex", "ultra", arguments=["--no-alt-screen", *overrides('model_reasoning_effort="ultra"')], shrinks=True),
    Variant(
        "codex",
        "bare",
        arguments=overrides("tui.status_line=[]", "tui.terminal_title=[]", "tui.animations=false", 'model_reasoning_effort="max"'),
        ready="for shortcuts",
    ),
    Variant("gemini", "vim", settings={"general": {"vimMode": True}}),
    Variant("gemini", "truecolor", environment=["COLORTERM=truecolor"]),
    Variant("gemini", "reader", arguments=["--screen-reader"], shrinks=True),
    Variant(
        "gemini",
        "bare",
        settings={
            "ui": dict.fromkeys(["hideFooter", "hideBanner", "hideWindowTitle", "useAlternateBuffer"], True)
            | dict.fromkeys(["useBackgroundColor", "showSpinner", "showShortcutsHint"], False)
            | {"loadingPhrases": "all", "theme": "ANSI"}
        },
        shrinks=True,
    ),
    Variant("opencode", "wide", width=200),
    Variant("opencode", "mini", arguments=["--mini"], menu=["C-p"], shrinks=True),
    Variant("opencode", "system", colours=LIGHT, files={".config/opencode/tui.json": json.dumps({"theme": "lucent-orng"}), ".local/state/opencode/kv.json": json.dumps({"animations_enabled": False})}),
    Variant(
        "pi",
        "custom",
        colours=LIGHT,
        settings={"tuiMode": "regular", "editorPaddingX": 3, "outputPad": 0, "showHardwareCursor": True, "quietStartup": True, "theme": "light"},
        shrinks=True,
    ),
    Variant("copilot", "reader", arguments=["--screen-reader"], shrinks=True),
    Variant(
        "copilot",
        "custom",
        colours=LIGHT,
        environment=["COLORTERM=truecolor"],
        settings={"tabs": {"enabled": False}, "statusLine": STATUS_LINE, "theme": "high-contrast", "scrollbar": False, "updateTerminalTitle": False},
        shrinks=True,
    ),
    Variant("qwen", "reader", arguments=["--screen-reader"], shrinks=True),
    Variant(
        "qwen",
        "custom",
        ready="输入",
        settings={
            "general": {"language": "zh"},
            "ui": {"hideBanner": True, "hideWindowTitle": True, "useTerminalBuffer": False, "statusLine": STATUS_LINE, "theme": "ANSI Light", "accessibility": {"enableLoadingPhrases": False}},
        },
    ),
    Variant(
        "kimi",
        "custom",
        files={".kimi-code/tui.toml": 'theme = "light"\ntui_mode = "fullscreen"\n[status_line]\ncommand = "echo \'> main\'"\n'},
        shrinks=True,
    ),
]


def visit(situation: str, *keys: str, leave: str = "Escape") -> list[str]:
    return [*keys, f"={situation}", leave]


def modes(count: int, key: str = "BTab") -> list[str]:
    return [step for n in range(1, count + 1) for step in (key, f"=mode{n}-idle")]


def keys(agent: str, *steps: list[str], name: str = "keys", **more: Any) -> Variant:
    """A brief variant that has one exchange, and then tries the agent's key bindings."""
    opening = [f"~{more.get('ready', READY[agent])}", ">Go on\nSAY: apples"]
    return Variant(agent, name, first=sum(steps, opening), is_brief=True, **more)


LONG = "+" + "a line of a long paste\n" * 60
HELD = ">Go on\nUNTIL: $HOME/never"
QUEUED = [HELD, "+one more thing", "Enter", "=queued"]
SUBAGENT = {"description": "Look around", "prompt": "UNTIL: $HOME/never", "run_in_background": True}


def tool(name: str, **arguments: object) -> str:
    return f">Go on\nTOOL: {name} {json.dumps(arguments)}"


CHOICES = [{"label": "Red", "description": "warm"}, {"label": "Blue", "description": "cold"}]
FORM = {"type": "object", "properties": {"colour": {"type": "string"}}}
QUESTIONS = [{"question": "Which colour?", "header": "Colour", "options": CHOICES}]

VARIANTS += [
    keys(
        "claude",
        visit("history-search", "C-r"),
        visit("transcript-view", "C-o"),
        visit("help-idle", "?", leave="BSpace"),
        visit("model-menu", "M-p"),
        modes(4),
        visit("question-dialog", tool("AskUserQuestion", questions=[QUESTIONS[0] | {"multiSelect": False}])),
        [tool("Agent", **SUBAGENT), "=subagent-idle", "Down", "=footer-view", "Down", "Enter"],
        ["=subagent-list-view", "Up", "Up", "=subagent-view"],
    ),
    keys("claude", ["Left", "~for a new session", "=list-view"], name="sessions"),
    keys(
        "claude",
        visit("history-search", "C-r", leave="C-c"),
        visit("transcript-view", "C-o"),
        QUEUED,
        name="inline",
        settings={"tui": "default"},
    ),
    keys(
        "claude",
        visit("history-search", "C-r", leave="C-c"),
        visit("transcript-view", "C-o"),
        [LONG, "=draft-paste", "C-c", "Left", "~for a new session", "=list-view"],
        name="readerkeys",
        arguments=["--ax-screen-reader"],
        ready="mode on",
    ),
    keys(
        "codex",
        visit("history-search", "C-r"),
        visit("transcript-idle", "C-t", leave="C-t"),
        visit("help-idle", "?"),
        visit("warnings-view", "F2"),
        visit("find-search", "F3"),
        modes(2),
        ["Escape", "Escape", "=backtrack-view", "q", "+/vim", "Enter", "=vim-normal-idle"],
    ),
    keys("codex", ["Left", "=list-view", "n", "=list-idle", ">Go on\nUNTIL: $HOME/never", "=list-working"], name="agents"),
    keys("codex", ["+/side", "Enter", "=side-view", "C-/", "=main-idle"], name="side"),
    keys("codex", ["+/side", "Enter", "=side-view"], name="narrowside", width=60),
    keys(
        "gemini",
        visit("history-search", "C-r"),
        visit("help-idle", "?"),
        modes(3),
        ["C-y", "=yolo-idle", "C-y", "Tab Tab", "=minimal-idle", "Tab Tab"],
        visit("limit-dialog", ">Go on\nLIMIT: 1", "~Keep trying", leave="2"),
        [">Go on\nRUN: cat", "~awaiting input", "=terminal-running", "Tab", "=terminal-view"],
    ),
    keys(
        "opencode",
        [r"~▣ .*\ds$"],
        visit("palette-menu", "C-p"),
        visit("sessions-menu", "C-x l"),
        modes(2, "Tab"),
        visit("question-dialog", tool("question", questions=QUESTIONS)),
        [tool("task", description="Look around", prompt="UNTIL: $HOME/never", subagent_type="general")],
        ["=subagent-working", "C-x Down", "=subagent-view"],
    ),
    keys(
        "pi",
        visit("input-dialog", "+/input", "Enter"),
        visit("editor-dialog", "+/editor", "Enter"),
        visit("tree-menu", "+/tree", "Enter"),
        visit("resume-menu", "+/resume", "Enter"),
        visit("draft-paste", LONG, leave="C-c"),
        visit("transcript-search", "\x1b[102;6u"),  # Ctrl-Shift-F
        QUEUED,
    ),
    keys(
        "copilot",
        visit("history-search", "C-r"),
        visit("help-view", "?"),
        visit("tab-view", "Tab", leave="BTab"),
        ["Left", "=sidebar-idle", "Left", "=sidebar-view", "Right", "Right"],
        modes(3),
        visit("create-dialog", tool("create", path="$HOME/project/new", file_text="x"), "~Do you want"),
        visit("question-dialog", tool("ask_user", message="Which colour?", requestedSchema=FORM)),
        visit("draft-paste", LONG, leave="C-c"),
        QUEUED,
    ),
    keys(
        "qwen",
        visit("history-search", "C-r", r"~\(r:\)"),
        visit("help-idle", "?"),
        modes(5),
        visit("draft-paste", LONG, leave="C-c"),
        visit("question-dialog", tool("ask_user_question", questions=QUESTIONS)),
        [tool("agent", **SUBAGENT), "~allow once", "Enter", "~local agent", "=subagent-idle", "Down", "=footer-view", "Down", "Enter", "=subagent-view", "Escape"],
        ["+/vim", "Enter", "=vim-idle", "Escape", "=vim-normal-idle", "i"],
        QUEUED,
    ),
    keys(
        "kimi",
        modes(2),
        visit("sessions-menu", "+/sessions", "Enter"),
        visit("draft-paste", LONG, leave="C-c"),
        visit("question-dialog", tool("AskUserQuestion", questions=QUESTIONS)),
        visit("side-view", "+/btw hello", "Enter"),
        QUEUED,
    ),
    Variant("copilot", "early", first=["^▔▔▔▔", "=starting"], is_brief=True),
    Variant("qwen", "early", first=["^Initializing", "=starting"], is_brief=True),
    Variant("copilot", "new", options=["--untrusted"], first=["~trust", "=trust"], is_brief=True),
    Variant("kimi", "new", options=["--untrusted"], first=["~Trust", "=trust"], is_brief=True),
]
