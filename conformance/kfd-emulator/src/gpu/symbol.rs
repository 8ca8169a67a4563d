//! Finds a loaded kernel's name. The runtime loads a code object's ELF header and dynamic symbols
//! along with its code.

use aql_core::KernelObject;
use object::LittleEndian as LE;
use object::elf::{self, Dyn64, FileHeader64, ProgramHeader64, Sym64};

use super::memory::{Access, PageTable};
use crate::allocation::PAGE_BYTES;

/// The kernel's name, or its address if it has none, as ROCr's own kernels do not.
pub(super) fn kernel_name(table: &PageTable, kernel: KernelObject) -> String {
    let name = symbol(table, kernel.get());
    name.map_or_else(|| format!("at {:#x}", kernel.get()), |name| name.escape_debug().to_string())
}

fn symbol(table: &PageTable, descriptor: u64) -> Option<String> {
    let first_page = table.allocation(descriptor, Access::Read).ok()?.range.start;
    let is_header = |&page: &u64| table.load(page, Access::Read) == Ok(elf::ELFMAG);
    let pages = (0..=(descriptor - first_page) / PAGE_BYTES as u64).rev();
    let base = pages.map(|page| first_page + page * PAGE_BYTES as u64).find(is_header)?;
    let image = Image { table, base };

    let header: FileHeader64<LE> = image.array(0).next()?;
    let dynamic = (image.array::<ProgramHeader64<LE>>(header.e_phoff.get(LE)))
        .take(header.e_phnum.get(LE).into())
        .find(|segment| segment.p_type.get(LE) == elf::PT_DYNAMIC)?;
    let offset_of = |tag: u32| {
        let entries = image.array::<Dyn64<LE>>(dynamic.p_vaddr.get(LE));
        let mut entries = entries.take_while(|entry| entry.d_tag.get(LE) != 0);
        entries.find(|entry| entry.d_tag.get(LE) == u64::from(tag)).map(|entry| entry.d_val.get(LE))
    };
    // The symbols come before their names.
    let (symbols, names) = (offset_of(elf::DT_SYMTAB)?, offset_of(elf::DT_STRTAB)?);
    let symbol = (image.array::<Sym64<LE>>(symbols))
        .take(names.checked_sub(symbols)? as usize / size_of::<Sym64<LE>>())
        .find(|symbol| symbol.st_value.get(LE) == descriptor - base)?;
    let bytes = image.array::<u8>(names.checked_add(symbol.st_name.get(LE).into())?);
    let name = String::from_utf8(bytes.take_while(|&byte| byte != 0).collect()).ok()?;
    name.strip_suffix(".kd").map(String::from)
}

struct Image<'a> {
    table: &'a PageTable,
    base: u64,
}

impl Image<'_> {
    /// The values from `offset` on, as far as memory is mapped.
    fn array<T: object::Pod>(&self, offset: u64) -> impl Iterator<Item = T> {
        (0..).map_while(move |index: u64| {
            let address =
                self.base.checked_add(offset)?.checked_add(index * size_of::<T>() as u64)?;
            let mut bytes = vec![0; size_of::<T>()];
            self.table.span(address, bytes.len(), Access::Read).ok()?.read(&mut bytes);
            object::from_bytes(&bytes).ok().map(|(value, _)| *value)
        })
    }
}
