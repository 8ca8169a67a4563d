//! clang's compressed bundle: a header, and one zlib or zstd stream that expands to a bundle.

use std::io::{self, Read};

use flate2::bufread::ZlibDecoder;
use md5::{Digest, Md5};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};
use zerocopy::FromBytes;
use zerocopy::little_endian::{U16, U32, U64};

use super::{Container, clang_bundle};
use crate::code_object::format::Format;
use crate::code_object::{CodeObjectError, bounds};

/// How many more bytes a file's bundles may expand to, all together.
pub(super) struct Allowance {
    limit: u64,
    used: u64,
}

impl Allowance {
    const BASE: u64 = 256 << 20;
    const PER_BYTE: u64 = 256;

    pub(super) fn for_file(file: &[u8]) -> Self {
        let limit = (file.len() as u64).saturating_mul(Self::PER_BYTE).saturating_add(Self::BASE);
        Self { limit, used: 0 }
    }

    fn take(&mut self, size: u64) -> Result<(), CodeObjectError> {
        self.used = self.used.saturating_add(size);
        if self.used > self.limit {
            return Err(CodeObjectError::TooLarge { size: self.used, limit: self.limit });
        }
        Ok(())
    }
}

#[derive(FromBytes)]
#[repr(C)]
struct Prefix {
    _magic: [u8; 4],
    version: U16,
    method: U16,
}

/// The first 8 bytes of the expanded bundle's MD5.
type Hash = [u8; 8];

enum Method {
    Zlib,
    Zstd,
}

struct Header {
    method: Method,
    /// With the header's own. Version 1 does not state it.
    total_size: Option<u64>,
    expanded_size: u64,
    hash: Hash,
    size: u64,
}

impl Header {
    fn read(bytes: &[u8]) -> Result<Self, CodeObjectError> {
        let prefix: Prefix = bounds::read(bytes, 0)?;
        let method = match prefix.method.get() {
            0 => Method::Zlib,
            1 => Method::Zstd,
            _ => return Err(CodeObjectError::CompressedBundle),
        };
        let narrow = |offset| bounds::read(bytes, offset).map(|size: U32| u64::from(size.get()));
        let wide = |offset| bounds::read(bytes, offset).map(U64::get);
        let (total_size, expanded_size, hash_offset) = match prefix.version.get() {
            1 => (None, narrow(8)?, 12),
            2 => (Some(narrow(8)?), narrow(12)?, 16),
            3 => (Some(wide(8)?), wide(16)?, 24),
            _ => return Err(CodeObjectError::CompressedBundle),
        };
        let hash = bounds::read(bytes, hash_offset)?;
        Ok(Self {
            method,
            total_size,
            expanded_size,
            hash,
            size: hash_offset + size_of::<Hash>() as u64,
        })
    }
}

/// The compressed bundle that starts `bytes`, and its size there.
pub(super) fn read(
    bytes: &[u8],
    allowance: &mut Allowance,
) -> Result<(Container<'static>, usize), CodeObjectError> {
    let damaged = |how: &str| CodeObjectError::malformed(format!("a compressed bundle {how}"));
    let header = Header::read(bytes)?;
    let whole = bounds::part(bytes, 0, header.total_size.unwrap_or(bytes.len() as u64))?;
    let mut stream =
        whole.get(header.size as usize..).ok_or_else(|| damaged("ends within its header"))?;
    allowance.take(header.expanded_size)?;

    let expanded = expand(&header, &mut stream)
        .map_err(|cause| damaged(&format!("cannot be expanded: {cause}")))?;
    if expanded.len() as u64 != header.expanded_size {
        return Err(damaged("does not expand to the size that it states"));
    }
    // A zstd stream from clang has no checksum of its own.
    if !Md5::digest(&expanded).starts_with(&header.hash) {
        return Err(damaged("does not match its hash"));
    }
    if Format::of(&expanded) != Ok(Format::Bundle) {
        return Err(damaged("holds no bundle"));
    }
    let (Container { images, .. }, size) = clang_bundle::read(&expanded)
        .map_err(|cause| damaged(&format!("holds a damaged bundle: {cause}")))?;
    if expanded[size..].iter().any(|&byte| byte != 0) {
        return Err(damaged("holds more than one bundle"));
    }
    // What the stream leaves over is read as padding, or as the next container.
    Ok((Container { bytes: expanded.into(), images }, whole.len() - stream.len()))
}

/// Stops soon after it has passed the stated size, and leaves `stream` at what follows.
fn expand(header: &Header, stream: &mut &[u8]) -> io::Result<Vec<u8>> {
    let most = header.expanded_size + 1;
    let mut expanded = Vec::new();
    expanded.try_reserve_exact(usize::try_from(most).map_err(io::Error::other)?)?;
    match header.method {
        Method::Zlib => ZlibDecoder::new(stream).take(most).read_to_end(&mut expanded)?,
        Method::Zstd => expand_zstd(stream, most, &mut expanded)?,
    };
    Ok(expanded)
}

/// The streaming decoder is of no use here: it fills a whole window before it gives a byte.
fn expand_zstd(stream: &mut &[u8], most: u64, expanded: &mut Vec<u8>) -> io::Result<usize> {
    /// clang's window is the whole bundle. No level of zstd otherwise picks more than this.
    const USUAL_WINDOW: u64 = 128 << 20;

    let mut decoder = FrameDecoder::new();
    decoder.set_max_window_size(most.max(USUAL_WINDOW));
    decoder.init(&mut *stream).map_err(io::Error::other)?;
    let enough = BlockDecodingStrategy::UptoBytes(most as usize);
    let is_whole = decoder.decode_blocks(stream, enough).map_err(io::Error::other)?;
    if is_whole { decoder.collect_to_writer(expanded) } else { Ok(0) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_is_not_read_far_past_the_size_that_its_header_states() {
        // Format 1, zstd, 10 bytes, and any hash.
        let mut bundle = [&b"CCOB\x01\0\x01\0\x0a\0\0\0"[..], &[0; 8]].concat();
        // A frame with a window of 128 MiB, 8 runs of 128 KiB, and a block of the reserved type.
        bundle.extend(b"\x28\xb5\x2f\xfd\0\x88");
        bundle.extend(b"\x02\0\x10x".repeat(8));
        bundle.extend(b"\x07\0\0");
        let error = read(&bundle, &mut Allowance::for_file(&bundle)).err().unwrap().to_string();
        assert!(error.contains("does not expand to the size that it states"), "{error}");
    }
}
