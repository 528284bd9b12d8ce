//! The form that an asker requires of its answer.

use std::fmt;

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSql, ToSqlOutput, ValueRef};

use crate::error::{Result, USAGE_ERROR};
use crate::json::Json;
use crate::text::{first_line, sanitize};

const MAX_LIST_BYTES: usize = 1000;

/// It is stored, and sent, as the text that [`Expect::parse`] takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Expect {
    Json,
    /// The first line is one of these.
    Words(Vec<String>),
}

impl Expect {
    /// `json`, or words with commas between them.
    pub(crate) fn parse(text: &str) -> Result<Expect> {
        if text.trim().eq_ignore_ascii_case("json") {
            return Ok(Expect::Json);
        }
        // The words are typed in the frame, so they have nothing that a composer would act on.
        let is_word = |word: &String| {
            let is_plain = |c: char| c.is_alphanumeric() || "-_.+".contains(c);
            !word.is_empty() && word.chars().all(is_plain)
        };
        let words: Vec<String> = text.split(',').map(|word| word.trim().into()).collect();
        if text.len() <= MAX_LIST_BYTES && words.iter().all(is_word) {
            return Ok(Expect::Words(words));
        }
        Err(USAGE_ERROR.error(format!(
            "What to expect is json, or a list such as pass,fail, not '{}'. A word has letters, \
             digits and -_.+ only, and the list at most {MAX_LIST_BYTES} bytes.",
            excerpt(text)
        )))
    }

    /// The sentence that tells a recipient.
    pub(crate) fn instruction(&self) -> String {
        match self {
            Expect::Json => {
                "Your whole answer must be one JSON value, with no code fence or other text.".into()
            }
            Expect::Words(words) => format!(
                "The first line of your answer must be one of these words, exactly and alone: {}",
                words.join(", ")
            ),
        }
    }

    /// What is wrong with an answer, as the rest of a sentence. `None` if it fits.
    pub(crate) fn fault(&self, answer: &str) -> Option<String> {
        match self {
            Expect::Json => {
                Json::parse(answer).err().map(|error| format!("it is not JSON ({error})"))
            }
            Expect::Words(words) => {
                let (first, _) = self.split(answer);
                let fits = words.iter().any(|word| word == first);
                (!fits).then(|| format!("its first line is \"{}\"", excerpt(first)))
            }
        }
    }

    /// The answer in a turn's final text, if that fits. In a chat, models fence what they quote.
    pub(super) fn captured<'a>(&self, text: &'a str) -> Option<&'a str> {
        Some(inside_fence(text).unwrap_or(text)).filter(|answer| self.fault(answer).is_none())
    }

    /// The part of an answer that a program takes, and the remarks that follow it.
    pub(crate) fn split<'a>(&self, answer: &'a str) -> (&'a str, &'a str) {
        let answer = answer.trim_start_matches('\u{feff}');
        match self {
            Expect::Json => (answer, ""),
            Expect::Words(_) => {
                let answer = answer.trim_start();
                let (first, rest) = answer.split_once(['\n', '\r']).unwrap_or((answer, ""));
                (first.trim_end(), rest.trim())
            }
        }
    }
}

fn excerpt(text: &str) -> String {
    sanitize::line(&first_line(text, 60))
}

/// What a text holds, if it is one fenced block and nothing else.
fn inside_fence(text: &str) -> Option<&str> {
    let (opening, rest) = text.trim().split_once('\n')?;
    let (inside, closing) = rest.rsplit_once('\n')?;
    let fence = closing.trim();
    let is_fence = |mark: char| fence.len() >= 3 && fence.chars().all(|c| c == mark);
    let is_lone = (is_fence('`') || is_fence('~'))
        && opening.starts_with(fence)
        && !inside.lines().any(|line| line.trim_start().starts_with(fence));
    is_lone.then(|| inside.trim_end_matches('\r'))
}

impl fmt::Display for Expect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Expect::Json => f.write_str("json"),
            Expect::Words(words) => f.write_str(&words.join(",")),
        }
    }
}

impl ToSql for Expect {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(self.to_string().into())
    }
}

impl FromSql for Expect {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Expect> {
        Expect::parse(value.as_str()?).map_err(|_| FromSqlError::InvalidType)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_fits_only_in_the_form_asked_for() {
        // The form, the text, whether a reply fits, and what is captured of it.
        for (form, text, fits, captured) in [
            ("pass, fail", "fail\nIt leaks.", true, Some("fail\nIt leaks.")),
            ("pass,fail", "\u{feff}pass \r\n", true, Some("\u{feff}pass \r\n")),
            ("pass,fail", "Pass", false, None),
            ("pass,fail", "passed", false, None),
            ("pass,fail", "pass, I think", false, None),
            ("pass,fail", "Verdict:\npass", false, None),
            ("pass,fail", "", false, None),
            ("pass,fail", "```\npass\n```", false, Some("pass")),
            ("pass,fail", "```\npass\n```\nor\n```\nfail\n```", false, None),
            ("json", " [1, {\"a\": null}]\n", true, Some(" [1, {\"a\": null}]\n")),
            ("json", "```json\r\n{\"a\": \"```\"}\r\n```\n", false, Some("{\"a\": \"```\"}")),
            ("json", "Here:\n```json\n{}\n```", false, None),
            ("json", "{} {}", false, None),
            ("json", "[1,]", false, None),
            ("json", "", false, None),
        ] {
            let expect = Expect::parse(form).unwrap();
            assert_eq!((expect.fault(text).is_none(), expect.captured(text)), (fits, captured));
            assert_eq!(Expect::parse(&expect.to_string()).unwrap(), expect);
        }
    }
}
