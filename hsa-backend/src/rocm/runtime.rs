//! Starting ROCr, and what it offers the whole process.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use aql_core::Status;
use parking_lot::Mutex;

use super::agent::RocmAgent;
use super::device::Device;
use super::faults;
use super::library::{self, Loaded};
use super::sys::{self, Api, check};
use super::unavailable::{Unavailable, check_descriptors};
use crate::{Agent, Error};

static RUNNING: OnceLock<Runtime> = OnceLock::new();
static STARTING: Mutex<()> = Mutex::new(());

/// The process's HSA runtime.
pub struct Runtime {
    api: &'static Api,
    library: PathBuf,
    agents: Vec<RocmAgent>,
}

impl Runtime {
    /// Starts the installed runtime, or gives the one already started.
    ///
    /// It takes the first `libhsa-runtime64.so.1` of these:
    ///
    /// 1. a copy that the process has already loaded, as one that uses HIP has;
    /// 2. the one in `$ROCM_PATH/lib`;
    /// 3. the one that the system's loader finds;
    /// 4. those in `/opt/rocm/lib` and `/opt/rocm/core/lib`;
    /// 5. that of pip's `rocm-sdk-core`, in the active virtual or conda environment or in `~/.local`.
    pub fn open() -> Result<&'static Self, Unavailable> {
        if let Some(runtime) = RUNNING.get() {
            return Ok(runtime);
        }
        check_descriptors()?;
        // SAFETY: a library of this name in these places is ROCr, or the system is broken.
        Self::start(unsafe { library::load(&library::candidates()) }?)
    }

    /// Starts the runtime in the file `library`. A process can have only one.
    ///
    /// # Safety
    ///
    /// Loading a library runs its code. It must be an HSA runtime, or harmless and not look like one.
    pub unsafe fn open_at(library: impl AsRef<Path>) -> Result<&'static Self, Unavailable> {
        check_descriptors()?;
        // SAFETY: the caller's promise is passed on.
        Self::start(unsafe { library::load(&[library.as_ref().into()]) }?)
    }

    fn start(Loaded { api, path }: Loaded) -> Result<&'static Self, Unavailable> {
        let _starting = STARTING.lock();
        if let Some(running) = RUNNING.get() {
            let is_same = std::ptr::fn_addr_eq(running.api.hsa_init, api.hsa_init);
            let other = || Unavailable::AnotherRuntime { running: running.library.clone() };
            return is_same.then_some(running).ok_or_else(other);
        }

        let started = |code| match code {
            sys::HSA_STATUS_SUCCESS => Ok(()),
            _ => Err(Unavailable::after_failed_start(&path, Status::new(code))),
        };
        // SAFETY: it has no precondition.
        started(unsafe { (api.hsa_init)() })?;
        // SAFETY: the handler uses no data, and lives as long as the process.
        started(unsafe {
            (api.hsa_amd_register_system_event_handler)(
                faults::on_system_event,
                std::ptr::null_mut(),
            )
        })?;

        let api = &*Box::leak(Box::new(api));
        let handles = api.agents();
        let agent = |&handle| RocmAgent::new(Device::new(api, &path, handle, &handles));
        let agents = handles.iter().map(agent).collect();
        Ok(RUNNING.get_or_init(|| Self { api, library: path, agents }))
    }

    /// The file that it was loaded from.
    pub fn library(&self) -> &Path {
        &self.library
    }

    /// Opens every agent: CPUs and NPUs too, which have only soft queues.
    pub fn agents(&'static self) -> Vec<Agent> {
        self.agents.iter().copied().map(Agent::new).collect()
    }

    /// Opens a GPU. They are numbered from 0, after `ROCR_VISIBLE_DEVICES` has been applied.
    ///
    /// Each call gives a separate [`Agent`], to be [shut down](Agent::shut_down) on its own. Those of
    /// one GPU take each other's buffers, signals, kernels and batches.
    pub fn gpu(&'static self, index: usize) -> Result<Agent, Unavailable> {
        let gpus: Vec<_> = self.agents.iter().filter(|agent| agent.device.is_gpu()).collect();
        match gpus.get(index) {
            Some(&&gpu) => Ok(Agent::new(gpu)),
            None if gpus.is_empty() => Err(Unavailable::without_gpus(&self.library)),
            None => Err(Unavailable::NoSuchGpu { index, count: gpus.len() }),
        }
    }

    /// The first `N` function addresses in the table of an HSA extension, such as
    /// `HSA_EXTENSION_AMD_AQLPROFILE` (0x202). Those that this runtime lacks are null.
    pub fn extension_table<const N: usize>(
        &self,
        extension: u16,
        major_version: u16,
    ) -> Result<[*const (); N], Error> {
        let mut table = [std::ptr::null::<()>(); N];
        let get_table = self.api.hsa_system_get_major_extension_table;
        // SAFETY: the runtime writes no more than the size that it is given.
        let code = unsafe {
            get_table(extension, major_version, size_of_val(&table), table.as_mut_ptr().cast())
        };
        check(code, || format!("looking up version {major_version} of extension {extension:#x}"))
            .map(|()| table)
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Runtime").field(&self.library).finish()
    }
}
