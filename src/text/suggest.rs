//! What a mistyped word was probably meant to be. It is only ever shown, never acted on.

/// A sentence that offers the nearest candidate, with a leading space; empty if none is near.
pub(crate) fn did_you_mean<'a>(
    typed: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> String {
    nearest(typed, candidates).map(|word| format!(" Did you mean '{word}'?")).unwrap_or_default()
}

fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let letters = |word: &str| word.to_lowercase().chars().take(64).collect::<Vec<_>>();
    let typed = letters(typed);
    let tolerance = (typed.len() / 3).clamp(1, 3);
    let scored = candidates.into_iter().map(|candidate| {
        let word = letters(candidate);
        let abbreviates = typed.len() >= 3 && word.starts_with(&typed);
        (distance(&typed, &word).min(if abbreviates { tolerance } else { usize::MAX }), candidate)
    });
    scored.filter(|(score, _)| *score <= tolerance).min().map(|(_, candidate)| candidate)
}

/// Insertions, deletions, replacements and swaps of neighbours.
fn distance(a: &[char], b: &[char]) -> usize {
    let mut table = vec![(0..=b.len()).collect::<Vec<_>>(); a.len() + 1];
    for i in 1..=a.len() {
        table[i][0] = i;
        for j in 1..=b.len() {
            let replace = table[i - 1][j - 1] + usize::from(a[i - 1] != b[j - 1]);
            let mut best = replace.min(table[i - 1][j] + 1).min(table[i][j - 1] + 1);
            if i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1] {
                best = best.min(table[i - 2][j - 2] + 1);
            }
            table[i][j] = best;
        }
    }
    table[a.len()][b.len()]
}
