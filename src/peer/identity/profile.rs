//! The two texts that an identity can keep: a role, which is only stored, and a preamble, which
//! goes before some of the messages sent to it.

use super::Identity;
use crate::error::{Code, Result};
use crate::store::Tx;
use crate::sys::clock::EpochMs;
use crate::text::unix_newlines;

pub(crate) const MAX_BYTES: usize = 65_536;

crate::word_enum! {
    pub(crate) enum ProfileText {
        Role = "role",
        Preamble = "preamble",
    }
}

pub(crate) struct Profile {
    pub(crate) content: String,
    pub(crate) updated_at: EpochMs,
}

impl ProfileText {
    pub(crate) const fn invalid(self) -> Code {
        match self {
            ProfileText::Role => Code::failure("ROLE_INPUT_INVALID"),
            ProfileText::Preamble => Code::failure("PREAMBLE_INPUT_INVALID"),
        }
    }

    pub(crate) const fn too_large(self) -> Code {
        match self {
            ProfileText::Role => Code::failure("ROLE_INPUT_TOO_LARGE"),
            ProfileText::Preamble => Code::failure("PREAMBLE_INPUT_TOO_LARGE"),
        }
    }

    /// The text as it is stored: with LF line ends and no byte-order mark, and otherwise as given.
    pub(crate) fn clean(self, text: &str) -> Result<String> {
        let noun = self.word();
        if text.len() > MAX_BYTES {
            let message = format!("The {noun} is over the limit of {MAX_BYTES} bytes. Shorten it.");
            return Err(self.too_large().error(message));
        }
        let text = unix_newlines(text.strip_prefix('\u{feff}').unwrap_or(text));
        if super::name::trim(&text).is_empty() {
            let message = format!("The {noun} is blank. To remove it, use `{noun} clear`.");
            return Err(self.invalid().error(message));
        }
        let has_control = |line: &str| line.contains(|c: char| c.is_ascii_control() && c != '\t');
        match text.lines().position(has_control) {
            Some(line) => Err(self.invalid().error(format!(
                "Line {} of the {noun} has a control character. Remove it.",
                line + 1
            ))),
            None => Ok(text),
        }
    }

    pub(crate) fn get(self, tx: &Tx, identity: &Identity) -> Result<Option<Profile>> {
        let sql = "SELECT content, updated_at FROM profiles WHERE identity = ? AND kind = ?";
        tx.one(sql, &[&identity.key, &self], &|row| {
            Ok(Profile { content: row.get(0)?, updated_at: row.get(1)? })
        })
    }

    pub(crate) fn set(
        self,
        tx: &Tx,
        identity: &Identity,
        text: &str,
        now: EpochMs,
    ) -> Result<Profile> {
        let content = self.clean(text)?;
        let sql = "REPLACE INTO profiles (identity, kind, updated_at, content) VALUES (?, ?, ?, ?)";
        tx.run(sql, &[&identity.key, &self, &now, &content])?;
        Ok(Profile { content, updated_at: now })
    }

    /// Removes the text, and says whether there was one.
    pub(crate) fn clear(self, tx: &Tx, identity: &Identity) -> Result<bool> {
        let sql = "DELETE FROM profiles WHERE identity = ? AND kind = ?";
        Ok(tx.run(sql, &[&identity.key, &self])? > 0)
    }

    /// Each owner's name with its text, in the order of canonical names.
    pub(crate) fn all(self, tx: &Tx) -> Result<Vec<(String, String)>> {
        let sql = "SELECT name, content FROM profiles JOIN identities ON key = identity
                   WHERE kind = ? ORDER BY canonical_name";
        tx.all(sql, &[&self], &|row| Ok((row.get(0)?, row.get(1)?)))
    }
}

pub(crate) fn preamble_of(tx: &Tx, recipient_key: i64) -> Result<Option<String>> {
    let sql = "SELECT content FROM profiles WHERE identity = ? AND kind = ?";
    tx.value(sql, &[&recipient_key, &ProfileText::Preamble])
}

/// A message's place in the count that decides which messages carry the recipient's preamble.
pub(crate) struct PreambleSlot {
    /// The preamble, if this message is one that carries it.
    pub(crate) preamble: Option<String>,
}

/// Counts one message to the recipient: the first of each `every` gets the preamble. Nothing is
/// counted for a recipient without a preamble.
pub(crate) fn reserve_slot(
    tx: &Tx,
    recipient: &Identity,
    every: i64,
) -> Result<Option<PreambleSlot>> {
    let preamble = if every > 0 { ProfileText::Preamble.get(tx, recipient)? } else { None };
    let Some(Profile { content, .. }) = preamble else { return Ok(None) };
    let key = &recipient.key;
    let used: i64 =
        tx.value("SELECT preamble_slots FROM identities WHERE key = ?", &[key])?.unwrap_or(0);
    tx.run("UPDATE identities SET preamble_slots = preamble_slots + 1 WHERE key = ?", &[key])?;
    Ok(Some(PreambleSlot { preamble: (used % every == 0).then_some(content) }))
}

/// Gives back the slot of a message that was proven unsent.
pub(crate) fn refund_slot(tx: &Tx, recipient_key: i64) -> Result<()> {
    let sql = "UPDATE identities SET preamble_slots = max(preamble_slots - 1, 0) WHERE key = ?";
    tx.run(sql, &[&recipient_key]).map(drop)
}
