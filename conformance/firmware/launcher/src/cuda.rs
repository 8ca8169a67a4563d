//! The little of the CUDA driver API that the launcher needs, opened at run time.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use libloading::Library;

use crate::Result;

type Handle = *mut c_void;

const MAP_TO_DEVICE: u32 = 2;

/// Calls a driver function with arguments of the stated types, and names it if it fails.
macro_rules! call {
    ($cuda:expr, $name:ident($($value:expr => $type:ty),*)) => {{
        // Looked up once, so that the look-up is no part of a timing.
        static FUNCTION: OnceLock<Option<unsafe extern "C" fn($($type),*) -> i32>> = OnceLock::new();
        match FUNCTION.get_or_init(|| $cuda.0.get(stringify!($name)).ok().map(|symbol| *symbol)) {
            Some(function) => $cuda.check(stringify!($name), function($($value),*)),
            None => Err(concat!("the driver has no ", stringify!($name)).into()),
        }
    }};
}

/// The driver, with the first GPU's context current on this thread.
pub(crate) struct Cuda(&'static Library);

#[derive(Clone, Copy)]
pub(crate) struct Function(Handle);

impl Cuda {
    /// Opens the driver, and gives the GPU's name too.
    pub(crate) fn open() -> Result<(Self, String)> {
        let mut device = 0;
        let mut context = null_mut();
        let mut name = [0u8; 128];
        // SAFETY: the library is NVIDIA's driver, and the signatures are those of cuda.h.
        unsafe {
            let library = Library::new("libcuda.so.1");
            let library =
                library.or(Err("cannot open libcuda.so.1; is NVIDIA's driver installed?"))?;
            let cuda = Self(Box::leak(Box::new(library)));
            call!(cuda, cuInit(0 => u32))?;
            call!(cuda, cuDeviceGet(&mut device => *mut i32, 0 => i32))?;
            call!(cuda, cuDeviceGetName(name.as_mut_ptr() => *mut u8, name.len() as i32 => i32, device => i32))?;
            call!(cuda, cuDevicePrimaryCtxRetain(&mut context => *mut Handle, device => i32))?;
            call!(cuda, cuCtxSetCurrent(context => Handle))?;
            Ok((cuda, CStr::from_bytes_until_nul(&name)?.to_string_lossy().into()))
        }
    }

    /// Compiles `ptx`, and finds a kernel in it.
    pub(crate) fn load(&self, ptx: &str, kernel: &CStr) -> Result<Function> {
        let ptx = CString::new(ptx)?;
        let mut module = null_mut();
        let mut function = null_mut();
        // SAFETY: the signatures are those of cuda.h, and both strings are terminated.
        unsafe {
            call!(self, cuModuleLoadData(&mut module => *mut Handle, ptx.as_ptr() => *const c_char))?;
            call!(self, cuModuleGetFunction(
                &mut function => *mut Handle, module => Handle, kernel.as_ptr() => *const c_char
            ))?;
        }
        Ok(Function(function))
    }

    /// Lets the GPU reach host memory, and gives its address for it.
    ///
    /// # Safety
    ///
    /// The memory must stay mapped for as long as a kernel uses it.
    pub(crate) unsafe fn share(&self, start: *mut u8, size: usize) -> Result<u64> {
        let mut address = 0;
        // SAFETY: the signatures are those of cuda.h, and the caller vouches for the memory.
        unsafe {
            call!(self, cuMemHostRegister_v2(start => *mut u8, size => usize, MAP_TO_DEVICE => u32))?;
            call!(self, cuMemHostGetDevicePointer_v2(&mut address => *mut u64, start => *mut u8, 0 => u32))?;
        }
        Ok(address)
    }

    /// Starts one block of a kernel.
    ///
    /// # Safety
    ///
    /// The kernel must take exactly `arguments`, and be sound with them.
    pub(crate) unsafe fn launch<const N: usize>(
        &self,
        kernel: Function,
        threads: u32,
        arguments: [u64; N],
    ) -> Result<()> {
        let pointers = arguments.each_ref();
        // SAFETY: the signature is that of cuda.h, and the caller vouches for the kernel.
        unsafe {
            call!(self, cuLaunchKernel(
                kernel.0 => Handle, 1 => u32, 1 => u32, 1 => u32, threads => u32, 1 => u32, 1 => u32, 0 => u32,
                null_mut() => Handle, pointers.as_ptr() => *const &u64, null() => *const Handle
            ))
        }
    }

    /// Waits for every kernel to end.
    pub(crate) fn synchronize(&self) -> Result<()> {
        // SAFETY: the signature is that of cuda.h.
        unsafe { call!(self, cuCtxSynchronize()) }
    }

    fn check(&self, function: &str, status: i32) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        let mut text = null();
        // SAFETY: the signature is that of cuda.h, and a text that the driver gives is static.
        let text = unsafe {
            let describe = self
                .0
                .get::<unsafe extern "C" fn(i32, *mut *const c_char) -> i32>("cuGetErrorString")?;
            if describe(status, &mut text) == 0 { CStr::from_ptr(text) } else { c"unknown error" }
        };
        Err(format!("{function} failed with {status}: {}", text.to_string_lossy()).into())
    }
}
