//! libdrm and `libdrm_amdgpu`, which the runtime asks about a GPU, and uses for virtual memory.

use std::ffi::{CStr, c_char, c_int, c_ulong, c_void};
use std::os::fd::{BorrowedFd, IntoRawFd};
use std::ptr;

use rustix::io::Errno;

use super::posix::driver_behind;
use crate::abi::MemoryFlags;
use crate::buffer_object::BufferObjectId;
use crate::clock::GPU_TICKS_PER_SECOND;
use crate::driver::Driver;
use crate::files::DriverPath;
use crate::model::GpuIndex;

/// The product name, by which a program can tell that the GPU is not real.
static PRODUCT_NAME: &CStr = c"Emulated GPU (kfd-emulator)";

/// One of libdrm's opaque pointers. Ours are numbers with the lowest bit set, which no real one has.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Handle(*mut c_void);

impl Handle {
    fn new(number: usize) -> Self {
        Self(ptr::without_provenance_mut(number << 1 | 1))
    }

    fn ours(self) -> Option<(&'static Driver, usize)> {
        let driver = Driver::current().filter(|_| self.0.addr() & 1 == 1)?;
        Some((driver, self.0.addr() >> 1))
    }

    fn gpu(self) -> Option<(&'static Driver, GpuIndex)> {
        self.ours().map(|(driver, number)| (driver, GpuIndex(number)))
    }

    fn buffer_object(self) -> Option<(&'static Driver, BufferObjectId)> {
        self.ours().map(|(driver, number)| (driver, BufferObjectId(number as u32)))
    }
}

/// Replaces functions of libdrm. Each runs its body if `$ours` finds that the call concerns the
/// emulator, and is otherwise handed on. An error becomes a negative `errno`.
macro_rules! replace {
    ($(
        fn $name:ident($($argument:ident: $type:ty),*) if let $found:pat = $ours:expr => $body:block
    )*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> c_int {
            let result: Result<c_int, Errno> = match $ours {
                $found => {
                    let answer = || $body;
                    answer()
                }
                _ => match next!($name as unsafe extern "C" fn($($type),*) -> c_int) {
                    // SAFETY: the caller's own arguments.
                    Some(next) => Ok(unsafe { next($($argument),*) }),
                    None => Err(Errno::NODEV),
                },
            };
            result.unwrap_or_else(|error| -error.raw_os_error())
        }
    )*};
}

