//! Starting ROCr, and what it offers the whole process.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use aql_core::Status;
use parking_lot::Mutex;

use super::agent::{Device, RocmAgent};
use super::library::{self, Loaded};
use super::sys::{self, Api, check};
use super::{Unavailable, faults};
use crate::{Agent, DeviceKind, Error};

const NANOSECONDS_PER_SECOND: u128 = 1_000_000_000;

static RUNNING: OnceLock<Runtime> = OnceLock::new();
static STARTING: Mutex<()> = Mutex::new(());

/// The process's HSA runtime.
pub struct Runtime {
    pub(super) api: Api,
    library: PathBuf,
    ticks_per_second: u64,
    devices: Vec<Device>,
}

impl Runtime {
    /// Starts the installed runtime, or gives the one already started.
    ///
    /// It looks for `libhsa-runtime64.so.1` where the system's loader does, and then in
    /// `$ROCM_PATH/lib`, `/opt/rocm/lib` and `/opt/rocm/core/lib`.
    pub fn open() -> Result<&'static Self, Unavailable> {
        match RUNNING.get() {
            Some(runtime) => Ok(runtime),
            // SAFETY: a library of this name in these places is ROCr, or the system is broken.
            None => Self::start(unsafe { library::load(&library::candidates()) }?),
        }
    }

    /// Starts the runtime in the file `library`. A process can have only one.
    ///
    /// # Safety
    ///
    /// Loading a library runs its code. It must be an HSA runtime, or harmless and not look like one.
    pub unsafe fn open_at(library: impl AsRef<Path>) -> Result<&'static Self, Unavailable> {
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

        let frequency = api.get(sys::System, sys::HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY);
        let agents = api.agents();
        let devices =
            agents.iter().map(|&agent| Device::new(&api, &path, agent, &agents)).collect();
        let ticks_per_second = frequency.unwrap_or_default().max(1);
        Ok(RUNNING.get_or_init(|| Self { api, library: path, ticks_per_second, devices }))
    }

    /// The file that it was loaded from.
    pub fn library(&self) -> &Path {
        &self.library
    }

    /// Opens every agent: CPUs and NPUs too, which have only soft queues.
    pub fn agents(&'static self) -> Vec<Agent> {
        self.devices.iter().map(|device| self.agent(device)).collect()
    }

    /// Opens a GPU. They are numbered from 0, after `ROCR_VISIBLE_DEVICES` has been applied.
    ///
    /// Each call gives a separate [`Agent`], which does not take the handles of another.
    pub fn gpu(&'static self, index: usize) -> Result<Agent, Unavailable> {
        let gpus: Vec<_> =
            self.devices.iter().filter(|device| device.info.device == DeviceKind::Gpu).collect();
        match gpus.get(index) {
            Some(device) => Ok(self.agent(device)),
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

    fn agent(&'static self, device: &'static Device) -> Agent {
        Agent::new(RocmAgent { runtime: self, device })
    }

    pub(super) fn is_cpu(&self, agent: sys::Agent) -> bool {
        self.devices
            .iter()
            .any(|device| device.handle == agent && device.info.device == DeviceKind::Cpu)
    }

    pub(super) fn ticks(&self, time: Duration) -> u64 {
        // ROCr converts it to nanoseconds in a signed integer.
        const LONGEST: Duration = Duration::from_secs(24 * 3600);
        (time.min(LONGEST).as_nanos() * u128::from(self.ticks_per_second) / NANOSECONDS_PER_SECOND)
            as u64
    }

    pub(super) fn duration(&self, ticks: u64) -> Duration {
        Duration::from_nanos_u128(
            u128::from(ticks) * NANOSECONDS_PER_SECOND / u128::from(self.ticks_per_second),
        )
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Runtime").field(&self.library).finish()
    }
}
