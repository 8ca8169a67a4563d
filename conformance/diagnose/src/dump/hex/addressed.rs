//! Hex whose rows have addresses, which show what is missing and what is repeated.

use aql_core::Packet;

use super::packer::{Context, Packer};
use super::row::{self, Row};
use crate::dump::lines::Lines;
use crate::dump::{Cause, Error, Sink};

const SLOT: u64 = Packet::SIZE as u64;

/// The bytes in a row of xxd, hexdump and gdb, unless they are told otherwise.
const USUAL_ROW: u64 = 16;

/// The bytes that the `*`s of an input may stand for together, at first: ROCm's largest ring.
const MAX_REPEAT: u64 = 8 << 20;

/// How many more they may stand for with each byte that is written out.
const REPEAT_PER_BYTE: u64 = 64;

/// After a longer jump forward, a row starts another dump.
const MAX_GAP: u64 = 4096;

/// The most lines that one row is looked for in, and the longest of them.
const MAX_PIECES: usize = 6;
const MAX_PIECE: usize = 512;

#[derive(Debug, Default)]
pub(super) struct Addressed {
    dump: Option<Dump>,
    budget: RepeatBudget,
}

/// The bytes that `*` may still stand for. It keeps the work in line with the size of the input.
#[derive(Debug)]
struct RepeatBudget(u64);

impl Default for RepeatBudget {
    fn default() -> Self {
        Self(MAX_REPEAT)
    }
}

impl RepeatBudget {
    fn earn(&mut self, row: &Row) {
        self.0 = self.0.saturating_add(row.bytes() * REPEAT_PER_BYTE);
    }

    fn try_spend(&mut self, bytes: u64) -> bool {
        self.0.checked_sub(bytes).map(|rest| self.0 = rest).is_some()
    }
}

#[derive(Debug)]
struct Dump {
    packer: Packer,
    previous: Row,
    /// The line of a `*` whose end is not known yet.
    repeat_line: Option<u64>,
}

impl Addressed {
    /// Reads the current line if it is part of a dump, and says whether it is. Other text, such as
    /// gdb's prompts, may stand between the rows.
    pub(super) fn read(
        &mut self,
        lines: &mut Lines<'_>,
        context: &mut Context,
        sink: &mut Sink<'_>,
    ) -> Result<bool, Error> {
        let Some(line) = lines.get(0) else {
            return Ok(false);
        };
        let number = line.number;
        if let Some(dump) = &mut self.dump {
            if line.text == "*" {
                dump.repeat_line = Some(number);
                return Ok(true);
            }
            if dump.previous.bare_address_digits == Some(line.text.len())
                && let Ok(length) = u64::from_str_radix(&line.text, 16)
                && (dump.repeat_line.is_some() || length == dump.previous.end())
            {
                dump.repeat_until(length, &mut self.budget, context, sink)?;
                return self.finish(context, sink).map(|()| true);
            }
        }
        let address = row::address_of(&line.text);
        let row = unwrap_row(lines);
        if let Some(dump) = &mut self.dump
            && address == Some(dump.previous.end())
            && row.as_ref().is_none_or(|row| row.order != dump.previous.order && row.bytes() < 8)
        {
            // This is the next row, but it ends within its first word.
            let bytes = dump.packer.pending() / 2;
            return dump
                .packer
                .fail(number, Cause::CutShort { bytes }, context, sink)
                .map(|()| true);
        }
        let Some(row) = row else { return Ok(false) };
        self.budget.earn(&row);

        if let Some(dump) = &mut self.dump {
            dump.repeat_until(row.address, &mut self.budget, context, sink)?;
            if dump.takes(&row) {
                return dump.read(row, number, context, sink).map(|()| true);
            }
        }
        self.finish(context, sink)?;
        let mut packer = Packer::new(row.order, Some(row.address));
        packer.push(&row.digits, number, context, sink)?;
        self.dump = Some(Dump { packer, previous: row, repeat_line: None });
        Ok(true)
    }

