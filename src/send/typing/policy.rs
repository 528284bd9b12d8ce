//! How carefully a message is typed, and when its Enter follows.

use std::time::Duration;

use crate::config::Settings;

/// How long a write is tried again while the pane changes between each look and its write.
pub(super) const STILL_WITHIN: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug)]
pub(crate) struct TypingPolicy {
    pub(crate) guard: GuardLevel,
    pub(crate) submit: Submit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GuardLevel {
    /// Into whatever is there, as long as the pane is alive. One line goes as keystrokes, since
    /// a dialog swallows a paste.
    Raw,
    /// Whatever the screen shows, but not into a shell, or a pane that its agent has left.
    Unguarded,
    /// At any time but over a dialog or a draft.
    Guarded,
    /// Only into an idle, empty composer.
    IdleOnly,
    /// As `IdleOnly`, and only if the screen has no word of a usage limit. This is for a sender
    /// that looks just once; the pane's worker can tell whether a limit still holds.
    PlainlyIdle,
}

impl GuardLevel {
    pub(super) fn reads_screen(self) -> bool {
        !matches!(self, GuardLevel::Raw | GuardLevel::Unguarded)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Submit {
    Never,
    After(Duration),
    /// As soon as a recognised agent has taken the paste, and otherwise after this delay.
    WhenTaken(Duration),
}

impl TypingPolicy {
    pub(crate) fn direct(settings: &Settings) -> TypingPolicy {
        let guard = if settings.guards_direct_sends() {
            GuardLevel::Guarded
        } else {
            GuardLevel::Unguarded
        };
        TypingPolicy { guard, ..TypingPolicy::idle_only(settings) }
    }

    pub(crate) fn idle_only(settings: &Settings) -> TypingPolicy {
        let submit = if settings.submits_when_ready() { Submit::WhenTaken } else { Submit::After };
        TypingPolicy {
            guard: GuardLevel::PlainlyIdle,
            submit: submit(settings.paste_enter_delay()),
        }
    }
}
