//! The driver: one for each process that opens it.

mod engine;
mod ioctl;
mod virtual_memory;

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::thread::Thread;

use rustix::fs::{MemfdFlags, Mode, OFlags, SeekFrom, Stat, fstat, memfd_create, seek, tell};
use rustix::io::Errno;

use crate::allocation::{self, Allocations};
use crate::buffer_object::BufferObjects;
use crate::config::Config;
use crate::gpu::Gpu;
use crate::model::GpuIndex;
use crate::platform::Platform;

/// Everything that both the ioctls and the engine change.
struct Machine {
    allocations: Allocations,
    buffer_objects: BufferObjects,
    gpus: Vec<Gpu>,
    xnack: bool,
}

pub(crate) struct Driver {
    pub(crate) config: &'static Config,
    platform: &'static Platform,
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
        file.set_len(allocation::FILE_BYTES)?;
        let platform = &*Box::leak(Box::new(Platform::new(config)?));
        let gpus = config.gpus().map(|gpu| Gpu::new(platform, gpu, &file));
        Ok(Self {
            config,
            platform,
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
        let Stat { st_dev, st_ino, .. } = self.identity;
        fstat(fd).is_ok_and(|theirs| theirs.st_dev == st_dev && theirs.st_ino == st_ino)
    }

    fn machine(&self) -> MutexGuard<'_, Machine> {
        let _turn = self.turnstile.lock().unwrap();
        self.machine.lock().unwrap()
    }
}
