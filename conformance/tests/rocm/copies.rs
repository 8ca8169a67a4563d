//! What reaches the GPU for a copy, and what becomes of one at a fault.

use aql_core::DeviceAddress;
use hsa_backend::MemoryKind::{Device, FineGrained};
use hsa_backend::{ErrorKind, WaitError};

use crate::process::{Process, is_child};
use crate::*;

/// More than is ever staged at a time.
const LEN: usize = 9 << 20;

emulated! {
    fn a_copy_is_one_transfer_wherever_its_ends_are() {
        let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("copies.record");
        let record = || std::fs::read_to_string(&path).unwrap();
        if !is_child() {
            std::fs::write(&path, "").unwrap();
        }
        let process = Process::new().set("GFX", "gfx906,gfx906").set("BAR", "large");
        process.set("RECORD", path.to_str().unwrap()).run(|| {
            let (agent, peer) = (gpu(), runtime().gpu(1).unwrap());
            let [device, other, pinned] = [Device, Device, FineGrained].map(|kind| agent.allocate_uninit(kind, LEN).unwrap());
            let remote = peer.allocate_uninit(Device, LEN).unwrap();
            remote.share_with(&agent).unwrap();
            pinned.write(LEN - 4, &7_u32).unwrap();

            let dispatches = || record().lines().filter(|packet| packet.starts_with("02")).count();
            for (to, from) in [(&device, &pinned), (&other, &device), (&remote, &other), (&device, &remote)] {
                let before = dispatches();
                to.copy_from(0, from).unwrap();
                assert_eq!(dispatches(), before + 1);
                assert_eq!(to.read::<u32>(LEN - 4).unwrap(), 7);
            }
        });
    }

    fn a_memory_fault_ends_the_copies_that_wait_and_refuses_later_ones() {
        Process::new().reporting("page fault").run(|| {
            let agent = gpu();
            let (buffer, gate) = (agent.allocate(Device, 64).unwrap(), agent.signal(1).unwrap());
            let waiting = agent.fill(&buffer, &1_u8, &[(&gate).into()]).unwrap();
            let fill = kernel(&agent, "fill");
            run_alone(&agent, dispatch(&fill, 1, DeviceAddress::new(0x1000))).unwrap_err();

            assert!(matches!(waiting.wait(TIMEOUT), Err(WaitError::CopyFailed(_))));
            assert_eq!(buffer.write_within(0, &1_u32, TIMEOUT).unwrap_err().kind(), ErrorKind::Failed);
        });
    }
}
