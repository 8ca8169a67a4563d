//! Reads the records of buffered `printf`, by the formats in a code object's `amdhsa.printf`.

use std::collections::HashMap;
use std::ffi::CString;

use super::Output;
use super::error::ServiceError;
use super::format::{self, Arguments};

/// A code object's formats. One made of both languages is not read, since their records look alike.
pub(super) enum Formats {
    /// By id. An entry is `id:count:size:...:format`.
    OpenCl(HashMap<u64, OpenClFormat>),
    /// By hash. An entry is `0:0:hash,format`.
    Hip(HashMap<u64, Vec<u8>>),
}

pub(super) struct OpenClFormat {
    /// The bytes of each argument.
    sizes: Vec<usize>,
    format: Vec<u8>,
}

/// The first word of one of HIP's records.
#[bitfield_struct::bitfield(u32)]
struct Control {
    is_stderr: bool,
    has_constant_format: bool,
    #[bits(30)]
    len: usize,
}

const HIP_PREFIX: &[u8] = b"0:0:";

impl Formats {
    pub(super) fn parse(entries: &[CString]) -> Result<Self, ServiceError> {
        fn all<T>(
            entries: &[CString],
            parse: fn(&[u8]) -> Option<(u64, T)>,
        ) -> Result<HashMap<u64, T>, ServiceError> {
            let entries = entries.iter().map(CString::as_bytes);
            entries
                .map(|entry| parse(entry).ok_or_else(|| ServiceError::Entry(entry.into())))
                .collect()
        }
        if entries.iter().any(|entry| entry.as_bytes().starts_with(HIP_PREFIX)) {
            all(entries, hip_entry).map(Self::Hip)
        } else {
            all(entries, opencl_entry).map(Self::OpenCl)
        }
    }

    /// Gives `emit` the text of each record. Returns the size of the largest record that a kernel is
    /// known to be able to write.
    pub(super) fn print(
        &self,
        records: &[u8],
        mut emit: impl FnMut(Output<'_>) -> Result<(), ServiceError>,
    ) -> Result<usize, ServiceError> {
        let mut largest = match self {
            Self::OpenCl(formats) => {
                formats.values().map(|entry| record_len(&entry.sizes)).max().unwrap_or(0)
            }
            Self::Hip(_) => 0,
        };
        let mut offset = 0;
        while offset < records.len() {
            let len = self.print_record(records, offset, &mut emit)?;
            offset += len;
            largest = largest.max(len);
        }
        Ok(largest)
    }

    /// Gives its length, which is at least 4.
    fn print_record(
        &self,
        records: &[u8],
        offset: usize,
        emit: impl FnOnce(Output<'_>) -> Result<(), ServiceError>,
    ) -> Result<usize, ServiceError> {
        let truncated = || ServiceError::Truncated(offset);
        let missing = |id| ServiceError::NoSuchFormat { offset, id };
        let first = u32::from_le_bytes(*records[offset..].first_chunk().ok_or_else(truncated)?);
        let body = |len| records[offset..].get(4..len).ok_or_else(truncated);
        match self {
            Self::OpenCl(formats) => {
                let OpenClFormat { sizes, format } =
                    formats.get(&first.into()).ok_or(missing(first.into()))?;
                let len = record_len(sizes);
                let text = format::format(format, Arguments::Sized(body(len)?, sizes.iter()))?;
                emit(Output::Stdout(&text)).map(|()| len)
            }
            Self::Hip(formats) => {
                let control = Control(first);
                let mut rest = body(control.len())?;
                let format = if control.has_constant_format() {
                    let (hash, arguments) = rest.split_first_chunk().ok_or_else(truncated)?;
                    let hash = u64::from_le_bytes(*hash);
                    rest = arguments;
                    formats.get(&hash).ok_or(missing(hash))?
                } else {
                    format::take_string(&mut rest).ok_or_else(truncated)?
                };
                let text = format::format(format, Arguments::Words(rest))?;
                let output = if control.is_stderr() { Output::Stderr } else { Output::Stdout };
                emit(output(&text)).map(|()| control.len())
            }
        }
    }
}

fn record_len(sizes: &[usize]) -> usize {
    sizes.iter().copied().fold(4, usize::saturating_add)
}

/// Takes a number and the byte that ends it.
fn take_number(entry: &mut &[u8], radix: u32, end: u8) -> Option<u64> {
    let len = entry.iter().position(|&byte| byte == end)?;
    u64::from_str_radix(str::from_utf8(&entry.split_off(..=len)?[..len]).ok()?, radix).ok()
}

fn hip_entry(entry: &[u8]) -> Option<(u64, Vec<u8>)> {
    let mut rest = entry.strip_prefix(HIP_PREFIX)?;
    Some((take_number(&mut rest, 16, b',')?, rest.into()))
}

fn opencl_entry(mut entry: &[u8]) -> Option<(u64, OpenClFormat)> {
    let mut number = || take_number(&mut entry, 10, b':');
    let (id, count) = (number()?, number()?);
    let sizes = (0..count).map(|_| number()?.try_into().ok()).collect::<Option<_>>()?;
    Some((id, OpenClFormat { sizes, format: unescape(entry) }))
}

/// The compiler escapes these, but not a backslash itself.
fn unescape(mut escaped: &[u8]) -> Vec<u8> {
    let mut format = Vec::new();
    loop {
        let (byte, rest) = match escaped {
            [b'\\', b'7', b'2', rest @ ..] => (b':', rest),
            [b'\\', b'a', rest @ ..] => (0x07, rest),
            [b'\\', b'b', rest @ ..] => (0x08, rest),
            [b'\\', b'f', rest @ ..] => (0x0c, rest),
            [b'\\', b'n', rest @ ..] => (b'\n', rest),
            [b'\\', b'r', rest @ ..] => (b'\r', rest),
            [b'\\', b'v', rest @ ..] => (0x0b, rest),
            [byte, rest @ ..] => (*byte, rest),
            [] => return format,
        };
        format.push(byte);
        escaped = rest;
    }
}
