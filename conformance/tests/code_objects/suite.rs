//! The twins and the prebuilt code objects agree, for every processor.

use std::convert::Infallible;
use std::mem::offset_of;

use aql_core::KernelObject;
use aql_core::kernarg::ArgKind;
use aql_kernels::args::*;
use aql_kernels::{Kernel, processors};
use object::LittleEndian as LE;
use object::elf::{FileHeader64, PT_LOAD, SHT_DYNSYM};
use object::read::elf::{FileHeader, ProgramHeader, Sym};

use crate::{parsed, prebuilt};

/// The offset of each explicit argument, and then their end.
fn offsets(kernel: Kernel) -> Vec<usize> {
    macro_rules! of {
        ($type:ty: $($field:ident),*) => { vec![$(offset_of!($type, $field),)* size_of::<$type>()] };
    }
    match kernel {
        Kernel::Nop | Kernel::Trap => vec![0],
        Kernel::Fill => of!(Fill: cells, count, row, plane),
        Kernel::Echo => {
            let values = (offset_of!(Echo, values)..=size_of::<Echo>()).step_by(8);
            [offset_of!(Echo, out)].into_iter().chain(values).collect()
        }
        Kernel::Copy => of!(CopyWords: to, from, count),
        Kernel::VectorAdd => of!(VectorAdd: a, b, sum, count),
        Kernel::Spin => of!(Spin: flag, status, timeout_ms),
        Kernel::SignalWait => of!(SignalWait: signal, value, status, timeout_ms),
        Kernel::SignalAdd => of!(SignalAdd: signal, amount),
        Kernel::Lds => of!(Lds: intact, dynamic, dynamic_words, seed),
        Kernel::ScratchSmall | Kernel::ScratchMedium | Kernel::ScratchLarge => {
            of!(Scratch: intact, seed)
        }
        _ => panic!("{kernel:?} is missing here"),
    }
}

#[test]
fn twins_read_their_arguments_where_the_metadata_has_them() {
    for code in processors().map(parsed) {
        assert_eq!(code.kernels().len(), Kernel::ALL.len());
        for &kernel in Kernel::ALL {
            let args =
                code.kernel(kernel.name()).unwrap().args.iter().filter(|arg| !arg.kind.is_hidden());
            let end = args.clone().next_back().map_or(0, |arg| arg.offset + arg.size);
            let stated: Vec<_> =
                args.map(|arg| arg.offset).chain([end]).map(|at| at as usize).collect();
            assert_eq!(stated, offsets(kernel), "{kernel:?} for {}", code.target());
        }
    }
}

#[test]
fn echo_reads_its_hidden_arguments_where_the_metadata_has_them() {
    for code in processors().map(parsed) {
        let mut checked = 0;
        for arg in &code.kernel("echo").unwrap().args {
            let offset = match arg.kind {
                ArgKind::HiddenBlockCount(axis) => {
                    offset_of!(Hidden, block_count) + 4 * axis.index()
                }
                ArgKind::HiddenGroupSize(axis) => offset_of!(Hidden, group_size) + 2 * axis.index(),
                ArgKind::HiddenRemainder(axis) => offset_of!(Hidden, remainder) + 2 * axis.index(),
                ArgKind::HiddenGlobalOffset(axis) => {
                    offset_of!(Hidden, global_offset) + 8 * axis.index()
                }
                ArgKind::HiddenGridDims => offset_of!(Hidden, grid_dims),
                _ => continue,
            };
            assert_eq!(
                arg.offset as usize,
                size_of::<Echo>() + offset,
                "{} for {}",
                arg.kind,
                code.target()
            );
            checked += 1;
        }
        assert_eq!(checked, 13);
    }
}

#[test]
fn the_compiler_kept_the_segments_and_allows_partial_workgroups() {
    for code in processors().map(parsed) {
        assert!(!code.target().as_str().contains(':'), "{} fixes a feature", code.target());
        for &kernel in Kernel::ALL {
            let info = code.kernel(kernel.name()).unwrap();
            let private = 4 * kernel.scratch_words();
            assert!((private..=private + 16).contains(&info.private_size), "{info:?}");
            assert_eq!(
                info.group_size,
                if kernel == Kernel::Lds { 4 * Lds::FIXED_WORDS } else { 0 }
            );
            assert_eq!(info.max_workgroup_size, if private > 0 { 64 } else { 1024 });
            assert!(
                !info.uniform_workgroups && !info.dynamic_stack && info.code_size > 0,
                "{info:?}"
            );
        }
    }
}

#[test]
fn each_kernel_is_recognised_once_loaded() {
    for file in processors().map(prebuilt) {
        let elf = FileHeader64::<LE>::parse(file).unwrap();
        let mut image = vec![0; 1 << 16];
        for segment in
            elf.program_headers(LE, file).unwrap().iter().filter(|s| s.p_type(LE) == PT_LOAD)
        {
            let bytes = segment.data(LE, file).unwrap();
            image[segment.p_vaddr(LE) as usize..][..bytes.len()].copy_from_slice(bytes);
        }
        let recognize = |descriptor| {
            Kernel::recognize(KernelObject::new(descriptor), |address, bytes| {
                bytes.copy_from_slice(&image[address.get() as usize..][..bytes.len()]);
                Ok::<_, Infallible>(())
            })
        };

        let symbols = elf.sections(LE, file).unwrap().symbols(LE, file, SHT_DYNSYM).unwrap();
        for &kernel in Kernel::ALL {
            let name = format!("{}.kd", kernel.name());
            let symbol = symbols
                .iter()
                .find(|symbol| symbols.symbol_name(LE, symbol) == Ok(name.as_bytes()));
            assert_eq!(recognize(symbol.unwrap().st_value(LE)), Ok(Some(kernel)));
        }
        assert_eq!(recognize(0xf000), Ok(None));
    }
}
