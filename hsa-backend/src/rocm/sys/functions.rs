//! ROCr's functions. All of them are in ROCm 5.2 and later.

use std::ffi::{c_char, c_void};

use libloading::Library;

use super::types::{
    Agent, Allocator, Code, DispatchTime, EventCallback, Executable, Isa, LoadedCode, PointerInfo,
    Pool, Queue, QueueCallback, Reader, Region, Signal, Symbol, Visitor,
};

macro_rules! functions {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        /// The functions of one loaded runtime.
        pub(in crate::rocm) struct Api {
            $(pub(in crate::rocm) $name: unsafe extern "C" fn($($parameter: $type),*) $(-> $result)?,)*
        }

        impl Api {
            /// Looks every function up, or names the first that is missing.
            ///
            /// # Safety
            ///
            /// `library` must be an HSA runtime, and stay loaded while the result is used.
            pub(in crate::rocm) unsafe fn resolve(library: &Library) -> Result<Self, &'static str> {
                Ok(Self {$(
                    // SAFETY: in an HSA runtime the function has this signature.
                    $name: *unsafe { library.get(stringify!($name)) }.map_err(|_| stringify!($name))?,
                )*})
            }
        }

        /// Each function's name, and what `$describe::<F>()` gives for its type.
        #[cfg(test)]
        macro_rules! signatures {
            ($describe:ident) => {
                [$((stringify!($name), $describe::<unsafe extern "C" fn($($type),*) $(-> $result)?>())),*]
            };
        }
        #[cfg(test)]
        pub(super) use signatures;
    };
}

functions! {
    fn hsa_init() -> Code;
    fn hsa_system_get_info(attribute: u32, value: *mut c_void) -> Code;
    fn hsa_system_get_major_extension_table(extension: u16, major: u16, bytes: usize, table: *mut c_void) -> Code;
    fn hsa_amd_register_system_event_handler(callback: EventCallback, data: *mut c_void) -> Code;

    fn hsa_iterate_agents(visit: Visitor<Agent>, data: *mut c_void) -> Code;
    fn hsa_agent_get_info(agent: Agent, attribute: u32, value: *mut c_void) -> Code;
    fn hsa_agent_iterate_isas(agent: Agent, visit: Visitor<Isa>, data: *mut c_void) -> Code;
    fn hsa_isa_get_info_alt(isa: Isa, attribute: u32, value: *mut c_void) -> Code;

    fn hsa_agent_iterate_regions(agent: Agent, visit: Visitor<Region>, data: *mut c_void) -> Code;
    fn hsa_region_get_info(region: Region, attribute: u32, value: *mut c_void) -> Code;
    fn hsa_amd_agent_iterate_memory_pools(agent: Agent, visit: Visitor<Pool>, data: *mut c_void) -> Code;
    fn hsa_amd_memory_pool_get_info(pool: Pool, attribute: u32, value: *mut c_void) -> Code;
    fn hsa_amd_agent_memory_pool_get_info(agent: Agent, pool: Pool, attribute: u32, value: *mut c_void) -> Code;
    fn hsa_amd_memory_pool_allocate(pool: Pool, bytes: usize, flags: u32, address: *mut *mut c_void) -> Code;
    fn hsa_amd_memory_pool_free(address: *mut c_void) -> Code;
    fn hsa_amd_agents_allow_access(count: u32, agents: *const Agent, flags: *const u32, address: *const c_void) -> Code;
    fn hsa_amd_memory_lock(host: *mut c_void, bytes: usize, agents: *mut Agent, count: i32, address: *mut *mut c_void) -> Code;
    fn hsa_amd_memory_unlock(host: *mut c_void) -> Code;
    fn hsa_amd_memory_async_copy(to: *mut c_void, to_agent: Agent, from: *const c_void, from_agent: Agent, bytes: usize, count: u32, dependencies: *const Signal, done: Signal) -> Code;
    fn hsa_amd_pointer_info(address: *const c_void, info: *mut PointerInfo, allocate: Option<Allocator>, count: *mut u32, agents: *mut *mut Agent) -> Code;

    fn hsa_amd_signal_create(value: i64, count: u32, consumers: *const Agent, attributes: u64, signal: *mut Signal) -> Code;
    fn hsa_signal_destroy(signal: Signal) -> Code;
    fn hsa_signal_load_scacquire(signal: Signal) -> i64;
    fn hsa_signal_store_screlease(signal: Signal, value: i64);
    fn hsa_signal_add_scacq_screl(signal: Signal, amount: i64);
    fn hsa_signal_wait_scacquire(signal: Signal, condition: u32, operand: i64, ticks: u64, state: u32) -> i64;
    fn hsa_signal_cas_scacq_screl(signal: Signal, expected: i64, value: i64) -> i64;

    fn hsa_queue_create(agent: Agent, size: u32, kind: u32, callback: QueueCallback, data: *mut c_void, private_bytes: u32, group_bytes: u32, queue: *mut *mut Queue) -> Code;
    fn hsa_soft_queue_create(region: Region, size: u32, kind: u32, features: u32, doorbell: Signal, queue: *mut *mut Queue) -> Code;
    fn hsa_queue_inactivate(queue: *mut Queue) -> Code;
    fn hsa_queue_destroy(queue: *mut Queue) -> Code;
    fn hsa_queue_load_read_index_scacquire(queue: *const Queue) -> u64;
    fn hsa_queue_load_write_index_scacquire(queue: *const Queue) -> u64;
    fn hsa_queue_load_write_index_relaxed(queue: *const Queue) -> u64;
    fn hsa_queue_store_read_index_screlease(queue: *const Queue, index: u64);
    fn hsa_queue_store_write_index_screlease(queue: *const Queue, index: u64);
    fn hsa_queue_add_write_index_scacq_screl(queue: *const Queue, amount: u64) -> u64;
    fn hsa_queue_cas_write_index_scacq_screl(queue: *const Queue, expected: u64, index: u64) -> u64;
    fn hsa_queue_cas_write_index_relaxed(queue: *const Queue, expected: u64, index: u64) -> u64;
    fn hsa_amd_queue_set_priority(queue: *mut Queue, priority: u32) -> Code;
    fn hsa_amd_queue_cu_set_mask(queue: *const Queue, bits: u32, mask: *const u32) -> Code;
    fn hsa_amd_profiling_set_profiler_enabled(queue: *mut Queue, enable: i32) -> Code;
    fn hsa_amd_profiling_get_dispatch_time(agent: Agent, signal: Signal, time: *mut DispatchTime) -> Code;

    fn hsa_code_object_reader_create_from_memory(code: *const c_void, bytes: usize, reader: *mut Reader) -> Code;
    fn hsa_code_object_reader_destroy(reader: Reader) -> Code;
    fn hsa_executable_create_alt(profile: u32, rounding: u32, options: *const c_char, executable: *mut Executable) -> Code;
    fn hsa_executable_load_agent_code_object(executable: Executable, agent: Agent, reader: Reader, options: *const c_char, loaded: *mut LoadedCode) -> Code;
    fn hsa_executable_freeze(executable: Executable, options: *const c_char) -> Code;
    fn hsa_executable_destroy(executable: Executable) -> Code;
    fn hsa_executable_get_symbol_by_name(executable: Executable, name: *const c_char, agent: *const Agent, symbol: *mut Symbol) -> Code;
    fn hsa_executable_symbol_get_info(symbol: Symbol, attribute: u32, value: *mut c_void) -> Code;
}
