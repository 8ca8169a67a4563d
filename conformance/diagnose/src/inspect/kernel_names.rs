//! Names kernels from their loaded code objects.
//!
//! ROCr loads a code object's ELF header and dynamic symbols in front of its kernel descriptors. So
//! no file is needed, nor the buffer from which the code was loaded, which may be gone.

use std::collections::HashMap;
use std::ffi::CStr;
use std::ops::Range;
use std::sync::Arc;

use aql_core::{Decoded, KernelObject, PacketId};
use object::elf::{self, Dyn64, FileHeader64, ProgramHeader64, Sym64};
use object::{LittleEndian as LE, Pod};

use super::PendingPacket;
use super::address_space::{AddressSpace, PAGE_BYTES};
use crate::demangle::demangle;

/// The most pages that are read for all names together: 128 MiB.
const MAX_PAGES: u64 = 1 << 15;
const MAX_NAME_BYTES: u64 = 16 << 10;

pub(super) struct KernelNames<'a> {
    space: &'a AddressSpace<'a>,
    pages_left: u64,
    /// For each symbol of the code objects read so far, the addresses from its name to the end of
    /// the string table.
    symbols: HashMap<KernelObject, Range<u64>>,
    names: HashMap<KernelObject, Option<Arc<str>>>,
}

impl<'a> KernelNames<'a> {
    pub(super) fn new(space: &'a AddressSpace<'a>) -> Self {
        Self { space, pages_left: MAX_PAGES, symbols: HashMap::new(), names: HashMap::new() }
    }

    /// Gives a packet the name of its kernel.
    pub(super) fn label(&mut self, (id, packet): (PacketId, Decoded)) -> PendingPacket {
        let kernel = match packet {
            Decoded::KernelDispatch(dispatch) => self.name(dispatch.kernel_object()),
            Decoded::ExtendedDispatch(dispatch) => self.name(dispatch.kernel_object()),
            _ => None,
        };
        PendingPacket { id, packet, kernel }
    }

    /// The demangled name. ROCr's own copy kernels have none.
    pub(super) fn name(&mut self, kernel: KernelObject) -> Option<Arc<str>> {
        if let Some(name) = self.names.get(&kernel) {
            return name.clone();
        }
        let name = self.read_name(kernel);
        self.names.insert(kernel, name.clone());
        name
    }

    fn read_name(&mut self, kernel: KernelObject) -> Option<Arc<str>> {
        if !self.symbols.contains_key(&kernel) {
            let base = self.find_elf_header(kernel)?;
            self.load_symbols(base)?;
        }
        let Range { start, end } = *self.symbols.get(&kernel)?;
        let bytes = self.read::<u8>(start, (end - start).min(MAX_NAME_BYTES))?;
        let symbol = CStr::from_bytes_until_nul(&bytes).ok()?.to_string_lossy();
        Some(demangle(symbol.strip_suffix(".kd")?).into())
    }

    fn find_elf_header(&mut self, kernel: KernelObject) -> Option<u64> {
        let first_page = self.space.mapping_at(kernel.get())?.range.start / PAGE_BYTES;
        for page in (first_page..=kernel.get() / PAGE_BYTES).rev() {
            let address = page * PAGE_BYTES;
            if self.read::<u8>(address, elf::ELFMAG.len() as u64)? == elf::ELFMAG {
                return Some(address);
            }
        }
        None
    }

    fn load_symbols(&mut self, base: u64) -> Option<()> {
        let header = self.read::<FileHeader64<LE>>(base, 1)?.pop()?;
        let segments = base.checked_add(header.e_phoff.get(LE))?;
        let segments = self.read::<ProgramHeader64<LE>>(segments, header.e_phnum.get(LE).into())?;
        let dynamic = segments.iter().find(|segment| segment.p_type.get(LE) == elf::PT_DYNAMIC)?;
        let entries = self.read::<Dyn64<LE>>(
            base.checked_add(dynamic.p_vaddr.get(LE))?,
            dynamic.p_filesz.get(LE) / size_of::<Dyn64<LE>>() as u64,
        )?;
        let value_of = |tag: u32| {
            let entry = entries.iter().find(|entry| entry.d_tag.get(LE) == u64::from(tag))?;
            Some(entry.d_val.get(LE))
        };

        let table = base.checked_add(value_of(elf::DT_SYMTAB)?)?;
        let strings = base.checked_add(value_of(elf::DT_STRTAB)?)?;
        let strings_end = strings.checked_add(value_of(elf::DT_STRSZ)?)?;
        // No entry gives the number of symbols. The linker puts them before the hash tables and
        // the strings, so they end where the first of those starts.
        let table_end = [elf::DT_HASH, elf::DT_GNU_HASH, elf::DT_STRTAB]
            .into_iter()
            .filter_map(|tag| base.checked_add(value_of(tag)?))
            .filter(|&start| start > table)
            .min()?;
        let count = (table_end - table) / size_of::<Sym64<LE>>() as u64;
        for symbol in self.read::<Sym64<LE>>(table, count)? {
            let name = strings.saturating_add(symbol.st_name.get(LE).into())..strings_end;
            if symbol.st_type() == elf::STT_OBJECT && !name.is_empty() {
                let address = base.wrapping_add(symbol.st_value.get(LE));
                self.symbols.insert(KernelObject::new(address), name);
            }
        }
        Some(())
    }

    /// Reads `count` values, if the limit allows.
    fn read<T: Pod>(&mut self, address: u64, count: u64) -> Option<Vec<T>> {
        let len = count.checked_mul(size_of::<T>() as u64)?;
        self.pages_left = self.pages_left.checked_sub(len.div_ceil(PAGE_BYTES))?;
        let bytes = self.space.read_bytes(address, len)?;
        object::slice_from_all_bytes(&bytes).ok().map(<[T]>::to_vec)
    }
}
