//! Finds the parts of an AMDGPU ELF file.

use std::collections::HashMap;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym, SymbolTable};

use super::{CodeObjectError, Version, bounds};

const EM_HSAIL: [u16; 2] = [0xaf5a, 0xaf5b];
const ELFOSABI_AMDGPU_HSA: u8 = 64;
const NT_AMDGPU_METADATA: u32 = 32;

type Sections<'a> = SectionTable<'a, FileHeader64<LE>>;

pub(super) struct Elf<'a> {
    pub version: Version,
    pub flags: u32,
    pub loaded_size: u64,
    /// The MessagePack of each metadata note.
    pub metadata: Vec<&'a [u8]>,
    pub function_sizes: HashMap<&'a [u8], u64>,
}

impl<'a> Elf<'a> {
    pub(super) fn parse(file: &'a [u8]) -> Result<Self, CodeObjectError> {
        let version = Identity::read(file)?.version()?;
        let header = header(file)?;
        if header.e_type(LE) == elf::ET_REL {
            return Err(CodeObjectError::NotLinked);
        }
        let sections = sections(header, file)?;
        let loaded_size = loaded_size(header, file)?;

        let metadata = metadata_notes(&sections, file).map_err(CodeObjectError::malformed)?;
        if metadata.is_empty() {
            return Err(CodeObjectError::malformed("it has no AMDGPU metadata note"));
        }
        let function_sizes = function_sizes(&sections, file)?;
        Ok(Self { version, flags: header.e_flags(LE), loaded_size, metadata, function_sizes })
    }
}

/// The fields that lie at the same offsets in every class of ELF file.
pub(super) struct Identity {
    class: u8,
    byte_order: u8,
    os_abi: u8,
    abi_version: u8,
    machine: u16,
}

impl Identity {
    pub(super) fn read(file: &[u8]) -> Result<Self, CodeObjectError> {
        let header = bounds::part(file, 0, size_of::<FileHeader64<LE>>() as u64)?;
        Ok(Self {
            class: header[4],
            byte_order: header[5],
            os_abi: header[7],
            abi_version: header[8],
            machine: u16::from_le_bytes([header[18], header[19]]),
        })
    }

    pub(super) fn is_64_bit_little_endian(&self) -> bool {
        self.class == elf::ELFCLASS64 && self.byte_order == elf::ELFDATA2LSB
    }

    pub(super) fn foreign(&self) -> CodeObjectError {
        CodeObjectError::ForeignElf { machine: self.machine, os_abi: self.os_abi }
    }

    fn version(&self) -> Result<Version, CodeObjectError> {
        if EM_HSAIL.contains(&self.machine) {
            return Err(CodeObjectError::Brig);
        }
        if self.machine != elf::EM_AMDGPU || self.os_abi != ELFOSABI_AMDGPU_HSA {
            return Err(self.foreign());
        }
        match u32::from(self.abi_version) + 2 {
            3 => Ok(Version::V3),
            4 => Ok(Version::V4),
            5 => Ok(Version::V5),
            6 => Ok(Version::V6),
            version => Err(CodeObjectError::UnsupportedVersion { version }),
        }
    }
}

/// Whether an ELF file is device code itself, and not a host's file that may hold some.
pub(super) fn is_for_a_gpu(file: &[u8]) -> Result<bool, CodeObjectError> {
    let machine = Identity::read(file)?.machine;
    Ok(machine == elf::EM_AMDGPU || EM_HSAIL.contains(&machine))
}

pub(super) fn header(file: &[u8]) -> Result<&FileHeader64<LE>, CodeObjectError> {
    FileHeader64::parse(file).map_err(CodeObjectError::malformed)
}

/// The sections, which all lie within the file and share no bytes.
pub(super) fn sections<'a>(
    header: &FileHeader64<LE>,
    file: &'a [u8],
) -> Result<Sections<'a>, CodeObjectError> {
    let table_size = u64::from(header.e_shnum(LE)) * u64::from(header.e_shentsize(LE));
    bounds::range(file, header.e_shoff(LE), table_size)?;
    let sections = header.sections(LE, file).map_err(CodeObjectError::malformed)?;
    let ranges = sections
        .iter()
        .filter(|section| section.sh_type(LE) != elf::SHT_NULL)
        .filter_map(|section| section.file_range(LE))
        .map(|(offset, size)| bounds::range(file, offset, size));
    bounds::check_disjoint(ranges.collect::<Result<Vec<_>, _>>()?, "its sections")?;
    Ok(sections)
}

