//! Images for the next message, from `/attach` or from a path that was pasted or dropped.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::json::Json;
use crate::room::attachment;
use crate::room::codes::INVALID_ATTACHMENT;
use crate::store::Home;
use crate::store::home::user_home;
use crate::text::percent_decoded;

pub(crate) const NO_CLIPBOARD: &str = "Images on the clipboard are not supported. \
    Save the image and use /attach FILE. To paste text, use your terminal's own key.";

/// Attaches an image to the next message, and gives the line that confirms it.
pub(crate) fn attach(home: &Home, images: &mut Vec<Json>, typed: &str) -> Result<String> {
    if images.len() >= attachment::MAX_IMAGES {
        let message =
            format!("A message takes {} images. Send these first.", attachment::MAX_IMAGES);
        return Err(INVALID_ATTACHMENT.error(message));
    }
    let path = path_of(typed);
    images.extend(attachment::keep(home, &[&path])?);
    Ok(format!("Attached {} to your next message. Ctrl-C drops it.", path.display()))
}

pub(crate) fn is_path(pasted: &str) -> bool {
    !pasted.trim().contains('\n') && path_of(pasted).is_absolute()
}

/// Terminals write a dropped file's path in quotes, with backslashes, or as a URL.
fn path_of(typed: &str) -> PathBuf {
    let typed = typed.trim();
    if Path::new(typed).exists() {
        return typed.into();
    }
    let quoted =
        ['\'', '"'].iter().find_map(|&quote| typed.strip_prefix(quote)?.strip_suffix(quote));
    let path = match (quoted, typed.strip_prefix("file://")) {
        (Some(inside), _) => inside.replace(r"'\''", "'"),
        (_, Some(url)) => String::from_utf8_lossy(&percent_decoded(url)).into_owned(),
        _ => typed.split(r"\\").map(|part| part.replace('\\', "")).collect::<Vec<_>>().join(r"\"),
    };
    match (path.strip_prefix("~/"), user_home()) {
        (Some(rest), Ok(home)) => home.join(rest),
        _ => path.into(),
    }
}
