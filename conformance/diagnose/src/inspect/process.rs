//! A Linux process, through `/proc`.

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::time::Duration;

use super::{Memory, Report};

/// Why a process cannot be inspected.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No process has this id.
    #[error("there is no such process")]
    NotFound,
    /// The process has no memory.
    #[error("it has exited, or is a kernel thread")]
    Exited,
    /// The caller may not trace the process.
    #[error("permission to read its memory is denied")]
    PermissionDenied,
    /// `/proc` failed in another way.
    #[error(transparent)]
    Io(io::Error),
}

impl Error {
    fn from_io(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::NotFound => Self::NotFound,
            ErrorKind::PermissionDenied => Self::PermissionDenied,
            _ => Self::Io(error),
        }
    }
}

/// Finds the queues of the process `pid`, and watches them.
///
/// A queue is stuck if it makes no progress for as long as `watch`. The call returns sooner if
/// every queue is idle or has moved.
///
/// # Errors
/// If the process cannot be read, or exits before the watch ends.
pub fn process(pid: u32, watch: Duration) -> Result<Report, Error> {
    check_has_memory(pid)?;
    let open = |name| File::open(format!("/proc/{pid}/{name}")).map_err(Error::from_io);
    let memory = ProcMem(open("mem")?);
    let smaps = BufReader::new(open("smaps")?);
    let report = super::memory(&memory, smaps, watch).map_err(Error::from_io)?;
    check_has_memory(pid)?;
    Ok(report)
}

/// Anyone may read `statm`, whereas the other files of a zombie belong to root.
fn check_has_memory(pid: u32) -> Result<(), Error> {
    let page_counts = fs::read(format!("/proc/{pid}/statm")).map_err(Error::from_io)?;
    if page_counts.starts_with(b"0 ") { Err(Error::Exited) } else { Ok(()) }
}

/// `/proc/PID/mem`. Unlike `process_vm_readv`, it reaches the memory that the GPU's driver maps.
struct ProcMem(File);

impl Memory for ProcMem {
    fn read(&self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        let mut file = &self.0;
        file.seek(SeekFrom::Start(address))?;
        file.read_exact(bytes)
    }
}
