//! One layer's Markdown, divided into what everyone reads, each agent's part, and roles.

use crate::agent;
use crate::text::unicode::nfkc;

#[derive(Debug, PartialEq, Eq)]
pub enum Audience {
    Everyone,
    Agent(&'static str),
    /// The description of this role, without its heading.
    Role(String),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Section {
    pub audience: Audience,
    pub text: String,
}

/// The agent that has this name or product name, in any case.
pub(crate) fn agent_named(word: &str) -> Option<&'static str> {
    let word = nfkc(word);
    let is = |name: &str| name.eq_ignore_ascii_case(&word);
    agent::all().iter().find(|spec| is(spec.name) || is(spec.product)).map(|it| it.name)
}

/// Comments are dropped. A heading that names no agent starts text for everyone again, so that
/// nothing a person wrote is silently withheld.
pub fn divide(markdown: &str) -> Vec<Section> {
    let mut sections = vec![Section { audience: Audience::Everyone, text: String::new() }];
    let (mut fence, mut in_roles, mut rest) = (None::<&str>, false, markdown);
    while !rest.is_empty() {
        let (mut line, after) = first_line(rest);
        if fence.is_none() && line.trim_start().starts_with("<!--") {
            // A comment that is never closed is kept as text.
            if let Some((_, after)) = rest.split_once("-->") {
                rest = after.strip_prefix('\n').unwrap_or(after);
                continue;
            }
        }
        rest = after;
        let title =
            if fence.is_some() { None } else { heading(line).or_else(|| underlined(line, after)) };
        fence = match fence {
            Some(open) if line.trim_start().starts_with(open) => None,
            Some(open) => Some(open),
            None => opening_fence(line),
        };
        let audience = match title {
            Some((2, title)) if title.eq_ignore_ascii_case("roles") => {
                (in_roles, line) = (true, "");
                rest = if first_line(rest).0.trim().starts_with("--") {
                    first_line(rest).1
                } else {
                    rest
                };
                Some(Audience::Everyone)
            }
            Some((level @ ..=2, title)) => {
                in_roles = false;
                match agent_named(&title) {
                    Some(agent) if level == 2 => Some(Audience::Agent(agent)),
                    _ => Some(Audience::Everyone),
                }
            }
            Some((3, title)) if in_roles => {
                line = "";
                Some(Audience::Role(role_name(&title)))
            }
            _ => None,
        };
        sections.extend(audience.map(|audience| Section { audience, text: String::new() }));
        if let Some(section) = sections.last_mut() {
            section.text.extend([line.trim_end(), "\n"]);
        }
    }
    for section in &mut sections {
        section.text = section.text.trim_matches('\n').to_owned();
    }
    sections.retain(|section| {
        !section.text.is_empty() || matches!(section.audience, Audience::Role(_))
    });
    sections
}

/// A role's name as it is typed in a command: `Security Lead` is `security-lead`.
pub(crate) fn role_name(title: &str) -> String {
    let title = nfkc(title);
    let title = title.trim_end_matches(['.', ';']);
    let words = title.split(|c: char| c.is_whitespace() || c == ',').filter(|it| !it.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}

fn first_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

fn opening_fence(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let mark = line.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let (fence, after) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    (fence.len() >= 3 && !after.contains('`')).then_some(fence)
}

/// A Markdown heading's level and its words, without decoration.
fn heading(line: &str) -> Option<(usize, String)> {
    let line = line.trim_start();
    let title = line.trim_start_matches('#');
    let level = line.len() - title.len();
    // `##Claude` is a heading that lacks its space, but `#123` is no heading.
    let is_heading = level > 1 || (level == 1 && title.starts_with(char::is_whitespace));
    if is_heading { Some((level, bare(title))) } else { None }
}

fn underlined(line: &str, after: &str) -> Option<(usize, String)> {
    let rule = first_line(after).0.trim();
    let level =
        ['=', '-'].iter().position(|&mark| rule.len() > 1 && rule.chars().all(|c| c == mark))?;
    line.trim_start().starts_with(char::is_alphabetic).then(|| (level + 1, bare(line)))
}

fn bare(title: &str) -> String {
    let title = title.trim_matches(|c: char| c.is_whitespace() || "#*_`:".contains(c));
    title.split_whitespace().collect::<Vec<_>>().join(" ")
}
