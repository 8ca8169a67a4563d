//! Loaded code.

use std::ffi::CString;
use std::ptr;

use aql_core::{DeviceAddress, KernelObject};

use super::device::Device;
use super::faults;
use super::sys::{self, check};
use super::vram::Purpose;
use crate::code_object::{CodeObject, KernelInfo, Version};
use crate::driver::DriverModule;
use crate::{AgentInfo, Error, Profile};

/// A handle of 0 has not been created yet.
#[derive(Debug)]
pub(super) struct RocmModule {
    device: &'static Device,
    executable: sys::Executable,
    reader: sys::Reader,
    /// The runtime and debuggers read this for as long as the executable lives.
    elf: Vec<u8>,
}

impl RocmModule {
    /// # Safety
    ///
    /// The loader trusts the code object.
    pub(super) unsafe fn load(device: &'static Device, code: &CodeObject) -> Result<Self, Error> {
        device.require_gpu("kernels")?;
        faults::check("loading code")?;
        let Device { api, info, .. } = device;
        let profile = if info.profile == Profile::Full {
            sys::HSA_PROFILE_FULL
        } else {
            sys::HSA_PROFILE_BASE
        };
        let rounding = sys::HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT;
        let loading = || {
            let advice =
                advice(code, info).map(|advice| format!(" ({advice})")).unwrap_or_default();
            format!(
                "loading a version {} code object into {}{advice}",
                code.version(),
                info.runtime
            )
        };

        let mut module = Self {
            device,
            executable: sys::Executable(0),
            reader: sys::Reader(0),
            elf: code.bytes().into(),
        };
        let Self { executable, reader, elf, .. } = &mut module;
        let guard = device.vram.lock_to_allocate(Purpose::Code, code.loaded_size())?;
        // SAFETY: each step uses what the one before it made, and `elf` outlives both handles.
        unsafe {
            check(
                (api.hsa_code_object_reader_create_from_memory)(
                    elf.as_ptr().cast(),
                    elf.len(),
                    reader,
                ),
                loading,
            )?;
            check(
                (api.hsa_executable_create_alt)(profile, rounding, ptr::null(), executable),
                loading,
            )?;
            let load = api.hsa_executable_load_agent_code_object;
            check(
                load(*executable, device.handle, *reader, ptr::null(), ptr::null_mut()),
                loading,
            )?;
            // Freezing copies the code with a kernel.
            let _guard = guard.release_if_kernels_can_run();
            check((api.hsa_executable_freeze)(*executable, ptr::null()), loading)?;
        }
        Ok(module)
    }
}

/// What the runtime may lack, for when its loader has refused `code`.
fn advice(code: &CodeObject, agent: &AgentInfo) -> Option<String> {
    let target = code.target();
    if target.is_generic() && !agent.generic_isas.iter().any(|isa| target.runs_on(isa)) {
        Some(format!(
            "this runtime does not offer {}; build for {} itself, or use a newer ROCm",
            target.processor(),
            agent.name
        ))
    } else if code.version() == Version::V6 && agent.generic_isas.is_empty() {
        // A runtime that lists a generic ISA certainly has version 6.
        Some("if this runtime predates version 6, build with -mcode-object-version=5".into())
    } else {
        None
    }
}

impl RocmModule {
    /// `attribute` must have 64 bits.
    fn symbol_attribute(&self, symbol: &str, attribute: u32) -> Result<u64, Error> {
        let api = self.device.api;
        let name = CString::new(symbol).map_err(|error| Error::Driver(error.into()))?;
        let finding = || format!("finding the symbol {symbol}");
        let mut symbol = sys::Symbol::default();
        let mut value = 0_u64;
        // SAFETY: the executable is live, the name is a C string, and the attribute has 64 bits.
        unsafe {
            let find = api.hsa_executable_get_symbol_by_name;
            check(find(self.executable, name.as_ptr(), &self.device.handle, &mut symbol), finding)?;
            check(
                (api.hsa_executable_symbol_get_info)(symbol, attribute, (&raw mut value).cast()),
                finding,
            )?;
        }
        Ok(value)
    }
}

impl DriverModule for RocmModule {
    fn kernel_object(&self, kernel: &KernelInfo) -> Result<KernelObject, Error> {
        self.symbol_attribute(&kernel.symbol, sys::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT)
            .map(KernelObject::new)
    }

    fn variable_address(&self, symbol: &str) -> Result<DeviceAddress, Error> {
        self.symbol_attribute(symbol, sys::HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS)
            .map(DeviceAddress::new)
    }
}

impl Drop for RocmModule {
    fn drop(&mut self) {
        let api = self.device.api;
        // SAFETY: the handles are ours, and this is their last use.
        unsafe {
            if self.executable.0 != 0 {
                (api.hsa_executable_destroy)(self.executable);
            }
            if self.reader.0 != 0 {
                (api.hsa_code_object_reader_destroy)(self.reader);
            }
        }
    }
}
