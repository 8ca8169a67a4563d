//! libdrm and `libdrm_amdgpu`, which the runtime asks for a GPU's name and clock rate.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::os::fd::IntoRawFd;

use super::posix::driver_behind;
use crate::driver::{Driver, GPU_TICKS_PER_SECOND};
use crate::files::DriverPath;

/// The product name, by which a program can tell that the GPU is not real.
static PRODUCT_NAME: &CStr = c"Emulated GPU (kfd-emulator)";

type Device = *const c_void;

/// The one device handle. It is never dereferenced; it only has to differ from libdrm's.
fn emulated() -> Device {
    (&raw const PRODUCT_NAME).cast()
}

/// Calls libdrm's own function, for a device that is not ours.
macro_rules! forward {
    ($name:ident($($argument:ident: $type:ty),*) -> $result:ty, or $missing:expr) => {
        match next!($name as unsafe extern "C" fn($($type),*) -> $result) {
            // SAFETY: the caller's own arguments.
            Some(next) => unsafe { next($($argument),*) },
            None => $missing,
        }
    };
}

#[unsafe(export_name = "drmOpenRender")]
extern "C" fn drm_open_render(minor: c_int) -> c_int {
    match (DriverPath::RenderNode { minor: minor.cast_unsigned() }).open() {
        Ok(node) => node.into_raw_fd(),
        Err(error) => -error.raw_os_error().unwrap_or(libc::EIO),
    }
}

#[unsafe(export_name = "drmClose")]
unsafe extern "C" fn drm_close(fd: c_int) -> c_int {
    if driver_behind(fd).is_none() {
        return forward!(drmClose(fd: c_int) -> c_int, or -libc::EBADF);
    }
    // SAFETY: the caller gives the descriptor up.
    unsafe { libc::close(fd) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_device_initialize(
    fd: c_int,
    major: *mut u32,
    minor: *mut u32,
    device: *mut Device,
) -> c_int {
    if driver_behind(fd).is_none() {
        return forward!(
            amdgpu_device_initialize(fd: c_int, major: *mut u32, minor: *mut u32, device: *mut Device) -> c_int,
            or -libc::ENODEV
        );
    }
    // SAFETY: the caller provides a place for each result.
    unsafe { (*major, *minor, *device) = (3, 57, emulated()) };
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_device_deinitialize(device: Device) -> c_int {
    if device != emulated() {
        return forward!(amdgpu_device_deinitialize(device: Device) -> c_int, or -libc::ENODEV);
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_device_get_fd(device: Device) -> c_int {
    if device != emulated() {
        return forward!(amdgpu_device_get_fd(device: Device) -> c_int, or -libc::ENODEV);
    }
    // A new descriptor, because libhsakmt keeps it in place of its own and may close it.
    let node = Driver::current().and_then(|driver| driver.descriptor().ok());
    node.map_or(-libc::ENODEV, IntoRawFd::into_raw_fd)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_get_marketing_name(device: Device) -> *const c_char {
    if device != emulated() {
        return forward!(amdgpu_get_marketing_name(device: Device) -> *const c_char, or std::ptr::null());
    }
    PRODUCT_NAME.as_ptr()
}

/// `struct amdgpu_gpu_info`.
#[repr(C)]
struct GpuInfo {
    before: [u32; 18],
    counter_khz: u32,
    after: [u32; 85],
}
const _: () = assert!(size_of::<GpuInfo>() == 416);

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_query_gpu_info(device: Device, info: *mut GpuInfo) -> c_int {
    if device != emulated() {
        return forward!(
            amdgpu_query_gpu_info(device: Device, info: *mut GpuInfo) -> c_int,
            or -libc::ENODEV
        );
    }
    let answer = GpuInfo {
        before: [0; 18],
        counter_khz: (GPU_TICKS_PER_SECOND / 1000) as u32,
        after: [0; 85],
    };
    // SAFETY: the caller provides a place for the result.
    unsafe { info.write(answer) };
    0
}
