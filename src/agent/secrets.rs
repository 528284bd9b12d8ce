//! Taking the secrets out of an agent's arguments before they are stored or printed.
//!
//! A secret is told by its name (`--api-key`, `"GITHUB_TOKEN"`, `Authorization:`) or by its shape
//! (`sk-…`, a URL's password). Only the secret goes: the rest of a JSON or TOML value stays.

use super::inline_toml;
use crate::json::{Json, Object};

/// The last word of a name under which a secret is kept. `apiKeyHelper` and `token_env` name none.
const SECRET_WORDS: &str = "key apikey token secret password passwd pwd pass passphrase pat \
    credential credentials auth authorization cookie bearer signature sig dsn";
const SECRET_PREFIXES: &str = "sk- sk_live_ sk_test_ rk_live_ ghp_ gho_ ghu_ ghs_ github_pat_ \
    glpat- xoxb- xoxp- xapp- xai- gsk_ hf_ npm_ AKIA AIza eyJ";
/// The tables in which any long random word is taken for a secret.
const OPAQUE_TABLES: [&str; 3] = ["env", "headers", "http_headers"];
const MIN_PREFIXED_CHARS: usize = 16;
const MIN_RANDOM_CHARS: usize = 20;
const MAX_DEPTH: usize = 32;
/// What a secret is called if it was told by its shape alone.
const UNNAMED: &str = "a key";

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Scrubbed {
    pub(crate) arguments: Vec<String>,
    /// The names of the secrets that were taken out.
    pub(crate) withheld: Vec<String>,
}

pub(crate) fn scrub(arguments: &[String]) -> Scrubbed {
    let mut found = Found::default();
    let arguments = found.words(arguments);
    Scrubbed { arguments, withheld: found.names }
}

#[derive(Default)]
struct Found {
    names: Vec<String>,
    count: usize,
}

impl Found {
    fn note(&mut self, name: &str) {
        self.count += 1;
        if !self.names.iter().any(|known| known == name) {
            self.names.push(name.to_owned());
        }
    }

    fn words(&mut self, words: &[String]) -> Vec<String> {
        let mut kept: Vec<String> = Vec::new();
        let mut rest = words.iter().peekable();
        while let Some(word) = rest.next() {
            let is_value = |next: &&String| !next.starts_with('-') && is_literal(next);
            if is_option(word) && is_secret_name(word) && rest.next_if(is_value).is_some() {
                self.note(word);
                continue;
            }
            match self.word(word, 0) {
                Some(word) => kept.push(word),
                // An option goes with its only value.
                None if !word.starts_with('-')
                    && kept.last().is_some_and(|last| is_option(last)) =>
                {
                    kept.pop();
                }
                None => {}
            }
        }
        kept
    }

    /// `None` if it is nothing but a secret.
    fn word(&mut self, word: &str, depth: usize) -> Option<String> {
        let before = self.count;
        let clean = if let Some(value) = structured(word, Json::parse(word).ok()) {
            self.value(&value, false, depth)?.compact()
        } else if let Some((name, value)) = assignment(word).filter(|_| depth < MAX_DEPTH) {
            let is_opaque = name.split('.').any(|part| OPAQUE_TABLES.contains(&part));
            if let Some(table) = structured(value, inline_toml::parse(value))
                && Json::parse(value).is_err()
            {
                let table = self.value(&table, is_opaque, depth)?;
                format!("{name}={}", inline_toml::print(&table))
            } else if structured(value, Json::parse(value).ok()).is_none()
                && is_secret(name, value, is_opaque)
            {
                self.note(name);
                return None;
            } else {
                format!("{name}={}", self.word(value, depth + 1)?)
            }
        } else if let Some((name, value)) = word.split_once(": ")
            && is_name(name)
            && value.split(' ').count() <= 2
            && is_secret(name, value, false)
        {
            self.note(name);
            return None;
        } else {
            Some(self.text(word)).filter(|text| !text.is_empty() || word.is_empty())?
        };
        Some(if self.count == before { word.to_owned() } else { clean })
    }

