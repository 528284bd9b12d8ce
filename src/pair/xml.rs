//! The `<pair-msg>` element. What we write is well-formed and gives any XML reader the exact body.
//! What we read may also have been written by hand, with `<` and `&` left bare in its body.

use std::fmt::Write;

use super::{LARGEST_BODY, PairKind, PairMessage};
use crate::text::{parse_digits, unix_newlines};

/// XML 1.0 cannot hold most control characters even as references, so they become this element.
const CHARACTER: (&str, &str) = ("<char code=\"", "\"/>");
/// The most bytes that one byte of a body can become.
pub(crate) const MAX_GROWTH: usize = 17;

pub fn write(message: &PairMessage) -> String {
    let (id, reply_to) = (message.id.to_string(), message.reply_to.map(|id| id.to_string()));
    let attributes = [
        ("from", Some(message.from.as_str())),
        ("to", Some(&message.to)),
        ("workspace", Some(&message.workspace)),
        ("session", Some(&message.session)),
        ("id", Some(&id)),
        ("reply-to", reply_to.as_deref()),
        ("kind", Some(message.kind.word())),
    ];
    let mut xml = String::from("<pair-msg");
    for (name, value) in attributes {
        let Some(value) = value else { continue };
        let mut escaped = String::new();
        escape(&crate::text::sanitize::line(value), &mut escaped);
        let _ = write!(xml, " {name}=\"{}\"", escaped.replace('"', "&quot;"));
    }
    xml.push_str("><body>");
    escape(&message.body, &mut xml);
    xml + "</body></pair-msg>"
}

fn escape(text: &str, xml: &mut String) {
    let blanks = [' ', '\t'];
    let first = text.len() - text.trim_start_matches(blanks).len();
    let end = text.trim_end_matches(blanks).len();
    for (at, c) in text.char_indices() {
        match c {
            '&' => xml.push_str("&amp;"),
            '<' => xml.push_str("&lt;"),
            '>' => xml.push_str("&gt;"),
            '\r' => xml.push_str("&#13;"),
            // A bare newline next to a tag is layout.
            '\n' if at == first || at + 1 == end => xml.push_str("&#10;"),
            '\n' | '\t' => xml.push(c),
            '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}' => {
                let _ = write!(xml, "{}{}{}", CHARACTER.0, u32::from(c), CHARACTER.1);
            }
            _ => xml.push(c),
        }
    }
}

/// The error says what is wrong with the text. Words after the element are ignored.
pub fn parse(text: &str) -> Result<PairMessage, String> {
    let text = skip_prolog(text.trim_start_matches('\u{feff}'));
    if text.is_empty() {
        return Err("it is empty".into());
    }
    let element = text.strip_prefix("<pair-msg");
    let element = element.filter(|rest| rest.starts_with(char::is_whitespace));
    let (attributes, content) = attributes(element.ok_or("it is not a <pair-msg> element")?)?;
    let optional =
        |name| attributes.iter().find(|(key, _)| *key == name).map(|(_, value)| value.trim());
    let required = |name| optional(name).ok_or_else(|| format!("it has no {name} attribute"));
    let id = |text: &str| {
        parse_digits(text).filter(|&id| id > 0).ok_or("an id in it is not a number above zero")
    };
    Ok(PairMessage {
        from: required("from")?.into(),
        to: required("to")?.into(),
        workspace: required("workspace")?.into(),
        session: required("session")?.into(),
        id: id(required("id")?)?,
        reply_to: optional("reply-to").filter(|it| !it.is_empty()).map(id).transpose()?,
        kind: PairKind::from_word(required("kind")?)
            .ok_or("its kind is not task, answer or done")?,
        body: body(content)?,
    })
}

/// Passes over blanks, comments and an XML declaration.
fn skip_prolog(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        let past = |open, close| Some(text.strip_prefix(open)?.split_once(close)?.1);
        match past("<?", "?>").or_else(|| past("<!--", "-->")) {
            Some(rest) => text = rest,
            None => return text,
        }
    }
}

type Attributes<'a> = Vec<(&'a str, String)>;

