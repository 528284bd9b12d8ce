//! What `install`, `hook` and `doctor` must know of an agent. Paths are below its directory.

#[derive(Clone, Copy)]
pub(crate) struct Setup {
    pub(crate) skills: Option<Skills>,
    /// Where earlier versions of tmux-team put instructions, which would now contradict the skill.
    pub(crate) old_instructions: Option<&'static str>,
    pub(crate) detection: Detection,
    /// `install all` sets the agent up even if the user does not seem to have it.
    pub(crate) always_in_all: bool,
    /// Its JSON settings may have comments.
    pub(crate) json_comments: bool,
    pub(crate) hooks: Option<HookSpec>,
    pub(crate) rules: Option<AllowRules>,
    /// What to tell a user who asks for allow rules, where there are none.
    pub(crate) without_rules: Option<&'static str>,
}

/// Where an agent looks for a user's skills.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Skills {
    /// `skills` in its directory.
    Own,
    /// `~/.agents/skills`.
    Shared,
    /// `.agents/skills` beside its directory, wherever a variable has moved that.
    SharedBesideOwn,
    /// `Shared`, but `Own` once a variable has moved its directory.
    SharedUnlessMoved,
}

/// What shows that the user has an agent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detection {
    /// Only its directory, since unrelated programs have the name of its command.
    Directory,
    DirectoryOrCommand,
    /// Also its variable or `~/.agents`. This is the agent that is set up when none is found.
    Fallback,
}

crate::word_enum! {
    /// When a hook runs.
    pub(crate) enum HookMoment {
        Start = "start",
        /// The user has sent a message.
        Prompt = "prompt",
        /// A tool has run.
        Tool = "tool",
        /// The turn is about to end.
        Stop = "stop",
        Interrupt = "interrupt",
        End = "end",
    }
}

#[derive(Clone, Copy)]
pub(crate) struct HookSpec {
    pub(crate) file: &'static str,
    pub(crate) format: HookFormat,
    /// The moments that we hook, each with the agent's name for it.
    pub(crate) events: &'static [(HookMoment, &'static str)],
    pub(crate) continuation: Continuation,
    /// The user must trust new hooks before they run.
    pub(crate) need_trust: bool,
    /// The hooks may run in a daemon that has another pane's variables.
    pub(crate) run_in_daemon: bool,
    /// A variable that is set when another agent, which has hooks of its own, runs these as well.
    pub(crate) foreign_variable: Option<&'static str>,
    /// A stop with any other `reason` is a shutdown, and the answer to it is ignored.
    pub(crate) turn_end_reason: Option<&'static str>,
    /// The transcript, if events do not name it: `*` is any directory, and `{}` the conversation.
    pub(crate) transcript: Option<&'static str>,
    pub(crate) held_messages: HeldMessages,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HookFormat {
    /// `{"hooks": {EVENT: [{"hooks": [{"command": ...}]}]}}`.
    Json,
    /// `[[hooks]]` tables with `event` and `command`.
    Toml,
    /// A JavaScript module for Pi.
    PiExtension,
}

/// What a stop hook prints to continue the turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Continuation {
    Block,
    AdditionalContext,
    Deny,
}

/// What an agent's transcript shows of a message that is held for a later turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HeldMessages {
    NeverHeld,
    Nothing,
    /// Only lines that contain this text.
    Records(&'static str),
}

#[derive(Clone, Copy)]
pub(crate) struct AllowRules {
    pub(crate) file: &'static str,
    pub(crate) format: RuleFormat,
    /// Even with no rule, the agent runs `reply` without asking, inside its sandbox.
    pub(crate) replies_unasked: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RuleFormat {
    /// JSON settings, in which a hook approves our plain commands.
    Json(Approval, Patterns),
    /// Starlark calls of `prefix_rule`.
    PrefixRules,
    /// TOML `[[rule]]` tables.
    Policy,
}

/// When an agent runs the hook that may approve a command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Approval {
    pub(crate) event: &'static str,
    /// The one tool that it is run for, if the event comes for calls that need no approval too.
    pub(crate) tool: Option<&'static str>,
}

impl Approval {
    pub(crate) const ON_REQUEST: Approval = Approval { event: "PermissionRequest", tool: None };
    /// Claude Code's `PermissionRequest` hook would overrule the user's own `ask` rules.
    pub(crate) const BEFORE_BASH: Approval = Approval { event: "PreToolUse", tool: Some("Bash") };
}

/// The `Bash(...)` patterns in the lists `permissions.allow` and `permissions.ask`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Patterns {
    /// The agent has no patterns that apply in every directory.
    None,
    /// `Bash(tmt reply:*)`. These also say what runs outside the agent's sandbox. The agent
    /// distrusts much ordinary text in a command that they match, so the hook approves such
    /// commands.
    Strict,
    /// `Bash(tmt reply *)`, which also matches a line that runs other commands. Earlier versions
    /// wrote these, so they are taken out.
    Loose,
}

impl Setup {
    /// For an agent for which nothing can be installed.
    pub(crate) const NONE: Setup = Setup {
        skills: None,
        old_instructions: None,
        detection: Detection::DirectoryOrCommand,
        always_in_all: false,
        json_comments: false,
        hooks: None,
        rules: None,
        without_rules: None,
    };
}

impl HookSpec {
    /// What most agents have.
    pub(crate) const USUAL: HookSpec = HookSpec {
        file: "settings.json",
        format: HookFormat::Json,
        events: &[
            (HookMoment::Start, "SessionStart"),
            (HookMoment::Stop, "Stop"),
            (HookMoment::End, "SessionEnd"),
        ],
        continuation: Continuation::Block,
        need_trust: false,
        run_in_daemon: false,
        foreign_variable: None,
        turn_end_reason: None,
        transcript: None,
        held_messages: HeldMessages::NeverHeld,
    };
}
