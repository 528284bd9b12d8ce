//! Normalization Form KC (Unicode Standard Annex 15): decompose, order the marks, compose.

use super::tables::{CLASSES, COMPOSITIONS, DECOMPOSITIONS, EXPANSIONS, OFFSET_BITS};
use super::value_in_runs;
use crate::order;

// Hangul composes by arithmetic: a leading consonant, a vowel, and perhaps a trailing consonant.
const FIRST_SYLLABLE: u32 = 0xac00;
const VOWELS: u32 = 21;
const ENDINGS: u32 = 28;

/// Normalization Form KC.
pub fn nfkc(text: &str) -> String {
    if text.is_ascii() {
        return text.to_owned();
    }
    let mut parts = Vec::with_capacity(text.len());
    let mut push = |c: char| parts.push((c, value_in_runs(&CLASSES, c)));
    for c in text.chars() {
        match expansion(c) {
            Some(units) => char::decode_utf16(units.iter().copied()).flatten().for_each(&mut push),
            // Hangul syllables stay whole, since they would only be put together again.
            None => push(c),
        }
    }
    for marks in parts.split_mut(|&(_, class)| class == 0) {
        order::sort_by_key(marks, |&(_, class)| class);
    }
    compose(&parts)
}

fn expansion(c: char) -> Option<&'static [u16]> {
    let index =
        DECOMPOSITIONS.binary_search_by_key(&c.into(), |entry| entry >> OFFSET_BITS).ok()?;
    let offset =
        |at| DECOMPOSITIONS.get(at).map(|entry: &u32| (entry % (1 << OFFSET_BITS)) as usize);
    EXPANSIONS.get(offset(index)?..offset(index + 1).unwrap_or(EXPANSIONS.len()))
}

fn compose(parts: &[(char, u8)]) -> String {
    let mut composed: Vec<char> = Vec::with_capacity(parts.len());
    let mut starter = None;
    // The class of the last mark left standing after the starter.
    let mut between: Option<u8> = None;
    for &(c, class) in parts {
        if between.is_none_or(|between| between < class)
            && let Some(base) = starter.and_then(|at: usize| composed.get_mut(at))
            && let Some(joined) = composite(*base, c)
        {
            *base = joined;
            continue;
        }
        if class == 0 {
            starter = Some(composed.len());
        }
        between = (class != 0).then_some(class);
        composed.push(c);
    }
    composed.into_iter().collect()
}

fn composite(first: char, second: char) -> Option<char> {
    char::from_u32(match (u32::from(first), u32::from(second)) {
        (lead @ 0x1100..=0x1112, vowel @ 0x1161..=0x1175) => {
            FIRST_SYLLABLE + ((lead - 0x1100) * VOWELS + vowel - 0x1161) * ENDINGS
        }
        (syllable @ FIRST_SYLLABLE..=0xd7a3, ending @ 0x11a8..=0x11c2)
            if (syllable - FIRST_SYLLABLE).is_multiple_of(ENDINGS) =>
        {
            syllable + ending - 0x11a7
        }
        (first, second) => {
            let pair = u64::from(first) << 21 | u64::from(second);
            let index = COMPOSITIONS.binary_search_by_key(&pair, |entry| entry >> 21).ok()?;
            (COMPOSITIONS.get(index)? % (1 << 21)) as u32
        }
    })
}