/// The runtime's loader sizes its memory by the last segment, and copies each without checking.
fn loaded_size(header: &FileHeader64<LE>, file: &[u8]) -> Result<u64, CodeObjectError> {
    let mut loaded = 0;
    for segment in header.program_headers(LE, file).map_err(CodeObjectError::malformed)? {
        let start = segment.p_vaddr.get(LE);
        let in_file = segment.p_filesz.get(LE);
        bounds::range(file, segment.p_offset.get(LE), in_file)?;
        if segment.p_type.get(LE) == elf::PT_LOAD {
            let in_memory = segment.p_memsz.get(LE);
            let end =
                start.checked_add(in_memory).filter(|_| start >= loaded && in_file <= in_memory);
            loaded = end.ok_or_else(|| {
                CodeObjectError::malformed("its segments overlap or are out of order")
            })?;
        }
    }
    Ok(loaded)
}

fn metadata_notes<'a>(sections: &Sections<'a>, file: &'a [u8]) -> object::Result<Vec<&'a [u8]>> {
    let mut metadata = Vec::new();
    for section in sections.iter() {
        let Some(mut notes) = section.notes(LE, file)? else {
            continue;
        };
        while let Some(note) = notes.next()? {
            if note.name() == b"AMDGPU" && note.n_type(LE) == NT_AMDGPU_METADATA {
                metadata.push(note.desc());
            }
        }
    }
    Ok(metadata)
}

/// Assembly often gives a function no size. It then runs to the next one, or to its section's end.
fn function_sizes<'a>(
    sections: &Sections<'a>,
    file: &'a [u8],
) -> Result<HashMap<&'a [u8], u64>, CodeObjectError> {
    let mut sizes = HashMap::new();
    for kind in [elf::SHT_DYNSYM, elf::SHT_SYMTAB] {
        let symbols = sections.symbols(LE, file, kind).map_err(CodeObjectError::malformed)?;
        let functions = symbols.enumerate().filter(|(_, symbol)| match symbol.st_type() {
            elf::STT_NOTYPE => !symbol.is_local() && !symbol.is_undefined(LE),
            kind => kind == elf::STT_FUNC,
        });
        let mut functions: Vec<_> = functions.collect();
        functions.sort_by_key(|(_, symbol)| symbol.st_value(LE));

        let mut names = Names { symbols: &symbols, bytes_left: file.len() };
        for &(index, symbol) in &functions {
            let name = names.of(symbol)?;
            let start = symbol.st_value(LE);
            let distance_to_next = || {
                let section = symbols.symbol_section(LE, symbol, index).ok()??;
                let section = sections.section(section).ok()?;
                let end = section.sh_addr(LE).saturating_add(section.sh_size(LE));
                let next = functions.partition_point(|(_, other)| other.st_value(LE) <= start);
                let next = functions.get(next).map_or(end, |(_, next)| next.st_value(LE));
                next.min(end).checked_sub(start)
            };
            let stated = Some(symbol.st_size(LE)).filter(|&size| size != 0);
            sizes.extend(stated.or_else(distance_to_next).map(|size| (name, size)));
        }
    }
    Ok(sizes)
}

/// A global variable of a code object.
#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub symbol: String,
    /// From the start of the loaded code object.
    pub offset: u64,
    pub size: u64,
}

/// Leaves out kernel descriptors, and the marker that HIP gives each source file.
pub(super) fn variables(file: &[u8]) -> Result<Vec<Variable>, CodeObjectError> {
    let sections = sections(header(file)?, file)?;
    let symbols =
        sections.symbols(LE, file, elf::SHT_DYNSYM).map_err(CodeObjectError::malformed)?;
    let mut names = Names { symbols: &symbols, bytes_left: file.len() };
    let mut variables = Vec::new();
    for symbol in
        symbols.iter().filter(|it| it.st_type() == elf::STT_OBJECT && !it.is_undefined(LE))
    {
        let name = names.of(symbol)?;
        if !name.ends_with(b".kd") && !name.starts_with(b"__hip_cuid_") {
            let (offset, size) = (symbol.st_value(LE), symbol.st_size(LE));
            variables.push(Variable { symbol: String::from_utf8_lossy(name).into(), offset, size });
        }
    }
    Ok(variables)
}

/// Reads the names of symbols. Linkers let them share bytes, but never so many that they add up to
/// more than the file.
struct Names<'table, 'a> {
    symbols: &'table SymbolTable<'a, FileHeader64<LE>>,
    bytes_left: usize,
}

impl<'a> Names<'_, 'a> {
    fn of(&mut self, symbol: &elf::Sym64<LE>) -> Result<&'a [u8], CodeObjectError> {
        let name = self.symbols.symbol_name(LE, symbol).map_err(CodeObjectError::malformed)?;
        self.bytes_left = (self.bytes_left.checked_sub(name.len()))
            .ok_or_else(|| CodeObjectError::malformed("the names of its symbols overlap"))?;
        Ok(name)
    }
}
