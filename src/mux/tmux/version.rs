//! Which tmux is installed.

use super::{Failure, Tmux};
use crate::text::parse_digits;

const OLDEST: (u32, u32) = (3, 2);

impl Tmux {
    /// Such as `tmux 3.3a`, and whether that will do. One without a number is taken to be new.
    pub fn version(&self) -> Result<(String, bool), Failure> {
        let version = self.run(&["-V"])?.trim().to_owned();
        let mut numbers = version.split(|c: char| !c.is_ascii_digit()).filter_map(parse_digits);
        let is_supported = numbers.next().zip(numbers.next()).is_none_or(|it| it >= OLDEST);
        Ok((version, is_supported))
    }
}
