//! JSON as we print it, and JSON as people write it.
//!
//! Output and transcripts are [`Json`], which keeps the order of keys and the digits of numbers. A
//! person's file is a [`Document`], which knows positions and is edited in place. Only small records
//! of a fixed shape use miniserde's derives.

mod document;
mod parse;
mod print;
pub(crate) mod prune;

use std::borrow::Cow;

pub use document::Document;
pub use parse::SyntaxError;

#[derive(Clone, Debug, PartialEq)]
pub enum Json {
    Null,
    Bool(bool),
    /// The digits as written, so that nothing is rounded on its way through.
    Number(String),
    String(String),
    Array(Vec<Json>),
    Object(Object),
}

/// Keys in the order in which they were added.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Object(Vec<(Cow<'static, str>, Json)>);

/// `object! { "key": value, ... }`, for any values that convert into [`Json`].
#[macro_export]
macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::json::Object::new()$(.with($key, $value))*
    };
}

impl Object {
    pub fn new() -> Object {
        Object::default()
    }

    // Not inlined: these setters are called in a thousand places, and copies would cost page
    // faults.
    #[inline(never)]
    pub fn set(&mut self, key: impl Into<Cow<'static, str>>, value: impl Into<Json>) {
        self.put(key.into(), value.into());
    }

    fn put(&mut self, key: Cow<'static, str>, value: Json) {
        match self.0.iter_mut().find(|(name, _)| *name == key) {
            Some(member) => member.1 = value,
            None => self.0.push((key, value)),
        }
    }

    #[inline(never)]
    pub fn with(mut self, key: impl Into<Cow<'static, str>>, value: impl Into<Json>) -> Object {
        self.set(key, value);
        self
    }

    /// Leaves the key out where there is no value; [`Object::with`] writes `null`.
    #[inline(never)]
    pub(crate) fn with_some(self, key: &'static str, value: Option<impl Into<Json>>) -> Object {
        match value {
            Some(value) => self.with(key, value),
            None => self,
        }
    }

    /// This object with the other's keys appended.
    pub(crate) fn and(mut self, other: Object) -> Object {
        self.extend(other);
        self
    }

    pub(crate) fn extend(&mut self, other: Object) {
        for (key, value) in other.0 {
            self.put(key, value);
        }
    }

    /// Of a repeated key in parsed text, the last one counts.
    #[inline(never)]
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.0.iter().rev().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    pub fn remove(&mut self, key: &str) {
        self.0.retain(|(name, _)| name != key);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Json)> {
        self.0.iter().map(|(key, value)| (key.as_ref(), value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Json {
    /// Accepts a byte-order mark, and reads a lone surrogate escape as U+FFFD.
    pub fn parse(text: &str) -> Result<Json, SyntaxError> {
        parse::parse(text, parse::Comments::Refused).map(|node| node.into_json())
    }

    pub fn array(items: impl IntoIterator<Item = impl Into<Json>>) -> Json {
        Json::Array(items.into_iter().map(Into::into).collect())
    }

    pub fn get(&self, key: &str) -> Option<&Json> {
        self.as_object()?.get(key)
    }

    /// The value under a chain of keys.
    pub fn at(&self, path: &[&str]) -> Option<&Json> {
        path.iter().try_fold(self, |value, key| value.get(key))
    }

    pub fn as_object(&self) -> Option<&Object> {
        if let Json::Object(object) = self { Some(object) } else { None }
    }

    pub fn as_array(&self) -> Option<&[Json]> {
        if let Json::Array(items) = self { Some(items) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Json::String(text) = self { Some(text) } else { None }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Json::Bool(value) = self { Some(*value) } else { None }
    }

    pub fn as_i64(&self) -> Option<i64> {
        if let Json::Number(digits) = self { digits.parse().ok() } else { None }
    }

    pub fn as_f64(&self) -> Option<f64> {
        if let Json::Number(digits) = self { digits.parse().ok() } else { None }
    }
}

macro_rules! from_integers {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Json {
            fn from(value: $integer) -> Json {
                Json::Number(value.to_string())
            }
        }
    )*};
}
from_integers!(u8, u16, i32, u32, i64, u64, usize);

impl From<f64> for Json {
    fn from(value: f64) -> Json {
        if value.is_finite() { Json::Number(value.to_string()) } else { Json::Null }
    }
}

impl From<bool> for Json {
    fn from(value: bool) -> Json {
        Json::Bool(value)
    }
}

impl From<String> for Json {
    fn from(text: String) -> Json {
        Json::String(text)
    }
}

impl From<&String> for Json {
    fn from(text: &String) -> Json {
        Json::String(text.clone())
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Json {
        Json::String(text.to_owned())
    }
}

impl From<&std::path::Path> for Json {
    fn from(path: &std::path::Path) -> Json {
        Json::String(path.to_string_lossy().into_owned())
    }
}

impl From<Object> for Json {
    fn from(object: Object) -> Json {
        Json::Object(object)
    }
}

impl<T: Into<Json>> From<Vec<T>> for Json {
    fn from(items: Vec<T>) -> Json {
        Json::array(items)
    }
}

impl<T: Into<Json>> From<Option<T>> for Json {
    fn from(value: Option<T>) -> Json {
        value.map_or(Json::Null, Into::into)
    }
}