    fn value(&mut self, value: &Json, is_opaque: bool, depth: usize) -> Option<Json> {
        match value {
            Json::String(text) if depth < MAX_DEPTH => self.word(text, depth + 1).map(Json::from),
            Json::Array(items) => {
                let words: Option<Vec<String>> =
                    items.iter().map(|item| item.as_str().map(String::from)).collect();
                Some(match words {
                    Some(words) => Json::from(self.words(&words)),
                    None => Json::array(
                        items.iter().filter_map(|item| self.value(item, is_opaque, depth + 1)),
                    ),
                })
            }
            Json::Object(members) => {
                let mut kept = Object::new();
                for (name, member) in members.iter() {
                    if member.as_str().is_some_and(|text| is_secret(name, text, is_opaque)) {
                        self.note(name);
                    } else if let Some(member) =
                        self.value(member, OPAQUE_TABLES.contains(&name), depth + 1)
                    {
                        kept.set(name.to_owned(), member);
                    }
                }
                Some(kept.into())
            }
            other => Some(other.clone()),
        }
    }

    /// Prose, a URL or a shell command, with a gap where each secret stood.
    fn text(&mut self, text: &str) -> String {
        let is_break = |c: char| c.is_whitespace() || "\"'\\&?,;()[]{}<>".contains(c);
        let (mut kept, mut name) = (String::new(), None);
        for piece in text.split_inclusive(is_break) {
            let token = piece.trim_end_matches(is_break);
            let (clean, secret) = match (name, token.split_once('=')) {
                _ if token.is_empty() => (String::new(), None),
                (Some(name), _) if is_literal(token) && !is_plain_word(token) => {
                    (String::new(), Some(name))
                }
                (_, Some((name, value))) if is_name(name) && is_secret(name, value, false) => {
                    (format!("{name}="), Some(name))
                }
                _ if has_secret_shape(token) => (String::new(), Some(UNNAMED)),
                _ => match without_password(token) {
                    Some(url) => (url, Some("a URL's password")),
                    None => (token.to_owned(), None),
                },
            };
            if let Some(secret) = secret {
                self.note(secret);
            }
            kept += &clean;
            kept += piece.get(token.len()..).unwrap_or_default();
            let bare = token.trim_end_matches([':', '=']);
            let is_scheme = token == "Basic" && name.is_some();
            if !bare.is_empty() && !is_scheme {
                // In prose, a word such as "key" introduces no secret.
                let introduces = bare != token || token == "Bearer" || !is_plain_word(token);
                name =
                    Some(bare).filter(|bare| introduces && is_name(bare) && is_secret_name(bare));
            }
            if piece.ends_with(['&', ',', ';']) {
                name = None;
            }
        }
        kept
    }
}

/// The parsed value, if the text is a table or a list.
fn structured(text: &str, parsed: Option<Json>) -> Option<Json> {
    parsed.filter(|_| text.trim_start().starts_with(['{', '[']))
}

/// `--option=value`, `NAME=value`, or Codex's `table.key = value`. A shell command is none.
fn assignment(word: &str) -> Option<(&str, &str)> {
    let (name, value) = word.split_once('=')?;
    let (name, value) = (name.trim_end(), value.trim_start());
    let is_one_value = name.starts_with('-')
        || !value.contains(' ')
        || value.starts_with(['{', '['])
        || value.starts_with(['"', '\'']) && value.ends_with(['"', '\'']);
    (is_name(&name.replace('"', "")) && is_one_value).then_some((name, value))
}

