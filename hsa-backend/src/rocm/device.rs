//! What the process keeps for each of the runtime's agents. Every ROCr object refers to one.

use std::fmt;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use parking_lot::Mutex;

use super::permit::Limit;
use super::pools::Pools;
use super::vram::Vram;
use super::{info, queue_limit, sys};
use crate::driver::{Driver, System};
use crate::{AgentInfo, DeviceKind, Error};

/// The process has one runtime.
pub(super) static SYSTEM: LazyLock<System> = LazyLock::new(System::default);
static DEVICES: Mutex<Vec<&'static Device>> = Mutex::new(Vec::new());

const NANOSECONDS_PER_SECOND: u128 = 1_000_000_000;

/// Whether dropping a value destroys the runtime's object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Ownership {
    Owned,
    Borrowed,
}

pub(super) struct Device {
    pub(super) api: &'static sys::Api,
    pub(super) handle: sys::Agent,
    pub(super) info: AgentInfo,
    pub(super) pools: Pools,
    pub(super) vram: Vram,
    pub(super) queue_limit: Limit,
    ticks_per_second: u64,
}

impl Device {
    /// The device is leaked, because the runtime is never shut down.
    pub(super) fn new(
        api: &'static sys::Api,
        library: &Path,
        handle: sys::Agent,
        all: &[sys::Agent],
    ) -> &'static Self {
        let pools = Pools::choose(api, handle, all);
        let frequency = api.get(sys::System, sys::HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY);
        let mut info = info::read(api, library, handle, &pools);
        let queue_limit = queue_limit::new(api, &info.isa);
        info.max_queues = info.max_queues.min(queue_limit.most);
        let device = Self {
            api,
            handle,
            info,
            pools,
            vram: Vram::new(api, handle),
            queue_limit,
            ticks_per_second: frequency.unwrap_or_default().max(1),
        };
        DEVICES.lock().push_mut(Box::leak(Box::new(device)))
    }

    /// The one that `driver` reaches, if that is one of this runtime's.
    pub(super) fn behind(driver: &dyn Driver) -> Option<&'static Self> {
        let handle =
            driver.system().filter(|system| system.is(&SYSTEM)).map(|_| driver.raw_handle())?;
        DEVICES.lock().iter().copied().find(|device| device.handle.0 == handle)
    }

    pub(super) fn is_gpu(&self) -> bool {
        self.info.device == DeviceKind::Gpu
    }

    pub(super) fn require_gpu(&self, what: &'static str) -> Result<(), Error> {
        self.is_gpu().then_some(()).ok_or(Error::Unsupported(what.into()))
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

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.info.name).finish()
    }
}
