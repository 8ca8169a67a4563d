//! The driver: one for each process that opens it.

pub(crate) mod abi;
pub(crate) mod buffer_object;
mod engine;
pub(crate) mod events;
mod ioctl;
pub(crate) mod memory;

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::thread::Thread;

use rustix::fs::{MemfdFlags, Mode, OFlags, SeekFrom, Stat, fstat, memfd_create, seek, tell};
use rustix::io::Errno;
use rustix::time::{ClockId, clock_gettime};

use self::buffer_object::BufferObjects;
use self::events::Events;
use self::memory::Allocations;
use crate::config::Config;
use crate::gpu::{Gpu, Recorder};
use crate::model::GpuIndex;

const NANOSECONDS_PER_SECOND: u64 = 1_000_000_000;
pub(crate) const GPU_TICKS_PER_SECOND: u64 = 100_000_000;

/// The system clock, in nanoseconds.
fn system_time() -> u64 {
    let now = clock_gettime(ClockId::MonotonicRaw);
    now.tv_sec.cast_unsigned() * NANOSECONDS_PER_SECOND + now.tv_nsec as u64
}

pub(crate) fn gpu_time() -> u64 {
    system_time() / (NANOSECONDS_PER_SECOND / GPU_TICKS_PER_SECOND)
}

/// Everything that both the ioctls and the engine change.
struct Machine {
    allocations: Allocations,
    buffer_objects: BufferObjects,
    gpus: Vec<Gpu>,
    xnack: bool,
}

pub(crate) struct Driver {
    pub(crate) config: &'static Config,
    pub(crate) events: Events,
    pub(crate) recorder: Option<Recorder>,
    /// Stands for every device node. Its offsets are real, so `mmap` needs no replacement.
    file: File,
    identity: Stat,
    machine: Mutex<Machine>,
    /// Held while waiting for `machine`, so that the busy engine cannot starve an ioctl.
    turnstile: Mutex<()>,
    engine: OnceLock<Thread>,
    process: u32,
    /// Set only in a forked child, which has this driver's memory but not its thread.
    successor: OnceLock<&'static Self>,
}

static FIRST: OnceLock<&Driver> = OnceLock::new();

impl Driver {
    /// This process's driver, if it has opened one.
    pub(crate) fn current() -> Option<&'static Self> {
        Self::slot().get().copied()
    }

    pub(crate) fn start(config: &'static Config) -> io::Result<&'static Self> {
        let slot = Self::slot();
        if let Some(driver) = slot.get() {
            return Ok(driver);
        }
        let driver = Self::new(config).inspect_err(|error| report!("cannot start: {error}"))?;
        Ok(slot.get_or_init(|| Box::leak(Box::new(driver))))
    }

    fn slot() -> &'static OnceLock<&'static Self> {
        let mut slot = &FIRST;
        while let Some(inherited) = slot.get().filter(|driver| driver.process != std::process::id())
        {
            slot = &inherited.successor;
        }
        slot
    }

    fn new(config: &'static Config) -> io::Result<Self> {
        let file = File::from(memfd_create("kfd-emulator", MemfdFlags::CLOEXEC)?);
        file.set_len(memory::FILE_BYTES)?;
        let gpus = config.gpus().map(|gpu| Gpu::new(gpu, config.models[gpu.0], &file));
        Ok(Self {
            config,
            events: Events::default(),
            recorder: config.record.as_deref().map(Recorder::open).transpose()?,
            identity: fstat(&file)?,
            machine: Mutex::new(Machine {
                allocations: Allocations::new(config.vram_bytes),
                buffer_objects: BufferObjects::default(),
                gpus: gpus.collect::<Result<_, _>>()?,
                xnack: config.models.iter().any(|model| model.xnack),
            }),
            file,
            turnstile: Mutex::default(),
            engine: OnceLock::new(),
            process: std::process::id(),
            successor: OnceLock::new(),
        })
    }

    /// A new descriptor for `/dev/kfd`.
    pub(crate) fn open_kfd(&self) -> io::Result<OwnedFd> {
        Ok(self.file.try_clone()?.into())
    }

    /// A new descriptor for a render node. Its position in the file says which GPU's it is.
    pub(crate) fn open_render_node(&self, gpu: GpuIndex) -> io::Result<OwnedFd> {
        // Unlike a duplicate, a reopened file has a position of its own.
        let path = format!("/proc/self/fd/{}", self.file.as_raw_fd());
        let node = rustix::fs::open(path, OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())?;
        seek(&node, SeekFrom::Start(gpu.id().into()))?;
        Ok(node)
    }

    pub(crate) fn gpu_behind(&self, render_node: BorrowedFd<'_>) -> Result<GpuIndex, Errno> {
        self.config.gpu_with_id(tell(render_node)? as u32)
    }

    /// Descriptors are known by their file, not their number, so `close` needs no replacement.
    pub(crate) fn owns(&self, fd: BorrowedFd<'_>) -> bool {
        let ours = (self.identity.st_dev, self.identity.st_ino);
        fstat(fd).is_ok_and(|theirs| (theirs.st_dev, theirs.st_ino) == ours)
    }

    fn machine(&self) -> MutexGuard<'_, Machine> {
        let _turn = self.turnstile.lock().unwrap();
        self.machine.lock().unwrap()
    }
}
