//! The few functions of HIP that are needed, found at run time.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::LazyLock;

use libloading::Library;

use crate::Error;

/// The name without a version comes only with development packages.
const NAMES: [&str; 3] = ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so"];
/// HIP 6 added this function. Older graphs cannot hold the kernels of a module.
const SINCE_HIP_6: &str = "hipGetDevicePropertiesR0600";

/// `hipHostMallocCoherent`
pub(super) const COHERENT: c_uint = 0x4000_0000;
/// `hipStreamNonBlocking`, which spares each launch a look at the default stream.
pub(super) const NON_BLOCKING: c_uint = 1;

macro_rules! handles {
    ($($name:ident)*) => {$(
        #[derive(Clone, Copy, Default)]
        #[repr(transparent)]
        pub(super) struct $name(*mut c_void);
    )*};
}

handles!(Module Function Stream Graph GraphNode GraphExec);

/// `hipKernelNodeParams`
#[repr(C)]
pub(super) struct KernelNodeParams {
    pub(super) workgroup_size: [c_uint; 3],
    pub(super) extra: *const *const c_void,
    pub(super) function: Function,
    pub(super) workgroups: [c_uint; 3],
    pub(super) args: *const *const c_void,
    pub(super) shared_bytes: c_uint,
}

/// Declares each function as a method that turns its `hipError_t` into a `Result`.
macro_rules! functions {
    ($(fn $name:ident($($arg:ident: $type:ty),*);)*) => {
        #[expect(non_snake_case, reason = "these are HIP's names")]
        pub(crate) struct Api {
            hipGetErrorName: unsafe extern "C" fn(c_int) -> *const c_char,
            $($name: unsafe extern "C" fn($($type),*) -> c_int,)*
        }

        #[allow(non_snake_case, clippy::too_many_arguments, reason = "these are HIP's signatures")]
        impl Api {
            /// # Safety
            ///
            /// `library` must be HIP, and must stay loaded.
            unsafe fn resolve(library: &Library) -> Result<Self, libloading::Error> {
                // SAFETY: these are HIP's signatures.
                unsafe {
                    library.get::<*const c_void>(SINCE_HIP_6)?;
                    Ok(Self {
                        hipGetErrorName: *library.get("hipGetErrorName")?,
                        $($name: *library.get(stringify!($name))?,)*
                    })
                }
            }

            $(
                /// # Safety
                ///
                /// As HIP documents for this function.
                #[inline]
                pub(super) unsafe fn $name(&self, $($arg: $type),*) -> Result<(), Error> {
                    // SAFETY: the caller's promise is passed on.
                    match unsafe { (self.$name)($($arg),*) } {
                        0 => Ok(()),
                        code => Err(self.error(stringify!($name), code)),
                    }
                }
            )*
        }
    };
}

functions! {
    fn hipSetDevice(device: c_int);
    fn hipHostMalloc(memory: *mut *mut c_void, len: usize, flags: c_uint);
    fn hipModuleLoadData(module: *mut Module, code: *const u8);
    fn hipModuleGetFunction(function: *mut Function, module: Module, name: *const c_char);
    fn hipStreamCreateWithFlags(stream: *mut Stream, flags: c_uint);
    fn hipStreamSynchronize(stream: Stream);
    fn hipStreamDestroy(stream: Stream);
    fn hipModuleLaunchKernel(
        function: Function, groups_x: c_uint, groups_y: c_uint, groups_z: c_uint,
        size_x: c_uint, size_y: c_uint, size_z: c_uint, shared_bytes: c_uint, stream: Stream,
        args: *const *const c_void, extra: *const *const c_void
    );
    fn hipGraphCreate(graph: *mut Graph, flags: c_uint);
    fn hipGraphAddKernelNode(
        node: *mut GraphNode, graph: Graph, after: *const GraphNode, count: usize,
        params: *const KernelNodeParams
    );
    fn hipGraphInstantiateWithFlags(exec: *mut GraphExec, graph: Graph, flags: u64);
    fn hipGraphExecKernelNodeSetParams(exec: GraphExec, node: GraphNode, params: *const KernelNodeParams);
    fn hipGraphLaunch(exec: GraphExec, stream: Stream);
}

impl Api {
    /// Loads HIP on first use, and with it the ROCr that it was linked to. Neither is started.
    pub(crate) fn get() -> Result<&'static Self, &'static str> {
        static API: LazyLock<Result<Api, String>> = LazyLock::new(Api::load);
        API.as_ref().map_err(String::as_str)
    }

    fn load() -> Result<Self, String> {
        let mut attempts = Vec::new();
        for name in NAMES {
            // SAFETY: a library of this name is HIP, and it is never unloaded once it is in use.
            let loaded =
                unsafe { Library::new(name).and_then(|hip| Ok((Self::resolve(&hip)?, hip))) };
            match loaded {
                Ok((api, library)) => {
                    std::mem::forget(library);
                    return Ok(api);
                }
                Err(error) => {
                    attempts.push(std::error::Error::source(&error).unwrap_or(&error).to_string());
                }
            }
        }
        Err(format!("HIP 6 or later could not be loaded: {}", attempts.join("; ")))
    }

    /// Starts HIP on its first GPU.
    pub(super) fn start(&self) -> Result<(), Error> {
        // SAFETY: it has no precondition.
        unsafe { self.hipSetDevice(0) }
    }

    #[cold]
    fn error(&self, function: &str, code: c_int) -> Error {
        // SAFETY: HIP gives a static string for any code.
        let name = unsafe { CStr::from_ptr((self.hipGetErrorName)(code)) };
        format!("{function} gave {}", name.to_string_lossy()).into()
    }
}

/// Calls a function that gives a handle through its first parameter.
pub(super) fn created<T: Default>(
    create: impl FnOnce(*mut T) -> Result<(), Error>,
) -> Result<T, Error> {
    let mut handle = T::default();
    create(ptr::from_mut(&mut handle)).map(|()| handle)
}