fn is_option(word: &str) -> bool {
    word.starts_with('-') && word != "--" && is_name(word)
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn is_plain_word(text: &str) -> bool {
    let word = text.trim_end_matches('.');
    word.len() < MIN_PREFIXED_CHARS
        && word.chars().skip(1).all(|c| c.is_lowercase())
        && word.starts_with(char::is_alphabetic)
}

fn is_secret(name: &str, value: &str, is_opaque: bool) -> bool {
    let value = value.trim_matches(['"', '\'']);
    let is_random = |run: &str| {
        run.len() >= MIN_RANDOM_CHARS
            && run.contains(|c: char| c.is_ascii_digit())
            && run.contains(|c: char| c.is_ascii_alphabetic())
    };
    let has_random_word = || value.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random);
    is_literal(value)
        && (is_secret_name(name) || has_secret_shape(value) || is_opaque && has_random_word())
}

fn is_secret_name(name: &str) -> bool {
    let name = name.trim_end_matches(|c: char| !c.is_ascii_alphabetic());
    let last = name.rsplit(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
    let hump = last.rfind(|c: char| c.is_ascii_uppercase()).and_then(|at| last.get(at..));
    let is_listed =
        |word: &str| SECRET_WORDS.split(' ').any(|secret| secret.eq_ignore_ascii_case(word));
    let upper = name.to_ascii_uppercase();
    // Codex's `env_key` names the variable that holds one.
    !name.ends_with("env_key")
        && (is_listed(last)
            || hump.is_some_and(is_listed)
            || ["PASSWORD", "TOKEN", "SECRET"].iter().any(|word| upper.ends_with(word)))
}

/// False for what only says where a secret is, or is a switch: `${TOKEN}`, a path, `*`, `true`.
fn is_literal(value: &str) -> bool {
    let value = value.strip_prefix("Bearer ").unwrap_or(value);
    let is_path = ["~/", "./", "../"].iter().any(|start| value.starts_with(start))
        || value.starts_with('/') && std::path::Path::new(value).exists();
    let is_reference = value.starts_with("${")
        || value.strip_prefix('$').is_some_and(|name| is_name(name) && name == name.to_uppercase());
    !is_path
        && !is_reference
        && !matches!(value, "" | "$" | "*" | ":*" | "0" | "1" | "true" | "false")
}

fn has_secret_shape(token: &str) -> bool {
    token.len() >= MIN_PREFIXED_CHARS
        && SECRET_PREFIXES.split(' ').any(|prefix| token.starts_with(prefix))
        && !token.contains(' ')
        && token.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase())
}

