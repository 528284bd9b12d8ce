//! The messages whose words the outbox keeps: tells, handoffs and pair messages.

use super::entry::EntryState;
use super::message::MessageKind;
use crate::error::Result;
use crate::mux::PaneId;
use crate::store::Tx;
use crate::sys::clock::EpochMs;

pub(crate) struct PastMessage {
    pub(crate) id: String,
    pub(crate) kind: MessageKind,
    pub(crate) state: EntryState,
    pub(crate) from: Option<String>,
    pub(crate) to: String,
    pub(crate) at: EpochMs,
    pub(crate) body: String,
}

/// How far a reader has got. A deleted entry's key is used again, so the cursor also holds a time.
#[derive(Clone, Default)]
pub(crate) struct HistoryCursor {
    key: i64,
    at: EpochMs,
}

impl HistoryCursor {
    /// The newest messages past the cursor, oldest first: all, or those from or to one name.
    pub(crate) fn read(
        &mut self,
        tx: &Tx,
        name: Option<&str>,
        limit: i64,
        now: EpochMs,
    ) -> Result<Vec<PastMessage>> {
        let sql = "SELECT id, kind, state, sender, recipient, queued_at, body
            FROM queue NOT INDEXED WHERE key >= ?1 AND (key > ?1 OR queued_at > ?2)
            AND body IS NOT NULL AND forget_at > ?3 AND (?4 IS NULL OR ?4 IN (sender, recipient)
                OR instr(recipient, ?4 || ' (') = 1 OR instr(sender, ?4 || ' (') = 1
                OR instr(sender, ' (' || ?4 || ')'))
            ORDER BY key DESC LIMIT ?5";
        let mut all = tx.all(sql, &[&self.key, &self.at, &now, &name, &limit], &|row| {
            let (kind, sender): (MessageKind, Option<String>) = (row.get(1)?, row.get(3)?);
            Ok(PastMessage {
                id: row.get(0)?,
                kind,
                state: row.get(2)?,
                from: sender.map(|label| name_in(&label, kind == MessageKind::Tell)),
                to: name_in(&row.get::<_, String>(4)?, false),
                at: row.get(5)?,
                body: row.get(6)?,
            })
        })?;
        let sql = "SELECT key, queued_at FROM queue ORDER BY key DESC LIMIT 1";
        let last =
            tx.one(sql, &[], &|row| Ok(HistoryCursor { key: row.get(0)?, at: row.get(1)? }))?;
        *self = last.unwrap_or_default();
        all.reverse();
        Ok(all)
    }
}

/// A label is `name (%3)`, but a tell is signed `work:1.0 (name)`.
fn name_in(label: &str, is_signature: bool) -> String {
    let inner = label.strip_suffix(')').unwrap_or_default();
    match (inner.split_once(" ("), inner.rsplit_once(" (")) {
        (Some((_, name)), _) if is_signature => name.into(),
        (_, Some((name, pane))) if PaneId::parse(pane).is_some() => name.into(),
        _ => label.into(),
    }
}
