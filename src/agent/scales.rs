//! Each agent's permission modes, from the strictest to the loosest.

use crate::json::Json;
use crate::json::prune::WantedPaths;

/// Modes of which the agent is in one at a time.
pub(super) struct Scale {
    /// The strictest comes first.
    pub(super) modes: &'static [PermissionMode],
    /// The options that choose among them, with spaces between.
    pub(super) options: &'static str,
    /// Gives the name of the mode that a record of its transcript sets.
    pub(super) record: Option<(WantedPaths, ReadMode)>,
}

pub(super) type ReadMode = fn(&Json) -> Option<String>;

pub(super) struct PermissionMode {
    pub(super) name: &'static str,
    /// What the agent's footer says in this mode. Empty if it says nothing.
    pub(super) shown: &'static str,
    /// The ways to start in this mode, each an option with any value after a space.
    pub(super) given_by: &'static [&'static str],
    /// Whether the first of `given_by` is passed on resuming. If not, the options are only left
    /// out.
    pub(super) is_set: bool,
}

const fn set(
    name: &'static str,
    shown: &'static str,
    given_by: &'static [&'static str],
) -> PermissionMode {
    PermissionMode { name, shown, given_by, is_set: true }
}

const fn left(
    name: &'static str,
    shown: &'static str,
    given_by: &'static [&'static str],
) -> PermissionMode {
    PermissionMode { name, shown, given_by, is_set: false }
}

fn text_at(record: &Json, path: &[&str]) -> Option<String> {
    record.at(path)?.as_str().map(String::from)
}

pub(super) const CLAUDE: &[Scale] = &[Scale {
    modes: &[
        set("plan", "plan mode on", &["--permission-mode plan"]),
        set("dontAsk", "don't ask on", &["--permission-mode dontAsk"]),
        set(
            "default",
            "manual mode on",
            &["--permission-mode default", "--permission-mode manual"],
        ),
        set("acceptEdits", "accept edits on", &["--permission-mode acceptEdits"]),
        set("auto", "auto mode on", &["--permission-mode auto"]),
        left(
            "bypassPermissions",
            "bypass permissions on",
            &["--permission-mode bypassPermissions", "--dangerously-skip-permissions"],
        ),
    ],
    options: "--permission-mode --dangerously-skip-permissions",
    record: Some((&["permissionMode"], |record| text_at(record, &["permissionMode"]))),
}];

/// Codex restores a thread's permissions and its plan mode, unless an option overrides them.
pub(super) const CODEX: &[Scale] = &[Scale {
    modes: &[
        left("read-only", "", &["-s read-only", "--sandbox read-only"]),
        left(
            "workspace-write",
            "",
            &["-s workspace-write", "--sandbox workspace-write", "--full-auto"],
        ),
        left("approve-for-me", "", &["--approve-for-me"]),
        left(
            "full-access",
            "",
            &[
                "-s danger-full-access",
                "--sandbox danger-full-access",
                "-c sandbox_mode=danger-full-access",
                "--config sandbox_mode=danger-full-access",
                "--yolo",
                "--dangerously-bypass-approvals-and-sandbox",
            ],
        ),
    ],
    options: "-s --sandbox -a --ask-for-approval",
    record: Some((
        &[
            "payload.thread_settings.approvals_reviewer",
            "payload.thread_settings.permission_profile.type",
            "payload.thread_settings.permission_profile.file_system.entries.access",
        ],
        codex_mode,
    )),
}];

fn codex_mode(record: &Json) -> Option<String> {
    let settings = record.at(&["payload", "thread_settings"])?;
    let entries = settings.at(&["permission_profile", "file_system", "entries"]);
    let writes = |entry: &Json| entry.get("access").and_then(Json::as_str) == Some("write");
    let name = match entries.and_then(Json::as_array) {
        None => "full-access",
        Some(entries) if !entries.iter().any(writes) => "read-only",
        _ if text_at(settings, &["approvals_reviewer"])? == "user" => "workspace-write",
        _ => "approve-for-me",
    };
    Some(name.into())
}

pub(super) const GEMINI: &[Scale] = &[Scale {
    modes: &[
        set("plan", "plan Shift+Tab to", &["--approval-mode plan"]),
        set("default", "Shift+Tab to accept edits", &["--approval-mode default"]),
        set("auto_edit", "auto-accept edits", &["--approval-mode auto_edit"]),
        left("yolo", "YOLO Ctrl+Y", &["--approval-mode yolo", "-y", "--yolo"]),
    ],
    options: "--approval-mode",
    record: None,
}];

pub(super) const QWEN: &[Scale] = &[Scale {
    modes: &[
        set("plan", "plan mode (", &["--approval-mode plan"]),
        set("default", "Ask permissions (", &["--approval-mode default"]),
        set("auto-edit", "auto-accept edits (", &["--approval-mode auto-edit"]),
        set("auto", "Auto mode (", &["--approval-mode auto"]),
        left("yolo", "YOLO mode (", &["--approval-mode yolo", "-y", "--yolo"]),
    ],
    options: "--approval-mode",
    record: None,
}];

pub(super) const OPENCODE: &[Scale] = &[Scale {
    modes: &[
        set("plan", "Plan · ", &["--agent plan"]),
        left("build", "Build · ", &["--agent build"]),
    ],
    options: "--agent",
    record: None,
}];

pub(super) const COPILOT: &[Scale] = &[
    Scale {
        modes: &[
            set("plan", "· Plan ·", &["--mode plan", "--plan"]),
            left("interactive", "· Interactive ·", &["--mode interactive"]),
            left("autopilot", "· Autopilot ·", &["--mode autopilot", "--autopilot"]),
        ],
        options: "--mode",
        record: Some((&["data.newMode"], |record| text_at(record, &["data", "newMode"]))),
    },
    Scale {
        modes: &[
            left("ask", "", &[]),
            left("allow-all", "· Allow All ·", &["--allow-all", "--yolo"]),
        ],
        options: "",
        record: Some((&["data.allowAllPermissions"], |record| {
            let allows_all = record.at(&["data", "allowAllPermissions"])?.as_bool()?;
            Some(if allows_all { "allow-all" } else { "ask" }.into())
        })),
    },
];

/// Kimi restores its plan mode.
pub(super) const KIMI: &[Scale] = &[Scale {
    modes: &[
        left("manual", "Always Ask", &[]),
        set("yolo", "Ask When Needed", &["--yolo", "-y"]),
        left("auto", "Never Ask", &["--auto"]),
    ],
    options: "",
    record: Some((&["type", "mode"], |record| {
        let is_setting = text_at(record, &["type"])? == "permission.set_mode";
        text_at(record, &["mode"]).filter(|_| is_setting)
    })),
}];
