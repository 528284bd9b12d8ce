//! What a wait that has timed out says of its recipient.

use crate::exchange::ending::describe_gone;
use crate::exchange::{self, Request, State};
use crate::json::{Json, Object};
use crate::program::TMT;
use crate::store::Store;
use crate::sys::clock::now_ms;
use crate::text::duration;

/// Where an unanswered request and its recipient stand.
#[derive(Default)]
pub(super) struct Standing {
    pub(crate) sentences: Vec<String>,
    pub(crate) keys: Object,
    pub(crate) is_gone: bool,
}

impl Standing {
    pub(crate) fn of(store: &Store, request: Option<&Request>) -> Standing {
        let mut standing = Standing::default();
        let Some(request) = request else { return standing };
        if request.state == State::Prepared {
            standing.add(
                "queued",
                true,
                format!("The message is still queued; see `{TMT} queue`."),
            );
        }
        if let Some(gone) = request.recipient_gone() {
            standing.add("recipientGone", true, describe_gone(gone, &request.endpoint) + ".");
            standing.is_gone = true;
        } else if let Some(status) = exchange::look_at(store, &request.endpoint) {
            let question =
                status.question.as_ref().map(|it| format!(": \"{it}\"")).unwrap_or_default();
            let sentence = format!("Its state is {}{question}.", status.activity.word());
            standing.add("recipientState", status.activity, sentence);
        }
        if let (Some(note), Some(at)) = (&request.progress, request.progress_at) {
            let sentence =
                format!("Its latest note, {} ago: \"{note}\".", duration::age(at, now_ms()));
            standing.add("progress", note, sentence);
            standing.keys.set("progressAtMs", at);
        }
        standing
    }

    fn add(&mut self, key: &'static str, value: impl Into<Json>, sentence: String) {
        self.keys.set(key, value);
        self.sentences.push(sentence);
    }
}
