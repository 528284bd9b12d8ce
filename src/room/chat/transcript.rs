//! What has been said so far, wrapped to the screen's width, and which part of it is in view.

use std::cell::OnceCell;
use std::collections::VecDeque;

use crate::tui::Line;

/// Past about this many bytes older entries are dropped; the store still has their events.
const WEIGHT_KEPT: usize = 8 << 20;
/// What a line costs besides its text.
const LINE_WEIGHT: usize = 256;

/// One event or notice: each of its lines, with the indent of the rows that the line wraps onto.
pub(crate) type Paragraphs = Vec<(Line, usize)>;

/// An entry's number and a row of it. Entries keep their numbers as others come and go.
pub(crate) type ScrollPosition = (i64, usize);

struct ChatEntry {
    /// The event that it shows.
    seq: Option<i64>,
    paragraphs: Paragraphs,
    weight: usize,
    rows: OnceCell<Vec<Line>>,
}

#[derive(Default)]
pub struct Scrollback {
    entries: VecDeque<ChatEntry>,
    first: i64,
    columns: usize,
    /// The lowest row in view, unless the view follows the end.
    scrolled_to: Option<ScrollPosition>,
    /// How many entries arrived while the view was scrolled back.
    unseen: usize,
}

/// About how much memory an entry takes.
pub(crate) fn weight(paragraphs: &Paragraphs) -> usize {
    let lines = paragraphs.iter().map(|(line, _)| 2 * line.text().len() + LINE_WEIGHT);
    LINE_WEIGHT + lines.sum::<usize>()
}

impl ChatEntry {
    fn new(seq: Option<i64>, paragraphs: Paragraphs) -> ChatEntry {
        ChatEntry { seq, weight: weight(&paragraphs), paragraphs, rows: OnceCell::new() }
    }
}

impl Scrollback {
    pub fn push(&mut self, seq: Option<i64>, paragraphs: Paragraphs) {
        if self.is_scrolled() && !paragraphs.is_empty() {
            self.unseen += 1;
        }
        self.entries.push_back(ChatEntry::new(seq, paragraphs));
    }

    pub fn push_older(&mut self, seq: i64, paragraphs: Paragraphs) {
        self.entries.push_front(ChatEntry::new(Some(seq), paragraphs));
        self.first -= 1;
    }

    pub(crate) fn replace(&mut self, seq: i64, paragraphs: Paragraphs) {
        if let Some(entry) = self.entries.iter_mut().rev().find(|entry| entry.seq == Some(seq)) {
            *entry = ChatEntry::new(Some(seq), paragraphs);
        }
    }

    /// Drops entries that are far out of view. Gives the number of the newest event dropped.
    pub fn trim(&mut self) -> Option<i64> {
        if self.is_scrolled() {
            return None;
        }
        let mut newer = 0;
        let last_to_go = self.entries.iter().rposition(|entry| {
            let is_over = newer > WEIGHT_KEPT;
            newer += entry.weight;
            is_over
        });
        let excess = last_to_go? + 1;
        self.first += excess as i64;
        self.entries.drain(..excess).filter_map(|entry| entry.seq).max()
    }

    pub fn events(&self) -> Vec<i64> {
        self.entries.iter().filter_map(|entry| entry.seq).collect()
    }

    /// Later entries get numbers above all the old ones, with room for any that are put before.
    pub(crate) fn clear(&mut self) {
        self.first = self.end() + (1 << 40);
        self.entries.clear();
        self.follow();
    }

    pub(crate) fn columns(&self) -> usize {
        self.columns
    }

    pub fn set_width(&mut self, columns: usize) {
        if std::mem::replace(&mut self.columns, columns) != columns {
            for entry in &mut self.entries {
                entry.rows = OnceCell::new();
            }
        }
    }

    pub fn unseen(&self) -> usize {
        self.unseen
    }

    pub fn is_scrolled(&self) -> bool {
        self.scrolled_to.is_some()
    }

    pub fn follow(&mut self) {
        (self.scrolled_to, self.unseen) = (None, 0);
    }

    /// Up to `height` rows, top first.
    pub fn view(&self, height: usize) -> Vec<(ScrollPosition, &Line)> {
        let mut rows: Vec<_> = self.upward(self.scrolled_to).take(height).collect();
        rows.reverse();
        rows
    }

    /// How many rows there are in the view and above it, counting no further than `max`.
    pub(crate) fn rows_up(&self, max: usize) -> usize {
        self.upward(self.scrolled_to).take(max).count()
    }

    /// Scrolls back as far as still fills the view. False if that was less than `count` rows.
    pub fn scroll_up(&mut self, count: usize, height: usize) -> bool {
        let moved = self.rows_up(count + height).saturating_sub(height.max(1));
        if moved > 0 {
            let place = self.upward(self.scrolled_to).nth(moved).map(|(place, _)| place);
            self.scrolled_to = place;
        }
        moved >= count
    }

    pub fn scroll_down(&mut self, count: usize) {
        let Some((entry, row)) = self.scrolled_to else { return };
        let below = self.downward((entry, row + 1)).take(count + 1).map(|(place, _)| place);
        match below.collect::<Vec<_>>().as_slice() {
            below @ [.., place, _] if below.len() > count => self.scrolled_to = Some(*place),
            _ => self.follow(),
        }
    }

    /// The rows from this place to the end.
    pub(crate) fn downward(
        &self,
        from: ScrollPosition,
    ) -> impl Iterator<Item = (ScrollPosition, &Line)> {
        let rows = (from.0.max(self.first)..self.end()).flat_map(|number| self.rows(number));
        rows.skip_while(move |(place, _)| *place < from)
    }

    fn upward(
        &self,
        from: Option<ScrollPosition>,
    ) -> impl Iterator<Item = (ScrollPosition, &Line)> {
        let from = from.unwrap_or((self.end(), 0));
        let rows = (self.first..=from.0).rev().flat_map(|number| self.rows(number).rev());
        rows.skip_while(move |(place, _)| *place > from)
    }

    fn end(&self) -> i64 {
        self.first + self.entries.len() as i64
    }

    fn rows(&self, number: i64) -> impl DoubleEndedIterator<Item = (ScrollPosition, &Line)> {
        let entry =
            usize::try_from(number - self.first).ok().and_then(|index| self.entries.get(index));
        let rows = entry.map_or(&[][..], |entry| {
            let wrap = |(line, indent): &(Line, usize)| line.wrapped(self.columns, *indent);
            entry.rows.get_or_init(|| entry.paragraphs.iter().flat_map(wrap).collect())
        });
        rows.iter().enumerate().map(move |(row, line)| ((number, row), line))
    }
}
