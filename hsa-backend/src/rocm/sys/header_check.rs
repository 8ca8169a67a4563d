//! Compiles every signature, constant and layout of this module against ROCr's own headers.

use std::ffi::{c_char, c_void};
use std::io::Write;
use std::mem::offset_of;
use std::process::{Command, Stdio};

use super::functions::signatures;
use super::types::*;
use super::values;

/// Names that ROCm 5.2 lacks. The backend copes when a runtime refuses them.
const NEWER: &[&str] = &[
    "HSA_AMD_AGENT_INFO_DRIVER_UID",
    "HSA_AMD_AGENT_INFO_MEMORY_AVAIL",
    "HSA_AMD_GPU_HW_EXCEPTION_EVENT",
    "HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG",
    "HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR",
];

trait CType {
    /// In C an enum is compatible with `uint32_t` if it has that width and no negative value.
    fn c_type() -> String;
}

fn c_type<T: CType>() -> String {
    T::c_type()
}

macro_rules! c_types {
    ($($rust:ty = $c:expr,)*) => {$(
        impl CType for $rust {
            fn c_type() -> String {
                $c.into()
            }
        }
    )*};
}

c_types! {
    () = "void",
    c_void = "void",
    bool = "bool",
    c_char = "char",
    u16 = "uint16_t",
    i32 = "int",
    u32 = "uint32_t",
    i64 = "int64_t",
    u64 = "uint64_t",
    usize = "size_t",
    Agent = "hsa_agent_t",
    Executable = "hsa_executable_t",
    Isa = "hsa_isa_t",
    LoadedCode = "hsa_loaded_code_object_t",
    Pool = "hsa_amd_memory_pool_t",
    Reader = "hsa_code_object_reader_t",
    Region = "hsa_region_t",
    Signal = "hsa_signal_t",
    Symbol = "hsa_executable_symbol_t",
    DispatchTime = "hsa_amd_profiling_dispatch_time_t",
    Event = "hsa_amd_event_t",
    Link = "hsa_amd_memory_pool_link_info_t",
    PointerInfo = "hsa_amd_pointer_info_t",
    Queue = "hsa_queue_t",
    Option<Allocator> = Allocator::c_type(),
}

impl<T: CType> CType for *const T {
    fn c_type() -> String {
        T::c_type() + " const*"
    }
}

impl<T: CType> CType for *mut T {
    fn c_type() -> String {
        T::c_type() + "*"
    }
}

macro_rules! function_types {
    ($($first:ident $($rest:ident)*)?) => {
        impl<R: CType, $($first: CType, $($rest: CType),*)?> CType
            for unsafe extern "C" fn($($first, $($rest),*)?) -> R
        {
            fn c_type() -> String {
                let parameters: &[String] = &[$($first::c_type(), $($rest::c_type()),*)?];
                format!("__typeof__({} (*)({}))", R::c_type(), parameters.join(", "))
            }
        }
        $(function_types!($($rest)*);)?
    };
}
function_types!(A B C D E F G H);

macro_rules! offsets {
    ($($type:ty { $($field:ident = $c:literal),* })*) => {
        [$($(format!("offsetof({}, {}) == {}", <$type>::c_type(), $c, offset_of!($type, $field))),*),*]
    };
}

#[test]
#[ignore = "needs a C compiler, and ROCr's include folder in ROCR_INCLUDE"]
fn bindings_match_the_headers() {
    let include = std::env::var("ROCR_INCLUDE").expect("ROCR_INCLUDE names ROCr's include folder");
    let mut source = format!("#include \"{include}/hsa/hsa_ext_amd.h\"\n");
    let mut check = |fact: String| source += &format!("_Static_assert({fact}, \"{fact}\");\n");

    for (name, signature) in signatures!(c_type) {
        check(format!("__builtin_types_compatible_p(__typeof__(&{name}), {signature})"));
    }
    for fact in offsets! {
        DispatchTime { start = "start", end = "end" }
        Event {
            kind = "event_type",
            agent = "memory_fault.agent",
            address = "memory_fault.virtual_address",
            reasons = "memory_fault.fault_reason_mask"
        }
        Link { atomics_64 = "atomic_support_64bit", distance = "numa_distance" }
        PointerInfo {
            kind = "type",
            agent_address = "agentBaseAddress",
            host_address = "hostBaseAddress",
            bytes = "sizeInBytes",
            owner = "agentOwner"
        }
    } {
        check(fact);
    }
    check(format!("sizeof({}) == {}", Link::c_type(), size_of::<Link>()));
    check(format!("sizeof({}) == {}", DispatchTime::c_type(), size_of::<DispatchTime>()));
    for (name, value) in values::ALL {
        let since = if NEWER.contains(name) { 6 } else { 0 };
        source += &format!(
            "#if HSA_AMD_INTERFACE_VERSION_MINOR >= {since}\n_Static_assert({name} == {value}, \"{name}\");\n#endif\n"
        );
    }

    let mut compiler = Command::new("cc")
        .args(["-std=gnu11", "-fsyntax-only", "-xc", "-"])
        .stdin(Stdio::piped())
        .spawn()
        .expect("cc runs");
    compiler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    assert!(
        compiler.wait().unwrap().success(),
        "the bindings differ from the headers in {include}"
    );
}
