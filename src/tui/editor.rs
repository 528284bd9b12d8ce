//! The draft: its text, its cursor and the lines sent before it. It knows nothing of the screen
//! but its width.

use std::ops::Range;

use super::keys::Key;
use super::line::{self, glyphs};

const HISTORY_KEPT: usize = 500;

pub struct Editor {
    text: String,
    cursor: usize,
    limit: usize,
    /// What was last cut, for Ctrl-Y.
    cut: String,
    history: Vec<String>,
    /// While an earlier line is shown: its index, and the draft that it displaced.
    recalled: Option<(usize, String)>,
}

/// The draft would have grown past its limit, so it was left as it was.
#[derive(Debug, PartialEq, Eq)]
pub struct Full;

impl Editor {
    pub fn new(limit: usize) -> Editor {
        let (text, cut) = Default::default();
        Editor { text, cursor: 0, limit, cut, history: Vec::new(), recalled: None }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn cursor(&self) -> usize {
        self.cursor
    }

    pub(crate) fn before_cursor(&self) -> &str {
        self.slice(0..self.cursor)
    }

    /// Keys that do not edit are ignored. `columns` is the width at which the draft wraps.
    pub fn press(&mut self, key: &Key, columns: usize) -> Result<(), Full> {
        let cursor = self.cursor;
        match key {
            Key::Char(c) => self.replace(cursor..cursor, c.encode_utf8(&mut [0; 4]))?,
            Key::Paste(text) => self.replace(cursor..cursor, text)?,
            Key::NewLine => self.replace(cursor..cursor, "\n")?,
            Key::Control('y') => self.replace(cursor..cursor, &self.cut.clone())?,
            Key::Backspace => self.replace(self.previous()..cursor, "")?,
            Key::Delete | Key::Control('d') => self.replace(cursor..self.next(), "")?,
            Key::DeleteWord => self.cut(self.word_start(char::is_alphanumeric)..cursor),
            Key::Control('w') => self.cut(self.word_start(|c| !c.is_whitespace())..cursor),
            Key::Alt('d') => self.cut(cursor..self.word_end()),
            Key::Control('u') => self.cut(self.line_start().min(self.previous())..cursor),
            Key::Control('k') => self.cut(cursor..self.line_end().max(self.next())),
            Key::Control('c') => self.cut(0..self.text.len()),
            Key::Left | Key::Control('b') => self.cursor = self.previous(),
            Key::Right | Key::Control('f') => self.cursor = self.next(),
            Key::WordLeft | Key::Alt('b') => self.cursor = self.word_start(char::is_alphanumeric),
            Key::WordRight | Key::Alt('f') => self.cursor = self.word_end(),
            Key::Home | Key::Control('a') => self.cursor = self.line_start(),
            Key::End | Key::Control('e') => self.cursor = self.line_end(),
            Key::Up | Key::Control('p') => self.step(-1, columns),
            Key::Down | Key::Control('n') => self.step(1, columns),
            _ => {}
        }
        Ok(())
    }

    /// Puts text in place of a range, and the cursor after it.
    pub(crate) fn replace(&mut self, range: Range<usize>, text: &str) -> Result<(), Full> {
        let removed = self.text.get(range.clone()).ok_or(Full)?.len();
        if self.text.len() - removed + text.len() > self.limit {
            return Err(Full);
        }
        self.cursor = range.start + text.len();
        self.text.replace_range(range, text);
        Ok(())
    }

    /// Adds the draft to the history. A draft that was set aside to recall this line comes back.
    pub fn accept(&mut self) {
        let displaced = self.recalled.take().map(|(_, draft)| draft).unwrap_or_default();
        let sent = self.show(displaced);
        if !sent.trim().is_empty() && self.history.last() != Some(&sent) {
            self.history.drain(..self.history.len().saturating_sub(HISTORY_KEPT - 1));
            self.history.push(sent);
        }
    }

    /// The stretch of the text on each row, and the index of the cursor's row.
    pub fn rows(&self, columns: usize) -> (Vec<Range<usize>>, usize) {
        let (mut rows, mut start) = (Vec::new(), 0);
        for line in self.text.split('\n') {
            let end = start + line.len();
            loop {
                let next = start + line::row_end(self.slice(start..end), columns);
                rows.push(start..next);
                start = next;
                if start == end {
                    break;
                }
            }
            start += 1;
        }
        let row = rows.iter().rposition(|row| row.start <= self.cursor).unwrap_or(0);
        (rows, row)
    }

    pub(crate) fn slice(&self, range: Range<usize>) -> &str {
        self.text.get(range).unwrap_or_default()
    }

    /// A row up or down; from the first or the last row, through the history.
    fn step(&mut self, direction: isize, columns: usize) {
        let (rows, at) = self.rows(columns);
        let target = at.checked_add_signed(direction);
        let (Some(from), Some(to)) = (rows.get(at), target.and_then(|index| rows.get(index)))
        else {
            return self.recall(direction);
        };
        let column = glyphs(self.slice(from.start..self.cursor)).map(|it| it.width).sum();
        self.cursor = to.start + line::fitting(self.slice(to.clone()), column);
        // The end of a row that wraps is the start of the next one.
        if self.cursor == to.end && rows.iter().any(|row| row.start == to.end && row != to) {
            self.cursor = self.previous();
        }
    }

    fn recall(&mut self, direction: isize) {
        let shown = self.recalled.as_ref().map_or(self.history.len(), |(index, _)| *index);
        let Some(index) = shown.checked_add_signed(direction) else { return };
        match (self.history.get(index).cloned(), self.recalled.take()) {
            (Some(line), recalled) => {
                let previous = self.show(line);
                self.recalled = Some((index, recalled.map_or(previous, |(_, draft)| draft)));
            }
            (None, Some((_, draft))) => drop(self.show(draft)),
            (None, None) => {}
        }
    }

    fn show(&mut self, text: String) -> String {
        self.cursor = text.len();
        std::mem::replace(&mut self.text, text)
    }

    fn cut(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.cut = self.slice(range.clone()).to_owned();
            let _ = self.replace(range, "");
        }
    }

    fn previous(&self) -> usize {
        glyphs(self.before_cursor()).last().map_or(0, |glyph| glyph.start)
    }

    fn next(&self) -> usize {
        self.cursor + glyphs(self.after_cursor()).next().map_or(0, |glyph| glyph.text.len())
    }

    fn after_cursor(&self) -> &str {
        self.slice(self.cursor..self.text.len())
    }

    fn line_start(&self) -> usize {
        self.before_cursor().rfind('\n').map_or(0, |newline| newline + 1)
    }

    fn line_end(&self) -> usize {
        self.after_cursor().find('\n').map_or(self.text.len(), |newline| self.cursor + newline)
    }

    fn word_start(&self, in_word: fn(char) -> bool) -> usize {
        let before: Vec<_> = glyphs(self.before_cursor()).collect();
        let word = before.iter().rev().skip_while(|glyph| !glyph.text.starts_with(in_word));
        word.take_while(|glyph| glyph.text.starts_with(in_word)).last().map_or(0, |it| it.start)
    }

    fn word_end(&self) -> usize {
        let in_word = |glyph: &line::Glyph| glyph.text.starts_with(char::is_alphanumeric);
        let end = glyphs(self.after_cursor())
            .skip_while(|glyph| !in_word(glyph))
            .find(|glyph| !in_word(glyph));
        end.map_or(self.text.len(), |glyph| self.cursor + glyph.start)
    }
}
