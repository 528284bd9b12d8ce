//! The word that ties a reply to its request. A model retypes it, so it is short, and it carries
//! enough to tell a typing slip from another request's receipt without opening the store.

use crate::error::{Code, Result};
use crate::sys::random;
use crate::text::{fingerprint, to_hex};

const RESPONSE_RECEIPT_INVALID: Code = Code::failure("RESPONSE_RECEIPT_INVALID");
const RESPONSE_RECEIPT_MISMATCH: Code = Code::failure("RESPONSE_RECEIPT_MISMATCH");

/// Ten random hexadecimal digits, six from the request's id, and four that check the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt(String);

impl Receipt {
    pub fn new(request_id: &str) -> Receipt {
        let body = random::hex::<5>() + &digest(request_id, 3);
        Receipt(format!("{body}{}", digest(&body, 2)))
    }

    pub fn parse(text: &str, request_id: &str) -> Result<Receipt> {
        let checked = text.split_at_checked(16).filter(|(body, check)| {
            body.bytes().all(|byte| byte.is_ascii_hexdigit()) && *check == digest(body, 2)
        });
        match checked {
            Some((body, _)) if body.ends_with(&digest(request_id, 3)) => Ok(Receipt(text.into())),
            Some(_) => Err(RESPONSE_RECEIPT_MISMATCH.error(
                "That receipt is for another request. Copy the id and receipt from one instruction.",
            )),
            None => Err(RESPONSE_RECEIPT_INVALID
                .error("That is not a receipt. Copy it exactly from the request's instruction.")),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

fn digest(text: &str, bytes: usize) -> String {
    // The high bits of a product depend on all of the low ones.
    let mixed = fingerprint(text.as_bytes()).wrapping_mul(0x9e37_79b9_7f4a_7c15).to_be_bytes();
    to_hex(mixed.get(..bytes).unwrap_or(&mixed))
}
