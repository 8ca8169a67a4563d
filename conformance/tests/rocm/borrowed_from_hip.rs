//! HIP's memory as buffers. `.ci/rocr/programs.sh` runs this, on the newest ROCr alone.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use hsa_backend::{Arg, Launch};

use crate::process::Process;
use crate::*;

const LEN: usize = 4096;

emulated! {
    fn a_stream_uses_each_kind_of_its_memory() {
        Process::new().set("GFX", "gfx942").run(|| {
            type Pointer = *mut c_void;
            let [mut device, mut pinned, mut pooled, mut physical, mut mapped] = [null_mut::<c_void>(); 5];
            let registered: Pointer = vec![0_u32; LEN / 4].leak().as_mut_ptr().cast();
            // SAFETY: the library is HIP, which stays loaded, and these are its signatures.
            let statuses = unsafe {
                let hip = ManuallyDrop::new(Library::new("libamdhip64.so.7").unwrap());
                type Out = *mut Pointer;
                let malloc = hip.get::<unsafe extern "C" fn(Out, usize) -> u32>("hipMalloc");
                let host = hip.get::<unsafe extern "C" fn(Out, usize, u32) -> u32>("hipHostMalloc");
                let pool = hip.get::<unsafe extern "C" fn(Out, usize, Pointer) -> u32>("hipMallocAsync");
                let pin = hip.get::<unsafe extern "C" fn(Pointer, usize, u32) -> u32>("hipHostRegister");
                let create = hip.get::<unsafe extern "C" fn(Out, usize, &[u32; 8], u64) -> u32>("hipMemCreate");
                let reserve = hip.get::<unsafe extern "C" fn(Out, usize, usize, Pointer, u64) -> u32>("hipMemAddressReserve");
                let map = hip.get::<unsafe extern "C" fn(Pointer, usize, usize, Pointer, u64) -> u32>("hipMemMap");
                let allow = hip.get::<unsafe extern "C" fn(Pointer, usize, &[u32; 3], usize) -> u32>("hipMemSetAccess");
                // Pinned memory of device 0, which that device may read and write.
                let (properties, access, granule) = ([1, 0, 1, 0, 0, 0, 0, 0], [1, 0, 3], 2 << 20);
                [
                    create.unwrap()(&mut physical, granule, &properties, 0),
                    reserve.unwrap()(&mut mapped, granule, 0, null_mut(), 0),
                    map.unwrap()(mapped, granule, 0, physical, 0),
                    allow.unwrap()(mapped, granule, &access, 1),
                    malloc.unwrap()(&mut device, LEN),
                    host.unwrap()(&mut pinned, LEN, 0),
                    pool.unwrap()(&mut pooled, LEN, null_mut()),
                    pin.unwrap()(registered, LEN, 0),
                ]
            };
            assert_eq!(statuses, [0; 8]);

            let (agent, owner) = (gpu(), Arc::new(()));
            let borrow = |pointer: Pointer, len| {
                // SAFETY: nothing frees the memory.
                unsafe { agent.borrow_memory(DeviceAddress::new(pointer.addr() as u64 + 256), len, Arc::clone(&owner)) }
            };
            assert!(borrow(device, LEN).unwrap_err().to_string().contains("has 4096 bytes"));
            let buffers = [pinned, device, pooled, mapped, registered].map(|pointer| borrow(pointer, 8).unwrap());
            assert_eq!(buffers.each_ref().map(|it| it.kind() == MemoryKind::Device), [false, true, true, true, false]);

            let (copy, mut stream) = (kernel(&agent, "copy"), agent.stream().unwrap());
            // SAFETY: the words are within their allocations, and the kernel stays within its buffers.
            unsafe {
                pinned.cast::<[u32; 2]>().byte_add(256).write([5, 6]);
                for pair in buffers.windows(2) {
                    let args = [Arg::Buffer(&pair[1]), Arg::Buffer(&pair[0]), Arg::of(&2_u32)];
                    stream.launch(&Launch::new(&copy, grid(2), &args), TIMEOUT).unwrap();
                }
                stream.synchronize(TIMEOUT).unwrap();
                assert_eq!(registered.cast::<[u32; 2]>().byte_add(256).read(), [5, 6]);
            }
            assert_eq!(buffers.each_ref().map(|it| it.read::<[u32; 2]>(0).unwrap()), [[5, 6]; 5]);
            drop(buffers);
            eventually(|| Arc::strong_count(&owner) == 1);
        });
    }
}
