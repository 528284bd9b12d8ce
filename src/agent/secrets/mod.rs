//! Taking the secrets out of an agent's arguments and its last output, before they are stored or
//! printed. Only the secret goes: the rest of a JSON or TOML value stays.

mod signs;

use std::ffi::OsString;

use super::inline_toml;
use crate::json::{Json, Object};
use signs::{
    OPAQUE_TABLES, has_secret_shape, is_literal, is_name, is_plain_word, is_scheme, is_secret,
    is_secret_name, split_password, split_path_key,
};

const MAX_DEPTH: usize = 32;
/// What a secret is called if it was told by its shape alone.
const UNNAMED: &str = "a key";
/// A shorter value would be found in ordinary words too.
const MIN_HIDDEN_BYTES: usize = 4;
const HIDDEN: &str = "***";

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Scrubbed {
    pub(crate) arguments: Vec<String>,
    /// The names of the secrets that were taken out.
    pub(crate) withheld: Vec<String>,
}

pub(crate) fn scrub(arguments: &[String]) -> Scrubbed {
    let mut found = FoundSecrets::default();
    let arguments = found.words(arguments);
    Scrubbed { arguments, withheld: found.names }
}

/// The secrets that an agent was given, which it may print back.
#[derive(Default)]
pub(crate) struct Given(Vec<String>);

impl Given {
    pub(crate) fn of(arguments: &[String], variables: &[(OsString, OsString)]) -> Given {
        let mut found = FoundSecrets::default();
        found.words(arguments);
        for (name, value) in variables {
            found.word(&format!("env.{}={}", name.display(), value.display()), 0);
        }
        let mut values = Vec::new();
        for value in &found.values {
            let value = value.trim_matches(['"', '\'']);
            let after_scheme = value.split_once(' ').filter(|(first, _)| is_scheme(first));
            values.push(after_scheme.map_or(value, |(_, rest)| rest).to_owned());
        }
        values.retain(|value| value.len() >= MIN_HIDDEN_BYTES);
        Given(values)
    }

    /// The agent's output without these, nor any other secret that shows as one.
    pub(crate) fn hide_in(&self, output: &str) -> String {
        let hide = |text: String, value: &String| text.replace(value, HIDDEN);
        let output = self.0.iter().fold(output.to_owned(), hide);
        let mut found = FoundSecrets::default();
        output.lines().map(|line| found.text(line)).collect::<Vec<_>>().join("\n")
    }
}

#[derive(Default)]
struct FoundSecrets {
    names: Vec<String>,
    values: Vec<String>,
}

impl FoundSecrets {
    fn note(&mut self, name: &str, value: &str) {
        self.values.push(value.to_owned());
        if !self.names.iter().any(|known| known == name) {
            self.names.push(name.to_owned());
        }
    }