/// The attributes, and what follows the tag.
fn attributes(mut rest: &str) -> Result<(Attributes<'_>, &str), &'static str> {
    const MALFORMED: &str = "its <pair-msg> tag is malformed";
    const MOST: usize = 64;
    let mut found = Attributes::new();
    while found.len() < MOST {
        if let Some(content) = rest.trim_start().strip_prefix('>') {
            return Ok((found, content));
        }
        let (name, value) = rest.split_once('=').ok_or(MALFORMED)?;
        let (name, mut value) = (name.trim(), value.trim_start().chars());
        let quote = value.next().filter(|c| matches!(c, '"' | '\'')).ok_or(MALFORMED)?;
        let (value, after) = value.as_str().split_once(quote).ok_or(MALFORMED)?;
        if name.contains(['<', '>', ' ']) || found.iter().any(|(seen, _)| *seen == name) {
            return Err(MALFORMED);
        }
        found.push((name, unescape(value)?));
        rest = after;
    }
    Err(MALFORMED)
}

fn body(content: &str) -> Result<String, &'static str> {
    let closed =
        content.rsplit_once("</pair-msg").filter(|halves| halves.1.trim_start().starts_with('>'));
    let content = skip_prolog(closed.ok_or("it is cut short: </pair-msg> is missing")?.0);
    if matches!(content.trim_end(), "" | "<body/>" | "<body />") {
        return Ok(String::new());
    }
    let inside = content.strip_prefix("<body>").and_then(|rest| rest.rsplit_once("</body>"));
    let inside = inside.filter(|(_, after)| skip_prolog(after).is_empty());
    let inside = inside.ok_or("its text is not inside one <body> element")?.0;
    let normalized = inside.contains('\r').then(|| unix_newlines(inside));
    let inside = normalized.as_deref().unwrap_or(inside);
    // The line breaks that put the tags on lines of their own are not a part of the body.
    let is_blank = |text: &str| text.trim_matches([' ', '\t']).is_empty();
    let opened =
        inside.split_once('\n').filter(|halves| is_blank(halves.0) && !halves.1.is_empty());
    let inside = opened.map_or(inside, |it| it.1);
    unescape(inside.rsplit_once('\n').filter(|halves| is_blank(halves.1)).map_or(inside, |it| it.0))
}

fn unescape(mut rest: &str) -> Result<String, &'static str> {
    const TOO_LONG: &str = "its text is over the limit of 1 MiB";
    let mut text = String::new();
    let mut push = |piece: &str| {
        (text.len() + piece.len() <= LARGEST_BODY).then(|| text.push_str(piece)).ok_or(TOO_LONG)
    };
    while let Some(at) = rest.find(['&', '<']) {
        let (plain, markup) = rest.split_at(at);
        push(plain)?;
        if let Some(section) = markup.strip_prefix("<![CDATA[") {
            let (literal, after) = section.split_once("]]>").ok_or("a CDATA section has no end")?;
            push(literal)?;
            rest = after;
        } else if let Some((c, after)) = reference(markup) {
            push(c.encode_utf8(&mut [0; 4]))?;
            rest = after;
        } else {
            let (bare, after) = markup.split_at(1);
            push(bare)?;
            rest = after;
        }
    }
    push(rest)?;
    Ok(text)
}

/// The character that the start of this text stands for, and the rest of the text.
fn reference(text: &str) -> Option<(char, &str)> {
    let named = [("&amp;", '&'), ("&lt;", '<'), ("&gt;", '>'), ("&quot;", '"'), ("&apos;", '\'')];
    let numeric = [("&#x", ";", 16), ("&#", ";", 10), (CHARACTER.0, CHARACTER.1, 10)];
    named.into_iter().find_map(|(name, c)| Some((c, text.strip_prefix(name)?))).or_else(|| {
        numeric.into_iter().find_map(|(open, close, radix)| {
            let number = text.strip_prefix(open)?;
            let (digits, after) = number.split_at(number.find(|c: char| !c.is_digit(radix))?);
            let c = char::from_u32(u32::from_str_radix(digits, radix).ok()?)?;
            Some((c, after.strip_prefix(close)?))
        })
    })
}
