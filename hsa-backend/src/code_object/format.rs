//! Tells the kinds of file apart by their first bytes.

use object::{archive, elf};

use super::CodeObjectError;

/// It also starts the names of the sections in which `-fgpu-rdc` puts device code.
pub(super) const BUNDLE_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

/// A kind of file that is machine code, or may hold some.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Elf,
    StaticLibrary,
    Bundle,
    CompressedBundle,
    OffloadBinary,
}

impl Format {
    const MAGIC: &[(&[u8], Result<Self, CodeObjectError>)] = &[
        (&elf::ELFMAG, Ok(Self::Elf)),
        (&archive::MAGIC, Ok(Self::StaticLibrary)),
        (BUNDLE_MAGIC, Ok(Self::Bundle)),
        (b"CCOB", Ok(Self::CompressedBundle)),
        (b"\x10\xff\x10\xad", Ok(Self::OffloadBinary)),
        (b"BC\xc0\xde", Err(CodeObjectError::Bitcode)),
        (b"\xde\xc0\x17\x0b", Err(CodeObjectError::Bitcode)),
        (b"\x03\x02\x23\x07", Err(CodeObjectError::SpirV)),
        (b"\x07\x23\x02\x03", Err(CodeObjectError::SpirV)),
        (b"KPAK", Err(CodeObjectError::KpackArchive)),
        (b"HSA BRIG", Err(CodeObjectError::Brig)),
    ];

    /// The format of `file`, or an error that says what else it is.
    pub(super) fn of(file: &[u8]) -> Result<Self, CodeObjectError> {
        // A file that ends within a magic number is a truncated one of that kind.
        let known = Self::MAGIC.iter().find(|(magic, format)| {
            file.starts_with(magic) || format.is_ok() && magic.starts_with(file)
        });
        known.map_or(Err(CodeObjectError::UnknownFormat), |(_, format)| format.clone())
    }
}
