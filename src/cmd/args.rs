//! A command line's raw words, turned into typed values.

use std::ffi::{OsStr, OsString};
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

pub(crate) use super::table::Args;
use super::table::{Dialect, Opt};
use crate::error::{Error, Result, USAGE_ERROR};
use crate::peer::Invocation;
use crate::text::{duration, parse_digits};

const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

impl Args {
    /// With no words yet, for the caller that started this process.
    pub(crate) fn new(dialect: &'static Dialect) -> Args {
        let (program, invocation) = (dialect.program, Invocation::default());
        Args {
            program,
            dialect,
            invocation,
            operands: Vec::new(),
            dashes_at: None,
            options: Vec::new(),
        }
    }

    pub(crate) fn has(&self, option: &Opt) -> bool {
        self.raw(option).is_some()
    }

    /// Every value given for an option.
    pub(crate) fn all(&self, option: &Opt) -> impl Iterator<Item = &OsStr> {
        self.options
            .iter()
            .filter(|(long, _)| *long == option.long)
            .map(|(_, value)| value.as_os_str())
    }

    /// The last value given for an option.
    pub(crate) fn raw(&self, option: &Opt) -> Option<&OsStr> {
        self.all(option).last()
    }

    pub(crate) fn text(&self, option: &Opt) -> Result<Option<&str>> {
        self.raw(option).map(utf8).transpose()
    }

    pub(crate) fn required(&self, option: &Opt) -> Result<&str> {
        self.text(option)?.ok_or_else(|| usage(format!("--{} is required.", option.long)))
    }

    pub(crate) fn path(&self, option: &Opt) -> Option<&Path> {
        self.raw(option).map(Path::new)
    }

    pub(crate) fn count(&self, option: &Opt, range: RangeInclusive<i64>) -> Result<Option<i64>> {
        self.text(option)?
            .map(|value| count(&format!("--{}", option.long), value, range))
            .transpose()
    }

    pub(crate) fn duration(&self, option: &Opt) -> Result<Option<Duration>> {
        let parse = |text: &str| {
            duration::parse(text).ok_or_else(|| {
                usage(format!(
                    "--{} takes a time such as 30, 1.5s, 500ms, 10m or 2h, not '{text}'.",
                    option.long
                ))
            })
        };
        self.text(option)?.map(parse).transpose()
    }

    /// A duration above zero, of at most 24 hours.
    pub(crate) fn timeout(&self, option: &Opt) -> Result<Option<Duration>> {
        match self.duration(option)? {
            Some(timeout) if timeout.is_zero() || timeout > MAX_TIMEOUT => {
                Err(usage(format!("--{} must be above zero and at most 24 hours.", option.long)))
            }
            timeout => Ok(timeout),
        }
    }

    /// Refuses two options that cannot be combined.
    pub(crate) fn exclusive(&self, one: &Opt, other: &Opt) -> Result<()> {
        if self.has(one) && self.has(other) {
            return Err(usage(format!("Give --{} or --{}, not both.", one.long, other.long)));
        }
        Ok(())
    }

    pub(crate) fn raw_operand(&self, index: usize) -> Option<&OsStr> {
        self.operands.get(index).map(OsString::as_os_str)
    }

    pub(crate) fn optional_operand(&self, index: usize) -> Result<Option<&str>> {
        self.raw_operand(index).map(utf8).transpose()
    }

    /// An operand that the table requires.
    pub(crate) fn operand(&self, index: usize) -> Result<&str> {
        self.optional_operand(index)?.ok_or_else(|| usage("An argument is missing."))
    }

    pub(crate) fn operands_from(&self, index: usize) -> Result<Vec<&str>> {
        self.operands.iter().skip(index).map(|word| utf8(word)).collect()
    }

    /// The operands from this one on, joined by spaces; `None` if there are none.
    pub(crate) fn words_from(&self, index: usize) -> Option<OsString> {
        self.operands
            .get(index..)
            .filter(|it| !it.is_empty())
            .map(|rest| rest.join(OsStr::new(" ")))
    }
}

pub(crate) fn usage(message: impl Into<String>) -> Error {
    USAGE_ERROR.error(message)
}

pub(crate) fn count(what: &str, text: &str, range: RangeInclusive<i64>) -> Result<i64> {
    parse_digits(text).filter(|count| range.contains(count)).ok_or_else(|| {
        let (least, most) = range.into_inner();
        usage(format!("{what} takes a whole number from {least} to {most}, not '{text}'."))
    })
}

fn utf8(word: &OsStr) -> Result<&str> {
    word.to_str().ok_or_else(|| usage(format!("'{}' is not valid UTF-8.", word.display())))
}
