//! The one question that goes to the kernel driver and not to ROCr.

use std::fs::File;
use std::io;

pub(super) const PATH: &str = "/dev/kfd";

/// One GPU of the driver. Every descriptor of a process reaches the same state as ROCr's.
#[derive(Debug)]
pub(super) struct Kfd {
    file: File,
    gpu_id: u32,
}

impl Kfd {
    pub(super) fn open(gpu_id: u32) -> io::Result<Self> {
        Ok(Self { file: File::options().read(true).write(true).open(PATH)?, gpu_id })
    }

    /// The largest allocation of device memory that the driver would now grant.
    #[cfg(target_os = "linux")]
    pub(super) fn available_memory(&self) -> io::Result<u64> {
        use std::os::fd::AsRawFd;

        /// `kfd_ioctl_get_available_memory_args`.
        #[repr(C)]
        struct Arguments {
            available: u64,
            gpu_id: u32,
            padding: u32,
        }
        const REQUEST: libc::Ioctl = libc::_IOWR::<Arguments>(b'K' as u32, 0x23);

        let mut arguments = Arguments { available: 0, gpu_id: self.gpu_id, padding: 0 };
        // SAFETY: the request reads and writes only this structure.
        match unsafe { libc::ioctl(self.file.as_raw_fd(), REQUEST, &raw mut arguments) } {
            0 => Ok(arguments.available),
            _ => Err(io::Error::last_os_error()),
        }
    }

    #[cfg(not(target_os = "linux"))]
    pub(super) fn available_memory(&self) -> io::Result<u64> {
        let _ = (&self.file, self.gpu_id);
        Err(io::ErrorKind::Unsupported.into())
    }
}
