//! Packets as hex: bare digits or words, or the rows of xxd, hexdump and gdb.

mod addressed;
mod bare;
mod packer;
mod row;
mod shape;

use self::addressed::Addressed;
use self::bare::Bare;
use self::packer::Context;
use super::lines::Lines;
use super::{Error, Position, Sink};

#[derive(Debug, Default)]
pub(super) struct Reader {
    bare: Bare,
    addressed: Addressed,
    context: Context,
}

impl Reader {
    /// Reads the current line, and stays on the last line that it was wrapped over.
    pub(super) fn read(&mut self, lines: &mut Lines<'_>, sink: &mut Sink<'_>) -> Result<(), Error> {
        let Some(line) = lines.get(0).filter(|line| !line.text.is_empty() || line.is_too_long)
        else {
            return Ok(());
        };
        let number = line.number;
        let context = &mut self.context;
        // The rest of a broken word could pass for an offset.
        let is_continuation = self.bare.is_continued_by(&line.text);
        if !is_continuation && self.addressed.read(lines, context, sink)? {
            return self.bare.finish(context, sink);
        }
        let Some(line) = lines.get(0) else {
            return Ok(());
        };
        if self.bare.read(line, context, sink)? {
            return Ok(());
        }
        context.is_in_log = context.is_in_log || line.text.contains(" us: ");
        self.bare.finish(context, sink)?;
        // ROCclr lists a kernel's preloaded arguments as dwords, and there may be 16 of them.
        if line.text.contains("kernarg_preload=") {
            return Ok(());
        }
        bare::read_embedded(&line.text, Position::Line(number), sink)
    }

    /// Notes that the current line holds a log record.
    pub(super) fn enter_log(&mut self, sink: &mut Sink<'_>) -> Result<(), Error> {
        self.context.is_in_log = true;
        self.bare.finish(&mut self.context, sink)?;
        self.addressed.finish(&mut self.context, sink)
    }

    pub(super) fn finish(mut self, sink: &mut Sink<'_>) -> Result<(), Error> {
        self.bare.finish(&mut self.context, sink)?;
        self.addressed.finish(&mut self.context, sink)?;
        match self.context.best_fragment {
            Some((_, problem)) if sink.is_silent() => sink.problem(problem.position, problem.cause),
            _ => Ok(()),
        }
    }
}

/// The value of a lower-case hex digit.
fn nibble(digit: u8) -> u8 {
    if digit <= b'9' { digit - b'0' } else { digit - b'a' + 10 }
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
