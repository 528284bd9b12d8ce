//! Our Unicode tables against Python's, for every code point and for seeded sequences.

use std::process::Command;

use tmt::text::unicode::{nfkc, width};

const PINNED: &str = "14.0.0";
/// Unlike normalization, widths do change between versions: 16.0 widened about 190 symbols.
const WIDTH_CHANGES_IN_OTHER_VERSIONS: usize = 400;

fn decode(hex: &str) -> String {
    let code = |word| char::from_u32(u32::from_str_radix(word, 16).unwrap()).unwrap();
    hex.split(' ').map(code).collect()
}

#[test]
#[ignore = "make test-full"]
fn normalization_and_widths_agree_with_python() {
    let oracle = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tools/unicode_oracle.py");
    let output = Command::new("python3").arg(oracle).output().expect("python3 is needed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let output = String::from_utf8(output.stdout).unwrap();
    let (version, cases) = output.split_once('\n').unwrap();

    let (mut characters, mut sequences, mut other_widths) = (0, 0, Vec::new());
    for case in cases.lines() {
        let fields: Vec<&str> = case.split(';').collect();
        let text = decode(fields[0]);
        assert_eq!(nfkc(&text), decode(fields[1]), "{case}");
        if text.chars().count() == 1 {
            characters += 1;
        } else {
            sequences += 1;
        }
        if fields[2].parse().is_ok_and(|columns: usize| columns != text.chars().map(width).sum()) {
            other_widths.push(case);
        }
    }

    assert!(sequences > 200_000, "{sequences} sequences");
    if version == PINNED {
        assert_eq!(characters, ('\0'..=char::MAX).count());
        assert!(other_widths.is_empty(), "{other_widths:?}");
    } else {
        assert!(characters > 1_050_000, "{characters} characters");
        assert!(other_widths.len() <= WIDTH_CHANGES_IN_OTHER_VERSIONS, "{other_widths:?}");
    }
}