    fn words(&mut self, words: &[String]) -> Vec<String> {
        let mut kept: Vec<String> = Vec::new();
        let mut rest = words.iter().peekable();
        while let Some(word) = rest.next() {
            let is_value = |next: &&String| !next.starts_with('-') && is_literal(next);
            if (is_option(word) && is_secret_name(word) || is_login(word, rest.peek().copied()))
                && let Some(value) = rest.next_if(is_value)
            {
                self.note(word, value);
                continue;
            }
            match self.word(word, 0) {
                Some(word) => kept.push(word),
                // When an option's only value is dropped, so is the option.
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

    /// A word without its secrets. `None` if it is nothing but a secret.
    fn word(&mut self, word: &str, depth: usize) -> Option<String> {
        let before = self.values.len();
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
                self.note(name, value);
                return None;
            } else {
                format!("{name}={}", self.word(value, depth + 1)?)
            }
        } else if let Some((name, value)) = header(word)
            && is_secret(name, value, false)
        {
            self.note(name, value);
            return None;
        } else {
            Some(self.text(word)).filter(|text| !text.is_empty() || word.is_empty())?
        };
        Some(if self.values.len() == before { word.to_owned() } else { clean })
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
                    if let Some(text) = member.as_str()
                        && is_secret(name, text, is_opaque)
                    {
                        self.note(name, text);
                    } else if let Some(secrets) = unquoted_secrets(name, member) {
                        secrets.iter().for_each(|secret| self.note(name, secret));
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
            kept += &self.token(token, name);
            kept += piece.get(token.len()..).unwrap_or_default();
            name = if piece.ends_with(['&', ',', ';']) { None } else { name_after(token, name) };
        }
        kept
    }

    /// What is left of one word of a text. `pending` is the name of a secret that may come now.
    fn token(&mut self, token: &str, pending: Option<&str>) -> String {
        if let Some(name) = pending
            && is_literal(token)
            && !is_plain_word(token)
            && !is_option(token)
        {
            self.note(name, token);
            String::new()
        } else if let Some((name, value)) = token.split_once(['=', ':'])
            && is_name(name)
            && !is_scheme(value)
            && (token.contains('=') || !is_plain_word(value))
            && is_secret(name, value, false)
        {
            self.note(name, value);
            token.strip_suffix(value).unwrap_or_default().to_owned()
        } else if has_secret_shape(token) {
            self.note(UNNAMED, token);
            String::new()
        } else if let Some((url, password)) = split_password(token) {
            self.note("a URL's password", password);
            url
        } else if let Some((url, key)) = split_path_key(token) {
            self.note("a URL's key", key);
            url
        } else {
            token.to_owned()
        }
    }
}

/// A number under a password's name, or a list under a name such as `apiKeys`.
fn unquoted_secrets(name: &str, member: &Json) -> Option<Vec<String>> {
    let secrets: Vec<String> = match member {
        Json::Array(items) if is_secret_name(name.strip_suffix('s').unwrap_or(name)) => {
            // A list such as `keys` may as well hold words.
            let is_one =
                |text: &&str| is_literal(text) && text.contains(|c: char| c.is_ascii_digit());
            items.iter().filter_map(Json::as_str).filter(is_one).map(String::from).collect()
        }
        Json::Number(_) if is_secret_name(name) && name.to_lowercase().contains("pass") => {
            vec![member.compact()]
        }
        _ => return None,
    };
    Some(secrets).filter(|secrets| !secrets.is_empty())
}

/// `-u NAME:PASSWORD`, as curl has it. Docker's `-u 1000:1000` is none.
fn is_login(option: &str, next: Option<&String>) -> bool {
    let parts =
        next.filter(|_| matches!(option, "-u" | "--user")).and_then(|value| value.split_once(':'));
    parts.is_some_and(|(user, password)| {
        user != password
            && user.parse::<u32>().is_err()
            && !password.starts_with("//")
            && is_literal(password)
    })
}

/// The name of the secret that may follow this word of a text.
fn name_after<'a>(token: &'a str, pending: Option<&'a str>) -> Option<&'a str> {
    let name = match token.split_once([':', '=']) {
        Some((name, rest)) if rest.is_empty() || is_scheme(rest) => name,
        _ => token,
    };
    if name.is_empty() || pending.is_some() && is_scheme(token) {
        return pending;
    }
    // In prose, a word such as "key" introduces no secret.
    let introduces = name != token || token == "Bearer" || !is_plain_word(token);
    (introduces && is_name(name) && is_secret_name(name)).then_some(name)
}

/// `Name: value` or `Name:Scheme value`, and neither a sentence nor a task such as `auth:test`.
fn header(word: &str) -> Option<(&str, &str)> {
    let (name, value) = word.split_once(':')?;
    let is_task_name = is_plain_word(value);
    let value = value.trim_start();
    (is_name(name) && !is_task_name && value.split(' ').count() <= 2).then_some((name, value))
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

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split('|').map(String::from).collect()
    }

    const WITH_SECRETS: [(&str, &str); 28] = [
        (r#"{"args":["s","-u","ann:HUSH","-u","1000:100"]}"#, r#"{"args":["s","-u","1000:100"]}"#),
        (r#"{"apiKeys":["HUSH1"],"keys":["up"]}"#, r#"{"keys":["up"]}"#),
        (r#"{"password":482913,"maxTokens":9}"#, r#"{"maxTokens":9}"#),
        (r#"{"apiKeyHelper":"echo HUSH0123456789abcdefgh"}"#, "{}"),
        (r#"{"url":"https://h/s/HUSH0123456789abcdefgh/mcp"}"#, r#"{"url":"https://h/s//mcp"}"#),
        ("https://HUSH0123456789abcdefgh@h/1", "https://h/1"),
        (r#"{"args":["s","--header","X-Api-Key:HUSH"]}"#, r#"{"args":["s"]}"#),
        (r#"{"args":["s","--header","Authorization:Bearer HUSH"]}"#, r#"{"args":["s"]}"#),
        ("curl -H 'Authorization: token HUSH' h", "curl -H 'Authorization: token ' h"),
        (
            "curl -H 'Authorization:Basic HUSH' -H X-Key:HUSH h",
            "curl -H 'Authorization:Basic ' -H X-Key: h",
        ),
        (r#"{"env":{"DB_PASSWORD_PROD":"HUSH","TOKEN_URL":"h"}}"#, r#"{"env":{"TOKEN_URL":"h"}}"#),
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
            "--disallowedTools|Bash(npm run auth:reset)|Bash(gh auth token:*)|auth:test",
            r#"{"args":["--header","Authorization:${A}"],"env":{"MAX_THINKING_TOKENS":"9000"}}"#,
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
