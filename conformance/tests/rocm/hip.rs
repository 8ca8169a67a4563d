//! Today's HIP on the emulator. `.ci/rocr/programs.sh` runs these, on the newest ROCr alone.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};

use libloading::Library;

use crate::process::Process;

const MODELS: [&str; 4] = ["gfx942", "gfx950", "gfx1100", "gfx1201"];
const COUNT: usize = 64;
const MIB: usize = 1 << 20;

type Pointer = *mut c_void;

/// `hipMemAllocationProp`, for pinned memory of device 0.
#[repr(C)]
struct Properties([u32; 8]);
const ON_DEVICE_0: Properties = Properties([1, 0, 1, 0, 0, 0, 0, 0]);

/// `hipMemAccessDesc`, which lets device 0 read and write.
#[repr(C)]
struct Access([u32; 3]);
const READ_WRITE: Access = Access([1, 0, 3]);

/// Calls a function of HIP with arguments of these types, and asserts that it succeeds.
macro_rules! call {
    ($hip:expr, $name:ident($($argument:expr => $type:ty),*)) => {{
        let function = $hip.library.get::<unsafe extern "C" fn($($type),*) -> u32>(stringify!($name));
        assert_eq!(function.unwrap()($($argument),*), 0, stringify!($name));
    }};
}

struct Hip {
    library: Library,
    /// The suite's `copy` kernel.
    copy: Pointer,
}

impl Hip {
    fn start(model: &str) -> &'static Self {
        let code = aql_kernels::code_object(model).unwrap();
        let mut module = null_mut();
        // SAFETY: the library is HIP, these are its signatures, and the code is the suite's own.
        unsafe {
            let library = Library::new("libamdhip64.so.7").unwrap();
            let hip = Box::leak(Box::new(Self { library, copy: null_mut() }));
            let name: &CStr = c"copy";
            call!(hip, hipModuleLoadData(&mut module => &mut Pointer, code.as_ptr() => *const u8));
            call!(hip, hipModuleGetFunction(&mut hip.copy => &mut Pointer, module => Pointer, name.as_ptr() => *const c_char));
            hip
        }
    }

    /// Has the kernel copy words from the host to `memory` and back, and compares them.
    ///
    /// # Safety
    ///
    /// `memory` must be `COUNT` words that the GPU can reach.
    unsafe fn assert_holds_data(&self, memory: Pointer) {
        let words: [u32; COUNT] = std::array::from_fn(|index| index as u32 + 1);
        let mut host: Pointer = null_mut();
        // SAFETY: these are HIP's signatures, and each copy stays within its buffers.
        unsafe {
            call!(self, hipHostMalloc(&mut host => &mut Pointer, size_of_val(&words) => usize, 0 => u32));
            let on_host = host.cast::<[u32; COUNT]>();
            on_host.write(words);
            self.copy(memory, host);
            on_host.write([0; COUNT]);
            self.copy(host, memory);
            assert_eq!(on_host.read(), words);
        }
    }

    /// # Safety
    ///
    /// Both must be `COUNT` words that the GPU can reach.
    unsafe fn copy(&self, to: Pointer, from: Pointer) {
        let count = COUNT as u32;
        let args: [*const c_void; 3] =
            [(&raw const to).cast(), (&raw const from).cast(), (&raw const count).cast()];
        // SAFETY: these are HIP's signatures, and the caller vouches for the memory.
        unsafe {
            call!(self, hipModuleLaunchKernel(
                self.copy => Pointer, 1 => u32, 1 => u32, 1 => u32, count => u32, 1 => u32, 1 => u32,
                0 => u32, null_mut() => Pointer, args.as_ptr() => *const *const c_void, null() => *const c_void
            ));
            call!(self, hipDeviceSynchronize());
        }
    }
}

emulated! {
    fn a_kernel_of_the_suite_runs_on_each_model() {
        for model in MODELS {
            Process::new().set("GFX", model).run(|| {
                let hip = Hip::start(model);
                let mut memory = null_mut();
                // SAFETY: this is HIP's signature, and the memory is large enough.
                unsafe {
                    call!(hip, hipMalloc(&mut memory => &mut Pointer, MIB => usize));
                    hip.assert_holds_data(memory);
                }
            });
        }
    }

    fn stream_ordered_contiguous_and_virtual_memory_hold_data() {
        const CONTIGUOUS: u32 = 4;
        Process::new().set("GFX", "gfx942").run(|| {
            let hip = Hip::start("gfx942");
            let mut memory = null_mut();
            let mut physical = null_mut();
            // SAFETY: these are HIP's signatures, and each piece of memory is large enough.
            unsafe {
                call!(hip, hipMallocAsync(&mut memory => &mut Pointer, MIB => usize, null_mut() => Pointer));
                hip.assert_holds_data(memory);
                call!(hip, hipFreeAsync(memory => Pointer, null_mut() => Pointer));

                call!(hip, hipExtMallocWithFlags(&mut memory => &mut Pointer, MIB => usize, CONTIGUOUS => u32));
                hip.assert_holds_data(memory);

                let len = 2 * MIB;
                call!(hip, hipMemCreate(&mut physical => &mut Pointer, len => usize, &ON_DEVICE_0 => &Properties, 0 => u64));
                call!(hip, hipMemAddressReserve(&mut memory => &mut Pointer, len => usize, 0 => usize, null_mut() => Pointer, 0 => u64));
                call!(hip, hipMemMap(memory => Pointer, len => usize, 0 => usize, physical => Pointer, 0 => u64));
                call!(hip, hipMemSetAccess(memory => Pointer, len => usize, &READ_WRITE => &Access, 1 => usize));
                hip.assert_holds_data(memory.byte_add(MIB));
                call!(hip, hipMemUnmap(memory => Pointer, len => usize));
                call!(hip, hipMemRelease(physical => Pointer));
            }
        });
    }
}
