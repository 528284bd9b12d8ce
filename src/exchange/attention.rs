//! What an identity has asked and not yet dealt with.
//!
//! Each identity counts revisions. A request takes one when it is made and another at its reply,
//! and it needs attention until its current revision is acknowledged.

use super::life::Event;
use super::request::{Request, Text};
use super::writer::Writer;
use crate::error::{Code, Result};
use crate::json::Object;
use crate::object;
use crate::peer::identity::Identity;
use crate::program::TMT;
use crate::store::Tx;
use crate::sys::clock::EpochMs;

const X_NOT_FOUND: Code = Code::missing("X_NOT_FOUND");
const X_REVISION_CONFLICT: Code = Code::conflict("X_REVISION_CONFLICT");

/// A request as its originator sees it.
pub(crate) struct Exchange {
    pub(crate) request: Request,
    recipient_id: Option<String>,
    /// Its recipient's name, or the pane that it went to.
    pub(crate) addressee: String,
    pub(crate) acknowledged: bool,
    /// Loaded only by [`show`].
    pub(crate) prompt: Option<String>,
    pub(crate) response: Option<String>,
    now: EpochMs,
}

pub(crate) struct Page {
    pub(crate) items: Vec<Exchange>,
    /// The cursor for the next page, if there is one.
    pub(crate) next_after: Option<i64>,
}

impl Request {
    pub(super) fn is_acknowledged(&self, watermark: i64) -> bool {
        self.revision > 0 && self.acknowledged_revision.max(watermark) >= self.revision
    }
}

impl Exchange {
    fn of(tx: &Tx, request: Request, watermark: i64, now: EpochMs) -> Result<Exchange> {
        Ok(Exchange {
            recipient_id: request.recipient_id(tx)?,
            addressee: request.addressee(tx)?,
            acknowledged: request.is_acknowledged(watermark),
            request,
            prompt: None,
            response: None,
            now,
        })
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.acknowledged && self.request.submitted_at.is_some()
    }

    pub(crate) fn final_status(&self) -> &'static str {
        self.request
            .response_expires_at()
            .map_or("not_submitted", |at| self.status(Text::Response, at))
    }

    pub(crate) fn prompt_status(&self) -> &'static str {
        self.status(Text::Prompt, self.request.prompt_expires_at())
    }

    fn status(&self, text: Text, expires_at: EpochMs) -> &'static str {
        match self.request.retains(text, self.now) {
            true => "retained",
            false if self.now >= expires_at => "expired",
            // The text was removed when it expired, and the clock has gone back since.
            false => "unavailable",
        }
    }

    pub(crate) fn to_json(&self) -> Object {
        let request = &self.request;
        let is_retained = request.retains(Text::Response, self.now);
        let bytes = if is_retained { request.response_bytes } else { None };
        let reply = object! { "status": self.final_status() }
            .with_some("submittedAtMs", request.submitted_at)
            .with_some("bodyBytes", bytes)
            .with_some("expiresAtMs", request.response_expires_at())
            .with_some("response", self.response.as_ref());
        object! {
            "requestId": &request.id,
            "recipientIdentityId": self.recipient_id.as_ref(),
            "preparedAtMs": request.prepared_at,
            "delivery": request.delivery,
            "final": reply,
            "revision": request.revision,
            "acknowledged": self.acknowledged,
            "settled": self.is_settled(),
            "retentionExpiresAtMs": request.forget_at(),
        }
    }

    pub(crate) fn prompt_json(&self) -> Object {
        object! { "status": self.prompt_status() }
            .with_some("message", self.prompt.as_ref())
            .with_some("messageBytes", self.prompt.as_ref().map(String::len))
            .with("expiresAtMs", self.request.prompt_expires_at())
    }
}

/// Every revision up to this one is acknowledged.
pub(super) fn watermark(tx: &Tx, identity: &Identity) -> Result<i64> {
    let sql = "SELECT acknowledged_through FROM identities WHERE key = ?";
    Ok(tx.value(sql, &[&identity.key])?.unwrap_or(0))
}

/// Unacknowledged exchanges past a revision, in the order of their revisions.
pub(crate) fn list(
    tx: &Tx,
    identity: &Identity,
    after: i64,
    limit: i64,
    now: EpochMs,
) -> Result<Page> {
    let watermark = watermark(tx, identity)?;
    let clauses = "INDEXED BY unacknowledged WHERE originator = ? AND revision > ?
        AND acknowledged_revision < revision AND forget_at > ? ORDER BY revision LIMIT ?";
    let mut requests =
        Request::select(tx, clauses, &[&identity.key, &after.max(watermark), &now, &(limit + 1)])?;
    let more = requests.len() as i64 > limit && requests.pop().is_some();
    let next_after = if more { requests.last().map(|it| it.revision) } else { None };
    let items = requests.into_iter().map(|request| Exchange::of(tx, request, watermark, now));
    Ok(Page { items: items.collect::<Result<_>>()?, next_after })
}

pub(crate) fn show(tx: &Tx, identity: &Identity, id: &str, now: EpochMs) -> Result<Exchange> {
    let request = own_request(tx, identity, id, now)?;
    let (prompt, response) =
        (request.text(tx, Text::Prompt, now)?, request.text(tx, Text::Response, now)?);
    Ok(Exchange { prompt, response, ..Exchange::of(tx, request, watermark(tx, identity)?, now)? })
}

/// Acknowledges an exchange, and says whether that changed anything.
pub(crate) fn acknowledge(
    writer: &mut Writer,
    identity: &Identity,
    id: &str,
    revision: i64,
) -> Result<bool> {
    let (tx, now) = (writer.tx, writer.now);
    let mut request = own_request(tx, identity, id, now)?;
    if request.revision != revision {
        return Err(X_REVISION_CONFLICT.error(format!(
            "{id} is at revision {}, not {revision}. Read it again with `{TMT} x show`.",
            request.revision
        )));
    }
    if request.is_acknowledged(watermark(tx, identity)?) {
        return Ok(false);
    }
    writer.report(&mut request, Event::Acknowledged(revision)).map(|_| true)
}

/// Acknowledges all of an identity's exchanges, and gives the latest revision.
pub(crate) fn acknowledge_all(tx: &Tx, identity: &Identity) -> Result<i64> {
    let sql = "UPDATE identities SET acknowledged_through = last_revision
               WHERE key = ? AND acknowledged_through < last_revision";
    tx.run(sql, &[&identity.key])?;
    watermark(tx, identity)
}

fn own_request(tx: &Tx, identity: &Identity, id: &str, now: EpochMs) -> Result<Request> {
    Request::find(tx, id, now)?
        .filter(|request| request.from.identity == Some(identity.key))
        .ok_or_else(|| {
            X_NOT_FOUND.error(format!("'{}' has no exchange {id}. See `{TMT} x`.", identity.name))
        })
}
