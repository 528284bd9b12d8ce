//! A shell's command line up to the cursor, split into words without running any of it.

#[derive(Debug, Default, PartialEq)]
pub(crate) struct TypedLine {
    /// The finished words, from the program's name on.
    pub(crate) words: Vec<String>,
    /// The word being typed, without its quoting.
    pub(crate) current: String,
    open_quote: Option<char>,
}

impl TypedLine {
    pub(crate) fn split(text: &str) -> TypedLine {
        let mut line = TypedLine::default();
        let (mut characters, mut in_word) = (text.chars().peekable(), false);
        while let Some(c) = characters.next() {
            match (line.open_quote, c) {
                (None, ' ' | '\t' | '\n') => {
                    if std::mem::take(&mut in_word) {
                        line.words.push(std::mem::take(&mut line.current));
                    }
                    continue;
                }
                (None | Some('"'), '\\') if characters.next_if_eq(&'\n').is_some() => continue,
                (None, '\\') => line.current.extend(characters.next()),
                (Some('"'), '\\') => {
                    line.current
                        .push(characters.next_if(|&next| "\"\\$`".contains(next)).unwrap_or(c));
                }
                (None, '\'' | '"') => line.open_quote = Some(c),
                (Some(quote), _) if quote == c => line.open_quote = None,
                _ => line.current.push(c),
            }
            in_word = true;
        }
        line
    }

    /// Text as it must be typed at the cursor for bash to read it back unchanged.
    pub(crate) fn quoted(&self, text: &str) -> String {
        let spell = |c: char| match (self.open_quote, c) {
            (Some('\''), '\'') => r"'\''".into(),
            (Some('"'), '!') => r#""\!""#.into(),
            (Some('"'), '"' | '\\' | '$' | '`') => format!("\\{c}"),
            (None, _) if c.is_ascii() && !c.is_alphanumeric() && !"%+,-./:=@_".contains(c) => {
                format!("\\{c}")
            }
            _ => c.to_string(),
        };
        text.chars().map(spell).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_backslashes_hold_a_word_together() {
        let line = TypedLine::split("tmt  talk '' \"a \\\"b\\c\" \\\n d\\ e'f g");
        assert_eq!(line.words, ["tmt", "talk", "", "a \"b\\c"]);
        assert_eq!((line.current.as_str(), line.open_quote), ("d ef g", Some('\'')));
    }

    #[test]
    fn every_short_text_reads_back_as_it_was_quoted() {
        let alphabet: Vec<char> = " a'\"\\$`!é*".chars().collect();
        for opening in ["x ", "x '", "x \""] {
            for number in 0..10_000 {
                let digits = [1, 10, 100, 1000].map(|place| alphabet[number / place % 10]);
                let text = String::from_iter(digits);
                let typed = opening.to_owned() + &TypedLine::split(opening).quoted(&text);
                assert_eq!(TypedLine::split(&typed).current, text, "{typed}");
            }
        }
    }
}
