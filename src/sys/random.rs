//! Ids that do not collide and cannot be guessed.

use std::hash::{BuildHasher, RandomState};

use crate::text::to_hex;

/// Random bytes. `N` must be at most 256, which is all that one call gives.
pub(crate) fn bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    if !fill(&mut bytes) {
        // Where a filter denies the call, the standard library still finds a seed.
        let seed = RandomState::new();
        bytes.iter_mut().enumerate().for_each(|(n, byte)| *byte = seed.hash_one(n) as u8);
    }
    bytes
}

#[cfg(target_os = "linux")]
fn fill(bytes: &mut [u8]) -> bool {
    // SAFETY: the pointer and length describe one live slice.
    unsafe { libc::getrandom(bytes.as_mut_ptr().cast(), bytes.len(), 0) == bytes.len() as isize }
}

#[cfg(not(target_os = "linux"))]
fn fill(bytes: &mut [u8]) -> bool {
    // SAFETY: the pointer and length describe one live slice.
    unsafe { libc::getentropy(bytes.as_mut_ptr().cast(), bytes.len()) == 0 }
}

/// `N` random bytes as twice as many hexadecimal digits.
pub fn hex<const N: usize>() -> String {
    to_hex(&bytes::<N>())
}

/// A lowercase version 4 UUID.
pub fn uuid() -> String {
    let mut bytes = bytes::<16>();
    bytes[6] = bytes[6] & 0x0f | 0x40;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| to_hex(&bytes[group])).join("-")
}
