//! The one error type: a stable code, a message that says what to do next, and an exit status.
//!
//! Codes that several capabilities share are here; the others stand beside the rule they guard.

use std::io::{self, ErrorKind};
use std::path::Path;

use crate::json::{Json, Object};
use crate::program::sandbox_hint;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// What programs match on. Names and statuses never change once released.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code {
    pub name: &'static str,
    pub status: u8,
}

pub(crate) const USAGE_ERROR: Code = Code::failure("USAGE_ERROR");
pub(crate) const ERROR: Code = Code::failure("ERROR");
pub(crate) const INTERRUPTED: Code = Code::failure("INTERRUPTED");
pub(crate) const TIMEOUT: Code = Code::timeout("TIMEOUT");

impl Code {
    pub(crate) const fn failure(name: &'static str) -> Code {
        Code { name, status: 1 }
    }

    pub(crate) const fn missing(name: &'static str) -> Code {
        Code { name, status: 3 }
    }

    pub(crate) const fn timeout(name: &'static str) -> Code {
        Code { name, status: 4 }
    }

    pub(crate) const fn conflict(name: &'static str) -> Code {
        Code { name, status: 5 }
    }

    /// Whether another host's words could be a code of ours.
    pub(crate) fn is_sound(name: &str, status: u8) -> bool {
        let is_name = name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
        is_name && (1..=40).contains(&name.len()) && (1..=5).contains(&status)
    }

    /// The code of another host's error. Its name is never freed.
    pub(crate) fn foreign(name: &str, status: u8) -> Option<Code> {
        Code::is_sound(name, status).then(|| Code { name: String::from(name).leak(), status })
    }

    /// The file system refused.
    pub(crate) fn cannot(self, action: &str, path: &Path, error: io::Error) -> Error {
        let hint = if is_denied(&error) { sandbox_hint() } else { None };
        self.error(format!("Cannot {action} {}: {error}.", path.display()))
            .and(hint.as_deref().unwrap_or("Check its permissions, its directory and the disk."))
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn error(self, message: impl Into<String>) -> Error {
        Error(Box::new(ErrorParts {
            code: self,
            message: message.into(),
            details: Object::new(),
            context: Object::new(),
        }))
    }
}

/// Whether the system refused, as a sandbox or a read-only mount does.
pub(crate) fn is_denied(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
}

/// Boxed, so that a `Result` stays small on the path where nothing fails.
#[derive(Clone, Debug)]
pub struct Error(Box<ErrorParts>);

#[derive(Clone, Debug)]
pub struct ErrorParts {
    pub code: Code,
    pub message: String,
    /// Keys inside the JSON `error` object, after `code` and `message`.
    pub(crate) details: Object,
    /// Keys beside the JSON `error` object, such as the request that the error is about.
    pub(crate) context: Object,
}

impl Error {
    pub(crate) fn detail(mut self, key: &'static str, value: impl Into<Json>) -> Error {
        self.0.details.set(key, value);
        self
    }

    pub(crate) fn context(mut self, keys: Object) -> Error {
        self.0.context.extend(keys);
        self
    }

    /// Reports the same cause under another code.
    pub(crate) fn recode(mut self, code: Code) -> Error {
        self.0.code = code;
        self
    }

    /// Adds a sentence to the message.
    pub(crate) fn and(mut self, sentence: impl AsRef<str>) -> Error {
        self.0.message.push(' ');
        self.0.message.push_str(sentence.as_ref());
        self
    }

    /// Adds the next step to the message, and offers it to programs as `error.suggestion`.
    pub(crate) fn suggest(self, next_step: String) -> Error {
        self.and(&next_step).detail("suggestion", next_step)
    }

    pub(crate) fn to_json(&self) -> Json {
        self.context.clone().with("error", self.error_json()).into()
    }

    /// The `error` object alone.
    pub(crate) fn error_json(&self) -> Object {
        crate::object! { "code": self.code.name, "message": &self.message }
            .and(self.details.clone())
    }
}

impl std::ops::Deref for Error {
    type Target = ErrorParts;

    fn deref(&self) -> &ErrorParts {
        &self.0
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}
