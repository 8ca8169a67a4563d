//! The emulator as a guest in other people's processes.

use std::fs;
use std::process::{Command, Output};

use aql_core::{BarrierAnd, DeviceAddress, Status};
use hsa_backend::{Kernel, MemoryKind};

use crate::process::{Process, variable};
use crate::{dispatch, function, gpu, kernargs, kernel, run, run_alone, try_runtime};

#[track_caller]
fn quiet_output(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(
        status.success() && stderr.is_empty(),
        "{status}: {}",
        String::from_utf8_lossy(&stderr)
    );
    String::from_utf8(stdout).unwrap()
}

/// The suite's `nop`, with junk in place of the instruction by which its twin is found.
fn unknown_kernel() -> Kernel {
    let agent = gpu();
    let mut code = aql_kernels::code_object(&agent.info().isa).unwrap().to_vec();
    let tag = code.windows(4).position(|word| word == 0x5a91_c701_u32.to_le_bytes()).unwrap();
    code[tag - 4..tag + 4].fill(0xff);
    // SAFETY: the emulator checks every instruction.
    unsafe { agent.load(&code) }.unwrap().kernel("nop").unwrap()
}

emulated! {
    fn a_process_that_leaves_the_driver_alone_is_left_alone() {
        let threads_and_descriptors = |mut ls: Command| {
            ls.args(["/proc/self/task", "/proc/self/fd"]).env("KFD_EMULATOR_GFX", "nonsense");
            quiet_output(&mut ls).lines().count()
        };
        let mut preloaded = Command::new("ls");
        preloaded.env("LD_PRELOAD", variable("EMULATOR"));
        assert_eq!(threads_and_descriptors(preloaded), threads_and_descriptors(Command::new("ls")));
    }

    fn a_bad_setting_is_named() {
        Process::new().set("GFX", "vega").reporting("KFD_EMULATOR_GFX is \"vega\"; expected").run(|| {
            try_runtime().unwrap_err();
        });
    }

    fn a_child_gets_a_gpu_of_its_own_and_leaves_no_files() {
        Process::new().run(|| {
            let queue = gpu().queue().build().unwrap();
            let folder = tempfile::tempdir().unwrap();
            let listing = quiet_output(Command::new("rocminfo").env("TMPDIR", folder.path()));
            assert!(listing.contains("Emulated GPU (kfd-emulator)") && listing.contains("*** Done ***"), "{listing}");
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
            run(&queue, BarrierAnd::new()).unwrap();
        });
    }

    fn the_runtime_can_be_shut_down_and_started_again() {
        Process::new().run(|| {
            // SAFETY: these are the functions' signatures, and the calls are paired.
            unsafe {
                let [start, stop] = ["hsa_init", "hsa_shut_down"].map(|name| function::<unsafe extern "C" fn() -> u32>(name));
                assert_eq!([start(), stop(), start(), stop()], [0; 4]);
            }
            run_alone(&gpu(), dispatch(&kernel(&gpu(), "nop"), 1, DeviceAddress::NULL)).unwrap();
        });
    }

    fn the_runtimes_fill_kernel_fills() {
        Process::new().run(|| {
            let buffer = gpu().allocate(MemoryKind::Device, 8200).unwrap();
            // SAFETY: this is the function's signature, and the words are within the buffer.
            let status = unsafe {
                let fill = function::<unsafe extern "C" fn(u64, u32, usize) -> u32>("hsa_amd_memory_fill");
                fill(buffer.address().get() + 4, 0x0102_0304, 2048)
            };
            let words: [u32; 2050] = buffer.read(0).unwrap();
            assert_eq!((status, words[0], &words[1..2049], words[2049]), (0, 0, &[0x0102_0304; 2048][..], 0));
        });
    }

    fn a_kernel_that_cannot_run_is_named_once_or_is_an_error() {
        let process = || Process::new().set("GFX", "gfx1030");
        process().reporting("kernel nop completes with no effect").run(|| {
            let (agent, kernel) = (gpu(), unknown_kernel());
            (0..2).for_each(|_| run_alone(&agent, dispatch(&kernel, 1, DeviceAddress::NULL)).unwrap());
        });
        process().set("ON_SKIP", "error").reporting("kernel nop cannot run").run(|| {
            let error = run_alone(&gpu(), dispatch(&unknown_kernel(), 1, DeviceAddress::NULL));
            assert_eq!(error.unwrap_err().status, Status::ILLEGAL_INSTRUCTION);
        });
    }

    fn a_kernel_that_overruns_group_memory_goes_on_with_one_warning() {
        Process::new().reporting("kernel lds: 4 bytes at 0x400 are outside the 1024 bytes").run(|| {
            let agent = gpu();
            let intact = agent.allocate(MemoryKind::FineGrained, 4).unwrap();
            // Ten words of dynamic group memory, which the packet does not ask for.
            let arguments = kernargs(&agent, &[intact.address().get(), 10 << 32 | 1024, 0]);
            let lds = kernel(&agent, "lds");
            run_alone(&agent, dispatch(&lds, 1, arguments.address())).unwrap();
            assert_eq!(intact.read::<u32>(0).unwrap(), 256);
        });
    }

    fn a_bad_instruction_stops_its_queue_unless_kernels_are_skipped() {
        let outcome = || run_alone(&gpu(), dispatch(&unknown_kernel(), 1, DeviceAddress::NULL));
        Process::new().reporting("kernel nop, work-item [0, 0, 0], offset 0x0: 0xffffffff starts no").run(|| {
            assert_eq!(outcome().unwrap_err().status, Status::ILLEGAL_INSTRUCTION);
        });
        Process::new().set("KERNELS", "skip").run(|| outcome().unwrap());
    }
}
