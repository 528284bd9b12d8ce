#!/usr/bin/env python3
"""Prints what Python's `unicodedata` says, for tests/slow/full/unicode.rs to compare.

The first line is Python's Unicode version. Each other line is `input;NFKC;width`, in hexadecimal
code points, with a width only for single characters. A character that just one of Python's and the
pinned version has is left out; for all others, Unicode promises that normalization never changes.
"""

import random
import unicodedata
from collections.abc import Iterator
from pathlib import Path

SEQUENCES = 200_000


def pinned_characters() -> set[int]:
    words = Path(__file__).with_name("unicode_assigned.txt").read_text().split("\n", 1)[1].split()
    edges = [int(word, 16) for word in words]
    return {code for start, end in zip(edges[::2], edges[1::2]) for code in range(start, end)}


def width(char: str) -> str:
    category = unicodedata.category(char)
    if category == "Cn":
        return ""
    joining = unicodedata.name(char, "").startswith(("HANGUL JUNGSEONG", "HANGUL JONGSEONG"))
    if joining or (category in ("Mn", "Me", "Cf", "Cc") and char != "\N{SOFT HYPHEN}"):
        return "0"
    return "2" if unicodedata.east_asian_width(char) in ("W", "F") else "1"


def sequences(known: list[str]) -> Iterator[str]:
    marks = [char for char in known if unicodedata.combining(char)]
    decomposable = [char for char in known if unicodedata.decomposition(char)]
    # Taken apart, these cover every composition, and every exclusion from it.
    apart = [text for char in decomposable if len(text := unicodedata.normalize("NFD", char)) > 1]
    yield from apart
    jamo = [char for char in known if "\u1100" <= char <= "\u11c3"]
    syllables = [chr(code) for code in range(0xAC00, 0xD7A4, 7)]
    pools = [marks, decomposable, apart, jamo, syllables, [text[-1] for text in apart], list("aeo")]
    rng = random.Random(14)
    for _ in range(SEQUENCES):
        chosen = rng.sample(pools, 2)
        chars = list("".join(rng.choice(rng.choice(chosen)) for _ in range(rng.randint(2, 5))))
        if rng.random() < 0.3:
            chars.insert(1, rng.choice(marks))
        yield "".join(chars)


def line(text: str, columns: str) -> str:
    forms = (text, unicodedata.normalize("NFKC", text))
    return ";".join([*(" ".join(f"{ord(char):x}" for char in form) for form in forms), columns])


def main() -> None:
    pinned = pinned_characters()
    chars = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]
    shared = [c for c in chars if (ord(c) in pinned) == (unicodedata.category(c) != "Cn")]
    print(unicodedata.unidata_version)
    print("\n".join(line(char, width(char)) for char in shared))
    print("\n".join(line(text, "") for text in sequences([c for c in shared if ord(c) in pinned])))


if __name__ == "__main__":
    main()
