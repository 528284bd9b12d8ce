//! What is on a pane's screen, with proof of which pane it was.

use super::endpoint::Endpoint;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// Plain text: this many lines of history, then the visible screen.
    History(i64),
    /// The visible screen with its colours, for telling a placeholder from a draft.
    Styled,
}

#[derive(Clone, Debug, Default)]
pub struct Capture {
    /// The [`Endpoint::proof`] of the pane that answered.
    pub(super) origin: String,
    /// The cursor and modes as the multiplexer printed them, for a write to compare.
    pub(super) stamp: String,
    /// The pane is in copy mode or the like.
    pub(super) in_mode: bool,
    pub text: String,
    pub(crate) title: String,
    pub(crate) dead: bool,
    /// The multiplexer gives neither colours nor a cursor, so the cursor's fields mean nothing.
    pub(crate) is_plain: bool,
    pub(crate) cursor_x: usize,
    pub(crate) cursor_y: usize,
    pub(crate) cursor_visible: bool,
    pub(crate) width: usize,
    /// What the multiplexer itself knows of an agent's composer.
    pub(crate) input: Option<InputState>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputState {
    Empty,
    Draft,
    Dialog,
}

impl Capture {
    pub(crate) fn is_of(&self, endpoint: &Endpoint) -> bool {
        self.origin == endpoint.proof()
    }
}
