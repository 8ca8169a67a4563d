//! Lays a code object out in memory, as a runtime's loader does.

use std::collections::HashMap;

use aql_core::{DeviceAddress, KernelObject};
use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};

/// A damaged size must not exhaust the host's memory.
const MAX_BYTES: u64 = 1 << 30;
const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_RELATIVE64: u32 = 13;

/// Why a code object cannot be loaded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it all")]
pub enum ImageError {
    #[error("the code object is malformed: {0}")]
    Malformed(String),
    #[error("the code object takes {0} bytes of memory, and the limit is 1 GiB")]
    TooLarge(u64),
    #[error("the code object uses {0:?}, which it does not define")]
    Undefined(String),
    #[error("the code object has a relocation of type {0}, which is not supported")]
    Relocation(u32),
}

fn malformed(why: impl ToString) -> ImageError {
    ImageError::Malformed(why.to_string())
}

/// The code, descriptors and variables of a linked code object.
#[derive(Clone, Debug)]
pub struct Image {
    bytes: Vec<u8>,
    /// Where the image holds an address, and the offset in the image that it is to point to.
    pointers: Vec<(usize, u64)>,
    symbols: HashMap<String, u64>,
}

impl Image {
    /// Reads an AMDGPU ELF file.
    pub fn parse(file: &[u8]) -> Result<Self, ImageError> {
        let header = FileHeader64::<LE>::parse(file).map_err(malformed)?;
        let mut bytes = Vec::new();
        let segments = header.program_headers(LE, file).map_err(malformed)?;
        for segment in segments.iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD) {
            let start = segment.p_vaddr(LE);
            let end = start.saturating_add(segment.p_memsz(LE));
            let data = segment.data(LE, file).map_err(|()| malformed("a segment is cut short"))?;
            if end > MAX_BYTES {
                return Err(ImageError::TooLarge(end));
            } else if start < bytes.len() as u64 || data.len() as u64 > end - start {
                return Err(malformed("its segments overlap or are out of order"));
            }
            bytes.resize(end as usize, 0);
            bytes[start as usize..][..data.len()].copy_from_slice(data);
        }

        let sections = header.sections(LE, file).map_err(malformed)?;
        let table = sections.symbols(LE, file, elf::SHT_DYNSYM).map_err(malformed)?;
        // Names may share bytes, but a file in which many do would take quadratic time.
        let mut name_bytes = 0;
        let mut name = |symbol| {
            let name = table.symbol_name(LE, symbol).map_err(malformed)?;
            name_bytes += name.len();
            if name_bytes > file.len() {
                return Err(malformed("the names of its symbols overlap"));
            }
            Ok(String::from_utf8_lossy(name).into_owned())
        };
        let symbols = (table.iter().filter(|symbol| !symbol.is_undefined(LE)))
            .map(|symbol| Ok((name(symbol)?, symbol.st_value(LE))))
            .collect::<Result<_, _>>()?;

        let mut pointers = Vec::new();
        // A linker may keep relocations that it has already applied. Those are not loaded.
        let is_loaded = |flags: u64| flags & u64::from(elf::SHF_ALLOC) != 0;
        for section in sections.iter().filter(|section| is_loaded(section.sh_flags(LE))) {
            let relocations = section.rela(LE, file).map_err(malformed)?;
            for relocation in relocations.map_or(&[][..], |(relocations, _)| relocations) {
                // Sections that share their bytes would otherwise take quadratic time and memory.
                if pointers.len() == file.len() / size_of_val(relocation) {
                    return Err(malformed("its sections of relocations overlap"));
                }
                let start = match relocation.r_type(LE, false) {
                    R_AMDGPU_RELATIVE64 => 0,
                    R_AMDGPU_ABS64 => {
                        let index = object::SymbolIndex(relocation.r_sym(LE, false) as usize);
                        let symbol = table.symbol(index).map_err(malformed)?;
                        if symbol.is_undefined(LE) {
                            return Err(ImageError::Undefined(name(symbol)?));
                        }
                        symbol.st_value(LE)
                    }
                    other => return Err(ImageError::Relocation(other)),
                };
                let place = relocation.r_offset.get(LE);
                if place.saturating_add(8) > bytes.len() as u64 {
                    return Err(malformed("a relocation lies outside its segments"));
                }
                let target = start.wrapping_add_signed(relocation.r_addend.get(LE));
                pointers.push((place as usize, target));
            }
        }
        Ok(Self { bytes, pointers, symbols })
    }

    /// The bytes of memory that it takes.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// What that memory must hold, if it starts at `base`.
    pub fn bytes_at(&self, base: DeviceAddress) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        for &(place, target) in &self.pointers {
            bytes[place..][..8].copy_from_slice(&base.get().wrapping_add(target).to_le_bytes());
        }
        bytes
    }

    /// The kernel whose descriptor has this symbol, such as `saxpy.kd`, in an image at `base`.
    pub fn kernel_object(&self, base: DeviceAddress, symbol: &str) -> Option<KernelObject> {
        Some(KernelObject::new(base.get().wrapping_add(*self.symbols.get(symbol)?)))
    }
}
