//! libc. Variadic functions are defined with their one optional argument, which every 64-bit Linux
//! calling convention passes in the same register either way.

use std::ffi::{CStr, CString, c_char, c_int, c_ulong, c_void};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, IntoRawFd};
use std::os::unix::ffi::OsStrExt;
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock};

use libc::{DIR, FILE, mode_t};
use rustix::io::Errno;
use tempfile::TempDir;

use crate::abi;
use crate::driver::Driver;
use crate::files::DriverPath;
use crate::host::Caller;

/// The folders behind open listings, by stream address. Each is removed when its stream is closed,
/// so a process that is killed later leaves nothing behind.
static LISTINGS: OnceLock<Mutex<Vec<(usize, TempDir)>>> = OnceLock::new();

/// Sets `errno` and returns the C function's value for failure.
fn fail<T>(error: impl Into<io::Error>, failure: T) -> T {
    let code = error.into().raw_os_error().unwrap_or(libc::EIO);
    // SAFETY: libc returns the address of this thread's `errno`.
    unsafe { *libc::__errno_location() = code };
    failure
}

/// # Safety
///
/// `path` is null or a C string that lives for `'a`.
unsafe fn driver_path<'a>(path: *const c_char) -> Option<DriverPath<'a>> {
    // SAFETY: as the caller promises.
    let path = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) })?;
    DriverPath::parse(path.to_str().ok()?)
}

macro_rules! openers {
    ($open:ident, $fopen:ident) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $open(path: *const c_char, flags: c_int, mode: mode_t) -> c_int {
            let next = next!($open as unsafe extern "C" fn(*const c_char, c_int, ...) -> c_int);
            // SAFETY: `open` is given a C string.
            match (unsafe { driver_path(path) }, next) {
                (Some(path), _) => path.open().map_or_else(|e| fail(e, -1), IntoRawFd::into_raw_fd),
                // SAFETY: the caller's own arguments.
                (None, Some(next)) => unsafe { next(path, flags, mode) },
                (None, None) => fail(Errno::NOSYS, -1),
            }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $fopen(path: *const c_char, mode: *const c_char) -> *mut FILE {
            let next =
                next!($fopen as unsafe extern "C" fn(*const c_char, *const c_char) -> *mut FILE);
            // SAFETY: `fopen` is given two C strings.
            unsafe {
                match (driver_path(path), next) {
                    (Some(path), _) => open_stream(path, CStr::from_ptr(mode)),
                    (None, Some(next)) => next(path, mode),
                    (None, None) => fail(Errno::NOSYS, null_mut()),
                }
            }
        }
    };
}
openers!(open, fopen);
openers!(open64, fopen64);

fn open_stream(path: DriverPath<'_>, mode: &CStr) -> *mut FILE {
    let file = match path.open() {
        Ok(file) => file,
        Err(error) => return fail(error, null_mut()),
    };
    // SAFETY: `file` is open and `mode` is a C string.
    let stream = unsafe { libc::fdopen(file.as_raw_fd(), mode.as_ptr()) };
    if !stream.is_null() {
        // The stream owns it now.
        std::mem::forget(file);
    }
    stream
}

#[unsafe(no_mangle)]
unsafe extern "C" fn opendir(path: *const c_char) -> *mut DIR {
    let Some(next) = next!(opendir as unsafe extern "C" fn(*const c_char) -> *mut DIR) else {
        return fail(Errno::NOSYS, null_mut());
    };
    // SAFETY: `opendir` is given a C string.
    let Some(path) = (unsafe { driver_path(path) }) else {
        // SAFETY: the caller's own argument.
        return unsafe { next(path) };
    };
    let listing = path.listing().and_then(|folder| {
        let path = CString::new(folder.path().as_os_str().as_bytes())?;
        // SAFETY: `path` is a C string.
        let stream = unsafe { next(path.as_ptr()) };
        if stream.is_null() {
            return Err(io::Error::last_os_error());
        }
        LISTINGS.get_or_init(Mutex::default).lock().unwrap().push((stream.addr(), folder));
        Ok(stream)
    });
    listing.unwrap_or_else(|error| fail(error, null_mut()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn closedir(stream: *mut DIR) -> c_int {
    // Removing the folder calls this function again, so it happens outside the lock.
    let _folder = LISTINGS.get().and_then(|listings| {
        listings.lock().unwrap().extract_if(.., |(open, _)| *open == stream.addr()).next()
    });
    match next!(closedir as unsafe extern "C" fn(*mut DIR) -> c_int) {
        // SAFETY: the caller's own argument.
        Some(next) => unsafe { next(stream) },
        None => fail(Errno::NOSYS, -1),
    }
}

/// The driver, if `fd` is one of its descriptors.
pub(super) fn driver_behind(fd: c_int) -> Option<&'static Driver> {
    // SAFETY: the descriptor is only given to `fstat`, which fails cleanly if it is not open.
    Driver::current().filter(|driver| fd >= 0 && driver.owns(unsafe { BorrowedFd::borrow_raw(fd) }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(fd: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    if let Some(request) = abi::Request::parse(request as u32)
        && let Some(driver) = driver_behind(fd)
    {
        // SAFETY: the driver's interface asks the same of the program.
        let caller = unsafe { Caller::new(argument, request.size) };
        return driver.ioctl(request.number, &caller).map_or_else(|error| fail(error, -1), |()| 0);
    }
    match next!(ioctl as unsafe extern "C" fn(c_int, c_ulong, ...) -> c_int) {
        // SAFETY: the caller's own arguments.
        Some(next) => unsafe { next(fd, request, argument) },
        None => fail(Errno::NOSYS, -1),
    }
}