    pub(super) fn finish(
        &mut self,
        context: &mut Context,
        sink: &mut Sink<'_>,
    ) -> Result<(), Error> {
        let Some(mut dump) = self.dump.take() else {
            return Ok(());
        };
        match dump.repeat_line {
            Some(line) => dump.packer.fail(line, Cause::Repeat, context, sink),
            None => dump.packer.cut(context, sink),
        }
    }
}

impl Dump {
    /// Whether the row is of this dump: the next one, or one soon after it in the middle of a packet.
    fn takes(&self, row: &Row) -> bool {
        let gap = row.address.wrapping_sub(self.previous.end());
        let is_mid_packet = !row.address.wrapping_sub(self.packer.base()).is_multiple_of(SLOT);
        row.order == self.previous.order
            && (gap == 0
                || gap < MAX_GAP && is_mid_packet && self.packer.base().is_multiple_of(SLOT))
    }

    fn read(
        &mut self,
        row: Row,
        line: u64,
        context: &mut Context,
        sink: &mut Sink<'_>,
    ) -> Result<(), Error> {
        let expected = self.previous.end();
        let found = row.address;
        if expected != found {
            self.packer.fail(line, Cause::AddressGap { expected, found }, context, sink)?;
        }
        // After a gap, the rest of the broken packet is passed over.
        let to_boundary = self.packer.base().wrapping_sub(row.address) % SLOT;
        let skipped = if self.packer.pending() == 0 { 2 * to_boundary as usize } else { 0 };
        self.packer.push(row.digits.get(skipped..).unwrap_or(""), line, context, sink)?;
        self.previous = row;
        Ok(())
    }

    /// Writes out a `*`, if there was one, now that its end is known.
    fn repeat_until(
        &mut self,
        end: u64,
        budget: &mut RepeatBudget,
        context: &mut Context,
        sink: &mut Sink<'_>,
    ) -> Result<(), Error> {
        let Some(line) = self.repeat_line.take() else {
            return Ok(());
        };
        let length = end.wrapping_sub(self.previous.end());
        if !length.is_multiple_of(self.previous.bytes()) || !budget.try_spend(length) {
            return self.packer.fail(line, Cause::Repeat, context, sink);
        }
        for _ in 0..length / self.previous.bytes() {
            let copy = Row { address: self.previous.end(), ..self.previous.clone() };
            self.read(copy, line, context, sink)?;
        }
        Ok(())
    }
}

/// Parses the row that starts in the current line, and moves to the last line that has its words.
fn unwrap_row(lines: &mut Lines<'_>) -> Option<Row> {
    let first = lines.text(0);
    let mut row = Row::parse(first);
    let is_whole = |row: &Row| !row.is_open || row.bytes().is_multiple_of(USUAL_ROW);
    if row.as_ref().map_or(!row::is_labelled(first), is_whole) || first.len() > MAX_PIECE {
        return row;
    }

    let mut text = first.to_owned();
    for _ in 1..MAX_PIECES {
        let next = lines.text(1);
        let starts_next_row =
            |row: &Row| Row::parse(next).is_some_and(|next| next.address == row.end());
        if next.len() > MAX_PIECE
            || row::is_labelled(next)
            || row.as_ref().is_some_and(starts_next_row)
        {
            break;
        }
        // The line may have been broken inside a word or between two: take whichever gives more bytes.
        let joined = [format!("{text}{next}"), format!("{text} {next}")]
            .into_iter()
            .filter_map(|text| Some((Row::parse(&text)?, text)))
            .max_by_key(|(row, _)| row.bytes())
            .filter(|(longer, _)| longer.bytes() > row.as_ref().map_or(0, Row::bytes));
        let Some((longer, longer_text)) = joined else {
            break;
        };
        lines.advance(1);
        text = longer_text;
        if is_whole(row.insert(longer)) {
            break;
        }
    }
    row
}
