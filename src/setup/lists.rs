//! Lists inside JSON settings.

use crate::json::{Document, Json};

pub(crate) fn items<'a>(settings: &'a Json, path: &[&str]) -> &'a [Json] {
    settings.at(path).and_then(Json::as_array).unwrap_or_default()
}

/// Adds an item to a list, or says why the file has no place for it.
pub(crate) fn push(document: &mut Document, path: &[&str], item: &Json) -> Result<(), String> {
    if document.push(path, item) {
        return Ok(());
    }
    Err(format!("`{}` is not a list inside objects", path.join(".")))
}

/// Removes the list at `path`, then each object around it, while they are empty and were not there
/// before.
pub(crate) fn prune(document: &mut Document, mut path: &[&str], before: &Json) {
    while let Some((_, outer)) = path.split_last() {
        let is_empty = match document.value().at(path) {
            Some(Json::Array(items)) => items.is_empty(),
            Some(Json::Object(object)) => object.is_empty(),
            _ => false,
        };
        if !is_empty || before.at(path).is_some() {
            return;
        }
        document.remove(path);
        path = outer;
    }
}
