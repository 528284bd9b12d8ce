//! Seeded randomness, so that a failing property test fails the same way again.

pub struct Rng(u64);

/// How often a fuzz test goes round: `make stress` multiplies it by setting `TMT_FUZZ_FACTOR`.
pub fn rounds(quick: u64) -> u64 {
    quick * count_from("TMT_FUZZ_FACTOR", 1)
}

/// A count that this variable may set. Zero is refused, since a test would pass having tried nothing.
pub fn count_from(variable: &str, usual: u64) -> u64 {
    let Ok(text) = std::env::var(variable) else { return usual };
    let Ok(count @ 1..) = text.parse() else { panic!("{variable} must be a number above zero") };
    count
}

/// Text that parsers tend to get wrong.
const AWKWARD: &[&str] = &[
    "\0",
    "\n",
    "\r\n",
    "\t",
    " ",
    "\x1b",
    "\x1b[201~",
    "\x7f",
    "\u{9b}",
    "\u{feff}",
    "é",
    "漢",
    "😀",
    "\u{301}",
    "\"",
    "'",
    "\\",
    "\\u",
    "\\ud83d",
    "{",
    "}",
    "[",
    "]",
    "<",
    ">",
    "&",
    ",",
    ":",
    ";",
    ".",
    "%",
    "#",
    "#{",
    "$",
    "!",
    "/",
    "-",
    "--",
    "=",
    "0",
    "-1",
    "1e999",
    "99999999999999999999",
];

impl Rng {
    pub fn new(seed: u64) -> Rng {
        Rng(seed)
    }

    /// SplitMix64.
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound.max(1) as u64) as usize
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }

    /// Up to this many awkward pieces and letters.
    pub fn text(&mut self, pieces: usize) -> String {
        let count = self.below(pieces + 1);
        let piece =
            |_| if self.one_in(2) { *self.pick(AWKWARD) } else { *self.pick(&["a", "B", "7"]) };
        (0..count).map(piece).collect()
    }

    /// The sample with a few bytes changed, inserted, removed, repeated or cut off.
    pub fn mutate_bytes(&mut self, sample: &[u8]) -> Vec<u8> {
        let mut bytes = sample.to_vec();
        for _ in 0..=self.below(4) {
            let start = self.below(bytes.len() + 1);
            let end = (start + self.below(12)).min(bytes.len());
            match self.below(8) {
                0 => bytes.truncate(start),
                1 => drop(bytes.splice(start..end, [self.next() as u8])),
                2 | 3 => drop(bytes.drain(start..end)),
                4 => drop(bytes.splice(start..start, bytes[start..end].repeat(self.below(40)))),
                _ => drop(bytes.splice(start..start, self.pick(AWKWARD).bytes())),
            }
        }
        bytes
    }

    pub fn mutate(&mut self, sample: &str) -> String {
        String::from_utf8_lossy(&self.mutate_bytes(sample.as_bytes())).into_owned()
    }
}
