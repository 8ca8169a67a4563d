//! Whether the input is binary or text, and in which encoding.

use std::fmt;
use std::io::{self, Read};
use std::str::FromStr;

use aql_core::{Packet, PacketType};

/// How much of the input decides its format.
const SAMPLE_SIZE: u64 = 4096;

/// Files that are handed over by mistake. None starts with a packet type.
const FOREIGN: [(&[u8], &str); 7] = [
    (b"\x7fELF", "an ELF file, not a log or a ring dump; for a code object, try aql kernels"),
    (b"\x1f\x8b\x08", "compressed with gzip; pipe it through zcat"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd; pipe it through zstdcat"),
    (b"\xfd7zXZ\0", "compressed with xz; pipe it through xzcat"),
    (b"PK\x03\x04", "a zip archive; unpack it first"),
    (b"\x89PNG", "an image, not text or a ring dump"),
    (b"%PDF-", "a PDF document, not text or a ring dump"),
];

/// How to read the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Slots of 64 bytes, from offset 0.
    Binary,
    /// Hex and logs. A byte-order mark overrides the encoding.
    Text(Encoding),
}

impl Format {
    /// The format of input that starts with `sample`.
    ///
    /// The bytes `00 00` are in any real packet, and `01 00` is the header of a free slot. Text has
    /// neither.
    pub(crate) fn of(sample: &[u8]) -> Self {
        let is_binary = sample.array_windows().any(|pair| matches!(pair, [0 | 1, 0]));
        if is_binary && !has_bom(sample) { Self::Binary } else { Self::Text(Encoding::UTF_8) }
    }
}

/// Splits off the start of the input, which decides its format.
pub(crate) fn sample<R: Read>(mut input: R) -> io::Result<(Vec<u8>, io::Take<R>)> {
    let mut sample = Vec::new();
    (&mut input).take(SAMPLE_SIZE).read_to_end(&mut sample)?;
    // If the input has ended, reading again would make a terminal wait for a second Ctrl-D.
    let limit = if sample.len() as u64 == SAMPLE_SIZE { u64::MAX } else { 0 };
    Ok((sample, input.take(limit)))
}

/// What the input is, if it is a well-known kind of file that holds no packets.
pub(crate) fn foreign_kind(sample: &[u8]) -> Option<&'static str> {
    FOREIGN.iter().find(|(magic, _)| sample.starts_with(magic)).map(|&(_, kind)| kind)
}

fn has_bom(sample: &[u8]) -> bool {
    encoding_rs::Encoding::for_bom(sample).is_some()
}

/// An encoding of text. It is parsed from a name such as `utf-16le` or `shift_jis`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding(pub(super) &'static encoding_rs::Encoding);

impl Encoding {
    /// UTF-8, which also serves for ASCII.
    pub const UTF_8: Self = Self(encoding_rs::UTF_8);
}

impl FromStr for Encoding {
    type Err = UnknownEncoding;

    fn from_str(name: &str) -> Result<Self, UnknownEncoding> {
        let encoding = encoding_rs::Encoding::for_label_no_replacement(name.as_bytes());
        encoding.map(Self).ok_or(UnknownEncoding)
    }
}

/// The name is not one of the WHATWG Encoding Standard's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected the name of an encoding, such as utf-8, utf-16le, utf-16be or latin1")]
#[non_exhaustive]
pub struct UnknownEncoding;

/// A sign that the input is not in the format that it was taken for, and the option of `aql decode`
/// that states the other one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hint {
    /// It was read as binary, and some slots have no known packet type.
    MaybeText,
    /// It was read as UTF-8, and has zero bytes.
    MaybeUtf16,
    /// It was read as UTF-8, which it is not, and gave no packet.
    MaybeBinary,
}

impl Hint {
    /// For input that starts with `sample`, and gave `packets` in the format that it was taken for.
    pub(super) fn of(sample: &[u8], packets: u64) -> Option<Self> {
        if Format::of(sample) == Format::Binary {
            let is_type =
                |&byte| !matches!(PacketType::from_bits(byte), PacketType::Unknown { .. });
            (!sample.iter().step_by(Packet::SIZE).all(is_type)).then_some(Self::MaybeText)
        } else if has_bom(sample) {
            None
        } else if sample.contains(&0) {
            Some(Self::MaybeUtf16)
        } else {
            // The sample may end inside a character.
            let is_invalid = str::from_utf8(sample).is_err_and(|error| error.error_len().is_some());
            (packets == 0 && is_invalid).then_some(Self::MaybeBinary)
        }
    }
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::MaybeText => {
                "it has zero bytes, so it was read as binary; if it is text, pass --input-format text"
            }
            Self::MaybeUtf16 => {
                "it was read as UTF-8, without its zero bytes; if it is UTF-16, pass --encoding \
                 utf-16le or --encoding utf-16be"
            }
            Self::MaybeBinary => {
                "it was read as UTF-8, which it is not; pass --input-format binary for a ring dump, \
                 or --encoding for other text"
            }
        })
    }
}
