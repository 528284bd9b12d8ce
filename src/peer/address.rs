//! The ways to write down a pane, parsed without asking anyone.

use crate::mux::PaneId;
use crate::text::{is_digits, parse_digits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address<'a> {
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
        || coordinate.split_once('.').is_some_and(|(it, pane)| is_digits(it) && is_digits(pane))
}

impl Address<'_> {
    pub fn parse(text: &str) -> Option<Address<'_>> {
        if matches!(text, "self" | ":self") {
            return Some(Address::Caller);
        }
        let Some((session, rest)) = text.split_once(':') else {
            return match text.split_once('.') {
                None => PaneId::parse(text).map(Address::Id),
                Some(("", pane)) => parse_digits(pane).map(Address::Sibling),
                Some((window, pane)) => Some(Address::Window {
                    session: None,
                    window: Window::Index(parse_digits(window)?),
                    pane: Some(parse_digits(pane)?),
                }),
            };
        };
        let (window, pane) = match rest.rsplit_once('.') {
            Some((window, pane)) if is_digits(pane) => (window, Some(parse_digits(pane)?)),
            _ => (rest, None),
        };
        let window = match window {
            "" => return None,
            index if is_digits(index) => Window::Index(parse_digits(index)?),
            name => Window::Named(name),
        };
        Some(Address::Window { session: Some(session).filter(|it| !it.is_empty()), window, pane })
    }
}
