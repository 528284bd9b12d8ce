//! Every setting: where it stands in each file, what is valid, and its default.

use super::hosts;
use crate::json::{Json, Object};
use crate::text::{MAX_SAFE_INTEGER, parse_digits};

const MAX_INT: i64 = i32::MAX as i64;
pub(crate) const DEEPEST: i64 = 1000;

pub(crate) struct Setting {
    /// Its path in the global file.
    pub(crate) global: &'static [&'static str],
    /// Its name under `$config` in a local file, if it may be overridden there.
    pub(crate) local: Option<&'static str>,
    /// Whether `config set` takes it.
    pub(crate) settable: bool,
    pub(crate) valid: Valid,
}

/// The values that a setting takes, and its default.
pub(crate) enum Valid {
    /// The first word is the default.
    Word(&'static [&'static str]),
    Integer {
        least: i64,
        most: i64,
        default: i64,
    },
    Milliseconds {
        default: i64,
    },
    /// A program and its arguments. The default is an empty list, which runs nothing.
    Argv,
    /// See [`hosts`]. The default is none.
    Hosts,
    /// Above zero.
    Seconds {
        most: f64,
        default: i64,
    },
}

const fn overridable(global: &'static [&'static str], valid: Valid) -> Setting {
    Setting { global, local: global.last().copied(), settable: true, valid }
}

const fn global_only(global: &'static [&'static str], settable: bool, valid: Valid) -> Setting {
    Setting { global, local: None, settable, valid }
}

pub(crate) static PREAMBLE_MODE: Setting =
    overridable(&["preambleMode"], Valid::Word(&["always", "disabled"]));
pub(crate) static PREAMBLE_EVERY: Setting = overridable(
    &["defaults", "preambleEvery"],
    Valid::Integer { least: 0, most: MAX_SAFE_INTEGER, default: 3 },
);
pub(crate) static PASTE_ENTER_DELAY: Setting =
    overridable(&["defaults", "pasteEnterDelayMs"], Valid::Milliseconds { default: 500 });
pub(crate) static SUBMIT: Setting = overridable(&["submit"], Valid::Word(&["auto", "delay"]));
pub(crate) static TIMEOUT: Setting =
    global_only(&["defaults", "timeout"], false, Valid::Seconds { most: 86_400.0, default: 180 });
/// Unused, but a file shared with tmux-team may hold it.
static POLL_INTERVAL: Setting = global_only(
    &["defaults", "pollInterval"],
    false,
    Valid::Seconds { most: f64::MAX, default: 1 },
);
pub(crate) static CAPTURE_LINES: Setting = global_only(
    &["defaults", "captureLines"],
    false,
    Valid::Integer { least: 0, most: MAX_INT, default: 100 },
);
pub(crate) static RETENTION_DAYS: Setting = global_only(
    &["exchange", "retentionDays"],
    true,
    Valid::Integer { least: 1, most: 3650, default: 90 },
);
pub(crate) static MAX_DEPTH: Setting = global_only(
    &["ask", "maxDepth"],
    true,
    Valid::Integer { least: 1, most: DEEPEST, default: 16 },
);
/// Global only, so that a file in a checkout cannot turn a safeguard off.
pub(crate) static GUARD: Setting =
    global_only(&["delivery", "guard"], true, Valid::Word(&["on", "off"]));
/// Global only, so that a file in a checkout cannot run a program.
pub(crate) static NOTIFY_COMMAND: Setting = global_only(&["notify", "command"], true, Valid::Argv);
/// Global only, so that a file in a checkout cannot run a program.
pub(crate) static HOSTS: Setting = global_only(&["hosts"], true, Valid::Hosts);

pub(crate) static ALL: &[&Setting] = &[
    &PREAMBLE_MODE,
    &PREAMBLE_EVERY,
    &PASTE_ENTER_DELAY,
    &SUBMIT,
    &TIMEOUT,
    &POLL_INTERVAL,
    &CAPTURE_LINES,
    &RETENTION_DAYS,
    &MAX_DEPTH,
    &GUARD,
    &NOTIFY_COMMAND,
    &HOSTS,
];

/// The names that `config set` takes.
pub(crate) const SETTABLE: &[&str] = &[
    "preambleMode",
    "preambleEvery",
    "pasteEnterDelayMs",
    "submit",
    "exchange.retentionDays",
    "ask.maxDepth",
    "delivery.guard",
    "notify.command",
    "hosts",
];

impl Setting {
    pub(crate) fn name(&self) -> String {
        self.local.map_or_else(|| self.global.join("."), String::from)
    }
}

impl Valid {
    pub(crate) fn default(&self) -> Json {
        match *self {
            Valid::Word(words) => words.first().copied().into(),
            Valid::Argv => Json::array([""; 0]),
            Valid::Hosts => Object::new().into(),
            Valid::Integer { default, .. }
            | Valid::Milliseconds { default }
            | Valid::Seconds { default, .. } => default.into(),
        }
    }

    pub(crate) fn accepts(&self, value: &Json) -> bool {
        let number = |accepted: &dyn Fn(f64) -> bool| value.as_f64().is_some_and(accepted);
        match *self {
            Valid::Word(words) => value.as_str().is_some_and(|word| words.contains(&word)),
            Valid::Argv => {
                value.as_array().is_some_and(|all| all.iter().all(|item| item.as_str().is_some()))
            }
            Valid::Hosts => hosts::read(value).is_ok(),
            Valid::Integer { least, most, .. } => number(&|amount| {
                amount.fract() == 0.0 && (least as f64..=most as f64).contains(&amount)
            }),
            Valid::Milliseconds { .. } => {
                number(&|amount| (0.0..=MAX_INT as f64).contains(&amount))
            }
            Valid::Seconds { most, .. } => number(&|amount| amount > 0.0 && amount <= most),
        }
    }

    /// Reads a value from the command line, where a number is decimal digits alone.
    pub(crate) fn parse(&self, text: &str) -> Option<Json> {
        let value = match self {
            Valid::Word(_) => text.into(),
            Valid::Argv | Valid::Hosts => Json::parse(text).ok()?,
            _ => parse_digits::<i64>(text)?.into(),
        };
        self.accepts(&value).then_some(value)
    }

    pub(crate) fn describe(&self) -> String {
        match *self {
            Valid::Word(words) => format!("\"{}\"", words.join("\" or \"")),
            Valid::Argv => {
                r#"a list of a program and its arguments, such as ["logger", "-t", "tmt"]"#.into()
            }
            Valid::Hosts => r#"an object such as {"big": {"command": ["ssh", "big"]}}"#.into(),
            Valid::Integer { least, most, .. } => format!("a whole number from {least} to {most}"),
            Valid::Milliseconds { .. } => format!("a number of milliseconds from 0 to {MAX_INT}"),
            Valid::Seconds { most: f64::MAX, .. } => "a number of seconds above 0".into(),
            Valid::Seconds { most, .. } => format!("a number of seconds above 0, up to {most}"),
        }
    }
}
