//! Tells a binary ring dump from text, and reads one.

use std::io::Read;

use aql_core::Packet;
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

use super::{Cause, Error, Found, Position, Sink};

/// How much of the input decides its form.
pub(super) const SAMPLE_SIZE: u64 = 4096;

/// Files that are handed over by mistake. None starts with a packet type.
const FOREIGN: [(&[u8], &str); 7] = [
    (b"\x7fELF", "an ELF file, not a ring dump; for a code object, try aql kernels"),
    (b"\x1f\x8b\x08", "compressed with gzip; pipe it through zcat"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd; pipe it through zstdcat"),
    (b"\xfd7zXZ\0", "compressed with xz; pipe it through xzcat"),
    (b"PK\x03\x04", "a zip archive; unpack it first"),
    (b"\x89PNG", "an image, not text or a ring dump"),
    (b"%PDF-", "a PDF document, not text or a ring dump"),
];

pub(super) enum Form {
    Empty,
    Foreign(&'static str),
    Ring,
    /// With `None`, the encoding is UTF-8 unless a byte-order mark says otherwise.
    Text(Option<&'static Encoding>),
}

impl Form {
    pub(super) fn of(sample: &[u8]) -> Self {
        if sample.is_empty() {
            Self::Empty
        } else if let Some((_, kind)) = FOREIGN.iter().find(|(magic, _)| sample.starts_with(magic))
        {
            Self::Foreign(kind)
        } else if Encoding::for_bom(sample).is_some() {
            Self::Text(None)
        } else if is_wide_text(sample, u16::from_le_bytes) {
            Self::Text(Some(UTF_16LE))
        } else if is_wide_text(sample, u16::from_be_bytes) {
            Self::Text(Some(UTF_16BE))
        } else if has_packet_types(sample) || is_mostly_unprintable(sample) {
            Self::Ring
        } else {
            Self::Text(None)
        }
    }
}

fn is_printable(byte: u8) -> bool {
    byte.is_ascii_graphic() || byte.is_ascii_whitespace() || byte == b'\x1b'
}

fn is_wide_text(sample: &[u8], unit: fn([u8; 2]) -> u16) -> bool {
    let (pairs, _) = sample.as_chunks();
    let printable =
        pairs.iter().filter(|&&pair| u8::try_from(unit(pair)).is_ok_and(is_printable)).count();
    printable * 4 > pairs.len() * 3
}

/// Free slots may hold anything after their header, even text.
fn has_packet_types(sample: &[u8]) -> bool {
    sample.len() >= Packet::SIZE && sample.iter().step_by(Packet::SIZE).all(|&byte| byte <= 5)
}

fn is_mostly_unprintable(sample: &[u8]) -> bool {
    let control = sample.iter().filter(|&&byte| byte.is_ascii() && !is_printable(byte)).count();
    let not_utf8: usize = sample.utf8_chunks().map(|chunk| chunk.invalid().len()).sum();
    // Prose in an older encoding is not UTF-8 either.
    let is_prose = control == 0 && sample.contains(&b'\n');
    !is_prose && (control + not_utf8) * 4 > sample.len()
}

pub(super) fn read(mut input: impl Read, sink: &mut Sink<'_>) -> Result<(), Error> {
    let mut slot = Vec::with_capacity(Packet::SIZE);
    let mut offset = 0;
    loop {
        slot.clear();
        let bytes =
            (&mut input).take(Packet::SIZE as u64).read_to_end(&mut slot).map_err(Error::Input)?;
        match slot.first_chunk() {
            Some(&whole) => {
                sink.packet(Found::new(Packet::from_bytes(whole), Position::Offset(offset)))?;
            }
            None if bytes == 0 => return Ok(()),
            None => return sink.problem(Position::Offset(offset), Cause::CutShort { bytes }),
        }
        offset += Packet::SIZE as u64;
    }
}