#[unsafe(export_name = "drmOpenRender")]
extern "C" fn drm_open_render(minor: c_int) -> c_int {
    match (DriverPath::RenderNode { minor: minor.cast_unsigned() }).open() {
        Ok(node) => node.into_raw_fd(),
        Err(error) => -error.raw_os_error().unwrap_or(libc::EIO),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_get_marketing_name(device: Handle) -> *const c_char {
    if device.gpu().is_some() {
        return PRODUCT_NAME.as_ptr();
    }
    let next = next!(amdgpu_get_marketing_name as unsafe extern "C" fn(Handle) -> *const c_char);
    // SAFETY: the caller's own argument.
    next.map_or(ptr::null(), |next| unsafe { next(device) })
}

/// `struct amdgpu_gpu_info`.
#[derive(zerocopy::FromZeros)]
#[repr(C)]
struct GpuInfo {
    chip: [u32; 3],
    family: u32,
    shaders: [u32; 14],
    counter_khz: u32,
    rest: [u32; 85],
}
const _: () = assert!(size_of::<GpuInfo>() == 416);

/// `struct amdgpu_bo_import_result`.
#[repr(C)]
struct Imported {
    object: Handle,
    size: u64,
}

const HANDLE_TYPE_KMS: u32 = 1;
const HANDLE_TYPE_DMA_BUF: u32 = 2;
const COMMAND_GEM_MMAP: c_ulong = 1;
const VA_OP_MAP: u32 = 1;
const VA_OP_UNMAP: u32 = 2;
const VM_PAGE_WRITABLE: u64 = 1 << 2;

replace! {
    fn drmClose(fd: c_int) if let Some(_) = driver_behind(fd) => {
        // SAFETY: the caller gives the descriptor up.
        Ok(unsafe { libc::close(fd) })
    }

    fn amdgpu_device_initialize(fd: c_int, major: *mut u32, minor: *mut u32, device: *mut Handle)
    if let Some(driver) = driver_behind(fd) => {
        // SAFETY: the descriptor is open, and the caller provides a place for each result.
        unsafe {
            let gpu = driver.gpu_behind(BorrowedFd::borrow_raw(fd))?;
            major.write(3);
            minor.write(57);
            device.write(Handle::new(gpu.0));
        }
        Ok(0)
    }

    fn amdgpu_device_deinitialize(device: Handle) if let Some(_) = device.gpu() => {
        Ok(0)
    }

    fn amdgpu_device_get_fd(device: Handle) if let Some((driver, gpu)) = device.gpu() => {
        // A new descriptor, because libhsakmt keeps it in place of its own and may close it.
        Ok(driver.open_render_node(gpu).or(Err(Errno::NODEV))?.into_raw_fd())
    }

    fn amdgpu_query_gpu_info(device: Handle, info: *mut GpuInfo)
    if let Some((driver, gpu)) = device.gpu() => {
        let answer = GpuInfo {
            family: driver.config.models[gpu.0].family(),
            counter_khz: (GPU_TICKS_PER_SECOND / 1000) as u32,
            ..zerocopy::FromZeros::new_zeroed()
        };
        // SAFETY: the caller provides a place for the result.
        unsafe { info.write(answer) };
        Ok(0)
    }

    fn amdgpu_bo_import(device: Handle, kind: u32, fd: c_int, result: *mut Imported)
    if let Some((driver, gpu)) = device.gpu() => {
        if kind != HANDLE_TYPE_DMA_BUF || fd < 0 {
            return Err(Errno::INVAL);
        }
        // SAFETY: the caller lends the descriptor, and provides a place for the result.
        unsafe {
            let (id, size) = driver.import_dma_buf(gpu, BorrowedFd::borrow_raw(fd))?;
            result.write(Imported { object: Handle::new(id.0 as usize), size });
        }
        Ok(0)
    }

    fn amdgpu_bo_export(object: Handle, kind: u32, result: *mut u32)
    if let Some((_, id)) = object.buffer_object() => {
        if kind != HANDLE_TYPE_KMS {
            return Err(Errno::INVAL);
        }
        // SAFETY: the caller provides a place for the result.
        unsafe { result.write(id.0) };
        Ok(0)
    }

    fn drmCommandWriteRead(fd: c_int, command: c_ulong, data: *mut c_void, size: c_ulong)
    if let Some(driver) = driver_behind(fd) => {
        if command != COMMAND_GEM_MMAP || size != 8 {
            return Err(Errno::INVAL);
        }
        // SAFETY: the 8 bytes bring the object's id, and take its offset.
        unsafe {
            let id = BufferObjectId(data.cast::<u32>().read());
            data.cast::<u64>().write(driver.buffer_object_offset(id)?);
        }
        Ok(0)
    }

    fn amdgpu_bo_va_op(object: Handle, start: u64, size: u64, address: u64, flags: u64, operation: u32)
    if let Some((driver, id)) = object.buffer_object() => {
        let addresses = address..address.checked_add(size).ok_or(Errno::INVAL)?;
        let mut permissions = MemoryFlags::EXECUTABLE;
        permissions.set(MemoryFlags::WRITABLE, flags & VM_PAGE_WRITABLE != 0);
        match operation {
            VA_OP_MAP => driver.map_buffer_object(id, start, addresses, permissions)?,
            VA_OP_UNMAP => driver.unmap_buffer_object(id, address)?,
            _ => return Err(Errno::INVAL),
        }
        Ok(0)
    }

    fn amdgpu_bo_free(object: Handle) if let Some((driver, id)) = object.buffer_object() => {
        driver.free_buffer_object(id).map(|()| 0)
    }

    // ROCr calls these three only to share memory between processes.

    fn amdgpu_bo_cpu_map(object: Handle, result: *mut c_void) if let Some(_) = object.ours() => {
        Err(Errno::NOSYS)
    }

    fn amdgpu_bo_query_info(object: Handle, result: *mut c_void) if let Some(_) = object.ours() => {
        Err(Errno::NOSYS)
    }

    fn amdgpu_bo_set_metadata(object: Handle, data: *mut c_void) if let Some(_) = object.ours() => {
        Err(Errno::NOSYS)
    }
}
