//! Finds the parts of an AMDGPU ELF file.

use std::collections::HashMap;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader, Sym};

use super::error::part;
use super::{CodeObjectError, Version};

const EM_HSAIL: [u16; 2] = [0xaf5a, 0xaf5b];
const ELFOSABI_AMDGPU_HSA: u8 = 64;
const NT_AMDGPU_METADATA: u32 = 32;

pub(super) struct Elf<'a> {
    pub version: Version,
    pub flags: u32,
    /// The MessagePack of each metadata note.
    pub metadata: Vec<&'a [u8]>,
    pub function_sizes: HashMap<&'a [u8], u64>,
}

impl<'a> Elf<'a> {
    pub(super) fn parse(file: &'a [u8]) -> Result<Self, CodeObjectError> {
        let version = identify(file)?;
        let header = FileHeader64::<LE>::parse(file).map_err(CodeObjectError::malformed)?;
        if header.e_type(LE) == elf::ET_REL {
            return Err(CodeObjectError::NotLinked);
        }
        let table_size = u64::from(header.e_shnum(LE)) * u64::from(header.e_shentsize(LE));
        part(file, header.e_shoff(LE), table_size)?;
        check_segments(header, file)?;

        let (flags, metadata, function_sizes) = (header.e_flags(LE), Vec::new(), HashMap::new());
        let mut elf = Self { version, flags, metadata, function_sizes };
        elf.read_sections(header, file).map_err(CodeObjectError::malformed)?;
        if elf.metadata.is_empty() {
            return Err(CodeObjectError::malformed("it has no AMDGPU metadata note"));
        }
        if elf.metadata.iter().map(|note| note.len()).sum::<usize>() > file.len() {
            return Err(CodeObjectError::malformed("its metadata notes overlap"));
        }
        Ok(elf)
    }

    fn read_sections(&mut self, header: &FileHeader64<LE>, file: &'a [u8]) -> object::Result<()> {
        let sections = header.sections(LE, file)?;
        for section in sections.iter() {
            let Some(mut notes) = section.notes(LE, file)? else {
                continue;
            };
            while let Some(note) = notes.next()? {
                if note.name() == b"AMDGPU" && note.n_type(LE) == NT_AMDGPU_METADATA {
                    self.metadata.push(note.desc());
                }
            }
        }
        for kind in [elf::SHT_SYMTAB, elf::SHT_DYNSYM] {
            let symbols = sections.symbols(LE, file, kind)?;
            for symbol in symbols.iter().filter(|symbol| symbol.st_type() == elf::STT_FUNC) {
                self.function_sizes.insert(symbols.symbol_name(LE, symbol)?, symbol.st_size(LE));
            }
        }
        Ok(())
    }
}

/// The runtime's loader sizes its memory by the last segment, and copies each without checking.
fn check_segments(header: &FileHeader64<LE>, file: &[u8]) -> Result<(), CodeObjectError> {
    let mut loaded = 0;
    for segment in header.program_headers(LE, file).map_err(CodeObjectError::malformed)? {
        let (start, in_file) = (segment.p_vaddr.get(LE), segment.p_filesz.get(LE));
        part(file, segment.p_offset.get(LE), in_file)?;
        if segment.p_type.get(LE) == elf::PT_LOAD {
            let in_memory = segment.p_memsz.get(LE);
            let end =
                start.checked_add(in_memory).filter(|_| start >= loaded && in_file <= in_memory);
            loaded = end.ok_or_else(|| {
                CodeObjectError::malformed("its segments overlap or are out of order")
            })?;
        }
    }
    Ok(())
}

/// Checks the fields that lie at the same offsets in every class of ELF file.
fn identify(file: &[u8]) -> Result<Version, CodeObjectError> {
    let header = part(file, 0, size_of::<FileHeader64<LE>>() as u64)?;
    let (os_abi, abi_version) = (header[7], header[8]);
    let machine = u16::from_le_bytes([header[18], header[19]]);
    if EM_HSAIL.contains(&machine) {
        return Err(CodeObjectError::Brig);
    }
    if machine != elf::EM_AMDGPU || os_abi != ELFOSABI_AMDGPU_HSA {
        return Err(CodeObjectError::ForeignElf { machine, os_abi });
    }
    match u32::from(abi_version) + 2 {
        3 => Ok(Version::V3),
        4 => Ok(Version::V4),
        5 => Ok(Version::V5),
        6 => Ok(Version::V6),
        version => Err(CodeObjectError::UnsupportedVersion { version }),
    }
}
