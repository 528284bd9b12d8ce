//! How large a conversation's context is, from what its transcript says of the model's last call.

use super::records::Backwards;
use super::{Format, Transcript};
use crate::json::Json;
use crate::json::prune::WantedPaths;

/// How many records from a transcript's end are searched for a call to the model.
const MAX_RECORDS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ContextSize {
    /// What the model was sent, and what it answered.
    pub(crate) tokens: i64,
    /// The most tokens that the model takes, where the transcript says.
    pub(crate) window: Option<i64>,
}

impl Transcript {
    pub(crate) fn context_size(&self) -> Option<ContextSize> {
        (Format::of(self.agent).context_size)(self)
    }
}

/// From the newest record that has a size.
pub(super) fn newest(
    transcript: &Transcript,
    wanted: WantedPaths,
    read: fn(&Json) -> Option<ContextSize>,
) -> Option<ContextSize> {
    let records = Backwards::open(&transcript.path, wanted)?;
    records.take(MAX_RECORDS).flatten().find_map(|record| read(&record))
}

/// From the newest record with a count at any of these paths.
pub(super) fn newest_sum(transcript: &Transcript, counts: WantedPaths) -> Option<ContextSize> {
    let records = Backwards::open(&transcript.path, counts)?;
    records.take(MAX_RECORDS).flatten().find_map(|record| sum(&record, counts))
}

/// The sum of the counts at these paths. A call that failed, or is under way, counts nothing.
pub(super) fn sum(record: &Json, counts: &[&str]) -> Option<ContextSize> {
    let tokens = counts.iter().filter_map(|path| count(record, path)).fold(0, i64::saturating_add);
    (tokens > 0).then_some(ContextSize { tokens, window: None })
}

/// The same, with the window's size at the last of the paths.
pub(super) fn sum_and_window(record: &Json, paths: &[&str]) -> Option<ContextSize> {
    let (window, counts) = paths.split_last()?;
    Some(ContextSize { window: count(record, window), ..sum(record, counts)? })
}

fn count(record: &Json, path: &str) -> Option<i64> {
    path.split('.').try_fold(record, Json::get)?.as_i64().filter(|count| *count > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_size_is_that_of_the_newest_call_of_the_conversation_itself() {
        let claude = r#"{"message":{"usage":{"input_tokens":1,"cache_read_input_tokens":20,"output_tokens":3}}}
            {"isSidechain":true,"message":{"usage":{"input_tokens":9}}}
            {"message":{"usage":{"input_tokens":0}}}"#;
        let codex = r#"{"payload":{"info":{"last_token_usage":{"total_tokens":24},"model_context_window":99}}}
            {"payload":{"info":null}}"#;
        let copilot = r#"{"data":{"usage":{"inputTokens":21,"outputTokens":3,"maxPromptTokens":99}}}
            {"data":{"usage":{"inputTokens":9,"interactionType":"conversation-subagent"}}}"#;
        let path = std::env::temp_dir().join(format!("tmt-usage-{}", std::process::id()));
        for (agent, records, window) in [
            ("claude", claude, None),
            ("claude", r#"{"compactMetadata":{"preTokens":90,"postTokens":24}}"#, None),
            ("codex", codex, Some(99)),
            ("copilot", copilot, Some(99)),
            ("gemini", "{\"tokens\":{\"total\":9}}\n{\"tokens\":{\"total\":24}}\n{\"tok", None),
            (
                "kimi",
                r#"{"event":{"usage":{"inputOther":1,"inputCacheRead":20,"output":3}}}"#,
                None,
            ),
            ("pi", r#"{"message":{"usage":{"totalTokens":24}}}"#, None),
            ("qwen", r#"{"usageMetadata":{"totalTokenCount":24}}"#, None),
        ] {
            std::fs::write(&path, records).unwrap();
            let agent = crate::agent::named(agent).unwrap();
            let size = Transcript { agent, id: String::new(), path: path.clone() }.context_size();
            std::fs::remove_file(&path).unwrap();
            assert_eq!(size, Some(ContextSize { tokens: 24, window }), "{records}");
        }
    }
}
