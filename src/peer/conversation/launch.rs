//! Pairs the agents of one directory with the conversations that began when they did.

use crate::order;
use crate::sys::clock::EpochMs;

/// A process's start is known only roughly on the wall clock.
pub(crate) const SLACK_MS: EpochMs = 2000;
/// How long an agent may take to start.
const START_UP_MS: EpochMs = 60_000;

/// For each start, the one conversation that can only be its own, by its place in `created`.
///
/// The nearest in time is not enough: with two slow agents started a moment apart, the first one's
/// conversation is nearest to the second's start.
pub(crate) fn pair(starts: &[EpochMs], created: &[Option<EpochMs>]) -> Vec<Option<usize>> {
    let mut order: Vec<(EpochMs, usize)> = starts.iter().copied().zip(0..).collect();
    order::sort(&mut order);
    let mut paired = vec![None; starts.len()];
    // Until then, a conversation may belong to an earlier agent that has none.
    let mut contested_until = EpochMs::MIN;
    for (n, &(start, agent)) in order.iter().enumerate() {
        let next = order.get(n + 1).map_or(EpochMs::MAX, |(next, _)| next - SLACK_MS);
        let window = start - SLACK_MS..next.min(start + START_UP_MS);
        let dated = created.iter().enumerate().filter_map(|(n, at)| Some((n, (*at)?)));
        let within: Vec<_> = dated.filter(|(_, at)| window.contains(at)).collect();
        match (within.as_slice(), paired.get_mut(agent)) {
            (&[(only, at)], Some(slot)) if at >= contested_until => *slot = Some(only),
            _ => contested_until = start + START_UP_MS,
        }
    }
    paired
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paired(starts: &[i64], created: &[i64]) -> Vec<Option<usize>> {
        let ms = |seconds: &i64| seconds * 1000;
        let created: Vec<_> = created.iter().map(ms).map(Some).collect();
        pair(&starts.iter().map(ms).collect::<Vec<_>>(), &created)
    }

    #[test]
    fn agents_started_apart_each_get_their_own() {
        assert_eq!(paired(&[110, 100], &[10, 103, 113]), [Some(2), Some(1)]);
        assert_eq!(paired(&[100, 200], &[203]), [None, Some(0)]);
    }

    #[test]
    fn what_could_be_anothers_is_nobodys() {
        assert_eq!(paired(&[100, 104], &[105, 109]), [None, None]);
        assert_eq!(paired(&[100, 110], &[112]), [None, None]);
        assert_eq!(paired(&[100], &[103, 130]), [None]);
        assert_eq!(paired(&[100], &[90, 161]), [None]);
    }
}