/// `None` if this is no URL with a password, or with a key in place of a user.
fn without_password(token: &str) -> Option<String> {
    let (scheme, rest) = token.split_once("://")?;
    let (account, _) = rest.split('/').next()?.rsplit_once('@')?;
    let place = rest.get(account.len() + 1..)?;
    match account.split_once(':') {
        Some((user, password)) if is_literal(password) && !has_secret_shape(user) => {
            Some(format!("{scheme}://{user}@{place}"))
        }
        _ => has_secret_shape(account).then(|| format!("{scheme}://{place}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split('|').map(String::from).collect()
    }

    const WITH_SECRETS: [(&str, &str); 17] = [
        ("--api-key|HUSH|-y", "-y"),
        ("--openai-api-key=HUSH|-y", "-y"),
        (
            r#"--settings|{"env":{"ANTHROPIC_API_KEY":"HUSH","ANTHROPIC_MODEL":"big"},"a":1}"#,
            r#"--settings|{"env":{"ANTHROPIC_MODEL":"big"},"a":1}"#,
        ),
        (r#"--settings={"env":{"PGPASSWORD":"HUSH"}}"#, r#"--settings={"env":{}}"#),
        (
            r#"--mcp-config|a.json|{"s":{"headers":{"Authorization":"Bearer HUSH","Accept":"x"}}}"#,
            r#"--mcp-config|a.json|{"s":{"headers":{"Accept":"x"}}}"#,
        ),
        (
            r#"{"args":["-y","s","--token","HUSH","-e","GH_PAT=HUSH","-H","X-Api-Key: HUSH","z"]}"#,
            r#"{"args":["-y","s","z"]}"#,
        ),
        (r#"{"env":{"ODD":"HUSH0123456789abcdefgh"}}"#, r#"{"env":{}}"#),
        (r#"{"oauth":{"clientSecret":"HUSH","clientId":"a"}}"#, r#"{"oauth":{"clientId":"a"}}"#),
        (r#"{"url":"https://h/mcp?apiKey=HUSH&a=1"}"#, r#"{"url":"https://h/mcp?apiKey=&a=1"}"#),
        (r#"{"env":{"DB":"postgres://ann:HUSH@h/db"}}"#, r#"{"env":{"DB":"postgres://ann@h/db"}}"#),
        (
            r#"{"command":"A_TOKEN=HUSH curl -H 'Authorization: Bearer HUSH' h"}"#,
            r#"{"command":"A_TOKEN= curl -H 'Authorization: Bearer ' h"}"#,
        ),
        (r#"-c|p.x.experimental_bearer_token="HUSH"|-m|o3"#, "-m|o3"),
        (r#"-c|s.env.GITHUB_TOKEN = 'HUSH'|-m|o3"#, "-m|o3"),
        (
            r#"-c|s={command='a', on=true, env={"A_KEY"="HUSH", B="c\"d"}}"#,
            r#"-c|s={command="a",on=true,env={B="c\"d"}}"#,
        ),
        (r#"--config=s.args=["--token","HUSH","a"]"#, r#"--config=s.args=["a"]"#),
        (
            "--append-system-prompt|Use sk-ant-HUSH0123456789 here",
            "--append-system-prompt|Use  here",
        ),
        (r#"--settings|{"env":{"A_KEY":"HUSH",}}"#, r#"--settings|{"env":{"A_KEY":"",}}"#),
    ];

    #[test]
    fn a_secret_goes_and_the_rest_stays() {
        for (line, expected) in WITH_SECRETS {
            let scrubbed = scrub(&words(line));
            assert_eq!(scrubbed.arguments.join("|"), expected, "{line}");
            assert!(!scrubbed.withheld.is_empty() && !scrubbed.withheld.concat().contains("HUSH"));
            assert_eq!(scrub(&scrubbed.arguments).withheld, [""; 0], "{line}");
        }
    }

    #[test]
    fn what_only_speaks_of_a_secret_stays_as_it_was_written() {
        for line in [
            "--model|claude-3-5-sonnet-20241022|--max-tokens|9|--tools|",
            "--remote-auth-token-env|A_TOKEN|--secret-env-vars|A_KEY|--no-auth|-y",
            r#"--settings|{ "apiKeyHelper": "pass show key", "env": {"A_TOKEN": "${A_TOKEN}"} }"#,
            r#"--settings|{"permissions":{"deny":["Read(./secrets/**)","Bash(TOKEN=*)"]}}"#,
            r#"-c|model_providers.a.env_key="A_KEY""#,
            "--append-system-prompt|The key point: never print a token or a password: ask first.",
            r#"{"headers":{"Authorization":"Bearer ${A}"},"url":"ssh://git@h/a"}"#,
        ] {
            assert_eq!(scrub(&words(line)), Scrubbed { arguments: words(line), withheld: vec![] });
        }
    }

    #[test]
    fn a_line_cut_anywhere_is_read_and_grows_no_secret() {
        for (line, _) in WITH_SECRETS {
            for cut in (0..line.len()).filter_map(|at| line.get(..at)) {
                let scrubbed = scrub(&words(cut));
                assert!(scrubbed.arguments.join("|").len() <= cut.len(), "{cut}");
            }
        }
        let deep = format!("a={}", "[".repeat(100_000));
        assert_eq!(scrub(std::slice::from_ref(&deep)).arguments, [deep]);
    }
}
