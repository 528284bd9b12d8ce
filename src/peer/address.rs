//! The ways to write down a pane, parsed without asking anyone.

use crate::mux::PaneId;
use crate::text::{is_digits, parse_digits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PaneAddress<'a> {
    Id(PaneId),
    /// `:self`, `self`.
    Caller,
    /// `.2`: that pane of the caller's window.
    Sibling(u32),
    /// Without a session, the caller's is meant; without a pane, the window's first.
    Window {
        session: Option<&'a str>,
        window: Window<'a>,
        pane: Option<u32>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window<'a> {
    Index(u32),
    Named(&'a str),
}

/// `%7`, `1.2` or `work:1.2`. Text of this shape always means a pane, and is never a name.
pub fn is_pane_shaped(text: &str) -> bool {
    let coordinate = match text.split_once(':') {
        Some((session, _)) if session.is_empty() || session.contains(char::is_whitespace) => {
            return false;
        }
        Some((_, coordinate)) => coordinate,
        None => text,
    };
    text.strip_prefix('%').is_some_and(is_digits)
        || coordinate
            .split_once('.')
            .is_some_and(|(window, pane)| is_digits(window) && is_digits(pane))
}

impl PaneAddress<'_> {
    /// Since tmux 3.7 a session's name may hold a colon. Of the names that begin the text, the
    /// longest is meant, which is how a pane's own address reads.
    pub(crate) fn parse_among<'t, 's>(
        text: &'t str,
        sessions: impl Iterator<Item = &'s str>,
    ) -> Option<PaneAddress<'t>> {
        let begins_text =
            |name: &&str| text.strip_prefix(*name).is_some_and(|rest| rest.starts_with(':'));
        let Some(length) = sessions.filter(begins_text).map(str::len).max() else {
            return PaneAddress::parse(text);
        };
        let (session, rest) = text.split_at_checked(length)?;
        PaneAddress::in_session(session, rest.get(1..)?)
    }

    pub fn parse(text: &str) -> Option<PaneAddress<'_>> {
        if matches!(text, "self" | ":self") {
            return Some(PaneAddress::Caller);
        }
        let Some((session, rest)) = text.split_once(':') else {
            return match text.split_once('.') {
                None => PaneId::parse(text).map(PaneAddress::Id),
                Some(("", pane)) => parse_digits(pane).map(PaneAddress::Sibling),
                Some((window, pane)) => Some(PaneAddress::Window {
                    session: None,
                    window: Window::Index(parse_digits(window)?),
                    pane: Some(parse_digits(pane)?),
                }),
            };
        };
        PaneAddress::in_session(session, rest)
    }

    fn in_session<'t>(session: &'t str, rest: &'t str) -> Option<PaneAddress<'t>> {
        let (window, pane) = match rest.rsplit_once('.') {
            Some((window, pane)) if is_digits(pane) => (window, Some(parse_digits(pane)?)),
            _ => (rest, None),
        };
        let window = match window {
            "" => return None,
            index if is_digits(index) => Window::Index(parse_digits(index)?),
            name => Window::Named(name),
        };
        Some(PaneAddress::Window {
            session: Some(session).filter(|it| !it.is_empty()),
            window,
            pane,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colon_belongs_to_the_session_that_has_it_in_its_name() {
        let parse = |text| PaneAddress::parse_among(text, ["a", "a:b"].into_iter());
        let at = |session, window, pane| Some(PaneAddress::Window { session, window, pane });
        assert_eq!(parse("a:b:1.2"), at(Some("a:b"), Window::Index(1), Some(2)));
        assert_eq!(parse("a:b"), at(Some("a"), Window::Named("b"), None));
        assert_eq!(parse("a:x:y"), at(Some("a"), Window::Named("x:y"), None));
    }
}
