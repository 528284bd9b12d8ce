//! Images that go with a message: known by their content, and copied to where they will last.

use std::path::{Path, PathBuf};

use super::codes::INVALID_ATTACHMENT;
use crate::error::Result;
use crate::json::Json;
use crate::object;
use crate::store::{Home, Tx};
use crate::sys::files;
use crate::sys::input::{self, ReadError};
use crate::text::{sha256, to_hex};

pub(crate) const MAX_IMAGES: usize = 8;
const MAX_BYTES: usize = 20 << 20;

fn directory(home: &Home) -> PathBuf {
    home.path().join("attachments")
}

/// The type and the extension of an image.
fn recognise(bytes: &[u8]) -> Option<(&'static str, &'static str)> {
    match bytes {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some(("image/png", "png")),
        [0xff, 0xd8, 0xff, ..] => Some(("image/jpeg", "jpg")),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some(("image/gif", "gif")),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => {
            Some(("image/webp", "webp"))
        }
        _ => None,
    }
}

/// Copies the images, and gives their entries for a message's payload.
pub(crate) fn keep(home: &Home, paths: &[impl AsRef<Path>]) -> Result<Vec<Json>> {
    if paths.len() > MAX_IMAGES {
        return Err(INVALID_ATTACHMENT
            .error(format!("A message takes at most {MAX_IMAGES} images. Send two.")));
    }
    paths.iter().map(|path| keep_one(home, path.as_ref())).collect()
}

fn keep_one(home: &Home, path: &Path) -> Result<Json> {
    let refuse = |why: String| {
        let path = path.display();
        INVALID_ATTACHMENT.error(format!("Cannot attach {path}: {why}. Nothing was sent."))
    };
    let bytes = input::read_file(path, MAX_BYTES).map_err(|error| match error {
        ReadError::TooLarge => refuse("it is over 20 MiB".into()),
        error => refuse(error.to_string()),
    })?;
    let (mime, extension) = recognise(&bytes)
        .ok_or_else(|| refuse("it is not a PNG, JPEG, GIF or WebP image".into()))?;
    let copy = directory(home).join(format!("{}.{extension}", to_hex(&sha256::digest(&bytes))));
    files::replace_private(&copy, &bytes)
        .map_err(|error| refuse(format!("copying it failed ({error})")))?;
    Ok(object! { "path": copy.as_path(), "mime": mime, "bytes": bytes.len() }.into())
}

fn entries(payload: &Json) -> &[Json] {
    payload.get("attachments").and_then(Json::as_array).unwrap_or_default()
}

/// The lines that list a message's images for its reader.
pub(crate) fn lines(payload: &Json) -> Vec<String> {
    let line = |(entry, number): (&Json, usize)| {
        let text = |key| entry.get(key).and_then(Json::as_str).unwrap_or_default();
        let (path, mime) = (text("path"), text("mime"));
        let size = entry
            .get("bytes")
            .and_then(Json::as_i64)
            .unwrap_or_default()
            .unsigned_abs()
            .div_ceil(1024);
        format!("Image #{number} attached at {path} ({mime}, {size} KB). Read that file to see it.")
    };
    entries(payload).iter().zip(1..).map(line).collect()
}

/// Deletes the copies that a purged message had, unless another message has them too.
pub(super) fn forget(tx: &Tx, home: &Home, payload: &str) -> Result<()> {
    let payload = Json::parse(payload).unwrap_or(Json::Null);
    let names = entries(&payload)
        .iter()
        .filter_map(|entry| Path::new(entry.get("path")?.as_str()?).file_name());
    for name in names {
        let sql = "SELECT 1 FROM room_events WHERE instr(content, ?) LIMIT 1";
        if tx.value::<i64>(sql, &[&name.to_string_lossy()])?.is_none() {
            let _ = std::fs::remove_file(directory(home).join(name));
        }
    }
    Ok(())
}
