//! How a secret is told: by its name (`--api-key`, `"GITHUB_TOKEN"`, `Authorization:`) or by its
//! shape (`sk-…`, a URL's password).

/// The last word of a name under which a secret is kept. `apiKeyHelper` and `token_env` name none.
const SECRET_WORDS: &str = "key apikey token secret password passwd pwd pass passphrase pat \
    credential credentials auth authorization cookie bearer signature sig dsn";
const SECRET_PREFIXES: &str = "sk- sk_live_ sk_test_ rk_live_ ghp_ gho_ ghu_ ghs_ github_pat_ \
    glpat- xoxb- xoxp- xapp- xai- gsk_ hf_ npm_ AKIA AIza eyJ";
/// Last words that make a name describe a secret and not hold one, as in `TOKEN_URL`.
const DESCRIBING_WORDS: &str = "url uri endpoint host port file path dir env var name id type \
    mode method provider helper command header sock user region ms ttl limit budget";
/// Tables of variables or headers, whose names follow no rule, and so are judged more strictly.
pub(super) const OPAQUE_TABLES: [&str; 3] = ["env", "headers", "http_headers"];
const MIN_PREFIXED_CHARS: usize = 16;
const MIN_RANDOM_CHARS: usize = 20;

pub(super) fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

pub(super) fn is_plain_word(text: &str) -> bool {
    let word = text.trim_end_matches('.');
    word.len() < MIN_PREFIXED_CHARS
        && word.chars().skip(1).all(|c| c.is_lowercase())
        && word.starts_with(char::is_alphabetic)
}

pub(super) fn is_secret(name: &str, value: &str, is_opaque: bool) -> bool {
    let value = value.trim_matches(['"', '\'']);
    let is_suspect = || has_random_word(value) || is_qualified_secret_name(name);
    // Claude's `apiKeyHelper` is a command, which may simply print the key.
    let is_opaque = is_opaque || name.ends_with("Helper") && value.starts_with("echo ");
    is_literal(value)
        && (is_secret_name(name) || has_secret_shape(value) || is_opaque && is_suspect())
}

fn has_random_word(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| {
        word.len() >= MIN_RANDOM_CHARS
            && word.contains(|c: char| c.is_ascii_digit())
            && word.contains(|c: char| c.is_ascii_alphabetic())
    })
}

/// Such as `DB_PASSWORD_PROD`, and not `TOKEN_URL`.
fn is_qualified_secret_name(name: &str) -> bool {
    let mut words = name.rsplit('.').next().unwrap_or_default().rsplit(['_', '-']);
    words.next().is_some_and(|last| !lists(DESCRIBING_WORDS, last))
        && words.any(|word| lists(SECRET_WORDS, word))
}

fn lists(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

pub(super) fn is_secret_name(name: &str) -> bool {
    let name = name.trim_end_matches(|c: char| !c.is_ascii_alphabetic());
    let last = name.rsplit(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
    let hump = last.rfind(|c: char| c.is_ascii_uppercase()).and_then(|at| last.get(at..));
    let upper = name.to_ascii_uppercase();
    // Codex's `env_key` names the variable that holds one.
    !name.ends_with("env_key")
        && (lists(SECRET_WORDS, last)
            || hump.is_some_and(|word| lists(SECRET_WORDS, word))
            || ["PASSWORD", "TOKEN", "SECRET"].iter().any(|word| upper.ends_with(word)))
}

/// False for what only says where a secret is, or is a switch: `${TOKEN}`, a path, `*`, `true`.
pub(super) fn is_literal(value: &str) -> bool {
    let value = value.strip_prefix("Bearer ").unwrap_or(value);
    let is_path = ["~/", "./", "../"].iter().any(|start| value.starts_with(start))
        || value.starts_with('/') && std::path::Path::new(value).exists();
    let is_reference = value.starts_with("${")
        || value.strip_prefix('$').is_some_and(|name| is_name(name) && name == name.to_uppercase());
    !is_path
        && !is_reference
        && value.contains(char::is_alphanumeric)
        && !matches!(value, "0" | "1" | "true" | "false")
}

pub(super) fn has_secret_shape(token: &str) -> bool {
    token.len() >= MIN_PREFIXED_CHARS
        && SECRET_PREFIXES.split(' ').any(|prefix| token.starts_with(prefix))
        && !token.contains(' ')
        && token.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase())
}

/// A URL without its password, or without a key in place of a user, and that secret.
pub(super) fn split_password(token: &str) -> Option<(String, &str)> {
    let (scheme, rest) = token.split_once("://")?;
    let (account, _) = rest.split('/').next()?.rsplit_once('@')?;
    let place = rest.get(account.len() + 1..)?;
    match account.split_once(':') {
        Some((user, password)) if is_literal(password) && !has_secret_shape(user) => {
            Some((format!("{scheme}://{user}@{place}"), password))
        }
        _ => (has_secret_shape(account) || has_random_word(account))
            .then(|| (format!("{scheme}://{place}"), account)),
    }
}

/// The address of an MCP server or a webhook without the key in its path, and that key.
pub(super) fn split_path_key(token: &str) -> Option<(String, &str)> {
    let (_, rest) = token
        .split_once("://")
        .filter(|(_, rest)| rest.contains("mcp") || rest.contains("hook"))?;
    // An id or a commit has no capitals.
    let is_key = |part: &&str| has_random_word(part) && part.contains(char::is_uppercase);
    let key = rest.split('/').skip(1).find(is_key)?;
    Some((token.replace(key, ""), key))
}

/// Whether it is the word between a header's name and its secret.
pub(super) fn is_scheme(word: &str) -> bool {
    lists("bearer basic token apikey bot", word)
}
