//! Copying bytes to and from memory that an agent may be changing.
//!
//! Every access is a whole atomic word, so a race gives mixed bytes and never undefined behaviour.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::Error;

/// Checks that `len` bytes from `offset` lie within `size`.
#[inline]
pub(crate) fn check(offset: usize, len: usize, size: usize) -> Result<(), Error> {
    match offset.checked_add(len) {
        Some(end) if end <= size => Ok(()),
        _ => Err(Error::OutOfBounds { offset, len, size }),
    }
}

/// Refuses host memory that is not made of whole words, since a write to its first or last word
/// would touch bytes outside it.
pub(crate) fn from_bytes(bytes: NonNull<[u8]>) -> Result<NonNull<[AtomicU32]>, Error> {
    check_whole(bytes.addr().get(), bytes.len())?;
    Ok(NonNull::slice_from_raw_parts(bytes.cast(), bytes.len() / 4))
}

pub(crate) fn check_whole(address: usize, len: usize) -> Result<(), Error> {
    let is_whole = len > 0 && address.is_multiple_of(4) && len.is_multiple_of(4);
    if is_whole { Ok(()) } else { Err(Error::Misaligned { address, len }) }
}

/// The words that hold `len` bytes from `offset`, each with its bytes that are in that range and
/// their position in it.
fn pieces(
    words: &[AtomicU32],
    offset: usize,
    len: usize,
) -> impl Iterator<Item = (&AtomicU32, Range<usize>, Range<usize>)> {
    let end = offset + len;
    (offset / 4..end.div_ceil(4)).map(move |index| {
        let from = offset.max(index * 4);
        let to = end.min(index * 4 + 4);
        (&words[index], from - index * 4..to - index * 4, from - offset..to - offset)
    })
}

pub(crate) fn write(words: &[AtomicU32], offset: usize, bytes: &[u8]) -> Result<(), Error> {
    check(offset, bytes.len(), size_of_val(words))?;
    if let ((whole, []), 0) = (bytes.as_chunks(), offset % 4) {
        for (word, value) in words[offset / 4..].iter().zip(whole) {
            word.store(u32::from_ne_bytes(*value), Relaxed);
        }
        return Ok(());
    }
    for (word, inner, outer) in pieces(words, offset, bytes.len()) {
        word.update(Relaxed, Relaxed, |old| {
            let mut value = old.to_ne_bytes();
            value[inner.clone()].copy_from_slice(&bytes[outer.clone()]);
            u32::from_ne_bytes(value)
        });
    }
    Ok(())
}

pub(crate) fn read(words: &[AtomicU32], offset: usize, bytes: &mut [u8]) -> Result<(), Error> {
    check(offset, bytes.len(), size_of_val(words))?;
    if let ((whole, []), 0) = (bytes.as_chunks_mut(), offset % 4) {
        for (word, value) in words[offset / 4..].iter().zip(whole) {
            *value = word.load(Relaxed).to_ne_bytes();
        }
        return Ok(());
    }
    for (word, inner, outer) in pieces(words, offset, bytes.len()) {
        bytes[outer].copy_from_slice(&word.load(Relaxed).to_ne_bytes()[inner]);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_range_touches_only_its_own_bytes() {
        for offset in 0..=12 {
            for len in 0..=12 - offset {
                let words = [u32::MAX; 3].map(AtomicU32::new);
                let bytes: Vec<u8> = (0..len as u8).collect();
                write(&words, offset, &bytes).unwrap();

                let mut expected = [0xFF; 12];
                let mut all = [0; 12];
                let mut back = vec![0; len];
                expected[offset..offset + len].copy_from_slice(&bytes);
                read(&words, 0, &mut all).unwrap();
                read(&words, offset, &mut back).unwrap();
                assert_eq!((all, back), (expected, bytes));
            }
        }
    }

    #[test]
    fn a_range_past_the_end_is_refused() {
        let words = [AtomicU32::new(0)];
        assert!(matches!(write(&words, 1, &[0; 4]), Err(Error::OutOfBounds { .. })));
        assert!(matches!(read(&words, usize::MAX, &mut [0]), Err(Error::OutOfBounds { .. })));
    }
}
