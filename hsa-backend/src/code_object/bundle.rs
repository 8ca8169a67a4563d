//! Tells the kinds of file apart, and opens clang's offload bundles.

use super::CodeObjectError;
use super::error::part;

const ELF: &[u8] = b"\x7fELF";
const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_BUNDLE: &[u8] = b"CCOB";
const BRIG: &[u8] = b"HSA BRIG";

/// The ELF files in `file`: at least one.
pub(super) fn unpack(file: &[u8]) -> Result<Vec<&[u8]>, CodeObjectError> {
    // A file that ends within a magic number is a truncated one of that kind.
    let may_be = |magic: &[u8]| file.starts_with(magic) || magic.starts_with(file);
    if may_be(ELF) {
        Ok(vec![file])
    } else if may_be(BUNDLE) {
        gpu_entries(file)
    } else if file.starts_with(COMPRESSED_BUNDLE) {
        Err(CodeObjectError::CompressedBundle)
    } else if file.starts_with(BRIG) {
        Err(CodeObjectError::Brig)
    } else {
        Err(CodeObjectError::UnknownFormat)
    }
}

fn gpu_entries(file: &[u8]) -> Result<Vec<&[u8]>, CodeObjectError> {
    let mut header = Cursor { file, position: BUNDLE.len() as u64 };
    let (mut entries, mut total) = (Vec::new(), 0);
    for _ in 0..header.number()? {
        let (offset, size, id_length) = (header.number()?, header.number()?, header.number()?);
        let id = String::from_utf8_lossy(header.bytes(id_length)?);
        if size == 0 || !id.contains("-amdgcn-amd-amdhsa") {
            continue;
        }
        let entry = part(file, offset, size)?;
        if !entry.starts_with(ELF) {
            let reason =
                format!("bundle entry {id:?} is not machine code; build without -fgpu-rdc");
            return Err(CodeObjectError::malformed(reason));
        }
        // Each entry is copied, so overlapping ones could take far more memory than the file.
        total += entry.len();
        if total > file.len() {
            return Err(CodeObjectError::malformed("the bundle's entries overlap"));
        }
        entries.push(entry);
    }
    if entries.is_empty() { Err(CodeObjectError::EmptyBundle) } else { Ok(entries) }
}

struct Cursor<'a> {
    file: &'a [u8],
    position: u64,
}

impl<'a> Cursor<'a> {
    fn bytes(&mut self, length: u64) -> Result<&'a [u8], CodeObjectError> {
        let bytes = part(self.file, self.position, length)?;
        self.position += length;
        Ok(bytes)
    }

    fn number(&mut self) -> Result<u64, CodeObjectError> {
        let mut number = [0; 8];
        number.copy_from_slice(self.bytes(8)?);
        Ok(u64::from_le_bytes(number))
    }
}
