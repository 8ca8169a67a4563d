//! LLVM's offload binary, which OpenMP uses: images, each with a table of strings that describe it.

use zerocopy::FromBytes;
use zerocopy::little_endian::{U16, U32, U64};

use super::{Container, Image, terminated_id_text};
use crate::code_object::{CodeObjectError, bounds};

#[derive(FromBytes)]
#[repr(C)]
struct Header {
    _magic: [u8; 4],
    version: U32,
    size: U64,
    entries_offset: U64,
    /// Version 1 has one entry, and states its size here.
    entry_count: U64,
}

#[derive(FromBytes)]
#[repr(C)]
struct Entry {
    _image_kind: U16,
    _producer: U16,
    flags: U32,
    strings_offset: U64,
    string_count: U64,
    image_offset: U64,
    image_size: U64,
}

impl Entry {
    const HAS_NO_IMAGE: u32 = 1;
}

/// The offload binary that starts `bytes`, and its size.
pub(super) fn read(bytes: &[u8]) -> Result<(Container<'_>, usize), CodeObjectError> {
    let header: Header = bounds::read(bytes, 0)?;
    // A string's record has the offsets of its key and value. Version 2 adds the value's length.
    let (entry_count, record_size) = match header.version.get() {
        1 => (1, 16),
        2 => (header.entry_count.get(), 24),
        version => return Err(CodeObjectError::OffloadBinaryVersion { version }),
    };
    let binary = bounds::part(bytes, 0, header.size.get().max(size_of::<Header>() as u64))?;
    let images =
        images(binary, header.entries_offset.get(), entry_count, record_size).map_err(|error| {
            match error {
                CodeObjectError::Truncated { .. } => {
                    CodeObjectError::malformed("an offload binary points past its own end")
                }
                other => other,
            }
        })?;
    Ok((Container { bytes: binary.into(), images }, binary.len()))
}

fn images(
    binary: &[u8],
    entries_offset: u64,
    entry_count: u64,
    record_size: usize,
) -> Result<Vec<Image>, CodeObjectError> {
    let table =
        |offset, count: u64, size| bounds::range(binary, offset, count.saturating_mul(size as u64));
    let mut parts = Vec::new();
    for offset in
        table(entries_offset, entry_count, size_of::<Entry>())?.step_by(size_of::<Entry>())
    {
        let entry: Entry = bounds::read(binary, offset as u64)?;
        if entry.flags.get() & Entry::HAS_NO_IMAGE == 0 && entry.image_size != 0 {
            let strings = table(entry.strings_offset.get(), entry.string_count.get(), record_size)?;
            let image = bounds::range(binary, entry.image_offset.get(), entry.image_size.get())?;
            parts.push([strings, image]);
        }
    }
    bounds::check_disjoint(parts.iter().flatten().cloned(), "the offload binary's entries")?;
    let named = parts.into_iter().map(|[strings, range]| {
        Ok(Image { id: id(binary, binary[strings].chunks_exact(record_size))?, range })
    });
    named.collect()
}

/// Names an image as a bundle would, from its `triple` and its `arch`.
fn id<'a>(
    binary: &[u8],
    records: impl Iterator<Item = &'a [u8]>,
) -> Result<String, CodeObjectError> {
    let from = |offset: U64| bounds::range(binary, offset.get(), 0).map(|at| &binary[at.start..]);
    let mut triple = &[][..];
    let mut arch = &[][..];
    for record in records {
        let [key, value]: [U64; 2] = bounds::read(record, 0)?;
        let key = from(key)?;
        if key.starts_with(b"triple\0") {
            triple = from(value)?;
        } else if key.starts_with(b"arch\0") {
            arch = from(value)?;
        }
    }
    let triple = terminated_id_text(triple)?;
    let environment = if triple.split('-').count() == 3 { "-" } else { "" };
    Ok(format!("{triple}{environment}-{}", terminated_id_text(arch)?))
}
