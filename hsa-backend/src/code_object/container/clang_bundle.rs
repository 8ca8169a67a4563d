//! clang's offload bundle: a magic string, a count, a table of entries, and then their bytes.

use zerocopy::FromBytes;
use zerocopy::little_endian::U64;

use super::{Container, Image, id_text, is_for_the_host};
use crate::code_object::format::BUNDLE_MAGIC;
use crate::code_object::{CodeObjectError, bounds};

/// A real bundle has one for each target. Compressed, millions would fit in a small file.
const MAX_ENTRIES: u64 = 65_536;

/// The entry's id follows it.
#[derive(FromBytes)]
#[repr(C)]
struct EntryHeader {
    offset: U64,
    size: U64,
    id_length: U64,
}

/// The bundle that starts `bytes`, and its size.
pub(super) fn read(bytes: &[u8]) -> Result<(Container<'_>, usize), CodeObjectError> {
    let mut position = BUNDLE_MAGIC.len() as u64;
    let count: U64 = bounds::read(bytes, position)?;
    position += size_of::<U64>() as u64;
    if count.get() > MAX_ENTRIES {
        let reason = format!("a bundle has {count} entries, above the limit of {MAX_ENTRIES}");
        return Err(CodeObjectError::malformed(reason));
    }

    let mut images = Vec::new();
    for _ in 0..count.get() {
        let entry: EntryHeader = bounds::read(bytes, position)?;
        position += size_of::<EntryHeader>() as u64;
        let id = id_text(bounds::part(bytes, position, entry.id_length.get())?)?;
        position += entry.id_length.get();
        if entry.size != 0 {
            let range = bounds::range(bytes, entry.offset.get(), entry.size.get())?;
            images.push(Image { id, range });
        }
    }
    let ranges = images.iter().map(|image| image.range.clone());
    bounds::check_disjoint(ranges.clone(), "the bundle's entries")?;
    // A bundle states no size of its own.
    let size = ranges.map(|range| range.end).fold(position as usize, usize::max);
    images.retain(|image| !is_for_the_host(&image.id));
    Ok((Container { bytes: bytes[..size].into(), images }, size))
}
