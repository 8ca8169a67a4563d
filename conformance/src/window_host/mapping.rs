//! The mapped file, and the checks on what its agent says about itself.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use aql_core::DeviceAddress;
use aql_window::{Description, MAGIC, VERSION, Window};
use hsa_backend::driver::poll;
use memmap2::MmapRaw;

use super::WindowError;

const PAGE: u64 = Window::ALIGNMENT as u64;

/// A window whose agent was alive, and made sense, when it was opened.
#[derive(Debug)]
pub(crate) struct Mapping {
    path: PathBuf,
    file: File,
    map: MmapRaw,
    /// The host's own copy, which has been checked.
    description: Description,
    timeout: Duration,
}

impl Mapping {
    pub(crate) fn open(path: &Path, timeout: Duration) -> Result<Self, WindowError> {
        let unusable = |cause| WindowError::File { path: path.into(), cause };
        let foreign = |reason| WindowError::NotAWindow { path: path.into(), reason };
        let file = File::options().read(true).write(true).open(path).map_err(unusable)?;
        let length = file.metadata().map_err(unusable)?.len();
        if length < PAGE {
            return Err(foreign(format!("it has only {length} bytes")));
        }
        let map = MmapRaw::map_raw(&file).map_err(unusable)?;

        // SAFETY: a mapping is page-aligned and covers a page, and this view is gone before it moves.
        let header =
            unsafe { Window::new(map.as_mut_ptr(), Window::ALIGNMENT, DeviceAddress::NULL) }
                .header();
        // An earlier agent may have left its description behind, so wait for the heartbeat to change.
        let stale = header.heartbeat.load();
        let is_settled = || match header.magic.load() {
            0 => false,
            MAGIC => header.version.load() != VERSION || header.heartbeat.load() != stale,
            _ => true,
        };
        if poll(timeout, || is_settled().then_some(())).is_none() {
            return Err(WindowError::Absent { path: path.into(), timeout });
        }
        match (header.magic.load(), header.version.load()) {
            (MAGIC, VERSION) => {}
            (MAGIC, version) => return Err(WindowError::Version(version)),
            (magic, _) => {
                return Err(foreign(format!("it begins with {magic:#010x}, not {MAGIC:#010x}")));
            }
        }
        let description = header.description.get();
        check(&description, map.len() as u64)?;
        Ok(Self { path: path.into(), file, map, description, timeout })
    }

    pub(super) fn window(&self) -> Window<'_> {
        let Description { base, size, .. } = self.description;
        // SAFETY: the mapping is page-aligned and lives as long as `self`, and `check` found the
        // size to be within it. The heap gives each byte to one object at a time.
        unsafe {
            Window::new(self.map.as_mut_ptr(), size.get() as usize, DeviceAddress::new(base.get()))
        }
    }

    pub(super) fn description(&self) -> &Description {
        &self.description
    }

    pub(super) fn timeout(&self) -> Duration {
        self.timeout
    }

    /// Locks the file against other hosts. The lock ends when the file closes, even if we are killed.
    pub(super) fn lock(&self) -> Result<(), WindowError> {
        let path = self.path.clone();
        let timeout = self.timeout;
        let attempt = || match self.file.try_lock() {
            Ok(()) => Some(Ok(())),
            Err(TryLockError::WouldBlock) => None,
            Err(TryLockError::Error(cause)) => Some(Err(cause)),
        };
        match poll(timeout, attempt) {
            Some(outcome) => outcome.map_err(|cause| WindowError::File { path, cause }),
            None => Err(WindowError::Busy { path, timeout }),
        }
    }
}

fn check(description: &Description, file_length: u64) -> Result<(), WindowError> {
    let require = |holds: bool, field, value: u64, requirement| {
        holds.then_some(()).ok_or(WindowError::Description { field, value, requirement })
    };
    let base = description.base.get();
    let size = description.size.get();
    let least = u64::from(description.min_queue_size.get());
    let most = u64::from(description.max_queue_size.get());
    let queues = u64::from(description.max_queues.get());
    require(size > 0 && size.is_multiple_of(PAGE), "size", size, "a positive multiple of 4096")?;
    require(size <= file_length, "size", size, "no more than the file's")?;
    require(base.is_multiple_of(PAGE), "base", base, "a multiple of 4096")?;
    require(base.checked_add(size).is_some(), "base", base, "low enough for the window to follow")?;
    require(queues > 0, "max_queues", queues, "at least 1")?;
    require(least.is_power_of_two(), "min_queue_size", least, "a power of two")?;
    require(
        most.is_power_of_two() && most >= least,
        "max_queue_size",
        most,
        "a power of two, and no less than the minimum",
    )?;
    require(most * 64 < size, "max_queue_size", most, "few enough 64-byte slots to fit the window")
}
