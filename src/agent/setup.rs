//! What `install` and `doctor` must know of an agent.

#[derive(Clone, Copy)]
pub struct Setup {}

impl Setup {
    /// Nothing can be installed for it.
    pub const NONE: Setup = Setup {};
}
