//! The outline of rows without addresses.
//!
//! A packet may end inside a row only if the rows are plainly one stream. Otherwise a row has lost
//! something, and every packet after it would be shifted.

use crate::dump::lines::Line;

/// How far the widths of lines may differ when a terminal has wrapped them and dropped a space.
const WIDTH_TOLERANCE: usize = 2;

#[derive(Debug)]
pub(super) struct Shape {
    first_line: u64,
    width: usize,
    /// The distance between lines, which is 2 in double-spaced text.
    spacing: Option<u64>,
    /// The digits since the last short line.
    row_digits: usize,
    pattern: Pattern,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Pattern {
    /// Every line is as wide as the first.
    Even,
    /// One line was short, after this many digits.
    ShortOnce(usize),
    /// Rows of this many digits have each been wrapped.
    Wrapped(usize),
    Ragged,
}

impl Shape {
    pub(super) fn new(first: &Line) -> Self {
        Self {
            first_line: first.number,
            width: first.width,
            spacing: None,
            row_digits: 0,
            pattern: Pattern::Even,
        }
    }

    pub(super) fn add(&mut self, line: &Line, digits: usize, spacing: u64) {
        self.spacing = (line.number != self.first_line).then_some(spacing);
        self.row_digits += digits;
        if self.has_width(line.width) {
            return;
        }
        self.pattern = match (self.pattern, std::mem::take(&mut self.row_digits)) {
            _ if line.width > self.width => Pattern::Ragged,
            (Pattern::Even, row) => Pattern::ShortOnce(row),
            (Pattern::ShortOnce(usual) | Pattern::Wrapped(usual), row) if row == usual => {
                Pattern::Wrapped(row)
            }
            _ => Pattern::Ragged,
        };
    }

    pub(super) fn first_line(&self) -> u64 {
        self.first_line
    }

    pub(super) fn has_width(&self, width: usize) -> bool {
        self.width.abs_diff(width) <= WIDTH_TOLERANCE
    }

    pub(super) fn has_spacing(&self, spacing: u64) -> bool {
        self.spacing.map_or(spacing <= 2, |usual| usual == spacing)
    }

    pub(super) fn is_one_row(&self) -> bool {
        self.spacing.is_none()
    }

    /// Whether a line of this many digits would go on with a wrapped row.
    pub(super) fn is_mid_row_with(&self, digits: usize) -> bool {
        matches!(self.pattern, Pattern::Wrapped(row) if self.row_digits > 0 && self.row_digits + digits <= row)
    }

    /// Whether the lines so far, and one more of this width, are one stream.
    pub(super) fn is_regular_with(&self, width: usize) -> bool {
        width <= self.width + WIDTH_TOLERANCE
            && matches!(self.pattern, Pattern::Even | Pattern::Wrapped(_))
    }
}
