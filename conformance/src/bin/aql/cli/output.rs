//! An output whose reader may leave early.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::time::Instant;

/// Discards what is written once the reader, such as `head`, has closed the pipe. The command can
/// then finish its work, and exit with the status that the work earns.
pub(crate) struct Output<W> {
    writer: W,
    closed_at: Option<Instant>,
}

pub(crate) type Stdout = BufWriter<Output<io::StdoutLock<'static>>>;

/// Standard output, buffered. Flush it before returning, since dropping it hides errors.
pub(crate) fn stdout() -> Stdout {
    BufWriter::with_capacity(1 << 16, Output::new(io::stdout().lock()))
}

impl<W: Write> Output<W> {
    pub(crate) fn new(writer: W) -> Self {
        Self { writer, closed_at: None }
    }

    /// When a write found that the reader had gone.
    pub(crate) fn closed_at(&self) -> Option<Instant> {
        self.closed_at
    }

    fn unless_closed<T>(
        &mut self,
        operation: impl FnOnce(&mut W) -> io::Result<T>,
    ) -> Option<io::Result<T>> {
        if self.closed_at.is_some() {
            return None;
        }
        match operation(&mut self.writer) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                self.closed_at = Some(Instant::now());
                None
            }
            result => Some(result),
        }
    }
}

impl<W: Write> Write for Output<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unless_closed(|writer| writer.write(bytes)).unwrap_or(Ok(bytes.len()))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.unless_closed(W::flush).unwrap_or(Ok(()))
    }
}
