//! SHA-256 (FIPS 180-4), for names that are derived from content.

pub fn digest(bytes: &[u8]) -> [u8; 32] {
    let (blocks, rest) = bytes.as_chunks::<64>();
    let mut tail = [rest, &[0x80]].concat();
    tail.resize((tail.len() + 8).next_multiple_of(64) - 8, 0);
    tail.extend((bytes.len() as u64 * 8).to_be_bytes());
    let mut state = INITIAL;
    blocks.iter().chain(tail.as_chunks::<64>().0).for_each(|block| compress(&mut state, block));
    std::array::from_fn(|n| state[n / 4].to_be_bytes()[n % 4])
}

fn compress(state: &mut [u32; 8], block: &[u8; 64]) {
    let mut words = [0; 64];
    for (word, bytes) in words.iter_mut().zip(block.as_chunks::<4>().0) {
        *word = u32::from_be_bytes(*bytes);
    }
    let sum = |terms: &[u32]| terms.iter().fold(0u32, |sum, term| sum.wrapping_add(*term));
    let mix = |x: u32, one: u32, two: u32| x.rotate_right(one) ^ x.rotate_right(two);
    for n in 16..64 {
        let (early, late) = (words[n - 15], words[n - 2]);
        let spread = [mix(early, 7, 18) ^ early >> 3, mix(late, 17, 19) ^ late >> 10];
        words[n] = sum(&[words[n - 16], words[n - 7], spread[0], spread[1]]);
    }
    let mut registers = *state;
    for (word, constant) in words.into_iter().zip(ROUNDS) {
        let [a, b, c, d, e, f, g, h] = registers;
        let one = sum(&[h, mix(e, 6, 11) ^ e.rotate_right(25), e & f ^ !e & g, constant, word]);
        let two = sum(&[mix(a, 2, 13) ^ a.rotate_right(22), a & b ^ a & c ^ b & c]);
        registers = [sum(&[one, two]), a, b, c, sum(&[d, one]), e, f, g];
    }
    state.iter_mut().zip(registers).for_each(|(word, add)| *word = word.wrapping_add(add));
}

const INITIAL: [u32; 8] = root_fractions(2);
const ROUNDS: [u32; 64] = root_fractions(3);

/// The first 32 bits after the point of the square or cube roots of the first primes.
const fn root_fractions<const N: usize>(degree: u32) -> [u32; N] {
    let (mut fractions, mut found, mut prime) = ([0; N], 0, 1u128);
    while found < N {
        prime += 1;
        let mut divisor = 2;
        while prime % divisor != 0 {
            divisor += 1;
        }
        if divisor < prime {
            continue;
        }
        let (mut root, mut bit) = (0u128, 1 << 36);
        while bit > 0 {
            if (root | bit).pow(degree) <= prime << (32 * degree) {
                root |= bit;
            }
            bit >>= 1;
        }
        fractions[found] = root as u32;
        found += 1;
    }
    fractions
}

#[cfg(test)]
mod tests {
    #[test]
    fn matches_the_published_vectors() {
        let hex = |bytes: &[u8]| crate::text::to_hex(&super::digest(bytes));
        assert_eq!(hex(b"abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
        assert_eq!(
            hex(b"abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq"),
            "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1"
        );
        assert_eq!(
            hex(&vec![b'a'; 1_000_000]),
            "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0"
        );
    }
}
