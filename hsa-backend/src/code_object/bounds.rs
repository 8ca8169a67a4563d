//! Following the offsets and sizes that a file states, none of which can be trusted.

use std::ops::Range;

use zerocopy::FromBytes;

use super::CodeObjectError;

/// Where a part of `file` lies, given what one of its headers says.
pub(super) fn range(file: &[u8], offset: u64, size: u64) -> Result<Range<usize>, CodeObjectError> {
    let length = file.len() as u64;
    let needed = offset.saturating_add(size);
    if needed > length {
        return Err(CodeObjectError::Truncated { length, needed });
    }
    Ok(offset as usize..needed as usize)
}

pub(super) fn part(file: &[u8], offset: u64, size: u64) -> Result<&[u8], CodeObjectError> {
    Ok(&file[range(file, offset, size)?])
}

/// The structure at `offset`.
pub(super) fn read<T: FromBytes>(file: &[u8], offset: u64) -> Result<T, CodeObjectError> {
    let bytes = part(file, offset, size_of::<T>() as u64)?;
    Ok(T::read_from_bytes(bytes).expect("the part has the size of the structure"))
}

/// Refuses `parts` that share bytes, since reading each could cost far more than the file's size.
pub(super) fn check_disjoint(
    parts: impl IntoIterator<Item = Range<usize>>,
    what: &str,
) -> Result<(), CodeObjectError> {
    let mut parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    parts.sort_unstable_by_key(|part| part.start);
    if parts.is_sorted_by(|before, after| before.end <= after.start) {
        Ok(())
    } else {
        Err(CodeObjectError::malformed(format!("{what} overlap")))
    }
}
