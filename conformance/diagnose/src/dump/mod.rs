//! Finds packets in ring dumps, hex dumps and logs.
//!
//! The input is read once, in bounded memory. Messages quote only numbers and the names of fields from it.

mod binary;
mod event;
mod examine;
pub(crate) mod format;
mod hex;
pub(crate) mod lines;
pub(crate) mod log;
pub(crate) mod prefix;

use std::io::{self, BufReader, Read};

pub use self::event::{Cause, Doubt, Event, FieldNames, Found, Position, Problem};
pub use self::examine::{Agent, Remark, examine};
pub use self::format::{Encoding, Format, Hint, UnknownEncoding};
use self::lines::Lines;
pub use self::lines::MAX_LINE;

const BUFFER_SIZE: usize = 1 << 16;

/// Why [`read`] stopped before the end of its input.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input could not be read.
    #[error(transparent)]
    Input(io::Error),
    /// The handler of events failed.
    #[error(transparent)]
    Handler(io::Error),
}

/// Passes each packet in `input`, and each reason why one could not be read, to `handler`.
///
/// There is always at least one packet or one problem that is an error.
pub fn read(input: impl Read, handler: impl FnMut(Event) -> io::Result<()>) -> Result<(), Error> {
    read_as(input, None, handler).map(drop)
}

/// Like [`read`], but in the given format. If `format` is `None`, the first 4 KiB decide it, and a
/// [`Hint`] is returned if that choice looks wrong.
pub fn read_as(
    input: impl Read,
    format: Option<Format>,
    mut handler: impl FnMut(Event) -> io::Result<()>,
) -> Result<Option<Hint>, Error> {
    let (sample, rest) = format::sample(input).map_err(Error::Input)?;
    let input = sample.as_slice().chain(rest);

    let mut sink = Sink { handler: &mut handler, packets: 0, errors: 0 };
    if sample.is_empty() {
        return sink.problem(Position::Offset(0), Cause::Empty).map(|()| None);
    }
    if let (None, Some(kind)) = (format, format::foreign_kind(&sample)) {
        return sink.problem(Position::Offset(0), Cause::Foreign { kind }).map(|()| None);
    }
    match format.unwrap_or_else(|| Format::of(&sample)) {
        Format::Binary => binary::read(BufReader::with_capacity(BUFFER_SIZE, input), &mut sink)?,
        Format::Text(encoding) => read_text(Lines::new(input, encoding), &mut sink)?,
    }
    Ok(Hint::of(&sample, sink.packets).filter(|_| format.is_none()))
}

fn read_text(mut lines: Lines<'_>, sink: &mut Sink<'_>) -> Result<(), Error> {
    let mut hex = hex::Reader::default();
    while let Some(line) = lines.get(0) {
        if line.is_too_long {
            sink.problem(Position::Line(line.number), Cause::LineTooLong)?;
        }
        if log::has_record(&mut lines) {
            hex.enter_log(sink)?;
            log::read(&mut lines, sink)?;
        } else {
            hex.read(&mut lines, sink)?;
        }
        lines.advance(1);
    }
    let last_line = lines.finish().map_err(Error::Input)?;
    hex.finish(sink)?;
    if sink.is_silent() {
        sink.problem(Position::Line(last_line), Cause::NoPacket)?;
    }
    Ok(())
}

/// Where the readers send what they find.
struct Sink<'a> {
    handler: &'a mut dyn FnMut(Event) -> io::Result<()>,
    packets: u64,
    errors: u64,
}

impl Sink<'_> {
    fn packet(&mut self, found: Found) -> Result<(), Error> {
        self.packets += 1;
        (self.handler)(Event::Packet(found)).map_err(Error::Handler)
    }

    fn problem(&mut self, position: Position, cause: Cause) -> Result<(), Error> {
        let problem = Problem { position, cause };
        self.errors += u64::from(problem.severity() == aql_core::Severity::Error);
        (self.handler)(Event::Problem(problem)).map_err(Error::Handler)
    }

    fn is_silent(&self) -> bool {
        self.packets == 0 && self.errors == 0
    }
}
