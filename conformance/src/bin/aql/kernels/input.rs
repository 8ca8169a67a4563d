//! Getting at a file's bytes without holding a large one in memory.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::ops::Deref;
use std::path::Path;

use hsa_backend::code_object::{Bundles, CodeObjectError};
use memmap2::Mmap;

use crate::cli::stdin_as_file;

pub(super) const STANDARD_INPUT: &str = "-";

/// A file up to this size is read, so that it does no harm if a build rewrites it meanwhile.
const MAX_READ: u64 = 16 << 20;
/// A pipe has to be held in memory.
const MAX_PIPED: u64 = 2 << 30;

pub(crate) type FileBytes = Box<dyn Deref<Target = [u8]>>;

pub(crate) fn name(path: &Path) -> Cow<'_, str> {
    if path == STANDARD_INPUT { "standard input".into() } else { path.to_string_lossy() }
}

pub(crate) fn read(path: &Path) -> io::Result<FileBytes> {
    let file = if path == STANDARD_INPUT { stdin_as_file()? } else { File::open(path)? };
    if file.is_terminal() {
        return Err(io::Error::other("it is a terminal; name a file, or pipe one in"));
    }
    let metadata = file.metadata()?;
    if metadata.is_file() && metadata.len() > MAX_READ {
        // SAFETY: nothing in this process writes to the file. Like the dynamic loader, we rely on
        // other processes to replace a library and not to rewrite it in place.
        return Ok(Box::new(unsafe { Mmap::map(&file) }?));
    }

    // The start is enough to refuse a stream of another kind, which may be an endless one.
    let mut bytes = Vec::new();
    (&file).take(64).read_to_end(&mut bytes)?;
    if !matches!(Bundles::new(&bytes), Err(CodeObjectError::UnknownFormat)) {
        file.take(MAX_PIPED).read_to_end(&mut bytes)?;
    }
    if bytes.len() as u64 > MAX_PIPED {
        let limit = MAX_PIPED >> 30;
        return Err(io::Error::other(format!("a pipe may bring {limit} GiB; save it as a file")));
    }
    Ok(Box::new(bytes))
}
